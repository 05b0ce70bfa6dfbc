"""`@kernel` and `@jitable`, the two ways to compile a function, and the cache of compiled kernels.

Numba's own cache misses an edit to a function in another file, trusts damaged files, and has an index that two
processes can leave naming each other's code. Here a file is named after all that its code depends on, is written
whole or not at all, and carries a checksum. So the worst failure is one more compilation.
"""

import contextlib
import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, compiler, serialize, typed_passes
from numba.extending import overload

from boostlib.files import write_atomically
from boostlib.runtime.refusals import Refusals, refuse_raising
from boostlib.runtime.views import CHECKS_BOUNDS

PACKAGE = Path(__file__).parents[1]
ENGINE = ("runtime", "formulas", "objectives", "binning", "trees", "prediction")  # what kernels may call into
_CHECKSUM_BYTES = hashlib.sha256().digest_size

Function = TypeVar("Function", bound=Callable[..., Any])


class _KernelCompiler(compiler.CompilerBase):
    """Numba's usual pipeline, with our `Refusals`."""

    def define_pipelines(self) -> list[Any]:
        passes: Any = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(Refusals, typed_passes.NopythonTypeInference)
        passes.finalize()
        return [passes]


# Kernels allocate nothing, so they can do without Numba's runtime and its atomic reference counts.
OPTIONS: Any = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": _KernelCompiler,
}


def _checksum(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


@cache
def _sources_checksum(folder: Path, pattern: str) -> bytes:
    return _checksum(*(path.read_bytes() for path in sorted(folder.glob(pattern))))


def _folder() -> Path:
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    engine = _checksum(*(_sources_checksum(PACKAGE / name, "**/*.py") for name in ENGINE))
    name = engine.hex()[:16] + ("-checked" if CHECKS_BOUNDS else "")
    return Path(os.path.expanduser(root), "boostlib", name)  # noqa: PTH111 - Path raises without a home


FOLDER = _folder()


class KernelCache(caching.NullCache):
    """Stands in for Numba's cache of one function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__qualname__}"
        self.sources = _sources_checksum(Path(inspect.getfile(function)).parent, "*.py")

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = self.name, signature, codegen.magic_tuple(), numba.__version__, sys.implementation.cache_tag
        return FOLDER / f"{self.name}-{_checksum(self.sources, repr(key).encode()).hex()[:24]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        path = self._path(signature, context.codegen())
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != _checksum(path.name.encode(), code):
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, result: Any) -> None:
        path, code = self._path(signature, result.codegen), serialize.dumps(result._reduce())
        with contextlib.suppress(OSError):  # a full disk or a read-only system
            FOLDER.mkdir(parents=True, exist_ok=True)
            write_atomically(path, _checksum(path.name.encode(), code) + code)


def kernel(function: Function) -> Function:
    """Compile `function` on its first call. It runs without the interpreter lock, so threads overlap."""
    dispatcher: Any = numba.njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def compile_as(function: Callable[..., Any], body: Callable[..., Any]) -> None:
    """Where a kernel calls `function`, compile `body` into it."""
    refuse_raising(body)
    options = OPTIONS | {"forceinline": True, "_nrt": True}  # or Numba would not let it return a view
    overload(function, jit_options=options, strict=False)(lambda *_: body)


def jitable(function: Function) -> Function:
    """Leave `function` as plain Python, and let kernels compile it into themselves."""
    compile_as(function, function)
    return function
