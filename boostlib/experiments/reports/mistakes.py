"""Where the chosen model goes wrong on the test rows."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import precision_recall_curve, roc_curve

from boostlib.arrays import Array, Floats
from boostlib.experiments import scores
from boostlib.experiments.contest import Contest
from boostlib.experiments.reports import figures, tables
from boostlib.experiments.reports.wording import Prose, amount, labels, percent, prose
from boostlib.model_selection import stretches
from boostlib.workbook import COLOURS, panels

_DOTS = 3000
_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_REFERENCE: dict[str, Any] = {"color": COLOURS["grey"], "linewidth": 1, "linestyle": "-"}


def residuals(contest: Contest) -> None:
    """The truth against the prediction, and their difference against the prediction."""
    y, predicted = contest.y, contest.winner.output
    dots = np.random.RandomState(0).permutation(len(y))[:_DOTS]
    look: dict[str, Any] = {
        "s": 9 if len(y) > 200 else 22,
        "alpha": 0.3 if len(y) > 1000 else 0.6,
        "linewidths": 0,
    }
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


def spread(contest: Contest) -> Prose:
    misses, unit = contest.y - contest.winner.output, contest.dataset.unit
    half, most, worst = (amount(size, unit) for size in np.quantile(np.abs(misses), [0.5, 0.9, 1]))
    return prose(
        f"Half of the test predictions are within {half} of the truth, and nine in ten within {most}. The worst is "
        f"off by {worst}. On average they are {amount(abs(misses.mean()), unit)} too "
        f"{'low' if misses.mean() > 0 else 'high'}."
    )


def two_classes(contest: Contest) -> None:
    """The ROC curve, precision against recall, and calibration, for the rarer class."""
    is_rare, rare = contest.y == contest.rare_class, contest.rare_class
    if is_rare.all() or not is_rare.any():
        print("The test rows are all of one class, so there are no curves to draw.")
        return
    roc, trade, calibration = panels(3, height=3.1)
    linear: dict[str, Any] = {"color": COLOURS["grey"], "linestyle": ":"}
    winner: dict[str, Any] = {"color": COLOURS["blue"], "linestyle": "-"}
    for entrant, look in ((contest.linear, linear), (contest.winner, winner)):
        score = entrant.output[:, rare]
        area = scores.auc(is_rare, score, contest.draws).value
        roc.plot(*roc_curve(is_rare, score)[:2], label=f"{entrant.title}: {area:.3f}", **look)
        precision, recall, _ = precision_recall_curve(is_rare, score)
        trade.plot(recall, precision, drawstyle="steps-post", **look)
    roc.plot([0, 1], [0, 1], **_REFERENCE)
    roc.set(xlabel="false alarms among the others", ylabel="recall", title="ROC curve")
    roc.legend(title="AUC", loc="lower right", handlelength=1.4, fontsize=8, title_fontsize=8)
    trade.axhline(is_rare.mean(), **_REFERENCE)
    trade.set(xlabel="recall", ylabel="precision", ylim=(-0.05, 1.05), title="Precision against recall")
    _calibration(calibration, contest.winner.output[:, rare], is_rare, contest.draws)
    calibration.set(xlabel=f"probability of {_rare_name(contest)}", ylabel="share of that class")


def thresholds(contest: Contest) -> pd.DataFrame:
    """What happens if a row is given the rarer class from each probability on."""
    is_rare, rows = contest.y == contest.rare_class, {}
    for threshold in _THRESHOLDS:
        flagged = contest.winner.output[:, contest.rare_class] >= threshold
        rows[f"{threshold:.0%}"] = {
            "test rows flagged": f"{flagged.sum():,}",
            "precision": percent(is_rare[flagged].mean()) if flagged.any() else "",
            "recall": percent(flagged[is_rare].mean()) if is_rare.any() else "",
        }
    return pd.DataFrame(rows).T.rename_axis(columns=f"flag {_rare_name(contest)} from")


def several_classes(contest: Contest) -> None:
    """The confusion matrix, and the calibration of the likeliest class's probability."""
    output, record = contest.winner.output, contest.winner.record
    assert record is not None
    confusion, calibration = panels(2, height=4.0, width_ratios=[1.3, 1])
    figures.draw_confusion(confusion, record)
    confusion.set_title("Which classes are confused")
    _calibration(calibration, output.max(axis=1), output.argmax(axis=1) == contest.y, contest.draws)
    calibration.set(xlabel="probability of the likeliest class", ylabel="share that is right", box_aspect=1)


def by_class(contest: Contest) -> pd.DataFrame:
    assert contest.winner.record is not None
    report = tables.class_report(contest.winner.record)
    return report.drop(columns="rows").map(percent).assign(**{"test rows": report["rows"].to_numpy()})


def _calibration(ax: Axes, probability: Floats, happened: Array, draws: Array) -> None:
    ax.plot([0, 1], [0, 1], **_REFERENCE)
    top = 0.0
    for rows in _bands(probability):
        centre, found = probability[rows].mean(), scores.share(happened[rows], draws[rows])
        ax.plot([centre, centre], [found.low, found.high], "-", color=COLOURS["blue"], linewidth=1)
        ax.plot(centre, found.value, "o", color=COLOURS["blue"], markersize=4)
        top = max(top, centre, found.high)
    ax.set(xlim=(-0.05 * top, 1.05 * top), ylim=(-0.05 * top, 1.05 * top), title="Calibration")


def _bands(values: Floats) -> list[Array]:
    """Up to ten bands of rows with similar values, each of about 15 rows or more. Equal values share one."""
    band = stretches(values, np.clip(len(values) // 15, 1, 10))
    return [np.flatnonzero(band == k) for k in np.unique(band)]


def _rare_name(contest: Contest) -> str:
    return repr(labels(contest.dataset.classes or [], 18)[contest.rare_class])
