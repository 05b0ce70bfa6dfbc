"""The answer in words: which model, how good it is, and what might flatter it."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from boostlib.datasets.table import is_named_as_id
from boostlib.datasets.targets import could_be_codes
from boostlib.experiments import scores
from boostlib.experiments.scores import Estimate, row_losses
from boostlib.experiments.selection.choosing import Contest, Entrant
from boostlib.experiments.wording import Prose, amount, listed, option, percent

FEW_DRAWS = 30
_LEAST_DRAWS = 5  # fewer can agree by luck, and so look precise
_SHOWN_LEAKS = 5


def verdict(contest: Contest) -> Prose:
    paragraphs = [("lead", _headline(contest))]
    paragraphs += [("warning", text) for text in _warnings(contest)]
    quality = _for_classes(contest) if contest.dataset.classes else _for_numbers(contest)
    paragraphs += [("plain", text) for text in (quality, _against_baselines(contest), *_cautions(contest))]
    return Prose(paragraphs)


def advantage(contest: Contest, other: Entrant) -> Estimate:
    """How much lower the winner's test loss is than the other's, compared row by row."""
    saved = row_losses(contest.y, other.output) - row_losses(contest.y, contest.winner.output)
    if len(np.unique(contest.draws)) < _LEAST_DRAWS or len(np.unique(contest.y)) < 2:
        return Estimate(saved.mean(), np.nan, np.nan)
    gap = scores.mean(saved, contest.draws)
    if contest.dataset.classes and gap.low <= 0 <= gap.high:
        # A few confident mistakes blur the log loss. The count of mistakes may still settle which way it leans.
        theirs, ours = (entrant.predicted != contest.y for entrant in (other, contest.winner))
        fewer = scores.mean(theirs.astype(float) - ours, contest.draws)
        return fewer if fewer.value * gap.value > 0 else gap
    return gap


def _headline(contest: Contest) -> str:
    target = repr((contest.dataset.reading or {}).get("target", "the target"))
    title = contest.winner.title.replace("second-order", "second-order boosting")
    chosen = f"The chosen model for {target} is {title}"
    over_constant, over_linear = advantage(contest, contest.constant), advantage(contest, contest.linear)
    if contest.leaks:
        return f"{chosen}, but the table gives the target away."
    if len(np.unique(contest.y)) < 2:
        return f"{chosen}, but the test rows all have one target, and cannot judge it."
    if over_constant.value <= 0:
        return f"{chosen}, but it does not beat a constant."
    if not over_constant.low > 0:
        return f"{chosen}. It scores better than a constant, but that could be chance."
    if over_linear.high < 0:
        return f"{chosen}, but a linear model is better."
    if not over_linear.low > 0:
        return f"{chosen}. It beats a constant, but not clearly a linear model."
    if contest.dataset.classes and _accuracy(contest, contest.winner) <= _accuracy(contest, contest.constant):
        return (
            f"{chosen}. Its probabilities beat a constant and a linear model, "
            "but it names the right class no more often than the constant."
        )
    return f"{chosen}. It beats a constant and a linear model."


def _accuracy(contest: Contest, entrant: Entrant) -> float:
    return float(np.mean(entrant.predicted == contest.y))


def _warnings(contest: Contest) -> Iterator[str]:
    if contest.quick:
        yield "This is a quick run, with few rounds and only some of the rows. Do not judge the models by it."
    if len(classes := contest.dataset.classes or ()) > 2 and contest.dataset.y.dtype.kind == "i":
        yield (
            f"The target's {len(classes)} numbers are taken as classes, so a prediction is the likeliest, "
            "not the mean. If they are counts or amounts, run again with: --task regression"
        )
    if leaks := contest.leaks:
        found = " ".join(f"{listed(leak.columns)} {leak.how}." for leak in leaks[:_SHOWN_LEAKS])
        if others := [name for leak in leaks[_SHOWN_LEAKS:] for name in leak.columns]:
            found += f" The target is also given away by {listed(others)}."
        names = [name for leak in leaks for name in leak.columns]
        yield (
            f"{found} Unless you will know {'these' if names[1:] else 'this'} before the target, the scores below "
            f"are too good to be true. Run again with: {option('--drop', names)}"
        )


def _for_numbers(contest: Contest) -> str:
    unit, losses = contest.dataset.unit, row_losses(contest.y, contest.winner.output)
    rmse = scores.mean_loss(losses, contest.draws).root()
    digits = 4 if rmse.high < 1.05 * rmse.low else 3
    interval = _interval(rmse, lambda value: amount(value, unit.replace("%", ""), digits))
    return (
        f"On {_test_rows(contest)}, its root mean squared error (RMSE) is "
        f"{amount(rmse.value, unit, digits)} ({interval}). "
        f"On average, a prediction is off by {amount(np.sqrt(losses).mean(), unit)}."
    )


def _for_classes(contest: Contest) -> str:
    y, output, classes = contest.y, contest.winner.output, contest.dataset.classes or []
    right = scores.share(contest.winner.predicted == y, contest.draws)
    text = (
        f"On {_test_rows(contest)}, it names the right class for {percent(right.value)} "
        f"({_interval(right, percent)})."
    )
    if len(classes) == 2 and len(np.unique(y)) == 2:
        rare = contest.rare_class
        area, found = scores.auc(y == rare, output[:, rare], contest.draws), contest.winner.predicted == rare
        hits, alarms = int((found & (y == rare)).sum()), int((found & (y != rare)).sum())
        text += (
            f" Its AUC is {area.value:.3f} ({_interval(area, '{:.3f}'.format)}), where 0.5 is chance and 1 perfect. "
            f"Of the {(y == rare).sum():,} rows of class {classes[rare]!r} it finds {hits:,}, "
            f"with {alarms:,} false alarm{'s' * (alarms != 1)}."
        )
    return text


def _against_baselines(contest: Contest) -> str:
    y, unit = contest.y, contest.dataset.unit
    entrants = contest.constant, contest.linear, contest.winner
    constant, linear, own = (row_losses(y, entrant.output).mean() for entrant in entrants)
    if contest.dataset.classes:
        right = [percent(_accuracy(contest, entrant)) for entrant in entrants]
        text = (
            f"Always naming the commonest class is right for {right[0]}, and a linear model for {right[1]}. "
            f"The log loss, which judges the probabilities and is better when lower, is {amount(own)} against "
            f"their {amount(constant)} and {amount(linear)}."
        )
    else:
        text = (
            f"Always predicting the mean has an RMSE of {amount(constant**0.5, unit)}, "
            f"and a linear model {amount(linear**0.5, unit)}."
        )
    gaps = {entrant.title: advantage(contest, entrant) for entrant in entrants[:2]}
    if unclear := [title for title, gap in gaps.items() if not (gap.low > 0 or gap.high < 0)]:
        text += f" Its distance from the {' and from the '.join(unclear)} could be chance."
    for title in (title for title, gap in gaps.items() if gap.high < 0):
        text += f" The {title} is better than boosting by more than chance."
    best = min(entrants, key=lambda entrant: entrant.validated.loss)
    if best is not contest.winner:
        text += f" In validation, the {best.title} did better than every boosted model."
    return text


def _cautions(contest: Contest) -> Iterator[str]:
    dataset, X, notes = contest.dataset, pd.DataFrame(contest.dataset.X), []
    if (draws := len(np.unique(dataset.groups(test=True)))) < FEW_DRAWS:
        notes.append(
            f"The test rows hold only {draws} separate case{'s' * (draws > 1)}, so these figures are rough."
        )
    for rows, y in (("test", contest.y), ("training", dataset.positions())):
        present = set(y)
        if absent := [name for k, name in enumerate(dataset.classes or ()) if k not in present]:
            notes.append(f"Missing from the {rows} rows: class {listed(absent)}.")
    if not dataset.classes and could_be_codes(pd.Series(dataset.y)):
        notes.append(
            "The target's few whole numbers are taken as amounts. If they stand for classes, "
            "run again with: --task classification"
        )
    if identifiers := [name for name, why in dataset.left_out.items() if "identifier" in why]:
        notes.append(
            f"Left out as identifiers: {listed(identifiers, len(identifiers))}. To use one, name it in --keep."
        )
    is_random = dataset.division is None or dataset.division.kind == "copies"
    ids = [name for name in dataset.features or () if is_named_as_id(name) and not X[name].is_unique]
    if is_random and ids:
        notes.append(
            f"Rows share their {ids[0]!r}. If you will predict for new ones, "
            f"test on new ones too: {option('--group', ids[:1])}"
        )
    yield from notes
    yield from contest.failures
    yield (f"The model was chosen on validation rows, without the test rows. {dataset.split}")


def _test_rows(contest: Contest) -> str:
    return f"{len(contest.y):,} test rows that it never saw"


def _interval(estimate: Estimate, write: Callable[[float], str]) -> str:
    if not np.isfinite(estimate).all():
        return "too few cases for an interval"
    return f"95% interval: {write(estimate.low)} to {write(estimate.high)}"
