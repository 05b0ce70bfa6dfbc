"""`?` and Shift+Tab explain every parameter and fitted attribute of every public name, and the manual agrees."""

import importlib
import inspect
import re
import runpy

import numpy as np
import pytest

import boostlib
from boostlib.resources import resource

MODULES = ["boostlib", "boostlib.cluster", "boostlib.datasets", "boostlib.experiments", "boostlib.workbook"]
ESTIMATORS = [name for name in boostlib.__all__ if hasattr(getattr(boostlib, name), "fit")]


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith("boostlib")


def public_callables():
    """Each public function and class, and the public methods that the classes have from us."""
    things = {}
    for module in map(importlib.import_module, MODULES):
        things |= {name: getattr(module, name) for name in module.__all__}
    for name, thing in things.items():
        if inspect.isfunction(thing) or (inspect.isclass(thing) and not issubclass(thing, Exception)):
            yield pytest.param(thing, id=name)
        if inspect.isclass(thing):
            for method_name, method in inspect.getmembers(thing, inspect.isroutine):
                if is_ours(method) and not method_name.startswith("_"):
                    yield pytest.param(method, id=f"{name}.{method_name}")


@pytest.mark.parametrize("thing", list(public_callables()))
def test_the_help_names_every_parameter(thing):
    text = inspect.getdoc(thing)
    assert text
    parameters = inspect.signature(thing).parameters.values()
    for name in {p.name for p in parameters if p.kind is not p.VAR_KEYWORD} - {"self"}:
        assert re.search(rf"\b{name}\b", text), name
        assert not re.search(rf"^{name}( : .*)?\n(\n|\Z)", text + "\n", re.MULTILINE), (
            f"{name} has no description"
        )


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimators_help_has_its_real_defaults_and_all_its_fitted_attributes(name):
    model = getattr(boostlib, name)()
    for parameter, default in model.get_params().items():
        assert re.search(
            rf"^{parameter} : .*default={re.escape(repr(default))}\n    \S", model.__doc__, re.MULTILINE
        )
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20) // 10
    model.fit(X, y, **({"qid": np.arange(20) % 2} if name.endswith("Ranker") else {}))
    attributes = [
        name for name in dir(model) if name.endswith("_") and name[0] != "_" and hasattr(model, name)
    ]
    assert "n_features_in_" in attributes
    for attribute in attributes:
        assert re.search(rf"^{attribute}\n    \S", model.__doc__, re.MULTILINE), attribute


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_is_made_of_at_most_five_of_our_classes(name):
    assert sum(map(is_ours, getattr(boostlib, name).__mro__)) <= 5


def test_the_manuals_page_of_parameters_is_made_from_the_help():
    page = runpy.run_path(str(resource("docs") / "parameters.py"))["page"]()
    assert (resource("docs") / "parameters.md").read_text(encoding="utf-8") == page, (
        "Run python docs/parameters.py"
    )


def test_the_examples_of_building_a_booster_run():
    text, names = (resource("docs") / "own_booster.md").read_text(encoding="utf-8"), {}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)
    assert isinstance(names["model"], boostlib.TreeEnsemble)
