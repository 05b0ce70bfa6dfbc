"""What drives a model's predictions: SHAP values and partial dependence, on a sample of the training rows."""

import textwrap
from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from scipy.stats import rankdata

from boostlib import AdaBoostRegressor
from boostlib.arrays import Floats
from boostlib.datasets.dataset import as_floats
from boostlib.experiments.contest import Contest, Entrant
from boostlib.experiments.fitting import outputs
from boostlib.experiments.reports.wording import Prose, amount, labels, listed, prose
from boostlib.workbook import COLOURS, panels
from boostlib.workbook.plots import some_panels

SAMPLE = 500
MAX_VALUES = 20_000_000  # of SHAP, so that a wide table with many classes gets a smaller sample
MAX_VISITS = 200_000_000  # rows times leaves, which SHAP's time follows
_BARS, _PANELS, _POINTS, _CATEGORIES, _CLASSES = 12, 6, 25, 8, 5


@dataclass(frozen=True)
class Drivers:
    contest: Contest
    explained: Entrant  # the winner, unless its trees are not added up
    rows: pd.DataFrame
    shap: Floats  # (rows, scores, columns)

    @property
    def sizes(self) -> pd.Series:
        """Each column's mean absolute SHAP value, the largest first."""
        return pd.Series(np.abs(self.shap).mean(axis=(0, 1)), self.rows.columns).sort_values(ascending=False)


