"""Running the shards on Dask. Each worker hosts one, and the client combines what they pool."""

import threading
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import reduce
from itertools import accumulate
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

import dask
import dask.array as da
import numpy as np
from distributed import Client, get_client, get_worker, wait
from sklearn.base import clone

from boostlib.arrays import Array
from boostlib.cluster.shards import check_supported, fit_shard
from boostlib.estimators.newton_base import NewtonBoost
from boostlib.runtime.reducer import Reducer

Model = TypeVar("Model", bound=NewtonBoost)
Part = list[Array]  # a run of rows: X, y and perhaps the weights
_STOP = object()


class WorkerLostError(RuntimeError):
    """A worker left the cluster during training, and took its rows' scores with it."""


class _Message(NamedTuple):
    value: Any
    combine: Any = None  # None when the value is the result of the fit, or its error


def fit(
    model: Model,
    X: da.Array,
    y: da.Array,
    sample_weight: da.Array | None = None,
    *,
    eval_set: Any = None,
    sample_weight_eval_set: Any = None,
    client: Client | None = None,
) -> Model:
    """Train `model` on the rows of Dask arrays, where they lie, and return it. An error leaves it as it was.

    `eval_set` is copied to every worker. `client` defaults to the current one.
    """
    check_supported(model)
    client = client or get_client()
    held_out = {"eval_set": eval_set, "sample_weight_eval_set": sample_weight_eval_set}
    shards = _place(client, _parts(X, y, sample_weight))
    job = clone(model), *dask.compute(held_out, scheduler=client)
    pending = [
        client.submit(_Member, *job, *shard, workers=[worker], actor=True, pure=False)
        for worker, shard in shards.items()
    ]
    try:
        fitted = _train(_results(pending, client, list(shards)), client, list(shards))
    finally:
        client.cancel(pending)
    return model._fit_whole(lambda fresh: fresh.__dict__.update(fitted))


def _parts(X: da.Array, y: da.Array, sample_weight: da.Array | None) -> list[Any]:
    """The arrays' runs of rows, not yet computed."""
    arrays = {"X": X, "y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    for name, array in arrays.items():
        if not isinstance(array, da.Array) or array.ndim != (2 if name == "X" else 1):
            raise ValueError(
                f"{name} must be a Dask array of {'rows and columns' if name == 'X' else 'one axis'}."
            )
        if np.isnan(array.shape).any():
            raise ValueError(f"The size of {name} is unknown. Call {name}.compute_chunk_sizes() first.")
        if len(array) != len(X):
            raise ValueError(f"X has {len(X)} rows but {name} has {len(array)}.")
    runs = [array.rechunk((X.chunks[0], -1)[: array.ndim]).to_delayed().ravel() for array in arrays.values()]
    return [dask.delayed(_weighted_rows)(*run) for run in zip(*runs, strict=True)]


def _weighted_rows(X: Array, y: Array, w: Array | None = None) -> Part:
    if any(type(array) is not np.ndarray for array in (X, y)):
        raise ValueError(f"The chunks must be NumPy arrays, not {type(X).__name__} and {type(y).__name__}.")
    return [X, y] if w is None else [array[w != 0] for array in (X, y, w)]


def _row_count(part: Part) -> int:
    return len(part[0])


def _place(client: Client, parts: list[Any]) -> dict[str, tuple[list[Any], list[range]]]:
    """Compute the parts. For each worker, list those that it holds, and their places among all rows."""
    parts = client.compute(parts)
    sizes = client.gather(client.map(_row_count, parts))
    wait(parts)
    holders, shards = client.who_has(parts), {}  # type: ignore[var-annotated]
    for part, size, stop in zip(parts, sizes, accumulate(sizes), strict=True):
        if size:
            if not holders[part.key]:
                raise WorkerLostError("A worker was lost while the rows were being loaded. Call fit again.")
            own, places = shards.setdefault(holders[part.key][0], ([], []))
            own.append(part)
            places.append(range(stop - size, stop))
    if not shards:
        raise ValueError("No row has any weight, so there is nothing to learn from.")
    return shards


def _train(members: list[Any], client: Client, workers: list[str]) -> dict[str, Any]:
    """Combine the members' values and hand the result back, until they have finished."""
    pooled = None
    while True:
        messages = _results([member.exchange(pooled) for member in members], client, workers)
        for (value, _), worker in zip(messages, workers, strict=True):
            if isinstance(value, Exception):
                value.add_note(f"This happened on the rows of the worker {worker}.")
                raise value
        values, (combine, *_) = zip(*messages, strict=True)
        if combine is None:
            return values[0]
        pooled = reduce(combine, values)


def _results(futures: list[Any], client: Client, workers: list[str]) -> list[Any]:
    """Wait for each worker's future. Dask itself would wait for ever for a lost worker to return."""

    def result(future: Any, worker: str) -> Any:
        while True:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                if lost := sorted(set(workers) - set(client.nthreads())):
                    raise _lost(lost[0]) from None
            except (OSError, CancelledError) as error:
                raise _lost(worker) from error

    return list(map(result, futures, workers))


def _lost(worker: str) -> WorkerLostError:
    return WorkerLostError(
        f"The worker {worker} was lost, so training stopped. Call fit again to start over."
    )


class _Member:
    """An actor that trains on one worker's rows. The fit has its own thread, which rests while values are pooled."""

    def __init__(self, model: Any, held_out: dict[str, Any], parts: list[Part], places: list[range]) -> None:
        inbox, outbox = SimpleQueue[Any](), SimpleQueue[_Message]()
        self.inbox, self.outbox = inbox, outbox
        model.set_params(n_jobs=model.n_jobs or get_worker().state.nthreads)

        def pool(value: Any, combine: Callable[[Any, Any], Any]) -> Any:
            outbox.put(_Message(value, combine))
            if (pooled := inbox.get()) is _STOP:
                raise CancelledError
            return pooled

        def work() -> None:
            try:
                rows = map(np.concatenate, zip(*parts, strict=True))
                outbox.put(_Message(fit_shard(model, Reducer(pool, places), *rows, **held_out)))
            except Exception as error:
                outbox.put(_Message(error))

        threading.Thread(target=work, name="boostlib shard", daemon=True).start()
        weakref.finalize(self, inbox.put, _STOP)  # Dask drops the actor when the client gives up or goes away

    def exchange(self, pooled: Any) -> _Message:
        """Hand in the last pooled value, if there is one, and return the next message."""
        if pooled is not None:
            self.inbox.put(pooled)
        return self.outbox.get()
