"""`@documented` writes help in numpydoc's form, from descriptions that each stand once in the source.

A docstring may end in the sections "Parameters:", "Attributes:" and "Returns:". The first two have lines of
"name: description" or "name (type): description". Defaults come from the signature, so they are always the real
ones. A dataclass's accepted values come from its fields, and a class's properties describe themselves.
"""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Thing = TypeVar("Thing")


class Entry(NamedTuple):
    name: str
    values: str  # its type, or the values that it accepts
    description: str
    default: str = ""


def documented(*shared: Any) -> Callable[[Thing], Thing]:
    """Complete the docstring of a function, or of a class and its public methods.

    A parameter without a description of its own takes that of a base class, or of the `shared` texts, functions
    or classes. `**keywords` stands for the further parameters of the first of those.
    """

    def complete(thing: Any) -> Any:
        summary, *rest = re.split(
            r"\n\n(Parameters|Attributes|Returns):\n", inspect.cleandoc(thing.__doc__ or "")
        )
        sections = dict(zip(rest[::2], rest[1::2], strict=True))
        thing._described = {}
        for source in [*shared, *thing.__mro__[:0:-1]] if inspect.isclass(thing) else shared:
            thing._described |= (
                _parsed(source) if isinstance(source, str) else vars(source).get("_described", {})
            )
        thing._described |= _parsed(sections.get("Parameters", ""))
        attributes = _parsed(sections.get("Attributes", "")) | (
            properties_of(thing) if inspect.isclass(thing) else {}
        )
        thing.__doc__ = summary + _section("Parameters", parameters_of(thing, *shared[:1]))
        thing.__doc__ += _section("Attributes", [*attributes.values()])
        thing.__doc__ += _section("Returns", [*_parsed(sections.get("Returns", "")).values()])
        for name, method in vars(thing).items():
            if inspect.isfunction(method) and not name.startswith("_"):
                documented(*shared)(method)
        return thing

    return complete


def parameters_of(thing: Any, lender: Any = None) -> list[Entry]:
    """The described parameters of a documented function or class. Its `**keywords` are those of a `lender`."""
    parameters = dict(inspect.signature(thing).parameters)
    if callable(lender) and any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        parameters |= inspect.signature(lender).parameters
    fields = getattr(lender, "__dataclass_fields__", {}) | getattr(thing, "__dataclass_fields__", {})
    entries = []
    for name, parameter in parameters.items():
        if entry := thing._described.get(name):
            kind = fields[name].metadata.get("kind") if name in fields else None
            default = "" if parameter.default is parameter.empty else repr(parameter.default)
            entries.append(entry._replace(values=kind.words if kind else entry.values, default=default))
    return entries


def properties_of(cls: type) -> dict[str, Entry]:
    """Each public property that has a docstring, with its first paragraph."""
    members = inspect.getmembers_static(cls, lambda member: isinstance(member, property))
    texts = {name: own.__doc__.split("\n\n")[0] for name, own in members if own.__doc__ and name[0] != "_"}
    return {name: Entry(name, "", " ".join(text.split())) for name, text in texts.items()}


def _parsed(text: str) -> dict[str, Entry]:
    """A description goes on in indented lines. Several names may share one, as in "X, X_test: ..."."""
    found = re.findall(r"^([\w., ]+?)(?: \((.*?)\))?: (.*(?:\n +.*)*)", textwrap.dedent(text), re.MULTILINE)
    return {
        name: Entry(name, values, " ".join(description.split()))
        for names, values, description in found
        for name in names.split(", ")
    }


def _section(title: str, entries: list[Entry]) -> str:
    lines = []
    for name, values, description, default in entries:
        facts = ", ".join(filter(None, [values, default and f"default={default}"]))
        lines.append(f"{name} : {facts}" if facts else name)
        lines.append(textwrap.fill(description, 88, initial_indent="    ", subsequent_indent="    "))
    return "\n".join(["\n", title, "-" * len(title), *lines]) if lines else ""
