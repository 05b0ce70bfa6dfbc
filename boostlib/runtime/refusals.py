"""Refuses code which would compile, but would not do what it does in Python.

The checks run on every kernel, struct method and `@jitable` function, once their types are known. A mistake that shows
only in the values, such as an index that turns out negative, is left to the bounds checks of `views.py`.
"""

import contextlib
import dis
import operator
from collections.abc import Iterator
from numbers import Integral
from typing import Any

from numba import types
from numba.core import errors, ir, ir_utils

from boostlib.runtime.views import View

_VIEW_ATTRIBUTES = ("shape", "size", "ndim", "dtype")
_VIEW_BUILTINS = (len, enumerate, zip)
_NO_NEW_ARRAYS = "Compiled code makes no new arrays. Allocate a buffer in Python, and fill it in a loop."
_SIGNS_OF_ALLOCATING = ("NRT required", "Only accept returning of array")


def raises(function: Any) -> bool:
    """Whether the function has a `raise` or an `assert`."""
    return dis.opmap["RAISE_VARARGS"] in function.__code__.co_code[::2]


def refuse_raising(function: Any) -> None:
    """Refuse a method or `@jitable` function that raises. Its caller would go on regardless."""
    if raises(function):
        raise errors.TypingError(
            f"Only a kernel can raise, so {function.__qualname__} cannot be compiled into one."
        )


@contextlib.contextmanager
def refuse_allocating() -> Iterator[None]:
    """Numba cannot type a function of its own that allocates, since its runtime is off. Say so in plain words."""
    try:
        yield
    except errors.TypingError as error:
        if _NO_NEW_ARRAYS in str(error) or not any(sign in str(error) for sign in _SIGNS_OF_ALLOCATING):
            raise
        raise errors.TypingError(f"boostlib cannot compile this. {_NO_NEW_ARRAYS}") from error


def refuse_faults(state: Any) -> None:
    """Raise a TypingError that shows the first statement at fault, and says what to write instead."""
    for block in state.func_ir.blocks.values():
        for statement in block.body:
            if reason := _fault(state, statement):
                raise errors.TypingError(f"boostlib cannot compile this. {reason}", statement.loc)


def _fault(state: Any, statement: Any) -> str | None:
    """Why the statement cannot be compiled, or None if it can."""
    type_of = state.typemap
    if isinstance(statement, ir.SetItem | ir.StaticSetItem):
        return _index_fault(state, statement.target, _index(statement), is_write=True)
    if isinstance(statement, ir.SetAttr) and hasattr(owner := type_of[statement.target.name], "write_fault"):
        return owner.write_fault(statement.attr, type_of[statement.value.name])
    if not (isinstance(statement, ir.Assign) and isinstance(expression := statement.value, ir.Expr)):
        return None
    if expression.op in ("getitem", "static_getitem"):
        return _index_fault(state, expression.value, _index(expression), is_write=False)
    if expression.op in ("call", "binop", "inplace_binop", "unary"):
        return _call_fault(state, expression, type_of[statement.target.name])
    is_of_view = expression.op == "getattr" and isinstance(type_of[expression.value.name], View)
    if is_of_view and expression.attr not in _VIEW_ATTRIBUTES:
        return (
            f"A struct's array has no .{expression.attr}, only {', '.join(_VIEW_ATTRIBUTES)}. Write a loop."
        )
    return None


def _index(access: Any) -> Any:
    """The variable that holds the index. Numba keeps it beside an index that it knows to be constant."""
    return access.index if isinstance(access.index, ir.Var) else access.index_var


def _index_fault(state: Any, array: ir.Var, index: ir.Var | None, is_write: bool) -> str | None:
    view = state.typemap[array.name]
    if isinstance(view, types.Record):
        return "A record's fields are attributes here: write node.left, not node['left']."
    if not isinstance(view, View) or index is None:
        return None
    kind = state.typemap[index.name]
    if isinstance(kind, types.SliceType):
        if kind.has_step:
            return "A slice of a struct's array cannot have a step. Loop over a range with that step."
        axes = 0
    else:
        parts = kind.types if hasattr(kind, "types") else [kind]
        if not parts or not all(isinstance(part, types.Integer) for part in parts):
            return f"A struct's array takes integers, or one slice of its first axis, not {kind}."
        axes = len(parts)
    if is_write and axes < view.ndim:
        return "A struct's array is assigned one element at a time. Write a loop, or see runtime/loops.py."
    if _is_negative(state.func_ir, index):
        return "A struct's array takes no negative index or bound. Count from its len()."
    return None


def _is_negative(code: Any, index: ir.Var) -> bool:
    """Whether some part of the index is a negative constant, or is written with a minus sign."""
    source = ir_utils.guard(ir_utils.get_definition, code, index)
    if isinstance(source, ir.Const | ir.Global | ir.FreeVar):
        numbers = source.value if isinstance(source.value, tuple) else [source.value]
        return any(isinstance(number, Integral) and number < 0 for number in numbers)
    if not isinstance(source, ir.Expr):
        return False
    if source.op == "unary":
        return source.fn in (operator.neg, operator.invert)
    callee = ir_utils.guard(ir_utils.get_definition, code, source.func) if source.op == "call" else None
    has_parts = source.op == "build_tuple" or (isinstance(callee, ir.Global) and callee.value is slice)
    return has_parts and any(_is_negative(code, part) for part in source.list_vars())


def _call_fault(state: Any, call: ir.Expr, result: Any) -> str | None:
    """Numba's versions of NumPy's functions allocate, and index in ways that a view does not support."""
    function: Any = (
        getattr(state.typemap[call.func.name], "typing_key", None) if call.op == "call" else call.fn
    )
    library = "numpy" if hasattr(function, "nin") else getattr(function, "__module__", None) or ""
    if library.split(".")[0] not in ("numpy", "builtins", "_operator") or function in _VIEW_BUILTINS:
        return None
    if isinstance(result, types.Array):
        return _NO_NEW_ARRAYS
    if any(isinstance(state.typemap[argument.name], View) for argument in call.list_vars()):
        return f"{function.__name__} cannot take a struct's array. Write a loop."
    return None
