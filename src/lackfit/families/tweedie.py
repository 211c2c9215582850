"""The Tweedie distribution with a power between 1 and 2: a Poisson number of gamma amounts."""

import math

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.families.family import Family, Parameters, pearson_scale
from lackfit.families.jets import NO_SIDE, Density, Side, log_gamma_jet
from lackfit.families.poisson import draw_poisson
from lackfit.jit import subroutine

_NEGLIGIBLE_LOG_TERM = -34.0
_MOST_TERMS = 2_000


@subroutine
def _density(y: float, weight: float, log_mean: float, phi: float, power: float) -> Density:
    down, up = 1 - power, 2 - power
    expected = math.exp(up * log_mean) * weight / phi
    observed = y * math.exp(down * log_mean) * weight / phi if y > 0 else 0.0
    value, first, second = observed / down - expected / up, observed - expected, down * observed - up * expected
    stretch = -down * up  # The power is estimated as 1 + expit(·).
    in_power = (
        stretch * (observed / down**2 - expected / up**2 - log_mean * value),
        -stretch * log_mean * first,
        -stretch * (log_mean * second + first),
    )
    return (value, first, second, down**2 * observed - up**2 * expected), (-value, -first, -second), in_power


@subroutine
def _constant(y: float, weight: float, phi: float, power: float) -> Side:
    """The series over the number of amounts, summed outwards from its largest term."""
    if y == 0:
        return NO_SIDE
    shape, scale = (2 - power) / (power - 1), phi / weight
    log_amount = math.log(y / (scale * (power - 1)))
    log_step = shape * log_amount - math.log(scale * (2 - power))
    peak = max(1.0, np.rint(y ** (2 - power) / (scale * (2 - power))))
    # The terms are a smooth bell, which a few points to each standard deviation sum exactly.
    stride = max(1.0, np.floor(math.sqrt(peak / (1 + shape)) / 1.5))
    largest = peak * log_step - math.lgamma(peak + 1) - math.lgamma(peak * shape)
    total, count, digamma = 0.0, 0.0, 0.0
    for direction in range(2):
        j = peak - direction * stride
        for _ in range(_MOST_TERMS):
            if j < 1:
                break
            log_gamma = log_gamma_jet(j * shape)
            log_term = j * log_step - math.lgamma(j + 1) - log_gamma[0] - largest
            term = math.exp(log_term)
            total, count, digamma = total + term, count + j * term, digamma + j * log_gamma[1] * term
            if not log_term > _NEGLIGIBLE_LOG_TERM:
                break
            j += stride * (1 - 2 * direction)
    count, digamma = count / total, digamma / total
    in_power = count * (power - 1 - shape * (2 - power)) + shape * (digamma - count * log_amount)
    return largest + math.log(stride * total / y), -(1 + shape) * count, in_power


def _as_sum(p: Parameters) -> tuple[Floats, Floats, Floats]:
    """The expected number of amounts, and each amount's shape and scale."""
    rate = p.mean ** (2 - p.power) * p.size / (p.dispersion * (2 - p.power))
    shape = (2 - p.power) / (p.power - 1)
    return rate, shape, p.mean / (rate * shape)


def _tail(y: Floats, p: Parameters, upper: bool) -> Floats:
    y, rate, shape, scale, mean, power = np.broadcast_arrays(y, *_as_sum(p), p.mean, p.power)
    # The tail on the far side of y from the mean comes from the numbers of amounts that make y likeliest.
    above = y > mean
    peak = np.rint(rate * (y / mean) ** (2 - power))
    stride = np.maximum(1, np.floor(np.sqrt(peak / (1 + shape)) / 1.5))
    reach = 7 * np.sqrt(peak) + 12
    count = np.maximum(1, np.rint(peak - reach))
    total = np.where(above, 0, np.exp(-rate))
    active = y > 0
    for _ in range(_MOST_TERMS):
        if not active.any():
            break
        for side, incomplete in ((above, special.gammaincc), (~above, special.gammainc)):
            rows = np.nonzero(active & side)
            j, expected = count[rows], rate[rows]
            weight = stride[rows] * np.exp(special.xlogy(j, expected) - expected - special.gammaln(j + 1))
            term = weight * incomplete(j * shape[rows], y[rows] / scale[rows])
            total[rows] += term
            active[rows] = (j <= peak[rows]) | (term >= math.exp(_NEGLIGIBLE_LOG_TERM) * total[rows])
        count += stride
        active &= count <= peak + reach
    return np.clip(np.where(above == upper, total, 1 - total), 0, 1)


def _draw(rng: np.random.Generator, p: Parameters) -> Floats:
    rate, shape, scale = _as_sum(p)
    return rng.gamma(draw_poisson(rng, rate) * shape, scale)


TWEEDIE = Family(
    name="tweedie",
    scale="log",
    default_link="log",
    support="nonnegative",
    variance_formula="phi mu^power",
    density=_density,
    constant=_constant,
    variance=lambda p: p.dispersion / p.size * p.mean**p.power,
    tail=_tail,
    draw=_draw,
    dispersion=pearson_scale(1.5),
    has_power=True,
)
