"""An additive model as trees: each looks up the effect of one feature, by halving its bins."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.mapper import BinMapper
from boostlib.binning.schema import Schema
from boostlib.formulas.splits import split_gain, threshold_between
from boostlib.trees.structure import ALL_PRESENT
from boostlib.trees.tree import Tree

LEAVES = 256  # more categories share them, because each split holds a bit for every category


def lookup_trees(mapper: BinMapper, effects: Floats, covers: Floats, columns: Schema) -> list[Tree]:
    """Trees that add effects[slot] to the rows of each slot. A slot's cover is the H of its rows."""
    trees = []
    for feature in range(len(mapper.columns)):
        slots = slice(mapper.first_slot[feature], mapper.first_slot[feature + 1])
        values, cover = effects[slots], covers[slots]
        if mapper.is_category[feature] and len(cover) > LEAVES:
            tables = [_rounded(values, k) for k in range(values.shape[1])]
        else:
            tables = [(np.arange(len(cover)), values)]
        for leaf_of_bin, table in tables:
            lookup = _Lookup(mapper, feature, leaf_of_bin, table, cover)
            trees.append(lookup.tree(columns))
    return trees


def _rounded(values: Floats, k: int) -> tuple[Array, Floats]:
    """Group the bins by their k-th effect. Returns each bin's group, and the values with that effect alone."""
    low, high = values[:, k].min(), values[:, k].max()
    level = np.rint((values[:, k] - low) / ((high - low) or 1.0) * (LEAVES - 1))
    return level.astype(np.int64), values * (np.arange(values.shape[1]) == k)


class _Lookup:
    """The leaves of one tree, from left to right. Missing values, and unseen categories, go to the leaf `home`."""

    def __init__(self, mapper: BinMapper, feature: int, group: Array, values: Floats, cover: Floats) -> None:
        slots = slice(mapper.first_slot[feature], mapper.first_slot[feature + 1] - 1)
        self.low, self.high = mapper.low[slots], mapper.high[slots]
        self.column = mapper.columns[feature]
        self.is_category = mapper.is_category[feature]
        if cover[-1] == 0:  # SHAP values need rows in every leaf, so borrow the leaf of the closest effect
            group = np.append(group[:-1], group[((values[:-1] - values[-1]) ** 2).sum(axis=1).argmin()])
        if self.is_category:  # a set goes left, and cannot hold the missing values
            group = np.where(group == group[-1], group.max() + 1, group)
        leaf = np.unique(group, return_inverse=True)[1]
        self.leaf_of_bin, self.home = leaf[:-1], leaf[-1]
        self.H = np.bincount(leaf, cover)
        self.G = np.column_stack([np.bincount(leaf, cover * column) for column in values.T])

    def tree(self, columns: Schema) -> Tree:
        spans = [(0, len(self.H))]
        for first, stop in spans:  # the list grows level by level
            if stop - first > 1:
                spans += [(first, (first + stop) // 2), ((first + stop) // 2, stop)]
        first, stop = np.array(spans).T
        middle, is_split = (first + stop) // 2, stop - first > 1
        splits = np.flatnonzero(is_split)
        left = np.where(is_split, 2 * np.cumsum(is_split) - 1, -1)

        G, H = self.G[first], self.H[first]
        gain, threshold = np.zeros((2, len(spans)))
        for node in splits[::-1]:
            a, b = left[node], left[node] + 1
            G[node], H[node] = G[a] + G[b], H[a] + H[b]
            gain[node] = sum(split_gain(G[a, k], H[a], G[b, k], H[b]) for k in range(G.shape[1]))
            threshold[node] = self._threshold(middle[node])
        return Tree(
            feature=np.where(is_split, self.column, -1),
            threshold=threshold,
            left=left,
            missing_left=is_split & (self.home < middle),
            value=np.where(is_split[:, None], 0.0, G / H[:, None]),
            cover=H,
            strength=np.sqrt(np.maximum(gain, 0)),
            columns=columns,
            **(self._sets(first, middle) if self.is_category and len(splits) else {}),
        )

    def _threshold(self, leaf: int) -> float:
        """What parts that leaf from the one before."""
        if self.is_category:
            return 0.0
        return threshold_between(self.high[leaf - 1], self.low[leaf]) if leaf < len(self.low) else ALL_PRESENT

    def _sets(self, first: Array, middle: Array) -> dict[str, Array]:
        words = []
        for start, stop in zip(first, middle, strict=True):
            codes = self.low[(start <= self.leaf_of_bin) & (self.leaf_of_bin < stop)].astype(np.int64)
            words.append(np.zeros(codes.max(initial=-1) // 64 + 1, np.int64))
            np.bitwise_or.at(words[-1], codes >> 6, 1 << (codes & 63))
        return {"sets": np.concatenate(words), "set_starts": np.cumsum([0, *map(len, words)])}
