"""`boostlib verify FOLDER`: run a sweep's points again from its `inputs/`, and compare the records."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import joblib

from boostlib.experiments import own
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.published import differences
from boostlib.experiments.records import Record, digest, flat_parameters, read_record
from boostlib.experiments.sweeps.inputs import TEMPLATE, read_saved, saved_file
from boostlib.experiments.sweeps.notebooks import writes_record
from boostlib.experiments.sweeps.sweep import Plan, Point
from boostlib.experiments.sweeps.workers import local_runner
from boostlib.experiments.tables import describe
from boostlib.experiments.templates import read_template
from boostlib.experiments.training import retrain


def verify_sweep(folder: Path, data: Mapping[str, Any]) -> bool:
    """Print how each record in `folder` compares with a new run, and return whether all agree. Nothing is written.

    `data` has the options that say where a lone data set is on this machine.
    """
    template = saved_file(folder, TEMPLATE)
    if not writes_record(read_template("template", template)):
        raise ValueError(
            f"The notebook of {folder} writes no records to compare. Run it again with `boostlib sweep`."
        )
    grid = read_saved(folder, data)
    plan = Plan(grid, template, {})
    stored = {path.name: read_record(path) for path in sorted((folder / "points").glob("*.json"))}
    if not stored:
        raise ValueError(f"There are no records in {folder / 'points'}.")
    points = {name: _point(plan, record) for name, record in stored.items()}
    faults = {}

    def judge(name: str, fresh: Record | None, error: str = "") -> None:
        faults[name] = _fault(stored[name], fresh) if fresh else f"failed: {error}"
        print(f"points/{name}: {faults[name] or 'reproduced'}", flush=True)

    # A fit whose time ran out must stop in the same round, which no parameter of the template can say.
    timed = {name for name, point in points.items() if point.experiment.max_seconds}
    with own.importable(plan.modules):
        for name in sorted(timed):
            judge(name, retrain(stored[name], plan.datasets[points[name].data]))
    jobs = max(1, joblib.cpu_count() // max(point.experiment.n_jobs for point in points.values()))
    with local_runner(plan.inputs, jobs) as runner:
        for outcome in runner.run(
            {name: plan.parameters(points[name]) for name in points if name not in timed}
        ):
            judge(outcome.key, outcome.record, outcome.error)

    present = {digest([point.data, point.experiment.parameters]) for point in points.values()}
    planned = [(name, point.parameters) for name in plan.datasets for point in grid.experiments]
    absent = [(name, given) for name, given in planned if digest([name, given]) not in present]
    for name, given in absent:
        print(f"{describe(({'data': name} if name else {}) | flat_parameters(given))}: no record")
    good = sum(not fault for fault in faults.values())
    print(f"{good} of {len(faults) + len(absent)} points are reproduced.")
    return good == len(faults) and not absent


def _point(plan: Plan, record: Record) -> Point:
    name = "" if "" in plan.datasets else record["data"]["name"]
    if name not in plan.datasets or plan.datasets[name].checksum != record["data"]["checksum"]:
        raise ValueError(f"A record was made on other data than the sweep's: {record['data']['name']}.")
    return Point(name, Experiment(**record["parameters"]))


def _fault(stored: Record, fresh: Record) -> str:
    if not (changed := differences(stored, fresh)):
        return ""
    other = [name for name, version in stored["software"].items() if fresh["software"].get(name) != version]
    return f"differs in {', '.join(changed)}" + (f" (made with another {', '.join(other)})" if other else "")
