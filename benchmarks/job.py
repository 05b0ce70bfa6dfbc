"""What a measuring process is told. It must not need boostlib, whose import would add to a peer's memory."""

from typing import Any, NamedTuple

THREADS = 2


class Run(NamedTuple):
    """One measurement."""

    task: str  # a function of benchmarks.worker
    data: str  # a function of benchmarks.data, and then any arguments
    model: str
    settings: dict[str, Any]
    way: str | None = None  # a function of benchmarks.ways, unless the fit is plain
    loss: str | None = None  # a function of benchmarks.losses, unless it is the log loss or the RMSE
