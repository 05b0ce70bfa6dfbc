"""Sweeps with folds, several data sets or a search, and what their reports conclude."""

import runpy
import shutil
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from boostlib import NewtonBoostClassifier, load_model
from boostlib.cli import main
from boostlib.datasets import load_dataset
from boostlib.experiments import load_records, read_records
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.models import PEERS
from boostlib.experiments.records import labels_and_predictions
from boostlib.experiments.sweeps import figures as sweep_figures
from boostlib.experiments.sweeps import ranking, report
from boostlib.experiments.sweeps.search import Range, Repetition, Search, Trial
from boostlib.experiments.training import train
from boostlib.resources import resource

KINDS = '[fixed]\ndata = "t.csv"\ntarget = "kind"\nn_estimators = 5\n'
SEARCH = f"{KINDS}[search]\nmax_depth = [1, 2]\nlearning_rate = {{ low = 0.01, high = 1.0, log = true }}\n"


@pytest.fixture(autouse=True)
def _beside_a_table(tmp_path, monkeypatch, table):
    monkeypatch.chdir(tmp_path)
    shutil.copy(table, "t.csv")


def grid(text):
    Path("grid.toml").write_text(text)
    return "grid.toml"


def parts(dataset, **settings):
    return [point.parts(dataset) for point in Repetition(folds=4).of(settings)]


def test_folds_score_each_row_once_and_share_the_classes_evenly():
    dataset = load_dataset("t.csv", "kind")
    found = parts(dataset)
    assert sorted(np.concatenate([scored for _, scored, _ in found])) == list(range(160))
    assert all(sorted([*own, *scored]) == list(range(160)) for own, scored, _ in found)
    assert np.ptp([np.bincount(dataset.positions()[scored]) for _, scored, _ in found], axis=0).max() <= 1


@pytest.mark.parametrize("option", ["group", "time"])
def test_training_stopping_and_scoring_share_no_group_and_follow_in_time(option):
    frame = pd.read_csv("t.csv").assign(visit=np.arange(200) // 4)
    frame.to_csv("t.csv", index=False)
    dataset = load_dataset("t.csv", "price", **{option: "visit"})
    visits = frame.set_index(frame.a.round(9)).visit[dataset.X.a.round(9)].to_numpy()
    for own, scored, watched in parts(dataset, early_stopping_rounds=3):
        own, watched, scored = (set(visits[rows]) for rows in (own, watched, scored))
        assert own.isdisjoint(watched | scored)
        assert watched.isdisjoint(scored)
        assert (max(own) < min(watched) and max(watched) < min(scored)) == (option == "time")


def test_a_cross_validated_ranking_by_auc_agrees_with_a_plain_loop(quickly):
    text = f'folds = 5\nrank_by = "auc"\n{KINDS}[grid]\ngamma = [0, 0.01, 1000]'
    table, dataset = pd.read_csv(quickly(grid(text)) / "ranking.csv"), load_dataset("t.csv", "kind")
    assert table.validation_auc.is_monotonic_decreasing
    assert list(table.runs) == [5, 5, 5]
    assert list(table.like_best) == ["best", "yes", "no"]
    X, y = dataset.X, dataset.positions()
    for row in table.itertuples():
        model, scores = NewtonBoostClassifier(n_estimators=5, gamma=row.gamma, random_state=0), []
        for own, scored in (point.split(dataset) for point in Repetition(folds=5).of({})):
            p = model.fit(X.iloc[own], y[own]).predict_proba(X.iloc[scored])
            scores.append(roc_auc_score(y[scored], p, multi_class="ovr", average="weighted"))
        assert (row.validation_auc, row.sd) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))


def made_up(score, data="a", fold=0, **settings):
    return {
        "parameters": Experiment(settings=settings, folds=3, fold=fold).parameters,
        "data": {"name": data, "task": "regression", "checksum": data},
        "metrics": {"validation_rmse": score},
        "cost": {"fit_seconds": 1, "trees": 1, "leaves": 1},
        "software": {"code": ""},
    }


