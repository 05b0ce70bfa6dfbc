"""What can be done with a model that is a sum: explain its scores, and hand it to XGBoost."""

import os
import warnings
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from boostlib.arrays import Floats, Matrix
from boostlib.boosting.models import LinearStep, Sum, sparse_columns
from boostlib.estimators.for_xgboost import as_xgboost_reads_it
from boostlib.estimators.parameters import FLAG
from boostlib.estimators.rows import starting_scores
from boostlib.formats.xgboost.model import save
from boostlib.parsing.reading import feature_positions
from boostlib.prediction.shap import contributions
from boostlib.runtime.threads import Threads

NOT_A_SUM = "AdaBoost.R2 predicts the weighted median of its trees, and not their sum"


class Additive:
    """A part of every `Estimator`."""

    def predict_contributions(self, X: Any) -> Floats:
        """Exact SHAP values: one for each column of X, and then the base value, as XGBoost's `pred_contribs`.

        The shape is (n, d + 1), or (n, K, d + 1) for K scores. The last axis adds up to the raw score: a boosted
        classifier's `decision_function`, a single tree's `predict_proba`, or a prediction before its link is undone.
        """
        return self._contributions(X, None)

    def save_xgboost(
        self: Any, path: str | os.PathLike[str], *, sparse: bool = False, calibrated: bool = True
    ) -> None:
        """Write a JSON model that XGBoost loads, and that predicts as this one does on rows rounded to float32.

        What XGBoost cannot express is a ValueError, and an old file is replaced whole or not at all.
        XGBoost reads the entries that a sparse matrix leaves out as missing: `sparse=True` sends missing values the
        way of zeros. `calibrated=False` leaves out a classifier's calibration.
        """
        check_is_fitted(self)
        for name, value in {"sparse": sparse, "calibrated": calibrated}.items():
            if not FLAG.accepts(value):
                raise ValueError(f"{name}={value!r} is not valid. Give {FLAG.words}.")
        if os.fspath(path).lower().endswith(".ubj"):
            raise ValueError(f"XGBoost would read {path} as binary, but it is JSON. End its name in .json.")
        if (
            hasattr(self, "reading_")
            and not self.reading_.get("keeps_spelling")
            and self.columns_.categorical
        ):
            warnings.warn(
                "This model was saved with its names and categories in lower case, and XGBoost will know them "
                "only so. To export them as the file spells them, train the model again.",
                stacklevel=2,
            )
        try:
            if not isinstance(self.model_, Sum):
                raise ValueError(f"{NOT_A_SUM}.")
            save(path, *as_xgboost_reads_it(self, calibrated), self.columns_, sparse)
        except ValueError as error:
            raise ValueError(f"Cannot save this model for XGBoost. {error}") from None

    def _contributions(self: Any, X: Any, base_margin: Any) -> Floats:
        given, X, model = X, self._features(X), self.model_
        if not isinstance(model, Sum):
            raise ValueError(f"{NOT_A_SUM}, so it has no TreeSHAP values. Use GBDTRegressor, say.")
        with Threads(self.n_jobs) as threads:
            phi = _of_rounds(model, X, threads)
        if like := getattr(self, "reading_", None):  # such a model takes a frame's columns in any order
            phi = phi[:, :, [*np.argsort(feature_positions(given, like, self.columns_.labels)), -1]]
        phi[:, :, -1] += starting_scores(model, base_margin, X.shape[0])
        return self._contributions_to_output(phi)

    def _contributions_to_output(self, phi: Floats) -> Floats:
        """From the (n, K, d + 1) contributions to the model's sums, to those of the raw scores that users see."""
        return phi[:, 0] if phi.shape[1] == 1 else phi


def _of_rounds(model: Sum, X: Matrix, threads: Threads) -> Floats:
    """The (n, K, d + 1) contributions without the start. As in XGBoost, a linear term is measured from x = 0."""
    if not isinstance(merged := model.merged, LinearStep):
        return contributions(merged, len(model.start), X, threads)
    x = np.column_stack([sparse_columns(X).toarray(), np.ones(X.shape[0])])
    return x[:, None, :] * np.vstack([merged.coefficients, merged.intercept]).T
