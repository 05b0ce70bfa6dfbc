"""What a chapter's cells compute for the reader does reach the reader."""

import ast

import pytest

from boostlib.notebook_tools.chapters import find_chapters, read_notebook
from boostlib.resources import resource
from boostlib.workbook import sliders

CHAPTERS = find_chapters(resource("notebooks"))
SLIDERS = [
    name for name, value in vars(sliders).items() if getattr(value, "__module__", "") == sliders.__name__
]
ONLY_FOR_SHOW = {"DataFrame", "Markdown", "rename_axis", "round", "to_frame", *SLIDERS}


def is_only_for_show(statement):
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name))):
            return name in ONLY_FOR_SHOW
    return isinstance(statement, ast.Expr)


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
def test_no_table_or_slider_is_lost_above_a_cells_last_line(path):
    cells = [ast.parse(cell.source).body for cell in read_notebook(path).cells if cell.cell_type == "code"]
    assert [ast.unparse(line) for cell in cells for line in cell[:-1] if is_only_for_show(line)] == []
