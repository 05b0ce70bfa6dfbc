"""A table's target: numbers to predict, or classes."""

import numpy as np
import pandas as pd

from boostlib.datasets.amounts import with_units
from boostlib.datasets.cells import Column
from boostlib.datasets.columns import Reading
from boostlib.datasets.dataset import as_floats
from boostlib.datasets.labels import read_labels, refuse_missing_codes, refuse_two_spellings
from boostlib.datasets.reading import TableFile

MIN_ROWS = 10
MAX_CLASSES = 256
_MAX_GUESSED_CLASSES = 20
_RARE_ROWS, _RARE_SHARE = 5, 0.01


def read_answers(table: TableFile, column: Column) -> tuple[pd.Series, Reading]:
    """The target of each row that has one, as floats or text."""
    column = column.without(table.options.missing)
    values, reading = table.read(column, is_target=True)
    if reading.kind not in ("categories", "booleans"):
        return as_floats(values).dropna(), reading
    texts = column.spread(column.texts)
    if reading.exact:
        return texts[texts != ""], reading
    return read_labels(texts, lambda mark: _marks_missing_numbers(table, mark)), reading


def further_answers(table: TableFile, column: pd.Series, known: pd.Series, reading: Reading) -> pd.Series:
    """The targets in another file's column. Its spellings are judged beside the table's `known` ones."""
    answers = as_floats(column).dropna() if known.dtype == float else column.dropna().astype(str)
    if known.dtype != float and not reading.exact:
        both = pd.concat([answers, known.set_axis(-1 - known.index)])
        labels = read_labels(both, lambda mark: _marks_missing_numbers(table, mark))
        answers = labels[labels.index >= 0]
        refuse_two_spellings(pd.concat([answers, known]))
    if answers.empty:
        raise ValueError(f"No row has a value in column {known.name!r}.")
    return answers


def choose_task(known: pd.Series, task: str | None) -> str:
    """Return the task, judged from the answers if it is None."""
    distinct = known.nunique()
    if len(known) < MIN_ROWS or distinct < 2:
        raise ValueError(
            f"The target {known.name!r} has {distinct} distinct values in {len(known)} rows. "
            f"At least 2 values and {MIN_ROWS} rows are needed."
        )
    if known.dtype != float:
        if task == "regression":
            raise ValueError(
                f"Regression needs numbers, but the target {known.name!r} holds {known.iloc[0]!r}."
            )
        return "classification"
    return task or ("classification" if could_be_codes(known) and not _thins_out(known) else "regression")


def could_be_codes(numbers: pd.Series) -> bool:
    """Tell whether the numbers are whole, and so few that each could stand for a class."""
    return _are_whole(numbers) and numbers.nunique() <= _MAX_GUESSED_CLASSES


def _thins_out(numbers: pd.Series) -> bool:
    """Counts end in a tail of ever rarer values. The last of several codes is a class like any other."""
    at_top = (numbers == numbers.max()).sum()
    return numbers.nunique() > 2 and at_top < max(_RARE_ROWS, _RARE_SHARE * len(numbers))


def as_classes(known: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return the labels, and the names of the classes."""
    distinct = known.drop_duplicates().sort_values()
    if len(distinct) > MAX_CLASSES:
        raise ValueError(
            f"The target {known.name!r} has {len(distinct):,} classes; the limit is {MAX_CLASSES}."
        )
    if known.dtype == float:  # scikit-learn takes no fractions for labels
        label = int if _are_whole(known) else "{:.15g}".format
        known, distinct = known.map(label), distinct.map(label)
    return known.to_numpy(), [str(label) for label in distinct.unique()]


def refuse_strays(known: pd.Series, column: Column, reading: Reading, task: str | None) -> None:
    """Refuse answers that are likely a mark for a missing value, or another spelling of a class."""
    if known.dtype != float:
        if not reading.exact:
            refuse_two_spellings(known)
    elif task is None and could_be_codes(known):
        refuse_missing_codes(known, column.spread(column.texts))


def _are_whole(numbers: pd.Series) -> bool:
    return bool(((numbers % 1 == 0) & (numbers.abs() < 1e15)).all())


def _marks_missing_numbers(table: TableFile, mark: str) -> bool:
    return any(
        (column.texts == mark).any() and 0 < len(with_units(column.present, [""])) == len(column.present)
        for column in table.reader.columns
    )
