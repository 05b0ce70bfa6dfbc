"""Which spellings are one value, and how a value is found among known ones."""

import datetime

import pandas as pd
import pytest

from boostlib.spelling import Matcher, fold, tidy

ALIKE = [
    ["New York", " new  york ", "NEW\xa0YORK.", "New\u200b York", "Ｎｅｗ York"],
    ["Köln", "KO\u0308LN"],
    ["Straße", "STRASSE"],
    ["don't - ever", "Don’t – ever"],
    [7, 7.0, "7", "007", "+7.00", "7.", "0.7E1", "７"],
    [10**30 + 1, "1000000000000000000000000000001"],
    [10**30 + 2],
    [True, "TRUE", "Yes."],
    [False, "false", "NO"],
    [1],
    ["2021-03-04", datetime.date(2021, 3, 4), pd.Timestamp("2021-03-04")],
    [pd.Timestamp("2021-03-04 10:00")],
    ["Koln"],
]


def test_spellings_of_one_value_fold_alike_and_no_others():
    keys = [{fold(value) for value in group} for group in ALIKE]
    assert all(len(key) == 1 for key in keys)
    assert len(set.union(*keys)) == len(ALIKE)


def test_tidying_keeps_what_a_reader_sees():
    assert tidy("\ufeff Ko\u0308ln\t\x00 Süd. ") == "Köln Süd."


@pytest.mark.parametrize(
    ("value", "found"),
    [
        ("Aa", ["Aa"]),
        ("aA", ["AA", "Aa", "aa"]),
        ("BONN ", ["Bonn"]),
        ("Cork", []),
        ("7", ["7"]),
        (" 007", ["007"]),
        (7, ["007", "7"]),
        (8.0, ["08"]),
        ("TRUE", ["true"]),
        (True, ["true", "yes"]),
    ],
)
def test_an_exact_match_comes_before_a_folded_one(value, found):
    known = ["AA", "Aa", "aa", "Bonn", "007", "7", "08", "true", "yes"]
    assert [known[place] for place in Matcher(known).places(value)] == found
