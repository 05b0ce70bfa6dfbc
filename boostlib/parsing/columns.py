"""Parsing a column as numbers, booleans, dates, times or categories. An ambiguous one is refused, not guessed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boostlib.parsing import amounts, dates
from boostlib.parsing.cells import MISSING, RawColumn
from boostlib.spelling import tidy

REGIONS = {"eu", "emea", "apac", "europe", "asia"}  # beside these, NA is North America
_FEW = 20
_MAX_UNITS = 5
_MAX_GRADES = 30
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
# None, Nat and - are often values, so in text they never mark a missing one.
_MISSING_TEXT = {mark.removesuffix(".") for mark in MISSING} - {"none", "nat", "-", "--"}
_MISSING_REMEDY = "name it in --missing if it marks a missing value"
_MEASURE = r"\d[., ]|[$€£¥%]|\d(?!st|nd|rd|th)[a-z]{2}$"  # 12 kg, 1.5k and €12, but not 12B
_CODE = r"[A-Z][A-Z\d ./_-]*\d[A-Z\d.]*"
_WHOLE_CODE = rf"(?:{_CODE}|[A-Za-z][\w./-]*\d[\w./-]*|\d+[A-JLN-Za-f]|\d+[A-Z/_-][\w/-]*\d|\d+(?:, ?\d\d?)+)"
_BAND = r"(?i)[<>≤≥]=? ?\d+|\d+ ?(?:\+|plus|(?:or |and )?(?:more|over|less|fewer|older))|\d+ ?(?:-|–|to) ?\d+"
# How an amount, a time or a date begins: with a digit, perhaps after signs, a currency, a weekday or a month.
_NUMERAL_START = re.compile(
    rf"(?i)\W*(?:[a-z]{{1,3}}\W+|{dates.WEEKDAY})?(?:{dates.MONTH}\W*|[a-z]{{1,3}})?\d"
)


@dataclass(frozen=True)
class Reading:
    """How a column was parsed: all that is needed to parse another file's column in the same way."""

    kind: str  # numbers, booleans, dates, times or categories
    decimal: str | None = None  # the decimal mark, or None if no number has one
    unit: str = ""
    order: str | None = None  # of day, month and year. None if the spelling settles it.
    exact: bool = False  # whether marks such as NA are categories too, as with --text
    na_is_value: bool = False  # whether NA is a category, as among regions
    has_thousands: bool = False  # whether points separate thousands, which pandas misreads
    has_zone: bool | None = None  # whether dates name a zone. None in UTC, which matches either.
    shows_percent: bool = False  # whether a workbook showed these fractions as percentages

    def __post_init__(self) -> None:
        choices = {
            "kind": ("numbers", "booleans", "dates", "times", "categories"),
            "decimal": (None, ".", ","),
            "unit": (str(self.unit),),
            "order": (None, *dates.ORDERS),
            "has_zone": (None, False, True),
        }
        for name, value in vars(self).items():
            if value not in choices.get(name, (False, True)):
                raise ValueError(f"A column's reading cannot have the {name} {value!r}.")

    def __str__(self) -> str:
        details = {
            f" in {self.unit}": self.unit,
            " with decimal commas": self.decimal == ",",
            f", {dates.ORDERS.get(self.order or '')}": self.order,
            " as spelt": self.exact,
        }
        return self.kind + "".join(text for text, applies in details.items() if applies)


Parsed = tuple[pd.Series, Reading]


