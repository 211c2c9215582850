"""Residuals and checks from observed values and any model's predicted means."""

from functools import cached_property
from typing import Any

import numpy as np

from lackfit.adapters.foreign import Foreign
from lackfit.adapters.held import finite_logit, rows_at_means
from lackfit.adapters.inputs import Inputs
from lackfit.arrays import Floats
from lackfit.errors import LackfitError, warn
from lackfit.families import get_family
from lackfit.families.family import Family
from lackfit.families.kernels import DISPERSION, POWER, ZERO_LOGIT, likelihood_of
from lackfit.families.links import get_link
from lackfit.families.rows import Rows
from lackfit.formula import ResponseValues
from lackfit.frames import Factor
from lackfit.model.response import Reader, Response
from lackfit.model.sample import Sample, take
from lackfit.text import counted


class Values(Foreign):
    """Predictions for each row, with the family that they are held against."""

    def __init__(self, sample: Sample, rows: Rows, estimated_dispersion: bool, quasi_scale: float | None) -> None:
        super().__init__(sample, rows.family, "known only by its predicted means")
        self._rows, self._quasi_scale, self.estimated_dispersion = rows, quasi_scale, estimated_dispersion

    def distribution(self, target: str = "conditional", seed: int = 0) -> Rows:
        return self._rows

    @cached_property
    def standardizing_scale(self) -> float:
        if not self.family.quasi_for:
            return self.scale
        return self._quasi_scale or float(np.sum(self.residual_values("pearson") ** 2) / self.nobs)


def from_values(
    observed: Any,
    mean: Any,
    *,
    family: str,
    trials: Any = None,
    cluster: Any = None,
    dispersion: Any = None,
    power: Any = None,
    zero_probability: Any = None,
    weights: Any = None,
    data: Any = None,
    predictors: Any = None,
) -> Values:
    """Hold observed values against any model's predictions.

    `mean` is the expected response, per trial, after any truncation and extra zeros; `observed` counts successes.
    `dispersion` is the family's φ or θ and `power` Tweedie's; left out, they are estimated with the means held fixed.
    `zero_probability` is the chance of an extra zero. `weights` mean what they do in `lackfit.fit`. Each is an array,
    one number, or the name of a column of `data`. `predictors`, a table or names of columns, are checked for trends.
    """
    kind = get_family(family)
    given = {"trials": trials, "dispersion": dispersion, "power": power, "zero_probability": zero_probability}
    _refuse_unused(kind, given)
    if mean is None:
        raise LackfitError("mean is None. Give the expected response of each row.")
    inputs = Inputs(observed, data, predictors, cluster, index_from=mean)
    given |= {"mean": mean, "weights": weights}
    whole = {name: values for name in given if (values := inputs.numbers(given[name], name)) is not None}
    rows = inputs.rows()
    used = {name: values[rows] for name, values in whole.items()}
    reader = Reader(kind, "zero_probability" in used, inputs.label, inputs.row_namer(rows))
    response = read_observed(reader, take(inputs.observed, rows), used.get("trials"), used.get("weights"))
    extras = _extras(reader, used)
    own_mean = _family_mean(reader, used["mean"], used.get("zero_probability"))
    _warn_of_impossible(reader, response, own_mean)
    quasi_scale = None
    if kind.quasi_for and DISPERSION in extras:
        if extras[DISPERSION].size > 1:
            raise LackfitError(f"A {kind.name} dispersion is one number. Give differences between rows as weights=.")
        quasi_scale = float(extras.pop(DISPERSION)[0])
    if kind.name == "betabinomial" and dispersion is None and (response.size.max() <= 1 or response.tallied):
        raise LackfitError("Single trials cannot be overdispersed. Give trials=, or use family='binomial'.")
    likelihood = likelihood_of(kind, get_link(kind.scale), reader.inflated)
    is_estimated = dispersion is None and bool(kind.dispersion or kind.quasi_for)
    distribution = rows_at_means(likelihood, own_mean, response.data, extras)
    return Values(inputs.sample(rows, response), distribution, is_estimated, quasi_scale)


