"""The estimates of a model without random effects, by Newton's method."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.descent import descend
from lackfit.engine.design import Design
from lackfit.engine.estimate import Estimate, improves, is_optimum
from lackfit.engine.glm import Glm
from lackfit.engine.optimizer import Search, minimize
from lackfit.engine.start import glm_start, other_extras, other_spacings
from lackfit.families.kernels import RESPONSE, WEIGHT

_FAINT = 1e-3


def estimate_glm(design: Design, data: Floats, near: Estimate | None, restarts: bool) -> Estimate:
    """Tolerances are in units of log-likelihood. So where the weights, or a quasi family's response, come in tiny
    units, the search runs on larger weights, which have the same optimum."""
    amounts = data[WEIGHT] * data[RESPONSE] if design.likelihood.family.quasi_for else data[WEIGHT]
    unit = np.add.reduce(amounts) / design.size
    if not 0 < unit < _FAINT:
        return _estimate(Glm(design, design.split(data)), data, near, restarts)
    data = data.copy()
    data[WEIGHT] /= unit
    found = _estimate(Glm(design, design.split(data)), data, None, restarts)
    covariance = found.covariance / unit
    return replace(found, value=found.value * unit, covariance=covariance, stepping=covariance)


def _estimate(objective: Glm, data: Floats, near: Estimate | None, restarts: bool) -> Estimate:
    design = objective.design
    # A concave likelihood has one optimum, which any start reaches that is not already out at a limit.
    is_concave = design.likelihood.is_natural and not design.likelihood.extras
    if near is not None and is_concave and not np.count_nonzero(near.covariance >= 25):
        x = near.x.copy()
        descend(objective, x, near.stepping.copy(), 1e-13 * design.size, 20)
        first = objective.evaluate(x, True)
    else:
        first = glm_start(objective, data)
    search = minimize(objective, first, 1e-13 * design.size)
    if restarts:
        search = _best(objective, search, other_extras(design, first.x))
        search = _best(objective, search, other_spacings(design, search.point.x))
    point = search.point
    converged = is_optimum(design, search)
    x, value = point.x, point.value
    if converged and not design.likelihood.is_bounded and not np.count_nonzero(np.abs(search.step) >= 1e-3):
        x, value = x + search.step, value - search.decrement / 2
    return Estimate(
        x=x,
        value=value,
        covariance=search.inverse,
        stepping=search.inverse,
        converged=converged,
        iterations=search.iterations + 1,
        eta=design.fixed_predictor(x),
        modes=[],
        units=np.zeros(0),
        vanished=np.zeros(0, bool),
    )


def _best(objective: Glm, best: Search, starts: Iterable[Floats]) -> Search:
    design = objective.design
    for x in starts:
        if math.isfinite((start := objective.evaluate(x, True)).value):
            other = minimize(objective, start, 1e-13 * design.size, most_iterations=60)
            if is_optimum(design, other) and improves(other, best.point.value, is_optimum(design, best)):
                best = other
    return best
