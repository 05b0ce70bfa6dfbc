"""The JSON record that every trained model leaves. docs/experiments.md lists its fields."""

import base64
import hashlib
import json
import os
import zlib
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boostlib.experiments.folders import SUPERSEDED, set_aside
from boostlib.files import write_atomically

Record = dict[str, Any]
VERSION = 1
MODEL_FILE, VERDICT_FILE = "model.json", "verdict.txt"  # which a run leaves beside its records


def record_text(record: Record) -> str:
    """One line for each field, which keeps the file small and its diffs readable."""
    fields = (f'"{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in record.items())
    return "{\n" + ",\n".join(fields) + "\n}\n"


def save_record(path: str | os.PathLike[str], record: Record) -> None:
    """Write the record. An earlier file of that name moves to `superseded/` beside it."""
    path, text = Path(path), record_text(record)
    if path.is_dir():
        raise IsADirectoryError(f"Cannot save a record as {path}, which is a folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    set_aside(path.parent, [path.name])
    write_atomically(path, text)


def save_answer(folder: Path, verdict: str, model: Any) -> None:
    """Write a run's verdict and its model. Earlier ones move to `superseded/`."""
    set_aside(folder, [VERDICT_FILE, MODEL_FILE])
    write_atomically(folder / VERDICT_FILE, verdict)
    model.save_model(folder / MODEL_FILE)


def read_record(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}. Delete it and run again.") from None
    if not isinstance(record, dict) or record.get("record_version") != VERSION:
        raise ValueError(f"{path} is not a boostlib record of version {VERSION}.")
    return record


def read_records(folder: str | os.PathLike[str]) -> list[Record]:
    """Return the whole records under `folder`, in the order of their paths."""
    paths = sorted(Path(folder).rglob("*.json"))
    paths = [path for path in paths if SUPERSEDED not in path.relative_to(folder).parts]
    records = [read_record(path) for path in paths if not _is_saved_model(path)]
    if not records:
        raise FileNotFoundError(f"There are no records under {folder}.")
    return records


def _is_saved_model(path: Path) -> bool:
    """A run's model lies beside its `records`, and a sweep's beside its `points`."""
    return path.name == MODEL_FILE and any(path.with_name(name).is_dir() for name in ("records", "points"))


def load_records(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """Return one row for each record under `folder`: parameters, metrics, times, sizes and provenance."""
    return as_frame(read_records(folder))


def as_frame(records: Iterable[Record]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            **flat_parameters(record["parameters"]),
            **record["metrics"],
            **record["cost"],
            "data": record["data"]["name"],
            "data_checksum": record["data"]["checksum"],
            "code": record["software"]["code"],
        }
        for record in records
    )


def flat_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """Put the model's settings beside the experiment's own parameters, as a grid file has them."""
    return {name: value for name, value in parameters.items() if name != "settings"} | parameters["settings"]


def pack(values: np.ndarray, dtype: str) -> str:
    """Compress an array into text. The 10,000 labels of MNIST's test images take 7 kB."""
    return f"{dtype}:{base64.b64encode(zlib.compress(values.astype(dtype).tobytes())).decode()}"


def unpack(text: str) -> np.ndarray:
    dtype, _, content = text.partition(":")
    return np.frombuffer(zlib.decompress(base64.b64decode(content)), dtype)


def labels_and_predictions(record: Record) -> tuple[np.ndarray, np.ndarray]:
    """Return the truth and the prediction for each test row. Classes are positions in `data["classes"]`."""
    if "test" not in record:
        raise ValueError("This record has no test predictions. Set score_test = true for the final settings.")
    return unpack(record["test"]["labels"]), unpack(record["test"]["predictions"])


def software() -> dict[str, str]:
    """The versions that can change a result. `code` is a sum of boostlib's source, released or not."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("*.py")):
        digest.update(name.encode() + (package / name).read_bytes())
    names = ("boostlib", "numba", "numpy", "scikit-learn")
    return {"code": digest.hexdigest()[:16]} | {name: metadata.version(name) for name in names}
