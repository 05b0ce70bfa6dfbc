"""What a column means: numbers, booleans, dates, times or categories. An ambiguous one is refused, not guessed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boostlib.parsing import amounts, dates
from boostlib.parsing.cells import MISSING, RawColumn
from boostlib.spelling import tidy

_FEW = 20
_MAX_UNITS = 5
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_MEASURE = r"\d[., ]|[$€£¥%]|\d(?!st|nd|rd|th)[a-z]{2}$"
# How an amount, a time or a date begins: with a digit, perhaps after signs, a currency, a weekday or a month.
_NUMERAL_START = re.compile(
    rf"(?i)\W*(?:[a-z]{{1,3}}\W+|{dates.WEEKDAY})?(?:{dates.MONTH}\W*|[a-z]{{1,3}})?\d"
)
_MISSING_REMEDY = "name it in --missing if it marks a missing value"


@dataclass(frozen=True)
class Reading:
    """How a column was read: all that is needed to read another file's in the same way."""

    kind: str  # numbers, booleans, dates, times or categories
    decimal: str | None = None  # None if no number has a mark
    unit: str = ""
    order: str | None = None  # of day, month and year. None if the spelling settles it.
    exact: bool = False  # whether categories keep their spelling
    na_is_value: bool = False
    has_thousands: bool = False  # whether points separate thousands, which pandas misreads
    has_zone: bool | None = None  # whether dates name a zone. None in UTC, which matches either.
    shows_percent: bool = False  # whether a workbook showed these fractions as percentages

    def __post_init__(self) -> None:
        choices = {
            "kind": ("numbers", "booleans", "dates", "times", "categories"),
            "decimal": (None, ".", ","),
            "unit": (str(self.unit),),
            "order": (None, *dates.ORDERS),
            "exact": (False, True),
            "na_is_value": (False, True),
            "has_thousands": (False, True),
            "has_zone": (None, False, True),
            "shows_percent": (False, True),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"A column's reading cannot have the {name} {getattr(self, name)!r}.")

    def __str__(self) -> str:
        details = {
            f" in {self.unit}": self.unit,
            " with decimal commas": self.decimal == ",",
            f", {_ORDER_NAMES.get(self.order or '')}": self.order,
            " as spelt": self.exact,
        }
        return self.kind + "".join(text for text, applies in details.items() if applies)


Typed = tuple[pd.Series, Reading]


