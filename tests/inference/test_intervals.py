"""Reference values are from lme4 2.0-6, glmmTMB and R's glm."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import lackfit as lf
from lackfit.inference import bootstrap

load = lf.datasets.load
CUTOFF = stats.chi2.ppf(0.95, 1) / 2


@pytest.fixture(scope="module")
def sleep():
    return lf.fit("Reaction ~ Days + (Days | Subject)", load("sleepstudy"), family="gaussian")


def test_profile_intervals_of_a_linear_mixed_model_match_lme4(sleep):
    expected = {
        "Intercept": (237.6806955, 265.1295147),
        "Days": (7.3586533, 13.5759188),
        "sd(Intercept | Subject)": (14.3813850, 37.7158318),
        "sd(Days | Subject)": (3.8011641, 8.7533831),
        "cor(Intercept, Days | Subject)": (-0.4815008, 0.6849863),
        "sd(Residual)": (22.8982669, 28.8579965),
    }
    found = sleep.confint(method="profile", parameters="all")
    assert_allclose(found.loc[list(expected)], list(expected.values()), rtol=1e-4)
    assert_allclose(found.loc["phi"], found.loc["sd(Residual)"] ** 2, rtol=1e-5)


def test_profile_intervals_of_a_binomial_mixed_model_match_lme4():
    fit = lf.fit("cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)", load("cbpp"), family="binomial")
    expected = [
        (-1.90119, -0.94777),
        (-1.61685, -0.40771),
        (-1.80109, -0.51149),
        (-2.50084, -0.80069),
        (0.34607, 1.09989),
    ]
    assert_allclose(fit.confint(method="profile", parameters="all"), expected, atol=2e-4)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("wald", [(0.3180035, 0.8656540), (0.5073966, 0.8048542)]),
        ("profile", [(0.3020003, 0.8566293), (0.5085389, 0.8071525)]),
    ],
)
def test_sd_and_theta_match_glmmtmb(method, expected):
    fit = lf.fit("count ~ mined + (1 | site)", load("salamanders"), family="nbinom2")
    assert_allclose(fit.confint(method=method, parameters=["sd(Intercept | site)", "theta"]), expected, rtol=1e-4)


def test_quasi_and_gamma_profiles_match_r_at_the_same_cutoff():
    """R cuts the scaled deviance at a normal quantile, and we at a t quantile."""
    for fit, expected in [
        (
            lf.fit("Days ~ Eth + Sex", load("quine"), family="quasipoisson"),
            [(2.7197645, 3.2166069), (-0.8759837, -0.2442067), (-0.1405782, 0.4757941)],
        ),
        (
            lf.fit("Reaction ~ Days", load("sleepstudy"), family="gamma", link="log"),
            [(5.49449144, 5.57818444), (0.02718586, 0.04285534)],
        ),
    ]:
        level = 2 * stats.t.cdf(stats.norm.ppf(0.975), fit.df_resid) - 1
        assert_allclose(fit.confint(level, "profile"), expected, atol=2e-5)


def test_profile_of_a_linear_model_gives_the_exact_t_interval():
    fit = lf.fit("Reaction ~ Days", load("sleepstudy").head(7), family="gaussian")
    assert_allclose(fit.confint(0.9, "profile"), fit.confint(0.9), rtol=1e-5)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ treated"])
def test_separation_leaves_one_finite_end(formula):
    data = pd.DataFrame({"x": np.arange(13.0), "treated": [0.0] * 8 + [1.0] * 5})
    data["y"] = data.x > 5
    with pytest.warns(lf.LackfitWarning, match="Separation"):
        fit = lf.fit(formula, data, family="binomial")
    name = fit.coef.index[1]
    lower, upper = fit.confint(method="profile").loc[name]
    signs = 2 * data.y - 1
    best = optimize.minimize_scalar(lambda a: -special.log_expit(signs * (a + lower * data[name])).sum())
    assert upper == np.inf
    assert fit.loglik + best.fun == pytest.approx(CUTOFF, abs=1e-4)
    assert fit.confint(method="bootstrap", replicates=39).loc[name].isna().all()


def _linear_loglik(data, sds, correlation, sigma):
    z = np.column_stack([np.ones(len(data)), data.x])
    covariance = np.outer(sds, sds) * np.array([[1, correlation], [correlation, 1]])
    v = (z @ covariance @ z.T) * np.equal.outer(data.g.to_numpy(), data.g.to_numpy()) + sigma**2 * np.eye(len(data))
    root = np.linalg.cholesky(v)
    x, y = np.linalg.solve(root, z), np.linalg.solve(root, data.y)
    return -np.linalg.lstsq(x, y)[1][0] / 2 - np.log(root.diagonal()).sum() - len(data) / 2 * np.log(2 * np.pi)


@pytest.mark.parametrize("seed", range(4))
def test_profiles_near_a_singular_fit_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"g": np.arange(40) % 8, "x": rng.normal(1, 1, 40)})
    data["y"] = rng.normal(size=40) + seed / 3 * rng.normal(size=8)[data.g]
    fit = lf.fit("y ~ x + (x | g)", data, family="gaussian", reml=False)
    cases = {
        "sd(Intercept | g)": (0, [0, 1.5]),
        "sd(x | g)": (1, [0, 0.6]),
        "cor(Intercept, x | g)": (2, [-1, -0.5, 0.7]),
    }
    for name, (position, values) in cases.items():
        for value, found in fit.profile(name, values).items():

            def loss(free, position=position, value=value):
                full = np.array([free[0], free[1], free[2], free[3]])
                full[position] = value
                return -_linear_loglik(data, full[:2], *full[2:])

            bounds = [(0, 5), (0, 5), (-1, 1), (0.3, 3)]
            starts = ([0.5, 0.3, -0.8, 1], [0.5, 0.3, 0.8, 1], [0.5, 0.01, 0, 1], [0.01, 0.5, 0, 1])
            best = min(optimize.minimize(loss, start, bounds=bounds).fun for start in starts)
            assert found == pytest.approx(-best, abs=5e-3), (name, value)


def test_estimates_at_a_limit_have_intervals_that_reach_it():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"g": np.arange(200) % 20, "y": rng.binomial(8, 0.3, 200)})
    fit = lf.fit("y ~ 1 + (1 | g)", data, family="nbinom2", zero_inflation="~ 1")
    names = ["sd(Intercept | g)", "theta", "zero_inflation: Intercept"]
    assert fit.confint(parameters=names).isna().all(axis=None)
    for method in ("bootstrap", "profile"):
        (sd_low, sd), (theta, theta_high), (zero_low, zero) = fit.confint(
            method=method, parameters=names, replicates=39
        ).to_numpy()
        assert (sd_low, theta_high, zero_low) == (0, np.inf, -np.inf)
    # The other two stay at their limits, so each profile is that of a plain distribution.
    nbinom = stats.nbinom.logpmf(data.y, theta, theta / (theta + data.y.mean())).sum()
    share = special.expit(zero)
    inflated = optimize.minimize_scalar(
        lambda mean: -np.log(share * (data.y == 0) + (1 - share) * stats.poisson.pmf(data.y, mean)).sum(), bounds=(1, 4)
    )
    assert_allclose([nbinom, -inflated.fun, fit.profile(names[0], sd).item()], fit.loglik - CUTOFF, atol=1e-3)


@pytest.mark.parametrize("name", ["Days", "sd(Days | Subject)", "cor(Intercept, Days | Subject)", "sd(Residual)"])
def test_default_profile_peaks_at_the_maximum_likelihood(sleep, name):
    profile = sleep.profile(name)
    assert profile.notna().all()
    assert -875.96967 - 0.05 < profile.max() <= -875.9696


def test_tweedie_power_has_intervals():
    fit = lf.fit("count ~ mined", load("salamanders"), family="tweedie")
    wald, profile = (fit.confint(method=method, parameters="power") for method in ("wald", "profile"))
    assert_allclose(fit.profile("power", profile.iloc[0]), fit.loglik - CUTOFF, atol=1e-3)
    assert_allclose(wald, profile, atol=0.02)


def test_bootstrap_is_the_percentiles_of_the_sampling_distribution():
    fit = lf.fit("y ~ 1", {"y": [3, 5, 2, 6, 4] * 8}, family="poisson")
    found = fit.confint(method="bootstrap", seed=3)
    assert_allclose(40 * np.exp(found.iloc[0]), stats.poisson.ppf([0.025, 0.975], 160), atol=3)
    assert found.equals(fit.confint(method="bootstrap", seed=3))
    assert (found.attrs["replicates"], found.attrs["failed"]) == (999, 0)


def test_failed_refits_are_counted(sleep, monkeypatch):
    real = bootstrap.Estimates.__call__
    monkeypatch.setattr(bootstrap.Estimates, "__call__", lambda job, k: real(job, k) if k % 10 else None)
    with pytest.warns(lf.LackfitWarning, match="5 of 50 refits"):
        assert sleep.confint(method="bootstrap", replicates=50).attrs["failed"] == 5


@pytest.mark.parametrize("method", ["wald", "profile", "bootstrap"])
def test_an_aliased_column_has_no_interval(method):
    with pytest.warns(lf.LackfitWarning, match="Aliased"):
        fit = lf.fit("Reaction ~ Days + I(2 * Days)", load("sleepstudy"), family="gaussian")
    assert fit.confint(method=method, replicates=39).lower.isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"level": 95}, "between 0 and 1"),
        ({"method": "profil"}, "Did you mean 'profile'"),
        ({"parameters": "days"}, "Did you mean 'Days'"),
        ({"method": "bootstrap", "replicates": 20}, "replicates=39"),
    ],
)
def test_bad_arguments(sleep, arguments, message):
    with pytest.raises(lf.LackfitError, match=message):
        sleep.confint(**arguments)
