"""The beta and beta-binomial distributions, with shapes μφ and (1 − μ)φ."""

import math

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.families.binomial import draw_binomial, log_choose
from lackfit.families.family import Dispersion, Family, Parameters
from lackfit.families.jets import (
    NO_SIDE,
    Density,
    Jet,
    Side,
    add,
    chain,
    log1p,
    log_gamma_jet,
    log_rising_jet,
    logistic,
    side_after,
)
from lackfit.jit import kernel, subroutine

_MOST_SUMMED = 10_000


@subroutine
def _in_logit(first: Jet, second: Jet, p: float, q: float) -> tuple[Jet, Side]:
    """The sum of two jets in the logarithms of the two shapes, as a jet in the logit with its side in log φ."""
    bend = -p * q
    log_p, log_q = (0.0, q, bend, bend * (q - p)), (0.0, -p, bend, bend * (q - p))
    left, right = side_after(first[1:], log_p), side_after(second[1:], log_q)
    return add(chain(first, log_p), chain(second, log_q), 1.0), (
        left[0] + right[0],
        left[1] + right[1],
        left[2] + right[2],
    )


@subroutine
def _shape_term(shape: float, log_share: float) -> Jet:
    return chain(
        add(((shape - 1) * log_share, log_share, 0.0, 0.0), log_gamma_jet(shape), -1.0), (shape, shape, shape, shape)
    )


@subroutine
def _beta_density(y: float, size: float, logit: float, phi: float, power: float) -> Density:
    p, q, _, _ = logistic(logit)
    jet, side = _in_logit(_shape_term(p * phi, math.log(y)), _shape_term(q * phi, log1p(-y)), p, q)
    return jet, side, NO_SIDE


@subroutine
def _beta_constant(y: float, size: float, phi: float, power: float) -> Side:
    log_gamma, digamma, _, _ = log_gamma_jet(phi)
    return log_gamma, phi * digamma, 0.0


@subroutine
def _count_density(y: float, trials: float, logit: float, phi: float, power: float) -> Density:
    p, q, log_p, log_q = logistic(logit)
    failures, total = trials - y, log_rising_jet(phi, trials)
    successes_term = add(log_rising_jet(p * phi, y), (y * log_p - total[0], y, 0.0, 0.0), 1.0)
    failures_term = add(log_rising_jet(q * phi, failures), (failures * log_q, failures, 0.0, 0.0), 1.0)
    jet, side = _in_logit(successes_term, failures_term, p, q)
    return jet, (side[0] - trials - total[1], side[1], side[2]), NO_SIDE


def _beta_tail(y: Floats, p: Parameters, upper: bool) -> Floats:
    a, b = p.mean * p.dispersion, p.complement * p.dispersion
    return special.betainc(b, a, 1 - y) if upper else special.betainc(a, b, y)


def _draw_beta(rng: np.random.Generator, p: Parameters) -> Floats:
    tiny = np.finfo(float).tiny
    share = rng.beta(np.maximum(p.mean * p.dispersion, tiny), np.maximum(p.complement * p.dispersion, tiny))
    return np.clip(share, tiny, 1 - np.finfo(float).epsneg)


@kernel
def _sum_up_to(last: Floats, trials: Floats, a: Floats, b: Floats, total: Floats) -> None:
    """P(Y ≤ last), by the ratios of successive probabilities."""
    for i in range(total.size):
        n = trials[i]
        log_scale = log_rising_jet(b[i], n)[0] - log_rising_jet(a[i] + b[i], n)[0] - n * log1p(a[i] / b[i])
        term, running = 1.0, 0.0
        for k in range(int(last[i]) + 1):
            running += term
            term *= (n - k) * (k + a[i]) / ((k + 1) * (n - k - 1 + b[i]))
            if term > 1e100:
                log_scale, running, term = log_scale + math.log(term), running / term, 1.0
        total[i] = min(math.exp(log_scale + math.log(running)), 1.0)


