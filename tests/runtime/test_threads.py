"""The pool of threads."""

import threading

import pytest

from boostlib.runtime.threads import Threads


def test_tasks_overlap_and_results_keep_their_order():
    both = threading.Barrier(2, timeout=60)

    def task(item):
        both.wait()
        return item * item

    with Threads(2) as threads:
        assert threads.map(task, range(6)) == [0, 1, 4, 9, 16, 25]


def test_a_shared_task_that_maps_again_stays_on_its_thread():
    def task(_):
        return set(threads.map(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}

    with Threads(2) as threads:
        assert threads.map(task, range(4)) == [True] * 4


def test_an_error_on_another_thread_reaches_the_caller():
    both = threading.Barrier(2, timeout=60)

    def task(_):
        both.wait()
        if threading.current_thread().name.startswith("boostlib"):
            raise KeyError("from the pool")

    with Threads(2) as threads, pytest.raises(KeyError, match="from the pool"):
        threads.map(task, range(2))
