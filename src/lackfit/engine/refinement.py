"""From Laplace's estimates to those of quadrature, with given nodes or as many as it takes."""

import math
from dataclasses import replace

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.design import Design
from lackfit.engine.estimate import Estimate, mixed_objective
from lackfit.engine.mixed import Mixed
from lackfit.engine.optimizer import Point, Search, minimize, positive_inverse
from lackfit.engine.settling import first_tolerance, settle

_NODE_LADDERS = {1: (7, 11, 19, 31, 51, 81, 121), 2: (5, 9, 15, 23, 35), 3: (3, 5, 9, 15)}
_REFINE_BEYOND, _SETTLED_WITHIN = 0.1, 0.02


def with_nodes(design: Design, parts: list[Floats], laplace: Estimate, nodes: int) -> Estimate:
    objective = mixed_objective(design, parts, replace(laplace, nodes=nodes))
    return settle(objective, _search_with_nodes(objective, laplace))


def refine(design: Design, parts: list[Floats], laplace: Estimate) -> Estimate:
    """Add nodes while they would move an estimate: one gradient tells by how much, without a new search."""
    if not laplace.converged:
        return laplace
    current, moved = laplace, 0.0
    reached: tuple[Mixed, Search] | None = None
    for nodes in _NODE_LADDERS[design.slot_count]:
        objective = mixed_objective(design, parts, replace(current, nodes=nodes))
        start = objective.evaluate(current.x)
        moved = _largest_move(design, current.stepping, start.gradient)
        if not math.isfinite(start.value) or moved <= (_SETTLED_WITHIN if reached else _REFINE_BEYOND):
            moved = 0.0
            break
        reached = objective, _search_with_nodes(objective, current, start)
        if moved > 1 and len(design.shards) == 1:  # Far from where the standard errors were measured.
            current = settle(*reached)
        else:
            current = replace(current, x=reached[1].point.x, modes=objective.modes, iterations=reached[1].iterations)
    return laplace if reached is None else replace(settle(*reached), unsettled=moved)


def _search_with_nodes(objective: Mixed, estimate: Estimate, start: Point | None = None) -> Search:
    start = start or objective.evaluate(estimate.x)
    search = minimize(objective, start, first_tolerance(objective.design), inverse=estimate.stepping)
    return search._replace(
        iterations=estimate.iterations + search.iterations, curvature=positive_inverse(estimate.stepping)
    )


def _largest_move(design: Design, inverse: Floats, gradient: Floats) -> float:
    """Newton's step in standard errors, for the user's own coefficients and every other parameter."""
    basis, span = design.basis, design.mean_span
    transform = np.eye(design.parameter_count)
    transform[span, span] = basis.transform[~basis.aliased]
    errors = np.sqrt(np.einsum("ij,ij->i", transform @ inverse, transform))
    return float(np.max(np.abs(transform @ inverse @ gradient) / errors))
