"""Runs, sweeps and their records."""

import importlib
from types import ModuleType

from boostlib.experiments.published import published_records
from boostlib.experiments.records import load_records, read_records

__all__ = ["load_records", "published_records", "read_records"]


def __getattr__(name: str) -> ModuleType:
    """Import a report on first use, so that loading a preset or a record needs no plotting library."""
    if name not in ("figures", "study", "tables"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
