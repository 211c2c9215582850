import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import lackfit as lf
from lackfit.checks import run_checks
from lackfit.remedies import suggest

ROWS = 600


def planted(draw):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(0, 2, ROWS), "z z": rng.normal(size=ROWS), "g": np.arange(ROWS) % 30})
    data = data.assign(u=rng.normal(0, 0.6, 30)[data.g], t=np.arange(ROWS) // 30)
    return data.assign(y=draw(rng, data))


def counts(eta):
    return lambda rng, data: rng.poisson(np.exp(eta(data)))


CASES = {
    "overdispersion": (
        lambda r, d: r.poisson(r.gamma(2, np.exp(2 * d.x))),
        "y ~ x",
        "poisson",
        "dispersion",
        "nbinom2",
    ),
    "extra zeros": (
        lambda r, d: r.poisson(np.exp(1 + d.x)) * (r.random(ROWS) > 0.2),
        "y ~ x",
        "poisson",
        "zeros",
        "zero_inflation",
    ),
    "too few zeros": (
        lambda r, d: np.maximum(r.poisson(np.exp(d.x)), r.random(ROWS) > 0.1),
        "y ~ x",
        "poisson",
        "zeros",
        "truncated",
    ),
    "square": (counts(lambda d: 1 + (d.x - 1) ** 2), "y ~ x", "poisson", "trend", "I(x^2)"),
    "wave": (counts(lambda d: 1 + np.sin(5 * d.x)), "y ~ x + `z z`", "poisson", "trend", "ns(x, 5)"),
    "interaction": (counts(lambda d: 1 + 0.5 * d.x * d["z z"]), "y ~ x + `z z`", "poisson", "trend", "x:`z z`"),
    "link": (lambda r, d: r.normal(np.exp(d.x + 0.4 * d["z z"])), "y ~ x + `z z`", "gaussian", "trend", 'link="log"'),
    "slope": (counts(lambda d: 1 + d.u * d["z z"]), "y ~ `z z` + (1 | g)", "poisson", "random_slope", "`z z` | g"),
    "spread": (lambda r, d: r.normal(d.x, np.exp(d.x)), "y ~ x", "gaussian", "spread", 'dispersion="~ x"'),
    "skew": (lambda r, d: r.gamma(2, np.exp(d.x)), "y ~ x", "gaussian", "distribution", "gamma"),
    "trials": (
        lambda r, d: r.binomial(20, expit(r.normal(d.x - 1))),
        "cbind(y, 20 - y) ~ x",
        "binomial",
        "dispersion",
        "betabinomial",
    ),
    "two faults": (
        lambda r, d: r.poisson(r.gamma(3, np.exp(2 + d.x) / 3)) * (r.random(ROWS) > 0.15),
        "y ~ x",
        "poisson",
        "dispersion",
        'nbinom2", zero_inflation',
    ),
}


@pytest.mark.parametrize(("draw", "formula", "family", "fault", "words"), CASES.values(), ids=CASES)
def test_the_first_suggestion_mends_the_planted_fault(draw, formula, family, fault, words):
    data = planted(draw)
    fit = lf.fit(formula, data, family=family)
    suggestions = suggest(run_checks(fit))
    assert suggestions[0].fault == fault
    assert words in suggestions[0].call
    changes = [suggestion.delta_aic for suggestion in suggestions]
    assert changes == sorted(changes)
    for suggestion in suggestions:
        table = lf.compare(fit, lf.fit(data=data, **suggestion.arguments), bootstrap=False)
        assert suggestion.delta_aic == pytest.approx(table.aic.diff().iloc[1], abs=1e-3)
        assert suggestion.delta_aic < -2


def test_columns_given_to_the_checks_are_used():
    data = planted(counts(lambda d: d.x + d.u))
    first = suggest(run_checks(lf.fit("y ~ x", data, family="poisson"), cluster="g"), source=["a b.csv"])[0]
    assert first.fault == "clustering"
    assert first.command == "lackfit check 'a b.csv' 'y ~ x + (1 | g)' --family poisson --cluster=g"
    data = planted(counts(lambda d: 1 + d.u + np.sin(d.t / 3)))
    first = suggest(run_checks(lf.fit("y ~ x + (1 | g)", data, family="poisson"), time="t"))[0]
    assert (first.fault, first.arguments["formula"]) == ("temporal", "y ~ x + (1 | g) + ns(t, 5)")
    assert first.command.endswith(" --time=t")


def test_a_command_keeps_the_coordinates_but_not_a_choice_of_checks_or_an_array():
    data = planted(counts(lambda d: 1 + np.sin(2 * d["z z"])))
    fit = lf.fit("y ~ x", data, family="poisson")
    first = suggest(run_checks(fit, checks=["spatial"], coords=["x", "z z"], cluster=data.g.to_numpy() % 7))[0]
    assert first.command.endswith(" --coords=x '--coords=z z'")
    assert "--checks" not in first.command and "--cluster" not in first.command


def test_clusters_that_have_slopes_may_bend_over_time():
    data = planted(lambda rng, d: rng.normal(d.u * ((d.t - 9.5) / 5) ** 2 + rng.normal(0, 0.1, 30)[d.g] * d.t))
    data["t"] += 2000
    first = suggest(run_checks(lf.fit("y ~ t + (t | g)", data, family="gaussian"), time="t"))[0]
    assert (first.fault, first.arguments["formula"]) == ("temporal", "y ~ t + (t | g) + (0 + I(scale(t)^2) | g)")
    assert lf.fit(data=data, **first.arguments).check(time="t")["temporal"].status == "ok"


def test_reml_is_put_on_one_footing():
    fit = lf.fit("Reaction ~ Days + (1 | Subject)", lf.datasets.load("sleepstudy"), family="gaussian")
    found = {each.call: each.delta_aic for each in suggest(run_checks(fit))}
    call = 'lf.fit("Reaction ~ Days + (1 | Subject) + (0 + Days | Subject)", data, family="gaussian")'
    assert found[call] == pytest.approx(-40.08, abs=0.01)


def test_a_row_identifier_gives_a_random_intercept():
    fit = lf.fit("TICKS ~ cHEIGHT + (1 | BROOD)", lf.datasets.load("grouseticks"), family="poisson", quadrature=5)
    assert {"formula": f"{fit.formula} + (1 | INDEX)", "family": "poisson"} in [
        s.arguments for s in suggest(run_checks(fit))
    ]


@pytest.mark.parametrize(
    ("family", "case", "truth"), [("quasipoisson", "wave", "poisson"), ("gaussian", "overdispersion", "nbinom2")]
)
def test_likelihoods_that_do_not_compare_give_no_delta_aic(family, case, truth):
    first = suggest(run_checks(lf.fit("y ~ x", planted(CASES[case][0]), family=family)))[0]
    assert first.arguments["family"] == truth
    assert math.isnan(first.delta_aic)


@pytest.mark.parametrize(
    ("draw", "family"),
    [
        (lambda r, d: r.binomial(40, np.exp(d.x + d.u) / 40), "poisson"),
        (lambda r, d: r.poisson(r.gamma(2, np.exp(1 + d.x + d.u))), "nbinom2"),
        (lambda r, d: r.gamma(3 * np.exp(d.x + d.u)), "gamma"),
    ],
)
@pytest.mark.parametrize("given", [lambda data: "g", lambda data: data.g, lambda data: data.g.tolist()])
def test_a_clustered_quasi_model_gets_a_mixed_one(draw, family, given):
    data = planted(draw)
    fit = lf.fit("y ~ x", data, family="quasipoisson")
    first = suggest(run_checks(fit, checks="clustering", cluster=given(data)))[0]
    assert (first.fault, first.arguments["formula"]) == ("clustering", "y ~ x + (1 | g)")
    assert first.arguments["family"] == family and family in first.description
    assert first.command.endswith("--cluster=g")


def test_coordinates_may_be_a_table_of_columns():
    data = planted(counts(lambda d: 1 + np.sin(2 * d["z z"])))
    results = run_checks(lf.fit("y ~ 1", data, family="poisson"), checks="spatial", coords=data[["x", "z z"]])
    assert "ns(x, 3):ns(`z z`, 3)" in suggest(results)[0].call


def test_a_fit_that_did_not_converge_gets_simpler_models():
    fit = lf.fit("Reaction ~ Days + (Days | Subject)", lf.datasets.load("sleepstudy"), family="gaussian")
    broken = lf.Fit(replace(fit.solution, estimate=replace(fit.solution.estimate, converged=False)))
    (only,) = suggest(run_checks(broken))
    assert (only.fault, only.arguments["formula"]) == ("convergence", "Reaction ~ Days + (Days || Subject)")


def test_a_right_model_gets_none():
    assert lf.fit("y ~ x", planted(counts(lambda d: d.x)), family="poisson").check(seed=1).suggestions == ()


def test_the_call_for_a_refit_does_not_point_to_the_original_data():
    data = planted(counts(lambda d: 1 + d.x))
    overdispersed = np.random.default_rng(1).negative_binomial(1, 0.1, ROWS)
    refit = lf.fit("y ~ x", data, family="poisson").refit(overdispersed)
    best = suggest(run_checks(refit, checks=["dispersion"]))[0]
    assert "new_data" in best.call and best.command is None
    assert lf.fit(data=data.assign(y=overdispersed), **best.arguments).aic - refit.aic == pytest.approx(best.delta_aic)
