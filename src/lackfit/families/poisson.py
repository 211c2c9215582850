"""The Poisson distribution, whole, truncated at zero, and as a quasi family."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.families.family import Family
from lackfit.families.jets import NO_SIDE, Density, Side
from lackfit.jit import subroutine

_LARGEST_EXACT_MEAN = 1e15


@subroutine
def _density(y: float, size: float, log_mean: float, dispersion: float, power: float) -> Density:
    mean = math.exp(log_mean)
    return (y * log_mean - mean, y - mean, -mean, -mean), NO_SIDE, NO_SIDE


@subroutine
def log_factorial_constant(y: float, size: float, dispersion: float, power: float) -> Side:
    return -math.lgamma(y + 1), 0.0, 0.0


def draw_poisson(rng: np.random.Generator, mean: Floats) -> Floats:
    # NumPy refuses huge means, where a count's relative spread is negligible anyway.
    return np.where(mean < _LARGEST_EXACT_MEAN, rng.poisson(np.fmin(mean, _LARGEST_EXACT_MEAN)), np.rint(mean))


POISSON = Family(
    name="poisson",
    scale="log",
    default_link="log",
    support="counts",
    variance_formula="mu",
    density=_density,
    constant=log_factorial_constant,
    variance=lambda p: p.mean,
    tail=lambda y, p, upper: (special.gammainc if upper else special.gammaincc)(y + 1, p.mean),
    draw=lambda rng, p: draw_poisson(rng, p.mean),
)
TRUNCATED_POISSON = replace(POISSON, name="truncated_poisson", log_zero_cut=lambda p: -p.mean, exponential=False)
QUASIPOISSON = replace(POISSON, name="quasipoisson", variance_formula="phi mu", quasi_for="nbinom1 or nbinom2")
