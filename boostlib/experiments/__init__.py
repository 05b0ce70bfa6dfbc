"""Runs, sweeps and their records."""

import importlib
from typing import TYPE_CHECKING

__all__ = ["figures", "load_records", "presets", "published_records", "read_records", "tables"]

# Nothing is imported before it is used: a record needs no plotting library, and `adapters` no estimator.
if TYPE_CHECKING:
    from boostlib.experiments import figures, presets, tables
    from boostlib.experiments.published import published_records
    from boostlib.experiments.records import load_records, read_records
else:

    def __getattr__(name: str) -> object:
        homes = {"load_records": "records", "read_records": "records", "published_records": "published"}
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = importlib.import_module(f"{__name__}.{homes.get(name, name)}")
        return getattr(module, name) if name in homes else module
