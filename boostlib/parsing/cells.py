"""A table's cells, before anything is known of what they mean."""

import difflib
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boostlib.arrays import Array
from boostlib.spelling import Matcher, fold, tidy

MAX_CELLS = 250_000_000
MAX_COLUMNS = 100_000
# These mean "missing" among numbers and dates. `categories.py` judges them in text, and `labels.py` in a target.
MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n", "none", "?", "-", "--", "."}
NO_TOTALS = "Delete it, and any other totals or subtotals."
_MISSING = pa.array(MISSING)
_FOREIGN_DIGIT = re.compile(r"(?![0-9])\d|[！-～]")


def check_size(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_CELLS or n_columns > MAX_COLUMNS:
        raise ValueError(
            f"The table has {n_rows:,} rows and {n_columns:,} columns. "
            f"The limits are {MAX_CELLS:,} cells and {MAX_COLUMNS:,} columns."
        )


@dataclass(frozen=True)
class RawColumn:
    """The work on a column's meaning is done once for each distinct text, and then spread over the rows."""

    name: str
    cells: pa.ChunkedArray  # text, with null for an empty cell. Parquet's may have other types.
    lines: pd.Index  # where each row starts in the file
    decimal: str | None = None  # if the file's format settles it
    shows_percent: bool = False  # whether a workbook shows these fractions as percentages
    has_formulas: bool = False  # whether a workbook stores no value for some, which then begin with =

    @property
    def is_text(self) -> bool:
        kind = getattr(self.cells.type, "value_type", self.cells.type)  # of a dictionary
        return kind in (pa.string(), pa.large_string())

    @property
    def spelt(self) -> pa.ChunkedArray:
        try:
            return self.cells.cast(pa.string())
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise ValueError(
                f"The column {self.name!r} has the type {self.cells.type}. Leave it out with --drop."
            ) from None

    @cached_property
    def distinct(self) -> tuple[Array, pa.Array]:
        """Each row's place among the column's spellings, and those, tidied, in the order in which they occur."""
        encoded = self.spelt.dictionary_encode("encode").combine_chunks()
        texts = pc.ascii_trim(encoded.dictionary.fill_null(""), " ")
        is_untidy = pc.or_(pc.invert(pc.ascii_is_printable(texts)), pc.match_substring(texts, "  "))
        return encoded.indices.to_numpy(), _where(is_untidy, texts, tidy)

    @cached_property
    def texts(self) -> pd.Series:
        return pd.Series(self.distinct[1], dtype="str")

    @cached_property
    def present(self) -> pd.Series:
        """The `texts` that are no mark for a missing value, with the digits and signs of ASCII."""
        texts = _where(pc.invert(pc.string_is_ascii(self.distinct[1])), self.distinct[1], _with_plain_digits)
        is_mark, present = pc.is_in(pc.ascii_lower(texts), _MISSING), pd.Series(texts, dtype="str")
        return present[~np.asarray(is_mark)] if is_mark.true_count else present

    @cached_property
    def _counts(self) -> Array:
        return np.bincount(self.distinct[0])

    def count(self, texts: pd.Series) -> int:
        """The number of rows that hold one of these `texts`."""
        return int(self._counts[texts.index].sum())

    def spread(self, values: pd.Series) -> pd.Series:
        """Give each row the value of its text. A text that `values` lacks is missing."""
        rows = values.reindex(self.texts.index).array[self.distinct[0]]
        return pd.Series(rows, self.lines, name=self.name, copy=False)

    def locate(self, texts: pd.Series) -> str:
        """Say where the first of these `texts` is."""
        line = self.lines[np.argmax(self.distinct[0] == texts.index[0])]
        return f"{str(self.lines.name).title()} {line} has {texts.iloc[0][:80]!r} in column {self.name!r}"

    def refuse_formulas(self) -> None:
        if self.has_formulas and len(formulas := self.texts[self.texts.str.startswith("=")]):
            raise ValueError(
                f"{self.locate(formulas)}, a formula whose value is not stored. "
                "Open the workbook in a spreadsheet and save it, which computes the formulas."
            )

    def take(self, rows: Array) -> "RawColumn":
        return replace(self, cells=self.cells.take(rows), lines=self.lines[rows])

    def without(self, marks: Collection[str]) -> "RawColumn":
        """Empty the cells that hold one of `marks`, in any letter case. -999.0 is -999."""
        if not marks:
            return self
        is_mark = self.texts.str.lower().isin([mark.lower() for mark in marks])
        if len(numbers := pd.to_numeric(pd.Series(marks), errors="coerce").dropna()):
            is_mark |= pd.to_numeric(self.texts.str.replace(",", "."), errors="coerce").isin(numbers)
        if not is_mark.any():
            return self
        return replace(self, cells=pc.if_else(self.spread(is_mark).to_numpy(), None, self.cells))


def _where(chosen: pa.Array, texts: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Call Python only for the texts that it might change."""
    if not chosen.true_count:
        return texts
    changed = pa.array(map(change, texts.filter(chosen).to_pylist()), texts.type)
    return pc.replace_with_mask(texts, chosen, changed)


def _with_plain_digits(text: str) -> str:
    def plain(match: re.Match[str]) -> str:
        return str(unicodedata.decimal(match[0], unicodedata.normalize("NFKC", match[0])))

    return _FOREIGN_DIGIT.sub(plain, text)


@dataclass(frozen=True)
class Cells:
    columns: dict[str, RawColumn]
    has_header: bool = True  # if not, the columns are named by position, from 1
    separator: str | None = None  # None in a workbook or in Parquet
    notes: Sequence[str] = ()  # what the file held besides the table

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


def find_names(names: Sequence[str], header: Sequence[str], has_header: bool = True) -> list[int]:
    """The place of each name in the header. Its spelling counts only where that tells two columns apart."""
    matcher, counts, found = Matcher(header), Counter(header), dict[int, str]()
    for name in names:
        places = matcher.places(name)
        places = [place for place in places if header[place].casefold() == name.casefold()] or places
        if places and (count := counts[header[places[0]]]) > 1:
            raise ValueError(f"{count} columns are named {header[places[0]]!r}. Rename all but one.")
        if len(places) != 1:
            taken = {*map(fold, names)}
            others = {other.lower(): other for other in header if fold(other) not in taken}
            close = [others[other] for other in difflib.get_close_matches(name.lower(), others, n=1)]
            if not has_header:
                hint = (
                    "The first line looks like a row of data, so the columns are named by position, "
                    f"1 to {len(header)}. If it is a header, give --header."
                )
            elif close := [header[place] for place in places] or close:
                hint = f"Did you mean {' or '.join(map(repr, close))}?"
            else:
                hint = f"The header starts with {list(header[:12])}."
            raise ValueError(f"There is no column {name!r}. {hint}")
        if found.setdefault(places[0], name) != name:
            raise ValueError(f"There must be a column {found[places[0]]!r} and another, {name!r}.")
    return list(found)
