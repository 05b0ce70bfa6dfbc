"""Machine instructions that Numba does not emit by itself.

Each function runs at compile time. It receives the types of its arguments, refuses those that the instruction would
misread, and returns a signature with the function that emits the code.
"""

import platform
import sys
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, errors

from boostlib.runtime.views import CHECKS_BOUNDS, FIRST_INDEX, View, call_external, check_range, make_view

# Callers leave out an intrinsic's first parameter, which would puzzle a type checker.
intrinsic: Any = extending.intrinsic
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_INT64 = (types.int64,)


def _require_arrays(name: str, dtypes: tuple[Any, ...], *arrays: Any) -> None:
    """Refuse arrays that are not contiguous, or whose dtype is not among `dtypes`. With none listed, any will do."""
    for array in arrays:
        if not (
            isinstance(array, types.Array)
            and array.layout == "C"
            and array.dtype in (dtypes or [array.dtype])
        ):
            of = f" of {' or '.join(map(str, dtypes))}" if dtypes else ""
            raise errors.TypingError(f"{name} needs a contiguous array{of}, not {array}.")


def _require_integers(name: str, *numbers: Any) -> None:
    """Refuse floats, which Numba would truncate."""
    for number in numbers:
        if not isinstance(number, types.Integer | types.Boolean):
            raise errors.TypingError(f"{name} needs an integer, not {number}.")


def _arrays(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments that are arrays, with their members as attributes."""
    pairs = zip(signature.args, args, strict=True)
    return [
        context.make_array(kind)(context, builder, arg)
        for kind, arg in pairs
        if isinstance(kind, types.Array)
    ]


def _address(context: Any, builder: Any, signature: Any, args: Any, is_accessed: bool = True) -> Any:
    """Emit the address of element args[1] of the array args[0], counting through its memory."""
    (array,) = _arrays(context, builder, signature, args)
    i = context.cast(builder, args[1], signature.args[1], types.intp)
    if is_accessed:
        check_range(context, builder, "index", i, _I64(0), builder.sub(array.nitems, _I64(1)))
    return builder.gep(array.data, [i])


def _vector(builder: Any, address: Any, lanes: int) -> Any:
    return builder.bitcast(address, ir.VectorType(_I64, lanes).as_pointer())


@intrinsic
def add_tuple(_: Any, out: Any, terms: Any) -> Any:
    """out[: len(terms)] += terms, as one vector addition."""
    _require_arrays("add_tuple", _INT64, out)
    if not all(term == types.int64 for term in terms):
        raise errors.TypingError(f"add_tuple needs a tuple of int64, not {terms}.")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (row,) = _arrays(context, builder, signature, args)
        check_range(context, builder, "vector length", _I64(len(terms)), _I64(0), row.nitems)
        target = _vector(builder, row.data, len(terms))
        vector = ir.Constant(ir.VectorType(_I64, len(terms)), None)
        for lane, term in enumerate(cgutils.unpack_tuple(builder, args[1])):
            vector = builder.insert_element(vector, term, _I32(lane))
        builder.store(builder.add(builder.load(target, align=8), vector), target, align=8)

    return types.void(out, terms), emit


@intrinsic
def add_lanes(_: Any, out: Any, a: Any, b: Any) -> Any:
    """out[:] = a + b, four at a time. The length is a multiple of 4."""
    _require_arrays("add_lanes", _INT64, out, a, b)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        rows = _arrays(context, builder, signature, args)
        with cgutils.for_range_slice(builder, _I64(0), rows[0].nitems, _I64(4)) as (lane, _):
            for row in rows:
                check_range(context, builder, "vector end", builder.add(lane, _I64(4)), _I64(0), row.nitems)
            target, *terms = (_vector(builder, builder.gep(row.data, [lane]), 4) for row in rows)
            builder.store(builder.add(*(builder.load(term, align=8) for term in terms)), target, align=8)

    return types.void(out, a, b), emit


@intrinsic
def pack_sixteen(_: Any, items: Any, sides: Any, left: Any, right: Any) -> Any:
    """Pack the first 16 items into `left` or `right`, as their sides are 0 or not, and count those that go right.

    All hold 32-bit integers. Sixteen places of both outputs are overwritten, after the inputs have been read.
    """
    _require_arrays("pack_sixteen", (types.uint32, types.int32), items, sides, left, right)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, flags = ir.VectorType(_I32, 16), ir.VectorType(ir.IntType(1), 16)
        arrays = _arrays(context, builder, signature, args)
        for array in arrays:
            check_range(context, builder, "vector length", _I64(16), _I64(0), array.nitems)
        data = [builder.bitcast(array.data, kind.as_pointer()) for array in arrays]
        values, choices, zeros = builder.load(data[0], align=4), builder.load(data[1], align=4), kind(None)
        name, form = "llvm.experimental.vector.compress.v16i32", ir.FunctionType(kind, [kind, flags, kind])
        compress = cgutils.get_or_insert_function(builder.module, form, name)
        for test, target in (("==", data[2]), ("!=", data[3])):
            chosen = builder.icmp_unsigned(test, choices, zeros)
            builder.store(builder.call(compress, [values, chosen, kind(ir.Undefined)]), target, align=4)
        return builder.zext(builder.ctpop(builder.bitcast(chosen, ir.IntType(16))), _I64)

    return types.int64(items, sides, left, right), emit


@intrinsic
def prefetch(_: Any, array: Any, i: Any) -> Any:
    """Start loading element i of the array's memory into the cache. An address out of range is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(
            _address(context, builder, signature, args, is_accessed=False), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, i), emit


