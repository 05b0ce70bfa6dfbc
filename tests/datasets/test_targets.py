import numpy as np
import pandas as pd
import pytest

from boostlib.datasets.targets import choose_task


def task_of(numbers, given=None):
    return choose_task(pd.Series(numbers, dtype=float), given)


@pytest.mark.parametrize("n", [300, 3000])
def test_overdispersed_counts_are_numbers(n):
    random = np.random.default_rng(0)
    tasks = [task_of(random.poisson(random.gamma(1, 1.2, n))) for _ in range(100)]
    assert tasks.count("regression") >= 98


@pytest.mark.parametrize(
    "sizes", [[999, 1], [50, 50, 50], [900, 70, 30], [70, 2, 17, 29], [20] * 10], ids=str
)
def test_codes_are_classes_even_if_their_sizes_differ(sizes):
    assert task_of(np.repeat(range(len(sizes)), sizes)) == "classification"


def test_the_task_can_be_given():
    counts = np.repeat(range(4), [90, 30, 8, 1])
    assert (task_of(counts), task_of(counts, "classification")) == ("regression", "classification")
