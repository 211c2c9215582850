import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import lackfit as lf


@pytest.mark.parametrize(
    ("family", "observed", "mean", "trials", "expected"),
    [
        ("binomial", [0, 1, 0, 1], [0.2, 0.35, 0.6, 0.8], None, [-0.2, 0.65, -0.6, 0.2]),
        ("binomial", 0, 0.3, None, [-0.3]),
        ("binomial", [5, 0], [0.25, 0.25], 12, [2, -3]),
        ("binomial", [3], [0.4], [8], [-0.2]),
        ("poisson", [0, 0, 0, 4], [0.2, 0.6, 1.1, 2.0], None, [-0.2, -0.6, -1.1, 2.0]),
        ("poisson", [0], [0.15], None, [-0.15]),
    ],
)
def test_worked_response_residuals(family, observed, mean, trials, expected):
    values = lf.from_values(observed, mean, family=family, trials=trials)
    assert values.residuals("response").tolist() == pytest.approx(expected)


def test_worked_zero_probabilities():
    values = lf.from_values([0, 0, 0, 0], [0.15, 0.2, 0.6, 1.1], family="poisson")
    assert values.zero_probability().round(3).tolist() == [0.861, 0.819, 0.549, 0.333]


def responses():
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    mean, share = np.exp(0.8 + 0.4 * x), rng.beta(2 * np.exp(0.4 * x), 3)
    count = rng.negative_binomial(2, 2 / (2 + mean))
    amount = rng.gamma(3, mean / 3)
    return pd.DataFrame(
        {"x": x, "count": count, "positive": np.maximum(rng.negative_binomial(3, 1 / (1 + mean)), 1), "amount": amount}
        | {"claim": amount * count, "share": share, "wins": rng.binomial(9, share)}
    )


@pytest.mark.parametrize(
    ("family", "column"),
    [
        *[(family, "amount") for family in ("gaussian", "gamma", "inverse_gaussian")],
        *[(family, "count") for family in ("poisson", "quasipoisson", "nbinom1", "nbinom2")],
        *[(family, "positive") for family in ("truncated_poisson", "truncated_nbinom2")],
        *[(family, "wins") for family in ("binomial", "quasibinomial", "betabinomial")],
        ("beta", "share"),
        ("tweedie", "claim"),
    ],
)
def test_a_fits_own_predictions_give_its_residuals(family, column):
    data, trials = responses(), 9 if column == "wins" else None
    link = "log" if family in ("gamma", "inverse_gaussian") else None
    fit = lf.fit(f"{'cbind(wins, 9 - wins)' if trials else column} ~ x", data, family=family, link=link)
    known = {"dispersion": fit.family_parameters["theta"]} if family == "truncated_nbinom2" else {}
    values = lf.from_values(data[column], fit.predict(), family=family, trials=trials, **known)
    for kind in ("response", "pearson", "deviance", *["quantile"] * (not family.startswith("quasi"))):
        np.testing.assert_allclose(values.residuals(kind), fit.residuals(kind), atol=2e-5)
    assert values.estimated_dispersion == (bool(fit.family_parameters) and not known)


def test_theta_is_estimated_with_the_truncated_means_held():
    y = responses()["positive"]

    def loss(log_theta):
        theta = np.exp(log_theta)
        mean = optimize.brentq(lambda mu: mu / stats.nbinom.sf(0, theta, theta / (theta + mu)) - 7, 1e-3, 7)
        whole = stats.nbinom(theta, theta / (theta + mean))
        return -np.sum(whole.logpmf(y) - whole.logsf(0))

    rows = lf.from_values(y, 7, family="truncated_nbinom2").distribution()
    assert rows.mean == pytest.approx(7)
    assert np.log(rows.dispersion[0]) == pytest.approx(optimize.minimize_scalar(loss, bounds=(-2, 3)).x, abs=1e-4)


@pytest.mark.parametrize("family", ["nbinom2", "truncated_poisson"])
def test_extra_zeros(family):
    data = responses().assign(count=lambda data: data["count"] * (np.arange(300) % 3 > 0))
    fit = lf.fit("count ~ x", data, family=family, zero_inflation="~ 1")
    extra = 1 / (1 + np.exp(-fit.side_coef["zero_inflation"]["estimate"].iloc[0]))
    values = lf.from_values("count", fit.predict(), family=family, zero_probability=extra, data=data)
    np.testing.assert_allclose(values.zero_probability(), fit.zero_probability(), atol=1e-6)
    np.testing.assert_allclose(values.residuals("quantile"), fit.residuals("quantile"), atol=1e-5)


