"""Help in numpydoc's form, put together from descriptions that are each written once.

A class describes the parameters that it introduces in its docstring, under "Parameters:". Their accepted values and
defaults come from its fields, its attributes' descriptions from its properties, and those of its methods' arguments
from `ARGUMENTS`.
"""

import copy
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)


def _parsed(text: str) -> dict[str, str]:
    """From lines of "name: description", which go on in indented lines."""
    entries = re.findall(r"^(\w+): (.*(?:\n +.*)*)", textwrap.dedent(text), re.MULTILINE)
    return {name: " ".join(description.split()) for name, description in entries}


GENERAL = ("tree_method", "max_bin", "categorical_features", "n_jobs", "random_state")  # they are listed last
ARGUMENTS = _parsed("""
    X: The rows: an array, a SciPy sparse matrix, or a frame of pandas, polars or Arrow. NaN is a missing value.
    y: Each row's target: a number, a label of any type, or for a ranker its relevance.
    sample_weight: Each row's weight. A whole weight means that many rows, and a row of weight 0 is left out.
    groups: Each row's group, such as its patient. Where the fit holds rows out, it holds out whole groups.
        Without groups it keeps copies of a row together.
    base_margin: Each row's starting score, or one for each of its scores, in place of the model's constant.
    eval_set: A list of (X, y) pairs, which are evaluated after each round into `evals_result_`.
        Early stopping follows the last.
    sample_weight_eval_set: A list of the weights of each pair of `eval_set`.
    base_margin_eval_set: A list of the base margins of each pair of `eval_set`.
    X_val: The rows of one more pair for `eval_set`, which a Pipeline can transform. Early stopping follows it.
    y_val: The targets of `X_val`.
    verbose: Print the metrics after every so many rounds. True is every round.
    xgb_model: A fitted estimator, or the path of a model file, to go on from with `n_estimators` more rounds.
        It is not changed.
    qid: Each row's query, in any order. Without it or `group`, a frame's column "qid" names the queries.
    group: The number of rows in each query, where the rows of each stand together.
    eval_qid: A list of the `qid` of each pair of `eval_set`.
    eval_group: A list of the `group` of each pair of `eval_set`.
    output_margin: Whether to return the raw scores, before the link is undone and without any calibration.
    iteration_range: (a, b) uses only the rounds a to b − 1. A b of 0 means up to the last.
    path: The file's path.
    sparse: Whether to send missing values the way of zeros. XGBoost reads what a sparse matrix leaves out as missing.
    calibrated: Whether to keep a classifier's calibration.
""")


class _SameAs(NamedTuple):
    owner: Any
    changes: dict[str, Any]


def same_as(owner: type, **changes: Any) -> Any:
    """The parameter of the same name in `owner`, with its values and its description, and perhaps another `default`."""
    return _SameAs(owner, changes)


@dataclass_transform(kw_only_default=True)
def estimator(cls: Class) -> Class:
    """Make the class a dataclass, whose fields are its keyword parameters, and complete its help."""
    for name, value in list(vars(cls).items()):
        if isinstance(value, _SameAs):
            field = copy.copy(value.owner.__dataclass_fields__[name])
            field.default = value.changes.get("default", field.default)
            field.metadata = {**field.metadata, "description": descriptions_of(value.owner)[name]}
            setattr(cls, name, field)
    return documented(dataclasses.dataclass(kw_only=True, eq=False, repr=False)(cls))


def documented(cls: Any, lender: Any = None) -> Any:
    """Rewrite the class's docstring with all its parameters and attributes, and its methods' with their arguments.

    A class that is no dataclass may take the accepted values and descriptions of a `lender`'s parameters.
    """
    summary, _, own = inspect.cleandoc(cls.__doc__ or "").partition("\n\nParameters:\n")
    cls._descriptions = (descriptions_of(lender) if lender else {}) | _parsed(own)
    cls._lender = lender
    sections = _section("Parameters", parameter_help(cls)) + _section("Attributes", attribute_help(cls))
    cls.__doc__ = summary + sections
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            summary, _, own = inspect.cleandoc(method.__doc__ or "").partition("\n\nParameters:\n")
            method.__doc__ = summary + _section("Parameters", _entries(method, ARGUMENTS | _parsed(own)))
    return cls


def descriptions_of(cls: type) -> dict[str, str]:
    """What each parameter means. A class's own description replaces that of its base."""
    merged: dict[str, str] = {}
    for owner in reversed(cls.__mro__):
        merged |= vars(owner).get("_descriptions", {})
    fields = getattr(cls, "__dataclass_fields__", {})
    return {
        name: f.metadata["description"] for name, f in fields.items() if "description" in f.metadata
    } | merged


def parameter_help(cls: Any) -> list[tuple[str, str, str]]:
    """Each parameter's name, its accepted values with its default, and its description."""
    fields = getattr(cls._lender or cls, "__dataclass_fields__", {})
    accepted = {name: field.metadata["kind"].words for name, field in fields.items() if field.metadata}
    entries = _entries(cls, ARGUMENTS | descriptions_of(cls), accepted)
    return sorted(entries, key=lambda entry: entry[0] in GENERAL)


def attribute_help(cls: type) -> list[tuple[str, str, str]]:
    """The same for each public property, from the first paragraph of its docstring."""
    members = inspect.getmembers_static(cls, lambda member: isinstance(member, property))
    texts = {name: (member.__doc__ or "").split("\n\n")[0] for name, member in members if name[0] != "_"}
    return [(name, "", " ".join(text.split())) for name, text in texts.items()]


def _entries(
    function: Any, descriptions: dict[str, str], accepted: dict[str, str] | None = None
) -> list[tuple[str, str, str]]:
    entries = []
    for name, parameter in inspect.signature(function).parameters.items():
        facts = [accepted[name]] if accepted and name in accepted else []
        if parameter.default is not parameter.empty:
            facts.append(f"default={parameter.default!r}")
        if name != "self":
            entries.append((name, ", ".join(facts), descriptions.get(name, "")))
    return entries


def _section(title: str, entries: Iterable[tuple[str, str, str]]) -> str:
    lines = []
    for name, facts, description in entries:
        lines.append(f"{name} : {facts}" if facts else name)
        lines.append(textwrap.fill(description, 88, initial_indent="    ", subsequent_indent="    "))
    return "\n".join(["\n", title, "-" * len(title), *lines]) if lines else ""
