"""Each row's distribution integrated over its random effects: one integral over a normal shift of its predictor."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import special

from lackfit.arrays import Floats, Integers
from lackfit.errors import LackfitError
from lackfit.families.kernels import likelihood_of
from lackfit.families.links import get_link
from lackfit.families.rows import Rows, Tails
from lackfit.targets import by_parts, log_sum
from lackfit.targets.interpolation import ROWS_AT_ONCE, interpolated

# Where the mean has a pole, the part of the random effects beyond it is left out only if it is rarer than this.
_NEGLIGIBLE_BEYOND_POLE = 1e-6
_TAIL_STEP = 0.2
# From this many rows on, integrals are interpolated between rows, to these errors in their logarithms.
_MANY_ROWS = 2_000
_MOMENT_TOLERANCE, _TAIL_TOLERANCE = 1e-11, 1e-7
_FROM_SCALE: dict[str, Any] = {"identity": np.positive, "log": np.exp, "logit": special.expit}
_legendre = cache(np.polynomial.legendre.leggauss)


@dataclass(frozen=True, eq=False)
class Marginal:
    """`rows` are at the fixed part of the predictor. Effects that leave the link's range are left out."""

    rows: Rows
    sd: Floats

    def take(self, rows: Any) -> "Marginal":
        return Marginal(self.rows.take(rows), self.sd[rows])

    @property
    def _is_normal(self) -> bool:
        return self.rows.likelihood.is_linear

    @property
    def _is_lognormal(self) -> bool:
        likelihood = self.rows.likelihood
        return likelihood.link.name == "log" and not likelihood.is_bounded and not likelihood.family.truncated

    @cached_property
    def mean_per_trial(self) -> Floats:
        if self._is_normal:
            return self.rows.mean_per_trial
        if self._is_lognormal:
            return self._finite(self._integrated_mean())
        self._refuse_pole()
        return np.minimum(self._moment(Marginal._integrated_mean), 1 if self.rows.family.scale == "logit" else np.inf)

    @property
    def mean(self) -> Floats:
        return self.rows.in_units(self.mean_per_trial)

    @cached_property
    def variance(self) -> Floats:
        if self._is_normal:
            return self.rows.variance + self.sd**2
        self._refuse_pole()
        return self._moment(Marginal._integrated_variance)

    @cached_property
    def zero_probability(self) -> Floats:
        if not self.rows.family.has_zeros or self.rows.family.truncated:
            return self.rows.zero_probability
        return np.minimum(self._moment(Marginal._integrated_zeros), 1)

    def _integrated_mean(self) -> Floats:
        if not self._is_lognormal:
            return self._average(lambda rows: rows.mean_per_trial, growth=1)
        with np.errstate(over="ignore", invalid="ignore"):
            return self.rows.mean_per_trial * np.exp(self.sd**2 / 2)

    def _integrated_variance(self) -> Floats:
        mean = self.rows.in_units(self._integrated_mean())
        return self._average(lambda rows: rows.variance + (rows.mean - mean) ** 2, growth=3)

    def _integrated_zeros(self) -> Floats:
        return self._average(lambda rows: rows.zero_probability, growth=0, sharpness=2)

    def _refuse_pole(self) -> None:
        link = self.rows.likelihood.link.name
        if link.startswith("inverse"):
            with np.errstate(divide="ignore"):
                beyond = float(special.ndtr(-np.min(np.abs(self.rows.eta) / self.sd, initial=np.inf)))
            if beyond > _NEGLIGIBLE_BEYOND_POLE:
                raise LackfitError(
                    f"The marginal mean does not exist: under the {link} link, {100 * beyond:.2g}% of clusters would "
                    "lie beyond a linear predictor of 0, where the mean is infinite. Use target='conditional' "
                    "for clusters of the fitted data, or fit with link='log'."
                )

    def _finite(self, moment: Floats) -> Floats:
        if not np.isfinite(moment).all():
            raise LackfitError(
                f"The marginal mean or variance is too large to compute: the random effects reach an SD of "
                f"{self.sd.max():.3g} on the link scale. Use target='conditional', or simplify the random terms."
            )
        return moment

    def _within_range(self, low: Floats | float, high: Floats | float) -> tuple[Floats, Floats]:
        """An interval of the standardized effect, cut down to where the link gives a valid mean."""
        likelihood = self.rows.likelihood
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = likelihood.link.of_mean(np.array([0.0, 1.0 if likelihood.family.scale == "logit" else np.inf]))
            if likelihood.family.scale == "identity" and likelihood.link.name == "inverse":
                ends = np.array([-np.inf, np.inf])
            first, last = ((end - self.rows.eta) / self.sd for end in np.sort(ends))
            return np.fmax(first, np.fmin(low, last - 3)), np.fmin(last, np.fmax(high, first + 3))

    def _nodes(self, growth: int, sharpness: float) -> Iterator[tuple[Floats | float, float]]:
        """The trapezoid rule converges geometrically on the whole line; Gauss-Legendre takes a range that ends."""
        likelihood, widest = self.rows.likelihood, float(self.sd.max())
        link = likelihood.link
        low, high = -6.5, 6.5 + (growth * widest if link.name == "log" else 0)
        if likelihood.is_bounded:
            stops_short = growth and link.name.startswith("inverse")  # of the pole
            first, last = self._within_range(*((-4.6, 4.6) if stops_short else (low, high)))
            return (
                (first + (last - first) * (1 + node) / 2, weight) for node, weight in zip(*_legendre(96), strict=True)
            )
        sharpness *= 2 if link.name in ("cloglog", "cauchit") or likelihood.family.truncated else 1
        step = 0.05 if link.scale != likelihood.family.scale else max(0.01, 0.8 / max(1, sharpness * widest))
        if link.scale == "logit":
            low, high = low - min(widest, 2), high + min(widest, 2)  # for the relative error of rare events
        return ((z, 1.0) for z in step * np.arange(math.floor(low / step), math.ceil(min(high, 38) / step) + 1))

    def _average(self, quantity: Callable[[Rows], Floats], growth: int, sharpness: float = 1) -> Floats:
        """The quantity grows at most as exp(growth·η)."""
        total, mass = np.zeros((2, self.sd.size))
        for z, weight in self._nodes(growth, sharpness):
            density = weight * np.exp(-z * z / 2)
            total += density * quantity(self.rows.at(self.rows.eta + z * self.sd))
            mass += density
        return total / mass

    def _moment(self, integral: Callable[["Marginal"], Floats]) -> Floats:
        def integrate(own: Marginal) -> Floats:
            return by_parts(lambda part: integral(own.take(part)), own.sd.size)

        def logarithm(own: Marginal, _: Floats) -> Floats:
            """Nodes that all underflow would say nothing of the rows between them."""
            moment = integrate(own)
            return np.log(np.where(moment > 0, moment, np.nan))[None]

        def on_part(part: slice) -> Floats:
            own = self.take(part)
            logs = np.full((1, own.sd.size), np.nan)
            own._interpolate(logarithm, np.zeros(own.sd.size), _MOMENT_TOLERANCE, logs)
            if (left := np.isnan(moment := np.exp(logs[0]))).any():
                moment[left] = integrate(own.take(left))
            return moment

        with np.errstate(all="ignore"):
            return self._finite(by_parts(on_part, self.sd.size, ROWS_AT_ONCE))

    def tails(self, y: Floats) -> Tails:
        if self._is_normal:
            return replace(self.rows, dispersion=self.variance * self.rows.size).tails(y)

        def integrate(own: Marginal, y: Floats) -> Floats:
            return by_parts(lambda part: np.array(own.take(part)._integrated_tails(y[part])), y.size, 1_024)

        logs = np.full((3, y.size), np.nan)
        with np.errstate(all="ignore"):
            self._interpolate(integrate, y, _TAIL_TOLERANCE, logs)
            if (left := np.isnan(logs[0])).any():
                logs[:, left] = integrate(self.take(left), y[left])
        return Tails(*np.minimum(logs, 0))

    def _interpolate(
        self, integrate: Callable[["Marginal", Floats], Floats], y: Floats, tolerance: float, out: Floats
    ) -> None:
        """Fill in the rows that can share their integrals, which are smooth in all but counts and the atom at zero."""
        if y.size < _MANY_ROWS:
            return
        rows, family = self.rows, self.rows.family
        is_atom = family.discrete | ((y == 0) & (family.support != "real"))
        response = np.where(is_atom, 0, get_link(family.scale).of_mean(y))
        log_weight = 0 if family.discrete else np.log(rows.size)
        coordinates = rows.eta, self.sd, response, log_weight, np.log(rows.dispersion), rows.zero_logit

        def at_points(examples: Integers, points: Floats) -> Floats:
            eta, sd, response, log_weight, log_dispersion, zero_logit = points
            own = rows.take(examples)
            size = own.size if family.discrete else np.exp(log_weight)
            moved = replace(own, eta=eta, size=size, dispersion=np.exp(log_dispersion), zero_logit=zero_logit)
            values = np.where(is_atom[examples], y[examples], _FROM_SCALE[family.scale](response))
            return integrate(Marginal(moved, sd), values)

        kinds = rows.count_codes(y) if family.discrete else is_atom * 1.0
        for found, values in interpolated(at_points, np.array(np.broadcast_arrays(*coordinates)), kinds, tolerance):
            out[:, found] = values

    def _integrated_tails(self, y: Floats) -> Tails:
        """A distribution function can step sharply along the effect, so nodes crowd round where y pins it down."""
        centre, scale = self._posterior(y)
        low, high = -7 - np.abs(centre) + centre, 7 + np.abs(centre) + centre
        is_bounded = self.rows.likelihood.is_bounded
        first, last = (
            np.arcsinh((end - centre) / scale) for end in (self._within_range(low, high) if is_bounded else (low, high))
        )
        middle, reach = (first + last) / 2, (last - first) / 2
        count = math.ceil(min(float(reach.max()), 16) / _TAIL_STEP)
        nodes, weights = (
            _legendre(4 * count)
            if is_bounded
            else (np.linspace(-1, 1, 2 * count + 1), np.full(2 * count + 1, 1 / count))
        )
        position = middle + nodes[:, None] * reach
        z = centre + scale * np.sinh(position)
        shifted = self.rows.at(self.rows.eta + z * self.sd)
        log_weight = np.log(weights[:, None] * count * np.cosh(position)) - z**2 / 2
        used = shifted.in_range & (log_weight > -(centre**2) / 2 - 30)
        terms = np.full((3, *z.shape), -np.inf)
        for term, tail in zip(terms, shifted.take(used).tails(np.broadcast_to(y, z.shape)[used]), strict=True):
            term[used] = np.fmax(tail, -np.inf) + log_weight[used]
        sums = log_sum(terms.swapaxes(0, 1))
        # The nodes resolve the smaller tail and the value itself; the larger tail is the rest.
        below, at, above = sums + np.log(scale * reach / count / math.sqrt(2 * math.pi)) - self._log_mass_in_range()
        rest = np.log(np.maximum(1 - np.exp(np.minimum(below, above)) - np.exp(at), 0))
        return Tails(np.where(below <= above, below, rest), at, np.where(below <= above, rest, above))

    def _log_mass_in_range(self) -> Floats | float:
        if not self.rows.likelihood.is_bounded:
            return 0.0
        low, high = self._within_range(-np.inf, np.inf)
        return np.log(special.ndtr(np.minimum(high, -low)) - special.ndtr(np.minimum(low, -high)))

    def _posterior(self, y: Floats) -> tuple[Floats, Floats]:
        """The mode and width of the standardized effect, given the row's own response alone."""
        likelihood = self.rows.likelihood
        plain = replace(self.rows, likelihood=likelihood_of(likelihood.family, likelihood.link, False))
        silent = (y == 0) & likelihood.inflated
        y = np.where(silent, 1 if likelihood.family.discrete else 0.5, y)
        sd, z, reach = np.where(silent, 0, self.sd), np.zeros(y.size), np.full(y.size, 2.0)
        if likelihood.is_bounded:
            z = np.where(self.rows.in_range, 0, np.mean(self._within_range(0, 0), axis=0))
        jets = plain.at(plain.eta + z * self.sd).jets(y)[:3]
        for _ in range(60):
            bend = 1 + sd**2 * np.maximum(-jets[2], 0)
            step = np.clip((sd * jets[1] - z) / bend, -reach, reach)
            if not np.any(step**2 * bend > 1e-3):
                break
            trial = plain.at(plain.eta + (z + step) * self.sd).jets(y)[:3]
            better = ~silent * (trial[0] - jets[0]) >= ((z + step) ** 2 - z**2) / 2
            z, jets = np.where(better, z + step, z), np.where(better, trial, jets)
            reach = np.where(better, 2 * reach, np.abs(step) / 4)
        steepest = 1 if likelihood.link.scale == "identity" else 1 + self.sd**2
        return z, 1 / np.sqrt(np.fmax(bend, steepest))

    def draw(self, rng: np.random.Generator) -> Floats:
        """Each row with an effect of its own: right for every row alone, but without the rows' dependence."""
        shifted = self.rows.at(self.rows.eta + self.sd * rng.standard_normal(self.sd.shape))
        for _ in range(1_000):
            if shifted.in_range.all():
                return shifted.draw(rng)
            fresh = self.rows.eta + self.sd * rng.standard_normal(self.sd.shape)
            shifted = self.rows.at(np.where(shifted.in_range, shifted.eta, fresh))
        raise out_of_range(self.rows)


def out_of_range(rows: Rows) -> LackfitError:
    return LackfitError(
        f"Random effects of this size nearly always leave the range of the {rows.likelihood.link.name} link, so new "
        f"clusters cannot be simulated. Use target='conditional', or fit with link={rows.family.scale!r}."
    )
