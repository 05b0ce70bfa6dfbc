"""`boostlib predict`: a saved model's predictions for the rows of a file, as CSV."""

import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boostlib import load_model
from boostlib.experiments.records import MODEL_FILE
from boostlib.io.delimited import write_csv
from boostlib.io.files import TableOptions
from boostlib.io.layout import RawTable
from boostlib.io.tables import naming, read_for_model


def predict(model_path: Path, path: Path, identifiers: Sequence[str], options: TableOptions) -> int:
    """Print the `identifiers` and predictions of the rows in `path`, all or none. Return the exit status."""
    model = load_model(model_path / MODEL_FILE if model_path.is_dir() else model_path)
    with naming(path), warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        X, raw = read_for_model(path, model, options, identifiers)
        given = [raw.find(name) for name in identifiers]
        if hasattr(model, "reading_"):
            del model.reading_  # X need not be parsed again
        predictions = _predictions(model, X)
        if clash := predictions.keys() & {column.name for column in given}:
            raise ValueError(f"The output has a column {min(clash)!r} of its own. Rename the identifier.")
        table = pa.table({column.name: pc.utf8_trim(column.strings, " ") for column in given} | predictions)
        notes = _notes(model, X, raw)
    for note in dict.fromkeys([*(str(warning.message) for warning in caught), *notes]):
        print(f"boostlib: {note}", file=sys.stderr)
    write_csv(table, sys.stdout)
    return 0


def _predictions(model: Any, X: pd.DataFrame) -> dict[str, pa.Array]:
    """Return the output's columns by name."""
    classes = getattr(model, "classes_", [])
    scores = getattr(model, "quantiles_", None) or range(getattr(model, "n_scores_", 1))
    names = [f"prediction_{score}" for score in scores] if len(scores) > 1 else ["prediction"]
    labels = [label.decode("latin-1") if isinstance(label, bytes) else str(label) for label in classes]
    names += [f"probability_{label}" for label in labels]
    if not len(X):
        return dict.fromkeys(names, pa.array([], pa.string()))
    predicted = model.predict(X)
    if labels:
        columns = [pa.array(labels).take(model.classes_.searchsorted(predicted)), *model.predict_proba(X).T]
    else:
        columns = list(predicted.reshape(len(X), -1).T)
    return {name: pa.array(column) for name, column in zip(names, columns, strict=True)}


def _notes(model: Any, X: pd.DataFrame, raw: RawTable) -> list[str]:
    """List what the user should know of how the file was read."""
    notes = list(raw.notes)
    if model.columns_.labels is None and raw.has_header:
        notes.append(f"The columns are taken by position, starting with {next(iter(raw.columns))!r}.")
    if len(empty := X.index[X.isna().all(axis=1)]):
        notes.append(f"No feature has a value in {len(empty):,} of {len(X):,} rows, such as line {empty[0]}.")
    for j in model.columns_.categorical:
        column, values = model.columns_[j], X.iloc[:, j].dropna()
        if len(unseen := values[np.isnan(column.encode(values))]):
            notes.append(
                f"{column} has categories that the model does not know in {len(unseen):,} of {len(X):,} rows, "
                f"such as {str(unseen.iloc[0])[:80]!r} in line {unseen.index[0]}. They count as missing."
            )
    return notes
