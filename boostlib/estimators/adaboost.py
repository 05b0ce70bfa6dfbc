"""The AdaBoost estimators."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from boostlib.arrays import Array, Floats, Matrix
from boostlib.boosting.adaboost import Log, r2_rounds, r2_weights, samme_rounds, samme_weights
from boostlib.boosting.adaboost_mh import mh_rounds, mh_weights
from boostlib.boosting.calibration import Pilot
from boostlib.boosting.models import Median, Model, Sum
from boostlib.estimators import inputs
from boostlib.estimators.base import shares
from boostlib.estimators.boosted_classifier import BoostedClassifier
from boostlib.estimators.boosted_regressor import BoostedRegressor
from boostlib.estimators.booster import Booster, Resources
from boostlib.estimators.cart import CRITERION, DEPTH
from boostlib.estimators.class_weights import ClassWeighted
from boostlib.estimators.given_tree import GivenTree
from boostlib.estimators.inputs import Data
from boostlib.estimators.parameters import FLAG, POSITIVE, integer, one_of, parameter, refuse_changed
from boostlib.formats import model_file
from boostlib.formats.model_file import Document, read_array, require
from boostlib.formulas.adaboost import ROW_LOSSES
from boostlib.objectives import metrics
from boostlib.objectives.metrics import Metric
from boostlib.prediction.forest import Forest
from boostlib.runtime.threads import Threads
from boostlib.trees.grower import Grower

ALGORITHM = one_of("SAMME", "MH")


@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoost(Booster, GivenTree):
    learning_rate: float = parameter(1.0, POSITIVE)
    verbose: int = parameter(0, integer(0) | FLAG)

    @property
    def estimator_errors_(self) -> Floats:
        """Each round's weighted error e. Under MH it is that of the votes' signs, over all rows and classes."""
        return np.array(self.log_.errors[: self.n_rounds_])

    @property
    def estimator_weights_(self) -> Floats:
        """Each round's vote, the learning rate included. Under MH it is the size of the tree's largest vote."""
        return np.array(self.log_.votes[: self.n_rounds_])

    @property
    def normalizers_(self) -> Floats:
        """Each round's Z, the sum of the new row weights before they are scaled to 1.

        Under MH, and under SAMME with two classes, it is the factor by which the exponential loss falls.
        """
        return np.array(self.log_.normalizers[: self.n_rounds_])

    @property
    def feature_importances_(self) -> Floats:
        """Each tree's shares of gain, averaged by the trees' votes."""
        total = np.zeros(1)
        for tree, vote in zip(self.trees_, self.estimator_weights_, strict=True):
            total = total + vote * self._gain_shares([tree])
        return shares(total)

    def staged_sample_weights(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[Floats]:
        """Replay the row weights on the training data: those of each round, and then those after the last.

        Under MH they have a column for each class.
        """
        X = self._features(X)
        given = self._starting_weights(X, y, sample_weight)
        data, has_weight = inputs.read_rows(X, y, given), given > 0
        with Threads(self.n_jobs) as threads:
            outputs = (tree.value[Forest([tree]).apply(data.X, threads)[0]] for tree in self.trees_)
            for w in self._replay(self._targets(data), data.w, outputs):
                on_all_rows = np.zeros((len(has_weight), *w.shape[1:]))
                on_all_rows[has_weight] = w
                yield on_all_rows

    def _starting_weights(self, X: Matrix, y: Any, sample_weight: Any) -> Floats:
        return inputs.read_weights(sample_weight, X.shape[0])

    def _document(self) -> Document:
        return super()._document() | {"log": vars(self.log_)}

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        log, tried = document["log"], len(self.round_seconds_)
        self.log_: Log = Log(*(read_array(log, field.name, float, tried).tolist() for field in fields(Log)))
        votes = self.estimator_weights_
        require(votes.min() > 0 and np.array_equal(votes, self._votes()), "its votes do not match its log.")

    def _shows_progress(self) -> bool:
        return self.verbose > 0

    def _votes(self) -> list[float]:
        """The votes as the model applies them."""
        raise NotImplementedError

    def _replay(self, y: Array, w: Floats, outputs: Iterator[Floats]) -> Iterator[Floats]:
        raise NotImplementedError


@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostClassifier(ClassWeighted, BoostedClassifier, AdaBoost):
    """AdaBoost on decision trees.

    Under `algorithm="SAMME"` a tree gives its one vote to a class in each leaf. With two classes that is discrete
    AdaBoost, with votes of 2α. `criterion="error"` grows the trees of least weighted error that the theory assumes.

    Under `algorithm="MH"` each leaf gives every class a real vote. With two classes that is Gentle AdaBoost.
    """

    n_estimators: int = parameter(50, integer(1))
    max_depth: int | None = parameter(1, DEPTH)
    criterion: str = parameter("gini", CRITERION)
    algorithm: str = parameter("SAMME", ALGORITHM)

    def check_params(self) -> None:
        if one_of("SAMME.R").accepts(self.algorithm):
            raise ValueError("algorithm='SAMME.R' is not offered. For real votes, give algorithm='MH'.")
        super().check_params()
        if self.algorithm == "MH":
            refuse_changed(self, ["criterion"], "with algorithm='MH'")

    @property
    def feature_importances_(self) -> Floats:
        """Under SAMME each tree's shares of gain, averaged by the trees' votes. Under MH the shares of all gain."""
        trees = self.trees_
        return self._gain_shares(trees) if self.algorithm_ == "MH" else super().feature_importances_

    def _begin(self, data: Data, resources: Resources) -> Iterator[Any]:
        K = len(self.classes_)
        self.model_, self.log_ = Sum(np.zeros(K)), Log()
        self.algorithm_ = self.algorithm  # `set_params` must not change how the fitted model is read
        if self.algorithm == "MH":
            boost, grower = mh_rounds, self._mh_grower(data, resources.threads)
        else:
            boost, grower = samme_rounds, self._grower(data, resources.threads, K, self.criterion)

        random = copy.deepcopy(resources.random)  # the pilot must not use up the model's random numbers

        def train(w: Floats) -> Iterator[Any]:
            return boost(grower, data.y, w, self.learning_rate, random, Log())

        initial = np.broadcast_to(0.0, (len(data.y), K))
        pilot = Pilot(train, initial, data.X, data.y, data.w, self._units(data), resources.threads)
        rounds = boost(grower, data.y, data.w, self.learning_rate, resources.random, self.log_)
        return self._at_least_one(self._calibrated(rounds, pilot))

    def _mh_grower(self, data: Data, threads: Threads) -> Grower:
        """Least squares on weighted answers of ±1, whose variance is twice their Gini impurity."""
        limits = copy.copy(self)
        limits.min_impurity_decrease *= 2
        return limits._grower(data, threads, len(self.classes_))

    def _at_least_one(self, rounds: Iterator[Any]) -> Iterator[Any]:
        yield from rounds
        if not self.log_.votes:
            raise ValueError(
                "The first tree is no better than chance, so AdaBoost cannot start. Raise max_depth."
            )

    def _decision(self, F: Floats) -> Floats:
        if self.algorithm_ == "MH":
            return super()._decision(F)
        # As in scikit-learn: a vote counts 1 for its class and −1/(K − 1) for the others, and votes add to 1.
        K = F.shape[1]
        return super()._decision((K * F / F.sum(axis=1, keepdims=True) - 1) / (K - 1))

    def _contributions_to_output(self, phi: Floats) -> Floats:
        """From the summed votes to `decision_function`. That is affine in them, as SAMME's total is fixed."""
        n, K, width = phi.shape
        base = phi[:1, :, -1]
        moved = self._decision(np.moveaxis(phi, 1, 2).reshape(-1, K) + base) - self._decision(base)
        moved = moved.reshape(n, width, *moved.shape[1:])
        moved[:, -1] = self._decision(base)
        return np.ascontiguousarray(np.moveaxis(moved, 1, -1))

    def _margin(self, F: Floats, stage: int | None = -1) -> Floats:
        margin = super()._margin(F, stage)
        return margin[:, 1] - margin[:, 0] if len(self.classes_) == 2 else margin

    def _metrics(self, data: Data) -> dict[str, Metric]:
        if len(self.classes_) == 2:
            return metrics.with_default("error", metrics.for_log_odds(data))
        return metrics.with_default("merror", metrics.for_class_scores(data))

    def _votes(self) -> list[float]:
        if self.algorithm_ == "MH":
            return [np.abs(tree.value).max() for tree in self.trees_]
        return [tree.value[tree.leaves].sum(axis=1).min() for tree in self.trees_]

    def _starting_weights(self, X: Matrix, y: Any, sample_weight: Any) -> Floats:
        w = super()._starting_weights(X, y, sample_weight).copy()
        if self.class_weight is not None:
            data = inputs.read_rows(X, y, sample_weight)
            w[w > 0] = self._class_weighted(data._replace(y=self._targets(data)))
        return w

    def _replay(self, y: Array, w: Floats, outputs: Iterator[Floats]) -> Iterator[Floats]:
        if self.algorithm_ == "MH":
            return mh_weights(y, w, outputs, len(self.classes_))
        return samme_weights(y, w, outputs)

    def _document(self) -> Document:
        return super()._document() | {"algorithm": self.algorithm_}

    def _restore(self, document: Document) -> None:
        self.algorithm_ = document.get("algorithm", "SAMME")
        require(ALGORITHM.accepts(self.algorithm_), f"its algorithm {self.algorithm_!r} is unknown.")
        super()._restore(document)

    def _score_counts(self) -> tuple[int, ...]:
        return (len(self.classes_),)


@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostRegressor(BoostedRegressor, AdaBoost):
    """AdaBoost.R2: trees fitted to rows drawn by weight, and the weighted median of their predictions."""

    n_estimators: int = parameter(50, integer(1))
    max_depth: int | None = parameter(3, DEPTH)
    loss: str = parameter("linear", one_of(*ROW_LOSSES))

    def _begin(self, data: Data, resources: Resources) -> Iterator[Any]:
        self.model_: Median = Median()
        self.log_ = Log()
        self.link_ = "identity"
        grower = self._grower(data, resources.threads)
        return r2_rounds(grower, data.y, data.w, self.learning_rate, self.loss, resources.random, self.log_)

    def _read_model(self, document: Document) -> Model:
        return model_file.read_median(document, self.columns_)

    def _votes(self) -> list[float]:
        return [step.vote for step in self.model_.rounds]

    def _replay(self, y: Array, w: Floats, outputs: Iterator[Floats]) -> Iterator[Floats]:
        return r2_weights(y, w, outputs, self.estimator_weights_, self.loss)
