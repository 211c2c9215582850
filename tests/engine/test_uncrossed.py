"""The objective that leaves out crossings, as fits and checks use it, against the exact one."""

import numpy as np
import pytest
from model.samples import fit_to, sample
from numpy.testing import assert_allclose

import lackfit as lf
from lackfit.engine import mixed_search, uncrossed
from lackfit.engine.descent import search_near
from lackfit.engine.design import Design
from lackfit.engine.mixed import Mixed

pytestmark = pytest.mark.filterwarnings("error")
MODELS = [
    ("poisson", "(1 | g) + (1 | h)", {}),
    ("gaussian", "(x | g) + (x | h)", {}),
    ("binomial", "(1 | g) + (1 | h/f) + (0 + x | w)", {"link": "cauchit"}),
    ("nbinom2", "(1 | g/f) + (x || h)", {"zero_inflation": "~ 1"}),
]


def objectives(family, random, arguments):
    data = sample(family, 240, zeros=0.25 * ("zero_inflation" in arguments))
    solution = fit_to(data, family, f"x + {random}", **arguments).solution
    design, estimate = solution.design, solution.estimate
    parts = design.split(solution.model.sample.response.data)
    x = np.clip(estimate.x, -4, 4) + np.random.default_rng(0).uniform(0.05, 0.2, estimate.x.size)
    return Mixed(design, parts, estimate.units), Mixed(design.uncrossed, parts, estimate.units), x


@pytest.mark.parametrize(("family", "random", "arguments"), MODELS)
def test_only_the_determinant_differs_and_by_the_entries_between_chains(family, random, arguments):
    exact, stand_in, x = objectives(family, random, arguments)
    whole, partial = exact.evaluate(x), stand_in.evaluate(x)
    assert_allclose(partial.state[0].modes, whole.state[0].modes, atol=1e-4)

    design, (shard,), state = exact.design, exact.design.shards, whole.state[0]
    loadings = np.zeros((design.size, state.modes.size))
    loadings[np.arange(design.size), shard.layout.columns] = design.root(x).T @ shard.layout.effects
    weights = -design.likelihood.jets(exact.data[0], design.extras(x, shard), state.eta)[2]
    hessian = np.eye(state.modes.size) + loadings.T * weights @ loadings
    chain = np.empty(state.modes.size, str)
    for block, slots in zip(design.blocks, design.slots, strict=True):
        chain[shard.layout.columns[slots]] = block.name.strip("f:")  # g, h or w
    within = hessian * (chain[:, None] == chain)
    gap = (np.linalg.slogdet(within)[1] - np.linalg.slogdet(hessian)[1]) / 2
    assert gap > 0.1
    assert partial.value - whole.value == pytest.approx(gap, abs=1e-4)


@pytest.mark.parametrize(("family", "random", "arguments"), MODELS)
def test_its_gradient_is_exact(family, random, arguments):
    _, stand_in, x = objectives(family, random, arguments)
    values = [[stand_in.evaluate(x + 2e-3 * k * axis).value for k in (-2, -1, 1, 2)] for axis in np.eye(x.size)]
    differences = np.array(values) @ [1, -8, 8, -1] / (12 * 2e-3)
    assert_allclose(stand_in.evaluate(x).gradient, differences, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize(("family", "random", "arguments"), MODELS)
def test_a_fit_that_uses_it_ends_at_the_exact_estimates(family, random, arguments, monkeypatch):
    data = sample(family, 480, zeros=0.25 * ("zero_inflation" in arguments))
    exact = fit_to(data, family, f"x + f + {random}", **arguments)
    monkeypatch.setattr(Design, "is_worth_uncrossing", True)
    monkeypatch.setattr(mixed_search, "_VERY_DEAR_FACTORING", 0)
    quick = fit_to(data, family, f"x + f + {random}", **arguments)
    assert "uncrossed" in vars(quick.solution.design)
    assert quick.converged and quick.loglik == pytest.approx(exact.loglik, abs=1e-6)
    assert_allclose(quick.coef, exact.coef, atol=1e-4)
    assert_allclose(quick.se, exact.se, rtol=1e-3)


@pytest.mark.parametrize(("family", "random", "arguments"), MODELS)
def test_the_information_of_the_fixed_effects_stays_exact(family, random, arguments):
    exact, stand_in, x = objectives(family, random, arguments)
    fixed = exact.design.mean_span
    whole, partial = (objective.evaluate(x, True).curvature[fixed, fixed] for objective in (exact, stand_in))
    assert_allclose(partial, whole, rtol=1e-4, atol=1e-4)


def pupils(moved):
    """Counts of pupils who have another teacher than their usual one in this share of the rows."""
    rng = np.random.default_rng(0)
    pupil, x = rng.integers(450, size=2_400), rng.normal(size=2_400)
    teacher = np.where(rng.random(2_400) < moved, rng.integers(400, size=2_400), pupil % 400)
    y = rng.poisson(np.exp(1 + 0.3 * x + rng.normal(0, 0.6, 450)[pupil] + rng.normal(0, 0.6, 400)[teacher]))
    data = {"y": y, "x": x, "pupil": pupil, "teacher": teacher}
    return lf.fit("y ~ x + (1 | pupil) + (1 | teacher)", data, family="poisson")


def stand_in_for(fit):
    return uncrossed.stand_in_near(fit.solution.design, fit.sample.response.data, fit.solution.estimate)


def test_a_check_finds_what_exact_refits_find(monkeypatch):
    fit = pupils(1.0)
    assert stand_in_for(fit) is not None
    quick = lf.check(fit)
    monkeypatch.setattr(Design, "is_worth_uncrossing", False)
    for name, exact in lf.check(fit).items():
        assert quick[name].status == exact.status
        assert quick[name].p_value == pytest.approx(exact.p_value, abs=0.05)


def test_its_corrections_carry_over_to_another_response():
    fit = pupils(0.5)
    design, estimate, stand_in = fit.solution.design, fit.solution.estimate, stand_in_for(fit)
    parts = design.split(fit.sample.response.with_values(fit.simulate(1)[0].to_numpy()).data)
    exact, uncorrected, quick = (
        search_near(objective, estimate.x, estimate.stepping, 1e-6, 40).point
        for objective in (
            Mixed(design, parts, estimate.units),
            Mixed(stand_in.design, parts, estimate.units),
            uncrossed.Uncrossed(stand_in, parts),
        )
    )
    assert np.linalg.norm(quick.x - exact.x) < np.linalg.norm(uncorrected.x - exact.x) / 3
    weights = np.exp(exact.state[0].eta) ** 2
    assert weights @ quick.state[0].eta_variance == pytest.approx(weights @ exact.state[0].eta_variance, rel=0.01)


def test_factors_that_are_all_but_nested_keep_the_exact_objective():
    fit = pupils(0.01)
    assert fit.solution.design.is_worth_uncrossing and stand_in_for(fit) is None
