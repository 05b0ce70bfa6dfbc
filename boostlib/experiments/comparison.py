"""`boostlib run`: the families side by side, on MNIST or the reader's data."""

import json
import os
import re
import sys
import tempfile
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from boostlib.datasets import Dataset, load_dataset
from boostlib.datasets.images import submission_csv
from boostlib.estimators.parameters import FLAG
from boostlib.experiments import tables
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.models import unknown
from boostlib.experiments.published import published_grid
from boostlib.experiments.records import (
    MODEL_FILE,
    VERDICT_FILE,
    Record,
    digest,
    read_record,
    record_text,
    unpack,
    write_result,
)
from boostlib.experiments.sweeps.workers import thread_limits
from boostlib.experiments.templates import keep_cells, read_template, with_html
from boostlib.experiments.training import check, train
from boostlib.experiments.wording import command_line
from boostlib.notebook_tools.execution import execute_notebook

QUICK_ROUNDS = {"gbdt": 10, "adaboost": 20, "newton": 10, "vector": 50}
PILOT_ROWS = 10_000
_PREDICT_IN_NOTEBOOK = f"    boostlib predict {MODEL_FILE} NEW_ROWS.csv"
PATIENCE = 30
SMALL, LARGE = 1000, 50_000  # rows
MANY_CLASSES = 10  # a round grows a tree for each, so more get larger steps and fewer rounds
QUICK_ROWS = 2000
# A limit makes AutoBoost's model depend on the machine, so a table of few cells, which is quick anyway, gets none.
QUICK_SECONDS, QUICK_CELLS = 3, 50_000


class Run(NamedTuple):
    records: list[Record]
    files: list[Path]  # for the reader
    verdict: str | None  # if the notebook gave one


def experiments(
    dataset: Dataset,
    quick: bool = False,
    n_jobs: int | None = None,
    changes: Mapping[str, Mapping[str, Any]] | None = None,
) -> list[Experiment]:
    """Return the comparison's experiments, checked. `changes` maps a model's name to other settings."""
    FLAG.check("quick", quick, "a run")
    if dataset.image_shape:
        chosen = {point.model: point.settings for point in published_grid("comparison").experiments}
    else:
        chosen = for_tables(dataset, quick)
    changes = changes or {}
    for name in changes.keys() - chosen.keys():
        raise unknown("model", name, chosen)
    shared = Experiment(
        validation=0 if dataset.image_shape else 0.2,
        score_test=True,
        n_jobs=joblib.cpu_count() if n_jobs is None else n_jobs,
    )
    if quick:
        shared = replace(shared, n_train=min(QUICK_ROWS, shared.sizes(dataset)[0]))
    planned = []
    for name, settings in chosen.items():
        rounds = {"n_estimators": QUICK_ROUNDS[name]} if quick and name in QUICK_ROUNDS else {}
        planned.append(replace(shared, model=name, settings={**settings, **rounds, **changes.get(name, {})}))
        check(planned[-1], dataset)
    return planned


