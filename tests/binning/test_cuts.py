"""The weighted quantile sketch, and the cuts that come from it."""

from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from boostlib.binning.sketch import QuantileSummary, choose_cuts


@pytest.mark.parametrize("seed", range(10))
def test_merged_pruned_summaries_bound_every_rank_within_their_error(seed):
    rng, b = np.random.default_rng(seed), 20
    x, w = rng.normal(size=2000).round(2), rng.integers(1, 50, 2000) * 1.0
    shards = np.array_split(np.argsort(x) if seed % 2 else np.arange(2000), 7)
    summary = reduce(
        QuantileSummary.merge, (QuantileSummary.of(x[rows], w[rows]).prune(b) for rows in shards)
    )
    below, through = ((compare(x, summary.values[:, None])) @ w for compare in (np.less, np.less_equal))
    assert (summary.below <= below).all()
    assert (summary.through >= through).all()
    assert (summary.weight <= through - below).all()
    assert (below - summary.below).max() <= summary.error * w.sum() * (1 + 1e-12) <= w.sum() / b * (1 + 1e-11)


def test_cuts_share_out_the_weight_evenly_and_leave_a_heavy_value_alone():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=20_000) * (rng.random(20_000) < 0.5), rng.random(20_000)
    bins = np.searchsorted(choose_cuts(QuantileSummary.of(x, w), 32), x, side="right") - 1
    assert bins.max() < 32
    assert_array_equal(bins == bins[x == 0][0], x == 0)
    assert np.bincount(bins, w * (x != 0)).max() < w[x != 0].sum() / 29


def test_cuts_treat_a_weight_of_two_as_two_rows():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=500), rng.integers(1, 4, 500)
    assert_array_equal(
        choose_cuts(QuantileSummary.of(x, 1.0 * w), 16), choose_cuts(QuantileSummary.of(np.repeat(x, w)), 16)
    )
