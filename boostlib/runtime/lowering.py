"""The second step of compiling: from typed statements to LLVM's code.

This is Numba's lowering without what our code has no use for: reference counts, a place in memory for each
variable, and a status that every call returns. All later steps take time in proportion to what is emitted here.
"""

import operator
from functools import cache, partial
from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import callconv, cgutils, cpu, errors, funcdesc, ir, lowering, registry

from boostlib.runtime.inference import Typed, key_of, typing_context
from boostlib.runtime.linking import Code
from boostlib.runtime.shortcuts import RANGE_MEMBERS, shortcut_for
from boostlib.runtime.views import CHECKS_BOUNDS, SHAPE, abort_if, member_of


class PlainFunction(llvm.Function):
    """A function that takes values and returns one, as in C. Only kernels need Numba's way, which can raise."""

    @staticmethod
    def declare(module: Any, name: str, signature: Any) -> Any:
        result, *parameters = map(target_context().get_value_type, (signature.return_type, *signature.args))
        return module.globals.get(name) or PlainFunction(module, llvm.FunctionType(result, parameters), name)


class _CallConvention(callconv.CPUCallConv):
    """Where Numba's own code would raise, a plain function returns zeros, or aborts if bounds are checked."""

    def return_user_exc(self, builder: Any, *details: Any, **more: Any) -> None:
        if not self._leaves_plainly(builder):
            super().return_user_exc(builder, *details, **more)

    def return_status_propagate(self, builder: Any, status: Any) -> None:
        if not self._leaves_plainly(builder):
            super().return_status_propagate(builder, status)

    def _leaves_plainly(self, builder: Any) -> bool:
        if not isinstance(builder.function, PlainFunction):
            return False
        if CHECKS_BOUNDS:
            name = builder.module.name.split("$")[0]
            abort_if(self.context, builder, cgutils.true_bit, f"{name} raised, probably an IndexError")
        builder.ret(llvm.Constant(builder.function.ftype.return_type, None))
        return True


class _Target(cpu.CPUContext):
    """Shares the tables of Numba's target context, adds the shortcuts, and remembers its answers."""

    def __init__(self, shared: Any) -> None:
        vars(self).update(vars(shared))
        self.typing_context = typing_context()
        self.error_model = callconv.create_error_model("numpy", self)
        self.answers: dict[Any, Any] = {}

    @property
    def call_conv(self) -> Any:
        return _CallConvention(self)

    def get_function(self, fn: Any, sig: Any, _firstcall: bool = True) -> Any:
        if (key := key_of(fn, sig.return_type, sig.recvr, *sig.args)) not in self.answers:
            if hasattr(fn, "emit"):
                self.answers[key] = fn.emit
            elif shortcut := shortcut_for(self.typing_context, fn, sig.args):
                self.answers[key] = shortcut[1]
            else:
                found = registry.cpu_target.target_context.get_function(fn, sig)
                self.answers[key] = partial(found._imp, loc=None), getattr(found, "libs", ())
        return partial(self._emit, self.answers[key], sig.as_function())

    def _emit(self, answer: Any, signature: Any, builder: Any, args: Any, loc: Any = None) -> Any:
        emit, libraries = answer if isinstance(answer, tuple) else (answer, ())
        self.add_linking_libs(libraries)
        return emit(self, builder, signature, args)

    def get_abi_sizeof(self, ty: Any) -> int:
        if (key := str(ty)) not in self.answers:
            self.answers[key] = super().get_abi_sizeof(ty)
        return self.answers[key]

    def pair_first(self, builder: Any, val: Any, ty: Any) -> Any:
        return member_of(builder, val, 0)

    def pair_second(self, builder: Any, val: Any, ty: Any) -> Any:
        return member_of(builder, val, 1)


@cache
def target_context() -> Any:
    return _Target(registry.cpu_target.target_context)


