"""Ranking a sweep's settings on one data set, and across several."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import friedmanchisquare

from boostlib.experiments.records import Record, as_frame, flat_parameters
from boostlib.experiments.scores import CURVE_METRICS, LEVEL, holm, loss_of, over_data_sets, over_folds
from boostlib.experiments.tables import describe

Group = list[Record]  # the records of one setting, one for each split
_SPLIT = ("random_state", "fold")


@dataclass(frozen=True)
class DataResults:
    """A sweep's records on one data set, and the metric that ranks them."""

    name: str
    records: list[Record]
    rank_by: str

    @property
    def metric(self) -> str:
        return f"validation_{self.rank_by}"

    @property
    def scored(self) -> list[Record]:
        return [record for record in self.records if self.metric in record["metrics"]]

    @property
    def winner(self) -> Group:
        return ranked_groups(self.records, self.rank_by)[0]


def by_data(records: Sequence[Record], rank_by: Mapping[str, str]) -> list[DataResults]:
    """Divide the records by their data set. `rank_by` has the metric of each task."""
    names = sorted({record["data"]["name"] for record in records})
    parts = {name: [record for record in records if record["data"]["name"] == name] for name in names}
    return [DataResults(name, own, rank_by[own[0]["data"]["task"]]) for name, own in parts.items()]


def each(results: Sequence[DataResults]) -> Iterator[DataResults]:
    """Yield each data set's results for a loop in the report, printing its name first if there are several."""
    for result in results:
        if len(results) > 1:
            print(f"# {result.name!r}")
        yield result


def varied(records: Sequence[Record]) -> list[str]:
    """The parameters that differ among the records, apart from the split."""
    table = pd.DataFrame([_setting(record) for record in records], dtype=object)
    return [name for name in table if table[name].map(repr).nunique() > 1]


def repeats(records: Sequence[Record]) -> list[Group]:
    """Gather the records that differ only in their split."""
    groups: dict[str, dict[Any, Record]] = {}
    for record in records:
        groups.setdefault(repr(_setting(record)), {})[_split(record)] = record
    return [list(group.values()) for group in groups.values()]


def mean_loss(group: Group, rank_by: str) -> float:
    return float(np.mean([loss_of(record, rank_by) for record in group]))


def ranked_groups(records: Sequence[Record], rank_by: str) -> list[Group]:
    """Each setting's records, best mean validation score first. Ties go to the smaller model.

    A setting that lacks some of another's splits comes last, since it may have missed the hard ones.
    """
    groups = repeats(sorted(records, key=_split))
    kinds = {frozenset(map(_split, group)) for group in groups}

    def merit(group: Group) -> tuple[bool, float, float, str]:
        is_partial = any(frozenset(map(_split, group)) < splits for splits in kinds)
        leaves = float(np.mean([record["cost"]["leaves"] for record in group]))
        return is_partial, mean_loss(group, rank_by), leaves, repr(_setting(group[0]))

    return sorted(groups, key=merit)


def ranking(records: Sequence[Record], rank_by: str) -> pd.DataFrame:
    """One row for each setting, with means over its splits. `sd` is their spread in the ranked score."""
    names, metric = list(dict.fromkeys(["model", *varied(records)])), f"validation_{rank_by}"
    shown = dict.fromkeys([rank_by, *CURVE_METRICS[records[0]["data"]["task"]]])
    scores = [f"{part}_{name}" for part in ("validation", "test") for name in shown]
    scores = [name for name in scores if name == metric or any(name in r["metrics"] for r in records)]
    groups, rows = ranked_groups(records, rank_by), []
    for group in groups:
        frame = as_frame(group).reindex(columns=[*scores, "fit_seconds", "trees", "leaves"])
        row = {name: _setting(group[0]).get(name, "") for name in names}
        row["repeats"] = len({record["parameters"]["random_state"] for record in group})
        if "folds" in group[0]["parameters"]:
            row["runs"] = len(group)
        rows.append(row | frame.mean(skipna=False).to_dict() | {"sd": frame[metric].std()})
    table = pd.DataFrame(rows, index=pd.RangeIndex(1, len(rows) + 1, name="rank"))
    spread = table.pop("sd")
    if any(len(group) > 1 for group in groups):
        p = _corrected([_against(group, groups[0], rank_by) for group in groups[1:]])
        for place, column in enumerate({"sd": spread, "p": p, "like_best": _like_best(p)}.items(), 1):
            table.insert(table.columns.get_loc(metric) + place, *column)
    return table.round({"trees": 0, "leaves": 0}).astype({"trees": int, "leaves": int})


