"""The files of Kaggle's Digit Recognizer competition."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from boostlib.datasets.dataset import Dataset
from boostlib.datasets.options import Options
from boostlib.datasets.reading import naming
from boostlib.datasets.table_files import read_cells

_PIXELS = [f"pixel{i}" for i in range(784)]


def is_kaggle(path: Path) -> bool:
    """Tell whether the start of a file names the competition's 784 pixels and no more."""
    with path.open("rb") as file:
        start = file.read(20_000).lower()
    return b"pixel0" in start and b"pixel783" in start and b"pixel784" not in start


def load_kaggle(train: Path, test: Path | None = None) -> Dataset:
    """Hold out 10% of the labelled images, as the reference recipe does. `test` has no labels."""
    labelled = _read_bytes(train, ["label", *_PIXELS])
    labels = labelled[:, 0].astype(np.int64)
    X, X_test, y, y_test = train_test_split(labelled[:, 1:], labels, test_size=0.1, random_state=12)
    return Dataset(
        "Kaggle digits",
        *(X, y, X_test, y_test),
        classes=[str(label) for label in np.unique(labels)],
        image_shape=(28, 28),
        X_unlabelled=None if test is None else _read_bytes(test, _PIXELS),
        notes=[] if test else [f"There is no test.csv beside {train.name}, so there will be no submission."],
    )


def submission_csv(labels: list[str]) -> str:
    return pd.DataFrame({"ImageId": range(1, len(labels) + 1), "Label": labels}).to_csv(index=False)


def _read_bytes(path: Path, names: list[str]) -> np.ndarray:
    with naming(path):
        cells = read_cells(path, ["pixel0"], Options())
        pixels = []
        for column in cells.find_all(names).values():
            numbers = pd.to_numeric(column.texts, errors="coerce")
            if (bad := ~numbers.isin(range(256))).any():
                raise ValueError(f"{column.locate(column.texts[bad])}, not 0 to 255.")
            pixels.append(column.spread(numbers.astype(np.uint8)))
    return np.column_stack(pixels)
