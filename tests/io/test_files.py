"""Formats, headers and limits, and reading a second file like the first."""

import gzip
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from boostlib.datasets import (
    load_adult,
    load_bike_sharing,
    load_dataset,
    read_table,
)
from boostlib.datasets.sources import ALL_OPTIONS
from boostlib.io.files import TableOptions

MOMENTS = pd.date_range("2021-03-01 09:30", periods=30, freq="25h", unit="us")
TABLE = pd.DataFrame(
    {
        "Size": (1001 + 7 * np.arange(30)) / 1000,
        "rooms": np.arange(30) % 4,
        "town": pd.Categorical(["köln", "ulm", None] * 10),
        "sold": MOMENTS,
        "at": MOMENTS - MOMENTS.normalize(),
        "new": [True, False] * 15,
    }
)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(content, name="t.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def assert_is_the_table(found):
    assert_frame_equal(found.reset_index(drop=True), TABLE, check_exact=True)


@pytest.mark.parametrize(
    "suffix", ["csv", "csv.gz", "csv.bz2", "csv.xz", "csv.zip", "TSV", "parquet", "xlsx"]
)
def test_every_format_gives_the_same_typed_frame(suffix):
    name = f"t.{suffix}"
    if suffix == "parquet":
        TABLE.set_axis(np.arange(30) % 7).to_parquet(name)
    elif suffix == "xlsx":
        TABLE.assign(at=MOMENTS.time).to_excel(name, index=False, startrow=2, startcol=1)
    else:
        TABLE.to_csv(name, index=False, sep="\t" if suffix == "TSV" else ",")
    assert_is_the_table(read_table(name))


def test_parquets_columns_take_the_options_and_one_of_lists_is_named():
    TABLE.assign(tags=[[1, 2]] * 30).to_parquet("t.parquet")
    with pytest.raises(ValueError, match=r"'tags' has the type list.* --drop"):
        read_table("t.parquet")
    found = read_table("t.parquet", drop=["tags"], text=["rooms"], missing=["ulm", "3"])
    assert [list(found[name].cat.categories) for name in ("rooms", "town")] == [["0", "1", "2"], ["köln"]]


def test_a_workbooks_sheet_is_the_one_with_the_table_or_the_target():
    with pd.ExcelWriter("t.xlsx") as workbook:
        pd.DataFrame({"Notes": ["Draft"]}).to_excel(workbook, sheet_name="notes", index=False)
        pd.DataFrame({"name": ["new"], "means": ["built"]}).to_excel(workbook, sheet_name="key", index=False)
        TABLE.to_excel(workbook, sheet_name="sales", index=False)
    assert "on the sheet 'sales'" in load_dataset("t.xlsx", "new").describe()
    with pytest.raises(ValueError, match=r"\['key', 'sales'\].* --sheet"):
        read_table("t.xlsx")
    assert list(read_table("t.xlsx", sheet="key", header=True)) == ["name", "means"]
    assert read_table("t.xlsx", sheet="sales", decimal=",")["Size"].tolist() == TABLE["Size"].tolist()


def test_a_workbooks_error_is_read_as_it_is_in_csv():
    pd.DataFrame({"a": [1.5, "#N/A", 2.5, 3.5], "b": [1, 2, "#DIV/0!", 4]}).to_excel("t.xlsx", index=False)
    assert 't="e"' in zipfile.ZipFile("t.xlsx").read("xl/worksheets/sheet1.xml").decode()
    with pytest.raises(ValueError, match="Line 4 has '#DIV/0!' in column 'b'"):
        read_table("t.xlsx")
    assert read_table("t.xlsx", missing=["#DIV/0!"]).isna().sum().tolist() == [1, 1]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_an_encoding_is_never_guessed(encoding):
    write(TABLE.to_csv(index=False).encode(encoding))
    with pytest.raises(ValueError, match=r"not UTF-8 .* --encoding"):
        read_table("t.csv")
    assert_is_the_table(read_table("t.csv", encoding=encoding))


@pytest.mark.parametrize("name", ["t*.csv", "t[1].csv", "t'); drop table t; --.csv", "file:t.csv"])
def test_a_path_is_only_a_path(name):
    write("a,b\n1,2\n", "t1.csv")
    write("a,b\n1,2\n", "t.csv")
    with pytest.raises(FileNotFoundError):
        read_table(name)
    assert read_table(write("a,b\n3,4\n", name)).to_numpy().tolist() == [[3, 4]]


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "csv.xz", "csv.zst", "zip", "parquet", "xlsx"])
def test_a_damaged_file_is_refused_by_name(suffix):
    with pytest.raises(ValueError, match=rf"t.{suffix}: The file is damaged"):
        read_table(write("<html>Not found</html>", f"t.{suffix}"))


