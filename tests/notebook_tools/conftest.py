import pytest
from nbformat.v4 import new_code_cell, new_notebook


@pytest.fixture
def make_notebook():
    """Build a notebook from cells, or from the source of code cells, after a parameters cell."""

    def make(*cells):
        parameters = new_code_cell("seed = 0", metadata={"tags": ["parameters"]})
        return new_notebook(
            cells=[parameters, *(new_code_cell(c) if isinstance(c, str) else c for c in cells)]
        )

    return make
