"""Separation: a direction in which the coefficients can grow for ever while the likelihood only rises."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from lackfit.arrays import Booleans, Floats
from lackfit.engine.design import Design
from lackfit.families.rows import Rows
from lackfit.model.directions import Directions, Runaway
from lackfit.model.response import Response

# A row is a suspect when the fit has moved it this near to a limit of the mean.
_NEAR_LIMIT = 1e-3
_LOG_SERIES_THETA = 1e-4
_RUNAWAY_SD = 50  # of random effects on the logit scale


class Separation(NamedTuple):
    rows: Booleans  # those that show the cause
    limits: Floats  # for each of the user's columns: ±inf or NaN if it has no finite estimate, else 0
    cause: Literal["perfect", "extra_zeros", "log_series", "clusters"]
    runaway: Runaway | None = None  # None where clusters are the cause
    group: str = ""  # of the random term, where they are

    def is_whole(self, response: Response) -> bool:
        """Whether fixed or random effects predict every row perfectly."""
        return self.cause in ("perfect", "clusters") and bool(self.rows[response.active].all())


def find_separation(design: Design, x: Floats, rows: Rows, response: Response) -> Separation | None:
    """Also what has the same effect: coefficients that only extra zeros touch, a variance that grows for ever, and
    rows whose truncated negative binomial has become the logarithmic series, where the mean and theta vanish."""
    in_fixed = _in_fixed_effects(design, x, rows, response) if design.basis.width else None
    if not rows.family.has_trials or (in_fixed is not None and in_fixed.is_whole(response)):
        return in_fixed
    for block, span in zip(design.blocks, design.slots, strict=True):
        sd = design.effect_size(x, span) if rows.likelihood.link.scale == "logit" else 0
        # Where no cluster holds both outcomes, a larger variance always fits better, whatever Laplace's method finds.
        counts = (
            np.bincount(block.codes, response.weight * count) for count in (response.y, response.size - response.y)
        )
        if sd > _RUNAWAY_SD or (sd > 2 and not np.minimum(*counts).any()):
            return Separation(
                response.active, np.full(len(design.basis.transform), np.nan), "clusters", group=block.name
            )
    return in_fixed


def in_log_series(rows: Rows) -> Booleans | bool:
    return rows.family.truncated and rows.family.dispersion is not None and rows.dispersion < _LOG_SERIES_THETA


def silent_rows(rows: Rows, response: Response) -> Booleans:
    """The zeros that are surely extra ones, and so say nothing about the family's own parameters."""
    if not rows.likelihood.inflated:
        return np.zeros(response.y.size, bool)
    silent = (response.y == 0) & (special.expit(rows.zero_logit) >= (1 - 1e-6) * rows.zero_probability)
    # A zero whose own mean has vanished is not silent: it holds that mean down.
    return silent & (rows.likelihood.is_hurdle | (rows.parameters.mean > _NEAR_LIMIT))


def _in_fixed_effects(design: Design, x: Floats, rows: Rows, response: Response) -> Separation | None:
    silent, directions = silent_rows(rows, response), Directions(design, x)
    informative = response.active & ~silent
    sides, series = _escaping(directions, rows, response, informative), informative & in_log_series(rows)
    if not any(map(np.count_nonzero, (silent, sides, series))):
        return None
    runaway = directions.runaway(informative, sides)
    limits, basis = runaway.limits, design.basis
    if series.any():  # These rows' means fall together, and their ratios stand.
        fall = -np.linalg.solve(basis.gram, sum(s.mean.transposed_times(1.0 * series[s.rows]) for s in design.shards))
        falls = directions.moved_by(fall[None] / np.sqrt(100 * series.size)) & (limits == 0)
        limits = np.where(falls, np.copysign(np.inf, basis.transform @ fall), limits)
    if not limits.any():
        return None
    if sides.any():
        return Separation(sides != 0, limits, "perfect", runaway)
    if series.any():
        return Separation(series, limits, "log_series", runaway)
    return Separation(response.active & directions.unheld(informative), limits, "extra_zeros", runaway)


def _escaping(directions: Directions, rows: Rows, response: Response, informative: Booleans) -> Floats:
    family, link = rows.family, rows.likelihood.link
    if link.name in ("identity", "sqrt") or not (family.has_zeros or family.support == "real"):
        return np.zeros(informative.size)
    nearness = _NEAR_LIMIT * (30 if link.name == "cauchit" else 1)
    if family.support == "real":
        return _escaping_gaussian(directions, rows, response, informative, nearness)
    # A response with a free scale has units, in which its mean can be small anywhere.
    unit = np.mean(response.y) + 1e-300 if family.free_scale else 1.0
    low, high = link.of_mean(np.array([nearness * (unit if link.scale != "logit" else 1), 1 - nearness])).tolist()
    falls = link.scale != "identity"  # An inverse link's predictor rises as the mean falls.
    suspects = np.zeros(informative.size)
    if np.count_nonzero(near := rows.eta < low if falls else rows.eta > low):
        suspects[near & (response.y == family.truncated)] = -1 if falls else 1
    if family.has_trials and link.scale == "logit" and np.count_nonzero(near := rows.eta > high):
        suspects[near & (response.y == response.size)] = 1
    return directions.escaping(informative, suspects) if np.count_nonzero(suspects) else suspects


def _escaping_gaussian(
    directions: Directions, rows: Rows, response: Response, informative: Booleans, nearness: float
) -> Floats:
    """A link keeps the mean from 0, or 1, but not the values. Their mean ends there if that fits them better."""
    link, y, mean = rows.likelihood.link, response.y, rows.mean
    end = (mean > 0.5) * float(link.scale == "logit")
    near = (np.abs(mean - end) < nearness * np.abs(y[informative]).mean()) & (np.abs(y - mean) >= np.abs(y - end) / 2)
    sides = directions.escaping(informative, near * (-1.0 if link.name == "log" else np.sign(rows.eta)))
    loss = (response.size * (mean - end) * (2 * y - mean - end))[sides != 0].sum()
    return sides * (loss <= 0)
