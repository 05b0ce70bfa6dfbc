import numpy as np
import pandas as pd
import pytest

from boostlib import GBDTClassifier
from boostlib.datasets import load_dataset
from boostlib.io import files

CITIES = ["Köln", "None", "New York", ""]
ROWS = [
    [CITIES[i % 4], f"{i * 61.5 - 100}" if i != 3 else "", f"2024-01-{i + 1:02}", ["yes", "NA"][i % 2]]
    for i in range(30)
]
HEADER = ["city", "price", "day", "label"]


def render(rows=ROWS, header=HEADER, separator=","):
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


def with_prices(change, separator=","):
    return render(
        [[city, price and change(float(price)), *rest] for city, price, *rest in ROWS], HEADER, separator
    )


CLEAN = render()


@pytest.fixture
def load(tmp_path):
    def load(content, target="label", **options):
        path = tmp_path / "my [table].csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_dataset(path, target, **options)

    return load


def test_every_cell_arrives_in_its_row_and_column(load):
    dataset = load(CLEAN)
    assert dataset.features == ["city", "price", "day"]
    assert dataset.classes == ["NA", "yes"]
    assert (len(dataset.X), len(dataset.X_test)) == (24, 6)
    found = pd.concat([dataset.X.assign(y=dataset.y), dataset.X_test.assign(y=dataset.y_test)]).sort_index()
    expected = {
        "city": pd.Categorical([["Köln", "None", "New York", None][i % 4] for i in range(30)]),
        "price": [i * 61.5 - 100 if i != 3 else np.nan for i in range(30)],
        "day": pd.date_range("2024-01-01", periods=30, unit="us"),
        "y": ["yes", "NA"] * 15,
    }
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected, pd.Index(np.arange(2, 32), name="line")))


def test_arrays_hold_the_categories_positions_and_the_dates_days(load):
    dataset = load(CLEAN)
    i = dataset.X.index.to_numpy() - 2
    new_year = 54 * 365 + 13  # days from 1970 to 2024, with 13 leap days
    expected = [np.array([0, 2, 1, np.nan])[i % 4], np.where(i == 3, np.nan, i * 61.5 - 100), new_year + i]
    np.testing.assert_array_equal(dataset.arrays()[0].T, expected)
    np.testing.assert_array_equal(dataset.arrays()[1], 1 - i % 2)


