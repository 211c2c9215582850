"""Finds a model's estimates and their covariance, and says whether they are an optimum."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lackfit.arrays import Booleans, Floats
from lackfit.engine.descent import is_small, search_near
from lackfit.engine.design import Design
from lackfit.engine.glm import Glm
from lackfit.engine.hessian import Hessian, measure_hessian, whitened_directions
from lackfit.engine.mixed import Mixed
from lackfit.engine.optimizer import Point, Search, longest_steps, minimize, positive_inverse
from lackfit.engine.start import glm_start, other_extras, other_spacings, other_variances, random_units, with_sds
from lackfit.errors import LackfitError
from lackfit.families.kernels import POWER
from lackfit.threads import cores_for

# A fit has converged when the squared distance to the optimum, in standard errors, is below this.
CONVERGED = 1e-4
_FINAL_TOLERANCE = 1e-10
_NODE_LADDERS = {1: (7, 11, 19, 31, 51, 81, 121), 2: (5, 9, 15, 23, 35), 3: (3, 5, 9, 15)}
# Several optima need few rows, and there further searches are cheap.
_RESTARTED_ROWS = 1_000
_THIN_ROWS_A_PARAMETER = 8
_REFINE_BEYOND, _SETTLED_WITHIN = 0.1, 0.02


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
    if not design.blocks:
        return Glm(design, design.split(data))
    objective = Mixed(design, design.split(data), estimate.units, nodes=estimate.nodes, restricted=estimate.restricted)
    objective.modes = estimate.modes
    return objective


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
    with cores_for(len(design.shards)):
        return _estimate(design, data, nodes, restricted, near)


def _estimate(
    design: Design, data: Floats, nodes: int | Literal["auto"], restricted: bool, near: Estimate | None
) -> Estimate:
    parts, restarts = design.split(data), near is None and design.size <= _RESTARTED_ROWS
    if not design.blocks:
        return _estimate_glm(Glm(design, parts), data, near, restarts)
    estimate = None if near is None else _estimate_near(design, parts, near)
    if estimate is None or not estimate.converged:
        estimate = _estimate_laplace(design, parts, data, restricted, restarts)
    if nodes == 1 or design.likelihood.is_linear or not design.allows_quadrature:
        return estimate
    return _refine(design, parts, estimate) if nodes == "auto" else _with_nodes(design, parts, estimate, nodes)


def _estimate_glm(objective: Glm, data: Floats, near: Estimate | None, restarts: bool) -> Estimate:
    design = objective.design
    # A concave likelihood has one optimum, which any start reaches that is not already out at a limit.
    is_concave = design.likelihood.is_natural and not design.likelihood.extras
    if near is not None and is_concave and near.covariance.diagonal().max(initial=0) < 25:
        first = objective.evaluate(_warm_start(objective, near), True)
    else:
        first = glm_start(objective, data)
    search = minimize(objective, first, 1e-13 * design.size)
    if restarts:
        search = _best_glm(objective, search, other_extras(design, first.x))
        search = _best_glm(objective, search, other_spacings(design, search.point.x))
    point = search.point
    converged = _is_optimum(design, search)
    x, value = point.x, point.value
    if converged and not design.likelihood.is_bounded and np.abs(search.step).max(initial=0) < 1e-3:
        x, value = x + search.step, value - search.decrement / 2
    covariance = positive_inverse(np.asarray(search.curvature))
    return Estimate(
        x=x,
        value=value,
        covariance=covariance,
        stepping=covariance,
        converged=converged,
        iterations=search.iterations + 1,
        eta=design.fixed_predictor(x),
        modes=[],
        units=np.zeros(0),
        vanished=np.zeros(0, bool),
    )


def _best_glm(objective: Glm, best: Search, starts: Iterable[Floats]) -> Search:
    design = objective.design
    for x in starts:
        if math.isfinite((start := objective.evaluate(x, True)).value):
            other = minimize(objective, start, 1e-13 * design.size, most_iterations=60)
            if _is_optimum(design, other) and _improves(other, best.point.value, _is_optimum(design, best)):
                best = other
    return best


def _warm_start(objective: Glm, near: Estimate) -> Floats:
    """On small data, quick steps without a curvature come first."""
    if not is_small(objective.design):
        return near.x
    return search_near(objective, near.x, near.stepping, 1e-13 * objective.design.size, 20).point.x


def _is_optimum(design: Design, search: Search) -> bool:
    """As Tweedie's power nears 1, its density becomes a comb of spikes, and the likelihood has no maximum."""
    is_spiked = POWER in design.extra_spans and np.any(search.point.x[design.extra_spans[POWER]] < -6.9)
    return bool(search.decrement < CONVERGED and not is_spiked)


def _improves(search: Search, value: float, converged: bool) -> bool:
    return search.point.value < value + (-10 if converged else 10) * CONVERGED


