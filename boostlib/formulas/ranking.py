"""Learning to rank: judging the order of a query's rows, and learning from its pairs. Chapter 10."""

from dataclasses import dataclass

import numpy as np

from boostlib.arrays import Array, Floats, Real
from boostlib.formulas.averages import weighted_mean
from boostlib.formulas.elementary import exp, log
from boostlib.runtime.compilation import jitable, kernel
from boostlib.runtime.orders import QueryOrder
from boostlib.runtime.structs import Struct

TOP = 32  # as in XGBoost, a pair counts when one of its rows is among the query's first 32
_LN2 = float(log(2.0))


def gain(y: Real) -> Real:
    """2ʸ − 1, for the relevance y."""
    return exp(y * _LN2) - 1


def discount(position: Real) -> Real:
    """1/log₂(t + 1), for the position t from 1."""
    return _LN2 / log(position + 1)


class _ShareOfBest(Struct):
    """A metric of the scores F: what each query's order earns, as a fraction of what its ideal order would, averaged.

    A query with nothing relevant scores 1. The rows of a query share one weight.
    """

    order: QueryOrder
    F: Floats
    earnings: Floats

    def __init__(self, y: Array, w: Floats, query: Array) -> None:
        self.order = QueryOrder(query)
        self.weights = np.bincount(query, w) / np.bincount(query)
        self.best = self._earnings_of(y)

    def __call__(self, F: Floats) -> float:
        shares = np.divide(self._earnings_of(F), self.best, out=np.ones_like(self.best), where=self.best > 0)
        return weighted_mean(shares, self.weights)

    def earned(self, rows: Array, scores: Floats) -> float:
        raise NotImplementedError

    def _earnings_of(self, F: Array) -> Floats:
        if F.shape != self.order.rows.shape:
            raise ValueError(
                f"There are {len(self.order.rows)} rows, but the scores have the shape {F.shape}."
            )
        self.F, self.earnings = np.ascontiguousarray(F, np.float64), np.empty(self.order.count)
        self._fill()
        return self.earnings

    @kernel
    def _fill(self) -> None:
        for query in range(len(self.earnings)):
            rows, scores = self.order.sort(query, self.F)
            self.earnings[query] = self.earned(rows, scores)


@jitable
def _tie(first: int, rows: Array, scores: Floats, values: Floats) -> tuple[int, float]:
    """Where the equal scores that begin at the place `first` end, and the sum of their rows' values."""
    stop, total = first + 1, values[rows[first]]
    while stop < len(rows) and scores[stop] == scores[first]:
        stop, total = stop + 1, total + values[rows[stop]]
    return stop, total


class Ndcg(_ShareOfBest):
    """Normalised discounted cumulative gain over each query's `top` rows. Call it with the scores."""

    gains: Floats
    discounts: Floats

    def __init__(self, y: Array, w: Floats, query: Array, top: float = np.inf) -> None:
        self.gains = gain(y)
        self.discounts = discount(1 + np.arange(min(top, np.bincount(query).max())))
        super().__init__(y, w, query)

    def earned(self, rows: Array, scores: Floats) -> float:
        """The DCG of one query's sorted rows. Tied rows share their gains, which gives the mean over their orders."""
        dcg, first, top = 0.0, 0, min(len(rows), len(self.discounts))
        while first < top:
            stop, gains = _tie(first, rows, scores, self.gains)
            for place in range(first, min(stop, top)):
                dcg += gains / (stop - first) * self.discounts[place]
            first = stop
        return dcg


class MeanAveragePrecision(_ShareOfBest):
    """Mean average precision over each query's `top` rows, of which those with y > 0 are relevant."""

    relevant: Floats
    top: int

    def __init__(self, y: Array, w: Floats, query: Array, top: float = np.inf) -> None:
        self.relevant, self.top = 1.0 * (y > 0), int(min(top, len(y)))
        super().__init__(y, w, query)

    def earned(self, rows: Array, scores: Floats) -> float:
        """The sum of the precisions at one query's relevant rows, averaged over the orders of tied rows."""
        precisions, above, first, top = 0.0, 0.0, 0, min(len(rows), self.top)
        while first < top:
            stop, found = _tie(first, rows, scores, self.relevant)
            for place in range(first, min(stop, top)):
                # If this row is relevant, the hits are itself, those above its tie, and a fraction of the tie's.
                hits = 1 + above + (place - first) * (found - 1) / max(stop - first - 1, 1)
                precisions += found / (stop - first) * hits / (place + 1)
            first, above = stop, above + found
        return precisions


@jitable
def pair_derivatives(better: Real, worse: Real) -> tuple[Real, Real]:
    """For L = ln(1 + exp(F_worse − F_better)): the pull q = σ(F_worse − F_better), and 2q(1 − q).

    It takes the two rows' exp(F), in any common unit. The better row's gradient is −q and the worse row's +q.
    The second derivative is doubled, because both rows move at once.
    """
    share = 1 / (better + worse)
    q = worse * share
    return q, 2 * q * (better * share)


@jitable
def score_rescaling(gap: Real) -> Real:
    """c = 1/(gap + 0.01), for a pair whose scores are `gap` apart."""
    return 1 / (gap + 0.01)


@jitable
def query_rescaling(S: float) -> float:
    """u = log₂(1 + S)/S. Dividing by (1 + S) − 1 cancels the rounding of 1 + S when S is tiny."""
    grown = 1 + max(S, 2.0**-52)
    return log(grown) / _LN2 / (grown - 1)


@dataclass(frozen=True)
class PairwiseLoss:
    """RankNet's loss over the pairs of each query, with XGBoost's two rescalings. `objectives/ranking.py` adds it up.

    `query` numbers each row's query from 0. `by_score` weakens pairs whose scores are far apart, and
    `by_query` weakens queries that have many pairs.
    """

    query: Array
    by_score: bool = True
    by_query: bool = True

    def merits(self, y: Array) -> Floats:
        """What makes one row of a query better than another."""
        return 1.0 * y

    def pair_worth(self, merit_gap: Real, discount_gap: Real) -> Real:
        """The weight of a pair whose merits and discounts are so far apart. Equal rows form no pair."""
        return 1.0 if merit_gap else 0.0


class NdcgLoss(PairwiseLoss):
    """LambdaMART's loss: a pair weighs as much as NDCG would change if its two rows swapped ranks."""

    def merits(self, y: Array) -> Floats:
        """Each row's gain, as a fraction of the best DCG of its query's top 32."""
        ndcg = Ndcg(y, np.ones(len(y)), self.query, TOP)
        return ndcg.gains / np.where(ndcg.best > 0, ndcg.best, 1.0)[self.query]

    def pair_worth(self, merit_gap: Real, discount_gap: Real) -> Real:
        return abs(merit_gap * discount_gap)
