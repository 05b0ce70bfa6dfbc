"""Builtins that compile to a few instructions, with the same results as Numba's.

Numba compiles a whole function for each `min`, `int` or `pair[0]`, and keeps a range in memory until LLVM takes it
out again. Each shortcut gets the types of the arguments, and returns a signature and the function that emits the
code, or None to leave those types to Numba.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.builtins import do_minmax

from boostlib.runtime.views import SHAPE, WORD, member_of

RANGE_MEMBERS = ("start", "stop", "step")
_RANGE, _ITERATOR = types.range_state64_type, types.range_iter64_type
_NEXT, _STEP, _LEFT = 0, 2, 3  # members of Numba's iterator: the first and last are addresses
_SCALAR = types.Integer | types.Float
_SHORTCUTS: dict[Any, Callable[..., Any]] = {}


def shortcut_for(context: Any, function: Any, kinds: Any) -> Any:
    """The shortcut for a call of `function`, which is Numba's type for it or the name of an operation."""
    key = function.typing_key if isinstance(function, types.Function) else function
    return _SHORTCUTS[key](context, *kinds) if key in _SHORTCUTS else None


def _shortcut(key: Any) -> Callable[[Any], Any]:
    return partial(_SHORTCUTS.setdefault, key)


def _extreme(beats: Any, context: Any, *kinds: Any) -> Any:
    if len(kinds) < 2 or not all(isinstance(kind, _SCALAR) for kind in kinds):
        return None
    kinds = tuple(map(types.unliteral, kinds))
    return context.unify_types(*kinds)(*kinds), lambda target, builder, _, args: do_minmax(
        target, builder, kinds, args, beats
    )


_SHORTCUTS[min], _SHORTCUTS[max] = partial(_extreme, operator.lt), partial(_extreme, operator.gt)


@_shortcut(int)
def _int(_: Any, *kinds: Any) -> Any:
    if len(kinds) != 1 or not isinstance(kind := types.unliteral(kinds[0]), _SCALAR | types.Boolean):
        return None
    result = kind if isinstance(kind, types.Integer) else types.int64
    return result(kind), lambda target, builder, _, args: target.cast(builder, args[0], kind, result)


@_shortcut(operator.pow)
def _square(_: Any, kind: Any, exponent: Any) -> Any:
    if kind != types.float64 or getattr(exponent, "literal_value", None) != 2:
        return None
    return kind(kind, exponent), lambda _, builder, __, args: builder.fmul(args[0], args[0])


@_shortcut(len)
def _length(_: Any, kind: Any) -> Any:
    if not (isinstance(kind, types.Array) and kind.ndim):
        return None
    return types.int64(kind), lambda _, builder, __, args: member_of(builder, args[0], SHAPE, 0)


@_shortcut(operator.getitem)
def _item(_: Any, kind: Any, index: Any) -> Any:
    if not (isinstance(kind, types.BaseTuple) and isinstance(index, types.IntegerLiteral)):
        return None
    if not 0 <= (i := index.literal_value) < len(kind):
        return None
    item = types.unliteral(kind[i])  # type: ignore[index]
    return item(kind, index), lambda _, builder, __, args: member_of(builder, args[0], i)


@_shortcut(range)
def _range(_: Any, *kinds: Any) -> Any:
    if not kinds or len(kinds) > 3 or any(types.unliteral(kind) != types.int64 for kind in kinds):
        return None

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        span = ir.Constant.literal_struct([WORD(0), WORD(0), WORD(1)])
        for position, value in enumerate(args, len(args) == 1):
            span = builder.insert_value(span, value, int(position))
        return span

    return _RANGE(*[types.int64] * len(kinds)), emit


@_shortcut("getiter")
def _iterator(_: Any, kind: Any) -> Any:
    def emit(target: Any, builder: Any, _: Any, args: Any) -> Any:
        start, stop, step = (member_of(builder, args[0], i) for i in range(3))
        count = builder.sub(stop, start)
        if not (isinstance(step, ir.Constant) and step.constant == 1):
            with builder.if_then(builder.icmp_signed("==", step, WORD(0)), likely=False):
                target.call_conv.return_user_exc(builder, ValueError, ("range() arg 3 must not be zero",))
            # ⌈count/step⌉, or at most 0 if the step leads away from the stop
            sign = builder.select(builder.icmp_signed(">", step, WORD(0)), WORD(1), WORD(-1))
            count = builder.sdiv(builder.add(count, builder.sub(step, sign)), step)
        iterator = builder.insert_value(ir.Constant(target.get_value_type(_ITERATOR), None), step, _STEP)
        for position, value in ((_NEXT, start), (_LEFT, count)):
            iterator = builder.insert_value(iterator, cgutils.alloca_once_value(builder, value), position)
        return iterator

    return (_ITERATOR(kind), emit) if kind == _RANGE else None


@_shortcut("iternext")
def _next(_: Any, kind: Any) -> Any:
    def emit(target: Any, builder: Any, signature: Any, args: Any) -> Any:
        upcoming, step, left = (member_of(builder, args[0], i) for i in (_NEXT, _STEP, _LEFT))
        value, count = builder.load(upcoming), builder.load(left)
        builder.store(builder.add(value, step), upcoming)
        builder.store(builder.sub(count, WORD(1), flags=["nsw"]), left)
        pair = builder.insert_value(ir.Constant(target.get_value_type(signature.return_type), None), value, 0)
        return builder.insert_value(pair, builder.icmp_signed(">", count, WORD(0)), 1)

    return (types.Pair(types.int64, types.boolean)(kind), emit) if kind == _ITERATOR else None
