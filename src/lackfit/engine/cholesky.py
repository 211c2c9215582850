"""Factors I + A′WA in a `Layout`, solves with it, and finds the entries of its inverse that rows touch.

Sparse columns hold LDL′, with D on the diagonal; the dense block holds LAPACK's Cholesky factor.
Row weights may be negative, so their square roots are never taken.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numba.extending import get_cython_function_address

from lackfit.arrays import Floats, Integers
from lackfit.engine.layout import Layout
from lackfit.jit import call_address, kernel
from lackfit.threads import interruptibly

_LOWER = ord("L")  # Fortran's lower triangle is the upper one by rows.


class Lapack(NamedTuple):
    factor: int
    solve: int
    invert: int


@cache
def lapack() -> Lapack:
    names = ("dpotrf", "dpotrs", "dpotri")
    return Lapack(*(get_cython_function_address("scipy.linalg.cython_lapack", name) for name in names))


def storage_size(layout: Layout) -> int:
    return int(layout.starts[-1]) + layout.dense_size**2 + layout.is_uncrossed


def takes_long(layout: Layout) -> bool:
    return layout.dense_size > 2_000 or layout.pairs.size > 5_000_000


def column_count(layout: Layout) -> int:
    return layout.starts.size - 1 + layout.dense_size


@kernel
def _call_lapack(address: int, size: int, block: Floats) -> bool:
    flags = np.empty(3, np.int32)
    flags[0], flags[1], flags[2] = _LOWER, size, 0
    call_address(address, (flags, flags[1:], block, flags[1:], flags[2:]))
    return bool(flags[2] == 0)


@kernel
def invert_if_positive(routines: Lapack, matrix: Floats) -> bool:
    """Overwrite a dense symmetric matrix with its inverse, unless a pivot all but vanishes.

    On a model's few parameters this takes a tenth of the time that NumPy's wrappers do.
    """
    size = matrix.shape[0]
    diagonal = np.empty(size)
    for j in range(size):
        diagonal[j] = matrix[j, j]
    if size and not _call_lapack(routines.factor, size, matrix):
        return False
    for j in range(size):
        if not matrix[j, j] ** 2 > max(1e-14 * diagonal[j], 1e-280):
            return False
    if size:
        _call_lapack(routines.invert, size, matrix)
    for j in range(size):
        for k in range(j):
            matrix[j, k] = matrix[k, j]
    return True


@kernel
def factorize(
    routines: Lapack, layout: Layout, loadings: Floats, bends: Floats, ceiling: float, factor: Floats
) -> float:
    """Factor with row weights of −min(bends, ceiling). Gives the log determinant, or NaN if it is not positive."""
    pairs, starts, indices, targets, size = (
        layout.pairs,
        layout.starts,
        layout.indices,
        layout.targets,
        layout.dense_size,
    )
    sparse_size = starts.size - 1
    base = starts[sparse_size]
    for k in range(factor.size):
        factor[k] = 0.0
    pair = 0
    for s in range(loadings.shape[0]):
        for t in range(s, loadings.shape[0]):
            for i in range(bends.size):
                factor[pairs[pair, i]] -= min(bends[i], ceiling) * loadings[s, i] * loadings[t, i]
            pair += 1
    log_determinant, target = 0.0, 0
    for j in range(sparse_size):
        start, stop = starts[j], starts[j + 1]
        pivot = factor[start] + 1
        if not pivot > 0:
            return math.nan
        factor[start] = pivot
        log_determinant += math.log(pivot)
        for a in range(start + 1, stop):
            multiplier = factor[a] / pivot
            if indices[a] < sparse_size:
                for b in range(a, stop):
                    factor[targets[target]] -= multiplier * factor[b]
                    target += 1
            else:
                row = np.uint64(base + (indices[a] - sparse_size) * size - sparse_size)
                for b in range(np.uint64(a), np.uint64(stop)):
                    factor[row + indices[b]] -= multiplier * factor[b]
            factor[a] = multiplier
    if size:
        for j in range(size):
            factor[base + j * (size + 1)] += 1
        if not _call_lapack(routines.factor, size, factor[base:]):
            return math.nan
        for j in range(size):
            log_determinant += 2 * math.log(factor[base + j * (size + 1)])
    return log_determinant


@kernel
def solve_in_place(routines: Lapack, layout: Layout, factor: Floats, vectors: Floats) -> None:
    """`vectors` is flat, and holds right-hand sides one after another."""
    starts, indices = layout.starts, layout.indices
    sparse_size, length = starts.size - 1, starts.size - 1 + layout.dense_size
    for first in range(0, vectors.size, length):
        for j in range(sparse_size):
            value = vectors[first + j]
            for a in range(starts[j] + 1, starts[j + 1]):
                vectors[first + indices[a]] -= factor[a] * value
    if layout.dense_size:
        flags = np.empty(5, np.int32)
        flags[0], flags[1], flags[2], flags[3] = _LOWER, layout.dense_size, vectors.size // length, length
        block, right = factor[starts[sparse_size] :], vectors[sparse_size:]
        call_address(routines.solve, (flags, flags[1:], flags[2:], block, flags[1:], right, flags[3:], flags[4:]))
    for first in range(0, vectors.size, length):
        for j in range(sparse_size - 1, -1, -1):
            value = vectors[first + j] / factor[starts[j]]
            for a in range(starts[j] + 1, starts[j + 1]):
                value -= factor[a] * vectors[first + indices[a]]
            vectors[first + j] = value


def solve(layout: Layout, factor: Floats, vectors: Floats) -> Floats:
    """H⁻¹ times each row of `vectors`."""
    solved = np.array(vectors, order="C")
    solve_in_place(lapack(), layout, factor, solved.reshape(-1))
    return solved


def factor_with(layout: Layout, loadings: Floats, weights: Floats) -> Floats:
    """The factor for row weights, with negative ones taken as zero."""
    factor = np.empty(storage_size(layout))
    interruptibly(takes_long(layout), factorize, lapack(), layout, loadings, -weights, 0.0, factor)
    return factor


@kernel
def invert(routines: Lapack, layout: Layout, factor: Floats, inverse: Floats) -> None:
    """Takahashi's recurrence, which retraces the elimination backwards."""
    starts, indices, targets, size = layout.starts, layout.indices, layout.targets, layout.dense_size
    sparse_size = starts.size - 1
    base = starts[sparse_size]
    for k in range(factor.size):
        inverse[k] = factor[k] if size and k >= base else 0.0
    if size:
        _call_lapack(routines.invert, size, inverse[base:])
    target = targets.size
    for j in range(sparse_size - 1, -1, -1):
        start, stop = starts[j], starts[j + 1]
        for a in range(stop - 1, start, -1):
            multiplier, total = factor[a], 0.0
            if indices[a] < sparse_size:
                target -= stop - a
                diagonal = inverse[targets[target]]
                for b in range(a + 1, stop):
                    entry = inverse[targets[target + b - a]]
                    total += factor[b] * entry
                    inverse[b] -= multiplier * entry
            else:
                row = np.uint64(base + (indices[a] - sparse_size) * size - sparse_size)
                diagonal = inverse[row + indices[a]]
                for b in range(np.uint64(a + 1), np.uint64(stop)):
                    entry = inverse[row + indices[b]]
                    total += factor[b] * entry
                    inverse[b] -= multiplier * entry
            inverse[a] -= total + multiplier * diagonal
        value = 1 / factor[start]
        for a in range(start + 1, stop):
            value -= factor[a] * inverse[a]
        inverse[start] = value


