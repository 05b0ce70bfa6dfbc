"""Finding a table among a file's cells: its header, and the titles, notes, remarks and totals around it."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boostlib.arrays import Array
from boostlib.parsing.cells import MISSING, RawColumn
from boostlib.parsing.dates import MONTH
from boostlib.spelling import find_names, fold, tidy

MAX_CELLS = 250_000_000
MAX_COLUMNS = 100_000
MAX_TITLE_ROWS = 50
SAMPLE_ROWS = MAX_TITLE_ROWS + 70
_SAMPLE_COLUMNS = 60
_PADDING = " \t\0\x1a\xa0\u200b"
# A number, an amount, a date or a time, in lower case.
_NUMERAL = re.compile(rf"(\W{{0,3}}|{MONTH}\W{{1,2}})\d([\d .,:/'et+-]|{MONTH})*([%z€$£)]|[ap]m)?")
_CODE = re.compile(r"[\d@]")
_PROSE = re.compile(r"^[#*(©]|:( |$)|( \S+){2}")
_TOTAL = re.compile(r"(?i)((.+ |sub-?)?totals?|sum):?")
_SUMMARY = r"(?i)(totals?|sum|mean|average):?"
_NO_TOTALS = "Delete it, and any other totals or subtotals."

Row = Sequence[str]
Sample = dict[int, Row]  # the first rows that are not empty, by line


@dataclass(frozen=True)
class RawTable:
    """A table's unparsed columns, by name."""

    columns: dict[str, RawColumn]
    has_header: bool = True  # if not, the columns are named by position, from 1
    separator: str | None = None  # None in a workbook or in Parquet
    notes: Sequence[str] = ()  # for the user, on what the file held besides the table

    @cached_property
    def padding(self) -> list[str]:
        """The empty columns that trailing separators make where there is no header."""
        last_first = [] if self.has_header else reversed(self.columns.values())
        return [column.name for column in itertools.takewhile(lambda c: (c.texts == "").all(), last_first)]

    def find(self, name: str) -> RawColumn:
        return self.columns.get(name) or self.find_all([name])[name]

    def find_all(self, names: Sequence[str]) -> dict[str, RawColumn]:
        columns, places = list(self.columns.values()), find_names(names, list(self.columns), self.has_header)
        return {name: columns[place] for name, place in zip(names, places, strict=True)}

    def without(self, names: Sequence[str]) -> "RawTable":
        dropped = {self.find(name).name for name in names}
        return replace(self, columns={name: c for name, c in self.columns.items() if name not in dropped})


class Hints(NamedTuple):
    """What the caller knows of a table."""

    names: Collection[object] = ()  # names that its header holds, passed through `fold`
    header: bool | None = None
    missing: Collection[str] = ()
    for_model: bool = False  # the rows are for prediction: keep empty ones, and ignore unknown columns


class _Evidence(NamedTuple):
    """Evidence of whether a row is a header: counts of its cells, compared with the rest of their columns."""

    words: int  # words above numbers or dates
    new: int  # new texts above texts that recur, or plain words above codes
    fitting: int  # cells that are like the others in their column
    filled: int

    @property
    def score(self) -> int:
        """Positive for a header, and negative for data."""
        return self.words + self.new - self.fitting

    @property
    def is_all_headings(self) -> bool:
        return not self.fitting and 2 * self.score > self.filled > 0


