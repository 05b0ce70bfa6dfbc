"""A bound on a feature's score, from a few coarse bins."""

import numpy as np

from boostlib.arrays import Array
from boostlib.formulas.splits import highest_score
from boostlib.workbook.ladder.node import BINS, Node

COARSE = 32


def coarse_bins(x: Array) -> Array:
    """The coarse bin of each value. They are narrowest at both ends, where a few rows matter most to a child."""
    counts = np.bincount(x, minlength=BINS)[1:]
    below = (np.cumsum(counts) - counts / 2) / (counts.sum() + 1)
    return np.append(0, 1 + (COARSE - 1) * np.arcsin(np.sqrt(below)) / (np.pi / 2)).astype(int)


def bound(x: Array, node: Node) -> float:
    """A score that no threshold on the feature x exceeds."""
    h, g = node.pairs.T
    H, G, lam = node.totals
    coarse = coarse_bins(x)
    H_bin, G_up, G_down = (np.bincount(coarse[x], lane, COARSE) for lane in (h, g.clip(min=0), g.clip(max=0)))
    H_end, G_end = np.cumsum(H_bin), np.cumsum(G_up + G_down)
    merged = (
        np.bincount(coarse[np.unique(x)], minlength=COARSE) > 1
    )  # a single value has no threshold inside it
    G_low, G_high = G_end - merged * G_up, G_end - merged * G_down
    sides = H_end - merged * H_bin, H_end
    return max(highest_score(G_low, G_high, H_L, G, H - H_L, lam).max() for H_L in sides)
