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

from boostlib.runtime.team import Team

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_SHARING = 100_000  # steps of work, each about a nanosecond, below which waking a thread costs more
MEETING = 10_000  # steps of work that a member of a team costs the others


def thread_count(n_jobs: int | None) -> int:
    """None, 0 and −1 mean every usable core, and −2 all but one. More threads than cores would gain nothing."""
    if n_jobs and n_jobs > 0:
        return min(int(n_jobs), 2 * (os.cpu_count() or 1))
    return max(1, cpu_count() + 1 + int(n_jobs or -1))


class Threads:
    """Runs tasks on the calling thread and `count` − 1 others. Use it in a `with` block."""

    def __init__(self, n_jobs: int | None = 1) -> None:
        self._n_jobs = n_jobs
        self._helpers: list[Future[None]] = []
        self._team: Team | None = None
        self._local = threading.local()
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
    def count(self) -> int:
        """How many threads a `map` would use. Inside a shared task that is 1: the others are busy."""
        return 1 if getattr(self._local, "busy", False) else self._count

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], work: float = np.inf
    ) -> list[Result]:
        """[task(item) for item in items], shared out if `work` is enough. An error or Ctrl-C stops all threads."""
        results: list[Any] = [None] * len(items)
        queue = iter(range(len(items)))
        helpers = min(self.count, len(items)) - 1 if work >= WORTH_SHARING and len(items) > 1 else 0
        if helpers and self._helpers:
            self._dismiss_helpers()

        def drain() -> None:
            was_busy = getattr(self._local, "busy", False)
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
        """The team for kernels whose passes take about `work` steps. The first that asks for helpers fixes its size.

        Every member adds to the cost of a meeting, so the size grows only with the root of the work.
        """
        size = int(math.sqrt(work / MEETING))
        if size < 2 or self.count == 1:
            return self._alone
        self._team = self._team or Team(min(size, self.count))
        return self._team

    def wake(self, team: Team) -> None:
        """Call this before a kernel that shares out its steps. Helpers stay awake from one call to the next."""
        if team.size > 1 and not (self._helpers and team.is_complete):
            self._dismiss_helpers()
            team.recall()
            self._helpers = [self._pool.submit(team.serve, share) for share in range(1, team.size)]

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
