"""The Python code that builds a sweep's winner."""

import math
import os
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from boostlib.datasets.examples import is_sample
from boostlib.datasets.sources import PATH_OPTIONS
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.models import PEERS, PRESETS, new_model
from boostlib.experiments.records import MODEL_FILE, Record

_OF_PEERS: dict[str, dict[str, Any]] = {
    "lightgbm": {"verbose": -1},
    "catboost": {"verbose": False, "allow_writing_files": False},
}


def code(group: Sequence[Record], options: Mapping[str, Any]) -> str:
    """A script that fits the setting of these records to all the training rows, and saves the model beside itself.

    `options` are those of `load_dataset`, with paths from the script's folder.
    """
    experiment = Experiment(**group[0]["parameters"])
    name, settings = experiment.model, _settings(experiment, group)
    if name in PRESETS:
        module, maker = "boostlib.experiments.presets", PRESETS[name].__name__
        build = _call(f"{maker}().set_params", settings)
    else:
        module = {**PEERS, "forest": "sklearn.ensemble"}.get(name, "boostlib")
        maker = type(new_model(name, group[0]["data"]["task"])).__name__
        build = _call(maker, _OF_PEERS.get(name, {}) | settings)
    imports = [f"from {module} import {maker}", "from boostlib.datasets import load_dataset"]
    imports += ["from boostlib.experiments.folders import set_aside"]
    groups = ""
    if name not in PEERS and options.keys() & {"group", "time"}:
        imports += ["from boostlib.experiments.training import own_groups"]
        groups = ", groups=own_groups(data)"
    fit = [f"model.fit(data.X, data.y{groups})"]
    if group[0]["data"]["features"] and not is_sample(options.get("data")):
        fit += ["model.reading_ = data.reading  # so that it takes the file's rows as they are"]
    file, save = MODEL_FILE, f"model.save_model(here / {MODEL_FILE!r})"
    if name in PEERS:
        imports = ["import joblib", "from sklearn.pipeline import make_pipeline", *imports]
        imports += ["from boostlib.experiments.models import for_categories, input_step"]
        fit = [
            f"step = input_step(data.X, {name!r}, model.get_params())",
            "X = step.transform(data.X)",
            f"model.set_params(**for_categories({name!r}, X))",
            "model.fit(X, data.positions())  # a class is its position in data.classes",
        ]
        file, save = "model.pkl", "joblib.dump(make_pipeline(step, model), here / 'model.pkl')"
    paths = {name: _Code(f"here / {path!r}") for name, path in _paths(options).items()}
    return "\n".join(
        [
            "from pathlib import Path\n",
            *imports,
            "\nhere = Path(__file__).resolve().parent",
            f"data = {_call('load_dataset', {**options, **paths})}",
            f"model = {build}",
            *fit,
            f"\nset_aside(here, [{file!r}])  # an earlier one moves to superseded/",
            save,
            f"print(here / {file!r})\n",
        ]
    )


def seen_from(folder: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with their paths relative to `folder`, so that a project can move with its results."""
    relative = {
        name: os.path.relpath(Path(path).resolve(), folder.resolve())
        for name, path in _paths(options).items()
    }
    return {**options, **relative}


def _paths(options: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: options[name] for name in PATH_OPTIONS if options.get(name) and not is_sample(options[name])
    }


class _Code(str):
    """An expression, which a call shows without quotes."""

    __repr__ = str.__str__


def _settings(experiment: Experiment, group: Sequence[Record]) -> dict[str, Any]:
    settings = {
        name: value
        for name, value in experiment.model_settings.items()
        if name not in ("n_jobs", "thread_count")
    }
    if experiment.stops_early or experiment.max_seconds:
        for name in ("early_stopping_rounds", "validation_fraction", "iterations"):
            settings.pop(name, None)
        settings["n_estimators"] = statistics.median_high(record["cost"]["rounds"] for record in group)
    settings.pop("eval_metric", None)
    return group[0].get("chosen", {}) | settings


def _call(function: str, arguments: Mapping[str, Any]) -> str:
    return (
        f"{function}("
        + "".join(f"\n    {name}={_literal(value)}," for name, value in arguments.items())
        + ("\n)" if arguments else ")")
    )


def _literal(value: Any) -> str:
    return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else repr(value)
