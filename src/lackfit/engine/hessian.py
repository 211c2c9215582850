"""A mixed model's Hessian, along directions in which it is near the identity.

The fixed effects' block has a formula, for speed. The rest, and that block where its formula fails, comes from
differences of the exact gradient.
"""

import math
from typing import NamedTuple

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.cholesky import invert_if_positive, lapack
from lackfit.engine.mixed import Mixed
from lackfit.engine.optimizer import Point

_STEP = 1e-4  # in standard errors
_FLAT = 1e-4  # curvature, where 1 is expected, that differences cannot tell from none
_LOUIS_FROM_COLUMNS, _UNCROSSED_FROM_COLUMNS = 12, 4  # With fewer, the exact way costs no more.
_AGREEMENT = 1e-3
_LONGEST_DIRECTION = 20.0  # on a log or logit scale


class Hessian(NamedTuple):
    covariance: Floats
    stepping: Floats
    downhill: Floats | None  # a direction of negative curvature
    measured: bool


def measure_hessian(objective: Mixed, point: Point, directions: Floats) -> tuple[Point, Hessian]:
    """The point is evaluated again, so that its modes are as exact as its neighbours'."""
    design = objective.design
    fixed, count = design.mean_span, design.parameter_count
    point, directions, in_fixed = _with_fixed_curvature(objective, point, directions)
    known, changes, measured = 0, np.zeros((count, count)), True
    if in_fixed is not None:
        known, changes[fixed, fixed] = fixed.stop, in_fixed
    for k in range(known, count):
        for step in (_STEP, -_STEP):
            neighbour = objective.evaluate(point.x + step * directions[k])
            if math.isfinite(neighbour.value):
                changes[k] = (neighbour.gradient - point.gradient) / step
                break
        else:
            changes[k], measured = np.linalg.inv(directions)[:, k], False
    hessian = changes @ directions.T
    if known:
        hessian[fixed, known:] = hessian[known:, fixed].T
    return point, _inverted((hessian + hessian.T) / 2, directions, fixed.stop, measured)


def _inverted(hessian: Floats, directions: Floats, fixed_count: int, measured: bool) -> Hessian:
    inverse = hessian.copy()
    if invert_if_positive(lapack(), inverse) and sum(inverse.diagonal().tolist()) < 1 / _FLAT:
        covariance = directions.T.dot(inverse).dot(directions)
        return Hessian(covariance, covariance, None, measured)
    values, vectors = np.linalg.eigh(hessian)
    axes = vectors.T @ directions
    stepping = axes.T / np.maximum(np.abs(values), _FLAT) @ axes
    covariance = directions.T @ _invert_with_flats(hessian, fixed_count) @ directions
    return Hessian(covariance, stepping, axes[0] if values[0] < -10 * _FLAT else None, measured)


def _with_fixed_curvature(objective: Mixed, point: Point, directions: Floats) -> tuple[Point, Floats, Floats | None]:
    """The point again, the directions, and the fixed effects' directions times their Hessian where that is known."""
    fixed, is_linear = objective.design.mean_span, objective.likelihood.is_linear
    if not is_linear and (again := _by_formula(objective, point.x, directions)) is not None:
        return again._replace(curvature=None), directions, again.curvature
    again = objective.evaluate(point.x, is_linear)
    if not math.isfinite(again.value):
        return point, directions, None
    if again.curvature is None:
        return again, directions, None
    directions = whitened_directions(objective, again.curvature)
    return again, directions, directions[fixed, fixed] @ again.curvature[fixed, fixed]


def _by_formula(objective: Mixed, x: Floats, directions: Floats) -> Point | None:
    """Louis's formula and the uncrossed one are not exact, so they count only where differences bear them out."""
    design, is_laplace = objective.design, objective.nodes == 1
    own = directions[design.mean_span, design.mean_span]
    if is_laplace:
        tries_inexact = design.is_worth_uncrossing and len(own) >= _UNCROSSED_FROM_COLUMNS
    else:
        tries_inexact = len(own) >= _LOUIS_FROM_COLUMNS
    if tries_inexact:
        point = objective.evaluate_along(x, own, uncrossed=is_laplace)
        if math.isfinite(point.value) and _agrees_with_differences(objective, point, directions):
            return point
    if not is_laplace:
        return None
    point = objective.evaluate_along(x, own)
    return point if math.isfinite(point.value) else None


def _agrees_with_differences(objective: Mixed, point: Point, directions: Floats) -> bool:
    """Along a constant, where quadrature errs most, and along a mixture of all directions."""
    fixed = objective.design.mean_span
    own, bent = directions[fixed, fixed], np.asarray(point.curvature)
    for mixture in (np.linalg.solve(own.T, objective.design.basis.constant), np.cos(np.arange(len(own)))):
        mixture = mixture / (np.linalg.norm(mixture) or 1)
        neighbour = objective.evaluate(point.x + _STEP * mixture @ directions[fixed])
        found, claimed = own @ (neighbour.gradient - point.gradient)[fixed] / _STEP, own @ (mixture @ bent)
        if not np.linalg.norm(found - claimed) <= _AGREEMENT * np.linalg.norm(found):
            return False
    return True


def whitened_directions(objective: Mixed, guide: Floats) -> Floats:
    """Rows, each about a standard error long by the rough Hessian `guide`."""
    design = objective.design
    fixed, root = design.mean_span, design.root_span
    floors = np.full(design.parameter_count, _LONGEST_DIRECTION**-2)
    floors[root] /= objective.units[design.root_entries[0]] ** 2
    if design.likelihood.link.scale == "identity":
        floors[fixed] = 1e-300 + 1e-20 * np.abs(guide[fixed, fixed]).max(initial=0)
    scales = 1 / np.sqrt(np.abs(guide.diagonal()) + floors)
    directions = np.diag(scales)
    values, vectors = np.linalg.eigh(
        (guide[fixed, fixed] + np.diag(floors[fixed])) * np.outer(scales[fixed], scales[fixed])
    )
    directions[fixed, fixed] = (vectors / np.sqrt(np.maximum(np.abs(values), 1e-14))).T * scales[fixed]
    return directions


def _invert_with_flats(hessian: Floats, fixed_count: int) -> Floats:
    """Other parameters that sit on a plateau or a boundary are held there, and get a huge variance of their own.

    A flat direction among the fixed effects is not hidden: it gives them a huge variance.
    """
    fixed, other = slice(fixed_count), slice(fixed_count, None)
    values, vectors = np.linalg.eigh(hessian[other, other])
    curved = values > _FLAT
    held = vectors[:, curved] / values[curved] @ vectors[:, curved].T
    carried = held @ hessian[other, fixed]
    own_values, own_vectors = np.linalg.eigh(hessian[fixed, fixed] - hessian[fixed, other] @ carried)
    inverse = np.empty(hessian.shape)
    inverse[fixed, fixed] = own_vectors / np.maximum(np.abs(own_values), 1e-7) @ own_vectors.T
    inverse[other, fixed] = -carried @ inverse[fixed, fixed]
    inverse[fixed, other] = inverse[other, fixed].T
    flat = vectors[:, ~curved]
    inverse[other, other] = held - inverse[other, fixed] @ carried.T + flat @ flat.T / _FLAT
    return inverse
