"""Figures made from records. Each function draws one and returns nothing, so a cell can end with it."""

import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import LogLocator, NullFormatter

from boostlib import workbook
from boostlib.datasets import Dataset
from boostlib.experiments.records import Record, labels_and_predictions
from boostlib.experiments.tables import error_interval, title
from boostlib.experiments.wording import labels
from boostlib.help import documented
from boostlib.workbook import COLOURS, FAMILIES, panel, panels
from boostlib.workbook.plots import some_panels

_LABELS = {
    "error": "error (%)",
    "balanced_error": "balanced error (%)",
    "log_loss": "log loss",
    "brier": "Brier score",
}
_MORE_STYLES: dict[str, dict[str, Any]] = {
    "AutoBoost": {"color": COLOURS["ink"], "linestyle": "-"},
    "AdaBoost.MH": {"color": COLOURS["red"], "linestyle": "-"},
    "CatBoost": {"color": COLOURS["ink"], "linestyle": ":"},
    "jittered copies": {"color": COLOURS["purple"], "linestyle": "-"},
}
_MARKERS = dict(zip(FAMILIES | _MORE_STYLES, "osD^vPX*p<>", strict=True))


def setup() -> None:
    """Apply the book's style, and keep the dollar signs in a user's labels from starting mathematics."""
    workbook.setup()
    plt.rcParams["text.parse_math"] = False
    pd.set_option("display.float_format", "{:.4g}".format)  # the book's would show a tiny p-value as 0
    pd.set_option("display.html.use_mathjax", False)
    warnings.filterwarnings("ignore", "Glyph .* missing from font")


def show() -> None:
    """Put the figure into the notebook now, between the lines that a loop prints."""
    plt.show()


def errors(records: Sequence[Record]) -> None:
    """The test errors with their 95% intervals."""
    ax = panel(height=0.9 + 0.35 * len(records), xlabel="test error (%), with its 95% interval")
    for place, record in enumerate(records):
        ax.plot(100 * np.array(error_interval(record)), [place, place], "-", color=style(record)["color"])
        ax.plot(100 * record["metrics"]["test_error"], place, **point_style(record))
    ax.set_yticks(range(len(records)), [title(record) for record in records])
    ax.set(xlim=(0, None), ylim=(len(records) - 0.5, -0.5))


@documented()
def learning_curves(records: Sequence[Record], metric: str, labels: Sequence[str] | None = None) -> None:
    """Draw each record's score by round and by second of training, in a new Matplotlib figure.

    Parameters:
        records (sequence of dict): Records, as from `read_records` or `published_records`.
        metric (str): One of the records' curves: ``"validation_"`` or ``"test_"``, followed by ``"error"``,
            ``"log_loss"``, ``"rmse"`` or ``"mae"``.
        labels (sequence of str): A name for each record. By default a curve has its model's name and colour.
    """
    by_round, by_second = panels(2, height=3.4, sharey=True)
    for place, record in enumerate(records):
        curves = record["curves"]
        look = {"label": labels[place]} if labels else {"label": title(record), **style(record)}
        for ax, x in ((by_round, curves["round"]), (by_second, curves["seconds"])):
            ax.plot(x, scaled(curves[metric], metric), marker="o", markersize=3.5, markevery=[-1], **look)
    by_round.set(xlabel="round", ylabel=axis_label(metric))
    by_second.set(xlabel="seconds of training")
    for ax in (by_round, by_second):
        logarithmic(ax, "x")
    if all(min(record["curves"][metric]) > 0 for record in records):
        logarithmic(by_round, "y")
    handles = by_round.get_legend_handles_labels()
    plt.gcf().legend(*handles, loc="outside lower center", ncols=1 if labels else 4)


def learning_curve(record: Record) -> None:
    """A record's first score by round. It is plain because drawing can take longer than a small point's training."""
    metric = next(iter(record["metrics"]))
    _, ax = plt.subplots(figsize=(5.0, 2.6), layout="none")
    ax.plot(record["curves"]["round"], scaled(record["curves"][metric], metric), marker=".", **style(record))
    ax.set(xlabel="round", ylabel=axis_label(metric))


def race(records: Sequence[Record]) -> None:
    """The test error by second, close up, with each model's final error and its 95% interval."""
    ax = panel(width=7.2, height=3.6, xlabel="seconds of training", ylabel="test error (%)")
    for record in records:
        seconds, error = record["curves"]["seconds"], scaled(record["curves"]["test_error"], "error")
        colour = style(record)["color"]
        ax.plot(seconds, error, **style(record), label=f"{title(record)}: {error[-1]:.2f}%")
        ax.plot([seconds[-1]] * 2, 100 * np.array(error_interval(record)), "-", color=colour, linewidth=1.2)
        ax.plot(seconds[-1], error[-1], "o", color=colour, markersize=5)
    ax.set(xlim=(0, None), ylim=(0, 250 * max(record["metrics"]["test_error"] for record in records)))
    ax.set_title(
        "{name}: trained on {rows[train]:,} rows, tested on {rows[test]:,}".format(**records[0]["data"])
    )
    ax.legend(title="final error (bars: 95% interval)", title_fontsize=9, loc="upper right")


def confusion_matrices(records: Sequence[Record]) -> None:
    """Counts of true against predicted class. Only the mistakes are shaded, on one scale."""
    darkest = max(_wrong(record).max() for record in records)
    for ax, record in zip(_grid(records, 4.0), records, strict=True):
        draw_confusion(ax, record, darkest)


