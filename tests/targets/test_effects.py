"""Draws of the random effects given the data, against their exact distribution."""

import numpy as np
import pandas as pd
import pytest
from families import truth
from model.samples import fit_to, sample
from scipy import stats

import lackfit as lf

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("family", "link", "centre", "sd", "size"),
    [
        ("binomial", "logit", -1, 3, 3),
        ("poisson", "log", -1, 2, 2),
        ("poisson", "log", 12, 1, 2),
        ("gamma", "inverse", 2, 0.4, 3),
    ],
)
def test_each_clusters_draw_follows_its_posterior(family, link, centre, sd, size):
    rng, clusters = np.random.default_rng(0), 1_500
    eta = np.repeat(rng.normal(centre, sd, clusters), size)
    y = truth.rows_of(family, eta, link, dispersion=0.1).draw(rng)
    fit = lf.fit("y ~ (1 | g)", {"y": y, "g": np.arange(y.size) // size}, family=family, link=link)
    drawn, mode = (fit.predict(None, target, "link").to_numpy()[::size] for target in ("sampled", "conditional"))
    reach = 0.04 if centre > 10 else 6 * sd
    grid = mode[:, None] + np.linspace(-reach, reach, 1_000)
    means = truth.INVERSE_LINKS[link](grid)
    logs = stats.norm.logpdf(grid, fit.coef["Intercept"], fit.random_cov["g"].iloc[0, 0] ** 0.5)
    for values in y.reshape(clusters, size).T:
        logs += truth.log_density(family, values[:, None], means, dispersion=fit.family_parameters.get("phi", 1))
    weights = np.nan_to_num(np.exp(logs - np.nanmax(logs, axis=1, keepdims=True)))
    shares = (weights * (grid < drawn[:, None])).sum(axis=1) / weights.sum(axis=1)
    assert stats.kstest(shares, "uniform").pvalue > 1e-3


def test_crossed_effects_are_drawn_jointly():
    data = sample("binomial", 40, sd=2).assign(n=1, y=lambda d: 1 * (d["y"] > 5), h=lambda d: d.index % 4)
    fit = fit_to(data, "binomial", "1 + (1 | g) + (1 | h)")
    loadings = np.hstack([pd.get_dummies(data[name]) * fit.random_cov[name].iloc[0, 0] ** 0.5 for name in "gh"])
    eta = fit.coef["Intercept"] + np.random.default_rng(0).normal(size=(200_000, 9)) @ loadings.T
    weights = np.exp(eta @ data["y"] - np.logaddexp(0, eta).sum(axis=1))
    mean = np.average(eta, axis=0, weights=weights)
    sd = np.sqrt(np.average((eta - mean) ** 2, axis=0, weights=weights))
    draws = np.array([fit.solution.sampled(seed).eta for seed in range(400)])
    assert np.abs((draws.mean(axis=0) - mean) / sd).max() < 0.2
    assert np.abs(draws.std(axis=0) / sd - 1).max() < 0.15


def test_sampled_residuals_are_normal_where_conditional_ones_are_not():
    data = sample("gaussian", 4_000, sd=2).assign(pair=np.arange(4_000) // 2)
    fit = fit_to(data, "gaussian", "x + (1 | pair)")
    assert stats.kstest(fit.residuals("quantile", "sampled"), "norm").pvalue > 0.01
    assert fit.residuals("quantile").std() < 0.8
