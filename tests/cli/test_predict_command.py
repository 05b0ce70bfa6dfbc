"""`boostlib predict`, from a model file and a table to CSV."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import boostlib
from boostlib import DecisionTreeClassifier, DecisionTreeRegressor, GBDTClassifier, NewtonBoostRegressor
from boostlib.cli import main
from boostlib.datasets import load_dataset, read_table

RELEASED = Path(__file__).parents[1] / "estimators/released_models"
# A full tree learns this sum exactly, so each prediction shows how every cell was read.
TOWNS, KIDS, RENTS = (
    {"Köln": 1, "New York": 2, "": 3},
    {"2": 10, "3+": 20, "": 30},
    {"1.5": 100, "1250": 200, "": 300},
)
TRAINING = "Town,Kids,Rent,Price\n" + 9 * "".join(
    f"{town},{kids},{rent},{TOWNS[town] + KIDS[kids] + RENTS[rent]}\n"
    for town in TOWNS
    for kids in KIDS
    for rent in RENTS
)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(content, name="new.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def train(content=TRAINING, target="price", **options):
    data = load_dataset(write(content, "old.csv"), target, **options)
    model = (DecisionTreeClassifier if data.classes else DecisionTreeRegressor)().fit(data.X, data.y)
    model.reading_ = data.reading
    model.save_model("model.json")


@pytest.fixture
def predict(capsys):
    def predict(content, *options, name="new.csv", model="model.json"):
        """The output's columns, or the message of a refusal."""
        status = main(["predict", str(model), name if content is None else write(content, name), *options])
        output, predict.notes = capsys.readouterr()
        if status:
            assert (status, output) == (2, "")
            return predict.notes
        header, *rows = csv.reader(io.StringIO(output, newline=""))
        return {name: [row[j] for row in rows] for j, name in enumerate(header)}

    return predict


NEW_FILES = {
    "town,kids,rent\nKöln,2,1.5\nNew York,3+,1250\nKöln,2,1.5\n": "111 222 111",
    "RENT;Price;kids;Town\n1,5;;2;KÖLN\n1.250;?;3+;new york.\n": "111 222",
    "Sales, by town\n\ntown\tkids\trent\nKöln\t2\t1250": "211",
    "town,kids,rent\n,,\nKöln,2,1.5\n\n  \nNA,NA,NA\n,,\n\n": "333 111 333 333",
    "town\tkids\trent\nKöln\t2\t1.500\n": "111",
    "town,kids,rent\n,,\n": "333",
    "2024\n2025\nDraft\nDraft\n\nFor sale\ntown,kids,rent\nKöln,2,1.5\n": "111",
    "town,kids,rent\n": "",
    "town;kids;rent": "",
    'note,town,note,,kids,rent\n#REF!,Köln,"1,5",x,2,1.5\n5,Köln,"a\nb",,2,1.5\n,,Total,,,\n': "111 111 333",
    '"town" "kids" "rent"\n"1" "New York" "2" NA\n': "312",
    "town,kids,rent\nKöln,2,1.5\nTown,Kids,Rent\nKöln,2,1250\n": "111 211",
}


@pytest.mark.parametrize("content", NEW_FILES)
def test_each_row_gets_its_prediction_in_order(predict, content):
    train(task="regression")
    assert predict(content) == {"prediction": NEW_FILES[content].split()}


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "csv.gz"])
@pytest.mark.parametrize("rows", [3, 0])
def test_the_new_file_may_have_another_format(predict, suffix, rows):
    train(task="regression")
    frame = pd.DataFrame({"Rent": [1.5, None, 1250], "kids": [2, None, 2], "town": ["Köln", None, None]})
    frame = frame.assign(no=[1.234, None, 7], tags=[[1], None, [2]])[:rows]
    getattr(frame, {"parquet": "to_parquet", "xlsx": "to_excel"}.get(suffix, "to_csv"))(
        f"new.{suffix}", index=False
    )
    found = predict(None, "--id", "no", name=f"new.{suffix}")
    assert found["prediction"] == ["111", "333", "213"][:rows]
    assert found["no"][:2] == ["1.234", ""][:rows]