def draw_confusion(ax: Axes, record: Record, darkest: int = 0) -> None:
    matrix, wrong = np.array(record["confusion"]["test"]), _wrong(record)
    ax.imshow(wrong, cmap="Oranges", vmin=0, vmax=1.5 * max(1, darkest, wrong.max()))
    ax.set(xlabel="predicted", ylabel="true")
    ax.grid(visible=False)
    if len(matrix) <= 30:
        names = labels(record["data"]["classes"])
        ax.set_xticks(range(len(names)), names, rotation=90 * (max(map(len, names)) > 3))
        ax.set_yticks(range(len(names)), names)
    for i, j in np.argwhere(matrix) if len(matrix) <= 12 else ():
        colour = COLOURS["grey" if i == j else "ink"]
        ax.text(j, i, matrix[i, j], ha="center", va="center", size=7.5, color=colour)


def _wrong(record: Record) -> np.ndarray:
    matrix = np.array(record["confusion"]["test"])
    return matrix - np.diag(matrix.diagonal())


def predictions(records: Sequence[Record]) -> None:
    """Predicted against true values, in regression."""
    for ax, record in zip(_grid(records, 3.0, columns=3), records, strict=True):
        y, predicted = labels_and_predictions(record)
        ax.plot([y.min(), y.max()], [y.min(), y.max()], color=COLOURS["grey"], linewidth=1)
        ax.scatter(y, predicted, s=8, alpha=0.5, color=style(record)["color"], linewidths=0)
        ax.set(xlabel="true", ylabel="predicted")


def importances(records: Sequence[Record]) -> None:
    """Each feature's share of the importance: a map for images, else bars for the twelve largest."""
    shares = 100 * np.array([record["importances"] for record in records])
    data = records[0]["data"]
    axes = _grid(records, 2.3 if data["image_shape"] else 3.4, columns=len(records), sharey=True)
    top = np.argsort(-shares.mean(axis=0), kind="stable")[:12]
    for ax, record, share in zip(axes, records, shares, strict=True):
        if data["image_shape"]:
            # A square root, or the few best pixels would hide the rest.
            norm = PowerNorm(0.5, 0, shares.max())
            image = ax.imshow(share.reshape(data["image_shape"]), cmap="magma", norm=norm)
            ax.set_axis_off()
        else:
            ax.barh(range(len(top)), share[top], color=style(record)["color"])
            ax.set_yticks(range(len(top)), np.take(labels(data["features"]), top))
            ax.set(xlabel="importance (%)", xlim=(0, 1.05 * shares.max() or 1), ylim=(len(top) - 0.5, -0.5))
    if data["image_shape"]:
        plt.colorbar(image, ax=axes, label="importance (%)", shrink=0.75)


def wrong_images(records: Sequence[Record], dataset: Dataset, count: int = 12) -> None:
    """The first test images that only one model gets wrong, and those that all do, as "true→predicted"."""
    if not (dataset.classes and dataset.image_shape):
        raise ValueError(f"{dataset.name} holds no images.")
    predicted = np.array([labels_and_predictions(record)[1] for record in records])
    images, y = dataset.arrays(test=True)
    wrong = predicted != y
    rows = [
        (f"only {title(r)}", wrong[i] & (wrong.sum(axis=0) == 1), predicted[i]) for i, r in enumerate(records)
    ]
    rows.append(("all of them", wrong.all(axis=0), predicted[0]))
    _, grid = plt.subplots(len(rows), count, figsize=(8.0, 0.8 * len(rows)))
    for axes, (name, chosen, guesses) in zip(grid, rows, strict=True):
        for ax in axes:
            ax.set(xticks=[], yticks=[], frame_on=False)
        axes[0].set_ylabel(f"{name}\n({chosen.sum():,})", rotation=0, ha="right", va="center", size=9)
        for ax, i in zip(axes, np.flatnonzero(chosen), strict=False):
            ax.imshow(images[i].reshape(dataset.image_shape), cmap="gray_r")
            caption = f"{dataset.classes[y[i]]}→{dataset.classes[guesses[i]]}"
            ax.set_title(caption, loc="center", size=8, pad=2)


def _grid(records: Sequence[Record], height: float, columns: int = 2, **sharing: Any) -> list[Axes]:
    """One titled panel for each record."""
    axes = some_panels(len(records), columns, height=height, **sharing)
    for ax, record in zip(axes, records, strict=True):
        ax.set_title(title(record))
    return axes


def logarithmic(ax: Axes, which: str) -> None:
    """A logarithmic axis labelled with plain numbers, as densely as its range allows."""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    low, high = axis.get_view_interval()
    steps = (1,) if high > 200 * low else (1, 2, 5) if high > 12 * low else (1, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(lambda x, _: f"{x / 1000:,g}k" if high > 20_000 else f"{x:,g}")
    axis.set_minor_formatter(NullFormatter())


def style(record: Record) -> dict[str, Any]:
    return (FAMILIES | _MORE_STYLES).get(title(record), FAMILIES["scikit-learn"])


def point_style(record: Record) -> dict[str, Any]:
    return style(record) | {"linestyle": "none", "marker": _MARKERS.get(title(record), "X"), "markersize": 5}


def scaled(values: Sequence[float], metric: str) -> np.ndarray:
    return np.array(values) * (100 if metric.endswith("error") else 1)


def axis_label(metric: str) -> str:
    part, _, name = metric.partition("_")
    return f"{part} {_LABELS.get(name, name.upper())}"
