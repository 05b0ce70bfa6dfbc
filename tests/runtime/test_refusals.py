"""Compiled code does what the same code does in Python, or is refused with a reason."""

import numpy as np
import pytest
from numba.core.caching import NullCache
from numba.core.errors import TypingError

from boostlib.arrays import Array
from boostlib.runtime import instructions
from boostlib.runtime.compilation import jitable, kernel
from boostlib.runtime.structs import Struct, Structs

LAST = -1


class Holder(Struct):
    a: Array
    table: Array
    floats: Array
    count: int
    is_set: bool

    limit = 3

    def __init__(self, dtype=np.int64):
        self.a = np.arange(1, 9, dtype=dtype)
        self.table = np.arange(12).reshape(3, 4)
        self.floats = np.arange(8.0)
        self.plain = 1

    def scaled(self, factor=2):
        return factor * self.count

    @property
    def doubled(self):
        return 2 * self.count

    @staticmethod
    def one():
        return 1


@jitable
def total(values):
    result = 0
    for value in values:
        result += value
    return result


def function_of(statement):
    """A function of a `Holder` s, and of an integer k that the compiler cannot know."""
    names = {"np": np, "total": total, "LAST": LAST, **vars(instructions), "__name__": __name__}
    exec(compile(f"def body(s, k):\n    {statement}", __file__, "exec"), names)
    return names["body"]


def compiled(statement, place):
    """The statement in one of the three kinds of compiled function, with no cache."""
    body = function_of(statement)
    kind = type("WithBody", (Holder,), {"body": body})
    if place == "jitable":
        jitable(body)
    callers = {"kernel": body, "jitable": lambda s, k: body(s, k), "method": lambda s, k: s.body(k)}
    dispatcher = kernel(callers[place])
    dispatcher._cache = NullCache()
    return lambda k: dispatcher(kind(), k)


@pytest.mark.parametrize(
    "expression",
    [
        "s.a[k]",
        "s.a[len(s.a) - 1]",
        "s.table[k, 1] + s.table[k][3]",
        "total(s.a[k:]) + 100 * total(s.a[:k]) + 10_000 * total(s.a[1:k])",
        "total(s.a[k:100]) + len(s.a[8:]) + len(s.a[k:k])",
        "s.table[1:][1, k] + s.table.shape[1] + s.table.size + s.limit",
    ],
)
def test_the_supported_forms_give_what_numpy_gives(expression):
    statement = f"return {expression}"
    assert compiled(statement, "method")(2) == function_of(statement)(Holder(), 2)


@pytest.mark.parametrize("place", ["kernel", "method", "jitable"])
@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("return total(s.a[::2])", "cannot have a step"),
        ("return total(s.a[::-1])", "cannot have a step"),
        ("return total(s.a[1:5:k])", "cannot have a step"),
        ("return s.a[-1]", "no negative"),
        ("return s.a[LAST]", "no negative"),
        ("return s.a[-k]", "no negative"),
        ("return s.a[~k]", "no negative"),
        ("return s.table[0, -1]", "no negative"),
        ("return s.table[k, -1]", "no negative"),
        ("return total(s.a[-2:])", "no negative"),
        ("return total(s.a[:-1])", "no negative"),
        ("return total(s.a[k:-k])", "no negative"),
        ("s.a[-1] = 0", "no negative"),
        ("s.a[-1] += 1", "no negative"),
        ("return total(s.table[:, 0])", "takes integers, or one slice"),
        ("return total(s.table[0, 1:])", "takes integers, or one slice"),
        ("return total(s.table[..., 0])", "takes integers, or one slice"),
        ("return len(s.a[None])", "takes integers, or one slice"),
        ("return len(s.a[()])", "takes integers, or one slice"),
        ("return total(s.a[s.a])", "takes integers, or one slice"),
        ("s.table[k] = 0", "one element at a time"),
        ("s.a[:] = 0", "one element at a time"),
        ("s.a[:k] = s.a[k:]", "one element at a time"),
        ("return s.table.T[1, 0]", r"has no \.T"),
        ("return s.a.reshape(2, 4)[1, 0]", r"has no \.reshape"),
        ("return s.a.copy()[0]", r"has no \.copy"),
        ("return (s.a + 1)[0]", "makes no new arrays"),
        ("return np.sum(s.a)", "sum cannot take a struct's array"),
        ("s.a = s.a[1:]", "Only Python can assign a"),
        ("s.limit = 4", "Only Python can assign limit"),
        ("s.count = k / 2", "int field count cannot hold a float"),
        ("return s.plain", "not a field, a constant or a plain method"),
        ("return s.doubled", "not a field, a constant or a plain method"),
        ("return s.one()", "not a field, a constant or a plain method"),
        ("return s.scaled()", "every argument"),
    ],
)
def test_code_that_would_differ_from_python_is_refused(statement, reason, place):
    with pytest.raises(TypingError, match=reason):
        compiled(statement, place)(2)


