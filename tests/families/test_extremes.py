"""Families where their formulas would overflow or cancel."""

import numpy as np
import pytest
from families import truth
from numpy.testing import assert_allclose
from scipy import special, stats

from lackfit.targets.ranks import quantile_residuals

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("family", "mean", "others"),
    [
        ("poisson", 4e9, {}),
        ("poisson", 4e12, {}),
        ("binomial", 0.3, {"size": 8e9}),
        ("binomial", 0.3, {"size": 8e12}),
        ("nbinom2", 4e9, {"dispersion": 1e7}),
        ("nbinom1", 4e9, {"dispersion": 30}),
        ("betabinomial", 0.3, {"size": 8e9, "dispersion": 1e7}),
        ("betabinomial", 0.3, {"size": 1e8, "dispersion": 1e10}),
        ("gamma", 4e9, {"dispersion": 1e-9}),
        ("tweedie", 4e9, {"dispersion": 1e-2}),
    ],
)
def test_huge_counts_are_normal(family, mean, others):
    scores = np.array([-3, -0.05, 0.002, 0.7, 4])
    rows = truth.rows_of(family, np.full(5, special.logit(mean) if "size" in others else np.log(mean)), **others)
    y = np.rint(rows.mean + scores * np.sqrt(rows.variance))
    assert_allclose(quantile_residuals(rows, y, 0), scores, rtol=2e-3, atol=1e-3)
    assert_allclose(np.sqrt(rows.deviance(y)), np.abs(scores), rtol=2e-3, atol=1e-3)
    assert_allclose(rows.log_density(y), stats.norm.logpdf(y, rows.mean, np.sqrt(rows.variance)), atol=0.03)


@pytest.mark.parametrize(("mean", "phi"), [(0.3, 5), (0.02, 0.5), (0.9, 300), (0.5, 1e6), (0.999, 40)])
def test_betabinomial_tails_with_many_trials(mean, phi):
    size, y = 30_000, np.array([0, 3, 2_500, 9_000, 14_700, 15_300, 26_000, 29_990, 30_000])
    masses = truth.law("betabinomial", mean, size, phi).pmf(np.arange(size + 1))
    tails = truth.rows_of("betabinomial", np.full(9, special.logit(mean)), size=size, dispersion=phi).tails(y * 1.0)
    assert_allclose(np.exp(tails.below), [masses[:k].sum() for k in y], rtol=1e-5, atol=1e-200)
    assert_allclose(np.exp(tails.above), [masses[k + 1 :].sum() for k in y], rtol=1e-5, atol=1e-200)


@pytest.mark.parametrize(("family", "dispersion"), [("nbinom2", 1e14), ("nbinom1", 1e-14)])
def test_the_negative_binomial_reaches_the_poisson(family, dispersion):
    y = np.array([0.0, 2, 9, 40])
    rows = truth.rows_of(family, np.full(4, np.log(6)), dispersion=dispersion)
    assert_allclose(rows.log_density(y), stats.poisson.logpmf(y, 6), atol=1e-9)
    assert_allclose(np.exp(rows.tails(y).above), stats.poisson.sf(y, 6), rtol=1e-5)


@pytest.mark.parametrize("family", ["truncated_poisson", "truncated_nbinom2"])
def test_a_truncated_count_with_a_vanishing_mean_is_one(family):
    rows = truth.rows_of(family, [-12, -25, -40, -200], dispersion=2)
    excess = np.exp(rows.eta) * (0.5 if family == "truncated_poisson" else 0.75)
    assert_allclose(rows.mean, 1 + excess, rtol=1e-9)
    assert_allclose(rows.variance, excess, rtol=1e-4)
    assert_allclose(rows.slope, excess, rtol=1e-4)
    assert_allclose(rows.log_density(2.0), np.log(excess), rtol=1e-5)
    assert (rows.draw(np.random.default_rng(0)) == 1).all()


def test_the_truncated_negative_binomial_reaches_the_logarithmic_series():
    y, law = np.array([1.0, 2, 5, 400]), stats.logser(0.99)
    rows = truth.rows_of("truncated_nbinom2", np.full(4, np.log(99e-13)), dispersion=1e-13)
    assert_allclose(rows.mean, law.mean())
    assert_allclose(np.exp(rows.tails(y)), [law.cdf(y - 1), law.pmf(y), law.sf(y)], rtol=1e-7)


@pytest.mark.parametrize("power", [1.02, 1.5, 1.95])
def test_tweedie_tails_keep_their_digits_far_out(power):
    y = np.array([1e-6, 0.01, 0.9, 1.1, 8, 40])
    law, tails = truth.Tweedie(1.0, 0.4, power), truth.rows_of("tweedie", np.zeros(6), None, 1, 0.4, power).tails(y)
    assert_allclose(np.exp(tails.below), law.cdf(y), rtol=1e-10)
    assert_allclose(tails.above, special.logsumexp(law.weights + law.sums.logsf(y[:, None]), axis=1), atol=1e-9)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_binary_links_are_exact_in_both_tails(link):
    eta = np.array([-300.0, -35, -8, 5, 35])
    laws = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l, "cauchit": stats.cauchy}
    rows = truth.rows_of("binomial", eta, link)
    assert_allclose(rows.log_density(1.0), laws[link].logcdf(eta), rtol=1e-9, atol=1e-15)
    assert_allclose(rows.log_density(0.0), laws[link].logsf(eta), rtol=1e-9, atol=1e-15)


def test_far_below_a_huge_tweedie_mean_lies_little_but_the_atom_at_zero():
    eta, phi, power = np.array([30.0, 40.0, 50.0]), 2.0, 1.4
    rows = truth.rows_of("tweedie", eta, "log", dispersion=phi, power=power)
    assert_allclose(rows.tails(np.full(3, 7.5)).below, -np.exp((2 - power) * eta) / (phi * (2 - power)), rtol=1e-6)
