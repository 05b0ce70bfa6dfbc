"""Fitting a model of any library, and learning the same facts about each."""

import hashlib
import math
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from boostlib.arrays import Array
from boostlib.datasets.dataset import Features
from boostlib.experiments.models import for_categories, import_peer

FINGERPRINT_ROUNDS = 10
_CATBOOST_CHOOSES = ("learning_rate", "leaf_estimation_iterations", "max_ctr_complexity")


@dataclass
class Clock:
    """Times the rounds of a fit, and says when it has used up its processor seconds or its rounds."""

    most_seconds: float = math.inf
    most_rounds: float = math.inf
    seconds: dict[int, float] = field(default_factory=dict)  # when each round, counted from 1, was complete
    is_up: bool = False
    began: float = field(default_factory=time.perf_counter)
    cpu_began: float = field(default_factory=time.process_time)

    @property
    def cpu_seconds(self) -> float:
        return time.process_time() - self.cpu_began

    @property
    def has_limit(self) -> bool:
        return min(self.most_seconds, self.most_rounds) < math.inf

    def tick(self, rounds: int) -> None:
        self.seconds[rounds] = time.perf_counter() - self.began
        self.is_up = rounds >= self.most_rounds or self.cpu_seconds >= self.most_seconds

    # As a callback of XGBoost's or ours. Stopping before a round lets early stopping judge the last one.

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> None:
        self.tick(epoch + 1)

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        return self.is_up


@dataclass(frozen=True)
class Rows:
    X: Features
    y: Array
    watched: tuple[Features, Array] | None = None  # for early stopping
    groups: Array | None = None  # for a model that holds rows out for itself

    @property
    def eval_set(self) -> list[tuple[Features, Array]] | None:
        return [self.watched] if self.watched else None


@dataclass(frozen=True)
class Fit:
    seconds: dict[int, float]  # the time at which each round, counted from 1, was complete
    rounds: int  # in the model; early stopping trains more than it keeps
    leaves: list[int]  # of each tree
    output: Callable[[Features], Array]
    staged: Callable[[Features, Collection[int]], Iterable[Array]]  # the output after those rounds
    fingerprint: str | None = None
    chosen: dict[str, Any] = field(default_factory=dict)  # what the library derived from the rounds asked for
    # The classes after those rounds, where offsets may have made another class the likeliest.
    labels: Callable[[Features, Collection[int]], Iterable[Array]] | None = None


def outputs(model: Any, X: Features, **options: Any) -> Array:
    """Probabilities from a classifier, predictions from a regressor."""
    return (model.predict_proba if is_classifier(model) else model.predict)(X, **options)


def fit(name: str, model: Any, rows: Rows, clock: Clock | None = None) -> Fit:
    fitters = {
        "auto": _auto,
        "xgboost": _xgboost,
        "lightgbm": _lightgbm,
        "catboost": _catboost,
        "forest": _forest,
    }
    model.set_params(**for_categories(name, rows.X))
    return fitters.get(name, _boostlib)(model, rows, clock or Clock())


def fingerprint(model: Any) -> str:
    """A sum of the first rounds' trees. A model stopped after those rounds has the same one."""
    per_round = len(model.trees_) // model.n_rounds_
    digest = hashlib.sha256()
    for tree in model.trees_[: FINGERPRINT_ROUNDS * per_round]:
        digest.update(np.concatenate([tree.feature, tree.left, tree.missing_left]).astype("<i8").tobytes())
        # Single precision, so that another machine's last bit of exp or log makes no difference.
        with np.errstate(over="ignore"):  # a split of missing from present has the largest threshold
            digest.update(np.append(tree.threshold, tree.value).astype("<f4").tobytes())
    return digest.hexdigest()[:16]


def _boostlib(model: Any, rows: Rows, clock: Clock) -> Fit:
    model.set_params(callbacks=[clock]).fit(rows.X, rows.y, groups=rows.groups, eval_set=rows.eval_set)
    model.set_params(callbacks=None)
    stages = model.staged_predict_proba if is_classifier(model) else model.staged_predict
    return Fit(
        dict(enumerate(model.round_seconds_, 1)),
        model.n_rounds_,
        [tree.n_leaves for tree in model.trees_],
        partial(outputs, model),
        partial(_after_rounds, stages),
        fingerprint(model) if model.trees_ else None,
        labels=partial(_after_rounds, model.staged_predict)
        if np.any(getattr(model, "offsets_", 0))
        else None,
    )


