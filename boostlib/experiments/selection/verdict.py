"""The answer as text: which model, how good it is, and what might flatter it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from boostlib.datasets.table import is_named_as_id
from boostlib.datasets.targets import could_be_codes
from boostlib.experiments import scores
from boostlib.experiments.scores import Estimate
from boostlib.experiments.selection.choosing import Candidate, Selection
from boostlib.experiments.wording import QUICK_WARNING, Prose, amount, listed, option, percent

_FEW_GROUPS = 30  # of test rows. With fewer, the verdict calls its figures rough.
_LEAST_GROUPS = 5  # fewer can agree by luck, and so look precise
_SHOWN_LEAKS = 5


def verdict_text(selection: Selection) -> str:
    """The scores and the verdict, as the command prints and saves them."""
    return f"{table(selection).to_string()}\n\n{verdict(selection)}\n"


def table(selection: Selection) -> pd.DataFrame:
    """One row of text for each model and baseline, best in validation first."""
    rows, y, name = {}, selection.y, loss_name(selection)
    for candidate in selection.with_baselines:
        output = candidate.output
        row = {
            f"validation {name}": amount(shown_loss(selection, candidate.validation.loss), digits=4),
            f"test {name}": amount(shown_loss(selection, selection.losses(candidate).mean()), digits=4),
        }
        if output.ndim == 1:
            row["test MAE"] = amount(np.abs(y - output).mean(), digits=4)
        else:
            row["test accuracy"] = percent(_accuracy(selection, candidate))
            if output.shape[1] == 2 == len(np.unique(y)):
                row["test AUC"] = f"{scores.auc(y == 1, output[:, 1], selection.test_groups).value:.3f}"
        if candidate.record:
            cost = candidate.record["cost"]
            row |= {"trees": f"{cost['trees']:,}", "fit (s)": f"{cost['fit_seconds']:.1f}"}
        rows[candidate.title + (" (chosen)" if candidate is selection.winner else "")] = row
    return pd.DataFrame(list(rows.values()), list(rows)).fillna("")


def loss_name(selection: Selection) -> str:
    return "log loss" if selection.dataset.classes else "RMSE"


def shown_loss(selection: Selection, loss: Any) -> Any:
    """A log loss as it is, and a mean squared error as its root, which has the target's unit."""
    return np.asarray(loss) if selection.dataset.classes else np.sqrt(loss)


def verdict(selection: Selection) -> Prose:
    """A headline, any warnings, the winner's test scores, how it compares with the baselines, and cautions."""
    paragraphs = [("lead", _headline(selection))]
    paragraphs += [("warning", text) for text in _warnings(selection)]
    quality = _for_classes(selection) if selection.dataset.classes else _for_numbers(selection)
    paragraphs += [
        ("plain", text) for text in (quality, _against_baselines(selection), *_cautions(selection))
    ]
    return Prose(paragraphs)


def advantage(selection: Selection, other: Candidate) -> Estimate:
    """How much lower the winner's test loss is than the other's, compared row by row."""
    saved = selection.losses(other) - selection.losses(selection.winner)
    if len(np.unique(selection.test_groups)) < _LEAST_GROUPS or len(np.unique(selection.y)) < 2:
        return Estimate(saved.mean(), np.nan, np.nan)
    gap = scores.mean(saved, selection.test_groups)
    if selection.dataset.classes and gap.low <= 0 <= gap.high:
        # A few confident mistakes blur the log loss. The count of mistakes may still settle which way it leans.
        theirs, ours = (candidate.predicted != selection.y for candidate in (other, selection.winner))
        fewer = scores.mean(theirs.astype(float) - ours, selection.test_groups)
        return fewer if fewer.value * gap.value > 0 else gap
    return gap


def _headline(selection: Selection) -> str:
    target = (
        repr(selection.dataset.reading["target"]) if selection.dataset.reading else selection.dataset.name
    )
    title = selection.winner.title.replace("second-order", "second-order boosting")
    chosen = f"The chosen model for {target} is {title}"
    over_constant, over_linear = (
        advantage(selection, selection.constant),
        advantage(selection, selection.linear),
    )
    if selection.leaks:
        return f"{chosen}, but the table gives the target away."
    if len(np.unique(selection.y)) < 2:
        return f"{chosen}, but the test rows all have one target, and cannot judge it."
    if over_constant.value <= 0:
        return f"{chosen}, but it does not beat a constant."
    if not over_constant.low > 0:
        return f"{chosen}. It scores better than a constant, but that could be chance."
    if over_linear.high < 0:
        return f"{chosen}, but a linear model is better."
    if not over_linear.low > 0:
        return f"{chosen}. It beats a constant, but not clearly a linear model."
    if selection.dataset.classes and _accuracy(selection, selection.winner) <= _accuracy(
        selection, selection.constant
    ):
        return (
            f"{chosen}. Its probabilities beat a constant and a linear model, "
            "but it names the right class no more often than the constant."
        )
    return f"{chosen}. It beats a constant and a linear model."


def _accuracy(selection: Selection, candidate: Candidate) -> float:
    return float(np.mean(candidate.predicted == selection.y))


