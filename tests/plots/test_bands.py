import numpy as np
import pytest
from scipy import stats

from lackfit.frames import as_factor
from lackfit.plots.bands import design_effect, order_band, total_limits, variance_of_sums
from lackfit.plots.smoother import smooth


@pytest.mark.parametrize("count", [5, 40, 600])
def test_the_qq_band_holds_all_points_of_19_normal_samples_in_20(count):
    low, high = order_band(np.arange(1, count + 1) / (count + 1), count)
    samples = np.sort(np.random.default_rng(0).standard_normal((6000, count)))
    assert ((samples < low) | (samples > high)).any(axis=1).mean() == pytest.approx(0.05, abs=0.01)


def test_limits_of_totals_are_the_binomial_and_poisson_quantiles():
    trials, share = np.array([14.0, 50, 1000, 30]), np.array([0.05, 0.5, 0.002, 0.97])
    low, high = total_limits(trials * share, trials * share * (1 - share), trials, 0.002)
    np.testing.assert_allclose(low, stats.binom.ppf(0.002, trials, share), atol=1e-6)
    np.testing.assert_allclose(high, stats.binom.isf(0.002, trials, share), atol=1e-6)
    mean = np.array([0.5, 4, 30, 5000])
    low, high = total_limits(mean, mean, None, 0.002)
    np.testing.assert_allclose(low, stats.poisson.ppf(0.002, mean))
    assert np.all(stats.poisson.sf(high, mean) <= 0.002)


def test_the_variance_of_a_sum_allows_for_clusters():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(2000), 10)
    scores = np.sqrt(0.3) * rng.standard_normal(2000)[groups] + np.sqrt(0.7) * rng.standard_normal(20_000)
    assert design_effect(scores, [as_factor(groups)]) == pytest.approx(1 + 9 * 0.3, rel=0.06)
    halves = variance_of_sums(np.ones(20_000), scores, np.arange(20_000) % 2, [as_factor(groups)])
    np.testing.assert_allclose(halves, 10_000 * (1 + 4 * 0.3), rtol=0.06)


def test_the_smoother_is_exact_for_a_line_and_close_to_a_curve():
    x = np.random.default_rng(0).uniform(-2, 2, 50_000)
    line, wave = smooth(x, 3 * x + 1, []), smooth(x, np.sin(2 * x), [])
    np.testing.assert_allclose(line.y, 3 * line.x + 1, atol=1e-8)
    np.testing.assert_allclose(wave.y, np.sin(2 * wave.x), atol=0.12)


def test_the_smoothers_band_holds_its_rate_on_clustered_rows_only_if_it_knows_the_clusters():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(60), 8)
    left = np.zeros(3)
    for _ in range(300):
        x, noise = rng.standard_normal(60)[groups], rng.standard_normal(480)
        clustered = noise + rng.standard_normal(60)[groups]
        curves = smooth(x, noise, []), smooth(x, clustered, [as_factor(groups)]), smooth(x, clustered, [])
        left += [np.any(np.abs(curve.y) > curve.reach) for curve in curves]
    independent, allowed_for, ignored = left / 300
    assert 0.02 < independent < 0.08 and allowed_for < 0.09 and ignored > 0.5
