"""What we know about images of handwriting, as features for trees. Chapter 15.

Batches of images have the shape (rows, columns, ..., images), so that every operation runs along the images.
Only integer sums and correctly rounded elementwise operations are used, so every CPU gives the same features.
"""

import numpy as np

from boostlib.arrays import Array
from boostlib.runtime.threads import Threads, spans

SIDE = 32  # of an upright image, in pixels
SPREAD = 6.0  # the standard deviation of its ink along its longer axis
LEVELS = 7  # steps for each unit of a feature. An edge is at most 1,082 strong, and 7·√1082 fits in a byte.
BATCH = 32  # images whose direction planes fit in the cache together


def stroke_features(images: Array, n_jobs: int | None = 1, slope: float = 0) -> Array:
    """How much edge faces each of 8 ways in each part of each upright image, as an (n, 640) byte array.

    `images` has the shape (n, height, width), and holds ink from 1 to 255 on a background of 0.
    With a `slope`, the images are `tilted` first.
    """
    if images.ndim != 3 or not np.array_equal(images, images.clip(0, 255).round()):
        raise ValueError("The images must be an (n, height, width) array of whole numbers from 0 to 255.")

    def describe(rows: slice) -> Array:
        return _describe(tilted(images[rows], slope) if slope else images[rows])

    with Threads(n_jobs) as threads:
        return np.concatenate(threads.map(describe, spans(len(images), BATCH)))


def _describe(images: Array) -> Array:
    fine = halve(halve(direction_planes(upright(images))))
    table = np.concatenate([grid.reshape(-1, len(images)) for grid in (fine, halve(fine))])
    # Trees do not mind the square root, but it keeps weak edges apart when they are rounded to bytes.
    return np.rint(LEVELS * np.sqrt(table.T, order="C")).astype(np.uint8)


def tilted(images: Array, slope: float) -> Array:
    """Turn (n, height, width) images clockwise about their centres, by the angle whose tangent is `slope`."""
    _, height, width = images.shape
    middle_y, middle_x = (height - 1) / 2, (width - 1) / 2
    y, x = np.arange(height)[:, None, None] - middle_y, np.arange(width)[None, :, None] - middle_x
    cosine = 1 / np.sqrt(1 + slope * slope)
    batch = _interpolate(images, middle_y + cosine * (y - slope * x), middle_x + cosine * (x + slope * y))
    return batch.transpose(2, 0, 1).round()


def upright(images: Array) -> Array:
    """Centre each of (n, height, width) images, shear away its slant and scale it. Returns a batch."""
    ink = images.astype(np.int64)
    y, x = np.arange(ink.shape[1]), np.arange(ink.shape[2])
    by_row, by_column = ink.sum(axis=2), ink.sum(axis=1)
    total = by_row.sum(axis=1).clip(min=1)
    mean_y, mean_x = by_row @ y / total, by_column @ x / total
    # The quarter stands for a pixel's own extent, and keeps a single dot from having no size.
    variance_y = by_row @ y**2 / total - mean_y**2 + 0.25
    variance_x = by_column @ x**2 / total - mean_x**2 + 0.25
    covariance = ink @ x @ y / total - mean_x * mean_y
    slant = covariance / variance_y
    sizes = np.sqrt([variance_y, variance_x - slant * covariance])
    # The shorter axis is stretched only halfway, so that a 1 stays narrower than a 0.
    step_y, step_x = np.sqrt(sizes * sizes.max(axis=0)) / SPREAD
    offsets = np.arange(SIDE) - (SIDE - 1) / 2
    down, across = offsets[:, None, None] * step_y, offsets[None, :, None] * step_x
    return _interpolate(images, mean_y + down, mean_x + across + slant * down)


def _interpolate(images: Array, y: Array, x: Array) -> Array:
    """Read image i bilinearly at the points (y[..., i], x[..., i]). Outside it there is no ink."""
    n, height, width = images.shape
    flat = np.pad(images.astype(np.float32), ((0, 0), (1, 2), (1, 2))).ravel()
    y, x = (y + 1).clip(0, height + 1), (x + 1).clip(0, width + 1)
    row, column, line = y.astype(np.intp), x.astype(np.intp), width + 3
    down, across = (y - row).astype(np.float32), (x - column).astype(np.float32)
    corner = (np.arange(n) * (height + 3) + row) * line + column
    a, b, c, d = (flat[offset:][corner] for offset in (0, 1, line, line + 1))
    top, bottom = a + across * (b - a), c + across * (d - c)
    return top + down * (bottom - top)


def direction_planes(batch: Array) -> Array:
    """Write each pixel's Sobel gradient as a sum along the nearest two of 8 directions, 45° apart.

    Returns the lengths, as (rows, columns, 8, images). Direction 0 points right, and direction 2 down.
    """
    padded = np.pad(batch, ((1, 1), (1, 1), (0, 0)))
    across, down = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
    x = across[:-2] + 2 * across[1:-1] + across[2:]
    y = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    planes = []
    for _ in range(4):
        planes += [x - np.abs(y), 2**0.5 * np.minimum(x, y)]
        x, y = y, -x  # a quarter turn
    return np.stack(planes, axis=2).clip(min=0)


def halve(batch: Array) -> Array:
    """Blur by the weights (1, 3, 3, 1)/8 and keep every second row; then the same for the columns."""
    for _ in range(2):
        even, odd = batch[::2], batch[1::2]
        total = 3 * (even + odd)
        total[1:] += odd[:-1]
        total[:-1] += even[1:]
        batch = (total / 8).swapaxes(0, 1)
    return batch
