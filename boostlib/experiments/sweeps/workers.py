"""Running a sweep's points, here or on a Dask cluster. A point takes contents and returns contents."""

import shutil
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

import nbformat

from boostlib.experiments.records import Record, read_record
from boostlib.files import write_atomically
from boostlib.notebook_tools.execution import Kernel, NotebookError

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

Points = Mapping[str, dict[str, Any]]  # the template's parameters, by key


@dataclass(frozen=True)
class Materials:
    """What every point needs besides boostlib, so that a worker needs none of our files."""

    template: str
    files: dict[str, bytes]  # the reader's data, by their paths from the folder above a point's


@dataclass(frozen=True)
class Outcome:
    key: str
    record: Record | None = None
    notebook: str = ""
    error: str = ""
    seconds: float = 0.0


class Runner(NamedTuple):
    run: Callable[[Points], Iterator[Outcome]]
    at_once: int


def thread_limits(n_jobs: int | None) -> dict[str, str]:
    """The environment that holds a kernel's other libraries to as many threads."""
    return dict.fromkeys(_THREAD_LIMITS, str(n_jobs)) if n_jobs else {}


class Workshop:
    """The data and the kernels on one machine. Starting a kernel costs more than a small point, so they are kept."""

    def __init__(self, materials: Materials) -> None:
        self.materials = materials
        self.folder = Path(tempfile.mkdtemp(prefix="boostlib-"))
        self.kernels: dict[tuple[int, int], Kernel] = {}  # by the calling thread, and by `n_jobs`
        self.close = weakref.finalize(self, _clear, self.kernels, self.folder)
        for name, content in materials.files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.folder / name, content)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy on another machine has kernels of its own."""
        return Workshop, (self.materials,)

    def run(self, point: tuple[str, dict[str, Any]]) -> Outcome:
        """Execute the template with a point's parameters, in a folder of its own."""
        key, parameters = point
        began, place = time.perf_counter(), (threading.get_ident(), parameters["n_jobs"])
        if place not in self.kernels:
            self.kernels[place] = Kernel(thread_limits(parameters["n_jobs"]))
        executed = record = None
        try:
            with tempfile.TemporaryDirectory(dir=self.folder) as own:
                template = nbformat.reads(self.materials.template, as_version=4)
                executed = self.kernels[place].execute(
                    template, parameters | {"record_file": "record.json"}, own
                )
                record, cause = read_record(Path(own, "record.json")), ""
        except Exception as error:  # whatever stops one point must not stop the rest
            self.kernels.pop(place).close()
            executed = error.notebook if isinstance(error, NotebookError) else executed
            cause = str(error) or repr(error)
        notebook = nbformat.writes(executed) if executed else ""
        return Outcome(key, record, notebook, cause, time.perf_counter() - began)


def _clear(kernels: dict[tuple[int, int], Kernel], folder: Path) -> None:
    for kernel in list(kernels.values()):
        kernel.close()
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def here(materials: Materials, jobs: int) -> Iterator[Runner]:
    """The kernels do the work, so threads suffice. A ThreadPool's do not hold up the exit after Ctrl-C."""
    with closing(Workshop(materials)) as workshop, ThreadPool(jobs) as pool:
        yield Runner(lambda points: pool.imap_unordered(workshop.run, points.items()), jobs)


@contextmanager
def on_cluster(materials: Materials, address: str) -> Iterator[Runner]:
    """Run one point on each worker thread. The scheduler gives a lost worker's points to the others."""
    try:
        import distributed
    except ImportError:
        raise ValueError("--scheduler needs `pip install 'boostlib[dask]'`.") from None

    def run(points: Points) -> Iterator[Outcome]:
        keys = {client.submit(_run_point, workshop, point, pure=False): point[0] for point in points.items()}
        for future in distributed.as_completed(keys, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # the point killed several workers, or the scheduler is gone
                outcome = Outcome(keys[future], error=f"{type(error).__name__}: {error}")
            future.release()  # or the scheduler would run it again if its worker died later
            yield outcome

    with distributed.Client(address, timeout=20, set_as_default=False) as client:
        if not client.nthreads():
            print(f"Waiting for a worker to join {address}.", file=sys.stderr)
        # A task, unlike scattered data, can be computed again when the worker that held it dies.
        # Each worker's copy closes its kernels when Dask lets go of it.
        workshop = client.submit(Workshop, materials, pure=False)
        yield Runner(run, max(1, sum(client.nthreads().values())))


def _run_point(workshop: Workshop, point: tuple[str, dict[str, Any]]) -> Outcome:
    return workshop.run(point)
