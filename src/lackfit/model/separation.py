"""Separation: a direction in which the coefficients can grow for ever while the likelihood only rises."""

from typing import NamedTuple

import numpy as np

from lackfit.arrays import Booleans, Floats
from lackfit.engine.design import Design
from lackfit.engine.joint import fixed_information
from lackfit.families.rows import Rows
from lackfit.model.response import Response
from lackfit.threads import each

# A row is a suspect when the fit has moved it this near to a limit of the mean.
_NEAR_LIMIT = 1e-3
_MOST_ROWS_AT_ONCE = 2_000


class Separation(NamedTuple):
    rows: Booleans  # those that can be fitted perfectly
    limits: Floats  # for each of the user's columns: ±inf or NaN if it has no finite estimate, else 0


def find_separation(design: Design, x: Floats, rows: Rows, response: Response) -> Separation | None:
    """Only rows already near a limit can be separated. A linear programme decides which of them are."""
    family, link = rows.family, rows.likelihood.link
    if not family.has_zeros or link.scale == "identity" or not design.basis.width:
        return None
    nearness = _NEAR_LIMIT * (30 if link.name == "cauchit" else 1)
    limits = link.of_mean(np.array([nearness, 1 - nearness]))
    scale = np.log(np.mean(response.y) + 1e-300) if family.name == "tweedie" else 0.0
    signs = -1.0 * ((response.y == family.truncated) & (rows.eta < limits[0] + scale))
    if family.has_trials and link.scale == "logit":
        signs += (response.y == response.size) & (rows.eta > limits[1])
    informative = response.active & ~((response.y == 0) & family.truncated)
    signs *= informative
    if not signs.any():
        return None
    free = _unconstrained(design, informative & (signs == 0))
    if not len(free):
        return None
    suspects = np.flatnonzero(signs)
    gains = design.gather(each(lambda shard: shard.mean.times_many(free), design.shards))[:, suspects].T
    separated = np.zeros(signs.size, bool)
    separated[suspects] = _can_gain(gains * signs[suspects, None], free @ design.basis.gram @ x[design.mean_span])
    if not separated.any():
        return None
    free = _unconstrained(design, informative & ~separated)
    transform = design.basis.transform
    spread = np.sqrt(np.einsum("ij,ji->i", transform, np.linalg.solve(design.basis.gram, transform.T)))
    unbounded = np.linalg.norm(transform @ free.T, axis=1) > 1e-7 * spread
    drift = transform @ free.T @ free @ design.basis.gram @ x[design.mean_span]
    signed = np.where(np.abs(drift) > 1e-3 * spread, np.copysign(np.inf, drift), np.nan)
    return Separation(separated, np.where(unbounded, signed, 0))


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
