"""Under separation, no number stands where the truth is infinite or undetermined."""

import numpy as np
import pandas as pd
import pytest
from model.samples import WHOLE_FAMILIES, fit_to, sample
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import lackfit as lf

pytestmark = pytest.mark.filterwarnings("error", "ignore::lackfit.LackfitWarning")
with_and_without_clusters = pytest.mark.parametrize("random", ["", " + (1 | g)"])


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
@pytest.mark.parametrize(("factor", "origin"), [(1, 0), (86_400, 1.7e9), (-1e-9, 0)])
def test_predictions_within_the_gap_are_undetermined(link, factor, origin):
    data = {"x": origin + factor * np.array([1, 2, 3, 6, 7, 8]), "y": [0, 0, 0, 1, 1, 1]}
    fit = lf.fit("y ~ x", data, family="binomial", link=link)
    new = {"x": origin + factor * np.array([-50, 3, 3.01, 5.99, 6, np.nan])}
    assert_array_equal(fit.predict(new, scale="link"), [-np.inf, -np.inf, np.nan, np.nan, np.inf, np.nan])
    assert_array_equal(fit.predict(new), [0, 0, np.nan, np.nan, 1, np.nan])
    assert_array_equal(fit.predict(scale="link"), [-np.inf] * 3 + [np.inf] * 3)


def test_a_tie_keeps_its_estimate():
    fit = lf.fit("y ~ x", {"x": [1, 2, 5, 5, 5, 8], "y": [0, 0, 0, 1, 1, 1]}, family="binomial")
    assert_allclose(fit.predict({"x": [4.999, 5, 5.001]}), [0, 2 / 3, 1], atol=1e-5)
    assert_allclose(fit.predict(scale="link"), [-np.inf] * 2 + [np.log(2)] * 3 + [np.inf], atol=1e-4)


def limit_of(row, gains):
    zeros = np.zeros(len(gains))
    falls, rises = (optimize.linprog(s * row, -gains, zeros, bounds=(-1, 1)).fun < -1e-9 for s in (1, -1))
    return np.nan if falls and rises else np.inf if rises else -np.inf


@pytest.mark.parametrize("seed", range(4))
def test_limits_against_linear_programmes(seed):
    rng = np.random.default_rng(seed)
    x, new = rng.normal(size=(2, 40, 3))
    y = x[:, 0] + 0.3 * x[:, 1] > 0
    fit = lf.fit("y ~ a + b + c", pd.DataFrame(x, columns=list("abc")).assign(y=y), family="binomial")
    gains = np.column_stack([np.ones(40), x]) * (2 * y - 1)[:, None]
    assert_array_equal(fit.coef, [limit_of(row, gains) for row in np.eye(4)])
    predicted = fit.predict(pd.DataFrame(new, columns=list("abc")), scale="link")
    assert_array_equal(predicted, [limit_of(np.array([1, *row]), gains) for row in new])


def test_limits_where_each_level_is_separated_along_its_own_line():
    rng = np.random.default_rng(60)
    data, new = (
        pd.DataFrame({"x": rng.normal(size=count).round(1), "f": np.resize(list("abc"), count)})
        for count in (rng.integers(10, 25), 12)
    )
    data["y"] = rng.binomial(1, stats.logistic.cdf(2 * stats.zscore(data["x"], ddof=1) + 2 * (data["f"] == "c")))

    def columns(rows):
        levels = pd.get_dummies(rows["f"]).to_numpy(float)
        return np.hstack([levels, levels * rows[["x"]].to_numpy()])

    gains = columns(data) * (2 * data[["y"]].to_numpy() - 1)
    predicted = lf.fit("y ~ x * f", data, family="binomial").predict(new, scale="link")
    assert_array_equal(predicted, [limit_of(row, gains) for row in columns(new)])


def test_two_empty_levels_have_no_difference():
    data = sample("poisson").assign(y=lambda d: d["y"] * (d["f"] == "b"))
    fit = fit_to(data, "poisson")
    assert_array_equal(fit.coef[["Intercept", "f[T.b]", "f[T.c]"]], [-np.inf, np.inf, np.nan])
    assert list(fit.confint(method="profile").loc["f[T.c]"]) == [-np.inf, np.inf]


@with_and_without_clusters
@pytest.mark.parametrize("family", [name for name in WHOLE_FAMILIES if lf.families.FAMILIES[name].has_zeros])
def test_only_the_separated_level_is_infinite(family, random):
    data, floor = sample(family), family.startswith("truncated") * 1.0
    empty = data["f"] == "a"
    data.loc[empty, "y"] = floor
    fit, rest = (fit_to(rows, family, "x + f" + random, quadrature=1) for rows in (data, data[~empty]))
    for target in ("conditional", "marginal"):
        for rows in (None, data):
            link, mean = fit.predict(rows, target, "link"), fit.predict(rows, target)
            assert (link[empty] == -np.inf).all() and (mean[empty] == floor).all()
            assert_allclose(link[~empty], rest.predict(None, target, "link"), atol=2e-3)


