"""One's own models, losses, metrics and notebooks in a sweep, and the folder that a colleague runs again."""

import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import nbformat
import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from boostlib import load_model
from boostlib.cli import main
from boostlib.datasets import load_dataset
from boostlib.experiments import load_records, read_records
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.sweeps import sweep
from boostlib.experiments.sweeps.grid import read_grid
from boostlib.experiments.training import check, fit_and_score
from boostlib.resources import resource

FOLDER = Path("results/sweeps/grid")
FOCAL = 'objective = "focal:Focal"\nn_estimators = 3\n'
MINE = """
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from parts.numbers import SHIFT

class Constant(RegressorMixin, BaseEstimator):
    def __init__(self, value=0.0):
        self.value = value
    def fit(self, X, y):
        return self
    def predict(self, X):
        return [self.value + SHIFT] * len(X)

ridge = make_pipeline(SimpleImputer(), Ridge())

class Mean:
    higher_is_better = True
    def __init__(self, factor=1):
        self.factor = factor
    def __call__(self, y, predicted):
        return self.factor * predicted.mean()

def undirected(y, predicted):
    return 0.0
"""


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch, table):
    """The grid and the modules are in a folder that is not the working one."""
    monkeypatch.chdir(tmp_path)
    Path("study/parts").mkdir(parents=True)
    shutil.copy(table, "study/t.csv")
    shutil.copy(resource("notebooks/experiments/focal.py"), "study")
    Path("study/mine.py").write_text(MINE)
    Path("study/parts/numbers.py").write_text("SHIFT = 1\n")
    Path("study/broken.py").write_text("import no_such_package\n")


def grid(text, target="price", top=""):
    Path("study/grid.toml").write_text(f'{top}\n[fixed]\ndata = "t.csv"\ntarget = "{target}"\n{text}')
    return "study/grid.toml"


def test_an_own_metric_ranks_and_an_edit_to_an_imported_module_makes_its_points_stale(quickly, trained):
    blocks = '[[grid]]\nmodel = ["mine:Constant"]\nvalue = [10, 20]'
    path = grid(f"metrics__factor = 2\n{blocks}", top='rank_by = "mine:Mean"')
    for shift, runs in ((1, 2), (2, 4), (1, 4)):
        Path("study/parts/numbers.py").write_text(f"SHIFT = {shift}\n")
        table = pd.read_csv(quickly(path) / "ranking.csv")
        assert list(table["validation_mine:Mean"]) == [2 * (20 + shift), 2 * (10 + shift)]
        assert len(trained) == runs


def test_an_edit_leaves_the_points_that_do_not_use_the_module(quickly, trained):
    path = grid('[[grid]]\nmodel = ["mine:Constant"]\n[[grid]]\nn_estimators = [2]')
    quickly(path)
    Path("study/mine.py").write_text(MINE + "# edited")
    quickly(path)
    assert [key.partition("-")[0] for key in trained] == ["Constant", "newton", "Constant"]


def test_a_pipeline_takes_nested_parameters_and_its_winner_runs_without_the_project(quickly):
    quickly(grid('model = "mine:ridge"\nridge__alpha = 30.0\nscore_test = true\ndrop = ["town", "kind"]'))
    data = load_dataset("study/t.csv", "price", drop=["town", "kind"])
    train, held_out = Experiment().split(data)
    model = make_pipeline(SimpleImputer(), Ridge(alpha=30.0))
    predicted = model.fit(data.X.iloc[train], data.y[train]).predict(data.X.iloc[held_out])
    assert load_records(FOLDER).validation_mae[0] == pytest.approx(
        np.abs(predicted - data.y[held_out]).mean()
    )
    Path("study/mine.py").unlink()
    subprocess.run([sys.executable, FOLDER / "winner.py"], check=True)
    assert joblib.load(FOLDER / "model.pkl")[-1][-1].coef_ == pytest.approx(
        model.fit(data.X, data.y)[-1].coef_
    )


