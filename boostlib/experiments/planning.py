"""What a sweep will run: its data sets and template, checked, and the name of each point's result."""

import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import nbformat
import numpy as np
from nbformat import NotebookNode

from boostlib.datasets import Dataset, load_dataset
from boostlib.datasets.examples import is_sample
from boostlib.datasets.sources import data_files
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.folders import digest
from boostlib.experiments.grid import Grid
from boostlib.experiments.metrics import METRICS, score
from boostlib.experiments.points import Materials
from boostlib.experiments.search import Search, import_optuna
from boostlib.experiments.training import check
from boostlib.notebook_tools.execution import check_parameters


@dataclass(frozen=True)
class Point:
    data: str  # the data set's name in the grid
    experiment: Experiment
    search: Search | None = None  # that proposed it


class Plan:
    """Raises ValueError for any fault that can be found without training."""

    def __init__(self, grid: Grid, template: NotebookNode, overrides: dict[str, Any]) -> None:
        if grid.shortlist:
            raise ValueError(
                f"A shortlist belongs to the published sets. Run: boostlib experiments {grid.name}"
            )
        if overrides and "" not in grid.datasets:
            raise ValueError(f"This grid names its data sets, so it takes no --{next(iter(overrides))}.")
        if grid.searches:
            import_optuna()
        self.grid, self.template = grid, template
        self.options = {name: options | overrides for name, options in grid.datasets.items()}
        self.examples = grid.experiments + [point for search in grid.searches for point in search.corners()]
        self.datasets = {name: self._checked(name) for name in self.options}
        self.software = {
            name: point.software() for name, point in {p.model: p for p in self.examples}.items()
        }
        for name in self.datasets:
            check_parameters(
                template, {key: None for p in self.examples for key in p.parameters} | self.options[name]
            )

    @property
    def rank_by(self) -> dict[str, str]:
        return {dataset.task: self.grid.metric(dataset.task) for dataset in self.datasets.values()}

    @property
    def materials(self) -> Materials:
        files = {
            place: path.read_bytes() for _, own in self._portable.values() for place, path in own.items()
        }
        return Materials(nbformat.writes(self.template), files)

    def parameters(self, point: Point) -> dict[str, Any]:
        return self._portable[point.data][0] | point.experiment.parameters

    def key(self, point: Point) -> str:
        """Name a point after everything that its result depends on, so that no other result can pass for it."""
        model = point.experiment.model
        tag = self.tag(point.data, point.search) if point.search else "-"
        return f"{model}{tag}{digest([point.experiment.parameters, self._context(point.data), self.software[model]])}"

    def tag(self, data: str, search: Search) -> str:
        """What the keys of a search's points have in common."""
        models = search.space.get("model", [search.fixed.get("model", Experiment.model)])
        assert isinstance(models, list)
        return f"-{digest([search.identity, self._context(data), [self.software[name] for name in models]])[:8]}-"

    def _context(self, data: str) -> list[Any]:
        sources = [cell.source for cell in self.template.cells if cell.cell_type == "code"]
        return [data, self.datasets[data].checksum, sources]

    @cached_property
    def _portable(self) -> dict[str, tuple[dict[str, Any], dict[str, Path]]]:
        return {name: _portable(options, str(k)) for k, (name, options) in enumerate(self.options.items())}

    def _checked(self, name: str) -> Dataset:
        try:
            dataset = load_dataset(**self.options[name])
            _check(self.examples, dataset, self.grid.metric(dataset.task))
        except ValueError as error:
            raise ValueError(f"In the data set {name!r}: {error}" if name else str(error)) from None
        print(dataset.describe(), file=sys.stderr)
        return dataset


def _check(points: list[Experiment], dataset: Dataset, metric: str) -> None:
    """Check each setting once, and each split once."""
    if not all(point.validation or point.folds for point in points):
        raise ValueError("A sweep ranks on validation rows, so validation must be above 0.")
    for point in {repr(replace(point, fold=0, random_state=0)): point for point in points}.values():
        check(point, dataset)
    y = dataset.positions()
    for point in {
        (p.validation, p.fold, p.random_state, p.n_train, p.stops_early): p for p in points
    }.values():
        scored = y[point.split(dataset)[1]]
        if metric not in METRICS[dataset.task]:
            blind = np.ones((len(scored), len(dataset.classes)) if dataset.classes else len(scored))
            try:
                score(metric, scored, blind)
            except ValueError as error:
                cause = str(error).removesuffix(" Choose another eval_metric.")
                raise ValueError(f"Some validation rows cannot be ranked by {metric}. {cause}") from None


def _portable(data: dict[str, Any], folder: str) -> tuple[dict[str, Any], dict[str, Path]]:
    """Return the data options as a point sees them, and the files to put in that folder beside its own."""
    if "data" not in data or is_sample(data["data"]):
        return data, {}
    source = Path(data["data"])
    place = Path(folder, "data", source.resolve().name if source.is_dir() else "")
    home = source if source.is_dir() else source.parent
    files = {(place / path.relative_to(home)).as_posix(): path for path in data_files(source)}
    paths = {"data": (place if source.is_dir() else place / source.name).as_posix()}
    if "test" in data:
        paths["test"] = f"{folder}/test/{Path(data['test']).name}"
        files[paths["test"]] = Path(data["test"])
    return data | {name: f"../{path}" for name, path in paths.items()}, files
