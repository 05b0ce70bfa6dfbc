"""Structs, and steps that a team shares out."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from boostlib.arrays import Array
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import load_acquire, store_release, yield_core
from boostlib.runtime.pointers import address_of
from boostlib.runtime.reducer import Reducer
from boostlib.runtime.structs import Struct
from boostlib.runtime.threads import Team, Threads


class Visits(Struct):
    team: Team
    counts: Array
    total: int

    def __init__(self, team, n):
        self.team, self.counts = team, np.zeros(n, np.int64)

    @kernel
    def run(self, times):
        for _ in range(times):
            self.team.run(address_of(self.visit), np.inf)
            self.total += self.counts[len(self.counts) - 1]

    def visit(self, thread):
        for stretch in self.team.stretches(thread):
            for row in self.team.rows(stretch, len(self.counts)):
                self.counts[row] += 1

    @kernel
    def meet(self):
        self.team.run(address_of(self.wait_for_the_other), np.inf)

    def wait_for_the_other(self, thread):
        store_release(self.counts, thread, 1)
        for _ in range(10**7):
            if load_acquire(self.counts, 1 - thread):
                self.counts[2 + thread] = 1
                return
            yield_core()


@pytest.mark.parametrize("awake", [True, False], ids=["with helpers", "while they sleep"])
def test_every_row_is_visited_once_before_the_leader_goes_on(awake):
    with Threads(4) as threads:
        visits = Visits(threads.team(10**9), 1001)
        if awake:
            threads.wake(visits.team)
        visits.run(5000)
    assert visits.team.size > 1
    assert_array_equal(visits.counts, 5000)
    assert visits.total == 5000 * 5001 // 2


def test_shares_run_side_by_side_also_after_python_tasks_and_helpers_leave_at_the_end():
    with Threads(2) as threads:
        for _ in range(2):
            visits, both = Visits(threads.team(10**9), 4), threading.Barrier(2, timeout=60)
            Visits.meet.compile(
                (visits._numba_type_,)
            )  # or the helper would tire of waiting for the compiler
            threads.wake(visits.team)
            visits.meet()
            assert_array_equal(visits.counts, 1)
            threads.map(lambda _, both=both: both.wait(), range(2))
        threads.wake(visits.team)
        helpers = list(threads._pool._threads)
    for helper in helpers:
        helper.join(60)
        assert not helper.is_alive()


def test_little_work_gets_no_helpers():
    with Threads(2) as threads:
        assert threads.team(1000).size == 1


def test_a_field_refuses_an_array_that_compiled_code_would_misread():
    visits = Visits(Team(1), 4)
    with pytest.raises(TypeError, match="cannot change"):
        visits.counts = np.zeros(4, np.int8)
    with pytest.raises(TypeError, match="contiguous"):
        visits.counts = np.zeros(8, np.int64)[::2]


class Message(Struct):
    reducer: Reducer
    sums: Array
    peaks: Array

    @kernel
    def send(self):
        self.reducer.pool(self.sums, self.peaks)


def test_a_reducer_pools_from_compiled_code_and_keeps_the_error_of_an_exchange():
    others = iter([(np.array([10, 20]), np.array([0.5, 9.0]))])
    message = Message()
    message.reducer = Reducer(lambda value, combine: combine(value, next(others)))
    message.sums, message.peaks = np.array([1, 2]), np.array([3.0, 4.0])
    message.send()
    message.reducer.check()
    assert (message.sums.tolist(), message.peaks.tolist()) == ([11, 22], [3, 9])
    message.send()
    with pytest.raises(StopIteration):
        message.reducer.check()
