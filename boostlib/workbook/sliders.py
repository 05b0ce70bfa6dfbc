"""The chapters' figures that move. Every position is computed in Python and stored, so a slider needs no kernel.

Each function returns a `Slider`. Put the call on a cell's last line, and give the cell its `alt`.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from boostlib import AdaBoostClassifier, GBDTRegressor, NewtonBoostRegressor
from boostlib.arrays import Array, Floats
from boostlib.formulas.splits import split_gain
from boostlib.formulas.temperature import tempered
from boostlib.trees.tree import Tree
from boostlib.workbook.slider_drawing import Control, Panel, Series, Slider, curve_with_dot, log_spaced

_FEATURES = ("x₀", "x₁")
_FIRST_ROUNDS = 12  # each has a stop, so that a reader sees one reweighting at a time

_MOST_STEPS = 100

_TEMPERATURES = tuple(2 ** (k / 6) for k in range(-6, 19))


def rounds_and_rate(
    models: Sequence[GBDTRegressor], X: Floats, y: Floats, X_new: Floats, y_new: Floats
) -> Slider:
    """The fit to one feature, beside its errors by round. The `models` differ only in their learning rates."""
    order = np.argsort(X[:, 0])
    x, y = X[order, 0], y[order]
    fits = np.array([list(model.staged_predict(x[:, None])) for model in models])
    training = np.mean((y - fits) ** 2, axis=2)
    new = np.array([[np.mean((y_new - F) ** 2) for F in model.staged_predict(X_new)] for model in models])
    stops = log_spaced(fits.shape[1], 20)

    # A tree's thresholds lie midway between neighbouring rows.
    edges = np.r_[x[0], (x[:-1] + x[1:]) / 2, x[-1]]
    heights = np.pad(fits[:, stops - 1], [(0, 0), (0, 0), (0, 1)], mode="edge")
    fit = [
        Series("training rows", "dots", "grey", x, y, area=25),
        Series("model", "steps", "blue", edges, heights),
    ]
    errors = [
        *curve_with_dot("training rows", "line", "blue", training, stops),
        *curve_with_dot("new rows", "dashes", "red", new, stops),
    ]

    def caption(rate: int, stop: int) -> list[str]:
        m = stops[stop] - 1
        return [
            f"Error on training rows {training[rate, m]:.3f}, on new {new[rate, m]:.3f}.",
            f"At this rate the best on new rows is {new[rate].min():.3f}.",
        ]

    return Slider(
        [Control("ν", [model.learning_rate for model in models], len(models) - 1), Control("round", stops)],
        [Panel("x", "y", fit), Panel("round", "mean squared error", errors, log_x=True)],
        caption,
    )


def weights_in_motion(model: AdaBoostClassifier, X: Floats, y: Array) -> Slider:
    """The weights that each tree is fitted to, and its first cut, beside the errors. `y` holds −1 and 1."""
    M = model.n_rounds_
    stops = np.union1d(np.arange(1, min(M, _FIRST_ROUNDS) + 1), log_spaced(M, 24))
    w = np.array(list(model.staged_sample_weights(X, y)))[stops - 1]
    area = np.round(3 + 18 * len(y) * w)
    cuts = np.array([_cut(model.trees_[m - 1], X) for m in stops])
    rows = [
        Series("label +1", "dots", "blue", X[y > 0, 0], X[y > 0, 1], area[:, y > 0]),
        Series("label −1", "squares", "red", X[y < 0, 0], X[y < 0, 1], area[:, y < 0]),
        Series("this round's cut", "line", "green", cuts[:, 0], cuts[:, 1]),
    ]
    wrong = np.array([np.mean(predicted != y) for predicted in model.staged_predict(X)])
    errors = [
        *curve_with_dot("each tree, weighted", "line", "green", model.estimator_errors_, stops),
        *curve_with_dot("the committee", "dashes", "purple", wrong, stops),
    ]

    def caption(stop: int) -> list[str]:
        m = stops[stop] - 1
        return [_rule(model.trees_[m]), f"It is wrong on {model.estimator_errors_[m]:.1%} of the weight."]

    return Slider(
        [Control("round", stops)],
        [Panel(*_FEATURES, rows, is_square=True), Panel("round", "error", errors, log_x=True)],
        caption,
    )


def _answers(tree: Tree) -> list[str]:
    return ["+1" if votes[1] > votes[0] else "−1" for votes in tree.value[tree.leaves]]


def _cut(tree: Tree, X: Floats) -> Floats:
    """The ends of the root's threshold, as a row for each feature. A tree with one answer cuts nothing."""
    if len(set(_answers(tree))) == 1:
        return np.full((2, 2), np.nan)
    ends = np.column_stack([X.min(axis=0), X.max(axis=0)])
    ends[tree.feature[0]] = tree.threshold[0]
    return ends


