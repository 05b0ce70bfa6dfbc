import pytest

from boostlib.notebook_tools.conventions import rerun_faults


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["model = 1", "print(model)", "model = 2"], "cell 4 sets 'model', which cell 2 shares"),
        (["x = 1", "x = x + 1"], "sets 'x'"),
        (["x = 1", "x += 1"], "sets 'x'"),
        (["x = 1", "print(x)", "for x in range(2):\n    pass"], "sets 'x'"),
        (["x = 1", "print(x)", "del x"], "sets 'x'"),
        (["x = 1\ndef f():\n    return x", "f()", "x = 2"], "sets 'x'"),
        (["x = 1\nf = lambda: x\ndef g():\n    return f()", "g()", "x = 2"], "sets 'x'"),
        (["x = [1]", "x[0] = 2"], "changes 'x'"),
        (["x = [1]", "x.append(2)"], "changes 'x'"),
        (["x = Model()", "x.tree.depth += 1"], "changes 'x'"),
        (["x = Model()", "y = x.fit(1)"], "changes 'x'"),
        (["x = Table()", "x.dropna(inplace=True)"], "changes 'x'"),
        (["rng = np.random.default_rng(seed)", "rng.normal()"], "a generator"),
        (
            ["rng = np.random.default_rng(seed)\ndef draw():\n    return rng.normal()", "draw()"],
            "a generator",
        ),
    ],
)
def test_each_way_to_change_another_cell_is_reported(make_notebook, cells, cause):
    (fault,) = rerun_faults(make_notebook(*cells))
    assert cause in fault


@pytest.mark.parametrize(
    "cells",
    [
        ["g = 1\nprint(g)", "g = 2\ng += 1\nprint(g)"],
        ["x = 1", "print(x)", "y = [x for x in range(2)]\ndef f(x):\n    x = 2\nclass A:\n    x = 3"],
        ["import numpy as np\nx = [1]", "y = np.append(x, 2)\ny[0] = 3"],
        ["rng = default_rng(1)\nrng.normal()", "rng = default_rng(2)\nrng.normal()"],
    ],
)
def test_a_cell_may_do_as_it_likes_with_its_own_names(make_notebook, cells):
    assert rerun_faults(make_notebook(*cells)) == []
