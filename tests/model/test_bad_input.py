"""Each refusal names the column, the row and the remedy."""

import inspect
from functools import partial

import numpy as np
import pandas as pd
import pytest
from model.samples import fit_to, sample

import lackfit as lf

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("family", "column", "value", "message"),
    [
        ("poisson", "y", -1, r"y is -1 in row.*negative"),
        ("poisson", "y", 2.5, r"y is 2.5 in row.*whole number.*offset"),
        ("poisson", "y", np.inf, r"y is .*in row"),
        ("poisson", "x", -np.inf, r"x is .*in row"),
        ("poisson", "w", -2, r"w is -2 in row.*cannot be negative"),
        ("poisson", "w", np.inf, r"w is infinite in row"),
        ("binomial", "y", 10, r"in row.*more successes than trials"),
        ("binomial", "y", 1.5, r"1.5 in row.*whole number"),
        ("binomial", "n", 9.5, r"9.5 in row.*whole numbers"),
        ("gamma", "y", 0, r"y is 0 in row.*zero_inflation"),
        ("beta", "y", 1, r"y is 1 in row.*betabinomial"),
        ("truncated_poisson", "y", 0, r"y is 0 in row.*hurdle"),
    ],
)
def test_a_bad_value(family, column, value, message):
    data = sample(family).astype({column: float}).rename(index={17: "Oslo"})
    data.loc["Oslo", column] = value
    with pytest.raises(lf.LackfitError, match=message) as caught:
        fit_to(data, family, weights="w")
    assert "Oslo" in str(caught.value)


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("y ~ xx", {}, "Did you mean 'x'"),
        ("y ~ x", {"family": "poison"}, "Did you mean 'poisson'"),
        ("y ~ x", {"link": "logg"}, "Did you mean 'log'"),
        ("y ~ x", {"weights": "ww"}, "Did you mean 'w'"),
        ("y ~ x", {"weights": [1, 2]}, "2 values for 120 rows"),
        ("y ~ x", {"weights": np.zeros(120)}, "No rows are left"),
        ("y ~ x", {"offset": "f"}, "must be numbers"),
        ("y ~ gap", {}, "gap"),
        ("f ~ x", {}, "holds labels"),
        ("f ~ x", {"family": "binomial"}, "3 levels"),
        ("y ~ x", {"family": "binomial"}, "cbind"),
        ("y/30 ~ x", {"family": "binomial"}, "trials"),
        ("cbind(y, n) ~ x", {}, "family='binomial'"),
        ("n ~ x", {"family": "gaussian"}, "fits every value of n exactly"),
        ("y ~ x + (1 | n)", {}, "single cluster"),
        ("y ~ x + (1 | g)", {"family": "quasipoisson"}, "nbinom1 or nbinom2"),
        ("y ~ x + (1 | g)", {"reml": True}, "REML is for Gaussian"),
        ("y ~ x + (1 | g)", {"quadrature": 0}, "whole number of nodes"),
        ("y ~ x + (1 | g)", {"quadrature": 500}, "limit of 201"),
        ("y ~ x + (1 | g) + (1 | h)", {"quadrature": 5}, "one grouping factor"),
        ("y ~ x", {"dispersion": "~ x"}, "nbinom2"),
        ("y > 1 ~ x", {"family": "betabinomial"}, "single trials"),
        ("0 * y ~ x", {"family": "truncated_nbinom2", "zero_inflation": "~ 1"}, "is 0 in every row"),
    ],
)
def test_a_bad_call(formula, arguments, message):
    with pytest.raises(lf.LackfitError, match=message):
        lf.fit(formula, sample("poisson").assign(gap=np.nan), **{"family": "poisson"} | arguments)


def test_an_empty_table_and_a_duplicate_column():
    data = sample("poisson")
    with pytest.raises(lf.LackfitError, match=r"[Nn]o rows"):
        fit_to(data[:0], "poisson")
    with pytest.raises(lf.LackfitError, match=r"'x'|x "):
        fit_to(pd.concat([data, data["x"]], axis=1), "poisson")


def test_a_row_identifier_as_a_fixed_factor_is_refused_by_name():
    data = pd.DataFrame({"y": 1, "patient": np.arange(30_000).astype(str)})
    with pytest.raises(lf.LackfitError, match=r"limit is 2,000.*patient"):
        lf.fit("y ~ patient", data, family="poisson")


def test_a_huge_zero_inflation_formula_is_refused_by_name():
    rows = np.arange(200_000)
    with pytest.raises(lf.LackfitError, match=r"limit.*factor\(site\)"):
        lf.fit("y ~ 1", {"y": rows % 3, "site": rows % 1_500}, family="poisson", zero_inflation="~ factor(site)")


