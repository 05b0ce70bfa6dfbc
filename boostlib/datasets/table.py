"""Which of a table's rows are for testing: a random fifth, the latest, whole groups, or another file's."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from boostlib.arrays import Array
from boostlib.datasets.dataset import Dataset, Division, as_floats
from boostlib.datasets.targets import as_classes, choose_task, further_answers, read_answers, refuse_strays
from boostlib.io.files import TableOptions
from boostlib.io.tables import TableFile, as_frame, naming, read_table, refuse_sums
from boostlib.model_selection import NATURAL, find_copies, hold_out_test
from boostlib.parsing.cells import RawColumn
from boostlib.parsing.columns import Reading
from boostlib.spelling import Matcher, fold

MIN_GROUPS = 5


@dataclass(frozen=True)
class Design:
    """What a table cannot say about the rows that a model will meet. docs/tables.md describes each option."""

    keep: Sequence[str] = ()
    time: str | None = None
    group: str | None = None
    test: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        are_names = isinstance(self.keep, list | tuple) and all(isinstance(name, str) for name in self.keep)
        rules = {
            "keep": ("a list of column names", are_names),
            "time": ("a column's name in quotes", isinstance(self.time, str | None)),
            "group": ("a column's name in quotes", isinstance(self.group, str | None)),
            "test": ("a path", isinstance(self.test, str | os.PathLike | None)),
        }
        for name, (expected, holds) in rules.items():
            if not holds:
                raise ValueError(f"{name} must be {expected}, not {getattr(self, name)!r}.")
        if self.time is not None and self.group is not None:
            raise ValueError(
                "Give time or group, not both: time to predict later rows, or group to predict new groups."
            )

    @property
    def divider(self) -> str | None:
        """The column that divides the rows."""
        return self.group if self.time is None else self.time


class Parts(NamedTuple):
    train: Array
    test: Array
    division: Division | None
    notes: list[str]


def copy_groups(X: pd.DataFrame) -> tuple[Array, int]:
    """A number for each row, in the table's order, which it shares with its copies; and how many repeat by nature."""
    copies = find_copies(np.array([as_floats(column) for _, column in X.items()]).T)
    is_natural = copies == NATURAL
    return pd.factorize(np.where(is_natural, -1 - np.arange(len(X)), copies))[0], int(is_natural.sum())


def divide(
    X: pd.DataFrame, y: Array, is_regression: bool, design: Design, divider: pd.Series | None, n_own: int
) -> Parts:
    """Divide the rows. The first `n_own` are the table's, and any others the test file's."""
    kind = "copies" if divider is None else "group" if design.time is None else "time"
    # Rows that differ in their time are different events.
    copies, natural = copy_groups(
        X.assign(**{"": divider.array}) if divider is not None and kind == "time" else X
    )
    groups = copies if divider is None else _times(divider) if kind == "time" else _groups(divider, copies)
    if divider is not None and (count := len(np.unique(groups[:n_own]))) < MIN_GROUPS:
        raise ValueError(
            f"The column {divider.name!r} has {count} different values. To divide the rows it needs {MIN_GROUPS}."
        )
    if design.test:
        train, test, notes = _around_test_file(copies, y, n_own)
        notes += _overlap_notes(kind, groups[train], groups[test])
    else:
        labels = None if is_regression else pd.factorize(y)[0]
        train, test = hold_out_test(groups, labels, by_time=kind == "time")
        notes = [_how_drawn(kind, divider, groups, test)]
    if len(pd.unique(y[train])) < 2:
        raise ValueError("The training rows all have the same target, so there is nothing to learn.")
    if repeats := len(y) - 1 - copies.max():
        notes.append(f"Duplicate rows ({repeats:,}) stay on the side of their originals in every split.")
    if natural and divider is None:
        notes.append(
            f"Rows that repeat by nature ({natural:,}) lie on both sides. If they are copies, see --group."
        )
    if divider is None and not repeats:
        return Parts(train, test, None, notes)
    column = None if divider is None else str(divider.name)
    return Parts(train, test, Division(kind, column, groups[train], groups[test]), notes)


def _times(column: pd.Series) -> Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        raise ValueError(
            f"The column {column.name!r} holds text such as {column.dropna().iloc[0]!r}, which has no order "
            "in time. Give a column of dates or numbers."
        )
    if column.isna().any():
        raise ValueError(
            f"Line {column.index[column.isna()][0]} has no time in column {column.name!r}, so it is neither "
            "earlier nor later than the others. Fill it in, or remove the row."
        )
    return np.unique(as_floats(column), return_inverse=True)[1]


def _groups(column: pd.Series, copies: Array) -> Array:
    """A row without a group is one of its own. Groups that share a copy join, unless much of the table would."""
    codes = pd.factorize(column)[0]
    groups = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    size = groups.max() + copies.max() + 2
    links = coo_array((np.ones(len(groups)), (groups, groups.max() + 1 + copies)), (size, size))
    chains = pd.factorize(connected_components(links, directed=False)[1][groups])[0]
    return chains if np.bincount(chains).max() <= max(len(groups) / 10, np.bincount(groups).max()) else groups


