"""The objectives' values against dense algebra and plain integration, and their gradients against differences."""

import numpy as np
import pandas as pd
import pytest
from families import truth
from model.samples import WHOLE_FAMILIES, fit_to, sample
from numpy.testing import assert_allclose
from scipy import linalg, optimize, special, stats

from lackfit.engine import hessian
from lackfit.engine.estimate import objective_for
from lackfit.families import FAMILIES

pytestmark = pytest.mark.filterwarnings("error")
STRUCTURES = [
    "(1 | g)",
    "(x | g)",
    "(x || g)",
    "(1 | g/f)",
    "(1 | g) + (1 | h)",
    "(x | g) + (x | h)",
    "(1 | g/f) + (1 | h) + (0 + x | f)",
]


def assert_exact_gradient(fit):
    estimate = fit.solution.estimate
    objective = objective_for(fit.solution.design, fit.sample.response.data, estimate)
    x = np.clip(estimate.x, -4, 4) + np.random.default_rng(0).uniform(0.05, 0.2, estimate.x.size)

    def value(at):  # Twice, so that the second search for the modes starts at them.
        objective.modes = [state.modes for state in objective.evaluate(at).state] if estimate.modes else []
        return objective.evaluate(at).value

    values = [[value(x + 2e-3 * k * axis) for k in (-2, -1, 1, 2)] for axis in np.eye(x.size)]
    differences = np.array(values) @ [1, -8, 8, -1] / (12 * 2e-3)
    assert_allclose(objective.evaluate(x).gradient, differences, rtol=1e-5, atol=1e-4)
    if estimate.modes and estimate.nodes == 1 and not estimate.restricted:
        assert_exact_fixed_curvature(objective, x)


def assert_exact_fixed_curvature(objective, x):
    fixed = objective.design.mean_span

    def gradient(at):
        objective.modes = [state.modes for state in objective.evaluate(at).state]
        return objective.evaluate(at).gradient[fixed]

    lengths = 1 / np.sqrt(np.abs(objective.evaluate(x, True).curvature.diagonal()[fixed]))
    directions = np.eye(x.size)[fixed] * lengths[:, None]
    differences = [(gradient(x + 1e-3 * along) - gradient(x - 1e-3 * along)) / 2e-3 for along in directions]
    exact = objective.evaluate_along(x, directions[:, fixed]).curvature
    assert_allclose(exact * lengths, differences * lengths, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("random", "nodes"), [("", 1), (" + (x | g) + (1 | h)", 1), (" + (1 | g)", 4)])
@pytest.mark.parametrize("family", WHOLE_FAMILIES)
def test_gradient_of_every_family(family, random, nodes):
    sides = {"dispersion": "~ x"} if FAMILIES[family].dispersion else {}
    sides |= {"zero_inflation": "~ x"} if family != "gaussian" else {}
    data = sample(family, zeros=0.25 * (family != "gaussian"))
    assert_exact_gradient(fit_to(data, family, "x" + random, weights="w", quadrature=nodes, **sides))


@pytest.mark.parametrize("random", STRUCTURES)
@pytest.mark.parametrize(("family", "arguments"), [("gaussian", {"reml": True}), ("binomial", {"link": "cloglog"})])
def test_gradient_of_every_structure(family, arguments, random):
    assert_exact_gradient(fit_to(sample(family), family, f"x + f + {random}", quadrature=1, **arguments))


@pytest.mark.parametrize(("family", "link"), [("gamma", "inverse"), ("poisson", "sqrt"), ("poisson", "identity")])
@pytest.mark.parametrize("units", [1, 1000])
def test_fixed_curvature_under_links_that_carry_the_response_units(family, link, units):
    data = sample(family, sd=0.2).assign(y=lambda d: (d["y"] + 5) * units)
    fit = fit_to(data, family, "x + (1 | g)", link=link, quadrature=1)
    objective = objective_for(fit.solution.design, fit.sample.response.data, fit.solution.estimate)
    assert_exact_fixed_curvature(objective, fit.solution.estimate.x)


@pytest.mark.parametrize("random", ["(x | g)", "(x || g)", "(x + w | g)", "(1 | g) + (0 + x + w | g)"])
def test_gradient_of_quadrature_in_several_effects(random):
    assert_exact_gradient(fit_to(sample("nbinom2"), "nbinom2", f"x + {random}", quadrature=3))


@pytest.mark.parametrize(("family", "arguments"), [("gaussian", {"reml": False}), ("nbinom2", {"quadrature": 5})])
def test_covariance_is_the_inverse_of_the_observed_information(family, arguments):
    solution = fit_to(sample(family, 240), family, "x + (1 | g)", weights="w", **arguments).solution
    objective, x = (
        objective_for(solution.design, solution.model.sample.response.data, solution.estimate),
        solution.estimate.x,
    )
    steps = 2e-3 * np.eye(x.size)
    bends = [(objective.evaluate(x + step).gradient - objective.evaluate(x - step).gradient) / 4e-3 for step in steps]
    assert_allclose(solution.estimate.covariance @ bends, np.eye(x.size), atol=2e-3)


