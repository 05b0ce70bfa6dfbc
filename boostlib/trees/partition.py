"""What the grower returns: trees with empty leaves, and the leaf of every training row in each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.schema import Schema
from boostlib.runtime.compilation import kernel
from boostlib.runtime.reducer import Reducer
from boostlib.trees.constraints import Monotone
from boostlib.trees.packed import PackedTrees
from boostlib.trees.queue import Sample
from boostlib.trees.tree import Tree, leaf_values


@dataclass(eq=False)
class Partition:
    """One grown tree, each row's `leaf`, and the g, h, w and counts that it was grown on."""

    nodes: Array
    sets: Array
    columns: Schema | None
    leaf: Array
    g: Floats
    h: Floats | None
    w: Floats | None
    counts: Array | None
    reducer: Reducer
    known_totals: tuple[Floats, Floats] | None

    @property
    def size(self) -> int:
        return len(self.nodes)

    @cached_property
    def tree(self) -> Tree:
        return PackedTrees(
            self.nodes, np.zeros((self.size, 1)), np.array([self.size]), self.sets, self.columns
        )[0]

    @cached_property
    def weight(self) -> Floats:
        """Each row's weight in this tree, which is 0 outside its sample."""
        w = np.ones(len(self.leaf)) if self.w is None else self.w
        return w if self.counts is None else w * self.counts

    @property
    def totals(self) -> tuple[Floats, Floats]:
        """Each leaf's G and H, as (nodes, K) arrays: from the search, or added up again if those were imprecise."""
        return self.known_totals or (self.sums(self.g), self.sums(self.h))

    def sums(self, values: Floats | None) -> Floats:
        """The weighted sum of the values over each leaf's rows, as a (nodes, K) array. None stands for ones."""
        values = np.ones((len(self.leaf), 1)) if values is None else values.reshape(len(self.leaf), -1)
        sums = np.zeros((self.size, values.shape[1]))
        _sum_by_leaf(self.leaf, values, self.weight, sums)
        return self.reducer.add(sums)

    def members(self) -> Iterator[tuple[int, Array]]:
        """Yield each leaf with those of its rows that have a positive weight."""
        rows = np.flatnonzero(self.weight > 0)
        leaves = self.leaf[rows].astype(np.min_scalar_type(self.size))  # small integers sort quickly
        rows = rows[np.argsort(leaves, kind="stable")]
        for part in np.split(rows, np.flatnonzero(np.diff(self.leaf[rows])) + 1):
            yield int(self.leaf[part[0]]), part


class Partitions(NamedTuple):
    """The trees of one round, which divide the columns of g and h among them. Their nodes lie in one series.

    Most rounds need no more of them than these arrays, and then Python does nothing for each tree.
    """

    nodes: Array
    sizes: Array
    sets: Array
    sums: Floats  # (2, nodes, outputs): G and H from the search
    is_precise: list[bool]  # for each tree
    leaves: Array  # (trees, n)
    g: Floats
    h: Floats | None
    samples: Sequence[Sample]
    columns: Schema | None
    reducer: Reducer
    monotone: Monotone | None

    @staticmethod
    def join(parts: Sequence["Partitions"], g: Floats, h: Floats | None) -> "Partitions":
        """The trees that were grown apart, on the columns of g and h in turn."""
        nodes, sizes, sets, sums, is_precise, leaves, _, _, samples, _, _, monotones = zip(
            *parts, strict=True
        )
        return parts[0]._replace(
            nodes=np.concatenate(nodes),
            sizes=np.concatenate(sizes),
            sets=np.concatenate(sets),
            sums=np.concatenate(sums, axis=1),
            is_precise=list(chain(*is_precise)),
            leaves=np.concatenate(leaves),
            g=g,
            h=h,
            samples=list(chain(*samples)),
            monotone=monotones[0] and Monotone(*map(np.concatenate, zip(*monotones, strict=True))),
        )

    def each(self) -> Iterator[tuple[Partition, slice, slice]]:
        """Yield each tree, with its part of the nodes and its columns of the scores."""
        own, words, outputs = slice(0, 0), slice(0, 0), self.sums.shape[2]
        for t, size in enumerate(self.sizes.tolist()):
            own, scores = slice(own.stop, own.stop + size), slice(t * outputs, (t + 1) * outputs)
            nodes, (w, counts, _) = self.nodes[own], self.samples[t]
            if len(self.sets):
                words = slice(words.stop, words.stop + nodes["words"].sum())
            g, h = self.g, self.h
            if len(self.sizes) > 1:
                g, h = g[:, scores], None if h is None else h[:, scores]
            totals = (self.sums[0, own], self.sums[1, own]) if self.is_precise[t] else None
            rows = self.leaves[t], g, h, w, counts
            yield Partition(nodes, self.sets[words], self.columns, *rows, self.reducer, totals), own, scores

    @property
    def totals(self) -> tuple[Floats, Floats]:
        """Every leaf's G and H, as (nodes, outputs) arrays."""
        sums = self.sums
        if not all(self.is_precise):
            sums = np.concatenate([np.broadcast_arrays(*part.totals) for part, _, _ in self.each()], axis=1)
        return sums[0], sums[1]

    @property
    def extra_lam(self) -> Floats | float:
        """What each node's tree has added to λ."""
        extras = [sample.extra_lam for sample in self.samples]
        return np.repeat(extras, self.sizes)[:, None] if any(extras) else 0.0

    def bounded(self, weights: Floats) -> Floats:
        """Clip the leaves' Newton `weights` to the bounds of the monotone constraints, as the search did."""
        return weights.clip(self.monotone.lowest, self.monotone.highest) if self.monotone else weights

    def filled(self, values: Floats) -> PackedTrees:
        """The trees with `values` in their leaves, clipped where they would break a monotone constraint."""
        if self.monotone:
            values = self.monotone.in_order(self.nodes, self.sizes, values)
        return PackedTrees(
            self.nodes, leaf_values(self.nodes["left"], values), self.sizes, self.sets, self.columns
        )


@kernel
def _sum_by_leaf(leaf: Array, values: Floats, w: Floats, sums: Floats) -> None:
    """One thread adds the rows in their order, because sums of floats depend on it."""
    for i in range(len(leaf)):
        if w[i] > 0:
            for k in range(values.shape[1]):
                sums[leaf[i], k] += w[i] * values[i, k]
