"""How a booster's scores become predicted numbers."""

from boostlib.arrays import Floats
from boostlib.estimators.base import Regressor
from boostlib.estimators.booster import Booster
from boostlib.estimators.inputs import Data
from boostlib.formats.model_file import Document, require
from boostlib.formulas.losses import INVERSE_LINKS
from boostlib.objectives import metrics
from boostlib.objectives.metrics import Metric


class BoostedRegressor(Regressor, Booster):
    link_: str

    def _prediction(self, F: Floats) -> Floats:
        return INVERSE_LINKS[self.link_](self._margin(F))

    def _metrics(self, data: Data) -> dict[str, Metric]:
        return metrics.for_numbers(data, self.link_, self._metric_names())

    def _document(self) -> Document:
        return super()._document() | {"link": self.link_}

    def _restore(self, document: Document) -> None:
        super()._restore(document)
        self.link_ = document["link"]
        require(self.link_ in INVERSE_LINKS, f"its link {self.link_!r} is unknown.")
