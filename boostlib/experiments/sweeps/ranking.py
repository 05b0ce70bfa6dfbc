"""Ranking a sweep's settings on one data set, and across several."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import friedmanchisquare

from boostlib.arrays import Floats
from boostlib.experiments.grouping import (
    Group,
    by_data_set,
    differing,
    label_each,
    over_validation_splits,
    repeats,
    setting_of,
    shortfall,
    split_of,
    splits_of,
    varied,
)
from boostlib.experiments.records import Record, as_frame
from boostlib.experiments.scores import CURVE_METRICS, LEVEL, holm, loss_of, over_data_sets


@dataclass(frozen=True)
class DataResults:
    """A sweep's records on one data set, and the metric that ranks them."""

    name: str
    records: list[Record]
    rank_by: str

    @property
    def metric(self) -> str:
        return f"validation_{self.rank_by}"

    @cached_property
    def groups(self) -> dict[str, Group]:
        """Each setting's records by its label, best first. A model has the name that the grid gives it."""
        groups = ranked_groups(self.records, self.rank_by)
        labels = _labels([setting_of(group[0]) for group in groups])
        return {
            label + shortfall(len(group), self.n_splits): group
            for label, group in zip(labels, groups, strict=True)
        }

    @cached_property
    def comparable(self) -> dict[str, Group]:
        """The `groups` that have a score on the winner's splits, so that their means can stand beside its own."""
        return {
            label: group
            for label, group in self.groups.items()
            if splits_of(group) == splits_of(self.winner) and np.isfinite(mean_loss(group, self.rank_by))
        }

    @cached_property
    def n_splits(self) -> int:
        return len(splits_of(self.records))

    @cached_property
    def table(self) -> pd.DataFrame:
        return ranking(self.records, self.rank_by)

    @property
    def winner(self) -> Group:
        return next(iter(self.groups.values()))


def by_data(records: Sequence[Record], rank_by: Mapping[str, str]) -> list[DataResults]:
    """Divide the records by their data set. `rank_by` has the metric of each task."""
    parts = by_data_set(records).items()
    return [DataResults(name, own, rank_by[own[0]["data"]["task"]]) for name, own in parts]


def mean_loss(group: Group, rank_by: str) -> float:
    return float(np.mean([loss_of(record, rank_by) for record in group]))


def ranked_groups(records: Sequence[Record], rank_by: str) -> list[Group]:
    """Each setting's records, best mean validation score first. Ties go to the smaller model.

    A setting with fewer splits than another comes after it, since it may have missed the hard ones.
    """

    def merit(group: Group) -> tuple[int, float, float, str]:
        leaves = float(np.mean([record["cost"]["leaves"] for record in group]))
        return -len(group), mean_loss(group, rank_by), leaves, repr(setting_of(group[0]))

    return sorted(repeats(sorted(records, key=split_of)), key=merit)


def ranking(records: Sequence[Record], rank_by: str) -> pd.DataFrame:
    """One row for each setting, with means over its splits. `sd` is their spread in the ranked score."""
    names, metric = list(dict.fromkeys(["model", *varied(records)])), f"validation_{rank_by}"
    shown = dict.fromkeys([rank_by, *CURVE_METRICS[records[0]["data"]["task"]]])
    scores = [f"{part}_{name}" for part in ("validation", "test") for name in shown]
    scores = [name for name in scores if name == metric or any(name in r["metrics"] for r in records)]
    groups, rows = ranked_groups(records, rank_by), []
    for group in groups:
        frame = as_frame(group).reindex(columns=[*scores, "fit_seconds", "trees", "leaves"])
        row = {name: setting_of(group[0]).get(name, "") for name in names}
        row["repeats"] = len({record["parameters"]["random_state"] for record in group})
        if "folds" in group[0]["parameters"]:
            row["runs"] = len(group)
        rows.append(row | frame.mean(skipna=False).to_dict() | {"sd": frame[metric].std(skipna=False)})
    table = pd.DataFrame(rows, index=pd.RangeIndex(1, len(rows) + 1, name="rank"))
    spread = table.pop("sd")
    if any(len(group) > 1 for group in groups):
        p = _corrected([np.nan, *(over_validation_splits(own, groups[0], metric).p for own in groups[1:])])
        for place, column in enumerate({"sd": spread, "p": p, "like_best": _like_best(p)}.items(), 1):
            table.insert(table.columns.get_loc(metric) + place, *column)
    return table.round({"trees": 0, "leaves": 0}).astype({"trees": int, "leaves": int})


