"""The linear booster's compiled sweep over the coefficients of one score, on dense columns or on lists."""

import numpy as np
import scipy.sparse

from boostlib.arrays import Array, Floats, Matrix
from boostlib.formulas.line_search import coordinate_step
from boostlib.prediction.ensemble import sparse_columns
from boostlib.runtime.compilation import kernel
from boostlib.runtime.instructions import use_widest_vectors
from boostlib.runtime.methods import inline
from boostlib.runtime.pointers import address_of
from boostlib.runtime.structs import Struct
from boostlib.runtime.sums import local_floats, total
from boostlib.runtime.threads import Team, Threads

# With this share of cells that are not 0, whole columns are quicker than lists, and not much larger.
DENSE = 1 / 3
BLOCK = 512  # rows that are added up together, whichever thread does it


def descent_on(X: Matrix, w: Floats, lam: float, alpha: float, threads: Threads) -> "Descent":
    """The two kinds round their sums differently, so the choice depends on the values of X and not on its type."""
    values = X.data if isinstance(X, scipy.sparse.csr_array) else X
    entries = np.count_nonzero((values > 0) | (values < 0))
    kind = DenseDescent if entries >= DENSE * X.shape[0] * X.shape[1] else SparseDescent
    return kind(X, w, lam, alpha, threads)


def _units(largest: Floats) -> Floats:
    """For each column's largest size, the power of 2 just below it, or 0 for an empty column."""
    return np.ldexp(1.0 * (largest > 0), np.frexp(largest)[1] - 1)


