"""A temperature at work on a reliability diagram. Chapter 18."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from boostlib.formulas.temperature import tempered
from boostlib.workbook.sliders.parts import Control, Panel, Series
from boostlib.workbook.sliders.slider import Slider

_TEMPERATURES = tuple(2 ** (k / 6) for k in range(-6, 19))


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
