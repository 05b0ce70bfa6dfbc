"""Links: how a raw score F stands for a prediction. The score is link(prediction)."""

from collections.abc import Callable

from boostlib.arrays import Floats
from boostlib.formulas.elementary import exp, sigmoid

INVERSE_LINKS: dict[str, Callable[[Floats], Floats]] = {"identity": lambda F: F, "log": exp, "logit": sigmoid}
