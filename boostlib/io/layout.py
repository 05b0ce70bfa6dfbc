"""Where a table lies among a file's cells: below its titles and header, above its notes, and beside its remarks."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostlib.arrays import Array
from boostlib.parsing.cells import MISSING, NO_TOTALS, Cells, RawColumn
from boostlib.parsing.dates import MONTH
from boostlib.spelling import fold, tidy

MAX_TITLE_ROWS = 50
SAMPLE_ROWS = MAX_TITLE_ROWS + 70
SAMPLE_COLUMNS = 60
_PADDING = " \t\0\x1a\xa0\u200b"
# A number, an amount, a date or a time, in lower case.
_NUMERAL = re.compile(rf"(\W{{0,3}}|{MONTH}\W{{1,2}})\d([\d .,:/'et+-]|{MONTH})*([%z€$£)]|[ap]m)?")
_CODE = re.compile(r"[\d@]")
_PROSE = re.compile(r"^[#*(©]|:( |$)|( \S+){2}")
_TOTAL = re.compile(r"(?i)((.+ |sub-?)?totals?|sum):?")

Row = Sequence[str]
Sample = dict[int, Row]  # the first rows that are not empty, by line


class Hints(NamedTuple):
    """What the caller knows of a table."""

    names: Collection[object] = ()  # that its header would hold, folded
    header: bool | None = None
    missing: Collection[str] = ()
    for_model: bool = False  # every row counts, even an empty one, and only the named columns do


class _Likeness(NamedTuple):
    """How many of a row's cells are of each sort, given the other values in their columns."""

    words: int  # among numbers or dates
    new: int  # a new text among texts that recur, or a plain word among codes
    fitting: int
    filled: int

    @property
    def score(self) -> int:
        """Positive for a header, and negative for data."""
        return self.words + self.new - self.fitting

    @property
    def is_all_headings(self) -> bool:
        return not self.fitting and 2 * self.score > self.filled > 0


