"""One look for the figures, tables and numbers of every chapter, and general figures in one call.

The drawing functions return nothing, so a cell can end with one.
"""

import sys
from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import Any, TypeVar

import matplotlib.pyplot as plt
import matplotlib.style
import numpy as np
import pandas as pd
import sklearn
from cycler import cycler
from IPython import get_ipython
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from boostlib.workbook.display import number

Item = TypeVar("Item")

# Okabe and Ito's palette, which colour-blind readers can tell apart, and two neutrals.
COLOURS = {
    "blue": "#0072B2",
    "red": "#D55E00",
    "green": "#009E73",
    "purple": "#CC79A7",
    "orange": "#E69F00",
    "sky": "#56B4E9",
    "grey": "#8A8A8A",
    "ink": "#222222",
}
BLUE, RED, GREEN, PURPLE, ORANGE, SKY, GREY, INK = COLOURS.values()
_DASHES = ["-", "--", "-.", ":", (0, (7, 2)), (0, (4, 1.5, 1, 1.5, 1, 1.5)), (0, (2, 2))]
_NAMES = ["GBDT", "AdaBoost", "second-order", "vector leaves", "XGBoost", "LightGBM", "scikit-learn"]
_LINES = cycler(color=list(COLOURS.values())[: len(_DASHES)], linestyle=_DASHES)

# Keyword arguments for `Axes.plot`. The dashes keep the families apart in greyscale.
FAMILIES: dict[str, dict[str, Any]] = dict(zip(_NAMES, _LINES, strict=True))

_MATPLOTLIB = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.prop_cycle": _LINES,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "figure.constrained_layout.use": True,
    "figure.dpi": 110,
    "figure.figsize": (6.4, 3.4),
    "font.size": 10,
    "grid.color": "#EBEBEB",
    "legend.edgecolor": "none",
    "legend.fontsize": 9,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.8,
}

_NEUTRALS = [{"color": colour, "linestyle": dash} for dash in (":", "-", "--") for colour in (INK, GREY)]


def setup() -> None:
    """Apply the book's style. Tables and arrays are shown whole, since nbval cannot check what is hidden."""
    shell = get_ipython()
    if hasattr(shell, "kernel"):  # a notebook shows its figures, whatever MPLBACKEND says
        shell.enable_matplotlib("inline")
    matplotlib.style.use(["default", _MATPLOTLIB])
    for limit in ("max_rows", "max_columns", "max_colwidth", "max_seq_items"):
        pd.set_option(f"display.{limit}", None)
    pd.set_option("display.width", 110)
    pd.set_option("display.float_format", number)
    np.set_printoptions(threshold=sys.maxsize, linewidth=100, legacy="1.25")  # scalars without "np.float64"
    np.set_printoptions(formatter={"float_kind": lambda value: number(float(value))})
    sklearn.set_config(display="text")
    if shell:
        plain_text = shell.display_formatter.formatters["text/plain"]
        for kind in (float, np.float64, np.float32):
            plain_text.for_type(kind, lambda value, printer, _: printer.text(number(value)))


