"""Separation, aliasing, singular fits and edge cases."""

import numpy as np
import pandas as pd
import pytest
from model.samples import WHOLE_FAMILIES, fit_to, sample
from numpy.testing import assert_allclose
from scipy import stats

import lackfit as lf

pytestmark = pytest.mark.filterwarnings("error")
with_and_without_clusters = pytest.mark.parametrize("random", ["", " + (1 | g)"])


def topics(fit):
    return {note.topic for note in fit.notes}


@with_and_without_clusters
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_complete_separation(link, random):
    data = sample("binomial").assign(y=lambda d: d["x"] > 0.2)
    with pytest.warns(lf.LackfitWarning) as caught:
        fit = lf.fit("y ~ x" + random, data, family="binomial", link=link)
    assert "Separation: x predicts" in str(caught[0].message)
    assert fit.coef["x"] == np.inf and fit.se.isna().all()
    assert np.isfinite(fit.table()[["deviance_conditional", "working_conditional", "quantile_conditional"]]).all(
        axis=None
    )


@with_and_without_clusters
@pytest.mark.parametrize("family", [name for name in WHOLE_FAMILIES if lf.families.FAMILIES[name].has_zeros])
def test_one_level_at_the_floor(family, random):
    data = sample(family)
    data.loc[data["f"] == "c", "y"] = family.startswith("truncated") * 1.0
    with pytest.warns(lf.LackfitWarning, match=r"Separation: f predicts .* 40 rows .* f\[T.c\]"):
        fit = fit_to(data, family, "x + f" + random, quadrature=1)
    rest = fit_to(data[data["f"] != "c"], family, "x + f" + random, quadrature=1)
    assert fit.converged and fit.coef["f[T.c]"] == -np.inf
    assert_allclose(fit.coef[:3], rest.coef, atol=1e-3)
    if family != "tweedie":  # whose Pearson scale counts the separated rows' degrees of freedom
        assert_allclose(fit.se[:3], rest.se, rtol=5e-3)


@with_and_without_clusters
@pytest.mark.parametrize("family", ["poisson", "nbinom2", "truncated_nbinom2", "gamma", "beta"])
@pytest.mark.parametrize(("level", "estimated"), [("a", ["x"]), ("c", ["Intercept", "x", "f[T.b]"])])
def test_a_level_of_zeros_under_zero_inflation(family, random, level, estimated):
    data = sample(family, zeros=0.25)
    data.loc[data["f"] == level, "y"] = 0
    for zero_inflation in ("~ 1", "~ f"):
        with pytest.warns(lf.LackfitWarning, match=r"no finite estimate for .*f\[T.c\]"):
            fit = fit_to(data, family, "x + f" + random, zero_inflation=zero_inflation)
        rest = fit_to(data[data["f"] != level], family, "x + f" + random, zero_inflation=zero_inflation)
        assert list(fit.coef.index[np.isfinite(fit.coef)]) == estimated
        assert_allclose([fit.coef["x"], fit.se["x"]], [rest.coef["x"], rest.se["x"]], rtol=5e-3)


@with_and_without_clusters
def test_a_level_without_zeros_has_no_zero_inflation_estimate(random):
    data = sample("truncated_nbinom2", zeros=0.25)
    data.loc[(data["f"] == "c") & (data["y"] == 0), "y"] = 1
    fit = fit_to(data, "truncated_nbinom2", "x" + random, zero_inflation="~ f")
    estimates = fit.side_coef["zero_inflation"]["estimate"]
    assert fit.converged and fit.singular and estimates["f[T.c]"] == -np.inf and np.isfinite(estimates[:2]).all()


def test_a_saturated_table_and_a_steep_slope_are_not_separation():
    table = lf.fit("cbind(y, 1e6 - y) ~ f", {"y": [1, 500, 999_999], "f": list("abc")}, family="binomial")
    assert not table.notes and table.deviance == pytest.approx(0, abs=1e-7)
    x = np.arange(-100, 101.0)
    assert not lf.fit("y ~ x", {"x": x, "y": (x > 0) ^ (np.abs(x) == 1)}, family="binomial").notes


