"""What a finished sweep tells its reader: the files beside its points, and a summary for the terminal."""

from pathlib import Path

import pandas as pd

from boostlib.experiments.comparison import submission
from boostlib.experiments.folders import write_result
from boostlib.experiments.reports import ranking, recipe
from boostlib.experiments.reports.tables import as_csv
from boostlib.experiments.sweep_results import Sweep
from boostlib.experiments.templates import keep_cells, read_template, with_html
from boostlib.notebook_tools.execution import execute_notebook

_SHOWN_RANKS = 20


def write_report(sweep: Sweep) -> list[Path]:
    """Write the ranking and execute the report notebook. Return the files for the reader."""
    contests = ranking.by_data(sweep.records, sweep.plan.rank_by)
    options = {name: recipe.seen_from(sweep.folder, own) for name, own in sweep.plan.options.items()}
    tables = {contest.name: ranking.ranking(contest.records, contest.rank_by) for contest in contests}
    notebook = read_template("report")
    if len(contests) > 1:
        files = {"ranking.csv": as_csv(pd.concat(tables, names=["data"]))}
        files["mean_ranks.csv"] = as_csv(ranking.mean_ranks(contests))
    else:
        (only,) = contests
        keep_cells(notebook, set())
        files = submission(only.winner[0]) | {"ranking.csv": as_csv(tables[only.name])}
        files["winner.py"] = recipe.code(only.winner, options.get(only.name, options.get("", {})))
    parameters = {
        "folder": "points",
        "rank_by": sweep.plan.rank_by,
        "datasets": options,
        "failures": sweep.failures,
    }
    files |= with_html(execute_notebook(notebook, parameters, cwd=sweep.folder), "report")
    write_result(sweep.folder, sweep.result, files)
    return [sweep.folder / name for name in files]


def summary(sweep: Sweep) -> str:
    contests = ranking.by_data(sweep.records, sweep.plan.rank_by)
    verdicts = [ranking.verdict(contest) for contest in contests]
    if len(contests) > 1:
        table, order = ranking.mean_ranks(contests), "mean rank"
        verdicts.append(ranking.overall_verdict(contests))
    else:
        table, order = (
            ranking.ranking(sweep.records, contests[0].rank_by),
            f"validation {contests[0].rank_by}",
        )
    heading = f"The best {min(len(table), _SHOWN_RANKS)} of {len(table)} by {order}:"
    rows = (
        table.head(_SHOWN_RANKS).reset_index().to_string(index=False, float_format="{:.4g}".format, na_rep="")
    )
    return "\n\n".join([heading, rows, "\n".join(verdicts)])