def panel(*, width: float = 6.4, height: float = 3.4, **settings: Any) -> Axes:
    """Start a figure with one panel.

    Parameters
    ----------
    width, height : float, default=6.4 and 3.4
        Its size in inches.
    **settings
        Passed to `Axes.set`, such as `title` or `yscale`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    return plt.figure(figsize=(width, height)).add_subplot(**settings)


def panels(columns: int, rows: int = 1, *, height: float = 3.0, **sharing: Any) -> list[Axes]:
    """Start a page-wide figure with a grid of panels.

    Parameters
    ----------
    columns : int
        Panels side by side.
    rows : int, default=1
        Panels above each other.
    height : float, default=3.0
        The height of each row, in inches.
    **sharing
        `sharex` or `sharey`, as in `pyplot.subplots`.

    Returns
    -------
    list of matplotlib.axes.Axes
        The panels in reading order.
    """
    _, grid = plt.subplots(rows, columns, figsize=(8.0, height * rows), squeeze=False, **sharing)
    return list(grid.flat)


def some_panels(count: int, columns: int, **options: Any) -> list[Axes]:
    """Start a figure with `count` `panels`, in rows of `columns`. The last row may be short."""
    axes = panels(columns, -(-count // columns), **options)
    for ax in axes[count:]:
        ax.remove()
    return axes[:count]


def panel_each(
    items: Mapping[str, Item], xlabel: str, ylabel: str, **options: Any
) -> Iterator[tuple[Axes, Item]]:
    """Yield each value of `items` with a panel that has its key as the title. `options` go to `panels`.

    The panels stand side by side, and share their y axis unless `sharey` is False.
    """
    axes = panels(len(items), **{"sharey": True} | options)
    axes[0].set_ylabel(ylabel)
    for ax, (title, item) in zip(axes, items.items(), strict=True):
        ax.set(title=title, xlabel=xlabel)
        yield ax, item


def legend(panel: int | None = None, **options: Any) -> None:
    """Add a legend to the current figure: inside that `panel`, or without one below all panels, in one row."""
    figure = plt.gcf()
    if panel is not None:
        figure.axes[panel].legend(**options)
    else:
        handles, labels = figure.axes[0].get_legend_handles_labels()
        options.setdefault("loc", "outside lower center")
        figure.legend(handles, labels, ncols=len(labels), **options)


def top_down(ax: Axes) -> None:
    """Let the rows of a horizontal chart run from the top down, with no grid lines along them."""
    ax.yaxis.set_inverted(True)
    ax.yaxis.grid(visible=False)


def over_rounds(lines: Mapping[str, Any], ylabel: str, ax: Axes | None = None, **settings: Any) -> None:
    """Draw `curves` with one value for each round, on a logarithmic axis."""
    ax = ax or panel()
    rounds = np.arange(1, len(next(iter(lines.values()))) + 1)
    curves(rounds, lines, xlabel="round", ylabel=ylabel, ax=ax, xscale="log", **settings)
    ax.xaxis.set_major_formatter("{x:g}")


def curves(
    x: ArrayLike,
    lines: Mapping[str, ArrayLike],
    *,
    xlabel: str,
    ylabel: str,
    ax: Axes | None = None,
    marker: str | None = None,
    **settings: Any,
) -> None:
    """Draw labelled lines, with a legend if there are several.

    Parameters
    ----------
    x : array-like
        The positions, the same for all lines.
    lines : mapping of str to array-like
        Each line's label and heights. A label that is in `FAMILIES` gets that family's style.
    xlabel, ylabel : str
        The labels of the axes.
    ax : Axes, default=None
        Where to draw. None starts a new figure.
    marker : str, default=None
        A Matplotlib marker for every point, such as "o".
    **settings
        Passed to `Axes.set`, such as `title` or `yscale`.
    """
    ax = ax or panel()
    # Beside a family, another line must not borrow a family's colour.
    others = cycle(_NEUTRALS if FAMILIES.keys() & lines.keys() else [{}])
    for label, y in lines.items():
        style = FAMILIES.get(label) or next(others)
        ax.plot(x, y, label=label, marker=marker, markersize=4, **style)
    if np.asarray(x).dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel=xlabel, ylabel=ylabel, **settings)
    if len(ax.get_legend_handles_labels()[0]) > 1:
        ax.legend()


def bars(
    values: Mapping[str, float], *, xlabel: str, ax: Axes | None = None, fmt: str = "{:.3g}", **settings: Any
) -> None:
    """Draw horizontal bars from the top down, each with its value beside it.

    Parameters
    ----------
    values : mapping of str to float
        Each bar's label and length. A label that is in `FAMILIES` gets that family's colour.
    xlabel : str
        The label of the axis.
    ax : Axes, default=None
        Where to draw. None starts a new figure.
    fmt : str, default="{:.3g}"
        How the values are written.
    **settings
        Passed to `Axes.set`, such as `title` or `yscale`.
    """
    ax = ax or panel(height=1.0 + 0.35 * len(values))
    colours = [FAMILIES[label]["color"] if label in FAMILIES else GREY for label in values]
    drawn = ax.barh([str(label) for label in values], list(values.values()), color=colours, height=0.65)
    ax.bar_label(drawn, fmt=fmt, padding=3)
    top_down(ax)
    ax.margins(x=0.12)
    ax.set(xlabel=xlabel, **settings)
