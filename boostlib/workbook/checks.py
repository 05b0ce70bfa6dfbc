"""Assertions that say what they compared. Each returns None, and adds a verdict to the line under its cell.

`check`, `check_identity` and `check_that` test a formula, and always raise AssertionError when it is broken.
`check_example`, `claim` and `reject` depend on the settings, which a reader may change: see `verdicts.lapse`.
"""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from boostlib.help import documented
from boostlib.workbook.display import DIGITS, LISTED, summary
from boostlib.workbook.verdicts import confirm, lapse

RTOL = 1e-9
ATOL = 1e-12


@documented()
def check(
    what: str, got: Any, expected: Any, *, rtol: float = RTOL, atol: float = ATOL, digits: int = DIGITS
) -> None:
    """Assert that two values agree in every entry.

    Parameters:
        what (str): Names the comparison in the line that is shown.
        got (number, text or array-like): The value to test. Put the more precise side here: where both agree to
            `digits`, only this one is shown.
        expected (number, text or array-like): The value by an independent route. The shapes must be equal, and NaN
            always raises AssertionError.
        rtol, atol (float): Two entries agree if they differ by at most atol + rtol·|expected|. Integers, fractions
            and text are compared exactly unless a tolerance is given.
        digits (int): How many significant digits are shown.
    """
    pair = _compare(what, got, expected, rtol, atol, digits)
    if not pair.close.all():
        raise AssertionError(f"{what}: {pair.difference(digits=17)}{pair.tolerance}")
    confirm("checked", what, f"{pair.agreement()}{pair.tolerance}")


@documented(check)
def check_identity(what: str, got: Any, expected: Any) -> None:
    """Assert that SymPy reduces the difference of two expressions to zero.

    Parameters:
        got, expected (SymPy expression, matrix or list): The two sides of the identity.
    """
    difference = _symbolic_difference(what, got, expected)
    if any(entry != 0 for entry in difference):
        raise AssertionError(f"{what}: SymPy leaves a difference of {_written(difference)}")
    confirm("proved", what, f"both sides are identically {_written(_entries(expected))}")


@documented()
def check_that(text: str, condition: Any) -> None:
    """Assert something that no setting may change, such as a proved bound.

    Parameters:
        text (str): The statement, in words.
        condition (bool or array-like of bool): Whether it holds. In an array, every entry must be true.
    """
    if failures := _failures(text, condition):
        raise AssertionError(f"{text}: {failures}")
    confirm("checked", text)


@documented(check)
def check_example(what: str, got: Any, expected: Any, **tolerances: Any) -> None:
    """`check` what holds only with the stored settings. If it fails, a reader gets a note and not an error.

    Parameters:
        got (number, text or array-like): The value to test, such as a number that the text works out by hand.
    """
    try:
        check(what, got, expected, **tolerances)
    except AssertionError as error:
        lapse(f"With these settings, the example comes out differently: {what}.", str(error))


@documented(check_that)
def claim(text: str, condition: Any) -> None:
    """State what was measured with the stored settings. If it fails, a reader gets a note and not an error."""
    if failures := _failures(text, condition):
        lapse(f"With these settings, this no longer holds: {text}.", f"It is {failures}.")
    else:
        confirm("measured", text)


@documented(check)
def reject(
    what: str, wrong: Any, expected: Any, *, rtol: float = RTOL, atol: float = ATOL, digits: int = DIGITS
) -> None:
    """Show that `check` would fail on a wrong form. If it would pass, a reader gets a note and not an error.

    Parameters:
        wrong (number, text or array-like): What the wrong form gives.
    """
    pair = _compare(what, wrong, expected, rtol, atol, digits)
    if pair.close.all():
        evidence = f"It should be rejected, but passes with {pair.agreement()}{pair.tolerance}."
        lapse(f"With these settings, this cannot be ruled out: {what}.", evidence)
    else:
        confirm("ruled out", what, f"{pair.difference(digits)}{pair.tolerance}")


@documented(check)
def reject_identity(what: str, wrong: Any, expected: Any) -> None:
    """Assert that two expressions differ. That SymPy cannot simplify their difference is not enough.

    Parameters:
        wrong, expected (SymPy expression, matrix or list): The wrong form, and the right one.
    """
    difference = _symbolic_difference(what, wrong, expected)
    if not any(entry.equals(0) is False for entry in difference):
        raise AssertionError(f"{what}: should be rejected, but {_written(difference)} may be zero")
    confirm("ruled out", what, f"off by {_written(difference)}")


