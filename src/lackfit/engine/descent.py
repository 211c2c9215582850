"""The search of a refit, which knows a nearby optimum and its curvature.

On small data, calls from Python take longer than the arithmetic, and hold the GIL. So one kernel takes whole BFGS
steps for as long as they succeed, and leaves any trouble to `minimize`.
"""

import math
from typing import NamedTuple

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.glm import Glm
from lackfit.engine.laplace import Effects, approximate
from lackfit.engine.mixed import Mixed
from lackfit.engine.optimizer import Search, gains_enough, minimize, newton_step, update_inverse
from lackfit.engine.problem import Problem, sum_rows
from lackfit.jit import kernel

# The kernel does not see Ctrl-C, and beyond these sizes it would save nothing.
_MOST_ROWS, _MOST_CROSSED_EFFECTS = 10_000, 100


class Descent(NamedTuple):
    x: Floats
    inverse: Floats
    iterations: int
    arrived: bool


def descend(objective: Glm, x: Floats, inverse: Floats, tolerance: float, most_iterations: int) -> Descent:
    x, inverse, design = x.copy(), np.array(inverse, order="C"), objective.design
    effects, modes = None, np.empty(0)
    if design.size > _MOST_ROWS:
        return Descent(x, inverse, 0, False)
    if isinstance(objective, Mixed):
        effects = objective.effects[0]
        if objective.restricted or objective.nodes > 1 or effects.layout.dense_size > _MOST_CROSSED_EFFECTS:
            return Descent(x, inverse, 0, False)
        modes = objective.modes[0].copy()
        objective.modes = [modes]
    limits = objective.limits, tolerance, most_iterations
    return Descent(x, inverse, *_descend(objective.problems[0], effects, x, modes, inverse, *limits))


def search_near(objective: Glm, x: Floats, inverse: Floats, tolerance: float, most_iterations: int) -> Search:
    x, inverse, iterations, _ = descend(objective, x, inverse, tolerance, most_iterations)
    left = most_iterations - iterations
    search = minimize(objective, objective.evaluate(x), tolerance, inverse=inverse, most_iterations=left)
    return search._replace(iterations=iterations + search.iterations)


@kernel
def _descend(
    problem: Problem,
    effects: Effects | None,
    x: Floats,
    modes: Floats,
    inverse: Floats,
    limits: Floats,
    tolerance: float,
    most_iterations: int,
) -> tuple[int, bool]:
    """Overwrites `x`, `modes` and `inverse`. Gives the number of steps, and whether they reached the optimum."""
    count, best, decrement, fraction = x.size, math.inf, 0.0, 0.0
    trial, step, gradient, last = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    for j in range(count):
        trial[j], gradient[j] = x[j], 0.0
    for iteration in range(most_iterations + 1):
        if effects is None:
            value, constant, _, _ = sum_rows(problem, trial, gradient)
            found = modes
        else:
            factor, selected = np.empty(effects.storage_size), np.empty(effects.storage_size)
            value, constant, state, _ = approximate(problem, effects, trial, modes, factor, False, selected, gradient)
            found = state[0]
        value -= constant
        for j in range(count):
            value += 0 * gradient[j]  # NaN unless the gradient is finite
        if not (math.isfinite(value) and gains_enough(value - best, fraction, decrement)):
            return max(iteration - 1, 0), False
        if iteration:
            for j in range(count):
                step[j], last[j] = trial[j] - x[j], gradient[j] - last[j]
            update_inverse(inverse, step, last)
        best = value
        for j in range(modes.size):
            modes[j] = found[j]
        for j in range(count):
            x[j], last[j] = trial[j], gradient[j]
        decrement, fraction = newton_step(inverse, gradient, x, limits, step)
        if not decrement > tolerance:
            return iteration, decrement <= tolerance
        for j in range(count):
            trial[j] += fraction * step[j]
    return most_iterations, False
