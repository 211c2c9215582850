"""Starting values, so that nobody has to supply any."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy import special

from lackfit.arrays import Booleans, Floats
from lackfit.engine.design import Design
from lackfit.engine.glm import Glm
from lackfit.engine.optimizer import Point, positive_inverse
from lackfit.errors import LackfitError
from lackfit.families.kernels import DISPERSION, POWER, RESPONSE, SIZE, WEIGHT, ZERO_LOGIT, likelihood_of
from lackfit.families.rows import Rows
from lackfit.threads import each

_MOST_TILTS = 3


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
        if likelihood.is_hurdle:
            weights = weights * (own[RESPONSE] != 0)
        if not (usable := np.isfinite(eta + weights) & (weights > 0)).all():
            # A faint pull to the overall mean settles any coefficient that only these rows touch.
            weights = np.where(usable, weights, 1e-9 * weights[usable].sum() / usable.size)
            eta = np.where(usable, eta, np.nan_to_num(link.of_mean(np.array(overall)), posinf=0, neginf=0))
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


def _start_extras(design: Design, data: Floats, used: Booleans, x: Floats) -> None:
    family = design.likelihood.family
    starts = {}
    if family.dispersion is not None:
        mean = _plain_rows(design, design.fixed_predictor(x), data[SIZE]).parameters.mean
        dispersion = family.dispersion.start(data[RESPONSE][used], mean[used], data[SIZE][used])
        starts[DISPERSION] = math.log(max(dispersion, 1e-200)) if math.isfinite(dispersion) else 0.0
    if design.likelihood.inflated:
        zeros = np.average(data[RESPONSE] == 0, weights=data[WEIGHT])
        starts[ZERO_LOGIT] = special.logit(np.clip(zeros * (0.6 if design.likelihood.is_mixture else 1), 0.02, 0.98))
    for extra, value in starts.items():
        x[design.extra_spans[extra]] = value * _constant(design, extra)


def _constant(design: Design, extra: int) -> Floats | float:
    """The coefficients that add 1 to an extra's predictor in every row."""
    return design.side_bases[extra].constant if extra in design.side_bases else 1.0


def _shifted(design: Design, x: Floats, extra: int, by: Floats | float) -> Floats:
    x = x.copy()
    x[design.extra_spans[extra]] += by
    return x


def _with_less_spread(design: Design, x: Floats) -> Floats:
    dispersion = design.likelihood.family.dispersion
    widens = dispersion is not None and (dispersion.is_scale or (dispersion.limit or (1,))[0] < 0)
    return _shifted(design, x, DISPERSION, (-2 if widens else 2) * _constant(design, DISPERSION))


def with_sds(design: Design, x: Floats, sds: Floats) -> Floats:
    x = x.copy()
    x[design.root_span] = 0
    x[design.root_diagonal] = sds
    return x


def with_least_sds(design: Design, x: Floats, least: Floats) -> Floats:
    """A start away from a variance of zero, where the gradient vanishes."""
    x, diagonal = x.copy(), design.root_diagonal
    x[diagonal] = np.copysign(np.maximum(np.abs(x[diagonal]), least), x[diagonal])
    return x


def start_at_effects(design: Design, x: Floats, tables: Sequence[Floats]) -> tuple[Floats, list[Floats]]:
    """Parameters and modes for a response that was simulated at `x` with these standard normal effects.

    The estimates of few large clusters follow the mean and spread that their effects happened to have.
    """
    x, root, constant, standardized = x.copy(), design.root(x), design.basis.constant, []
    has_intercept = math.isclose(constant @ design.basis.gram @ constant, design.size)
    for block, slots, table in zip(design.blocks, design.slots, tables, strict=True):
        if has_intercept and len(block.effects) == 1 and np.ptp(block.effects) == 0:
            x[design.mean_span] += constant * block.effects[0, 0] * root[slots.start, slots.start] * table.mean()
            table = table - table.mean()
        sizes = np.maximum(np.sqrt(np.mean(table**2, axis=0)), 0.3)  # Near zero the gradient vanishes.
        root[slots, slots] *= sizes
        standardized.append(table / sizes)
    x[design.root_span] = root[design.root_entries]
    return x, design.shard_effects(standardized)


def other_extras(design: Design, first: Floats) -> Iterator[Floats]:
    """Starts near other optima: zeros can be extra or the family's own, and a formula can favour either end."""
    family, is_mixture = design.likelihood.family, design.likelihood.is_mixture
    if is_mixture:
        yield _shifted(design, first, ZERO_LOGIT, -2.5 * _constant(design, ZERO_LOGIT))
        if family.dispersion is not None:
            yield _with_less_spread(design, _shifted(design, first, ZERO_LOGIT, _constant(design, ZERO_LOGIT)))
    for extra, basis in design.side_bases.items():
        if extra == DISPERSION or is_mixture:
            for axis in np.eye(basis.width)[np.abs(basis.constant) < 0.5][:_MOST_TILTS]:
                yield from (_shifted(design, first, extra, sign * 2 * axis) for sign in (1, -1))


def other_spacings(design: Design, found: Floats) -> list[Floats]:
    """With a power near 1, Tweedie's density has peaks at multiples of φ, and several spacings may suit the data."""
    if POWER not in design.extra_spans or not np.any(found[design.extra_spans[POWER]] < special.logit(0.1)):
        return []
    steps = (-0.6, -0.4, -0.2, 0.2, 0.4, 0.6)
    return [_shifted(design, found, DISPERSION, step * _constant(design, DISPERSION)) for step in steps]


def other_variances(design: Design, first: Floats, found: Floats, units: Floats) -> list[Floats]:
    """A variance at a limit is often one optimum of two. These start with all large, one alone, or a pair tied."""
    large = 4 * units
    starts = [with_sds(design, first, large)]
    for slot in np.eye(units.size, dtype=bool)[:_MOST_TILTS]:
        starts.append(with_sds(design, found, np.where(slot, large, 0.2 * units)))
    rows, columns = design.root_entries
    for entry in np.flatnonzero(rows != columns)[:1]:
        for sign in (1, -1):
            starts.append(with_sds(design, found, np.where(np.arange(units.size) == columns[entry], large, units)))
            starts[-1][design.root_span.start + entry] = sign * large[rows[entry]]
    if design.likelihood.family.dispersion is not None:  # The clusters may explain what the family's variance did.
        starts.append(_with_less_spread(design, starts[0]))
    return starts


def random_units(objective: Glm, point: Point) -> Floats:
    """A first SD for each slot, from how much its levels' scores vary beyond chance in a fit without it."""
    design = objective.design

    def sums(number: int) -> Floats:
        shard, layout = design.shards[number], design.shards[number].layout
        jets = objective.likelihood.jets(objective.data[number], design.extras(point.x, shard), point.state[number])
        by_row = layout.effects * jets[1], layout.effects**2 * np.maximum(-jets[2], 0)
        return np.array([np.bincount(layout.columns.ravel(), values.ravel()) for values in by_row])

    scores, informations = (design.block_effects(parts) for parts in zip(*each(sums, objective.numbers), strict=True))
    units = []
    for block_scores, block_informations in zip(scores, informations, strict=True):
        for score, information in zip(block_scores.T, block_informations.T, strict=True):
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
