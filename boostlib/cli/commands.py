"""The subcommands of `boostlib`, and their options."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from boostlib import __version__
from boostlib.cli.predict import predict
from boostlib.datasets.sources import ALL_OPTIONS, with_whole_paths
from boostlib.experiments import published, tables
from boostlib.experiments.comparison import predict_line, run_comparison
from boostlib.experiments.records import MODEL_FILE
from boostlib.experiments.sweeps.grid import Grid, read_grid
from boostlib.experiments.sweeps.report import summary, write_report
from boostlib.experiments.sweeps.sweep import run_sweep
from boostlib.experiments.templates import copy_workbook
from boostlib.experiments.wording import command_line
from boostlib.io.files import TableOptions
from boostlib.notebook_tools.execution import NotebookError
from boostlib.parsing.dates import ORDERS


def dispatch(argv: Sequence[str] | None) -> int:
    """Run a subcommand. Return 0 on success, and 1 if a notebook, a point or a verification failed."""
    arguments = _parser().parse_args(argv)
    try:
        return arguments.command(arguments)
    except NotebookError as error:
        print(f"boostlib: {error}", file=sys.stderr)
        return 1


def _run(arguments: argparse.Namespace) -> int:
    records, files, verdict = run_comparison(
        _data_options(arguments), arguments.output, arguments.quick, arguments.threads, arguments.template
    )
    rows = records[0]["data"]["rows"]
    print(f"\n{records[0]['data']['name']}: trained on {rows['train']:,} rows, tested on {rows['test']:,}.\n")
    print(verdict.rstrip() if verdict else tables.summary(records).to_string(), end="\n\n")
    print(*files, sep="\n")
    if model := next((path for path in files if path.name == MODEL_FILE), None):
        print("\nThe chosen model is saved, refitted on all rows. To predict the rows of another file:")
        print(predict_line(model))
    return 0


def _sweep(arguments: argparse.Namespace) -> int:
    grid = read_grid(arguments.grid)
    folder = arguments.output / "sweeps" / grid.name
    sweep = run_sweep(
        grid, folder, arguments.jobs, arguments.scheduler, arguments.template, _data_options(arguments)
    )
    if sweep.records:
        files = write_report(sweep)
        print("", summary(sweep), "", *files, sep="\n")
    if sweep.failures:
        count = len(sweep.failures)
        heading = f"\n{count} of {count + len(sweep.records)} points failed, and will run again next time:"
        print(heading, *sweep.failures, sep="\n  ", file=sys.stderr)
    return 1 if sweep.failures else 0


def _predict(arguments: argparse.Namespace) -> int:
    options = TableOptions(
        **{name: value for name, value in vars(arguments).items() if hasattr(TableOptions, name)}
    )
    return predict(arguments.model.expanduser(), arguments.file.expanduser(), arguments.id, options)


def _add_file_options(add: Callable[..., Any], unless_given: str) -> None:
    """How a table's file is written."""
    add(
        "--decimal",
        choices=(".", ","),
        metavar="MARK",
        help="the decimal mark, . or , (default: from the file)",
    )
    add("--encoding", metavar="NAME", help="the text's encoding, such as cp1252 (default: UTF-8)")
    add("--sheet", metavar="NAME", help="the workbook's sheet (default: the one with the table)")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help=f"whether there is one (default: {unless_given})",
    )
    add("--dates", choices=ORDERS, help=f"the order of day, month and year (default: {unless_given})")