def _rule(tree: Tree) -> str:
    answers = _answers(tree)
    if len(set(answers)) == 1:
        return f"The tree says {answers[0]} everywhere."
    question = f"{_FEATURES[tree.feature[0]]} ≤ {tree.threshold[0]:.2f}"
    if len(answers) > 2:
        return f"The tree first asks whether {question}."
    return f"The tree says {answers[0]} where {question}."


def penalties_on_a_split(stumps: Sequence[Sequence[NewtonBoostRegressor]], x: Floats, y: Floats) -> Slider:
    """A stump on a sorted feature of distinct values, beside ½B at every threshold and the price γ.

    `stumps` has a row for each λ and a column for each γ, all fitted under squared loss from the mean.
    """
    lams = np.array([row[0].reg_lambda for row in stumps], float)
    gammas = np.array([stump.gamma / 2 for stump in stumps[0]])
    thresholds, ends = (x[:-1] + x[1:]) / 2, x[[0, -1]]

    g = y.mean() - y
    G_L, H_L = g.cumsum()[:-1], np.arange(1.0, len(y))
    half_B = np.array([split_gain(G_L, H_L, g.sum() - G_L, len(y) - H_L, lam) / 2 for lam in lams])

    trees = [[stump.trees_[0] for stump in row] for row in stumps]
    cuts = [[tree.threshold[0] if tree.n_leaves > 1 else x[-1] for tree in row] for row in trees]
    edges = np.array([[(x[0], cut, x[-1]) for cut in row] for row in cuts])
    heights = np.array([[stump.predict(x[[0, -1, -1], None]) for stump in row] for row in stumps])
    fit = [Series("rows", "dots", "grey", x, y), Series("the stump", "steps", "green", edges, heights)]

    peaks = thresholds[half_B.argmax(axis=1)], half_B.max(axis=1)
    gains = [
        Series("½B", "line", "blue", thresholds, half_B[:, None]),
        Series("", "dots", "blue", peaks[0][:, None, None], peaks[1][:, None, None], area=90),
        Series("the price γ", "dashes", "red", ends, np.tile(gammas[None, :, None], 2)),
    ]

    def caption(lam: int, gamma: int) -> list[str]:
        tree, best = trees[lam][gamma], peaks[1][lam]
        outcome = f"The stump cuts at {tree.threshold[0]:g}." if tree.n_leaves > 1 else "There is no split."
        return [f"The best ½B is {best:.2f}, so the gain is {best - gammas[gamma]:.2f}.", outcome]

    return Slider(
        [Control("λ", lams), Control("γ", gammas)],
        [Panel("x", "y", fit), Panel("threshold", "fall in the objective", gains)],
        caption,
    )


