"""Arrays as a struct's methods see them: contiguous, and with no negative indices.

Numba tests every signed index for being negative, which costs the inner loops up to half their speed.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model
from numpy.typing import DTypeLike

from boostlib.arrays import Array

CACHE_LINE = 64
WORD = ir.IntType(64)
COUNT, ITEM_SIZE, DATA, SHAPE, STRIDES = range(2, 7)  # the members of Numba's array


def aligned(*shape: int, dtype: DTypeLike = np.int64) -> Array:
    """Zeros on cache lines of their own, so that no vector straddles two and no two threads share one."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 2 * CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


class View(types.Array):
    def __init__(self, dtype: Any, ndim: int) -> None:
        super().__init__(dtype, ndim, "C", name=f"view({dtype}, {ndim}d)")

    @property
    def mangling_args(self) -> Any:
        return "View", [self.dtype, self.ndim]

    def copy(self, dtype: Any = None, ndim: Any = None, layout: Any = None, readonly: Any = None) -> Any:
        """The type of a part of the array."""
        return View(dtype or self.dtype, self.ndim if ndim is None else ndim)


@register_model(View)
class _ViewModel(models.ArrayModel):
    def traverse(self, builder: Any) -> list[Any]:
        return []  # a view owns nothing, so there are no references to count


def make_view(context: Any, builder: Any, kind: View, data: Any, shape: list[Any]) -> Any:
    """Emit the array of that shape which starts at the address `data`."""
    view = ir.Constant(context.get_value_type(kind), None)
    pointer = view.type.elements[DATA]
    strides: list[Any] = []
    count = WORD(1)
    size = WORD(context.get_abi_sizeof(pointer.pointee))
    for extent in reversed(shape):
        strides.insert(0, builder.mul(count, size))
        count = builder.mul(count, extent)
    for member, value in ((COUNT, count), (ITEM_SIZE, size), (DATA, builder.bitcast(data, pointer))):
        view = builder.insert_value(view, value, member)
    for axis, (extent, stride) in enumerate(zip(shape, strides, strict=True)):
        view = builder.insert_value(view, extent, [SHAPE, axis])
        view = builder.insert_value(view, stride, [STRIDES, axis])
    return view


def _locate(builder: Any, kind: View, array: Any, indices: list[Any]) -> tuple[Any, list[Any]]:
    """Emit the address of array[indices], and return it with the array's shape."""
    shape = [builder.extract_value(array, [SHAPE, axis]) for axis in range(kind.ndim)]
    offset = indices[0]
    for axis in range(1, len(shape)):
        offset = builder.mul(offset, shape[axis], flags=["nsw"])
        if axis < len(indices):
            offset = builder.add(offset, indices[axis], flags=["nsw"])
    return builder.gep(builder.extract_value(array, DATA), [offset], inbounds=True), shape


def _indices(context: Any, builder: Any, kind: Any, index: Any) -> list[Any]:
    if isinstance(kind, types.Integer):
        return [context.cast(builder, index, kind, types.intp)]
    pairs = zip(cgutils.unpack_tuple(builder, index), kind, strict=True)
    return [context.cast(builder, value, its_kind, types.intp) for value, its_kind in pairs]


@lower_builtin(operator.getitem, View, types.Integer)
@lower_builtin(operator.getitem, View, types.BaseTuple)
def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, indices = signature.args[0], _indices(context, builder, signature.args[1], args[1])
    address, shape = _locate(builder, kind, args[0], indices)
    if len(indices) < kind.ndim:
        return make_view(context, builder, signature.return_type, address, shape[len(indices) :])
    return context.unpack_value(builder, kind.dtype, address)


@lower_builtin(operator.setitem, View, types.Integer, types.Any)
@lower_builtin(operator.setitem, View, types.BaseTuple, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> None:
    kind, indices = signature.args[0], _indices(context, builder, signature.args[1], args[1])
    address, _ = _locate(builder, kind, args[0], indices)
    value = context.cast(builder, args[2], signature.args[2], kind.dtype)
    context.pack_value(builder, kind.dtype, value, address)


@lower_builtin(operator.getitem, View, types.SliceType)
def _get_slice(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, span = signature.args[0], context.make_helper(builder, signature.args[1], args[1])
    address, (length, *others) = _locate(builder, kind, args[0], [span.start])
    stop = builder.select(builder.icmp_signed("<", span.stop, length), span.stop, length)
    return make_view(context, builder, kind, address, [builder.sub(stop, span.start), *others])