class Overall:
    """The entrants' ranks across data sets. An entrant is a setting, or a search with its best point on each.

    Attributes:
        losses: Each entrant's loss (down, best first) on each data set (across). It is infinite where it failed.
        labels: Their names.
        table: Their settings, mean rank, test against the first, and rank on each data set, where a failure is last.
    """

    def __init__(self, results: Sequence[DataResults]) -> None:
        losses, settings = _entrants(results)
        found = by_mean_rank(losses)
        self.losses = losses.loc[found.index]
        own = [settings[name] for name in found.index]
        self.labels = [
            label + shortfall(count, len(results), "data sets")
            for label, count in zip(_labels(own), np.isfinite(self.losses).sum(axis=1), strict=True)
        ]
        names = list(dict.fromkeys(["model", *differing(own)]))
        table = pd.DataFrame(own, found.index, dtype=object)[names].fillna("")
        table = table.assign(**found, like_best=_like_best(found["p"].to_numpy()))
        table = table.join(losses.rank().add_prefix("on "))
        self.table = table.set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))

    def friedman(self) -> float:
        """The p-value of all being alike, on the data sets where none failed. NaN if there can be no such test."""
        ranks = self.losses.loc[:, np.isfinite(self.losses).all()].rank()
        if len(ranks) < 3 or ranks.shape[1] < 2 or not ranks.std().any():
            return np.nan
        return float(friedmanchisquare(*ranks.to_numpy()).pvalue)

    def alike(self, count: int) -> list[list[int]]:
        """The largest groups, among the best `count` entrants, in which no two can be told apart. 0 is the best.

        The best is compared as in the `table`. The other pairs get the same test, with their own Holm's correction.
        """
        losses = self.losses.to_numpy()[:count]
        pairs = list(itertools.combinations(range(len(losses)), 2))
        others = _corrected([_across(losses[a], losses[b]) for a, b in pairs if a])
        p = [*self.table["p"].iloc[1:count], *others]
        groups = {frozenset(range(len(losses)))}
        for a, b in (pair for pair, value in zip(pairs, p, strict=True) if value < LEVEL):
            parts = {group - {one} if {a, b} <= group else group for group in groups for one in (a, b)}
            groups = {group for group in parts if not any(group < other for other in parts)}
        return sorted(sorted(group) for group in groups if len(group) > 1)


def by_mean_rank(losses: pd.DataFrame) -> pd.DataFrame:
    """The entrants (down) by their mean rank on the data sets (across), with Wilcoxon's test against the first."""
    ranks = losses.rank().mean(axis=1).sort_values(kind="stable")
    best, *others = losses.loc[ranks.index].to_numpy()
    return pd.DataFrame(
        {"mean_rank": ranks, "p": _corrected([np.nan, *(_across(own, best) for own in others)])}
    )


def _across(a: Floats, b: Floats) -> float:
    """Wilcoxon's p-value on the data sets where both finished. A failure is no evidence about a score."""
    both = np.isfinite(a) & np.isfinite(b)
    return over_data_sets(a[both], b[both]) if both.any() else np.nan


def _entrants(results: Sequence[DataResults]) -> tuple[pd.DataFrame, dict[str, dict[str, Any]]]:
    """Each entrant's loss on each data set, and its settings."""
    losses: dict[str, dict[str, float]] = {}
    settings = {}
    for result in results:
        searches: dict[str, list[Record]] = {}
        for record in result.records:
            searches.setdefault(record.get("search", {}).get("identity", ""), []).append(record)
        most = len(result.winner)
        for identity, records in searches.items():
            groups = ranked_groups(records, result.rank_by)
            for group in groups[:1] if identity else groups:
                searched = group[0].get("search", {}).get("over", ())
                setting = setting_of(group[0]) | dict.fromkeys(searched, "searched")
                name = identity or repr(setting)
                loss = np.inf if len(group) < most else mean_loss(group, result.rank_by)
                losses.setdefault(name, {})[result.name] = loss
                seed = {"random_state": group[0]["parameters"]["random_state"]} if identity else {}
                settings[name] = setting | seed
    table = pd.DataFrame(losses.values(), list(losses), [result.name for result in results]).sort_index()
    return table.fillna(np.inf), settings


def _labels(settings: Sequence[dict[str, Any]]) -> list[str]:
    return label_each([setting["model"] for setting in settings], settings)


def _corrected(p: ArrayLike) -> Floats:
    """Holm's p-values for the tests that could be made. The others stay NaN."""
    column = np.array(p, dtype=float)
    column[~np.isnan(column)] = holm(column[~np.isnan(column)])
    return column


def _like_best(p: Floats) -> list[str]:
    return [
        "best",
        *("untested" if np.isnan(value) else "yes" if value >= LEVEL else "no" for value in p[1:]),
    ]
