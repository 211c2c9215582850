"""Simulation, refits, prediction, the table and pickling."""

import pickle

import numpy as np
import pandas as pd
import pytest
from model.samples import WHOLE_FAMILIES, fit_to, sample
from numpy.testing import assert_allclose

import lackfit as lf

pytestmark = pytest.mark.filterwarnings("error")
TARGETS = ("conditional", "marginal", "sampled")


@pytest.fixture(scope="module")
def data():
    return sample("nbinom2", 160, zeros=0.25)


@pytest.fixture(scope="module")
def fit(data):
    return fit_to(data, "nbinom2", "x + f + (x | g) + (1 | h)", zero_inflation="~ x", dispersion="~ x")


@pytest.mark.parametrize("target", TARGETS)
def test_simulations_follow_the_target(fit, target):
    draws = fit.simulate(2_000, target, seed=3)
    errors = (draws.mean(axis=1) - fit.fitted(target, seed=3)) / draws.sem(axis=1)
    assert np.abs(errors).max() < 4.5
    assert_allclose((draws == 0).mean(axis=1), fit.zero_probability(target, seed=3), atol=0.05)
    assert draws.iloc[:, :2].equals(fit.simulate(2, target, seed=3))


def test_simulated_rows_share_their_clusters_effects():
    data = sample("gaussian", 48, sd=1.5)
    fit = fit_to(data, "gaussian", "x + (x | g) + (1 | h)", weights="w")
    z = np.column_stack([np.ones(48), data["x"]])
    same_g, same_h = (np.equal.outer(*[data[name].to_numpy()] * 2) for name in "gh")
    expected = same_g * (z @ fit.random_cov["g"].to_numpy() @ z.T) + same_h * fit.random_cov["h"].iloc[0, 0]
    expected += np.diag(fit.family_parameters["phi"] / data["w"])
    sds = np.sqrt(expected.diagonal())
    assert_allclose((np.cov(fit.simulate(4_000)) - expected) / np.outer(sds, sds), 0, atol=0.09)


@pytest.mark.filterwarnings("ignore::lackfit.LackfitWarning")
@pytest.mark.parametrize("random", ["", " + (1 | g)", " + (x | g) + (1 | h)"])
@pytest.mark.parametrize("family", WHOLE_FAMILIES)
def test_a_refit_is_a_fresh_fit(family, random):
    data = sample(family)
    fit = fit_to(data, family, "x" + random)
    for _, y in fit.simulate(3).items():
        refit, fresh = fit.refit(y), fit_to(data.assign(y=y), family, "x" + random)
        assert refit.loglik == pytest.approx(fresh.loglik, abs=1e-4)
        assert_allclose(refit.coef, fresh.coef, atol=2e-3)
        assert_allclose(refit.se, fresh.se, rtol=5e-3)


@pytest.mark.parametrize("target", TARGETS)
def test_predicting_the_fitted_rows(fit, data, target):
    assert_allclose(fit.predict(data, target, seed=2), fit.fitted(target, seed=2))
    assert_allclose(fit.predict(data, target, "link"), fit.predict(None, target, "link"))


def test_an_unseen_cluster_is_averaged_over(data):
    fit = fit_to(data, "poisson", "x + (1 | g) + (1 | h)")
    new = pd.DataFrame({"x": [1, 1, 1, np.nan], "g": [2, 99, 99, 2], "h": [1, 1, 99, 1]}, index=list("abcd"))
    g, h = (fit.random_effects[name]["Intercept"] for name in "gh")
    half_g, half_h = (fit.random_cov[name].iloc[0, 0] / 2 for name in "gh")
    expected = np.exp(fit.coef.sum() + np.array([g[2] + h[1], half_g + h[1], half_g + half_h, np.nan]))
    assert_allclose(fit.predict(new), expected)
    assert fit.predict(new).index.equals(new.index) and fit.predict(new[:0]).empty


