"""AutoBoost from the binned rows to one sum of trees."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boostlib.arrays import Floats
from boostlib.binning.matrix import BinnedMatrix
from boostlib.binning.schema import Schema
from boostlib.boosting.auto.blend import blend_weights
from boostlib.boosting.auto.clock import Clock
from boostlib.boosting.auto.folds import Folds
from boostlib.boosting.auto.lookup import lookup_trees
from boostlib.boosting.auto.members import Member, Recipe, fit_member
from boostlib.boosting.auto.smooth import Smooth, fit_smooth
from boostlib.trees.grower import Grower
from boostlib.trees.tree import Tree

RECIPES = (
    Recipe("random thresholds", depth=6, lam=10, features=0.5, draws_thresholds=True, head_start=0.7),
    Recipe("best thresholds", depth=6, lam=1, features=0.5),
)
SMOOTH_TIME = 0.2  # its share of a time limit


class Summary(NamedTuple):
    """What a member did. Its loss is that of the held-out rows."""

    name: str
    rounds: int
    loss: float
    weight: float


class Blend(NamedTuple):
    start: Floats
    trees: list[Tree]
    members: list[Summary]
    loss: float
    smooth: Smooth | None = None  # the parts that the trees sum up
    trained: Sequence[Member] = ()


def auto_boost(
    matrix: BinnedMatrix, columns: Schema, folds: Folds, random: np.random.RandomState, clock: Clock
) -> Blend:
    smooth = fit_smooth(matrix, folds, clock.part(SMOOTH_TIME))
    members = []
    for i, recipe in enumerate(RECIPES):
        settings = recipe.settings(matrix, folds, columns)
        grower = Grower(
            matrix, settings, folds.objective.threads, folds.objective.reducer, folds.sample_weight
        )
        members.append(fit_member(recipe, grower, folds, smooth, random, clock.part(1 / (len(RECIPES) - i))))
    weights = blend_weights(folds, [member.held_out for member in members])

    start, held_out, head_start = folds.start, folds.start, 0.0
    trees, summaries = [], []
    for weight, member in zip(weights.tolist(), members, strict=True):
        summaries.append(Summary(member.recipe.name, member.rounds, folds.loss(member.held_out), weight))
        held_out = held_out + weight * (member.held_out - folds.start)
        head_start += weight * member.recipe.head_start
        share = weight / len(folds)
        if share:
            # A step of ν takes ν(2 − ν) of the tree's gain, so these gains compare with the additive model's.
            trees += [
                scaled(tree, share, math.sqrt(share * rate * (2 - rate)))
                for tree, rate in zip(member.trees, member.rates, strict=True)
            ]
    if smooth and head_start:
        start = start + head_start * smooth.offset
        effects, covers = head_start * smooth.effects, folds.curvature * smooth.weights
        trees = lookup_trees(matrix.mapper, effects, covers, columns) + trees
    return Blend(start, trees, summaries, folds.loss(held_out), smooth, members)


def scaled(tree: Tree, values: float, strength: float) -> Tree:
    return replace(tree, value=values * tree.value, strength=strength * tree.strength)
