"""A sweep's rankings as a reader gets them: a sentence that answers, a narrow table, and that table in LaTeX."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from boostlib.experiments.grouping import metric_name, values
from boostlib.experiments.latex import tabular
from boostlib.experiments.scores import LEVEL
from boostlib.experiments.sweeps.ranking import DataResults, Overall
from boostlib.experiments.wording import Prose

MOST_ROWS = 30  # about what a page holds


def answer(results: Sequence[DataResults], failures: Sequence[str] = ()) -> Prose:
    """Which setting won, by how much, and whether that could be luck."""
    first, *rest = overall_verdict(Overall(results)) if len(results) > 1 else [verdict(results[0])]
    total = len(failures) + sum(len(result.records) for result in results)
    failed = [("warning", f"{len(failures)} of {total} points failed.")] if failures else []
    return Prose([("lead", first), *failed, *(("plain", text) for text in rest)])


def verdict(result: DataResults) -> str:
    """The answer on one data set."""
    table, name = result.table, metric_name(result.rank_by)
    if not result.comparable:
        return f"On {result.name}, no setting has a validation {name} on all its splits, so none wins."
    (best, *others), scores = result.comparable, table[result.metric].to_numpy()
    shown, count = _format(table, result.metric), len(result.winner)
    score = f"a validation {name} of {shown(scores[0])}" + f" (the mean of {count} splits)" * (count > 1)
    if not others:
        only = "setting that finished" if len(table) == 1 else "setting with a score on these splits"
        return f"On {result.name}, “{best}” has {score}. It is the only {only}, so nothing was tested."
    gap = abs(values(result.comparable[others[0]], result.metric).mean() - scores[0])
    lead = f"{_gap(gap, shown)} ahead of" if gap else "level with"
    text = f"On {result.name}, “{best}” {'wins' if gap else 'comes first'} with {score}, {lead} the next"
    if "p" not in table:
        return f"{text}, but one split cannot show whether that is luck: add folds = 5."
    return text + _told_apart(table["like_best"])


def overall_verdict(overall: Overall) -> list[str]:
    """The answer across the data sets, and what else the reader should know of its tests."""
    ranks, (n_entrants, n_data_sets) = overall.table["mean_rank"].to_numpy(), overall.losses.shape
    text = f"Across {n_data_sets} data sets, “{overall.labels[0]}”"
    if n_entrants == 1:
        return [f"{text} is the only entrant, so nothing was tested."]
    lead = f"against {ranks[1]:.2f} for" if ranks[0] < ranks[1] else "level with"
    text += f" comes first with a mean rank of {ranks[0]:.2f}, {lead} the next"
    notes = []
    # Winning on all of n data sets gives p = 2 / 2**n, which Holm's correction multiplies by the comparisons.
    needed = math.floor(math.log2(2 * max(1, overall.table["p"].count()) / LEVEL)) + 1
    if n_data_sets < needed:
        notes.append(f"To tell {n_entrants} entrants apart, the test needs at least {needed} data sets.")
    if not np.isnan(p := overall.friedman()):
        notes.append(f"Friedman's test that all are alike gives p = {p:.2g}.")
    return [text + _told_apart(overall.table["like_best"]), *([" ".join(notes)] if notes else [])]


def _told_apart(like_best: pd.Series) -> str:
    """The end of a verdict: what the tests against the best found."""
    alike, unlike, untested = (int((like_best == word).sum()) for word in ("yes", "no", "untested"))
    tested = alike + unlike
    others = f"the {tested} others" if tested > 1 else "the other"
    others += (" that was tested" if tested == 1 else " that were tested") if untested else ""
    if not tested:
        return ", but nothing could be tested, so that may be luck."
    if not alike:
        text = f", and it can be told from {'each of ' * (tested > 1)}{others} (p < {LEVEL})."
    else:
        share = f"{alike} of " if unlike else "any of " * (tested > 1)
        text = f", but it cannot be told from {share}{others} (p ≥ {LEVEL})."
    return text + f" {untested} more could not be tested, for lack of a score on some splits." * (
        untested > 0
    )


def _format(table: pd.DataFrame, metric: str) -> Callable[[float], str]:
    """Writes all the scores of a ranking to the same place: the fourth digit of the best score, or of its spread."""
    size = table.reindex(columns=[metric, "sd"]).iloc[0].abs().max()
    decimals = max(0, 3 - math.floor(math.log10(size))) if 0 < size < math.inf else 4

    def shown(value: float) -> str:
        text = f"{value:,.{decimals}f}"
        return (text if len(text) <= 10 else f"{value:.4g}").replace("-", "−")

    return shown


def _gap(gap: float, shown: Callable[[float], str]) -> str:
    return shown(gap) if shown(gap) != shown(0) else f"{gap:.1g}"


def ranking_table(result: DataResults) -> pd.DataFrame:
    """The top of a ranking as text: each setting, its score as mean ± sd, and its test against the best."""
    table, shown = result.table.head(MOST_ROWS), _format(result.table, result.metric)
    groups = list(result.groups.values())[:MOST_ROWS]
    columns = {"setting": list(result.groups)[:MOST_ROWS]}
    for part in ("validation", "test"):
        if (metric := f"{part}_{result.rank_by}") in table:
            scores = [_spread(values(group, metric), shown) for group in groups]
            columns[f"{part} {metric_name(result.rank_by)}"] = scores
    return pd.DataFrame(columns | ({"p": _p_values(table)} if "p" in table else {}), list(table.index))


def mean_ranks_table(overall: Overall) -> pd.DataFrame:
    """The top of the mean ranks as text: each entrant, its rank as mean ± sd, and its test against the best."""
    ranks = [_spread(own, "{:.2f}".format) for own in overall.losses.rank().to_numpy()]
    columns = {"entrant": overall.labels, "mean rank": ranks, "p": _p_values(overall.table)}
    return pd.DataFrame(columns, list(overall.table.index)).head(MOST_ROWS)


def for_page(table: pd.DataFrame) -> pd.DataFrame:
    """One of those two tables with rank and name as each row's heading, which a phone shows above its values."""
    return table.iloc[:, 1:].set_axis([f"{rank}. {name}" for rank, name in table.iloc[:, 0].items()])


