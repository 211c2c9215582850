"""Starting values, so that nobody has to supply any."""

import math
from functools import partial

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.engine.design import Design
from lackfit.engine.glm import Glm
from lackfit.engine.optimizer import Point, positive_inverse
from lackfit.errors import LackfitError
from lackfit.families.kernels import DISPERSION, RESPONSE, SIZE, WEIGHT, ZERO_LOGIT, likelihood_of
from lackfit.families.rows import Rows
from lackfit.threads import each


def glm_start(objective: Glm, data: Floats) -> Point:
    """One weighted least-squares step from the response itself; or, if that leaves the link's range, a constant."""
    design, likelihood = objective.design, objective.likelihood
    family, link = likelihood.family, likelihood.link
    y, size, weight = data
    weight = weight * (y != 0) if likelihood.inflated and not family.has_trials and y.any() else weight
    trials = size if family.has_trials else np.ones(1)
    overall = float(np.sum(weight * y) / np.sum(weight * trials))
    if family.has_zeros:
        overall = max(overall, 0.1 / y.size) if not family.has_trials else min(max(overall, 1e-3), 0.999)

    def guess(own: Floats) -> Floats:
        if family.has_trials:
            return (own[RESPONSE] + 0.5) / (own[SIZE] + 1)
        return own[RESPONSE] + (0.5 * min(overall, 1) if family.discrete else 0.1 * overall if family.has_zeros else 0)

    def normal_equations(number: int, constant: bool) -> Floats:
        shard, own = design.shards[number], objective.data[number]
        eta = np.full(own.shape[1], link.of_mean(np.array(overall))) if constant else link.of_mean(guess(own))
        weights = own[WEIGHT] * (1 if constant else _plain_rows(design, eta, own[SIZE]).information)
        usable = np.isfinite(eta + weights)
        weights, eta = np.where(usable, weights, 0), np.where(usable, eta, 0)
        return np.vstack([shard.mean.gram(weights), shard.mean.transposed_times(weights * (eta - shard.offset))])

    for attempt in range(3):
        x = np.zeros(design.parameter_count)
        equations = np.asarray(sum(each(partial(normal_equations, constant=attempt > 0), objective.numbers)))
        x[design.mean_span] = positive_inverse(equations[:-1]) @ equations[-1]
        if attempt == 2:  # An offset still pushes some rows out of range: move all rows back in.
            eta = design.fixed_predictor(x)
            beyond = eta.max() if link.scale == "log" else eta.min()
            x[design.mean_span] += design.basis.constant * (link.of_mean(np.array(overall)) - beyond)
        _start_extras(design, data, weight > 0, x)
        point = objective.evaluate(x, True)
        if math.isfinite(point.value):
            return point
    raise LackfitError(
        f"No coefficients were found for which the {link.name} link gives every row a valid {family.name} mean. "
        f"Try link={family.scale!r}, and check any offset."
    )


def _plain_rows(design: Design, eta: Floats, size: Floats) -> Rows:
    likelihood, one = design.likelihood, np.ones(1)
    return Rows(likelihood_of(likelihood.family, likelihood.link, False), eta, size, one, 1.5 * one, one)


def _start_extras(design: Design, data: Floats, used: Floats, x: Floats) -> None:
    family = design.likelihood.family
    starts = {}
    if family.dispersion is not None:
        mean = _plain_rows(design, design.fixed_predictor(x), data[SIZE]).parameters.mean
        dispersion = family.dispersion.start(data[RESPONSE][used], mean[used], data[SIZE][used])
        starts[DISPERSION] = math.log(max(dispersion, 1e-200)) if math.isfinite(dispersion) else 0.0
    if design.likelihood.inflated:
        zeros = np.average(data[RESPONSE] == 0, weights=data[WEIGHT])
        is_mixture = family.has_zeros and not family.truncated
        starts[ZERO_LOGIT] = special.logit(np.clip(zeros * (0.6 if is_mixture else 1), 0.02, 0.98))
    for extra, value in starts.items():
        basis = design.side_bases.get(extra)
        x[design.extra_spans[extra]] = value * (1 if basis is None else basis.constant)


def random_units(objective: Glm, point: Point) -> Floats:
    """A first SD for each slot, from how much its levels' scores vary beyond chance in a fit without it."""
    design = objective.design
    parts = []
    for data, shard, eta in zip(objective.data, design.shards, point.state, strict=True):
        parts.append(objective.likelihood.jets(data, design.extras(point.x, shard), eta)[1:3])
    scores, bends = design.gather(parts)
    weights = np.maximum(-bends, 0)
    units = []
    for block in design.blocks:
        for effect in block.effects:
            score = np.bincount(block.codes, effect * scores)
            information = np.bincount(block.codes, effect**2 * weights)
            typical = information.mean() + 1e-300
            trust = 1 / (information + 0.1 * typical)
            variance = max(
                np.sum((score**2 - information) * trust) / (np.sum(information**2 * trust) + 1e-300), 0.3 / typical
            )
            if objective.likelihood.link.scale == "log":
                variance = min(math.log1p(variance), 4.0)
            elif objective.likelihood.link.scale == "logit":
                variance = min(1.3 * variance, 4.0)
            units.append(math.sqrt(min(variance, 1e200) / design.chain_length**0.5))
    return np.array(units)
