from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lackfit as lf
from lackfit.inference import bootstrap
from lackfit.inference.nesting import nesting

load = lf.datasets.load


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(1, 3, 240), "z": rng.normal(size=240), "g": np.arange(240) % 12})
    return frame.assign(y=rng.poisson(frame.x), h=np.arange(240) % 7, copy=frame.g + 100, f=frame.g % 2)


def test_reml_fits_are_refitted_and_match_lme4():
    fits = [
        lf.fit(f"Reaction ~ Days + ({term} | Subject)", load("sleepstudy"), family="gaussian") for term in ("1", "Days")
    ]
    table = lf.compare(*fits)
    assert isinstance(table, pd.DataFrame)
    assert_allclose(table[["aic", "bic"]], [(1802.0786, 1814.8505), (1763.9393, 1783.0971)], atol=1e-3)
    assert_allclose(table[["statistic", "df", "p_value"]].iloc[1], [42.1393, 2, 7.0724e-10], rtol=1e-4)
    assert "Refitted by maximum likelihood" in str(table)


def test_fixed_effects_match_mass_in_any_order():
    small, large = (lf.fit(formula, load("quine"), family="nbinom2") for formula in ("Days ~ Eth", "Days ~ Eth + Age"))
    row = lf.compare(large, small, names=["large", "small"]).loc["large"]
    assert (row.against, row.df, row.test) == ("small", 3, "chi-square")
    assert_allclose([row.statistic, row.p_value], [10.8326, 0.01266637], rtol=1e-4)


def test_linear_models_get_the_exact_test():
    few = load("sleepstudy").head(8)
    table = lf.compare(*(lf.fit(formula, few, family="gaussian") for formula in ("Reaction ~ 1", "Reaction ~ Days")))
    assert table.p_value.iloc[1] == pytest.approx(stats.linregress(few.Days, few.Reaction).pvalue)


@pytest.mark.parametrize(
    ("small", "large", "expected"),
    [
        ("x", "poly(x, 2)", "interior"),
        ("x", "ns(x, 3)", "interior"),
        ("I(x + z)", "x + z", "interior"),
        ("f", "factor(g)", "interior"),
        ("x", "log(x) + z", None),
        ("offset(log(x))", "log(x)", "interior"),
        ("offset(log(x))", "x", None),
        ("offset(z)", "x + offset(z)", "interior"),
        ("x", "x + (1 | g)", "boundary"),
        ("(1 | g)", "x + (1 | copy)", "interior"),
        ("(1 | g)", "x + (1 | h)", None),
        ("(1 | g)", "factor(g)", None),
        ("(1 | g)", "(x | g)", "boundary"),
        ("(1 | f)", "(1 | f/g)", "boundary"),
        ("(x || g)", "(x | g)", "interior"),
        ("(1 | g) + (0 + x | g)", "(I(x - 2) | g)", "interior"),
        ("(x || g)", "z + (I(x - 2) || g)", None),
        ("(x | g)", "(x + z || g)", None),
        ("x", {"family": "nbinom1"}, "boundary"),
        ("x", {"family": "nbinom2", "dispersion": "~ z"}, "boundary"),
        ("x", {"family": "nbinom2", "link": "sqrt"}, None),
        ("x", {"zero_inflation": "~ z"}, "boundary"),
        ("x", {"family": "truncated_poisson", "zero_inflation": "~ 1"}, None),
        ({"family": "nbinom1"}, {"family": "nbinom2", "dispersion": "~ z"}, None),
        ({"family": "nbinom2"}, {"family": "nbinom2", "dispersion": "~ z"}, "interior"),
        ({"zero_inflation": "~ 1"}, {"zero_inflation": "~ z"}, "interior"),
        ({"zero_inflation": "~ x"}, {"zero_inflation": "~ z + f"}, None),
        ({"zero_inflation": "~ 1"}, {"formula": "y ~ x + z + f"}, None),
    ],
)
def test_nesting(data, small, large, expected):
    base = lf.fit("y ~ x", data, family="poisson").model
    models = (base.respecify(**({"formula": f"y ~ {it}"} if isinstance(it, str) else it)) for it in (small, large))
    assert nesting(*models) == expected


def test_models_that_are_not_nested_get_no_test(data):
    table = lf.compare(*(lf.fit(formula, data, family="poisson") for formula in ("y ~ x", "y ~ z + f")))
    assert table.p_value.isna().all()
    assert table.aic_weight.sum() == pytest.approx(1)


