"""Checking a chapter's conventions: that strict nbval really checks it, and that any cell can be run again."""

import ast
import dis
import re
from collections.abc import Iterator
from types import CodeType

from nbformat import NotebookNode

_EXEMPTING_TAG = re.compile(r"nbval|raises-exception|skip-execution")
_SOURCE_FAULTS = {
    r"NBVAL_|PYTEST_VALIDATE_": "has a comment that exempts it from nbval",
    r"(?m)^\s*(\w+\s*=\s*)?(![^=]|%%?[a-z])": "uses a shell command or a magic, which can fail unnoticed",
    r";\s*\Z": "ends in a semicolon, which nbval does not honour; use plt.show()",
}
_TRUNCATED = re.compile(
    r"\[\d+ rows x \d+ columns\]|Length: \d+, dtype|[\d.\]],? +\.\.\.,? +[-\d\[]|^ *\.\.\.,?$", re.M
)

_CHANGING_METHODS = {
    *("append", "clear", "extend", "insert", "pop", "remove", "reverse", "setdefault", "sort", "update"),
    *("fill", "fit", "partial_fit", "set_params"),
}
_GENERATORS = {"default_rng", "RandomState"}


def faults(notebook: NotebookNode) -> list[str]:
    """Describe everything that keeps strict nbval from really checking this executed notebook."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    if not cells:
        return ["The notebook has no code to check."]
    return [
        f"Code cell {count} {fault}."
        for count, cell in enumerate(cells, start=1)
        for fault in _cell_faults(cell, count)
    ]


def _cell_faults(cell: NotebookNode, count: int) -> Iterator[str]:
    if cell.execution_count != count:  # nbval does not compare a cell whose count is null
        yield "is empty, or was not executed in order from a fresh kernel"
    for tag in filter(_EXEMPTING_TAG.match, cell.metadata.get("tags", [])):
        yield f"is exempted by the tag {tag!r}"
    yield from (fault for pattern, fault in _SOURCE_FAULTS.items() if re.search(pattern, cell.source))
    for output in cell.outputs:
        data = output.get("data", {})
        if output.output_type == "error":
            yield f"stores the error {output.ename}"
        elif output.get("name") == "stderr":
            yield f"writes a warning or a progress bar: {output.text.strip()[:300]}"
        elif any("widget" in form or "svg" in form for form in data):
            yield "stores a widget or an SVG, which differs on every run"
        elif _TRUNCATED.search(output.get("text") or data.get("text/plain", "")):
            yield "shows a truncated table or array; call setup() first"


def rerun_faults(notebook: NotebookNode) -> list[str]:
    """Describe each way in which one cell changes what another reads. Cells are counted as Jupyter does.

    A name that a cell sets before it reads it is that cell's own, and other cells may use it likewise. Any other
    name is *shared*: one cell sets it, and none may change it.
    """
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    cells = {count: ast.parse(source).body for count, source in enumerate(sources, start=1)}
    borrowed = {count: _borrowed(statements) for count, statements in cells.items()}
    shared = _with_what_functions_read(set().union(*borrowed.values()), cells)

    found = []
    setters: dict[str, int] = {}
    for count, statements in cells.items():
        for statement in statements:
            for name in sorted(_names(statement, "STORE") & shared):
                if setters.setdefault(name, count) != count:
                    found.append(f"Code cell {count} sets {name!r}, which cell {setters[name]} shares.")
                if _makes_generator(statement):
                    found.append(f"Code cell {count} shares {name!r}, a generator that each draw changes.")
            for name in sorted(set(_changed(statement)) & borrowed[count]):
                found.append(f"Code cell {count} changes {name!r}, which belongs to another cell.")
    return list(dict.fromkeys(found))


def _borrowed(statements: list[ast.stmt]) -> set[str]:
    """The names that a cell reads before it has set them."""
    own, borrowed = set(), set()
    for statement in statements:
        for action, name in _uses(statement):
            if action == "STORE":
                own.add(name)
            elif name not in own:
                borrowed.add(name)
    return borrowed


def _with_what_functions_read(shared: set[str], cells: dict[int, list[ast.stmt]]) -> set[str]:
    """A shared function reads its globals when it is called, so they are shared too."""
    read = set()
    for statements in cells.values():
        for statement in statements:
            defers = any(isinstance(node, ast.FunctionDef | ast.Lambda) for node in ast.walk(statement))
            if defers and _names(statement, "STORE") & shared:
                read |= _names(statement, "LOAD")
    return shared if read <= shared else _with_what_functions_read(shared | read, cells)


def _names(statement: ast.stmt, wanted: str) -> set[str]:
    return {name for action, name in _uses(statement) if action == wanted}


def _uses(statement: ast.stmt) -> Iterator[tuple[str, str]]:
    """Each LOAD and STORE of a global name, in order. The compiler knows which names are local."""

    def within(code: CodeType, nested: bool) -> Iterator[tuple[str, str]]:
        for instruction in dis.get_instructions(code):
            action, _, scope = instruction.opname.partition("_")
            if isinstance(instruction.argval, CodeType):
                yield from within(instruction.argval, nested=True)
            elif scope == "GLOBAL" or (scope == "NAME" and not nested):
                yield "LOAD" if action == "LOAD" else "STORE", instruction.argval

    return within(compile(ast.Module([statement], []), "cell", "exec"), nested=False)


def _changed(statement: ast.stmt) -> Iterator[str]:
    """The names whose objects a statement changes in place."""
    for node in ast.walk(statement):
        match node:
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store() | ast.Del()):
                yield _root(node)
            case ast.Call(func=ast.Attribute(value=owner, attr=method), keywords=keywords):
                in_place = any(keyword.arg == "inplace" for keyword in keywords)
                # np.append and np.sort return copies.
                if (method in _CHANGING_METHODS or in_place) and _root(owner) != "np":
                    yield _root(owner)


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _makes_generator(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign(value=ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name))):
            return name in _GENERATORS
    return False