def selected_inverse(layout: Layout, factor: Floats) -> Floats:
    inverse = np.empty(factor.size)
    interruptibly(takes_long(layout), invert, lapack(), layout, factor, inverse)
    return inverse


@kernel
def multiply_rows(pairs: Integers, inverse: Floats, loadings: Floats, products: Floats, forms: Floats) -> None:
    for i in range(forms.size):
        forms[i] = 0.0
    for s in range(loadings.shape[0]):
        for i in range(forms.size):
            products[s, i] = 0.0
    pair = 0
    for s in range(loadings.shape[0]):
        for t in range(s, loadings.shape[0]):
            for i in range(forms.size):
                entry = inverse[pairs[pair, i]]
                products[s, i] += entry * loadings[t, i]
                if t > s:
                    products[t, i] += entry * loadings[s, i]
            pair += 1
        for i in range(forms.size):
            forms[i] += loadings[s, i] * products[s, i]


def row_products(layout: Layout, inverse: Floats, loadings: Floats) -> tuple[Floats, Floats]:
    """For each row a of A: H⁻¹a at the row's own columns, and a′H⁻¹a."""
    products, forms = np.empty(loadings.shape), np.empty(loadings.shape[1])
    multiply_rows(layout.pairs, inverse, loadings, products, forms)
    return products, forms
