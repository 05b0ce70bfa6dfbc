"""The client's part in a fit: it deals out the shards, collects finished rounds, and starts again after a loss."""

import time
import uuid
from collections import Counter
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import dask
from distributed import Client, Future, KilledWorker, Scheduler, get_client
from distributed.scheduler import TaskState
from sklearn.base import clone

from boostlib.boosting.fitted import Fitted
from boostlib.cluster import worker as remote
from boostlib.cluster.parts import parts_of, row_count
from boostlib.cluster.shards import check_supported, with_rounds
from boostlib.cluster.worker import BrokenOffError, Job, Traffic
from boostlib.estimators.newton_base import NewtonBoost
from boostlib.help import documented
from boostlib.prediction.ensemble import Forest

Model = TypeVar("Model", bound=NewtonBoost)

# In seconds.
POLL = 0.25  # between two checks on the workers
ANSWER = 5  # for a worker to answer
REPLACEMENT = 5  # for a lost worker's successor, before another takes its shard on top of its own
ANY_WORKER = 60  # for a cluster that has none, or none that may compute the rows

ATTEMPTS = 3  # in a row, without a new round


class WorkerLostError(RuntimeError):
    """Training cannot go on. `model` is an estimator with the rounds that were finished, or None if there are none."""

    model: Any = None


@documented()
def fit(
    model: Model,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    base_margin: Any = None,
    eval_set: Any = None,
    sample_weight_eval_set: Any = None,
    base_margin_eval_set: Any = None,
    client: Client | None = None,
) -> Model:
    """Train on the rows of Dask arrays or frames, where they lie, and return `model`. An error leaves it as it was.

    Parameters:
        model: A NewtonBoostClassifier or NewtonBoostRegressor.
        X, y, sample_weight, base_margin: As in the model's own `fit`, but as Dask arrays, or as a Dask frame and
            series with its partitions.
        eval_set, sample_weight_eval_set, base_margin_eval_set: As in the model's own `fit`. They are copied whole to
            every worker.
        client: The Dask client. None is the current one.
    """
    check_supported(model)
    parts = parts_of({"X": X, "y": y, "sample_weight": sample_weight, "base_margin": base_margin})
    client = client or get_client()
    (held_out,) = dask.compute(
        {
            "eval_set": eval_set,
            "sample_weight_eval_set": sample_weight_eval_set,
            "base_margin_eval_set": base_margin_eval_set,
        },
        scheduler=client,
    )
    fitted = Driver(client, clone(model), held_out).run(parts)
    fitted.inputs.schema.warn()  # the workers' warnings stay in their logs
    model._fitted = fitted
    return model


