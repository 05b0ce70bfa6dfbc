"""The notebooks that experiments run: reading them, rendering executed copies, and handing them to the reader."""

import os
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter
from nbformat import NotebookNode

from boostlib.files import write_atomically
from boostlib.resources import resource

_WORKBOOK = ["notebooks/**/*", "docs/*.md", "docs/*.png"]
# nbconvert's own page leaves out a figure's description.
_PAGE = """{% extends "index.html.j2" %}
{% block data_png scoped %}
{{ super() | replace("<img ", '<img alt="%s" ' % (cell.metadata.alt | default("A figure") | e)) }}
{% endblock %}"""


def read_template(name: str, own: Path | None = None) -> NotebookNode:
    """Return the shipped template called `name`, or the user's `own`."""
    path = own or resource(f"notebooks/experiments/{name}.ipynb")
    try:
        return nbformat.reads(path.read_text(encoding="utf-8"), as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ValueError(f"{path} is not a notebook: {error}") from None


def keep_cells(notebook: NotebookNode, applies: set[str]) -> None:
    """Take out each cell that has a tag `only:...` which does not apply."""
    notebook.cells = [
        cell
        for cell in notebook.cells
        if {tag for tag in cell.metadata.get("tags", []) if tag.startswith("only:")} <= applies
    ]


def with_html(notebook: NotebookNode, stem: str) -> dict[str, str]:
    """The executed notebook, and a page of its prose and results that needs no network, by file name."""
    for cell in notebook.cells:
        if cell.cell_type == "code":  # a progress bar is stored as hundreds of redrawn lines
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    exporter = HTMLExporter(
        raw_template=_PAGE,
        exclude_input=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        mathjax_url="",
        require_js_url="",
    )
    page, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": f"boostlib {stem}"}})
    return {f"{stem}.ipynb": nbformat.writes(notebook), f"{stem}.html": page}


def copy_workbook(folder: Path) -> tuple[list[Path], list[Path]]:
    """Copy the notebooks, the grids and the manual that they link to into `folder`.

    Return the files written, and those that existed already.
    """
    source = resource(".")
    written, kept = [], []
    for path in sorted(path for pattern in _WORKBOOK for path in source.glob(pattern)):
        relative = path.relative_to(source)
        if path.is_file() and not any(part.startswith((".", "__")) for part in relative.parts):
            target = folder / relative
            if os.path.lexists(target):
                kept.append(target)
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(target, path.read_bytes())
                written.append(target)
    return written, kept
