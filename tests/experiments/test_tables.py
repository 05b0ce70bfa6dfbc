"""Every model learns from a table's own columns, whatever their types and names."""

import numpy as np
import pandas as pd
import pytest

from boostlib.cli import main
from boostlib.datasets import load_dataset
from boostlib.experiments import read_records
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.sweeps.grid import read_grid
from boostlib.experiments.training import train

NAMES = ['a "b" [c]: <d>', "at", "day", "new"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    random = np.random.default_rng(0)
    moments = pd.Timestamp(2021, 1, 1) + pd.to_timedelta(random.integers(0, 500_000, 400), "min")
    towns, new = (
        random.choice(["Aue", "Bonn", "Köln", "Ulm", ""], 400),
        random.choice(["true", "false", ""], 400),
    )
    frame = pd.DataFrame(
        dict(zip(NAMES, [towns, moments.time, moments.strftime("%d.%m.%Y"), new], strict=True))
    )
    steps = [np.isin(towns, ["Aue", "Köln"]), moments.hour > 11, moments.month > 6, new == "true"]
    path = tmp_path_factory.mktemp("data") / "t.csv"
    frame.assign(y=10 * np.sum(steps, axis=0)).to_csv(path, index=False, encoding="cp1252")
    return path


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        *[(name, {}) for name in ("gbdt", "xgboost", "catboost", "forest")],
        ("newton", {"early_stopping_rounds": 5}),
        ("lightgbm", {"min_child_samples": 5}),
        ("xgboost", {"tree_method": "exact"}),
    ],
)
def test_each_column_gets_its_share_of_the_importance(path, model, settings):
    dataset = load_dataset(path, "y", "regression", encoding="cp1252")
    record = train(Experiment(model, settings | {"n_estimators": 40}, score_test=True), dataset)
    assert record["data"]["features"] == NAMES
    assert record["metrics"]["test_rmse"] < 4  # without any one column it would be 4.7 or more
    assert record["importances"] == pytest.approx([0.25] * 4, abs=0.1)


@pytest.mark.parametrize("command", [["run", "--quick"], ["sweep", "g.toml"]], ids=["run", "sweep"])
def test_the_options_for_the_file_reach_the_notebook(path, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "g.toml").write_text("[fixed]\nn_estimators = 2\n")
    options = ["--target", "y", "--task", "regression", "--encoding", "cp1252", "--missing", "Ulm"]
    assert main([*command, "--data", str(path), *options]) == 0
    expected = load_dataset(path, "y", "regression", encoding="cp1252", missing=["Ulm"]).checksum
    folder = next(tmp_path.glob("results/sweeps/g" if "sweep" in command else "results/t-*"))
    assert {record["data"]["checksum"] for record in read_records(folder)} == {expected}


def test_a_grid_takes_the_options_for_the_file(tmp_path):
    (tmp_path / "g.toml").write_text('[fixed]\nencoding = "cp1252"\nheader = false\nmissing = ["x"]\n')
    assert read_grid(tmp_path / "g.toml").datasets[""] == {
        "encoding": "cp1252",
        "header": False,
        "missing": ["x"],
    }


def test_a_stray_word_in_the_target_gets_no_remedy_that_is_for_features(tmp_path):
    (tmp_path / "rain.csv").write_text(
        "x,rain\n" + "".join(f"{i % 7},{i / 4}\n" for i in range(40)) + "3,T\n"
    )
    with pytest.raises(ValueError, match=r"has 'T'.*--missing.*, or use --text if each value is a class\.$"):
        load_dataset(tmp_path / "rain.csv", "rain")


def test_the_command_takes_a_samples_name_as_it_is(tmp_path, capsys):
    assert main(["run", "--data", "sample:adlut", "--output", str(tmp_path)]) == 2
    assert "adult" in capsys.readouterr().err
