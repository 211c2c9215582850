"""Simulated residuals against ranks among draws that are really made."""

import numpy as np
import pytest
from families import truth
from numpy.testing import assert_allclose
from scipy import special, stats

import lackfit as lf
from lackfit.targets.marginal import Marginal
from lackfit.targets.ranks import quantile_residuals, simulated_residuals

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("count", [1, 7, 250])
@pytest.mark.parametrize(
    ("family", "y", "sd"), [("poisson", 0, 0), ("poisson", 4, 1), ("gamma", 3, 0), ("gamma", 1, 1)]
)
def test_they_are_distributed_as_the_rank_among_draws(family, y, sd, count):
    rng, rows = np.random.default_rng(0), 10_000
    means = np.exp(0.5 + sd * rng.normal(size=(count, rows)))
    draws = rng.poisson(means) if family == "poisson" else rng.exponential(means)
    ranks = (draws < y).sum(axis=0) + (1 + (draws == y).sum(axis=0)) * rng.random(rows)
    given = truth.rows_of(family, np.full(rows, 0.5))
    quantiles = quantile_residuals(Marginal(given, np.full(rows, sd)) if sd else given, np.full(rows, 1.0 * y), 0)
    ours = special.ndtr(simulated_residuals(quantiles, 0, count)) * (count + 1)
    assert stats.ks_2samp(ours, ranks).pvalue > 1e-3


def test_a_response_beyond_every_draw_takes_the_last_rank():
    low, high, missing = special.ndtr(simulated_residuals(np.array([-np.inf, 50, np.nan]), 0, 99))
    assert 0 < low < 0.01 and 0.99 < high < 1 and np.isnan(missing)


@pytest.mark.parametrize("count", [10**12, 10**30])
def test_endless_simulations_give_the_quantile_residual(count):
    model = lf.from_values([0, 1, 9, 2], [0.2, 4, 2, 2], family="poisson")
    assert_allclose(model.residuals("simulated", simulations=count), model.residuals("quantile"), atol=1e-3)


def test_kept_residuals_serve_only_their_own_seed():
    model = lf.from_values([0, 1, 9, 2], [0.2, 4, 2, 2], family="poisson")
    first = model.residual_values("quantile")
    expected, first[:] = first.copy(), 0
    assert_allclose(model.residuals("quantile"), expected)
    assert not np.allclose(model.residuals("quantile", seed=1), expected)
