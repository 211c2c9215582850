"""Each family's distribution from SciPy and from its definition, sharing no code with lackfit."""

import numpy as np
from scipy import special, stats

from lackfit.families import get_family
from lackfit.families.kernels import likelihood_of
from lackfit.families.links import get_link
from lackfit.families.rows import Rows

INVERSE_LINKS = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    "cauchit": stats.cauchy.cdf,
    "inverse": lambda eta: 1 / eta,
    "inverse_squared": lambda eta: eta**-0.5,
    "sqrt": np.square,
}


class Tweedie:
    """A Poisson mixture of gammas, with an atom at zero."""

    def __init__(self, mean, phi, power):
        rate, shape = np.asarray(mean) ** (2 - power) / (phi * (2 - power)), (2 - power) / (power - 1)
        counts = np.arange(1, 300)
        self.zero, self.weights = np.exp(-rate), stats.poisson.logpmf(counts, rate[..., None])
        self.sums = stats.gamma(counts * shape, scale=(mean / (rate * shape))[..., None])

    def logpdf(self, y):
        y = np.asarray(y, float)
        series = special.logsumexp(self.weights + self.sums.logpdf(np.where(y > 0, y, 1)[..., None]), axis=-1)
        with np.errstate(divide="ignore"):
            return np.where(y > 0, series, np.log(self.zero))

    def cdf(self, y):
        return self.zero + np.sum(np.exp(self.weights) * self.sums.cdf(np.asarray(y)[..., None]), axis=-1)


def law(family, mean, size=1.0, dispersion=1.0, power=1.5):
    """Before truncation and extra zeros."""
    return {
        "gaussian": lambda: stats.norm(mean, np.sqrt(dispersion / size)),
        "binomial": lambda: stats.binom(size, mean),
        "poisson": lambda: stats.poisson(mean),
        "gamma": lambda: stats.gamma(size / dispersion, scale=mean * dispersion / size),
        "inverse_gaussian": lambda: stats.invgauss(mean * dispersion / size, scale=size / dispersion),
        "nbinom2": lambda: stats.nbinom(dispersion, dispersion / (dispersion + mean)),
        "nbinom1": lambda: stats.nbinom(mean / dispersion, 1 / (1 + dispersion)),
        "betabinomial": lambda: stats.betabinom(size, mean * dispersion, (1 - mean) * dispersion),
        "beta": lambda: stats.beta(mean * dispersion, (1 - mean) * dispersion),
        "tweedie": lambda: Tweedie(mean, dispersion / size, power),
    }[family.removeprefix("truncated_")]()


def log_density(family, y, mean, size=1.0, dispersion=1.0, power=1.5, zeros=0.0):
    base = law(family, mean, size, dispersion, power)
    with np.errstate(all="ignore"):
        value = base.logpmf(y) if hasattr(base, "logpmf") else base.logpdf(y)
        if family.startswith("truncated"):
            value = value - np.log(base.sf(0))
        if family.startswith("truncated") or family in ("gamma", "inverse_gaussian", "beta"):
            value = np.where(y == 0, -np.inf, value)
        return np.logaddexp(value + np.log1p(-zeros), np.where(y == 0, np.log(zeros), -np.inf))


def cdf(family, y, mean, size=1.0, dispersion=1.0, power=1.5, zeros=0.0):
    base = law(family, mean, size, dispersion, power)
    return zeros + (1 - zeros) * (1 - base.sf(y) / base.sf(0) if family.startswith("truncated") else base.cdf(y))


def rows_of(family, eta, link=None, size=1.0, dispersion=1.0, power=1.5, zeros=0.0):
    """lackfit's own, by default under the family's natural link."""
    family = get_family(family)
    likelihood = likelihood_of(family, get_link(link or family.scale), zeros > 0)
    extras = (size, dispersion, power, special.logit(zeros) if zeros else 1.0)
    return Rows(likelihood, np.atleast_1d(np.array(eta, float)), *(np.array([value], float) for value in extras))
