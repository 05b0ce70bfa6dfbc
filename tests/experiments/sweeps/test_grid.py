import pytest

from boostlib.cli import main
from boostlib.experiments.sweeps.grid import read_grid
from boostlib.resources import resource


@pytest.fixture
def points(tmp_path):
    def points(text):
        (tmp_path / "grid.toml").write_text(text, encoding="utf-8-sig")
        return read_grid(tmp_path / "grid.toml").experiments

    return points


def test_the_example_is_the_product_of_its_lists():
    found = read_grid(resource("notebooks/experiments/example.toml")).experiments
    pairs = sorted((point.settings["max_depth"], point.settings["learning_rate"]) for point in found)
    assert pairs == [(2, 0.1), (2, 0.3), (4, 0.1), (4, 0.3)]
    assert {(point.model, point.n_train, point.score_test) for point in found} == {("newton", 2000, False)}


def test_several_grids_add_up_and_each_distinct_point_is_repeated(points):
    found = points('repeats = 2\n[[grid]]\nmodel = ["gbdt"]\n[[grid]]\ngamma = [1e-1, 0.1]')
    assert [(p.model, p.settings, p.random_state) for p in found] == [
        *(("gbdt", {}, state) for state in (0, 1)),
        *(("newton", {"gamma": 0.1}, state) for state in (0, 1)),
    ]


def test_random_search_fills_its_ranges_and_more_samples_keep_the_first(points):
    ranges = "[random]\nmax_depth = {low = 2, high = 4}\ngamma = {low = 1e-4, high = 1.0, log = true}"
    found = points(f"samples = 200\n{ranges}")
    assert {repr(point.settings["max_depth"]) for point in found} == {"2", "3", "4"}
    gammas = sorted(point.settings["gamma"] for point in found)
    assert 1e-4 <= gammas[0] < gammas[80] < 1e-2 < gammas[120] < gammas[-1] <= 1
    assert points(f"samples = 5\n{ranges}") == found[:5] != points(f"samples = 5\nseed = 1\n{ranges}")


FAULTS = {
    "[grid]\nmax_dept = [2]": "'max_dept'. Did you mean 'max_depth'?",
    '[grid]\nmax_depth = [2, "4"]': "max_depth='4'",
    "[grid]\nmax_depth = 2": "must be a list",
    "[grid]\nmax_depth = []": "must be a list",
    "[grids]\nmax_depth = [2]": "Did you mean 'grid'?",
    "[grid\n": "line 1",
    '[fixed]\nmodel = "newtn"': "Did you mean 'newton'?",
    "[fixed]\nn_train = true": "n_train=True is not valid",
    "[fixed]\nn_train = 1000": "validation leaves 128 rows",
    '[fixed]\nscore_test = "false"': "score_test='false' is not valid",
    "[fixed]\nvalidation = 0\nscore_test = true": "ranks on validation",
    "[fixed]\nrepeats = 3": "top of the file",
    "[fixed]\ngamma = 1\n[grid]\ngamma = [2]": "gamma is set in more than one",
    '[grid]\ntarget = ["a", "b"]': "belongs in [fixed]",
    "[random]\ngamma = {low = 0.0, high = 1.0, log = true}": "0 < low",
    'rank_by = "test_error"': "Unknown rank_by",
    'rank_by = "rmse"': "no metric for classification",
    "folds = 1": "folds=1 is not valid",
    "folds = 500": "can be cut into only 160",
    'folds = 160\nrank_by = "auc"': "cannot be ranked by auc",
    "[grid]\nfold = [0, 1]": "Put folds = 5",
    "[fixed]\nmax_seconds = 0": "max_seconds=0 is not valid",
    '[fixed]\nmodel = "auto"\nmax_seconds = 1': "Give it time_limit",
    '[fixed]\nmodel = "catboost"\ndept = 2': "Did you mean 'depth'?",
    "[search]\nmax_depth = [1, 2]": "needs a budget",
    "budget = {points = 5}": "needs a [search]",
    "budget = {trials = 5}\n[search]\nmax_depth = [1, 2]": "Unknown kind of budget",
    "budget = {seconds = -1}\n[search]\nmax_depth = [1, 2]": "seconds=-1 is not valid for a budget",
    "folds = 5\nbudget = {points = 4}\n[search]\nmax_depth = [1, 2]": "takes 5 points",
    "budget = {points = 5}\n[search]\nmax_depth = [1]": "needs a range",
    "budget = {points = 5}\n[search]\nsubsample = {low = 0.5, high = 2.0}": "subsample=2.0",
    "budget = {points = 5}\n[search]\nrandom_state = [1, 2]": "easiest rows",
    "[datasets]\ndata = 'a.csv'": "a section of its own",
    "[datasets.a]\ntaget = 'y'": "Did you mean 'target'?",
    "[datasets.a]\ntarget = 'y'": "takes no --data",
    "repeats = 0": "repeats=0 is not valid",
    "[grid]\n" + "".join(f"x{i} = [0, 1]\n" for i in range(60)): "the limit is 10,000",
    "#" * 1_000_001: "limit of 1,000,000 bytes",
}


@pytest.mark.parametrize(("text", "cause"), FAULTS.items(), ids=FAULTS.values())
def test_a_faulty_grid_is_refused_before_anything_runs(text, cause, table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "grid.toml").write_text(text)
    assert main(["sweep", "grid.toml", "--data", str(table), "--target", "kind"]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "results").exists()
