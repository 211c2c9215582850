import subprocess
import sys

import glum
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import linear_model as linear
from sklearn import metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import lackfit as lf

pytestmark = pytest.mark.filterwarnings("error::lackfit.LackfitWarning")
NUMBERS = ["x", "years"]


@pytest.mark.parametrize("penalized", [False, True])
@pytest.mark.parametrize("container", [lambda table: table, np.array, pl.from_pandas, sparse.csr_matrix])
def test_logistic_regression(data, penalized, container):
    features = container(data[NUMBERS])
    model = linear.LogisticRegression(C=0.1 if penalized else np.inf).fit(features, data["answer"])
    fit, p = lf.adopt(model, features, data["answer"]), model.predict_proba(features)[:, 1]
    assert isinstance(fit, lf.Fit) != penalized
    assert_allclose(fit.residuals("response"), data["event"] - p)
    assert fit.residuals().index.equals(data.index)
    assert np.mean(fit.residuals("deviance") ** 2) == pytest.approx(2 * metrics.log_loss(data["event"], p))
    assert "penalty" in fit.description if penalized else "answer = yes" in fit.summary()


@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize(
    ("model", "column", "power", "family"),
    [
        (linear.PoissonRegressor(), "count", 1, "poisson"),
        (linear.PoissonRegressor(), "rate", 1, "poisson"),
        (linear.PoissonRegressor(), "amount", 1, "quasipoisson"),
        (linear.GammaRegressor(), "amount", 2, "gamma"),
        (linear.TweedieRegressor(power=1.6), "claim", 1.6, "tweedie"),
        (linear.TweedieRegressor(power=0), "amount", 0, "gaussian"),
        (glum.GeneralizedLinearRegressor(family="poisson"), "rate", 1, "poisson"),
        (glum.GeneralizedLinearRegressor(family="normal"), "amount", 0, "gaussian"),
        (glum.GeneralizedLinearRegressor(family="gamma"), "amount", 2, "gamma"),
        (glum.GeneralizedLinearRegressor(family="tweedie (1.3)"), "claim", 1.3, "tweedie"),
    ],
)
def test_regressors_keep_their_deviance(data, model, column, power, family, alpha):
    features, y, weights = data[["x"]], data[column], data["years"]
    model.set_params(alpha=alpha).fit(features, y, sample_weight=weights)
    fit = lf.adopt(model, features, y, weights=weights)
    theirs = metrics.mean_tweedie_deviance(y, model.predict(features), sample_weight=weights, power=power)
    assert (fit.family.name, isinstance(fit, lf.Fit)) == (family, not alpha)
    assert np.sum(fit.residuals("deviance") ** 2) / weights.sum() == pytest.approx(theirs)


def test_a_pipeline_keeps_the_raw_predictors(data):
    columns = make_column_transformer(
        (StandardScaler(), ["x"]), (OneHotEncoder(drop="first"), ["kind"]), verbose_feature_names_out=False
    )
    features = data[["x", "kind"]]
    model = make_pipeline(columns, linear.PoissonRegressor(alpha=0)).fit(features, data["count"])
    fit = lf.adopt(model, features, "count", data=data)
    assert fit.adopted
    assert_allclose(fit.fitted(), model.predict(features))
    assert_allclose(fit.sample.predictors["x"], data["x"])
    assert_allclose(fit.coef, [model[-1].intercept_, *model[-1].coef_])
    assert [term.variables for term in fit.model.mean.terms] == [(), ("x",), ("kind",), ("kind",)]
    assert fit.table().columns[:3].tolist() == ["count", "x", "kind"]
    assert fit.refit(data["wide"]).loglik == pytest.approx(lf.fit("wide ~ x + kind", data, family="poisson").loglik)
    with pytest.raises(lf.LackfitError, match="its own predict"):
        fit.predict(data)


@pytest.mark.parametrize("formula", [None, "x + C(kind)"])
def test_glum_with_factors_an_offset_and_its_own_theta(data, formula):
    features, offset = data[["x", "kind"]].astype({"kind": "category"}), np.log(data["years"]) / 5
    model = glum.GeneralizedLinearRegressor(family="negative.binomial (0.4)", drop_first=True, formula=formula)
    model.fit(features, data["wide"], offset=offset)
    fit, mean = lf.adopt(model, features, data["wide"], offset=offset), model.predict(features, offset=offset)
    assert fit.converged
    assert list(fit.sample.predictors) == ["x", "kind"]
    assert_allclose(fit.distribution().variance, model.family_instance.variance(mean))
    assert_allclose(fit.zero_probability(), stats.nbinom.pmf(0, 2.5, 2.5 / (2.5 + mean)))


def test_glum_proportions(data):
    model = glum.GeneralizedLinearRegressor(family="binomial").fit(data[["x"]], data["share"], data["trials"])
    fit = lf.adopt(model, data[["x"]], data["share"], weights=data["trials"])
    assert_allclose(fit.residuals("response"), data["wins"] - data["trials"] * model.predict(data[["x"]]))