@dataclass(frozen=True)
class ColumnParser:
    """Parses the columns of one file. The user's `decimal` and `order` settle what a column leaves open."""

    columns: Sequence[RawColumn]  # those that may show the file's decimal mark
    separator: str | None
    decimal: str | None = None
    order: str | None = None  # of day, month and year
    is_for_target: bool = False  # a target is never taken for codes, and cannot be dropped

    def infer(self, column: RawColumn) -> Parsed:
        """Parse a column as the kind that all its values are. Refuse one in which only most of them are."""
        column.refuse_formulas()
        values, reading = self._infer(column)
        has_zone = dates.has_zone(column) if reading.kind == "dates" else None
        shows_percent = column.shows_percent and not reading.unit
        return values, replace(reading, has_zone=has_zone, shows_percent=shows_percent)

    def parse(self, column: RawColumn, reading: Reading) -> pd.Series:
        """Parse a column as `reading` says, even if its few rows would suggest another kind."""
        column.refuse_formulas()
        if reading.kind == "categories":
            return _categories(column, reading)
        # A workbook stores 45% as 0.45, and its export to CSV writes 45%.
        if reading.unit == "%" and column.shows_percent:
            return (100 * self.parse(column, replace(reading, unit=""))).round(12)
        if reading.shows_percent and column.present.str.endswith(("%", "%)")).any():
            return self.parse(column, Reading("numbers", reading.decimal, "%")) / 100
        if reading.kind == "dates" and {reading.has_zone, dates.has_zone(column)} == {True, False}:
            raise ValueError(
                f"The dates in column {column.name!r} have {'no' if reading.has_zone else 'a'} time zone, but in "
                f"training they had {'one. Add it, as in 09:30+09:00' if reading.has_zone else 'none. Remove it'}."
            )
        plain = self._parse_plain(column, reading.decimal)
        if plain and plain[1].kind == reading.kind and reading.unit != "%":  # 0.5 could be 50%
            return plain[0]
        if reading.kind == "numbers":
            values, _ = self._numbers(column, reading.unit, reading.decimal)
        elif reading.kind == "dates":
            values, _ = self._dates(column, dates.parse_dates(column.present), reading.order)
        elif reading.kind == "times":
            values = dates.parse_times(column.present)
        else:
            values = column.present.str.lower().map(_BOOLEANS).dropna().astype("boolean")
        return _all_rows(column, values, reading, f"or {_MISSING_REMEDY}.")[0]

    def _infer(self, column: RawColumn) -> Parsed:
        if dates.are_dates_in_digits(column) and (parsed := self._infer_dates_or_times(column)):
            return parsed
        parsed = self._parse_plain(column, None)
        if parsed and not self._has_odd_commas(parsed[1].decimal):
            return parsed
        first = pa.array(column.present)[:200].to_pylist()
        if not first:  # every cell marks a missing value, but in text None and - are values
            reading = Reading(
                "categories" if column.texts.str.lower().isin(["none", "-"]).any() else "numbers"
            )
        elif len(first) <= _FEW and {*map(str.lower, first)} <= {"true", "false"}:
            reading = Reading("booleans")
        elif any(map(_NUMERAL_START.match, first)) and (
            parsed := self._infer_numbers(column) or self._infer_dates_or_times(column)
        ):
            return parsed
        else:
            reading = Reading("categories", na_is_value=_is_na_a_value(column))
        return self.parse(column, reading), reading

    def _parse_plain(self, column: RawColumn, trained_decimal: str | None) -> Parsed | None:
        """The fast path: plain numbers, ISO dates, and the types that a Parquet file states. Otherwise None."""
        cells, kind, types = column.cells, column.cells.type, pa.types
        if column.is_string and (moments := dates.parse_iso(cells)) is not None:
            values, reading = moments, Reading("dates")
        elif column.is_string:
            plain = amounts.parse_plain(
                cells, lambda: column.decimal or self._likely_decimal(trained_decimal)
            )
            if plain is None or np.isnan(plain[0]).all():
                return None
            values, reading = plain[0], Reading("numbers", plain[1])
        elif types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
            values, reading = cells.cast(pa.float64(), safe=False).to_numpy(), Reading("numbers")
            if (np.abs(values) >= (np.inf if types.is_floating(kind) else 2**53)).any():
                return None
        elif types.is_timestamp(kind) or types.is_date(kind):
            values, reading = pc.cast(cells, pa.timestamp("us"), safe=False).to_numpy(), Reading("dates")
        elif types.is_duration(kind):
            values, reading = pc.cast(cells, pa.duration("us"), safe=False).to_numpy(), Reading("times")
        else:
            return None
        writable = np.require(values, requirements="W")
        return _narrow(pd.Series(writable, column.lines, name=column.name, copy=False)), reading

    @property
    def _remedy(self) -> str:
        if self.is_for_target:
            return "or use --text if each value is a class."
        return "use --text to read the column as categories, or --drop to leave it out."

    def _infer_numbers(self, column: RawColumn) -> Parsed | None:
        texts, units = column.present, amounts.count_units(column.present)
        if not units:
            return None
        unit = units.most_common(1)[0][0]
        are_measures = len(units) > 1 and texts.iloc[:200].str.contains(_MEASURE).mean() > 0.25
        if unit.replace(" ", "").isalnum() and (
            _has_few_values(column) or (len(units) > 1 and not are_measures)
        ):
            return None  # 36 months, 1st and 12B are categories
        numbers = amounts.matching(texts, [unit])
        strays = texts.drop(numbers.index)
        if not _is_most(column, numbers):
            is_mixed = are_measures and len(units) <= _MAX_UNITS and not _has_few_values(column)
            if is_mixed and _is_most(column, amounts.matching(texts, units)):
                raise ValueError(
                    f"{column.locate(strays)}, among amounts in other units. Convert them, {self._remedy}"
                )
            return None
        if strays.empty and numbers.str.isdecimal().all() and numbers.str.len().max() > 15:
            return None  # codes with more digits than a float holds
        if len(strays) and not unit and self._are_codes(column, numbers, strays):
            return None
        values, decimal = self._numbers(column, unit, None)
        if not unit and self._has_odd_commas(decimal):
            if len(texts) <= len(column.lines) / 2:
                return None
            raise ValueError(
                f"{column.locate(texts[texts.str.contains(',')])}, but other columns have decimal points. "
                f"Give --decimal , if it is a number, {self._remedy}"
            )
        has_thousands = decimal == "," and not unit and bool(texts.str.contains(".", regex=False).any())
        reading = Reading("numbers", decimal, unit, has_thousands=has_thousands)
        return _all_rows(column, values, reading, f"{_MISSING_REMEDY}, {self._remedy}")

    def _are_codes(self, column: RawColumn, numbers: pd.Series, strays: pd.Series) -> bool:
        """Tell whether `numbers` with some other texts, the `strays`, are codes rather than measurements."""
        if numbers.str.isdecimal().all() and strays.str.fullmatch(_BAND).all():  # counts beside 3+ or 5-9
            return True
        if self.is_for_target or strays.str.fullmatch(r"(?i)#.*[!?#]|[-+]?inf(?:inity)?").any():
            return False
        whole = numbers.str.fullmatch(r"\d+(?:,\d)?").all()
        if whole and len(numbers) + len(strays) <= _MAX_GRADES:  # so few lose nothing as categories
            return column.count(strays) > 1
        # Tickets and diagnoses match these patterns. 12 kg, 12k and ca. 12 are numbers badly written.
        codes = strays.str.fullmatch(_WHOLE_CODE if whole else _CODE).sum()
        is_serial = whole and numbers.str.len().nunique() == 1  # otherwise one odd cell is more likely a slip
        return bool(2 * codes >= len(strays) and (column.count(strays) > 1 or is_serial))

    def _numbers(self, column: RawColumn, unit: str, trained: str | None) -> tuple[pd.Series, str | None]:
        """Return the values of the texts that are amounts in `unit`, and their decimal mark."""
        fits = {mark: amounts.matching(column.present, [unit], mark) for mark in ".,"}
        marked = fits["."][fits["."].str.contains("[.,]")]
        decimal: str | None = max(fits, key=lambda mark: len(fits[mark]))
        if len(fits["."]) == len(fits[","]):
            decimal = self._settle_decimal(column, marked, unit, trained) if len(marked) else None
        return amounts.parse(fits[decimal or "."], decimal or ".", unit), decimal

    def _settle_decimal(self, column: RawColumn, marked: pd.Series, unit: str, trained: str | None) -> str:
        """Choose the decimal mark of a column whose `marked` texts, such as 1,234 and 5,678, allow both."""
        if not column.is_text:  # Arrow has written these numbers out
            return "."
        known = (
            column.decimal or self.decimal or _only(self._decimals_at_top) or _only(self._decimals_anywhere)
        )
        if decimal := known or trained:
            return decimal
        # A price has no tenths of a cent, so the comma in $1,250 separates thousands.
        if unit in ("$", "£") if marked.str.contains(",").any() else self._likely_decimal(None):
            return "."
        raise ValueError(
            f"{column.locate(marked)}, where the mark could be decimal or separate thousands. "
            "Give the decimal mark with --decimal . or --decimal ,"
        )

    def _likely_decimal(self, trained: str | None) -> str | None:
        usual = "." if self.separator in (",", " ", None) else None  # 1.000 is no thousand in such a file
        return self.decimal or _only(self._decimals_at_top) or trained or usual

    def _has_odd_commas(self, decimal: str | None) -> bool:
        """Tell whether a column has decimal commas where others have points, so that 1,2 may be a list."""
        return decimal == "," and not self.decimal and self.separator != ";" and "." in self._decimals_at_top

    @cached_property
    def _decimals_at_top(self) -> set[str | None]:
        """The decimal marks that the first rows of the file's columns show."""
        return {amounts.shown_decimal(amounts.first_texts(c.cells)) for c in self.columns if c.is_string} - {
            None
        }

    @cached_property
    def _decimals_anywhere(self) -> set[str | None]:
        return {amounts.shown_decimal(c.present.tolist()) for c in self.columns if c.is_string} - {None}

    def _infer_dates_or_times(self, column: RawColumn) -> Parsed | None:
        remedy = f"{_MISSING_REMEDY}, {self._remedy}"
        if _is_most(column, values := dates.parse_times(column.present)):
            return _all_rows(column, values, Reading("times"), remedy)
        by_order = dates.parse_dates(column.present)
        if not _is_most(column, max(by_order.values(), key=len)):
            return None
        if _has_few_values(column) and not self.order and len(_best_orders(by_order)) > 1:
            return None
        values, order = self._dates(column, by_order, None)
        return _all_rows(column, values, Reading("dates", order=order), remedy)

    def _dates(
        self, column: RawColumn, by_order: dict[str, pd.Series], trained: str | None
    ) -> tuple[pd.Series, str | None]:
        """Choose an order of day, month and year. Return the dates in it, and the order if it matters."""
        if all(values.equals(by_order["ymd"]) for values in by_order.values()):
            return by_order["ymd"], None
        best, order = _best_orders(by_order), self.order or trained
        if order is None and len(best) > 1:
            one, other = (by_order[name] for name in best[:2])
            ambiguous = column.present[one.index[one != other.reindex(one.index)]]
            raise ValueError(
                f"{column.locate(ambiguous)}, which could be a date with the "
                f"{' or the '.join(dates.ORDERS[name] for name in best)}. "
                f"Give the order with {' or '.join(f'--dates {name}' for name in best)}."
            )
        values = by_order[order or best[0]]
        if not self.order and len(values) < len(by_order[best[0]]) == len(column.present):
            raise ValueError(
                f"{column.locate(column.present.drop(values.index))}, but the model's dates had the "
                f"{dates.ORDERS[str(order)]}. If this file has the {dates.ORDERS[best[0]]}, give --dates {best[0]}."
            )
        if len(values) and np.ptp(values.dt.year) > 90 and not column.present.str.contains(r"\d{4}").any():
            raise ValueError(
                f"{column.locate(column.present[[values.idxmax()]])}, whose century is in doubt. "
                f"Write the years in full, {self._remedy}"
            )
        is_settled = sum(len(other) == len(values) for other in by_order.values()) == 1
        return values, order or (best[0] if is_settled else None)


