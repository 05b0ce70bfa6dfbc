"""`boostlib run`: the families side by side, on MNIST or the reader's data."""

import os
import re
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import joblib

from boostlib.datasets import Dataset, load_dataset
from boostlib.datasets.kaggle import submission_csv
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.folders import digest, write_result
from boostlib.experiments.models import unknown
from boostlib.experiments.published import published_grid
from boostlib.experiments.records import Record, read_record, record_text, unpack
from boostlib.experiments.reports import tables
from boostlib.experiments.templates import read_template, with_html
from boostlib.experiments.training import check
from boostlib.notebooks.execution import execute_notebook

# Untuned. Tables tend to be smaller and noisier than MNIST, and trees as deep as those for images memorise them.
FOR_TABLES: dict[str, dict[str, Any]] = {
    "gbdt": {"n_estimators": 100, "max_depth": 3, "learning_rate": 0.1},
    "adaboost": {"n_estimators": 100, "max_depth": 3},
    "newton": {"n_estimators": 100, "max_depth": 4, "learning_rate": 0.1},
    "vector": {},
}
QUICK_ROWS = 2000
QUICK_ROUNDS = {"gbdt": 10, "adaboost": 20, "newton": 10, "vector": 50}


def experiments(
    dataset: Dataset,
    quick: bool = False,
    n_jobs: int | None = None,
    changes: Mapping[str, Mapping[str, Any]] | None = None,
) -> list[Experiment]:
    """Return the comparison's experiments, checked. `changes` maps a model's name to other settings."""
    for_images = {point.model: point.settings for point in published_grid("comparison").experiments}
    chosen, changes = for_images if dataset.image_shape else FOR_TABLES, changes or {}
    if not isinstance(quick, bool):
        raise ValueError(f"quick must be True or False, not {quick!r}.")
    for name in changes.keys() - chosen.keys():
        raise unknown("model", name, chosen)
    planned = [
        Experiment(
            name,
            {**settings, **({"n_estimators": QUICK_ROUNDS[name]} if quick else {}), **changes.get(name, {})},
            n_train=min(QUICK_ROWS, len(dataset.X)) if quick else None,
            validation=0,
            score_test=True,
            n_jobs=joblib.cpu_count() if n_jobs is None else n_jobs,
        )
        for name, settings in chosen.items()
        if name != "vector" or dataset.classes
    ]
    for experiment in planned:
        check(experiment, dataset)
    return planned


def run_comparison(
    data: dict[str, Any], results: Path, quick: bool, n_jobs: int | None = None, template: Path | None = None
) -> tuple[list[Record], list[Path]]:
    """Execute the comparison notebook. Return its records and the files for the reader.

    `data` holds the options of `load_dataset`. Nothing is written under `results` until the last cell has run.
    """
    dataset = load_dataset(**data)
    print(dataset.describe(), file=sys.stderr)
    names = [experiment.model for experiment in experiments(dataset, quick, n_jobs)]
    folder = results / folder_name(dataset, own_data="data" in data, quick=quick, template=template)
    results.mkdir(parents=True, exist_ok=True)
    if not os.access(results, os.W_OK):
        raise PermissionError(f"Cannot write to {results}. Choose another folder with --output.")

    notebook = read_template("comparison", template)
    applies = {f"only:{dataset.task}", "only:images" if dataset.image_shape else "only:tables"}
    notebook.cells = [
        cell
        for cell in notebook.cells
        if {tag for tag in cell.metadata.get("tags", []) if tag.startswith("only:")} <= applies
    ]
    del dataset  # the kernel loads its own
    with tempfile.TemporaryDirectory(prefix="boostlib-") as scratch:
        parameters = data | {"quick": quick, "n_jobs": n_jobs, "records_folder": "records"}
        executed = execute_notebook(notebook, parameters, cwd=scratch, stderr=sys.stderr)
        # An edited template may train fewer models, or more.
        found = {path.stem: read_record(path) for path in sorted(Path(scratch, "records").glob("*.json"))}
    if not found:
        raise ValueError("The notebook saved no record in records_folder.")
    names = [name for name in dict.fromkeys([*names, *found]) if name in found]
    records = [found[name] for name in names]

    # A record's scores stand for whatever else the notebook read. Its times differ on every run.
    facts = [[record[field] for field in ("parameters", "data", "software", "metrics")] for record in records]
    result = digest([facts, [cell.source for cell in notebook.cells]])
    best = min(records, key=lambda record: record["metrics"].get("test_error", 0))
    reports = submission(best) | with_html(executed, "comparison")
    saved = {f"records/{name}.json": record_text(found[name]) for name in names}
    write_result(folder, result, saved | reports)
    return records, [folder / name for name in reports]


def submission(record: Record) -> dict[str, str]:
    """The file of the record's predictions for Kaggle's unlabelled images, if it has any."""
    if "unlabelled" not in record:
        return {}
    labels = [record["data"]["classes"][k] for k in unpack(record["unlabelled"])]
    print(f"The submission comes from the best model, {tables.title(record)}.", file=sys.stderr)
    return {"submission.csv": submission_csv(labels)}


def folder_name(dataset: Dataset, own_data: bool, quick: bool, template: Path | None = None) -> str:
    """Runs on different data or templates, and quick and full runs, have different folders."""
    parts = [_slug(dataset.name) or "data"]
    if own_data:
        parts.append(dataset.checksum[:8])
    if template:
        sources = [cell.source for cell in read_template("comparison", template).cells]
        parts += [_slug(template.name), digest(sources)[:8]]
    if quick:
        parts.append("quick")
    return "-".join(parts)


def _slug(file_name: str) -> str:
    return re.sub(r"\W+", "-", Path(file_name).stem.lower()).strip("-")[:40]
