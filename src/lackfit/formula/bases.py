"""Orthogonal polynomials and splines: learnt once from the training values, then evaluated anywhere."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lackfit.arrays import Floats
from lackfit.errors import LackfitError


@dataclass(frozen=True)
class Deferred:
    """A basis that is not evaluated yet, so that a model with too many columns is refused before it takes memory."""

    width: int
    evaluate: Callable[[], Floats]


@dataclass(frozen=True)
class Polynomial:
    """The three-term recurrence of the polynomials that are orthonormal on the training values."""

    centre: float
    shifts: tuple[float, ...]
    norms: tuple[float, ...]

    @classmethod
    def learn(cls, x: Floats, degree: int, label: str) -> "Polynomial":
        distinct = len(np.unique(x))
        if distinct <= degree:
            raise LackfitError(f"{label} needs more than {degree} distinct values, and has {distinct}.")
        centre = float(x.mean())
        x = x - centre
        shifts, norms = [], [len(x) ** 0.5]
        before, current = np.zeros_like(x), np.full_like(x, 1 / norms[0])
        for _ in range(degree):
            shifts.append(float((x * current**2).sum()))
            following = (x - shifts[-1]) * current - norms[-1] * before
            norms.append(float(np.sqrt((following**2).sum())))
            before, current = current, following / norms[-1]
        return cls(centre, tuple(shifts), tuple(norms))

    def __call__(self, x: Floats) -> Floats:
        x = x - self.centre
        rows = [np.zeros_like(x), np.full_like(x, 1 / self.norms[0])]
        for order, shift in enumerate(self.shifts):
            rows.append(((x - shift) * rows[-1] - self.norms[order] * rows[-2]) / self.norms[order + 1])
        return np.array(rows[2:])


@dataclass(frozen=True)
class Spline:
    """B-splines. Past the boundary they continue their last piece, or a straight line if `natural`."""

    inner: Floats
    boundary: tuple[float, float]
    degree: int
    intercept: bool
    natural: bool

    def __call__(self, x: Floats) -> Floats:
        from scipy.interpolate import BSpline

        knots = np.sort(np.concatenate([np.repeat(self.boundary, self.degree + 1), self.inner]))
        weights = np.eye(len(knots) - self.degree - 1)[:, 0 if self.intercept else 1 :]
        spline = BSpline(knots, weights, self.degree)
        if not self.natural:
            return np.ascontiguousarray(spline(x).T)
        # The combinations with no curvature at the boundary. A QR factorization picks the same ones as R.
        rotation = np.linalg.qr(spline(self.boundary, nu=2).T, mode="complete").Q
        spline = BSpline(knots, weights @ rotation[:, 2:], self.degree)
        values = np.ascontiguousarray(spline(np.clip(x, *self.boundary)).T)
        for edge, outside in zip(self.boundary, (x < self.boundary[0], x > self.boundary[1]), strict=True):
            values[:, outside] += np.outer(spline(edge, nu=1), x[outside] - edge)
        return values


def quantile_knots(x: Floats, count: int, boundary: tuple[float, float], label: str) -> Floats:
    """Knots at evenly spaced quantiles. As in R, one on the boundary moves an eighth of the way to the next."""
    if not count:
        return np.empty(0)
    x = x[(x >= boundary[0]) & (x <= boundary[1])]
    knots = np.quantile(x, np.linspace(0, 1, count + 2)[1:-1]) if len(x) else np.full(count, boundary[0])
    for edge in boundary:
        others = knots[knots != edge]
        if not len(others):
            raise LackfitError(f"Ties put every knot of {label} on its boundary. Choose them with knots = c(...).")
        knots[knots == edge] += (others[np.abs(others - edge).argmin()] - edge) / 8
    return knots