def margins_by_round(margins: ArrayLike, test_errors: ArrayLike, *, start: int = 5) -> Slider:
    """The distribution of the training margins, beside the training and test errors. The slider is the round.

    `margins` has shape (rounds, rows): the normalised margins, from −1 to 1, after rounds 1, 2, and so on.
    `test_errors` has one error rate for each round. A margin of 0 or less counts as a training error.
    The slider stops at up to 40 rounds, and first stands at the one nearest to `start`.
    A dashed line keeps the last round's distribution in view. For two classes, −1 and 1:

        stages = model.staged_decision_function(X)  # of an AdaBoostClassifier; they run from −2 to 2
        errors = [np.mean(f != y_test) for f in model.staged_predict(X_test)]
        margins_by_round([y * F / 2 for F in stages], errors)
    """
    ordered, test = np.sort(np.asarray(margins, float)), np.asarray(test_errors, float)
    if ordered.ndim != 2 or test.shape != ordered.shape[:1]:
        raise ValueError(
            f"Give a row of margins and a test error for each round, not shapes {ordered.shape} and {test.shape}."
        )
    if not np.abs(ordered).max() <= 1 + 1e-9:
        raise ValueError("The margins must lie between −1 and 1. Divide them by the sum of the votes.")
    M, n = ordered.shape
    training = np.mean(ordered <= 0, axis=1)
    stops = log_spaced(M, 40)

    # The curve is exact at each of these ranks, which include the smallest margin and the largest.
    ranks = np.unique(np.linspace(1, n, _MOST_STEPS).round().astype(int))
    x = np.pad(ordered[stops - 1][:, ranks - 1], [(0, 0), (1, 1)], constant_values=(-1, 1))
    share = np.r_[0, ranks / n, 1]
    distribution = [
        Series(f"round {M}", "dashes", "grey", x[-1, 1:-1], share[1:-1]),
        Series("this round", "steps", "blue", x, share),
    ]
    training_curve, training_dot = curve_with_dot("training", "line", "blue", training, stops)
    test_curve, test_dot = curve_with_dot("test", "dashes", "red", test, stops)
    errors = [training_curve, test_curve, training_dot, test_dot]

    def caption(stop: int) -> list[str]:
        m = stops[stop] - 1
        return [
            f"Training error {training[m]:.1%}, test error {test[m]:.1%}.",
            f"The smallest margin is {round(ordered[m, 0], 3) + 0.0:.3f}.",
        ]

    return Slider(
        [Control("round", stops, int(np.abs(stops - start).argmin()))],
        [
            Panel("normalised margin", "share of rows at or below it", distribution),
            Panel("round", "error", errors, log_x=True),
        ],
        caption,
    )


def reliability_by_temperature(
    y: ArrayLike, F: ArrayLike, *, temperatures: ArrayLike = _TEMPERATURES, bins: int = 10
) -> Slider:
    """A reliability diagram of softmax(F/T), beside the log loss at every T. The slider is the temperature T.

    `y` holds the classes 0, 1, ... of rows that the model did not train on, and `F` their raw scores:
    log-odds of shape (rows,), or one score for each class, of shape (rows, classes).
    With log-odds the diagram is of the probability of class 1, and otherwise of that of the predicted class.
    The rows are sorted by it and cut into `bins` groups of equal size, so with log-odds the dots move only sideways.
    The temperatures run from ½ to 8 unless given, and the slider first stands at the one nearest to 1.

        model = NewtonBoostClassifier().fit(X, y)
        reliability_by_temperature(y_new, model.predict(X_new, output_margin=True))
    """
    y, F, Ts = np.asarray(y), np.asarray(F, float), np.sort(np.asarray(temperatures, float))
    is_binary = F.ndim == 1
    scores = np.column_stack([np.zeros(len(F)), F]) if is_binary else F
    n, K = scores.shape
    if y.shape != (n,) or not np.isin(y, range(K)).all():
        raise ValueError(f"y must hold one class from 0 to {K - 1} for each of the {n} rows of F.")
    if not Ts[0] > 0:
        raise ValueError(f"A temperature must be positive, not {Ts[0]:g}.")
    rows = np.arange(n)
    named = np.ones(n, int) if is_binary else scores.argmax(axis=1)

    said, happened, losses = [], [], []
    for T in Ts:
        log_p = log_softmax(tempered(scores, T), axis=1)
        order = np.argsort(F if is_binary else log_p[rows, named], kind="stable")
        groups = np.array_split(order, min(bins, n))
        said.append([np.exp(log_p[group, named[group]]).mean() for group in groups])
        happened.append([np.mean(y[group] == named[group]) for group in groups])
        losses.append(-log_p[rows, y.astype(int)].mean())
    p, share, loss = np.array(said), np.array(happened), np.array(losses)

    ends = np.array([0.0, 1.0])
    diagram = [
        Series("calibrated", "dashes", "grey", ends, ends),
        Series("", "line", "blue", p, share),
        Series("a group of rows", "dots", "blue", p, share),
    ]
    curve = [
        Series("", "line", "red", Ts, loss),
        Series("", "dots", "red", Ts[:, None], loss[:, None], area=90),
    ]
    xlabel = "probability of class 1" if is_binary else "probability of the predicted class"

    def caption(stop: int) -> list[str]:
        gap = np.abs(p[stop] - share[stop]).mean()
        return [f"The log loss is {loss[stop]:.3f}.", f"The dots miss the diagonal by {gap:.3f} on average."]

    return Slider(
        [Control("T", Ts, int(np.abs(np.log(Ts)).argmin()))],
        [
            Panel(xlabel, "share of rows in that class", diagram),
            Panel("temperature T", "log loss", curve, log_x=True),
        ],
        caption,
    )
