"""Learning to rank from pairs of rows within a query. Chapter 10."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from boostlib.arrays import Array, Floats, Real
from boostlib.formulas.elementary import exp, log, sigmoid

TOP = 32  # as in XGBoost, a pair counts when one of its rows is among the query's first 32


def pair_derivatives(F_better: Real, F_worse: Real) -> tuple[Real, Real]:
    """For L = ln(1 + exp(F_worse − F_better)): the pull q = σ(F_worse − F_better), and 2q(1 − q).

    The better row's gradient is −q and the worse row's +q. The second derivative is doubled, because both
    rows move at once.
    """
    q = sigmoid(F_worse - F_better)
    return q, 2 * q * sigmoid(F_better - F_worse)


def rank_within(query: Array, F: Floats) -> tuple[Array, Array]:
    """The rows by query and falling score, and the rank in its query, from 0, of each row in that order."""
    order = np.lexsort((-F, query))
    return order, np.arange(len(F)) - np.searchsorted(query[order], query[order])


@dataclass(frozen=True)
class PairwiseLoss:
    """RankNet's loss over the pairs of each query, with XGBoost's two rescalings.

    `query` numbers each row's query from 0. `by_score` weakens pairs whose scores are far apart, and
    `by_query` weakens queries that have many pairs.
    """

    query: Array
    by_score: bool = True
    by_query: bool = True

    def derivatives(self, y: Array, F: Floats) -> tuple[Floats, Floats]:
        n, query = len(y), self.query
        order, rank = rank_within(query, F)
        scores_differ = np.bincount(query[order], F[order] != F[order[np.arange(n) - rank]]) > 0
        worth = self.pair_worth(y, F)
        g, h, pull = np.zeros(n), np.zeros(n), np.zeros(len(scores_differ))
        for top in range(min(TOP, rank.max())):
            later = np.flatnonzero(rank > top)
            a, b = order[later - rank[later] + top], order[later]
            better, worse = np.where(y[a] > y[b], (a, b), (b, a))[:, y[a] != y[b]]
            q, curvature = pair_derivatives(F[better], F[worse])
            rescaled = self.by_score & scores_differ[query[better]]
            c = worth(better, worse) / np.where(rescaled, np.abs(F[better] - F[worse]) + 0.01, 1.0)
            g += np.bincount(worse, c * q, n) - np.bincount(better, c * q, n)
            h += np.bincount(worse, c * curvature, n) + np.bincount(better, c * curvature, n)
            pull += np.bincount(query[better], 2 * c * q, len(pull))
        if not self.by_query:
            return g, h
        # log₂(1 + S)/S. Dividing by (1 + S) − 1 cancels the rounding of 1 + S when S is tiny.
        grown = np.maximum(1 + pull, np.nextafter(1, 2))
        scale = (log(grown) / log(2) / (grown - 1))[query]
        return g * scale, h * scale

    def pair_worth(self, y: Array, F: Floats) -> Callable[[Array, Array], Real]:
        """The weight of the pairs of a better and a worse row. RankNet weighs all alike."""
        return lambda better, worse: 1.0


class NdcgLoss(PairwiseLoss):
    """LambdaMART's loss: a pair weighs as much as NDCG would change if its two rows swapped ranks."""

    def pair_worth(self, y: Array, F: Floats) -> Callable[[Array, Array], Real]:
        """|ΔNDCG| = (2^y_better − 2^y_worse)·|discount_better − discount_worse|/best, the best DCG of 32 rows."""
        gain = exp(y * log(2)) - 1
        order, rank = rank_within(self.query, y)
        discounts = log(2) / log(np.arange(rank.max() + 1) + 2)
        best = np.bincount(self.query[order], gain[order] * discounts[rank] * (rank < TOP))
        scaled_gain = gain / np.where(best > 0, best, 1.0)[self.query]
        discount = np.empty(len(y))
        discount[rank_within(self.query, F)[0]] = discounts[rank]
        return lambda better, worse: (
            (scaled_gain[better] - scaled_gain[worse]) * np.abs(discount[better] - discount[worse])
        )
