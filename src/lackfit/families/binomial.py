"""The binomial distribution, whole and as a quasi family."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.families.family import Family, Parameters
from lackfit.families.jets import NO_SIDE, Density, Side, logistic
from lackfit.jit import subroutine


@subroutine
def _density(y: float, trials: float, logit: float, dispersion: float, power: float) -> Density:
    p, q, log_p, log_q = logistic(logit)
    failures, variance = trials - y, trials * p * q
    return (y * log_p + failures * log_q, y * q - failures * p, -variance, variance * (p - q)), NO_SIDE, NO_SIDE


@subroutine
def log_choose(y: float, trials: float, dispersion: float, power: float) -> Side:
    return math.lgamma(trials + 1) - math.lgamma(y + 1) - math.lgamma(trials - y + 1), 0.0, 0.0


def _tail(y: Floats, p: Parameters, upper: bool) -> Floats:
    if np.all(p.size == 1):
        tail = p.mean if upper else p.complement
    else:
        failures = np.maximum(p.size - y, 1)
        tail = special.betainc(y + 1, failures, p.mean) if upper else special.betainc(failures, y + 1, p.complement)
    return np.where(y < p.size, tail, float(not upper))


def draw_binomial(rng: np.random.Generator, trials: Floats, probability: Floats) -> Floats:
    if np.all(trials == 1):
        return (rng.random(probability.shape) < probability).astype(float)
    return np.asarray(rng.binomial(trials.astype(np.int64), probability), float)


BINOMIAL = Family(
    name="binomial",
    scale="logit",
    default_link="logit",
    support="trials",
    variance_formula="n p (1 - p)",
    density=_density,
    constant=log_choose,
    variance=lambda p: p.size * p.mean * p.complement,
    tail=_tail,
    draw=lambda rng, p: draw_binomial(rng, p.size, p.mean),
)
QUASIBINOMIAL = replace(
    BINOMIAL, name="quasibinomial", variance_formula="phi n p (1 - p)", quasi_for="binomial or betabinomial"
)
