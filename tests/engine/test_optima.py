"""Small models whose likelihood has several optima. The values are glmmTMB's, from benchmarks/stress_judge.R."""

import pytest
from stress import exercise, laplace_fit
from stress_models import make_case

from lackfit import LackfitError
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
