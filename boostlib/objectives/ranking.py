"""The objective of a ranker, and the compiled pass over the pairs of each query. Chapter 10."""

from functools import cached_property

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.elementary import exp
from boostlib.formulas.ranking import (
    TOP,
    NdcgLoss,
    PairwiseLoss,
    discount,
    pair_derivatives,
    query_rescaling,
    score_rescaling,
)
from boostlib.objectives.classification import LogOdds
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import use_widest_vectors
from boostlib.runtime.loops import count_below
from boostlib.runtime.methods import inline
from boostlib.runtime.orders import QueryOrder
from boostlib.runtime.pointers import address_of
from boostlib.runtime.structs import Struct
from boostlib.runtime.sums import local_floats, total
from boostlib.runtime.threads import Team, Threads

ROW_WORK = 30  # a row's sorting and its pairs


class Pairwise(LogOdds):
    """Ranking. Only differences of scores matter, and a pair's loss belongs to no one leaf, so no step is tested."""

    def start(self, w: Floats | None) -> Floats:
        return np.zeros(1)

    def derivatives(self, F: Floats) -> tuple[Floats, Floats]:
        return self._pairs(F)

    @cached_property
    def _pairs(self) -> "PairPass":
        return (NdcgPass if isinstance(self.loss, NdcgLoss) else PairPass)(self.loss, self.y, self.threads)

    def _safe_step(self, F: Floats) -> float:
        return np.inf


class PairPass(Struct):
    """Every row's g and h. One thread does the whole of a query, so no sum depends on the number of threads."""

    team: Team
    order: QueryOrder
    by_score: bool
    by_query: bool
    merits: Floats
    discounts: Floats  # by place in a query
    falls: Floats  # for each thread, by place in a query: exp(F) over that of the row above
    F: Floats
    g: Floats
    h: Floats

    pair_worth = inline(PairwiseLoss.pair_worth)

    def __init__(self, loss: PairwiseLoss, y: Array, threads: Threads) -> None:
        self.threads, self.team = threads, threads.team(ROW_WORK * len(y))
        self.by_score, self.by_query, self.merits = loss.by_score, loss.by_query, loss.merits(y)
        self.order = QueryOrder(loss.query)
        self.discounts = discount(1 + np.arange(self.order.longest))
        self.falls = np.empty((self.team.size, self.order.longest + 16))  # no two threads share a cache line
        self.g, self.h = np.empty(len(y)), np.empty(len(y))

    def __call__(self, F: Floats) -> tuple[Floats, Floats]:
        self.F = F[:, 0]
        self.threads.wake(self.team)
        self._run()
        return self.g[:, None], self.h[:, None]

    @kernel
    def _run(self) -> None:
        self.team.run(address_of(self._fill), ROW_WORK * len(self.g))

    def _fill(self, thread: int) -> None:
        """Do the queries that begin in the thread's stretches."""
        starts = self.order.starts
        for stretch in self.team.stretches(thread):
            places = self.team.rows(stretch, len(self.g))
            query = count_below(starts, 0, len(starts), places.start)
            while starts[query] < places.stop:
                rows, scores = self.order.sort(query, self.F)
                pull = self.add_pairs(rows, scores, self.falls[thread])
                if self.by_query:
                    u = query_rescaling(2 * pull)
                    for row in rows:
                        self.g[row] *= u
                        self.h[row] *= u
                query += 1

    def add_pairs(self, rows: Array, F: Floats, falls: Floats) -> float:
        """Walk down one query's sorted rows, pair each row b with the top rows a above it, and return Σcq."""
        use_widest_vectors()
        for b in range(1, len(rows)):
            falls[b] = exp(F[b] - F[b - 1])
        rescales = self.by_score and F[0] != F[len(F) - 1]
        # odds[a] = exp(F[b] − F[a]), which cannot overflow
        merits, odds = local_floats(TOP), local_floats(TOP)
        g_a, h_a, pulls = local_floats(TOP), local_floats(TOP), local_floats(TOP)  # sums over b
        g_b, h_b = local_floats(TOP), local_floats(TOP)  # the terms of row b
        for b, row in enumerate(rows):
            merit = self.merits[row]
            for a in range(min(b, TOP)):
                odds[a] *= falls[b]
                is_right = merits[a] > merit
                q, curvature = pair_derivatives(1.0 if is_right else odds[a], odds[a] if is_right else 1.0)
                c = self.pair_worth(merits[a] - merit, self.discounts[a] - self.discounts[b])
                c *= score_rescaling(F[a] - F[b]) if rescales else 1.0
                g_b[a], h_b[a] = c * q if is_right else -c * q, c * curvature
                g_a[a] -= g_b[a]
                h_a[a] += h_b[a]
                pulls[a] += c * q
            self.g[row], self.h[row] = total(g_b), total(h_b)
            if b < TOP:
                merits[b], odds[b] = merit, 1.0
        for a in range(min(len(rows), TOP)):
            self.g[rows[a]] += g_a[a]
            self.h[rows[a]] += h_a[a]
        return total(pulls)


class NdcgPass(PairPass):
    pair_worth = inline(NdcgLoss.pair_worth)
