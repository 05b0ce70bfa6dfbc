"""A table's target: numbers to predict, or classes."""

import difflib
import re
import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd

from boostlib.datasets.dataset import as_floats
from boostlib.io.tables import TableFile
from boostlib.parsing.amounts import with_units
from boostlib.parsing.cells import MISSING, RawColumn
from boostlib.parsing.columns import REGIONS, Reading
from boostlib.spelling import fold

MIN_ROWS = 10
MAX_CLASSES = 256
_MAX_GUESSED_CLASSES = 20
_RARE_ROWS, _RARE_SHARE = 5, 0.01


def read_answers(table: TableFile, column: RawColumn) -> tuple[pd.Series, Reading]:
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


def refuse_strays(known: pd.Series, column: RawColumn, reading: Reading, task: str | None) -> None:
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


_YES = {"yes", "y", "t", "1"}
_NO = {"no", "n", "f", "0"}
_TWO_SIDED = [_YES | _NO, {"male", "female", "m", "f"}, {"positive", "negative", "pos", "neg"}]
# Marks for a missing value that can also name a class, and the classes beside which they do.
_MARK_OR_CLASS: dict[str, set[str]] = {
    "na": REGIONS,
    "-": {"+"},
    "none": {"mild", "moderate", "severe", "low", "high", "minor", "major", "some", "partial"},
    "null": set(),
    "missing": set(),
}
_CODE = re.compile(r"[A-Z]{2,5}")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|ERROR!|#+)|Err:\d+")
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?")
_NINES = (-9, -99, -999, -9999, 99, 999, 9999)
_KEEP = "name the target in --text to keep every spelling as a class."


def read_labels(column: pd.Series, marks_numbers: Callable[[str], bool]) -> pd.Series:
    """Return the labels of the rows that have one. `marks_numbers` tells if a text marks missing numbers."""
    labels = column[column != ""]
    names = set(labels.unique())
    labels = labels.replace({f"{name}.": name for name in names if f"{name}." in names})
    for name in labels.unique():
        if _SPREADSHEET_ERROR.fullmatch(name):
            raise ValueError(
                f"{_locate(labels, name)}, a spreadsheet's error. Correct the cell, or empty it."
            )
    marks = [name for name in labels.unique() if name.casefold() in MISSING | _MARK_OR_CLASS.keys()]
    classes = set(labels.unique()) - set(marks)
    missing = [mark for mark in marks if _means_missing(labels, mark, classes, marks_numbers)]
    return labels[~labels.isin(missing)]


def _means_missing(
    labels: pd.Series, mark: str, classes: set[str], marks_numbers: Callable[[str], bool]
) -> bool:
    word, others = mark.casefold(), {_plain(name) for name in classes}
    if word not in _MARK_OR_CLASS:
        return True
    if len(others) < 2 or others & _MARK_OR_CLASS[word]:
        return False
    if any(others <= sides for sides in _TWO_SIDED):
        return True
    rare, used_elsewhere = (labels == mark).mean() < 0.1, marks_numbers(mark)
    if word == "none":
        if not used_elsewhere and (not rare or mark != "None"):  # Python writes no other spelling
            return False
    elif (rare or used_elsewhere) and not all(map(_CODE.fullmatch, classes)):
        return True
    raise ValueError(
        f"{_locate(labels, mark)}, which could be a class or a missing value. "
        f"Empty such cells if they are missing, or {_KEEP}"
    )


def refuse_two_spellings(labels: pd.Series) -> None:
    counts = labels.value_counts()
    meanings = _meanings(sorted(counts.index))
    first: dict[str, str] = {}
    pairs = [(first.setdefault(meaning, name), name) for name, meaning in meanings.items()]
    for rare in counts.index[counts <= 2]:
        pairs += [(name, rare) for name in counts.index[counts >= 10] if _is_slip(_plain(rare), _plain(name))]
    for one, other in pairs:
        if one != other:
            line = labels.index[labels == min(one, other, key=counts.__getitem__)][0]
            raise ValueError(
                f"The target holds both {one!r} and {other!r} (see line {line}). Spell them alike, or {_KEEP}"
            )
    numbers = [name for name in counts.index if _NUMBER.fullmatch(name)]
    if numbers and {meanings[name] for name in counts.index.difference(numbers)} == {"yes", "no"}:
        raise ValueError(f"{_locate(labels, numbers[0])}, among yes and no. Correct the cell, or {_KEEP}")


def refuse_missing_codes(numbers: pd.Series, column: pd.Series) -> None:
    """Surveys write 99 or -999 for "no answer". Far from two or more small classes, it may well be that."""
    nines = numbers.isin(_NINES)
    small = numbers[~nines]
    if nines.any() and small.nunique() > 1 and 2 * small.abs().max() < numbers[nines].abs().min():
        raise ValueError(
            f"{_locate(column, column[nines.idxmax()])}, which could be a class or a missing value. "
            "Empty such cells if they are missing, or give --task to keep them."
        )


def _locate(column: pd.Series, text: str) -> str:
    return f"Line {column.index[column == text][0]} has {text!r} in column {column.name!r}"


def _meanings(names: list[str]) -> dict[str, str]:
    """Give the same text to names that probably mean the same."""
    plain = {name: _plain(name) for name in names}
    words = set(plain.values())
    same = {}
    if len(words & (_YES | _NO)) >= max(2, len(words) - 1):
        same = dict.fromkeys(_YES, "yes") | dict.fromkeys(_NO, "no")
    elif len(words) <= 4:  # among many classes, R and Ruby are two
        same = {word[0]: word for word in words if word.isascii() and word.isalpha() and len(word) > 3}
    return {name: same.get(word, word) for name, word in plain.items()}


def _plain(name: str) -> str:
    """The folded name without its accents, quotes and word breaks. Signs count: A- is not A."""
    key = fold(
        re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+|['\"‘’“”]|[,;!]+$", "", unicodedata.normalize("NFD", name))
    )
    if not isinstance(key, str):
        return f"{float(key):.15g}"
    return re.sub(r"(?<=[^\W\d])[_-](?=\w)|(?<!\d) | (?!\d)", "", key) or name


def _is_slip(rare: str, common: str) -> bool:
    """Tell whether `rare` is `common` with letters swapped, or with one dropped or added."""
    if not (rare.isalpha() and common.isalpha() and rare[0] == common[0]) or len(common) < 3:
        return False
    if len(rare) == len(common):
        return sorted(rare) == sorted(common)
    close = difflib.SequenceMatcher(None, rare, common).ratio() > 0.88
    return close and abs(len(rare) - len(common)) == 1 and not common.endswith("i")  # type I, type II
