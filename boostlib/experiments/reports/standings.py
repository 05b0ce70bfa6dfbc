"""The models of a contest side by side, and the columns that they learnt from."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from boostlib.datasets import Dataset
from boostlib.experiments import scores
from boostlib.experiments.contest import Contest, Entrant
from boostlib.experiments.reports.styles import logarithmic, style
from boostlib.experiments.reports.tables import describe
from boostlib.experiments.reports.wording import Prose, amount, labels, percent, prose
from boostlib.parsing.columns import Reading
from boostlib.workbook import COLOURS, panels

MAX_COLUMNS = 200


def table(contest: Contest) -> pd.DataFrame:
    """One row of text for each model and baseline, best in validation first."""
    rows, y, name = {}, contest.y, _loss_name(contest)
    for entrant in _in_order(contest):
        output = entrant.output
        row = {
            f"validation {name}": amount(_shown(contest, entrant.validated.loss), digits=4),
            f"test {name}": amount(_shown(contest, scores.row_losses(y, output).mean()), digits=4),
        }
        if output.ndim == 1:
            row["test MAE"] = amount(np.abs(y - output).mean(), digits=4)
        else:
            row["test error"] = percent(np.mean(entrant.predicted != y))
            if output.shape[1] == 2 == len(np.unique(y)):
                row["test AUC"] = f"{scores.auc(y == 1, output[:, 1], contest.draws).value:.3f}"
        if entrant.record:
            cost = entrant.record["cost"]
            row |= {"trees": f"{cost['trees']:,}", "fit (s)": f"{cost['fit_seconds']:.1f}"}
        rows[entrant.title + (" (chosen)" if entrant is contest.winner else "")] = row
    return pd.DataFrame(list(rows.values()), list(rows)).fillna("")


def method(contest: Contest) -> Prose:
    count, scored = len(contest.folds), len(np.unique(np.concatenate([rows for _, rows in contest.folds])))
    later = ", later part" if contest.dataset.by_time else ""
    return prose(
        f"The training rows were divided {f'{count} times' if count > 1 else 'once'}, in the same way for every "
        f"model, which learnt from one part and was scored on the other{later}. That gave {scored:,} validation rows. "
        "The boosted model with the "
        f"lowest validation {_loss_name(contest)} was chosen. Only then were they all fitted on the training rows and "
        "tested. Another may have a lower test score: that is often luck, and choosing by it would flatter."
    )


def settings(contest: Contest) -> str:
    return "\n".join(
        f"{entrant.title}: {describe(record['parameters']['settings']) or 'no settings'}"
        for entrant, record in zip(contest.models, contest.records, strict=True)
    )


def losses(contest: Contest) -> None:
    """The test losses with their intervals, and the validation loss round by round."""
    by_round, tested = panels(2, height=3.2)
    entrants, name, worst = _in_order(contest), _loss_name(contest), 0.0
    for place, entrant in enumerate(entrants):
        look = style(entrant.record) if entrant.record else {"color": COLOURS["grey"], "linestyle": ":"}
        loss = _shown(contest, scores.mean_loss(scores.row_losses(contest.y, entrant.output), contest.draws))
        worst = max(worst, loss[0])
        tested.plot(loss[1:], [place, place], "-", color=look["color"])
        tested.plot(loss[0], place, "o", color=look["color"])
        if len(curve := _shown(contest, entrant.validated.curve)):
            marked: dict[str, Any] = {
                "marker": "o",
                "markersize": 5,
                "markevery": [entrant.validated.choice - 1],
            }
            by_round.plot(np.arange(1, len(curve) + 1), curve, label=entrant.title, **look, **marked)
        elif entrant is not contest.constant:
            by_round.axhline(
                _shown(contest, entrant.validated.loss), label=entrant.title, linewidth=1.2, **look
            )
    by_round.set(xlabel="round", ylabel=f"validation {name}", title="Stopping early")
    logarithmic(by_round, "x")
    tested.set_yticks(range(len(entrants)), [entrant.title for entrant in entrants])
    tested.set(
        xlabel=f"test {name}, with its 95% interval", ylim=(len(entrants) - 0.5, -0.5), title="On new rows"
    )
    tested.set_xlim(0, min(tested.get_xlim()[1], 3 * worst or 1))  # a few rows can give a vast interval
    plt.gcf().legend(*by_round.get_legend_handles_labels(), loc="outside lower center", ncols=5)


def columns(dataset: Dataset) -> pd.DataFrame:
    """One row of text for each column: how it was read and what it holds, or why it was left out."""
    assert isinstance(dataset.X, pd.DataFrame)
    assert dataset.reading is not None
    target = pd.Series(dataset.y, dtype="category" if dataset.classes else float)
    rows = [(dataset.reading["target"], f"the target, for {dataset.task}", _values(target), "")]
    rows += [
        (name, "left out", why.removesuffix(" (see --keep)"), "")
        for name, why in list(dataset.left_out.items())[:MAX_COLUMNS]
    ]
    for name in dataset.X.columns[:MAX_COLUMNS]:
        blank = dataset.X[name].isna().mean()
        reading = str(Reading(**dataset.reading["columns"][name]))
        rows.append((name, reading, _values(dataset.X[name].dropna()), percent(blank) if blank else ""))
    if hidden := 1 + len(dataset.left_out) + dataset.X.shape[1] - len(rows):
        rows.append((f"and {hidden:,} more", "", "", ""))
    names = [row[0] for row in rows]
    return pd.DataFrame([row[1:] for row in rows], names, ["read as", "in the training rows", "missing"])


def _values(column: pd.Series) -> str:
    if column.empty:
        return ""
    if column.dtype == "category" or column.dtype.kind == "b":
        shares = column.value_counts(normalize=True).loc[lambda shares: shares > 0]
        values = labels([str(value) for value in shares.index[:3]], 20)
        named = [f"{value} ({share:.0%})" for value, share in zip(values, shares, strict=False)]
        return ", ".join(named) + (f" and {len(shares) - 3:,} more" if len(shares) > 3 else "")
    write = "{:.7g}".format if column.dtype.kind in "iuf" else str
    ends = (
        write(end).removesuffix(" 00:00:00").removeprefix("0 days ") for end in (column.min(), column.max())
    )
    return " to ".join(ends)


def _in_order(contest: Contest) -> list[Entrant]:
    return sorted([*contest.models, contest.linear, contest.constant], key=lambda own: own.validated.loss)


def _loss_name(contest: Contest) -> str:
    return "log loss" if contest.dataset.classes else "RMSE"


def _shown(contest: Contest, loss: Any) -> Any:
    return np.asarray(loss) if contest.dataset.classes else np.sqrt(loss)
