"""Choosing the reader for whatever `--data` names."""

import copy
import json
import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from boostlib.datasets.dataset import Dataset
from boostlib.datasets.examples import PREFIX, is_sample, load_sample
from boostlib.datasets.images import idx_files, is_kaggle, load_images, load_kaggle
from boostlib.datasets.table import Design, load_table
from boostlib.io.files import TableOptions, parquet_parts
from boostlib.io.tables import naming
from boostlib.spelling import fold

ALL_OPTIONS = (
    "data", "target", "task", "drop", "text", "decimal", "encoding", "sheet",
    "header", "dates", "missing", "keep", "time", "group", "test",
)  # fmt: skip
PATH_OPTIONS = ("data", "test")


def load_dataset(
    data: str | os.PathLike[str] | None = None,
    target: str | None = None,
    task: str | None = None,
    drop: Sequence[str] = (),
    text: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
    dates: str | None = None,
    missing: Sequence[str] = (),
    keep: Sequence[str] = (),
    time: str | None = None,
    group: str | None = None,
    test: str | os.PathLike[str] | None = None,
) -> Dataset:
    """Load MNIST, an IDX folder, Kaggle's digits (their folder or train.csv), a table, or one such as "sample:adult".

    The other options are for tables: the `target` column; `task`, "classification" or "regression";
    columns to `drop`; columns to keep as `text` even if they look like numbers; the `decimal` mark; the text's
    `encoding`; a workbook's `sheet`; whether there is a `header`; the order of `dates`, such as "dmy";
    further marks for a `missing` value; and columns to `keep` though they look like identifiers.

    The test rows are a random fifth, or the latest by the column `time`, or whole groups of the column `group`,
    or the rows of the file `test`.
    """
    _check_options(data, target, task)
    options = TableOptions(drop, text, decimal, encoding, sheet, header, dates, missing)
    design = Design(keep, time, group, test)
    given = [name for name, value in (vars(options) | vars(design)).items() if value not in (None, (), [])]
    plain = not given and task != "regression"
    if is_sample(data):
        if given or target or task:
            raise ValueError(f"{data} has its own target and test rows, so it takes no other options.")
        return load_sample(str(data).removeprefix(PREFIX))
    if data is None or ((path := _locate(data)).is_dir() and not parquet_parts(path)):
        if target is not None or not plain:
            option = "target" if target is not None else [*given, "task"][0]
            raise ValueError(f"Options such as {option} apply to a table: give one with --data FILE.")
        return _load_idx(data)
    if plain and path.is_file() and is_kaggle(path) and fold(target or "label") == "label":
        return load_kaggle(*data_files(path))
    with naming(path):
        if target is None:
            raise ValueError("Name the column to predict with --target COLUMN.")
        return load_table(path, target, task, options, design)


def load_dataset_again(**options: Any) -> Dataset:
    """`load_dataset`, which reads nothing if its last call had the same options and unchanged files."""
    paths = [Path(options["test"])] if options.get("test") else []
    if options.get("data") and not is_sample(options["data"]):
        paths += data_files(options["data"])
    files = tuple((path.resolve(), path.stat().st_mtime_ns, path.stat().st_size) for path in paths)
    return copy.deepcopy(_remembered(json.dumps(options, default=os.fspath), files))


@lru_cache(maxsize=1)
def _remembered(options: str, files: object) -> Dataset:
    return load_dataset(**json.loads(options))


def data_files(data: str | os.PathLike[str]) -> list[Path]:
    """Return the files that loading `data` needs. They all lie in or below one folder."""
    path = _locate(data)
    if path.is_dir():
        return parquet_parts(path) or idx_files(path)
    test = path.with_name("test.csv")
    return [path, test] if test != path and test.is_file() and is_kaggle(path) else [path]


def _locate(data: str | os.PathLike[str]) -> Path:
    path = Path(data).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    return path / "train.csv" if (path / "train.csv").is_file() else path


def _load_idx(folder: str | os.PathLike[str] | None) -> Dataset:
    train, y, test, y_test = load_images(folder)
    labels = np.union1d(y, y_test)
    return Dataset(
        "MNIST" if folder is None else Path(folder).resolve().name,
        *(train.reshape(len(train), -1), y.astype(np.int64)),
        *(test.reshape(len(test), -1), y_test.astype(np.int64)),
        classes=[str(label) for label in labels],
        image_shape=train.shape[1:],
    )


def _check_options(data: object, target: object, task: object) -> None:
    if not isinstance(data, str | os.PathLike | None):
        raise ValueError(f"data must be a path, not {data!r}.")
    if not isinstance(target, str | None):
        raise ValueError(f"target must be a column's name in quotes, not {target!r}.")
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', not {task!r}.")


def with_whole_paths(options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The options with their paths taken from `folder`, since a notebook runs in a folder of its own."""
    paths = {name: options[name] for name in PATH_OPTIONS if isinstance(options.get(name), str)}
    return dict(options) | {
        name: str((folder / Path(path).expanduser()).absolute())
        for name, path in paths.items()
        if not is_sample(path)
    }
