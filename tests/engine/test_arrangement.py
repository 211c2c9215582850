"""Results do not depend on how the engine arranges the work."""

import numpy as np
import pytest
from model.samples import fit_to, sample
from numpy.testing import assert_allclose

from lackfit.checks import sources
from lackfit.checks.subject import prepare
from lackfit.engine import basis, design, laplace

pytestmark = pytest.mark.filterwarnings("error", "ignore:Aliased")
MODELS = [
    ("gamma", "x * f", {"dispersion": "~ x"}),
    ("poisson", "x * factor(h) + I(2 * x)", {"offset": "x"}),
    ("gaussian", "x + factor(h) + (x | g)", {"weights": "w"}),
    ("binomial", "x * f + (1 | g/h)", {}),
    ("binomial", "x + f + (1 | g)", {"quadrature": 5}),
    ("nbinom2", "x + f + (1 | g)", {"zero_inflation": "~ 1", "dispersion": "~ f"}),
    ("poisson", "x + f + (x | g) + (1 | h)", {}),
]
every_model = pytest.mark.parametrize(("family", "right", "arguments"), MODELS)


def results(family, right, arguments):
    data = sample(family, 320, zeros=0.25 * ("zero_inflation" in arguments)).sample(frac=1, random_state=0)
    fit = fit_to(data, family, right, **arguments)
    effects = [table.to_numpy().ravel() for table in fit.random_effects.values()]
    parts = [[fit.loglik], fit.coef, fit.se, fit.fitted(), fit.fitted("marginal"), fit.leverage(), *effects]
    return fit, np.concatenate(parts)


@every_model
def test_shards_and_threads(family, right, arguments, monkeypatch):
    _, whole = results(family, right, arguments)
    monkeypatch.setattr(design, "_SHARD_ROWS", 40)
    monkeypatch.setenv("LACKFIT_THREADS", "3")
    fit, sharded = results(family, right, arguments)
    assert len(fit.solution.design.shards) > 1 or "(1 | h)" in right
    assert_allclose(sharded, whole, rtol=1e-4, atol=1e-4)
    draws = fit.table("sampled").join(fit.simulate(2))
    monkeypatch.setenv("LACKFIT_THREADS", "1")
    fit, single = results(family, right, arguments)
    assert np.array_equal(single, sharded, equal_nan=True) and draws.equals(fit.table("sampled").join(fit.simulate(2)))


@every_model
def test_coded_against_dense_columns(family, right, arguments, monkeypatch):
    _, dense = results(family, right, arguments)
    monkeypatch.setattr(basis, "_CODED_FROM_CELLS", 2)
    monkeypatch.setattr(basis, "_CODED_FROM_ENTRIES", 0)
    fit, coded = results(family, right, arguments)
    assert fit.solution.design.shards[0].mean.coded_width
    assert_allclose(coded, dense, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("family", "right", "arguments"), MODELS[2:])
def test_replicates_end_alike_from_their_drawn_effects(family, right, arguments, monkeypatch):
    monkeypatch.setattr(design, "_SHARD_ROWS", 40)
    monkeypatch.setattr(sources, "_REFIT_TOLERANCE", 1e-8)
    source = prepare(results(family, right, arguments)[0], None, "", None, None).source

    def predictors(is_small):
        monkeypatch.setattr(sources, "is_small", lambda design: is_small)
        return source.replicates(range(3), 0).rows.eta

    assert_allclose(predictors(False), predictors(True), atol=1e-3)


def test_reusing_a_dear_factor(monkeypatch):
    _, fresh = results(*MODELS[-1])
    monkeypatch.setattr(laplace, "_FEW_PASSES", 0)
    assert_allclose(results(*MODELS[-1])[1], fresh, rtol=1e-4, atol=1e-4)
