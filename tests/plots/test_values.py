"""What is drawn, against R's values, the published examples and brute force."""

import numpy as np
import pytest
from plots.drawn import artist, key, point_labels, points
from scipy import stats

import lackfit as lf
from lackfit.frames import as_factor
from lackfit.model.clusters import conditional_sd
from lackfit.plots.neighbours import lag_correlations
from lackfit.plots.rootogram import frequencies
from lackfit.plots.view import View

HERDS = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"


@pytest.fixture(scope="module")
def icu():
    return lf.fit("died ~ age + uncons", lf.datasets.load("icu"), family="binomial")


@pytest.fixture(scope="module")
def sleep():
    return lf.fit("Reaction ~ Days + (Days | Subject)", lf.datasets.load("sleepstudy"), family="gaussian")


def test_the_classic_pair_shows_rs_values(icu):
    classic = {"residual": "pearson", "standardized": True}
    (ax,) = icu.plot("fitted", scale="link", **classic).axes
    chance = np.array([0.062531, 0.139626, 0.211107, 0.123757])
    wanted = np.column_stack([np.log(chance / (1 - chance)), [-0.26018, -0.40404, -0.52027, -0.37705]])
    np.testing.assert_allclose(points(ax.collections[0])[:4], wanted, atol=1e-5)
    assert ax.get_xlabel() == "Linear predictor (logit scale)"
    x, y = points(icu.plot("qq", **classic).axes[0].collections[0]).T
    np.testing.assert_allclose(x, stats.norm.ppf((np.arange(200) + 0.5) / 200))
    np.testing.assert_allclose(y, np.sort(icu.residuals("pearson", standardized=True)))


@pytest.mark.parametrize("options", [{}, {"residual": "pearson", "standardized": True}, {"residual": "deviance"}])
def test_the_extreme_patterns_are_labelled_as_resting_on_one_trial(icu, options):
    grouped = icu.grouped()
    table = grouped.table()
    rows = [table.index[(table.age == age) & (table.uncons == "Yes")][0] for age in (89, 59)]
    assert point_labels(grouped.plot("fitted", **options).axes[0])[:2] == [f"row {row} (one trial)" for row in rows]


def test_single_trials_are_pooled_by_pattern_where_patterns_repeat(icu):
    (ax,) = icu.plot().axes
    table = icu.grouped().table()
    weak = points(artist(ax, "One trial"))
    np.testing.assert_allclose(np.sort(weak[:, 1]), np.sort(table.pearson_conditional[table.single_trial]), atol=1e-6)
    assert len(points(ax.collections[0])) + len(weak) == 76
    assert point_labels(ax) == [
        "age 89, uncons Yes (one trial)",
        "age 59, uncons Yes (one trial)",
        "age 75, uncons No (3 of 6)",
    ]


def test_single_trials_are_binned_where_patterns_do_not_repeat():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    fit = lf.fit("y ~ x", {"x": x, "y": rng.random(400) < 1 / (1 + np.exp(-x))}, family="binomial")
    table = fit.table().sort_values("fitted_conditional")
    fitted, residual, observed = table[["fitted_conditional", "response_conditional", "observed"]].to_numpy().T
    binned, calibration = (points(artist(fit.plot(kind).axes[0], "Bin of")) for kind in ("fitted", "calibration"))
    np.testing.assert_allclose(binned.T, np.reshape([fitted, residual], (2, 20, 20)).mean(axis=2), atol=1e-12)
    np.testing.assert_allclose(calibration.T, np.reshape([fitted, observed], (2, 10, 40)).mean(axis=2), atol=1e-12)


def test_a_mixed_model_is_plotted_against_its_fixed_part(sleep):
    x = points(sleep.plot().axes[0].collections[0])[:, 0]
    np.testing.assert_allclose(x, 251.4051 + 10.46729 * lf.datasets.load("sleepstudy").Days, rtol=1e-6)


def test_cooks_contours_pass_through_that_distance(icu):
    (ax,) = icu.plot("leverage").axes
    hat, residual = artist(ax, "Cook's distance").get_data()
    np.testing.assert_allclose(residual**2 * hat / (3 * (1 - hat)), 0.2)
    assert point_labels(ax)[-3:] == ["row 150", "row 17", "row 164"]  # R's cooks.distance: 0.220, 0.165 and 0.108