class Descent(Struct):
    """A column is stored in a unit of its own, which keeps x² in range. That is a power of 2, so nothing is rounded.

    After the scores have moved by f, a row's gradient is g + hf.
    """

    team: Team
    lam: float
    alpha: float
    units: Floats
    w: Floats
    given_g: Floats
    given_h: Floats  # of length 1 if it is the same in all rows
    g: Floats  # the same, weighted
    h: Floats
    f: Floats  # Σⱼ xⱼ·Δθⱼ so far. The intercept is added last, as in prediction.
    intercept: float
    theta: Floats
    change: Floats
    block_G: Floats
    block_H: Floats

    def __init__(self, X: Matrix, w: Floats, lam: float, alpha: float, threads: Threads) -> None:
        n, d = X.shape
        self.threads, self.team = threads, threads.team(4 * n)
        self.w, self.lam, self.alpha = np.ascontiguousarray(w), lam, alpha
        self._store(X)
        self.g, self.h = np.empty(n), np.empty(n)
        self.theta, self.change = np.empty(d), np.zeros(d)
        self.block_G, self.block_H = np.empty((2, -(-n // BLOCK)))

    def sweep(self, g: Floats, h: Floats, theta: Floats, rate: float, f: Floats) -> tuple[float, Floats]:
        """Return the changes of the intercept and of the coefficients θ, and write those of the scores into f."""
        self.given_g = np.ascontiguousarray(g)
        self.given_h = np.ascontiguousarray(h if h.strides[0] else h[:1])
        self.theta[:], self.f = theta, f
        self.threads.wake(self.team)
        self._sweep(float(rate))
        return self.intercept, self.change

    def _store(self, X: Matrix) -> None:
        """Keep the columns, with missing values as zeros, and set their `units`."""
        raise NotImplementedError

    def _sums(self, j: int) -> tuple[float, float]:
        """G = Σgx and H = Σhx² of column j, with the present gradients."""
        raise NotImplementedError

    def _move(self, j: int, step: float) -> None:
        """Add `step` times column j to f, at the latest when f is next read."""
        raise NotImplementedError

    def _finish(self, thread: int) -> None:
        """Complete f, with the intercept."""
        raise NotImplementedError

    @kernel
    def _sweep(self, rate: float) -> None:
        self.team.run(address_of(self._begin), len(self.f))
        G, H = total(self.block_G), total(self.block_H)
        self.intercept = rate * coordinate_step(0.0, G, H, 0.0, 0.0) if H > 0 else 0.0
        self._move(0, 0.0)  # in place of the last sweep's last move
        for j, unit in enumerate(self.units):
            if unit:
                G, H = self._sums(j)
                theta, lam, alpha = self.theta[j] * unit, self.lam / unit / unit, self.alpha / unit
                step = rate * coordinate_step(theta, G, H, lam, alpha) if H + lam > 0 else 0.0
                self._move(j, step)
                self.change[j] = step / unit
        self.team.run(address_of(self._finish), len(self.f))

    def _begin(self, thread: int) -> None:
        """Weight the derivatives, and add them up for the intercept."""
        use_widest_vectors()
        for block in self._blocks(thread):
            rows = self._rows(block)
            for i in rows:
                self.g[i], self.f[i] = self.w[i] * self.given_g[i], 0.0
            for i in rows:
                self.h[i] = self.w[i] * (self.given_h[i] if len(self.given_h) > 1 else self.given_h[0])
            self.block_G[block] = total(self.g[rows.start : rows.stop])
            self.block_H[block] = total(self.h[rows.start : rows.stop])

    @inline
    def _blocks(self, thread: int) -> range:
        return self.team.share(thread, len(self.block_G))

    @inline
    def _rows(self, block: int) -> range:
        return range(BLOCK * block, min(BLOCK * (block + 1), len(self.f)))


class DenseDescent(Descent):
    """One pass over the rows makes the last column's move and adds up the next column. The threads share the rows."""

    columns: Floats  # (d, n)
    current: int
    last: int
    last_step: float

    def _store(self, X: Matrix) -> None:
        dense = X.toarray("F") if isinstance(X, scipy.sparse.csr_array) else X
        self.columns = columns = np.array(dense.T, np.float64, order="C", copy=dense is X or None)
        columns[np.isnan(columns)] = 0
        self.units = _units(np.maximum(columns.max(axis=1), -columns.min(axis=1)))
        columns /= np.where(self.units, self.units, 1.0)[:, None]

    def _sums(self, j: int) -> tuple[float, float]:
        self.current = j
        self.team.run(address_of(self._add_up), len(self.f))
        return total(self.block_G), total(self.block_H)

    def _move(self, j: int, step: float) -> None:
        self.last, self.last_step = j, step

    def _finish(self, thread: int) -> None:
        use_widest_vectors()
        last, step, intercept = self.columns[self.last], self.last_step, self.intercept
        for block in self._blocks(thread):
            for i in self._rows(block):
                self.f[i] = self.f[i] + last[i] * step + intercept

    def _add_up(self, thread: int) -> None:
        use_widest_vectors()
        x, last = self.columns[self.current], self.columns[self.last]
        step, intercept = self.last_step, self.intercept
        G, H = local_floats(BLOCK), local_floats(BLOCK)
        for block in self._blocks(thread):
            rows = self._rows(block)
            for i in rows:
                self.f[i] = f = self.f[i] + last[i] * step
                G[i - rows.start] = (self.g[i] + self.h[i] * (f + intercept)) * x[i]
                H[i - rows.start] = self.h[i] * x[i] * x[i]
            self.block_G[block], self.block_H[block] = total(G[: len(rows)]), total(H[: len(rows)])


class SparseDescent(Descent):
    """Each column is a list of its rows and values. One thread walks it."""

    starts: Array
    rows: Array
    values: Floats

    def _store(self, X: Matrix) -> None:
        lists = sparse_columns(X)
        self.starts, self.rows, self.values = lists.indptr, lists.indices, lists.data
        sizes, largest = np.diff(lists.indptr), np.zeros(X.shape[1])
        largest[sizes > 0] = np.maximum.reduceat(np.abs(lists.data), lists.indptr[:-1][sizes > 0])
        self.units = _units(largest)
        lists.data /= np.repeat(self.units, sizes)

    def _sums(self, j: int) -> tuple[float, float]:
        G = H = 0.0
        for entry in range(self.starts[j], self.starts[j + 1]):
            i, x = self.rows[entry], self.values[entry]
            G += (self.g[i] + self.h[i] * (self.f[i] + self.intercept)) * x
            H += self.h[i] * x * x
        return G, H

    def _move(self, j: int, step: float) -> None:
        if step:
            for entry in range(self.starts[j], self.starts[j + 1]):
                self.f[self.rows[entry]] += self.values[entry] * step

    def _finish(self, thread: int) -> None:
        intercept = self.intercept
        for block in self._blocks(thread):
            for i in self._rows(block):
                self.f[i] += intercept
