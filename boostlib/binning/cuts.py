"""Where to cut a feature into bins. Chapter 9."""

from functools import reduce

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.sketch import Summary
from boostlib.formulas.splits import ROUNDING
from boostlib.runtime.threads import spans

SHARD = 2**16  # rows that are summarised at a time
DETAIL = 8  # values that a shard's summary keeps for each bin


def choose_cuts(summary: Summary, max_bin: int) -> Array:
    """The least value of each of at most `max_bin` bins, which hold about equal weight.

    With few enough values each has its own bin. Otherwise a heavy value, such as a blank pixel, gets a bin to
    itself, and the others share the bins that remain.
    """
    values = summary.values
    if len(values) <= max_bin:
        return values
    mass = np.diff(summary.borders(), prepend=0, append=summary.total)
    heavy = np.flatnonzero(mass > 2 * summary.total / max_bin * (1 + ROUNDING))
    starts = np.unique([0, *heavy, *heavy[heavy < len(values) - 1] + 1])
    mass[heavy] = 0
    through = np.cumsum(mass)
    shares = np.linspace(0, 1, max_bin - len(starts) + 2)[1:-1]
    quantiles = np.searchsorted(through, shares * through[-1] * (1 + ROUNDING), side="right")
    return values[np.union1d(starts, quantiles.clip(1, len(values) - 1))]


def sketch(values: Array, weights: Floats, max_bin: int) -> Summary:
    """A summary fit for choosing `max_bin` bins, merged from the pruned summaries of shards of the rows."""
    shards = (
        Summary.of(values[rows], weights[rows]).prune(DETAIL * max_bin) for rows in spans(len(values), SHARD)
    )
    return reduce(Summary.merge, shards)
