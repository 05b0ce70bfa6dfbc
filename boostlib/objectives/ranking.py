"""The objective of a ranker. Chapter 10."""

import numpy as np

from boostlib.arrays import Floats
from boostlib.objectives.classification import LogOdds


class Pairwise(LogOdds):
    """Ranking. Only differences of scores matter, and a pair's loss belongs to no one leaf, so no step is tested."""

    def start(self, w: Floats | None) -> Floats:
        return np.zeros(1)

    def _safe_step(self, F: Floats) -> float:
        return np.inf
