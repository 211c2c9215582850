"""The shorthands of the zero-inflation and dispersion formulas mean what they do in glmmTMB."""

import numpy as np
import pytest
from model.samples import fit_to, sample
from numpy.testing import assert_allclose
from scipy import stats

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


@pytest.mark.parametrize(
    ("family", "zeros"), [("nbinom2", "extra zeros"), ("truncated_nbinom2", "zeros"), ("gamma", "zeros")]
)
def test_a_hurdle_models_all_the_zeros(family, zeros):
    assert f"the share of {zeros})" in str(fit_to(DATA, family, zero_inflation="~ 1").summary())
