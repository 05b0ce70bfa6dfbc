"""Figures for AdaBoost, its variants, and why it works. Chapters 5 to 7, 16 and 17."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from boostlib.arrays import Array, Floats
from boostlib.workbook.display import BLUE, FAMILIES, GREY, INK, ORANGE, RED, SKY
from boostlib.workbook.plots import curves, legend, over_rounds, panel, panel_each, panels

_ADABOOST = FAMILIES["AdaBoost"]["color"]
_CLASSES = {1: ("+1", BLUE, "o"), -1: ("−1", RED, "s")}
_SHADES = ListedColormap([RED, BLUE])


def _shade(ax: Axes, x: Floats, f: Array) -> None:
    """Tint the unit-wide strip around each x by the class predicted there."""
    for centre, predicted in zip(x, f, strict=True):
        ax.axvspan(centre - 0.5, centre + 0.5, color=_CLASSES[predicted][1], alpha=0.12, linewidth=0)
    ax.set(xticks=x, xlim=(x[0] - 0.5, x[-1] + 0.5))
    ax.grid(visible=False)


def _stems(ax: Axes, x: Floats, y: Array, heights: Floats) -> None:
    for label, (name, colour, marker) in _CLASSES.items():
        rows = y == label
        ax.vlines(x[rows], 0, heights[rows], color=colour)
        ax.scatter(x[rows], heights[rows], color=colour, marker=marker, label=f"label {name}", zorder=3)


def weights_by_round(x: Floats, y: Array, weights: Sequence[Array], stumps: Sequence[Array]) -> None:
    """One panel a round: the row weights, over the regions of the stump that they lead to."""
    axes = panels(len(stumps), height=2.9, sharey=True)
    for m, (ax, exact, f) in enumerate(zip(axes, weights, stumps, strict=True), start=1):
        w, wrong = exact.astype(float), f != y
        _shade(ax, x, f)
        _stems(ax, x, y, w)
        ax.scatter(x[wrong], w[wrong], s=170, facecolors="none", edgecolors=INK, label="mistake")
        ax.set(title=f"Round {m}: error {exact[wrong].sum()}", xlabel="x", ylim=(0, 0.2))
    axes[0].set_ylabel("weight")
    legend()


def scores_by_round(x: Floats, y: Array, scores: Floats) -> None:
    """One panel a round: each row's score, over the regions that the score's sign predicts."""
    axes = panels(len(scores), height=2.9, sharey=True)
    for m, (ax, F) in enumerate(zip(axes, scores, strict=True), start=1):
        _shade(ax, x, np.where(F > 0, 1, -1))
        _stems(ax, x, y, F)
        ax.axhline(0, color=INK, linewidth=0.8)
        ax.set(title=f"Round {m}: {np.count_nonzero(y * F <= 0)} mistakes", xlabel="x")
    axes[0].set_ylabel("score F")
    legend()


def boundaries(model: Any, X: Floats, y: Array, rounds: Sequence[int], radius: float) -> None:
    """The model's regions after some rounds, the rows drawn with area by weight, and the true circle."""
    side, angle = np.linspace(-1, 1, 201), np.linspace(0, 2 * np.pi, 200)
    grid = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    regions = {m: f for m, f in enumerate(model.staged_predict(grid), start=1) if m in rounds}
    weights, fitted = list(model.staged_sample_weights(X, y)), list(model.staged_predict(X))
    axes = panels(len(rounds) // 2, rows=2, height=2.95, sharex=True, sharey=True)
    for ax, m in zip(axes, rounds, strict=True):
        region = regions[m].reshape(len(side), -1)
        ax.imshow(region, cmap=_SHADES, vmin=-1, vmax=1, alpha=0.16, extent=(-1, 1, -1, 1), origin="lower")
        ax.plot(radius * np.cos(angle), radius * np.sin(angle), ":", color=INK, linewidth=1)
        for label, (_, colour, marker) in _CLASSES.items():
            rows = y == label
            area = 0.6 + 9 * len(y) * weights[m][rows]
            ax.scatter(X[rows, 0], X[rows, 1], s=area, color=colour, marker=marker, alpha=0.8, linewidths=0)
        ax.set_title(f"Round {m}: {np.mean(fitted[m - 1] != y):.0%} wrong")
        ax.set(xlabel="$x_0$", ylabel="$x_1$", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
        ax.label_outer()
        ax.grid(visible=False)


def error_and_bounds(errors: Floats, lines: dict[str, Floats]) -> None:
    """Each stump's weighted error, and beside it the committee's training error under its bounds."""
    left, right = panels(2, height=3.3)
    over_rounds({"error": errors}, "weighted error", left, title="Each stump", ylim=(0, 0.5))
    over_rounds(lines, "error or bound", right, title="The committee")


def errors_by_depth(models: dict[str, Any]) -> None:
    """Many-class runs: the trees' own errors beside the two limits, and the committees' held-out errors."""
    left, right = panels(2, height=3.3)
    errors = {name: model.estimator_errors_ for name, model in models.items()}
    held_out = {name: model.evals_result_["validation_0"]["merror"] for name, model in models.items()}
    first = next(iter(models.values()))
    m = np.arange(1, first.n_rounds_ + 1)
    curves(m, errors, xlabel="round", ylabel="weighted error", ax=left, title="Each tree", ylim=(0, 1))
    limits = [(1 - 1 / len(first.classes_), "guessing", ":"), (0.5, "the two-class limit", "-")]
    lines = [
        left.axhline(level, color=INK, linestyle=dash, linewidth=1, label=name)
        for level, name, dash in limits
    ]
    left.legend(handles=lines, loc="lower right")
    curves(m, held_out, xlabel="round", ylabel="held-out error", ax=right, title="The committee", ylim=(0, 1))


def median_of_votes(predictions: Floats, votes: Floats, median: float) -> None:
    """The share of the votes at or below t, and the votes' total distance from t, with the median marked."""
    t = np.linspace(predictions.min() - 0.5, predictions.max() + 0.5, 601)
    left, right = panels(2)
    left.plot(t, (predictions <= t[:, None]) @ votes / votes.sum(), drawstyle="steps-post")
    left.axhline(0.5, color=GREY, linewidth=1)
    left.set(xlabel="t", ylabel="share of the votes at or below t", title="Where the votes pass one half")
    right.plot(t, np.abs(predictions - t[:, None]) @ votes)
    right.set(xlabel="t", ylabel="weighted distance D(t)", title="Where the distance is least")
    for ax in (left, right):
        ax.axvline(median, color=RED, linestyle=":", label="weighted median")
    right.legend()


def trees_by_weight(model: Any, X: Floats, y: Floats, rounds: Sequence[int]) -> None:
    """Some rounds' trees on one feature, over rows drawn with area by weight, and then the whole committee."""
    grid = np.linspace(X.min(), X.max(), 600)[:, None]
    weights = list(model.staged_sample_weights(X, y))
    axes = panels(2, rows=(len(rounds) + 2) // 2, height=2.6, sharex=True, sharey=True)
    for ax, m in zip(axes, rounds, strict=False):
        ax.scatter(X, y, s=1 + 12 * len(y) * weights[m - 1], color=GREY, alpha=0.7, linewidths=0)
        ax.plot(grid, model.trees_[m - 1].predict(grid), color=INK, linewidth=1.4)
        ax.set_title(f"Tree {m}: mean loss {model.estimator_errors_[m - 1]:.2f}")
    last = axes[len(rounds)]
    last.scatter(X, y, s=13, color=GREY, alpha=0.7, linewidths=0)
    last.plot(grid, model.predict(grid), color=_ADABOOST)
    last.set_title(f"The weighted median of {model.n_rounds_} trees")
    for ax in axes:
        ax.set(xlabel="x", ylabel="y")
        ax.label_outer()


def gradient_and_stump(x: Floats, downhill: Mapping[str, Floats], stumps: list[Array]) -> None:
    """One panel a round: the negative gradient row by row, scaled to at most 1, and the stump that follows it."""
    edges = np.append(x - 0.5, x[-1] + 0.5)
    for (ax, descent), f in zip(
        panel_each(downhill, "x", "change of score", height=2.9), stumps, strict=True
    ):
        ax.bar(x, descent / np.abs(descent).max(), color=GREY, width=0.6, label="negative gradient, scaled")
        ax.stairs(f, edges, baseline=None, linewidth=1.8, label="chosen stump", **FAMILIES["AdaBoost"])
        ax.set(xticks=x, yticks=[-1, 0, 1], ylim=(-1.15, 1.15))
        ax.xaxis.grid(visible=False)
    legend()


def loss_along_lines(
    loss: Callable[[Floats], float], s: Floats, directions: Array, best: Array, step: float
) -> None:
    """The loss along every direction from the scores s, with the chosen one, its tangent and its step marked."""
    ax, rho = panel(width=7.6, height=3.6), np.linspace(0, 1.4, 141)
    others = ax.plot(rho, [[loss(s + t * f) for f in directions] for t in rho], "-", color=GREY, lw=0.7)
    others[0].set_label("the other stumps")
    along = np.array([loss(s + t * best) for t in rho])
    ax.plot(rho, along, color=_ADABOOST, linestyle="-", label="the stump of least error")
    slope = (loss(s + 1e-6 * best) - along[0]) / 1e-6
    ax.plot(rho, along[0] + slope * rho, ":", color=INK, label="its tangent")
    ax.plot(step, loss(s + step * best), "o", color=INK, label="AdaBoost's vote")
    ax.set(xlabel="step ρ", ylabel="mean loss", xlim=(0, rho[-1]), ylim=(0.7 * along[0], 1.25 * along[0]))
    ax.figure.legend(loc="outside right center")


def zigzag(loss: Callable[[Floats], float], pair: Mapping[str, Array], path: Floats) -> None:
    """Contours of the loss over the votes of two stumps, and a path of votes. Its corners lie on contours."""
    (first, f), (second, other) = pair.items()
    side = np.linspace(-0.1, path.max() + 0.3, 60)
    heights = np.array([[loss(a * f + b * other) for a in side] for b in side])
    corners = [loss(a * f + b * other) for a, b in path]
    ax = panel(width=5.0, height=4.6, aspect="equal")
    ax.set(xlabel=f"vote of the stump {first}", ylabel=f"vote of the stump {second}")
    ax.contour(side, side, heights, sorted(corners), colors=GREY, linewidths=0.8)
    for corner, height in zip(path[::2], corners[::2], strict=True):
        ax.annotate(f"{height:.2f}", corner, (5, 6), textcoords="offset points", fontsize=9)
    arrow = {"arrowstyle": "-|>", "color": _ADABOOST, "linewidth": 1.8, "shrinkA": 0, "shrinkB": 0}
    for start, end in pairwise(path):
        ax.annotate("", end, start, arrowprops=arrow)
    ax.plot(*path[0], "o", color=INK, markersize=5)
    ax.grid(visible=False)


def penalty_makes_a_valley(g: float) -> None:
    """One row's linear term, alone and with the penalty on the size of f."""
    ax, f = panel(), np.linspace(-3 * abs(g), 3 * abs(g), 201)
    ax.plot(f, g * f, "--", color=GREY, label="slope alone: g f")
    ax.plot(f, g * f + f**2 / 2, "-", color=BLUE, label="with the penalty: g f + ½ f²")
    ax.plot(-g, -(g**2) / 2, "o", color=INK, label="least at f = −g")
    ax.set(xlabel="the learner's output f on this row", ylabel="the row's term")
    ax.legend()


def fits_to_many_samples(x: Floats, truth: Floats, fits: Mapping[int, Floats]) -> None:
    """One panel a round: three fits, the mean of all, and the truth. A round's fits are (samples, rows)."""
    for ax, fit in panel_each({f"Round {m}": fit for m, fit in fits.items()}, "x", "F(x)", height=2.9):
        each, *_ = ax.plot(x, fit[:3].T, "-", color=SKY, linewidth=0.8)
        each.set_label("three of the fits")
        ax.plot(x, fit.mean(axis=0), "-", color=BLUE, label="the mean fit")
        ax.plot(x, truth, "--", color=INK, linewidth=1.2, label="the truth")
    legend()


def paths_beside_lasso(paths: Mapping[str, Floats], lasso: Floats) -> None:
    """One panel a run: each coefficient against the L1 norm of all. A path has shape (steps, coefficients)."""
    for ax, path in panel_each(
        paths, "sum of the coefficients' sizes", "coefficient", height=3.3, sharex=True
    ):
        wide, *_ = ax.plot(np.abs(lasso).sum(axis=1), lasso, "-", color=GREY, linewidth=5, alpha=0.35)
        thin, *_ = ax.plot(np.abs(path).sum(axis=1), path, "-", color=BLUE, linewidth=1.2)
    ax.figure.legend([wide, thin], ["lasso", "boosting"], loc="outside lower center", ncols=2)


def errors_by_round(training: Mapping[str, Floats], held_out: Mapping[str, Floats]) -> None:
    """Each booster's error on the training rows and on new rows. The runs may differ in length."""
    for ax, errors in panel_each(
        {"Training rows": training, "New rows": held_out}, "round", "error", height=3.3
    ):
        for name, error in errors.items():
            ax.plot(np.arange(1, len(error) + 1), error, label=name)
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set_ylim(0, None)
    ax.legend()


def votes_of_stumps(stumps: Mapping[str, Floats]) -> None:
    """One panel a stump: what each of its two leaves adds to each class's score. A stump has shape (2, K)."""
    for ax, (left, right) in panel_each(stumps, "digit", "vote", height=2.9):
        classes = np.arange(len(left))
        ax.bar(classes - 0.2, left, 0.4, color=BLUE, label="left leaf")
        ax.bar(classes + 0.2, right, 0.4, color=ORANGE, hatch="///", label="right leaf")
        ax.axhline(0, color=INK, linewidth=0.8)
        ax.set_xticks(classes)
        ax.xaxis.grid(visible=False)
    legend(0, loc="lower left", ncols=2)


def loss_beside_error(runs: Mapping[str, tuple[Floats, Floats]]) -> None:
    """One panel a booster: its own training loss, as a share of the loss at the start, and its training error."""
    for ax, (loss, error) in panel_each(runs, "round", "loss or error", height=3.2):
        over_rounds({"its own loss": loss, "training error": error}, ax.get_ylabel(), ax, ylim=(0, 1))
