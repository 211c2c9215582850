"""The response as the engine takes it, however it was spelt, and checked against the family's support."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lackfit.arrays import Booleans, Floats
from lackfit.errors import LackfitError, listed
from lackfit.families.family import Family
from lackfit.families.kernels import RESPONSE, SIZE, WEIGHT
from lackfit.formula import ResponseValues
from lackfit.frames import Factor

# A proportion saved to a few decimals still tells the count, if it is this near to one count alone.
_PROPORTION_ROUNDING = 5.1e-4


@dataclass(frozen=True, eq=False)
class Response:
    """`data` has three rows: y (successes, for trials), size (trials or precision) and the log-likelihood's weight."""

    label: str
    data: Floats
    levels: tuple[Any, ...] = ()  # of a response with two labels; the second is the event
    tallied: bool = False  # the trials are counts of identical single trials

    @property
    def y(self) -> Floats:
        return self.data[RESPONSE]

    @property
    def size(self) -> Floats:
        return self.data[SIZE]

    @property
    def weight(self) -> Floats:
        return self.data[WEIGHT]

    @cached_property
    def active(self) -> Booleans:
        """The rows that count: not those of zero weight or zero trials."""
        return self.weight > 0

    @cached_property
    def is_weighted(self) -> bool:
        return bool(np.any(self.active & (self.weight != 1)))

    def cluster_count(self, factor: Factor) -> int:
        """How many of its levels have a row that counts."""
        return int(np.count_nonzero(np.bincount(factor.codes, self.active)))

    def weigh(self, values: Floats) -> Floats:
        """A row of no weight gives 0, even where the fit has left its mean outside the link's range."""
        return np.where(self.active, values, 0) * self.weight

    def take(self, rows: Any) -> "Response":
        return replace(self, data=np.ascontiguousarray(self.data[:, rows]))

    def with_values(self, y: Floats) -> "Response":
        data = self.data.copy()
        data[RESPONSE] = y
        return Response(self.label, data, self.levels)


