"""Running an experiment, from its rows to its record."""

from __future__ import annotations

import contextlib
import hashlib
import math
import platform
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.metrics import confusion_matrix

from boostlib.arrays import Array
from boostlib.datasets import Dataset
from boostlib.datasets.dataset import Features, take
from boostlib.datasets.targets import MAX_CLASSES
from boostlib.estimators.base import shares
from boostlib.estimators.parameters import integer
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.models import PEERS, as_input, for_categories, import_peer
from boostlib.experiments.records import VERSION, Record, pack
from boostlib.experiments.scores import (
    ALL_METRICS,
    METRICS,
    answers,
    log_loss_name,
    measure,
    row_losses,
    widened,
)
from boostlib.model_selection import stretches

_STRETCHES = 20
TEST_BLOCKS = 50
FINGERPRINT_ROUNDS = 10
_CATBOOST_CHOOSES = ("learning_rate", "leaf_estimation_iterations", "max_ctr_complexity")


def check(experiment: Experiment, dataset: Dataset) -> None:
    """Raise a ValueError for a fault that can be found without training."""
    experiment.sizes(dataset)
    model = experiment.build(dataset.task)
    if experiment.model not in PEERS:
        model.check_params()
        return
    # The peers check their settings only as they fit, so they fit one round on a scrap of the data.
    scrap = _few_rows(dataset.y, 20)
    rows, seen = _training_rows(experiment, dataset, scrap, scrap)
    rounds = "iterations" if "iterations" in experiment.settings else "n_estimators"
    if integer(1).accepts(experiment.settings.get(rounds, 1)):
        model.set_params(**{rounds: 1})
    try:
        with warnings.catch_warnings(action="ignore"):
            fit(experiment.model, _with_metric(model, seen), rows)
    except Exception as error:  # each library has its own kinds
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{experiment.model} refuses the settings {experiment.settings}: {cause}") from None


def train(experiment: Experiment, dataset: Dataset, progress: bool = False, curves: bool = True) -> Record:
    """Fit the model, score it and return its record. `progress` shows a bar for boostlib's models."""
    check(experiment, dataset)
    return _trained(
        experiment, dataset, {"most_seconds": experiment.max_seconds or math.inf}, progress, curves
    )[1]


def trained(experiment: Experiment, dataset: Dataset) -> tuple[Any, Record]:
    """`train`, which also returns the model. Its classes are numbered from 0, among those that it saw."""
    check(experiment, dataset)
    return _trained(experiment, dataset, {"most_seconds": experiment.max_seconds or math.inf})


def retrain(record: Record, dataset: Dataset, progress: bool = False, **changes: Any) -> Record:
    """Train a record's model again. If its time ran out, this one stops in the same round on any machine."""
    experiment = Experiment(**record["parameters"] | changes)
    return _trained(experiment, dataset, {"most_rounds": record["cost"].get("cut_at", math.inf)}, progress)[1]