def read_observed(reader: Reader, observed: Floats | Factor, trials: Floats | None, weights: Floats | None) -> Response:
    if trials is not None and not isinstance(observed, Factor):
        reader.refuse(trials < 0, trials, "Trials cannot be negative.", "trials")
        reader.refuse(observed > trials, observed, "There are more successes than trials.")
        if not reader.family.quasi_for:
            is_share = (observed > 1e-7) & (observed < 1 - 1e-7)
            reader.refuse(is_share, observed, "Give the number of successes: the proportion times the trials.")
        return reader.read(ResponseValues(reader.label, (), "cbind", observed, trials - observed), weights)
    if trials is not None and np.any(trials != 1):
        raise LackfitError(f"{reader.label} holds labels, which are single trials. Leave out trials=.")
    if reader.family.has_trials and not isinstance(observed, Factor):
        reader.refuse(observed > 1, observed, "For successes out of several trials, give trials=.")
    return reader.read(ResponseValues(reader.label, (), "single", observed, None), weights)


def _refuse_unused(family: Family, given: dict[str, Any]) -> None:
    allowed = {
        "trials": family.has_trials,
        "dispersion": family.dispersion or family.quasi_for,
        "power": family.has_power,
        "zero_probability": family.support != "real" and not family.quasi_for,
    }
    for name, value in given.items():
        if value is not None and not allowed[name]:
            raise LackfitError(f"The {family.name} family takes no {name}=. Leave it out, or choose another family.")


def _extras(reader: Reader, used: dict[str, Floats]) -> dict[int, Floats]:
    extras = {}
    if (values := used.get("dispersion")) is not None:
        reader.refuse(values <= 0, values, "A dispersion is above 0.", "dispersion")
        extras[DISPERSION] = values
    if (values := used.get("power")) is not None:
        reason = "Tweedie's power lies between 1 and 2. For those limits use family='poisson' or 'gamma'."
        reader.refuse((values <= 1) | (values >= 2), values, reason, "power")
        reader.refuse(values != values[0], values, "Tweedie's power is the same for all rows.", "power")
        extras[POWER] = values
    if (values := used.get("zero_probability")) is not None:
        reason = "The chance of an extra zero is at least 0 and below 1."
        reader.refuse((values < 0) | (values >= 1), values, reason, "zero_probability")
        extras[ZERO_LOGIT] = finite_logit(values)
    return {extra: values if np.ptp(values) else values[:1] for extra, values in extras.items()}


def _family_mean(reader: Reader, mean: Floats, extra_zeros: Floats | None) -> Floats:
    """The mean of the rows that are not extra zeros, which must lie in the family's range."""
    family, what = reader.family, "mean"
    if extra_zeros is not None:
        mean, what = mean / (1 - extra_zeros), "mean / (1 − zero_probability)"
    if family.support == "real":
        return mean
    reason = f"A {family.name} mean cannot be negative. Give it on the response's scale, not the link's."
    reader.refuse(mean < 0, mean, reason, what)
    if family.has_trials:
        reason = "A binomial mean is per trial, so it cannot be above 1. Divide expected successes by the trials."
        reader.refuse(mean > 1 + 1e-12, mean, reason, what)
        return np.minimum(mean, 1)
    if family.support == "unit":
        reader.refuse(mean >= 1, mean, "A beta mean lies below 1.", what)
    if family.truncated:
        reason = "Counts without zeros have a mean of at least 1. Give the mean after truncation."
        reader.refuse(mean < 1 - 1e-12, mean, reason, what)
    if not family.has_zeros:
        reader.refuse(mean == 0, mean, f"A {family.name} mean is above 0.", what)
    return mean


def _warn_of_impossible(reader: Reader, response: Response, mean: Floats) -> None:
    family, y = reader.family, response.y
    impossible = family.has_zeros & (mean <= family.truncated) & (y > family.truncated)
    if family.has_trials:
        impossible |= (mean == 1) & (y < response.size) & ~(reader.inflated & (y == 0))
    if (impossible := impossible & response.active).any():
        warn(
            f"The mean rules out the observed value in {counted(impossible.sum(), 'row')} (the first is "
            f"{reader.name_row(int(impossible.argmax()))}). Their Pearson, deviance and quantile residuals are "
            "infinite in truth, and are shown as very large numbers."
        )