@dataclass(frozen=True)
class ColumnReader:
    """Reads the columns of one file. The options settle what a column's own cells leave open."""

    columns: Sequence[RawColumn]  # those that can show the file's decimal mark
    separator: str | None
    decimal: str | None = None
    order: str | None = None
    is_for_target: bool = False  # which is no column of codes, and cannot be left out

    def infer(self, column: RawColumn) -> Typed:
        """Read a column as the kind that all its values are. Refuse one in which only most of them are."""
        column.refuse_formulas()
        values, reading = self._infer(column)
        has_zone = dates.has_zone(column) if reading.kind == "dates" else None
        shows_percent = column.shows_percent and not reading.unit
        return values, replace(reading, has_zone=has_zone, shows_percent=shows_percent)

    def _infer(self, column: RawColumn) -> Typed:
        are_days = _could_be_days(column) and len(column.present) in map(
            len, dates.moments(column.present).values()
        )
        if are_days and (typed := self._infer_moments(column)):
            return typed
        typed = _without_judgement(column, lambda: column.decimal or self._likely_decimal(None))
        if typed and not self._is_odd_one_out(column, typed[1].decimal):
            return typed
        texts, typed = column.present, None
        if texts.empty:
            return self.read(column, Reading("categories" if _is_none(column) else "numbers"))
        first = pa.array(texts)[:200].to_pylist()
        if len(texts) <= _FEW and {*map(str.lower, first)} <= {"true", "false"}:
            return self.read(column, Reading("booleans"))
        if any(map(_NUMERAL_START.match, first)):
            typed = self._infer_numbers(column) or self._infer_moments(column)
        return typed or self.read(column, Reading("categories", na_is_value=has_na_as_value(column)))

    def read(self, column: RawColumn, reading: Reading) -> Typed:
        """Read a column as the given kind, however few its rows."""
        column.refuse_formulas()
        if reading.kind == "categories":
            return categories(column, reading.exact, reading.na_is_value), reading
        # A workbook stores 45% as 0.45, and its export to CSV writes 45%.
        if reading.unit == "%" and column.shows_percent:
            return (100 * self.read(column, replace(reading, unit=""))[0]).round(12), reading
        if reading.shows_percent and column.present.str.endswith(("%", "%)")).any():
            return self.read(column, Reading("numbers", reading.decimal, "%"))[0] / 100, reading
        if reading.kind == "dates" and {reading.has_zone, dates.has_zone(column)} == {True, False}:
            raise ValueError(
                f"The dates in column {column.name!r} have {'no' if reading.has_zone else 'a'} time zone, but in "
                f"training they had {'one. Add it, as in 09:30+09:00' if reading.has_zone else 'none. Remove it'}."
            )
        typed = _without_judgement(column, lambda: column.decimal or self._likely_decimal(reading.decimal))
        if typed and typed[1].kind == reading.kind and reading.unit != "%":  # 0.5 could be 50%
            return typed[0], reading
        if reading.kind == "numbers":
            values, _ = self._numbers(column, reading.unit, reading.decimal)
        elif reading.kind == "dates":
            values, _ = self._dates(column, dates.moments(column.present), reading.order)
        else:
            values = (_booleans if reading.kind == "booleans" else dates.times)(column.present)
        return _complete(column, values, reading, f"or {_MISSING_REMEDY}.")

    def _is_odd_one_out(self, column: RawColumn, decimal: str | None) -> bool:
        """Tell whether a column has decimal commas where others have points, so that 1,2 may be a list."""
        if decimal != "," or self.decimal or self.separator == ";":
            return False
        return "." in self._first_decimals

    @property
    def _remedy(self) -> str:
        if self.is_for_target:
            return "or use --text if each value is a class."
        return "use --text to read the column as categories, or --drop to leave it out."

    def _inferred(self, column: RawColumn, values: pd.Series, reading: Reading) -> Typed:
        return _complete(column, values, reading, f"{_MISSING_REMEDY}, {self._remedy}")

    def _infer_numbers(self, column: RawColumn) -> Typed | None:
        texts, units = column.present, amounts.units(column.present)
        if not units:
            return None
        unit = units.most_common(1)[0][0]
        if unit.replace(" ", "").isalnum() and (
            _has_few_values(column) or (len(units) > 1 and not _are_measures(texts))
        ):
            return None  # 36 months, 1st and 12B
        numbers = amounts.with_units(texts, [unit])
        strays = texts.drop(numbers.index)
        if not _is_most(column, numbers):
            is_mixed = 1 < len(units) <= _MAX_UNITS and _is_most(column, amounts.with_units(texts, units))
            if is_mixed and _are_measures(texts) and not _has_few_values(column):
                raise ValueError(
                    f"{column.locate(strays)}, among amounts in other units. Convert them, {self._remedy}"
                )
            return None
        if strays.empty and _are_long_codes(numbers):
            return None
        if len(strays) and not unit and _are_categories(column, numbers, strays, not self.is_for_target):
            return None
        values, decimal = self._numbers(column, unit, None)
        if not unit and self._is_odd_one_out(column, decimal):
            if len(texts) <= len(column.lines) / 2:
                return None
            raise ValueError(
                f"{column.locate(texts[texts.str.contains(',')])}, but other columns have decimal points. "
                f"Give --decimal , if it is a number, {self._remedy}"
            )
        has_thousands = decimal == "," and not unit and bool(texts.str.contains(".", regex=False).any())
        return self._inferred(column, values, Reading("numbers", decimal, unit, has_thousands=has_thousands))

    def _infer_moments(self, column: RawColumn) -> Typed | None:
        if _is_most(column, values := dates.times(column.present)):
            return self._inferred(column, values, Reading("times"))
        readings = dates.moments(column.present)
        if not _is_most(column, max(readings.values(), key=len)):
            return None
        if _has_few_values(column) and not self.order and len(_best(readings)) > 1:
            return None
        values, order = self._dates(column, readings, None)
        return self._inferred(column, values, Reading("dates", order=order))

    def _numbers(self, column: RawColumn, unit: str, earlier: str | None) -> tuple[pd.Series, str | None]:
        """The values of the texts that are numbers, and their decimal mark."""
        texts = column.present
        fits = {mark: amounts.with_decimal(texts, mark, unit) for mark in ".,"}
        marked = fits["."][fits["."].str.contains("[.,]")]
        decimal: str | None = max(fits, key=lambda mark: len(fits[mark]))
        if len(fits["."]) == len(fits[","]):
            decimal = self._settle(column, marked, unit, earlier) if len(marked) else None
        return amounts.amounts(fits[decimal or "."], decimal or ".", unit), decimal

    def _settle(self, column: RawColumn, marked: pd.Series, unit: str, earlier: str | None) -> str:
        """The decimal mark of a column such as 1,234 and 5,678."""
        if not column.is_text:  # Arrow has spelt these numbers
            return "."
        if decimal := column.decimal or self.decimal or self._first_decimal or self._any_decimal or earlier:
            return decimal
        has_commas = marked.str.contains(",").any()
        if has_commas and unit in ("$", "£"):  # a price has no tenths of a cent
            return "."
        if not has_commas and self._likely_decimal(None):
            return "."
        raise ValueError(
            f"{column.locate(marked)}, where the mark could be decimal or separate thousands. "
            "Give the decimal mark with --decimal . or --decimal ,"
        )

    def _likely_decimal(self, earlier: str | None) -> str | None:
        """Nobody writes a thousand as 1.000 in a comma-separated file."""
        usual = "." if self.separator in (",", " ", None) else None
        return self.decimal or self._first_decimal or earlier or usual

    @cached_property
    def _first_decimals(self) -> set[str | None]:
        texts = filter(_is_text, self.columns)
        return {amounts.shown_decimal(amounts.first_texts(column.cells)) for column in texts} - {None}

    @property
    def _first_decimal(self) -> str | None:
        return _only(self._first_decimals)

    @cached_property
    def _any_decimal(self) -> str | None:
        texts = filter(_is_text, self.columns)
        return _only({amounts.shown_decimal(column.present.tolist()) for column in texts} - {None})

    def _dates(
        self, column: RawColumn, readings: dict[str, pd.Series], earlier: str | None
    ) -> tuple[pd.Series, str | None]:
        """The values of the texts that are dates, and their order of day, month and year."""
        if all(values.equals(readings["ymd"]) for values in readings.values()):
            return readings["ymd"], None
        best = _best(readings)
        order = self.order or earlier
        if order is None and len(best) > 1:
            one, other = (readings[name] for name in best[:2])
            doubtful = column.present[one.index[one != other.reindex(one.index)]]
            raise ValueError(
                f"{column.locate(doubtful)}, which could be a date with the "
                f"{' or the '.join(_ORDER_NAMES[name] for name in best)}. "
                f"Give the order with {' or '.join(f'--dates {name}' for name in best)}."
            )
        values = readings[order or best[0]]
        if not self.order and len(values) < len(readings[best[0]]) == len(column.present):
            raise ValueError(
                f"{column.locate(column.present.drop(values.index))}, but the model's dates had the "
                f"{_ORDER_NAMES[str(order)]}. If this file has the {_ORDER_NAMES[best[0]]}, give --dates {best[0]}."
            )
        if len(values) and np.ptp(values.dt.year) > 90 and not column.present.str.contains(r"\d{4}").any():
            raise ValueError(
                f"{column.locate(column.present[[values.idxmax()]])}, whose century is in doubt. "
                f"Write the years in full, {self._remedy}"
            )
        is_settled = sum(len(other) == len(values) for other in readings.values()) == 1
        return values, order or (best[0] if is_settled else None)


