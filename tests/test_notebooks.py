"""The stored chapters keep the book's conventions, and nbval really compares them."""

import re
import shutil
import subprocess
import sys

import nbformat
import pytest

from boostlib.notebooks.chapters import find_chapters, read_notebook
from boostlib.notebooks.equations import find_equations, is_check
from boostlib.notebooks.execution import parameter_names
from boostlib.notebooks.guards import faults
from boostlib.resources import resource

ROOT = resource(".")
CHAPTERS = find_chapters(ROOT / "notebooks")
each_chapter = pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)


def run_pytest(*arguments, cwd=ROOT):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


@each_chapter
def test_nothing_in_the_chapter_escapes_nbval(path):
    assert faults(read_notebook(path)) == []


@each_chapter
def test_chapter_has_its_title_a_seed_and_the_style(path):
    notebook = read_notebook(path)
    nbformat.validate(notebook)
    assert notebook.cells[0].source.startswith(f"# {int(path.name[:2])}. ")
    assert "seed" in parameter_names(notebook)
    assert any(re.search(r"^setup\(\)", cell.source, re.M) for cell in notebook.cells)


@each_chapter
def test_equations_are_numbered_in_order_and_checked(path):
    equations = find_equations(read_notebook(path))
    numbers = [f"{int(path.name[:2])}.{n}" for n in range(1, len(equations) + 1)]
    assert [equation.number for equation in equations] == numbers
    assert [equation.number for equation in equations if not equation.checks] == []


@each_chapter
def test_a_cell_tagged_as_a_check_prints_a_verdict(path):
    checks = [cell for cell in read_notebook(path).cells if cell.cell_type == "code" and is_check(cell)]
    assert [cell.source for cell in checks if not re.search("^[✓✗] ", printed(cell), re.M)] == []


@each_chapter
def test_chapter_names_no_local_path(path):
    assert not re.findall(r"(?<![\w/+.])/(?:home|Users|root|tmp|work)/\S*", path.read_text(encoding="utf-8"))


def test_pytest_collects_every_code_cell_of_every_notebook(pytestconfig):
    assert "notebooks" in pytestconfig.getini("testpaths")
    assert sorted(ROOT.glob("notebooks/*.ipynb")) == CHAPTERS
    collected = run_pytest("--collect-only", "notebooks").stdout
    for path in CHAPTERS:
        cells = sum(cell.cell_type == "code" for cell in read_notebook(path).cells)
        assert collected.count(f"{path.name}::Cell") == cells


@pytest.mark.parametrize("option", ["--nbval-lax", "--nbval-sanitize-with=patterns.cfg"])
def test_lenient_nbval_is_refused(option):
    result = run_pytest("--collect-only", "notebooks", option)
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "let changed outputs pass" in result.stderr


def test_nbval_fails_on_a_changed_number_and_on_changed_source(tmp_path):
    """Under the project's own settings, exactly the two altered cells of the first chapter fail."""
    notebook = read_notebook(CHAPTERS[0])
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    check = next(cell for cell in cells if re.search(r"✓.*\d", printed(cell)))
    shown = next(cell for cell in cells if cell.source.startswith("show("))
    check.outputs[0].text = re.sub(r"\d", lambda d: str(9 - int(d[0])), check.outputs[0].text, count=1)
    shown.outputs[0].data["text/markdown"] = (
        shown.outputs[0].data["text/markdown"].replace("return ", "return -")
    )
    (tmp_path / "notebooks").mkdir()
    nbformat.write(notebook, tmp_path / "notebooks" / CHAPTERS[0].name)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)

    failed = re.findall(r"^FAILED .*::Cell (\d+)", run_pytest(cwd=tmp_path).stdout, re.M)
    assert sorted(map(int, failed)) == sorted([cells.index(check), cells.index(shown)])
