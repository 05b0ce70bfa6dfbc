"""Any table as a data set."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from boostlib.datasets.cells import Column
from boostlib.datasets.columns import Reading
from boostlib.datasets.dataset import Dataset
from boostlib.datasets.design import Design, copy_groups, divide
from boostlib.datasets.identifiers import COUNTER, why_identifier
from boostlib.datasets.options import Options
from boostlib.datasets.reading import TableFile, as_frame, naming, read_table, refuse_sums
from boostlib.datasets.targets import as_classes, choose_task, further_answers, read_answers, refuse_strays
from boostlib.spelling import Matcher, fold

_COMPARED_CATEGORIES = 10_000


def load_table(path: Path, target: str, task: str | None, options: Options, design: Design) -> Dataset:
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


def _target_notes(column: Column, y: pd.Series, classes: list[str] | None) -> list[str]:
    task = "classification" if classes else "regression"
    notes = [f"The target {column.name!r} is read for {task} (see --task)."]
    if len(y) < len(column.lines):
        notes.append(f"Rows left out because they have no target: {len(column.lines) - len(y):,}.")
        if marks := sorted(set(column.spread(column.texts).drop(y.index)) - {""}):
            notes.append(f"In the target, these mark a missing value: {', '.join(marks)} (see --text).")
    return notes
