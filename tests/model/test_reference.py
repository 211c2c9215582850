"""Thirty-five models against R's glm, MASS, lme4 and glmmTMB."""

import json
import re

import numpy as np
import pytest
from model.samples import REFERENCE, reference_data
from numpy.testing import assert_allclose
from scipy import special

import lackfit as lf

CASES = json.loads((REFERENCE / "cases.json").read_text())
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())
pytestmark = pytest.mark.filterwarnings("error")


def r_name(name):
    return frozenset(re.sub(r"\[T\.|\W", "", part) for part in name.split(":"))


def per_row(fit, name):
    if name in ("leverage", "cooks_distance"):
        return getattr(fit, name)()
    target = "marginal" if name.endswith("_marginal") else "conditional"
    kind = name.removesuffix("_marginal").removeprefix("standardized_")
    return fit.fitted(target) if kind == "fitted" else fit.residuals(kind, target, name.startswith("standardized"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_against_r(case):
    data, expected = reference_data(case["data"]), EXPECTED[case["name"]]
    fit, tolerance = lf.fit(data=data, **case["call"]), expected["tolerance"]
    assert fit.converged
    for name, value in expected["scalars"].items():
        assert getattr(fit, name) == pytest.approx(value, rel=1e-8, abs=tolerance * (1 + (name == "aic"))), name

    own = {r_name(name): name for name in fit.coef.index}
    assert own.keys() == set(map(r_name, expected["coef"]))
    for name, error in expected["se"].items():
        assert fit.coef[own[r_name(name)]] == pytest.approx(expected["coef"][name], abs=10 * tolerance * error), name
        assert fit.se[own[r_name(name)]] == pytest.approx(error, rel=10 * tolerance), name
    sds = [sd for table in fit.random_cov.values() for sd in np.sqrt(np.diag(table))]
    assert_allclose(sorted(sds), expected["random_sd"], rtol=0.01, atol=0.005)

    rows, positions = {name: np.array(values) for name, values in expected["rows"].items()}, expected["positions"]
    for name in (name for name in rows if "cdf" not in name):
        values, size = per_row(fit, name), np.abs(rows["fitted" if name.startswith("response") else name])
        assert values.index.equals(data.index)
        assert np.all(np.abs(values.iloc[positions] - rows[name]) <= tolerance * (size + size.mean())), name
    for prefix, target in (("", "conditional"), ("marginal_", "marginal")):
        if f"{prefix}cdf_at" in rows:
            share = special.ndtr(fit.residuals("quantile", target).iloc[positions])
            assert np.all(rows[f"{prefix}cdf_below"] - tolerance <= share)
            assert np.all(share <= rows[f"{prefix}cdf_at"] + tolerance)


def test_the_default_toenail_fit_is_the_accurate_one():
    call = {"formula": "outcome ~ treatment * time + (1 | patientID)", "data": lf.datasets.load("toenail")}
    default, laplace = lf.fit(**call, family="binomial"), lf.fit(**call, family="binomial", quadrature=1)
    assert abs(default.coef["Intercept"]) == pytest.approx(1.62, abs=0.005)
    assert abs(laplace.coef["Intercept"]) == pytest.approx(2.52, abs=0.005)
    assert default.quadrature > 1 and not default.notes
    assert [note.topic for note in laplace.notes] == ["approximation"]
