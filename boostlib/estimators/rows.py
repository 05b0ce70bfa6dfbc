"""The sets of rows that a booster's `fit` takes, and their base margins."""

from typing import Any, NamedTuple

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.boosting.models import Sum
from boostlib.estimators import inputs
from boostlib.estimators.inputs import Data


class Given(NamedTuple):
    """A set of rows as the user passed it."""

    X: Any
    y: Any
    sample_weight: Any = None
    base_margin: Any = None
    qid: Any = None
    group: Any = None  # the sizes of a ranker's queries
    groups: Any = None
    decides: bool = False  # whether early stopping must judge by these rows, as by X_val


class Rows(NamedTuple):
    """Checked rows, and the (n, K) scores that they start from if the user gave any."""

    data: Data
    margin: Floats | None

    @classmethod
    def of(cls, data: Data, given: Given) -> "Rows":
        """`data`, which was read from `given`, with the margins of the rows that it kept."""
        if given.base_margin is None:
            return cls(data, None)
        return cls(
            data, read_margin(given.base_margin, inputs.read_weights(given.sample_weight, len(given.y)) > 0)
        )

    def part(self, shares: Floats) -> "Rows":
        """That share of each row's weight."""
        kept = np.flatnonzero(shares)
        return Rows(self.data.scaled(shares).take(kept), None if self.margin is None else self.margin[kept])


def read_margin(base_margin: Any, is_kept: Array) -> Floats:
    """The margins of the kept rows, with a column for each score. Those of the other rows may be anything."""
    margin, n = np.ma.asarray(base_margin), len(is_kept)
    if margin.ndim not in (1, 2) or len(margin) != n:
        raise ValueError(
            f"base_margin must have an entry for each of {n} rows, not the shape {margin.shape}."
        )
    values = margin[is_kept].ravel()
    numbers = inputs.read_numbers(inputs.read_column(values, len(values), "base_margin"), "base_margin")
    return numbers.reshape(is_kept.sum(), -1)


def held_out_sets(eval_set: Any, X_val: Any = None, y_val: Any = None, **lists: Any) -> list[Given]:
    """Each (X, y) pair of `eval_set`, and then (X_val, y_val), with its entry in each of the further lists.

    The lists go by their names in `fit`.
    """
    pairs = [] if eval_set is None else eval_set
    if not isinstance(pairs, list | tuple) or not all(
        isinstance(p, list | tuple) and len(p) == 2 for p in pairs
    ):
        raise ValueError("eval_set must be a list of (X, y) pairs, such as [(X_val, y_val)].")
    if (X_val is None) != (y_val is None):
        raise ValueError("Give both X_val and y_val, or neither.")
    columns: dict[str, Any] = {}
    if X_val is not None:
        columns["decides"] = [False] * len(pairs) + [True]
        pairs = [*pairs, (X_val, y_val)]
    for name, entries in lists.items():
        if entries is None:
            continue
        if not (isinstance(entries, list | tuple) and len(entries) == len(pairs)):
            raise ValueError(
                f"{name} must be a list with one entry for each of the {len(pairs)} pairs of eval_set."
            )
        columns[name.removesuffix("_eval_set").removeprefix("eval_")] = entries
    return [Given(*pair, **{name: c[i] for name, c in columns.items()}) for i, pair in enumerate(pairs)]


def starting_scores(model: Sum, base_margin: Any, n: int) -> Floats:
    """The (n, K) scores of some rows to predict, before any round."""
    return model.initial_or(None if base_margin is None else read_margin(base_margin, np.ones(n, bool)), n)