def _add_predict(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from save_model, or the folder of `boostlib run`")
    add("file", type=Path, metavar="FILE", help="the new rows (CSV, Excel, Parquet)")
    several: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
    add(
        "--id",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column to copy to the output; repeat it for more",
    )
    add("--drop", **several, metavar="COLUMN", help="columns to leave out, if the others count by position")
    add("--missing", **several, metavar="MARK", help="further marks for a missing value")
    _add_file_options(add, unless_given="as in training")
    parser.set_defaults(command=_predict)


def _experiments(arguments: argparse.Namespace) -> int:
    for grid in _published_grids(arguments):
        published.regenerate(grid, arguments.missing)
        print(published.RECORDS / grid.name)
    return 0


def _verify(arguments: argparse.Namespace) -> int:
    verdicts = [published.verify(grid) for grid in _published_grids(arguments)]
    return 0 if all(verdicts) else 1


def _published_grids(arguments: argparse.Namespace) -> list[Grid]:
    return [published.published_grid(name) for name in arguments.names or published.set_names()]


def _init(arguments: argparse.Namespace) -> int:
    written, kept = copy_workbook(arguments.folder)
    if kept:
        print(f"Kept {len(kept)} files that were there already, such as {kept[0]}.")
    print(f"Copied {len(written)} files to {arguments.folder}. Run this, and open notebooks/00_map.ipynb:")
    # From notebooks/ itself JupyterLab could not follow a link to the manual.
    print(command_line("jupyter", "lab", arguments.folder.absolute()))
    return 0


def _data_options(arguments: argparse.Namespace) -> dict[str, Any]:
    options = {name: getattr(arguments, name) for name in ALL_OPTIONS if getattr(arguments, name) is not None}
    return with_whole_paths(options, Path())


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    add = shared.add_argument
    add(
        "--output",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="where to write (default: results)",
    )
    add("--template", type=Path, metavar="FILE", help="your edited copy of the notebook to execute")
    add = shared.add_argument_group("your own data (default: MNIST)").add_argument
    add(
        "--data",
        metavar="PATH",
        help="a table (CSV, Excel, Parquet), an IDX folder, Kaggle's digit files, or a name such as sample:adult",
    )
    add("--target", metavar="COLUMN", help="the column to predict; without a header, its position from 1")
    add("--task", choices=("classification", "regression"), help="default: judged from the target")
    add("--drop", action="extend", nargs="+", metavar="COLUMN", help="columns to leave out")
    add("--text", action="extend", nargs="+", metavar="COLUMN", help="columns to read as categories")
    _add_file_options(add, unless_given="from the file")
    add("--missing", action="extend", nargs="+", metavar="MARK", help="further marks for a missing value")
    add(
        "--keep", action="extend", nargs="+", metavar="COLUMN", help="columns that only look like identifiers"
    )
    add = shared.add_argument_group("a table's test rows (default: a random fifth)").add_argument
    add("--time", metavar="COLUMN", help="test on the latest rows by this column")
    add("--group", metavar="COLUMN", help="test on whole groups, such as patients, that training never saw")
    add("--test", metavar="FILE", help="test on the rows of this file")

    parser = argparse.ArgumentParser(prog="boostlib", description="A reproducible workbook on boosting.")
    parser.add_argument("--version", action="version", version=f"boostlib {__version__}")
    commands = parser.add_subparsers(title="commands", required=True)

    run = commands.add_parser(
        "run",
        parents=[shared],
        help="compare the boosters on MNIST, or find and save the best for your table (--data)",
    )
    run.add_argument("--quick", action="store_true", help="few rows and rounds, saved apart from a full run")
    run.add_argument("--threads", type=_count, metavar="N", help="default: all cores")
    run.set_defaults(command=_run)

    sweep = commands.add_parser("sweep", parents=[shared], help="run or resume a parameter sweep")
    sweep.add_argument("grid", type=Path, help="a TOML file, such as notebooks/experiments/example.toml")
    where = sweep.add_mutually_exclusive_group()
    where.add_argument(
        "--jobs", type=_count, metavar="N", help="most points at once (default: fill the cores)"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="run the points on this Dask cluster")
    sweep.set_defaults(command=_sweep)

    _add_predict(commands.add_parser("predict", help="print a saved model's predictions for a file, as CSV"))

    sets = argparse.ArgumentParser(add_help=False)
    sets.add_argument("names", nargs="*", metavar="NAME", help="a published set (default: all)")
    experiments = commands.add_parser("experiments", parents=[sets], help="regenerate the published records")
    experiments.add_argument("--missing", action="store_true", help="keep records that other code made")
    experiments.set_defaults(command=_experiments)
    verify = commands.add_parser("verify", parents=[sets], help="rerun the published records and compare")
    verify.set_defaults(command=_verify)

    init = commands.add_parser(
        "init", help="copy the chapters and the manual into a folder, overwriting nothing"
    )
    init.add_argument("folder", type=Path, metavar="DIR")
    init.set_defaults(command=_init)
    return parser