def _warnings(selection: Selection) -> Iterator[str]:
    if selection.quick:
        yield QUICK_WARNING
    if len(classes := selection.dataset.classes or ()) > 2 and selection.dataset.y.dtype.kind == "i":
        yield (
            f"The target's {len(classes)} numbers are taken as classes, so a prediction is the likeliest, "
            "not the mean. If they are counts or amounts, run again with: --task regression"
        )
    if leaks := selection.leaks:
        found = " ".join(f"{listed(leak.columns)} {leak.how}." for leak in leaks[:_SHOWN_LEAKS])
        if others := [name for leak in leaks[_SHOWN_LEAKS:] for name in leak.columns]:
            found += f" The target is also given away by {listed(others)}."
        names = [name for leak in leaks for name in leak.columns]
        yield (
            f"{found} Unless you will know {'these' if names[1:] else 'this'} before the target, the scores below "
            f"are too good to be true. Run again with: {option('--drop', names)}"
        )


def _for_numbers(selection: Selection) -> str:
    unit, losses = selection.dataset.unit, selection.losses(selection.winner)
    rmse = scores.mean_loss(losses, selection.test_groups).root()
    digits = 4 if rmse.high < 1.05 * rmse.low else 3
    interval = _interval(rmse, lambda value: amount(value, unit.replace("%", ""), digits))
    return (
        f"On {_test_rows(selection)}, its root mean squared error (RMSE) is "
        f"{amount(rmse.value, unit, digits)} ({interval}). "
        f"On average, a prediction is off by {amount(np.sqrt(losses).mean(), unit)}."
    )


def _for_classes(selection: Selection) -> str:
    y, output, classes = selection.y, selection.winner.output, selection.dataset.classes or []
    right = scores.proportion(selection.winner.predicted == y, selection.test_groups)
    text = (
        f"On {_test_rows(selection)}, it names the right class for {percent(right.value)} "
        f"({_interval(right, percent)})."
    )
    if len(classes) == 2 and len(np.unique(y)) == 2:
        rare = selection.rare_class
        area, found = (
            scores.auc(y == rare, output[:, rare], selection.test_groups),
            selection.winner.predicted == rare,
        )
        hits, alarms = int((found & (y == rare)).sum()), int((found & (y != rare)).sum())
        text += (
            f" Its AUC is {area.value:.3f} ({_interval(area, '{:.3f}'.format)}), where 0.5 is chance and 1 perfect. "
            f"Of the {(y == rare).sum():,} rows of class {classes[rare]!r} it finds {hits:,}, "
            f"with {alarms:,} false alarm{'s' * (alarms != 1)}."
        )
    return text


def _against_baselines(selection: Selection) -> str:
    unit = selection.dataset.unit
    candidates = selection.constant, selection.linear, selection.winner
    constant, linear, own = (selection.losses(candidate).mean() for candidate in candidates)
    if selection.dataset.classes:
        right = [percent(_accuracy(selection, candidate)) for candidate in candidates]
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
    gaps = {candidate.title: advantage(selection, candidate) for candidate in candidates[:2]}
    if unclear := [title for title, gap in gaps.items() if not (gap.low > 0 or gap.high < 0)]:
        text += f" Its distance from the {' and from the '.join(unclear)} could be chance."
    for title in (title for title, gap in gaps.items() if gap.high < 0):
        text += f" The {title} is better than boosting by more than chance."
    best = min(candidates, key=lambda candidate: candidate.validation.loss)
    if best is not selection.winner:
        text += f" In validation, the {best.title} did better than every boosted model."
    return text


def _cautions(selection: Selection) -> Iterator[str]:
    dataset, X = selection.dataset, pd.DataFrame(selection.dataset.X)
    if (cases := len(np.unique(dataset.groups(test=True)))) < _FEW_GROUPS:
        yield f"The test rows hold only {cases} separate case{'s' * (cases > 1)}, so these figures are rough."
    for rows, y in (("test", selection.y), ("training", dataset.positions())):
        present = set(y)
        if absent := [name for k, name in enumerate(dataset.classes or ()) if k not in present]:
            yield f"Missing from the {rows} rows: class {listed(absent)}."
    if not dataset.classes and could_be_codes(pd.Series(dataset.y)):
        yield (
            "The target's few whole numbers are taken as amounts. If they stand for classes, "
            "run again with: --task classification"
        )
    if identifiers := [name for name, why in dataset.left_out.items() if "identifier" in why]:
        yield f"Left out as identifiers: {listed(identifiers, len(identifiers))}. To use one, name it in --keep."
    is_random = dataset.division is None or dataset.division.kind == "copies"
    ids = [name for name in dataset.features or () if is_named_as_id(name) and not X[name].is_unique]
    if is_random and ids:
        yield (
            f"Rows share their {ids[0]!r}. If you will predict for new ones, "
            f"test on new ones too: {option('--group', ids[:1])}"
        )
    yield from selection.failures
    yield f"The model was chosen on validation rows, without the test rows. {dataset.split}"


def _test_rows(selection: Selection) -> str:
    return f"{len(selection.y):,} test rows that it never saw"


def _interval(estimate: Estimate, write: Callable[[float], str]) -> str:
    if not np.isfinite(estimate).all():
        return "too few cases for an interval"
    return f"95% interval: {write(estimate.low)} to {write(estimate.high)}"
