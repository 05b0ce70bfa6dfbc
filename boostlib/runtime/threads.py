"""A pool of threads for one call of `fit` or `predict`. It runs Python tasks, or helps a kernel as its `Team`.

Kernels release the interpreter lock, so plain threads use every core. Unlike OpenMP they survive a fork and
can run beside other fits.
"""

import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from joblib import cpu_count

from boostlib.arrays import Array
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import load_acquire, pause, store_release, swap_if, yield_core
from boostlib.runtime.methods import inline
from boostlib.runtime.pointers import call
from boostlib.runtime.structs import Struct
from boostlib.runtime.views import aligned

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is counted in operations of about a nanosecond.
WORTH_WAKING = 100_000  # below this work, waking a thread of the pool costs more than it gains
WORTH_POSTING = 1500  # the same for a team's helper, which is awake already
MEETING = 10_000  # the work that each member of a team costs the others

MOST_THREADS = 2 * (os.cpu_count() or 1)
SPINS = 500  # a thread that has waited this long, some microseconds, offers its core to others
PATIENCE = 10_000  # and a helper goes back to sleep after some milliseconds without work
STRETCHES = 16  # of rows, for each thread. With one, a table sorted by some column would give it whole nodes.
STRETCH_ROWS = (
    2**14
)  # about the fewest. The processor reads ahead, beyond a stretch's end into another thread's rows.

STATE, CODE, STRUCT = 0, 1, 2  # the words of a helper's mailbox
IDLE, POSTED, TAKEN = 0, 1, 2  # its states
WORKING, DISMISSED, RETIRED = 0, 1, 2  # the words of the leader's mailbox


