"""Showing things in a chapter: numbers as text that rounding noise does not change, and the shipped source."""

import inspect
import math
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from IPython.display import display
from numpy.typing import NDArray

DIGITS = 6
DECIMALS = 12
LISTED = 8  # longer arrays are summarised

_PACKAGE = Path(__file__).resolve().parents[1]


def number(value: float, digits: int = DIGITS, decimals: int = DECIMALS) -> str:
    """Write a number as text that rounding noise does not change, and never as -0.

    Parameters
    ----------
    value : float
        The number.
    digits, decimals : int, default=6 and 12
        The most significant digits, and the most places after the point.

    Returns
    -------
    str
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


def show(*definitions: Any) -> None:
    """Display the source of parts of boostlib.

    The output is Markdown, which every viewer highlights and which nbval compares: editing a function makes
    the chapters that show it stale. The plain-text form is its dotted name, which the book's index reads.

    Parameters
    ----------
    *definitions : function, kernel, class, method or property
        What to show. Anything that is defined outside boostlib raises ValueError.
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