class Lowering(lowering.Lower):
    """Emits a function into a new `Code`, in the form that Numba's wrappers can call."""

    def __init__(self, typed: Typed, inline: bool = False) -> None:
        context, (code, typemap, calltypes, signature) = target_context(), typed
        description = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            code, typemap, signature.return_type, calltypes, context.mangler, inline, False, ()
        )
        self.signature = signature
        super().__init__(context, Code(description.mangled_name), description, code, {})

    def init(self) -> None:
        self.values: dict[str, Any] = {}
        # Only a variable that depends on the path taken, a phi, lies in memory.
        self.slots: dict[str, Any] = {}

    def emit(self) -> None:
        with self.context.push_code_library(self.library):
            self.lower_normal_function(self.fndesc)

    def loadvar(self, name: str) -> Any:
        return self.values[name]

    def lower_function_body(self) -> Any:
        blocks = self.func_ir.blocks
        self.blkmap = {label: self.function.append_basic_block(f"B{label}") for label in blocks}
        self.phis = {label: list(filter(_is_phi, block.body)) for label, block in blocks.items()}
        self.pyapi, entry = None, self.builder.basic_block
        for phis in self.phis.values():
            for name in (phi.target.name for phi in phis):
                self.slots[name] = cgutils.alloca_once(
                    self.builder, self.context.get_value_type(self.typeof(name))
                )
        for label, block in blocks.items():
            self.builder.position_at_end(self.blkmap[label])
            for statement in block.body:
                self.loc = statement.loc
                if statement.is_terminator:
                    self._fill_phis(label, statement.get_targets())
                try:
                    self.lower_inst(statement)
                except errors.NumbaError as error:
                    raise error.add_context(f"lowering {statement} at {self.loc}") from None
        return entry

    def _fill_phis(self, source: int, targets: list[int]) -> None:
        for phi in (phi for target in targets for phi in self.phis[target]):
            for label, variable in zip(phi.value.incoming_blocks, phi.value.incoming_values, strict=True):
                if label == source and isinstance(variable, ir.Var):
                    value = self._cast_var(variable, self.typeof(phi.target.name))
                    self.builder.store(value, self.slots[phi.target.name])

    def lower_inst(self, inst: Any) -> None:
        if not isinstance(inst, ir.Assign):
            if not isinstance(inst, ir.Del):
                super().lower_inst(inst)
        elif (name := inst.target.name) in self.slots:
            self.values[name] = self.builder.load(self.slots[name])
        else:
            self.values[name] = self.lower_assign(self.typeof(name), inst)

    def _apply(self, function: Any, *variables: Any) -> tuple[Any, Any]:
        """Emit a call of an operator, and return its result and the result's type."""
        typing = self.context.typing_context
        kind = typing.resolve_value_type(function)
        signature = typing.resolve_function_type(kind, tuple(self.typeof(v.name) for v in variables), {})
        args = list(map(self._cast_var, variables, signature.args))
        return self.context.get_function(kind, signature)(self.builder, args), signature.return_type

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        return self.context.cast(self.builder, *self._apply(op, expr.lhs, expr.rhs), resty)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        return self.context.cast(self.builder, *self._apply(operator.getitem, value, index), resty)

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> None:
        self._apply(operator.setitem, target_var, index_var, value_var)

    def _lower_call_normal(self, fnty: Any, expr: Any, signature: Any) -> Any:
        args = self.fold_call_args(fnty, signature, expr.args, expr.vararg, expr.kws)
        receiver = [self.loadvar(expr.func.name)] if signature.recvr else []
        return self.context.get_function(fnty, signature)(self.builder, [*receiver, *args])

    def lower_call(self, resty: Any, expr: Any) -> Any:
        kind, signature = self.typeof(expr.func.name), self.fndesc.calltypes[expr]
        if not hasattr(kind, "emit"):
            return super().lower_call(resty, expr)
        result = self._lower_call_normal(kind, expr, signature)
        return self.context.cast(self.builder, result, signature.return_type, resty)

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        if expr.op == "getattr":
            kind, value = self.typeof(expr.value.name), self.loadvar(expr.value.name)
            if isinstance(kind, types.RangeType) and expr.attr in RANGE_MEMBERS:
                return member_of(self.builder, value, RANGE_MEMBERS.index(expr.attr))
            if isinstance(kind, types.Array) and expr.attr == "shape":
                return member_of(self.builder, value, SHAPE)
        return super().lower_expr(resty, expr)


class PlainLowering(Lowering):
    """Emits a `PlainFunction`."""

    def setup_function(self, fndesc: Any) -> None:
        self.function = PlainFunction.declare(self.module, fndesc.mangled_name, self.signature)
        self.builder = llvm.IRBuilder(self.function.append_basic_block("entry"))

    def extract_function_arguments(self) -> None:
        self.fnargs = self.function.args

    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, ir.Return):
            self.builder.ret(self.loadvar(inst.value.name))
        else:
            super().lower_inst(inst)


def _is_phi(statement: Any) -> bool:
    return (
        isinstance(statement, ir.Assign)
        and isinstance(statement.value, ir.Expr)
        and statement.value.op == "phi"
    )
