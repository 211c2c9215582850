"""A damped Newton or BFGS search, which starts from the objective's own estimate of its curvature."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.cholesky import invert_if_positive, lapack
from lackfit.jit import kernel, subroutine

_MOST_STALLS = 4


class Point(NamedTuple):
    x: Floats
    value: float
    gradient: Floats
    curvature: Floats | None
    rounding: float  # how far the value may be off
    state: Any


class Objective(Protocol):
    limits: Floats  # the first two arguments of `longest_steps`

    def evaluate(self, x: Floats, curvature: bool = False) -> Point: ...

    def outdates(self, x: Floats, last: Floats, iteration: int) -> bool:
        """Whether the curvature found at `last` is too far off at `x`."""


class Search(NamedTuple):
    point: Point
    decrement: float  # twice the gain that is left: the squared distance to the optimum, in standard errors
    step: Floats  # the step that would be next
    iterations: int
    curvature: Floats | None  # the last that the objective gave
    inverse: Floats  # of that curvature, with any updates since


def positive_inverse(matrix: Floats) -> Floats:
    """The inverse of a symmetric matrix, with any curvature that is not positive turned so."""
    inverse = np.array(matrix, float, order="C")
    if invert_if_positive(lapack(), inverse):
        return inverse
    if not (used := matrix.any(axis=0)).all():  # Kept apart, or rounding would mix their huge variance into the rest.
        inverse = np.diag(1e100 * ~used)
        inverse[np.ix_(used, used)] = positive_inverse(matrix[np.ix_(used, used)])
        return inverse
    scale = 1 / np.sqrt(np.maximum(np.abs(matrix.diagonal()), 1e-280))
    scales = scale[:, None] * scale
    values, vectors = np.linalg.eigh(np.clip(np.nan_to_num(matrix * scales), -1e30, 1e30))
    return (vectors / np.maximum(np.abs(values), 1e-14)) @ vectors.T * scales


def minimize(
    objective: Objective,
    point: Point,
    tolerance: float,
    *,
    inverse: Floats | None = None,
    held: Floats | None = None,
    most_iterations: int = 200,
) -> Search:
    """Given an `inverse` curvature, no other is asked for. `held` is a linear combination that must not move."""
    refreshes = inverse is None
    curvature, found_at, stalls = point.curvature, point.x, 0
    inverse = _holding(positive_inverse(curvature) if curvature is not None and inverse is None else inverse, held)
    for iteration in range(most_iterations + 1):
        step = np.empty(point.x.size)
        decrement, fraction = newton_step(inverse, point.gradient, point.x, objective.limits, step)
        if not decrement > tolerance or iteration == most_iterations or stalls == _MOST_STALLS:
            break
        refresh = refreshes and objective.outdates(point.x + fraction * step, found_at, iteration)
        reached = _line_search(objective, point, step, decrement, fraction, refresh)
        if reached is None:
            break
        if reached.curvature is not None:
            curvature, found_at = reached.curvature, reached.x
            inverse = _holding(positive_inverse(curvature), held)
        else:
            update_inverse(inverse, reached.x - point.x, reached.gradient - point.gradient)
        # Against the edge of a link's range, steps gain nothing although much is promised.
        stalls = stalls + 1 if point.value - reached.value < 1e-6 * min(decrement, 1) else 0
        point = reached
    decrement = decrement if math.isfinite(point.value + decrement) else math.inf
    return Search(point, decrement, step, iteration, curvature, inverse)


def _holding(inverse: Any, held: Floats | None) -> Floats:
    if held is None:
        return np.array(inverse, order="C")
    moved = inverse @ held
    return inverse - np.outer(moved, moved) / (held @ moved)


def _line_search(
    objective: Objective, start: Point, step: Floats, decrement: float, fraction: float, curvature: bool
) -> Point | None:
    for _ in range(40):
        trial = objective.evaluate(start.x + fraction * step, curvature)
        rise = trial.value - start.value
        if gains_enough(rise, fraction, decrement):
            return trial
        # Where rounding hides the gain, the slope still shows it.
        if rise <= start.rounding and abs(trial.gradient @ step) < 0.9 * decrement:
            return trial
        if fraction * decrement < 1e-3 * start.rounding and math.isfinite(rise):
            break
        parabola = 0.5 * fraction * decrement / (rise + fraction * decrement) if math.isfinite(rise) else 0.4
        fraction *= min(0.5, max(0.1, parabola))
    return None


@subroutine
def gains_enough(rise: float, fraction: float, decrement: float) -> bool:
    return rise <= -1e-4 * fraction * decrement


@subroutine
def longest_steps(at_zero: Any, growth: Any, x: Any) -> Any:
    return at_zero + growth * abs(x)


@kernel
def newton_step(inverse: Floats, gradient: Floats, x: Floats, limits: Floats, step: Floats) -> tuple[float, float]:
    """Fill in Newton's step; give its decrement, and the fraction of it that is short enough."""
    decrement, fraction = 0.0, 1.0
    for j in range(step.size):
        total = 0.0
        for k in range(step.size):
            total -= inverse[j, k] * gradient[k]
        step[j] = total
        decrement -= total * gradient[j]
        longest = longest_steps(limits[0, j], limits[1, j], x[j])
        if abs(total) * fraction > longest:
            fraction = longest / abs(total)
    return decrement, fraction


@kernel
def update_inverse(inverse: Floats, moved: Floats, change: Floats) -> None:
    """BFGS. Where the objective bent the wrong way, lengthen the next step instead."""
    image = np.empty(moved.size)
    bend, length = 0.0, 0.0
    for j in range(moved.size):
        image[j] = 0.0
        for k in range(moved.size):
            image[j] += inverse[j, k] * change[k]
        bend += moved[j] * change[j]
        length += image[j] * change[j]
    for j in range(moved.size):
        for k in range(moved.size):
            if bend > 0:
                inverse[j, k] += (
                    (1 + length / bend) * moved[j] * moved[k] - image[j] * moved[k] - moved[j] * image[k]
                ) / bend
            else:
                inverse[j, k] *= 2
