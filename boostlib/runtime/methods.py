"""How the functions that a kernel calls are compiled: a struct's methods, and `@jitable` functions."""

import inspect
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

from numba import types
from numba.core import errors
from numba.extending import models, register_model

from boostlib.runtime.inference import infer, statements
from boostlib.runtime.linking import Code
from boostlib.runtime.lowering import PlainFunction, PlainLowering
from boostlib.runtime.refusals import refuse_allocating, refuse_faults, refuse_raising

_parameters = cache(inspect.signature)


def inline(method: Any) -> Any:
    """Mark a method that an inner loop calls, so that it is always compiled into its caller."""
    method.always_inline = True
    return method


class _Compiled:
    """A function, compiled for some types of arguments. Its code is emitted only if a call with them remains."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...], is_jitable: bool) -> None:
        refuse_raising(function)
        with refuse_allocating():
            self.typed = infer(statements(function, arguments), arguments)
        refuse_faults(self.typed)
        self.signature = self.typed.signature.replace(pysig=_parameters(function))
        self.is_jitable, self.is_inline = is_jitable, is_jitable or hasattr(function, "always_inline")

    @cached_property
    def code(self) -> Code:
        lowering = PlainLowering(self.typed)
        lowering.emit()
        attributes = lowering.function.attributes
        if self.is_jitable and any(
            "prefer-vector-width" in attribute for attribute in set.__iter__(attributes)
        ):
            attributes.add("noinline")  # inside its caller it would get the caller's vectors
        elif self.is_inline:
            attributes.add("alwaysinline")
        lowering.library.add_ir_module(lowering.module)
        del self.typed
        return lowering.library


_compiled = cache(_Compiled)


def emit_call(
    context: Any, builder: Any, function: Callable[..., Any], kinds: Any, args: Any, is_jitable: bool = False
) -> Any:
    """Emit a call of a method or `@jitable` function, with arguments of these `kinds`."""
    compiled = _compiled(function, tuple(kinds), is_jitable)
    context.add_linking_libs([compiled.code])
    return builder.call(PlainFunction.declare(builder.module, compiled.code.name, compiled.signature), args)


class _FunctionType(types.Callable):
    """What Numba asks of the type of a function. `emit` takes the place of a key in its tables."""

    function: Callable[..., Any]

    def get_call_signatures(self) -> Any:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self.function

    def _bind(self, args: Any, kws: Any) -> inspect.BoundArguments:
        try:
            return _parameters(self.function).bind(*args, **dict(kws))
        except TypeError as error:
            raise errors.TypingError(f"A call of {self.function.__qualname__} is wrong: {error}.") from None


class JitableType(_FunctionType, types.Opaque):
    """Numba's type for a `@jitable` function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        super().__init__(f"{function.__module__}.{function.__qualname__}")

    @property
    def key(self) -> Any:
        return self.function

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        bound = self._bind(args, kws)
        bound.apply_defaults()
        kinds = (
            kind if isinstance(kind, types.Type) else context.resolve_value_type(kind) for kind in bound.args
        )
        return _compiled(self.function, tuple(map(types.unliteral, kinds)), True).signature

    def emit(self, context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_call(context, builder, self.function, signature.args, args, is_jitable=True)


class MethodType(_FunctionType, types.BoundFunction):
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
        arguments = self._bind((self.this, *args), kws).args
        if len(arguments) != len(_parameters(self.function).parameters):
            raise errors.TypingError(
                f"Give {self.function.__qualname__} every argument: defaults are not compiled."
            )
        return _compiled(self.function, tuple(map(types.unliteral, arguments)), False).signature.as_method()

    def emit(self, context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_call(context, builder, self.function, signature.args, args)


register_model(JitableType)(models.OpaqueModel)
register_model(MethodType)(models.OpaqueModel)