def test_the_limits_hold_for_what_a_small_file_unpacks_to(monkeypatch):
    content = b"a,b\n" + b"1,2\n" * 1000
    write(gzip.compress(content), "t.csv.gz")
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", content)
    TABLE.to_parquet("t.parquet")
    monkeypatch.setattr("boostlib.io.layout.MAX_CELLS", 100)
    for name in ("t.csv.gz", "t.parquet"):
        with pytest.raises(ValueError, match="limits are 100 cells"):
            read_table(name)
    monkeypatch.setattr("boostlib.io.files.MAX_BYTES", 1000)
    for name in ("t.csv.gz", "t.zip"):
        with pytest.raises(ValueError, match="limit of 1,000 bytes"):
            read_table(name)


@pytest.mark.parametrize(
    "option",
    [
        {"drop": "a"},
        {"header": "no"},
        {"dates": "dm"},
        {"missing": [9]},
        {"encoding": "latin-99"},
        {"sheet": "a"},
    ],
)
def test_a_wrong_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        read_table(write("a,b\n1,2\n"), **option)


NUMBERS = "".join(f"{i}.5,{i % 3},{i * i}\n" for i in range(20))
# Each file's columns, and the lines that hold its rows.
LAYOUTS = {
    NUMBERS: ("1 2 3", range(1, 21)),
    "7,,\n" + NUMBERS: ("1 2 3", range(1, 22)),
    "# From the lab\n\n" + NUMBERS.replace("\n", ",\n"): ("1 2 3", range(3, 23)),
    "20,cases\n" + NUMBERS.replace("\n", ",1,2\n"): ("1 2 3 4 5", range(2, 22)),
    NUMBERS.replace(",", "   ").replace("\n", '\t"a b"\n').replace("\t", "  7\t"): (
        "1 2 3 4 5",
        range(1, 21),
    ),
    "x y z\n" + "".join(f"{i:4} {i * i:6}  1 \n" for i in range(20)): ("x y z", range(2, 22)),
    "a,x\n" * 9 + "b,y\n" * 9: ("1 2", range(1, 19)),
    "kind,side\n" + "a,x\nb,y\n" * 9: ("kind side", range(2, 20)),
    "0,1,2\n" + NUMBERS.replace("\n", ".5\n"): ("0 1 2", range(2, 22)),
    "land,1999,2000\nPeru,745,2666\nChad,37737,80488\n": ("land 1999 2000", [2, 3]),
    "1990,1992,1993\n" + NUMBERS: ("1990 1992 1993", range(2, 22)),
    '"town" "n"\n' + "".join(f'"{i}" "Ulm, DE" 1\n' for i in range(20)): ("town n", range(2, 22)),
    "x,y,z\ncm,kg,m\n" + NUMBERS: ("x y z", range(3, 23)),
    "Where,Size,\nx,y,z\n" + NUMBERS: ("x y z", range(3, 23)),
    "y,z\n" + "".join(f"r{i},{i},1\n" for i in range(20)): ("y z", range(2, 22)),
    ",z\n" + "0,5\n1,6\n" * 3: ("z", range(2, 8)),
    "town\n" + "New York\nSan Jose\n" * 3: ("town", range(2, 8)),
    "Sales\nSource: R, 2024\n\nx,y,z\n" + NUMBERS: ("x y z", range(5, 25)),
    "Sales\n\nx1,x2\n1.5,2.5\n3.5,4.5\n": ("x1 x2", [4, 5]),
    "name,mail\nAnn,a@x.org\nBob,b@x.org\n": ("name mail", [2, 3]),
    '"","name"\n"a","Ann"\n"b","Bob"\n': ("name", [2, 3]),
    '"a" , "b"\n"1" , "2"\n\n"3" , "4"\n': ("a b", [2, 4]),
    '"two\nlines",b\n1,2\n': (["two lines", "b"], [3]),
    "price\n1,5\n2,25\n": ("price", [2, 3]),
    'a,b\n1,"two\nlines"\n\n2,5" disk': ("a b", [2, 5]),
}


