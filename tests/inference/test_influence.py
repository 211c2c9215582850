import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lackfit as lf
from lackfit.engine import design
from lackfit.inference import influence

HERDS = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"
DESIGNS = [
    ("y ~ x + w", "poisson"),
    ("y ~ x + w + (1 | g)", "poisson"),
    ("y ~ x + w + (1 | g)", "nbinom2"),
    ("y ~ x + w + (x | g)", "gaussian"),
    ("y ~ x + w + (1 | g/h)", "poisson"),
    ("y ~ x + w + (1 | g) + (1 | h)", "poisson"),
    ("y ~ x + w + (1 | h)", "gaussian"),
]


def clustered(formula, family):
    rng = np.random.default_rng(1)
    g, h, x = rng.integers(30, size=450), rng.integers(6, size=450), rng.normal(size=450)
    w, effects = rng.normal(size=30)[g], rng.normal(0, 0.4, (4, 180))
    eta = 1.5 + 0.3 * x + 0.2 * w + ("| g" in formula) * effects[0, g] + ("| h" in formula) * effects[1, h]
    eta += ("g/h" in formula) * effects[2, 6 * g + h] + ("x |" in formula) * x * effects[3, g]
    y = rng.normal(eta, 0.5) if family == "gaussian" else rng.poisson(np.exp(eta))
    y = rng.poisson(rng.gamma(4, np.exp(eta) / 4)) if family == "nbinom2" else y
    return lf.fit(formula, pd.DataFrame({"y": y, "x": x, "w": w, "g": g, "h": h}), family=family)


def test_exact_influence_is_that_of_a_fit_without_the_cluster():
    data = lf.datasets.load("cbpp")
    fit, without = (lf.fit(HERDS, rows, family="binomial", quadrature=1) for rows in (data, data[data.herd != 11]))
    row, change = fit.by_cluster("herd", refit=True).loc[11], without.coef - fit.coef
    assert_allclose(row.filter(like="change: ").astype(float), change, atol=1e-5)
    assert row.influence == pytest.approx(change @ np.linalg.solve(fit.vcov, change) / 4, rel=1e-4)


@pytest.mark.parametrize(("formula", "family"), DESIGNS)
def test_one_step_influence_is_near_the_exact(formula, family):
    fit = clustered(formula, family)
    quick, exact = fit.by_cluster("g").influence, fit.by_cluster("g", refit=True).influence
    assert_allclose(quick, exact, rtol=0.2, atol=0.005)


@pytest.mark.parametrize(("formula", "family"), DESIGNS)
def test_standardized_differences_are_standard_under_the_model(formula, family):
    fit = clustered(formula, family)
    values = np.array([fit.refit(y).by_cluster("g").standardized for _, y in fit.simulate(40).items()])
    assert abs(values.mean()) < 0.1
    assert values.std() == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("random", ["", "+ (1 | g)", "+ (1 | g) + (1 | h)"])
@pytest.mark.parametrize("name", ["g", "h", "other"])
def test_standardized_differences_are_those_of_dense_algebra(monkeypatch, random, name):
    monkeypatch.setattr(design, "_SHARD_ROWS", 50)
    rng = np.random.default_rng(2)
    sizes = {"g": 60, "h": 5, "other": 7, "wide": 24}
    data = pd.DataFrame({column: rng.integers(size, size=900) for column, size in sizes.items()})
    data["x"] = rng.normal(size=900)
    data["y"] = rng.poisson(np.exp(1 + 0.3 * data.x + rng.normal(0, 0.5, 60)[data.g] + 0.2 * data.h))
    fit = lf.fit(f"y ~ x * factor(wide) {random}", data, family="poisson")
    mean, cells = fit.fitted().to_numpy(), np.eye(24)[data.wide]
    fixed, members = np.hstack([cells, cells * data[["x"]].to_numpy()]), np.eye(sizes[name])[data[name]]
    shared = sum(cov.iloc[0, 0] * np.equal.outer(*[data[g].to_numpy()] * 2) for g, cov in fit.random_cov.items())
    inverse = np.linalg.inv(np.diag(1 / mean) + shared)
    left = inverse - inverse @ fixed @ np.linalg.solve(fixed.T @ inverse @ fixed, fixed.T @ inverse)
    expected = members.T @ (data.y - mean) / np.sqrt(np.diag(members.T @ left @ members))
    assert_allclose(fit.by_cluster(name).standardized, expected, rtol=1e-6)


def test_a_cluster_that_alone_determines_a_coefficient_has_no_influence_figure():
    data = lf.datasets.load("sleepstudy")
    fit = lf.fit("Reaction ~ Days + I(Subject == 308)", data, family="gaussian")
    assert fit.by_cluster("Subject", refit=True).influence.isna().tolist() == [True] + [False] * 17


def test_failed_refits_are_marked(monkeypatch):
    real = influence._Without.__call__
    monkeypatch.setattr(influence._Without, "__call__", lambda job, k: real(job, k) if k else None)
    with pytest.warns(lf.LackfitWarning, match="1 of 15 refits"):
        table = lf.fit(HERDS, lf.datasets.load("cbpp"), family="binomial").by_cluster(refit=True)
    assert table.converged.tolist() == table.influence.notna().tolist() == [False] + [True] * 14
