"""The histogram search: add the smaller child's rows into their slots, subtract for its sibling, and scan both."""

from typing import Any

import numpy as np

from boostlib.arrays import Array
from boostlib.binning.mapper import BinMapper
from boostlib.runtime import loops
from boostlib.runtime.instructions import take_next
from boostlib.runtime.loops import list_bits, words_for
from boostlib.runtime.methods import inline
from boostlib.runtime.pointers import address_of
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.structs import Struct, Structs
from boostlib.runtime.views import aligned
from boostlib.trees.features import FeatureSampler
from boostlib.trees.nodes import GrowingTree
from boostlib.trees.search.builders import Builder
from boostlib.trees.search.jobs import Jobs
from boostlib.trees.search.scan import Scanner, scanner_for

TASK_ROWS = 2**13


class Worker(Struct):
    """One thread's buffers. `histogram` and `marks` are all zero between jobs."""

    scanner: Scanner
    histogram: Array  # for one block
    marks: Array
    touched: Array
    features: Array
    partials: Array  # (jobs, slots, lanes)

    def __init__(self, scanner: Scanner, builder: Builder, partials: int) -> None:
        lanes = scanner.tree.layout.lanes
        slots = np.diff(builder.first_slot[builder.blocks[: builder.count]]).max(initial=0)
        self.scanner = scanner
        self.histogram = aligned(slots, lanes)
        self.marks = aligned(words_for(slots))
        self.touched = aligned(slots, dtype=np.uint32)
        self.features = aligned(len(builder.first_slot))
        self.partials = aligned(partials, builder.first_slot[-1], lanes)