@pytest.mark.parametrize("content", LAYOUTS, ids=lambda content: content[:14])
def test_no_row_vanishes_and_no_header_becomes_a_row(content):
    found, (names, lines) = read_table(write(content)), LAYOUTS[content]
    assert (list(found), list(found.index)) == (
        names.split() if isinstance(names, str) else names,
        list(lines),
    )


def test_a_first_row_that_could_be_either_needs_the_option():
    first = "unknown,1,4"
    write(f"{first}\n" + "".join(f"{i},{i % 3},{i}\n" for i in range(40)))
    with pytest.raises(ValueError, match="Line 1 could be a header or a row of data"):
        read_table("t.csv")
    assert list(read_table("t.csv", header=True)) == first.split(",")
    assert len(read_table("t.csv", header=False, missing=["unknown"])) == 41


@pytest.mark.parametrize("towns", [["Ulm", "Bonn", "Kiel", "Jena"], ["Ulm", "Bonn", "Bonn", "Bonn", "Jena"]])
def test_a_first_row_of_text_like_the_others_is_never_lost(towns):
    write("".join(f"{name},{town}\n" for name, town in zip("abcde", towns, strict=False)))
    with pytest.raises(ValueError, match="Line 1 could be a header or a row of data"):
        read_table("t.csv")
    assert read_table("t.csv", header=False)["2"].tolist() == towns


def test_a_code_above_codes_that_are_digits_is_no_header():
    with pytest.raises(ValueError, match="Line 1 could be a header or a row of data"):
        read_table(write("#7F3B08\n#A50026\n#40004B\n#276419\n#313695\n"))