def extent(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    place = len(row)
    while place and not row[place - 1].strip():
        place -= 1
    return place


def find_header(rows: Sample, hints: Hints) -> tuple[int, Row | None]:
    """Return the last line above the data, and the header if it is one.

    The header is the line that holds the known names. Without them it is the line that is least like the data.
    """
    if not rows:
        raise ValueError("The file is empty.")
    top = list(rows)[: MAX_TITLE_ROWS + 1]
    width = np.percentile([_filled(row) for row in list(rows.values())[len(rows) // 2 :]], 90)
    # The first cell always counts, because row names have no heading.
    full = [line for line in top if 2 * (1 + _filled(rows[line][1:])) > width] or top

    @cache
    def likeness(line: int) -> _Likeness:
        return _likeness(rows[line], [row for below, row in rows.items() if below > line], hints)

    def merit(line: int) -> tuple[bool, int, int, bool]:
        follows_gap = line > 1 and line - 1 not in rows
        return line in full, likeness(line).score, len({*rows[line]} - {""}), follows_gap

    def is_data(line: int) -> bool:
        return line + 1 in rows and len(rows[line]) >= width and likeness(line).score < 0

    def is_title(line: int) -> bool:
        is_remark = len(rows[line]) < len(rows[full[-1]]) and not _is_numeral(rows[line][0].lower())
        return line not in full and (is_remark or (not hints.for_model and likeness(line).words > 0))

    if hints.header is not False:
        # A position, as in --target 3, is no name.
        names = {*hints.names} - {*range(1, len(rows[full[0]]) + 1)}
        counts = {line: len(names.intersection(map(fold, rows[line]))) for line in top if names}
        named = [line for line, count in counts.items() if count == max(counts.values()) > 0]
        data = next(filter(is_data, full), top[-1])
        unnamed = (
            line
            for line in full
            if line == full[0] or (line < data and width > 1 and likeness(line).is_all_headings)
        )
        header = max([line for line in named if line <= data] or named or unnamed, key=merit)
        score = likeness(header).score
        if hints.header or score > 0 or len(named) == 1 or (score == 0 and (named or len(rows) == 1)):
            if data < header:
                raise ValueError(
                    f"Line {data} looks like a row of data, but lies above the header in line {header}. "
                    "Move the header to the top, or delete the line."
                )
            return header, rows[header]
        if (score == 0 or likeness(header).words) and (names or not hints.names):
            raise ValueError(
                f"Line {header} could be a header or a row of data. Give --header or --no-header."
            )
    return max(itertools.takewhile(is_title, top), default=0), None


def _likeness(row: Row, others: Sequence[Row], hints: Hints) -> _Likeness:
    row, *others = ([cell.strip().lower() for cell in cells[:SAMPLE_COLUMNS]] for cells in (row, *others))
    if others[:1] != [row] and 10 * others.count(row) <= len(others) + 10:
        others = [other for other in others if other != row]  # files that were joined repeat their header
    marks = MISSING | {mark.lower() for mark in hints.missing}
    numbers_are_names = _counts_up(row) and not any(map(_counts_up, others))
    words = fitting = 0
    new = int(not row[0] and len(others) > 0 and all(other[0] for other in others))  # above row names
    for cell, *values in itertools.zip_longest(row, *others, fillvalue=""):
        if cell in marks:
            continue
        column = Counter(value for value in values if value not in marks)
        if _is_numeral(cell) and numbers_are_names:
            new += 1
        elif cell in column or (_is_numeral(cell) and (not column or any(map(_is_numeral, column)))):
            fitting += 1
        elif _are_most(column, _is_numeral):
            words += 1
        else:
            recur = 0 < column.total() >= 20 * list(column.values()).count(1)
            new += recur or (not _CODE.search(cell) and _are_most(column, _CODE.search))
    return _Likeness(words, new, fitting, sum(cell not in marks for cell in row))


def _counts_up(row: Row) -> bool:
    """Tell whether the row's whole numbers are a series such as 0, 1, 2, or years in order."""
    numbers = [int(cell) for cell in row if cell.isdecimal() and len(cell) <= 4]
    steps = {after - before for before, after in itertools.pairwise(numbers)}
    if not steps or min(steps) <= 0:
        return False
    return 1800 <= numbers[0] < numbers[-1] < 2100 or (len(numbers) > 2 and len(steps) == 1)


def _is_numeral(cell: str) -> bool:
    return bool(_NUMERAL.fullmatch(cell))


def _are_most(column: Counter[str], test: Callable[[str], object]) -> bool:
    return sum(count for text, count in column.items() if test(text)) >= 0.8 * column.total() > 0


def _filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def table_below(header: Row | None, columns: list[RawColumn], lengths: Array, hints: Hints) -> Cells:
    """The table among the text below a header. Each row has `lengths` cells in its file, and a blank line none."""
    names, notes = [tidy(cell) for cell in header or ()], list[str]()
    if names and names[0] and _have_row_names(columns, lengths, len(names)):
        names.insert(0, "")  # R's write.table gives them no cell in the header
    if names:
        columns = _without_remarks(columns, extent(names), notes)

    suspects, is_filled = _rows_of(columns[:1], {*names, ""}), np.ones(len(lengths), bool)
    is_filled[_rows_of(columns, {""}, suspects)] = False
    is_kept = is_filled | (hints.for_model & (lengths >= min(2, len(columns))))
    is_kept[_repeated_headers(columns, names[: extent(names)], suspects)] = False
    filled, lines = np.flatnonzero(is_kept & is_filled), columns[0].lines
    if len(columns) > 1 and len(filled) > 1:
        for row, cells in _further_headers(columns, filled, hints).items() if names else ():
            names = [name or tidy(cell) for name, cell in itertools.zip_longest(names, cells, fillvalue="")]
            is_kept[row] = False
            notes.append(f"Line {lines[row]} is left out as a second row of headings.")
        if (last := _last_row_above_notes(columns, filled, lengths, hints)) is not None:
            is_kept[last + 1 :] = False
            notes.append(f"What follows line {lines[last]} is left out as notes below the table.")
    if not (hints.for_model or is_kept.any()):
        raise ValueError("There are no rows below the header.")
    if not is_kept.all():
        columns = [column.take(np.flatnonzero(is_kept)) for column in columns]

    columns = _of_one_length(columns, np.where(is_filled, lengths, 0)[is_kept], names)
    is_feature = not names or fold(names[0]) in hints.names  # so Total may be a category
    _refuse_totals(columns if not hints.for_model else [] if is_feature else columns[:1])
    labels = names or [str(place + 1) for place in range(len(columns))]
    named = [replace(column, name=name) for name, column in zip(labels, columns, strict=False)]
    return replace(by_name(named, hints, notes), has_header=bool(names))


def _of_one_length(columns: list[RawColumn], lengths: Array, names: Row) -> list[RawColumn]:
    """The columns that the header spans, or most rows. Only empty cells may be absent, or lie beyond them."""
    width = len(names) or int(np.bincount(lengths[lengths > 0], minlength=1).argmax()) or len(columns)
    least = extent(names) or next((j for j in range(width, 0, -1) if not _is_empty(columns[j - 1])), 0)
    is_wrong = (lengths > 0) & (lengths < least)
    for column in columns[width:]:
        is_wrong |= np.isin(np.arange(len(lengths)), _rows_of([column], {""}), invert=True)
    if is_wrong.any():
        raise ValueError(
            f"Line {columns[0].lines[is_wrong.argmax()]} has {lengths[is_wrong.argmax()]} cells, but the table "
            f"has {least} columns. Look for a missing separator, or one inside a value without quotes."
        )
    return columns[:width]


def by_name(columns: Sequence[RawColumn], hints: Hints, notes: Sequence[str] = ()) -> Cells:
    """A first column without a name is left out if it holds row names, and otherwise is named 1."""
    named = []
    for place, column in enumerate(columns, 1):
        if not (column.name or hints.for_model):
            if _is_empty(column):
                continue
            if place > 1:
                where = column.locate(column.texts[column.texts != ""]).removesuffix(" in column ''")
                raise ValueError(
                    f"Column {place} has values but no name. {where} there. Name it or delete it."
                )
            if _are_row_names(column):
                notes = [*notes, "The first column has no heading, and is left out as the names of the rows."]
                continue
        named.append(column if column.name else replace(column, name=str(place)))
    for name, count in Counter(column.name for column in named).items():
        if count > 1 and (not hints.for_model or fold(name) in hints.names):
            raise ValueError(f"{count} columns are named {name!r}. Rename all but one.")
    return Cells({column.name: column for column in named}, notes=notes)


def _rows_of(columns: Sequence[RawColumn], texts: Collection[str], among: Array | None = None) -> Array:
    """The rows in which each of the columns holds one of `texts`. Most are ruled out by the first."""
    rows = np.arange(len(columns[0].lines)) if among is None else among
    spellings = [form(text) for text in texts for form in (str, str.lower, str.upper)]
    wanted = pc.ascii_lower(pa.array([*spellings, None] if "" in texts else spellings, pa.string()))
    for column in columns:
        if not len(rows):
            break
        cells = column.spelt if len(rows) == len(column.lines) else column.spelt.take(rows)
        rows = rows[pc.is_in(pc.ascii_lower(pc.utf8_trim(cells, _PADDING)), wanted).to_numpy()]
    return rows


def _is_empty(column: RawColumn) -> bool:
    return len(_rows_of([column], {""})) == len(column.lines)


def _texts(columns: list[RawColumn], rows: Array) -> list[Row]:
    """Some rows that lie close together."""
    start, stop = rows[0], rows[-1] + 1
    cells = (column.cells[start:stop].take(rows - start).fill_null("") for column in columns[:SAMPLE_COLUMNS])
    return list(zip(*(texts.to_pylist() for texts in cells), strict=True))


def _without_remarks(columns: list[RawColumn], n_named: int, notes: list[str]) -> list[RawColumn]:
    """Cells without a heading are no part of the table if an empty column sets them apart."""
    if len(columns) <= n_named or not _is_empty(columns[n_named]):
        return columns
    if not all(map(_is_empty, columns[n_named + 1 :])):
        notes.append("Cells to the right of the table, without a heading, are left out.")
    return columns[:n_named]


def _further_headers(columns: list[RawColumn], filled: Array, hints: Hints) -> dict[int, Row]:
    """The rows of units or questions below the header. Without words above numbers, they could be data."""
    rows, found = _texts(columns, filled[:SAMPLE_ROWS]), {}
    for place, row in enumerate(rows[:-1]):
        likeness = _likeness(row, rows[place + 1 :], hints)
        if not likeness.is_all_headings:
            break
        if likeness.words >= min(2, likeness.filled):
            found[filled[place]] = row
        elif hints.header or hints.for_model or not (likeness.words or likeness.new > 1 < len(rows) / 20):
            break
        else:
            raise ValueError(
                f"Line {columns[0].lines[filled[place]]} has {max(row, key=len)[:80]!r}, and looks like a second "
                "row of headings. Delete it, or give --header if it is data."
            )
    return found


def _last_row_above_notes(
    columns: list[RawColumn], filled: Array, lengths: Array, hints: Hints
) -> int | None:
    """A note begins with a word, is unlike the data, and is three of these: set apart, short, prose, new."""
    usual, filled, last = np.median(lengths[filled[:3]]), filled[-SAMPLE_ROWS:], None
    rows = _texts(columns, filled)
    for place, row in list(enumerate(rows))[1:]:
        first, lacks_cells = next(filter(None, map(str.strip, row)), ""), lengths[filled[place]] < usual
        is_apart = last is not None or lacks_cells or filled[place] > filled[place - 1] + 1
        signs = sum([is_apart, lacks_cells or _filled(row) == 1, bool(_PROSE.search(first))])
        is_note = signs > 1 and (is_apart or not hints.for_model) and not _is_numeral(first.lower())
        if is_note or last is not None:
            likeness = _likeness(row, rows[:place], hints)
            is_note = is_note and likeness.score >= 0 and signs + bool(likeness.words or likeness.new) > 2
            is_note = is_note or (last is not None and not likeness.fitting)
        last = None if not is_note else filled[place - 1] if last is None else last
    return last


def _repeated_headers(columns: list[RawColumn], names: list[str], suspects: Array) -> list[int]:
    """Files that were joined repeat their header. Data may well equal a header of numbers, or of one word."""
    keys, repeats = [fold(name) for name in names], []
    named = [column for column, name in zip(columns, names, strict=False) if name]
    words = {key for key in keys if isinstance(key, str)}
    if len(named) < 2 or not words - {""}:
        return []
    for row in _rows_of(named[:3], {*names} - {""}, suspects):
        cells = [fold(column.cells[row].as_py() or "") for column in columns]
        if cells[: len(keys)] == keys:
            repeats.append(row)
        elif len(words.intersection(cells)) > max(1, len(keys) / 2):
            raise ValueError(
                f"Line {columns[0].lines[row]} is a second header, with other columns or another order. "
                "Give every part of the file the same columns."
            )
    return repeats


def _refuse_totals(columns: list[RawColumn]) -> None:
    """Totals stand first, or among the last rows with the means and counts. Total is a category if it recurs."""
    for column in (column for column in columns[:SAMPLE_COLUMNS] if len(column.lines) > 2):
        for row in 0, -3, -2, -1:
            cell = tidy(column.cells[row].as_py() or "")
            if _TOTAL.fullmatch(cell) and ("sub" in cell.lower() or len(_rows_of([column], {cell})) == 1):
                raise ValueError(
                    f"Line {column.lines[row]} looks like a row of totals ({cell!r}). {NO_TOTALS}"
                )


def _have_row_names(columns: list[RawColumn], lengths: Array, n_names: int) -> bool:
    """Tell whether the rows have a cell more than the header. One or two cannot show that it is no value."""
    if 2 * np.sum(lengths == n_names + 1) <= np.count_nonzero(lengths) or _is_empty(columns[n_names]):
        return False
    names = columns[0].texts[columns[0].texts != ""]
    return len(names) == columns[0].count(names) > 2 and not names.str.fullmatch(r"-?\d*[.,]\d+").all()


def _are_row_names(column: RawColumn) -> bool:
    """pandas and R write row numbers, which repeat in joined frames, or names. Dates and measurements are data."""
    if pc.all(pc.ascii_is_decimal(column.spelt)).as_py():
        return True
    return len(column.texts) == len(column.lines) and not all(map(_is_numeral, column.texts[:20].str.lower()))
