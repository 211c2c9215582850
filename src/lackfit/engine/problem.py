"""One shard's negative log-likelihood without random effects, and the last steps of any gradient."""

from typing import NamedTuple

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.extras import Sides, add_constants, extras_at, set_extras_gradient
from lackfit.engine.matrix import Arrays, add_product, set_column_sums
from lackfit.jit import call_address, inlined, kernel, subroutine


class Problem(NamedTuple):
    """What kernels need to know of a shard, but for its random effects."""

    family: int  # the address of the density loop
    constants: int  # and of the loop for the part that is free of the mean
    jet_rows: int
    data: Floats
    mean: Arrays
    offset: Floats
    sides: Sides


@subroutine
def copy(source: Floats, target: Floats) -> None:
    for i in range(target.size):
        target[i] = source[i]


@inlined
def extras_of(problem: Problem, x: Floats) -> Floats:
    return extras_at(problem.sides, x, np.int64(-1), 0.0)  # A literal would compile a second copy.


@inlined
def fixed_predictor(problem: Problem, x: Floats) -> Floats:
    eta = np.empty(problem.offset.size)
    copy(problem.offset, eta)
    add_product(problem.mean, x, eta)
    return eta


@inlined
def set_jets(problem: Problem, extras: Floats, eta: Floats, jets: Floats) -> None:
    call_address(problem.family, (eta.size, extras.shape[1], problem.data, extras, eta, jets))


@inlined
def finish(problem: Problem, extras: Floats, by_row: Floats, gradient: Floats) -> float:
    """Fill in the gradient in all but Λ, from the derivatives in each row's predictors. Gives the constant."""
    constant = add_constants(problem.constants, problem.sides, problem.data, extras, by_row)
    set_column_sums(problem.mean, by_row[0], gradient)
    set_extras_gradient(problem.sides, by_row, gradient)
    return constant


@kernel
def sum_rows(problem: Problem, x: Floats, gradient: Floats) -> tuple[float, float, Floats, Floats]:
    """The value, the constant that is to be taken from it, the linear predictor and the jets."""
    extras, eta = extras_of(problem, x), fixed_predictor(problem, x)
    jets, by_row = np.empty((problem.jet_rows, eta.size)), np.empty((problem.jet_rows // 3, eta.size))
    set_jets(problem, extras, eta, jets)
    value = 0.0
    for i in range(eta.size):
        value -= jets[0, i]
    for position in range(by_row.shape[0]):
        for i in range(eta.size):
            by_row[position, i] = -jets[1 + 3 * position, i]
    return value, finish(problem, extras, by_row, gradient), eta, jets
