"""The gamma distribution, with φ the reciprocal of its shape."""

import math

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.families.family import Family, Parameters, pearson_scale
from lackfit.families.jets import HALF_LOG_TWO_PI, NO_SIDE, Density, Side, log_gamma_jet
from lackfit.jit import subroutine


@subroutine
def _density(y: float, weight: float, log_mean: float, phi: float, power: float) -> Density:
    shape, log_y = weight / phi, math.log(y)
    ratio = y * math.exp(-log_mean)
    value, score = shape * (log_y - log_mean - (ratio - 1)), shape * (ratio - 1)
    return (value - log_y, score, -shape * ratio, shape * ratio), (-value, -score, shape * ratio), NO_SIDE


@subroutine
def _constant(y: float, weight: float, phi: float, power: float) -> Side:
    shape = weight / phi
    log_shape = math.log(shape)
    if shape > 1e4:  # The exact form cancels to nothing.
        return 0.5 * log_shape - HALF_LOG_TWO_PI - 1 / (12 * shape), -0.5 - 1 / (12 * shape), 0.0
    log_gamma, digamma, _, _ = log_gamma_jet(shape)
    return shape * (log_shape - 1) - log_gamma, shape * (digamma - log_shape), 0.0


def _tail(y: Floats, p: Parameters, upper: bool) -> Floats:
    shape = p.size / p.dispersion
    return (special.gammaincc if upper else special.gammainc)(shape, y * shape / p.mean)


def _draw(rng: np.random.Generator, p: Parameters) -> Floats:
    shape = p.size / p.dispersion
    return np.maximum(rng.gamma(shape, p.mean / shape), np.finfo(float).tiny)


GAMMA = Family(
    name="gamma",
    scale="log",
    default_link="inverse",
    support="positive",
    variance_formula="phi mu^2",
    density=_density,
    constant=_constant,
    variance=lambda p: p.dispersion / p.size * p.mean**2,
    tail=_tail,
    draw=_draw,
    dispersion=pearson_scale(2),
)
