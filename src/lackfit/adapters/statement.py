"""Another library's linear model, stated in lackfit's terms."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lackfit.adapters.inputs import complete_columns
from lackfit.arrays import Floats, Integers
from lackfit.errors import LackfitError
from lackfit.frames import Factor, as_factor

_TWEEDIE_CASES = {0: "gaussian", 1: "poisson", 2: "gamma", 3: "inverse_gaussian"}
POWER_LINKS = {1: "identity", 0.5: "sqrt", -1: "inverse", -2: "inverse_squared"}
# Why a model is checked by its predictions alone.
PENALIZED = "whose penalty a refit would not reproduce"
CONSTRAINED = "whose constraints a refit would not reproduce"


class Linear(NamedTuple):
    names: Sequence[str]
    matrix: Floats  # rows × columns
    coefficients: Floats

    @property
    def predictor(self) -> Floats:
        return self.matrix @ self.coefficients


class Random(NamedTuple):
    group: str
    labels: Any
    names: Sequence[str]
    matrix: Floats
    covariance: Floats


class Outcome(NamedTuple):
    """The response as `lackfit.fit` would take it."""

    family: str
    values: Floats
    weights: Floats | None = None
    failures: Floats | None = None  # the second column of a cbind()
    exposure: Floats | None = None  # if the library's response was a rate, and `values` are its counts

    def label(self, theirs: str) -> str:
        return theirs if self.exposure is None else f"{theirs} × weight"


@dataclass(frozen=True, eq=False)
class Statement:
    """Arrays cover the `rows` of the frame that the library used."""

    description: str
    frame: pd.DataFrame
    rows: Integers
    label: str
    outcome: Outcome
    link: str
    mean: Linear
    offset: Floats | None = None
    exposure: Floats | None = None  # its logarithm adds to the offset
    frequencies: Floats | None = None  # how often each row occurred; a free scale's precisions are in `outcome`
    levels: tuple[Any, ...] = ()
    dispersion: float | None = None  # as the library estimated it
    held: Mapping[int, float] = field(default_factory=dict)  # a dispersion or power that the user fixed
    zeros: Linear | None = None
    random: Sequence[Random] = ()
    reml: bool | None = None
    predictors: Mapping[str, Floats | Factor] | None = None  # raw ones, where the columns were made from them
    advice: str = "Fit it again with more iterations or a tighter tolerance."  # if it is short of the optimum
    formula: tuple[str, str] | None = None  # two sides that may give the same model on the frame, the user's own


def outcome_of(family: str, link: str, values: Floats, weights: Floats | None, *, quasi: bool = False) -> Outcome:
    """Other libraries fit Poisson and binomial models to any numbers. Only whole counts have those distributions."""
    weights = None if weights is None or np.all(weights == 1) else weights
    if family not in ("poisson", "binomial"):
        return Outcome(family, values, weights)
    counts = values if weights is None else values * weights
    if not quasi and is_whole(values):
        return Outcome(family, values, weights)
    if not quasi and weights is not None and is_whole(counts):
        if family == "binomial" and is_whole(weights):
            return Outcome(family, values, weights)
        if family == "poisson" and link == "log" and np.nanmin(weights) > 0:
            return Outcome(family, np.rint(counts), exposure=weights)
    return Outcome(f"quasi{family}", values, weights)


def is_whole(values: Floats) -> bool:
    """Up to the rounding of single precision, in which such values are often kept."""
    return not np.any(np.abs(values - np.rint(values)) > np.minimum(1e-6 * np.abs(values), 0.01))


def tweedie_family(power: float, description: str) -> str:
    if not (power in _TWEEDIE_CASES or 1 < power < 2):
        raise unsupported(f"{description} with the Tweedie power {power:g}")
    return _TWEEDIE_CASES.get(power, "tweedie")  # type: ignore[call-overload]


def unsupported(what: str) -> LackfitError:
    return LackfitError(
        f"lackfit cannot represent {what}. Give its predicted means to lackfit.from_values, or its simulated "
        "responses to lackfit.from_simulations."
    )


def predictors_in(text: str, frame: pd.DataFrame, rows: Integers) -> dict[str, Floats | Factor]:
    """The columns that the right side of a Python library's formula mentions."""
    quoted = re.findall(r"""Q\(\s*["'](.+?)["']\s*\)|`(.+?)`""", text)
    words = re.findall(r"(?<![\w.])[^\W\d]\w*(?!\w|\s*[(=.])", re.sub(r"""(["'`]).*?\1""", "", text))
    names = [name for name in dict.fromkeys([*words, *map("".join, quoted)]) if name in frame.columns]
    factors = set(re.findall(r"\bC\(\s*(\w+)\s*[,)]", text))
    found = complete_columns(frame, names, rows)
    return {name: as_factor(values) if name in factors else values for name, values in found.items()}
