"""The independent side of many checks: splits and trees by brute force, and derivatives and minima found numerically.

They share no code with the kernels or the formulas. Given arrays of `Fraction`, the splits and trees are exact.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize_scalar

from boostlib.arrays import Array, Floats
from boostlib.help import documented


class Split(NamedTuple):
    feature: int
    threshold: float  # infinite for "present against missing"
    missing_left: bool
    gain: Any
    left: Array  # which rows go left


def candidate_splits(
    X: Floats, g: Array, h: Array, lam: Any = 0, min_child_weight: Any = 0
) -> Iterator[Split]:
    """Every way to split the rows on one feature, by feature and then by threshold.

    g and h hold a number for each row, or a row of numbers for several outputs.
    """
    g, h = g.reshape(len(X), -1), h.reshape(len(X), -1)

    def score(rows: Array) -> Any:
        return (g[rows].sum(axis=0) ** 2 / (h[rows].sum(axis=0) + lam)).sum()

    for feature, x in enumerate(X.T):
        missing = np.isnan(x)
        values = np.unique(x[~missing])
        for threshold in [*(values[:-1] + values[1:]) / 2, np.inf]:
            for missing_left in (False, True) if missing.any() else (False,):
                left = np.where(missing, missing_left, x <= threshold)
                if left.any() and not left.all() and min(h[left].sum(), h[~left].sum()) >= min_child_weight:
                    gain = score(left) + score(~left) - score(left | ~left)
                    yield Split(feature, threshold, missing_left, gain, left)


def best_split(X: Floats, g: Array, h: Array, lam: Any = 0, min_child_weight: Any = 0) -> Split | None:
    """The first candidate with the greatest gain, or None if there is no candidate."""
    splits = list(candidate_splits(X, g, h, lam, min_child_weight))
    best = max((split.gain for split in splits), default=0)
    rounding = 1e-11 * abs(best) if isinstance(best, float) else 0
    return next((split for split in splits if split.gain >= best - rounding), None)


def grow(X: Floats, g: Array, h: Array, depth: int, lam: Any = 0, min_child_weight: Any = 0) -> Array:
    """Each row's leaf weight in the greedy tree that makes every split of positive gain."""
    split = best_split(X, g, h, lam, min_child_weight) if depth else None
    if split is None or split.gain <= 0:
        return np.full(g.shape, -g.sum(axis=0) / (h.sum(axis=0) + lam))
    weights = np.empty_like(g)
    for rows in (split.left, ~split.left):
        weights[rows] = grow(X[rows], g[rows], h[rows], depth - 1, lam, min_child_weight)
    return weights


@documented()
def derivative(f: Callable[[Any], Any], x: ArrayLike, order: int = 1) -> Any:
    """Differentiate an elementwise function by central differences.

    Parameters:
        f (callable): The function.
        x (float or array-like): Where to differentiate it.
        order ({1, 2}): Which derivative. For a smooth function of ordinary size, the error is about 1e-10 or 1e-7.

    Returns:
        float or ndarray: The derivative, shaped like `x`.
    """
    x = np.asarray(x, dtype=float)
    # Each step balances the error of the formula against that of rounding.
    if order == 1:
        step = 1e-5
        return (f(x + step) - f(x - step)) / (2 * step)
    if order == 2:
        step = 2e-4
        return (f(x + step) - 2 * f(x) + f(x - step)) / step**2
    raise ValueError(f"order must be 1 or 2, not {order!r}.")


@documented()
def jacobian(f: Callable[[Any], Any], x: ArrayLike) -> NDArray[np.float64]:
    """Differentiate a function in each entry of its argument in turn, by central differences.

    Parameters:
        f (callable): Takes an array shaped like `x`.
        x (array-like): Where to differentiate it.

    Returns:
        ndarray: Its shape is `f(x).shape + x.shape`. For a scalar `f` this is its gradient, and for a gradient it is
            the Hessian.
    """
    point = np.asarray(x, dtype=float)

    def along(direction: NDArray[np.float64]) -> Any:
        return derivative(lambda t: np.asarray(f(point + t * direction.reshape(point.shape))), 0.0)

    partials = np.stack([along(direction) for direction in np.eye(point.size)], axis=-1)
    return partials.reshape(partials.shape[:-1] + point.shape)


@documented()
def minimise(f: Callable[[float], Any], low: float = -10.0, high: float = 10.0) -> float:
    """Find where a function of one number is least.

    Parameters:
        f (callable): The function, which must have a single valley.
        low, high (float): The interval to search.

    Returns:
        float: The minimiser, to about 1e-7 if the valley is smooth.
    """
    result = minimize_scalar(f, bounds=(low, high), method="bounded", options={"xatol": 1e-12})
    if not result.success:
        raise ValueError(f"No minimum was found between {low} and {high}: {result.message}")
    return float(result.x)
