"""The nine links. Each maps a linear predictor to one of three scales of the mean: itself, its log or its logit."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.errors import unknown
from lackfit.families.jets import (
    HALF_LOG_TWO_PI,
    Jet,
    add,
    chain,
    exp_jet,
    log_complement_jet,
    log_jet,
    softplus_jet,
)
from lackfit.jit import subroutine

Scale: TypeAlias = Literal["identity", "log", "logit"]


@dataclass(frozen=True, eq=False)
class Link:
    name: str
    scale: Scale
    to_scale: Callable[[float], Jet]
    of_mean: Callable[[Floats], Floats]

    def __reduce__(self) -> tuple[Any, ...]:
        return get_link, (self.name,)


@subroutine
def unchanged(x: float) -> Jet:
    return x, 1.0, 0.0, 0.0


@subroutine
def _log_normal_cdf(x: float) -> Jet:
    log_density = -0.5 * x * x - HALF_LOG_TWO_PI
    if x > -30:
        value = math.log(0.5 * math.erfc(-x / math.sqrt(2.0)))
        hazard = math.exp(log_density - value)
        excess = x + hazard
    else:  # erfc underflows; Mills' ratio as a continued fraction
        excess = 1 / (-x + 2 / (-x + 3 / (-x + 4 / (-x + 5 / -x))))
        hazard = excess - x
        value = log_density - math.log(hazard)
    second = -hazard * excess
    return value, hazard, second, -second * excess - hazard * (1 + second)


@subroutine
def _probit(eta: float) -> Jet:
    upper = _log_normal_cdf(-eta)
    return add(_log_normal_cdf(eta), (upper[0], -upper[1], upper[2], -upper[3]), -1.0)


@subroutine
def _cloglog(eta: float) -> Jet:
    if eta < -40:
        return unchanged(eta)
    hazard = math.exp(min(eta, 200.0))
    log_survival = (-hazard, -hazard, -hazard, -hazard)
    return add(chain(log_complement_jet(-hazard), log_survival), log_survival, -1.0)


@subroutine
def _cauchit(eta: float) -> Jet:
    slope = 1 / (1 + eta * eta)
    angle = (0.0, slope, -2 * eta * slope * slope, (6 * eta * eta - 2) * slope * slope * slope)
    upper = log_jet(math.atan2(1.0, eta))
    log_odds = add(log_jet(math.atan2(1.0, -eta)), (upper[0], -upper[1], upper[2], -upper[3]), -1.0)
    return chain(log_odds, angle)


@subroutine
def _inverse(eta: float) -> Jet:
    mean = 1 / eta
    return mean, -mean * mean, 2 * mean**3, -6 * mean**4


@subroutine
def _inverse_squared(eta: float) -> Jet:
    mean = 1 / math.sqrt(eta)
    return mean, -0.5 * mean**3, 0.75 * mean**5, -1.875 * mean**7


@subroutine
def _sqrt(eta: float) -> Jet:
    return eta * eta if eta > 0 else math.nan, 2 * eta, 2.0, 0.0


@subroutine
def _logit_of_log(t: float) -> Jet:
    return add(unchanged(t), log_complement_jet(t), -1.0)


@subroutine
def _log_of_logit(t: float) -> Jet:
    value, first, second, third = softplus_jet(-t)
    return -value, first, -second, third


_TO_LOG = {"identity": log_jet, "log": unchanged, "logit": _log_of_logit}
_FROM_LOG = {"identity": exp_jet, "log": unchanged, "logit": _logit_of_log}

LINKS = {
    link.name: link
    for link in (
        Link("identity", "identity", unchanged, lambda mean: mean),
        Link("log", "log", unchanged, np.log),
        Link("logit", "logit", unchanged, special.logit),
        Link("probit", "logit", _probit, special.ndtri),
        Link("cloglog", "logit", _cloglog, lambda mean: np.log(-np.log1p(-mean))),
        Link("cauchit", "logit", _cauchit, lambda mean: np.tan(np.pi * (mean - 0.5))),
        Link("inverse", "identity", _inverse, lambda mean: 1 / mean),
        Link("inverse_squared", "identity", _inverse_squared, lambda mean: 1 / mean**2),
        Link("sqrt", "identity", _sqrt, np.sqrt),
    )
}


def get_link(name: str) -> Link:
    key = str(name).strip().lower().replace("1/mu^2", "inverse_squared")
    if key not in LINKS:
        raise unknown("link", name, LINKS)
    return LINKS[key]


def steps_to(link: Link, scale: Scale) -> tuple[Callable[[float], Jet], ...]:
    """Three functions that, applied in turn, take the link's linear predictor to a family's scale."""
    if link.scale == scale:
        return link.to_scale, unchanged, unchanged
    return link.to_scale, _TO_LOG[link.scale], _FROM_LOG[scale]
