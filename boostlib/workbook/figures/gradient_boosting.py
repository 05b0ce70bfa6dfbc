"""Figures for single trees and gradient boosting. Chapters 0 to 4."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.formulas.losses import Loss
from boostlib.trees.tree import Tree
from boostlib.workbook.display import BLUE, FAMILIES, GREEN, GREY, INK, RED, SKY, number
from boostlib.workbook.plots import curves, legend, over_rounds, panel, panel_each, panels


def fits_by_round(x: Floats, y: Floats, truth: Floats, fits: Mapping[int, Floats]) -> None:
    """One panel for each number of trees, with the data and the true curve behind the fit."""
    titled = {"1 stump" if trees == 1 else f"{trees} stumps": fit for trees, fit in fits.items()}
    for ax, fit in panel_each(titled, "$x$", "$y$"):
        ax.scatter(x, y, s=7, color=GREY, alpha=0.5, linewidths=0, label="data")
        ax.plot(x, truth, color=INK, linestyle=":", linewidth=1.2, label="wave")
        ax.step(x, fit, where="mid", label="model", **FAMILIES["GBDT"])
    legend(0, loc="lower left", handlelength=1.5)


def tree_and_steps(tree: Tree, age: Floats, height: Floats) -> None:
    """A tree on age alone, beside the step function that it computes."""
    left, right = panels(2, height=2.7)
    tree.draw(["age"], ax=left)
    grid = np.linspace(0, 35, 701)
    right.plot(grid, tree.predict(grid[:, None]), drawstyle="steps-pre", label="the tree")
    right.scatter(age, height, color=INK, zorder=3, label="the four people")
    right.set(xlabel="age (years)", ylabel="height (m)")
    right.legend(loc="lower right")


def cuts_and_errors(age: Floats, height: Floats, thresholds: Sequence[float]) -> None:
    """For each threshold, the mean on either side and the errors that remain."""
    axes = panels(len(thresholds), height=2.7, sharey=True)
    for ax, threshold in zip(axes, thresholds, strict=True):
        left = age <= threshold
        low, high = height[left].mean(), height[~left].mean()
        fit = np.where(left, low, high)
        ax.axvline(threshold, color=GREY, linestyle=":", linewidth=1)
        ax.hlines([low, high], [0, threshold], [threshold, 35], color=BLUE)
        ax.vlines(age, fit, height, color=RED)
        ax.scatter(age, height, color=INK, s=20, zorder=3)
        error = number(np.sum((height - fit) ** 2), 3)
        ax.set(xlabel="age (years)", title=f"age ≤ {threshold:g}: SSE {error}")
    axes[0].set_ylabel("height (m)")


def gain_along_feature(x: Floats, y: Floats, thresholds: Floats, gains: Floats) -> None:
    """The rows with their best stump, above the gain of every threshold."""
    top, bottom = panels(1, rows=2, height=2.1, sharex=True)
    best = thresholds[gains.argmax()]
    top.scatter(x, y, s=8, color=GREY)
    means = [y[x <= best].mean(), y[x > best].mean()]
    top.hlines(means, [x.min(), best], [best, x.max()], color=BLUE, linewidth=2.2)
    bottom.plot(thresholds, gains)
    for ax in (top, bottom):
        ax.axvline(best, color=RED, linestyle=":", linewidth=1.2)
    top.set(ylabel="target y")
    bottom.set(xlabel="feature x, and threshold t", ylabel="gain B")


def fits_beside_truth(x: Floats, y: Floats, grid: Floats, truth: Floats, fits: Mapping[str, Floats]) -> None:
    """One panel for each fit over `grid`, with the rows and the curve that they were drawn from."""
    for ax, fit in panel_each(fits, "x", "y"):
        ax.scatter(x, y, s=6, color=GREY, alpha=0.6, linewidths=0)
        ax.plot(grid, truth, "--", color=INK, linewidth=1, label="truth")
        ax.plot(grid, fit, "-", color=BLUE, linewidth=1.4, label="fit")
    legend(-1, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.6)


def rounds_at_work(x: Floats, y: Floats, stages: Floats, rounds: Sequence[int]) -> None:
    """For each round, the residuals with the tree fitted to them, above the model that results.

    Row m of `stages` is F_m at the sorted points x.
    """
    axes = panels(len(rounds), rows=2, height=2.1, sharex=True, sharey=True)
    for top, bottom, m in zip(axes, axes[len(rounds) :], rounds, strict=False):
        top.scatter(x, y - stages[m - 1], s=5, color=GREY, linewidths=0)
        top.plot(x, stages[m] - stages[m - 1], color=RED, drawstyle="steps-mid")
        top.set_title(f"round {m}")
        bottom.scatter(x, y, s=5, color=GREY, linewidths=0)
        bottom.plot(x, stages[m], color=BLUE, drawstyle="steps-mid")
        bottom.set_xlabel("x")
    axes[0].set_ylabel("residuals, new tree")
    axes[len(rounds)].set_ylabel("targets, model")


def approach_to_heights(stages: Floats, heights: Floats) -> None:
    """Each person's prediction by round, and the height that it tends to."""
    ax, last = panel(xlabel="round", ylabel="predicted height (m)"), len(stages) - 1
    for person, (path, height) in enumerate(zip(stages.T, heights, strict=True), start=1):
        ax.axhline(height, color=GREY, linestyle=":", linewidth=1)
        ax.plot(path, color=BLUE, linestyle="-", marker="o", markevery=slice(6), markersize=4)
        ax.annotate(f"person {person}", (last, height), xytext=(0, 4), textcoords="offset points", ha="right")
    ax.margins(y=0.1)