def _trained(
    experiment: Experiment,
    dataset: Dataset,
    limits: dict[str, Any],
    progress: bool = False,
    curves: bool = True,
) -> tuple[Any, Record]:
    versions = experiment.software()
    own, scored, watched = experiment.parts(dataset)
    rows, seen = _training_rows(experiment, dataset, own, watched)
    model = _with_metric(experiment.build(dataset.task), seen)
    if experiment.model not in PEERS:
        _compile(experiment, dataset.task, rows)
        if progress:
            bar = {"verbose": 1, "verbosity": 2}
            model.set_params(**{name: bar[name] for name in bar.keys() & model.get_params().keys()})
    clock = Clock(**limits)
    fitted = fit(experiment.model, model, rows, clock)
    cpu_seconds = clock.cpu_seconds

    # A peer predicts each stage from scratch, so its curves get fewer points.
    rounds = [m for m in fitted.seconds if m <= fitted.rounds]
    rounds = checkpoints(rounds, 15 if experiment.model in PEERS else 120) if curves else []
    leaves = (
        np.reshape(fitted.leaves, (fitted.rounds, len(fitted.leaves) // fitted.rounds)).sum(axis=1).cumsum()
    )
    record: Record = {
        "record_version": VERSION,
        "parameters": experiment.parameters,
        "data": about_data(dataset, len(rows.y), len(scored)),
        "software": versions,
        "platform": f"Python {platform.python_version()}, {platform.system()} {platform.machine()}",
        "metrics": {},
        "cost": {
            "rounds": fitted.rounds,
            "trees": len(fitted.leaves),
            "leaves": int(leaves[-1]),
            "fit_seconds": rounded(max(fitted.seconds.values())),
            "cpu_seconds": rounded(cpu_seconds),
            **({"cut_at": max(clock.seconds)} if clock.is_up else {}),
        },
        "fingerprint": fitted.fingerprint,
        "curves": {
            "round": rounds,
            "seconds": [rounded(fitted.seconds[m]) for m in rounds],
            "leaves": [int(leaves[m - 1]) for m in rounds],
        },
        "confusion": {},
        **({"chosen": fitted.chosen} if fitted.chosen else {}),
    }

    if len(scored):
        add_scores(record, "validation", fitted, *_rows(experiment, dataset, scored), seen)
    if experiment.score_test:
        X, y = _rows(experiment, dataset, slice(None), test=True)
        record |= fields_of_test(
            y, *add_scores(record, "test", fitted, X, y, seen), dataset.groups(test=True)
        )
        record["importances"] = [rounded(share, 3) for share in shares(model.feature_importances_)]
    if dataset.X_unlabelled is not None:
        X = as_input(dataset.X_unlabelled, experiment.model, experiment.settings)
        assert seen is not None
        likeliest = seen[answers(fitted.output(X))]
        record["unlabelled"] = pack(next(labels(fitted, X, [fitted.rounds], seen), likeliest), "u1")
    return model, record


def _with_metric(model: Any, seen: Array | None) -> Any:
    """ "log_loss" stands for the `eval_metric` of two classes or of more, so that one grid can serve both."""
    if seen is not None and getattr(model, "eval_metric", None) == "log_loss":
        model.set_params(eval_metric=log_loss_name(len(seen)))
    return model


def fit_options(experiment: Experiment, dataset: Dataset, rows: np.ndarray | slice) -> dict[str, Any]:
    return {"groups": own_groups(dataset, rows)} if experiment.model not in PEERS else {}


def own_groups(dataset: Dataset, rows: np.ndarray | slice = slice(None)) -> np.ndarray | None:
    """Which of those rows belong together, for a model that holds rows out for itself."""
    if dataset.division is None:
        return None
    groups = dataset.groups()[rows]
    groups = stretches(groups, _STRETCHES) if dataset.by_time else groups
    return groups if np.ptp(groups) else None


def retrain_fingerprint(record: Record, dataset: Dataset) -> str | None:
    """Retrain the first rounds of a record's model. The result equals its `fingerprint` unless it is stale."""
    experiment = Experiment(**record["parameters"])
    rounds = min(FINGERPRINT_ROUNDS, record["cost"]["rounds"])
    own, _, watched = experiment.parts(dataset)
    short = _cut_short(experiment, rounds)
    rows, _ = _training_rows(short, dataset, own, watched)
    return fit(experiment.model, short.build(dataset.task), rows).fingerprint


def _cut_short(experiment: Experiment, rounds: int) -> Experiment:
    if experiment.model == "auto":
        return replace(experiment, settings=experiment.settings | {"time_limit": 0.1 * rounds})
    unwatched = {"n_estimators": rounds, "early_stopping_rounds": None, "eval_metric": None}
    return replace(experiment, settings=experiment.settings | unwatched)


def _compile(experiment: Experiment, task: str, rows: Rows) -> None:
    """Fit two rounds, so that the times leave out compiling the kernels or loading them from the cache."""
    few = _few_rows(rows.y, 10_000)  # fewer rows might be given another search
    X, y = take(rows.X, few), rows.y[few]
    # AdaBoost may rightly refuse so few rows. A real fault will show again in the real fit.
    with contextlib.suppress(ValueError):
        outputs(_cut_short(experiment, 2).build(task).fit(X, y), X)


def _few_rows(y: np.ndarray, count: int) -> np.ndarray:
    """The first rows, and one of each class."""
    return np.union1d(np.arange(min(len(y), count)), np.unique(y, return_index=True)[1][:MAX_CLASSES])


def _rows(
    experiment: Experiment, dataset: Dataset, rows: np.ndarray | slice, test: bool = False
) -> tuple[Features, np.ndarray]:
    X = take(dataset.X_test if test else dataset.X, rows)
    return as_input(X, experiment.model, experiment.settings), dataset.positions(test)[rows]


def _training_rows(
    experiment: Experiment, dataset: Dataset, own: np.ndarray | slice, watched: np.ndarray
) -> tuple[Rows, np.ndarray | None]:
    """The rows to fit with, and the classes among them. y counts those from 0 without gaps, as XGBoost demands."""
    X, y = _rows(experiment, dataset, own)
    seen, y = np.unique(y, return_inverse=True) if dataset.classes else (None, y)
    rows = Rows(X, y, **fit_options(experiment, dataset, own))
    if not experiment.stops_early:
        return rows, seen
    X, y = _rows(experiment, dataset, watched)
    if seen is not None:
        known = np.isin(y, seen)
        X, y = take(X, known), seen.searchsorted(y[known])
    return replace(rows, watched=(X, y)), seen


def add_scores(
    record: Record, part: str, fitted: Fit, X: Features, y: Array, seen: Array | None
) -> tuple[Array, Array]:
    """Add that part's metrics, curves and confusion matrix to the record. Return the output and the answers.

    The model has `seen` these of the data set's classes.
    """
    task, rounds = record["data"]["task"], record["curves"]["round"]
    fitted.output(X[:2])  # so that the time leaves out compiling and packing the trees
    start = time.perf_counter()
    output = fitted.output(X)
    record["cost"]["predict_seconds"] = rounded(time.perf_counter() - start)
    widen = partial(widened, seen=seen, n_classes=len(record["data"]["classes"] or ()))
    output = widen(output)
    predicted = next(labels(fitted, X, [fitted.rounds], seen), answers(output))
    scores = measure(y, output, ALL_METRICS[task], predicted)
    record["metrics"] |= {f"{part}_{name}": value for name, value in scores.items()}
    staged = zip_longest(fitted.staged(X, rounds), labels(fitted, X, rounds, seen)) if rounds else ()
    stages = [measure(y, widen(stage), METRICS[task], own) for stage, own in staged]
    record["curves"] |= {
        f"{part}_{name}": [rounded(stage[name]) for stage in stages] for name in METRICS[task]
    }
    if output.ndim == 2:
        classes = range(output.shape[1])
        record["confusion"][part] = confusion_matrix(y, predicted, labels=classes).tolist()
    return output, predicted


def labels(fitted: Fit, X: Features, rounds: list[int], seen: Array | None) -> Iterator[Array]:
    """The model's classes after those rounds. There are none if they are simply the likeliest ones."""
    if fitted.labels and seen is not None:
        yield from (seen[own] for own in fitted.labels(X, rounds))


def fields_of_test(y: Array, output: Array, predicted: Array, groups: Array) -> Record:
    """The predictions, and the mean loss in blocks of rows, from which two models' losses can be compared."""
    dtype = "<f8" if output.ndim == 1 else "u1"
    losses = pd.Series(row_losses(y, output)).groupby(stretches(groups, TEST_BLOCKS)).mean()
    return {
        "test": {"labels": pack(y, dtype), "predictions": pack(predicted, dtype)},
        "test_losses": [rounded(loss, 6) for loss in losses],
    }


def checkpoints(rounds: list[int], count: int) -> list[int]:
    """Up to `count` rounds, evenly spaced on a logarithmic axis from the first to the last."""
    places = np.unique(np.geomspace(1, len(rounds), count).round().astype(int))
    return [rounds[place - 1] for place in places]


def rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")


def about_data(dataset: Dataset, n_train: int, n_validation: int) -> dict[str, Any]:
    return {
        "name": dataset.name,
        "checksum": dataset.checksum,
        "task": dataset.task,
        "rows": {"train": n_train, "validation": n_validation, "test": len(dataset.X_test)},
        "classes": dataset.classes,
        "features": dataset.features,
        "image_shape": dataset.image_shape and list(dataset.image_shape),
    }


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
