"""Planted faults of known size must be reported at that size and in the right place."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import lackfit as lf
from lackfit.checks import CHECKS, run_checks


def findings(formula, data, family, fit=None, **arguments):
    return run_checks(lf.fit(formula, data, family=family, **(fit or {})), **arguments).findings


def design(rows, clusters=1, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.uniform(-1, 1, rows), "z": rng.normal(size=rows), "g": np.arange(rows) * clusters // rows}
    return pd.DataFrame(columns, index=np.arange(rows) + 1000), rng


def test_known_results_on_real_data():
    quine, formula = lf.datasets.load("quine"), "Days ~ Eth + Sex + Age + Lrn"
    poisson = findings(formula, quine, "poisson")["dispersion"]
    assert poisson.status == "problem"
    assert poisson.effect == pytest.approx(13.17, rel=0.03)  # R's quasipoisson dispersion
    assert findings(formula, quine, "nbinom2")["dispersion"].status == "ok"
    formula = "SiblingNegotiation ~ FoodTreatment * SexParent + offset(log(BroodSize)) + (1 | Nest)"
    assert findings(formula, lf.datasets.load("owls"), "poisson")["dispersion"].status == "problem"


def test_the_variance_ratio_in_both_directions():
    data, rng = design(4000)
    mean = np.exp(2 + 0.3 * data.x)
    found = findings("y ~ x", data.assign(y=rng.negative_binomial(mean, 0.5)), "poisson")["dispersion"]
    assert (found.status, found.effect) == ("problem", pytest.approx(2, rel=0.08))
    found = findings("y ~ x", data.assign(y=rng.binomial(np.rint(2 * mean).astype(int), 0.5)), "poisson")["dispersion"]
    assert (found.status, found.effect) == ("problem", pytest.approx(0.5, rel=0.08))
    assert "too large" in found.message


def test_a_trivial_fault_in_a_large_sample_is_negligible():
    data, rng = design(60_000)
    data["y"] = rng.negative_binomial(np.exp(1 + 0.3 * data.x) / 0.03, 1 / 1.03)
    found = findings("y ~ x", data, "poisson")
    assert found["dispersion"].status == "negligible"
    assert found["dispersion"].p_value <= 0.05
    assert not any(finding.status == "problem" for finding in found.values())


def test_many_zeros_are_fine_where_each_row_expects_them():
    data, rng = design(1500)
    data["y"] = rng.poisson(np.exp(-2.5 + 2 * data.x))
    assert (data.y == 0).mean() > 0.8
    assert findings("y ~ x", data, "poisson")["zeros"].status == "ok"
    data["y"] = rng.poisson(np.exp(1.5 + 0.3 * data.x)) * (rng.random(1500) > 0.1)
    found = findings("y ~ x", data, "poisson")["zeros"]
    assert found.status == "problem"
    assert f"{(data.y == 0).sum()} zeros" in found.message


def test_outliers_are_named_by_the_inputs_labels():
    data, rng = design(300)
    data["y"] = data.x + rng.normal(size=300)
    data.loc[1003, "x"] = np.nan
    data.loc[[1100, 1200], "y"] += [-8, 12]
    assert findings("y ~ x", data, "gaussian")["outliers"].rows == (1200, 1100)


def test_a_trend_is_placed_and_sized_and_a_curve_mends_it():
    data, rng = design(2500)
    data["y"] = data.z + 1.5 * data.x**2 + rng.normal(size=2500)
    found = findings("y ~ x + z", data, "gaussian")["trend"]
    assert (found.status, found.predictor) == ("problem", "x")
    assert found.effect == pytest.approx(1.5 * (0.97**2 - 1 / 3), rel=0.2)
    assert findings("y ~ poly(x, 2) + z", data, "gaussian")["trend"].status == "ok"


def test_a_wrong_link_is_a_trend_along_the_linear_predictor():
    data, rng = design(2500)
    data["y"] = rng.poisson(np.maximum(10 + 4 * data.x + 2 * data.z, 0.1))
    found = findings("y ~ x + z", data, "poisson")["trend"]
    assert (found.status, found.predictor) == ("problem", None)


def test_spread_between_levels():
    data, rng = design(2400)
    data["kind"] = rng.choice(["calm", "plain", "wild"], 2400)
    data["y"] = data.x + rng.normal(size=2400) * data.kind.map({"calm": 1, "plain": 1.3, "wild": 2})
    found = findings("y ~ x + kind", data, "gaussian")["spread"]
    assert (found.predictor, found.effect) == ("kind", pytest.approx(4, rel=0.2))
    assert "at wild as at calm" in found.message


def test_a_missing_slope_is_sized_as_lme4_estimates_it():
    sleep = lf.datasets.load("sleepstudy")
    found = findings("Reaction ~ Days + (1 | Subject)", sleep, "gaussian")["random_slope"]
    assert (found.status, found.predictor, found.group) == ("problem", "Days", "Subject")
    assert found.effect == pytest.approx(5.92, rel=0.2)
    assert findings("Reaction ~ Days + (Days | Subject)", sleep, "gaussian")["random_slope"].status == "not_applicable"


def test_clustering_gives_the_intraclass_correlation_and_shields_the_other_checks():
    data, rng = design(2000, 100)
    data["w"] = rng.normal(size=100)[data.g]
    data["y"] = data.x + data.w + rng.normal(size=100)[data.g] + rng.normal(size=2000)
    found = findings("y ~ x + w", data, "gaussian", cluster="g")
    assert (found["clustering"].status, found["clustering"].effect) == ("problem", pytest.approx(0.5, abs=0.08))
    assert found["trend"].status != "problem"
    assert findings("y ~ x + (1 | g)", data, "gaussian", cluster="g")["clustering"].status == "not_applicable"


def test_serial_correlation_with_dates_gaps_and_shuffled_rows():
    data, rng = design(1500, 10)
    noise = rng.normal(size=1500)
    for row in range(1, 1500):
        noise[row] += 0.5 * noise[row - 1]
    data["y"] = data.x + noise + rng.normal(size=10)[data.g]
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(1500) % 150, "D")
    found = findings("y ~ x + (1 | g)", data.sample(frac=0.9, random_state=1), "gaussian", time="day")["temporal"]
    assert (found.status, found.group, found.effect) == ("problem", "g", pytest.approx(0.5, abs=0.08))


def test_coordinates_in_any_form_give_one_answer():
    data, rng = design(300)
    data["y"] = rng.poisson(np.exp(1 + 0.5 * np.sin(4 * data.x) * np.cos(2 * data.z)))
    forms = (["x", "z"], data[["x", "z"]], data[["x", "z"]].to_numpy(), (data.x, data.z))
    found = {findings("y ~ 1", data, "poisson", coords=coords, checks="spatial")["spatial"] for coords in forms}
    assert [finding.status for finding in found] == ["problem"]


def test_single_trials_are_checked_by_pattern():
    data, rng = design(900)
    data["a"], data["b"] = rng.choice(["p", "q", "r"], 900), rng.choice(["u", "v"], 900)
    data["y"] = rng.random(900) < expit(2 * ((data.a == "q") & (data.b == "v")) - 1)
    found = findings("y ~ a + b", data, "binomial")
    assert found["distribution"].status == "problem"
    assert "6 patterns" in found["distribution"].message
    assert {found[name].status for name in ("dispersion", "zeros", "spread")} == {"not_applicable"}
    assert findings("y ~ a * b", data, "binomial")["distribution"].status == "not_applicable"
    assert (
        "weak evidence" in findings("died ~ age + uncons", lf.datasets.load("icu"), "binomial")["distribution"].message
    )


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_frequency_table_is_checked_as_its_rows(family):
    data, rng = design(600)
    data["x"] = data.x.round(1)
    data["y"] = rng.poisson(np.exp(data.x)) if family == "poisson" else 1 * (rng.random(600) < expit(data.x))
    table = data.groupby(["x", "y"]).size().rename("count").reset_index()
    whole = findings("y ~ x", data.sort_values(["x", "y"]), family)
    tallied = findings("y ~ x", table, family, {"weights": "count"})
    for name in ("distribution", "dispersion", "trend"):
        assert tallied[name].p_value == whole[name].p_value


def test_what_cannot_be_tested_says_why():
    data, rng = design(80)
    data["y"], data["w"] = rng.poisson(3, 80), rng.uniform(1, 2, 80)
    assert "Fractional weights" in findings("y ~ x", data, "poisson", {"weights": "w"})["dispersion"].message
    quasi = findings("y ~ x", data, "quasipoisson")
    assert tuple(quasi) == CHECKS
    assert {name for name, finding in quasi.items() if finding.p_value is not None} == {"trend", "spread"}
    assert "no distribution" in quasi["zeros"].message


def test_checks_of_the_estimates():
    data, rng = design(120, 12)
    data["twin"], data["arm"] = data.x + 0.02 * rng.normal(size=120), np.tile(["a", "b", "c"], 40)
    data["y"] = rng.poisson(3, 120) * (data.arm != "c")
    with pytest.warns(lf.LackfitWarning, match="Separation"):
        found = findings("y ~ x + twin + arm", data, "poisson")
    assert (found["separation"].status, found["separation"].terms, found["separation"].p_value) == (
        "problem",
        ("arm",),
        None,
    )
    assert (found["collinearity"].status, found["collinearity"].terms) == ("caution", ("x", "twin"))
    data["y"] = data.x + rng.normal(size=120)
    inflation = 1 / (1 - np.corrcoef(data.x, data.twin)[0, 1] ** 2)
    assert findings("y ~ x + twin", data, "gaussian")["collinearity"].effect == pytest.approx(inflation)
    data.loc[1007, ["x", "y"]] = 9, -9
    found = findings("y ~ x", data, "gaussian")["influence"]
    assert (found.status, found.rows) == ("caution", (1007,))


def test_a_users_statistic_meets_the_same_replicates():
    quine = lf.datasets.load("quine")
    statistics = {"largest": lambda y, fitted: y.max(), "total": lambda y, fitted: y.sum()}
    found = findings("Days ~ Eth", quine, "poisson", checks=[], statistics=statistics)
    assert (found["largest"].status, found["total"].status) == ("problem", "ok")


def test_one_seed_gives_one_report_on_any_threads_and_the_model_is_unchanged(monkeypatch):
    fit = lf.fit("count ~ spp + mined + (1 | site)", lf.datasets.load("salamanders"), family="poisson")
    before = pickle.dumps(fit.solution.estimate)
    first = run_checks(fit, seed=4).findings
    monkeypatch.setenv("LACKFIT_THREADS", "1")
    assert run_checks(fit, seed=4).findings == first
    with ThreadPoolExecutor(3) as executor:
        assert run_checks(fit, seed=4, executor=executor).findings == first
    assert run_checks(fit, seed=5).findings != first
    assert pickle.dumps(fit.solution.estimate) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"checks": ["dispersoin"]}, "Did you mean 'dispersion'"),
        ({"cluster": "Ethnic"}, "no column 'Ethnic'"),
        ({"cluster": [1, 2]}, "2 values for 146 rows"),
        ({"time": "Age"}, "Age holds text"),
        ({"time": [np.nan] * 146}, "row 0"),
        ({"checks": 3}, "no check 3"),
        ({"seed": -1}, "seed"),
        ({"statistics": {"bad": lambda y, fitted: y}}, "one finite number"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(lf.LackfitError, match=message):
        findings("Days ~ Eth", lf.datasets.load("quine"), "poisson", **arguments)


def test_the_dispersion_ratio_and_its_advice_point_the_same_way():
    found = findings("count ~ spp + mined + (1 | site) + (1 | site:spp)", lf.datasets.load("salamanders"), "nbinom1")
    assert found["dispersion"].p_value <= 0.05
    assert (found["dispersion"].effect > 1) == ("too small" in found["dispersion"].message)


def test_the_advice_on_spread_suits_its_shape_and_the_model():
    data, rng = design(900)
    data["y"] = data.x + rng.normal(size=900) * np.exp(data.x**2)
    assert "dispersion='~ poly(x, 2)'" in findings("y ~ x", data, "gaussian")["spread"].message
    assert "already has x" in findings("y ~ x", data, "gaussian", {"dispersion": "~ x"})["spread"].message
    assert lf.fit("y ~ x", data, family="gaussian").check().suggestions[0].arguments["dispersion"] == "~ poly(x, 2)"


def test_a_predictor_that_alternates_down_a_long_table_is_checked():
    rng, treated = np.random.default_rng(0), np.arange(60_000) % 2
    data = {"treated": treated, "y": rng.normal(treated, 1 + treated)}
    found = lf.check(lf.fit("y ~ treated", data, family="gaussian"), checks="spread")["spread"]
    assert (found.status, found.effect) == ("problem", pytest.approx(4, rel=0.05))
