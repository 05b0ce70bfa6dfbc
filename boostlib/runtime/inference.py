"""The first step of compiling: from a Python function to Numba's statements, with a type for every variable.

Numba's pipeline has some thirty passes, and searches its templates anew for every `+`. Plain loops need four
passes, and each search is made once.
"""

import contextlib
import operator
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from numba import types
from numba.core import analysis, bytecode, interpreter, ir_utils, registry, ssa, typeinfer, typing

from boostlib.runtime.shortcuts import RANGE_MEMBERS, shortcut_for

FUNCTION_TYPES: dict[Any, Any] = {}  # Numba's type for each function that our kernels can call


class Typed(NamedTuple):
    """A function's statements, in which every variable is assigned once, and their types."""

    func_ir: Any
    typemap: Any
    calltypes: Any
    signature: Any


def key_of(*parts: Any) -> tuple[Any, ...]:
    """A key for a dictionary. Numba's types are slow to hash, but each has a number of its own."""
    return tuple([getattr(part, "_code", part) for part in parts])


class _Typing(typing.Context):
    """Shares the tables of Numba's typing context, adds our functions, and remembers its answers."""

    def __init__(self, shared: Any) -> None:
        vars(self).update(vars(shared))
        self.answers: dict[Any, Any] = {}

    def resolve_value_type(self, val: Any) -> Any:
        known = callable(val) and (FUNCTION_TYPES.get(val) or self._lookup_global(val))
        return known or super().resolve_value_type(val)

    def resolve_function_type(self, func: Any, args: Any, kws: Any) -> Any:
        if not isinstance(func, types.Type | str):
            func = self._lookup_global(func) or func
        if kws or func == "static_getitem" or func == "static_setitem":  # their arguments are not all types
            return super().resolve_function_type(func, args, kws)
        if (key := key_of(func, *args)) not in self.answers:
            shortcut = shortcut_for(self, func, args)
            self.answers[key] = shortcut[0] if shortcut else super().resolve_function_type(func, args, kws)
        return self.answers[key]

    def resolve_setitem(self, target: Any, index: Any, value: Any) -> Any:
        return self.resolve_function_type(operator.setitem, (target, index, value), {})

    def resolve_getattr(self, typ: Any, attr: str) -> Any:
        if isinstance(typ, types.RangeType) and attr in RANGE_MEMBERS:
            return typ.dtype
        if (key := (attr, typ._code, None)) not in self.answers:
            self.answers[key] = super().resolve_getattr(typ, attr)
        return self.answers[key]


@cache
def typing_context() -> Any:
    return _Typing(registry.cpu_target.typing_context)


class _Warnings:
    """Lets warnings through. Numba would set up a filter for each statement, which takes longer than typing it."""

    def catch_warnings(self, **_: Any) -> Any:
        return contextlib.nullcontext()


def statements(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Translate the function's bytecode, without the branches that these types of `arguments` rule out."""
    identity = bytecode.FunctionIdentity.from_function(function)
    code = interpreter.Interpreter(identity).interpret(bytecode.ByteCode(identity))
    analysis.rewrite_semantic_constants(code, arguments)
    analysis.dead_branch_prune(code, arguments)
    ssa.reconstruct_ssa(code)
    code._definitions = ir_utils.build_definitions(code.blocks)
    return code


def infer(code: Any, arguments: tuple[Any, ...]) -> Typed:
    """Find the types in the statements `code`, given those of the `arguments`."""
    context = typing_context()
    code.blocks = _in_order(code.blocks)
    inferrer = typeinfer.TypeInferer(context, code, _Warnings())
    with context.callstack.register(
        registry.cpu_target.target_context.target, inferrer, code.func_id, arguments
    ):
        for i, (name, kind) in enumerate(zip(code.arg_names, arguments, strict=True)):
            inferrer.seed_argument(name, i, kind)
        inferrer.build_constraint()
        inferrer.propagate()
        typemap, result, calltypes = inferrer.unify()
    return Typed(code, typemap, calltypes, typing.signature(result, *arguments))


def _in_order(blocks: dict[int, Any]) -> dict[int, Any]:
    """The blocks in reverse postorder, where a variable's assignment comes before its uses."""
    seen, finished = set(), []

    def visit(label: int) -> None:
        seen.add(label)
        for target in sorted(blocks[label].terminator.get_targets(), reverse=True):
            if target not in seen:
                visit(target)
        finished.append(label)

    visit(min(blocks))
    return {label: blocks[label] for label in reversed(finished)}
