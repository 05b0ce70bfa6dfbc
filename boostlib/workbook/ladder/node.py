"""The rows that the steps work on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.datasets import make_friedman1

from boostlib.arrays import Array, Floats
from boostlib.runtime.loops import words_for
from boostlib.runtime.threads import spans

BINS = 256
SLOTS = 257  # for each feature. With 256, features would lie 4 kB apart and compete for the same cache lines.
LAM = 1.0  # λ, and also the least H of a child
SCALE = 2.0**40  # g and h are multiplied by it, and rounded to integers
BLOCK = 196  # features whose histogram takes 0.8 MB
SMALL = 50  # images in the small node


@dataclass(frozen=True)
class Node:
    """Rows, and their pairs (h, g). The properties are what a fit prepares once, so they are not timed."""

    X: Array
    pairs: Floats

    def __getitem__(self, rows: Any) -> "Node":
        return Node(self.X[rows], self.pairs[rows])

    @cached_property
    def columns(self) -> Array:
        return np.ascontiguousarray(self.X.T)

    @cached_property
    def lists(self) -> tuple[Array, Array]:
        """Row i has its entries in slots[starts[i]:starts[i + 1]], where a slot is 257·feature + value."""
        rows, features = np.nonzero(self.X)
        slots = (SLOTS * features + self.X[rows, features]).astype(np.uint32)
        return np.searchsorted(rows, np.arange(len(self.X) + 1)), slots

    @cached_property
    def integers(self) -> Array:
        return np.rint(self.pairs * SCALE).astype(np.int64)

    @cached_property
    def totals(self) -> tuple[float, float, float]:
        """H, G and λ."""
        H, G = self.pairs.sum(axis=0)
        return H, G, LAM

    @cached_property
    def integer_totals(self) -> tuple[int, int, float]:
        H, G = self.integers.sum(axis=0)
        return H, G, LAM * SCALE

    @cached_property
    def blocks(self) -> list["Node"]:
        return [Node(self.X[:, features], self.pairs) for features in spans(self.X.shape[1], BLOCK)]

    @cached_property
    def clean(self) -> tuple[Array, Array]:
        """A histogram, and a bit for each of its slots. Whoever uses them leaves them zero."""
        return self.histogram(np.int64), np.zeros(words_for(self.X.shape[1] * SLOTS), np.int64)

    def histogram(self, dtype: type = np.float64) -> Array:
        return np.zeros((self.X.shape[1], SLOTS, 2), dtype)


def digit_node(X: Array, digits: Array, seed: int) -> Node:
    """The log loss of "is it an 8?" under random probabilities."""
    p = np.random.default_rng(seed).uniform(0.05, 0.15, len(X))
    return Node(X, _pairs(p * (1 - p), p - (digits == 8)))


def table_node(n: int, seed: int) -> Node:
    """The squared loss of predicting the mean, on Friedman's first problem: ten features, with no common value."""
    X, y = make_friedman1(n, noise=1.0, random_state=seed)
    return Node((BINS * X).astype(np.uint8), _pairs(np.ones(n), y.mean() - y))


def graded_node(n: int, seed: int) -> Node:
    """The same problem with forty features, each rounded to one of four grades."""
    X, y = make_friedman1(n, 40, noise=1.0, random_state=seed)
    return Node((4 * X).astype(np.uint8), _pairs(np.ones(n), y.mean() - y))


def class_gradients(table: Node, classes: int) -> Floats:
    """A column of gradients for each class, when the rows are dealt into equal classes by the size of their target."""
    label = table.pairs[:, 1].argsort().argsort() * classes // len(table.X)
    return np.asfortranarray(_rounded(1 / classes - np.eye(classes)[label]))


def _pairs(h: Floats, g: Floats) -> Floats:
    return _rounded(np.column_stack([h, g]))


def _rounded(values: Floats) -> Floats:
    """As multiples of 2⁻²⁰ even floats add exactly, so all steps must agree to the last bit."""
    return np.rint(values * 2**20) / 2**20
