"""The directions in which one predictor's coefficients can run off, or are not held at all."""

from typing import NamedTuple

import numpy as np

from lackfit.arrays import Booleans, Floats
from lackfit.engine.design import Design
from lackfit.engine.joint import fixed_information
from lackfit.model.drift import Drift
from lackfit.threads import each

_MOST_ROWS_AT_ONCE = 2_000


class Runaway(NamedTuple):
    sides: Floats  # for each row, ±1 if its predictor goes to ±inf, else 0
    limits: Floats  # for each of the user's columns: ±inf or NaN if it has no finite estimate, else 0
    drift: Drift


class Directions:
    """Of the mean's coefficients at the estimates `x`, or of those in the side formula for `extra`."""

    def __init__(self, design: Design, x: Floats, extra: int | None = None) -> None:
        self.design, self.extra = design, extra
        self.basis = design.basis if extra is None else design.side_bases[extra]
        self.coefficients = x[design.mean_span if extra is None else design.extra_spans[extra]]

    def escaping(self, informative: Booleans, suspects: Floats) -> Floats:
        """`suspects` is ±1 for the rows that are near a limit. It is kept for those that can go on towards it while
        no other informative row moves or comes back, which a linear programme decides."""
        sides = suspects * informative
        if not (sides.any() and len(free := self._unconstrained(informative & (sides == 0)))):
            return np.zeros(sides.size)
        sides[sides != 0] *= _can_gain(self._gains(free, sides), self._heading(free))
        return sides

    def runaway(self, informative: Booleans, sides: Floats) -> Runaway:
        """What becomes of the coefficients, once `sides` says which rows escape."""
        free = self._unconstrained(informative & (sides == 0))
        drift = Drift(free @ self.basis.transform.T, self._gains(free, sides), self._heading(free))
        moved = self.moved_by(free)
        limits = np.zeros(moved.size)
        limits[moved] = drift.limits(drift.directions.T[moved])
        return Runaway(sides, limits, drift)

    def unheld(self, informative: Booleans) -> Booleans:
        """The rows whose predictor the informative ones leave open."""
        moves = np.linalg.norm(self._gains(self._unconstrained(informative), np.ones(informative.size)), axis=1)
        return moves > 1e-7 * moves.max()

    def moved_by(self, directions: Floats) -> Booleans:
        """Which of the user's coefficients change along directions that have a unit sum of squares over the rows."""
        transform = self.basis.transform
        spread = np.sqrt(np.einsum("ij,ji->i", transform, np.linalg.solve(self.basis.gram, transform.T)))
        return np.linalg.norm(transform @ directions.T, axis=1) > 1e-7 * spread

    def _heading(self, directions: Floats) -> Floats:
        return directions @ self.basis.gram @ self.coefficients

    def _unconstrained(self, fixed_rows: Booleans) -> Floats:
        """Directions, as rows, that leave these rows' predictors unchanged. Each has a unit sum of squares over all."""
        if self.extra is None:
            gram = fixed_information(self.design, fixed_rows.astype(float))
        else:
            parts = (shard.sides[self.extra][0][:, fixed_rows[shard.rows]] for shard in self.design.shards)
            gram = np.asarray(sum(part @ part.T for part in parts))
        with self.design.cores():
            whitening = np.linalg.inv(np.linalg.cholesky(self.basis.gram))
            shares, vectors = np.linalg.eigh(whitening @ gram @ whitening.T)
        directions = vectors.T @ whitening
        # Large coefficients that nearly cancel, as for a year times a factor, leave more rounding in a share.
        rounding = 1e-14 * np.square(np.abs(directions) @ np.sqrt(gram.diagonal().clip(min=0)))
        return directions[shares < 1e-10 + rounding]

    def _gains(self, directions: Floats, sides: Floats) -> Floats:
        """How far each direction carries each row that has a side towards it."""
        design, extra, rows = self.design, self.extra, sides != 0
        if not rows.any():
            return np.zeros((0, len(directions)))
        moves = each(
            lambda shard: shard.mean.times_many(directions) if extra is None else directions @ shard.sides[extra][0],
            design.shards,
        )
        return (design.gather(moves)[:, rows] * sides[rows]).T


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