def _all_rows(column: RawColumn, values: pd.Series, reading: Reading, remedy: str) -> Parsed:
    """Give each row the value of its text. Refuse a text that has none in `values`."""
    if len(values) < len(column.present):
        raise ValueError(
            f"{column.locate(column.present.drop(values.index))}, among {reading}. Correct the cell, {remedy}"
        )
    return _narrow(column.to_rows(values)), reading


def _narrow(values: pd.Series) -> pd.Series:
    """Give whole numbers and booleans NumPy's types, if none is missing."""
    if values.dtype == "boolean" and not values.hasnans:
        return values.astype(bool)
    if values.dtype == float and len(values) and values.iloc[0] % 1 == 0:
        with np.errstate(invalid="ignore"):  # NaN has no integer
            whole = values.to_numpy().astype(np.int64)
        if (whole == values.to_numpy()).all() and -(2**53) < whole.min() <= whole.max() < 2**53:
            return pd.Series(whole, values.index, name=values.name, copy=False)
    return values


def _categories(column: RawColumn, reading: Reading) -> pd.Series:
    """Make each spelling a category. They are sorted, unless the file declares their order."""
    places, texts = column.distinct
    folded = texts if reading.exact else pc.ascii_rtrim(pc.ascii_lower(texts), ". ")
    marks = {""} if reading.exact else _MISSING_TEXT - ({"na"} if reading.na_is_value else set())
    encoded = pc.if_else(pc.is_in(folded, pa.array(marks)), None, texts).dictionary_encode()
    order = np.asarray(pc.sort_indices(encoded.dictionary))
    ranks = np.full(len(order) + 1, -1, np.int32)  # the last is for a missing value
    ranks[order] = np.arange(len(order))
    codes = ranks[np.asarray(encoded.indices.fill_null(-1))].take(places)
    values = pd.Categorical.from_codes(codes, pd.Index(encoded.dictionary.take(order), "str"), validate=False)
    if getattr(column.cells.type, "ordered", False) and column.cells.num_chunks:
        levels = column.cells.unify_dictionaries().chunk(0).dictionary.cast(pa.string()).to_pylist()
        kept = (level for level in dict.fromkeys(map(tidy, levels)) if level.lower() not in marks)
        values = values.set_categories(list(kept), ordered=True)
    return pd.Series(values, column.lines, name=column.name, copy=False)