def _estimate_laplace(design: Design, parts: list[Floats], data: Floats, restricted: bool, restarts: bool) -> Estimate:
    plain = Glm(design, parts)
    first = glm_start(plain, data)
    fixed = minimize(plain, first, 2e-3 * design.size, most_iterations=12).point
    units = random_units(plain, fixed)

    def searches(starts: Iterable[Floats], tolerance: float) -> Iterator[tuple[Mixed, Search]]:
        for x in starts:
            objective = Mixed(design, parts, units, restricted=restricted)
            if math.isfinite((start := objective.evaluate(x, True)).value):
                yield objective, minimize(objective, start, tolerance, most_iterations=100)

    found = next(
        searches((with_sds(design, fixed.x, shrink * units) for shrink in (1, 0.1, 1e-3)), _first_tolerance(design)),
        None,
    )
    if found is None:
        raise LackfitError(
            f"The random effects have no mode inside the range of the {design.likelihood.link.name} link. "
            f"Try link={design.likelihood.family.scale!r}."
        )
    best = _settle(*found)
    if not restarts:
        return best
    starts = [with_sds(design, x, units) for x in other_extras(design, first.x)]
    is_thin = design.size <= _THIN_ROWS_A_PARAMETER * design.parameter_count
    if is_thin or best.vanished.any() or not best.converged or _has_loose_extras(design, best):
        starts += other_variances(design, first.x, best.x, units)
    if is_thin:
        starts += [with_sds(design, x, factor * units) for x in (first.x, best.x) for factor in (0.1, 12)]
    # Laplace's approximation to a mixture has spikes whose height means nothing.
    has_spikes = design.likelihood.is_mixture and not design.likelihood.is_bounded

    def all_starts() -> Iterator[Floats]:
        yield from starts
        yield from other_spacings(design, best.x)  # of the best fit so far

    for objective, search in searches(all_starts(), 1e-3):
        is_wanted = _improves(search, best.value, best.converged) or (has_spikes and not best.converged)
        if is_wanted and (other := _settle(objective, search)).converged:
            best = other
    return best


def _has_loose_extras(design: Design, estimate: Estimate) -> bool:
    return any(variance > 1 for variance in estimate.covariance.diagonal()[design.root_span.stop :].tolist())


def _first_tolerance(design: Design) -> float:
    """Near enough to measure the Hessian, which then finishes the search."""
    return min(max(2e-9 * design.size, 1e-7), 2e-4)


def _estimate_near(design: Design, parts: list[Floats], near: Estimate) -> Estimate | None:
    """From a start at a boundary, the search could not tell that it should leave."""
    if np.count_nonzero(near.vanished) or not near.converged or _has_loose_extras(design, near):
        return None
    objective = Mixed(design, parts, near.units, restricted=near.restricted)
    # Where steps are quick, they go so far that the Hessian has nothing left to finish.
    tolerance = _FINAL_TOLERANCE / 4 if is_small(design) else _first_tolerance(design)
    search = search_near(objective, near.x, near.stepping, tolerance, 30)
    if not search.decrement < CONVERGED:
        return None
    estimate = _settle(objective, search, near.directions)
    # Directions that suit another response may be too long or short to measure this one's Hessian along.
    ratios = (estimate.stepping.diagonal() / near.stepping.diagonal())[design.mean_span].tolist()
    return estimate if all(1e-2 < ratio < 1e2 for ratio in ratios) else None


def _settle(objective: Mixed, search: Search, directions: Floats | None = None) -> Estimate:
    """Measure the Hessian, leave a saddle if it shows one, and finish with Newton's steps."""
    design, iterations = objective.design, search.iterations
    if directions is None:
        directions = whitened_directions(objective, np.asarray(search.curvature))
    for _ in range(6):
        point, hessian = measure_hessian(objective, search.point, directions)
        lower = _leave_saddle(objective, point, hessian)
        distance = point.gradient @ hessian.stepping @ point.gradient
        search = minimize(objective, lower or point, _FINAL_TOLERANCE, inverse=hessian.stepping, most_iterations=100)
        iterations += search.iterations
        settled = lower is None and distance < 10 * CONVERGED and point.value - search.point.value < 10 * CONVERGED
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
        converged=bool(settled and hessian.measured and _is_optimum(design, search)),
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


def _quadrature(design: Design, parts: list[Floats], estimate: Estimate, nodes: int) -> Mixed:
    objective = Mixed(design, parts, estimate.units, nodes=nodes)
    objective.modes = estimate.modes
    return objective


def _search_with_nodes(objective: Mixed, estimate: Estimate, start: Point | None = None) -> Search:
    start = start or objective.evaluate(estimate.x)
    search = minimize(objective, start, _first_tolerance(objective.design), inverse=estimate.stepping)
    return search._replace(
        iterations=estimate.iterations + search.iterations, curvature=positive_inverse(estimate.stepping)
    )


def _with_nodes(design: Design, parts: list[Floats], laplace: Estimate, nodes: int) -> Estimate:
    objective = _quadrature(design, parts, laplace, nodes)
    return _settle(objective, _search_with_nodes(objective, laplace))


def _refine(design: Design, parts: list[Floats], laplace: Estimate) -> Estimate:
    """Add nodes while they would move an estimate: one gradient tells by how much, without a new search."""
    if not laplace.converged:
        return laplace
    current, moved = laplace, 0.0
    reached: tuple[Mixed, Search] | None = None
    for nodes in _NODE_LADDERS[design.slot_count]:
        objective = _quadrature(design, parts, current, nodes)
        start = objective.evaluate(current.x)
        moved = _largest_move(design, current.stepping, start.gradient)
        if not math.isfinite(start.value) or moved <= (_SETTLED_WITHIN if reached else _REFINE_BEYOND):
            moved = 0.0
            break
        reached = objective, _search_with_nodes(objective, current, start)
        if moved > 1 and len(design.shards) == 1:  # Far from where the standard errors were measured.
            current = _settle(*reached)
        else:
            current = replace(current, x=reached[1].point.x, modes=objective.modes, iterations=reached[1].iterations)
    return laplace if reached is None else replace(_settle(*reached), unsettled=moved)


def _largest_move(design: Design, inverse: Floats, gradient: Floats) -> float:
    """Newton's step in standard errors, for the user's own coefficients and every other parameter."""
    basis, span = design.basis, design.mean_span
    transform = np.eye(design.parameter_count)
    transform[span, span] = basis.transform[~basis.aliased]
    errors = np.sqrt(np.einsum("ij,ij->i", transform @ inverse, transform))
    return float(np.max(np.abs(transform @ inverse @ gradient) / errors))