class Team(Struct):
    """Runs a method on several threads from inside a kernel, at a cost of well under a microsecond.

    The thread that runs the kernel leads. It posts method(i) to helper i, runs method(0), and then runs every call
    that its helper has not begun. So it never waits for a helper that is asleep or has lost its core.
    """

    size: int
    mailboxes: Array

    def __init__(self, size: int) -> None:
        self.size = size
        self.mailboxes = aligned(size, 16)
        self._orders = self.mailboxes[0].data

    @property
    def is_complete(self) -> bool:
        """Whether all helpers are still serving."""
        return not self._orders[RETIRED]

    def dismiss(self) -> None:
        self._orders[DISMISSED] = 1

    def recall(self) -> None:
        self._orders[DISMISSED] = self._orders[RETIRED] = 0

    def run(self, method: tuple[int, int], work: float) -> None:
        """Run method(0) to method(size − 1), in parallel if `work` is enough, and return when all have finished."""
        code, struct = method
        if self.size == 1 or work < WORTH_POSTING:
            for thread in range(self.size):
                call(code, struct, thread)
            return
        store_release(self.mailboxes[0], WORKING, 1)
        for thread in range(1, self.size):
            mailbox = self.mailboxes[thread]
            mailbox[CODE] = code
            mailbox[STRUCT] = struct
            store_release(mailbox, STATE, POSTED)
        call(code, struct, 0)
        for thread in range(1, self.size):
            self._take(thread)
        for thread in range(1, self.size):
            waited = 0
            while load_acquire(self.mailboxes[thread], STATE) != IDLE:
                waited = self._wait(waited)
        store_release(self.mailboxes[0], WORKING, 0)

    @inline
    def share(self, thread: int, n: int) -> range:
        """A thread's part of n items, if each takes consecutive ones."""
        return range(n * thread // self.size, n * (thread + 1) // self.size)

    @inline
    def stretches(self, thread: int) -> range:
        """The stretches of rows that a thread owns, for the whole fit."""
        return range(thread, STRETCHES * self.size, self.size)

    @inline
    def rows(self, stretch: int, n: int) -> range:
        """The rows of one stretch, in a table of n rows. A short table leaves the later stretches empty."""
        count = self.size * min(1 + n // (self.size * STRETCH_ROWS), STRETCHES)
        return range(n * stretch // count, n * (stretch + 1) // count) if stretch < count else range(n, n)

    @kernel
    def serve(self, thread: int) -> None:
        """Run the calls posted to helper number `thread`, until it is dismissed or long without work."""
        leader, waited = self.mailboxes[0], 0
        while True:
            waited = 0 if self._take(thread) else self._wait(waited)
            if waited > SPINS:
                if load_acquire(leader, DISMISSED):
                    return
                if waited > PATIENCE and not load_acquire(leader, WORKING):
                    store_release(leader, RETIRED, 1)
                    return

    @inline
    def _take(self, thread: int) -> bool:
        mailbox = self.mailboxes[thread]
        if load_acquire(mailbox, STATE) != POSTED or not swap_if(mailbox, STATE, POSTED, TAKEN):
            return False
        call(mailbox[CODE], mailbox[STRUCT], thread)
        store_release(mailbox, STATE, IDLE)
        return True

    @inline
    def _wait(self, waited: int) -> int:
        if waited < SPINS:
            pause()
        else:
            yield_core()
        return waited + 1


def thread_count(n_jobs: int | None) -> int:
    """None, 0 and −1 mean every usable core, and −2 all but one. More threads than cores would gain nothing."""
    if n_jobs and n_jobs > 0:
        return min(int(n_jobs), MOST_THREADS)
    return max(1, cpu_count() + 1 + int(n_jobs or -1))


class _Local(threading.local):
    busy = False


class Threads:
    """Runs tasks on the calling thread and `count` − 1 others. Use it in a `with` block."""

    def __init__(self, n_jobs: int | None = 1) -> None:
        self._n_jobs = n_jobs
        self._helpers: list[Future[None]] = []
        self._team: Team | None = None
        self._local = _Local()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        if self._team:
            self._team.dismiss()
        if "_pool" in vars(self):
            self._pool.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._count - 1, "boostlib")

    @cached_property
    def _alone(self) -> Team:
        return Team(1)

    @cached_property
    def _count(self) -> int:
        return thread_count(self._n_jobs)  # counting the cores takes longer than predicting a row

    @property
    def are_busy(self) -> bool:
        """Whether the caller is one of several parallel tasks, so that no thread is free to help it."""
        return self._local.busy

    @property
    def count(self) -> int:
        """How many threads a `map` would use."""
        return 1 if self.are_busy else self._count

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], work: float = np.inf
    ) -> list[Result]:
        """[task(item) for item in items], in parallel if `work` is enough. An error or Ctrl-C stops all threads."""
        results: list[Any] = [None] * len(items)
        queue = iter(range(len(items)))
        helpers = min(self.count, len(items)) - 1 if work >= WORTH_WAKING and len(items) > 1 else 0
        if helpers and self._helpers:
            self._dismiss_helpers()

        def drain() -> None:
            was_busy = self.are_busy
            self._local.busy = was_busy or helpers > 0
            try:
                for i in queue:
                    self.stop_if_closed()
                    results[i] = task(items[i])
            finally:
                self._local.busy = was_busy

        futures = [self._pool.submit(drain) for _ in range(helpers)]
        drain()
        for future in futures:
            if not future.cancel():
                future.result()
        return results

    def team(self, work: float) -> Team:
        """Return the team for passes of about `work` operations. The first call that needs helpers fixes its size.

        Every member adds to the cost of synchronising, so the size grows only with the root of the work.
        """
        size = int(math.sqrt(work / MEETING))
        if size < 2 or self.count == 1:
            return self._alone
        self._team = self._team or Team(min(size, self.count))
        return self._team

    def wake(self, team: Team) -> None:
        """Call this before a kernel that uses `team`. Helpers stay awake from one call to the next."""
        if team.size > 1 and not (self._helpers and team.is_complete):
            self._dismiss_helpers()
            team.recall()
            self._helpers = [self._pool.submit(team.serve, thread) for thread in range(1, team.size)]

    def _dismiss_helpers(self) -> None:
        if self._team:
            self._team.dismiss()
        self._helpers, leaving = [], self._helpers
        for helper in leaving:
            if not helper.cancel():
                helper.result()

    def stop_if_closed(self) -> None:
        """End a task whose caller has left, after an error or Ctrl-C."""
        if self._closed:
            raise CancelledError


def spans(n: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` items that cover range(n)."""
    return [slice(start, min(start + max(1, size), n)) for start in range(0, n, max(1, size))]
