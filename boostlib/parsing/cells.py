"""A column's cells as the file holds them, before anything is known of what they mean."""

import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boostlib.arrays import Array
from boostlib.spelling import tidy

# These mean "missing" among numbers and dates. In text, and in a target, some of them can be values.
MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n", "none", "?", "-", "--", "."}
_MISSING = pa.array(MISSING)
_FOREIGN_DIGIT = re.compile(r"(?![0-9])\d|[！-～]")


@dataclass(frozen=True)
class RawColumn:
    """An unparsed column. Parsers work once on each of its distinct `texts`, and `to_rows` expands the result."""

    name: str
    cells: pa.ChunkedArray  # text, with null for an empty cell. Parquet's may have other types.
    lines: pd.Index  # where each row starts in the file
    decimal: str | None = None  # the decimal mark, if the file's format settles it
    shows_percent: bool = False  # whether a workbook shows these fractions as percentages
    has_formulas: bool = False  # whether a workbook stores no value for some cells, which then begin with =

    @property
    def is_string(self) -> bool:
        return self.cells.type in (pa.string(), pa.large_string())

    @property
    def is_text(self) -> bool:
        """Whether the cells are strings, or a dictionary of strings."""
        return getattr(self.cells.type, "value_type", self.cells.type) in (pa.string(), pa.large_string())

    @property
    def strings(self) -> pa.ChunkedArray:
        """Every cell as a string, untidied."""
        try:
            return self.cells.cast(pa.string())
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise ValueError(
                f"The column {self.name!r} has the type {self.cells.type}. Leave it out with --drop."
            ) from None

    @cached_property
    def distinct(self) -> tuple[Array, pa.Array]:
        """Each row's index among the distinct texts, and those texts, tidied, in order of appearance."""
        encoded = self.strings.dictionary_encode("encode").combine_chunks()
        texts = pc.ascii_trim(encoded.dictionary.fill_null(""), " ")
        is_untidy = pc.or_(pc.invert(pc.ascii_is_printable(texts)), pc.match_substring(texts, "  "))
        return encoded.indices.to_numpy(), _map_where(is_untidy, texts, tidy)

    @cached_property
    def texts(self) -> pd.Series:
        return pd.Series(self.distinct[1], dtype="str")

    @cached_property
    def present(self) -> pd.Series:
        """The `texts` that do not mark a missing value, with their digits and signs in ASCII."""
        texts = _map_where(pc.invert(pc.string_is_ascii(self.distinct[1])), self.distinct[1], _ascii_digits)
        is_mark, present = pc.is_in(pc.ascii_lower(texts), _MISSING), pd.Series(texts, dtype="str")
        return present[~np.asarray(is_mark)] if is_mark.true_count else present

    def count(self, texts: pd.Series) -> int:
        """Count the rows that hold one of these `texts`."""
        return int(np.bincount(self.distinct[0])[texts.index].sum())

    def to_rows(self, values: pd.Series) -> pd.Series:
        """Give each row the value of its text. `values` is indexed like `texts`, and what it lacks is missing."""
        rows = values.reindex(self.texts.index).array[self.distinct[0]]
        return pd.Series(rows, self.lines, name=self.name, copy=False)

    def locate(self, texts: pd.Series) -> str:
        """Say where the first of these `texts` is, as the start of an error's message."""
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
        """Empty the cells that hold one of `marks`, in any letter case. The mark -999 also matches -999.0."""
        if not marks:
            return self
        is_mark = self.texts.str.lower().isin([mark.lower() for mark in marks])
        if len(numbers := pd.to_numeric(pd.Series(marks), errors="coerce").dropna()):
            is_mark |= pd.to_numeric(self.texts.str.replace(",", "."), errors="coerce").isin(numbers)
        if not is_mark.any():
            return self
        return replace(self, cells=pc.if_else(self.to_rows(is_mark).to_numpy(), None, self.cells))


def _map_where(chosen: pa.Array, texts: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Apply `change` only to the `chosen` texts, since a call to Python is slow."""
    if not chosen.true_count:
        return texts
    changed = pa.array(map(change, texts.filter(chosen).to_pylist()), texts.type)
    return pc.replace_with_mask(texts, chosen, changed)


def _ascii_digits(text: str) -> str:
    return _FOREIGN_DIGIT.sub(
        lambda m: str(unicodedata.decimal(m[0], unicodedata.normalize("NFKC", m[0]))), text
    )
