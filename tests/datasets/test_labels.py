"""A stray spelling makes no class, and a real class loses no rows."""

from collections import Counter

import pytest

from boostlib.datasets import load_dataset


@pytest.fixture
def counts(tmp_path):
    """Load a target with so many rows of each spelling, and count the rows of each class."""

    def counts(spellings, first_size="0", **options):
        labels = [name for name, count in spellings.items() for _ in range(count)]
        rows = "".join(f'{i or first_size},"{label}"\n' for i, label in enumerate(labels))
        (tmp_path / "t.csv").write_text("size,y\n" + rows, encoding="utf-8")
        dataset = load_dataset(tmp_path / "t.csv", "y", **options)
        found = Counter(map(str, [*dataset.y, *dataset.y_test]))
        assert sorted(found) == sorted(dataset.classes)
        return found

    return counts


def common(names):
    return dict.fromkeys(names.split("|"), 20)


@pytest.mark.parametrize("classes", ["yes|no", "TRUE|FALSE", "male|female", "0|1"])
@pytest.mark.parametrize("mark", ["NA", "n/a", "#N/A", "NaN", "<NA>", "NULL", r"\N", "None", "?", "-", "."])
def test_a_missing_mark_is_no_third_side(counts, classes, mark):
    assert counts(common(classes) | {mark: 15}) == common(classes)


def test_among_words_na_is_missing_if_it_is_rare_or_marks_missing_numbers(counts):
    assert counts(common("cat|dog|eel") | {"NA": 3}) == common("cat|dog|eel")
    assert counts(common("cat|dog|NA"), first_size="NA") == common("cat|dog")


@pytest.mark.parametrize(
    "spellings",
    [
        *map(common, ["None|Mild|Severe", "None|Insomnia|Apnea", "NA|EU|AS", "+|-", "+|-|o", "yes|no|maybe"]),
        *map(common, ["A|A+|A-|AA", "<=50K|>50K", "1-2|12|x|y|z", "-1|0|1", "か|が", "0|99"]),
        common("C|C++|C#|R|Ruby|Cobol"),
        common("|".join("ABFNTY")),
        common("Mild|Severe") | {"None": 2},
        common("labour|green") | {"none": 2},
        common("im|cp|Type A|Type II|male") | {"imL": 2, "Type B": 1, "Type III": 1, "female": 1},
    ],
    ids=" ".join,
)
def test_real_classes_keep_every_row(counts, spellings):
    assert counts(spellings) == spellings


@pytest.mark.parametrize(
    ("classes", "stray"),
    [
        *[
            ("yes|no", stray)
            for stray in ("YES", "Y", "1", "0.0", "true", "'yes'", "yes;", "ｙｅｓ", "yse", "-1")
        ],
        ("Male|Female", "M"),
        ("café|tea", "cafe"),
        ("not spam|spam", "not_spam"),
        ("1-2|few|many", "1–2"),
        ("1|few|many", "1.0"),
        ("setosa|virginica", "setossa"),
        ("cat|dog", "None"),
        ("DE|FR", "NA"),
        ("0|1", "-999"),
    ],
)
def test_a_doubtful_spelling_is_refused_by_line_and_kept_on_request(counts, classes, stray):
    spellings = common(classes) | {stray: 1}
    with pytest.raises(ValueError, match=rf"[Ll]ine {len(common(classes)) * 20 + 2}\b.*--t"):
        counts(spellings)
    assert counts(spellings, text=["y"]) == spellings


def test_a_common_na_among_words_is_refused(counts):
    with pytest.raises(ValueError, match=r"'NA' .* a class or a missing value"):
        counts(common("cat|dog|NA"))


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#NAME?", "####", "Err:502"])
def test_a_spreadsheets_error_is_no_class(counts, error):
    with pytest.raises(ValueError, match=r"Line 42 .* spreadsheet's error"):
        counts(common("cat|dog") | {error: 1})


def test_a_final_full_stop_and_a_numbers_form_make_no_class(counts):
    assert counts(common("<=50K|>50K|<=50K.|>50K.")) == {"<=50K": 40, ">50K": 40}
    assert counts(common("0|1|1.0|-0")) == {"0": 40, "1": 40}
