"""The ways in which a stored notebook can pass nbval unchecked, or fail it for no reason."""

import re
from collections.abc import Iterator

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