def test_clusters_that_never_vary_within_are_not_a_quiet_fit():
    data = sample("binomial").assign(y=lambda d: d["g"] % 2)
    for nodes in (1, "auto"):
        with pytest.warns(lf.LackfitWarning) as caught:
            fit = lf.fit("y ~ x + (1 | g)", data, family="binomial", quadrature=nodes)
        assert "every cluster of g" in str(caught[0].message) and "separation" in topics(fit)


@with_and_without_clusters
@pytest.mark.parametrize("family", ["gaussian", "binomial", "nbinom2"])
def test_aliased_columns_are_dropped_and_named(family, random):
    data = sample(family).assign(z=lambda d: 3 * d["x"] - 1e6, same=lambda d: d["f"] == "c", one=7.1)
    with pytest.warns(lf.LackfitWarning, match=r"z, same\S*, one"):
        fit = fit_to(data, family, "x + f + z + same + one" + random)
    plain = fit_to(data, family, "x + f" + random)
    assert_allclose(fit.coef.dropna(), plain.coef, atol=1e-5)
    assert_allclose([fit.aic, fit.df_resid], [plain.aic, plain.df_resid])
    with pytest.raises(lf.LackfitError, match="aliased"):
        fit.predict(data.assign(z=0))


def test_nearly_collinear_columns_keep_their_accuracy():
    data = sample("gaussian").assign(year=lambda d: 2000 + 10 * d["x"])
    raw, orthogonal = (fit_to(data, "gaussian", right) for right in ("year + I(year^2) + I(year^3)", "poly(year, 3)"))
    assert_allclose(raw.fitted(), orthogonal.fitted(), atol=1e-6)
    assert (raw.coef / raw.se).iloc[-1] == pytest.approx((orthogonal.coef / orthogonal.se).iloc[-1], rel=1e-5)


def test_a_correlation_of_one_is_singular():
    data = sample("gaussian", 8)[["x", "y"]].merge(pd.DataFrame({"g": range(9)}), how="cross")
    fit = lf.fit("I(y + g * (1 + x)) ~ x + (x | g)", data, family="gaussian")
    assert fit.converged and "perfectly correlated" in fit.notes[0].message
    assert np.linalg.matrix_rank(fit.random_cov["g"], tol=1e-9) == 1


@with_and_without_clusters
@pytest.mark.parametrize(
    ("family", "simpler", "arguments", "advice"),
    [
        ("nbinom2", "poisson", {}, "family='poisson'"),
        ("nbinom1", "poisson", {}, "family='poisson'"),
        ("betabinomial", "binomial", {}, "family='binomial'"),
        ("truncated_nbinom2", "truncated_poisson", {}, "family='truncated_poisson'"),
        ("poisson", "poisson", {"zero_inflation": "~ 1"}, "remove zero_inflation"),
    ],
)
def test_a_parameter_that_is_not_needed(family, simpler, arguments, advice, random):
    data = sample("poisson").assign(y=lambda d: 2 + d["g"] % 3 + (d["x"] > 0))
    fit, plain = fit_to(data, family, "x" + random, **arguments), fit_to(data, simpler, "x" + random)
    assert fit.converged and fit.singular and advice in " ".join(note.message for note in fit.notes)
    assert fit.loglik == pytest.approx(plain.loglik, abs=1e-4)
    assert_allclose(fit.coef, plain.coef, atol=1e-4)


def test_a_truncated_negative_binomial_that_becomes_the_log_series():
    y = stats.logser(0.9).ppf((np.arange(100) + 0.5) / 100) ** 1.3 // 1
    with pytest.warns(lf.LackfitWarning, match="theta"):
        fit = lf.fit("y ~ x", {"y": y, "x": np.arange(100) % 2}, family="truncated_nbinom2")
    assert fit.coef["Intercept"] == -np.inf and 0 < fit.se["x"] < 1
    assert fit.fitted().mean() == pytest.approx(y.mean(), rel=1e-4)


