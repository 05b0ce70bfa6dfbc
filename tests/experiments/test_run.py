import signal
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

from boostlib.cli import main
from boostlib.datasets import load_dataset, load_mnist
from boostlib.experiments import comparison, load_records
from boostlib.resources import resource


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(capsys, *arguments):
    """Return the terminal's text and the folder that its last line names."""
    assert main(["run", "--threads", "1", *map(str, arguments)]) == 0
    printed = capsys.readouterr()
    return printed, Path(printed.out.splitlines()[-1]).parent


def figure_count(folder):
    cells = nbformat.read(folder / "comparison.ipynb", 4).cells
    return sum("image/png" in output.get("data", {}) for cell in cells for output in cell.get("outputs", []))


def test_kaggles_files_give_a_comparison_and_a_valid_submission(capsys):
    X, y, X_test, y_test = load_mnist()
    Path("digits").mkdir()
    pd.DataFrame(X[:400]).add_prefix("pixel").assign(label=y[:400]).to_csv("digits/train.csv", index=False)
    pd.DataFrame(X_test[:100]).add_prefix("pixel").to_csv("digits/test.csv", index=False)
    printed, folder = run(capsys, "--quick", "--data", "digits")

    records = load_records(folder)
    assert sorted(records.model) == ["adaboost", "gbdt", "newton", "vector"]
    assert all(f"{error:.2%}" in printed.out for error in records.test_error)
    assert "trained on 360 rows, tested on 40" in printed.out
    assert "GBDTClassifier: 100%" in printed.err
    assert figure_count(folder) == 5
    submission = pd.read_csv(folder / "submission.csv")
    assert list(submission) == ["ImageId", "Label"]
    assert list(submission.ImageId) == list(range(1, 101))
    assert np.mean(submission.Label == y_test[:100]) > 0.6  # chance is 0.1


def test_a_tables_labels_stay_text_in_the_page(capsys, table):
    _, folder = run(capsys, "--data", table, "--target", "KIND")
    page = (folder / "comparison.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert(1)" not in page
    assert 'src="http' not in page
    assert "handwritten" not in page
    assert figure_count(folder) == 4


def test_regression_beats_the_mean(capsys, table):
    _, folder = run(capsys, "--data", table, "--target", "price")
    records = load_records(folder)
    assert len(records) == figure_count(folder) == 3
    assert records.test_rmse.max() < 0.7 * load_dataset(table, "price").y_test.std()


def test_a_run_destroys_neither_another_templates_result_nor_the_readers_notes(capsys, table):
    options = "--quick", "--data", table, "--target", "price"
    _, plain = run(capsys, *options)
    with (plain / "comparison.ipynb").open("a") as file:
        file.write("\n")
    before = {path.relative_to(plain): path.read_bytes() for path in plain.rglob("[!.]*.*")}
    assert len(before) == 5

    source = resource("notebooks/experiments/comparison.ipynb").read_text(encoding="utf-8")
    source = source.replace("n_jobs, changes)", "n_jobs, changes)[:2]")
    Path("mine.ipynb").write_text(source.replace("changes = {}", "changes = {'gbdt': {'max_depth': 1}}"))
    _, mine = run(capsys, *options, "--template", "mine.ipynb")
    assert load_records(mine).set_index("model").max_depth.to_dict() == {"adaboost": 3, "gbdt": 1}
    assert {name: (plain / name).read_bytes() for name in before} == before

    assert run(capsys, *options)[1] == plain
    assert {name: (plain / "superseded/1" / name).read_bytes() for name in before} == before
    run(capsys, *options)  # this one only reproduces
    assert [path.name for path in plain.glob("superseded/*")] == ["1"]
    assert len(load_records(plain)) == 3


def test_quick_runs_and_other_data_have_their_own_folders(table):
    kinds, prices = load_dataset(table, "kind"), load_dataset(table, "price")
    names = {comparison.folder_name(data, True, quick) for data in (kinds, prices) for quick in (True, False)}
    assert len(names) == 4


def test_the_second_order_model_is_the_reference_recipe_on_all_training_images():
    (recipe,) = (point for point in comparison.experiments(load_dataset()) if point.model == "newton")
    assert recipe.settings == {
        "n_estimators": 100,
        "learning_rate": 0.3,
        "max_depth": 9,
        "min_child_weight": 1,
    }
    assert (recipe.n_train, recipe.validation) == (None, 0)


def test_ctrl_c_leaves_nothing_behind(start, tmp_path):
    process = start("run", "--quick", "--threads", 1)
    next(line for line in process.stderr if line.startswith("[1/4]"))
    process.send_signal(signal.SIGINT)
    rest = process.stderr.read()
    assert process.wait() == 130
    assert "boostlib: interrupted." in rest
    assert list(tmp_path.glob("results/*")) == []


def test_a_failed_notebook_leaves_nothing_behind(capsys, tmp_path):
    notebook = nbformat.read(resource("notebooks/experiments/comparison.ipynb"), 4)
    notebook.cells[2:] = [nbformat.v4.new_code_cell("raise MemoryError('no room')")]
    nbformat.write(notebook, "mine.ipynb")
    assert main(["run", "--template", "mine.ipynb"]) == 1
    assert "MemoryError: no room" in capsys.readouterr().err
    assert list(tmp_path.glob("results/*")) == []


def test_missing_data_is_named(capsys):
    assert main(["run", "--data", "absent.csv", "--target", "y"]) == 2
    assert "absent.csv" in capsys.readouterr().err


def test_init_adds_what_is_missing_and_overwrites_nothing():
    assert main(["init", "book"]) == 0
    grid, template = (Path("book/notebooks/experiments", name) for name in ("example.toml", "template.ipynb"))
    grid.write_text("mine")
    template.unlink()
    assert main(["init", "book"]) == 0
    assert grid.read_text() == "mine"
    assert template.read_bytes() == resource("notebooks/experiments/template.ipynb").read_bytes()
