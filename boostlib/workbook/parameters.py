"""Checking a chapter's parameters. papermill sets any name to any value, and only warns of a name that is unknown."""

import ast
import difflib
from numbers import Integral
from typing import Any

from boostlib.help import documented
from boostlib.parameters import Kind, integer, is_a, number

HEADING = "# Parameters: the text describes the run with these defaults."  # opens a chapter's parameters cell
_PAPERMILL_HEADING = "# Parameters"  # opens the cell that papermill puts after that one


@documented()
def between(least: float, most: float) -> Kind:
    """The values of a parameter that has two limits.

    Parameters:
        least, most (int or float): The limits, which are allowed too. Two integers allow only integers.

    Returns:
        Kind: A set of values for `accept_parameters`.
    """
    if isinstance(least, int) and isinstance(most, int):
        words = f"an integer from {least} to {most}"
        return Kind(words, lambda value: is_a(value, Integral) and least <= value <= most)
    return number(f"from {least:g} to {most:g}", lambda value: least <= value <= most)


@documented()
def accept_parameters(namespace: dict[str, Any], /, **kinds: Kind) -> None:
    """Raise ValueError for a parameter that the chapter lacks, or a value that it cannot use.

    If papermill has set any values, print them with a reminder that the text describes the defaults.

    Parameters:
        namespace (dict): The chapter's `globals()`.
        kinds (Kind): For each parameter but `seed`, which every chapter has, the values that it accepts.
    """
    kinds = {"seed": integer(0), **kinds}
    heading, given = _latest_parameters_cell(namespace)
    listed = f"Its parameters are: {', '.join(kinds)}."
    for name in given:
        if name not in kinds:
            guess = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name, kinds, 1))
            raise ValueError(f"This chapter has no parameter {name!r}.{guess} {listed}")
    for name, kind in kinds.items():
        if name not in namespace:
            raise ValueError(f"{name} is not set. Run this chapter's parameters cell first. {listed}")
        try:
            kind.check(name, namespace[name], "this chapter")
        except ValueError as error:
            raise ValueError(f"{error} {listed}") from None
    if heading == _PAPERMILL_HEADING and given:
        print(f"This run has {', '.join(f'{name}={namespace[name]}' for name in given)}.")
        print("The text describes the defaults. The line under each check says what holds in this run.")


def _latest_parameters_cell(namespace: dict[str, Any]) -> tuple[str, list[str]]:
    """The first line of that cell, and the names that it sets. Earlier runs may hold a slip that is now mended."""
    for source in reversed(namespace.get("In", [])):  # empty under nbval, which keeps no history
        if source.startswith(_PAPERMILL_HEADING):
            names = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name))
            stored = [name.id for name in names if isinstance(name.ctx, ast.Store)]
            # `papermill --inject-paths` adds names of its own.
            return source.splitlines()[0], [name for name in stored if not name.startswith("PAPERMILL_")]
    return "", []
