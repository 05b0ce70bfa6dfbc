"""The published records: reading them, and training them again for `boostlib experiments` and `boostlib verify`.

The set NAME is the grid notebooks/experiments/published/NAME.toml and the records in data/results/NAME/.
"""

import hashlib
import json
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from boostlib.datasets import Dataset, load_dataset
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.records import (
    Record,
    flat_parameters,
    labels_and_predictions,
    read_record,
    save_record,
    set_aside,
)
from boostlib.experiments.scores import loss_of
from boostlib.experiments.sweeps.grid import Grid, read_grid
from boostlib.experiments.sweeps.search import Search, Trial, import_optuna
from boostlib.experiments.training import check, retrain, rounded, train
from boostlib.experiments.wrong_names import unknown
from boostlib.help import documented
from boostlib.resources import resource

GRIDS = resource("notebooks/experiments/published")
RECORDS = resource("data/results")


@dataclass(frozen=True)
class Entry:
    """What one published record describes: a point of the grid, or the winner of a search."""

    data: str  # the data set's name in the grid
    point: Experiment  # for a search, any one of its points
    search: Search | None = None
    terms: str = ""  # a digest of the search's space, budget and metric

    @property
    def identity(self) -> str:
        return self.data + (self.terms or _identity(self.point.parameters))

    def is_described_by(self, record: Record) -> bool:
        if self.search:
            return record.get("search", {}).get("terms") == self.terms
        return _identity(record["parameters"]) == _identity(self.point.parameters)


def set_names() -> list[str]:
    """The names of the sets. One that takes its settings from another comes after that one."""
    grids = map(read_grid, GRIDS.glob("*.toml"))
    return [grid.name for grid in sorted(grids, key=lambda grid: (bool(grid.shortlist), grid.name))]


def published_grid(name: str) -> Grid:
    if name not in (path.stem for path in GRIDS.glob("*.toml")):
        raise unknown("published set", name, set_names())
    return read_grid(GRIDS / f"{name}.toml")


@documented()
def published_records(name: str) -> list[Record]:
    """Read a set of the records that ship with boostlib.

    Parameters:
        name (str): The set, such as ``"comparison"``. docs/experiments.md lists them.

    Returns:
        list of dict: The records, in the order of the set's grid.
    """
    return [read_record(path) for path in plan(published_grid(name))]


def plan(grid: Grid) -> dict[Path, Entry]:
    """Give each entry its file. A model's only point is named as `boostlib run` names it."""
    entries = [Entry(data, point) for data in grid.datasets for point in _points(grid)]
    for data in grid.datasets:
        for search in grid.searches:
            terms = _digest(repr([search.identity, grid.budget, grid.rank_by]))
            entries.append(Entry(data, search.corners()[0], search, terms))
    counts = Counter(entry.point.model for entry in entries)

    def stem(entry: Entry) -> str:
        code = _digest(entry.identity) if counts[entry.point.model] > 1 else ""
        return "-".join(filter(None, [entry.data, entry.point.model, code]))

    return {RECORDS / grid.name / f"{stem(entry)}.json": entry for entry in entries}


def _points(grid: Grid) -> list[Experiment]:
    if not grid.shortlist:
        return grid.experiments
    source, count, changes = grid.shortlist
    return [
        Experiment.from_flat(flat_parameters(record["parameters"]) | trial["setting"] | changes)
        for record in published_records(source)
        for trial in sorted(record["search"]["trials"], key=lambda trial: trial["loss"])[:count]
    ]


def strays(grid: Grid) -> set[Path]:
    """The records in a set's folder that belong to no point of its grid."""
    return set((RECORDS / grid.name).glob("*.json")) - plan(grid).keys()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _identity(parameters: dict[str, Any]) -> str:
    """The `parameters` as text, without the threads, which change the times but not the trees."""
    return json.dumps(parameters | {"n_jobs": None}, sort_keys=True)