def test_in_one_column_every_line_is_a_row(predict):
    rows = 'Town,1\nNew York,2\n,3\n"Ulm, DE",4\n'
    train("town,price\n" + 9 * rows, task="regression")
    found = predict('town\n\nNew York\ntown\n""\nUlm, DE\n\n')
    assert found["prediction"] == ["3", "2", "1", "3", "4", "3"]


def test_without_a_header_the_first_row_is_kept_even_if_all_is_text(predict):
    train("low,red,a\nhigh,red,b\nmid,,a\nnone,,b\n" * 9, "1")
    assert predict("red,b\n,a\n")["prediction"] == ["high", "mid"]
    assert predict(",a\n?,red,b\n".replace(",a", ",,a"))["prediction"] == ["mid", "high"]
    assert len(predict(",\nblue,\nred,b\n")["prediction"]) == 3
    assert predict("007,,red,b\n", "--id", "1")["1"] == ["007"]
    assert "has 5 columns, but the first had 3" in predict("1,2,3,4,5\n")


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("town,kid,rent\nKöln,2,1\n", [], "new.csv: There is no column 'Kids'. Did you mean 'kid'?"),
        ("Köln,2,1\nKöln,2,1\n", [], "no column 'Town'"),
        ("town,kids,rent\nKöln,2,1\n", ["--id", "no"], "no column 'no'"),
        ("town,kids,rent\nKöln,2,1\nKöln,2,low\n", [], "Line 3 has 'low' in column 'rent', among numbers"),
        ("town,kids,rent,rent\nKöln,2,1,2\n", [], "2 columns are named 'rent'"),
        ("rent,kids,town\n1,250,2,Ulm\n", [], "Line 2 has 4 cells"),
        ("town\tkids\trent\nKöln\t2\t1,250\n", [], "--decimal"),
        ("town;kids;rent\nKöln;2;1.250\n", [], "--decimal"),
        ("town,kids,rent\nKöln,2,1\n".encode("cp1252"), [], "--encoding"),
        ("town,kids,rent,prediction\nKöln,2,1,5\n", ["--id", "prediction"], "of its own"),
        (
            "no,town,kids,rent\n1,Ulm,2,1\n2,Ulm,2,1\nTotal,,4,2\n",
            ["--id", "no"],
            "Line 4 looks like a row of totals",
        ),
        ("", [], "empty"),
    ],
)
def test_a_refusal_names_its_cause_and_prints_no_row(predict, content, options, cause):
    train(task="regression")
    assert cause in predict(content, *options)


def test_a_column_that_the_model_does_not_use_cannot_change_a_number(predict):
    train(TRAINING.replace(",", ";").replace("1.5", "1,5"), task="regression")
    assert predict("town;kids;rent;version\nKöln;2;1.250;2.5\n")["prediction"] == ["211"]


def test_an_unseen_category_is_missing_and_is_reported(predict):
    train(task="regression")
    assert predict("town,kids,rent\nKöln,2,1.5\nBonn,2,1.5\n")["prediction"] == ["111", "113"]
    assert "in 1 of 2 rows, such as 'Bonn' in line 3" in predict.notes
    assert predict("town,kids,rent\n,,\n")["prediction"] == ["333"]
    assert "No feature has a value in 1 of 1 rows, such as line 2" in predict.notes


def test_identifiers_are_verbatim_and_no_text_becomes_a_formula(predict):
    train("x,y\n" + "1,=A1\n2,-1\n3,@b\n" * 9, "y", text=["y"])
    kept = ["007", "1.50", "NA", "", "-5", "+1e3", "-1,5", 'a "b"', "two\nlines", "12345678901234567890"]
    formulas = ["=1+1", "+A1", "-2+3", "\xa0@SUM(A1)", "\t=1"]
    content = pd.DataFrame({"=no": kept + formulas, "x": [1, 2, 3] * 5}).to_csv(index=False)
    assert predict(content, "--id", "=NO") == {
        "'=no": kept + [f"'{text}" for text in formulas],
        "prediction": ["'=A1", "-1", "'@b"] * 5,
        "probability_-1": ["0", "1", "0"] * 5,
        "probability_=A1": ["1", "0", "0"] * 5,
        "probability_@b": ["0", "0", "1"] * 5,
    }


