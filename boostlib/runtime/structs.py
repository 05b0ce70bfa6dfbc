"""Objects whose methods kernels can call.

    class Counter(Struct):
        counts: Array                       # an annotated attribute is a field, shared with compiled code

        def add(self, i):                   # compiled into the kernels that call it
            self.counts[i] += 1

        is_weighted = False                 # a number in the class is a constant, compiled into the code

        @kernel
        def add_all(self, indices): ...     # compiled, and called from Python

A struct reaches compiled code as one pointer, and its methods are chosen while compiling. Unlike Numba's
`jitclass` it can be cached, and it counts no references.
"""

import hashlib
import inspect
from functools import cache
from struct import Struct as Packing
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import errors, imputils
from numba.core.typing import templates
from numba.extending import NativeValue, infer_getattr, models, register_model, unbox

from boostlib.runtime.methods import MethodType
from boostlib.runtime.views import CACHE_LINE, WORD, View, data_address, make_view

_WORDS = 4  # for each field: a number, or an address and up to three extents
_WRITERS = [Packing(f"{count}q").pack_into for count in range(_WORDS + 1)]
_NUMBERS = {int: types.int64, float: types.float64, bool: types.boolean}


class Field:
    """An attribute that lies in its struct's memory. This class holds a contiguous array, a struct or `Structs`."""

    number: Any = None

    def __init__(self, name: str, position: int) -> None:
        self.name = name
        self.offset = _WORDS * position

    def __get__(self, struct: Any, owner: Any = None) -> Any:
        if struct is None:
            return self
        try:
            return struct._held[self.name]
        except KeyError:
            raise AttributeError(
                f"The field {self.name} of {type(struct).__name__} has not been assigned."
            ) from None

    def __set__(self, struct: Any, value: Any) -> None:
        """Write the value's address and shape, and keep it alive."""
        if isinstance(value, np.ndarray):
            if not (value.flags.c_contiguous and 0 < value.ndim < _WORDS):
                raise TypeError(f"The field {self.name} needs a C-contiguous array of 1 to 3 axes.")
            if (kind := _view_type(value.dtype, value.ndim)) is None:
                raise TypeError(f"The field {self.name} cannot hold an array of {value.dtype}.")
            words = data_address(value), *value.shape
        elif isinstance(value, Struct):
            kind, words = None, (value.address,)  # its type is known only when all its fields are assigned
        elif isinstance(value, Structs):
            kind, words = value._numba_type_, (value.address, len(value.members))
        else:
            raise TypeError(f"The field {self.name} needs an array or a struct, not {type(value).__name__}.")
        if self.name in struct._held:
            old, new = struct._type_in(self.name), kind or value._numba_type_
            if old is not new:
                raise TypeError(f"{self.name} cannot change from {old} to {new}.")
        struct._kinds[self.name] = kind
        struct._held[self.name] = value
        _WRITERS[len(words)](struct._words, 8 * self.offset, *words)


class _IntField(Field):
    number: Any = int

    def __get__(self, struct: Any, owner: Any = None) -> Any:
        return self if struct is None else self.number(struct._words[self.offset])

    def __set__(self, struct: Any, value: Any) -> None:
        if (number := self.number(value)) != value:
            raise TypeError(f"The {self.number.__name__} field {self.name} cannot hold {value!r}.")
        struct._words[self.offset] = number


class _BoolField(_IntField):
    number = bool


class _FloatField(Field):
    number = float

    def __get__(self, struct: Any, owner: Any = None) -> Any:
        return self if struct is None else struct._floats[self.offset]

    def __set__(self, struct: Any, value: Any) -> None:
        struct._floats[self.offset] = float(value)


_NUMBER_FIELDS = {int: _IntField, bool: _BoolField, float: _FloatField}


class Constant:
    """A number in a struct's class. It is compiled into the code, so an instance cannot have another."""

    def __init__(self, name: str, value: Any) -> None:
        self.name, self.value = name, value

    def __get__(self, struct: Any, owner: Any = None) -> Any:
        return self.value

    def __set__(self, struct: Any, value: Any) -> None:
        raise AttributeError(
            f"{self.name} is a constant of {type(struct).__name__}. Annotate it to make it a field."
        )


class _TypeOnFirstUse:
    """Works out a struct's type once, and leaves it in the attribute where Numba looks for it."""

    def __get__(self, struct: Any, owner: Any) -> Any:
        if struct is None:
            return self
        kinds = [struct._type_in(name) for name in owner._held_names]
        key = owner, *map(id, kinds)  # there is one object for each type, and hashing it is slow
        if key not in _STRUCT_TYPES:
            _STRUCT_TYPES[key] = StructType(owner, tuple(zip(owner._held_names, kinds, strict=True)))
        struct._numba_type_ = kind = _STRUCT_TYPES[key]
        return kind