def regenerate(grid: Grid, only_missing: bool = False) -> None:
    """Train each entry that has no record from today's code, or with `only_missing` none from any code."""
    entries, datasets = plan(grid), _datasets(grid)
    for entry in entries.values():
        check(entry.point, datasets[entry.data])
    for path, entry in entries.items():
        dataset = datasets[entry.data]
        record = _stored(path, entry, dataset)
        if record and (only_missing or record["software"] == entry.point.software()):
            print(f"{grid.name}/{path.name}: finished already", file=sys.stderr)
        else:
            print(f"{grid.name}/{path.name}: training", file=sys.stderr)
            record = (
                _winner(entry, grid, dataset) if entry.search else train(entry.point, dataset, progress=True)
            )
            if entry.search or dataset.task == "regression":
                record.pop("test", None)  # the predictions would be most of the file
            save_record(path, record)
    set_aside(RECORDS / grid.name, sorted(path.name for path in strays(grid)))


def verify(grid: Grid) -> bool:
    """Train each record's model again, print how the two compare, and return whether all agree."""
    datasets, agree = _datasets(grid), True
    for path, entry in plan(grid).items():
        dataset = datasets[entry.data]
        fault = "no record of these parameters and data"
        if record := _stored(path, entry, dataset):
            changed = differences(record, retrain(record, dataset, progress=True, n_jobs=entry.point.n_jobs))
            fault = f"differs in {', '.join(changed)}" if changed else ""
        print(f"{grid.name}/{path.name}: {fault or 'reproduced'}", flush=True)
        agree &= not fault
    return agree


def _winner(entry: Entry, grid: Grid, dataset: Dataset) -> Record:
    """Run a search, and return its best point's record with a log of the rest. Only that one sees the test rows."""
    assert entry.search
    metric = grid.metric(dataset.task)
    trials: list[Trial] = []
    records: list[Record] = []
    while not grid.budget.is_spent([r["cost"] for r in records], 1) and (
        setting := entry.search.propose(trials)
    ):
        (point,) = entry.search.points(setting)
        records.append(train(replace(point, score_test=False), dataset, curves=False))
        trials.append(Trial(setting, loss_of(records[-1], metric)))
    best = records[int(np.argmin([trial.loss for trial in trials]))]
    winner = retrain(best, dataset, score_test=entry.point.score_test)
    log = [
        {"setting": trial.setting, "loss": rounded(trial.loss, 6), "cpu_seconds": own["cost"]["cpu_seconds"]}
        for trial, own in zip(trials, records, strict=True)
    ]
    return winner | {"search": {"terms": entry.terms, "optuna": import_optuna().__version__, "trials": log}}


def differences(stored: Record, fresh: Record) -> list[str]:
    """Name the results in which two records of one experiment differ. Times and versions are not results."""
    # A record may lack the predictions, or have fewer kinds of score than today's.
    fresh = {name: field for name, field in fresh.items() if name in stored}
    fresh["metrics"] = {name: score for name, score in fresh["metrics"].items() if name in stored["metrics"]}
    old, new = _results(stored), _results(fresh)

    def same(name: str) -> bool:
        (a, tolerance), (b, _) = old[name], new[name]
        if not tolerance:
            return np.array_equal(a, b)
        return np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=tolerance, atol=0)

    return [name for name in old | new if not (name in old and name in new and same(name))]


def _results(record: Record) -> dict[str, tuple[Any, float]]:
    """Each result with its relative tolerance.

    Another machine's exp and log can move a score's last bit, and so the last digit of one stored rounded.
    """
    curves = {name: curve for name, curve in record["curves"].items() if name != "seconds"}
    return {
        "fingerprint": (record["fingerprint"], 0),
        **{name: (record["cost"][name], 0) for name in ("rounds", "trees", "leaves")},
        **{name: (score, 1e-9) for name, score in record["metrics"].items()},
        **{f"{name} curve": (curve, 1e-3) for name, curve in curves.items()},
        **{f"{part} confusion": (matrix, 0) for part, matrix in record["confusion"].items()},
        **({"test predictions": (labels_and_predictions(record), 0)} if "test" in record else {}),
        **({"test losses": (record["test_losses"], 1e-5)} if "test_losses" in record else {}),
        **({"importances": (record["importances"], 1e-2)} if "importances" in record else {}),
    }


def _datasets(grid: Grid) -> dict[str, Dataset]:
    return {name: load_dataset(**options) for name, options in grid.datasets.items()}


def _stored(path: Path, entry: Entry, dataset: Dataset) -> Record | None:
    """The record at `path`, if there is one and it is of this `entry` and `dataset`."""
    record = read_record(path) if path.exists() else None
    is_current = record and entry.is_described_by(record) and record["data"]["checksum"] == dataset.checksum
    return record if is_current else None