def test_a_search_tunes_an_own_loss_and_the_winner_takes_its_training_file(quickly, trained):
    optuna = pytest.importorskip("optuna")
    path = grid(FOCAL + "[search]\nobjective__gamma = [1, 0.5, 1.0]", "kind", "budget = { points = 9 }")
    quickly(path)
    quickly(path)
    records = read_records(FOLDER)
    assert sorted(repr(r["parameters"]["settings"]["objective__gamma"]) for r in records) == [
        "0.5",
        "1",
        "1.0",
    ]
    assert len(trained) == 3
    assert len({record["fingerprint"] for record in records}) == 2
    assert {record["search"]["optuna"] for record in records} == {optuna.__version__}
    subprocess.run([sys.executable, FOLDER / "winner.py"], check=True)
    frame = pd.read_csv("study/t.csv")
    assert (load_model(FOLDER / "model.json").predict(frame) == frame.kind).mean() > 0.7


FAULTS = [
    ('model = "mine:Konstant"', "Did you mean 'Constant'?"),
    ('model = "mien:Constant"', "No module named 'mien'"),
    ('model = "broken:Model"', "No module named 'no_such_package'"),
    ('model = "mine:Constant"\nvalu = 1', "Did you mean 'value'?"),
    ('model = "mine:ridge"\nridge__alfa = 1', "Did you mean 'ridge__alpha'?"),
    ('model = "mine:ridge"\nridge__alpha = -1', "'alpha' parameter of Ridge"),
    ('model = "mine:Mean"', "not a scikit-learn estimator"),
    ('model = "focal:linear"', "not a regressor"),
    ('model = "sklearn.linear_model:Ridge"', "NaN"),
    ('model = "mine:Constant"\nmax_seconds = 1', "takes no max_seconds"),
    (FOCAL + "objective__gama = 1", "Did you mean 'gamma'?"),
    (FOCAL, "refuses the settings"),
    ('metrics = "mine:undirected"', "which way is better"),
    ('metrics = "mine:Mean"\nmetrics__facter = 2', "Did you mean 'factor'?"),
    ('metrics = "mine:Mean"\nmetrics__factor = "x"', "The metric mine:Mean failed"),
    ('model = "lightgbm"\nmax_depth = 0', "set num_leaves"),
    ('model = "catboost"\nmin_child_samples = 5', "ignores min_child_samples"),
]


@pytest.mark.parametrize(("text", "cause"), FAULTS)
def test_a_fault_is_refused_before_anything_runs(text, cause, capsys):
    assert main(["sweep", grid(text)]) == 2
    assert cause in capsys.readouterr().err
    assert not Path("results").exists()


def test_a_classifier_without_probabilities_is_ranked_only_by_its_labels(quickly, capsys):
    text = 'model = "sklearn.linear_model:RidgeClassifier"\ndrop = ["b", "town"]'
    assert main(["sweep", grid(text, "kind", 'rank_by = "auc"')]) == 2
    assert "no predict_proba" in capsys.readouterr().err
    assert load_records(quickly(grid(text, "kind"))).validation_error[0] < 0.5


def test_lightgbm_samples_rows_and_grows_to_the_given_depth():
    pytest.importorskip("lightgbm")
    data = load_dataset("study/t.csv", "price")

    def fitted(**settings):
        experiment = Experiment("lightgbm", {"n_estimators": 1, "min_child_samples": 1} | settings)
        check(experiment, data)
        return fit_and_score(experiment, data).model.booster_.dump_model()["tree_info"][0]

    assert fitted(max_depth=10)["num_leaves"] > 31
    assert fitted(max_depth=10, num_leaves=5)["num_leaves"] == 5
    assert 44 < fitted(subsample=0.5)["tree_structure"]["internal_count"] < 84  # of 128 rows


