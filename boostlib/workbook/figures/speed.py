"""Figures for making training fast. Chapter 12."""

from collections.abc import Callable, Mapping
from statistics import median

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from boostlib.arrays import Array, Floats
from boostlib.trees.tree import Tree
from boostlib.workbook.display import BLUE, GREY, INK, ORANGE, RED, SKY
from boostlib.workbook.plots import panel, panel_each, panels
from boostlib.workbook.timings import duration


def node_sizes(sizes: Array) -> None:
    """For each power of ten, the share of the nodes that have about that size, and their share of the rows."""
    decade = np.log10(sizes).astype(int)
    decades = np.arange(decade.min(), decade.max() + 1)
    ax = panel(xlabel="images in the node", ylabel="share", height=2.8)
    for shift, label, colour, weight in [
        (-0.2, "nodes", BLUE, sizes**0),
        (0.2, "rows to add", ORANGE, sizes),
    ]:
        shares = np.bincount(decade, weight)[decades] / weight.sum()
        drawn = ax.bar(decades + shift, shares, 0.38, color=colour, label=f"of the {label}")
        ax.bar_label(drawn, fmt="{:.0%}", padding=2)
    ax.set_xticks(decades, [f"{10**d:,} to {10 ** (d + 1) - 1:,}" for d in decades])
    ax.set_yticks([])
    ax.margins(y=0.35)
    ax.grid(visible=False)
    ax.legend(loc="upper center", ncols=2)


def leaps(weight: Floats, gain: Floats, best: float, scored: list[int]) -> None:
    """One feature's gains, and from each scored threshold the steepest climb that could follow."""
    ax = panel(xlabel="weight in the left child, $W_L$", ylabel="gain $B$")
    ax.axhline(best, color=RED, linestyle="--", linewidth=1.2, label="the best so far")
    ax.plot(weight, gain, ".", color=GREY, markersize=3, label="skipped")
    for i in scored:
        reach = weight[i] + (best - gain[i]) / 2
        label = "the bound, of slope 2" if i == scored[0] else None
        ax.plot([weight[i], reach], [gain[i], best], "-", color=SKY, linewidth=1, label=label)
    ax.plot(weight[scored], gain[scored], "o", color=BLUE, markersize=5, label="scored")
    ax.set(ylim=(0, 1.2 * best))
    ax.legend(loc="upper center", ncols=4, handlelength=2, columnspacing=1.2)


def staircases(tasks: Mapping[str, Mapping[str, list[float]]]) -> None:
    """For each task, the median time after each step, on a logarithmic scale."""
    for ax, times in panel_each(tasks, "seconds to find the split", "", height=3.4, sharey=False):
        seconds = np.array([median(repeats) for repeats in times.values()])
        ax.plot(seconds, list(times), "o-", color=BLUE, linewidth=1)
        for row, time in enumerate(seconds):
            ax.annotate(duration(time), (time, row), (8, -6), textcoords="offset points", fontsize=9)
        ax.set(xscale="log", ylim=(len(times) - 0.4, -0.5))
        ax.set_xlim(right=seconds.max() * (seconds.max() / seconds.min()) ** 0.35)


def stages() -> None:
    """The path of a gradient through the grower."""
    ax = panel(width=8.0, height=4.3, xlim=(0, 100), ylim=(0, 54))
    ax.set_axis_off()
    ax.add_patch(Rectangle((18, 0.5), 81.5, 37.5, fill=False, edgecolor=GREY, linestyle="--"))
    ax.text(19.5, 2, "for every tree, in compiled code", fontsize=9, style="italic")
    ax.text(19.5, 52.5, "once for the whole fit", fontsize=9, style="italic")
    for x, y, name, job, colour in [
        (30, 46, "bin mapper", "chooses the bins", GREY),
        (59, 46, "binned matrix", "a byte for each cell", GREY),
        (30, 30, "quantiser", "rounds to integers", SKY),
        (59, 30, "histogram builder", "adds rows into slots", SKY),
        (88, 30, "scan", "finds the best splits", SKY),
        (88, 16, "frontier", "picks nodes to split", SKY),
        (30, 16, "partitioner", "sends the rows down", SKY),
        (62, 6.5, "leaf sums", "each leaf's $G$ and $H$", ORANGE),
    ]:
        fill = to_rgba(colour, 0.25)
        ax.add_patch(Rectangle((x - 10, y - 4.5), 20, 9, facecolor=fill, edgecolor=colour))
        ax.text(x, y + 1.6, name, ha="center", va="center", weight="bold")
        ax.text(x, y - 2, job, ha="center", va="center", fontsize=9)
    for start, end in [
        ((10, 46), (20, 46)),
        ((40, 46), (49, 46)),
        ((59, 41.5), (59, 34.5)),
        ((10, 30), (20, 30)),
        ((40, 30), (49, 30)),
        ((69, 30), (78, 30)),
        ((88, 25.5), (88, 20.5)),
        ((78, 16), (40, 16)),
        ((30, 20.5), (30, 25.5)),
        ((52, 6.5), (10, 6.5)),
    ]:
        _arrow(ax, start, end)
    _arrow(ax, (88, 11.5), (72, 6.5), connectionstyle="angle,angleA=90,angleB=0")
    for x, y, text in [(5, 46, "$X$"), (5, 30, "$g$, $h$"), (5, 6.5, "leaf\nweights")]:
        ax.text(x, y, text, ha="center", va="center", fontsize=11)
    for x, y, text in [(52, 17, "the chosen nodes"), (31, 22.3, "the next batch"), (77, 3.5, "none is left")]:
        ax.text(x, y, text, fontsize=9)


