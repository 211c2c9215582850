"""A natural cubic spline through a cloud of any size, with the band that chance alone would keep it in."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.frames import Factor
from lackfit.ordering import equal_bins
from lackfit.plots.bands import MISS, by_cluster_and_bin, correlations

_FINE_BINS = 200
_FEWEST_FOR_A_CURVE = 5


class Smooth(NamedTuple):
    x: Floats
    y: Floats
    reach: Floats  # half the width of the band
    is_curve: bool  # otherwise x has so few values that y is the mean at each


def smooth(x: Floats, y: Floats, clusters: Sequence[Factor]) -> Smooth:
    """The band takes the spread of y from the data, so that a wrong variance does not pass for a trend."""
    bins = equal_bins(x, _FINE_BINS)
    sizes = np.bincount(bins)
    centres = np.bincount(bins, x) / sizes
    is_curve = sizes.size >= _FEWEST_FOR_A_CURVE
    grid = np.linspace(centres[0], centres[-1], 101) if is_curve else centres
    weights = _spline_weights(centres, sizes, grid) if is_curve else np.diag(1 / sizes)

    centred = y - y.mean()
    own = np.diag(sizes.astype(float))
    covariance = own.copy()
    for factor, correlation in correlations(centred, equal_bins(centres, 5)[bins], clusters):
        members = by_cluster_and_bin(np.ones(x.size), factor, bins)
        covariance += correlation * ((members.T @ members).toarray() - own)
    covariance = weights @ covariance @ weights.T
    sd = np.sqrt(covariance.diagonal())
    turns = np.arccos(np.clip(covariance.diagonal(1) / (sd[1:] * sd[:-1]), -1, 1))
    reach = _critical_value(float(turns.sum())) * sd * math.sqrt(centred @ centred / max(x.size - 1, 1))
    return Smooth(grid, weights @ np.bincount(bins, y), reach, is_curve)


def _spline_weights(centres: Floats, sizes: Floats, grid: Floats) -> Floats:
    """What turns the bins' sums into the least-squares spline on the grid. More rows get more knots."""
    count = min(sizes.size - 1, max(3, round(1.7 * math.log10(sizes.sum()) + 0.3)))
    knots = np.quantile((centres - grid[0]) / np.ptp(grid), np.linspace(0.03, 0.97, count))

    def basis(values: Floats) -> Floats:
        unit = (values - grid[0]) / np.ptp(grid)
        cubes = np.maximum(unit[:, None] - knots, 0) ** 3
        bends = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.column_stack([np.ones(unit.size), unit, bends[:, :-1] - bends[:, -1:]])

    root = np.sqrt(sizes)
    return basis(grid) @ np.linalg.pinv(root[:, None] * basis(centres), 1e-12) / root


def _critical_value(length: float) -> float:
    """By Hotelling's tube formula, for a curve whose standardized weights trace a path of this length."""
    heights = np.linspace(6, 1.5, 451)
    return float(np.interp(MISS, length / math.pi * np.exp(-(heights**2) / 2) + 2 * special.ndtr(-heights), heights))