def _after_rounds(
    stages: Callable[[Features], Iterable[Array]], X: Features, rounds: Collection[int]
) -> Iterable[Array]:
    return (stage for m, stage in enumerate(stages(X), 1) if m in rounds)


def _auto(model: Any, rows: Rows, clock: Clock) -> Fit:
    """AutoBoost's trees are a model only when all are there, so it counts as one round."""
    model.fit(rows.X, rows.y, groups=rows.groups)
    clock.tick(1)
    leaves = [tree.n_leaves for tree in model.trees_]
    return Fit(clock.seconds, 1, leaves, partial(outputs, model), lambda X, rounds: [outputs(model, X)])


def _xgboost(model: Any, rows: Rows, clock: Clock) -> Fit:
    callback = import_peer("xgboost").callback.TrainingCallback()
    callback.before_iteration = clock.before_iteration
    callback.after_iteration = clock.after_iteration
    model.set_params(callbacks=[callback]).fit(rows.X, rows.y, eval_set=rows.eval_set, verbose=False)
    if model.booster == "gblinear":  # which keeps only its last weights
        last = max(clock.seconds)
        return Fit(
            {last: clock.seconds[last]}, last, [], partial(outputs, model), lambda X, _: [outputs(model, X)]
        )
    rounds = model.best_iteration + 1 if rows.watched else len(clock.seconds)
    return Fit(
        clock.seconds,
        rounds,
        [text.count("leaf=") for text in model.get_booster()[:rounds].get_dump()],
        partial(outputs, model),
        lambda X, rounds: (outputs(model, X, iteration_range=(0, m)) for m in rounds),
    )


def _lightgbm(model: Any, rows: Rows, clock: Clock) -> Fit:
    losses: list[float] = []

    def tick(state: Any) -> None:
        clock.tick(state.iteration + 1)
        losses.extend(result[2] for result in state.evaluation_result_list)
        if clock.is_up:
            best = int(np.argmin(losses)) if losses else state.iteration
            raise import_peer("lightgbm").callback.EarlyStopException(best, [])

    watched = dict(zip(("eval_X", "eval_y"), rows.watched or (), strict=False))
    # Left alone, LightGBM times two layouts and takes the faster, so its sums can differ from run to run.
    model.set_params(deterministic=True, force_row_wise=not model.force_col_wise)
    model.fit(rows.X, rows.y, callbacks=[tick], **watched)
    lines = model.booster_.model_to_string().splitlines()
    return Fit(
        clock.seconds,
        model.booster_.current_iteration(),  # a round in which no tree can split is not kept
        [int(line.removeprefix("num_leaves=")) for line in lines if line.startswith("num_leaves=")],
        partial(outputs, model),
        lambda X, rounds: (outputs(model, X, num_iteration=m) for m in rounds),
    )


def _catboost(model: Any, rows: Rows, clock: Clock) -> Fit:
    class Tick:
        def after_iteration(self, state: Any) -> bool:
            clock.tick(state.iteration)
            return not clock.is_up

    model.fit(rows.X, rows.y, eval_set=rows.watched, callbacks=[Tick()])
    used = model.get_all_params()
    output = partial(outputs, model, thread_count=model.get_param("thread_count"))
    return Fit(
        clock.seconds,
        model.tree_count_,
        model.get_tree_leaf_counts().tolist(),
        output,
        lambda X, rounds: (output(X, ntree_end=m) for m in rounds),
        chosen={name: used[name] for name in _CATBOOST_CHOOSES if name in used},
    )


def _forest(model: Any, rows: Rows, clock: Clock) -> Fit:
    """A forest has no rounds, so its learning curve is one point. Against a clock it grows in batches."""
    wanted, size = model.n_estimators, 0
    while size != wanted and not clock.is_up:
        size = min(wanted, size + 1 + size // 8) if clock.has_limit else wanted
        model.set_params(n_estimators=size, warm_start=True).fit(rows.X, rows.y)
        clock.tick(size)
    return Fit(
        {size: clock.seconds[size]},
        size,
        [tree.get_n_leaves() for tree in model.estimators_],
        partial(outputs, model),
        lambda X, rounds: [outputs(model, X)],
    )
