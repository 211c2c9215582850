"""Marginal quantities against a plain sum over a fine grid of random effects."""

from dataclasses import replace

import numpy as np
import pytest
from families import truth
from numpy.testing import assert_allclose
from scipy import stats

from lackfit import LackfitError
from lackfit.targets.marginal import Marginal
from lackfit.targets.ranks import quantile_residuals

pytestmark = pytest.mark.filterwarnings("error")

# Family, link, fixed predictor, SD, other parameters, responses.
CASES = [
    ("gaussian", "identity", 1.0, 2.0, {"size": 2, "dispersion": 0.5}, [-5, 1.5, 9]),
    ("binomial", "logit", -1.0, 0.01, {"size": 10}, [0, 3, 10]),
    ("binomial", "logit", -2.0, 8.0, {}, [0, 1]),
    ("binomial", "logit", -9.0, 2.0, {"size": 5_000}, [0, 1, 40, 4_000]),
    ("binomial", "probit", 0.5, 3.0, {"size": 30}, [0, 7, 30]),
    ("binomial", "cloglog", -1.0, 2.5, {"size": 30}, [0, 7, 30]),
    ("binomial", "cauchit", 0.5, 4.0, {"size": 30}, [0, 7, 30]),
    ("binomial", "log", -0.7, 0.5, {"size": 30}, [0, 12, 27, 30]),
    ("poisson", "log", 0.0, 3.0, {}, [0, 1, 30, 20_000]),
    ("poisson", "log", 11.0, 1.0, {}, [900, 60_000, 900_000]),
    ("poisson", "log", 1.0, 1.5, {"zeros": 0.25}, [0, 1, 60]),
    ("poisson", "sqrt", 1.5, 1.0, {}, [0, 1, 4, 30]),
    ("nbinom2", "log", 2.0, 2.0, {"dispersion": 0.6}, [0, 5, 3_000]),
    ("nbinom1", "log", 2.0, 1.0, {"dispersion": 3}, [0, 5, 200]),
    ("truncated_poisson", "log", -1.0, 2.0, {}, [1, 2, 50]),
    ("truncated_nbinom2", "log", 0.5, 1.5, {"dispersion": 2, "zeros": 0.25}, [0, 1, 2, 50]),
    ("gamma", "log", 1.0, 1.5, {"dispersion": 0.002}, [0.02, 3, 400]),
    ("gamma", "log", 1.0, 1.0, {"dispersion": 0.5, "zeros": 0.25}, [0, 0.02, 3, 100]),
    ("gamma", "inverse", 1.0, 0.1, {"dispersion": 0.1}, [0.3, 1, 3]),
    ("inverse_gaussian", "log", 0.0, 0.8, {"dispersion": 0.2}, [0.1, 1, 20]),
    ("beta", "logit", -1.0, 2.0, {"dispersion": 200}, [1e-4, 0.3, 0.99]),
    ("betabinomial", "logit", -1.0, 2.0, {"size": 15, "dispersion": 8}, [0, 4, 15]),
    ("tweedie", "log", 0.5, 0.5, {"dispersion": 2, "power": 1.4}, [0, 0.5, 25]),
]
every = pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]}-{case[1]}-{case[3]}")


def marginal_of(case, count):
    family, link, eta, sd, others, _ = case
    return Marginal(truth.rows_of(family, np.full(count, eta), link, **others), np.full(count, sd))


def grid_of(case):
    """Predictors and their probabilities, by the midpoint rule over the link's range."""
    family, link, eta, sd, *_ = case
    low, high = eta - 8 * sd, eta + (8 + 2 * sd * (link == "log")) * sd
    low, high = (0 if link == "sqrt" else low), (0 if (family, link) == ("binomial", "log") else high)
    count = 600 if family in ("tweedie", "betabinomial") else 60_000
    points = low + (high - low) * (np.arange(count) + 0.5) / count
    weights = stats.norm.pdf(points, eta, sd)
    return points, weights / weights.sum()


@every
def test_moments(case):
    family, link, _, _, others, _ = case
    (points, weights), marginal = grid_of(case), marginal_of(case, 1)
    given = truth.rows_of(family, points, link, **others)
    mean = weights @ given.mean
    assert_allclose(marginal.mean, mean, rtol=1e-5)
    assert_allclose(marginal.variance, weights @ (given.variance + (given.mean - mean) ** 2), rtol=1e-4)
    assert_allclose(marginal.zero_probability, weights @ given.zero_probability, rtol=1e-4, atol=1e-9)