def _around_test_file(copies: Array, y: Array, n_own: int) -> tuple[Array, Array, list[str]]:
    """The test file stays whole, so the training rows give up their copies of its rows."""
    rows = pd.MultiIndex.from_arrays([copies, y])
    is_copy = rows[:n_own].isin(rows[n_own:])
    if len(np.unique(copies[:n_own][~is_copy])) < MIN_GROUPS:
        raise ValueError("The test file repeats nearly all the training rows. It needs rows of its own.")
    notes = ["The test rows are those of the test file."]
    if is_copy.any():
        notes.append(f"Training rows left out because the test file repeats them: {is_copy.sum():,}.")
    return np.flatnonzero(~is_copy), np.arange(n_own, len(y)), notes


def _overlap_notes(kind: str, train: Array, test: Array) -> list[str]:
    if kind == "group" and (count := np.isin(test, train).sum()):
        return [f"Test rows whose group is among the training rows too: {count:,}."]
    if kind == "time" and (count := (test <= train.max()).sum()):
        return [f"Test rows that are no later than the last training row: {count:,}."]
    return []


def _how_drawn(kind: str, divider: pd.Series | None, groups: Array, test: Array) -> str:
    if divider is None:
        return (
            "The test rows are drawn at random, which flatters a model if rows follow in time or come in groups "
            "(see --time and --group)."
        )
    if kind == "time":
        start = str(divider.iloc[test].min()).removesuffix(" 00:00:00")
        return f"The test rows are the latest by {divider.name!r}, from {start} on."
    held, count = len(np.unique(groups[test])), len(np.unique(groups))
    return f"The test rows are {held:,} whole groups of the {count:,} that {divider.name!r} makes."


COUNTER = "it numbers the rows"
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_WORD = re.compile(r"[^\W\d_]+")


def is_named_as_id(name: str) -> bool:
    """Tell whether `id` is a word of the name, as in `user_id` and `PassengerId` but not in `paid`."""
    return "id" in _WORD.findall(_CAMEL_HUMP.sub(" ", name).lower())


def why_identifier(name: str, values: pd.Series, n_rows: int) -> str | None:
    """Say why a column is an identifier, or return None.

    The table has `n_rows` different rows. `values` are the column's filled cells in those, by line number.
    """
    is_text = isinstance(values.dtype, pd.CategoricalDtype)
    is_whole = values.dtype.kind in "iuf" and (values % 1 == 0).all()
    if not (is_text or is_whole) or values.nunique() <= max(1, n_rows / 2):
        return None
    if is_named_as_id(name):
        return "it is named like one, and few rows share a value"
    if not values.is_unique:
        return None
    if is_text:
        return "no text in it occurs twice"
    return COUNTER if _counts_rows(values) else None


def _counts_rows(values: pd.Series) -> bool:
    """Tell whether whole numbers count up from 0 or 1, in any order and perhaps with rows removed."""
    ordered = np.sort(values.to_numpy(float))
    steps = np.diff(ordered)
    # The first rows may be missing too: from the file, as others are, or here, for lack of a target.
    latest_start = max(steps.max(), values.index.min())
    return bool(np.median(steps) == 1 and 0 <= ordered[0] <= latest_start)


_COMPARED_CATEGORIES = 10_000


def load_table(path: Path, target: str, task: str | None, options: TableOptions, design: Design) -> Dataset:
    """Read the columns, leave out the identifiers and hold out the test rows. See `load_dataset` for the options."""
    table = TableFile(path, options, [target])
    answers = table.cells.find(target)
    if answers.name not in table.columns:
        raise ValueError(f"The column {answers.name!r} is the target, so it cannot be dropped.")
    known, target_reading = read_answers(table, answers)
    is_regression = choose_task(known, task) == "regression"
    refuse_strays(known, answers, target_reading, task)

    divider = "" if design.divider is None else table.cells.find(design.divider).name
    if divider == answers.name:
        raise ValueError(f"The column {divider!r} is the target, so it cannot divide the rows.")
    frame, readings = _read_columns(table, {*table.columns, divider} - {answers.name}, known.index)
    refuse_sums([*(values for _, values in frame.items()), known])
    roles = {name: "" for name in frame if name in table.columns}
    if design.group is not None and divider in roles:
        roles[divider] = "the name of the groups"
    kept = {table.cells.find(name).name for name in (*design.keep, design.time) if name is not None}
    kept |= {name for name, reading in readings.items() if reading.unit}  # an amount is no identifier
    left_out = _left_out(frame, known, roles, kept)
    features = [name for name in roles if name not in left_out]

    n_own = len(frame)
    if design.test:
        needed = {name: readings[name] for name in frame if name in features or name == divider}
        more, more_known = _read_test_file(Path(design.test), table, needed, known, target_reading)
        frame = as_frame({name: _joined(frame[name], more[name]) for name in needed})
        known = pd.concat([known, more_known])
    y, classes = (known.to_numpy(), None) if is_regression else as_classes(known)
    parts = divide(frame[features], y, is_regression, design, frame[divider] if divider else None, n_own)

    notes = _layout_notes(table, answers.lines[0]) + _target_notes(answers, known.iloc[:n_own], classes)
    notes += _spelling_notes(frame[features])
    readings = {name: readings[name] for name in features}
    return Dataset(
        path.name,
        *(frame[features].iloc[parts.train], y[parts.train]),
        *(frame[features].iloc[parts.test], y[parts.test]),
        classes=classes,
        features=features,
        notes=notes,
        split=" ".join(parts.notes),
        reading=table.describe(readings, answers.name),
        unit=target_reading.unit,
        left_out=left_out,
        division=parts.division,
    )


