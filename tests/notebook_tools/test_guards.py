import numpy as np
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from boostlib.notebook_tools.conventions import faults


def faults_of(source="x = 1", **cell):
    return faults(new_notebook(cells=[new_code_cell(source, **{"execution_count": 1, **cell})]))


def showing(value):
    return {"outputs": [new_output("display_data", {"text/plain": repr(value)})]}


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ({"execution_count": None}, "not executed"),
        ({"execution_count": 5}, "in order"),
        ({"metadata": {"tags": ["nbval-skip"]}}, "exempted"),
        ({"metadata": {"tags": ["nbval-ignore-output"]}}, "exempted"),
        ({"metadata": {"tags": ["raises-exception"]}}, "exempted"),
        ({"source": "# NBVAL_IGNORE_OUTPUT\nx"}, "exempts"),
        ({"source": "x = 1\n!false"}, "shell command"),
        ({"source": "%%capture\nx"}, "magic"),
        ({"source": "plt.plot(x);\n"}, "semicolon"),
        ({"outputs": [new_output("stream", name="stderr", text="careful")]}, "warning"),
        ({"outputs": [new_output("error", ename="KeyError", evalue="", traceback=[])]}, "KeyError"),
        ({"outputs": [new_output("display_data", {"image/svg+xml": "<svg/>"})]}, "SVG"),
        (showing(np.zeros(2000)), "truncated"),
        (showing(np.zeros((2000, 2))), "truncated"),
        (showing(pd.DataFrame({"a": range(100)})), "truncated"),
        (showing(pd.Series(range(100))), "truncated"),
    ],
)
def test_each_escape_from_nbval_is_reported(cell, cause):
    (fault,) = faults_of(**cell)
    assert cause in fault


def test_ordinary_cells_are_not_reported():
    assert faults_of("ok = (\n    a\n    != b\n    % n\n)  # so; on", **showing(np.arange(50))) == []


def test_a_notebook_without_code_is_reported():
    assert faults(new_notebook()) == ["The notebook has no code to check."]