def _spread(scores: np.ndarray, shown: Callable[[float], str]) -> str:
    if np.isnan(scores).any():
        return "none"
    return shown(scores.mean()) + (f" ± {shown(scores.std(ddof=1))}" if len(scores) > 1 else "")


def _p_values(table: pd.DataFrame) -> list[str]:
    """One that is below the level is never rounded up to it."""

    def shown(p: float) -> str:
        return "<0.001" if p < 0.001 else f"<{LEVEL}" if p < LEVEL <= round(p, 3) else f"{p:.3f}"

    return [word if np.isnan(p) else shown(p) for p, word in zip(table["p"], table["like_best"], strict=True)]


def ranking_latex(results: Sequence[DataResults]) -> str:
    """A `ranking_table` for each data set. Those that share the best score are bold."""
    blocks = []
    for result in results:
        scores = [values(group, result.metric).mean() for group in result.comparable.values()]
        best = [label for label, score in zip(result.comparable, scores, strict=True) if score == scores[0]]
        table = ranking_table(result)
        heading = result.name if len(results) > 1 else ""
        blocks.append(_latex(table, table["setting"].isin(best), len(result.table), heading))
    return _preface("the splits", "a corrected paired t-test") + "\n\\medskip\n\n".join(blocks)


def mean_ranks_latex(overall: Overall) -> str:
    """The `mean_ranks_table`. Those that share the best mean rank are bold."""
    ranks = overall.table["mean_rank"]
    table = _latex(mean_ranks_table(overall), ranks == ranks.min(), len(ranks))
    return _preface("the data sets", "Wilcoxon's signed-rank test") + table


def _latex(table: pd.DataFrame, is_best: pd.Series, total: int, heading: str = "") -> str:
    note = f"and {total - len(table):,} more" if total > len(table) else ""
    table = table.reset_index(names="rank")
    bold = np.outer(is_best.iloc[: len(table)], table.columns != "p")  # a bold p would read as significant
    return tabular(table, bold, heading, note)


def _preface(over: str, test: str) -> str:
    return (
        f"% Needs the package booktabs. The best is bold. Entries are mean +- standard deviation over {over}.\n"
        f"% p is from {test} against the first row, with Holm's correction.\n"
    )
