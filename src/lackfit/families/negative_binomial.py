"""The negative binomial, with a variance that is quadratic (nbinom2) or linear (nbinom1) in the mean."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.families.family import Dispersion, Family
from lackfit.families.jets import NO_SIDE, Density, Side, log1p, log_rising_jet
from lackfit.families.poisson import draw_poisson, log_factorial_constant
from lackfit.jit import subroutine


@subroutine
def _quadratic_density(y: float, size: float, log_mean: float, theta: float, power: float) -> Density:
    mean = math.exp(log_mean)
    excess = mean / theta
    log_ratio, rest = log1p(excess), 1 / (1 + excess)
    share = excess * rest
    first, second = (y - mean) * rest, -(y + theta) * share * rest
    third = second * (rest - share)
    side = ((y + theta) * share - theta * log_ratio, first * share, -theta * share * rest - third)
    return (y * log_mean - (y + theta) * log_ratio, first, second, third), side, NO_SIDE


@subroutine
def _quadratic_constant(y: float, size: float, theta: float, power: float) -> Side:
    rising = log_rising_jet(theta, y)
    return rising[0] - math.lgamma(y + 1), rising[1], 0.0


@subroutine
def _linear_density(y: float, size: float, log_mean: float, phi: float, power: float) -> Density:
    shape = math.exp(log_mean) / phi
    log_ratio, share = log1p(phi), phi / (1 + phi)
    rising = log_rising_jet(shape, y)
    rate, drift = shape * log_ratio, shape * (log_ratio - share)
    jet = (rising[0] + y * (log_mean - log_ratio) - rate, rising[1] + y - rate, rising[2] - rate, rising[3] - rate)
    return jet, (drift - rising[1] - y * share, drift - rising[2], drift - rising[3]), NO_SIDE


def _tail(y: Floats, mean: Floats, shape: Floats, upper: bool) -> Floats:
    # Beyond this shape the Poisson limit is nearer than the rounding of shape / (shape + mean).
    shape = np.minimum(shape, 1e9 * (1 + mean))
    total = shape + mean
    return special.betainc(y + 1, shape, mean / total) if upper else special.betainc(shape, y + 1, shape / total)


def _draw(rng: np.random.Generator, mean: Floats, shape: Floats) -> Floats:
    return draw_poisson(rng, rng.gamma(shape, mean / shape))


def _start_theta(y: Floats, mean: Floats, size: Floats) -> float:
    weight = 1 / (1 + mean) ** 2
    excess = np.sum(weight * ((y - mean) ** 2 - mean)) / np.sum(weight * mean**2)
    return float(1 / np.clip(excess, 0.1 / (1 + mean.mean()), 20))


def _start_phi(y: Floats, mean: Floats, size: Floats) -> float:
    return float(max(np.sum((y - mean) ** 2) / np.sum(mean) - 1, 0.1))


NBINOM2 = Family(
    name="nbinom2",
    scale="log",
    default_link="log",
    support="counts",
    variance_formula="mu + mu^2 / theta",
    density=_quadratic_density,
    constant=_quadratic_constant,
    variance=lambda p: p.mean * (1 + p.mean / p.dispersion),
    tail=lambda y, p, upper: _tail(y, p.mean, p.dispersion, upper),
    draw=lambda rng, p: _draw(rng, p.mean, p.dispersion),
    dispersion=Dispersion("theta", _start_theta, limit=(1, "poisson")),
)
TRUNCATED_NBINOM2 = replace(
    NBINOM2,
    name="truncated_nbinom2",
    log_zero_cut=lambda p: -p.dispersion * np.log1p(p.mean / p.dispersion),
    exponential=False,
    dispersion=Dispersion("theta", _start_theta, limit=(1, "truncated_poisson")),
)
NBINOM1 = Family(
    name="nbinom1",
    scale="log",
    default_link="log",
    support="counts",
    variance_formula="mu (1 + phi)",
    density=_linear_density,
    constant=log_factorial_constant,
    variance=lambda p: p.mean * (1 + p.dispersion),
    tail=lambda y, p, upper: _tail(y, p.mean, p.mean / p.dispersion, upper),
    draw=lambda rng, p: _draw(rng, p.mean, p.mean / p.dispersion),
    dispersion=Dispersion("phi", _start_phi, limit=(-1, "poisson")),
    exponential=False,
)
