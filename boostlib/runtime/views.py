"""Views: the arrays of a struct, as compiled code sees them. Also the bounds checks.

A view is contiguous, and takes only indices that are not negative. Numba tests every signed index of its own arrays
for being negative, which costs the inner loops up to half their speed. `refusals.py` rejects any other use of a view.

With NUMBA_BOUNDSCHECK=1 in the environment, every index, slice and vector instruction is checked while it runs. An
overrun prints the function's name and aborts the process, because a method or a helper thread cannot raise.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model
from numba.mviewbuf import memoryview_get_buffer
from numpy.typing import DTypeLike

from boostlib.arrays import Array

CACHE_LINE = 64
WORD = ir.IntType(64)
CHECKS_BOUNDS = bool(config.BOUNDSCHECK)  # type: ignore[attr-defined]
# The members of Numba's array. A view has no parent, so the bounds checks keep its first valid index there.
FIRST_INDEX, COUNT, ITEM_SIZE, DATA, SHAPE, STRIDES = range(1, 7)


def data_address(array: Any) -> int:
    """Where the array's memory begins. This is several times quicker than `array.ctypes.data`."""
    return memoryview_get_buffer(array, True)


def aligned(*shape: int, dtype: DTypeLike = np.int64) -> Array:
    """Return zeros on cache lines of their own, so that no vector straddles two and no two threads share one."""
    raw = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 2 * CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -data_address(raw) % CACHE_LINE)


class View(types.Array):
    """Numba's type for a view."""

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


def member_of(builder: Any, whole: Any, *path: int) -> Any:
    """Emit a member of an LLVM struct or array. If the member has just been put there, no code is needed."""
    while isinstance(whole, ir.InsertValue):
        place = tuple(whole.indices)
        if place == path:
            return whole.value
        if place[: len(path)] == path[: len(place)]:  # the one lies inside the other
            break
        whole = whole.aggregate
    if isinstance(whole, ir.Constant) and isinstance(whole.constant, list | tuple) and len(path) == 1:
        return whole.constant[path[0]]
    return builder.extract_value(whole, list(path))


def make_view(context: Any, builder: Any, kind: View, data: Any, shape: list[Any], first: Any = None) -> Any:
    """Emit the view of this `shape` at the address `data`. Its indices are valid from `first`, or else from 0."""
    form = context.get_value_type(kind)
    size = WORD(context.get_abi_sizeof(form.elements[DATA].pointee))
    members = [ir.Constant(element, None) for element in form.elements]
    members[ITEM_SIZE], members[STRIDES] = size, form.elements[STRIDES]([size] * kind.ndim)
    view, count = form(members), shape[-1]
    for axis in reversed(range(kind.ndim - 1)):
        view = builder.insert_value(view, builder.mul(count, size), [STRIDES, axis])
        count = builder.mul(count, shape[axis])
    view = builder.insert_value(view, count, COUNT)
    view = builder.insert_value(view, builder.bitcast(data, form.elements[DATA]), DATA)
    for axis, extent in enumerate(shape):
        view = builder.insert_value(view, extent, [SHAPE, axis])
    if CHECKS_BOUNDS and first is not None:
        view = builder.insert_value(
            view, builder.inttoptr(first, view.type.elements[FIRST_INDEX]), FIRST_INDEX
        )
    return view


def abort_if(context: Any, builder: Any, condition: Any, message: str, *numbers: Any) -> None:
    """Emit code that, if `condition` holds, prints the printf-style `message` with its `numbers` and aborts."""
    module = builder.module
    with builder.if_then(condition, likely=False):
        text = context.insert_const_string(
            module, f"Bounds check failed in {module.name.split('$')[0]}: {message}\n"
        )
        form = ir.FunctionType(ir.IntType(32), [ir.IntType(32), cgutils.voidptr_t], var_arg=True)
        builder.call(
            cgutils.get_or_insert_function(module, form, "dprintf"), [ir.IntType(32)(2), text, *numbers]
        )
        call_external(builder, "abort")
        builder.unreachable()


def call_external(builder: Any, name: str) -> None:
    """Emit a call of a C function that takes no arguments."""
    builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), []), name), [])


def check_range(context: Any, builder: Any, what: str, value: Any, least: Any, most: Any) -> None:
    """If bounds are checked, emit the check that least ≤ value ≤ most."""
    if CHECKS_BOUNDS:
        outside = builder.or_(builder.icmp_signed("<", value, least), builder.icmp_signed(">", value, most))
        abort_if(context, builder, outside, f"{what} %lld is not from %lld to %lld", value, least, most)


def first_index(builder: Any, kind: Any, array: Any) -> Any:
    """Emit the first valid index of the array, which is 0 unless it comes from `with_origin`."""
    if not isinstance(kind, View):
        return WORD(0)
    return builder.ptrtoint(builder.extract_value(array, FIRST_INDEX), WORD)


def _locate(builder: Any, kind: View, array: Any, indices: list[Any]) -> tuple[Any, list[Any]]:
    """Emit the address of array[indices], and return it with the array's shape."""
    shape = [member_of(builder, array, SHAPE, axis) for axis in range(kind.ndim)]
    offset = indices[0]
    for axis in range(1, len(shape)):
        offset = builder.mul(offset, shape[axis], flags=["nsw"])
        if axis < len(indices):
            offset = builder.add(offset, indices[axis], flags=["nsw"])
    return builder.gep(member_of(builder, array, DATA), [offset], inbounds=True), shape


def _indices(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Emit the indices of args[0][args[1]], one for each axis that is given, and their bounds checks."""
    array, index, kind = args[0], args[1], signature.args[1]
    if isinstance(kind, types.Integer):
        indices = [context.cast(builder, index, kind, types.intp)]
    else:
        indices = [
            context.cast(builder, member_of(builder, index, i), part, types.intp)
            for i, part in enumerate(kind)
        ]
    if CHECKS_BOUNDS:
        first = first_index(builder, signature.args[0], array)
        for axis, i in enumerate(indices):
            last = builder.sub(member_of(builder, array, SHAPE, axis), WORD(1))
            check_range(context, builder, "index", i, WORD(0) if axis else first, last)
    return indices


@lower_builtin(operator.getitem, View, types.Integer)
@lower_builtin(operator.getitem, View, types.BaseTuple)
def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, indices = signature.args[0], _indices(context, builder, signature, args)
    address, shape = _locate(builder, kind, args[0], indices)
    if len(indices) < kind.ndim:
        return make_view(context, builder, signature.return_type, address, shape[len(indices) :])
    return context.unpack_value(builder, kind.dtype, address)


@lower_builtin(operator.setitem, View, types.Integer, types.Any)
@lower_builtin(operator.setitem, View, types.BaseTuple, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> None:
    kind, indices = signature.args[0], _indices(context, builder, signature, args)
    address, _ = _locate(builder, kind, args[0], indices)
    value = context.cast(builder, args[2], signature.args[2], kind.dtype)
    context.pack_value(builder, kind.dtype, value, address)


@lower_builtin(operator.getitem, View, types.SliceType)
def _get_slice(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, start, stop = signature.args[0], member_of(builder, args[1], 0), member_of(builder, args[1], 1)
    address, (length, *others) = _locate(builder, kind, args[0], [start])
    stop = builder.select(builder.icmp_signed("<", stop, length), stop, length)
    if CHECKS_BOUNDS:  # as in Python a slice may stop beyond the end, but it may not start after its stop
        check_range(context, builder, "slice start", start, first_index(builder, kind, args[0]), stop)
    return make_view(context, builder, kind, address, [builder.sub(stop, start), *others])