def test_a_model_fitted_in_python_predicts_as_it_does_there(predict):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "Ride": random.choice(["Bus", "bus", " car", "007", None], 300),
            "zip": pd.Categorical(random.choice([10, 20.5, np.nan], 300)),
            "long": pd.Categorical(2**60 + random.integers(3, size=300)),
            "flag": pd.Categorical(random.random(300) < 0.5),
            "new": random.random(300) < 0.5,
            "size": random.normal(size=300),
            "sold": pd.date_range("2021-03-01", periods=300, freq="7h", tz="Asia/Tokyo"),
            "wait": pd.to_timedelta(random.integers(10**5, size=300), "s"),
            "void": np.nan,
        }
    )
    model = GBDTClassifier(n_estimators=20, max_depth=6).fit(X, random.choice([10, 2, 33], 300))
    assert model.feature_importances_[:-1].all()
    model.save_model("model.json")
    X.to_parquet("new.parquet")
    content = X.iloc[:, ::-1].assign(void="?!").rename(columns=str.upper).to_csv(sep=";", decimal=",")
    for found in predict(content), predict(None, name="new.parquet"):
        assert list(found) == ["prediction", "probability_2", "probability_10", "probability_33"]
        assert_array_equal(np.array(found.pop("prediction"), int), model.predict(X))
        assert_array_equal(np.array([*found.values()], float).T, model.predict_proba(X))
    assert "time zone" in predict(content.replace("+09:00", ""))


@pytest.mark.parametrize("labels", [None, [0, 1], [1, 2]])
def test_a_model_without_names_takes_columns_by_position(predict, labels):
    X = [[1, 5], [1, 6], [2, 5], [2, 6]]
    DecisionTreeRegressor().fit(
        X if labels is None else pd.DataFrame(X, columns=labels), [1, 2, 3, 4]
    ).save_model("model.json")
    assert predict("2,5\n1,6\n")["prediction"] == predict("a;b\n2;5\n1;6\n")["prediction"] == ["3", "2"]
    assert predict("2,6")["prediction"] == ["4"]
    assert "has 3 columns, but the model takes 2" in predict("9,2,5\n7,1,6\n")
    assert predict("9,2,5\n7,1,6\n", "--drop", "1")["prediction"] == ["3", "2"]
    assert predict("a,no,b\n2,07,5\n", "--id", "no") == {"no": ["07"], "prediction": ["3"]}


def test_each_of_several_quantiles_has_a_column(predict):
    X = pd.DataFrame({"x": np.arange(40.0)})
    model = NewtonBoostRegressor(objective="reg:quantileerror", quantile_alpha=[0.9, 0.1], n_estimators=3)
    model.fit(X, X.x % 7).save_model("model.json")
    found = predict(X.to_csv(index=False))
    assert list(found) == ["prediction_0.9", "prediction_0.1"]
    assert_array_equal(np.array([*found.values()], float).T, model.predict(X))


@pytest.mark.parametrize("file", sorted(RELEASED.glob("*.model.json")), ids=lambda file: file.name)
def test_a_released_model_of_any_class_predicts(predict, file):
    model, document = boostlib.load_model(file), json.loads(file.read_text(encoding="utf-8"))
    X = np.random.default_rng(0).normal(size=(9, document["n_features"]))
    frame = pd.DataFrame(X, columns=document["feature_names"])
    expected = model.predict(frame if document["feature_names"] else X)
    found = predict(frame.to_csv(index=False, header=bool(document["feature_names"])), model=file)
    read = str if hasattr(model, "classes_") else float
    assert [*map(read, found["prediction"])] == [*map(read, expected)]


