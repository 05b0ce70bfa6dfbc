import base64
import io

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from nbformat.v4 import new_code_cell, new_notebook, new_output

from boostlib.notebook_tools.page import as_page


def page_of(data, **metadata):
    cell = new_code_cell("hidden()", outputs=[new_output("display_data", data)], metadata=metadata)
    return BeautifulSoup(as_page(new_notebook(cells=[cell]), "<a> & b"), "html.parser")


def test_each_row_names_its_own_cells_where_pandas_merges_them():
    frame = pd.DataFrame(
        [[1, 2, 3], [4, 5, 6]],
        pd.MultiIndex.from_tuples([("p", "q"), ("p", "r")], names=["A", "B"]),
        pd.MultiIndex.from_tuples([("x", "low"), ("x", "high"), ('"><b>', "low")]),
    )
    page = page_of({"text/html": frame._repr_html_()})
    cells = [(cell["data-heading"], cell.text) for cell in page.select("tbody tr:last-child > *")]
    assert cells == [("A", "p"), ("B", "r"), ("x low", "4"), ("x high", "5"), ('"><b> low', "6")]
    assert not page.select("b, tbody [rowspan]")


@pytest.mark.parametrize("dpi", [50, 200])
def test_a_figure_keeps_its_description_and_the_width_at_which_it_was_drawn(dpi):
    Figure(figsize=(3.5, 1), dpi=dpi).savefig(file := io.BytesIO())
    page = page_of({"image/png": base64.b64encode(file.getvalue()).decode()}, alt='The "bars"')
    assert (page.img["alt"], page.img["style"]) == ('The "bars"', "--inches: 3.50")


def test_the_page_has_no_code_and_no_script():
    page = page_of({"text/plain": "shown"})
    assert (page.title.text, page.main.text.strip()) == ("<a> & b", "shown")
    assert not page.select("script, link")
