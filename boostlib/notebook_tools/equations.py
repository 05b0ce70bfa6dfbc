"""The numbered equations of a chapter, each with the functions shown and the checks made for it."""

import re
from dataclasses import dataclass, field

from nbformat import NotebookNode

TAG = re.compile(r"\\tag\{(\d+\.\d+[a-z]?)\}")
_NAME = re.compile(r"^\*\*(.+?)[.:]?\*\*", re.M)


@dataclass
class Equation:
    """Positions are indexes into the notebook's cells."""

    number: str
    name: str
    functions: dict[str, int] = field(default_factory=dict)
    checks: list[int] = field(default_factory=list)


def find_equations(notebook: NotebookNode) -> list[Equation]:
    r"""Read the equations in order.

    An equation is display mathematics with `\tag{8.5}`. Its name is the last bold opening of a line before it
    in its cell. It owns the `show` outputs and the cells tagged `formula[:id]` that follow, up to the next
    numbered equation or `##` section. Equations with no code between them share what follows. A function
    that a cell tagged `aside` shows belongs to no equation.
    """
    equations: list[Equation] = []
    owners: list[Equation] = []
    code_seen = False
    for position, cell in enumerate(notebook.cells):
        if cell.cell_type == "markdown":
            for mark in re.finditer(rf"^## |{TAG.pattern}", cell.source, re.M):
                if code_seen or not mark[1]:
                    owners, code_seen = [], False
                if mark[1]:
                    equations.append(Equation(mark[1], _name(cell.source[: mark.start()], mark[1])))
                    owners.append(equations[-1])
        elif cell.cell_type == "code":
            code_seen = True
            for equation in owners:
                for function in _shown(cell):
                    equation.functions.setdefault(function, position)
                if is_check(cell):
                    equation.checks.append(position)
    return equations


def is_check(cell: NotebookNode) -> bool:
    return any(tag.partition(":")[0] == "formula" for tag in cell.metadata.get("tags", []))


def _name(text_before: str, number: str) -> str:
    names: list[str] = _NAME.findall(text_before)
    if not names:
        raise ValueError(f"Equation {number} has no name. Open a paragraph before it with **Its name.**")
    return names[-1]


def _shown(cell: NotebookNode) -> list[str]:
    if "aside" in cell.metadata.get("tags", []):
        return []
    forms = [output.get("data", {}) for output in cell.outputs]
    return [
        form["text/plain"] for form in forms if form.get("text/markdown", "").startswith("From `boostlib/")
    ]
