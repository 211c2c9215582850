"""The estimates of a mixed model by Laplace's method: afresh, or from those for other data."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.descent import is_small, search_near
from lackfit.engine.design import Design
from lackfit.engine.estimate import CONVERGED, Estimate, improves
from lackfit.engine.glm import Glm
from lackfit.engine.mixed import Mixed
from lackfit.engine.optimizer import Search, minimize
from lackfit.engine.settling import FINAL_TOLERANCE, first_tolerance, settle
from lackfit.engine.start import (
    glm_start,
    other_extras,
    other_spacings,
    other_variances,
    random_units,
    with_least_sds,
    with_sds,
)
from lackfit.errors import LackfitError

_THIN_ROWS_A_PARAMETER = 8
_VERY_DEAR_FACTORING = 1_500  # nanoseconds a row


def estimate_laplace(design: Design, parts: list[Floats], data: Floats, restricted: bool, restarts: bool) -> Estimate:
    plain = Glm(design, parts)
    first = glm_start(plain, data)
    fixed = minimize(plain, first, 2e-3 * design.size, most_iterations=12).point
    units = random_units(plain, fixed)

    def searches(starts: Iterable[Floats], tolerance: float) -> Iterator[tuple[Mixed, Search]]:
        for x in starts:
            objective = Mixed(design, parts, units, restricted=restricted)
            if math.isfinite((start := objective.evaluate(x, True)).value):
                yield objective, minimize(objective, start, tolerance, most_iterations=100)

    plain_starts = (with_sds(design, fixed.x, shrink * units) for shrink in (1, 0.1, 1e-3))
    found = None
    if design.is_worth_uncrossing and design.factoring_cost > _VERY_DEAR_FACTORING:
        found = _search_from_uncrossed(design, parts, with_sds(design, fixed.x, units), units, restricted)
    found = found or next(searches(plain_starts, first_tolerance(design)), None)
    if found is None:
        raise LackfitError(
            f"The random effects have no mode inside the range of the {design.likelihood.link.name} link. "
            f"Try link={design.likelihood.family.scale!r}."
        )
    best = settle(*found)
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
        is_wanted = improves(search, best.value, best.converged) or (has_spikes and not best.converged)
        if is_wanted and (other := settle(objective, search)).converged:
            best = other
    return best


def _search_from_uncrossed(
    design: Design, parts: list[Floats], x: Floats, units: Floats, restricted: bool
) -> tuple[Mixed, Search] | None:
    """The first steps, which are the longest, need no dense factor."""
    rough, exact = (Mixed(each, parts, units, restricted=restricted) for each in (design.uncrossed, design))
    if not math.isfinite((start := rough.evaluate(x, True)).value):
        return None
    near = minimize(rough, start, 1e-2, most_iterations=30)
    x, exact.modes = with_least_sds(design, near.point.x, 0.3 * units), rough.modes
    if not math.isfinite((start := exact.evaluate(x, True)).value):
        return None
    inverse = near.inverse if np.array_equal(x, near.point.x) else None
    return exact, minimize(exact, start, first_tolerance(design), inverse=inverse, most_iterations=100)


def estimate_near(design: Design, parts: list[Floats], near: Estimate) -> Estimate | None:
    """From a start at a boundary, the search could not tell that it should leave."""
    if np.count_nonzero(near.vanished) or not near.converged or _has_loose_extras(design, near):
        return None
    objective = Mixed(design, parts, near.units, restricted=near.restricted)
    # Where steps are quick, they go so far that the Hessian has nothing left to finish.
    tolerance = FINAL_TOLERANCE / 4 if is_small(design) else first_tolerance(design)
    search = search_near(objective, near.x, near.stepping, tolerance, 30)
    if not search.decrement < CONVERGED:
        return None
    estimate = settle(objective, search, near.directions)
    # Directions that suit another response may be too long or short to measure this one's Hessian along.
    ratios = (estimate.stepping.diagonal() / near.stepping.diagonal())[design.mean_span].tolist()
    return estimate if all(1e-2 < ratio < 1e2 for ratio in ratios) and not _has_loose_extras(design, estimate) else None


def _has_loose_extras(design: Design, estimate: Estimate) -> bool:
    return any(variance > 1 for variance in estimate.covariance.diagonal()[design.root_span.stop :].tolist())
