"""Models that are the same in theory give the same answers."""

import warnings

import numpy as np
import pandas as pd
import pytest
from model.samples import WHOLE_FAMILIES, fit_to, sample
from numpy.testing import assert_allclose

import lackfit as lf
from lackfit.families import FAMILIES

pytestmark = pytest.mark.filterwarnings("error")
every_family = pytest.mark.parametrize("family", FAMILIES)
MODELS = [(name, "") for name in FAMILIES] + [(name, " + (1 | g)") for name in WHOLE_FAMILIES]
MODELS += [(name, " + (x | g) + (1 | h)") for name in ("gaussian", "binomial", "nbinom2")]
every_model = pytest.mark.parametrize(("family", "random"), MODELS)


def assert_same(one, other, loglik=True):
    assert one.converged and other.converged
    assert_allclose((one.coef.to_numpy() - other.coef.to_numpy()) / one.se, 0, atol=1e-3)
    assert_allclose(one.se, other.se, rtol=2e-3)
    if loglik:
        assert_allclose(one.loglik, other.loglik, atol=1e-5)


@every_model
def test_row_order_and_cluster_names(family, random):
    data = sample(family)
    shuffled = data.sample(frac=1, random_state=1).assign(g=lambda d: "site " + (99 - d["g"]).astype(str))
    fit, other = (fit_to(rows, family, "x + f" + random) for rows in (data, shuffled))
    assert_same(fit, other)
    assert_allclose(other.residuals().sort_index(), fit.residuals(), atol=1e-3)
    assert np.square(fit.residuals()).sum() == pytest.approx(fit.deviance)


@every_model
@pytest.mark.parametrize(("factor", "origin"), [(1e-9, 0), (86_400, 1.7e9), (-1e12, 0)])
def test_units_of_a_predictor(family, random, factor, origin):
    data, ml = sample(family), {"reml": False}
    fit = fit_to(data, family, "x * f" + random, **ml)
    other = fit_to(data.assign(x=origin + factor * data["x"]), family, "x * f" + random, **ml)
    assert other.converged
    assert_allclose(other.fitted(), fit.fitted(), rtol=1e-3, atol=1e-4)
    assert_allclose(other.loglik, fit.loglik, atol=1e-5)
    assert_allclose([other.coef["x"] * factor, other.se["x"] * abs(factor)], [fit.coef["x"], fit.se["x"]], rtol=2e-3)


@pytest.mark.parametrize("random", ["", " + (x | g)"])
@pytest.mark.parametrize("factor", [1e-12, 1e12])
@pytest.mark.parametrize(
    ("family", "link"),
    [
        ("gaussian", "identity"),
        ("gamma", "log"),
        ("gamma", "inverse"),
        ("inverse_gaussian", "inverse_squared"),
        ("tweedie", "log"),
    ],
)
def test_units_of_the_response(family, link, factor, random):
    data = sample(family, sd=0.6 * (link in ("log", "identity")))
    fit, other = (fit_to(data.assign(y=data["y"] * by), family, "x" + random, link=link) for by in (1, factor))
    assert other.converged and [note.topic for note in other.notes] == [note.topic for note in fit.notes]
    assert_allclose(other.fitted() / factor, fit.fitted(), rtol=1e-3, atol=1e-4)
    assert_allclose(other.residuals("quantile"), fit.residuals("quantile"), atol=2e-3)


@every_model
def test_names_of_fixed_levels(family, random):
    data = sample(family)
    renamed = data.assign(f=data["f"].map({"a": "z", "b": "[T.y]", "c": " "}))
    fit, other = (fit_to(rows, family, "x + f" + random) for rows in (data, renamed))
    assert_allclose(other.fitted(), fit.fitted(), rtol=1e-3, atol=1e-4)
    assert_allclose(other.loglik, fit.loglik, atol=1e-5)


