"""The tables and figures of table.ipynb: how the models compare, what drives the chosen one, and where it errs."""

import textwrap
from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from scipy.stats import rankdata
from sklearn.metrics import precision_recall_curve, roc_curve

from boostlib import AdaBoostRegressor
from boostlib.arrays import Array, Floats
from boostlib.datasets import Dataset
from boostlib.datasets.dataset import as_floats
from boostlib.experiments import figures, scores, tables
from boostlib.experiments.adapters import BoosterAdapter
from boostlib.experiments.figures import logarithmic, style
from boostlib.experiments.selection.choosing import Candidate, Selection
from boostlib.experiments.selection.verdict import loss_name, shown_loss
from boostlib.experiments.selection.verdict import table as table  # the report shows what verdict.txt holds
from boostlib.experiments.tables import describe
from boostlib.experiments.wording import Prose, amount, labels, listed, percent, prose
from boostlib.model_selection import stretches
from boostlib.parsing.columns import Reading
from boostlib.workbook import COLOURS, panels
from boostlib.workbook.plots import some_panels

MAX_COLUMNS = 200
SAMPLE = 500
MAX_VALUES = 20_000_000  # SHAP values in all, so that a wide table with many classes gets a smaller sample
MAX_VISITS = 200_000_000  # rows times leaves, to which SHAP's time is proportional
_BARS, _PANELS, _POINTS, _CATEGORIES, _CLASSES = 12, 6, 25, 8, 5
_DOTS = 3000
_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_REFERENCE: dict[str, Any] = {"color": COLOURS["grey"], "linewidth": 1, "linestyle": "-"}


def method(selection: Selection) -> Prose:
    """Say how the model was chosen."""
    count = len(selection.folds)
    scored = len(np.unique(np.concatenate([rows for _, rows in selection.folds])))
    later = ", later part" if selection.dataset.by_time else ""
    return prose(
        f"The training rows were divided {f'{count} times' if count > 1 else 'once'}, in the same way for every "
        f"model, which learnt from one part and was scored on the other{later}. That gave {scored:,} validation rows. "
        "The boosted model with the "
        f"lowest validation {loss_name(selection)} was chosen. Only then were they all fitted on the training rows and "
        "tested. Another may have a lower test score: that is often luck, and choosing by it would flatter."
    )


def settings(selection: Selection) -> str:
    """A line for each model, with its settings."""
    return "\n".join(
        f"{candidate.title}: {describe(record['parameters']['settings']) or 'no settings'}"
        for candidate, record in zip(selection.models, selection.records, strict=True)
    )


def losses(selection: Selection) -> None:
    """The test losses with their intervals, and the validation loss round by round."""
    by_round, tested = panels(2, height=3.2)
    candidates, name, worst = selection.with_baselines, loss_name(selection), 0.0
    for place, candidate in enumerate(candidates):
        look = style(candidate.record) if candidate.record else {"color": COLOURS["grey"], "linestyle": ":"}
        loss = shown_loss(selection, scores.mean_loss(selection.losses(candidate), selection.test_groups))
        worst = max(worst, loss[0])
        tested.plot(loss[1:], [place, place], "-", color=look["color"])
        tested.plot(loss[0], place, "o", color=look["color"])
        curve, best = shown_loss(selection, candidate.validation.curve), candidate.validation.choice
        if len(curve):
            marked: dict[str, Any] = {"marker": "o", "markersize": 5, "markevery": [best - 1]}
            by_round.plot(np.arange(1, len(curve) + 1), curve, label=candidate.title, **look, **marked)
        elif candidate is not selection.constant:
            by_round.axhline(
                shown_loss(selection, candidate.validation.loss), label=candidate.title, linewidth=1.2, **look
            )
    by_round.set(xlabel="round", ylabel=f"validation {name}", title="Stopping early")
    logarithmic(by_round, "x")
    tested.set_yticks(range(len(candidates)), [candidate.title for candidate in candidates])
    tested.set(
        xlabel=f"test {name}, with its 95% interval", ylim=(len(candidates) - 0.5, -0.5), title="On new rows"
    )
    tested.set_xlim(0, min(tested.get_xlim()[1], 3 * worst or 1))  # a few rows can give a vast interval
    plt.gcf().legend(*by_round.get_legend_handles_labels(), loc="outside lower center", ncols=5)


