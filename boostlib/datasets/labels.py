"""Which of a target's spellings are classes. A stray one is merged, read as missing or refused."""

import difflib
import re
import unicodedata
from collections.abc import Callable

import pandas as pd

from boostlib.datasets.categories import REGIONS
from boostlib.datasets.cells import MISSING
from boostlib.spelling import fold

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
