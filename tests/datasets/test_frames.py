"""A model that knows how its file was read takes a frame from any reader, or says what that reader lost."""

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from boostlib import DecisionTreeRegressor, load_model
from boostlib.datasets import load_dataset, read_table

# The spellings in each column. The target is a number with a digit for each, which a full tree learns exactly.
COLUMNS = {
    "Lift": ["Yes", "No", "?"],
    "Zip": ["01234", "56789"],
    "Grade": ["A", "Bb"],
    "Rent": ['"$1,200"', "$5"],
    "Rate": ["45%", "0.5%"],
    "Sold": ["01/02/2021", "13/01/2021"],
    "Age": ["5", "7", "-999"],
    "New": ["TRUE", "FALSE"],
}


@pytest.fixture
def fit(tmp_path):
    def fit(columns, separator=",", header=True, **options):
        """A loaded model, its file, and each row's target."""
        places = pd.MultiIndex.from_product([range(len(cells)) for cells in columns.values()]).tolist() * 12
        places = places[: max(2 * len(places) // 3, 12)]
        y = [int("".join(map(str, row))) + 0.0 for row in places]
        rows = [[cells[i] for cells, i in zip(columns.values(), row, strict=True)] for row in places]
        lines = [["y", *columns]] * header + [
            [f"{value:.0f}", *row] for value, row in zip(y, rows, strict=True)
        ]
        path = tmp_path / "rows.csv"
        path.write_text("".join(separator.join(line) + "\n" for line in lines), encoding="utf-8")
        data = load_dataset(path, "y" if header else "1", "regression", **options)
        model = DecisionTreeRegressor().fit(data.X, data.y)
        model.reading_ = data.reading
        model.save_model(tmp_path / "model.json")
        assert_array_equal(model.predict(data.X_test), data.y_test)
        return load_model(tmp_path / "model.json"), path, y

    return fit


def test_a_frame_from_any_reader_is_read_as_in_training(fit):
    model, path, y = fit(COLUMNS, text=["zip", "grade"], missing=["-999"])
    frames = [
        pd.read_csv(path),
        pd.read_csv(path, dtype=object).iloc[:, ::-1].assign(tags=[{1}] * len(y)),
        pd.read_csv(path, dtype="category"),
        pd.read_csv(path, dtype_backend="pyarrow"),
        pd.read_csv(path, parse_dates=["Sold"], dayfirst=True).convert_dtypes(),
        pd.read_csv(path).rename(columns=str.lower),
        read_table(path),
        read_table(path, like=model.reading_),
    ]
    for frame in frames:
        assert_array_equal(model.predict(frame), y)
        assert_array_equal(model.predict(frame[:1]), y[:1])
    record = {"lift": None, "zip": 1234, "grade": "Bb", "rent": 5, "rate": "45%", "sold": "2021-02-01"}
    assert model.predict(pd.DataFrame([record | {"age": 7, "new": False}])) == 20110011


def test_without_a_header_a_frames_columns_count_by_position(fit):
    model, path, y = fit({"a": ["Yes", "No"], "b": ["1.5", "7"]}, header=False)
    whole = pd.read_csv(path, header=None)
    for frame in whole, whole[[2, 1]], whole[[1, 2]].set_axis([0, 1], axis=1), read_table(path):
        assert_array_equal(model.predict(frame), y)
    with pytest.raises(ValueError, match="no column '2'"):
        model.predict(pd.read_csv(path))


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (["None", "Mild", ""], {}, "makes of its category 'none'"),
        (["NA", "DE", "FR"], {}, "makes of its category 'na'"),
        (["007", "7"], {"text": ["x"]}, "could be the category '007' or '7'"),
        (["1.250", "980"], {"decimal": ","}, "Row 1 has '1.25' .* separated thousands"),
        (["1234567890123456789", "1234567890123456788", ""], {}, "fitted on categories such as"),
    ],
)
def test_what_pandas_has_lost_is_refused_and_the_remedy_works(fit, cells, options, cause):
    model, path, y = fit({"x": cells, "z": ["1", "2"]}, ";", **options)
    with pytest.raises(ValueError, match=cause):
        model.predict(pd.read_csv(path, sep=";"))
    assert_array_equal(model.predict(read_table(path, like=model.reading_)), y)
    assert_array_equal(model.predict(pd.read_csv(path, sep=";", dtype=str, keep_default_na=False)), y)


def test_numbers_that_are_numbers_already_keep_their_values(fit):
    model, _, _ = fit({"x": ["1,125", "1.125,5"]}, ";")
    for kind in float, "category", object:
        assert model.predict(pd.DataFrame({"X": [1.125, 1125.5]}, dtype=kind)).tolist() == [0, 1]


def test_a_frame_that_means_something_else_is_refused(fit):
    model, path, _ = fit({"term": ["36 months", "60 months"], "rate": ["45%", "5%"]})
    frame = pd.read_csv(path)
    wrong = {
        "must be a pandas frame": frame.to_numpy()[:, 1:],
        "no column 'rate'": frame.drop(columns="rate"),
        "2 columns are named 'rate'": frame[["term", "rate", "rate"]],
        "'0.45' in column 'rate', among numbers in %": frame.assign(rate=0.45),
        "has 36, but the model was fitted on categories such as '36 months'": frame.assign(term=36),
    }
    for cause, X in wrong.items():
        with pytest.raises(ValueError, match=cause):
            model.predict(X)
