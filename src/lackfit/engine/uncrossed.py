"""A stand-in for Laplace's objective, for refits whose dense crossed block would take most of their time.

The modes are exact, but log|H| leaves out the entries between crossed factors, so an evaluation is linear in the rows.
What that does to the gradient hardly depends on the response. It is measured once, at a model's own estimates, and
taken off for every other response.
"""

import math
from dataclasses import dataclass

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.design import Design
from lackfit.engine.estimate import Estimate
from lackfit.engine.laplace import factoring_cost
from lackfit.engine.mixed import Mixed
from lackfit.engine.optimizer import Point

# Below these, conjugate gradients cost more than they save, or there is little time to save.
_LEAST_COST, _LEAST_CROSSED_EFFECTS = 100, 300
_LEAST_CURVATURE = 0.5  # as a share of the exact one
_STEP = 1e-3  # in standard errors


class _Tilted(Mixed):
    def __init__(self, design: Design, data: list[Floats], units: Floats, tilt: Floats) -> None:
        super().__init__(design, data, units)
        self.tilt = tilt

    def evaluate(self, x: Floats, curvature: bool = False) -> Point:
        point = super().evaluate(x)
        return point._replace(value=point.value - self.tilt @ x, gradient=point.gradient - self.tilt)


@dataclass(frozen=True, eq=False)
class Uncrossed:
    design: Design
    units: Floats
    tilt: Floats

    def objective(self, parts: list[Floats]) -> Mixed:
        """It has no curvature of its own, so a search must bring one."""
        return _Tilted(self.design, parts, self.units, self.tilt)


def uncrossed_near(design: Design, data: Floats, estimate: Estimate) -> Uncrossed | None:
    """For responses like `data`, whose optimum is `estimate`. None where it would be no quicker, or unlike."""
    if design.crossed_size < _LEAST_CROSSED_EFFECTS or factoring_cost(design.shards[0].layout) < _LEAST_COST:
        return None
    uncrossed = design.uncrossed()
    objective = Mixed(uncrossed, design.split(data), estimate.units)
    objective.modes = estimate.modes
    point = objective.evaluate(estimate.x)
    is_usable = math.isfinite(point.value) and _keeps_curvature(objective, point, estimate.stepping)
    return Uncrossed(uncrossed, estimate.units, point.gradient) if is_usable else None


def _keeps_curvature(objective: Mixed, point: Point, covariance: Floats) -> bool:
    """Whether Λ keeps most of its information. Of factors that are all but nested, what is left out is most of it."""
    span = objective.design.root_span
    errors = np.sqrt(covariance.diagonal()[span])
    directions = covariance[span] / errors[:, None]
    neighbours = [objective.evaluate(point.x + _STEP * direction) for direction in directions]
    found = np.array([neighbour.gradient - point.gradient for neighbour in neighbours]) @ directions.T / _STEP
    beyond = (found + found.T) / 2 - _LEAST_CURVATURE * directions[:, span] / errors
    return all(math.isfinite(neighbour.value) for neighbour in neighbours) and np.linalg.eigvalsh(beyond)[0] > 0
