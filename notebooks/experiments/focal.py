"""A loss, a model and a metric of one's own, for focal.toml."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


@dataclass
class Focal:
    """L = −(1 − p)^γ ln p, where p is the probability of the true class."""

    gamma: float = 2.0
    link = "softmax"  # F has a column for each class, and y holds class numbers

    def loss(self, y, F):
        log_p = log_softmax(F, axis=1)[np.arange(len(y)), y]
        return -((-np.expm1(log_p)) ** self.gamma) * log_p

    def derivatives(self, y, F):
        log_P = log_softmax(F, axis=1)
        P, log_p = np.exp(log_P), log_P[np.arange(len(y)), y, None]
        q = np.maximum(-np.expm1(log_p), 1e-12)  # 1 − p
        weight = q**self.gamma * (1 - self.gamma * np.exp(log_p) * log_p / q)
        # The true Hessian can be negative, so take that of the log loss, with the same weight.
        return weight * (P - np.eye(F.shape[1])[y]), weight * 2 * P * (1 - P)


def linear():
    return make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1000))


def worst_recall(y, p):
    """The recall of the class that is found least often."""
    predicted = p.argmax(axis=1) if p.ndim == 2 else p > 0.5
    return min(np.mean(predicted[y == k] == k) for k in np.unique(y))


worst_recall.higher_is_better = True
