"""Running a family's rounds: the progress bar, the evaluation history and early stopping."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from tqdm import tqdm

from boostlib.arrays import Floats, Matrix
from boostlib.boosting.models import Model
from boostlib.runtime.threads import Threads


class Watch(NamedTuple):
    """Rows to evaluate after each round, and by name the metrics that turn their scores into a number."""

    X: Matrix
    metrics: dict[str, Callable[[Floats], float]]


@dataclass
class History:
    """What happened in each round, including rounds that early stopping then discarded."""

    curves: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)


def higher_is_better(metric: str) -> bool:
    return metric.startswith(("auc", "ndcg"))


def train(
    model: Model,
    rounds: Iterator[Any],
    n_rounds: int,
    watched: list[Watch],
    patience: int | None,
    threads: Threads,
    began: float,
    label: str | None = None,
) -> History:
    """Append up to `n_rounds` rounds to the model. A `label` switches the progress bar on.

    With a `patience`, stop once the last metric of the last watched set has not improved for that many rounds,
    and keep the rounds up to the best. The seconds count from `began`, and leave evaluation out.
    """
    history = History(
        {f"validation_{i}": {name: [] for name in watch.metrics} for i, watch in enumerate(watched)}
    )
    stages = [model.staged(watch.X, threads) for watch in watched]
    best, best_round = float("inf"), 0
    with tqdm(total=n_rounds, desc=label, unit="round", disable=label is None, mininterval=0.5) as bar:
        for m, step in enumerate(islice(rounds, n_rounds)):
            model.rounds.append(step)
            history.seconds.append(time.perf_counter() - began)
            for watch, stage, curves in zip(watched, stages, history.curves.values(), strict=True):
                F = next(stage)
                for name, metric in watch.metrics.items():
                    curves[name].append(value := float(metric(F)))
                    if math.isnan(value):
                        raise ValueError(f"The metric {name!r} is NaN on an eval_set in round {m + 1}.")
                    bar.set_postfix({name: value}, refresh=False)
            began = time.perf_counter() - history.seconds[-1]
            bar.update()
            if patience:
                score = -value if higher_is_better(name) else value
                if score < best:
                    best, best_round = score, m
                if m - best_round >= patience:
                    break
    if patience:
        del model.rounds[best_round + 1 :]
    return history