def _arrow(ax: Axes, start: tuple[float, float], end: tuple[float, float], **style: str) -> None:
    ax.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": INK, **style})


def box(H_L: Floats, G_L: Floats, corners: Floats, score: Callable[[Floats, Floats], Floats]) -> None:
    """The left sums as a threshold crosses a coarse bin, the box that holds them, and the score's contours."""
    ax = panel(xlabel="$H_L$", ylabel="$G_L$", height=3.6)
    low, high = corners.min(axis=0), corners.max(axis=0)
    margin = (high - low) * [0.25, 0.2]
    H, G = np.meshgrid(*np.linspace(low - margin, high + margin, 60).T)
    ax.clabel(ax.contour(H, G, score(H, G), 6, colors=GREY, linewidths=0.6), fontsize=8)
    fill = to_rgba(SKY, 0.2)
    ax.add_patch(Rectangle(low, *(high - low), facecolor=fill, edgecolor=SKY, label="the box"))
    ax.plot(H_L, G_L, "o-", color=BLUE, markersize=4, linewidth=1, label="the hidden thresholds")
    top = corners[score(*corners.T).argmax()]
    ax.plot(*top, "*", color=RED, markersize=14, label="the highest corner")
    ax.grid(visible=False)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, handlelength=2)


def ruled_out(bounds: Floats, scores: Floats, shown: int = 60) -> None:
    """The features of the highest bounds, each with the score that a full search finds."""
    order = np.argsort(-bounds)[:shown]
    rank = 1 + np.arange(shown)
    ax = panel(xlabel="pixels, in the order of their bounds", ylabel="score $S$", height=3.0)
    ax.bar(rank, bounds[order], color=SKY, alpha=0.6, label="bound")
    ax.plot(rank, scores[order], "o", color=BLUE, markersize=3, label="best threshold")
    ax.axhline(scores.max(), color=RED, linestyle="--", linewidth=1.2, label="the best split")
    ax.margins(x=0.01, y=0.25)
    ax.xaxis.grid(visible=False)
    ax.legend(loc="upper right", ncols=3)


def marginals(joint: Floats) -> None:
    """The histogram of a byte that two features share, as a table, with each feature's own in a margin."""
    rows, columns = joint.shape
    ax = panel(width=6.0, height=3.2, xlim=(-1.3, columns + 2.6), ylim=(rows + 1.0, -1.0))
    ax.set_axis_off()

    def slot(x: float, y: float, G: float, colour: str) -> None:
        fill = to_rgba(colour, 0.25)
        ax.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=fill, edgecolor=colour))
        ax.text(x, y + 0.08, f"{G:g}".replace("-", "−"), ha="center", va="center", fontsize=12)

    for (y, x), G in np.ndenumerate(joint):
        slot(x, y, G, SKY)
        ax.text(x - 0.44, y - 0.42, f"$u = {columns * y + x}$", va="top", fontsize=8)
    for y, G in enumerate(joint.sum(axis=1)):
        ax.text(-0.6, y, f"$b_1 = {y}$", ha="right", va="center")
        slot(columns + 0.3, y, G, ORANGE)
    for x, G in enumerate(joint.sum(axis=0)):
        ax.text(x, -0.6, f"$b_2 = {x}$", ha="center", va="bottom")
        slot(x, rows + 0.3, G, ORANGE)
    ax.text(columns + 0.95, (rows - 1) / 2, "the histogram\nof feature 1", va="center")
    ax.text(columns - 0.35, rows + 0.3, "the histogram of feature 2", va="center")


def shapes(trees: Mapping[str, Tree]) -> None:
    """Each tree's nodes, with a split's area in proportion to its gain."""
    top = max(tree.gain.max() for tree in trees.values())
    for ax, (name, tree) in zip(panels(len(trees), sharey=True), trees.items(), strict=True):
        x, depth = _places(tree), tree.depths
        splits = np.flatnonzero(tree.left >= 0)
        for node in splits:
            family = [tree.left[node], node, tree.left[node] + 1]
            ax.plot(x[family], depth[family], "-", color=GREY, linewidth=0.8, zorder=1)
        ax.scatter(x[splits], depth[splits], 400 * tree.gain[splits] / top, BLUE)
        ax.scatter(x[tree.leaves], depth[tree.leaves], 18, ORANGE, marker="s")
        deepest = max(other.depth for other in trees.values())
        ax.set(title=name, xticks=[], yticks=range(deepest + 1), ylim=(deepest + 0.4, -0.6), ylabel="depth")
        ax.spines["bottom"].set_visible(False)


def _places(tree: Tree) -> Floats:
    """Each node's place across the page: the middle of its leaves."""
    width, start = np.ones(len(tree.left)), np.zeros(len(tree.left))
    splits = np.flatnonzero(tree.left >= 0)
    for node in splits[::-1]:
        width[node] = width[tree.left[node]] + width[tree.left[node] + 1]
    for node in splits:
        start[tree.left[node]] = start[node]
        start[tree.left[node] + 1] = start[node] + width[tree.left[node]]
    return start + width / 2
