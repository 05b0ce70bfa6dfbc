"""scikit-learn's way to give AdaBoost its tree: `estimator=DecisionTreeClassifier(max_depth=2)`."""

import copy
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from boostlib.estimators.cart import LIMITS, TreeParameters
from boostlib.estimators.parameters import NONE, Kind, check_kinds, parameter, plain

TAKEN = {*LIMITS, "max_features", "criterion", "tree_method", "max_bin"}
IGNORED = {"random_state", "n_jobs"}  # the booster's own hold, as in scikit-learn


def _is_plain_tree(value: Any) -> bool:
    """A subclass may grow otherwise. Going by name spares every other user the import of scikit-learn's trees."""
    kind = type(value)
    is_known = kind.__module__.startswith(("sklearn.", "boostlib."))
    return is_known and kind.__name__ in ("DecisionTreeClassifier", "DecisionTreeRegressor")


TREE = Kind("a DecisionTreeClassifier or DecisionTreeRegressor of boostlib or scikit-learn", _is_plain_tree)


@dataclass(eq=False, repr=False)
class GivenTree(TreeParameters):
    """`estimator` only lends its parameters, and is never fitted. It alone may be passed by position."""

    estimator: Any = parameter(None, TREE | NONE)

    def check_params(self) -> None:
        super().check_params()
        if self.estimator is not None:
            self._with_tree_parameters().check_params()

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model and its parameters as JSON. Those of `estimator` are saved as the model's own."""
        check_kinds(self)
        super(GivenTree, self._with_tree_parameters()).save_model(path)

    def _fit_whole(self, fit: Callable[[Self], object]) -> Self:
        return super()._fit_whole(lambda fresh: fit(fresh.set_params(**self._tree_parameters())))

    def _with_tree_parameters(self) -> Self:
        """An equivalent booster without an `estimator`."""
        return copy.copy(self).set_params(**self._tree_parameters())

    def _tree_parameters(self) -> dict[str, Any]:
        """The parameters to set in place of `estimator`."""
        tree = self.estimator
        if tree is None:
            return {}
        if is_classifier(tree) != is_classifier(self):
            wanted = "DecisionTreeClassifier" if is_classifier(self) else "DecisionTreeRegressor"
            raise ValueError(f"estimator={tree!r} is not valid for {type(self).__name__}. Give a {wanted}.")
        taken, defaults = {"estimator": None}, type(tree)().get_params()
        for name, value in tree.get_params().items():
            if name in TAKEN and hasattr(self, name):
                taken[name] = plain(self._agreed(name, value, defaults[name]))
            elif name not in IGNORED and not np.array_equal(value, defaults[name]):
                advice = "Give it directly" if hasattr(self, name) else f"Leave it at {defaults[name]!r}"
                raise ValueError(
                    f"{type(self).__name__} cannot take {name}={value!r} from its estimator. {advice}."
                )
        return taken

    def _agreed(self, name: str, value: Any, tree_default: Any) -> Any:
        """The tree's value, unless only the booster's has left a default that they share."""
        own, own_default = getattr(self, name), getattr(type(self), name)
        if np.array_equal(own, own_default) or np.array_equal(own, value):
            return value
        if np.array_equal(value, tree_default) and tree_default == own_default:
            return own
        raise ValueError(
            f"{name}={own!r} clashes with the estimator's {name}={value!r}. Set it on the estimator only."
        )
