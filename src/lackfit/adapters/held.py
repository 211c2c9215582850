"""Rows whose means are given, and whichever of their other parameters then remain to be estimated."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.engine.design import Design, Predictor
from lackfit.engine.fitting import estimate_model
from lackfit.engine.glm import Glm
from lackfit.engine.optimizer import minimize
from lackfit.errors import LackfitError
from lackfit.families.kernels import DISPERSION, POWER, RESPONSE, SIZE, WEIGHT, ZERO_LOGIT, Likelihood
from lackfit.families.rows import Rows
from lackfit.threads import each, slices

# A mean at a limit of its range is moved this far inside, so that every residual stays finite.
_NEAR_LIMIT = 1e-30
_LOG_THETA_RANGE = (-12.0, 20.0)
# Where a pass over the rows is dear, the search is done on a part of them, and all rows only finish it.
_PILOT_FROM_ROWS, _PILOT = 100_000, slice(None, None, 11)


def held_sides(extras: Mapping[int, Floats | float], count: int) -> dict[int, Predictor]:
    """Predictors with no coefficients, which hold the engine's dispersion, power or zero logit at these values."""
    links: dict[int, Any] = {DISPERSION: np.log, POWER: lambda power: special.logit(power - 1), ZERO_LOGIT: np.asarray}
    return {extra: Predictor((), np.zeros(count) + links[extra](value)) for extra, value in extras.items()}


def finite_logit(probability: Floats) -> Floats:
    logit = special.logit(probability)
    return np.where(np.isinf(logit), np.copysign(-np.log(_NEAR_LIMIT), logit), logit)


def rows_at_means(likelihood: Likelihood, mean: Floats, data: Floats, extras: Mapping[int, Floats]) -> Rows:
    """`mean` is per trial and before extra zeros. Extras that are not given take their maximum-likelihood values."""
    family = likelihood.family
    if family.scale == "logit":
        eta, inside = finite_logit(mean), (mean > 0) & (mean < 1)
    elif family.scale == "log":
        inside = mean > family.truncated
        eta = np.log(np.where(inside, mean - family.truncated, _NEAR_LIMIT))
    else:
        eta, inside = mean, np.ones(mean.size, bool)
    rows = Rows(likelihood, eta, data[SIZE], *(extras.get(extra, np.ones(1)) for extra in range(3)))
    if set(likelihood.extras) <= set(extras):
        return _before_truncation(rows) if family.truncated else rows
    # Rows whose mean is at a limit say nothing of the dispersion.
    data = np.array([data[RESPONSE], data[SIZE], data[WEIGHT] * inside])
    varies = np.abs(data[RESPONSE] - rows.mean) > 1e-13 * np.abs(rows.mean)
    if not data[WEIGHT].any() or not (family.discrete or varies[data[WEIGHT] > 0].any()):
        raise LackfitError("The means fit every value exactly, so no dispersion can be estimated. Give dispersion=.")
    if family.truncated:
        return _before_truncation(replace(rows, dispersion=np.exp([_best_log_theta(rows, data)])))
    found = _best_extras(rows, data, extras)
    return Rows(likelihood, eta, data[SIZE], *(extras.get(extra, found[extra, :1]) for extra in range(3)))


def _best_extras(rows: Rows, data: Floats, given: Mapping[int, Floats]) -> Floats:
    def problem(part: slice) -> tuple[Design, Floats]:
        eta, own = np.ascontiguousarray(rows.eta[part]), np.ascontiguousarray(data[:, part])
        sides = held_sides({extra: v if v.size == 1 else v[part] for extra, v in given.items()}, eta.size)
        return Design(rows.likelihood, Predictor((), eta), sides, [], (own[WEIGHT] > 0).astype(float)), own

    design, _ = problem(slice(None))
    if rows.family.has_power and design.size > _PILOT_FROM_ROWS and data[RESPONSE, _PILOT] @ data[WEIGHT, _PILOT] > 0:
        pilot = estimate_model(*problem(_PILOT))
        if pilot.converged and pilot.covariance.diagonal().max() < 0.1:
            # From d standard errors away, Newton's step ends about d² / √n of them from the optimum.
            objective, reach = Glm(design, design.split(data)), 0.03 * math.sqrt(design.size)
            search = minimize(objective, objective.evaluate(pilot.x, True), reach)
            if search.decrement <= reach:
                return design.all_extras(search.point.x + search.step)
    estimate = estimate_model(design, data)
    if not estimate.converged:
        raise LackfitError(f"These values do not settle the {rows.family.name} dispersion. Give it as dispersion=.")
    return design.all_extras(estimate.x)


def _before_truncation(rows: Rows) -> Rows:
    """From log(mean − 1) of truncated counts to the log mean of the whole family, by Newton's method."""
    wanted, eta = rows.eta, np.maximum(rows.eta, -25)
    plain = replace(rows, zero_logit=np.full(1, -np.inf))
    for _ in range(100):
        now = plain.at(eta)
        excess = np.maximum(now.mean - 1, 1e-300)
        # The excess over 1 grows at least in proportion to the square root of the family's mean.
        step = np.clip((np.maximum(wanted, -25) - np.log(excess)) / np.clip(now.slope / excess, 0.5, 2), -3, 3)
        eta = eta + np.where(excess > 1e-12, step, 0)
        if np.abs(step * excess / (1 + excess)).max() < 1e-12:
            break
    return rows.at(eta)


def _best_log_theta(rows: Rows, data: Floats) -> float:
    """With the truncated mean held, the family's own mean moves with theta, which the engine does not allow for."""
    from scipy.optimize import brentq, minimize_scalar

    def loss(log_theta: float) -> float:
        def of_piece(part: slice) -> float:
            own = _before_truncation(replace(rows.take(part), dispersion=np.exp([log_theta])))
            return -float(data[WEIGHT, part] @ own.log_density(data[RESPONSE, part]))

        return sum(each(of_piece, slices(rows.eta.size)))

    if rows.eta.size > _PILOT_FROM_ROWS:
        # The lowest point of a cubic through four values, if it lies between them.
        points = _best_log_theta(rows.take(_PILOT), data[:, _PILOT]) + np.linspace(-0.1, 0.1, 4)
        slope = np.polynomial.Polynomial.fit(points, list(map(loss, points)), 3).deriv()
        if slope(points[0]) < 0 < slope(points[-1]):
            return float(brentq(slope, points[0], points[-1]))
    return float(minimize_scalar(loss, bounds=_LOG_THETA_RANGE, method="bounded").x)
