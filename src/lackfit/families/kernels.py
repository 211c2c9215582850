"""Compiles a family, a link and zero inflation into loops over rows, each reached by its address.

Every loop reads `data` (three rows: response, size, weight), `extras` (three rows: dispersion, power, logit of
an extra zero; one column, or one a row) and the linear predictor. The density loop writes the weighted log
density and its three derivatives in the linear predictor, then a side of three rows for each extra in use.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numba import types

from lackfit.arrays import Floats
from lackfit.families.family import Family
from lackfit.families.jets import NO_SIDE, chain, log_complement_jet, logistic, side_after, side_before, softplus_jet
from lackfit.families.links import Link, steps_to
from lackfit.jit import call_address, callback, kernel

RESPONSE, SIZE, WEIGHT = range(3)
DISPERSION, POWER, ZERO_LOGIT = range(3)

_POINTER = types.CPointer(types.float64)
_SIGNATURE = types.void(types.intp, types.intp, _POINTER, _POINTER, _POINTER, _POINTER)
_REMEMBERED = 64
# Beyond this log or logit, the families that are not exponential would overflow, and are straight lines of whole slope.
_STRAIGHT_BEYOND = 150.0


@kernel
def run_loop(address: int, data: Floats, extras: Floats, eta: Floats, out: Floats) -> None:
    call_address(address, (eta.size, extras.shape[1], data, extras, eta, out))


@dataclass(frozen=True, eq=False)
class Likelihood:
    """How a row's response depends on its predictors. Get one from `likelihood_of`, which shares compiled loops."""

    family: Family
    link: Link
    inflated: bool

    def __reduce__(self) -> tuple[Any, ...]:
        return likelihood_of, (self.family, self.link, self.inflated)

    @cached_property
    def extras(self) -> tuple[int, ...]:
        """The rows of `extras` that are estimated, in the order of their sides."""
        used = (self.family.dispersion is not None, self.family.has_power, self.inflated)
        return tuple(row for row in range(3) if used[row])

    @cached_property
    def jet_rows(self) -> int:
        return 4 + 3 * len(self.extras)

    @cached_property
    def is_linear(self) -> bool:
        """Whether the log density is quadratic in the linear predictor, so that Laplace's method is exact."""
        return self.family.name == "gaussian" and self.link.name == "identity" and not self.inflated

    @property
    def is_hurdle(self) -> bool:
        """Whether every zero is an extra one."""
        return self.inflated and (self.family.truncated or not self.family.has_zeros)

    @property
    def is_mixture(self) -> bool:
        """Whether a zero may be an extra one or the family's own."""
        return self.inflated and not self.is_hurdle

    @property
    def is_natural(self) -> bool:
        return self.link.name == self.family.scale

    @property
    def is_bounded(self) -> bool:
        """Whether some values of the linear predictor give no valid mean."""
        if self.link.scale == "identity":
            return not (self.link.name == "identity" and self.family.scale == "identity")
        return self.link.scale == "log" and self.family.scale == "logit"

    @cached_property
    def address(self) -> int:
        return int(self._density.address)

    @cached_property
    def constants_address(self) -> int:
        return int(_constant_loop(self.family).address)

    @cached_property
    def _density(self) -> Any:
        name = f"density_{self.family.name}_{self.link.name}_{self.inflated}"
        return callback(_density_loop(self), name, _SIGNATURE)

    def jets(self, data: Floats, extras: Floats, eta: Floats) -> Floats:
        out = np.empty((self.jet_rows, eta.size))
        run_loop(self.address, data, extras, eta, out)
        return out

    def constants(self, data: Floats, extras: Floats) -> Floats:
        """The weighted part of the log density that is free of the mean, and its derivatives in two extras."""
        out = np.empty((3, data.shape[1]))
        run_loop(self.constants_address, data, extras, out[0], out)
        return out

    def scaled_mean(self, eta: Floats) -> tuple[Floats, Floats | float]:
        """The mean on the family's scale, and its derivative in the linear predictor."""
        if self.is_natural:
            return eta, 1.0
        out = np.empty((2, eta.size))
        run_loop(_link_loop(self.link, self.family.scale).address, out, out, np.array(eta, float).ravel(), out)
        return out[0].reshape(eta.shape), out[1].reshape(eta.shape)


@cache
def likelihood_of(family: Family, link: Link, inflated: bool) -> Likelihood:
    return Likelihood(family, link, inflated)


