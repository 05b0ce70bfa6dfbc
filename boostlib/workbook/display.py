"""How every chapter looks: colours, the plot style, numbers that rounding noise does not change, and shown source."""

import inspect
import math
import sys
import textwrap
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
import sklearn
from cycler import cycler
from IPython import get_ipython
from IPython.display import display
from numpy.typing import NDArray

from boostlib.help import documented

DIGITS = 6
DECIMALS = 12
LISTED = 8  # longer arrays are summarised

_PACKAGE = Path(__file__).resolve().parents[1]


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


@documented()
def number(value: float, digits: int = DIGITS, decimals: int = DECIMALS) -> str:
    """Write a number as text that rounding noise does not change, and never as -0.

    Parameters:
        value (float): The number.
        digits, decimals (int): The most significant digits, and the most places after the point.

    Returns:
        str: The number as text.
    """
    # Rounding first to a few more digits sends both neighbours of a tie, such as 0.1234565, the same way.
    settled = float(f"{value:.{digits + 3}g}")
    return f"{round(settled, decimals) + 0.0:.{digits}g}"


def summary(values: NDArray[np.float64], digits: int = DIGITS, decimals: int = DECIMALS) -> str:
    """Write a short array in full, and a long one as its size, its range and a checksum."""
    if values.ndim == 0:
        return number(float(values), digits, decimals)
    if values.size <= LISTED:
        return f"[{', '.join(summary(part, digits, decimals) for part in values)}]"
    low, high = (number(end, digits, decimals) for end in (values.min(), values.max()))
    size = " × ".join(map(str, values.shape))
    if low == high:
        return f"{size} values, all {low}"
    return f"{size} values from {low} to {high}, checksum {_checksum(values, digits, decimals)}"


def _checksum(values: NDArray[np.float64], digits: int, decimals: int) -> str:
    """A weighted sum. It moves when an entry changes or two swap; unlike a hash, it ignores the last bits."""
    finite = np.where(np.isfinite(values), values, 0.0).ravel()
    largest = np.abs(finite).max() or 1.0
    # Where the terms cancel, digits finer than those of the largest term are noise.
    decimals = min(decimals, digits - 1 - math.floor(math.log10(float(number(largest, decimals=300)))))
    return number(math.fsum(finite * np.cos(np.arange(finite.size))), digits, decimals)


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


@documented()
def show(*definitions: Any) -> None:
    """Display the source of parts of boostlib.

    The output is Markdown, which every viewer highlights and which nbval compares: editing a function makes
    the chapters that show it stale. The plain-text form is its dotted name, which the book's index reads.

    Parameters:
        definitions (function, kernel, class, method or property): What to show. Anything that is defined outside
            boostlib raises ValueError.
    """
    for definition in definitions:
        plain: Any = definition.fget if isinstance(definition, property) else definition
        plain = inspect.unwrap(getattr(plain, "py_func", plain))
        file = Path(inspect.getfile(plain)).resolve()
        if not file.is_relative_to(_PACKAGE):
            raise ValueError(
                f"show() displays boostlib's own source, but {definition!r} is defined in {file}."
            )
        path = file.relative_to(_PACKAGE.parent).as_posix()
        source = textwrap.dedent(inspect.getsource(plain))
        forms = {
            "text/markdown": f"From `{path}`:\n\n```python\n{source}```",
            "text/plain": f"{plain.__module__}.{plain.__qualname__}",
        }
        display(forms, raw=True)
