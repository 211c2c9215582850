"""Separation: a direction in which the coefficients can grow for ever while the likelihood only rises."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from lackfit.arrays import Booleans, Floats
from lackfit.engine.design import Design
from lackfit.engine.joint import fixed_information
from lackfit.families.rows import Rows
from lackfit.model.drift import Drift
from lackfit.model.response import Response
from lackfit.threads import each

# A row is a suspect when the fit has moved it this near to a limit of the mean.
_NEAR_LIMIT = 1e-3
_MOST_ROWS_AT_ONCE = 2_000
_LOG_SERIES_THETA = 1e-4
_RUNAWAY_SD = 50  # of random effects on the logit scale


class Separation(NamedTuple):
    rows: Booleans  # those that show the cause
    limits: Floats  # for each of the user's columns: ±inf or NaN if it has no finite estimate, else 0
    cause: Literal["perfect", "extra_zeros", "log_series", "clusters"]
    drift: Drift | None = None  # None where clusters are the cause
    group: str = ""  # of the random term, where clusters are the cause


def find_separation(design: Design, x: Floats, rows: Rows, response: Response) -> Separation | None:
    """Also what has the same effect: coefficients that only extra zeros touch, a variance that grows for ever, and
    rows whose truncated negative binomial has become the logarithmic series, where the mean and theta vanish."""
    in_fixed = _in_fixed_effects(design, x, rows, response) if design.basis.width else None
    if not rows.family.has_trials or (in_fixed is not None and in_fixed.rows.sum() == response.active.sum()):
        return in_fixed
    for block, span in zip(design.blocks, design.slots, strict=True):
        sd = np.linalg.norm(design.root(x)[span, span]) if rows.likelihood.link.scale == "logit" else 0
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


def outcome_sides(rows: Rows, response: Response) -> Floats:
    """Which way a row that is fitted perfectly has gone: −1 at the lowest response, and 1 at the highest."""
    return np.where(response.y == rows.family.truncated, -1.0, 1.0)


def _in_fixed_effects(design: Design, x: Floats, rows: Rows, response: Response) -> Separation | None:
    informative, has_silent_rows = response.active, False
    if rows.likelihood.inflated:
        silent = (response.y == 0) & (special.expit(rows.zero_logit) >= (1 - 1e-6) * rows.zero_probability)
        # A zero whose own mean has vanished is not silent: it holds that mean down.
        silent &= rows.likelihood.is_hurdle | (rows.parameters.mean > _NEAR_LIMIT)
        informative, has_silent_rows = informative & ~silent, silent.any()
    perfect = _fitted_perfectly(design, x, rows, response, informative)
    series = informative & in_log_series(rows)
    if not (has_silent_rows or perfect.any() or series.any()):
        return None
    basis, free = design.basis, _unconstrained(design, informative & ~perfect)
    spread = np.sqrt(np.einsum("ij,ji->i", basis.transform, np.linalg.solve(basis.gram, basis.transform.T)))

    def moved_by(directions: Floats) -> Booleans:
        return np.linalg.norm(basis.transform @ directions.T, axis=1) > 1e-7 * spread

    sides = outcome_sides(rows, response)
    rays = [(shard.mean.times_many(free) * sides[shard.rows])[:, perfect[shard.rows]] for shard in design.shards]
    drift, limits = Drift(free @ basis.transform.T, np.hstack(rays).T), np.zeros(len(basis.transform))
    limits[moved_by(free)] = drift.limits(drift.directions.T[moved_by(free)])
    if series.any():  # These rows' means fall together, and their ratios stand.
        fall = -np.linalg.solve(basis.gram, sum(s.mean.transposed_times(1.0 * series[s.rows]) for s in design.shards))
        falls = moved_by(fall[None] / np.sqrt(100 * series.size)) & (limits == 0)
        limits = np.where(falls, np.copysign(np.inf, basis.transform @ fall), limits)
    if not limits.any():
        return None
    if perfect.any() or series.any():
        return (
            Separation(perfect, limits, "perfect", drift)
            if perfect.any()
            else Separation(series, limits, "log_series", drift)
        )
    moved = design.gather(shard.mean.times(np.sqrt(2 + np.arange(len(free))) @ free) for shard in design.shards)
    return Separation(response.active & (np.abs(moved) > 1e-7 * np.abs(moved).max()), limits, "extra_zeros", drift)


def _fitted_perfectly(design: Design, x: Floats, rows: Rows, response: Response, informative: Booleans) -> Booleans:
    """Only rows already near a limit can be separated. A linear programme decides which of them are."""
    family, link = rows.family, rows.likelihood.link
    separated = np.zeros(informative.size, bool)
    if not family.has_zeros or link.scale == "identity":
        return separated
    nearness = _NEAR_LIMIT * (30 if link.name == "cauchit" else 1)
    limits = link.of_mean(np.array([nearness, 1 - nearness]))
    scale = np.log(np.mean(response.y) + 1e-300) if family.name == "tweedie" else 0.0
    if limits[0] + scale < rows.eta.min() and (rows.eta.max() < limits[1] or not family.has_trials):
        return separated
    signs = -1.0 * ((response.y == family.truncated) & (rows.eta < limits[0] + scale))
    if family.has_trials and link.scale == "logit":
        signs += (response.y == response.size) & (rows.eta > limits[1])
    signs *= informative
    if signs.any() and len(free := _unconstrained(design, informative & (signs == 0))):
        suspects = np.flatnonzero(signs)
        gains = design.gather(each(lambda shard: shard.mean.times_many(free), design.shards))[:, suspects].T
        separated[suspects] = _can_gain(gains * signs[suspects, None], free @ design.basis.gram @ x[design.mean_span])
    return separated


def _unconstrained(design: Design, fixed_rows: Booleans) -> Floats:
    """Directions, as rows, that leave these rows' predictors unchanged. Each has a unit sum of squares over all."""
    whitening = np.linalg.inv(np.linalg.cholesky(design.basis.gram))
    shares, vectors = np.linalg.eigh(whitening @ fixed_information(design, fixed_rows.astype(float)) @ whitening.T)
    return vectors[:, shares < 1e-10].T @ whitening


def _can_gain(gains: Floats, fitted: Floats) -> Booleans:
    """The rows i with gains[i]·d > 0 for some d that has gains·d ≥ 0. The fit's own direction is tried first."""
    lengths = np.linalg.norm(gains, axis=1)
    moves = lengths > 1e-7 * lengths.max()
    gains = gains[moves] / lengths[moves, None]
    if np.all(gains @ fitted > 1e-9 * np.linalg.norm(fitted)):
        return moves
    from scipy.optimize import linprog

    # Each round finds a direction that some rows left gain by; added to the earlier ones, scaled, it harms none.
    gaining = np.zeros(len(gains), bool)
    while not gaining.all():
        left = gains[~gaining]
        binding = np.arange(len(left)) % (1 + len(left) // _MOST_ROWS_AT_ONCE) == 0
        while True:
            direction = linprog(-left.sum(axis=0), -left[binding], np.zeros(binding.sum()), bounds=(-1, 1)).x
            moved = left @ direction if direction is not None else np.zeros(len(left))
            harmed = np.flatnonzero((moved < -1e-7) & ~binding)
            if not harmed.size:
                break
            binding[harmed[np.argsort(moved[harmed])[:_MOST_ROWS_AT_ONCE]]] = True
        if not np.any(moved > 1e-6):
            break
        gaining[~gaining] = moved > 1e-6
    moves[moves] = gaining
    return moves