@every
def test_tails(case):
    family, link, _, _, others, values = case
    points, weights = grid_of(case)
    means = truth.INVERSE_LINKS[link](points)
    means = np.clip(means, 1e-15, 1 - 1e-15) if "binomial" in family or family == "beta" else means
    cdf = np.array([weights @ truth.cdf(family, np.array(y), means, **others) for y in values])
    below, at, above = np.exp(marginal_of(case, len(values)).tails(np.array(values, float)))
    assert_allclose(below + at, cdf, rtol=5e-4, atol=1e-9)
    assert_allclose(above, 1 - cdf, rtol=5e-4, atol=1e-9)


@every
def test_draws_have_normal_residuals(case):
    marginal = marginal_of(case, 1_500)
    y = marginal.draw(np.random.default_rng(2))
    exact = quantile_residuals(marginal, y, 0)
    assert stats.kstest(exact, "norm").pvalue > 1e-4


def assert_as_when_few(many, y, picked):
    """Few rows are each integrated, as the tests above hold to the truth."""
    few = many.take(picked)
    assert_allclose(np.array(many.tails(y))[:, picked], few.tails(y[picked]), rtol=1e-6, atol=1e-5)
    for moment in ("mean", "variance", "zero_probability"):
        assert_allclose(getattr(many, moment)[picked], getattr(few, moment), rtol=1e-8, atol=1e-25)


@every
@pytest.mark.parametrize("varies", ["nothing else", "sd", "dispersion", "size"])
def test_many_rows_share_their_integrals(case, varies):
    family, link, eta, sd, others, values = case
    rng, count = np.random.default_rng(3), 4_000
    rows = truth.rows_of(family, eta + 0.3 * sd * rng.uniform(-1, 1, count), link, **others)
    if varies == "dispersion":
        rows = replace(rows, dispersion=rows.dispersion * rng.uniform(1, 1.5, count))
    if varies == "size" and (rows.family.has_trials or rows.family.free_scale):
        rows = replace(rows, size=rows.size + rng.integers(2, size=count))
    y = np.repeat(np.array(values[:2], float), count // 2)
    y *= rng.uniform(1, 1.5, count) if varies == "nothing else" and not rows.family.discrete else 1
    many = Marginal(rows, sd * (rng.uniform(0.8, 1, count) if varies == "sd" else np.ones(count)))
    assert_as_when_few(many, y, np.arange(0, count, 200))


@pytest.mark.parametrize(("family", "slope"), [("poisson", 0), ("poisson", 0.2), ("gamma", 0)])
def test_few_of_many_rows_are_integrated(monkeypatch, family, slope):
    rng, sizes, real = np.random.default_rng(5), [], Marginal._integrated_tails
    x = rng.uniform(-1, 1, 40_000)
    many = Marginal(truth.rows_of(family, 0.3 * rng.normal(size=x.size), dispersion=0.3), 0.5 + slope * x)
    y = many.draw(rng)
    assert_as_when_few(many, y, np.arange(0, x.size, 100))
    monkeypatch.setattr(Marginal, "_integrated_tails", lambda own, y: sizes.append(y.size) or real(own, y))
    many.tails(y)
    assert sum(sizes) < x.size / 4


@pytest.mark.parametrize("outliers", [[-600], [600], [-3e4, 3e4], [-1e7]])
def test_outlying_predictors_do_not_disturb_the_other_rows(outliers):
    rng = np.random.default_rng(4)
    eta = np.append(outliers, rng.normal(size=5_000))
    many = Marginal(truth.rows_of("binomial", eta), np.ones(eta.size))
    assert_as_when_few(many, 1.0 * (rng.logistic(size=eta.size) < eta), np.arange(0, eta.size, 100))


def test_a_far_outlier_stays_finite():
    marginal = Marginal(truth.rows_of("poisson", [0, 0, 14]), np.full(3, 0.2))
    near, far, low = quantile_residuals(marginal, np.array([1e4, 1e9, 0]), 0)
    assert 30 < near < np.log(1e4) / 0.2 < far < np.log(1e9) / 0.2
    assert -14 / 0.2 < low < -30


@pytest.mark.parametrize("quantity", ["mean", "variance"])
def test_a_pole_within_reach_has_no_mean(quantity):
    with pytest.raises(LackfitError, match=r"does not exist.*link='log'"):
        getattr(Marginal(truth.rows_of("gamma", [1.0], "inverse"), np.array([0.5])), quantity)
