"""Which spellings of a cell mean the same, and which mean nothing."""

import unicodedata
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from boostlib.spelling import tidy

# These mean "missing" among numbers and dates. `categories.py` judges them in text, and `labels.py` in a target.
MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n", "none", "?", "-", "--", "."}
REGIONS = {"eu", "emea", "apac", "europe", "asia"}  # beside these, NA is North America
_TYPOGRAPHY = str.maketrans("‘’“”‐–—", "''\"\"---")  # what word processors put in while one types


def tidy_all(texts: pa.Array) -> pa.Array:
    """`tidy`, called only for the texts that it might change."""
    texts = pc.ascii_trim(texts, " ")
    return _where(
        pc.or_(pc.invert(pc.ascii_is_printable(texts)), pc.match_substring(texts, "  ")), texts, tidy
    )


def fold(texts: pa.Array) -> pa.Array:
    """Spell "Yes", "YES" and "yes." alike, so that they are one category. Folding twice changes nothing more."""
    texts = _where(pc.invert(pc.string_is_ascii(texts)), texts, _fold_accented)
    return pc.ascii_rtrim(pc.ascii_lower(texts), ". ")


def _fold_accented(text: str) -> str:
    return tidy(unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY))


def _where(chosen: pa.Array, texts: pa.Array, change: Callable[[str], str]) -> pa.Array:
    if not chosen.true_count:
        return texts
    changed = pa.array(map(change, texts.filter(chosen).to_pylist()), texts.type)
    return pc.replace_with_mask(texts, chosen, changed)


def column_key(name: str) -> str:
    return tidy(name).casefold()


def is_missing(text: str) -> bool:
    return text.casefold() in MISSING
