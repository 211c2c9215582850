import numpy as np
import pytest

from lackfit.ordering import equal_bins, greatest


@pytest.mark.parametrize(
    "values", [np.arange(1000.0), np.repeat([0.0, 1, 5], [900, 60, 40]), np.r_[np.zeros(800), 1:201]]
)
def test_bins_are_ordered_and_never_empty(values):
    codes = equal_bins(values, 32)
    assert np.all(np.diff(codes) >= 0)
    assert np.bincount(codes).min() > 0
    assert 3 <= codes.max() + 1 <= 32
    assert np.array_equal(codes, equal_bins(1.7e9 + 3600 * values, 32))


def test_bins_are_even_and_never_part_ties():
    rng = np.random.default_rng(0)
    assert set(np.bincount(equal_bins(rng.random(1000), 10))) == {100}
    tied = np.where(rng.random(1000) < 0.5, 0.3, rng.random(1000).round(2))
    bins = equal_bins(tied, 10)
    assert all(np.ptp(bins[tied == value]) == 0 for value in np.unique(tied))


@pytest.mark.parametrize(("rows", "period"), [(60_000, 2), (120_000, 3), (240_000, 10)])
def test_every_value_of_a_long_repeating_design_has_its_bin(rows, period):
    visit = np.arange(rows) % period
    assert np.array_equal(equal_bins(visit.astype(float), 32), visit)


def test_the_greatest_are_finite_and_in_order():
    assert greatest(np.array([1, np.nan, 5, np.inf, 3, 2])).tolist() == [2, 4, 5]
