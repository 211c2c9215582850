"""Reference values are from performance 0.18.2."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import lackfit as lf

load = lf.datasets.load
HERDS = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"
PRESENCE = "I(count > 0) ~ mined + (1 | site)"


@pytest.mark.parametrize(
    ("name", "formula", "family", "link", "expected"),
    [
        ("sleepstudy", "Reaction ~ Days + (1 | Subject)", "gaussian", None, (0.5893089, 0.2798856, 0.7042555)),
        ("sleepstudy", "Reaction ~ Days + (Days | Subject)", "gaussian", None, (0.7216603, 0.2786511, 0.7992199)),
        ("salamanders", PRESENCE, "binomial", "logit", (0.1091994, 0.2722516, 0.3517213)),
        ("salamanders", PRESENCE, "binomial", "probit", (0.1221164, 0.3011888, 0.3865251)),
        ("salamanders", PRESENCE, "binomial", "cloglog", (0.1181348, 0.3081090, 0.3898454)),
        ("cbpp", HERDS, "binomial", None, (0.1114148, 0.0882558, 0.1898376)),  # R was given a row an animal.
    ],
)
def test_shares_match_performance(name, formula, family, link, expected):
    fit = lf.fit(formula, load(name), family=family, link=link, quadrature=1)
    assert_allclose([fit.icc, fit.r2_marginal, fit.r2_conditional], expected, atol=1e-4)
    assert f"Intraclass correlation {expected[0]:.3f}" in fit.summary()


@pytest.mark.parametrize(
    ("family", "expected"), [("poisson", (1.281459, 0.3316092, 0.436309)), ("nbinom2", (1.274399, 0.275281, 1.135519))]
)
def test_counts_match_performance_but_for_the_typical_count(family, expected):
    """performance takes it from a second fit, and we take the mean count."""
    data = load("salamanders")
    shares = lf.fit("count ~ mined + (1 | site)", data, family=family, quadrature=1).variance_shares
    null = lf.fit("count ~ 1 + (1 | site)", data, family=family, quadrature=1)
    at_their_count = np.log(np.exp(shares.residual) - 1 / data["count"].mean() + 1 / null.fitted("marginal").iloc[0])
    assert_allclose([shares.fixed, shares.random, at_their_count], expected, rtol=1e-4)


@pytest.mark.parametrize("family", ["gamma", "beta", "nbinom1"])
def test_residual_variance_is_that_on_the_link_scale(family):
    rng = np.random.default_rng(0)
    g = np.arange(8000) % 40
    eta = rng.normal(0, 0.1, 40)[g]
    mean = special.expit(eta) if family == "beta" else 100 * np.exp(eta)
    y = {
        "gamma": lambda: rng.gamma(40, mean / 40),
        "beta": lambda: rng.beta(99 * mean, 99 * (1 - mean)),
        "nbinom1": lambda: rng.negative_binomial(mean, 0.5),
    }[family]()
    fit = lf.fit("y ~ (1 | g)", {"y": y, "g": g}, family=family, link=None if family == "beta" else "log")
    on_link = special.logit(y) if family == "beta" else np.log(y)
    assert fit.variance_shares.residual == pytest.approx(np.var(on_link - eta), rel=0.05)


def test_a_random_effect_for_each_row_is_residual():
    fit = lf.fit("TICKS ~ cHEIGHT + (1 | BROOD) + (1 | INDEX)", load("grouseticks"), family="poisson")
    brood, row = (fit.random_cov[name].iloc[0, 0] for name in ("BROOD", "INDEX"))
    assert fit.icc == pytest.approx(brood / (brood + row + np.log1p(1 / fit.sample.response.y.mean())))


def test_a_cluster_of_small_weights_is_still_a_cluster():
    data = load("grouseticks").assign(w=0.09)
    assert data.groupby("BROOD")["w"].sum().max() < 1
    fit = lf.fit("TICKS ~ cHEIGHT + (1 | BROOD)", data, family="poisson", weights="w")
    brood = fit.random_cov["BROOD"].iloc[0, 0]
    assert brood > 0.1
    assert fit.icc == pytest.approx(brood / (brood + np.log1p(1 / data["TICKS"].mean())))


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"zero_inflation": "~ 1"}, "extra zeros"),
        ({"family": "nbinom2", "dispersion": "~ mined"}, "dispersion formula"),
        ({"formula": PRESENCE, "family": "binomial", "link": "cauchit"}, "cauchit"),
    ],
)
def test_shares_without_meaning_are_left_out(arguments, reason):
    fit = lf.fit(data=load("salamanders"), **{"formula": "count ~ mined + (1 | site)", "family": "poisson"} | arguments)
    assert pd.isna([fit.icc, fit.r2_marginal, fit.r2_conditional]).all()
    assert reason in fit.variance_shares.reason
    assert "No intraclass correlation" in fit.summary()
