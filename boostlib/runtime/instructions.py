"""Machine instructions that Numba does not emit by itself. None of them checks bounds."""

import platform
import sys
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from boostlib.runtime.views import View, make_view

# Callers leave out an intrinsic's first parameter, which would puzzle a type checker.
intrinsic: Any = extending.intrinsic
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _address(context: Any, builder: Any, signature: Any, args: Any, at: int) -> Any:
    """Where element args[at + 1] of the array args[at] lies, counting through its memory."""
    data = context.make_array(signature.args[at])(context, builder, args[at]).data
    return builder.gep(data, [context.cast(builder, args[at + 1], signature.args[at + 1], types.intp)])


def _vector(builder: Any, address: Any, lanes: int) -> Any:
    return builder.bitcast(address, ir.VectorType(_I64, lanes).as_pointer())


@intrinsic
def add_tuple(_: Any, out: Any, terms: Any) -> Any:
    """out[: len(terms)] += terms, as one vector addition."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = _vector(builder, context.make_array(out)(context, builder, args[0]).data, len(terms))
        vector = ir.Constant(ir.VectorType(_I64, len(terms)), None)
        for lane, term in enumerate(cgutils.unpack_tuple(builder, args[1])):
            vector = builder.insert_element(vector, term, _I32(lane))
        builder.store(builder.add(builder.load(target, align=8), vector), target, align=8)

    return types.void(out, terms), emit


@intrinsic
def add_lanes(_: Any, out: Any, a: Any, b: Any) -> Any:
    """out[:] = a + b, four at a time. The length is a multiple of 4."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        rows = [context.make_array(signature.args[at])(context, builder, args[at]) for at in range(3)]
        with cgutils.for_range_slice(builder, _I64(0), rows[0].nitems, _I64(4)) as (lane, _):
            target, *terms = (_vector(builder, builder.gep(row.data, [lane]), 4) for row in rows)
            builder.store(builder.add(*(builder.load(term, align=8) for term in terms)), target, align=8)

    return types.void(out, a, b), emit


@intrinsic
def pack_sixteen(_: Any, items: Any, sides: Any, left: Any, right: Any) -> Any:
    """Pack the first 16 items into `left` or `right`, as their sides are 0 or not, and count those that go right.

    All hold 32-bit integers. Sixteen places of both outputs are overwritten, after the inputs have been read.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, flags = ir.VectorType(_I32, 16), ir.VectorType(ir.IntType(1), 16)
        pairs = zip(signature.args, args, strict=True)
        data = [
            builder.bitcast(context.make_array(t)(context, builder, a).data, kind.as_pointer())
            for t, a in pairs
        ]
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
        address = builder.bitcast(_address(context, builder, signature, args, 0), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, i), emit


@intrinsic
def lowest_set_bit(_: Any, word: Any) -> Any:
    """The position of the lowest 1 in a word that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def either(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """One of two integers, without the branch that the compiler would prefer and the processor mispredict."""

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
    """The same table. If `width` is a constant, the compiler now knows it and can vectorise loops over the rows."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        view = context.make_array(table)(context, builder, args[0])
        shape = [builder.extract_value(view.shape, 0), args[1]]
        return make_view(context, builder, signature.return_type, view.data, shape)

    return View(table.dtype, 2)(table, types.int64), emit


@intrinsic
def flat(_: Any, array: Any) -> Any:
    """A contiguous array's cells in one row."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        view = context.make_array(array)(context, builder, args[0])
        return make_view(context, builder, signature.return_type, view.data, [view.nitems])

    return (View(array.dtype, 1)(array), emit) if array.layout == "C" else None


@intrinsic
def local_array(_: Any, length: Any) -> Any:
    """A few integers that can live in registers, if every loop over them has a constant length."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = cgutils.alloca_once(builder, ir.ArrayType(_I64, length.literal_value))
        return make_view(context, builder, signature.return_type, data, [_I64(length.literal_value)])

    return (View(types.int64, 1)(length), emit) if isinstance(length, types.IntegerLiteral) else None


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

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, args, 0), "acquire", 8)

    return types.int64(words, i), emit


@intrinsic
def store_release(_: Any, words: Any, i: Any, value: Any) -> Any:
    """words[i] = value, after all that this thread has written so far."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[2], _address(context, builder, signature, args, 0), "release", 8)

    return types.void(words, i, types.int64), emit


@intrinsic
def swap_if(_: Any, words: Any, i: Any, expected: Any, value: Any) -> Any:
    """Set words[i] to `value` if it is `expected`, atomically, and tell whether it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, 0)
        return builder.extract_value(builder.cmpxchg(address, args[2], args[3], "acq_rel", "acquire"), 1)

    return types.boolean(words, i, types.int64, types.int64), emit


@intrinsic
def take_next(_: Any, counters: Any, i: Any) -> Any:
    """counters[i], which is then raised by 1, atomically. No two threads get the same number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", _address(context, builder, signature, args, 0), _I64(1), "monotonic")

    return types.int64(counters, i), emit


def _call_external(builder: Any, name: str) -> None:
    builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), []), name), [])


@intrinsic
def pause(_: Any) -> Any:
    """Tell the processor that this loop only waits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if platform.machine() in ("x86_64", "AMD64"):
            _call_external(builder, "llvm.x86.sse2.pause")

    return types.void(), emit


@intrinsic
def yield_core(_: Any) -> Any:
    """Let another thread have this core, if one is waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _call_external(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield")

    return types.void(), emit