SAVED_OTHERWISE = {
    "semicolons": render(separator=";"),
    "tabs": render(separator="\t"),
    "spaces after commas": render(separator=", "),
    "decimal commas": render(separator=";").replace(".", ","),
    "thousands commas": with_prices(lambda price: f'"{price:,}"'),
    "thousands points": with_prices(lambda price: f"{price:_}".replace(".", ",").replace("_", "."), ";"),
    "exponents": with_prices(lambda price: f"{price:e}"),
    "byte-order mark": "\ufeff" + CLEAN,
    "mixed line ends": CLEAN.replace("\n", "\r\n", 9),
    "title": 'Sales; "draft", 2024\nTarget,label\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas below the header": render([[*row, ""] for row in ROWS]),
    "spaces in the header": render(header=["city", " price ", "day\xa0", "Label"]),
    "row names": render([[str(i), *row] for i, row in enumerate(ROWS)], ["", *HEADER]),
    "encoding of text": CLEAN.replace("Köln", "Ko\u0308ln", 1).replace("New York", "New\xa0York", 1),
    "marked as missing": CLEAN.replace(",,2024", ",n/a,2024"),
    "joined files": render(ROWS[:9]) + "\ufeff" + render(ROWS[9:], ['"City"', *HEADER[1:]]),
    "full stops in the target": CLEAN.replace("yes", "yes.", 5),
    "invisible characters": CLEAN.replace("yes", "y\u200bes\u200e", 5),
    "title with every cell filled": "Where,How much,When,Answer\n" + CLEAN,
    "padded title": "Sales,2024,,\n" + CLEAN,
    "bars": render(separator="|"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "quotes after spaces": render([[f'"{cell}"' for cell in row] for row in ROWS], separator=", "),
    "some trailing commas": CLEAN.replace("yes\n", "yes,,\n"),
    "fifty titles": "Sales, by town\n" * 50 + render(separator=";"),
    "R's write.table": render(
        [[f'"{cell}"' for cell in (i, *row)] for i, row in enumerate(ROWS)], separator=" "
    ),
    "dollars": with_prices(lambda price: f'"${price:,.2f}"'),
    "kilograms": with_prices(lambda price: f"{price} kg"),
    "dates with the month first": CLEAN.replace("2024-01-", "Jan ")
    .replace(",yes", " 2024,yes")
    .replace(",NA", " 2024,NA"),
    "a row without a target": CLEAN + "Köln,1,2024-02-01,\n",
}


@pytest.mark.parametrize("form", SAVED_OTHERWISE)
def test_a_table_as_people_save_it_equals_the_clean_one(load, form):
    assert SAVED_OTHERWISE[form] != CLEAN
    assert load(SAVED_OTHERWISE[form]).checksum == load(CLEAN).checksum


UNCLEAR = with_prices(lambda price: f"{abs(price) / 1000 + 1:.3f}".replace(".", ","), ";")
REFUSED = {
    "Line 3 has 'about 38' in column 'price'": CLEAN.replace("-38.5", "about 38"),
    "Line 3 has '1e999'": CLEAN.replace("-38.5", "1e999"),
    "Line 3 has '-38,5'": CLEAN.replace("-38.5", '"-38,5"'),
    "Line 2 has '-100.0 lb'": with_prices(lambda price: f"{price} {'kg' if price > 0 else 'lb'}"),
    "Line 2 has '1,100' .* --decimal": UNCLEAR,
    "Line 2 has '24/01/01' .* date": CLEAN.replace("2024-01-", "24/01/"),
    "Line 2 has '2024-13-01' .* among dates": CLEAN.replace("2024-01-01", "2024-13-01"),
    "Line 3 has 5 cells": CLEAN.replace("-38.5", "-38,5"),
    "Line 3 has 3 cells": CLEAN.replace("-38.5,", ""),
    "Line 3 is not valid CSV": CLEAN.replace("-38.5", '"-38.5'),
    "Line 32 looks like a row of totals": CLEAN + "Total,9999,,\n",
    "2 columns are named 'price'": CLEAN.replace("day", "price"),
    "Column 3 has values but no name": CLEAN.replace("day", ""),
    "no column 'label'. Did you mean 'labels'": CLEAN.replace("label", "labels"),
    "both 'Yes' and 'yes'": CLEAN.replace("yes", "Yes", 1),
    "1 distinct values": CLEAN.replace("NA", "yes"),
    "Line 11 is a second header": render(ROWS[:9]) + render([row[::-1] for row in ROWS[9:]], HEADER[::-1]),
    "Line 1 looks like a row of data, but lies above": render([*ROWS[1:5], HEADER, *ROWS[5:]], ROWS[0]),
    "not UTF-8": CLEAN.encode("cp1252"),
    "no rows": render([]),
    "empty": "",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_an_ambiguous_or_broken_table_is_refused_with_its_cause(load, cause):
    with pytest.raises(ValueError, match=rf"my \[table\].csv: .*{cause}"):
        load(REFUSED[cause])


def test_the_options_that_errors_suggest_resolve_them(load):
    assert np.nanmax(load(UNCLEAR, decimal=",").X["price"]) < 3
    assert np.nanmin(load(UNCLEAR, decimal=".").X["price"]) > 1000
    assert "price" not in load(UNCLEAR, drop=["Price"]).features
    assert load(CLEAN.replace("yes", "Yes", 1), text=["label"]).classes == ["NA", "Yes", "yes"]
    codes = with_prices(lambda price: "007" if price > 0 else "7")
    assert list(load(codes, text=["price"]).X["price"].cat.categories) == ["007", "7"]


def test_the_target_decides_the_task_unless_it_is_given(load):
    regression = load(CLEAN, "price")
    assert regression.task == "regression"
    assert "no target: 1." in regression.describe()
    grades = CLEAN.replace("yes", "10").replace("NA", "2.0")
    assert load(grades).classes == ["2", "10"]
    assert set(load(grades, task="regression").y) == {2, 10}
    with pytest.raises(ValueError, match="Regression needs numbers"):
        load(CLEAN, task="regression")


def test_a_row_may_be_wider_than_the_csv_modules_limit_for_a_cell(load):
    rows = [[*row, "x" * 100_000, "y" * 100_000] for row in ROWS]
    assert load(render(rows, [*HEADER, "x", "y"]), drop=["x", "y"]).checksum == load(CLEAN).checksum


def test_one_changed_value_changes_the_checksum(load):
    assert load(CLEAN.replace("-38.5", "-38.6")).checksum != load(CLEAN).checksum
    assert load(CLEAN.replace("Köln", "Kiel")).checksum != load(CLEAN).checksum


def test_a_file_beyond_the_size_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="limit of 100 bytes"):
        load(CLEAN)


@pytest.mark.parametrize(
    ("row", "target"),
    [
        (lambda i: [3 if i == 30 else 10 + i, 100 + 7 * i, i % 2], "3"),
        (lambda i: [3 + i, 100 + 7 * i, i % 2], "3"),
        (lambda i: [i % 2, (i + 1) // 2 % 2], "1"),
        (lambda i: [i / 2, "?" if i == 0 else i, ["cat", "dog"][i % 2]], "cat"),
        (lambda i: [f"name {i}", ["red", "blue", "grey"][i % 3], ["cat", "dog"][i % 2]], "dog"),
    ],
)
def test_no_row_of_data_is_taken_for_the_header(load, row, target):
    first, *rest = ([str(cell) for cell in row(i)] for i in range(60))
    if target.isdecimal():
        dataset = load(render(rest, first), target)
        found = pd.Series([*dataset.y, *dataset.y_test], [*dataset.X.index, *dataset.X_test.index])
        assert found.sort_index().tolist() == [row(i)[int(target) - 1] for i in range(60)]
    else:
        with pytest.raises(ValueError, match="looks like a row of data"):
            load(render(rest, first), target)


@pytest.mark.parametrize(
    ("header", "target"),
    [("0,1,2", "2"), ("size,2019,2020", "2020"), ("400,410,420", "420"), ("401.5,417,class", "class")],
)
def test_a_header_may_hold_numbers(load, header, target):
    dataset = load(render([[f"{i}.5", f"{2 * i}.5", f"{i % 2}"] for i in range(30)], [header]), target)
    assert len(dataset.y) + len(dataset.y_test) == 30


def test_a_target_may_be_named_after_one_of_its_classes_beside_row_names(load):
    rows = [[f"r{i}", str(i), ["spam", "ham"][i % 2]] for i in range(30)]
    dataset = load(render(rows, ["", "length", "spam"]), "spam")
    assert sorted([*dataset.X["length"], *dataset.X_test["length"]]) == list(range(30))


def towns(**counts):
    return render([[town, town.upper()] for town, n in counts.items() for _ in range(n)], ["town", "label"])


def test_a_model_of_one_file_is_right_on_the_next(load):
    first = load(towns(north=60, south=30, west=10))
    model = GBDTClassifier(n_estimators=10).fit(first.X, first.y)
    second = load(towns(west=60, south=30, north=10).replace("west,", "WEST ,", 50))
    assert model.score(second.X, second.y) == 1
    third = load(towns(east=60, south=30, west=10))
    known = third.X["town"] != "east"
    assert model.score(third.X[known], third.y[known]) == 1


def test_names_that_differ_only_in_case_stay_apart(load):
    content = render(header=["t", "T", "Day", "label"])
    assert load(content).features == ["t", "T", "Day"]
    assert load(content, drop=["T"]).features == ["t", "Day"]


def test_the_description_says_how_each_column_was_read(load):
    rows = [[f"name {i}", f"{i},5%", f"{i + 1}.01.2024", "ab"[i % 2]] for i in range(30)]
    assert load("Sales\n" + render(rows[1:], rows[0], ";"), "4").describe().splitlines()[1:-1] == [
        "The first row of data is line 2.",
        "There is no header, so the columns are named by position (see --header).",
        "The target '4' is read for classification (see --task).",
        "Left out as an identifier, since no text in it occurs twice (see --keep): '1'.",
        "Read as dates, day first: '3'.",
        "Read as numbers in % with decimal commas: '2'.",
    ]


def test_a_word_among_a_targets_numbers_makes_no_class_unless_it_is_an_open_count(load):
    def content(last):
        return render([[str(i), ["0", "1", last][i % 3]] for i in range(30)], ["size", "label"])

    assert load(content("2+")).classes == ["0", "1", "2+"]
    with pytest.raises(ValueError, match=r"Line 4 has 'unknown' .* --missing"):
        load(content("unknown"))
    assert load(content("unknown"), missing=["Unknown"]).classes == ["0", "1"]
