"""Eight words or floats as one value in compiled code, which takes as few registers as the processor allows.

The operators ^ & | >> << of words, and + of floats, work on each of the eight. A plain integer stands for eight.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from boostlib.runtime.instructions import ARRAY, INTEGER, Operand, _element, _repeated, _vector, instruction
from boostlib.runtime.views import WORD

WIDTH = 8


class Wide(types.Type):
    """Numba's type for eight numbers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"wide({dtype})")


@register_model(Wide)
class _WideModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Wide) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), WIDTH))


WIDE = Operand("eight numbers", lambda kind: isinstance(kind, Wide))


@instruction(Wide(types.int64), INTEGER)
def spread(context: Any, builder: Any, word: Any) -> Any:
    """Eight copies of a word."""
    return _repeated(builder, word, WIDTH)


@instruction(lambda array: Wide(array.dtype), ARRAY, INTEGER)
def load(context: Any, builder: Any, array: Any, i: Any) -> Any:
    """The eight elements from i on, counting through the array's memory."""
    return builder.load(_vector(context, builder, array, i, WIDTH), align=8)


@instruction(types.void, ARRAY, INTEGER, WIDE)
def store(context: Any, builder: Any, array: Any, i: Any, numbers: Any) -> None:
    """Overwrite the eight elements from i on."""
    builder.store(numbers, _vector(context, builder, array, i, WIDTH), align=8)


@instruction(lambda table: Wide(table.dtype), ARRAY, ARRAY, INTEGER)
def look_up(context: Any, builder: Any, table: Any, places: Any, i: Any) -> Any:
    """table[places[i : i + 8]], for unsigned places. Single loads beat the gather of many processors."""
    vector = ir.VectorType(table.data.type.pointee, WIDTH)(None)
    for lane in map(WORD, range(WIDTH)):
        place = builder.load(_element(context, builder, places, builder.add(i, lane)))
        number = builder.load(_element(context, builder, table, builder.zext(place, WORD)))
        vector = builder.insert_element(vector, number, lane)
    return vector


@instruction(types.int64, WIDE, INTEGER)
def how_many_below(context: Any, builder: Any, words: Any, limit: Any) -> Any:
    """How many of the eight words are below the limit."""
    are_below = builder.icmp_signed("<", words, _repeated(builder, limit, WIDTH))
    return builder.zext(builder.ctpop(builder.bitcast(are_below, ir.IntType(WIDTH))), WORD)


def _define(function: Any, name: str, dtype: Any) -> None:
    """Let an operator on eight numbers of this type emit LLVM's instruction `name`."""

    @type_callable(function)
    def resolve(_: Any) -> Any:
        return lambda a, b: a if a == Wide(dtype) and (b == a or isinstance(b, types.Integer)) else None

    @lower_builtin(function, Wide, Wide)
    @lower_builtin(function, Wide, types.Integer)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (a, b), kind = args, signature.args[1]
        if not isinstance(kind, Wide):
            b = _repeated(builder, context.cast(builder, b, kind, dtype), WIDTH)
        return getattr(builder, name)(a, b)


_define(operator.xor, "xor", types.int64)
_define(operator.and_, "and_", types.int64)
_define(operator.or_, "or_", types.int64)
_define(operator.rshift, "ashr", types.int64)
_define(operator.lshift, "shl", types.int64)
_define(operator.add, "fadd", types.float64)
