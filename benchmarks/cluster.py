"""What training on Dask costs and exchanges, on worker processes of this machine. See docs/dask.md."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from typing import Any
from unittest.mock import patch

import dask.array as da
import numpy as np
import xgboost.dask
from distributed import Client
from distributed.comm.addressing import get_address_host_port
from sklearn.base import clone
from tornado.iostream import IOStream

from benchmarks.data import dense
from benchmarks.report import table
from benchmarks.worker import seconds
from boostlib import NewtonBoostClassifier, cluster
from boostlib.arrays import Array
from boostlib.cluster.driver import Driver
from boostlib.cluster.parts import parts_of
from boostlib.workbook.timings import duration, ratios, spread

SETTINGS = {"n_estimators": 40, "max_depth": 6, "learning_rate": 0.1, "n_jobs": 1}
MODEL = NewtonBoostClassifier(**SETTINGS)
REPEATS = 3


def local(workers: int) -> Client:
    quiet = {"dashboard_address": None, "silence_logs": logging.ERROR}
    return Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", **quiet)


def dealt(client: Client, array: Array) -> da.Array:
    """An equal run of the rows on each worker."""
    workers = sorted(client.nthreads())
    runs = zip(np.array_split(array, len(workers)), cycle(workers))
    return da.concatenate([da.from_delayed(client.scatter(run, w), run.shape, run.dtype) for run, w in runs])


def times(client: Client, X: Array, y: Array) -> list[str]:
    """Whole fits from rows that are already in place, taking turns."""
    arrays = dealt(client, X), dealt(client, y)
    peer = xgboost.dask.DaskXGBClassifier(**SETTINGS)
    fits = {
        "two": partial(cluster.fit, clone(MODEL), *arrays),
        "one": partial(clone(MODEL).fit, X, y),
        "peer": partial(peer.fit, *arrays),
    }
    taken: dict[str, list[float]] = {name: [] for name in fits}
    for repeat in range(REPEATS):
        for name in list(fits)[:: -1 if repeat % 2 else 1]:
            taken[name].append(seconds(fits[name]))
    speeds = (spread(ratios(taken[other], taken["two"])) for other in ("one", "peer"))
    return [f"{len(X):,}", duration(float(np.median(taken["two"]))), *speeds]


@contextmanager
def client_bytes(client: Client) -> Iterator[list[int]]:
    """The sizes of all that this process writes to the scheduler's port, or reads from it. Workers are elsewhere."""
    _, port = get_address_host_port(client.scheduler.address)
    sizes: list[int] = []

    def counting(name: str) -> Any:
        method = getattr(IOStream, name)

        def counted(stream: IOStream, data: Any) -> Any:
            size = method(stream, data)
            if size and stream.socket.getpeername()[1] == port:
                sizes.append(size)
            return size

        return patch.object(IOStream, name, counted)

    with counting("write_to_fd"), counting("read_from_fd"):
        yield sizes


def traffic(client: Client, X: Array, y: Array) -> list[str]:
    """What the busiest worker and the client exchange for a tree: the difference between a long and a short fit."""
    rows, found = {"X": dealt(client, X), "y": dealt(client, y)}, []
    for rounds in (1, 1, 41):  # the first loads the workers' code
        driver = Driver(client, clone(MODEL).set_params(n_estimators=rounds), {})
        with client_bytes(client) as sizes:
            taken = seconds(partial(driver.run, parts_of(rows)))
        sent = np.max([[shard.exchanges, shard.messages, shard.bytes] for shard in driver.traffic], axis=0)
        found.append(np.array([*sent, sum(sizes), taken]))
    exchanges, messages, size, own, taken = (found[2] - found[1]) / 40
    counts = f"{exchanges:.0f}", f"{messages:.0f}", f"{size / 1e6:.1f}"
    return [str(len(driver.workers)), *counts, f"{own / 1e3:.0f}", duration(taken)]


def main() -> None:
    X, y = dense(4)[:2]
    with local(2) as client:
        times(client, X[:10_000], y[:10_000])  # loads the libraries' code
        rows = [times(client, X[:n], y[:n]) for n in (40_000, 400_000, 4_000_000)]
    print(table(["Rows", "Two workers", "Against one thread", "Against `xgboost.dask`"], rows), end="\n\n")
    rows = []
    for workers in (2, 3, 4, 8):
        with local(workers) as client:
            rows.append(traffic(client, X[:40_000], y[:40_000]))
    print(table(["Workers", "Exchanges a tree", "Messages", "MB sent", "The client's kB", "Time"], rows))


if __name__ == "__main__":
    main()