@pytest.mark.parametrize("name", ["gbdt", "newton"])
def test_a_released_model_of_a_table_reads_new_rows_as_it_did(predict, name):
    folder = RELEASED / "version_2/tables"
    found = predict((folder / "new.csv").read_bytes(), model=folder / f"{name}.json")
    found = pd.read_csv(io.StringIO(pd.DataFrame(found).to_csv(index=False)))
    pd.testing.assert_frame_equal(found, pd.read_csv(folder / f"{name}.csv"), rtol=1e-12)


def test_a_released_model_in_lower_case_takes_the_files_own_spellings(predict):
    folder = RELEASED / "version_2/tables"
    new, model = folder / "spellings_new.csv", boostlib.load_model(folder / "spellings.json")
    expected = pd.read_csv(folder / "spellings.csv", dtype=str)["prediction"].map(float)
    assert_array_equal(
        np.array(predict(new.read_bytes(), model=folder / "spellings.json")["prediction"], float), expected
    )
    assert predict.notes == ""
    for frame in read_table(new, like=model.reading_), pd.read_csv(new, keep_default_na=False):
        assert_array_equal(model.predict(frame), expected)
    with pytest.warns(UserWarning, match="lower case"), pytest.raises(ValueError, match="holds dates"):
        model.save_xgboost("for_xgboost.json")


def test_what_is_no_row_is_left_out_with_a_note(predict):
    train(task="regression")
    found = predict("town,kids,rent\nKöln,2,1.5\nIsle of Man,,\n,,\nSource: the agents,,\n")
    assert found["prediction"] == ["111", "333"]
    assert "What follows line 3 is left out" in predict.notes


@pytest.mark.parametrize("old", [("yes", "no"), ("True", "False")])
@pytest.mark.parametrize("new", ["Yes\nNo\n", "TRUE\nFALSE\n"])
def test_yes_and_true_are_one_answer(predict, old, new):
    train("lift,price\n" + 9 * "{},1.5\n{},2.5\n".format(*old))
    assert predict("lift\n" + new)["prediction"] == ["1.5", "2.5"]


def test_dates_in_another_order_are_refused_with_the_option_that_reads_them(predict):
    train("day,price\n" + "".join(f"{day}/01/2024,{day}.5\n" for day in range(1, 29)), keep=["day"])
    assert "give --dates mdy" in predict("day\n01/05/2024\n01/21/2024\n")
    assert predict(None, "--dates", "mdy")["prediction"] == ["5.5", "21.5"]


def test_a_missing_column_is_not_mistaken_for_another_feature(predict):
    train("parity,plurality,price\n" + 9 * "1,2,1.5\n3,1,2.5\n")
    assert "There is no column 'plurality'. The header starts with" in predict("parity,note\n1,x\n")


def test_the_folder_of_a_run_stands_for_its_model(predict):
    train(task="regression")
    assert predict("town,kids,rent\nKöln,2,1.5\n", model=".")["prediction"] == ["111"]
    assert predict(None, model="other.json") == "boostlib: other.json: No such file or directory.\n"


def test_a_continued_model_keeps_its_reading(predict):
    data = load_dataset(write(TRAINING, "old.csv"), "price", task="regression")
    first = NewtonBoostRegressor(n_estimators=1).fit(data.X, data.y)
    first.reading_ = data.reading
    NewtonBoostRegressor().fit(data.X, data.y, xgb_model=first).save_model("model.json")
    assert float(*predict("RENT,Kids,Town\n1.5,2,KÖLN\n")["prediction"]) == pytest.approx(111, abs=0.5)
    assert boostlib.load_model("model.json").reading_ == data.reading


def test_the_output_is_utf8_and_a_closed_pipe_ends_it_quietly():
    train("x,y\n" + "1,日本\n2,Köln\n" * 9, "y")
    script = "import sys; from boostlib.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "predict", "model.json", write("x\n" + "1\n" * 100_000)]
    settings = {"env": os.environ | {"PYTHONIOENCODING": "ascii"}, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, stdout=subprocess.PIPE, **settings) as process:
        assert process.stdout.readline().decode() == "prediction,probability_Köln,probability_日本\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