def _failures(text: str, condition: Any) -> str:
    truths = np.asarray(condition)
    if truths.dtype != bool or truths.size == 0:
        raise TypeError(f"{text}: a claim needs one or more truth values, not {condition!r}")
    return "" if truths.all() else f"false in {np.count_nonzero(~truths)} of {truths.size} cases"


@dataclass(frozen=True)
class _Pair:
    """Two compared arrays: of floats, or of Python objects where the comparison was exact."""

    got: NDArray[Any]
    expected: NDArray[Any]
    close: NDArray[np.bool_]
    tolerance: str = ""
    digits: int = DIGITS
    decimals: int = 300

    def agreement(self) -> str:
        got = self._text(self.got, self.digits)
        if self.got.dtype == object:
            return f"{got} on both sides, exactly"
        # A finite difference or a float32 library is noisy in digits that the other side is not.
        if np.allclose(self.got, self.expected, rtol=10.0 ** (1 - self.digits), atol=10.0**-self.decimals):
            return f"{got} on both sides"
        return f"{got} against {self._text(self.expected, self.digits)}"

    def difference(self, digits: int) -> str:
        if self.close.size <= LISTED:
            return f"{self._text(self.got, digits)} is not {self._text(self.expected, digits)}"
        differing = np.argwhere(~self.close)
        first = (*differing[0], ...)
        got, expected = self._text(self.got[first], digits), self._text(self.expected[first], digits)
        return f"{len(differing)} of {self.close.size} values differ; the first, {got}, is not {expected}"

    def _text(self, values: NDArray[Any], digits: int) -> str:
        if values.dtype != object or (values.size > LISTED and _all(values, numbers.Rational)):
            return summary(values.astype(float), digits, self.decimals)
        if values.ndim == 0:
            return str(values.item())
        return f"[{', '.join(self._text(values[row, ...], digits) for row in range(len(values)))}]"


def _compare(what: str, got: Any, expected: Any, rtol: float, atol: float, digits: int) -> _Pair:
    left, right = np.asarray(got, dtype=object), np.asarray(expected, dtype=object)
    if left.shape != right.shape:
        raise AssertionError(f"{what}: the shapes {left.shape} and {right.shape} differ")
    if left.size == 0:
        raise AssertionError(f"{what}: there is nothing to compare")
    if any(value != value for side in (left, right) for value in side.flat):
        raise AssertionError(f"{what}: NaN cannot be compared")
    loosened = [
        f"{name} {value:g}"
        for name, value, default in (("rtol", rtol, RTOL), ("atol", atol, ATOL))
        if value != default
    ]
    textual = any(isinstance(value, str | None) for side in (left, right) for value in side.flat)
    if textual or (not loosened and _all(left, numbers.Rational) and _all(right, numbers.Rational)):
        return _Pair(left, right, np.asarray(left == right), digits=digits)
    left, right = left.astype(float), right.astype(float)
    close = np.asarray(np.isclose(left, right, rtol=rtol, atol=atol))
    decimals = max(4, round(-math.log10(atol))) if atol else 300  # digits below atol are noise
    return _Pair(left, right, close, f" ({', '.join(loosened)})" if loosened else "", digits, decimals)


def _all(values: NDArray[Any], kind: type) -> bool:
    return all(isinstance(value, kind) for value in values.flat)


def _entries(expression: Any) -> sympy.Matrix:
    return sympy.Matrix(
        expression if isinstance(expression, sympy.MatrixBase | list | tuple) else [expression]
    )


def _symbolic_difference(what: str, got: Any, expected: Any) -> sympy.Matrix:
    left, right = _entries(got), _entries(expected)
    if left.shape != right.shape or len(left) == 0:
        raise AssertionError(f"{what}: the shapes {left.shape} and {right.shape} cannot be compared")
    difference = (left - right).applyfunc(sympy.simplify)
    if difference.has(sympy.nan):
        raise AssertionError(f"{what}: NaN cannot be compared")
    return difference


def _written(entries: sympy.Matrix) -> str:
    return str(entries[0] if len(entries) == 1 else list(entries) if entries.cols == 1 else entries.tolist())
