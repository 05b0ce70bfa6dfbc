"""Which of a table's rows are for testing: a random fifth, the latest, whole groups, or another file's."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from boostlib.arrays import Array
from boostlib.datasets.dataset import Division, as_floats
from boostlib.datasets.splitting import hold_out_test
from boostlib.model_selection.copies import NATURAL, find_copies

MIN_GROUPS = 5


@dataclass(frozen=True)
class Design:
    """What a table cannot say about the rows that a model will meet. docs/tables.md describes each option."""

    keep: Sequence[str] = ()
    time: str | None = None
    group: str | None = None
    test: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        are_names = isinstance(self.keep, list | tuple) and all(isinstance(name, str) for name in self.keep)
        rules = {
            "keep": ("a list of column names", are_names),
            "time": ("a column's name in quotes", isinstance(self.time, str | None)),
            "group": ("a column's name in quotes", isinstance(self.group, str | None)),
            "test": ("a path", isinstance(self.test, str | os.PathLike | None)),
        }
        for name, (expected, holds) in rules.items():
            if not holds:
                raise ValueError(f"{name} must be {expected}, not {getattr(self, name)!r}.")
        if self.time is not None and self.group is not None:
            raise ValueError(
                "Give time or group, not both: time to predict later rows, or group to predict new groups."
            )

    @property
    def divider(self) -> str | None:
        """The column that divides the rows."""
        return self.group if self.time is None else self.time


class Parts(NamedTuple):
    train: Array
    test: Array
    division: Division | None
    notes: list[str]


def copy_groups(X: pd.DataFrame) -> tuple[Array, int]:
    """A number for each row, in the table's order, which it shares with its copies; and how many repeat by nature."""
    copies = find_copies(np.array([as_floats(column) for _, column in X.items()]).T)
    is_natural = copies == NATURAL
    return pd.factorize(np.where(is_natural, -1 - np.arange(len(X)), copies))[0], int(is_natural.sum())


def divide(
    X: pd.DataFrame, y: Array, is_regression: bool, design: Design, divider: pd.Series | None, n_own: int
) -> Parts:
    """Divide the rows. The first `n_own` are the table's, and any others the test file's."""
    kind = "copies" if divider is None else "group" if design.time is None else "time"
    # Rows that differ in their time are different events.
    copies, natural = copy_groups(
        X.assign(**{"": divider.array}) if divider is not None and kind == "time" else X
    )
    groups = copies if divider is None else _times(divider) if kind == "time" else _groups(divider, copies)
    if divider is not None and (count := len(np.unique(groups[:n_own]))) < MIN_GROUPS:
        raise ValueError(
            f"The column {divider.name!r} has {count} different values. To divide the rows it needs {MIN_GROUPS}."
        )
    if design.test:
        train, test, notes = _around_test_file(copies, y, n_own)
        notes += _overlap_notes(kind, groups[train], groups[test])
    else:
        labels = None if is_regression else pd.factorize(y)[0]
        train, test = hold_out_test(groups, labels, by_time=kind == "time")
        notes = [_how_drawn(kind, divider, groups, test)]
    if len(pd.unique(y[train])) < 2:
        raise ValueError("The training rows all have the same target, so there is nothing to learn.")
    if repeats := len(y) - 1 - copies.max():
        notes.append(f"Duplicate rows ({repeats:,}) stay on the side of their originals in every split.")
    if natural and divider is None:
        notes.append(
            f"Rows that repeat by nature ({natural:,}) lie on both sides. If they are copies, see --group."
        )
    if divider is None and not repeats:
        return Parts(train, test, None, notes)
    column = None if divider is None else str(divider.name)
    return Parts(train, test, Division(kind, column, groups[train], groups[test]), notes)


def _times(column: pd.Series) -> Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        raise ValueError(
            f"The column {column.name!r} holds text such as {column.dropna().iloc[0]!r}, which has no order "
            "in time. Give a column of dates or numbers."
        )
    if column.isna().any():
        raise ValueError(
            f"Line {column.index[column.isna()][0]} has no time in column {column.name!r}, so it is neither "
            "earlier nor later than the others. Fill it in, or remove the row."
        )
    return np.unique(as_floats(column), return_inverse=True)[1]


def _groups(column: pd.Series, copies: Array) -> Array:
    """A row without a group is one of its own. Groups that share a copy join, unless much of the table would."""
    codes = pd.factorize(column)[0]
    groups = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    size = groups.max() + copies.max() + 2
    links = coo_array((np.ones(len(groups)), (groups, groups.max() + 1 + copies)), (size, size))
    chains = pd.factorize(connected_components(links, directed=False)[1][groups])[0]
    return chains if np.bincount(chains).max() <= max(len(groups) / 10, np.bincount(groups).max()) else groups


def _around_test_file(copies: Array, y: Array, n_own: int) -> tuple[Array, Array, list[str]]:
    """The test file stays whole, so the training rows give up their copies of its rows."""
    rows = pd.MultiIndex.from_arrays([copies, y])
    is_copy = rows[:n_own].isin(rows[n_own:])
    if len(np.unique(copies[:n_own][~is_copy])) < MIN_GROUPS:
        raise ValueError("The test file repeats nearly all the training rows. It needs rows of its own.")
    notes = ["The test rows are those of the test file."]
    if is_copy.any():
        notes.append(f"Training rows left out because the test file repeats them: {is_copy.sum():,}.")
    return np.flatnonzero(~is_copy), np.arange(n_own, len(y)), notes


def _overlap_notes(kind: str, train: Array, test: Array) -> list[str]:
    if kind == "group" and (count := np.isin(test, train).sum()):
        return [f"Test rows whose group is among the training rows too: {count:,}."]
    if kind == "time" and (count := (test <= train.max()).sum()):
        return [f"Test rows that are no later than the last training row: {count:,}."]
    return []


def _how_drawn(kind: str, divider: pd.Series | None, groups: Array, test: Array) -> str:
    if divider is None:
        return (
            "The test rows are drawn at random, which flatters a model if rows follow in time or come in groups "
            "(see --time and --group)."
        )
    if kind == "time":
        start = str(divider.iloc[test].min()).removesuffix(" 00:00:00")
        return f"The test rows are the latest by {divider.name!r}, from {start} on."
    held, count = len(np.unique(groups[test])), len(np.unique(groups))
    return f"The test rows are {held:,} whole groups of the {count:,} that {divider.name!r} makes."