@pytest.mark.parametrize(("zero_inflation", "mean"), [("~ f", 0), ("~ 1", np.nan)])
def test_a_level_that_never_clears_the_hurdle(zero_inflation, mean):
    data = sample("gamma", zeros=0.25).assign(y=lambda d: d["y"] * (d["f"] != "c"))
    fit = fit_to(data, "gamma", zero_inflation=zero_inflation)
    for rows in (None, data):
        assert_array_equal(fit.predict(rows, scale="link").isna(), data["f"] == "c")
        assert_array_equal(fit.predict(rows)[data["f"] == "c"], mean)


def test_the_log_series_has_a_mean_and_no_linear_predictor():
    y = stats.logser(0.9).ppf((np.arange(100) + 0.5) / 100) ** 1.3 // 1
    fit = lf.fit("y ~ x", {"y": y, "x": np.arange(100) % 2}, family="truncated_nbinom2")
    assert (fit.predict({"x": [0, 1]}, scale="link") == -np.inf).all()
    assert_allclose(fit.predict({"x": [0, 1]}), [y[::2].mean(), y[1::2].mean()], rtol=1e-4)


def test_a_variance_that_grows_for_ever():
    data = sample("binomial").assign(y=lambda d: d["g"] % 2)
    fit = lf.fit("y ~ x + (1 | g)", data, family="binomial", quadrature=1)
    assert fit.random_cov["g"].iloc[0, 0] == np.inf and "+inf" in fit.summary()
    assert fit.random_effects["g"].isna().all(axis=None) and fit.predict(scale="link").isna().all()
    assert fit.confint(parameters="all").isna().all(axis=None)


def test_variances_have_no_estimate_when_every_row_is_predicted():
    fit = fit_to(sample("binomial").assign(y=lambda d: 9 * (d["x"] > 0)), "betabinomial", "x + (1 | g)")
    assert np.isnan([fit.random_cov["g"].iloc[0, 0], fit.family_parameters["phi"]]).all() and "NA" in fit.summary()


@with_and_without_clusters
@pytest.mark.parametrize(
    ("family", "link", "values", "limit"),
    [
        ("gaussian", "log", 0.0, -np.inf),
        ("gaussian", "log", np.linspace(-1, 0.8, 40), -np.inf),
        ("gaussian", "inverse", 0.0, np.inf),
        ("poisson", "inverse", 0.0, np.inf),
    ],
)
def test_a_level_at_the_end_of_the_link(family, link, values, limit, random):
    data = sample("poisson", sd=0.2).astype({"y": float})
    data.loc[data["f"] == "c", "y"] = values
    fit = fit_to(data, family, "f" + random, link=link)
    assert fit.coef["f[T.c]"] == limit and np.isfinite(fit.coef[:2]).all() and fit.notes[0].terms == ("f",)
    assert (fit.predict(data)[data["f"] == "c"] == 0).all()
    assert fit.check(checks="separation")["separation"].status == "problem"


@pytest.mark.parametrize("noise", [1e-5, 1])
def test_a_small_gaussian_mean_is_not_separation(noise):
    data = sample("gamma")
    data.loc[data["f"] == "c", "y"] = 1e-4 + noise * np.linspace(-1, 1, 40)
    fit = fit_to(data, "gaussian", "0 + f", link="log")
    assert not fit.notes and np.isfinite(fit.coef).all()


def test_very_many_empty_levels():
    levels = np.arange(300).repeat(2)
    data = pd.DataFrame({"f": levels, "y": (levels % 2) * (1 + np.arange(600) % 3)})
    coef = lf.fit("y ~ factor(f)", data, family="poisson").coef
    assert_array_equal(coef, [-np.inf, *np.resize([np.inf, np.nan], 299)])


def test_nearly_as_many_predictors_as_rows():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(130, 110))).add_prefix("x").assign(y=[0, 1] * 65)
    fit = lf.fit("y ~ .", data, family="binomial")
    assert not np.isfinite(fit.coef).any()
    assert_array_equal(fit.predict(data), data["y"])


def test_the_term_that_separates_is_named_first():
    fit = lf.fit("y ~ f + w + x", sample("binomial").assign(y=lambda d: d["x"] > 0), family="binomial")
    assert fit.notes[0].terms[0] == "x"


def test_separation_is_found_under_an_interaction_far_from_the_origin():
    tenths = [-5, 19, 9, -4, 2, 10, -2, -1, 22, 6, -5, 3, 23, -27, -9, -17, -8]
    y = [0, 1, 1, 0, 0, 1, 0, 1, 1, 1, 0, 1, 1, 0, 0, 0, 0]
    data = {"x": 1000 + np.array(tenths) / 10, "f": np.resize(list("abc"), 17), "y": y}
    fit = lf.fit("y ~ x * f", data, family="binomial")
    assert fit.notes[0].topic == "separation" and fit.coef["x"] == np.inf