def columns(dataset: Dataset) -> pd.DataFrame:
    """One row of text for each column: how it was read and what it holds, or why it was left out."""
    assert isinstance(dataset.X, pd.DataFrame)
    readings = dataset.reading or {}  # a sample comes from no file of the user's, so it has none
    target = pd.Series(dataset.y, dtype="category" if dataset.classes else float)
    rows = [(readings.get("target", "y"), f"the target, for {dataset.task}", _values(target), "")]
    rows += [
        (name, "left out", why.removesuffix(" (see --keep)"), "")
        for name, why in list(dataset.left_out.items())[:MAX_COLUMNS]
    ]
    for name in dataset.X.columns[:MAX_COLUMNS]:
        blank = dataset.X[name].isna().mean()
        reading = str(Reading(**readings["columns"][name]) if readings else dataset.X[name].dtype)
        rows.append((name, reading, _values(dataset.X[name].dropna()), percent(blank) if blank else ""))
    if hidden := 1 + len(dataset.left_out) + dataset.X.shape[1] - len(rows):
        rows.append((f"and {hidden:,} more", "", "", ""))
    names = [row[0] for row in rows]
    return pd.DataFrame([row[1:] for row in rows], names, ["read as", "in the training rows", "missing"])


def _values(column: pd.Series) -> str:
    if column.empty:
        return ""
    if column.dtype == "category" or column.dtype.kind == "b":
        shares = column.value_counts(normalize=True).loc[lambda shares: shares > 0]
        values = labels([str(value) for value in shares.index[:3]], 20)
        named = [f"{value} ({share:.0%})" for value, share in zip(values, shares, strict=False)]
        return ", ".join(named) + (f" and {len(shares) - 3:,} more" if len(shares) > 3 else "")
    write = "{:.7g}".format if column.dtype.kind in "iuf" else str
    ends = map(write, (column.min(), column.max()))
    return " to ".join(end.removesuffix(" 00:00:00").removeprefix("0 days ") for end in ends)


@dataclass(frozen=True)
class Explanation:
    """The SHAP values of a sample of the training `rows`."""

    selection: Selection
    explained: Candidate  # the winner, unless its trees are not added up
    rows: pd.DataFrame
    shap: Floats  # (rows, scores, columns)

    @property
    def sizes(self) -> pd.Series:
        """Each column's mean absolute SHAP value, the largest first."""
        return pd.Series(np.abs(self.shap).mean(axis=(0, 1)), self.rows.columns).sort_values(ascending=False)