class HistogramSearch(Struct):
    """A *task* is one job on one block of features. Each thread starts on its own blocks, which are in its cache."""

    tree: GrowingTree
    sampler: FeatureSampler
    reducer: Reducer
    builder: Builder
    jobs: Jobs
    workers: Structs
    owner: Array  # the feature of each slot
    drawn_only: bool  # build only the features that a node has drawn. Then nothing can be subtracted.
    job_cursors: Array  # each block's next job
    row_cursors: Array  # the next task among each thread's rows

    def __init__(
        self, sampler: FeatureSampler, mapper: BinMapper, builder: Builder, reducer: Reducer, drawn_only: bool
    ) -> None:
        tree = self.tree = sampler.tree
        self.sampler = sampler
        self.reducer = reducer
        self.builder = builder
        self.jobs = Jobs(tree, builder, subtracts=not drawn_only, is_distributed=reducer.is_distributed)
        scanners = [scanner_for(tree, mapper, thread) for thread in range(tree.team.size)]
        self.workers = Structs([self._new_worker(scanner) for scanner in scanners])
        self.owner = np.repeat(np.arange(len(builder.first_slot) - 1), np.diff(builder.first_slot))
        self.drawn_only = drawn_only
        self.job_cursors = aligned(builder.count, 8)
        self.row_cursors = aligned(tree.team.size, 8)

    def _new_worker(self, scanner: Scanner) -> Worker:
        return Worker(scanner, self.builder, self.jobs.room)

    def find(self, first: int) -> None:
        """Search the open nodes of the batch."""
        team, jobs = self.tree.team, self.jobs
        jobs.plan()
        while jobs.next_wave():
            if jobs.partials:
                loops.clear(self.row_cursors)
                team.run(address_of(self._add_partials), np.inf)
                self._pool_partials()
                # After a failed exchange the histograms lack rows that the totals have, and a scan would overrun.
                if self.reducer.has_failed:
                    return
            loops.clear(self.job_cursors)
            team.run(address_of(self._do_tasks), 4 * jobs.rows * self.builder.per_row)

    def _add_partials(self, thread: int) -> None:
        """Add up the thread's own rows of the large nodes, and then help the others with theirs."""
        worker, wave, threads = self.workers[thread], self.jobs.wave(), self.tree.team.size
        for job in wave:
            if job.partial >= 0:
                self._add_partial(job, self.tree.order[:0], worker)
        for turn in range(threads):
            owner = (thread + turn) % threads
            task, taken = 0, take_next(self.row_cursors[owner], 0)
            for job in wave:
                rows = self.tree.rows(job.node, owner)
                for start in range(0, len(rows) if job.partial >= 0 else 0, TASK_ROWS):
                    if task == taken:
                        self._add_partial(job, rows[start : start + TASK_ROWS], worker)
                        taken = take_next(self.row_cursors[owner], 0)
                    task += 1

    def _add_partial(self, job: Any, rows: Array, worker: Worker) -> None:
        """Add rows to the worker's partial histogram, or with no rows clear it."""
        for block in range(self.builder.whole, len(self.builder.blocks)):
            start, stop = self.builder.slots(block)
            histogram = worker.partials[job.partial][start:stop]
            features = self._features_to_build(job.node, block, worker)
            if len(rows):
                self._add_rows(block, features, rows, histogram, worker)
            else:
                self._clear(histogram, block, features)

    def _pool_partials(self) -> None:
        """On a cluster, leave the histograms of all machines' rows with the first thread."""
        if self.reducer.is_distributed:
            first = self.workers[0].partials[: self.jobs.partials]
            for thread in range(1, self.tree.team.size):
                loops.add(self.workers[thread].partials[: self.jobs.partials], first)
            self.reducer.add_up(first)

    def _do_tasks(self, thread: int) -> None:
        blocks, wave = self.builder.count, self.jobs.wave()
        for turn in range(blocks):
            block = (thread * blocks // self.tree.team.size + turn) % blocks
            j = take_next(self.job_cursors[block], 0)
            while j < len(wave):
                self._do(wave[j], block, self.workers[thread])
                j = take_next(self.job_cursors[block], 0)

    def _do(self, job: Any, block: int, worker: Worker) -> None:
        """Build the block's histogram of the job's node, subtract it for the sibling, and scan both."""
        tree, pool, n = self.tree, self.jobs.pool, job.node
        start, stop = self.builder.slots(block)
        histogram = pool.histogram(n)[start:stop] if job.keep else worker.histogram[: stop - start]
        if job.keep:
            loops.clear(histogram)
        features = self._features_to_build(n, block, worker)
        if job.partial >= 0:
            self._merge_partials(job.partial, block, features, histogram)
        else:
            for thread in range(tree.team.size):
                self._add_rows(block, features, tree.rows(n, thread), histogram, worker)

        if job.is_small:
            self._finish_touched(job, block, features, worker)
        else:
            if tree.nodes[n].open:
                self._scan(n, block, histogram, worker)
            if job.sibling >= 0:
                loops.subtract(histogram, pool.histogram(job.sibling)[start:stop])
            if not job.keep:
                self._clear(histogram, block, features)
        if job.sibling >= 0:
            self._scan(job.sibling, block, pool.histogram(job.sibling)[start:stop], worker)

    @inline
    def _features_to_build(self, n: int, block: int, worker: Worker) -> Array:
        wanted = self.sampler.of_node(n) if self.drawn_only else self.sampler.of_tree()
        return self.builder.to_build(block, wanted, worker.features)

    @inline
    def _add_rows(self, block: int, features: Array, rows: Array, histogram: Array, worker: Worker) -> None:
        self.builder.add(self.tree.layout, block, features, rows, self.tree.stats, histogram)

    def _merge_partials(self, partial: int, block: int, features: Array, histogram: Array) -> None:
        start, stop = self.builder.slots(block)
        for thread in range(1 if self.reducer.is_distributed else self.tree.team.size):
            own = self.workers[thread].partials[partial][start:stop]
            if not self.drawn_only:
                loops.add(own, histogram)
                continue
            for feature in features:
                loops.add(self._part(own, block, feature), self._part(histogram, block, feature))

    def _scan(self, n: int, block: int, histogram: Array, worker: Worker) -> None:
        has_default = self.builder.has_default(self.tree.layout)
        for feature in self.builder.features(block, self.sampler.of_node(n), worker.features):
            worker.scanner.scan_histogram(n, feature, self._part(histogram, block, feature), has_default)

    def _finish_touched(self, job: Any, block: int, features: Array, worker: Worker) -> None:
        """Scan, subtract and clear only the slots that a small node has touched."""
        tree, n, layout = self.tree, job.node, self.tree.layout
        histogram = layout.table(worker.histogram)
        origin, stop = self.builder.slots(block)
        for thread in range(tree.team.size):
            self.builder.mark(layout, block, features, tree.rows(n, thread), worker.marks)
        touched = list_bits(worker.marks, 0, stop - origin, worker.touched)
        loops.clear(worker.marks[: (stop - origin + 63) >> 6])

        i = 0
        while i < len(touched):
            feature, first = self.owner[origin + touched[i]], i
            while i < len(touched) and origin + touched[i] < self.builder.first_slot[feature + 1]:
                i += 1
            if self.sampler.allows(n, feature):
                slots, zeroth = touched[first:i], self.builder.first_slot[feature] - origin
                worker.scanner.scan_entries(n, feature, histogram, slots, slots, zeroth)
        if job.sibling >= 0:
            rest = layout.table(self.jobs.pool.histogram(job.sibling))[origin:]
            for slot in touched:
                for lane in range(layout.lanes):
                    rest[slot, lane] -= histogram[slot, lane]
        for slot in touched:
            for lane in range(layout.lanes):
                histogram[slot, lane] = 0

    @inline
    def _part(self, histogram: Array, block: int, feature: int) -> Array:
        """One feature's slots in a block's histogram."""
        first_slot, origin = self.builder.first_slot, self.builder.slots(block)[0]
        return histogram[first_slot[feature] - origin : first_slot[feature + 1] - origin]

    def _clear(self, histogram: Array, block: int, features: Array) -> None:
        if not self.drawn_only:
            loops.clear(histogram)
            return
        for feature in features:
            loops.clear(self._part(histogram, block, feature))
