"""The parameters beside the mean: dispersion, Tweedie's power, and the logit of an extra zero. Each has a linear
predictor, whose coefficients end the parameter vector."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lackfit.arrays import Floats
from lackfit.families.kernels import DISPERSION, POWER, ZERO_LOGIT
from lackfit.jit import call_address, inlined, kernel, subroutine

# Each extra's columns, and each one's offset. Both have a value a row, or one for all rows, or none if it is unused.
Sides = tuple[tuple[Floats, ...], tuple[Floats, ...]]
NO_EXTRAS = np.ones((3, 1))


def sides_of(used: Sequence[int], formulas: Mapping[int, tuple[Floats, Floats | float]]) -> Sides:
    sides = [formulas.get(extra, (np.ones((int(extra in used),) * 2), 0.0)) for extra in range(3)]
    return tuple(columns for columns, _ in sides), tuple(np.array(offset, ndmin=1) for _, offset in sides)


@subroutine
def from_predictor(extra: int, predictor: Any) -> Any:
    """An extra on its own scale, from its linear predictor."""
    if extra == ZERO_LOGIT:
        return predictor
    # A dispersion formula can run off in some rows while others still need it to move.
    exponential = np.exp(np.minimum(np.maximum(predictor, -200.0), 200.0))
    return 1 + exponential / (1 + exponential) if extra == POWER else exponential


@inlined
def _first_coefficient(sides: Sides, count: int) -> int:
    return count - sides[0][DISPERSION].shape[0] - sides[0][POWER].shape[0] - sides[0][ZERO_LOGIT].shape[0]


@kernel
def extras_at(sides: Sides, x: Floats, nudged: int | np.int64, nudge: float) -> Floats:
    """The extras as family kernels read them, after adding `nudge` to one's predictor."""
    width, first = 1, _first_coefficient(sides, x.size)
    for extra in range(3):
        width = max(width, sides[0][extra].shape[1])
    extras = np.empty((3, width))
    for extra in range(3):
        columns, offset, value = sides[0][extra], sides[1][extra], 1.0
        for i in range(extras.shape[1]):
            if i < columns.shape[1]:
                predictor = offset[i if offset.size > 1 else 0] + (nudge if extra == nudged else 0.0)
                for k in range(columns.shape[0]):
                    predictor += x[first + k] * columns[k, i]
                value = from_predictor(extra, predictor)
            extras[extra, i] = value
        first += columns.shape[0]
    return extras


@kernel
def add_constants(constants: int, sides: Sides, data: Floats, extras: Floats, by_row: Floats) -> float:
    """The part of the log-likelihood that depends on extras and not on the mean, by the loop at the address
    `constants`. Its derivatives are taken from `by_row`, whose rows are for the mean and each extra in use."""
    rows, total = data.shape[1], 0.0
    if sides[0][DISPERSION].shape[1]:
        out = np.empty((3, rows))
        call_address(constants, (rows, extras.shape[1], data, extras, out, out))
        for i in range(rows):
            total += out[0, i]
        for position in range(1, 3 if sides[0][POWER].shape[1] else 2):
            for i in range(rows):
                by_row[position, i] -= out[position, i]
    return total


@kernel
def set_extras_gradient(sides: Sides, by_row: Floats, gradient: Floats) -> None:
    first, position = _first_coefficient(sides, gradient.size), 0
    for extra in range(3):
        columns = sides[0][extra]
        position += columns.shape[1] > 0
        for k in range(columns.shape[0]):
            total = 0.0
            for i in range(by_row.shape[1]):
                total += by_row[position, i] * columns[k, i if columns.shape[1] > 1 else 0]
            gradient[first + k] = total
        first += columns.shape[0]
