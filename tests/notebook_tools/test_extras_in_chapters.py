"""A chapter runs after a plain `pip install`, or says at its top which extra it needs."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from boostlib.notebook_tools.chapters import find_chapters, read_notebook
from boostlib.resources import resource
from boostlib.workbook.loading import OPTIONAL

PROJECT = tomllib.loads(resource("pyproject.toml").read_text(encoding="utf-8"))["project"]
CHAPTERS = {path.stem: read_notebook(path) for path in find_chapters(resource("notebooks"))}
each_chapter = pytest.mark.parametrize("chapter", CHAPTERS.values(), ids=CHAPTERS)


@pytest.fixture(scope="module")
def modules():
    """The top-level modules that the dependencies install, and those that only an extra does."""
    providers = packages_distributions()

    def installed_by(requirements):
        wanted = {canonicalize_name(Requirement(line).name) for line in requirements}
        return {module for module, names in providers.items() if wanted & set(map(canonicalize_name, names))}

    core = installed_by(PROJECT["dependencies"])
    extras = PROJECT["optional-dependencies"]
    return core, installed_by(line for name in extras if name != "dev" for line in extras[name]) - core


def code(chapter):
    return "\n".join(cell.source for cell in chapter.cells if cell.cell_type == "code")


def imports(chapter):
    return [
        node for node in ast.walk(ast.parse(code(chapter))) if isinstance(node, ast.Import | ast.ImportFrom)
    ]


@each_chapter
def test_a_chapter_imports_only_what_every_installation_has(chapter, modules):
    imported = {
        getattr(node, "module", alias.name).partition(".")[0]
        for node in imports(chapter)
        for alias in node.names
    }
    core, _ = modules
    assert imported - core - sys.stdlib_module_names <= {"boostlib"}, "Use import_extra for the others."


@each_chapter
def test_a_chapter_names_just_the_extras_that_it_needs_under_its_title(chapter):
    needed = {OPTIONAL[module][0] for module in re.findall(r'import_extra\("(\w+)"\)', code(chapter))}
    first_paragraph = chapter.cells[0].source.split("\n\n")[1]
    assert set(re.findall(r"extra `(\w+)`", first_paragraph)) == needed


def test_what_the_chapters_import_from_boostlib_needs_no_extra(modules):
    statements = {ast.unparse(node) for chapter in CHAPTERS.values() for node in imports(chapter)}
    _, optional = modules
    assert "xgboost" in optional
    absent = f"import sys; sys.modules.update(dict.fromkeys({sorted(optional)}))"
    script = "\n".join([absent, *sorted(line for line in statements if "boostlib" in line)])
    subprocess.run([sys.executable, "-c", script], check=True)
