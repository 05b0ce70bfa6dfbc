"""How a struct's methods are compiled."""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import (
    codegen,
    compiler,
    compiler_machinery,
    errors,
    registry,
    typed_passes,
    untyped_passes,
    utils,
)
from numba.extending import lower_builtin, models, register_model

from boostlib.runtime.refusals import Refusals, refuse_raising
from boostlib.runtime.views import CHECKS_BOUNDS, abort_if


def inline(method: Any) -> Any:
    """Mark a method that an inner loop calls, so that it is always compiled into its caller."""
    method.always_inline = True
    return method


class _Unfinished(codegen.JITCodeLibrary):
    """Code that only ever runs as part of a kernel, which optimises it and turns it into machine code.

    Numba would do both again at every level of the calls, and compiling would take three times as long.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _MethodCompiler(compiler.CompilerBase):
    """A pipeline of only those passes that plain loops need."""

    def define_pipelines(self) -> list[Any]:
        passes: Any = compiler_machinery.PassManager("method")
        for stage in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            Refusals,
            typed_passes.PreLowerStripPhis,
            typed_passes.IRLegalization,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(stage, stage.name())
        passes.finalize()
        return [passes]


@cache
def compile_method(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Compile a method for the types of its `arguments`, the first of which is its struct."""
    refuse_raising(function)
    target: Any = registry.cpu_target
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt = True  # or Numba would not let a method return a view
    flags.error_model = "numpy"
    flags.forceinline = hasattr(function, "always_inline")
    library = _Unfinished(target.target_context.codegen(), function.__qualname__)
    return compiler.compile_extra(
        target.typing_context,
        target.target_context,
        function,
        arguments,
        None,
        flags,
        {},
        library,
        _MethodCompiler,
    )


class MethodType(types.BoundFunction):
    """Numba's type for a method that is bound to a struct. Its value is the struct's address."""

    def __init__(self, this: Any, function: Callable[..., Any]) -> None:
        self.this, self.function = this, function
        types.Type.__init__(self, f"{this}.{function.__qualname__}")

    @property
    def key(self) -> Any:
        return self.this, self.function

    def unify(self, context: Any, other: Any) -> None:
        return None

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        pysig = utils.pysignature(self.function)
        arguments = pysig.bind(self.this, *args, **dict(kws)).args
        if len(arguments) != len(pysig.parameters):
            raise errors.TypingError(
                f"Give {self.function.__qualname__} every argument: defaults are not compiled."
            )
        compiled = compile_method(self.function, tuple(map(types.unliteral, arguments)))
        return compiled.signature.replace(pysig=pysig).as_method()

    def get_call_signatures(self) -> Any:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return _lowering_key(self.function)


register_model(MethodType)(models.OpaqueModel)


def emit_call(context: Any, builder: Any, function: Callable[..., Any], kinds: Any, args: Any) -> Any:
    """Emit a call of a method. Methods do not raise, except for Numba's bounds checks on a kernel's own arrays."""
    compiled = compile_method(function, tuple(kinds))
    context.add_linking_libs([compiled.library])
    status, result = context.call_internal_no_propagate(builder, compiled.fndesc, compiled.signature, args)
    if CHECKS_BOUNDS:
        abort_if(context, builder, status.is_error, f"{function.__qualname__} raised, probably an IndexError")
    return result


@cache
def _lowering_key(function: Callable[..., Any]) -> object:
    key = object()

    @lower_builtin(key, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_call(context, builder, function, signature.args, args)

    return key
