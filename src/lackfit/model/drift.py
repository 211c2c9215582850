"""Where a linear predictor goes as separated coefficients run off."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.engine.basis import linear_predictor
from lackfit.formula import Term

_ROUNDING = 1e-7
_MOST_DIRECTIONS = 100  # that are searched, at a cost that grows with the fourth power of their number


@dataclass(frozen=True, eq=False)
class Drift:
    """The likelihood nears its supremum along every mixture of `directions` that each ray gains by.

    They all carry a row the same way only if it is a positive mixture of rays, or of their opposites. Any other row
    that they move can be given any value.
    """

    directions: Floats  # rows of the user's coefficients, which move no row that is not separated
    rays: Floats  # how far each direction carries each separated row towards its outcome
    heading: Floats  # the mixture that the fit has followed

    def of_rows(self, terms: Sequence[Term], count: int) -> Floats:
        """For each row, 0 if its predictor has an estimate; otherwise ±inf, or NaN if it could go either way."""
        mixture = _incommensurate(len(self.directions)) @ self.directions
        moves = linear_predictor(terms, mixture, count)
        rounding = 1e-12 * linear_predictor([term.absolute() for term in terms], np.abs(mixture), count)
        moved = np.flatnonzero(np.abs(moves) > rounding + 1e-10)
        examples, kinds = _distinct(moves[moved])
        own = [term.take(moved[examples]) for term in terms]
        limits = np.zeros(count)
        points = np.array([linear_predictor(own, direction, examples.size) for direction in self.directions])
        limits[moved] = self.limits(points.reshape(len(self.directions), examples.size).T)[kinds]
        return limits

    def limits(self, points: Floats) -> Floats:
        """±inf or NaN for each row of `points`, which says how far each direction moves something."""
        if not (len(self.rays) and len(points)):
            return np.full(len(points), np.nan)
        rays, (points, kinds) = _bearings(self.rays)[0], _bearings(points)
        if len(rays) <= len(self.directions) and np.linalg.matrix_rank(rays, _ROUNDING) == len(rays):
            # Such as one ray for each empty level: a point is then at most one mixture of them.
            weights = np.linalg.lstsq(rays.T, points.T)[0].T
            is_mixture = np.linalg.norm(points - weights @ rays, axis=1) <= _ROUNDING
            signs = is_mixture * (1.0 * (weights > _ROUNDING).any(axis=1) - (weights < -_ROUNDING).any(axis=1))
        elif len(self.directions) <= _MOST_DIRECTIONS:
            cone = _Cone(rays)
            signs = np.array([next((sign for sign in (1, -1) if cone.holds(sign * point)), 0) for point in points])
        else:
            signs = np.sign(points @ self.heading)
        return np.where(signs == 0, np.nan, np.copysign(np.inf, signs))[kinds]


class _Cone:
    """The positive mixtures of some unit vectors. Few of them are needed, and those are found on the way."""

    def __init__(self, rays: Floats) -> None:
        self.rays, self.needed = rays, rays[:1]
        self.witness = np.zeros(rays.shape[1])  # no ray leans towards it, so what does is outside

    def holds(self, point: Floats) -> bool:
        while point @ self.witness <= _ROUNDING:
            left = self._left_of(point)
            if (gap := np.linalg.norm(left)) <= _ROUNDING:
                return True
            leanings = self.rays @ left / gap
            if leanings.max() <= _ROUNDING:
                self.witness = left / gap
                break
            if (self.needed == (ray := self.rays[leanings.argmax()])).all(axis=1).any():
                break  # Only rounding can ask for a ray twice.
            self.needed = np.vstack([self.needed, ray])
        return False

    def _left_of(self, point: Floats) -> Floats:
        """What remains beyond the nearest mixture of the needed rays."""
        from scipy.optimize import lsq_linear, nnls

        weights = nnls(self.needed.T, point, maxiter=100 * len(self.needed))[0]
        leanings = self.needed @ (point - weights @ self.needed)
        # nnls is far quicker, but can stop short among rays at right angles, as those of different levels are.
        if leanings.max() > 1e-12 or abs(leanings @ weights) > 1e-12:
            weights = lsq_linear(self.needed.T, point, (0, np.inf), "bvls", 1e-14).x
        return point - weights @ self.needed


def _bearings(vectors: Floats) -> tuple[Floats, Integers]:
    """The distinct unit vectors along these rows, and which one each row has."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    examples, kinds = _distinct(np.round(units @ _incommensurate(units.shape[1]), 12))
    return units[examples], kinds


def _distinct(keys: Floats) -> tuple[Integers, Integers]:
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _incommensurate(count: int) -> Floats:
    """Weights whose sum over a row tells it from any other row."""
    return np.random.default_rng(0).uniform(1, 2, count)