def _only(marks: set[str | None]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None


def _could_be_days(column: RawColumn) -> bool:
    """Tell whether the first number looks like 20240131, 31012024 or 01.2024."""
    texts = (str(cell.as_py()).strip().removesuffix(".0") for cell in column.cells[:1000] if cell.is_valid)
    return bool(dates.AS_NUMBER.fullmatch(next((text for text in texts if text.lower() not in MISSING), "")))


def _without_judgement(column: RawColumn, decimal: Callable[[], str | None]) -> Typed | None:
    """Read plain numbers, and the types that a Parquet file states."""
    cells, kind, types = column.cells, column.cells.type, pa.types
    if _is_text(column) and (moments := dates.iso_moments(cells)) is not None:
        values, reading = moments, Reading("dates")
    elif _is_text(column):
        if (plain := amounts.plain_numbers(cells, decimal)) is None or np.isnan(plain[0]).all():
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


def _complete(column: RawColumn, values: pd.Series, reading: Reading, remedy: str) -> Typed:
    """Give the rows their values, unless a text has none."""
    if len(values) < len(column.present):
        raise ValueError(
            f"{column.locate(column.present.drop(values.index))}, among {reading}. Correct the cell, {remedy}"
        )
    return _narrow(column.spread(values)), reading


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


def _booleans(texts: pd.Series) -> pd.Series:
    meanings = {"true": True, "yes": True, "false": False, "no": False}
    return pd.Series([meanings.get(text.lower()) for text in texts.tolist()], texts.index, "boolean").dropna()


def _best(readings: dict[str, pd.Series]) -> list[str]:
    """The orders in which most texts are dates, less those that give the same dates as an earlier one."""
    most, best = max(map(len, readings.values())), list[str]()
    for order, values in readings.items():
        if len(values) == most and not any(values.equals(readings[other]) for other in best):
            best.append(order)
    return best


def _is_text(column: RawColumn) -> bool:
    return pa.types.is_string(column.cells.type) or pa.types.is_large_string(column.cells.type)


def _is_most(column: RawColumn, texts: pd.Series) -> bool:
    """Tell whether the texts fill most rows, or are most of many values."""
    if len(texts) > max(len(column.present) / 2, _FEW):
        return True
    return len(texts) > 0 and 2 * column.count(texts) > column.count(column.present)


def _is_none(column: RawColumn) -> bool:
    """Tell whether a column of missing marks has one that is a value in text."""
    return bool(column.texts.str.lower().isin(["none", "-"]).any())


def _has_few_values(column: RawColumn) -> bool:
    return len(column.present) <= min(_FEW, len(column.lines) / 2)


def _are_measures(texts: pd.Series) -> bool:
    """Tell 12 kg, 1.5k and €12 from codes such as 12B."""
    return bool(texts.iloc[:200].str.contains(_MEASURE).mean() > 0.25)


def _are_categories(column: RawColumn, numbers: pd.Series, strays: pd.Series, allow_codes: bool) -> bool:
    return are_bands(numbers, strays) or (allow_codes and are_codes(column, numbers, strays))


def _are_long_codes(numbers: pd.Series) -> bool:
    """Tell whether the texts are digits, more of them than a float can hold."""
    return bool(numbers.str.isdecimal().all() and numbers.str.len().max() > 15)


REGIONS = {"eu", "emea", "apac", "europe", "asia"}  # beside these, NA is North America
_MAX_GRADES = 30
# None, Nat and - are often values, so in text they never mark a missing one.
_MISSING_TEXT = {mark.removesuffix(".") for mark in MISSING} - {"none", "nat", "-", "--"}
_CODE = r"[A-Z][A-Z\d ./_-]*\d[A-Z\d.]*"
_WHOLE_CODE = rf"(?:{_CODE}|[A-Za-z][\w./-]*\d[\w./-]*|\d+[A-JLN-Za-f]|\d+[A-Z/_-][\w/-]*\d|\d+(?:, ?\d\d?)+)"
_BAND = r"(?i)[<>≤≥]=? ?\d+|\d+ ?(?:\+|plus|(?:or |and )?(?:more|over|less|fewer|older))|\d+ ?(?:-|–|to) ?\d+"


def categories(column: RawColumn, exact: bool, na_is_value: bool) -> pd.Series:
    """Each spelling is a category. They are sorted, unless the file declares their order."""
    places, texts = column.distinct
    keys = texts if exact else pc.ascii_rtrim(pc.ascii_lower(texts), ". ")
    marks = {""} if exact else _MISSING_TEXT - ({"na"} if na_is_value else set())
    encoded = pc.if_else(pc.is_in(keys, pa.array(marks)), None, texts).dictionary_encode()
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


def has_na_as_value(column: RawColumn) -> bool:
    """Tell whether NA is in the company of regions, or of codes such as DE and FR."""
    if not pc.equal(pc.ascii_lower(column.distinct[1]), "na").true_count:
        return False
    others = column.present.str.lower()
    pairs = others.str.fullmatch("[a-z]{2}")
    return bool(others.isin(REGIONS).any() or (pairs.sum() > 1 and pairs.mean() > 0.75))


def are_bands(numbers: pd.Series, strays: pd.Series) -> bool:
    """Tell whether the texts are counts, some of which are given as 3+ or 5-9."""
    return bool(numbers.str.isdecimal().all() and strays.str.fullmatch(_BAND).all())


def are_codes(column: RawColumn, numbers: pd.Series, strays: pd.Series) -> bool:
    """Tell whether a column that is mostly numbers holds tickets, diagnoses or grades, and no measurements."""
    if strays.str.fullmatch(r"(?i)#.*[!?#]|[-+]?inf(?:inity)?").any():
        return False
    whole = numbers.str.fullmatch(r"\d+(?:,\d)?").all()
    if whole and len(numbers) + len(strays) <= _MAX_GRADES:  # so few lose nothing as categories
        return column.count(strays) > 1
    # 12 kg, 12k and ca. 12 are numbers badly written.
    codes = strays.str.fullmatch(_WHOLE_CODE if whole else _CODE).sum()
    is_serial = whole and numbers.str.len().nunique() == 1  # otherwise one odd cell is more likely a slip
    return bool(2 * codes >= len(strays) and (column.count(strays) > 1 or is_serial))