@every_family
def test_weights_against_repeated_rows(family):
    data = sample(family)
    weighted, repeated = fit_to(data, family, weights="w"), fit_to(data.loc[data.index.repeat(data["w"])], family)
    if family == "tweedie":  # Precision weights estimate another power; at the same power the scores agree.
        mean, power = weighted.fitted(), weighted.family_parameters["power"]
        assert (data["w"] * (data["y"] - mean) * mean ** (1 - power)) @ data["x"] == pytest.approx(0, abs=1e-5)
    elif FAMILIES[family].free_scale or FAMILIES[family].quasi_for:
        assert_allclose(weighted.coef, repeated.coef, atol=1e-6)
    else:
        assert_same(weighted, repeated)


@every_model
def test_zero_weights_against_dropped_rows(family, random):
    data = sample(family).assign(w=lambda d: 1.0 * ((d.index % 7 > 0) & (d["g"] != 3)))
    right = "x + f" + random
    weighted, dropped = fit_to(data, family, right, weights="w"), fit_to(data[data["w"] > 0], family, right)
    assert_same(weighted, dropped)
    assert (weighted.nobs, weighted.df_resid) == (dropped.nobs, dropped.df_resid)
    assert_allclose([weighted.deviance, weighted.null_deviance], [dropped.deviance, dropped.null_deviance], rtol=1e-4)


@pytest.mark.parametrize("random", ["", " + (1 | g)"])
@pytest.mark.parametrize("family", ["gaussian", "gamma", "tweedie", "beta"])
def test_rows_of_no_weight_change_no_residual_or_influence(family, random):
    data = sample(family).assign(w=lambda d: d["w"] * ((d.index % 7 > 0) & (d["g"] != 3)))
    used = data["w"] > 0
    data.loc[~used, "x"] += 4
    weighted, dropped = (
        fit_to(rows, family, "x" + random, weights="w", dispersion="~ x") for rows in (data, data[used])
    )
    assert_allclose([weighted.deviance, weighted.bic], [dropped.deviance, dropped.bic], rtol=1e-4)
    assert_allclose(weighted.residuals("pearson")[used], dropped.residuals("pearson"), atol=1e-3)
    influence = weighted.by_cluster("g")["influence"]
    assert influence[3] == 0
    assert_allclose(influence.drop(3), dropped.by_cluster("g")["influence"], rtol=2e-3)
    assert ("g: 14 clusters" in weighted.summary()) == bool(random)