def check_size(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_CELLS or n_columns > MAX_COLUMNS:
        raise ValueError(
            f"The table has {n_rows:,} rows and {n_columns:,} columns. "
            f"The limits are {MAX_CELLS:,} cells and {MAX_COLUMNS:,} columns."
        )


def extent(row: Row) -> int:
    """Count the row's cells up to the last that is filled."""
    place = len(row)
    while place and not row[place - 1].strip():
        place -= 1
    return place


def find_header(rows: Sample, hints: Hints) -> tuple[int, Row | None]:
    """Return the number of the last line above the data, and that line's cells if it is a header.

    The header is the line that holds the known names. Without them it is the line that is least like the data.
    """
    if not rows:
        raise ValueError("The file is empty.")
    top = list(rows)[: MAX_TITLE_ROWS + 1]
    width = np.percentile([_filled(row) for row in list(rows.values())[len(rows) // 2 :]], 90)
    # The first cell always counts, because row names have no heading.
    full = [line for line in top if 2 * (1 + _filled(rows[line][1:])) > width] or top

    @cache
    def evidence(line: int) -> _Evidence:
        return _evidence(rows[line], [row for below, row in rows.items() if below > line], hints)

    def rank(line: int) -> tuple[bool, int, int, bool]:
        follows_gap = line > 1 and line - 1 not in rows
        return line in full, evidence(line).score, len({*rows[line]} - {""}), follows_gap

    def is_data(line: int) -> bool:
        return line + 1 in rows and len(rows[line]) >= width and evidence(line).score < 0

    def is_title(line: int) -> bool:
        is_remark = len(rows[line]) < len(rows[full[-1]]) and not _is_numeral(rows[line][0].lower())
        return line not in full and (is_remark or (not hints.for_model and evidence(line).words > 0))

    if hints.header is not False:
        # A position, as in --target 3, is no name.
        names = {*hints.names} - {*range(1, len(rows[full[0]]) + 1)}
        counts = {line: len(names.intersection(map(fold, rows[line]))) for line in top if names}
        named = [line for line, count in counts.items() if count == max(counts.values()) > 0]
        data = next(filter(is_data, full), top[-1])
        unnamed = (
            line
            for line in full
            if line == full[0] or (line < data and width > 1 and evidence(line).is_all_headings)
        )
        header = max([line for line in named if line <= data] or named or unnamed, key=rank)
        score = evidence(header).score
        if hints.header or score > 0 or len(named) == 1 or (score == 0 and (named or len(rows) == 1)):
            if data < header:
                raise ValueError(
                    f"Line {data} looks like a row of data, but lies above the header in line {header}. "
                    "Move the header to the top, or delete the line."
                )
            return header, rows[header]
        if (score == 0 or evidence(header).words) and (names or not hints.names):
            raise ValueError(
                f"Line {header} could be a header or a row of data. Give --header or --no-header."
            )
    return max(itertools.takewhile(is_title, top), default=0), None


def _evidence(row: Row, others: Sequence[Row], hints: Hints) -> _Evidence:
    """Compare each cell of `row` with the cells of the rows `others` in its column."""
    row, *others = ([cell.strip().lower() for cell in cells[:_SAMPLE_COLUMNS]] for cells in (row, *others))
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
    return _Evidence(words, new, fitting, sum(cell not in marks for cell in row))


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


def table_below(header: Row | None, columns: list[RawColumn], lengths: Array, hints: Hints) -> RawTable:
    """Make a table of the `columns` below a header. `lengths` has each row's number of cells, 0 if it is blank."""
    names, notes = [tidy(cell) for cell in header or ()], list[str]()
    if names and names[0] and _have_row_names(columns, lengths, len(names)):
        names.insert(0, "")  # R's write.table gives them no cell in the header
    if names:
        columns = _without_remarks(columns, extent(names), notes)

    suspects, is_filled = _rows_holding(columns[:1], {*names, ""}), np.ones(len(lengths), bool)
    is_filled[_rows_holding(columns, {""}, suspects)] = False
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
    if not hints.for_model:
        _refuse_labelled_totals(columns)
    elif names and fold(names[0]) not in hints.names:  # in a feature, Total may be a category
        _refuse_labelled_totals(columns[:1])
    labels = names or [str(place + 1) for place in range(len(columns))]
    named = [replace(column, name=name) for name, column in zip(labels, columns, strict=False)]
    return replace(named_table(named, hints, notes), has_header=bool(names))


def _of_one_length(columns: list[RawColumn], lengths: Array, names: Row) -> list[RawColumn]:
    """Keep the columns that the header spans, or else most rows. Refuse a row with too few or too many cells."""
    width = len(names) or int(np.bincount(lengths[lengths > 0], minlength=1).argmax()) or len(columns)
    least = extent(names) or next((j for j in range(width, 0, -1) if not _is_empty(columns[j - 1])), 0)
    is_wrong = (lengths > 0) & (lengths < least)
    for column in columns[width:]:
        is_wrong |= np.isin(np.arange(len(lengths)), _rows_holding([column], {""}), invert=True)
    if is_wrong.any():
        raise ValueError(
            f"Line {columns[0].lines[is_wrong.argmax()]} has {lengths[is_wrong.argmax()]} cells, but the table "
            f"has {least} columns. Look for a missing separator, or one inside a value without quotes."
        )
    return columns[:width]


def named_table(columns: Sequence[RawColumn], hints: Hints, notes: Sequence[str] = ()) -> RawTable:
    """Check the columns' names. A first column without one is left out if it holds row names, or else named 1."""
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
    return RawTable({column.name: column for column in named}, notes=notes)


def _rows_holding(columns: Sequence[RawColumn], texts: Collection[str], among: Array | None = None) -> Array:
    """Find the rows, of those in `among`, in which each of the `columns` holds one of the `texts`."""
    rows = np.arange(len(columns[0].lines)) if among is None else among
    spellings = [form(text) for text in texts for form in (str, str.lower, str.upper)]
    wanted = pc.ascii_lower(pa.array([*spellings, None] if "" in texts else spellings, pa.string()))
    for column in columns:
        if not len(rows):
            break
        cells = column.strings if len(rows) == len(column.lines) else column.strings.take(rows)
        rows = rows[pc.is_in(pc.ascii_lower(pc.utf8_trim(cells, _PADDING)), wanted).to_numpy()]
    return rows


def _is_empty(column: RawColumn) -> bool:
    return len(_rows_holding([column], {""})) == len(column.lines)


def _texts(columns: list[RawColumn], rows: Array) -> list[Row]:
    """Return the cells of some `rows` that lie close together."""
    start, stop = rows[0], rows[-1] + 1
    cells = (
        column.cells[start:stop].take(rows - start).fill_null("") for column in columns[:_SAMPLE_COLUMNS]
    )
    return list(zip(*(texts.to_pylist() for texts in cells), strict=True))


def _without_remarks(columns: list[RawColumn], n_named: int, notes: list[str]) -> list[RawColumn]:
    """Leave out the columns without a heading, if an empty column sets them apart from the table."""
    if len(columns) <= n_named or not _is_empty(columns[n_named]):
        return columns
    if not all(map(_is_empty, columns[n_named + 1 :])):
        notes.append("Cells to the right of the table, without a heading, are left out.")
    return columns[:n_named]


def _further_headers(columns: list[RawColumn], filled: Array, hints: Hints) -> dict[int, Row]:
    """Find the rows of units or questions below the header. Refuse one that could also be data."""
    rows, found = _texts(columns, filled[:SAMPLE_ROWS]), {}
    for place, row in enumerate(rows[:-1]):
        evidence = _evidence(row, rows[place + 1 :], hints)
        if not evidence.is_all_headings:
            break
        if evidence.words >= min(2, evidence.filled):
            found[filled[place]] = row
        elif hints.header or hints.for_model or not (evidence.words or evidence.new > 1 < len(rows) / 20):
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
    """Return the table's last row if notes follow it, and otherwise None.

    A note begins with a word, is unlike the data, and is three of these: set apart, short, prose, new to its column.
    """
    usual, filled, last = np.median(lengths[filled[:3]]), filled[-SAMPLE_ROWS:], None
    rows = _texts(columns, filled)
    for place, row in list(enumerate(rows))[1:]:
        first, lacks_cells = next(filter(None, map(str.strip, row)), ""), lengths[filled[place]] < usual
        is_apart = last is not None or lacks_cells or filled[place] > filled[place - 1] + 1
        signs = sum([is_apart, lacks_cells or _filled(row) == 1, bool(_PROSE.search(first))])
        is_note = signs > 1 and (is_apart or not hints.for_model) and not _is_numeral(first.lower())
        if is_note or last is not None:
            evidence = _evidence(row, rows[:place], hints)
            is_note = is_note and evidence.score >= 0 and signs + bool(evidence.words or evidence.new) > 2
            is_note = is_note or (last is not None and not evidence.fitting)
        last = None if not is_note else filled[place - 1] if last is None else last
    return last


def _repeated_headers(columns: list[RawColumn], names: list[str], suspects: Array) -> list[int]:
    """Find the rows that repeat the header, as in joined files. A header of numbers, or of one word, may be data."""
    keys, repeats = [fold(name) for name in names], []
    named = [column for column, name in zip(columns, names, strict=False) if name]
    words = {key for key in keys if isinstance(key, str)}
    if len(named) < 2 or not words - {""}:
        return []
    for row in _rows_holding(named[:3], {*names} - {""}, suspects):
        cells = [fold(column.cells[row].as_py() or "") for column in columns]
        if cells[: len(keys)] == keys:
            repeats.append(row)
        elif len(words.intersection(cells)) > max(1, len(keys) / 2):
            raise ValueError(
                f"Line {columns[0].lines[row]} is a second header, with other columns or another order. "
                "Give every part of the file the same columns."
            )
    return repeats


def _have_row_names(columns: list[RawColumn], lengths: Array, n_names: int) -> bool:
    """Tell whether the rows begin with a name that has no cell in the header. One or two rows cannot show it."""
    if 2 * np.sum(lengths == n_names + 1) <= np.count_nonzero(lengths) or _is_empty(columns[n_names]):
        return False
    names = columns[0].texts[columns[0].texts != ""]
    return len(names) == columns[0].count(names) > 2 and not names.str.fullmatch(r"-?\d*[.,]\d+").all()


def _are_row_names(column: RawColumn) -> bool:
    """Tell whether a column holds row numbers, which repeat in joined frames, or distinct names."""
    if pc.all(pc.ascii_is_decimal(column.strings)).as_py():
        return True
    return len(column.texts) == len(column.lines) and not all(map(_is_numeral, column.texts[:20].str.lower()))


def _refuse_labelled_totals(columns: list[RawColumn]) -> None:
    """Refuse a row at either end that is labelled Total or Sum, unless the label recurs as a category would.

    This comes before parsing, or a label among dates would be reported as a bad date. `refuse_sums` comes after.
    """
    for column in (column for column in columns[:_SAMPLE_COLUMNS] if len(column.lines) > 2):
        for row in 0, -3, -2, -1:
            cell = tidy(column.cells[row].as_py() or "")
            if _TOTAL.fullmatch(cell) and (
                "sub" in cell.lower() or len(_rows_holding([column], {cell})) == 1
            ):
                raise ValueError(
                    f"Line {column.lines[row]} looks like a row of totals ({cell!r}). {_NO_TOTALS}"
                )


def refuse_sums(columns: Sequence[pd.Series]) -> None:
    """Refuse a row at either end of parsed `columns` in which a quarter of the numbers are the others' sums.

    A row that is labelled as a summary may also hold means, and may cover only the rows since the last summary.
    """
    numbers = [column for column in columns if column.dtype.kind in "if" and len(column) > 5][
        :_SAMPLE_COLUMNS
    ]
    summaries = np.empty(0, int)
    if labels := next((column.cat for column in columns if column.dtype == "category"), None):
        is_summary = labels.categories.str.fullmatch(_SUMMARY)
        summaries = np.flatnonzero(np.isin(labels.codes, np.flatnonzero(is_summary)))
    for row in (0, *range(len(numbers[0]))[-3:]) if numbers else ():
        tests, start = [_is_sum], 0
        if row in summaries:
            tests, start = [_is_sum, _is_mean], 1 + summaries[summaries < row].max(initial=-1)
        others = slice(start, row) if row else slice(1, None)
        filled = [values for values in map(np.asarray, numbers) if not np.isnan(values[row])]
        matches = sum(any(test(values[row], values[others]) for test in tests) for values in filled)
        if filled and 4 * matches >= len(filled):
            raise ValueError(
                f"Line {numbers[0].index[row]} holds the totals or means of other rows. {_NO_TOTALS}"
            )


def _is_mean(cell: float, others: Array) -> bool:
    return len(others) >= 20 and cell % 1 != 0 and abs(np.nanmean(others) - cell) < np.nanstd(others) / 500


def _is_sum(cell: float, others: Array) -> bool:
    if (
        np.fmax.reduce(np.abs(others[-100:]), initial=0) >= abs(cell) / 2
    ):  # this rules out nearly every column
        return False
    return (
        math.isclose(np.nansum(others, dtype=float), cell, rel_tol=1e-3) and int(np.sum(abs(others) > 0)) >= 5
    )
