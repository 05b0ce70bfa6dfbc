"""What the classifiers that can be calibrated share: AdaBoost, GBDT, NewtonBoost and the single tree."""

import numpy as np

from boostlib.boosting.calibration import Calibration
from boostlib.estimators.base import Classifier
from boostlib.estimators.parameters import FLAG, one_of
from boostlib.formats.model_file import Document, read_array, require

CALIBRATE = FLAG | one_of("auto")


class Calibrated(Classifier):
    """Calibration changes the probabilities, and no tree, label or raw score."""

    calibration_: Calibration | None = None

    def _document(self) -> Document:
        entry: Document | None = None
        if calibration := self.calibration_:
            entry = {"temperatures": calibration.temperatures, "offsets": calibration.offsets}
            if any(calibration.handicaps):
                entry |= {"handicaps": calibration.handicaps, "class_weights": calibration.class_weights}
        return super()._document() | {"calibration": entry}

    def _restore_calibration(self, entry: Document | None, rounds: int) -> None:
        if entry is None:
            return
        K = len(self.classes_)
        entry = {"offsets": np.zeros((rounds, K)), "handicaps": np.zeros(rounds)} | entry
        T, b = (read_array(entry, name, float, rounds) for name in ("temperatures", "handicaps"))
        weights = read_array(entry, "class_weights", float, K) if b.any() else np.ones(K)
        require(min(weights.min(), T.min()) > 0, "its class weights and temperatures must be above 0.")
        require(b.min() >= 0, "it has a negative handicap.")
        offsets = list(read_array(entry, "offsets", float, rounds, K))
        self.calibration_ = Calibration(T.tolist(), offsets, b.tolist(), weights)