@pytest.mark.parametrize("target", TARGETS)
def test_the_table_holds_what_the_methods_give(fit, data, target):
    table = fit.table(target, seed=4)
    assert table[["x", "f", "g", "h", "y"]].equals(data[["x", "f", "g", "h", "y"]])
    for kind in ("response", "pearson", "quantile", "simulated"):
        residuals = fit.residuals(kind, target, seed=4)
        assert_allclose(table[f"{kind}_{target}"], residuals)
        assert kind in residuals.name and target in residuals.name
    assert (f"deviance_{target}" in table) == (target != "marginal")
    assert list(table["extreme"]) == list(fit.residuals().abs() > 3)


def test_a_pickled_fit_gives_the_same_results(fit, data):
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.table("sampled").equals(fit.table("sampled")) and copy.summary() == fit.summary()
    assert copy.predict(data).equals(fit.predict(data))
    assert copy.refit(data["y"]).loglik == pytest.approx(fit.loglik)


def test_a_fit_does_not_change_with_its_inputs_or_outputs():
    columns = {name: values.to_numpy(copy=True) for name, values in sample("gaussian").items()}
    frame, weights = pd.DataFrame(columns), columns["w"].astype(float)
    fits = [lf.fit("y ~ x + (x | g)", given, family="gaussian", weights=weights) for given in (columns, frame)]
    expected = lf.fit("y ~ x + (x | g)", frame.copy(), family="gaussian", weights=weights.copy()).table()
    columns["x"][:] = columns["y"][:] = weights[:] = frame.loc[:, ["x", "y"]] = 0
    for fit in fits:
        fitted = fit.fitted()
        fitted[:] = 0
        assert fit.table().equals(expected)


def test_renaming_a_result_leaves_the_fit_alone(fit):
    for result in (fit.fitted(), fit.table(), fit.simulate(1)):
        result.index.name = "renamed"
    assert fit.residuals().index.name is None


def test_refit_takes_a_polars_table_of_one_column(fit, data):
    polars = pytest.importorskip("polars")
    assert fit.refit(polars.DataFrame({"y": data["y"].to_numpy()})).loglik == pytest.approx(fit.loglik)


def test_numpy_booleans_standardize(fit):
    pd.testing.assert_series_equal(fit.residuals(standardized=np.True_), fit.residuals(standardized=True))


def test_the_profile_of_a_reml_fit_says_which_likelihood_it_is():
    fit, plain = (fit_to(sample("gaussian"), "gaussian", "x + (1 | g)", reml=reml) for reml in (True, False))
    profile = fit.profile("x", plain.coef["x"])
    assert profile.iloc[0] == pytest.approx(plain.loglik)
    assert "not REML" in profile.name


def test_the_summary_sets_no_cbind_equal_to_one():
    data = {"y": [0, 1, 1, 0, 1], "n": [1] * 5}
    assert "the event is y = 1" in lf.fit("y ~ 1", data, family="binomial").summary()
    assert "the event" not in lf.fit("cbind(y, n - y) ~ 1", data, family="binomial").summary()


def test_leverage_of_a_glmm_is_that_of_the_dense_penalized_fit():
    data = sample("binomial")
    fit = fit_to(data, "binomial", "x + (x | g) + (1 | h)")
    fixed, risk = np.column_stack([np.ones(len(data)), data["x"]]), fit.predict().to_numpy()
    weights, covariance = 9 * risk * (1 - risk), np.zeros((len(data), len(data)))
    for name, effects in (("g", fixed), ("h", fixed[:, :1])):
        together = np.equal.outer(data[name].to_numpy(), data[name].to_numpy())
        covariance += together * (effects @ fit.random_cov[name].to_numpy() @ effects.T)
    # Working residuals are W⁻¹P times the working response, with P the projection of generalized least squares.
    precision = np.linalg.inv(covariance + np.diag(1 / weights))
    absorbed = precision @ fixed @ np.linalg.solve(fixed.T @ precision @ fixed, fixed.T @ precision)
    hat = 1 - (precision - absorbed).diagonal() / weights
    assert_allclose(fit.leverage(), hat, atol=1e-9)
    assert_allclose(fit.cooks_distance(), (data["y"] - 9 * risk) ** 2 / weights * hat / (1 - hat) ** 2 / hat.sum())