def test_a_setting_that_missed_the_hard_fold_does_not_win():
    whole = [made_up(score, fold=k, gamma=0) for k, score in enumerate([1, 1, 9])]
    lucky = [made_up(2, fold=k, gamma=1) for k in range(2)]
    assert list(ranking.ranking(lucky + whole, "rmse").gamma) == [0, 1]


def test_mean_ranks_are_not_swayed_by_one_large_scale_and_a_failure_ranks_last():
    records = [
        made_up(1 + (1 + k) * gamma / 50, f"d{k}", gamma=gamma) for k in range(8) for gamma in (0, 1, 2)
    ]
    records += [made_up(9000, "huge", gamma=0), made_up(8900, "huge", gamma=1)]
    table = ranking.Overall(ranking.by_data(records, {"regression": "rmse"})).table
    assert list(table.gamma) == [0, 1, 2]
    assert list(table.mean_rank) == pytest.approx([10 / 9, 17 / 9, 3])
    assert list(table.like_best) == ["best", "no", "no"]


def test_the_influence_of_a_parameter_is_its_mean_effect():
    records = [
        made_up(3 * a + (b == "x"), a=a, b=b, c=c)
        for a in (0, 1)
        for b in ("x", [1, 2])
        for c in (0.1, 0.2, 0.3)
    ]
    table = sweep_figures.influences(ranking.DataResults("a", records, "rmse")).loc["newton", "influence"]
    assert table.to_dict() == pytest.approx({"a": 1.5, "b": 0.5, "c": 0}, abs=1e-6)


@pytest.mark.parametrize("model", ["gbdt", "newton", "vector", "xgboost", "lightgbm", "catboost", "forest"])
def test_the_winners_code_builds_the_model_that_was_scored(model, table):
    options = {"data": str(table), "target": "kind"}
    dataset, settings = load_dataset(**options), {"n_estimators": 300, "max_depth": 2}
    record = train(Experiment(model, settings, validation=0, score_test=True, max_seconds=0.02), dataset)
    Path("winner.py").write_text(report.winner_script([record], options))
    runpy.run_path("winner.py")
    saved = joblib.load("model.pkl") if model in PEERS else load_model("model.json")
    rows = pd.read_csv(table).iloc[dataset.X_test.index - 2, ::-1]  # as pandas reads them, in another order
    y, some = labels_and_predictions(record)[0], (rows.town != "$a_$").to_numpy()
    p = np.empty(40)
    for part in (some, ~some):  # neither has all the categories
        p[part] = saved.predict_proba(rows[part])[np.arange(part.sum()), y[part]]
    assert -np.log(p.clip(min=1e-15)).mean() == pytest.approx(record["metrics"]["test_log_loss"], rel=1e-5)


def test_the_winners_script_moves_with_its_project_and_keeps_the_users_names(quickly):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"RowId": range(90), "Zinc": random.normal(size=90), "Ash": ["Low", "HIGH"] * 45})
    Path("old").mkdir()
    frame.assign(Yield=frame.Zinc + (frame.Ash == "Low")).to_csv("old/soil.csv", index=False)
    Path("old/g.toml").write_text('[fixed]\ndata = "soil.csv"\ntarget = "yield"\nn_estimators = 30\n')
    quickly("old/g.toml", "--output", "old/results")
    Path("old").rename("new")
    folder = Path("new/results/sweeps/g")
    for _ in range(2):
        runpy.run_path(str(folder / "winner.py"))
    model, rows = load_model(folder / "model.json"), pd.read_csv("new/soil.csv")
    assert list(model.feature_names_in_) == ["Zinc", "Ash"]
    assert model.score(rows, rows.Yield) > 0.95
    assert (folder / "superseded/1/model.json").exists()
    assert len(read_records(folder)) == 1


