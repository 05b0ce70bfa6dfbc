"""The published records: reading them, `boostlib experiments` and `boostlib verify`.

The set NAME is the grid notebooks/experiments/published/NAME.toml and the records in data/results/NAME/.
"""

import hashlib
import json
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from boostlib.datasets import Dataset, load_dataset
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.folders import set_aside
from boostlib.experiments.grid import Grid, read_grid
from boostlib.experiments.models import unknown
from boostlib.experiments.records import Record, labels_and_predictions, read_record, save_record
from boostlib.experiments.training import check, train
from boostlib.resources import resource

GRIDS = resource("notebooks/experiments/published")
RECORDS = resource("data/results")


def set_names() -> list[str]:
    return sorted(path.stem for path in GRIDS.glob("*.toml"))


def published_grid(name: str) -> Grid:
    if name not in set_names():
        raise unknown("published set", name, set_names())
    return read_grid(GRIDS / f"{name}.toml")


def published_records(name: str) -> list[Record]:
    """Return the records of a set, in the order of its grid."""
    return [read_record(path) for path in _plan(published_grid(name))]


def regenerate(grid: Grid, only_missing: bool = False) -> None:
    """Train each point that has no record from today's code, or with `only_missing` none from any code."""
    dataset, plan = load_dataset(**grid.data), _plan(grid)
    for point in plan.values():
        check(point, dataset)
    for path, point in plan.items():
        record = _stored(path, point, dataset)
        if record and (only_missing or record["software"] == point.software()):
            print(f"{grid.name}/{path.name}: finished already", file=sys.stderr)
        else:
            print(f"{grid.name}/{path.name}: training", file=sys.stderr)
            save_record(path, train(point, dataset, progress=True))
    set_aside(RECORDS / grid.name, sorted(path.name for path in strays(grid)))


def verify(grid: Grid) -> bool:
    """Train each point again, print how it compares with its record, and return whether all agree."""
    dataset, agree = load_dataset(**grid.data), True
    for path, point in _plan(grid).items():
        if not (record := _stored(path, point, dataset)):
            fault = "no record of these parameters and data"
        elif changed := differences(record, train(point, dataset, progress=True)):
            fault = f"differs in {', '.join(changed)}"
        else:
            fault = ""
        print(f"{grid.name}/{path.name}: {fault or 'reproduced'}", flush=True)
        agree &= not fault
    return agree


def differences(stored: Record, fresh: Record) -> list[str]:
    """Name the results in which two records of one experiment differ. Times and versions are not results."""
    old, new = _results(stored), _results(fresh)

    def same(name: str) -> bool:
        (a, tolerance), (b, _) = old[name], new[name]
        if not tolerance:
            return np.array_equal(a, b)
        return np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=tolerance, atol=0)

    return [name for name in old | new if not (name in old and name in new and same(name))]


def strays(grid: Grid) -> set[Path]:
    """The records in a set's folder that belong to no point of its grid."""
    return set((RECORDS / grid.name).glob("*.json")) - _plan(grid).keys()


def describes(record: Record, point: Experiment) -> bool:
    return _identity(record["parameters"]) == _identity(asdict(point))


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
        **({"importances": (record["importances"], 1e-2)} if "importances" in record else {}),
    }


def _plan(grid: Grid) -> dict[Path, Experiment]:
    """Give each point its file. A model's only point is named as `boostlib run` names it."""
    counts = Counter(point.model for point in grid.experiments)

    def stem(point: Experiment) -> str:
        digest = hashlib.sha256(_identity(asdict(point)).encode()).hexdigest()[:8]
        return point.model if counts[point.model] == 1 else f"{point.model}-{digest}"

    return {RECORDS / grid.name / f"{stem(point)}.json": point for point in grid.experiments}


def _identity(parameters: dict[str, Any]) -> str:
    """Threads change the times, but not the trees."""
    return json.dumps(parameters | {"n_jobs": None}, sort_keys=True)


def _stored(path: Path, point: Experiment, dataset: Dataset) -> Record | None:
    if not path.exists():
        return None
    record = read_record(path)
    return record if describes(record, point) and record["data"]["checksum"] == dataset.checksum else None
