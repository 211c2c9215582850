"""The engine's entry: a model's estimates and their covariance."""

from typing import Literal

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.design import Design
from lackfit.engine.estimate import Estimate
from lackfit.engine.glm_search import estimate_glm
from lackfit.engine.mixed_search import estimate_laplace, estimate_near
from lackfit.engine.refinement import refine, with_nodes

# Several optima need few rows, and there further searches are cheap.
_RESTARTED_ROWS = 1_000


@np.errstate(all="ignore")
def estimate_model(
    design: Design,
    data: Floats,
    nodes: int | Literal["auto"] = 1,
    restricted: bool = False,
    near: Estimate | None = None,
) -> Estimate:
    """`data` holds response, size and weight. `near`, an estimate for other data, makes this a quick refit, which
    starts from there if it can and does not look for other optima."""
    with design.cores():
        return _estimate(design, data, nodes, restricted, near)


def _estimate(
    design: Design, data: Floats, nodes: int | Literal["auto"], restricted: bool, near: Estimate | None
) -> Estimate:
    restarts = near is None and design.size <= _RESTARTED_ROWS
    if not design.blocks:
        return estimate_glm(design, data, near, restarts)
    parts = design.split(data)
    estimate = None if near is None else estimate_near(design, parts, near)
    if estimate is None or not estimate.converged:
        estimate = estimate_laplace(design, parts, data, restricted, restarts)
    if nodes == 1 or design.likelihood.is_linear or not design.allows_quadrature:
        return estimate
    return refine(design, parts, estimate) if nodes == "auto" else with_nodes(design, parts, estimate, nodes)