def _count_tail(y: Floats, p: Parameters, upper: bool) -> Floats:
    a, b = np.maximum(p.mean * p.dispersion, 1e-25), np.maximum(p.complement * p.dispersion, 1e-25)
    arguments = np.broadcast_arrays(*((p.size - y - 1, p.size, b, a) if upper else (y, p.size, a, b)))
    total = np.empty(arguments[0].shape)
    last, trials, a, b = (np.array(argument, float).ravel() for argument in arguments)
    long = (last > _MOST_SUMMED) & (last < trials)
    _sum_up_to(np.where(long | (last >= trials), -1, last), trials, a, b, total.reshape(-1))
    if long.any():
        total.reshape(-1)[long] = _integrate_up_to(last[long], trials[long], a[long], b[long])
    return np.where(arguments[0] < arguments[1], total, 1.0)


def _integrate_up_to(last: Floats, trials: Floats, a: Floats, b: Floats) -> Floats:
    """P(Y ≤ last) is the chance that the row's probability lies below a Beta(last + 1, trials − last) variable.

    The narrower of the two is integrated over, on the logit scale, for whichever of the two tails is the smaller.
    """
    c, d = last + 1, trials - last
    flipped = c * b > a * d
    a, b, c, d = np.where(flipped, (b, a, d, c), (a, b, c, d))
    a, b, c, d = np.where(1 / c + 1 / d > 1 / a + 1 / b, (d, c, b, a), (a, b, c, d))
    centre, width = np.log((a + c) / (b + d)), np.sqrt(1 / (a + c) + 1 / (b + d))
    own_width = np.sqrt(1 / c + 1 / d)
    total, mass = np.zeros(last.size), np.zeros(last.size)

    def density(from_mode: Floats) -> Floats:
        """Relative to the mode's, in a form that does not cancel for huge shapes."""
        rise, fall = np.expm1(from_mode) * c / (c + d), np.expm1(-from_mode) * d / (c + d)
        return np.exp(-c * np.log1p(fall) - d * np.log1p(rise))

    for position in np.arange(-4.5, 4.6, 0.125):
        logit = centre + width * np.sinh(position)
        total += (
            np.cosh(position) * width * density(logit - np.log(c / d)) * special.betainc(a, b, special.expit(logit))
        )
        mass += np.cosh(position) * own_width * density(own_width * np.sinh(position))
    return np.where(flipped, 1 - total / mass, total / mass)


def _start_beta(y: Floats, mean: Floats, size: Floats) -> float:
    return float(max(np.sum(mean * (1 - mean)) / np.sum((y - mean) ** 2) - 1, 0.5))


def _start_count(y: Floats, mean: Floats, trials: Floats) -> float:
    variance = trials * mean * (1 - mean)
    correlation = np.sum((y - trials * mean) ** 2 - variance) / (np.sum(variance * (trials - 1)) + 1e-9)
    return float(1 / np.clip(correlation, 0.1 / (1 + trials.mean()), 0.6) - 1)


BETA = Family(
    name="beta",
    scale="logit",
    default_link="logit",
    support="unit",
    variance_formula="mu (1 - mu) / (1 + phi)",
    density=_beta_density,
    constant=_beta_constant,
    variance=lambda p: p.mean * p.complement / (1 + p.dispersion),
    tail=_beta_tail,
    draw=_draw_beta,
    dispersion=Dispersion("phi", _start_beta),
    exponential=False,
)
BETABINOMIAL = Family(
    name="betabinomial",
    scale="logit",
    default_link="logit",
    support="trials",
    variance_formula="n p (1 - p) (phi + n) / (phi + 1)",
    density=_count_density,
    constant=log_choose,
    variance=lambda p: p.size * p.mean * p.complement * (p.dispersion + p.size) / (p.dispersion + 1),
    tail=_count_tail,
    draw=lambda rng, p: draw_binomial(rng, p.size, _draw_beta(rng, p)),
    dispersion=Dispersion("phi", _start_count, limit=(1, "binomial")),
    exponential=False,
)