def verdict(result: DataResults) -> str:
    """Name the best setting, and say how many others cannot be told from it."""
    table, best = ranking(result.records, result.rank_by), _setting(result.winner[0])
    chosen = {name: best[name] for name in ["model", *varied(result.records)] if name in best}
    text = f"Best on {result.name} by validation {result.rank_by}: {describe(chosen)}."
    if len(table) == 1:
        return text
    if "p" not in table:
        return f"{text}\nOne split cannot show whether that is luck: add folds = 5."
    return f"{text}\nOf the {len(table) - 1} others, {(table['p'] >= LEVEL).sum()} cannot be told from it."


def mean_ranks(results: Sequence[DataResults]) -> pd.DataFrame:
    """One row for each entrant, with its rank on each data set. Where it failed, it ranks last."""
    losses, settings = _entrants(results)
    found = by_mean_rank(losses)
    names = [name for name in settings if name == "model" or settings[name].map(repr).nunique() > 1]
    table = settings.loc[found.index, names].fillna("")
    table = table.assign(**found, like_best=_like_best(found["p"].to_numpy()))
    table = table.join(losses.rank().add_prefix("on "))
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))


def by_mean_rank(losses: pd.DataFrame) -> pd.DataFrame:
    """The entrants (down) by their mean rank on the data sets (across), with Wilcoxon's test against the first."""
    ranks = losses.rank().mean(axis=1).sort_values(kind="stable")
    best, *others = losses.loc[ranks.index].clip(upper=1e300).to_numpy()
    return pd.DataFrame({"mean_rank": ranks, "p": _corrected([over_data_sets(own, best) for own in others])})


def overall_verdict(results: Sequence[DataResults]) -> str:
    ranks, table = _entrants(results)[0].rank(), mean_ranks(results)
    text = f"Across {len(results)} data sets, {(table['p'] >= LEVEL).sum()} of the {len(table) - 1} other entrants"
    text += " cannot be told from the best."
    if len(ranks) < 3 or not ranks.std().any():
        return text
    return f"{text} Friedman's test that all are alike gives p = {friedmanchisquare(*ranks.to_numpy()).pvalue:.2g}."


def _entrants(results: Sequence[DataResults]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each entrant's loss on each data set, and its settings. A search enters with its best point."""
    losses: dict[str, dict[str, float]] = {}
    settings = {}
    for result in results:
        searches: dict[str, list[Record]] = {}
        for record in result.records:
            searches.setdefault(record.get("search", {}).get("identity", ""), []).append(record)
        for identity, records in searches.items():
            groups = ranked_groups(records, result.rank_by)
            splits = set(map(_split, groups[0]))
            for group in groups[:1] if identity else groups:
                searched = group[0].get("search", {}).get("over", ())
                setting = _setting(group[0]) | dict.fromkeys(searched, "searched")
                name = identity or repr(setting)
                loss = np.inf if set(map(_split, group)) < splits else mean_loss(group, result.rank_by)
                losses.setdefault(name, {})[result.name] = loss
                seed = {"random_state": group[0]["parameters"]["random_state"]} if identity else {}
                settings[name] = setting | seed
    table = pd.DataFrame(losses.values(), list(losses), [result.name for result in results]).sort_index()
    return table.fillna(np.inf), pd.DataFrame(settings.values(), list(settings), dtype=object)


def _against(group: Group, best: Group, rank_by: str) -> float:
    """The p-value of a paired test on the splits that both have, or NaN if there can be none."""
    own, others = ({_split(record): loss_of(record, rank_by) for record in each} for each in (group, best))
    d = np.array([own[split] - others[split] for split in own if split in others])
    if len(d) < 2 or not np.isfinite(d).all():
        return np.nan
    parameters = best[0]["parameters"]
    share = 1 / parameters["folds"] if "folds" in parameters else parameters["validation"]
    return over_folds(d, share / (1 - share)).p


def _corrected(p: Sequence[float]) -> np.ndarray:
    """Holm's p-values for the rows after the first, which gets none."""
    column = np.array([np.nan, *p])
    column[~np.isnan(column)] = holm(column[~np.isnan(column)])
    return column


def _like_best(p: np.ndarray) -> list[str]:
    return ["best", *("" if np.isnan(value) else "yes" if value >= LEVEL else "no" for value in p[1:])]


def _setting(record: Record) -> dict[str, Any]:
    return {
        name: value for name, value in flat_parameters(record["parameters"]).items() if name not in _SPLIT
    }


def _split(record: Record) -> tuple[int, ...]:
    return tuple(record["parameters"].get(name, 0) for name in _SPLIT)