def test_black_boxes(data):
    features = data[NUMBERS].mask(data[NUMBERS] > 2.9)
    boosted = HistGradientBoostingRegressor(loss="poisson", max_iter=5).fit(features, data["wide"])
    values = lf.adopt(boosted, features, data["wide"], family="nbinom2")
    assert_allclose(values.residuals("response"), data["wide"] - boosted.predict(features))
    assert values.estimated_dispersion
    with pytest.raises(lf.LackfitError, match="family="):
        lf.adopt(boosted, features, data["wide"])
    for model in (
        RandomForestClassifier(5, max_depth=2, random_state=0),
        GridSearchCV(linear.LogisticRegression(), {"C": [1, np.inf]}, cv=2),
        linear.LogisticRegression(C=np.inf, class_weight="balanced"),
    ):
        values = lf.adopt(model.fit(data[NUMBERS], data["answer"]), data[NUMBERS], data["answer"])
        assert not isinstance(values, lf.Fit)
        assert_allclose(values.fitted(), model.predict_proba(data[NUMBERS])[:, 1])


def test_other_rows_do_not_pass_for_a_converged_fit(data):
    train, test = data[:120], data[120:]
    model = linear.PoissonRegressor(alpha=0).fit(train[NUMBERS], train["count"])
    with pytest.warns(lf.LackfitWarning, match="held_out=True"):
        assert not lf.adopt(model, test[NUMBERS], test["count"]).converged
    values = lf.adopt(model, test[NUMBERS], test["count"], held_out=True)
    assert "other rows" in values.description
    assert_allclose(values.fitted(), model.predict(test[NUMBERS]))


@pytest.mark.parametrize("penalty", [1e-7, 1.0])
def test_a_logistic_penalty_is_read_under_its_current_name(data, penalty):
    model = linear.LogisticRegression()
    model.set_params(**({"alpha": penalty} if hasattr(model, "alpha") else {"C": 1 / penalty}))
    adopted = lf.adopt(model.fit(data[NUMBERS], data["answer"]), data[NUMBERS], data["answer"])
    assert isinstance(adopted, lf.Fit) == (penalty < 1)


def test_refusals(data):
    features = data[NUMBERS]
    binary = linear.LogisticRegression().fit(features, data["answer"])
    for arguments, message in [
        ((binary,), "does not keep its data"),
        ((binary, features, data["kind"]), "the classes are no, yes"),
        ((binary, features, data["answer"][:9]), "9 values for 240 rows"),
        ((linear.LogisticRegression().fit(features, data["kind"]), features, data["kind"]), "3 classes"),
        ((linear.PoissonRegressor(), features, data["count"]), "not fitted"),
        (([1, 2],), "not a fitted model"),
    ]:
        with pytest.raises(lf.LackfitError, match=message):
            lf.adopt(*arguments)


def test_no_other_library_is_imported():
    code = "import sys, lackfit as lf; lf.adopt, lf.from_simulations; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "lackfit.adapters.adoption" in modules
    assert not {"statsmodels", "sklearn", "glum", "arviz", "xarray"} & set(modules)


@pytest.mark.parametrize("chosen", [["x"], [0], slice("x", "x"), slice(0, 1), make_column_selector("^x$")])
@pytest.mark.parametrize("search", [False, True])
def test_columns_that_a_pipeline_drops_are_no_predictors(data, chosen, search):
    model = make_pipeline(make_column_transformer((StandardScaler(), chosen)), linear.PoissonRegressor(alpha=0))
    model = GridSearchCV(model, {}, cv=2) if search else model
    assert list(lf.adopt(model.fit(data, data["count"]), data, data["count"]).sample.predictors) == ["x"]


def test_a_response_that_glum_transforms_must_be_passed_transformed(data):
    model = glum.GeneralizedLinearRegressor(formula="np.log(amount) ~ x", alpha=0.01).fit(data)
    with pytest.raises(lf.LackfitError, match=r"values of np.log\(amount\)"):
        lf.adopt(model, data, "amount")
    logs = np.log(data["amount"])
    assert_allclose(lf.adopt(model, data, logs).residuals("response"), logs - model.predict(data))


def test_a_model_that_stopped_short_knows_its_optimum(data):
    model = linear.PoissonRegressor(alpha=0, tol=0.5).fit(data[NUMBERS], data["count"])
    with pytest.warns(lf.LackfitWarning, match="tol=1e-8"):
        fit = lf.adopt(model, data[NUMBERS], data["count"])
    assert (fit.converged, fit.optimum.converged) == (False, True)
    assert_allclose(fit.coef, [model.intercept_, *model.coef_])
    findings = fit.check(checks=["dispersion", "convergence"])
    assert findings["dispersion"].p_value == fit.optimum.check(checks=["dispersion"])["dispersion"].p_value
    assert findings["convergence"].status == "problem"
    assert_allclose(fit.optimum.coef, lf.fit("count ~ x + years", data, family="poisson").coef)
