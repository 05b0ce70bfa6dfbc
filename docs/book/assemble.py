"""A Sphinx extension that adds the navigation, the equation index and the anchors that it points to."""

import re
import shutil
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx

from boostlib.notebooks.chapters import find_chapters, read_notebook
from boostlib.notebooks.equations import TAG, Equation, find_equations

INDEX = "docs/book/equations"


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_generated_text)
    app.connect("doctree-read", add_anchors)
    app.connect("build-finished", add_front_page)


def add_generated_text(app: Sphinx, page: str, source: list[str]) -> None:
    pages = sorted(app.env.found_docs)
    if page == app.config.root_doc:
        chapters = [name for name in pages if name.startswith("notebooks/")]
        manual = [name for name in pages if name.startswith("docs/") and name != INDEX]
        manual += [name for name in pages if name == "CHANGELOG"]
        source[0] += toctree("The book", [*chapters, INDEX]) + toctree("Manual", manual)
    elif page == INDEX:
        source[0] += "".join(map(index_section, find_chapters(Path(app.srcdir, "notebooks"))))


def toctree(caption: str, pages: list[str]) -> str:
    return "\n".join(["\n\n```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```\n"])


def index_section(chapter: Path) -> str:
    notebook = read_notebook(chapter)
    rows = [
        index_row(equation, f"../../notebooks/{chapter.stem}.html") for equation in find_equations(notebook)
    ]
    title = notebook.cells[0].source.splitlines()[0]
    header = [f"\n\n#{title}\n", "| Equation | Name | Function | Check |", "|---|---|---|---|"]
    return "\n".join(header + rows) if rows else ""


def index_row(equation: Equation, page: str) -> str:
    def link(text: str, anchor: str) -> str:
        return f'<a href="{page}#{anchor}">{text}</a>'

    shown = [link(f"`{short(name)}`", f"cell-{cell}") for name, cell in equation.functions.items()]
    checks = [link(f"check&nbsp;{n}", f"cell-{cell}") for n, cell in enumerate(equation.checks, start=1)]
    number = link(f"({equation.number})", f"equation-{equation.number}")
    name = equation.name.replace("|", r"\|")
    return f"| {number} | {name} | {', '.join(shown)} | {', '.join(checks)} |"


def short(dotted_name: str) -> str:
    """Drop the modules, and keep a method's class."""
    return re.sub(r"^([a-z_]\w*\.)+", "", dotted_name)


def add_anchors(app: Sphinx, tree: nodes.document) -> None:
    for cell in tree.findall(nodes.container):
        if cell.get("nb_element") == "cell_code":
            cell["ids"].append(f"cell-{cell['cell_index']}")
    for block in tree.findall(nodes.math_block):
        # Sphinx would wrap several lines in a `split` environment, inside which \tag is an error.
        block["no-wrap"] = block["nowrap"] = True
        block["ids"] += [f"equation-{number}" for number in TAG.findall(block.astext())]
        block.children = [nodes.Text(rf"\[{block.astext()}\]")]


def add_front_page(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copyfile(Path(app.outdir, f"{app.config.root_doc}.html"), Path(app.outdir, "index.html"))
