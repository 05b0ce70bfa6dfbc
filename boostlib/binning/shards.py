"""Bins that several machines share, each of which holds a *shard* of the rows. Chapter 12."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.cuts import DETAIL, choose_cuts, sketch
from boostlib.binning.mapper import BinMapper, Bins, bin_limit
from boostlib.binning.matrix import DenseMatrix, bin_dense
from boostlib.binning.sketch import Summary
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Threads

Sketch = tuple[Summary | None, bool]  # of a column's present values, and whether any are missing


def bin_shard(X: Array, w: Floats | None, max_bin: int, threads: Threads, reducer: Reducer) -> DenseMatrix:
    """The machines merge their sketches to agree on the cuts, and then on the greatest value in each bin."""
    weights = np.ones(len(X)) if w is None else w

    def summarise(j: int) -> Sketch:
        values = X[:, j].astype(np.float64)
        present = ~np.isnan(values)
        if not present.any():
            return None, True
        return sketch(values[present], weights[present], max_bin).prune(DETAIL * max_bin), not present.all()

    mapper = _mapper(reducer.combine(threads.map(summarise, range(X.shape[1])), _merge), max_bin)
    matrix, highest = bin_dense(X, mapper, threads), np.full(len(mapper.high), np.nan)

    def find_highest(feature: int) -> None:
        values = X[:, mapper.columns[feature]].astype(np.float64)
        np.fmax.at(highest[mapper.first_slot[feature] :], matrix.table[feature], values)

    threads.map(find_highest, range(len(mapper.columns)))
    mapper.high = reducer.combine(highest, np.fmax).copy()
    return matrix


def _merge(first: list[Sketch], second: list[Sketch]) -> list[Sketch]:
    return [
        (a.merge(b) if a and b else a or b, a_missing or b_missing)
        for (a, a_missing), (b, b_missing) in zip(first, second, strict=True)
    ]


def _mapper(sketches: list[Sketch], max_bin: int) -> BinMapper:
    """For now, a bin reaches up to just below the next."""
    columns, lows, default = [], [], []
    for j, (summary, has_missing) in enumerate(sketches):
        if summary and len(summary.values) + has_missing > 1:
            limit = max_bin if len(summary.values) <= max_bin else bin_limit(max_bin, has_missing)
            columns.append(j)
            lows.append(choose_cuts(summary, limit))
            default.append(np.searchsorted(lows[-1], summary.values[summary.weight.argmax()], "right") - 1)
    low = np.concatenate([[], *lows])
    sizes = np.array([len(cuts) for cuts in lows], np.int64)
    missing = np.array([sketches[j][1] for j in columns], bool)
    high = np.nextafter(np.roll(low, -1), -np.inf)
    return BinMapper(Bins(np.array(columns), sizes, missing, np.array(default), low, high))
