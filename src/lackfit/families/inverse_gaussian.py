"""The inverse Gaussian distribution."""

import math

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.families.family import Family, Parameters, pearson_scale
from lackfit.families.gaussian import normalizer
from lackfit.families.jets import NO_SIDE, Density
from lackfit.jit import subroutine


@subroutine
def _density(y: float, weight: float, log_mean: float, phi: float, power: float) -> Density:
    precision, ratio = weight / (phi * y), y * math.exp(-log_mean)
    value = -0.5 * precision * (ratio - 1) ** 2
    first, second = precision * ratio * (ratio - 1), precision * ratio * (1 - 2 * ratio)
    jet = (value - 1.5 * math.log(y), first, second, precision * ratio * (4 * ratio - 1))
    return jet, (-value, -first, -second), NO_SIDE


def _tail(y: Floats, p: Parameters, upper: bool) -> Floats:
    root = np.sqrt(p.size / (p.dispersion * y))
    gap = root * (y / p.mean - 1)
    # exp(2λ/μ) Φ(−·), with the two exponentials joined so that neither overflows
    reflected = 0.5 * np.exp(-0.5 * gap**2) * special.erfcx(root * (y / p.mean + 1) / np.sqrt(2))
    return np.maximum(special.ndtr(-gap) - reflected, 0) if upper else special.ndtr(gap) + reflected


INVERSE_GAUSSIAN = Family(
    name="inverse_gaussian",
    scale="log",
    default_link="inverse_squared",
    support="positive",
    variance_formula="phi mu^3",
    density=_density,
    constant=normalizer,
    variance=lambda p: p.dispersion / p.size * p.mean**3,
    tail=_tail,
    draw=lambda rng, p: np.maximum(rng.wald(p.mean, p.size / p.dispersion), np.finfo(float).tiny),
    dispersion=pearson_scale(3),
)
