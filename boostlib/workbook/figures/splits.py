"""Figures for split finding. Chapter 9."""

from collections.abc import Mapping

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.binning.sketch import QuantileSummary
from boostlib.workbook.plots import panel, panels
from boostlib.workbook.style import COLOURS


def gain_at_cuts(thresholds: Floats, gain: Floats, tried: Array) -> None:
    """The gain of every threshold, with dots on the `tried` ones."""
    ax = panel(xlabel="threshold", ylabel="$B$", height=3.0)
    ax.plot(thresholds, gain, color=COLOURS["grey"], linewidth=1.2, label="every threshold")
    ax.vlines(thresholds[tried], 0, gain[tried], color=COLOURS["blue"], linewidth=0.8, linestyles=":")
    ax.plot(thresholds[tried], gain[tried], "o", color=COLOURS["blue"], label="between buckets")
    ax.legend()


def weighted_cuts(x: Floats, weights: Mapping[str, Floats], cuts: Mapping[str, Floats]) -> None:
    """For each weighting of the rising values x, the rank curve and the cuts that equal steps of rank give."""
    axes = panels(len(weights), sharey=True)
    for ax, (name, weight) in zip(axes, weights.items(), strict=True):
        rank = (weight.cumsum() - weight) / weight.sum()
        at = cuts[name][1:]
        levels = np.interp(at, x, rank)
        ax.plot(x, rank, color=COLOURS["ink"])
        ax.hlines(levels, x[0], at, color=COLOURS["grey"], linewidth=0.8, linestyles=":")
        ax.vlines(at, 0, levels, color=COLOURS["blue"], linewidth=1.2, linestyles="-")
        ax.set(xlabel="feature value $z$", title=name, xlim=(x[0], x[-1]), ylim=(0, 1.02))
        ax.grid(visible=False)
    axes[0].set(ylabel="share of the weight below $z$")


def rank_band(summary: QuantileSummary, z: Floats, true_rank: Floats) -> None:
    """The true weight below each z, inside the band that a summary guarantees."""
    ax = panel(xlabel="value $z$", ylabel="weight below $z$")
    low, _, high = summary.bounds(z)
    ax.fill_between(z, low, high, color=COLOURS["sky"], alpha=0.35, lw=0, label="what the summary knows")
    ax.plot(z, true_rank, color=COLOURS["ink"], linewidth=1.2, label="the truth")
    ax.plot(summary.values, summary.below, "o", color=COLOURS["blue"], markersize=5, label="kept values")
    ax.legend(loc="upper left")
