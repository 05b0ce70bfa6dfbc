"""Running a family's rounds, with the evaluation, the callbacks and the progress bar between them."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tqdm import tqdm

from boostlib.arrays import Floats
from boostlib.boosting.callbacks import Callback, Curves, Progress


class Watch(NamedTuple):
    """Some rows' scores after each new round, and by name the metrics that turn scores into a number."""

    stages: Iterator[Floats]
    metrics: dict[str, Callable[[Floats], float]]
    higher_is_better: Callable[[], bool]  # under the last metric
    earlier: Floats | None = None  # the scores of the model that is being continued


@dataclass
class History:
    """What happened in each round, including rounds that early stopping then discarded.

    The seconds leave evaluation and callbacks out, and go on from those of a model that is being continued.
    """

    seconds: list[float]
    began: float = field(default_factory=time.perf_counter)
    curves: Curves = field(default_factory=dict)

    def time_round(self) -> None:
        self.seconds.append(time.perf_counter() - self.began + (self.seconds[-1] if self.seconds else 0.0))

    def evaluate(self, watched: list[Watch]) -> dict[str, float]:
        """Extend the curves by a round, and return the new values."""
        values = {}
        for i, watch in enumerate(watched):
            F, curves = next(watch.stages), self.curves.setdefault(f"validation_{i}", {})
            for name, metric in watch.metrics.items():
                values[name] = float(metric(F))
                if math.isnan(values[name]):
                    raise ValueError(
                        f"The metric {name!r} is NaN on an eval_set in round {len(self.seconds)}."
                    )
                curves.setdefault(name, []).append(values[name])
        return values


def train(
    progress: Progress,
    rounds: Iterator[Any],
    n_rounds: int,
    watched: list[Watch],
    callbacks: list[Callback],
    history: History,
    label: str | None = None,
) -> float | None:
    """Append up to `n_rounds` rounds to the model. A `label` switches the progress bar on.

    If a callback names the best round, discard the later ones, and return its score.
    """
    kept, curves = progress.model.rounds, history.curves
    for callback in callbacks:
        callback.before_training(progress)
    with tqdm(total=n_rounds, desc=label, unit="round", disable=label is None, mininterval=0.5) as bar:
        for epoch in range(n_rounds):
            if any(callback.before_iteration(progress, epoch, curves) for callback in callbacks):
                break
            if (step := next(rounds, None)) is None:
                break
            kept.append(step)
            history.time_round()
            if values := history.evaluate(watched):
                bar.set_postfix(values, refresh=False)
            bar.update()
            verdicts = [callback.after_iteration(progress, epoch, curves) for callback in callbacks]
            if any(verdicts):
                break
            history.began = time.perf_counter()
    if not kept:
        raise ValueError("A callback stopped training before the first round.")
    for callback in callbacks:
        progress = callback.after_training(progress) or progress
    if (best := progress.best_iteration) is not None:
        if not 0 <= best < len(kept):
            raise ValueError(f"A callback set best_iteration={best}, but there are {len(kept)} rounds.")
        del kept[best + 1 :]
    return progress.best_score