def test_too_many_crossed_effects_are_refused_by_name():
    rows = np.arange(60_000)
    with pytest.raises(lf.LackfitError, match=r"item are crossed with those of user.*limit"):
        lf.fit(
            "y ~ (1 | user) + (1 | item)", {"y": rows % 3, "user": rows // 2, "item": rows % 20_001}, family="poisson"
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.residuals("pearsons"), "Did you mean 'pearson'"),
        (lambda fit: fit.residuals("deviance", "marginal"), "no marginal form"),
        (lambda fit: fit.residuals("quantile", standardized=True), "Only Pearson and deviance"),
        (lambda fit: fit.residuals("quantile", seed=-1), "seed"),
        (lambda fit: fit.fitted("population"), "no target"),
        (lambda fit: fit.simulate(0), "at least 1"),
        (lambda fit: fit.simulate(10**9), "past the limit"),
        (lambda fit: fit.refit([1, 2]), "2 values for 120 rows"),
        (lambda fit: fit.refit(np.full(120, 0.5)), "whole number"),
        (lambda fit: fit.predict({"x": [0], "f": ["new"], "g": [0]}), "new"),
        (lambda fit: fit.predict({"f": ["a"], "g": [0]}), "'x'"),
    ],
)
def test_a_bad_request(call, message):
    with pytest.raises(lf.LackfitError, match=message):
        call(fit_to(sample("poisson"), "poisson", "x + f + (1 | g)"))


@pytest.mark.parametrize("call", [lf.Fit.simulate, lf.Fit.zero_probability, lambda fit: fit.residuals("quantile")])
def test_a_quasi_family_has_no_distribution(call):
    with pytest.raises(lf.LackfitError, match="nbinom1 or nbinom2"):
        call(fit_to(sample("poisson"), "quasipoisson"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.refit(3), "the single value 3"),
        (lambda fit: fit.by_cluster("f:g"), "choices are: g, g:f"),
        (lambda fit: fit.residuals("pearson", "conditional", 7), "True or False, not 7"),
        (lambda fit: fit.profile("x", "wide"), "must be numbers"),
        (lambda fit: fit.profile("x", [[0, 1]]), "one-dimensional"),
        (lambda fit: fit.predict({"x": [0]}), "no column 'g'.*target='marginal'"),
    ],
)
def test_a_bad_argument_of_a_method(call, message):
    data = sample("poisson")
    data.loc[0, "x"] = np.nan
    with pytest.raises(lf.LackfitError, match=message):
        call(fit_to(data, "poisson", "x + (1 | g/f)"))


@pytest.mark.parametrize("wrong", [3.5, "zz", [[1]], object(), np.array(2.5), np.ones((120, 2)), pd.NA], ids=type)
def test_arguments_of_the_wrong_type(wrong):
    data = sample("poisson")
    fit = fit_to(data, "poisson", "x + (1 | g)")
    model = partial(lf.fit, formula="y ~ x", data=data, family="poisson")
    for call, names in [
        (model, inspect.signature(lf.fit).parameters),
        (partial(lf.compare, fit, fit), ["names", "bootstrap", "replicates"]),
        (fit.confint, ["level", "method", "parameters"]),
        (fit.profile, ["name"]),
        (fit.predict, ["data", "target", "scale", "offset"]),
        (fit.residuals, ["kind", "target"]),
        (fit.table, ["target", "kinds"]),
        (fit.units, ["kind"]),
        (fit.refit, ["response"]),
        (fit.plot, ["kind", "residual", "standardized", "target", "scale", "seed"]),
        (fit.check, ["checks", "statistics"]),
        (partial(lf.from_simulations, data["y"], fit.simulate(20)), ["family"]),
        (lf.datasets.load, ["name"]),
        (lf.datasets.describe, ["name"]),
        (fit.by_cluster, ["name", "refit"]),
    ]:
        for name in names:
            with pytest.raises(lf.LackfitError):
                call(**{name: wrong})


def test_reml_takes_any_false_value():
    assert not fit_to(sample("gaussian"), "gaussian", "x + (1 | g)", reml=np.False_).reml


def test_a_polars_table_is_no_column():
    polars, data = pytest.importorskip("polars"), sample("poisson")
    with pytest.raises(lf.LackfitError, match="one-dimensional"):
        fit_to(data, "poisson", weights=polars.DataFrame({"w": data["w"].to_numpy()}))


def test_outcomes_coded_1_and_2_are_pointed_to_factor():
    with pytest.raises(lf.LackfitError, match=r"write factor\(y\)"):
        lf.fit("y ~ 1", {"y": [1, 2, 2]}, family="binomial")


@pytest.mark.parametrize(("family", "value"), [("poisson", 0), ("binomial", 9)])
def test_no_predictor_is_blamed_for_a_constant_response(family, value):
    with pytest.warns(lf.LackfitWarning, match="has one outcome in every row"):
        fit_to(sample(family).assign(y=value), family)


def test_an_array_without_dimensions_is_one_value():
    data, lone = sample("poisson"), np.array(2.0)
    values = partial(lf.from_values, observed=data["y"], mean=data["y"] + 1, family="poisson")
    for call, name in [(values, "observed"), (values, "predictors"), (fit_to(data, "poisson").check, "coords")]:
        with pytest.raises(lf.LackfitError):
            call(**{name: lone})
