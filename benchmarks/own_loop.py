"""Time a loop on `TreeGrower` and `TreeEnsemble` beside the built-in one: `python -m benchmarks.own_loop`."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit, softmax

from benchmarks.report import table
from benchmarks.tables import quantile_classes, read
from benchmarks.worker import seconds
from benchmarks.workloads import TABLES
from boostlib import NewtonBoostClassifier, NewtonBoostRegressor, TreeEnsemble, TreeGrower
from boostlib.arrays import Array

ROUNDS, RATE, DEPTH, REPEATS = 100, 0.1, 6, 5


def squared_error(F: Array, Y: Array) -> tuple[Array, Array]:
    return F - Y, np.ones_like(F)


def log_loss(F: Array, Y: Array) -> tuple[Array, Array]:
    p = expit(F)
    return p - Y, p * (1 - p)


def softmax_loss(F: Array, Y: Array) -> tuple[Array, Array]:
    p = softmax(F, axis=1)
    return p - Y, 2 * p * (1 - p)


def loop(X: Array, Y: Array, derivatives: Callable[[Array, Array], tuple[Array, Array]]) -> TreeEnsemble:
    grower, F, trees = TreeGrower(X, max_depth=DEPTH), np.zeros_like(Y), []
    for _ in range(ROUNDS):
        g, h = derivatives(F, Y)
        for k in range(F.shape[1]):
            tree, step = grower.grow(g[:, k], h[:, k])
            F[:, k] += RATE * step
            trees.append(tree)
    return TreeEnsemble(trees, weights=RATE, start=np.zeros(F.shape[1]))


def ratios(X: Array, y: Array) -> list[str]:
    """The loop's time over the estimator's, for numbers, two classes and five. Each is a median of turns."""
    settings = {"n_estimators": ROUNDS, "learning_rate": RATE, "max_depth": DEPTH}
    two, five = quantile_classes(y, 2), quantile_classes(y, 5)
    cases = [
        (NewtonBoostRegressor(**settings), y, y[:, None], squared_error),
        (NewtonBoostClassifier(**settings), two, 1.0 * two[:, None], log_loss),
        (NewtonBoostClassifier(**settings), five, np.asfortranarray(np.eye(5)[five]), softmax_loss),
        (NewtonBoostClassifier(**settings), five, np.eye(5)[five], softmax_loss),
    ]
    found = []
    for model, target, Y, derivatives in cases:
        own, built_in = partial(loop, X, Y, derivatives), partial(model.fit, X, target)
        found.append(f"{np.median([seconds(own) / seconds(built_in) for _ in range(REPEATS)]):.2f}")
    return found


if __name__ == "__main__":
    data = {name: read(name) for name in TABLES}
    rows = [[f"{name}, {len(X):,} × {X.shape[1]}", *ratios(X, y)] for name, (X, y) in data.items()]
    print(table(["Table", "Numbers", "Two classes", "Five classes", "Five, stored by rows"], rows))
