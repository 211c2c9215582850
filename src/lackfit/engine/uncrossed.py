"""A stand-in for Laplace's objective, for refits whose dense crossed block would take most of their time.

The modes are exact, but log|H| leaves out the entries between crossed factors, so an evaluation is linear in the rows.
What that does to the gradient and to the predictor's variance hardly depends on the response. It is measured once, at
a model's own estimates, and taken off for every other response.
"""

import math
from typing import NamedTuple

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.design import Design
from lackfit.engine.estimate import Estimate
from lackfit.engine.mixed import Mixed
from lackfit.engine.optimizer import Point

# Large corrections do not carry over, as when factors are all but nested. The stand-in alone may move an entry of Λ by
# this share of it, or by a standard error; and the exact leverage must be this share of its own.
_MOST_MOVE, _LEAST_SHRINKAGE = 0.2, 0.9


class StandIn(NamedTuple):
    design: Design
    units: Floats
    tilt: Floats  # its gradient where the exact one is zero
    shrinkage: float  # the predictor's exact variance over its own


class Uncrossed(Mixed):
    """It has no curvature of its own, so a search must bring one."""

    def __init__(self, stand_in: StandIn, data: list[Floats]) -> None:
        super().__init__(stand_in.design, data, stand_in.units)
        self.tilt, self.shrinkage = stand_in.tilt, stand_in.shrinkage

    def evaluate(self, x: Floats, curvature: bool = False) -> Point:
        point = super().evaluate(x)
        if math.isfinite(point.value):
            point.state[0].eta_variance[:] *= self.shrinkage
        return point._replace(value=point.value - self.tilt @ x, gradient=point.gradient - self.tilt)


def stand_in_near(design: Design, data: Floats, estimate: Estimate) -> StandIn | None:
    """For responses like `data`, whose optimum is `estimate`. None where it would be no quicker, or unlike."""
    if not design.is_worth_uncrossing:
        return None
    parts = design.split(data)
    exact, uncrossed = (Mixed(each, parts, estimate.units) for each in (design, design.uncrossed))
    exact.modes = uncrossed.modes = estimate.modes
    point = uncrossed.evaluate(estimate.x)
    if not math.isfinite(point.value):
        return None
    moves, errors = np.abs(estimate.stepping @ point.gradient), np.sqrt(estimate.stepping.diagonal())
    if np.any((moves > np.maximum(errors, _MOST_MOVE * np.abs(estimate.x)))[design.root_span]):
        return None
    (own,), (true,) = point.state, exact.evaluate(estimate.x).state
    # Rows count as they do in the variance of a score.
    weights = design.likelihood.jets(parts[0], design.extras(estimate.x, design.shards[0]), own.eta)[2] ** 2
    shrinkage = float((weights @ true.eta_variance + 1e-300) / (weights @ own.eta_variance + 1e-300))
    return (
        StandIn(uncrossed.design, estimate.units, point.gradient, shrinkage) if shrinkage > _LEAST_SHRINKAGE else None
    )
