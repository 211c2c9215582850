"""What a search ends with, and what makes it an optimum."""

from dataclasses import dataclass

import numpy as np

from lackfit.arrays import Booleans, Floats
from lackfit.engine.design import Design
from lackfit.engine.glm import Glm
from lackfit.engine.mixed import Mixed
from lackfit.engine.optimizer import Search
from lackfit.families.kernels import POWER

# A fit has converged when the squared distance to the optimum, in standard errors, is below this.
CONVERGED = 1e-4


@dataclass(frozen=True, eq=False)
class Estimate:
    x: Floats
    value: float  # the negative log-likelihood
    covariance: Floats  # of x, from the observed information
    stepping: Floats  # a safe inverse curvature for searches nearby
    converged: bool
    iterations: int
    eta: Floats
    modes: list[Floats]
    units: Floats
    vanished: Booleans  # the entries of Λ's diagonal that are zero
    directions: Floats | None = None  # along which a mixed model's Hessian was measured
    nodes: int = 1
    restricted: bool = False
    unsettled: float = 0.0  # standard errors by which the last added nodes still moved an estimate, if too many


def objective_for(design: Design, data: Floats, estimate: Estimate) -> Glm:
    """The objective that `estimate` minimizes, or the same for other data."""
    parts = design.split(data)
    return mixed_objective(design, parts, estimate) if design.blocks else Glm(design, parts)


def mixed_objective(design: Design, parts: list[Floats], estimate: Estimate) -> Mixed:
    objective = Mixed(design, parts, estimate.units, nodes=estimate.nodes, restricted=estimate.restricted)
    objective.modes = estimate.modes
    return objective


def is_optimum(design: Design, search: Search) -> bool:
    """As Tweedie's power nears 1, its density becomes a comb of spikes, and the likelihood has no maximum."""
    is_spiked = POWER in design.extra_spans and np.any(search.point.x[design.extra_spans[POWER]] < -6.9)
    return bool(search.decrement < CONVERGED and not is_spiked)


def improves(search: Search, value: float, converged: bool) -> bool:
    return search.point.value < value + (-10 if converged else 10) * CONVERGED
