"""The loop that every booster shares: take a round, evaluate it, and ask the callbacks whether to go on."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tqdm import tqdm

from boostlib.arrays import Floats
from boostlib.boosting.callbacks import Callback, Progress
from boostlib.boosting.fitted import History


class EvalSet(NamedTuple):
    """Some rows' scores after each new round, and by name the metrics that turn scores into a number."""

    stages: Iterator[Floats]
    metrics: dict[str, Callable[[Floats], float]]


def boost(
    progress: Progress,
    rounds: Iterator[Any],
    n_rounds: int,
    eval_sets: list[EvalSet],
    callbacks: list[Callback],
    history: History,
    began: float,
    label: str | None = None,
) -> None:
    """Append up to `n_rounds` of the `rounds` to the model of `progress`, and record them in `history`.

    The first round's time counts from `began`, and a `label` switches the progress bar on. If a callback names the
    best round, the later ones are discarded.
    """
    kept, seconds, curves = progress.model.rounds, history.seconds, history.curves
    for callback in callbacks:
        callback.before_training(progress)
    with tqdm(total=n_rounds, desc=label, unit="round", disable=label is None, mininterval=0.5) as bar:
        for epoch in range(n_rounds):
            if callbacks and any(
                callback.before_iteration(progress, epoch, curves) for callback in callbacks
            ):
                break
            if (step := next(rounds, None)) is None:  # only AdaBoost ends by itself
                if kept:
                    break
                raise ValueError(
                    "The first tree is no better than chance, so AdaBoost cannot start. Raise max_depth."
                )
            kept.append(step)
            seconds.append(time.perf_counter() - began + (seconds[-1] if seconds else 0.0))
            values = _evaluate(eval_sets, history)
            if label:
                bar.set_postfix(values, refresh=False)
                bar.update()
            stops = [callback.after_iteration(progress, epoch, curves) for callback in callbacks]
            if any(stops):
                break
            began = time.perf_counter()
    if not kept:
        raise ValueError("A callback stopped training before the first round.")
    for callback in callbacks:
        progress = callback.after_training(progress) or progress
    if (best := progress.best_iteration) is not None:
        if not 0 <= best < len(kept):
            raise ValueError(f"A callback set best_iteration={best}, but there are {len(kept)} rounds.")
        del kept[best + 1 :]
    history.best_score = progress.best_score


def _evaluate(eval_sets: list[EvalSet], history: History) -> dict[str, float]:
    """Extend the history's curves by a round, and return the new values."""
    values = {}
    for i, (stages, metrics) in enumerate(eval_sets):
        F, curves = next(stages), history.curves.setdefault(f"validation_{i}", {})
        for name, metric in metrics.items():
            values[name] = float(metric(F))
            if math.isnan(values[name]):
                raise ValueError(
                    f"The metric {name!r} is NaN on an eval_set in round {len(history.seconds)}."
                )
            curves.setdefault(name, []).append(values[name])
    return values