def test_a_search_finds_a_narrow_minimum_that_as_many_blind_draws_miss():
    search = Search({}, {"x": Range(1e-4, 1.0, log=True), "y": Range(0.0, 1.0), "z": [[1], "good", 3]})

    def loss(own):
        return abs(np.log10(own["x"]) + 3) + 4 * abs(own["y"] - 0.7) + (own["z"] != "good")

    trials, blind = [], []
    for _ in range(40):
        trials.append(Trial(setting := search.propose(trials), loss(setting)))
        blind.append(search.propose([], blind))
    assert np.mean([trial.loss for trial in trials[-15:]]) < np.mean([loss(own) for own in blind]) / 2


def test_a_search_keeps_to_its_budget_and_a_larger_one_goes_on(quickly, trained):
    folder = quickly(grid(f"folds = 2\nbudget = {{ points = 7 }}\n{SEARCH}"))
    assert len(trained) == len(load_records(folder)) == 6
    next(folder.glob("points/*.json")).unlink()  # as if it was killed between two folds
    quickly(grid(f"folds = 2\nbudget = {{ seconds = 9.5 }}\n{SEARCH}"))  # a point counts a second here
    assert len(trained) == 11
    assert list(pd.read_csv(folder / "ranking.csv").runs) == [2] * 5


def test_a_search_ends_when_nothing_is_left_to_try(quickly, trained):
    quickly(grid(f"budget = {{ seconds = 1e6 }}\n{KINDS}[search]\nmax_depth = {{ low = 1, high = 3 }}"))
    assert len(trained) == len(set(trained)) == 3


def test_a_search_goes_on_past_points_that_fail_but_not_if_all_do(quickly, trained):
    folder = quickly(
        grid(f'budget = {{ points = 10 }}\n{SEARCH}eval_metric = ["rmse", "mlogloss"]'), status=1
    )
    assert 0 < len(load_records(folder)) < len(trained) == 10
    assert main(["sweep", grid(f'budget = {{ seconds = 1e6 }}\n{SEARCH}eval_metric = ["rmse"]')]) == 1
    assert len(trained) < 30


def test_a_killed_search_over_two_data_sets_loses_no_point_and_reports_on_both(start, capsys):
    text = """budget = { points = 2 }
rank_by = ["auc", "mae"]
datasets = { "<b>kinds</b>" = { target = "kind" }, "=prices" = { target = "price" } }
fixed = { data = "t.csv", n_estimators = 3 }
grid = { model = ["gbdt", "lightgbm"] }
search = { learning_rate = { low = 0.01, high = 1.0 } }
"""
    process, folder = start("sweep", grid(text), "--jobs", 1), Path("results/sweeps/grid")
    while len(list(folder.glob("points/*.json"))) < 2:
        assert process.poll() is None
        time.sleep(0.02)
    process.kill()
    process.wait()
    before = {path: path.stat().st_mtime_ns for path in folder.glob("points/*.json")}
    assert 2 <= len(before) < 8
    assert main(["sweep", "grid.toml"]) == 0
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert len(read_records(folder)) == 8

    frame = load_records(folder)
    best = frame[frame.data == "=prices"].groupby("model").validation_mae.min()
    assert (
        pd.read_csv(folder / "mean_ranks.csv", index_col="model")["on =prices"].to_dict()
        == best.rank().to_dict()
    )
    assert set(pd.read_csv(folder / "ranking.csv").data) == {"<b>kinds</b>", "'=prices"}
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert '<img alt="The validation curves of the best settings' in page
    assert "<td>NaN</td>" not in page
    assert "<b>kinds" not in page
    assert page.count("model.fit(") == 2


def test_a_template_from_before_folds_is_refused_only_if_they_are_wanted(quickly, capsys):
    lines = resource("notebooks/experiments/template.ipynb").read_text(encoding="utf-8").splitlines()
    Path("old.ipynb").write_text(
        "\n".join(line for line in lines if not line.strip().startswith(('"fold', '"max_sec')))
    )
    quickly(grid(KINDS), "--template", "old.ipynb")
    assert main(["sweep", grid(f"folds = 2\n{KINDS}"), "--template", "old.ipynb"]) == 2
    assert "no parameter 'folds'" in capsys.readouterr().err
