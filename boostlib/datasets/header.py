"""Telling a header from a row of data, by comparing it with the rows below it."""

import re
from collections.abc import Sequence

import numpy as np

from boostlib.datasets.columns import is_missing

_NUMERAL = re.compile(r"\W{0,3}\d[\d .,:/et+-]*[%z]?", re.IGNORECASE)  # a number, an amount or a date
_YEAR_OR_POSITION = re.compile(r"\d{1,4}")


def is_header(row: Sequence[str], below: Sequence[Sequence[str]], known_column: str) -> bool:
    """Tell whether anything shows that `row`, which holds `known_column`, names the columns."""
    columns = _columns(below, len(row))
    if any(_is_word(cell) and _holds_numbers(column) for cell, column in zip(row, columns, strict=True)):
        return True
    if not _NUMERAL.fullmatch(known_column) and known_column not in columns[row.index(known_column)]:
        return True
    numbered = {place: cell for place, cell in enumerate(row) if _YEAR_OR_POSITION.fullmatch(cell)}
    steps = set(np.diff([int(cell) for cell in numbered.values()]))
    in_sequence = steps == {1} or (len(steps) == 1 and len(numbered) > 2 and min(steps) > 0)
    if in_sequence and not all(cell in columns[place] for place, cell in numbered.items()):
        return True
    return _likeness(row, columns) < 0


def is_data(row: Sequence[str], below: Sequence[Sequence[str]], width: int) -> bool:
    """Tell whether a row above the header is like the data, and so no title."""
    if len(row) < width or any(row[width:]) or 2 * sum(map(bool, row)) <= width:
        return False
    return _likeness(row[:width], _columns(below, width)) > 0


def _columns(rows: Sequence[Sequence[str]], width: int) -> list[list[str]]:
    whole = [row for row in rows if len(row) >= width]
    return [[row[place].casefold() for row in whole if not is_missing(row[place])] for place in range(width)]


def _likeness(row: Sequence[str], columns: list[list[str]]) -> int:
    """The cells that suit their column, less those that do not. Text that never recurs tells nothing."""
    votes = []
    for cell, column in zip(row, columns, strict=True):
        if is_missing(cell):
            continue
        if _holds_numbers(column):
            votes.append(not _is_word(cell))
        elif 2 * len(set(column)) <= len(column):
            votes.append(cell.casefold() in column)
    return votes.count(True) - votes.count(False)


def _holds_numbers(column: list[str]) -> bool:
    return 2 * sum(map(_is_word, column)) < len(column)


def _is_word(cell: str) -> bool:
    return not is_missing(cell) and not _NUMERAL.fullmatch(cell)
