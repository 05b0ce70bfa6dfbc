"""Loops over all the cells of contiguous arrays, for kernels. NumPy's own would allocate."""

from boostlib.arrays import Array
from boostlib.runtime.compilation import jitable
from boostlib.runtime.instructions import flat, use_widest_vectors


@jitable
def clear(array: Array) -> None:
    cells = flat(array)
    for i in range(len(cells)):
        cells[i] = 0


@jitable
def copy(source: Array, target: Array) -> None:
    """The target may be the longer."""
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
