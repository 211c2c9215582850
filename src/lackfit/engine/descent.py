"""The search of a refit, which knows a nearby optimum and its curvature.

On small data, calls from Python take longer than the arithmetic, and hold the GIL. So one kernel takes whole BFGS
steps for as long as they succeed, and leaves any trouble to `minimize`.
"""

import math

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.design import Design
from lackfit.engine.glm import Glm, Part
from lackfit.engine.laplace import Effects, approximate
from lackfit.engine.mixed import Mixed, ShardState
from lackfit.engine.optimizer import Search, gains_enough, minimize, newton_step, update_inverse
from lackfit.engine.problem import Problem, copy, sum_rows
from lackfit.jit import kernel

# The kernel does not see Ctrl-C, and beyond these sizes it would save nothing.
_MOST_ROWS, _MOST_CROSSED_EFFECTS = 10_000, 100


def is_small(design: Design) -> bool:
    return design.size <= _MOST_ROWS and design.crossed_size <= _MOST_CROSSED_EFFECTS and len(design.shards) == 1


def search_near(objective: Glm, x: Floats, inverse: Floats, tolerance: float, most_iterations: int) -> Search:
    """`minimize`, from `x` and an inverse curvature."""
    x, inverse = x.copy(), np.array(inverse, order="C")
    part, taken = descend(objective, x, inverse, tolerance, most_iterations)
    point = objective.evaluate(x) if part is None else objective.total(x, iter([part]))
    search = minimize(objective, point, tolerance, inverse=inverse, most_iterations=most_iterations - taken)
    return Search(search.point, search.decrement, search.step, taken + search.iterations, None, search.inverse)


def descend(
    objective: Glm, x: Floats, inverse: Floats, tolerance: float, most_iterations: int
) -> tuple[Part | None, int]:
    """Moves `x` and `inverse` on, where the kernel applies. Gives the objective's one part there, and the steps."""
    effects, modes, rows = None, np.empty(0), objective.design.size
    if not is_small(objective.design):
        return None, 0
    if isinstance(objective, Mixed):
        effects, modes = objective.effects[0], objective.modes[0].copy()
        if objective.restricted or objective.nodes > 1:
            return None, 0
        objective.modes = [modes]
    gradient, eta, forms = np.empty(x.size), np.empty(rows), np.empty(rows)
    reached = x, inverse, gradient, modes, eta, forms
    value, constant, taken = _descend(
        objective.problems[0], effects, objective.limits, tolerance, most_iterations, reached
    )
    if taken < 0:
        return None, 0
    state = eta if effects is None else ShardState(modes, eta, forms, None)
    return (value, constant, gradient, None, state), taken


@kernel
def _descend(
    problem: Problem,
    effects: Effects | None,
    limits: Floats,
    tolerance: float,
    most_iterations: int,
    reached: tuple[Floats, Floats, Floats, Floats, Floats, Floats],
) -> tuple[float, float, int]:
    """Moves `reached` on. Gives the value and the constant there, and the number of steps: −1 from a bad start."""
    x, inverse, gradient, modes, eta, forms = reached
    count, best, decrement, fraction = x.size, (math.inf, 0.0, -1), 0.0, 0.0
    trial, step, slope = np.empty(count), np.empty(count), np.empty(count)
    copy(x, trial)
    for iteration in range(most_iterations + 1):
        for j in range(count):
            slope[j] = 0.0
        if effects is None:
            value, constant, new_eta, _ = sum_rows(problem, trial, slope)
            new_modes, new_forms = modes, forms
        else:
            has_factor = np.bool_(False)  # A literal would compile a second copy.
            factor, selected = np.empty(effects.storage_size), np.empty(effects.storage_size)
            value, constant, state, new_forms = approximate(
                problem, effects, trial, modes, factor, has_factor, selected, slope
            )
            new_modes, new_eta = state[0], state[4]
        total = value - constant
        for j in range(count):
            total += 0 * slope[j]  # NaN unless the gradient is finite
        if not (math.isfinite(total) and gains_enough(total - (best[0] - best[1]), fraction, decrement)):
            break
        if iteration:
            for j in range(count):
                step[j], gradient[j] = trial[j] - x[j], slope[j] - gradient[j]
            update_inverse(inverse, step, gradient)
        best = value, constant, iteration
        copy(trial, x)
        copy(slope, gradient)
        copy(new_modes, modes)
        copy(new_eta, eta)
        copy(new_forms, forms)
        decrement, fraction = newton_step(inverse, gradient, x, limits, step)
        if not decrement > tolerance:
            break
        for j in range(count):
            trial[j] += fraction * step[j]
    return best
