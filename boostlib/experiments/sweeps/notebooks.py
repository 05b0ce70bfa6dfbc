"""A sweep over a notebook that writes no record, such as a chapter: one executed copy for each setting."""

import sys
from pathlib import Path

import nbformat
import pandas as pd
from nbformat import NotebookNode
from tqdm import tqdm

from boostlib.experiments import own
from boostlib.experiments.records import claim_folder, digest, set_aside, software, write_result
from boostlib.experiments.sweeps.grid import read_settings
from boostlib.experiments.sweeps.inputs import code_of, local_modules, save_inputs
from boostlib.experiments.sweeps.sweep import keep_wanted, origin
from boostlib.experiments.sweeps.workers import PointInputs, cluster_runner, local_runner
from boostlib.experiments.tables import as_csv, describe
from boostlib.experiments.templates import read_template
from boostlib.experiments.wrong_names import unknown
from boostlib.files import write_atomically
from boostlib.notebook_tools.execution import parameter_names

INDEX = "points.csv"


def writes_record(template: NotebookNode) -> bool:
    return "record_file" in parameter_names(template)


def sweep_notebook(
    grid: Path, template: Path, folder: Path, jobs: int | None = None, scheduler: str | None = None
) -> tuple[Path, list[str]]:
    """Execute the `template` for each setting of the `grid` that is not finished.

    Return the table of the settings and their notebooks, and a line for each that failed.
    """
    notebook, text, settings = read_template("template", template), grid.read_bytes(), read_settings(grid)
    known = parameter_names(notebook)
    for name in {name for setting in settings for name in setting} - set(known):
        raise unknown(f"parameter of {template.name}:", name, known)
    references = own.references(value for setting in settings for value in setting.values())
    _, modules = local_modules(notebook, references, [grid, template])
    context = [code_of(notebook), own.checksums(modules), software()]
    points = {f"{template.stem}-{digest([repr(sorted(s.items())), context])}": s for s in settings}

    folder = claim_folder(folder, origin(folder, {"grid": grid, "template": template}))
    save_inputs(folder, text, notebook, modules)
    done = {path.stem for path in keep_wanted(folder, points.__contains__, [".ipynb"])}
    print(f"{len(points)} points, of which {len(done)} are finished already.", file=sys.stderr)
    inputs, failures = PointInputs(nbformat.writes(notebook), {}, modules, writes_record=False), []
    places = {key: f"points/{key}.ipynb" for key in points}
    # A notebook chooses its own threads, and may take timings, so by default it runs alone.
    runners = cluster_runner(inputs, scheduler) if scheduler else local_runner(inputs, jobs or 1)
    with runners as runner, tqdm(total=len(points), initial=len(done), unit="point") as bar:
        for outcome in runner.run({key: setting for key, setting in points.items() if key not in done}):
            key, failed = outcome.key, f"failed/{outcome.key}.ipynb"
            set_aside(folder, [failed])
            if outcome.error:
                places[key] = failed if outcome.notebook else ""
                failures.append(f"{describe(points[key])}: {outcome.error} (see {folder / places[key]})")
            if outcome.notebook:
                (folder / places[key]).parent.mkdir(exist_ok=True)
                write_atomically(folder / places[key], outcome.notebook)
            bar.update()
    table = pd.DataFrame(points.values(), pd.Index(places.values(), name="notebook"), dtype=object)
    write_result(folder, digest(places), {INDEX: as_csv(table)})
    return folder / INDEX, failures
