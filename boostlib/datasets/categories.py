"""Text as categories, and telling codes that are mostly digits from numbers with a stray among them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boostlib.datasets.cells import MISSING, Column
from boostlib.spelling import tidy

REGIONS = {"eu", "emea", "apac", "europe", "asia"}  # beside these, NA is North America
_MAX_GRADES = 30
# None, Nat and - are often values, so in text they never mark a missing one.
_MISSING_TEXT = {mark.removesuffix(".") for mark in MISSING} - {"none", "nat", "-", "--"}
_CODE = r"[A-Z][A-Z\d ./_-]*\d[A-Z\d.]*"
_WHOLE_CODE = rf"(?:{_CODE}|[A-Za-z][\w./-]*\d[\w./-]*|\d+[A-JLN-Za-f]|\d+[A-Z/_-][\w/-]*\d|\d+(?:, ?\d\d?)+)"
_BAND = r"(?i)[<>≤≥]=? ?\d+|\d+ ?(?:\+|plus|(?:or |and )?(?:more|over|less|fewer|older))|\d+ ?(?:-|–|to) ?\d+"


def categories(column: Column, exact: bool, na_is_value: bool) -> pd.Series:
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


def has_na_as_value(column: Column) -> bool:
    """Tell whether NA is in the company of regions, or of codes such as DE and FR."""
    if not pc.equal(pc.ascii_lower(column.distinct[1]), "na").true_count:
        return False
    others = column.present.str.lower()
    pairs = others.str.fullmatch("[a-z]{2}")
    return bool(others.isin(REGIONS).any() or (pairs.sum() > 1 and pairs.mean() > 0.75))


def are_bands(numbers: pd.Series, strays: pd.Series) -> bool:
    """Tell whether the texts are counts, some of which are given as 3+ or 5-9."""
    return bool(numbers.str.isdecimal().all() and strays.str.fullmatch(_BAND).all())


def are_codes(column: Column, numbers: pd.Series, strays: pd.Series) -> bool:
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
