"""Sums of floats that use vectors, and still have the same bits on every processor.

Without `fastmath` the compiler adds floats one after another. Here the source fixes another order: several running
sums side by side, which are added up at the end.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from boostlib.arrays import Array, Floats
from boostlib.runtime.compilation import jitable, kernel
from boostlib.runtime.instructions import ARRAY, CONSTANT, instruction, use_widest_vectors
from boostlib.runtime.views import WORD, View
from boostlib.runtime.wide import WIDTH

SIDE_BY_SIDE = 128  # the running sums of a mean


@instruction(lambda _: View(types.float64, 1), CONSTANT)
def local_floats(context: Any, builder: Any, length: int) -> Any:
    """Zeros on the stack. The compiler knows that they overlap no other array, so a loop need not test for that."""
    floats = cgutils.alloca_once(builder, ir.ArrayType(ir.DoubleType(), length))
    floats.align = 8 * WIDTH
    cgutils.memset(builder, floats, WORD(8 * length), 0)
    return floats, [WORD(length)]


@instruction(types.float64, ARRAY)
def _total_of_vectors(context: Any, builder: Any, values: Any) -> Any:
    """The sum of the floats that fill whole vectors."""
    kind = ir.VectorType(ir.DoubleType(), WIDTH)
    vectors = builder.bitcast(values.data, kind.as_pointer())
    running = cgutils.alloca_once_value(builder, kind(None))
    with cgutils.for_range(builder, builder.udiv(values.nitems, WORD(WIDTH))) as loop:
        vector = builder.load(builder.gep(vectors, [loop.index]), align=8)
        builder.store(builder.fadd(builder.load(running), vector), running)
    sums = builder.load(running)
    for distance in (4, 2, 1):
        partners = ir.VectorType(ir.IntType(32), WIDTH)([i ^ distance for i in range(WIDTH)])
        sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
    return builder.extract_element(sums, WORD(0))


@jitable
def total(values: Floats) -> float:
    """The sum of a contiguous row of float64."""
    result = _total_of_vectors(values)
    for i in range(len(values) - len(values) % WIDTH, len(values)):
        result += values[i]
    return result


def mean_over_rows(term: Callable[[Any, Any], Any]) -> Callable[[Array, Array, Floats], float]:
    """Turn one row's term(a, b) into a function (a, b, w) of columns: the mean of the terms, weighted by w."""
    jitable(term)

    def loop(a: Array, b: Array, w: Floats) -> float:
        use_widest_vectors()
        sums, weights = local_floats(SIDE_BY_SIDE), local_floats(SIDE_BY_SIDE)
        for start in range(0, len(w), SIDE_BY_SIDE):
            for i in range(min(SIDE_BY_SIDE, len(w) - start)):
                row = np.uint64(start + i)
                sums[i] += w[row] * term(a[row], b[row])
                weights[i] += w[row]
        return total(sums) / total(weights)

    loop.__module__, loop.__qualname__ = term.__module__, term.__qualname__ + "_mean"  # its name in the cache
    compiled = kernel(loop)

    @wraps(term)
    def mean(a: Array, b: Array, w: Floats) -> float:
        b = b if np.ndim(b) else np.full(len(w), b)  # one prediction for all rows
        a, b, w = np.ascontiguousarray(a), np.ascontiguousarray(b), np.ascontiguousarray(w)
        if not a.shape == b.shape == w.shape == (len(w),):
            raise ValueError(
                f"A metric needs one number a row, not the shapes {a.shape}, {b.shape} and {w.shape}."
            )
        return compiled(a, b, w)

    return mean
