"""`@kernel` and `@jitable`, the two ways to compile a function, and the cache of compiled kernels.

Numba's own cache misses an edit to a function in another file, trusts damaged files, and has an index that two
processes can leave naming each other's code. Here a file is named after all that its code depends on, is written
whole or not at all, and carries a checksum. So the worst failure is one more compilation.
"""

import contextlib
import gc
import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba import types
from numba._dynfunc import make_function
from numba.core import bytecode, caching, compiler, errors, registry, serialize, targetconfig, typing

from boostlib.files import write_atomically
from boostlib.runtime.inference import FUNCTION_TYPES, infer, statements
from boostlib.runtime.linking import Loaded, MachineCode, build
from boostlib.runtime.lowering import Lowering
from boostlib.runtime.methods import JitableType
from boostlib.runtime.refusals import raises, refuse_faults, refuse_raising
from boostlib.runtime.views import CHECKS_BOUNDS

PACKAGE = Path(__file__).parents[1]
ENGINE = ("runtime", "formulas", "objectives", "binning", "trees", "prediction")  # what kernels may call into
_CHECKSUM_BYTES = hashlib.sha256().digest_size

Function = TypeVar("Function", bound=Callable[..., Any])


@contextlib.contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """The compiler makes so many objects that Python would spend a tenth of the time in searching them for cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _KernelCompiler(compiler.CompilerBase):
    """Takes the place of Numba's pipeline, with the steps in `inference.py`, `lowering.py` and `linking.py`."""

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        flags, arguments = self.state.flags, tuple(self.state.args)
        with _no_garbage_collection(), targetconfig.ConfigStack().enter(flags.copy()):
            typed = infer(self._statements(func, arguments), arguments)
            refuse_faults(typed)
            lowering = Lowering(typed, flags.forceinline)
            code, description = lowering.library, lowering.fndesc
            lowering.emit_environment_object()
            lowering.emit()
            code.add_ir_module(lowering.module)
            description.typemap = description.calltypes = None
            if flags.no_cpython_wrapper:  # an `overload`, which only compiled code calls
                key = make_function(description.lookup_module(), func.__name__, "", 0, lowering.env, ())
                lowering.context.insert_user_function(key, description, [code])
                return compiler.compile_result(entry_point=key, signature=typed.signature, objectmode=False)
            if isinstance(typed.signature.return_type, types.Array):
                raise errors.TypingError("A kernel cannot return an array. Give it one to fill.")
            with lowering.context.push_code_library(code):
                lowering.context.create_cpython_wrapper(
                    code, description, lowering.env, None, flags.release_gil
                )
            return _load(build(code, description.llvm_cpython_wrapper_name), description, lowering.env)

    def _statements(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if not raises(function):
            return statements(function, arguments)
        state = self.state  # a `raise` needs more of Numba's passes
        state.func_id = bytecode.FunctionIdentity.from_function(function)
        state.bc = bytecode.ByteCode(state.func_id)
        compiler.DefaultPassBuilder.define_untyped_pipeline(state).run(state)
        return state.func_ir


def _load(code: MachineCode, description: Any, environment: Any) -> Any:
    """Make a kernel's machine code callable. The result's metadata keeps these arguments for the cache."""
    library, context = Loaded(code), registry.cpu_target.target_context
    return compiler.compile_result(
        entry_point=context.get_executable(library, description, environment),
        signature=typing.signature(description.restype, *description.argtypes),
        target_context=context,
        library=library,
        fndesc=description,
        objectmode=False,
        metadata={"parts": (code, description, environment)},
    )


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
        path = self._path(signature, context.codegen())
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != _checksum(path.name.encode(), code):
            return None
        return _load(*pickle.loads(code))

    def save_overload(self, signature: Any, result: Any) -> None:
        path, code = self._path(signature, result.codegen), serialize.dumps(result.metadata["parts"])
        with contextlib.suppress(OSError):  # a full disk or a read-only system
            FOLDER.mkdir(parents=True, exist_ok=True)
            write_atomically(path, _checksum(path.name.encode(), code) + code)


def kernel(function: Function) -> Function:
    """Compile `function` on its first call. It runs without the interpreter lock, so threads overlap."""
    dispatcher: Any = numba.njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    FUNCTION_TYPES[dispatcher] = JitableType(function)  # for a call from another kernel
    return dispatcher


def compile_as(function: Callable[..., Any], body: Callable[..., Any]) -> None:
    """Where a kernel calls `function`, compile `body` into it."""
    refuse_raising(body)
    FUNCTION_TYPES[function] = JitableType(body)


def jitable(function: Function) -> Function:
    """Leave `function` as plain Python, and let kernels compile it into themselves."""
    compile_as(function, function)
    return function
