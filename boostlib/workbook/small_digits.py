"""A small part of MNIST, for experiments that need many rounds in little time. Chapters 16 and 17."""

import numpy as np

from boostlib.arrays import Array, Floats
from boostlib.datasets import load_mnist


def small_digits(n: int, rng: np.random.Generator) -> tuple[Floats, Array]:
    """Draw n different training images, and their digits. The 49 features are the ink in squares of 4 × 4 pixels."""
    images, digits, _, _ = load_mnist()
    rows = rng.choice(len(digits), n, replace=False)
    ink = images[rows].reshape(n, 7, 4, 7, 4).sum(axis=(2, 4), dtype=float)
    return ink.reshape(n, 49), digits[rows].astype(int)
