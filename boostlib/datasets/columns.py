"""What a column of text means: numbers, dates or categories. An ambiguous column is refused, not guessed."""

import re

import numpy as np
import pandas as pd

MAX_CATEGORIES = 50
# In a feature, these mean "missing" only among numbers and dates. `labels.py` judges them in a target.
_MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n", "none", "?", "-", "--", "."}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d\S*)?")
_DECORATED_NUMBER = re.compile(r"\W{0,3}\d[\d .,:/'-]*\D{0,11}(\d{4})?")  # $12, (12.5), 12 kg, 31 Jan 2024


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}([{thousands} ]\d{{3}})+"
    return re.compile(rf"[-+−]?(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("−", "-", ", "), ",": str.maketrans("−,", "-.", ". ")}


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def _values(column: pd.Series) -> list[str]:
    return [text for text in column.unique() if not is_missing(text)]


def _numbers(texts: list[str], decimal: str) -> dict[str, float]:
    """The value of every text that is a number when `decimal` is the decimal mark."""
    pattern, translation = _NUMBER[decimal], _TO_PYTHON[decimal]
    return {text: float(text.translate(translation)) for text in texts if pattern.fullmatch(text)}


def locate(column: pd.Series, text: str) -> str:
    return f"Line {column.index[column == text][0]} has {text!r} in column {column.name!r}"


def decimal_mark(table: pd.DataFrame, separator: str) -> str:
    """Return the decimal mark that the table's numbers show, or raise if it matters and they do not."""
    votes = {".": 0, ",": 0}
    doubts = []
    for _, column in table.items():
        texts = _values(column)
        point, comma = _numbers(texts, "."), _numbers(texts, ",")
        if 2 * len(point | comma) > len(texts):
            votes["."] += len(point.keys() - comma.keys())
            votes[","] += len(comma.keys() - point.keys())
            # Nobody writes a thousand as 1.000 in a comma-separated file.
            unclear = (
                t for t in point if point[t] != comma.get(t, point[t]) and (separator != "," or "," in t)
            )
            doubts += [(column, text) for text in unclear]
    if doubts and not any(votes.values()):
        raise ValueError(
            f"{locate(*doubts[0])}, where the mark could be decimal or separate thousands. "
            "Give the decimal mark with --decimal . or --decimal ,"
        )
    return "," if votes[","] > votes["."] else "."


def missing_marks(table: pd.DataFrame, decimal: str) -> set[str]:
    """The marks that stand for a missing value in the table's columns of numbers."""
    marks: set[str] = set()
    for _, column in table.items():
        texts = _values(column)
        if texts and all(map(_NUMBER[decimal].fullmatch, texts)):
            marks.update(filter(is_missing, column.unique()))
    return marks


def as_numbers(column: pd.Series, decimal: str) -> pd.Series | None:
    """Return the column as floats, with dates in days since 1970, or None if it holds categories."""
    texts = _values(column)
    remedy = "use --text to read the column as categories, or --drop to leave it out."
    values, kind = _numbers(texts, decimal), f"numbers with {decimal!r} as the decimal mark"
    if dates := [text for text in texts if _ISO_DATE.fullmatch(text)]:
        moments = pd.Series(
            pd.to_datetime(dates, format="ISO8601", utc=True, errors="coerce"), dates
        ).dropna()
        values, kind = ((moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_dict(), "dates"

    strays = [text for text in texts if not np.isfinite(values.get(text, np.nan))]
    if not strays and (texts or not column.any()):
        return column.map(values).astype(float)
    if column.isin(values).sum() > column.isin(strays).sum():
        raise ValueError(f"{locate(column, strays[0])}, among {kind}. Correct the cell, {remedy}")
    decorated = [text for text in strays if _DECORATED_NUMBER.fullmatch(text)]
    if len(decorated) + len(values) > max(len(texts) / 2, min(20, len(column) / 2)):
        raise ValueError(
            f"{locate(column, (decorated or strays)[0])}, which is neither a plain number such as "
            f"-12{decimal}5 nor a date such as 2024-01-31. Rewrite the column, {remedy}"
        )
    return None


def fold(column: pd.Series) -> pd.Series:
    """Spell "Yes", "YES" and "yes." alike, so that they are one category."""
    return column.str.normalize("NFKC").str.casefold().str.removesuffix(".")


def as_indicators(column: pd.Series) -> pd.DataFrame:
    """One 0/1 column for each of the commonest values, by name. A value that occurs once can teach nothing."""
    counts = column[column != ""].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    common = sorted(counts.index[counts > 1][:MAX_CATEGORIES])
    return pd.DataFrame({f"{column.name} = {text}": column == text for text in common}, index=column.index)
