"""Small loops for compiled code: over whole arrays, where NumPy's would allocate; binary search; sets of bits."""

from typing import Any

import numpy as np

from boostlib.arrays import Array
from boostlib.runtime.compilation import jitable
from boostlib.runtime.instructions import either, flat, lowest_set_bit, use_widest_vectors


@jitable
def clear(array: Array) -> None:
    cells = flat(array)
    for i in range(len(cells)):
        cells[i] = 0


@jitable
def copy(source: Array, target: Array) -> None:
    """Copy `source` to the start of `target`, which may be longer."""
    use_widest_vectors()
    given, cells = flat(source), flat(target)
    for i in range(len(given)):
        cells[i] = given[i]


@jitable
def add(source: Array, target: Array) -> None:
    use_widest_vectors()
    given, cells = flat(source), flat(target)
    for i in range(len(given)):
        cells[i] += given[i]


@jitable
def subtract(source: Array, target: Array) -> None:
    use_widest_vectors()
    given, cells = flat(source), flat(target)
    for i in range(len(given)):
        cells[i] -= given[i]


@jitable
def count_below(values: Array, start: int, stop: int, x: Any) -> Any:
    """The position in the sorted values[start:stop] after all that are below x. No branch depends on x."""
    position, size = np.int64(start), np.int64(stop - start)
    while size > 1:
        half = size >> 1
        position = either(values[np.uint64(position + half - 1)] < x, position + half, position)
        size -= half
    return position + (size > 0 and values[np.uint64(position)] < x)


def words_for(bits: int) -> int:
    """How many 64-bit words hold a set with bits 0 to `bits`."""
    return bits // 64 + 1


@jitable
def set_bit(words: Array, i: Any) -> None:
    words[i >> 6] |= 1 << (np.int64(i) & 63)


@jitable
def has_bit(words: Array, i: Any) -> bool:
    return (words[i >> 6] >> (np.int64(i) & 63)) & 1 != 0


@jitable
def list_bits(words: Array, start: int, stop: int, found: Array) -> Array:
    """Write the set bits from `start` to `stop` into `found`, in rising order, and return that part of it."""
    count = 0
    for i in range(start >> 6, (stop + 63) >> 6):
        word = words[i]
        if start > 64 * i:
            word &= -1 << (start & 63)
        if stop < 64 * i + 64:
            word &= ~(-1 << (stop & 63))
        while word:
            found[count] = 64 * i + lowest_set_bit(word)
            word &= word - 1
            count += 1
    return found[:count]
