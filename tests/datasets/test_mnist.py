import gzip
import hashlib
import shutil
import struct
import tracemalloc

import numpy as np
import pytest

from boostlib.datasets import load_dataset, load_mnist
from boostlib.resources import resource

NAMES = [f"{part}-{kind}-ubyte" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")]
ARRAYS = [np.arange(24).reshape(4, 2, 3), np.arange(4), np.arange(12).reshape(2, 2, 3), np.arange(2)]


def idx(array, shape=None):
    shape = shape or array.shape
    return struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape) + array.astype(np.uint8).tobytes()


@pytest.fixture
def folder(tmp_path):
    for name, array in zip(NAMES, ARRAYS, strict=True):
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(idx(array)))
    return tmp_path


def test_mnist_has_the_published_md5_sums_and_loads_without_a_second_copy():
    tracemalloc.start()
    arrays = load_mnist()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    shapes = [(60000, 28, 28), (60000,), (10000, 28, 28), (10000,)]
    sums = [
        hashlib.md5(idx(array, shape)).hexdigest()[:8] for array, shape in zip(arrays, shapes, strict=True)
    ]
    assert sums == ["6bbc9ace", "a25bea73", "2646ac64", "27ae3e4e"]
    assert arrays[0].shape == (60000, 784)
    assert arrays[0].dtype == np.uint8
    assert peak < 1.2 * sum(array.nbytes for array in arrays)


def test_plain_files_with_dotted_names_load_as_flat_images(tmp_path):
    for name, array in zip(NAMES, ARRAYS, strict=True):
        (tmp_path / name.replace("-idx", ".idx")).write_bytes(idx(array))
    X_train, y_train, X_test, _ = load_mnist(tmp_path)
    assert X_train.tolist() == np.arange(24).reshape(4, 6).tolist()
    assert y_train.tolist() == [0, 1, 2, 3]
    assert X_test.shape == (2, 6)


@pytest.mark.parametrize("name", NAMES)
def test_a_missing_file_is_named(folder, name):
    (folder / f"{name}.gz").unlink()
    with pytest.raises(FileNotFoundError, match=name):
        load_mnist(folder)


GOOD = gzip.compress(idx(ARRAYS[0]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<!DOCTYPE html><title>404</title>", "Not a gzipped file"),
        (b"", "starts with"),
        (GOOD[:-12], "ended before"),
        (GOOD[:-8] + bytes(4) + GOOD[-4:], "CRC"),
        (gzip.compress(idx(ARRAYS[1])), "starts with"),
        (gzip.compress(idx(ARRAYS[0])[:-1]), "ends after 23 of the 24"),
        (gzip.compress(idx(ARRAYS[0]) + b"\0"), "more than the 24"),
        (gzip.compress(idx(ARRAYS[0], (2**32 - 1, 28, 28))), "limit"),
        (gzip.compress(idx(ARRAYS[0], (4, 2**20, 2**20))), "limit"),
        (gzip.compress(idx(ARRAYS[0][:3])), "3 images but"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_with_the_cause(folder, content, cause):
    (folder / f"{NAMES[0]}.gz").write_bytes(content)
    with pytest.raises(ValueError, match=f"{NAMES[0]}.*{cause}"):
        load_mnist(folder)


def test_one_changed_label_in_a_well_formed_file_fails_the_checksum(tmp_path):
    folder = shutil.copytree(resource("data/mnist"), tmp_path / "mnist")
    path = folder / f"{NAMES[1]}.gz"
    content = bytearray(gzip.decompress(path.read_bytes()))
    content[100] ^= 1
    path.write_bytes(gzip.compress(content))
    with pytest.raises(ValueError, match=f"{NAMES[1]}.*SHA-256"):
        load_mnist(folder)


def test_another_idx_folder_keeps_its_image_shape_and_label_values(folder):
    (folder / f"{NAMES[1]}.gz").write_bytes(gzip.compress(idx(np.array([9, 0, 1, 9]))))
    dataset = load_dataset(folder)
    assert dataset.image_shape == (2, 3)
    assert list(dataset.y) == [9, 0, 1, 9]
    assert [dataset.classes[k] for k in dataset.arrays()[1]] == ["9", "0", "1", "9"]
