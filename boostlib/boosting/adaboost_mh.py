"""AdaBoost.MH: trees whose leaves give every class a real vote."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.boosting.adaboost import Log, kept_alive
from boostlib.boosting.state import new_seed
from boostlib.formulas import elementary
from boostlib.formulas.adaboost import (
    class_signs,
    gentle_vote,
    hamming_error,
    normalised_weights,
    starting_weights,
)
from boostlib.formulas.splits import ROUNDING
from boostlib.prediction.forest import Forest
from boostlib.trees.grower import Grower
from boostlib.trees.tree import Tree

DRAWS = 20  # trees on drawn features that must all be useless before there is nothing left to learn


def _log_starting_weights(Y: Floats, w: Floats) -> Floats:
    """ln w₁ for rows of weight w. Those that take no part get −∞."""
    log_w = np.where(w > 0, elementary.log(kept_alive(w / w.sum())), -np.inf)
    return elementary.log(starting_weights(Y)) + log_w[:, None]


def mh_rounds(
    grower: Grower, y: Array, w: Floats, learning_rate: float, random: np.random.RandomState, log: Log
) -> Iterator[Forest]:
    """Yield trees of real votes, until they are no better than chance, or a perfect one would be repeated."""
    Y = class_signs(y, grower.settings.outputs)
    F = np.zeros_like(Y)
    takes_part, log_w1 = w > 0, _log_starting_weights(Y, w)
    draws_features = min(grower.settings.features) < len(grower.matrix.lengths)
    w, log_loss = normalised_weights(log_w1, Y, F)
    while True:
        for _ in range(DRAWS if draws_features else 1):
            tree, leaf, error = voting_tree(grower, Y, kept_alive(w), takes_part, new_seed(random))
            if (strongest := float(np.abs(tree.value).max())) > ROUNDING:
                break
        else:
            return
        tree = tree.with_values(learning_rate * tree.value)
        F += tree.value.T.take(leaf, axis=1).T  # by columns, as F lies
        log_loss_before = log_loss
        w, log_loss = normalised_weights(log_w1, Y, F)
        log.add(error, learning_rate * strongest, float(elementary.exp(log_loss - log_loss_before)))
        yield Forest([tree])
        # A perfect tree leaves the weights as they were. Its copies would drown out all the trees before it.
        if error == 0 and not draws_features and (Y * F > 0)[takes_part].all():
            return


def voting_tree(
    grower: Grower, Y: Floats, w: Floats, takes_part: Array, seed: int
) -> tuple[Tree, Array, float]:
    """The least-squares tree of the answers, each row's leaf, and the error. A row contributes g = −wY and h = w."""
    h = w * takes_part.sum()  # the grower's limits are shares of the number of rows
    part = grower.grow(-Y * h, h, 1.0 * takes_part, seed=seed)
    leaves = part.tree.leaves
    W_plus, W_minus = part.sums(w * (Y > 0))[leaves], part.sums(w * (Y < 0))[leaves]
    votes = np.zeros((part.size, Y.shape[1]))
    votes[leaves] = gentle_vote(W_plus, W_minus)
    return part.tree.with_values(votes), part.leaf, hamming_error(W_plus, W_minus)


def mh_weights(y: Array, w: Floats, outputs: Iterable[Floats], n_classes: int) -> Iterator[Floats]:
    """Replay the (n, K) weights of each round, and those after the last, from each tree's (n, K) output."""
    Y = class_signs(y, n_classes)
    log_w1 = _log_starting_weights(Y, w)
    for F in accumulate(outputs, initial=np.zeros_like(Y)):
        yield kept_alive(normalised_weights(log_w1, Y, F)[0])
