"""What a family must supply. One module under `families` fills this in for each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from lackfit.arrays import Floats
from lackfit.families.jets import Density, Side
from lackfit.families.links import Scale


class Parameters(NamedTuple):
    """A family's parameters for some rows, as arrays that broadcast together."""

    mean: Floats  # per trial
    complement: Floats  # 1 − mean, for families on the logit scale
    size: Floats  # trials, or the precision weight; otherwise 1
    dispersion: Floats
    power: Floats


@dataclass(frozen=True)
class Dispersion:
    symbol: str
    # A first estimate, from the response, its fitted means per trial, and sizes.
    start: Callable[[Floats, Floats, Floats], float]
    # The variance is proportional to it: a free scale φ, left out of Pearson and deviance residuals.
    is_scale: bool = False
    # The simpler family reached as the logarithm goes to plus or minus infinity.
    limit: tuple[int, str] | None = None


@dataclass(frozen=True, eq=False)
class Family:
    """The log density is `density + constant`; the constant is free of the mean, and 0 where the response is 0."""

    name: str
    scale: Scale
    default_link: str
    support: Literal["real", "positive", "nonnegative", "unit", "counts", "trials"]
    variance_formula: str
    density: Callable[[float, float, float, float, float], Density]  # of y, size, scaled mean, dispersion, power
    # Its value and two derivatives; of y, size, dispersion, power.
    constant: Callable[[float, float, float, float], Side]
    variance: Callable[[Parameters], Floats]
    # P(Y ≤ y) if the flag is false, else P(Y > y); each accurate when it is small.
    tail: Callable[[Floats, Parameters, bool], Floats]
    draw: Callable[[np.random.Generator, Parameters], Floats]
    dispersion: Dispersion | None = None
    has_power: bool = False
    # With its other parameters fixed it is an exponential family, whose likelihood peaks where the mean is y.
    exponential: bool = True
    # log P(Y = 0), for a family from which zeros are cut. The fields above describe it before that truncation.
    log_zero_cut: Callable[[Parameters], Floats] | None = None
    # Only the mean and variance are claimed; this names the families that give a whole distribution.
    quasi_for: str | None = None

    @property
    def truncated(self) -> bool:
        return self.log_zero_cut is not None

    @property
    def discrete(self) -> bool:
        return self.support in ("counts", "trials")

    @property
    def has_trials(self) -> bool:
        return self.support == "trials"

    @property
    def has_zeros(self) -> bool:
        """Whether a zero has positive probability, before truncation or inflation."""
        return self.discrete or self.support == "nonnegative"

    @property
    def free_scale(self) -> bool:
        return self.dispersion is not None and self.dispersion.is_scale

    def __reduce__(self) -> tuple[Any, ...]:
        from lackfit.families import get_family

        return get_family, (self.name,)


def pearson_scale(power: float) -> Dispersion:
    """The free scale of a family whose variance is φ μ^power / weight."""
    return Dispersion("phi", lambda y, mean, size: float(np.mean(size * (y - mean) ** 2 / mean**power)), is_scale=True)
