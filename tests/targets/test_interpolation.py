import numpy as np
import pytest
from numpy.testing import assert_allclose

from lackfit.targets.interpolation import interpolated


def found_by_series(function, points, kinds):
    values, asked = np.full((2, kinds.size), np.nan), []

    def counted(rows, moved):
        asked.append(rows.size)
        return function(moved, kinds[rows])

    with np.errstate(invalid="ignore"):
        for rows, found in interpolated(counted, points, kinds, 1e-9):
            values[:, rows] = found
    return values, sum(asked)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_a_smooth_function_is_asked_for_few_points(dimensions):
    def function(points, kinds):
        return np.array([np.sin(points[0] + kinds) * np.exp(points[1] - points[2] / 2), np.where(kinds, -np.inf, 1)])

    rng, points = np.random.default_rng(0), np.ones((3, 60_000))
    points[:dimensions], kinds = rng.random((dimensions, 60_000)), np.arange(60_000) % 2.0
    values, asked = found_by_series(function, points, kinds)
    assert_allclose(values, function(points, kinds), atol=1e-9)
    assert asked == 2 * 16**dimensions


def test_rows_near_a_kink_or_a_gap_are_left_out():
    def function(points, kinds):
        return np.array([np.abs(points[0]), np.where(points[0] > 2, np.nan, points[0])])

    points, kinds = np.random.default_rng(1).normal(size=(1, 20_000)), np.zeros(20_000)
    points[0, 0] = np.nan
    values, asked = found_by_series(function, points, kinds)
    found = ~np.isnan(values[0])
    assert_allclose(values[:, found], function(points, kinds)[:, found], atol=1e-9)
    assert 0.9 < found.mean() < 0.98
    assert asked < kinds.size / 10