class Reader:
    """`name_row` says how a message names the row at a position among those used."""

    def __init__(self, family: Family, inflated: bool, label: str, name_row: Callable[[int], str]) -> None:
        self.family, self.inflated, self.label, self.name_row = family, inflated, label, name_row

    def refuse(self, wrong: Booleans, values: Floats, reason: str, what: str | None = None) -> None:
        if np.count_nonzero(wrong):
            row, others = int(wrong.argmax()), int(wrong.sum()) - 1
            more = f" (and {others:,} more {'row is' if others == 1 else 'rows are'} like it)" if others else ""
            raise LackfitError(f"{what or self.label} is {values[row]:.10g} in {self.name_row(row)}{more}. {reason}")

    def read(self, given: ResponseValues, weights: Floats | None, weights_name: str = "weights") -> Response:
        family = self.family
        if weights is not None:
            self.refuse(weights < 0, weights, "A weight cannot be negative.", weights_name)
        if family.has_trials:
            return self._read_trials(given, weights, weights_name)
        if given.form == "cbind":
            raise LackfitError(f"{self.label} is for family='binomial'; a {family.name} response is one column.")
        y = given.values
        if isinstance(y, Factor):
            if not y.is_boolean:
                advice = "For two outcomes use family='binomial'." if len(y.levels) <= 2 else "Give numbers."
                raise LackfitError(
                    f"{self.label} holds labels ({listed(y.labels)}), not a {family.name} response. {advice}"
                )
            y = y.spread(y.levels)
        if given.second is not None:
            self.refuse(
                given.second == 0, given.second, "Nothing can be divided by 0.", f"The denominator of {self.label}"
            )
        data = np.ones((3, y.size))
        if weights is not None:
            data[WEIGHT] = weights > 0 if family.free_scale else weights
            data[SIZE] = np.where(weights > 0, weights, 1) if family.free_scale else 1
        data[RESPONSE] = self.checked(y, data[SIZE])
        return self._nonempty(Response(self.label, data))

    def _read_trials(self, given: ResponseValues, weights: Floats | None, weights_name: str) -> Response:
        levels = given.values.levels if isinstance(given.values, Factor) else ()
        values = self._events(given.values) if isinstance(given.values, Factor) else given.values
        if weights is None and given.form == "single" and np.all((values == 0) | (values == 1)):
            data = np.ones((3, values.size))  # The commonest response, and one with nothing left to check.
            data[RESPONSE] = values
            return Response(self.label, data, levels)
        is_quasi, tallied = self.family.quasi_for is not None, False
        weight = np.ones(values.size)
        if given.form == "cbind" and given.second is not None:
            reason = "There are more successes than trials, or a negative count of failures."
            self.refuse(given.second < 0, given.second, reason, f"The second column of {self.label}")
            y, trials = values, values + given.second
            weight = weight if weights is None else weights
        else:
            reason = "A binomial response lies between 0 and 1: there cannot be more successes than trials."
            if (outside := (values < 0) | (values > 1 + 1e-12)).any():
                if given.form == "single" and np.unique(values).size == 2:
                    reason += f" If the two values are codes for outcomes, write factor({self.label})."
                self.refuse(outside, values, f"{reason} For counts write cbind(successes, failures).")
            is_binary = given.form == "single" and not np.any(values * (1 - values))
            if weights is None and given.form == "ratio" and not is_quasi and np.any(values * (1 - values)):
                raise LackfitError(
                    f"{self.label} is a proportion, so its trials are needed: give them as weights=, "
                    "or write cbind(successes, failures)."
                )
            if weights is None or (is_binary and not _is_whole(weights).all()):
                trials, weight = np.ones(values.size), weight if weights is None else weights
            else:
                trials, tallied = weights, is_binary
            y = np.minimum(values, 1) * trials
            if not is_quasi:
                if weights is None:
                    reason = "For a proportion give its trials as weights=, or use family='beta' or 'quasibinomial'."
                    self.refuse(~_is_whole(y), values, reason)
                y = self._nearest_successes(y, trials)
        if not is_quasi:
            what = f"The number of trials ({weights_name if given.form != 'cbind' else self.label})"
            self.refuse(~_is_whole(trials) & _is_whole(y), trials, "Trials are whole numbers.", what)
            trials = np.where(_is_whole(trials), np.rint(trials), trials)
        data = np.array([self.checked(y, trials), trials, weight * (trials > 0)])
        return self._nonempty(Response(self.label, data, levels, tallied))

    @staticmethod
    def _nearest_successes(y: Floats, trials: Floats) -> Floats:
        slack = np.minimum(_PROPORTION_ROUNDING * trials, 0.25)
        return np.where(np.abs(y - np.rint(y)) <= slack, np.rint(y), y)

    def _events(self, factor: Factor) -> Floats:
        if factor.is_boolean:
            return factor.spread(factor.levels)
        if len(factor.levels) != 2:
            raise LackfitError(
                f"{self.label} has {len(factor.levels)} {'level' if len(factor.levels) == 1 else 'levels'} "
                f"({listed(factor.labels)}), and a binary response needs two. "
                f'Name the event, as in ({self.label} == "{factor.labels[-1]}") ~ ...'
            )
        return factor.codes.astype(float)

    def checked(self, y: Floats, size: Floats) -> Floats:
        """Values in the response's units, with counts that are whole up to rounding made whole."""
        family, name = self.family, self.family.name
        self.refuse(~np.isfinite(y), y, "A response must be a finite number.")
        if family.support == "real":
            return y
        self.refuse(y < 0, y, f"A {name} response cannot be negative. Correct the value, or use family='gaussian'.")
        if family.discrete and family.quasi_for is None:
            what = None
            advice = "For a rate, model the count with offset(log(exposure)); for amounts use family='tweedie'."
            if family.has_trials:
                what = f"The number of successes in {self.label}"
                advice = "Check the trials, or use family='quasibinomial'."
            if np.count_nonzero((whole := np.rint(y)) != y):
                self.refuse(~_is_whole(y), y, f"A {name} response is a whole number. {advice}", what)
            y = whole
        if family.has_trials:
            self.refuse(y > size, y, "There are more successes than trials.")
        if family.support == "unit":
            reason = "A beta response lies below 1. For counts out of a total use family='betabinomial'; otherwise "
            reason += "model 1 − y with zero_inflation='~ 1', or use family='quasibinomial'."
            self.refuse(y >= 1, y, reason)
        if not self.inflated and (family.truncated or not family.has_zeros):
            continuous = "quasibinomial" if name == "beta" else "tweedie"
            other = name.removeprefix("truncated_") if family.truncated else continuous
            reason = (
                f"A {name} response cannot be 0. Add zero_inflation='~ 1' for a hurdle model, or use family={other!r}."
            )
            self.refuse(y == 0, y, reason)
        return y

    def _nonempty(self, response: Response) -> Response:
        if not response.active.any():
            raise LackfitError(f"No rows are left: every row of {self.label} has a weight of 0, or no trials.")
        return response


def _is_whole(values: Floats) -> Booleans:
    return np.abs(values - np.rint(values)) <= 1e-7 + 1e-14 * np.abs(values)
