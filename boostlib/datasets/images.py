"""Images: MNIST, other folders of IDX files, and the files of Kaggle's Digit Recognizer competition."""

import gzip
import hashlib
import math
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boostlib.datasets.dataset import Dataset
from boostlib.help import documented
from boostlib.io.files import TableOptions, read_raw
from boostlib.io.tables import naming
from boostlib.model_selection import hold_out
from boostlib.resources import resource

MAX_ITEMS = 10_000_000
MAX_BYTES = 2**31
_CHUNK = 2**20  # gzip copies whatever it is asked for, so small reads keep the peak at one array
Bytes = NDArray[np.uint8]
_NAMES = [f"{part}-{kind}-ubyte" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")]
_PIXELS = [f"pixel{i}" for i in range(784)]


@documented()
def load_mnist(folder: str | os.PathLike[str] | None = None) -> tuple[Bytes, Bytes, Bytes, Bytes]:
    """Load MNIST, or another folder of IDX files such as Fashion-MNIST's, as arrays.

    Parameters:
        folder (str or path): A folder with four files named like MNIST's, plain or gzipped. They are checked against
            its `SHA256SUMS`, if it has one. None means the MNIST that comes with boostlib.

    Returns:
        X_train, y_train, X_test, y_test (ndarray of uint8): The images, each as one flat row, and their labels.
    """
    data = load_idx(folder)
    return np.asarray(data.X), data.y.astype(np.uint8), np.asarray(data.X_test), data.y_test.astype(np.uint8)


def load_idx(folder: str | os.PathLike[str] | None) -> Dataset:
    """Load a folder of IDX files, or MNIST if it is None."""
    path = resource("data/mnist") if folder is None else Path(folder).expanduser()
    if not path.is_dir():
        raise FileNotFoundError(f"There is no folder {path}.")
    listing = path / "SHA256SUMS"
    words = listing.read_text(encoding="utf-8").split() if folder is None or listing.exists() else []
    sums = dict(zip(words[1::2], words[::2], strict=False))

    files = idx_files(path)
    train, y, test, y_test = (
        _read_idx(file, 3 if "images" in name else 1, sums.get(name))
        for file, name in zip(files, _NAMES, strict=True)
    )
    for images, labels, pair in ((train, y, files[:2]), (test, y_test, files[2:])):
        if len(images) != len(labels):
            raise ValueError(f"{pair[0]} has {len(images):,} images but {pair[1]} {len(labels):,} labels.")
    if train.shape[1:] != test.shape[1:]:
        raise ValueError(f"{files[0]} has images of shape {train.shape[1:]} but {files[2]} {test.shape[1:]}.")
    return Dataset(
        "MNIST" if folder is None else Path(folder).resolve().name,
        *(train.reshape(len(train), -1), y.astype(np.int64)),
        *(test.reshape(len(test), -1), y_test.astype(np.int64)),
        classes=[str(label) for label in np.union1d(y, y_test)],
        image_shape=train.shape[1:],
    )


def idx_files(folder: Path) -> list[Path]:
    """Find the training images and labels, then the test images and labels."""
    files = []
    for name in _NAMES:
        paths = (
            folder / f"{stem}{end}" for stem in (name, name.replace("-idx", ".idx")) for end in (".gz", "")
        )
        if (path := next(filter(Path.is_file, paths), None)) is None:
            raise FileNotFoundError(
                f"{folder / name}.gz is missing, and there is no uncompressed {name} either."
            )
        files.append(path)
    return files


def _read_idx(path: Path, n_dimensions: int, sha256: str | None = None) -> Bytes:
    """Read an IDX file: a magic number, the dimensions, then one byte for each value.

    `sha256` is the expected sum of the decompressed file. Any fault raises a ValueError that names the file.
    """
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            header = file.read(4 + 4 * n_dimensions)
            if len(header) < 4 + 4 * n_dimensions or header[:4] != bytes([0, 0, 8, n_dimensions]):
                raise ValueError(f"it starts with {header!r}, not as {n_dimensions}-dimensional IDX bytes")
            shape = struct.unpack(f">{n_dimensions}I", header[4:])
            if shape[0] > MAX_ITEMS or not 0 < math.prod(shape) <= MAX_BYTES:
                limit = f"1 to {MAX_ITEMS:,} items in {MAX_BYTES:,} bytes"
                raise ValueError(f"its header declares the shape {shape}, and the limit is {limit}")
            values = np.empty(math.prod(shape), np.uint8)
            found = sum(file.readinto(values[i : i + _CHUNK].data) for i in range(0, values.size, _CHUNK))
            if found < values.size:
                raise ValueError(f"it ends after {found:,} of the {values.size:,} values in its header")
            if file.read(1):  # reaching the end also makes gzip verify its checksum
                raise ValueError(f"it holds more than the {values.size:,} values in its header")
        if sha256 is not None:
            digest = hashlib.sha256(header)
            digest.update(values.data)
            if digest.hexdigest() != sha256:
                raise ValueError("its SHA-256 sum differs from the one in SHA256SUMS")
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged or unusable: {error}. Replace it with a good copy.") from None
    return values.reshape(shape)


def is_kaggle(path: Path) -> bool:
    """Tell whether the start of a file names the competition's 784 pixels and no more."""
    with path.open("rb") as file:
        start = file.read(20_000).lower()
    return b"pixel0" in start and b"pixel783" in start and b"pixel784" not in start


def load_kaggle(train: Path, test: Path | None = None) -> Dataset:
    """Load Kaggle's train.csv, and hold out 10% of it as the reference recipe does. The file `test` has no labels."""
    labelled = _read_pixels(train, ["label", *_PIXELS])
    labels = labelled[:, 0].astype(np.int64)
    kept, held = hold_out(np.arange(len(labels)), 0.1, seed=12)
    return Dataset(
        "Kaggle digits",
        *(labelled[kept, 1:], labels[kept], labelled[held, 1:], labels[held]),
        classes=[str(label) for label in np.unique(labels)],
        image_shape=(28, 28),
        X_unlabelled=None if test is None else _read_pixels(test, _PIXELS),
        notes=[] if test else [f"There is no test.csv beside {train.name}, so there will be no submission."],
    )


def submission_csv(labels: list[str]) -> str:
    return pd.DataFrame({"ImageId": range(1, len(labels) + 1), "Label": labels}).to_csv(index=False)


def _read_pixels(path: Path, names: list[str]) -> np.ndarray:
    with naming(path):
        cells = read_raw(path, ["pixel0"], TableOptions())
        pixels = []
        for column in cells.find_all(names).values():
            numbers = pd.to_numeric(column.texts, errors="coerce")
            if (bad := ~numbers.isin(range(256))).any():
                raise ValueError(f"{column.locate(column.texts[bad])}, not 0 to 255.")
            pixels.append(column.to_rows(numbers.astype(np.uint8)))
    return np.column_stack(pixels)
