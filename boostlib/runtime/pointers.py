"""Pointers to methods of the form method(i), which compiled code can store, and hand to another thread.

A pointer hides the type of its struct. So the grower is compiled once, whichever search it calls.
"""

import ctypes
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import INTEGER, instruction
from boostlib.runtime.methods import MethodType, emit_call, inline
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import WORD

# Callers leave out an intrinsic's first parameter, which would puzzle a type checker.
intrinsic: Any = extending.intrinsic
_SIGNATURE = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, WORD])


@intrinsic
def address_of(_: Any, method: Any) -> Any:
    """Return the addresses of a method's machine code and of its struct."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emit_entry(context, builder, method, (), args[0], lambda body, struct: [struct])

    return types.UniTuple(types.int64, 2)(method), emit


@intrinsic
def address_with(_: Any, method: Any, others: Any) -> Any:
    """The same for method(i, *others). The arguments lie on the caller's stack, so this holds until it returns."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = cgutils.make_anonymous_struct(builder, [args[0], *cgutils.unpack_tuple(builder, args[1])])
        place = cgutils.alloca_once_value(builder, values)

        def unpack(body: Any, pointer: Any) -> Any:
            return cgutils.unpack_tuple(body, body.load(body.bitcast(pointer, place.type)))

        return _emit_entry(context, builder, method, others, place, unpack)

    return types.UniTuple(types.int64, 2)(method, others), emit


def _emit_entry(context: Any, builder: Any, method: Any, others: Any, pointer: Any, unpack: Any) -> Any:
    """Emit a function of (pointer, i) that calls the method. `unpack` finds its struct and `others` at the pointer."""
    entry = ir.Function(builder.module, _SIGNATURE, builder.module.get_unique_name(method.name))
    entry.linkage = "internal"
    body = ir.IRBuilder(entry.append_basic_block())
    struct, *rest = unpack(body, entry.args[0])
    emit_call(
        context, body, method.function, (method.this, types.int64, *others), (struct, entry.args[1], *rest)
    )
    body.ret_void()
    return cgutils.pack_array(builder, [builder.ptrtoint(address, WORD) for address in (entry, pointer)])


@instruction(types.void, INTEGER, INTEGER, INTEGER)
def call(context: Any, builder: Any, code: Any, struct: Any, i: Any) -> None:
    """Call method(i), given the two addresses that `address_of` returned."""
    function = builder.inttoptr(code, _SIGNATURE.as_pointer())
    builder.call(function, [builder.inttoptr(struct, cgutils.voidptr_t), i])


@intrinsic(prefer_literal=True)
def call_with_constant(_: Any, method: Any, number: Any, most: Any, others: Any) -> Any:
    """Call an `@inline` method(number, *others). Each number from 1 to `most` gets a copy in which it is a constant."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kinds, rest = (method.this, types.int64, *others), cgutils.unpack_tuple(builder, args[3])
        general, end = builder.append_basic_block(), builder.append_basic_block()
        switch, cases = builder.switch(args[1], general), [(args[1], general)]
        for constant in map(WORD, range(1, most.literal_value + 1)):
            cases.append((constant, builder.append_basic_block()))
            switch.add_case(*cases[-1])
        for value, block in cases:
            builder.position_at_end(block)
            emit_call(context, builder, method.function, kinds, (args[0], value, *rest))
            builder.branch(end)
        builder.position_at_end(end)

    return types.void(method, types.int64, most, others), emit


@kernel
def _addresses(method: Any) -> tuple[int, int]:
    return address_of(method)


class _Method:
    """A struct's method as a kernel's argument."""

    def __init__(self, method: Any) -> None:
        self.address = method.__self__.address
        self._numba_type_ = MethodType(method.__self__._numba_type_, method.__func__)


class MethodPointer(Struct):
    """A struct's method, compiled, as a field of another struct."""

    code: int
    struct: int

    def __init__(self, method: Callable[[int], None] | None) -> None:
        """None gives a pointer whose `run` does nothing, and so costs no compilation."""
        self.method = method  # keeps its struct alive
        if method:
            self.code, self.struct = _addresses(_Method(method))

    @inline
    def run(self, i: int) -> None:
        if self.code:
            call(self.code, self.struct, i)


class PythonPointer(MethodPointer):
    """A pointer to a function that stays in Python. The function must not raise."""

    def __init__(self, function: Callable[[int], None]) -> None:
        self.entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(lambda _, i: function(i))
        self.code = ctypes.cast(self.entry, ctypes.c_void_p).value or 0
