"""Choosing the quickest search, from the shape of the data. The choice changes no tree."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from boostlib.binning.matrix import BinnedMatrix, DenseMatrix
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.threads import Threads
from boostlib.trees.features import FeatureSampler
from boostlib.trees.layouts import Layout
from boostlib.trees.search import builders, coarse
from boostlib.trees.search.builders import DenseBuilder, SparseBuilder, cut_blocks
from boostlib.trees.search.coarse import CoarseBins, CoarseSearch
from boostlib.trees.search.histogram import HistogramSearch
from boostlib.trees.search.sorted import SortedColumns, SortedSearch
from boostlib.trees.search.streaming import StreamingSearch
from boostlib.trees.settings import Settings

SPARSE = 0.5  # if a smaller fraction of the cells are entries, lists of them beat a table
PART_SLOTS = 2000  # a thread gets features of its own only if they have so many slots
READ = 1.5  # the cost of picking one cell out of a row, in additions of a pair


def quickest_search(matrix: BinnedMatrix, layout: Layout, settings: Settings, reducer: Reducer) -> str:
    """Return the name of the search that should be quickest for this matrix and these settings."""
    if reducer.is_distributed:  # only histograms cross between machines
        return "dense"
    n, d = matrix.n, len(matrix.lengths)
    # Many categories slow a walk along their column as much as they slow a histogram, so they do not count.
    slots = np.diff(matrix.mapper.first_slot)[~matrix.mapper.is_category].sum()
    density = matrix.entries / max(n * d, 1)
    # Both shortcuts look for the best of all thresholds.
    is_ordered = not (matrix.mapper.is_category.any() or settings.draws_thresholds)
    if settings.method == "exact" or matrix.mapper.most_bins > builders.BLOCK_SLOTS:
        return "sorted"
    if isinstance(matrix, DenseMatrix):
        is_plain = min(settings.features) >= d and settings.rules.min_samples_leaf == 1
        is_plain &= is_ordered and not matrix.mapper.has_missing.any()
        if layout.is_steady and layout.outputs > 2 and is_plain:
            return "streaming"
        # Subtraction saves over half of the additions, but it needs every feature of the tree.
        addition = layout.lanes / 2 * (density if layout.is_wide or density < SPARSE else 1)
        if min(d, *settings.features) * (READ + addition) < 0.45 * min(d, settings.features[0]) * addition:
            return "drawn"
    # Where rows have next to nothing in a block, visiting them would cost more than walking the columns.
    blocks = 8 * layout.lanes * slots / builders.CACHE_BYTES
    if matrix.entries < 2 * n * blocks and blocks > 1:
        return "sorted"
    if not isinstance(matrix, DenseMatrix):
        return "sparse"
    # Coarse bins pay where they bring the histogram back into the cache. Their bound is loose if a child may
    # weigh next to nothing, and on full tables of measurements, where they were slower by half.
    has_floor = settings.rules.lam > 0 or settings.is_unweighted
    has_bound = is_ordered and has_floor and not layout.is_wide and not settings.monotone
    if has_bound and blocks > 1 and slots > 2 * coarse.SLOTS * d and density < SPARSE:
        return "coarse"
    return "sparse" if density < SPARSE else "dense"


class SearchPlan(NamedTuple):
    """How to make a search for each workspace. All of them read one copy of the matrix, in the form that they need."""

    name: str
    new: Callable[[FeatureSampler], Any]


def plan_search(name: str, matrix: Any, layout: Layout, reducer: Reducer, threads: Threads) -> SearchPlan:
    """Prepare the matrix for the search of that `name`."""
    if name == "sorted":
        return SearchPlan(name, partial(SortedSearch, columns=SortedColumns(matrix, threads)))
    if name == "streaming":
        return SearchPlan(
            name, partial(StreamingSearch, matrix=matrix, columns=SortedColumns(matrix, threads))
        )
    mapper = matrix.mapper
    sizes = np.full(len(matrix.lengths), coarse.SLOTS) if name == "coarse" else np.diff(mapper.first_slot)
    parts = int(np.clip(sizes.sum() // PART_SLOTS, 1, threads.count))
    if name != "dense" and 8 * layout.lanes * sizes.sum() <= builders.CACHE_BYTES:
        parts = 1  # every block of lists costs each row a mispredicted branch
    if name == "coarse":
        bins = CoarseBins(matrix, cut_blocks(sizes, matrix.lengths, layout.lanes, parts), threads)
        return SearchPlan(name, partial(CoarseSearch, coarse=bins, reducer=reducer))
    builder: builders.Builder
    if name == "sparse":
        edges = cut_blocks(sizes, matrix.lengths, layout.lanes, parts)
        builder = SparseBuilder(matrix, mapper.first_slot, np.arange(sizes.sum()), edges, threads)
    elif name == "drawn":
        edges = np.array([0, len(sizes)])
        builder = DenseBuilder(matrix, edges, edges, threads)
    else:
        work = sizes + 100  # to scan a feature, and to add some rows to it
        edges, whole_edges = (cut_blocks(sizes, work, layout.lanes, count) for count in (parts, 1))
        builder = DenseBuilder(matrix, edges, whole_edges, threads)
    drawn_only = name == "drawn"
    new = partial(HistogramSearch, mapper=mapper, builder=builder, reducer=reducer, drawn_only=drawn_only)
    return SearchPlan(name, new)
