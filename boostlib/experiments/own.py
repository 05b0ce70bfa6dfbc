"""The user's own code in an experiment: objects named as "module:Name", and the source files behind them."""

import ast
import copy
import hashlib
import importlib
import inspect
import re
import site
import sys
import sysconfig
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial, update_wrapper
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from boostlib.experiments.wrong_names import unknown

Sources = dict[str, bytes]  # Python files, by their paths from a folder on `sys.path`

# XGBoost's objectives, such as "reg:gamma", have the same form.
_REFERENCE = re.compile(r"(?!(reg|binary|multi|count|rank|survival):)(?!\d)\w[\w.]*:(?!\d)\w[\w.]*")
_INSTALLED = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]


def is_reference(value: object) -> bool:
    """Whether `value` has the form "module:Name"."""
    return isinstance(value, str) and bool(_REFERENCE.fullmatch(value))


def references(values: Iterable[Any]) -> list[str]:
    """The references among the `values`, and in those of them that are lists."""
    found = (references(value) if isinstance(value, list) else [value] for value in values)
    return sorted({value for part in found for value in part if is_reference(value)})


def module_of(reference: str) -> str:
    return reference.partition(":")[0]


@contextmanager
def blamed_on(what: str) -> Iterator[None]:
    """Turn whatever the user's code raises into a ValueError that says `what` failed."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise ValueError(f"{what}: {type(error).__name__}: {error}") from error


def resolve(reference: str) -> Any:
    """The object that `reference` names."""
    module, _, names = reference.partition(":")
    with blamed_on(f"Cannot import {module!r} for {reference!r}"):
        found = importlib.import_module(module)
    for name in names.split("."):
        if not hasattr(found, name):
            raise unknown(f"name in {module}:", name, [known for known in dir(found) if known[0] != "_"])
        found = getattr(found, name)
    return found


def keywords(target: Any) -> list[str]:
    """The names that a class or a function takes as keywords."""
    if not (inspect.isclass(target) or inspect.isroutine(target)):
        return []
    with suppress(ValueError):  # a compiled one may have no signature
        taken = inspect.signature(target).parameters.values()
        return [p.name for p in taken if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    return []


def create(reference: str, settings: Mapping[str, Any]) -> Any:
    """An instance of the class that `reference` names, or that function or object, with these `settings`."""
    target, settings = resolve(reference), with_objects(settings)
    taken = keywords(target)
    direct = {name: value for name, value in settings.items() if name in taken}
    rest = {name: value for name, value in settings.items() if name not in taken}
    made: Any
    if inspect.isclass(target):
        for name in () if hasattr(target, "set_params") else rest:
            raise unknown(f"parameter of {reference}:", name, taken)
        with blamed_on(f"Cannot make {reference} with {direct}"):
            made = target(**direct)
    else:
        made = update_wrapper(partial(target, **direct), target) if direct else copy.deepcopy(target)
    known = [*taken, *(made.get_params() if hasattr(made, "set_params") else ())]
    for name in rest.keys() - set(known):
        raise unknown(f"parameter of {reference}:", name, known)
    return made.set_params(**rest) if rest else made


def nested(settings: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The settings called `name__x`, under the name x."""
    prefix = f"{name}__"
    return {key.removeprefix(prefix): value for key, value in settings.items() if key.startswith(prefix)}


def with_objects(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Replace each reference by its object. That of `objective` takes `objective__gamma` as its `gamma`."""
    result = dict(settings)
    for name in sorted(settings):  # so an object comes before its own parameters
        if is_reference(value := result.get(name)):
            own = nested(result, name)
            result = {key: kept for key, kept in result.items() if not key.startswith(f"{name}__")}
            result[name] = create(settings[name], own)
        elif isinstance(value, list) and references(value):
            result[name] = [create(entry, {}) if is_reference(entry) else entry for entry in value]
    return result


def imports(source: str | bytes, nested: bool = True) -> set[str]:
    """The modules that some code imports by their whole names. Code that is not valid imports none.

    `nested` includes the imports inside a function, an `if` or a `try`, which may never run or may fail.
    """
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return set()
    nodes = list(ast.walk(tree)) if nested else tree.body
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module and not n.level}


def sources(modules: Iterable[str], folders: Sequence[Path] = ()) -> Sources:
    """The files of those `modules` that are not installed, and of all such modules that they import.

    The `folders` are searched before `sys.path`. A package counts as a whole.
    """
    importlib.invalidate_caches()
    found: Sources = {}
    waiting, seen = list(modules), {"boostlib", *sys.stdlib_module_names}
    while waiting:
        if (top := waiting.pop().partition(".")[0]) not in seen:
            seen.add(top)
            files = _local_files(top, folders)
            found |= files
            waiting += [name for content in files.values() for name in imports(content)]
    return dict(sorted(found.items()))


def find(top: str, folders: Sequence[Path]) -> ModuleSpec | None:
    """Where an import of this module or package would lead, if the `folders` came before `sys.path`."""
    specs = (finder.find_spec(top, None) for finder in sys.meta_path)  # which know editable installs
    return PathFinder.find_spec(top, [*map(str, folders), *sys.path]) or next(filter(None, specs), None)


def _local_files(top: str, folders: Sequence[Path]) -> Sources:
    spec = find(top, folders)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    files: Sources = {}
    for place in (Path(place) for place in places if place):
        if any(map(place.is_relative_to, _INSTALLED)):
            continue
        paths = list(place.rglob("*")) if place.is_dir() else [place]
        if not any(path.suffix in (".so", ".pyd") for path in paths):  # compiled code cannot travel
            files |= {
                p.relative_to(place.parent).as_posix(): p.read_bytes() for p in paths if p.suffix == ".py"
            }
    return files


def checksums(files: Sources) -> dict[str, str]:
    """A checksum of each file, whichever way its lines end."""
    return {
        name: hashlib.sha256(b"\n".join(text.splitlines())).hexdigest()[:16] for name, text in files.items()
    }


def versions(reference: str) -> dict[str, str]:
    """The checksums of the files behind a `reference`, or the version of its package if that is installed."""
    top = module_of(reference).partition(".")[0]
    if files := sources([top]):
        return checksums(files)
    if top in ("boostlib", "sklearn", *sys.stdlib_module_names):  # every record has those
        return {}
    with suppress(metadata.PackageNotFoundError):
        return {top: metadata.version(top)}
    return {name: metadata.version(name) for name in metadata.packages_distributions().get(top, [])}


def forget(files: Collection[str]) -> None:
    """Make the next import of these `files` read them anew."""
    tops = {name.partition("/")[0].removesuffix(".py") for name in files}
    for name in [name for name in sys.modules if name.partition(".")[0] in tops]:
        del sys.modules[name]


@contextmanager
def importable(files: Sources) -> Iterator[None]:
    """Import these `files` from a private copy, which no later edit and no stale bytecode can reach."""
    with tempfile.TemporaryDirectory(prefix="boostlib-") as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        forget(files)
        sys.path.insert(0, folder)
        try:
            yield
        finally:
            sys.path.remove(folder)
            forget(files)