def _is_na_a_value(column: RawColumn) -> bool:
    """Tell whether the column holds NA beside regions, or beside codes such as DE and FR."""
    if not pc.equal(pc.ascii_lower(column.distinct[1]), "na").true_count:
        return False
    others = column.present.str.lower()
    pairs = others.str.fullmatch("[a-z]{2}")
    return bool(others.isin(REGIONS).any() or (pairs.sum() > 1 and pairs.mean() > 0.75))


def _best_orders(by_order: dict[str, pd.Series]) -> list[str]:
    """The orders in which the most texts are dates. Of two that give the same dates, only the first counts."""
    most, best = max(map(len, by_order.values())), list[str]()
    for order, values in by_order.items():
        if len(values) == most and not any(values.equals(by_order[other]) for other in best):
            best.append(order)
    return best


def _only(marks: set[str | None]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None


def _is_most(column: RawColumn, texts: pd.Series) -> bool:
    """Tell whether `texts` fill most of the column's rows, or are most of its many distinct values."""
    if len(texts) > max(len(column.present) / 2, _FEW):
        return True
    return len(texts) > 0 and 2 * column.count(texts) > column.count(column.present)


def _has_few_values(column: RawColumn) -> bool:
    return len(column.present) <= min(_FEW, len(column.lines) / 2)
