"""AdaBoost: SAMME for classes (chapter 5) and AdaBoost.R2 for numbers (chapter 6)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.boosting.cart import classification_tree, heaviest_class, regression_tree
from boostlib.boosting.models import Vote
from boostlib.boosting.state import new_seed
from boostlib.formulas.adaboost import (
    confidence_ratio,
    r2_reweight,
    r2_vote,
    reweight,
    row_loss,
    samme_vote,
    weighted_error,
)
from boostlib.formulas.averages import weighted_mean
from boostlib.formulas.splits import ROUNDING
from boostlib.prediction.forest import Forest
from boostlib.trees.grower import Grower

FLOAT = np.finfo(np.float64)


def kept_alive(w: Floats) -> Floats:
    """Stop weights at the least float. One that underflowed to zero could never grow again."""
    return np.maximum(w, FLOAT.tiny)


@dataclass
class Log:
    """Each round's error, vote and normaliser."""

    errors: list[float] = field(default_factory=list)
    votes: list[float] = field(default_factory=list)
    normalizers: list[float] = field(default_factory=list)

    def add(self, error: float, vote: float, normalizer: float) -> None:
        self.errors.append(error)
        self.votes.append(vote)
        self.normalizers.append(min(normalizer, FLOAT.max))

    @property
    def deciding_vote(self) -> float:
        """A perfect learner's vote is infinite. One more than all the others together does the same."""
        return 1 + sum(self.votes)


def samme_rounds(
    grower: Grower, y: Array, w: Floats, learning_rate: float, random: np.random.RandomState, log: Log
) -> Iterator[Forest]:
    """Yield trees whose leaves give the round's vote to one class, until one is perfect or no better than chance."""
    K = grower.settings.outputs
    takes_part = w > 0
    w = w / w.sum()
    while True:
        w = kept_alive(w) * takes_part
        tree, predicted = classification_tree(grower, y, w, new_seed(random))
        wrong = (predicted != y) & takes_part
        error = weighted_error(wrong, w)
        if error >= (1 - 1 / K) * (1 - ROUNDING):
            return
        vote = learning_rate * samme_vote(error, K) if wrong.any() else log.deciding_vote
        w, normalizer = reweight(w, wrong, vote)
        log.add(error, vote, normalizer)
        yield Forest([tree.with_values(vote * (heaviest_class(tree.value)[:, None] == np.arange(K)))])
        if not wrong.any():
            return


def samme_weights(y: Array, w: Floats, outputs: Iterable[Floats]) -> Iterator[Floats]:
    """Replay the weights of each round, and those after the last, from each tree's (n, K) output."""
    w = kept_alive(w / w.sum())
    yield w
    for output in outputs:
        w = kept_alive(reweight(w, output.argmax(axis=1) != y, output.max())[0])
        yield w


def r2_rounds(
    grower: Grower,
    y: Floats,
    w: Floats,
    learning_rate: float,
    kind: str,
    random: np.random.RandomState,
    log: Log,
) -> Iterator[Vote]:
    """Yield trees fitted to rows drawn by weight, until one is perfect or has a mean loss of ½ or more."""
    n = len(y)
    w = w / w.sum()
    while True:
        w = kept_alive(w)
        seed = new_seed(random)
        counts = np.bincount(random.choice(n, n, p=w), minlength=n)
        tree, predicted = regression_tree(grower, y, None, seed, counts)
        loss = row_loss(y - predicted, kind)
        error = weighted_mean(loss, w)
        if error >= 0.5 and log.votes:
            return
        last = not 0 < error < 0.5  # a poor first tree is kept, because there is nothing better
        vote = log.deciding_vote if last else learning_rate * r2_vote(confidence_ratio(error))
        w, normalizer = r2_reweight(w, loss, vote)
        log.add(error, vote, normalizer)
        yield Vote(tree, vote)
        if last:
            return


def r2_weights(y: Floats, w: Floats, outputs: Iterable[Floats], votes: Floats, kind: str) -> Iterator[Floats]:
    """Replay the weights of each round, and those after the last, from each tree's (n, 1) output."""
    w = kept_alive(w / w.sum())
    yield w
    for output, vote in zip(outputs, votes, strict=True):
        w = kept_alive(r2_reweight(w, row_loss(y - output[:, 0], kind), vote)[0])
        yield w