def test_effects_of_single_rows_can_take_all_the_variance():
    data = pd.DataFrame({"y": np.exp(stats.skewnorm(4).ppf(np.linspace(0.01, 0.99, 60))), "row": range(60)})
    fit = fit_to(data, "gamma", "1 + (1 | row)")
    assert fit.singular and fit.random_cov["row"].iloc[0, 0] == pytest.approx(np.log(data["y"]).var(ddof=0), rel=1e-3)


def test_tweedie_on_counts_has_no_maximum():
    with pytest.warns(lf.LackfitWarning, match="did not converge"):
        fit = fit_to(sample("poisson", sd=0), "tweedie")
    assert "poisson" in fit.notes[-1].message


def test_zeros_that_are_all_extra_leave_the_successes_separated():
    data = sample("binomial", zeros=0.25)
    data.loc[(data["f"] == "c") & (data["y"] > 0), "y"] = 9
    with pytest.warns(lf.LackfitWarning, match="Separation: f"):
        assert fit_to(data, "binomial", zero_inflation="~ 1").coef["f[T.c]"] == np.inf


def test_a_row_of_no_weight_may_leave_the_range():
    data = sample("gamma").assign(w=lambda d: 1 * (d.index > 0))
    data.loc[0, "x"] = 1e3
    fit, rest = (fit_to(rows, "gamma", link="inverse", weights="w") for rows in (data, data[1:]))
    assert_allclose([*fit.coef, *fit.se, fit.deviance], [*rest.coef, *rest.se, rest.deviance], rtol=1e-5)
    assert list(np.flatnonzero(fit.simulate()[0].isna())) == [0] and fit.table()[1:].notna().all(axis=None)


def test_one_row_a_cluster():
    data = sample("nbinom2").assign(row=np.arange(120))
    assert fit_to(data, "poisson", "x + (1 | row)").converged
    with pytest.raises(lf.LackfitError, match="row has one row a cluster"):
        fit_to(data, "gaussian", "x + (1 | row)")
    with pytest.raises(lf.LackfitError, match="row has one row a cluster"):
        lf.fit("y > 1 ~ x + (1 | row)", data, family="binomial")


