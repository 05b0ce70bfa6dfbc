"""One set of bins for several machines, each of which holds a *shard* of the rows. Chapter 12."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.distinct import batches, distinct_values
from boostlib.binning.mapper import BYTE, GROUPS, BinMapper, Bins, bin_limit
from boostlib.binning.matrix import DenseMatrix, bin_dense
from boostlib.binning.sketch import DETAIL, QuantileSummary, choose_cuts
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Threads

Sketch = tuple[QuantileSummary | None, bool]  # of a column's present values, and whether any are missing


class Groups(NamedTuple):
    """One column's part of a `Distinct`."""

    low: Floats
    high: Floats
    weight: Floats
    has_missing: bool


def bin_shard(
    X: Array,
    w: Floats | None,
    max_bin: int,
    threads: Threads,
    reducer: Reducer,
    categorical: Sequence[int] = (),
) -> DenseMatrix:
    """Bin this machine's X. The machines merge their sketches to agree on the cuts, and then on each bin's maximum."""
    n, d = X.shape
    limits = np.where(np.isin(np.arange(d), categorical), 2**16, max_bin)  # every category gets a bin

    def summarise(columns: Array) -> list[Groups]:
        most = GROUPS * np.maximum(limits[columns], BYTE)
        found = distinct_values(X, columns, w, float(n if w is None else w.sum()), most)
        return [
            Groups(found.low[a:b], found.high[a:b], found.weight[a:b], missing > 0)
            for (a, b), missing in zip(pairwise(found.starts), found.missing, strict=True)
        ]

    groups = list(chain.from_iterable(threads.map(summarise, batches(X, np.arange(d), threads))))
    sketches = reducer.combine(list(map(_sketch, groups, limits)), _merge)
    cuts = {
        j: _cuts(summary, has_missing, limits[j])
        for j, (summary, has_missing) in enumerate(sketches)
        if summary and len(summary.values) + has_missing > 1
    }
    highest = np.concatenate([[], *(_highest(groups[j], low) for j, (low, _) in cuts.items())])
    bins = Bins(
        columns=np.array(list(cuts)),
        sizes=np.array([len(low) for low, _ in cuts.values()], np.int64),
        has_missing=np.array([sketches[j][1] for j in cuts], bool),
        default=np.array([default for _, default in cuts.values()]),
        low=np.concatenate([[], *(low for low, _ in cuts.values())]),
        high=reducer.combine(highest, np.maximum),
    )
    return bin_dense(X, BinMapper(bins, categorical), threads)


def _sketch(groups: Groups, limit: int) -> Sketch:
    if not len(groups.low):
        return None, True
    return QuantileSummary.exact(groups.low, groups.weight).prune(DETAIL * limit), groups.has_missing


def _merge(first: list[Sketch], second: list[Sketch]) -> list[Sketch]:
    return [
        (a.merge(b) if a and b else a or b, a_missing or b_missing)
        for (a, a_missing), (b, b_missing) in zip(first, second, strict=True)
    ]


def _cuts(summary: QuantileSummary, has_missing: bool, limit: int) -> tuple[Floats, int]:
    """The least value of each bin, and the bin of the commonest value."""
    cuts = choose_cuts(summary, limit if len(summary.values) <= limit else bin_limit(limit, has_missing))
    return cuts, int(np.searchsorted(cuts, summary.values[summary.weight.argmax()], "right")) - 1


def _highest(groups: Groups, cuts: Floats) -> Floats:
    """The shard's greatest value in each bin. Where groups of values may span a cut, a bin reaches the next."""
    if (groups.low < groups.high).any():
        return np.append(np.nextafter(cuts[1:], -np.inf), max(cuts[-1], groups.high[-1]))
    highest = cuts.copy()
    np.maximum.at(highest, np.searchsorted(cuts, groups.high, "right") - 1, groups.high)
    return highest