def _density_loop(likelihood: Likelihood) -> Callable[..., None]:
    family, link, inflated = likelihood.family, likelihood.link, likelihood.inflated
    density, (first_step, second_step, third_step) = family.density, steps_to(link, family.scale)
    natural, truncated, has_power = link.name == family.scale, family.truncated, family.has_power
    has_dispersion, hurdle, bounded = family.dispersion is not None, likelihood.is_hurdle, likelihood.is_bounded
    zero_row = 4 + 3 * has_dispersion + 3 * has_power
    straightens, highest = not family.exponential, _STRAIGHT_BEYOND if family.scale == "logit" else math.inf

    def loop(n: int, width: int, data: Any, extras: Any, eta: Any, out: Any) -> None:
        for i in range(n):
            at = i if width > 1 else 0
            y, size, weight = data[i], data[n + i], data[2 * n + i]
            dispersion, power = extras[at], extras[width + at]
            jet, in_dispersion, in_power, in_zero = (0.0, 0.0, 0.0, 0.0), NO_SIDE, NO_SIDE, NO_SIDE
            if weight > 0 and not (hurdle and y == 0):
                scaled = (eta[i], 1.0, 0.0, 0.0)
                if not natural:
                    scaled = first_step(eta[i])
                    scaled = chain(second_step(scaled[0]), scaled)
                    scaled = chain(third_step(scaled[0]), scaled)
                inside = min(max(scaled[0], -_STRAIGHT_BEYOND), highest) if straightens else scaled[0]
                jet, in_dispersion, in_power = density(y, size, inside, dispersion, power)
                if truncated:
                    zero, zero_side, _ = density(0.0, size, inside, dispersion, power)
                    outer = log_complement_jet(zero[0])
                    kept, side = chain(outer, zero), side_before(outer, zero, zero_side)
                    jet = (jet[0] - kept[0], jet[1] - kept[1], jet[2] - kept[2], jet[3] - kept[3])
                    in_dispersion = (in_dispersion[0] - side[0], in_dispersion[1] - side[1], in_dispersion[2] - side[2])
                if straightens and inside != scaled[0]:
                    slope = np.rint(jet[1])
                    jet = (jet[0] + slope * (scaled[0] - inside), slope, 0.0, 0.0)
                    in_dispersion = (in_dispersion[0], 0.0, 0.0)
                if not natural:
                    jet = chain(jet, scaled)
                    in_dispersion, in_power = side_after(in_dispersion, scaled), side_after(in_power, scaled)
                    if not math.isfinite(scaled[0]):
                        jet = (math.nan, jet[1], jet[2], jet[3])
            elif hurdle and bounded and weight > 0:  # A hurdle's zero still needs a valid mean.
                is_valid = math.isfinite(third_step(second_step(first_step(eta[i])[0])[0])[0])
                jet = (0.0 if is_valid else math.nan, 0.0, 0.0, 0.0)
            if inflated:
                zero_logit = extras[2 * width + at]
                share, rest, log_share, log_rest = logistic(zero_logit)
                if y == 0 and jet[0] < zero_logit - 700:  # Surely an extra zero, whose jet may have overflowed.
                    jet, in_dispersion, in_power = (0.0, 0.0, 0.0, 0.0), NO_SIDE, NO_SIDE
                elif y == 0 and not hurdle:
                    outer = softplus_jet(jet[0] - zero_logit)
                    in_dispersion, in_power = side_before(outer, jet, in_dispersion), side_before(outer, jet, in_power)
                    in_zero = side_before(outer, jet, (-1.0, 0.0, 0.0))
                    jet = chain(outer, jet)
                jet = (jet[0] + (log_share if y == 0 else log_rest), jet[1], jet[2], jet[3])
                in_zero = (in_zero[0] + (rest if y == 0 else -share), in_zero[1], in_zero[2])
            for k in range(4):
                out[k * n + i] = weight * jet[k]
            for k in range(3):
                if has_dispersion:
                    out[(4 + k) * n + i] = weight * in_dispersion[k]
                if has_power:
                    out[(7 + k) * n + i] = weight * in_power[k]
                if inflated:
                    out[(zero_row + k) * n + i] = weight * in_zero[k]

    return loop


@cache
def _constant_loop(family: Family) -> Any:
    constant, uses_response, may_be_zero = family.constant, family.has_zeros, family.support == "real"

    def loop(n: int, width: int, data: Any, extras: Any, eta: Any, out: Any) -> None:
        # Constants are dear and counts repeat, so the last result for each small count is kept.
        known = np.empty((_REMEMBERED, 6))
        for slot in range(_REMEMBERED):
            known[slot, 0] = -1.0
        for i in range(n):
            at = i if width > 1 else 0
            y, size, weight = data[i] if uses_response else 1.0, data[n + i], data[2 * n + i]
            slot = int(min(y, 1e9) + 7 * min(size, 1e9)) % _REMEMBERED
            if known[slot, 0] != y or known[slot, 1] != size or known[slot, 2] != extras[at]:
                known[slot, 0], known[slot, 1], known[slot, 2] = y, size, extras[at]
                known[slot, 3], known[slot, 4], known[slot, 5] = constant(y, size, extras[at], extras[width + at])
            for k in range(3):
                out[k * n + i] = weight * known[slot, 3 + k] if may_be_zero or data[i] != 0 else 0.0

    return callback(loop, f"constant_{family.name}", _SIGNATURE)


@cache
def _link_loop(link: Link, scale: Any) -> Any:
    first_step, second_step, third_step = steps_to(link, scale)

    def loop(n: int, width: int, data: Any, extras: Any, eta: Any, out: Any) -> None:
        for i in range(n):
            first = first_step(eta[i])
            second = second_step(first[0])
            third = third_step(second[0])
            out[i], out[n + i] = third[0], first[1] * second[1] * third[1]

    return callback(loop, f"link_{link.name}_{scale}", _SIGNATURE)
