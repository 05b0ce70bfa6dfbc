"""No formula trains without a chapter that shows it."""

import ast

import pytest

from boostlib.notebook_tools.chapters import find_chapters, read_notebook
from boostlib.resources import resource

ROOT = resource(".")
MODULES = sorted((ROOT / "boostlib" / "formulas").glob("[!_]*.py"))


@pytest.fixture(scope="module")
def shown():
    """The plain text of every stored output. That of `show` is the dotted name of what it lists."""
    cells = [cell for path in find_chapters(ROOT / "notebooks") for cell in read_notebook(path).cells]
    return {output.get("data", {}).get("text/plain") for cell in cells for output in cell.get("outputs", [])}


def unshown(body, owner, shown):
    """The public functions and classes that are listed neither whole nor, for a class, method by method."""
    for node in body:
        if not isinstance(node, ast.FunctionDef | ast.ClassDef) or node.name.startswith("_"):
            continue
        name = f"{owner}.{node.name}"
        if name in shown:
            continue
        if isinstance(node, ast.ClassDef) and any(isinstance(part, ast.FunctionDef) for part in node.body):
            yield from unshown(node.body, name, shown)
        else:
            yield name


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.stem)
def test_some_chapter_shows_each_formula(path, shown):
    body = ast.parse(path.read_text(encoding="utf-8")).body
    assert list(unshown(body, f"boostlib.formulas.{path.stem}", shown)) == []
