"""Coefficients of side formulas that have no finite estimate."""

import numpy as np
import pytest
from model.samples import fit_to, sample
from numpy.testing import assert_allclose, assert_array_equal

import lackfit as lf

pytestmark = pytest.mark.filterwarnings("error")
with_and_without_clusters = pytest.mark.parametrize("random", ["", " + (1 | g)"])


@with_and_without_clusters
@pytest.mark.parametrize(
    ("side", "zeros"), [("f + w", "f == 'b' and x < 0"), ("x + w", "x < 0.3"), ("f * x", "f == 'c' or w == 2")]
)
def test_a_hurdle_is_separated_as_its_logistic_regression_is(side, zeros, random):
    data = sample("gamma").assign(zero=lambda d: d.eval(zeros), y=lambda d: d["y"] * ~d["zero"])
    hurdle = fit_to(data, "gamma", "1" + random, zero_inflation=f"~ {side}")
    with pytest.warns(lf.LackfitWarning, match="Separation"):
        logistic = lf.fit(f"zero ~ {side}", data, family="binomial")
    assert_allclose(hurdle.side_coef["zero_inflation"], np.column_stack([logistic.coef, logistic.se]), atol=2e-3)
    assert hurdle.singular and "no finite estimate for" in hurdle.notes[-1].message
    names = [f"zero_inflation: {name}" for name in logistic.coef.index]
    assert_allclose(hurdle.confint(parameters=names), logistic.confint(), atol=5e-3)


def test_a_steep_hurdle_is_not_singular():
    x = np.arange(-100, 101.0)
    data = {"x": x, "y": (1 + x % 3) * ((x > 0) ^ (np.abs(x) == 1))}
    assert not lf.fit("y ~ 1", data, family="gamma", link="log", zero_inflation="~ x").notes


@with_and_without_clusters
@pytest.mark.parametrize(("family", "limit"), [("nbinom2", -np.inf), ("nbinom1", np.inf), ("tweedie", np.inf)])
def test_a_dispersion_that_explains_a_level_of_zeros(family, limit, random):
    data = sample(family).assign(y=lambda d: d["y"] * (d["f"] != "c"))
    fit, rest = (fit_to(rows, family, "x" + random, dispersion="~ f") for rows in (data, data[data["f"] != "c"]))
    assert fit.converged and fit.singular and fit.side_coef["dispersion"]["estimate"].iloc[2] == limit
    assert_allclose(fit.side_coef["dispersion"][:2], rest.side_coef["dispersion"], atol=1e-2)


def test_zeros_say_nothing_about_the_dispersion_beyond_a_hurdle():
    data = sample("gamma", zeros=0.2).assign(y=lambda d: d["y"] * (d["f"] != "c"))
    fit = fit_to(data, "gamma", "x", dispersion="~ f", zero_inflation="~ 1")
    assert_array_equal(fit.side_coef["dispersion"].isna().all(axis=1), [False, False, True])


def test_the_slope_of_a_vanished_share_has_no_sign():
    fit = fit_to(sample("poisson").assign(y=lambda d: d["y"] + 1), "poisson", "x", zero_inflation="~ x")
    assert_array_equal(fit.side_coef["zero_inflation"]["estimate"], [-np.inf, np.nan])


@pytest.mark.parametrize("family", ["gaussian", "gamma", "beta"])
def test_a_row_with_a_mean_and_a_dispersion_of_its_own_has_no_maximum(family):
    with pytest.warns(lf.LackfitWarning, match="cannot have a dispersion of their own"):
        fit = fit_to(sample(family).assign(own=lambda d: d.index == 0), family, "own", dispersion="~ own")
    assert not fit.converged and not fit.solution.converged
    assert all(np.isnan(suggestion.delta_aic) for suggestion in fit.check().suggestions)


def test_random_effects_can_take_all_the_variance_of_one_level():
    rng, data = np.random.default_rng(0), sample("gaussian").assign(g=np.arange(120) // 3)
    shared = rng.normal(size=40)[data["g"]]
    data["y"] = shared * np.where(data["f"] == "c", 1, 1.3) + (data["f"] != "c") * rng.normal(0, 0.5, 120)
    fit = fit_to(data, "gaussian", "1 + (1 | g)", dispersion="~ f")
    assert fit.converged and fit.singular and fit.side_coef["dispersion"]["estimate"]["f[T.c]"] == -np.inf
