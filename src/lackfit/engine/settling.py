"""The end of a mixed model's search, where its Hessian is measured."""

import math

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.design import Design
from lackfit.engine.estimate import CONVERGED, Estimate, is_optimum
from lackfit.engine.hessian import Hessian, measure_hessian, whitened_directions
from lackfit.engine.mixed import Mixed
from lackfit.engine.optimizer import Point, Search, longest_steps, minimize

FINAL_TOLERANCE = 1e-10


def first_tolerance(design: Design) -> float:
    """Near enough to measure the Hessian, which then finishes the search."""
    return min(max(2e-9 * design.size, 1e-7), 2e-4)


def settle(objective: Mixed, search: Search, directions: Floats | None = None) -> Estimate:
    """Measure the Hessian, leave a saddle if it shows one, and finish with Newton's steps."""
    design, iterations = objective.design, search.iterations
    if directions is None:
        directions = whitened_directions(objective, np.asarray(search.curvature))
    for _ in range(6):
        point, hessian = measure_hessian(objective, search.point, directions)
        lower = _leave_saddle(objective, point, hessian)
        distance = point.gradient @ hessian.stepping @ point.gradient
        search = minimize(objective, lower or point, FINAL_TOLERANCE, inverse=hessian.stepping, most_iterations=100)
        iterations += search.iterations
        settled = lower is None and distance < 10 * CONVERGED and point.value - search.point.value < 10 * CONVERGED
        # A climb back from a limit can gain next to nothing, and still end where the curvature is another.
        others = zip(
            point.x[design.root_span.stop :].tolist(), search.point.x[design.root_span.stop :].tolist(), strict=True
        )
        settled = settled and not any(abs(before) - abs(after) > 0.5 for before, after in others)
        if settled or (lower is None and search.iterations == 0):
            break
    point, diagonal = search.point, design.root_diagonal
    x = point.x.copy()
    vanished = np.abs(x[diagonal]) < 0.01 * objective.units
    if np.count_nonzero(vanished):
        vanished &= np.abs(x[diagonal]) < 5e-3 * np.sqrt(hessian.stepping.diagonal()[diagonal])
    if np.count_nonzero(vanished):
        x[design.root_span] *= np.abs(x[design.root_span]) > 1e-4 * objective.units[design.root_entries[0]]
        x[diagonal[vanished]] = 0
        point = zeroed if math.isfinite((zeroed := objective.evaluate(x)).value) else point
    return Estimate(
        x=point.x,
        value=point.value,
        covariance=hessian.covariance,
        stepping=hessian.stepping,
        converged=bool(settled and hessian.measured and is_optimum(design, search)),
        iterations=iterations,
        eta=design.gather(state.eta for state in point.state),
        modes=[state.modes for state in point.state],
        units=objective.units,
        vanished=vanished,
        directions=directions,
        nodes=objective.nodes,
        restricted=objective.restricted,
    )


def _leave_saddle(objective: Mixed, point: Point, hessian: Hessian) -> Point | None:
    if hessian.downhill is None:
        return None
    longest = np.min(longest_steps(objective.limits[0], objective.limits[1], point.x) / np.abs(hessian.downhill))
    for length in (1, -1, 0.2, -0.2, 0.04, -0.04):
        trial = objective.evaluate(point.x + length * min(longest, 2) * hessian.downhill)
        if trial.value < point.value - 10 * point.rounding:
            return trial
    return None