@pytest.mark.parametrize("random", ["", " + (1 | g)", " + (1 | g) + (1 | h)"])
@pytest.mark.parametrize(("family", "link"), [("binomial", "logit"), ("binomial", "cloglog"), ("poisson", "log")])
def test_grouped_against_single_rows(family, link, random):
    data = sample(family, 400).assign(x=lambda d: d["x"] > 0, g=lambda d: d["g"] // 4)
    data = data.assign(y=data["y"] > 5) if family == "binomial" else data
    fit = lf.fit("y ~ x" + random, data, family=family, link=link)
    grouped = fit.grouped()
    assert grouped.nobs == len(data.drop_duplicates(["x", *(name for name in "gh" if name in random)]))
    assert_same(fit, grouped, loglik=False)


@pytest.mark.parametrize("random", ["", " + (1 | g)"])
def test_every_spelling_of_a_binomial(random):
    data = sample("binomial").assign(share=lambda d: (d["y"] / d["n"]).round(3))
    trials = data.loc[data.index.repeat(9)].assign(hit=lambda d: np.tile(np.arange(9), len(data)) < d["y"])
    trials = trials.assign(number=trials["hit"] * 1, label=np.where(trials["hit"], "yes", "no"))
    fit = fit_to(data, "binomial", "x" + random)
    for left in ("y/n", "share"):
        assert_same(fit, lf.fit(f"{left} ~ x{random}", data, family="binomial", weights="n"))
    for left in ("hit", "number", "label"):
        assert_same(fit, lf.fit(f"{left} ~ x{random}", trials, family="binomial"), loglik=False)


def test_offset_against_rate():
    data = sample("poisson")
    counts = lf.fit("y ~ x + offset(log(w))", data, family="quasipoisson")
    rates = lf.fit("y/w ~ x", data, family="quasipoisson", weights="w")
    assert_same(counts, rates, loglik=False)
    assert_allclose([counts.deviance, counts.null_deviance], [rates.deviance, rates.null_deviance])


@every_model
def test_an_offset_counts_once(family, random):
    data = sample(family).assign(shift=lambda d: 0.3 * d["x"] + 0.2, half=lambda d: d["shift"] / 2)
    plain = fit_to(data, family, "x" + random)
    inside = fit_to(data, family, "x + offset(shift)" + random)
    assert_allclose(inside.coef, plain.coef - [0.2, 0.3], atol=1e-4)
    if not random and not inside.model.likelihood.extras:
        assert inside.null_deviance == pytest.approx(fit_to(data, family, "1 + offset(shift)").deviance)
    named = fit_to(data, family, "x" + random, offset="shift")
    split = fit_to(data, family, "x + offset(half)" + random, offset=data["half"].to_numpy())
    for fit, given in ((inside, {}), (named, {}), (split, {"offset": data["half"].to_numpy()})):
        assert_same(fit, inside)
        assert fit.null_deviance == pytest.approx(inside.null_deviance)
        assert_allclose(fit.predict(data, **given), plain.predict(), rtol=1e-3, atol=1e-4)
        if not fit.family.quasi_for:
            assert np.isclose(fit.simulate(), plain.simulate(), rtol=1e-2, atol=1e-3).mean() > 0.95


@pytest.mark.parametrize("family", WHOLE_FAMILIES)
def test_a_variance_of_zero_is_the_glm(family):
    copies = pd.concat([sample(family, 30).assign(g=cluster) for cluster in range(4)])
    mixed, plain = fit_to(copies, family, "x + (1 | g)", reml=False), fit_to(copies, family, "x")
    assert mixed.converged and mixed.singular and mixed.random_cov["g"].iloc[0, 0] == 0
    assert_allclose(mixed.coef, plain.coef, atol=1e-4)
    assert mixed.loglik == pytest.approx(plain.loglik, abs=1e-6)
    assert_allclose(mixed.residuals("quantile", "marginal"), plain.residuals("quantile"), atol=1e-3)
    assert_allclose(mixed.leverage(), plain.leverage(), atol=1e-4)


@pytest.mark.parametrize("term", ["scale(x)", "poly(x, 3)", "bs(x, df = 5)", "ns(x, df = 3)", "x + (scale(x) | g)"])
def test_transforms_predict_from_their_training_state(term):
    data = sample("poisson")
    fit = fit_to(data, "poisson", term)
    assert_allclose(fit.predict(data[3:6]), fit.fitted()[3:6])


@pytest.mark.filterwarnings("ignore::lackfit.LackfitWarning")
def test_a_refit_of_a_mixture_finds_the_highest_maximum():
    data, y = sample("nbinom2", 60, zeros=0.2), sample("nbinom2", 60, 35, zeros=0.2)["y"]
    first, fresh = (fit_to(rows, "nbinom2", "x", zero_inflation="~ x") for rows in (data, data.assign(y=y)))
    assert first.refit(y).loglik == pytest.approx(fresh.loglik, abs=1e-6)


def test_a_refit_that_ends_at_a_limit_has_the_standard_errors_of_a_fresh_fit():
    data = sample("truncated_nbinom2")
    first = fit_to(data, "truncated_nbinom2", "x + f + (1 | g)", quadrature=1)
    for seed in range(40):
        y = 1 + np.random.default_rng(seed).poisson(0.1, len(data))
        with warnings.catch_warnings(action="ignore", category=lf.LackfitWarning):
            fresh = fit_to(data.assign(y=y), "truncated_nbinom2", "x + f + (1 | g)", quadrature=1)
            assert_allclose(first.refit(y).se, fresh.se, rtol=5e-3)