def _read_columns(
    table: TableFile, wanted: Collection[str], lines: pd.Index
) -> tuple[pd.DataFrame, dict[str, Reading]]:
    columns, readings = {}, {}
    for name, column in table.cells.columns.items():
        if name in wanted:
            rows = column.take(column.lines.get_indexer(lines)) if len(lines) < len(column.lines) else column
            columns[name], readings[name] = table.read(rows)
    return as_frame(columns), readings


def _left_out(frame: pd.DataFrame, known: pd.Series, roles: dict[str, str], kept: set[str]) -> dict[str, str]:
    """The reason for each column that will be no feature. `roles` holds those that are settled already."""
    if not roles:
        raise ValueError("Besides the target, the table has no column to learn from.")
    first_copies = np.unique(copy_groups(frame)[0], return_index=True)[1]
    reasons = {}
    for name, role in roles.items():
        if frame[name].isna().all():
            reasons[name] = "empty"
        elif name in kept:
            continue
        elif role:
            reasons[name] = role
        elif why := why_identifier(name, frame[name].iloc[first_copies].dropna(), len(first_copies)):
            reasons[name] = f"an identifier, since {why} (see --keep)"
    if len(reasons) == len(roles):  # beside no feature, a counter is the axis of a series
        reasons = {name: why for name, why in reasons.items() if COUNTER not in why}
    if len(reasons) == len(roles):
        named = "".join(f" {name!r} is left out as {why}." for name, why in list(reasons.items())[:3])
        raise ValueError(f"Besides the target, the table has no column to learn from.{named}")
    return reasons


def _read_test_file(
    path: Path, table: TableFile, readings: dict[str, Reading], known: pd.Series, target: Reading
) -> tuple[pd.DataFrame, pd.Series]:
    """The rows of another file that have a target, and those targets, all read as the table's were."""

    def read(columns: dict[str, Reading]) -> pd.DataFrame:
        like, options = table.describe(columns, str(known.name)), table.options
        sheet = options.sheet if path.suffix.lower().startswith((".xls", ".ods")) else None
        return read_table(path, like=like, sheet=sheet, encoding=options.encoding, decimal=options.decimal)

    rows = read(readings)
    try:
        column = read(
            {str(known.name): target if known.dtype == float else Reading("categories", exact=True)}
        )
        with naming(path):
            answers = further_answers(table, column.squeeze(axis=1), known, target)
    except ValueError as error:
        raise ValueError(
            f"{error} A test file needs targets like the table's. For rows without, use `boostlib predict`."
        ) from None
    return rows.loc[answers.index], answers


def _joined(own: pd.Series, more: pd.Series) -> pd.Series:
    """A column of the table and then of the test file, whose categories match as they do in a model."""
    if own.dtype != "category":
        return pd.concat([own, more])
    matcher = Matcher(own.cat.categories)
    places = {value: matcher.places(value) for value in more.cat.categories}
    spelt = {value: matcher.known[found[0]] if len(found) == 1 else value for value, found in places.items()}
    own = own.cat.add_categories(sorted({*spelt.values()} - {*matcher.known}, key=str))
    return pd.concat([own, more.astype("str").map(spelt).astype(own.dtype)])


def _spelling_notes(X: pd.DataFrame) -> list[str]:
    """Name the first categories that could be one. Merging them might erase what tells AA from aa."""
    for name, column in X.select_dtypes("category").items():
        first: dict[object, str] = {}
        for value in column.cat.categories[:_COMPARED_CATEGORIES]:
            if (other := first.setdefault(fold(value), value)) != value:
                return [
                    f"Each spelling is a category of its own, such as {other!r} and {value!r} in {name!r}."
                ]
    return []


def _layout_notes(table: TableFile, first_line: int) -> list[str]:
    notes = list(table.cells.notes)
    if first_line > 1 + table.cells.has_header:
        notes.append(f"The first row of data is line {first_line}.")
    if not table.cells.has_header:
        notes.append("There is no header, so the columns are named by position (see --header).")
    return notes


def _target_notes(column: RawColumn, y: pd.Series, classes: list[str] | None) -> list[str]:
    task = "classification" if classes else "regression"
    notes = [f"The target {column.name!r} is read for {task} (see --task)."]
    if len(y) < len(column.lines):
        notes.append(f"Rows left out because they have no target: {len(column.lines) - len(y):,}.")
        if marks := sorted(set(column.spread(column.texts).drop(y.index)) - {""}):
            notes.append(f"In the target, these mark a missing value: {', '.join(marks)} (see --text).")
    return notes
