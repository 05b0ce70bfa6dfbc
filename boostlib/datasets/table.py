"""Any CSV table as a data set."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from boostlib.datasets.cells import column_key, no_such_column, read_cells
from boostlib.datasets.columns import as_indicators, as_numbers, decimal_mark, fold, missing_marks
from boostlib.datasets.dataset import Dataset
from boostlib.datasets.labels import read_labels, refuse_missing_codes, refuse_two_spellings

MIN_ROWS = 10
MAX_CLASSES = 256
MAX_VALUES = 250_000_000
_MAX_GUESSED_CLASSES = 20


def load_table(
    path: Path, target: str, task: str | None, drop: Sequence[str], text: Sequence[str], decimal: str | None
) -> Dataset:
    """Encode the columns as numbers and hold out a fifth of the rows. See `load_dataset` for the options."""
    cells = read_cells(path, target)
    target, drop, text = column_key(target), [*map(column_key, drop)], [*map(column_key, text)]
    for name in (*drop, *text):
        if name not in cells.table:
            raise no_such_column(name, list(cells.table))
    if target in drop:
        raise ValueError(f"The column {target!r} is the target, so it cannot be dropped.")
    table = cells.table.drop(columns=drop).sort_index(axis=1)  # ties between splits go to the first feature
    decimal = decimal or decimal_mark(table.drop(columns=text, errors="ignore"), cells.separator)

    column = table.pop(target)
    if target in text:
        y, classes = _target(column[column != ""], task)
    elif (numbers := as_numbers(column, decimal)) is not None:
        y, classes = _target(numbers.dropna(), task)
        if classes and task is None:
            refuse_missing_codes(numbers.dropna(), column)
    else:
        y, classes = _target(read_labels(column, missing_marks(table, decimal)), task)
        refuse_two_spellings(y)
    notes = [
        f"The target {target!r} is read for {'classification' if classes else 'regression'} (see --task)."
    ]
    if len(y) < len(table):
        notes.append(f"Rows left out because they have no target: {len(table) - len(y):,}.")
    if marks := sorted(set(column.drop(y.index)) - {""}):
        notes.append(f"In the target, these mark a missing value: {', '.join(marks)} (see --text).")

    parts: list[pd.Series | pd.DataFrame] = []
    for name, column in table.loc[y.index].items():
        numbers = None if name in text else as_numbers(column, decimal)
        part = as_indicators(column if name in text else fold(column)) if numbers is None else numbers
        if part.isna().all(axis=None):
            notes.append(f"The column {name!r} is left out: it is empty, or no text in it occurs twice.")
            continue
        if numbers is None:
            notes.append(f"The column {name!r} is text: {part.shape[1]} of its values become 0/1 features.")
        parts.append(part)
    if not 0 < sum(part.size for part in parts) <= MAX_VALUES:
        raise ValueError(
            f"Besides the target, the table must give between 1 and {MAX_VALUES:,} usable values."
        )

    X = pd.concat(parts, axis=1).astype(float).rename_axis("line")
    if X.columns.has_duplicates:
        raise ValueError(f"Two features would be named {X.columns[X.columns.duplicated()][0]!r}. Rename one.")
    X_train, X_test, y_train, y_test = train_test_split(X, y.to_numpy(), test_size=0.2, random_state=12)
    return Dataset(path.name, X_train, y_train, X_test, y_test, classes, list(X.columns), notes=notes)


def _target(known: pd.Series, task: str | None) -> tuple[pd.Series, list[str] | None]:
    """Return the targets, given as floats or text, and the names of the classes."""
    distinct = known.nunique()
    if len(known) < MIN_ROWS or distinct < 2:
        raise ValueError(
            f"The target {known.name!r} has {distinct} distinct values in {len(known)} rows. "
            f"At least 2 values and {MIN_ROWS} rows are needed."
        )
    numeric = known.dtype == float
    whole = numeric and ((known % 1 == 0) & (known.abs() < 1e15)).all()
    like_classes = whole and distinct <= min(_MAX_GUESSED_CLASSES, len(known) / 2)
    if numeric and (task == "regression" or (task is None and not like_classes)):
        return known, None
    if task == "regression":
        raise ValueError(f"Regression needs numbers, but the target {known.name!r} holds {known.iloc[0]!r}.")
    if distinct > MAX_CLASSES:
        raise ValueError(f"The target {known.name!r} has {distinct:,} classes; the limit is {MAX_CLASSES}.")
    in_order = known.sort_values()
    if whole:
        in_order = in_order.astype(np.int64)
    elif numeric:  # scikit-learn takes no fractions for labels
        in_order = in_order.map("{:.15g}".format)
    return in_order.sort_index(), [str(label) for label in in_order.unique()]