class Driver:
    """Runs one fit. If a worker is lost, its shard moves whole to another, so the model does not change."""

    def __init__(self, client: Client, model: Any, held_out: dict[str, Any]) -> None:
        self.client = client
        self.model = model
        self.held_out = held_out
        self.shards: list[tuple[list[Future], list[range]]] = []  # the parts, and their places among all rows
        self.workers: list[str] = []  # of each shard
        self.rounds: list[Forest] = []
        self.outline: Fitted | None = None  # the model in training, without its rounds
        self.traffic: list[Traffic] = []
        self.had_workers = False

    def run(self, parts: list[Any]) -> Fitted:
        try:
            self._deal(self.client.compute(parts))
            failures = 0
            while True:
                finished = len(self.rounds)
                try:
                    return self._attempt()
                except (BrokenOffError, KilledWorker) as error:
                    failures = 1 if len(self.rounds) > finished else failures + 1
                    if failures >= ATTEMPTS:
                        raise self._lost(f"Training broke off {failures} times in a row. {error}") from error
                self._move_shards()
        except CancelledError as error:
            raise self._lost("Dask cannot compute the rows again that a lost worker held.") from error
        finally:
            self.shards = []  # a traceback must not keep the rows on the workers

    def _deal(self, parts: list[Future]) -> None:
        """Group the parts into shards: one for each worker that holds some."""
        name = _new_name()
        counts = self.client.map(row_count, parts, key=[(name, i) for i in range(len(parts))])
        sizes = self._results(name, counts)
        holders, shards = self.client.who_has(parts), {}  # type: ignore[var-annotated]
        for part, size, stop in zip(parts, sizes, accumulate(sizes), strict=True):
            if size:
                own, places = shards.setdefault(min(holders[part.key], default="lost"), ([], []))
                own.append(part)
                places.append(range(stop - size, stop))
        if not shards:
            raise ValueError("No row has any weight, so there is nothing to learn from.")
        self.workers, self.shards = list(shards), list(shards.values())

    def _attempt(self) -> Fitted:
        client, name, tasks = self.client, _new_name(), []
        try:
            alive = self._alive()
            _refuse_loss(min(set(self.workers) - set(alive), default=None))
            self._ask(remote.open_job, name, workers=alive)
            job = Job(name, self.workers, self.model, self.held_out, list(self.rounds))
            shared = client.submit(lambda: job, key=f"{name}-job")  # the client sends it once
            for rank, (worker, shard) in enumerate(zip(self.workers, self.shards, strict=True)):
                tasks.append(
                    client.submit(remote.train, shared, rank, *shard, workers=[worker], key=(name, rank))
                )
            fitted, self.traffic = map(list, zip(*self._results(name, tasks), strict=True))
            return fitted[0]
        except (BrokenOffError, KilledWorker, CancelledError):
            self._collect(name, self._alive())
            raise
        finally:
            client.cancel(tasks)
            self._ask(remote.close_job, name, workers=self._alive())

    def _results(self, name: str, tasks: list[Future]) -> list[Any]:
        """Wait for the tasks. Dask itself would wait for ever for a worker that is not coming back."""
        polled = running = time.monotonic()
        while True:
            for rank, task in enumerate(tasks):
                if task.status in ("error", "cancelled"):
                    self._raise(task, rank)
            if all(task.status == "finished" for task in tasks):
                return self.client.gather(tasks)
            time.sleep(POLL / 25)
            if time.monotonic() > polled + POLL:
                can_go_on = self._poll(name, len(tasks))
                polled = time.monotonic()
                if can_go_on:
                    running = polled
                elif polled > running + ANY_WORKER:
                    raise self._lost("No worker is left that may compute the rows.")

    def _raise(self, task: Future, rank: int) -> None:
        try:
            task.result()
        except Exception as error:
            if self.workers:
                error.add_note(f"This happened on the rows of the worker {self.workers[rank]}.")
            raise

    def _alive(self) -> list[str]:
        """The shards' workers that are still there, each once."""
        present = self.client.nthreads()
        return [worker for worker in dict.fromkeys(self.workers) if worker in present]

    def _poll(self, name: str, count: int) -> bool:
        """Collect the new rounds, and say whether the tasks have workers to run on, or may still get their first."""
        status = self.client.run_on_scheduler(_task_status, name, count)
        _refuse_loss(status.lost)
        self._collect(name, self.workers)
        self.had_workers |= status.has_workers
        return not (status.is_stuck if status.has_workers else self.had_workers)

    def _collect(self, name: str, alive: list[str]) -> None:
        """Fetch the rounds that have finished since the last call. Every shard has them all, so ask one."""
        for answer in self._ask(remote.new_rounds, name, len(self.rounds), workers=alive[:1]):
            if answer:
                self.outline = answer[0]
                self.rounds += answer[1]

    def _ask(self, function: Any, *arguments: Any, workers: list[str]) -> list[Any]:
        """Run the function on the `workers`, and return the results of those that answer."""
        with suppress(TimeoutError):
            if workers:
                answers = self.client.run(
                    function, *arguments, workers=workers, on_error="ignore", callback_timeout=ANSWER
                )
                return list(answers.values())
        return []

    def _move_shards(self) -> None:
        """Give each lost worker's shard to the worker that has the fewest."""
        for count, patience in ((len(self.workers), REPLACEMENT), (1, ANY_WORKER)):
            deadline = time.monotonic() + patience
            time.sleep(POLL)  # a worker may notice a loss before the scheduler does
            while len(alive := self.client.nthreads()) < count and time.monotonic() < deadline:
                time.sleep(POLL)
        if not alive:
            raise self._lost("The cluster has no workers left.")
        for rank, worker in enumerate(self.workers):
            if worker not in alive:
                self.workers[rank] = min(alive, key=Counter(self.workers).__getitem__)

    def _lost(self, cause: str) -> WorkerLostError:
        if not self.outline:
            return WorkerLostError(cause)
        error = WorkerLostError(f"{cause} This error's `model` has the {len(self.rounds)} finished rounds.")
        error.model = self.model._holding(with_rounds(self.outline, self.rounds))
        return error


def _new_name() -> str:
    return f"boostlib-{uuid.uuid4().hex}"


def _refuse_loss(worker: str | None) -> None:
    if worker:
        raise BrokenOffError(f"The worker {worker} was lost.")


class TaskStatus(NamedTuple):
    has_workers: bool
    is_stuck: bool
    lost: str | None  # a worker that has gone, though a task is tied to it


def _task_status(name: str, count: int, dask_scheduler: Scheduler) -> TaskStatus:
    """Runs on the scheduler. The tasks have the keys (name, 0), (name, 1) and so on. Some may not have arrived yet."""
    known, workers = dask_scheduler.tasks, dask_scheduler.workers
    tasks = {known[name, i] for i in range(count) if (name, i) in known}
    lost = {worker for task in tasks for worker in task.worker_restrictions or () if worker not in workers}
    return TaskStatus(bool(workers), _is_stuck(tasks), min(lost, default=None))


def _is_stuck(tasks: set[TaskState]) -> bool:
    """Whether these tasks wait for one that no worker may run."""
    while tasks:
        if any(task.state == "no-worker" for task in tasks):
            return True
        tasks = {needed for task in tasks for needed in task.waiting_on or ()}
    return False