@pytest.mark.parametrize("place", ["method", "jitable"])
@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("raise ValueError('no')", "Only a kernel can raise"),
        ("if k: raise ValueError(k)", "Only a kernel can raise"),
        ("assert k < 0", "Only a kernel can raise"),
        ("return np.transpose(s.table)[1, 0]", "makes no new arrays"),
        ("return np.zeros(k)[0]", "makes no new arrays"),
    ],
)
def test_what_a_kernel_calls_can_neither_raise_nor_allocate(statement, reason, place):
    with pytest.raises(TypingError, match=reason):
        compiled(statement, place)(2)


def test_a_kernel_itself_can_raise():
    with pytest.raises(ValueError, match="no"):
        compiled("raise ValueError('no')", "kernel")(2)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("add_tuple(s.floats, (k, k))", "contiguous array of int64"),
        ("add_tuple(s.a, (0.5, 0.5))", "tuple of int64"),
        ("add_lanes(s.a, s.a, s.floats)", "contiguous array of int64"),
        ("pack_sixteen(s.a, s.a, s.a, s.a)", "contiguous array of uint32"),
        ("with_width(s.a, 4)", "two axes"),
        ("local_array(k)", "a constant integer"),
        ("either(k > 0, 0.5, 1)", "needs an integer"),
        ("lowest_set_bit(0.5)", "needs an integer"),
        ("load_acquire(s.floats, 0)", "contiguous array of int64"),
        ("store_release(s.a, 0, 0.5)", "needs an integer"),
        ("swap_if(s.floats, 0, 0, 1)", "contiguous array of int64"),
        ("take_next(s.floats, 0)", "contiguous array of int64"),
    ],
)
def test_an_instruction_refuses_what_it_would_misread(statement, reason):
    with pytest.raises(TypingError, match=reason):
        compiled(statement, "method")(2)


@pytest.mark.parametrize("call", ["flat(s)", "with_width(s, 2)", "with_origin(s, 1)", "add_tuple(s, (k, k))"])
def test_an_instruction_refuses_an_array_with_gaps(call):
    with pytest.raises(TypingError, match="contiguous array"):
        kernel(function_of(call))(np.zeros((4, 4), np.int64)[:, ::2], 1)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("a", np.arange(8)[::2], "C-contiguous"),
        ("table", np.zeros((3, 4), np.int64, order="F"), "C-contiguous"),
        ("a", np.zeros((1, 1, 1, 1), np.int64), "1 to 3 axes"),
        ("a", np.array(1), "1 to 3 axes"),
        ("a", np.arange(8.0), "cannot change from"),
        ("a", np.zeros((2, 2), np.int64), "cannot change from"),
        ("a", [1, 2], "an array or a struct, not list"),
        ("a", None, "an array or a struct, not NoneType"),
        ("count", 2.5, "cannot hold 2.5"),
        ("count", "2", "cannot hold '2'"),
        ("is_set", 2, "cannot hold 2"),
    ],
)
def test_a_field_refuses_what_it_cannot_hold(name, value, reason):
    with pytest.raises(TypeError, match=reason):
        setattr(Holder(), name, value)


@pytest.mark.parametrize("dtype", [np.dtype(np.int64).newbyteorder(), object, np.float16, complex])
def test_a_field_refuses_a_dtype_that_kernels_cannot_read(dtype):
    with pytest.raises(TypeError, match="cannot hold an array of"):
        Holder(dtype)


def test_a_struct_refuses_state_that_compiled_code_would_not_see():
    with pytest.raises(AttributeError, match="limit is a constant"):
        Holder().limit = 4
    with pytest.raises(TypeError, match="cannot have a default"):
        type("WithDefault", (Struct,), {"__annotations__": {"size": int}, "size": 3})
    with pytest.raises(AttributeError, match="field a of Holder has not been assigned"):
        Structs([Holder.__new__(Holder)])
    with pytest.raises(TypeError, match="all of one class and with the same dtypes"):
        Structs([Holder(), Holder(np.int32)])
