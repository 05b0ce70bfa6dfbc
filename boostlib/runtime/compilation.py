"""The ways to compile a function."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.extending import overload

from boostlib.runtime.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without Numba's runtime and its atomic reference counts.
OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on its first call. It runs without the interpreter lock, so threads overlap."""
    dispatcher: Any = numba.njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def compile_as(function: Callable[..., Any], body: Callable[..., Any]) -> None:
    """Where a kernel calls `function`, compile `body` into it."""
    options = OPTIONS | {"forceinline": True, "_nrt": True}  # or Numba would not let it return a view
    overload(function, jit_options=options, strict=False)(lambda *_: body)


def jitable(function: Function) -> Function:
    """Leave `function` as plain Python, and let kernels compile it into themselves."""
    compile_as(function, function)
    return function
