"""A model matrix that keeps wide factors as integer codes, so that more levels cost a row nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.jit import kernel, summing_kernel
from lackfit.threads import slices

_BLOCK_ROWS = 512
_BLAS_FROM_COLUMNS = 24

Arrays = tuple[Floats, Integers, Floats, int]


@dataclass(frozen=True, eq=False)
class Matrix:
    """Columns are the rows of `dense`, followed by `coded_width` coded ones.

    Each row of `cells` gives every observation one coded column, or `coded_width` for none. The entry is in the
    same row of `values`, or is 1 where `values` has run out of rows.
    """

    dense: Floats
    cells: Integers
    values: Floats
    coded_width: int

    @property
    def width(self) -> int:
        return len(self.dense) + self.coded_width

    @property
    def height(self) -> int:
        return self.dense.shape[1]

    @cached_property
    def arrays(self) -> Arrays:
        """The matrix as kernels take it."""
        return self.dense, self.cells, self.values, self.coded_width

    def times(self, coefficients: Floats, offset: Floats | None = None) -> Floats:
        out = np.zeros(self.height) if offset is None else offset.copy()
        add_product(self.arrays, coefficients, out)
        return out

    def times_many(self, coefficients: Floats) -> Floats:
        """A row of products for each row of coefficients."""
        out = coefficients[:, : len(self.dense)] @ self.dense
        if self.coded_width:
            for row, coded in zip(out, np.ascontiguousarray(coefficients[:, len(self.dense) :]), strict=True):
                add_product(self._coded_arrays, coded, row)
        return out

    def transposed_times(self, vector: Floats) -> Floats:
        out = np.empty(self.width)
        set_column_sums(self.arrays, vector, out)
        return out

    def transposed_times_many(self, vectors: Floats) -> Floats:
        """A row of sums for each row of `vectors`."""
        dense = vectors @ self.dense.T
        if not self.coded_width:
            return dense
        coded = np.empty((len(vectors), self.coded_width))
        for vector, sums in zip(vectors, coded, strict=True):
            set_column_sums(self._coded_arrays, vector, sums)
        return np.hstack([dense, coded])

    @property
    def _coded_arrays(self) -> Arrays:
        return self.dense[:0], self.cells, self.values, self.coded_width

    def gram(self, weights: Floats) -> Floats:
        """X′WX."""
        if not self.coded_width:
            return _dense_gram(self.dense, weights)
        first = len(self.dense)
        out = np.zeros((self.width + 1, self.width + 1))
        for slot, cells in enumerate(self.cells):
            scaled = weights * self.values[slot] if slot < len(self.values) else weights
            _add_grouped_dense_sums(self.dense, scaled, cells, out[first:])
            _add_grouped_coded_sums(self.cells, self.values, scaled, cells, first, out[first:])
        out[:first, :first] = _dense_gram(self.dense, weights)
        out[:first, first:] = out[first:, :first].T
        return out[:-1, :-1]

    def grouped_sums(self, weights: Floats, groups: Integers, count: int) -> Floats:
        """The weighted sum of the rows in each group, as groups × columns."""
        out = np.zeros((count, self.width + 1))
        _add_grouped_dense_sums(self.dense, weights, groups, out)
        if self.coded_width:
            _add_grouped_coded_sums(self.cells, self.values, weights, groups, len(self.dense), out)
        return out[:, :-1]

    def quadratic_forms(self, inner: Floats) -> Floats:
        """x′Cx for each row x, and a symmetric C."""
        first = len(self.dense)
        out = np.einsum("ji,ji->i", inner[:first, :first] @ self.dense, self.dense)
        padded = np.pad(inner, (0, 1))
        entries = [self.values[slot] if slot < len(self.values) else 1.0 for slot in range(len(self.cells))]
        for cells, entry in zip(self.cells + first, entries, strict=True):
            out += 2 * entry * np.einsum("ij,ji->i", padded[cells, :first], self.dense)
            for other_cells, other_entry in zip(self.cells + first, entries, strict=True):
                out += entry * other_entry * padded[cells, other_cells]
        return out

    def select(self, columns: Integers) -> "Matrix":
        """The given columns, which must be in increasing order."""
        first = len(self.dense)
        coded = columns[columns >= first] - first
        renumbered = np.full(self.coded_width + 1, coded.size, np.uint32)
        renumbered[coded] = np.arange(coded.size)
        return Matrix(self.dense[columns[columns < first]], renumbered[self.cells], self.values, coded.size)

    def with_dense(self, columns: Floats) -> "Matrix":
        return Matrix(np.concatenate([self.dense, columns]), self.cells, self.values, self.coded_width)


def blocks_of_one_array(height: int, widths: Sequence[int]) -> list[Floats]:
    """Empty contiguous arrays. The system maps one large array far sooner than many of middling size."""
    whole, ends = np.empty(height * sum(widths)), pairwise([0, *accumulate(widths)])
    return [whole[height * start : height * stop].reshape(height, stop - start) for start, stop in ends]


def _dense_gram(dense: Floats, weights: Floats) -> Floats:
    """A block of rows at a time, which stays in the cache. BLAS pays only for many columns."""
    if len(dense) > _BLAS_FROM_COLUMNS:
        return np.asarray(
            sum(_blas_gram(dense[:, rows], weights[rows]) for rows in slices(weights.size, 2 * _BLOCK_ROWS))
        )
    out = np.zeros((len(dense), len(dense)))
    _add_dense_gram(dense, weights, out)
    return out


def _blas_gram(dense: Floats, weights: Floats) -> Floats:
    if not weights.min(initial=0) >= 0:
        return dense * weights @ dense.T
    scaled = dense * np.sqrt(weights)
    return scaled @ scaled.T  # NumPy sees the symmetry, and does half the work.


@summing_kernel
def _add_dense_gram(dense: Floats, weights: Floats, out: Floats) -> None:
    for start in range(0, weights.size, _BLOCK_ROWS):
        first, last = np.uint64(start), np.uint64(min(start + _BLOCK_ROWS, weights.size))
        for j in range(dense.shape[0]):
            for k in range(j + 1):
                total = 0.0
                for i in range(first, last):
                    total += weights[i] * dense[j, i] * dense[k, i]
                out[j, k] += total
                out[k, j] = out[j, k]


@kernel
def add_product(matrix: Arrays, coefficients: Floats, out: Floats) -> None:
    """Coefficients beyond the matrix's width are ignored."""
    dense, cells, values, coded_width = matrix
    for j in range(dense.shape[0]):
        coefficient = coefficients[j]
        for i in range(out.size):
            out[i] += coefficient * dense[j, i]
    coded = np.empty(coded_width + 1)
    for j in range(coded.size):
        coded[j] = coefficients[dense.shape[0] + j] if j < coded_width else 0.0
    for slot in range(cells.shape[0]):
        for i in range(out.size):
            out[i] += coded[cells[slot, i]] * (values[slot, i] if slot < values.shape[0] else 1.0)


