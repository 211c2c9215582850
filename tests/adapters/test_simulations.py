import arviz
import numpy as np
import pandas as pd
import pytest
import xarray
from numpy.testing import assert_allclose
from scipy import stats

import lackfit as lf


def test_many_simulations_give_the_exact_answers(data):
    data.loc[data.index[4], "x"] = np.nan
    fit = lf.fit("count ~ x + offset(log(years))", data, family="poisson")
    model = lf.from_simulations(data["count"], fit.simulate(4000))
    assert (model.family.name, model.draws.shape) == ("poisson", (4000, 239))
    assert model.table().index.equals(data.index)
    # Four standard errors of a share of 4,000 draws.
    assert_allclose(stats.norm.cdf(model.residuals()), stats.norm.cdf(fit.residuals("quantile")), atol=0.032)
    assert_allclose(model.zero_probability(), fit.zero_probability(), atol=0.032)
    assert_allclose(model.residuals("pearson"), fit.residuals("pearson"), rtol=0.06, atol=0.064)
    assert_allclose(model.residuals("simulated"), model.residuals("quantile"))


@pytest.mark.parametrize("count", [2, 7, 8, 33])
def test_tails_are_ranks_among_the_draws(count):
    rng = np.random.default_rng(count)
    draws, y = rng.poisson(2, (50, count)), rng.poisson(2, 50)
    tails = lf.from_simulations(y, draws).distribution().tails(y)
    expected = [(draws < y[:, None]).sum(1), (draws == y[:, None]).sum(1) + 1, (draws > y[:, None]).sum(1)]
    assert_allclose(np.exp(tails) * (count + 1), expected)


def test_residuals_are_normal_even_with_few_draws():
    values = np.random.default_rng(0).gamma(2, size=(5000, 6))
    assert stats.kstest(lf.from_simulations(values[:, 0], values[:, 1:]).residuals(), "norm").pvalue > 0.01


def test_no_residual_is_infinite():
    table = lf.from_simulations([9, 0, 0], [[0, 0, 0], [4, 5, 6], [0, 0, 0]]).table()
    assert np.isfinite(table.to_numpy(float)).all()
    assert np.sign(table["pearson_conditional"]).tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    ("observed", "draws", "family"),
    [
        (["no", "yes"], [[0, 1], [1, 1]], "binomial"),
        ([0, 1], [[0, 2], [1, 1]], "poisson"),
        ([0, 1.5], [[0, 2.5], [1, 1]], "tweedie"),
        ([2, 1], [[-1, 2], [1, 1]], "gaussian"),
    ],
)
def test_the_family_describes_the_support(observed, draws, family):
    assert lf.from_simulations(observed, draws).family.name == family


def test_regrouping_adds_rows_by_label(data):
    draws = lf.fit("event ~ x", data, family="binomial").simulate(30)
    grouped = lf.from_simulations("event", draws, data=data).regroup("kind")
    table, totals = grouped.table(), draws.groupby(data["kind"]).sum()
    assert table["observed"].to_dict() == data.groupby("kind")["event"].sum().to_dict()
    assert table["trials"].to_dict() == data["kind"].value_counts().to_dict()
    assert_allclose(grouped.draws.T, totals)


def posterior():
    draws = np.random.default_rng(0).poisson(np.arange(1, 7).reshape(3, 2), (2, 25, 3, 2))
    coords = {"plot": list("cab"), "year": [2020, 2021], "farm": ("plot", list("uvu"))}
    observed = xarray.Dataset({"y": (("year", "plot"), [[0, 3, 5], [2, 4, 9]])}, coords)
    predictive = xarray.Dataset(dict.fromkeys(("mu", "y"), (("chain", "draw", "plot", "year"), draws)), coords)
    return {"posterior_predictive": predictive, "observed_data": observed}, draws.reshape(50, 6)


def inference_data(groups):
    if not arviz.__version__.startswith("0."):
        pytest.skip("From ArviZ 1 on, the container is xarray's DataTree.")
    return arviz.InferenceData(**groups)


@pytest.mark.parametrize("container", [xarray.DataTree.from_dict, inference_data])
def test_arviz_objects(container):
    groups, draws = posterior()
    model = lf.from_simulations(container(groups))
    assert_allclose(model.draws, draws)
    assert model.table()["observed"].loc["b", 2021] == 9
    assert model.regroup("farm").table()["observed"].to_dict() == {"u": 16, "v": 7}
    assert_allclose(lf.from_simulations([0, 2, 3, 4, 5, 9], container(groups)).residuals(), model.residuals())
    with pytest.raises(lf.LackfitError, match="no posterior_predictive"):
        lf.from_simulations(container({"observed_data": groups["observed_data"]}))
    with pytest.raises(lf.LackfitError, match="different coordinates"):
        lf.from_simulations(groups["observed_data"]["y"].sortby("plot"), container(groups))


@pytest.mark.parametrize(
    ("observed", "draws", "message"),
    [
        ([1, 2, 3], np.arange(15).reshape(5, 3), "Transpose"),
        ([1, 2], [[1, np.nan], [1, 2]], "row 0 are missing"),
        ([0, 1], [[0.2, 0.3], [0.6, 0.7]], "not their means"),
        ([1, 2], [[1, 1], [2, 2]], "do not vary"),
        (pd.Series([1, 2]), pd.DataFrame([[1, 3], [2, 2]], [1, 0]), "another order"),
    ],
)
def test_refusals(observed, draws, message):
    with pytest.raises(lf.LackfitError, match=message):
        lf.from_simulations(observed, draws)


def test_a_table_sorted_since_the_sampling_is_refused(data):
    draws = np.random.default_rng(0).poisson(3, (2, 20, len(data)))
    predictive = xarray.Dataset({"count": (("chain", "draw", "row"), draws)})
    observed = xarray.Dataset({"count": ("row", data["count"].to_numpy())})
    source = xarray.DataTree.from_dict({"posterior_predictive": predictive, "observed_data": observed})
    assert lf.from_simulations("count", source, data=data).nobs == len(data)
    shuffled = data["count"].set_axis(np.arange(len(data))[::-1])
    assert lf.from_simulations(shuffled, source).residuals().index.equals(shuffled.index)
    with pytest.raises(lf.LackfitError, match="in another order"):
        lf.from_simulations("count", source, data=data.sort_values("x"))