def learning_curves(training: Mapping[str, Floats], held_out: Mapping[str, Floats]) -> None:
    """The error by round on the training rows and on new rows, on one scale."""
    for ax, errors in panel_each({"Training rows": training, "New rows": held_out}, "round", ""):
        over_rounds(errors, "mean squared error", ax)
        ax.label_outer()


def losses_and_pulls(losses: Mapping[str, Loss]) -> None:
    """Each loss against the residual, beside its pseudo-residual."""
    r = np.linspace(-3, 3, 1201)
    F = np.zeros_like(r)
    left, right = panels(2, height=3.2)
    values = {name: loss.loss(r, F) for name, loss in losses.items()}
    pulls = {name: -loss.derivatives(r, F)[0] for name, loss in losses.items()}
    curves(r, values, xlabel="residual r", ylabel="loss L", title="What a row costs", ax=left)
    curves(r, pulls, xlabel="residual r", ylabel="pseudo-residual −g", title="How hard it pulls", ax=right)


def leaf_candidates(loss: Loss, r: Floats, candidates: Mapping[str, float]) -> None:
    """The total loss of a leaf with residuals r against its value, with some values marked."""

    def total(c: float) -> float:
        return loss.loss(r, np.full(len(r), c)).sum()

    grid = np.linspace(min(candidates.values()) - 1, max(candidates.values()) + 1.5, 400)
    ax = panel(xlabel="leaf value c", ylabel="loss of the leaf", height=3.0)
    ax.plot(grid, [total(c) for c in grid])
    for name, c in candidates.items():
        ax.scatter(c, total(c), color=RED, zorder=3)
        side = -1 if total(c + 1e-6) < total(c) else 1  # write where the curve is not
        align = "left" if side > 0 else "right"
        ax.annotate(name, (c, total(c)), (8 * side, -11), textcoords="offset points", ha=align)
    ax.margins(y=0.15)
    ax.set_xlim(grid[0] - 1.7, grid[-1] + 0.3)  # room for the leftmost name


def quantile_band(x: Floats, y: Floats, grid: Floats, low: Floats, middle: Floats, high: Floats) -> None:
    """The rows, the fitted median, and the band between two fitted quantiles."""
    ax = panel(xlabel="x", ylabel="y")
    ax.scatter(x, y, s=5, color=GREY, linewidths=0)
    ax.fill_between(grid, low, high, color=SKY, alpha=0.35, linewidth=0, label="q = 0.1 to q = 0.9")
    ax.plot(grid, middle, color=BLUE, label="q = 0.5")
    ax.legend(loc="lower left")


def steps_on_a_loss(
    loss: Callable[[float], float], steps: Mapping[str, float], low: float, high: float
) -> None:
    """A leaf's loss against its value, with some candidate values marked."""
    ax, c = panel(xlabel="leaf value $c$", ylabel="the leaf's loss"), np.linspace(low, high, 200)
    ax.plot(c, [loss(value) for value in c], color=INK)
    for (name, step), marker, colour in zip(steps.items(), "so|", (RED, BLUE, GREEN), strict=True):
        size = 22 if marker == "|" else 7
        ax.plot(step, loss(step), marker, color=colour, markersize=size, mew=2, label=name)
    ax.legend(loc="upper center", labelspacing=1.1)


def probability_maps(model: Any, X: Floats, y: Array, rounds: Sequence[int]) -> None:
    """A two-class model's probability over the plane after each of some rounds, under its training rows."""
    x0, x1 = np.meshgrid(*np.linspace(X.min(axis=0) - 0.2, X.max(axis=0) + 0.2, 150).T)
    stages = list(model.staged_predict_proba(np.column_stack([x0.ravel(), x1.ravel()])))
    axes = panels(len(rounds), height=2.7, sharey=True)
    for ax, m in zip(axes, rounds, strict=True):
        p = stages[m - 1][:, 1].reshape(x0.shape)
        shading = ax.pcolormesh(x0, x1, p, cmap="RdBu", vmin=0, vmax=1, alpha=0.55)
        for label, marker, face in ((0, "o", "white"), (1, "^", INK)):
            rows = X[y == label]
            ax.scatter(rows[:, 0], rows[:, 1], s=11, marker=marker, c=face, edgecolors=INK, linewidths=0.4)
        ax.set(title=f"After round {m}", xlabel="$x_0$")
        ax.grid(visible=False)
    axes[0].set(ylabel="$x_1$")
    axes[-1].figure.colorbar(shading, ax=axes, label="$p$")


def losses_by_margin(margin: Floats, losses: Mapping[str, Floats], pulls: Mapping[str, Floats]) -> None:
    """Losses against the margin, over the step that counts mistakes, and beside them their negative slopes."""
    left, right = panels(2, height=3.3)
    left.fill_between([margin[0], 0], 0, 1, color=GREY, alpha=0.25, lw=0, label="a mistake costs 1")
    curves(margin, losses, xlabel="margin", ylabel="loss", ax=left, ylim=(0, 5), title="What a row costs")
    curves(margin, pulls, xlabel="margin", ylabel="negative slope", ax=right, ylim=(-3, 6))
    right.set_title("How hard it pulls")
    right.axhline(0, color=GREY, linewidth=0.8, linestyle="-")