@pytest.mark.parametrize(("random", "nodes", "sd"), [("1", 15, 0.5), ("x", 9, 0.5), ("1", 2, 3), ("1", 5, 3)])
def test_covariance_of_many_coefficients_under_quadrature(random, nodes, sd, monkeypatch):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(240, 10))).add_prefix("z")
    data, right = sample("binomial", 240, sd=sd).join(noise), f"x + {' + '.join(noise)} + ({random} | g)"
    quick = fit_to(data, "binomial", right, quadrature=nodes)
    monkeypatch.setattr(hessian, "_LOUIS_FROM_COLUMNS", 100)
    assert_allclose(quick.se, fit_to(data, "binomial", right, quadrature=nodes).se, rtol=5e-4)


def dense_parts(fit, data):
    """X, and ZΛ for standard normal effects, from the data and the reported covariances."""
    columns = []
    for name, covariance in fit.random_cov.items():
        labels = data[name.split(".")[0].split(":")].astype(str).agg(":".join, axis=1)
        values, vectors = np.linalg.eigh(covariance)
        loadings = data.assign(Intercept=1)[covariance.index].to_numpy() @ (vectors * np.sqrt(np.abs(values)))
        columns += [pd.get_dummies(labels).to_numpy() * loading[:, None] for loading in loadings.T]
    return np.column_stack([np.ones(len(data)), data["x"]]), np.hstack(columns)


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize("random", STRUCTURES)
def test_linear_mixed_models_against_dense_algebra(random, reml):
    data = sample("gaussian")
    fit = fit_to(data, "gaussian", f"x + {random}", weights="w", reml=reml)
    x, a = dense_parts(fit, data)
    y, precision = data["y"].to_numpy(), data["w"].to_numpy() / fit.family_parameters["phi"]
    covariance = a @ a.T + np.diag(1 / precision)
    information = x.T @ np.linalg.solve(covariance, x)
    beta = np.linalg.solve(information, x.T @ np.linalg.solve(covariance, y))
    loglik = stats.multivariate_normal(x @ beta, covariance).logpdf(y)
    assert fit.loglik == pytest.approx(loglik - reml * np.linalg.slogdet(information / (2 * np.pi))[1] / 2, abs=1e-7)
    assert_allclose(fit.coef, beta, atol=1e-5)
    joint = np.hstack([x, a])
    penalty = linalg.block_diag(np.zeros((2, 2)), np.eye(a.shape[1]))
    hat = joint @ np.linalg.solve(joint.T * precision @ joint + penalty, joint.T * precision)
    assert_allclose(fit.leverage(), hat.diagonal(), atol=1e-8)
    assert_allclose(fit.fitted(), hat @ y, atol=1e-5)


@pytest.mark.parametrize("random", STRUCTURES)
def test_laplace_against_dense_algebra(random):
    data = sample("nbinom2")
    fit = fit_to(data, "nbinom2", f"x + {random}", quadrature=1)
    (x, a), y, theta = dense_parts(fit, data), data["y"].to_numpy(), fit.family_parameters["theta"]

    def mean(u):
        return np.exp(x @ fit.coef.to_numpy() + a @ u)

    def bends(u):
        return a.T * ((y + theta) * theta * mean(u) / (theta + mean(u)) ** 2) @ a + np.eye(u.size)

    def score(u):
        return u - a.T @ (theta * (y - mean(u)) / (theta + mean(u)))

    u = optimize.root(score, np.zeros(a.shape[1]), jac=bends, tol=1e-12).x
    joint = truth.log_density("nbinom2", y, mean(u), dispersion=theta).sum() - u @ u / 2
    assert fit.loglik == pytest.approx(joint - np.linalg.slogdet(bends(u))[1] / 2, abs=1e-6)
    assert_allclose(fit.fitted(), mean(u), rtol=1e-4)


@pytest.mark.parametrize(("random", "nodes"), [("(1 | g)", 25), ("(x | g)", 15), ("(x + z | g)", 11)])
def test_quadrature_against_a_plain_grid(random, nodes):
    data = sample("binomial", 48, sd=1).assign(z=lambda d: d["w"] - 2, n=2, y=lambda d: d["y"] // 4)
    fit = fit_to(data, "binomial", f"x + {random}", quadrature=nodes)
    (x, a), total = dense_parts(fit, data), 0.0
    effects, axis = len(fit.random_cov["g"]), np.linspace(-6, 6, 49)
    grid = np.reshape(np.meshgrid(*[axis] * effects), (effects, -1))
    for rows in data.groupby("g").indices.values():
        own = a[rows][:, np.abs(a[rows]).sum(axis=0) > 0]
        eta = (x[rows] @ fit.coef.to_numpy())[:, None] + own @ grid[: own.shape[1]]
        y = data["y"].to_numpy()[rows, None]
        logs = (np.log(special.comb(2, y)) + y * eta - 2 * np.logaddexp(0, eta)).sum(axis=0)
        total += special.logsumexp(logs + (stats.norm.logpdf(grid) + np.log(0.25)).sum(axis=0))
    assert fit.loglik == pytest.approx(total, abs=1e-4)