def test_rows_of_several_lengths_keep_their_order():
    assert_is_the_table(read_table(write(TABLE.to_csv(index=False).replace("True\n", "True,,\n \n"))))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1,2\n" + NUMBERS.replace("\n", ",1,2\n"), "Line 1 has 2 cells"),
        ("name,size\nBob,unknown\n" + "".join(f"n{i},{i}.5\n" for i in range(9)), "Line 2 has 'unknown'"),
        pytest.param(
            "a,b\n" + "1,x\n" * 200 + '2,"y\n' + "3,z\n" * 600_000, "Line 202 is not valid", id="long"
        ),
        ("x,y\na,1,2\nb,3,4\n5,6\n", "Line 4 has 2 cells"),
        ("x,y\n" + NUMBERS, "Line 2 has 3 cells"),
        ('a,b\n1,"x\n2,y\n3,"z"\n4,w\n', "Line 2 is not valid CSV"),
        ('a,b\n1,x\n2,"y\n', "Line 3 is not valid CSV"),
        ('a,b\n1,"x\ny"\n2,z\n3\n', "Line 5 has 1 cells"),
    ],
)
def test_rows_are_never_shifted_or_swallowed(content, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(write(content))


@pytest.fixture
def reading():
    """That of a file in which no column could be understood from one row."""
    rows = [
        f"{i + 1}/02/2021;1.{i:03},5;{['1', '2', '3+'][i % 3]};{['DE', 'FR', 'NA'][i % 3]};{i}%;{i}:30;{i > 9};{i % 2}"
        for i in range(24)
    ]
    write("\n".join(["Day;Price;Kids;Land;Rate;At;New;y", *rows]))
    return json.loads(json.dumps(load_dataset("t.csv", "y", missing=["unknown"]).reading))


def test_one_row_is_read_as_the_training_rows_were(reading):
    write("id;NEW;at;rate;land;kids;price;day\nx;true;9:30;5%;NA;2;1.250;01/02/2021\n")
    expected = {
        "Day": pd.Timestamp(2021, 2, 1),
        "Price": 1250,
        "Kids": "2",
        "Land": "NA",
        "Rate": 5,
        "At": pd.Timedelta(minutes=570),
        "New": True,
    }
    assert list(read_table("t.csv", like=reading).iloc[0].items()) == list(expected.items())


def test_a_row_of_blanks_keeps_each_columns_kind(reading):
    found = read_table(write("id,new,at,rate,land,kids,price,day\nx,,,,,,unknown,NA\n"), like=reading)
    assert found.isna().all(axis=None)
    assert [dtype.kind for dtype in found.dtypes] == list("MfOOfmb")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Kids", "Kid", "no column 'Kids'. Did you mean 'Kid'"),
        ("%", "", "'1' in column 'Rate', among numbers in %"),
        ("13/02", "02/13", "'02/13/2021' in column 'Day', among dates, day first"),
    ],
)
def test_a_second_file_that_means_something_else_is_refused(reading, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(write(Path("t.csv").read_text().replace(old, new)), like=reading)


def test_an_order_that_the_first_file_left_open_is_not_assumed():
    first = load_dataset(write("day,y\n" + "".join(f"01/01/{2000 + i},{i % 2}\n" for i in range(30))), "y")
    with pytest.raises(ValueError, match="--dates"):
        read_table(write("day,y\n02/03/2031,1\n"), like=first.reading)


def test_without_a_header_a_second_file_may_lack_the_target():
    like = load_dataset(write(NUMBERS), "2").reading
    assert read_table(write("7,8\n"), like=like).to_dict("list") == {"1": [7], "3": [8]}
    assert read_table(write("7,1,\n"), like=like)["3"].isna().all()
    with pytest.raises(ValueError, match="has 4 columns, but the first had 3"):
        read_table(write("7,1,8,9\n"), like=like)


def test_adult_has_its_published_counts():
    adult = load_adult()
    assert (adult.X.shape, adult.X_test.shape) == ((32_561, 14), (16_281, 14))
    assert adult.positions().sum() + adult.positions(test=True).sum() == 11_687
    assert (len(adult.X.dropna()), len(adult.X_test.dropna())) == (30_162, 15_060)
    assert adult.X_test.iloc[0].tolist()[:4] == [25, "Private", 226_802, "11th"]
    assert adult.X.dtypes.equals(adult.X_test.dtypes)


def test_bike_sharing_has_every_hour_and_no_column_that_gives_the_count_away():
    bikes = load_bike_sharing()
    assert (len(bikes.y) + len(bikes.y_test), bikes.y.sum() + bikes.y_test.sum()) == (17_379, 3_292_679)
    assert {"casual", "registered", "instant"}.isdisjoint(bikes.features)
    assert bikes.X["dteday"].min() == pd.Timestamp(2011, 1, 1)


def test_the_help_of_both_readers_explains_every_option():
    for function, names in (read_table, vars(TableOptions())), (load_dataset, ALL_OPTIONS):
        assert {*names} <= {*re.findall(r"(?m)^(\w+) : .*, default=.*\n    \w", function.__doc__)}