def test_a_colleague_verifies_and_reruns_the_folder_alone(quickly, capsys, table):
    quickly(grid(FOCAL + "[grid]\nobjective__gamma = [0.0, 2.0]", "kind"))
    shutil.move(FOLDER, "sent")
    shutil.rmtree("study")
    assert main(["verify", "sent"]) == 2
    assert "needs t.csv" in capsys.readouterr().err
    assert main(["verify", "sent", "--data", str(table)]) == 0
    pd.read_csv(table)[1:].to_csv("sent/t.csv", index=False)
    assert main(["sweep", "sent"]) == 2
    assert "does not hold the rows" in capsys.readouterr().err
    shutil.copy(table, "sent/t.csv")
    theirs, ours = (pd.read_csv(folder / "ranking.csv") for folder in (quickly("sent"), Path("sent")))
    assert list(theirs.validation_log_loss) == list(ours.validation_log_loss)

    module = Path("sent/inputs/focal.py")
    module.write_text(module.read_text().replace("weight * 2 *", "weight * 3 *"))
    min(Path("sent/points").glob("*.json")).unlink()
    assert main(["verify", "sent"]) == 1
    printed = capsys.readouterr().out
    assert "made with another focal.py" in printed
    assert "no record" in printed


def test_own_modules_travel_to_a_cluster_with_those_of_the_template():
    distributed = pytest.importorskip("distributed")
    template = nbformat.read(resource("notebooks/experiments/template.ipynb"), 4)
    template.cells.append(nbformat.v4.new_code_cell("%precision 3\nimport note"))
    nbformat.write(template, "study/mine.ipynb")
    path = Path(grid('model = "mine:Constant"\nmetrics = "mine:Mean"'))
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        for word in ("first", "other"):
            Path("study/note.py").write_text(f"print('{word}', 'version')")
            done = sweep.run_sweep(
                read_grid(path), FOLDER, None, cluster.scheduler_address, Path("study/mine.ipynb")
            )
            assert [record["metrics"]["validation_mine:Mean"] for record in done.records] == [1]
            assert [f"{word} version" in copy.read_text() for copy in FOLDER.glob("points/*.ipynb")] == [True]


def test_a_template_is_refused_if_its_module_could_change_unseen(capsys):
    template = nbformat.read(resource("notebooks/experiments/template.ipynb"), 4)
    source = "import os, sys\nsys.path.append(os.environ['HOME'])\nimport far_away"
    template.cells.append(nbformat.v4.new_code_cell(source))
    nbformat.write(template, "mine.ipynb")
    assert main(["sweep", grid(""), "--template", "mine.ipynb"]) == 2
    assert "imports far_away, which the sweep cannot find" in capsys.readouterr().err


def test_a_notebook_without_a_record_runs_once_for_each_setting_and_resumes(capsys):
    cells = [
        nbformat.v4.new_code_cell("seed = 0\nrate = 1", metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell("print('result', seed / rate)"),
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), "chapter.ipynb")
    command = ["sweep", "grid.toml", "--template", "chapter.ipynb"]
    for text, cause in (("[grid]\nrat = [1]", "Did you mean 'rate'?"), ("folds = 3", "writes a record")):
        Path("grid.toml").write_text(text)
        assert main(command) == 2
        assert cause in capsys.readouterr().err
    assert not FOLDER.exists()

    Path("grid.toml").write_text("[fixed]\nseed = 6\n[grid]\nrate = [2, 0]")
    assert main(command) == 1
    assert "ZeroDivisionError" in capsys.readouterr().err
    good, bad = pd.read_csv(FOLDER / "points.csv").notebook
    assert "result 3.0" in (FOLDER / good).read_text()
    assert bad.startswith("failed/")
    Path("grid.toml").write_text("[fixed]\nseed = 6\n[grid]\nrate = [2]")
    assert main(command) == 0
    assert "1 are finished already" in capsys.readouterr().err
