"""A chapter's parameters change its results, and a wrong name or value stops it."""

import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from boostlib.parameters import FRACTION
from boostlib.resources import resource
from boostlib.workbook import accept_parameters, between
from boostlib.workbook.parameters import HEADING
from boostlib.workbook.verdicts import STRICT

CHAPTER = resource("notebooks/00_map.ipynb")
DEFAULTS = f"{HEADING}\nseed = 0\nlearning_rate = 0.1\nmax_depth = 3"


def accept(*cells):
    """Run the cells as a kernel would, and then check the parameters."""
    namespace = {"In": ["", *cells]}
    for cell in cells:
        exec(cell, namespace)
    accept_parameters(namespace, learning_rate=FRACTION, max_depth=between(1, 8))


def papermill(output, *arguments):
    """Run chapter 0 as a reader would: by the plain command, and not strictly."""
    environment = os.environ | {STRICT: "", "JUPYTER_PATH": str(Path(sys.prefix, "share/jupyter"))}
    command = [sys.executable, "-m", "papermill", CHAPTER, output, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_papermill_changes_the_result_and_the_chapter_says_what_no_longer_holds(tmp_path):
    # At a rate of 2 each stump overshoots by as much as it corrects, so by (2.7) the fit never improves.
    process = papermill(tmp_path / "out.ipynb", "-p", "learning_rate", "2")
    assert process.returncode == 0, process.stderr
    stored, varied = (
        "\n".join(
            output.get("text") or output.data["text/plain"]
            for cell in nbformat.read(path, 4).cells
            for output in cell.get("outputs", [])
        )
        for path in (CHAPTER, tmp_path / "out.ipynb")
    )
    assert "This run has learning_rate=2." in varied
    assert "no longer holds: the last is nearer the wave than the data are" in varied
    assert "the fit nears the wave" in stored
    assert "the fit nears the wave" not in varied


def test_papermill_fails_on_a_misspelt_name(tmp_path):
    process = papermill(tmp_path / "out.ipynb", "-p", "learning_rat", "0.2")
    assert process.returncode != 0
    assert "no parameter 'learning_rat'. Did you mean 'learning_rate'?" in process.stderr
    assert "seed, n_train, n_estimators, learning_rate, max_depth." in process.stderr


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("max_depth = 2.5", "max_depth=2.5 is not valid .* an integer from 1 to 8"),
        ("max_depth = 9", "max_depth=9 is not valid"),
        ("max_depth = True", "max_depth=True is not valid"),
        ("learning_rate = '1e-3'", "learning_rate='1e-3' is not valid .* a number above 0"),
        ("learning_rate = float('nan')", "learning_rate=nan is not valid"),
        ("seed = -1", "seed=-1 is not valid"),
        ("subsample = 0.5", "no parameter 'subsample'"),
    ],
)
def test_a_wrong_value_or_name_is_refused_with_its_cause_and_the_valid_names(given, cause):
    with pytest.raises(ValueError, match=f"{cause}.* are: seed, learning_rate, max_depth"):
        accept(DEFAULTS, f"# Parameters\n{given}")


def test_a_slip_in_the_cell_itself_is_refused_until_it_is_mended(capsys):
    slip = DEFAULTS.replace("max_depth", "max_dept")
    with pytest.raises(ValueError, match="no parameter 'max_dept'"):
        accept(DEFAULTS, slip)
    accept(slip, DEFAULTS)
    assert capsys.readouterr().out == ""


def test_values_are_checked_where_no_history_is_kept():
    with pytest.raises(ValueError, match="seed is not set"):
        accept_parameters({})
    with pytest.raises(ValueError, match=r"Give a number from 1\.1 to 9"):
        accept_parameters({"seed": 0, "weight": 1}, weight=between(1.1, 9))


def test_papermills_own_paths_are_no_parameters(capsys):
    accept(DEFAULTS, "# Parameters\nPAPERMILL_INPUT_PATH = 'in.ipynb'\nmax_depth = 8")
    assert capsys.readouterr().out.startswith("This run has max_depth=8.\n")
