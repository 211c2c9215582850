"""The distribution of each row given its predictors. It is the `Distribution` of any model with a family."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.families.family import Family, Parameters
from lackfit.families.kernels import Likelihood, likelihood_of
from lackfit.families.links import get_link

_UNDERFLOW = 1e-280


class Tails(NamedTuple):
    """Where a value lies in its distribution: log P(Y < y), log P(Y = y) and log P(Y > y)."""

    below: Floats
    at: Floats
    above: Floats


@dataclass(frozen=True, eq=False)
class Rows:
    """Each array has the shape of `eta`, or broadcasts to it."""

    likelihood: Likelihood
    eta: Floats
    size: Floats
    dispersion: Floats
    power: Floats
    zero_logit: Floats

    @property
    def family(self) -> Family:
        return self.likelihood.family

    def at(self, eta: Floats) -> "Rows":
        return replace(self, eta=eta)

    def take(self, rows: Any) -> "Rows":
        def part(values: Floats) -> Floats:
            return values.reshape(1) if values.size == 1 else np.broadcast_to(values, self.eta.shape)[rows]

        return Rows(
            self.likelihood, self.eta[rows], *map(part, (self.size, self.dispersion, self.power, self.zero_logit))
        )

    @cached_property
    def _scaled(self) -> tuple[Floats, Floats | float]:
        return self.likelihood.scaled_mean(self.eta)

    @cached_property
    def parameters(self) -> Parameters:
        """The family's own parameters, before truncation and extra zeros."""
        scaled = self._scaled[0]
        with np.errstate(over="ignore"):
            if self.family.scale == "logit":
                mean, complement = 1 / (1 + np.exp(-scaled)), 1 / (1 + np.exp(scaled))
            else:
                mean, complement = np.exp(scaled) if self.family.scale == "log" else scaled, np.ones(1)
        if self.family.scale == "log" and not self.family.exponential:  # These take ratios of vanishing numbers.
            mean = np.maximum(mean, 1e-100)
        return Parameters(mean, complement, self.size, self.dispersion, self.power)

    @property
    def in_range(self) -> Floats:
        return np.isfinite(self._scaled[0])

    @cached_property
    def _extra_zeros(self) -> Floats | float:
        return special.expit(self.zero_logit) if self.likelihood.inflated else 0.0

    @cached_property
    def _kept(self) -> Floats | float:
        """The factor by which truncation and extra zeros scale the probability of every value but zero."""
        kept = special.expit(-self.zero_logit) if self.likelihood.inflated else 1.0
        return kept / self._positive if self.family.truncated else kept

    @cached_property
    def _log_zero_cut(self) -> Floats:
        assert self.family.log_zero_cut is not None
        return self.family.log_zero_cut(self.parameters)

    @cached_property
    def _positive(self) -> Floats:
        return np.maximum(-np.expm1(self._log_zero_cut), np.finfo(float).tiny)

    @property
    def _is_plain(self) -> bool:
        return not (self.likelihood.inflated or self.family.truncated)

    @cached_property
    def mean_per_trial(self) -> Floats:
        return self.parameters.mean if self._is_plain else self.parameters.mean * self._kept

    @cached_property
    def mean(self) -> Floats:
        return self.in_units(self.mean_per_trial)

    def in_units(self, per_trial: Floats) -> Floats:
        """Those of the response."""
        return per_trial * self.size if self.family.has_trials else per_trial

    @cached_property
    def _own_variance(self) -> Floats:
        """With any truncation, but before extra zeros."""
        variance = self.family.variance(self.parameters)
        if not self.family.truncated:
            return variance
        mean, positive = self.parameters.mean, self._positive
        variance = (variance - (1 - positive) * mean * (mean / positive)) / positive
        if (lost := variance < 1e-7).any():  # Nearly always 1, and otherwise 2.
            variance[lost] = self.family.tail(np.ones(1), self.take(lost).parameters, True) / positive[lost]
        return variance

    @cached_property
    def variance(self) -> Floats:
        if not self.likelihood.inflated:
            return self._own_variance
        own_mean = self.in_units(self.parameters.mean)
        own_mean = own_mean / self._positive if self.family.truncated else own_mean
        return special.expit(-self.zero_logit) * (self._own_variance + self._extra_zeros * own_mean**2)

    @cached_property
    def slope(self) -> Floats:
        """The derivative of the mean, in the response's units, in the linear predictor."""
        if self.family.truncated:
            # Truncation keeps the canonical parameter, in which the mean's slope is the variance.
            canonical = self.parameters.mean / self.family.variance(self.parameters) * self._scaled[1]
            return self._kept * self._positive * self._own_variance * canonical
        if self.family.scale == "identity":
            return self._kept * self._scaled[1] * np.ones_like(self.eta)
        return self.mean * self._scaled[1] * self.parameters.complement

    @cached_property
    def information(self) -> Floats:
        """The Fisher weight: (dE[y]/dη)² / Var y."""
        return self.slope * self.gain

    @cached_property
    def gain(self) -> Floats:
        """What turns a response residual into a score: (dE[y]/dη) / Var y."""
        return np.divide(self.slope, self.variance, out=np.zeros(self.eta.shape), where=self.variance > 0)

    def working(self, y: Floats) -> Floats:
        """(y − mean) dη/dmean, with its limit where a mean has reached the end of the support."""
        gap, family = y - self.mean, self.family
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            if not family.has_zeros:
                return gap / self.slope
            side = (y == self.size) * float(family.has_trials) - (y == family.truncated)
            reached = (side != 0) & (np.abs(gap) <= 1e-9 * y + _UNDERFLOW)
            return np.where(reached, side / self._scaled[1], gap / self.slope)

    def _kernel_arguments(self, y: Floats | float) -> tuple[Floats, Floats]:
        data = np.ones((3, *self.eta.shape))
        data[0], data[1] = y, self.size
        others = (self.dispersion, self.power, self.zero_logit)
        extras = np.empty((3, 1) if all(other.size == 1 for other in others) else data.shape)
        for row, other in zip(extras, others, strict=True):
            row[...] = other.reshape(()) if other.size == 1 else other
        return data.reshape(3, -1), extras.reshape(3, -1)

    def jets(self, y: Floats | float) -> Floats:
        """The log density less its constant, and derivatives, as `kernels` lays them out."""
        jets = self.likelihood.jets(*self._kernel_arguments(y), np.array(self.eta, float).ravel())
        return jets.reshape(-1, *self.eta.shape)

    def log_density(self, y: Floats | float) -> Floats:
        return self.jets(y)[0] + self.likelihood.constants(*self._kernel_arguments(y))[0].reshape(self.eta.shape)

    @cached_property
    def zero_probability(self) -> Floats:
        if self.family.has_zeros and not self.family.truncated:
            return np.exp(self.jets(0.0)[0])
        return np.zeros(self.eta.shape) + self._extra_zeros

    def tails(self, y: Floats) -> Tails:
        y = np.broadcast_to(y, self.eta.shape)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            at = np.full(y.shape, -np.inf)
            if self.family.discrete:
                at = self.log_density(y)
            elif self.family.has_zeros or self.likelihood.inflated:
                at = np.where(y == 0, np.log(self.zero_probability), at)
            # The tail away from the mean is the one that can be small; the other is what is left.
            upper = y > self.mean
            far = np.full(y.shape, -np.inf)
            lower = ~upper if self.family.support == "real" else ~upper & (y > 0)
            for rows, side in ((np.nonzero(upper), True), (np.nonzero(lower), False)):
                if rows[0].size:
                    far[rows] = self.take(rows)._log_tail(y[rows], side)
            near = np.log(np.maximum(1 - np.exp(far) - np.exp(at), 0))
        return Tails(np.where(upper, near, far), at, np.where(upper, far, near))

    def _log_tail(self, y: Floats, upper: bool) -> Floats:
        """log P(Y > y), or log P(Y < y), for y off zero."""
        tail = self.family.tail(y - 1 if self.family.discrete and not upper else y, self.parameters, upper)
        if self.family.truncated and not upper:
            tail = tail - np.exp(self._log_zero_cut)
            if (cancels := (self._positive < 1e-3) & (y > 1)).any():  # Nearly all was cut.
                tail[cancels] = self._positive[cancels] - self.family.tail(y - 1, self.parameters, True)[cancels]
            tail = np.where(y > 1, np.maximum(tail, 0), 0)
        tail = tail * self._kept + (0 if upper else self._extra_zeros)
        log_tail = np.log(tail)
        if (lost := tail < _UNDERFLOW).any():
            log_tail[lost] = self.take(lost)._far_log_tail(y[lost], 1 if upper else -1)
        return log_tail

    def _far_log_tail(self, y: Floats, direction: int) -> Floats:
        """So far out that the tail underflows, the density falls geometrically."""
        if not self.family.discrete:
            step = 1e-7 * (np.abs(y - self.mean) if self.family.support == "real" else y)
            step = step * (1 - y) if self.family.support == "unit" else step
            inner = y - direction * np.maximum(step, np.abs(np.spacing(y)))
            here = self.log_density(y)
            # Rounding can hide the slope of so small a density; the tail is never longer than the support.
            room = y if direction < 0 and self.family.support != "real" else np.inf
            room = 1 - y if self.family.support == "unit" and direction > 0 else room
            log_length = np.log(np.abs(inner - y)) - np.log(np.abs(self.log_density(inner) - here))
            tail = here + np.fmin(log_length, np.log(room))
            has_atom = direction < 0 and self.family.support == "nonnegative"
            return np.logaddexp(tail, self.log_density(0 * y)) if has_atom else tail
        lowest, highest = int(self.family.truncated), self.size if self.family.has_trials else np.inf
        first, second = (
            np.where((lowest <= value) & (value <= highest), self.log_density(np.clip(value, lowest, highest)), -np.inf)
            for value in (y + direction, y + 2 * direction)
        )
        return first - np.log(-np.expm1(np.minimum(np.nan_to_num(second - first, nan=-np.inf), -1e-300)))

    def draw(self, rng: np.random.Generator) -> Floats:
        if self.likelihood.is_bounded and not self.in_range.all():  # Rows of no weight can be out of range.
            y = np.full(self.eta.shape, np.nan)
            y[self.in_range] = self.take(self.in_range).draw(rng)
            return y
        y = self.family.draw(rng, self.parameters)
        if self.family.truncated and (zero := y == 0).any():
            y[zero] = self.take(zero)._draw_positive(rng)
        return np.where(rng.random(y.shape) < self._extra_zeros, 0.0, y) if self.likelihood.inflated else y

    def _draw_positive(self, rng: np.random.Generator) -> Floats:
        """By inverting the upper tail, since rejection never ends when the mean is tiny."""
        wanted = (1 - rng.random(self.eta.shape)) * self._positive
        low, high = np.zeros(self.eta.shape), np.full(self.eta.shape, 1e300)
        while (rows := high - low > np.maximum(1, 1e-15 * low)).any():
            probe = np.minimum(2 * low[rows] + 1, np.floor((low[rows] + high[rows]) / 2))
            beyond = self.family.tail(probe, self.take(rows).parameters, True) >= wanted[rows]
            low[rows], high[rows] = np.where(beyond, probe, low[rows]), np.where(beyond, high[rows], probe)
        return high

    def deviance(self, y: Floats) -> Floats:
        """Twice the log-likelihood that each row could gain by moving its own mean."""
        family = self.family
        y = np.broadcast_to(y, self.eta.shape)
        share = y / np.maximum(self.size, 1e-300) if family.has_trials else y
        at_floor = (y == family.truncated) & (family.has_zeros or self.likelihood.inflated)
        at_limit = at_floor | (share == 1 if family.has_trials else False)
        fixed = (y == 0) & self.likelihood.is_hurdle
        natural = replace(self, likelihood=likelihood_of(family, get_link(family.scale), self.likelihood.inflated))
        settled = at_limit | fixed
        start = natural.likelihood.link.of_mean(np.where(settled, 0.5, share))
        peak, best = (start, natural.at(start).jets(y)) if family.exponential else natural.at(start)._peak(y, settled)
        now = natural.at(self._scaled[0]).jets(y)
        gain, distance = best[0] - now[0], peak - self._scaled[0]
        # Near the peak the two values cancel, badly for huge counts; Hermite's rule on their slopes does not.
        near = np.nonzero(np.abs(distance) < 3e-3)
        step = distance[near]
        gain[near] = step * (now[1][near] + best[1][near]) / 2 + step**2 * (now[2][near] - best[2][near]) / 12
        # At a limit of the support the mean can move until the value is certain, and every constant is 0.
        certain = np.where(y == 0, 0.0, special.log_expit(-self.zero_logit)) if self.likelihood.inflated else 0.0
        return 2 * np.where(fixed, 0, np.maximum(np.where(at_limit, certain - now[0], gain), 0))

    def count_codes(self, y: Floats) -> Floats:
        """A number that rows share only if their counts and trials are the same; NaN for those too large to code."""
        codes = y * (1 + self.size.max()) + self.size
        return np.where(codes < 2**53, codes, np.nan)

    def _peak(self, y: Floats, skipped: Floats) -> tuple[Floats, Floats]:
        """The predictor at which each row's own density is greatest, and the jets there. Equal counts share both."""
        if not self.family.discrete or np.ptp(self.dispersion) or np.ptp(self.zero_logit):
            return self._climb(y, skipped)
        _, examples, alike = np.unique(self.count_codes(y), return_index=True, return_inverse=True, equal_nan=False)
        eta, jets = self.take(examples)._climb(y[examples], skipped[examples])
        return eta[alike], jets.take(alike, axis=1)

    def _climb(self, y: Floats, skipped: Floats) -> tuple[Floats, Floats]:
        """A damped Newton search."""
        eta, jets = self.eta.copy(), self.jets(y)
        reach, rows = np.ones(eta.shape), ~skipped
        for _ in range(60):
            step = np.clip(jets[1] / np.maximum(-jets[2], 1e-12), -reach, reach)
            rows &= np.abs(step * jets[1]) > 1e-13
            if not rows.any():
                break
            trial = self.at(eta + step).take(rows).jets(y[rows])
            better = np.zeros(eta.shape, bool)
            better[rows] = trial[0] >= jets[0][rows] - 1e-14 * np.abs(trial[0])
            eta[better] += step[better]
            jets[:, better] = trial[:, better[rows]]
            reach = np.where(better, 2 * reach, np.abs(step) / 4)
        return eta, jets