def test_given_parameters_and_weights_are_used():
    values = lf.from_values([1, 4], [0, 0], family="gaussian", dispersion=[4, 1], weights=[1, 0.25])
    assert values.residuals("quantile").tolist() == pytest.approx([0.5, 2])
    claims = lf.from_values(responses()["claim"], 6, family="tweedie", power=1.3).distribution()
    assert claims.variance == pytest.approx(claims.dispersion[0] * 6**1.3)
    assert lf.from_values([0, 6], [2, 2], family="quasipoisson").standardizing_scale == pytest.approx(5)
    assert lf.from_values([0, 6], [2, 2], family="quasipoisson", dispersion=3).standardizing_scale == 3


def test_rows_keep_their_labels_and_gaps():
    index = pd.Index(list("dcba"))
    observed, site = pd.Series([1, None, 3, 0], index), pd.Series(list("uuvv"), index, name="site")
    values = lf.from_values(observed, [2, 2, np.nan, 2], family="poisson", cluster=site, predictors={"x": [1, 2, 3, 4]})
    table = pickle.loads(pickle.dumps(values)).table()
    assert table.index.equals(index)
    np.testing.assert_allclose(table["response_conditional"], [-1, np.nan, np.nan, -2])
    assert table["site"].iloc[[0, 3]].tolist() == ["u", "v"]
    assert values.sample.predictors["x"].tolist() == [1, 4]
    with pytest.raises(lf.LackfitError, match="another order"):
        lf.from_values(observed, observed.sort_index(), family="poisson")


@pytest.mark.parametrize(("family", "observed"), [("binomial", [0, 1, 1]), ("nbinom2", [0, 1, 4])])
def test_means_at_a_limit(family, observed):
    values = lf.from_values(observed, [0, 1, 0.5], family=family)
    for kind in ("response", "pearson", "deviance"):
        assert values.residuals(kind)[:2].tolist() == pytest.approx([0, 0], abs=1e-7)
    with pytest.warns(lf.LackfitWarning, match="rules out .* row 0"):
        impossible = lf.from_values([1, 1, 1], [0, 1, 0.5], family=family).residuals("quantile")
    assert 8 < impossible[0] < np.inf


@pytest.mark.parametrize(
    ("observed", "mean", "options", "message"),
    [
        ([5, 0], [3, 3], {"family": "binomial", "trials": 12}, "3 in row 0.*per trial"),
        ([5, 0], 0.2, {"family": "binomial"}, "give trials="),
        ([0.5, 0], 0.2, {"family": "binomial", "trials": 4}, "number of successes"),
        ([5, 0], 0.2, {"family": "binomial", "trials": 4}, "more successes than trials"),
        ([1, 2], [1, -1], {"family": "poisson"}, "row 1.*link"),
        ([1, 2], [1, 1, 1], {"family": "poisson"}, "3 values for 2 rows"),
        ([1, 2], 1, {"family": "poisson", "dispersion": 2}, "takes no dispersion"),
        ([1, 2], [1, 2], {"family": "gaussian"}, "exactly"),
        ([1, 2], 1, {"family": "tweedie", "power": 2}, "between 1 and 2"),
        ([], [], {"family": "poisson"}, "No rows"),
    ],
)
def test_refusals(observed, mean, options, message):
    with pytest.raises(lf.LackfitError, match=message):
        lf.from_values(observed, mean, **options)


def test_the_check_finds_overdispersion_and_says_that_nothing_is_refitted():
    data = responses()
    report = lf.from_values(data["count"], np.exp(0.8 + 0.4 * data["x"]), family="poisson").check()
    assert report["dispersion"].status == "problem"
    assert "known only by its predicted means" in report.results.method


@pytest.mark.parametrize("family", ["tweedie", "truncated_nbinom2"])
def test_a_search_that_starts_on_some_rows_ends_at_the_optimum_of_all(family, monkeypatch):
    rng = np.random.default_rng(2)
    mean = np.exp(rng.normal(1, 0.3, 110_000))
    if family == "tweedie":
        observed = rng.gamma(2 * rng.poisson(mean)) / 2
    else:
        observed, mean = 1 + rng.negative_binomial(1, 1 / (1 + mean)), 1 + mean
    quick = lf.from_values(observed, mean, family=family).distribution()
    monkeypatch.setattr("lackfit.adapters.held._PILOT_FROM_ROWS", 10**9)
    full = lf.from_values(observed, mean, family=family).distribution()
    assert [*quick.dispersion, *quick.power] == pytest.approx([*full.dispersion, *full.power], rel=2e-4)