def test_variances_that_cannot_be_told_apart_are_named():
    data = sample("gaussian").assign(twin=lambda d: -d["g"], pair=np.arange(120) // 2, t=np.arange(120) % 2)
    for random in ("(1 | g) + (1 | twin)", "(t | pair)", "factor(g) + (1 | g)"):
        fit = fit_to(data, "gaussian", f"x + {random}")
        assert fit.converged and fit.singular, random


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_slope_for_what_is_constant_within_clusters(family):
    data = sample(family).assign(arm=lambda d: d["g"] % 2, dose=lambda d: d["g"] % 5, year=lambda d: 2000 + d["x"])

    def is_named(random):
        return any("fit alike" in note.message for note in fit_to(data.assign(none=0), family, random).notes)

    assert all(map(is_named, ["(arm | g)", "(x + arm | g)", "(0 + factor(arm) | g)", "(1 | g) + (0 + none | h)"]))
    assert not any(map(is_named, ["(arm || g)", "(dose | g)", "(year | g)", "(year || g)", "(f | g)", "(arm | h)"]))


def test_a_beta_binomial_of_all_or_nothing():
    data = sample("binomial").assign(y=lambda d: 9 * (d["y"] > 5))
    assert "phi runs to 0" in fit_to(data, "betabinomial", "x + (1 | g)").notes[-1].message


def test_zero_trials():
    data = sample("binomial")
    data.loc[:4, ["y", "n"]] = 0
    fit, rest = fit_to(data, "binomial"), fit_to(data[5:], "binomial")
    assert_allclose([*fit.coef, fit.bic, fit.df_resid], [*rest.coef, rest.bic, rest.df_resid])
    assert (fit.table().loc[:4, ["fitted_conditional", "deviance_conditional", "leverage"]] == 0).all(axis=None)
    assert_allclose(lf.fit("y/n ~ x + f", data, family="binomial", weights="n").coef, rest.coef)


def test_a_leverage_of_one():
    data = sample("gamma").assign(own=lambda d: d.index == 0)
    table = fit_to(data, "gamma", "x + own").table()
    assert table.loc[0, "leverage"] == pytest.approx(1)
    assert list(np.flatnonzero(table["standardized_pearson_conditional"].isna() | table["cooks_distance"].isna())) == [
        0
    ]


@pytest.mark.parametrize("right", ["0", "0 + offset(x)", "0 + offset(x) + (1 | g)"])
@pytest.mark.parametrize("family", ["gaussian", "poisson", "nbinom2"])
def test_no_coefficients(family, right):
    data = sample(family)
    fit = fit_to(data, family, right)
    assert fit.converged and fit.coef.empty and "Deviance residuals" in fit.summary()
    assert_allclose(fit.predict(data, "marginal", "link"), data["x"] * ("x" in right))
    assert np.isfinite(fit.table()["quantile_conditional"]).all()
    if family == "poisson" and "g" not in right:
        assert fit.loglik == pytest.approx(stats.poisson.logpmf(data["y"], fit.fitted()).sum())


@with_and_without_clusters
@pytest.mark.parametrize("family", ["poisson", "nbinom2", "binomial", "betabinomial"])
def test_counts_in_the_billions(family, random):
    rng, data = np.random.default_rng(0), sample("poisson").assign(n=10**10)
    eta = 21 + 0.4 * data["x"] + bool(random) * rng.normal(0, 0.2, 15)[data["g"]]
    shape = 20 if family in ("nbinom2", "betabinomial") else 1e30
    mean = np.exp(eta) * rng.gamma(shape, 1 / shape, 120)
    data["y"] = rng.binomial(10**10, mean / (1e10 + mean)) if "binomial" in family else rng.poisson(mean)
    fit = fit_to(data, family, "x" + random)
    assert fit.converged and abs(fit.coef["x"] - 0.4) < 4 * fit.se["x"]
    assert 0.7 < fit.residuals("quantile").std() < 1.3 and 0.7 < fit.residuals().std() < 1.3


@with_and_without_clusters
@pytest.mark.parametrize("family", ["gaussian", "poisson", "nbinom2", "gamma", "tweedie"])
def test_a_far_outlier_stands_out(family, random):
    data = sample(family)
    data.loc[7, "y"] = 10**7
    fit = fit_to(data, family, "f" + random)
    residuals = fit.residuals("quantile")
    assert fit.converged and np.isfinite(residuals).all() and residuals.argmax() == 7


@with_and_without_clusters
def test_labels_and_gaps(random):
    data = sample("poisson").astype({"g": float}).set_axis(["same"] * 120)
    data["f"] = pd.Categorical(data["f"], ["unused", "a", "b", "c"])
    data.iloc[2, data.columns.get_loc("g" if random else "x")] = np.nan
    fit = fit_to(data, "poisson", "x + f" + random)
    assert list(fit.coef.index) == ["Intercept", "x", "f[T.b]", "f[T.c]"] and fit.nobs == 119
    for result in (fit.residuals(), fit.leverage(), fit.simulate()[0], fit.table()["observed"], fit.predict()):
        assert result.index.equals(data.index) and list(np.flatnonzero(result.isna())) == [2]


@pytest.mark.parametrize(("family", "link"), [("gamma", "inverse"), ("poisson", "sqrt"), ("binomial", "log")])
def test_bounded_links_stay_in_range(family, link):
    data = sample(family, 200, sd=0.3).assign(n=20)
    fit = fit_to(data, family, "f + (1 | g)", link=link)
    assert fit.converged and (fit.fitted() > 0).all() and (fit.simulate(50) >= 0).all(axis=None)
    assert_allclose(fit.predict(data), fit.predict())
    with pytest.raises(lf.LackfitError, match="outside the range"):
        fit_to(data, family, "x", link=link).predict({"x": [-1e3, 1e3]})


def test_an_optimum_at_the_edge_of_the_link_is_announced():
    data = {"x": np.arange(6.0), "y": [1, 2, 5, 9, 10, 10]}
    with pytest.warns(lf.LackfitWarning, match="edge of the log link's range"):
        fit = lf.fit("cbind(y, 10 - y) ~ x", data, family="binomial", link="log")
    assert not fit.converged and "NOT CONVERGED" in repr(fit) and fit.summary().startswith("WARNING")
