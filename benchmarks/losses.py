"""The test losses. They are written with NumPy, so that a measuring process imports only the library that it times."""

from typing import Any

import numpy as np

from benchmarks.ways import QUERY

LEVEL = 0.9  # of the quantile
NAMES = {
    "error": "error rate",
    "mae": "MAE",
    "pinball": "pinball",
    "poisson": "deviance",
    "ndcg": "1 − NDCG@10",
}


def error(model: Any, X: Any, y: Any) -> float:
    return (model.predict(X) != y).mean()


def log_loss(model: Any, X: Any, y: Any) -> float:
    return -np.log(model.predict_proba(X)[y[:, None] == model.classes_]).mean()


def rmse(model: Any, X: Any, y: Any) -> float:
    return np.sqrt(np.mean((y - model.predict(X)) ** 2))


def mae(model: Any, X: Any, y: Any) -> float:
    return np.abs(y - model.predict(X)).mean()


def pinball(model: Any, X: Any, y: Any) -> float:
    residuals = y - model.predict(X)
    return np.mean(residuals * (LEVEL - (residuals < 0)))


def poisson(model: Any, X: Any, y: Any) -> float:
    """The mean deviance, for whole numbers y."""
    mean = model.predict(X)
    return 2 * np.mean(y * np.log(np.maximum(y, 1) / mean) - y + mean)


def ndcg(model: Any, X: Any, y: Any) -> float:
    """1 − NDCG@10, so that lower is better here too."""

    def dcg(gains: Any, scores: Any) -> float:
        top = gains[np.argsort(-scores, kind="stable")[:10]]
        return top @ (1 / np.log2(2 + np.arange(len(top))))

    starts = range(QUERY, len(y), QUERY)
    queries = zip(np.split(2.0**y - 1, starts), np.split(model.predict(X), starts), strict=True)
    return 1 - np.mean([dcg(gains, scores) / dcg(gains, gains) for gains, scores in queries if gains.any()])