@intrinsic
def lowest_set_bit(_: Any, word: Any) -> Any:
    """The position of the lowest 1 in a word that is not zero."""
    _require_integers("lowest_set_bit", word)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def either(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """One of two integers, without the branch that the compiler would prefer and the processor mispredict."""
    _require_integers("either", if_true, if_false)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), emit


@intrinsic
def use_widest_vectors(_: Any) -> Any:
    """Let the calling function's loops use 512-bit vectors where there are any. LLVM stops at 256 by default."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')

    return types.void(), emit


@intrinsic
def with_width(_: Any, table: Any, width: Any) -> Any:
    """Return the same table. If `width` is a constant, the compiler now knows it and can vectorise the rows."""
    _require_arrays("with_width", (), table)
    if table.ndim != 2:
        raise errors.TypingError(f"with_width needs two axes, not {table}.")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (view,) = _arrays(context, builder, signature, args)
        rows, real_width = cgutils.unpack_tuple(builder, view.shape)
        check_range(context, builder, "width", args[1], real_width, real_width)
        result = make_view(context, builder, signature.return_type, view.data, [rows, args[1]])
        if CHECKS_BOUNDS and isinstance(table, View):
            result = builder.insert_value(result, view.parent, FIRST_INDEX)
        return result

    return View(table.dtype, 2)(table, types.int64), emit


@intrinsic
def with_origin(_: Any, table: Any, origin: Any) -> Any:
    """Return the same table with its rows numbered from `origin`. That spares a loop a subtraction in each index."""
    _require_arrays("with_origin", (), table)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (view,) = _arrays(context, builder, signature, args)
        rows, *others = cgutils.unpack_tuple(builder, view.shape)
        data = builder.gep(view.data, [reduce(builder.mul, others, builder.neg(args[1]))])
        result = make_view(
            context, builder, signature.return_type, data, [builder.add(rows, args[1]), *others]
        )
        if CHECKS_BOUNDS:
            result = builder.insert_value(result, builder.inttoptr(args[1], view.parent.type), FIRST_INDEX)
        return result

    return View(table.dtype, table.ndim)(table, types.int64), emit


@intrinsic
def flat(_: Any, array: Any) -> Any:
    """Return a contiguous array's elements as one row."""
    _require_arrays("flat", (), array)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (view,) = _arrays(context, builder, signature, args)
        return make_view(context, builder, signature.return_type, view.data, [view.nitems])

    return View(array.dtype, 1)(array), emit


@intrinsic
def local_array(_: Any, length: Any) -> Any:
    """A few integers that can live in registers, if every loop over them has a constant length."""
    if not isinstance(length, types.IntegerLiteral):
        raise errors.TypingError("local_array needs a constant length.")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = cgutils.alloca_once(builder, ir.ArrayType(_I64, length.literal_value))
        return make_view(context, builder, signature.return_type, data, [_I64(length.literal_value)])

    return View(types.int64, 1)(length), emit


@intrinsic
def random_uniform(_: Any, next_double: Any, state: Any) -> Any:
    """The next number in [0, 1) of a NumPy bit generator, given the two addresses in its `ctypes`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function = builder.inttoptr(args[0], ir.FunctionType(ir.DoubleType(), [_I64]).as_pointer())
        return builder.call(function, [args[1]])

    return types.float64(types.int64, types.int64), emit


@intrinsic
def load_acquire(_: Any, words: Any, i: Any) -> Any:
    """words[i]. What another thread wrote before it stored this value is visible afterwards."""
    _require_arrays("load_acquire", _INT64, words)
    _require_integers("load_acquire", i)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, args), "acquire", 8)

    return types.int64(words, i), emit


@intrinsic
def store_release(_: Any, words: Any, i: Any, value: Any) -> Any:
    """words[i] = value, after all that this thread has written so far."""
    _require_arrays("store_release", _INT64, words)
    _require_integers("store_release", i, value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[2], _address(context, builder, signature, args), "release", 8)

    return types.void(words, i, types.int64), emit


@intrinsic
def swap_if(_: Any, words: Any, i: Any, expected: Any, value: Any) -> Any:
    """Set words[i] to `value` if it is `expected`, atomically, and tell whether it was."""
    _require_arrays("swap_if", _INT64, words)
    _require_integers("swap_if", i, expected, value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.extract_value(builder.cmpxchg(address, args[2], args[3], "acq_rel", "acquire"), 1)

    return types.boolean(words, i, types.int64, types.int64), emit


@intrinsic
def take_next(_: Any, counters: Any, i: Any) -> Any:
    """Return counters[i] and raise it by 1, atomically. No two threads get the same number."""
    _require_arrays("take_next", _INT64, counters)
    _require_integers("take_next", i)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", _address(context, builder, signature, args), _I64(1), "monotonic")

    return types.int64(counters, i), emit


@intrinsic
def pause(_: Any) -> Any:
    """Tell the processor that this loop only waits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if platform.machine() in ("x86_64", "AMD64"):
            call_external(builder, "llvm.x86.sse2.pause")

    return types.void(), emit


@intrinsic
def yield_core(_: Any) -> Any:
    """Let another thread have this core, if one is waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        call_external(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield")

    return types.void(), emit
