"""A CSV file as columns of tidy text. What the text means is decided in `columns.py`."""

import contextlib
import csv
import difflib
import functools
import itertools
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from boostlib.datasets.header import is_data, is_header

MAX_BYTES = 500_000_000
MAX_TITLE_ROWS = 50
_SAMPLE_ROWS = 200
_INVISIBLE = re.compile(r"[\xad\u200b-\u200f\u202a-\u202e\u2060]")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class Cells:
    """`table` has the header's names in lower case as columns, and the file's line numbers as index."""

    table: pd.DataFrame
    separator: str


def tidy(text: str) -> str:
    """Remove what a reader cannot see: spacing, control characters and how an accent is encoded."""
    visible = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", visible).split())


def column_key(name: str) -> str:
    return tidy(name).casefold()


def read_cells(path: Path, known_column: str) -> Cells:
    """Read the rows below the header, which is the row that names `known_column`. Skip empty rows."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"The file is larger than the limit of {MAX_BYTES:,} bytes.")
    try:
        # Files that were joined have a byte-order mark at each seam.
        lines = path.read_text(encoding="utf-8").replace("\ufeff", "").split("\n")
    except UnicodeDecodeError as error:
        raise ValueError(f"The file is not UTF-8 text ({error}). Save it as 'CSV UTF-8'.") from None

    shared_tidy = functools.cache(tidy)  # equal cells become one object, which keeps pixel tables small
    rows: dict[int, list[str]] = {}
    line = 1
    try:
        skipped, separator = _find_header(lines, column_key(known_column))
        reader = csv.reader(
            (text + "\n" for text in lines[skipped:]), delimiter=separator, skipinitialspace=True, strict=True
        )
        line += skipped
        for row in reader:
            if any(cells := list(map(shared_tidy, row))):
                rows[line] = cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"Line {line} is not valid CSV ({error}). Look for an unmatched quote.") from None
    header = _names(rows.pop(skipped + 1))
    _drop_repeated_headers(header, rows)
    if not rows:
        raise ValueError("There are no rows below the header.")
    below = list(itertools.islice(rows.values(), _SAMPLE_ROWS))
    if not is_header(header, below, column_key(known_column)):
        raise ValueError(
            f"Line {skipped + 1} holds {known_column!r}, but looks like a row of data. The file needs a "
            "header, in which the target has a name that is unlike its values."
        )
    for line, text in enumerate(lines[:skipped], 1):
        row = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        if is_data([tidy(cell) for cell in row], below, len(header)):
            raise ValueError(
                f"Line {line} looks like a row of data, but lies above the header in line {skipped + 1}. "
                "Move the header to the top, or delete the line."
            )
    return Cells(_table(header, rows), separator)


def _names(row: list[str]) -> list[str]:
    """Read a row as a header, which ends at its last name."""
    names = [column_key(cell) for cell in row]
    while names and not names[-1]:
        names.pop()
    return names


def _drop_repeated_headers(header: list[str], rows: dict[int, list[str]]) -> None:
    """Files that were joined repeat their header."""
    names = set(header)
    for line in [line for line, row in rows.items() if row[0].casefold() in names]:
        repeated = _names(rows[line])
        if repeated == header:
            del rows[line]
        elif len(names.intersection(repeated)) > max(1, len(names) / 2):
            raise ValueError(
                f"Line {line} is a second header, with other columns or another order. "
                "Give every part of the file the same columns."
            )


def _find_header(lines: list[str], known_column: str) -> tuple[int, str]:
    """Return the number of lines above the header, and the separator that splits it into the most names."""
    splits: list[tuple[list[str], int, str]] = [([], 0, ",")]
    for separator in ",;\t|":
        reader = csv.reader((text + "\n" for text in lines), delimiter=separator, skipinitialspace=True)
        start = 0
        with contextlib.suppress(csv.Error):  # to a wrong separator, a wide row is one overlong cell
            for row in itertools.islice(reader, MAX_TITLE_ROWS + 1):
                splits.append((_names(row), start, separator))
                start = reader.line_num
    names, start, separator = max(splits, key=lambda split: (known_column in split[0], len(split[0])))
    if not names:
        raise ValueError("The file is empty, or has no header.")
    if known_column not in names:
        raise no_such_column(known_column, names)
    return start, separator


def no_such_column(name: str, names: list[str]) -> ValueError:
    close = difflib.get_close_matches(name, names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The header starts with {names[:12]}."
    return ValueError(f"There is no column {name!r}. {hint}")


def _table(header: list[str], rows: dict[int, list[str]]) -> pd.DataFrame:
    for name, count in Counter(header).items():
        if name and count > 1:
            raise ValueError(f"{count} columns are named {name!r}. Rename all but one.")
    for line, row in rows.items():
        if len(row) < len(header) or any(row[len(header) :]):
            raise ValueError(
                f"Line {line} has {len(row)} cells, but the header names {len(header)}. "
                "Look for a missing separator, or one inside a value without quotes."
            )
        del row[len(header) :]
    *others, last = rows
    for place, cell in enumerate(rows[last]):
        if _TOTAL.fullmatch(cell) and all(rows[line][place] != cell for line in others):
            raise ValueError(f"Line {last} looks like a row of totals ({cell!r}). Delete it.")

    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=object)
    for place, name in enumerate(header):
        # pandas and R write their row names as a first column without a name.
        if not name and table.iloc[:, place].any() and not (place == 0 and table.iloc[:, 0].is_unique):
            raise ValueError(f"Column {place + 1} has values but no name. Name it or delete it.")
    return table.loc[:, table.columns != ""]
