"""The shorthands of the zero-inflation and dispersion formulas mean what they do in glmmTMB."""

import numpy as np
import pytest
from model.samples import fit_to, sample
from numpy.testing import assert_allclose
from scipy import optimize, stats

import lackfit as lf

pytestmark = pytest.mark.filterwarnings("error")
DATA = sample("nbinom2", 600, zeros=0.4).assign(unused=np.nan, t=lambda data: 1 + data["w"] / 10)


@pytest.mark.parametrize("side", ["zero_inflation", "dispersion"])
@pytest.mark.parametrize(
    ("right", "short", "written"),
    [
        ("x + f + offset(log(t))", "~ .", "~ x + f"),
        ("0 + f", "~ . + x", "~ 0 + f + x"),
        ("f + (x > 0):w", "~ . - f", "~ (x > 0):w"),
        ("1", "~ .", "~ 1"),
    ],
)
def test_a_dot_repeats_the_terms_of_the_mean(side, right, short, written):
    fit, wanted = (fit_to(DATA, "nbinom2", right, **{side: text}) for text in (short, written))
    assert (fit.nobs, fit.parameter_count) == (600, wanted.parameter_count)
    assert fit.loglik == pytest.approx(wanted.loglik, abs=1e-6)
    assert "." not in getattr(fit.model.arguments, side)


def test_a_dot_cannot_repeat_random_terms():
    with pytest.raises(lf.LackfitError, match="Write out the fixed terms"):
        fit_to(DATA, "nbinom2", "x + (1 | g)", zero_inflation="~ .")


@pytest.mark.parametrize("text", ["~ 0", "~ -1", "~ 1 - 1", "~ (0)"])
def test_an_empty_formula_means_no_extra_zeros(text):
    assert_allclose(fit_to(DATA, "nbinom2", zero_inflation=text).fitted(), fit_to(DATA, "nbinom2").fitted())


def test_a_dispersion_is_held_by_an_offset_and_not_by_an_empty_formula():
    with pytest.raises(lf.LackfitError, match=r"0 \+ offset"):
        fit_to(DATA, "gaussian", dispersion="~ 0")
    fit = fit_to(DATA, "gaussian", "1", dispersion="~ 0 + offset(log(w))")
    mean = np.average(DATA["y"], weights=1 / DATA["w"])
    assert fit.loglik == pytest.approx(stats.norm.logpdf(DATA["y"], mean, np.sqrt(DATA["w"])).sum())
    assert fit.se["Intercept"] == pytest.approx(np.sum(1 / DATA["w"]) ** -0.5)


def test_a_known_variance_is_neither_left_out_of_residuals_nor_estimated_again():
    fit = fit_to(DATA, "gaussian", "1", dispersion="~ 0 + offset(log(w))")
    precision = 1 / DATA["w"]
    scores = (DATA["y"] - np.average(DATA["y"], weights=precision)) * np.sqrt(precision)
    standardized = scores / np.sqrt(1 - precision / precision.sum())
    assert_allclose(fit.residuals("pearson"), scores)
    assert_allclose(fit.residuals(standardized=True), standardized)
    assert_allclose(fit.by_cluster(np.arange(600))["standardized"], standardized)
    assert fit.deviance == pytest.approx(np.sum(scores**2))  # Cochran's Q
    assert fit.units("pearson") == "SDs" and "Dispersion (log" not in fit.summary()


def test_residuals_scaled_by_row_are_not_in_the_units_of_the_response():
    assert fit_to(DATA, "gaussian").units("pearson") == "units of y"
    assert fit_to(DATA, "gaussian", dispersion="~ x").units("pearson") == "SDs × √φ"


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize("spread", [0, 0.3])
def test_known_variances_allow_a_random_effect_for_each_row(spread, reml):
    """A random-effects meta-analysis, whose likelihood has a closed form."""
    rng = np.random.default_rng(0)
    v = 0.05 + spread * rng.random(20)
    y = rng.normal(0.4, np.sqrt(v + 0.3))

    def loss(between):
        precision = 1 / (v + between)
        own = stats.norm.logpdf(y, np.average(y, weights=precision), precision**-0.5).sum()
        return reml * np.log(precision.sum()) / 2 - own

    between = optimize.minimize_scalar(loss, bounds=(0, 5), options={"xatol": 1e-9}).x
    data = {"y": y, "v": v, "study": np.arange(20)}
    fit = lf.fit("y ~ (1 | study)", data, family="gaussian", dispersion="~ 0 + offset(log(v))", reml=reml)
    assert fit.notes == ()
    assert fit.random_cov["study"].iloc[0, 0] == pytest.approx(between, rel=1e-4)
    assert fit.coef["Intercept"] == pytest.approx(np.average(y, weights=1 / (v + between)), rel=1e-4)
    with pytest.raises(lf.LackfitError, match="one row a cluster"):
        lf.fit("y ~ (1 | study)", data, family="gaussian", dispersion="~ I(study > 9)")


@pytest.mark.parametrize(
    ("family", "zeros"), [("nbinom2", "extra zeros"), ("truncated_nbinom2", "zeros"), ("gamma", "zeros")]
)
def test_a_hurdle_models_all_the_zeros(family, zeros):
    assert f"the share of {zeros})" in str(fit_to(DATA, family, zero_inflation="~ 1").summary())
