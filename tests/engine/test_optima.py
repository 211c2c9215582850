"""Small models whose likelihood has several optima. The values are glmmTMB's, from benchmarks/stress_judge.R."""

import pytest
from model.samples import fit_to, sample
from numpy.testing import assert_allclose
from stress import exercise, laplace_fit
from stress_models import make_case

from lackfit import LackfitError, LackfitWarning
from lackfit.families import FAMILIES


@pytest.mark.parametrize(
    ("number", "loglik"),
    [
        (53, -213.2024),
        (100, -34.4408),
        (123, 28.7689),
        (1129, -97.0715),
        (1269, 20.3417),
        (1732, -27.6100),
        (2579, -133.4258),
    ],
)
def test_the_better_optimum_is_found(number, loglik):
    fit = laplace_fit(make_case(number))
    assert fit.converged and fit.loglik > loglik - 0.01


def test_simulations_that_overflow_are_refused():
    with pytest.raises(LackfitError, match="overflow"):
        laplace_fit(make_case(2215)).simulate(20)


def test_awkward_models_give_results_or_reasons():
    cases = [case for case in map(make_case, range(160)) if case.call["link"] == FAMILIES[case.call["family"]].scale]
    outcomes = {case.number: exercise(case) for case in cases}
    assert {number: fault for number, (_, fault) in outcomes.items() if fault} == {}
    assert {"regular", "singularity", "separation"} <= {outcome for outcome, _ in outcomes.values()}


@pytest.mark.parametrize("family", ["quasipoisson", "quasibinomial", "nbinom2"])
def test_tiny_units_leave_the_optimum_alone(family):
    data = sample(family.removeprefix("quasi"))
    plain, faint = (fit_to(data.assign(w=data["w"] * unit), family, weights="w") for unit in (1, 1e-12))
    assert_allclose(faint.coef, plain.coef, rtol=1e-7)
    assert_allclose(faint.se, plain.se * (1 if "quasi" in family else 1e6), rtol=1e-5)
    if family == "quasipoisson":
        assert fit_to(data.assign(y=data["y"] * 1e-12), family, weights="w").coef["x"] == pytest.approx(plain.coef["x"])


def test_no_likelihood_is_made_up_at_the_edge_of_a_link():
    data = sample("poisson").assign(y=lambda d: d["y"] * (d["f"] != d["f"].iloc[0]))
    with pytest.warns(LackfitWarning, match="did not converge"):
        assert fit_to(data, "poisson", "f + (1 | g)", link="identity").loglik < 0


def test_standard_errors_belong_to_the_optimum_and_not_to_a_plateau_beside_it():
    assert_allclose(laplace_fit(make_case(4475)).se, [1.3017, 0.9155, 1.3494], rtol=0.02)


def test_a_variance_that_only_rounding_holds_up_is_no_optimum():
    assert not laplace_fit(make_case(461)).converged
