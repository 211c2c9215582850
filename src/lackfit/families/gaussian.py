"""The normal distribution."""

import math

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.families.family import Family, Parameters, pearson_scale
from lackfit.families.jets import HALF_LOG_TWO_PI, NO_SIDE, Density, Side
from lackfit.jit import subroutine


@subroutine
def _density(y: float, weight: float, mean: float, phi: float, power: float) -> Density:
    precision = weight / phi
    value, score = -0.5 * precision * (y - mean) ** 2, precision * (y - mean)
    return (value, score, -precision, 0.0), (-value, -score, precision), NO_SIDE


@subroutine
def normalizer(y: float, weight: float, phi: float, power: float) -> Side:
    return 0.5 * math.log(weight / phi) - HALF_LOG_TWO_PI, -0.5, 0.0


def _variance(p: Parameters) -> Floats:
    return p.dispersion / p.size * np.ones_like(p.mean)


def _tail(y: Floats, p: Parameters, upper: bool) -> Floats:
    return special.ndtr((p.mean - y if upper else y - p.mean) / np.sqrt(_variance(p)))


GAUSSIAN = Family(
    name="gaussian",
    scale="identity",
    default_link="identity",
    support="real",
    variance_formula="phi",
    density=_density,
    constant=normalizer,
    variance=_variance,
    tail=_tail,
    draw=lambda rng, p: rng.normal(p.mean, np.sqrt(_variance(p))),
    dispersion=pearson_scale(0),
)
