"""Our short compile pipeline, with its own ranges, builtins and variables, against Python and NumPy."""

import math
from itertools import product

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from boostlib.runtime.compilation import jitable, kernel
from boostlib.runtime.orders import RUN, QueryOrder
from boostlib.runtime.sums import total
from boostlib.runtime.wide import how_many_below, load, look_up, spread, store


def ranges(a, b, c):
    digest, i = 0, 99
    for i in range(a, b, c or 7):
        digest = (31 * digest + i) % 1009
    for k, (j, m) in enumerate(zip(range(a, b), range(c))):  # noqa: B905 - Numba's zip has no `strict`
        digest += k * j + m
    span = range(a, b)
    return digest, i, span.start, span.stop, span.step, len(span)


def swaps(a, b, c):
    """Each new value is the old value of another variable, and one is read after it has been replaced."""
    previous = 0
    for _ in range(4):
        previous, a, b, c = a, b, c, a + 1
        if a > 3:
            break
        if b < 0:
            continue
        a, c = c, a
    return previous, a, b, c


def widening(a, b, c):
    """A variable starts as an integer and becomes a float."""
    x = a
    while x < b:
        x += 1.5
    pair = x, c
    return int(pair[0]), pair[1] ** 2, x**2, pair[-1], min(a, x, c), max(a, b, c), int(a < b), a // 3, a % 3


@pytest.mark.parametrize("function", [ranges, swaps, widening])
def test_a_kernel_and_what_it_calls_compute_what_python_does(function):
    callers = kernel(function), kernel(_calling(jitable(function)))
    for arguments in product([-7, -2, -1, 0, 1, 2, 5], repeat=3):
        assert [caller(*arguments) for caller in callers] == [function(*arguments)] * 2


def _calling(function):
    def call(a, b, c):
        return function(a, b, c)

    call.__qualname__ = f"call_{function.__name__}"  # its name in the cache
    return call


def extremes(a, b):
    return min(a, b), max(a, b)


def test_min_and_max_treat_nan_and_signed_zeros_as_numba_does():
    ours, theirs = kernel(extremes), numba.njit(extremes)
    for pair in product([np.nan, -0.0, 0.0, 1.0, -np.inf], repeat=2):
        assert repr(ours(*pair)) == repr(theirs(*pair))


@kernel
def eight_at_a_time(words, floats, places):
    below = how_many_below(load(words, 1), 5)
    store(words, 1, ((load(words, 1) >> 3) ^ spread(9) | (load(words, 0) << 2)) & -2)
    store(floats, 0, load(floats, 0) + look_up(floats, places, 2))
    return below


def test_wide_values_act_as_arrays_of_eight():
    rng = np.random.default_rng(0)
    words, floats, places = rng.integers(-99, 99, 9), rng.normal(size=256), rng.integers(0, 256, 10, np.uint8)
    new_words, new_floats = words.copy(), floats.copy()
    assert eight_at_a_time(new_words, new_floats, places) == (words[1:] < 5).sum()
    assert_array_equal(new_words[1:], ((words[1:] >> 3) ^ 9 | (words[:8] << 2)) & -2)
    assert_array_equal(new_floats[:8], floats[:8] + floats[places[2:]])


def test_a_total_takes_each_value_once():
    values, compiled = 2.0 ** np.arange(40), kernel(total)
    for n in range(len(values)):
        assert compiled(values[:n]) == math.fsum(values[:n])


@kernel
def sort_queries(order, count, F):
    for query in range(count):
        order.sort(query, F)


def test_queries_are_sorted_by_falling_score_and_then_by_row_whatever_came_before():
    rng = np.random.default_rng(0)
    query = rng.permutation(np.repeat(np.arange(6), [1, 2, RUN, RUN + 1, 2 * RUN, 5 * RUN + 3]))
    order, n = QueryOrder(query), len(query)
    sort_queries(order, 6, rng.choice([np.nan, 1, 2], n))
    for F in (rng.normal(size=n), rng.choice([-np.inf, -0.0, 0, 1], n), 1.0 * np.arange(n), np.zeros(n)):
        sort_queries(order, 6, F)
        assert_array_equal(order.rows, np.lexsort([-F, query]))
