"""What runs on a worker: a task that trains one shard, and talks to the others over the workers' own connections."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from distributed import Worker, get_worker, secede
from distributed.comm import Comm, connect
from distributed.protocol import to_serialize
from sklearn.base import clone

from boostlib.boosting.fitted import Fitted
from boostlib.boosting.state import Journal
from boostlib.cluster.parts import Part, joined
from boostlib.cluster.shards import allreduce, train_shard, with_rounds
from boostlib.prediction.ensemble import Forest
from boostlib.runtime.reducer import Reducer

HANDLER = "boostlib"
POLL = 0.1  # seconds between two checks that a waiting task is still wanted


class Job(NamedTuple):
    """One attempt at a fit."""

    name: str
    workers: list[str]  # of each shard
    model: Any
    held_out: dict[str, Any]
    rounds: list[Forest]  # those that earlier attempts finished


@dataclass
class Traffic:
    """What one shard has sent."""

    exchanges: int = 0
    messages: int = 0
    bytes: int = 0


class BrokenOffError(Exception):
    """A shard cannot go on, through no fault of its rows."""


@dataclass
class JobState:
    """A worker's part in one job: the journals of its shards, and their messages by receiver and sender."""

    journals: dict[int, Journal] = field(default_factory=dict)
    inboxes: dict[tuple[int, int], SimpleQueue[Any]] = field(default_factory=dict)

    def inbox(self, receiver: int, sender: int) -> SimpleQueue[Any]:
        return self.inboxes.setdefault((receiver, sender), SimpleQueue())


JOBS: dict[tuple[str, str], JobState] = {}  # by worker and job, because workers may share a process


def open_job(job: str, dask_worker: Worker) -> None:
    """Start to accept the job's messages, which may arrive before its task. Those of other jobs are dropped."""

    def deliver(job: str, receiver: int, sender: int, value: Any) -> None:
        if state := JOBS.get((dask_worker.address, job)):
            state.inbox(receiver, sender).put(value)

    dask_worker.handlers[HANDLER] = deliver
    JOBS[dask_worker.address, job] = JobState()


def close_job(job: str, dask_worker: Worker) -> None:
    JOBS.pop((dask_worker.address, job), None)


def new_rounds(job: str, known: int, dask_worker: Worker) -> tuple[Fitted, list[Forest]] | None:
    """The model in training without its rounds, and those after the `known` ones, if there are any."""
    for journal in list(JOBS.get((dask_worker.address, job), JobState()).journals.values()):
        if rounds := journal.rounds[known:]:
            return with_rounds(journal.fitted, []), rounds
    return None


def train(job: Job, rank: int, parts: list[Part], places: list[range]) -> tuple[Fitted | None, Traffic]:
    """Only the first shard returns the model. While the task runs, the scheduler counts its worker as busy."""
    secede()  # two shards on one worker must not wait for each other's thread
    link = PeerLink(get_worker(), job, rank)
    try:
        journal = link.state.journals[rank] = Journal(list(job.rounds))
        model = clone(job.model).set_params(n_jobs=job.model.n_jobs or link.worker.state.nthreads)
        fitted = train_shard(model, joined(parts), Reducer(link.exchange, places), journal, **job.held_out)
        link.flush()
    finally:
        link.close()
    return fitted if rank == 0 else None, link.traffic


class PeerLink:
    """The task's thread hands its messages to the worker's event loop, and waits for the others'."""

    def __init__(self, worker: Worker, job: Job, rank: int) -> None:
        self.worker = worker
        self.job = job
        self.rank = rank
        self.size = len(job.workers)
        self.task = worker.state.tasks.get(worker.get_current_task())
        self.state = JOBS.get((worker.address, job.name), JobState())
        self.traffic = Traffic()
        self.comms: dict[int, Comm] = {}
        self.writes: list[Future[int]] = []
        self.reads: list[Future[Any]] = []  # nothing comes back, so these end only when a connection breaks

    def exchange(self, value: Any, combine: Any) -> Any:
        self._check_wanted()
        self.traffic.exchanges += 1
        result = allreduce(self, value, combine)
        self.flush()  # the caller may now change what it sent
        return result

    def send(self, rank: int, value: Any) -> None:
        if rank not in self.comms:
            address = self.job.workers[rank]
            self.comms[rank] = self._result(self._start(connect(address, **self.worker.connection_args)))
            self.reads.append(self._start(self.comms[rank].read()))
        message = {"op": HANDLER, "reply": False, "job": self.job.name, "receiver": rank, "sender": self.rank}
        self.writes.append(self._start(self.comms[rank].write(message | {"value": to_serialize(value)})))
        self.traffic.messages += 1

    def receive(self, rank: int) -> Any:
        while True:
            try:
                return self.state.inbox(self.rank, rank).get(timeout=POLL)
            except Empty:
                self._check_wanted()
                for read in filter(Future.done, self.reads):
                    self._result(read)

    def flush(self) -> None:
        while self.writes:
            self.traffic.bytes += self._result(self.writes.pop())

    def close(self) -> None:
        for comm in self.comms.values():
            self.worker.loop.add_callback(comm.close)

    def _start(self, action: Coroutine[Any, Any, Any]) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(action, self.worker.loop.asyncio_loop)  # type: ignore[attr-defined]

    def _result(self, future: Future[Any]) -> Any:
        while not wait([future], POLL).done:
            self._check_wanted()
        try:
            return future.result()
        except OSError as error:
            raise BrokenOffError(f"The worker {self.worker.address} cannot reach another: {error}") from None

    def _check_wanted(self) -> None:
        """Dask cannot stop a thread, so the task checks whether its client has given up or gone."""
        is_open = (self.worker.address, self.job.name) in JOBS
        if not is_open or self.task is None or self.task.state == "cancelled":
            close_job(self.job.name, self.worker)
            raise BrokenOffError("The fit was called off.")
