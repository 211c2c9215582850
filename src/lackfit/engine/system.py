"""Products with the loadings A, and solves with H = I + A′WA, even where its factor leaves out crossings."""

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.engine.cholesky import Lapack, lapack, solve, solve_in_place
from lackfit.engine.layout import Layout
from lackfit.engine.problem import copy
from lackfit.jit import kernel, subroutine

_MOST_ITERATIONS = 500
_SOLVED = 1e-12  # in squared conditional SDs, over all effects


@subroutine
def add_loaded(columns: Integers, loadings: Floats, vector: Floats, out: Floats) -> None:
    """Add A times a vector."""
    for s in range(loadings.shape[0]):
        for i in range(out.size):
            out[i] += loadings[s, i] * vector[columns[s, i]]


@subroutine
def add_sums(columns: Integers, loadings: Floats, by_row: Floats, out: Floats) -> None:
    """Add A′ times a vector."""
    for s in range(loadings.shape[0]):
        for i in range(by_row.size):
            out[columns[s, i]] += loadings[s, i] * by_row[i]


def solve_each(layout: Layout, loadings: Floats, weights: Floats, factor: Floats, vectors: Floats) -> Floats:
    """H⁻¹ times each row of `vectors`."""
    if not layout.is_uncrossed:
        return solve(layout, factor, vectors)
    sizes = 1e-3 * np.abs(vectors).max(axis=1, keepdims=True) + 1e-300  # The solver's tolerance is absolute.
    solved = np.array(vectors / sizes, order="C")
    for vector in solved:
        solve_system(lapack(), layout, loadings, -weights, factor, vector, 0.0)
    return solved * sizes


@kernel
def solve_system(
    routines: Lapack, layout: Layout, loadings: Floats, bends: Floats, factor: Floats, vector: Floats, slack: float
) -> None:
    """Overwrite a vector with H⁻¹ times it, for row weights of −bends.

    An uncrossed layout's factor only preconditions conjugate gradients. They stop when `slack` of the squared error
    is left, or where H is not positive.
    """
    if not layout.is_uncrossed:
        solve_in_place(routines, layout, factor, vector)
        return
    count = vector.size
    left, direction, image, by_row = np.empty(count), np.empty(count), np.empty(count), np.empty(bends.size)
    for j in range(count):
        left[j], direction[j], vector[j] = vector[j], 0.0, 0.0
    last_error, enough = 1.0, _SOLVED
    for iteration in range(_MOST_ITERATIONS):
        copy(left, image)
        solve_in_place(routines, layout, factor, image)
        error = 0.0
        for j in range(count):
            error += left[j] * image[j]
        if not error > enough:
            return
        enough = enough if iteration else max(enough, slack * error)
        for j in range(count):
            direction[j] = image[j] = image[j] + error / last_error * direction[j]
        for i in range(by_row.size):
            by_row[i] = 0.0
        add_loaded(layout.columns, loadings, direction, by_row)
        for i in range(by_row.size):
            by_row[i] *= -bends[i]
        add_sums(layout.columns, loadings, by_row, image)
        bend = 0.0
        for j in range(count):
            bend += direction[j] * image[j]
        if not bend > 0:
            if not iteration:
                copy(direction, vector)
            return
        for j in range(count):
            vector[j] += error / bend * direction[j]
            left[j] -= error / bend * image[j]
        last_error = error
