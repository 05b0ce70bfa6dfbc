"""Two real tables from the UCI Machine Learning Repository. data/tables/README.md has their credit."""

from dataclasses import replace

from boostlib.datasets.dataset import Dataset
from boostlib.datasets.design import Design
from boostlib.datasets.options import Options
from boostlib.datasets.reading import read_table
from boostlib.datasets.table import load_table
from boostlib.resources import resource

_ADULT = [
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"),
    *("relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country"),
    "income",
]


def load_adult() -> Dataset:
    """Does a person earn over $50,000? The 1994 US census, with its own 32,561 training and 16,281 test rows."""
    train, test = (
        read_table(resource(f"data/tables/adult.{part}.gz"), header=False).set_axis(_ADULT, axis=1)
        for part in ("data", "test")
    )
    y, y_test = (rows.pop("income").str.removesuffix(".").to_numpy() for rows in (train, test))
    test = test.astype(train.dtypes)  # the training rows have every category, and one country more
    return Dataset("Adult", train, y, test, y_test, ["<=50K", ">50K"], list(train))


def load_bike_sharing() -> Dataset:
    """Bicycles rented in each of 17,379 hours in Washington, D.C., with a fifth of the hours held out.

    `casual` and `registered` add up to the target `cnt`, and `instant` numbers the rows, so they are left out.
    """
    options = Options(drop=["instant", "casual", "registered"])
    hours = load_table(resource("data/tables/hour.csv.gz"), "cnt", "regression", options, Design())
    return replace(hours, name="Bike Sharing")