def explain(contest: Contest) -> Drivers:
    sums = [entrant for entrant in contest.ranking if not isinstance(entrant.model, AdaBoostRegressor)]
    explained, X = (sums or contest.ranking)[0], pd.DataFrame(contest.dataset.X)
    values = X.shape[1] * len(contest.dataset.classes or "y")
    leaves = sum(tree.n_leaves for tree in explained.model.trees_)
    count = max(20, min(SAMPLE, MAX_VALUES // values, MAX_VISITS // leaves))
    rows = X.sample(min(count, len(X)), random_state=0)
    shap = explained.model.predict_contributions(rows)[..., :-1].reshape(len(rows), -1, X.shape[1])
    if contest.is_binary and contest.rare_class == 0:  # the one score is that of the second class
        shap = -shap
    return Drivers(contest, explained, rows, shap)


def summary(drivers: Drivers) -> Prose:
    contest, sizes = drivers.contest, drivers.sizes
    if not sizes.any():
        return prose("No column moves the predictions: the model is a constant.")
    top = list(sizes.index[:3][sizes.iloc[:3] > 0])
    text = f"The predictions depend most on {listed(top)}."
    if not contest.dataset.classes:
        text += f" On average, {top[0]!r} moves one by {amount(sizes.iloc[0], contest.dataset.unit)}."
    text += f" The figures use {len(drivers.rows):,} of the training rows."
    if drivers.explained is not contest.winner:
        text += (
            f" {contest.winner.title} takes the median of its trees and has no SHAP values, "
            f"so these are from the runner-up, {drivers.explained.title}."
        )
    return prose(text)


def contributions(drivers: Drivers) -> None:
    """Each column's mean SHAP value, and beside it a dot for each row. Of several classes, each one's mean."""
    sizes, classes = drivers.sizes[:_BARS], drivers.contest.dataset.classes
    places = drivers.rows.columns.get_indexer(sizes.index)
    bars, detail = panels(2, height=1.6 + 0.28 * len(sizes), sharey=True, width_ratios=[1, 1.7])
    bars.barh(range(len(sizes)), sizes, color=COLOURS["blue"], height=0.6)
    bars.set_yticks(range(len(sizes)), np.take(labels(list(drivers.rows), 32), places))
    bars.set(ylim=(len(sizes) - 0.5, -0.5), xlabel="mean size of the SHAP value", title="How much")
    if classes and drivers.shap.shape[1] > 1:
        shown = _commonest(drivers.contest, 15)
        means = np.abs(drivers.shap[:, shown][:, :, places]).mean(axis=0).T
        plt.colorbar(detail.imshow(means, cmap="Blues", aspect="auto", vmin=0), label="mean size")
        detail.set_xticks(range(len(shown)), _class_names(drivers.contest, shown), rotation=45, ha="right")
        detail.set(title="For which class")
        detail.grid(visible=False)
        return
    jitter = np.random.RandomState(0).uniform(-0.28, 0.28, len(drivers.rows))
    colours = plt.get_cmap("coolwarm").with_extremes(bad=COLOURS["grey"])
    for line, place in enumerate(places):
        column = drivers.rows.iloc[:, place]
        level = rankdata(as_floats(column), nan_policy="omit") / max(1, column.count())
        shade = colours(level * np.nan if column.dtype == "category" else level)
        detail.scatter(drivers.shap[:, 0, place], line + jitter, s=7, c=shade, linewidths=0, alpha=0.8)
    key = plt.colorbar(plt.cm.ScalarMappable(cmap=colours), ax=detail, label="the column's value", aspect=30)
    key.set_ticks([0, 1], labels=["low", "high"])
    towards = "in the target's units"
    if classes:
        scored = drivers.contest.rare_class if drivers.contest.is_binary else 1
        towards = f"in log-odds of {_class_names(drivers.contest, [scored])[0]!r}"
    detail.set(xlabel=f"SHAP value, {towards}", title="Which way, row by row")
    detail.axvline(0, color=COLOURS["grey"], linewidth=0.8)


def partial_dependence(model: Any, rows: pd.DataFrame, name: str) -> tuple[pd.Series, Floats]:
    """Some values of a column, and the mean output when every row is given each."""
    known = rows[name].dropna()
    if known.dtype == "category" or known.dtype.kind == "b":
        grid = pd.Series(known.value_counts().index[: min(_CATEGORIES, known.nunique())], dtype=known.dtype)
    elif known.nunique() <= _POINTS:
        grid = known.drop_duplicates().sort_values()
    else:
        grid = (
            known.sort_values()
            .iloc[(np.linspace(0.02, 0.98, _POINTS) * len(known)).astype(int)]
            .drop_duplicates()
        )
    changed, means = rows.copy(deep=False), []
    for place in range(len(grid)):
        changed[name] = grid.array.take(np.full(len(rows), place))
        means.append(outputs(model, changed).mean(axis=0))
    return grid, np.array(means)


def dependence(drivers: Drivers) -> None:
    """The winner's partial dependence on the columns that matter most."""
    contest = drivers.contest
    names = [
        name for name, size in drivers.sizes[:_PANELS].items() if size > 0 and drivers.rows[name].count()
    ]
    if not names:
        return
    across = min(len(names), 3 if len(names) != 4 else 2)
    axes = some_panels(len(names), across, height=2.7, sharey=True)
    shown = [contest.rare_class] if contest.is_binary else _commonest(contest, _CLASSES)
    classes = _class_names(contest, shown) if contest.dataset.classes else [""]
    titles = dict(zip(drivers.rows, labels(list(drivers.rows), 42), strict=True))
    for ax, name in zip(axes, names, strict=True):
        grid, means = partial_dependence(contest.winner.model, drivers.rows, name)
        _draw(ax, grid, means[:, shown] if means.ndim == 2 else means[:, None])
        ax.set_title(textwrap.fill(titles[name], 24), size=9)
    what = (
        f"probability of {classes[0]!r}"
        if contest.is_binary
        else "probability"
        if classes[0]
        else "prediction"
    )
    plt.gcf().supylabel(f"mean {what}", size=10)
    if len(classes) > 1:
        plt.gcf().legend(axes[0].lines, classes, loc="outside lower center", ncols=_CLASSES)


def _draw(ax: Axes, grid: pd.Series, means: Floats) -> None:
    if grid.dtype == "category" or grid.dtype.kind == "b":
        order = np.argsort(means[:, 0], kind="stable")
        ax.plot(means[order], "o")
        values = [str(value) for value in grid.iloc[order]]
        ax.set_xticks(range(len(grid)), labels(values, 18), size=8)
        plt.setp(ax.get_xticklabels(), rotation=40, ha="right", rotation_mode="anchor")
        ax.set_xlim(-0.5, len(grid) - 0.5)
    elif grid.dtype.kind == "M":
        ax.plot(grid, means, marker=".")
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        is_time = grid.dtype.kind == "m"
        ax.plot(as_floats(grid) / (3600 if is_time else 1), means, marker=".")
        ax.locator_params(axis="x", nbins=4, integer=grid.dtype.kind in "iu")
        ax.set_xlabel("hour" if is_time else "")


def _commonest(contest: Contest, count: int) -> list[int]:
    """Up to `count` classes, as the models number them: among those of the training rows."""
    if not contest.dataset.classes:
        return []
    sizes = np.unique(contest.dataset.positions(), return_counts=True)[1]
    return sorted(np.argsort(-sizes, kind="stable")[:count].tolist())


def _class_names(contest: Contest, numbers: list[int]) -> list[str]:
    seen = np.unique(contest.dataset.positions())
    names = labels(contest.dataset.classes or [], 18)
    return [names[seen[k]] for k in numbers]