def test_bootstrap_of_a_variance_matches_the_exact_test():
    """In a balanced one-way layout the likelihood ratio rises with F, whose distribution is known."""
    rng = np.random.default_rng(0)
    groups = rng.normal(size=(6, 5)) + 0.55 * rng.normal(size=(6, 1))
    frame = {"y": groups.ravel(), "g": np.repeat(range(6), 5)}
    row = lf.compare(*(lf.fit(formula, frame, family="gaussian") for formula in ("y ~ 1", "y ~ (1 | g)"))).iloc[1]
    exact = stats.f_oneway(*groups).pvalue
    assert (row.test, row.failed) == ("bootstrap", 0)
    assert row.statistic > 0
    assert row.p_value == pytest.approx(exact, abs=3 * np.sqrt(exact / row.replicates))
    assert row.p_value < stats.chi2.sf(row.statistic, 1) / 2


def test_failed_refits_are_reported(data, monkeypatch):
    real = bootstrap.Ratios.__call__
    monkeypatch.setattr(bootstrap.Ratios, "__call__", lambda job, k: real(job, k) if k > 2 else None)
    with pytest.warns(lf.LackfitWarning, match="3 of 20 refits"):
        table = lf.compare(*(lf.fit("y ~ x", data, family=name) for name in ("poisson", "nbinom2")), replicates=20)
    assert table.failed.tolist() == [0, 3]
    assert "3 more failed" in str(table)


def test_approximations_are_made_the_same(data):
    fine = lf.fit("y ~ x + (1 | g)", data.assign(y=data.y * data.f), family="poisson", quadrature=9)
    frame = fine.sample.frame
    for formula, nodes, words in [("y ~ (1 | g)", 9, "9 nodes"), ("y ~ (1 | g) + (1 | h)", 1, "Laplace")]:
        table = lf.compare(fine, lf.fit(formula, frame, family="poisson", quadrature=1))
        expected = [lf.fit(it, frame, family="poisson", quadrature=nodes).loglik for it in (fine.formula, formula)]
        assert_allclose(table.loglik, expected, atol=1e-5)
        assert words in table.notes[0]


def test_a_fit_that_did_not_converge_is_left_out(data):
    small, large = (lf.fit(formula, data, family="poisson") for formula in ("y ~ 1", "y ~ x"))
    broken = lf.Fit(replace(large.solution, estimate=replace(large.solution.estimate, converged=False)))
    with pytest.warns(lf.LackfitWarning, match="did not converge: model 2"):
        table = lf.compare(small, broken)
    assert table[["aic", "aic_weight", "p_value"]].iloc[1].isna().all()


def test_rows_of_zero_weight_count_as_absent(data):
    weighted = lf.fit("y ~ x", data, family="poisson", weights=data.f)
    table = lf.compare(lf.fit("y ~ 1", data[data.f == 1], family="poisson"), weighted)
    assert table.loglik.iloc[1] == pytest.approx(weighted.loglik)
    assert table.df.iloc[1] == 1


def test_incomparable_fits_are_refused(data):
    def fit(formula="y ~ x", frame=data, family="poisson", **more):
        return lf.fit(formula, frame, family=family, **more)

    twins = data.assign(
        y=data.y.mask(data.index < 2, 1), x=data.x.mask(data.index == 0), z=data.z.mask(data.index == 1)
    )
    for pair, message in [
        ((fit(), fit(frame=data.iloc[1:])), "different rows"),
        ((fit(frame=twins), fit("y ~ z", twins)), "different rows.*only one has"),
        ((fit(family="gaussian"), fit("sqrt(y) ~ x", family="gaussian")), "different responses"),
        ((fit(), fit(weights="x")), "different weights"),
        ((fit(), fit(family="quasipoisson")), "no likelihood"),
        ((fit(), fit(family="gaussian")), "cannot be compared"),
        (tuple(fit("I(y * x) ~ x", family=name) for name in ("tweedie", "gaussian")), "cannot be compared"),
        ((fit(), "y ~ x"), "is a str"),
        ((fit(),), "two fits"),
    ]:
        with pytest.raises(lf.LackfitError, match=message):
            lf.compare(*pair)


def test_names_stay_text(data):
    fits = (lf.fit(formula, data, family="poisson") for formula in ("y ~ 1", "y ~ x"))
    table = lf.compare(*fits, names=["<script>", "\x1b[31m"])
    assert "<script>" not in table._repr_html_()
    assert "\x1b" not in str(table)