@summing_kernel
def set_column_sums(matrix: Arrays, vector: Floats, out: Floats) -> None:
    """X′v, at the start of `out`."""
    dense, cells, values, coded_width = matrix
    for j in range(dense.shape[0]):
        total = 0.0
        for i in range(vector.size):
            total += dense[j, i] * vector[i]
        out[j] = total
    coded = np.empty(coded_width + 1)
    for j in range(coded.size):
        coded[j] = 0.0
    for slot in range(cells.shape[0]):
        for i in range(vector.size):
            coded[cells[slot, i]] += vector[i] * (values[slot, i] if slot < values.shape[0] else 1.0)
    for j in range(coded_width):
        out[dense.shape[0] + j] = coded[j]


@kernel
def _add_grouped_dense_sums(dense: Floats, weights: Floats, groups: Integers, out: Floats) -> None:
    for i in range(weights.size):
        group, weight = groups[i], weights[i]
        for j in range(dense.shape[0]):
            out[group, j] += weight * dense[j, i]


@kernel
def _add_grouped_coded_sums(
    cells: Integers, values: Floats, weights: Floats, groups: Integers, first: int, out: Floats
) -> None:
    for slot in range(cells.shape[0]):
        for i in range(weights.size):
            out[groups[i], first + cells[slot, i]] += weights[i] * (values[slot, i] if slot < values.shape[0] else 1.0)


@summing_kernel
def cross_sums(left: Floats, right: Floats, left_rows: Integers, right_rows: Integers) -> Floats:
    """The given entries of left @ right.T."""
    out = np.empty(left_rows.size)
    for k in range(out.size):
        s, t, total = left_rows[k], right_rows[k], 0.0
        for i in range(left.shape[1]):
            total += left[s, i] * right[t, i]
        out[k] = total
    return out