class Struct:
    """Compiled code may change a struct's numbers and the contents of its arrays. Only Python assigns the rest."""

    _fields: dict[str, Field] = {}  # noqa: RUF012 - each subclass gets its own
    _held_names: tuple[str, ...] = ()
    address: int

    def __init_subclass__(cls) -> None:
        cls._fields = dict(cls._fields)
        for name, annotation in inspect.get_annotations(cls).items():
            if name in vars(cls):
                raise TypeError(f"The field {name} cannot have a default. Assign it in __init__.")
            if name not in cls._fields:
                cls._fields[name] = _NUMBER_FIELDS.get(annotation, Field)(name, len(cls._fields))
                setattr(cls, name, cls._fields[name])
        for name, value in list(vars(cls).items()):
            if type(value) in _NUMBERS and not name.startswith("__"):
                setattr(cls, name, Constant(name, value))
        cls._held_names = tuple(name for name, field in cls._fields.items() if not field.number)

    def __new__(cls, *_: Any, **__: Any) -> Any:
        struct: Any = object.__new__(cls)
        # With a margin on each side, no two structs share a cache line.
        memory = memoryview(bytearray(8 * _WORDS * len(cls._fields) + 2 * CACHE_LINE))[CACHE_LINE:]
        struct.address = data_address(memory)
        struct._words, struct._floats, struct._held, struct._kinds = (
            memory.cast("q"),
            memory.cast("d"),
            {},
            {},
        )
        return struct

    _numba_type_: Any = _TypeOnFirstUse()

    def _type_in(self: Any, field: str) -> Any:
        return self._kinds.get(field) or getattr(self, field)._numba_type_


class Structs:
    """A list of structs of one type, such as one for each thread."""

    def __init__(self, members: list[Any]) -> None:
        if len({id(member._numba_type_) for member in members}) != 1:
            raise TypeError("Structs needs one or more structs, all of one class and with the same dtypes.")
        self.members = members
        self.addresses = np.array([member.address for member in members], np.int64)
        self.address = data_address(self.addresses)
        self._numba_type_ = _list_type(members[0]._numba_type_)

    def __getitem__(self, i: int) -> Any:
        return self.members[i]


class StructType(types.Type):
    """Numba's type for the structs of one class whose arrays and structs, `held`, have the same types."""

    def __init__(self, cls: type[Struct], held: tuple[tuple[str, Any], ...]) -> None:
        self.cls, self.held = cls, dict(held)
        # The name must tell apart, in any process, all types that compile differently.
        digest = hashlib.sha256(repr((cls.__module__, cls.__qualname__, held)).encode()).hexdigest()[:12]
        super().__init__(f"{cls.__name__}_{digest}")

    @property
    def key(self) -> Any:
        """Numba compares types by this. A class that is defined anew, as by a reload, must not get the old code."""
        return self.cls, self.name, *self.held.values()

    def __hash__(self) -> int:
        return hash(self.name)  # the nested `key` is slow to hash

    def write_fault(self, name: str, value: Any) -> str | None:
        """Why compiled code cannot assign a `value` of this type to the attribute `name`, or None if it can."""
        field = _member(self, name)
        if not (isinstance(field, Field) and field.number):
            return f"Only Python can assign {name}: it is not an int, float or bool field."
        if field.number is not float and isinstance(value, types.Float):
            return f"The {field.number.__name__} field {name} cannot hold a float."
        return None


register_model(StructType)(models.OpaqueModel)
_STRUCT_TYPES: dict[tuple[Any, ...], StructType] = {}


@cache
def _list_type(member: StructType) -> View:
    return View(member, 1)


@cache
def _view_type(dtype: np.dtype[Any], ndim: int) -> View | None:
    """The type of such an array, or None if kernels cannot read it."""
    is_readable = dtype.kind in "biufV" and dtype.isnative and dtype != np.float16
    return View(numba.from_dtype(dtype), ndim) if is_readable else None


@unbox(StructType)
@unbox(MethodType)
def _unbox(kind: Any, struct: Any, c: Any) -> NativeValue:
    address = c.pyapi.object_getattr_string(struct, "address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


def _member(kind: StructType, name: str) -> Any:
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
        if isinstance(member, Constant):
            return _NUMBERS[type(member.value)]
        if not inspect.isfunction(member):
            raise errors.TypingError(
                f"Compiled code cannot use {kind.cls.__name__}.{name}: it is not a field, a constant or a plain method."
            )
        return MethodType(kind, member)


def _word(builder: Any, struct: Any, offset: int, kind: Any = WORD) -> Any:
    """Emit the address of one of the struct's words."""
    return builder.bitcast(builder.gep(struct, [WORD(8 * offset)], inbounds=True), kind.as_pointer())


@imputils.lower_getattr_generic(StructType)
def _get_attribute(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    member = _member(kind, name)
    if isinstance(member, Constant):
        return context.get_constant(_NUMBERS[type(member.value)], member.value)
    if not isinstance(member, Field):
        return struct  # a bound method
    if member.number:
        stored = types.float64 if member.number is float else types.int64
        number = builder.load(_word(builder, struct, member.offset, context.get_value_type(stored)))
        return context.cast(builder, number, stored, _NUMBERS[member.number])

    def load(i: int, its_type: Any) -> Any:
        word = builder.load(_word(builder, struct, member.offset + i, its_type))
        word.set_metadata("invariant.load", builder.module.add_metadata([]))  # so a loop loads it only once
        return word

    held = kind.held[name]
    if not isinstance(held, View):
        pointer = load(0, context.get_value_type(held))
        size = 8 * _WORDS * max(len(held.cls._fields), 1)  # its fields may be loaded ahead of a condition
        pointer.set_metadata("dereferenceable", builder.module.add_metadata([WORD(size)]))
        pointer.set_metadata("align", builder.module.add_metadata([WORD(8)]))
        return pointer
    shape = [load(1 + axis, WORD) for axis in range(held.ndim)]
    return make_view(context, builder, held, load(0, context.get_data_type(held.dtype).as_pointer()), shape)


@imputils.lower_setattr_generic(StructType)
def _set_attribute(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    field = signature.args[0].cls._fields[name]
    number = context.cast(builder, args[1], signature.args[1], _NUMBERS[field.number])
    if field.number is bool:
        number = builder.zext(number, WORD)
    builder.store(number, _word(builder, args[0], field.offset, number.type))
