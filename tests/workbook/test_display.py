import matplotlib.pyplot as plt
import numba
import pytest

from boostlib.files import write_atomically
from boostlib.notebook_tools.execution import NotebookError
from boostlib.resources import resource
from boostlib.workbook import FAMILIES, bars, curves, display, number, panels, show


@pytest.mark.parametrize(
    ("definition", "file", "opening"),
    [
        (write_atomically, "boostlib/files.py", "def write_atomically("),
        (numba.njit(number), "boostlib/workbook/display.py", "@documented()\ndef number("),
        (NotebookError, "boostlib/notebook_tools/execution.py", "class NotebookError("),
        (NotebookError.__init__, "boostlib/notebook_tools/execution.py", "def __init__("),
        (property(number), "boostlib/workbook/display.py", "@documented()\ndef number("),
    ],
)
def test_show_displays_the_lines_of_the_shipped_file(monkeypatch, definition, file, opening):
    shown = []
    monkeypatch.setattr(display, "display", lambda forms, raw: shown.append(forms["text/markdown"]))
    show(definition)
    caption, code = shown[0].removesuffix("```").split("\n\n```python\n")
    assert caption == f"From `{file}`:"
    assert code.startswith(opening)
    assert " ".join(code.split()) in " ".join(resource(file).read_text(encoding="utf-8").split())


def test_show_refuses_a_copy_that_is_not_shipped():
    with pytest.raises(ValueError, match="boostlib's own source"):
        show(lambda: None)


def test_families_differ_in_colour_and_in_greyscale():
    for feature in ("color", "linestyle"):
        assert len({style[feature] for style in FAMILIES.values()}) == len(FAMILIES)


def test_a_family_keeps_its_colour_and_lends_it_to_nobody():
    left, right = panels(2)
    curves([1, 2], {"other": [1, 2], "AdaBoost": [2, 1]}, xlabel="round", ylabel="loss", ax=left)
    bars({"AdaBoost": 2.0}, xlabel="loss", ax=right)
    plt.close()
    other, adaboost = (line.get_color() for line in left.lines)
    assert adaboost == FAMILIES["AdaBoost"]["color"]
    assert right.patches[0].get_facecolor() == plt.matplotlib.colors.to_rgba(adaboost)
    assert other not in {style["color"] for style in FAMILIES.values()}
