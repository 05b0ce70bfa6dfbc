"""The second-order estimators on a shard of the rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.boosting.objectives import Objective
from boostlib.cluster.shard import Shard, ShardGrower
from boostlib.estimators import inputs
from boostlib.estimators.inputs import Data
from boostlib.estimators.newton import NewtonBoostClassifier, NewtonBoostRegressor
from boostlib.estimators.newton_base import NewtonBoost
from boostlib.estimators.parameters import refuse_changed
from boostlib.formulas.averages import weighted_mean
from boostlib.formulas.losses import SoftmaxLoss
from boostlib.threads import Threads
from boostlib.trees.grower import Grower, Settings
from boostlib.trees.histograms import BLOCK_SLOTS


class _OnShard(NewtonBoost):
    shard: Shard

    def _settings(self, n: int, d: int, scores: int) -> Settings:
        return super()._settings(int(self.shard.pool(np.int64(n), np.add)), d, scores)

    def _grower(self, data: Data, settings: Settings, threads: Threads) -> Grower:
        return ShardGrower(np.asarray(data.X), data.w, settings, threads, self.shard)

    def _start(self, objective: Objective, data: Data) -> Floats:
        """A few weighted rows have the same best constant as all: one for each class, or each shard's mean."""
        if isinstance(objective.loss, SoftmaxLoss):
            y = np.arange(len(self.classes_))
            w = self.shard.pool(np.bincount(objective.y, data.w, len(y)), np.add)
        else:
            own = [weighted_mean(objective.y, data.w), data.w.sum()]
            y, w = self.shard.pool(np.array(own), np.append).reshape(-1, 2).T
        return super()._start(replace(objective, y=y), data._replace(y=y, w=w, weighted=True))


class _Regressor(_OnShard, NewtonBoostRegressor):
    pass


class _Classifier(_OnShard, NewtonBoostClassifier):
    def _targets(self, data: Data, training: bool = False) -> Array:
        if training:
            labels = self.shard.pool(inputs.read_classes(data.y), np.append)
            self.classes_ = inputs.distinct_values(labels, "y")[0]
        return super()._targets(data)


_ON_SHARD = {NewtonBoostRegressor: _Regressor, NewtonBoostClassifier: _Classifier}


def check_supported(model: Any) -> None:
    """Raise ValueError for a model that cannot be trained on shards."""
    if type(model) not in _ON_SHARD:
        raise ValueError(
            f"A cluster trains NewtonBoostClassifier and NewtonBoostRegressor, not {type(model).__name__}."
        )
    model.check_params()
    refuse_changed(model, ["booster", "tree_method"], "on a cluster, which sums histograms")
    if isinstance(model, NewtonBoostClassifier):
        refuse_changed(model, ["calibrate"], "on a cluster, which trains no pilot")
    if not isinstance(model.objective, str):
        raise ValueError("A cluster trains the built-in objectives, and not a loss of your own.")
    if model.max_bin >= BLOCK_SLOTS:
        raise ValueError(f"On a cluster max_bin must be below {BLOCK_SLOTS}, not {model.max_bin}.")


def fit_shard(model: Any, shard: Shard, *rows: Array, **held_out: Any) -> dict[str, Any]:
    """Train together with the other shards, and return the fitted attributes."""
    member = _ON_SHARD[type(model)](**model.get_params())
    member.shard = shard
    return {name: value for name, value in vars(member.fit(*rows, **held_out)).items() if name.endswith("_")}
