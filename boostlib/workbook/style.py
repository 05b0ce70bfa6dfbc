"""One look for the figures, tables and numbers of every chapter."""

import sys
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
import sklearn
from cycler import cycler
from IPython import get_ipython

from boostlib.workbook.rounding import number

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
_DASHES = ["-", "--", "-.", ":", (0, (7, 2)), (0, (4, 1.5, 1, 1.5, 1, 1.5)), (0, (2, 2))]
_NAMES = ["GBDT", "AdaBoost", "second-order", "vector leaves", "XGBoost", "LightGBM", "scikit-learn"]
_LINES = cycler(color=list(COLOURS.values())[: len(_DASHES)], linestyle=_DASHES)

# Keyword arguments for `Axes.plot`. The dashes keep the families apart in greyscale.
FAMILIES: dict[str, dict[str, Any]] = dict(zip(_NAMES, _LINES, strict=True))

_MATPLOTLIB = {
    "axes.axisbelow": True,
    "axes.edgecolor": COLOURS["grey"],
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
