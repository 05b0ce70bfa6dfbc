"""The figures of a sweep's report, and the estimate of which parameters mattered."""

import textwrap
from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from boostlib import GBDTRegressor
from boostlib.arrays import Floats
from boostlib.experiments.figures import axis_label, learning_curves, logarithmic, point_style, scaled
from boostlib.experiments.models import TITLES
from boostlib.experiments.records import Record, flat_parameters
from boostlib.experiments.sweeps.ranking import mean_loss, ranked_groups, repeats, varied
from boostlib.experiments.tables import describe, title
from boostlib.workbook import panel, panels
from boostlib.workbook.plots import some_panels


def influences(records: Sequence[Record], rank_by: str) -> pd.DataFrame:
    """For each model and parameter, how far the parameter moves the score from its mean, on average."""
    rows: dict[tuple[str, str], float] = {}
    for model in sorted({record["parameters"]["model"] for record in records}):
        groups = repeats([record for record in records if record["parameters"]["model"] == model])
        groups = [group for group in groups if np.isfinite(mean_loss(group, rank_by))]
        if names := varied([group[0] for group in groups]):
            settings = [flat_parameters(group[0]["parameters"]) for group in groups]
            X = pd.DataFrame({name: _column([own.get(name) for own in settings]) for name in names})
            sizes = mean_effects(X, [mean_loss(group, rank_by) for group in groups])
            rows |= {(TITLES[model], names[j]): sizes[j] for j in np.argsort(-sizes, kind="stable")}
    return pd.Series(rows, name="influence", dtype=float).to_frame()


def mean_effects(settings: pd.DataFrame, losses: ArrayLike) -> Floats:
    """Each parameter's mean absolute SHAP value, in a small booster that learns the `losses` from the `settings`."""
    surrogate = GBDTRegressor(n_estimators=200, max_depth=3, n_jobs=1, random_state=0).fit(settings, losses)
    return np.abs(surrogate.predict_contributions(settings)[:, :-1]).mean(axis=0)


def _column(values: list[object]) -> pd.Series:
    """Numbers stay numbers, and are missing where a setting leaves them out. Anything else is a category."""
    are_numbers = all(value is None or type(value) in (int, float) for value in values)
    return pd.Series(values, dtype=float) if are_numbers else pd.Series(map(repr, values), dtype="category")


def score_against_cost(records: Sequence[Record], metric: str) -> None:
    """One point for each record: `metric` against the seconds and against the leaves."""
    axes = panels(2, height=3.2, sharey=True)
    for ax, cost, label in ((axes[0], "fit_seconds", "seconds of training"), (axes[1], "leaves", "leaves")):
        for name in dict.fromkeys(map(title, records)):
            own = [record for record in records if title(record) == name]
            y = scaled([record["metrics"][metric] for record in own], metric)
            ax.plot([record["cost"][cost] for record in own], y, label=name, alpha=0.8, **point_style(own[0]))
        ax.set(xlabel=label)
        if all(record["cost"][cost] for record in records):  # a linear model has no leaves
            logarithmic(ax, "x")
    axes[0].set(ylabel=axis_label(metric))
    plt.gcf().legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)


def score_against_parameters(records: Sequence[Record], metric: str) -> None:
    """One panel for each parameter that varies, with one point for each record that sets it."""
    names = varied(records) or ["random_state"]
    columns = min(len(names), 3)
    axes = some_panels(len(names), columns, sharey=True)
    for place, (ax, name) in enumerate(zip(axes, names, strict=True)):
        points = [(x, r) for r in records if (x := flat_parameters(r["parameters"]).get(name)) is not None]
        numeric = all(type(x) in (int, float) for x, _ in points)
        for x, record in points:
            score = scaled([record["metrics"][metric]], metric)
            ax.plot([x if numeric else str(x)], score, **point_style(record))
        values = sorted({x for x, _ in points}) if numeric else []
        if values and values[-1] >= 20 * values[0] > 0:
            logarithmic(ax, "x")
        if 0 < len(values) <= 6:
            ax.set_xticks(values, [f"{x:.3g}" if isinstance(x, float) else str(x) for x in values])
        if not numeric and len(ax.get_xticks()) > 3:
            ax.tick_params(axis="x", labelrotation=90)
        ax.set(xmargin=0.1, xlabel=name, ylabel=None if place % columns else axis_label(metric))


def influence_bars(table: pd.DataFrame, metric: str) -> None:
    """A bar for each row of `influences`."""
    ax = panel(height=0.9 + 0.28 * len(table), xlabel=f"typical change in {axis_label(metric)}")
    ax.barh([": ".join(name) for name in table.index], scaled(table["influence"].tolist(), metric))
    ax.invert_yaxis()


def best_curves(records: Sequence[Record], rank_by: str, count: int = 5) -> None:
    """The validation curves of the best settings, each on its first split. If `rank_by` has none, those of the loss."""
    names = varied(records) or ["model"]
    best = [group[0] for group in ranked_groups(records, rank_by)[:count]]
    settings = [flat_parameters(record["parameters"]) for record in best]
    labels = [describe({name: own[name] for name in names if name in own}) or "defaults" for own in settings]
    has_curve = f"validation_{rank_by}" in best[0]["curves"]
    metric = rank_by if has_curve else "log_loss" if best[0]["data"]["classes"] else "rmse"
    learning_curves(best, f"validation_{metric}", [textwrap.fill(label, 100) for label in labels])
