"""Objects whose methods kernels can call.

    class Counter(Struct):
        counts: Array                       # an annotated attribute is a field, shared with compiled code

        def add(self, i):                   # compiled into the kernels that call it
            self.counts[i] += 1

        @kernel
        def add_all(self, indices): ...     # compiled, and called from Python

A struct reaches compiled code as one pointer, and its methods are chosen while compiling. Unlike Numba's
`jitclass` it can be cached, and it counts no references.
"""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils, imputils
from numba.core.typing import templates
from numba.extending import NativeValue, infer_getattr, models, register_model, unbox

from boostlib.runtime.methods import MethodType
from boostlib.runtime.views import WORD, View, aligned, make_view

_WORDS = 4  # for each field: a number, or an address and up to three extents
_NUMBERS = {int: types.int64, float: types.float64, bool: types.boolean}


class Field:
    """An attribute that lies in its struct's memory: a number, a contiguous array or another struct."""

    def __init__(self, name: str, position: int, annotation: Any) -> None:
        self.name = name
        self.offset = _WORDS * position
        self.number = annotation if annotation in _NUMBERS else None

    def __get__(self, struct: Any, owner: Any = None) -> Any:
        if struct is None:
            return self
        if self.number is float:
            return struct._floats[self.offset]
        return self.number(struct._words[self.offset]) if self.number else struct._held[self.name]

    def __set__(self, struct: Any, value: Any) -> None:
        if self.number:
            (struct._floats if self.number is float else struct._words)[self.offset] = self.number(value)
            return
        previous = struct._held.get(self.name)
        if value is previous:
            return
        is_array = isinstance(value, np.ndarray)
        if is_array and not value.flags.c_contiguous:
            raise TypeError(f"{self.name} must be contiguous.")
        if previous is not None and _type_of(previous) is not _type_of(value):
            raise TypeError(f"{self.name} cannot change from {_type_of(previous)} to {_type_of(value)}.")
        struct._held[self.name] = value
        struct._words[self.offset] = value.ctypes.data if is_array else value.address
        for i, extent in enumerate(value.shape if is_array else (), self.offset + 1):
            struct._words[i] = extent


class Struct:
    """Compiled code may change a struct's numbers and the contents of its arrays. Only Python assigns the rest."""

    _fields: dict[str, Field] = {}  # noqa: RUF012 - each subclass gets its own

    def __init_subclass__(cls) -> None:
        cls._fields = dict(cls._fields)
        for name, annotation in inspect.get_annotations(cls).items():
            if name not in cls._fields:
                cls._fields[name] = Field(name, len(cls._fields), annotation)
                setattr(cls, name, cls._fields[name])

    def __new__(cls, *_: Any, **__: Any) -> Any:
        struct: Any = super().__new__(cls)
        memory = aligned(_WORDS * len(cls._fields) + 1)
        struct.address = memory.ctypes.data
        struct._words, struct._floats, struct._held = memory.data, memory.view(np.float64).data, {}
        return struct

    @cached_property
    def _numba_type_(self) -> "StructType":
        held = ((name, getattr(self, name)) for name, field in self._fields.items() if not field.number)
        return _struct_type(type(self), tuple((name, _type_of(value)) for name, value in held))


class Structs:
    """A list of structs of one type, such as one for each thread."""

    def __init__(self, members: list[Any]) -> None:
        self.members = members
        self.addresses = np.array([member.address for member in members], np.int64)
        self.address = self.addresses.ctypes.data
        self._numba_type_ = _pointer_to(members[0]._numba_type_)

    def __getitem__(self, i: int) -> Any:
        return self.members[i]


class StructType(types.Type):
    def __init__(self, cls: type[Struct], held: tuple[tuple[str, Any], ...]) -> None:
        self.cls, self.held = cls, dict(held)
        # The name must tell apart, in any process, all types that compile differently.
        digest = hashlib.sha256(repr((cls.__module__, held)).encode()).hexdigest()[:12]
        super().__init__(f"{cls.__name__}_{digest}")


register_model(StructType)(models.OpaqueModel)
_struct_type: Any = cache(StructType)
_pointer_to = cache(types.CPointer)


@cache
def _view_type(dtype: np.dtype[Any], ndim: int) -> View:
    return View(numba.from_dtype(dtype), ndim)


def _type_of(value: Any) -> Any:
    return _view_type(value.dtype, value.ndim) if isinstance(value, np.ndarray) else value._numba_type_


@unbox(StructType)
@unbox(MethodType)
def _unbox(kind: Any, struct: Any, c: Any) -> NativeValue:
    address = c.pyapi.object_getattr_string(struct, "address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


def _member(kind: StructType, name: str) -> Field | Callable[..., Any] | int | None:
    """A field, a method, or a constant of the class."""
    member = inspect.getattr_static(kind.cls, name, None)
    return getattr(member, "py_func", member)


@infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:  # type: ignore[override]
        member = _member(kind, name)
        if isinstance(member, Field):
            return _NUMBERS[member.number] if member.number else kind.held[name]
        return MethodType(kind, member) if callable(member) else _NUMBERS.get(type(member))


def _word(builder: Any, struct: Any, offset: int, kind: Any = WORD) -> Any:
    """Emit the address of one of the struct's words."""
    words = builder.bitcast(struct, WORD.as_pointer())
    return builder.bitcast(builder.gep(words, [WORD(offset)], inbounds=True), kind.as_pointer())


@imputils.lower_getattr_generic(StructType)
def _get_attribute(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    member = _member(kind, name)
    if not isinstance(member, Field):
        return struct if callable(member) else context.get_constant(_NUMBERS[type(member)], member)
    if member.number:
        stored = types.float64 if member.number is float else types.int64
        number = builder.load(_word(builder, struct, member.offset, context.get_value_type(stored)))
        return context.cast(builder, number, stored, _NUMBERS[member.number])

    def load(i: int, its_type: Any) -> Any:
        word = builder.load(_word(builder, struct, member.offset + i, its_type))
        word.set_metadata(
            "invariant.load", builder.module.add_metadata([])
        )  # so loops need not load it again
        return word

    held = kind.held[name]
    if not isinstance(held, View):
        pointer = load(0, context.get_value_type(held))
        if isinstance(held, StructType):  # so that its fields may be loaded ahead of a condition
            size = 8 * _WORDS * max(len(held.cls._fields), 1)
            pointer.set_metadata("dereferenceable", builder.module.add_metadata([WORD(size)]))
            pointer.set_metadata("align", builder.module.add_metadata([WORD(8)]))
        return pointer
    shape = [load(1 + axis, WORD) for axis in range(held.ndim)]
    return make_view(context, builder, held, load(0, cgutils.voidptr_t), shape)


@imputils.lower_setattr_generic(StructType)
def _set_attribute(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    field = signature.args[0].cls._fields[name]
    number = context.cast(builder, args[1], signature.args[1], _NUMBERS[field.number])
    if field.number is bool:
        number = builder.zext(number, WORD)
    builder.store(number, _word(builder, args[0], field.offset, number.type))