@pytest.mark.parametrize("rows", [300, 20_000])
def test_the_rootogram_expects_the_sum_of_each_rows_own_chances(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    fit = lf.fit("y ~ x", {"x": x, "y": (y := rng.poisson(np.exp(x / 2)))}, family="poisson")
    edges, observed, expected, _ = frequencies(View(fit))
    np.testing.assert_array_equal(observed, np.bincount(np.minimum(y, edges.size)))
    chances = stats.poisson.pmf(edges[:, None], fit.fitted().to_numpy()).sum(axis=1)
    exact = np.append(chances, rows - chances.sum())
    assert np.all(np.abs(expected - exact) < (1e-8 if rows == 300 else 0.4 * np.sqrt(exact)))


def test_the_rootogram_knows_trials_hurdles_weights_and_continuous_values():
    herds = lf.datasets.load("cbpp")
    fit = lf.fit(HERDS, herds, family="binomial")
    edges, _, expected, _ = frequencies(View(fit, chosen_target="conditional"))
    chances = stats.binom.pmf(edges[:, None], herds["size"].to_numpy(), fit.predict().to_numpy())
    np.testing.assert_allclose(expected[:-1], chances.sum(axis=1))

    hurdle = lf.fit("count ~ mined", lf.datasets.load("salamanders"), family="truncated_poisson", zero_inflation="~ 1")
    _, observed, expected, _ = frequencies(View(hurdle))
    assert expected[0] == pytest.approx(observed[0], rel=1e-5) and expected.sum() == pytest.approx(644)

    tallied = lf.fit("y ~ 1", {"y": [0, 1, 2, 3], "n": [10, 20, 6, 4]}, family="poisson", weights="n")
    _, observed, expected, _ = frequencies(View(tallied))
    assert list(observed) == [10, 20, 6, 4] and expected[1] == pytest.approx(40 * stats.poisson.pmf(1, 1.1))

    y = np.random.default_rng(0).normal(size=200)
    edges, _, expected, _ = frequencies(View(lf.fit("y ~ 1", {"y": y}, family="gaussian")))
    np.testing.assert_allclose(np.cumsum(expected)[:-1], 200 * stats.norm.cdf(edges, y.mean(), y.std()), rtol=1e-5)


def test_intervals_of_random_effects_are_lme4s(sleep):
    np.testing.assert_allclose(conditional_sd(sleep.solution, 0), [[12.070857, 2.304839]] * 18, rtol=1e-4)
    herds = lf.fit(HERDS, lf.datasets.load("cbpp"), family="binomial", quadrature=1)
    np.testing.assert_allclose(conditional_sd(herds.solution, 0)[:3, 0], [0.348224, 0.365496, 0.297288], rtol=2e-3)
    (ax,) = sleep.plot("random_effects", name="Days").axes
    drawn = dict(
        zip((tick.get_text() for tick in ax.get_yticklabels()), artist(ax, "Estimate").get_xdata(), strict=True)
    )
    assert drawn == {str(subject): slope for subject, slope in sleep.random_effects["Subject"].Days.items()}


def test_the_profile_shows_rs_interval(icu):
    assert "95% interval: 2.22 to 5.49" in key(icu.plot("profile", name="uncons[T.Yes]").axes[0])
    coins = lf.fit("y ~ 1", {"y": [1, 0, 1, 1, 0]}, family="binomial")
    logit, height = artist(coins.plot("profile").axes[0], "Profile").get_data()
    np.testing.assert_allclose(height, 3 * logit - 5 * np.log1p(np.exp(logit)))


def test_lag_correlations_are_those_of_the_series_in_any_order_of_rows():
    rng, noise = np.random.default_rng(0), np.zeros((400, 20))
    noise[:, 0] = rng.normal(size=400)
    for step in range(1, 20):
        noise[:, step] = 0.6 * noise[:, step - 1] + 0.8 * rng.normal(size=400)
    order = rng.permutation(8000)
    view = View(lf.fit("y ~ 1", {"y": noise.ravel()[order]}, family="gaussian"))
    correlation, pairs = lag_correlations(view, order % 20.0, as_factor(order // 20))
    np.testing.assert_allclose(correlation[:3], [0.6, 0.36, 0.216], atol=0.04)
    assert list(pairs[:3]) == [400 * 19, 400 * 18, 400 * 17]


@pytest.mark.parametrize("kind", ["fitted", "binned", "calibration", "qq"])
def test_clustered_rows_of_a_right_model_seldom_leave_the_marginal_band(kind):
    site, left = np.arange(600) % 30, 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=30)[site]
        y = x + rng.normal(size=30)[site] + 0.5 * rng.normal(size=600)
        fit = lf.fit("y ~ x + (1 | site)", {"x": x, "y": y, "site": site}, family="gaussian")
        left += "Outside" in key(fit.plot(kind, target="marginal").axes[0])
    assert left <= 2


@pytest.mark.parametrize("kind", ["fitted", "predictor", "binned", "calibration", "qq", "rootogram"])
def test_a_missing_curve_leaves_the_band(kind):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 1000)
    fit = lf.fit("y ~ x", {"x": x, "y": rng.poisson(np.exp(0.3 * x + 0.6 * x**2))}, family="poisson")
    assert "Outside" in key(fit.plot(kind).axes[0])
