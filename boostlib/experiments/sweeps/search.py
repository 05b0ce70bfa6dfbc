"""Random and adaptive search: the values that a parameter may take, and how the next setting is proposed.

Optuna proposes each setting from the scores so far, so a search has no state but its records.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

import numpy as np
from scipy import stats

from boostlib.experiments import own
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.records import digest

RANDOM_START = 6  # how many settings are drawn at random before Optuna is guided by the scores
_GUIDED_TRIES, _TRIES = 3, 100  # attempts at a setting not yet tried: by TPE, and in all

Setting = dict[str, Any]


@dataclass(frozen=True)
class Range:
    """The numbers between two ends, which are included. Whole ends give whole numbers."""

    low: float
    high: float
    log: bool = False

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def rounded(self, value: float) -> float:
        """The `value` as a whole number or to three digits, so that it reads well in a table."""
        return math.floor(value) if self.is_whole else min(max(float(f"{value:.3g}"), self.low), self.high)


Values = Range | list[Any]


def read_values(section: str, name: str, given: Any) -> Values:
    match given:
        case [_, *_]:
            return list(given)
        case {"low": int() | float() as low, "high": int() | float() as high, **rest} if (
            rest in ({}, {"log": True}, {"log": False})
            and (0 if rest.get("log") else -math.inf) < low < high < math.inf
        ):
            return Range(low, high, bool(rest.get("log")))
    raise ValueError(
        f"In [{section}], {name} must be a list, or a range such as {{ low = 0.01, high = 1.0, log = true }} "
        f"with low < high (and 0 < low for log), not {given!r}."
    )


def draw(values: Values, generator: np.random.RandomState) -> Any:
    if isinstance(values, list):
        return values[generator.randint(len(values))]
    low, top = values.low, values.high + values.is_whole
    spread = stats.loguniform(low, top) if values.log else stats.uniform(low, top - low)
    return values.rounded(spread.rvs(random_state=generator))


def extremes(values: Values) -> list[Any]:
    """The values to check. If a range's ends are allowed, so is all of it."""
    if isinstance(values, list):
        return values
    return [values.low, values.high] if values.is_whole else [float(values.low), float(values.high)]


@dataclass(frozen=True)
class Repetition:
    """The splits on which each setting of a sweep runs."""

    repeats: int = 1
    folds: int | None = None

    @property
    def size(self) -> int:
        return self.repeats * (self.folds or 1)

    def of(self, parameters: Mapping[str, Any]) -> list[Experiment]:
        """One experiment with these `parameters` for each split."""
        first = Experiment.from_flat({**parameters, "folds": self.folds})
        return [
            replace(first, random_state=first.random_state + repeat, fold=fold)
            for repeat in range(self.repeats)
            for fold in range(self.folds or 1)
        ]


@dataclass(frozen=True)
class Budget:
    """What one search may spend. It ends with the setting that reaches any of these."""

    points: float = math.inf
    seconds: float = math.inf  # of its points from start to finish, added up
    cpu_seconds: float = math.inf  # of training alone

    def is_spent(self, costs: Sequence[Mapping[str, float]], upcoming: int) -> bool:
        """Whether points with these costs leave no room for `upcoming` more."""
        return (
            len(costs) + upcoming > self.points
            or sum(cost.get("point_seconds", 0) for cost in costs) >= self.seconds
            or sum(cost.get("cpu_seconds", 0) for cost in costs) >= self.cpu_seconds
        )


@dataclass(frozen=True)
class Trial:
    setting: Setting
    loss: float  # lower is better. Infinite if a point failed.


@dataclass(frozen=True)
class Search:
    """An adaptive search over the parameters in `space`, with the others `fixed`."""

    fixed: Setting
    space: dict[str, Values]
    repetition: Repetition = field(default_factory=Repetition)
    seed: int = 0

    @property
    def identity(self) -> str:
        return digest(
            repr([sorted(self.fixed.items()), sorted(self.space.items()), self.repetition, self.seed])
        )

    @property
    def references(self) -> list[str]:
        """The objects that its points may name as "module:Name"."""
        return own.references([*self.fixed.values(), *self.space.values()])

    def points(self, setting: Setting) -> list[Experiment]:
        return self.repetition.of(self.fixed | setting)

    def corners(self) -> list[Experiment]:
        """Points that try every listed value, and both ends of every range."""
        ends = {name: extremes(values) for name, values in self.space.items()}
        first = {name: values[0] for name, values in ends.items()}
        return [
            point for name in ends for value in ends[name] for point in self.points(first | {name: value})
        ]

    def propose(self, trials: Sequence[Trial], pending: Sequence[Setting] = ()) -> Setting | None:
        """A setting that is neither tried nor pending, or None if there seems to be none left."""
        optuna = import_optuna()
        distributions = {name: _distribution(optuna, values) for name, values in self.space.items()}
        study = optuna.create_study()
        for trial in trials:
            numbers = {name: _number(self.space[name], value) for name, value in trial.setting.items()}
            study.add_trial(
                optuna.create_trial(params=numbers, distributions=distributions, value=trial.loss)
            )
        taken = [digest(setting) for setting in (*(trial.setting for trial in trials), *pending)]
        for attempt in range(_TRIES):
            seed = int(digest([self.identity, len(taken), attempt])[:8], 16)
            if attempt < _GUIDED_TRIES:
                study.sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_START, seed=seed)
            else:
                study.sampler = optuna.samplers.RandomSampler(seed)
            numbers = study.ask(distributions).params
            setting = {name: _value(values, numbers[name]) for name, values in self.space.items()}
            if digest(setting) not in taken:
                return setting
        return None


def import_optuna() -> ModuleType:
    try:
        import optuna
    except ImportError:
        raise ValueError("[search] needs `pip install 'boostlib[search]'`.") from None
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna


def _distribution(optuna: ModuleType, values: Values) -> Any:
    """The `values` as Optuna takes them. Of a list it chooses a position, since the values may be lists too."""
    if isinstance(values, list):
        return optuna.distributions.CategoricalDistribution(range(len(values)))
    kind = optuna.distributions.IntDistribution if values.is_whole else optuna.distributions.FloatDistribution
    return kind(values.low, values.high, log=values.log)


def _number(values: Values, value: Any) -> Any:
    """To a model 1 and 1.0 may differ, as one feature and all of them do, though Python finds them equal."""
    return value if isinstance(values, Range) else list(map(digest, values)).index(digest(value))


def _value(values: Values, number: Any) -> Any:
    return values.rounded(number) if isinstance(values, Range) else values[number]
