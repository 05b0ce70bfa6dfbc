"""Result folders in which nothing is lost: a file that is in the way moves to `superseded/`."""

import contextlib
import hashlib
import itertools
import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from boostlib.files import naming_file, write_atomically

SUPERSEDED = "superseded"
_ORIGIN = ".origin"  # whose folder this is
_WRITTEN = ".written"  # which result it holds, and a sum of each file as boostlib left it


def digest(value: Any) -> str:
    """Name plain values by their content."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def claim(folder: Path, origin: Mapping[str, Any]) -> Path:
    """Return `folder`, or a neighbour named after `origin` if another origin had it first."""
    neighbour = folder.with_name(f"{folder.name}-{digest(origin)[:8]}")
    text = json.dumps(origin, sort_keys=True) + "\n"
    if not neighbour.exists():
        folder.mkdir(parents=True, exist_ok=True)
        owner = folder / _ORIGIN
        with (
            contextlib.suppress(FileExistsError),
            naming_file(owner),
            owner.open("x", encoding="utf-8") as file,
        ):
            file.write(text)
        if owner.read_text(encoding="utf-8") == text:
            return folder
        neighbour.mkdir(exist_ok=True)
    write_atomically(neighbour / _ORIGIN, text)
    return neighbour


def set_aside(folder: Path, names: Iterable[str]) -> None:
    """Move those of the files that exist, together, to the first `superseded/N/` that has room for them."""
    present = [name for name in names if (folder / name).exists()]
    if not present:
        return
    places = (folder / SUPERSEDED / str(number) for number in itertools.count(1))
    place = next(place for place in places if not any((place / name).exists() for name in present))
    for name in present:
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).rename(place / name)
    print(f"Kept the earlier {', '.join(present)} in {place}.", file=sys.stderr)


def make_room(folder: Path, result: str, names: Iterable[str]) -> None:
    """Set aside the folder's files, unless they are those of `result` and nobody has edited them."""
    try:
        earlier, sums = json.loads((folder / _WRITTEN).read_bytes())
    except (FileNotFoundError, ValueError):  # so nothing vouches for the files
        earlier, sums = None, {}
    present = [name for name in dict.fromkeys([*names, *sums]) if (folder / name).exists()]
    if earlier != result or any(_sum((folder / name).read_bytes()) != sums.get(name) for name in present):
        set_aside(folder, present)


def write_result(folder: Path, result: str, files: Mapping[str, str]) -> None:
    """Write each text under its name. `result` is a digest of everything that the texts depend on."""
    make_room(folder, result, files)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, text)
    sums = {name: _sum(text.encode()) for name, text in files.items()}
    write_atomically(folder / _WRITTEN, json.dumps([result, sums]))


def _sum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