def explain(selection: Selection) -> Explanation:
    """Compute the SHAP values of the best model that has them."""
    sums = [
        candidate for candidate in selection.ranking if not isinstance(candidate.model, AdaBoostRegressor)
    ]
    explained, X = (sums or selection.ranking)[0], pd.DataFrame(selection.dataset.X)
    values = X.shape[1] * len(selection.dataset.classes or "y")
    leaves = sum(tree.n_leaves for tree in explained.model.trees_)
    count = max(20, min(SAMPLE, MAX_VALUES // values, MAX_VISITS // leaves))
    rows = X.sample(min(count, len(X)), random_state=0)
    shap = explained.model.predict_contributions(rows)[..., :-1].reshape(len(rows), -1, X.shape[1])
    if selection.is_binary and selection.rare_class == 0:  # the one score is that of the second class
        shap = -shap
    return Explanation(selection, explained, rows, shap)


def summary(explanation: Explanation) -> Prose:
    """Say which columns matter most."""
    selection, sizes = explanation.selection, explanation.sizes
    if not sizes.any():
        return prose("No column moves the predictions: the model is a constant.")
    top = list(sizes.index[:3][sizes.iloc[:3] > 0])
    text = f"The predictions depend most on {listed(top)}."
    if not selection.dataset.classes:
        text += f" On average, {top[0]!r} moves one by {amount(sizes.iloc[0], selection.dataset.unit)}."
    text += f" The figures use {len(explanation.rows):,} of the training rows."
    if explanation.explained is not selection.winner:
        text += (
            f" {selection.winner.title} takes the median of its trees and has no SHAP values, "
            f"so these are from the runner-up, {explanation.explained.title}."
        )
    return prose(text)


def contributions(explanation: Explanation) -> None:
    """A bar for each column's mean SHAP value. Beside it, a dot for each row, or with several classes their means."""
    sizes, classes = explanation.sizes[:_BARS], explanation.selection.dataset.classes
    places = explanation.rows.columns.get_indexer(sizes.index)
    bars, detail = panels(2, height=1.6 + 0.28 * len(sizes), sharey=True, width_ratios=[1, 1.7])
    bars.barh(range(len(sizes)), sizes, color=COLOURS["blue"], height=0.6)
    bars.set_yticks(range(len(sizes)), np.take(labels(list(explanation.rows), 32), places))
    bars.set(ylim=(len(sizes) - 0.5, -0.5), xlabel="mean size of the SHAP value", title="How much")
    if classes and explanation.shap.shape[1] > 1:
        shown = _commonest(explanation.selection, 15)
        means = np.abs(explanation.shap[:, shown][:, :, places]).mean(axis=0).T
        plt.colorbar(detail.imshow(means, cmap="Blues", aspect="auto", vmin=0), label="mean size")
        detail.set_xticks(
            range(len(shown)), _class_names(explanation.selection, shown), rotation=45, ha="right"
        )
        detail.set(title="For which class")
        detail.grid(visible=False)
        return
    jitter = np.random.RandomState(0).uniform(-0.28, 0.28, len(explanation.rows))
    colours = plt.get_cmap("coolwarm").with_extremes(bad=COLOURS["grey"])
    for line, place in enumerate(places):
        column = explanation.rows.iloc[:, place]
        level = rankdata(as_floats(column), nan_policy="omit") / max(1, column.count())
        shade = colours(level * np.nan if column.dtype == "category" else level)
        detail.scatter(explanation.shap[:, 0, place], line + jitter, s=7, c=shade, linewidths=0, alpha=0.8)
    key = plt.colorbar(plt.cm.ScalarMappable(cmap=colours), ax=detail, label="the column's value", aspect=30)
    key.set_ticks([0, 1], labels=["low", "high"])
    towards = "in the target's units"
    if classes:
        scored = explanation.selection.rare_class if explanation.selection.is_binary else 1
        towards = f"in log-odds of {_class_names(explanation.selection, [scored])[0]!r}"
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
        places = (np.linspace(0.02, 0.98, _POINTS) * len(known)).astype(int)
        grid = known.sort_values().iloc[places].drop_duplicates()
    changed, means = rows.copy(deep=False), []
    for place in range(len(grid)):
        changed[name] = grid.array.take(np.full(len(rows), place))
        means.append(BoosterAdapter().output(model, changed).mean(axis=0))
    return grid, np.array(means)


def dependence(explanation: Explanation) -> None:
    """The winner's partial dependence on the columns that matter most."""
    selection = explanation.selection
    names = [
        name
        for name, size in explanation.sizes[:_PANELS].items()
        if size > 0 and explanation.rows[name].count()
    ]
    if not names:
        return
    across = min(len(names), 3 if len(names) != 4 else 2)
    axes = some_panels(len(names), across, height=2.7, sharey=True)
    shown = [selection.rare_class] if selection.is_binary else _commonest(selection, _CLASSES)
    classes = _class_names(selection, shown) if selection.dataset.classes else [""]
    titles = dict(zip(explanation.rows, labels(list(explanation.rows), 42), strict=True))
    for ax, name in zip(axes, names, strict=True):
        grid, means = partial_dependence(selection.winner.model, explanation.rows, name)
        _draw(ax, grid, means[:, shown] if means.ndim == 2 else means[:, None])
        ax.set_title(textwrap.fill(titles[name], 24), size=9)
    what = "probability" if selection.dataset.classes else "prediction"
    if selection.is_binary:
        what += f" of {classes[0]!r}"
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


def _commonest(selection: Selection, count: int) -> list[int]:
    """Up to `count` classes, as the models number them: among those of the training rows."""
    if not selection.dataset.classes:
        return []
    sizes = np.unique(selection.dataset.positions(), return_counts=True)[1]
    return sorted(np.argsort(-sizes, kind="stable")[:count].tolist())


def _class_names(selection: Selection, numbers: list[int]) -> list[str]:
    seen = np.unique(selection.dataset.positions())
    names = labels(selection.dataset.classes or [], 18)
    return [names[seen[k]] for k in numbers]


def residuals(selection: Selection) -> None:
    """The truth against the prediction, and their difference against the prediction."""
    y, predicted = selection.y, selection.winner.output
    dots = np.random.RandomState(0).permutation(len(y))[:_DOTS]
    size, alpha = 9 if len(y) > 200 else 22, 0.3 if len(y) > 1000 else 0.6
    look: dict[str, Any] = {"s": size, "alpha": alpha, "linewidths": 0}
    truth, misses = panels(2, height=3.4)
    truth.plot([y.min(), y.max()], [y.min(), y.max()], **_REFERENCE)
    truth.scatter(predicted[dots], y[dots], **look)
    truth.set(xlabel="predicted", ylabel="true", title="Predictions")
    misses.axhline(0, **_REFERENCE)
    misses.scatter(predicted[dots], (y - predicted)[dots], **look)
    if len(bands := _bands(predicted)) > 2:
        means = np.array([(predicted[rows].mean(), (y - predicted)[rows].mean()) for rows in bands])
        misses.plot(*means.T, "o-", color=COLOURS["red"], markersize=4, label="mean of similar predictions")
        misses.legend(loc="upper left")
    misses.set(xlabel="predicted", ylabel="true − predicted", title="Residuals")


def spread(selection: Selection) -> Prose:
    """Say how far off the test predictions are."""
    misses, unit = selection.y - selection.winner.output, selection.dataset.unit
    half, most, worst = (amount(size, unit) for size in np.quantile(np.abs(misses), [0.5, 0.9, 1]))
    return prose(
        f"Half of the test predictions are within {half} of the truth, and nine in ten within {most}. The worst is "
        f"off by {worst}. On average they are {amount(abs(misses.mean()), unit)} too "
        f"{'low' if misses.mean() > 0 else 'high'}."
    )


def two_classes(selection: Selection) -> None:
    """The ROC curve, precision against recall, and calibration, for the rarer class."""
    is_rare, rare = selection.y == selection.rare_class, selection.rare_class
    if is_rare.all() or not is_rare.any():
        print("The test rows are all of one class, so there are no curves to draw.")
        return
    roc, trade, calibration = panels(3, height=3.1)
    linear: dict[str, Any] = {"color": COLOURS["grey"], "linestyle": ":"}
    winner: dict[str, Any] = {"color": COLOURS["blue"], "linestyle": "-"}
    for candidate, look in ((selection.linear, linear), (selection.winner, winner)):
        score = candidate.output[:, rare]
        area = scores.auc(is_rare, score, selection.test_groups).value
        roc.plot(*roc_curve(is_rare, score)[:2], label=f"{candidate.title}: {area:.3f}", **look)
        precision, recall, _ = precision_recall_curve(is_rare, score)
        trade.plot(recall, precision, drawstyle="steps-post", **look)
    roc.plot([0, 1], [0, 1], **_REFERENCE)
    roc.set(xlabel="false alarms among the others", ylabel="recall", title="ROC curve")
    roc.legend(title="AUC", loc="lower right", handlelength=1.4, fontsize=8, title_fontsize=8)
    trade.axhline(is_rare.mean(), **_REFERENCE)
    trade.set(xlabel="recall", ylabel="precision", ylim=(-0.05, 1.05), title="Precision against recall")
    _calibration(calibration, selection.winner.output[:, rare], is_rare, selection.test_groups)
    calibration.set(xlabel=f"probability of {_rare_name(selection)}", ylabel="share of that class")


def thresholds(selection: Selection) -> pd.DataFrame:
    """The precision and recall if rows are given the rarer class from each of several probabilities upwards."""
    is_rare, rows = selection.y == selection.rare_class, {}
    for threshold in _THRESHOLDS:
        flagged = selection.winner.output[:, selection.rare_class] >= threshold
        rows[f"{threshold:.0%}"] = {
            "test rows flagged": f"{flagged.sum():,}",
            "precision": percent(is_rare[flagged].mean()) if flagged.any() else "",
            "recall": percent(flagged[is_rare].mean()) if is_rare.any() else "",
        }
    return pd.DataFrame(rows).T.rename_axis(columns=f"flag {_rare_name(selection)} from")


def several_classes(selection: Selection) -> None:
    """The confusion matrix, and the calibration of the likeliest class's probability."""
    output, record = selection.winner.output, selection.winner.record
    assert record is not None
    confusion, calibration = panels(2, height=4.0, width_ratios=[1.3, 1])
    figures.draw_confusion(confusion, record)
    confusion.set_title("Which classes are confused")
    _calibration(calibration, output.max(axis=1), output.argmax(axis=1) == selection.y, selection.test_groups)
    calibration.set(xlabel="probability of the likeliest class", ylabel="share that is right", box_aspect=1)


def by_class(selection: Selection) -> pd.DataFrame:
    assert selection.winner.record is not None
    report = tables.class_report(selection.winner.record)
    return report.drop(columns="rows").map(percent).assign(**{"test rows": report["rows"].to_numpy()})


def _calibration(ax: Axes, probability: Floats, happened: Array, groups: Array) -> None:
    ax.plot([0, 1], [0, 1], **_REFERENCE)
    top = 0.0
    for rows in _bands(probability):
        centre, found = probability[rows].mean(), scores.proportion(happened[rows], groups[rows])
        ax.plot([centre, centre], [found.low, found.high], "-", color=COLOURS["blue"], linewidth=1)
        ax.plot(centre, found.value, "o", color=COLOURS["blue"], markersize=4)
        top = max(top, centre, found.high)
    ax.set(xlim=(-0.05 * top, 1.05 * top), ylim=(-0.05 * top, 1.05 * top), title="Calibration")


def _bands(values: Floats) -> list[Array]:
    """Up to ten bands of rows with similar values, each of about 15 rows or more. Equal values share one."""
    band = stretches(values, np.clip(len(values) // 15, 1, 10))
    return [np.flatnonzero(band == k) for k in np.unique(band)]


def _rare_name(selection: Selection) -> str:
    return repr(labels(selection.dataset.classes or [], 18)[selection.rare_class])
