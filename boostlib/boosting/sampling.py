"""Drawing a tree's rows. Whether a row is drawn depends only on the seed and its index, so all threads agree."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.sampling import uniform_at
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import use_widest_vectors
from boostlib.runtime.pointers import address_of
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Team
from boostlib.trees.grower import Grower

BLOCK = 2**12  # rows, from which a fixed number is drawn


def uniforms(grower: Grower, seed: int) -> Floats:
    """A number in [0, 1) for each row."""
    places = grower.reducer.places or [range(grower.matrix.n)]
    return np.concatenate([uniform_at(seed, np.arange(run.start, run.stop)) for run in places])


def each_by_chance(grower: Grower, seed: int, fraction: float) -> Array:
    """Counts of 1 for the rows that are drawn, each with that probability, and 0 for the others."""
    if grower.reducer.is_distributed:  # a shard's rows are not numbered from 0
        return (uniforms(grower, seed) < fraction).astype(np.uint32)
    sample = _Sample(grower, seed, fraction)
    sample.draw_by_chance()
    return sample.counts


def exact_fraction(grower: Grower, seed: int, fraction: float) -> Array:
    """Counts of 1 for exactly that fraction of the rows, and for at least one, and 0 for the others."""
    sample = _Sample(grower, seed, fraction)
    sample.draw_exactly()
    return sample.counts


class _Sample(Struct):
    team: Team
    seed: int
    fraction: float
    counts: Array

    def __init__(self, grower: Grower, seed: int, fraction: float) -> None:
        self.team = grower.threads.team(grower.work)
        self.seed = seed
        self.fraction = fraction
        self.counts = np.empty(grower.matrix.n, np.uint32)
        grower.threads.wake(self.team)

    @kernel
    def draw_by_chance(self) -> None:
        self.team.run(address_of(self._by_chance), len(self.counts))

    @kernel
    def draw_exactly(self) -> None:
        self.team.run(address_of(self._by_quota), len(self.counts))

    def _by_chance(self, thread: int) -> None:
        use_widest_vectors()
        seed, fraction = self.seed, self.fraction
        for stretch in self.team.stretches(thread):
            for row in self.team.rows(stretch, len(self.counts)):
                self.counts[row] = uniform_at(seed, row) < fraction

    def _by_quota(self, thread: int) -> None:
        """Take a row with the chance (rows still wanted)/(rows still to come), within its block."""
        n, seed = len(self.counts), self.seed
        size, shift = max(1, int(self.fraction * n)), int(uniform_at(seed, n) * n)
        for start in range(thread * BLOCK, n, self.team.size * BLOCK):
            stop = min(start + BLOCK, n)
            wanted = (size * stop + shift) // n - (size * start + shift) // n
            for row in range(start, stop):
                is_drawn = int(uniform_at(seed, row) * (stop - row)) < wanted
                self.counts[row] = is_drawn
                wanted -= is_drawn
