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
from functools import cache, cached_property
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils, errors, imputils
from numba.core.typing import templates
from numba.extending import NativeValue, infer_getattr, models, register_model, unbox

from boostlib.runtime.methods import MethodType
from boostlib.runtime.views import WORD, View, aligned, make_view

_WORDS = 4  # for each field: a number, or an address and up to three extents
_NUMBERS = {int: types.int64, float: types.float64, bool: types.boolean}


class Field:
    """An attribute that lies in its struct's memory: a number, a contiguous array, a struct or `Structs`."""

    def __init__(self, name: str, position: int, annotation: Any) -> None:
        self.name = name
        self.offset = _WORDS * position
        self.number = annotation if annotation in _NUMBERS else None

    def __get__(self, struct: Any, owner: Any = None) -> Any:
        if struct is None:
            return self
        if self.number is float:
            return struct._floats[self.offset]
        if self.number:
            return self.number(struct._words[self.offset])
        if self.name not in struct._held:
            raise AttributeError(f"The field {self.name} of {type(struct).__name__} has not been assigned.")
        return struct._held[self.name]

    def __set__(self, struct: Any, value: Any) -> None:
        if self.number is float:
            struct._floats[self.offset] = float(value)
        elif self.number:
            if self.number(value) != value:
                raise TypeError(f"The {self.number.__name__} field {self.name} cannot hold {value!r}.")
            struct._words[self.offset] = self.number(value)
        else:
            self._hold(struct, value)

    def _hold(self, struct: Any, value: Any) -> None:
        """Write the value's address and shape, and keep it alive."""
        previous = struct._held.get(self.name)
        if previous is not None and value is previous:
            return
        if isinstance(value, np.ndarray):
            if not (value.flags.c_contiguous and 0 < value.ndim < _WORDS):
                raise TypeError(f"The field {self.name} needs a C-contiguous array of 1 to 3 axes.")
            if value.dtype.kind not in "biufV" or not value.dtype.isnative or value.dtype == np.float16:
                raise TypeError(f"The field {self.name} cannot hold an array of {value.dtype}.")
        elif not isinstance(value, Struct | Structs):
            raise TypeError(f"The field {self.name} needs an array or a struct, not {type(value).__name__}.")
        if previous is not None and _type_of(previous) is not _type_of(value):
            raise TypeError(f"{self.name} cannot change from {_type_of(previous)} to {_type_of(value)}.")
        struct._held[self.name] = value
        struct._words[self.offset] = value.ctypes.data if isinstance(value, np.ndarray) else value.address
        for i, extent in enumerate(() if isinstance(value, Struct) else value.shape, self.offset + 1):
            struct._words[i] = extent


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


class Struct:
    """Compiled code may change a struct's numbers and the contents of its arrays. Only Python assigns the rest."""

    _fields: dict[str, Field] = {}  # noqa: RUF012 - each subclass gets its own

    def __init_subclass__(cls) -> None:
        cls._fields = dict(cls._fields)
        for name, annotation in inspect.get_annotations(cls).items():
            if name in vars(cls):
                raise TypeError(f"The field {name} cannot have a default. Assign it in __init__.")
            if name not in cls._fields:
                cls._fields[name] = Field(name, len(cls._fields), annotation)
                setattr(cls, name, cls._fields[name])
        for name, value in list(vars(cls).items()):
            if type(value) in _NUMBERS and not name.startswith("__"):
                setattr(cls, name, Constant(name, value))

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
        if len({member._numba_type_ for member in members}) != 1:
            raise TypeError("Structs needs one or more structs, all of one class and with the same dtypes.")
        self.members = members
        self.addresses = np.array([member.address for member in members], np.int64)
        self.address, self.shape = self.addresses.ctypes.data, self.addresses.shape
        self._numba_type_ = View(members[0]._numba_type_, 1)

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
        return hash(self.name)  # hashing the nested `key` would take a fifth of a small fit

    def write_fault(self, name: str, value: Any) -> str | None:
        """Why compiled code cannot assign a `value` of this type to the attribute `name`, or None if it can."""
        field = _member(self, name)
        if not (isinstance(field, Field) and field.number):
            return f"Only Python can assign {name}: it is not an int, float or bool field."
        if field.number is not float and isinstance(value, types.Float):
            return f"The {field.number.__name__} field {name} cannot hold a float."
        return None


register_model(StructType)(models.OpaqueModel)
_struct_type: Any = cache(StructType)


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
    words = builder.bitcast(struct, WORD.as_pointer())
    return builder.bitcast(builder.gep(words, [WORD(offset)], inbounds=True), kind.as_pointer())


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
    return make_view(context, builder, held, load(0, cgutils.voidptr_t), shape)


@imputils.lower_setattr_generic(StructType)
def _set_attribute(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    field = signature.args[0].cls._fields[name]
    number = context.cast(builder, args[1], signature.args[1], _NUMBERS[field.number])
    if field.number is bool:
        number = builder.zext(number, WORD)
    builder.store(number, _word(builder, args[0], field.offset, number.type))