def run_comparison(
    data: dict[str, Any], results: Path, quick: bool, n_jobs: int | None = None, template: Path | None = None
) -> Run:
    """Execute the notebook for images, the one for tables, or the `template`.

    `data` holds the options of `load_dataset`. Nothing is written under `results` until the last cell has run.
    """
    dataset = load_dataset(**data)
    print(dataset.describe(), file=sys.stderr)
    names = [experiment.model for experiment in experiments(dataset, quick, n_jobs)]
    folder = results / folder_name(dataset, own_data="data" in data, quick=quick, template=template)
    results.mkdir(parents=True, exist_ok=True)
    if not os.access(results, os.W_OK):
        raise PermissionError(f"Cannot write to {results}. Choose another folder with --output.")

    notebook = read_template("comparison" if dataset.image_shape else "table", template)
    applies = {f"only:{dataset.task}", "only:images" if dataset.image_shape else "only:tables"}
    if dataset.classes:
        applies.add("only:binary" if len(dataset.classes) == 2 else "only:multiclass")
    keep_cells(notebook, applies)
    for_kaggle = None if dataset.X_unlabelled is None else dataset
    del dataset  # the kernel loads its own
    with tempfile.TemporaryDirectory(prefix="boostlib-") as scratch:
        parameters = data | {"quick": quick, "n_jobs": n_jobs, "records_folder": "records"}
        executed = execute_notebook(
            notebook, parameters, cwd=scratch, env=thread_limits(n_jobs), stderr=sys.stderr
        )
        # An edited template may train fewer models, or more.
        found = {path.stem: read_record(path) for path in sorted(Path(scratch, "records").glob("*.json"))}
        left = (Path(scratch, name) for name in (VERDICT_FILE, MODEL_FILE))
        answers = {path.name: path.read_text(encoding="utf-8") for path in left if path.exists()}
    if not found:
        raise ValueError("The notebook saved no record in records_folder.")
    names = [name for name in dict.fromkeys([*names, *found]) if name in found]
    records = [found[name] for name in names]

    # A record's scores stand for whatever else the notebook read. Its times differ on every run.
    facts = [[record[field] for field in ("parameters", "data", "software", "metrics")] for record in records]
    if MODEL_FILE in answers:  # under a time limit, equal scores do not make equal trees
        facts.append([digest(json.loads(answers[MODEL_FILE])["model"])])
    result = digest([facts, [cell.source for cell in notebook.cells]])
    command = textwrap.indent(predict_line(folder / MODEL_FILE), "    ")
    for cell in executed.cells:  # the notebook ran elsewhere, and does not know where its model goes
        if cell.cell_type == "markdown":
            cell.source = cell.source.replace(_PREDICT_IN_NOTEBOOK, command)
    reports = submission(best_in_pilot(records, for_kaggle)) if for_kaggle else {}
    reports |= with_html(executed, "comparison") | answers
    saved = {f"records/{name}.json": record_text(found[name]) for name in names}
    write_result(folder, result, saved | reports)
    return Run(records, [folder / name for name in reports], answers.get(VERDICT_FILE))


def predict_line(model: Path) -> str:
    """The command that predicts with a saved model, from any folder."""
    return command_line("boostlib", "predict", model.absolute(), "NEW_ROWS.csv")


def best_in_pilot(records: Sequence[Record], dataset: Dataset) -> Record:
    """The record whose settings do best on validation rows. Its own model trained on those, so a pilot stands in."""
    print("Choosing the submission's model on validation rows.", file=sys.stderr)

    def validation_error(record: Record) -> float:
        experiment = Experiment(**record["parameters"])
        pilot = replace(experiment, validation=0.2, score_test=False, n_train=None)
        n_train = min(pilot.sizes(dataset)[0], experiment.n_train or PILOT_ROWS, PILOT_ROWS)
        return train(replace(pilot, n_train=n_train), dataset)["metrics"]["validation_error"]

    return min(records, key=validation_error)


def submission(record: Record) -> dict[str, str]:
    """The file of the record's predictions for Kaggle's unlabelled images, if it has any."""
    if "unlabelled" not in record:
        return {}
    labels = [record["data"]["classes"][k] for k in unpack(record["unlabelled"])]
    print(f"The submission comes from the best model in validation, {tables.title(record)}.", file=sys.stderr)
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


def for_tables(dataset: Dataset, quick: bool) -> dict[str, dict[str, Any]]:
    """General settings, with more rounds than most tables need, so that early stopping decides."""
    n_classes = len(dataset.classes or ())
    has_many_classes = n_classes > MANY_CLASSES
    shared = {
        "n_estimators": 150 if has_many_classes else 300 if len(dataset.y) < SMALL else 1000,
        "early_stopping_rounds": PATIENCE,
        "eval_metric": "log_loss" if n_classes else "rmse",
        "learning_rate": 0.3 if quick else 0.15 if has_many_classes else 0.1,
        "max_depth": 6 if len(dataset.y) >= LARGE else 5,
    }
    leaves = {"min_samples_leaf": min(5, 1 + len(dataset.y) // 20)}
    sampled = {"subsample": 0.8}
    if n_classes:
        adaboost = {"algorithm": "MH", "n_estimators": 300, **leaves}
    else:  # the trees are not added up, so each must be able to fit the target alone
        adaboost = {"n_estimators": 200, "max_depth": 10, "loss": "exponential", "learning_rate": 0.3}
    return {
        "gbdt": shared | sampled | leaves | {"max_features": 0.5},
        "adaboost": shared | adaboost,
        "newton": shared | sampled | {"colsample_bynode": 0.5},
        "auto": {"time_limit": QUICK_SECONDS} if quick and dataset.X.size > QUICK_CELLS else {},
    }
