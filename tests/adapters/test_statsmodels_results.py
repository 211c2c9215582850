import pickle

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.regression.mixed_linear_model import MixedLMParams

import lackfit as lf

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels", "error::lackfit.LackfitWarning")
families, links = sm.families, sm.families.links


def design(data):
    return sm.add_constant(data[["x"]].assign(b=1.0 * (data["kind"] == "b")))


@pytest.mark.parametrize(
    ("left", "family", "columns", "ours"),
    [
        ("amount", families.Gaussian(), {}, "gaussian"),
        ("amount", families.Gaussian(links.Log()), {"var_weights": "years"}, "gaussian"),
        ("amount", families.Gamma(links.Log()), {"var_weights": "years", "freq_weights": "times"}, "gamma"),
        ("amount", families.InverseGaussian(links.Log()), {"offset": "x"}, "inverse_gaussian"),
        ("claim", families.Tweedie(var_power=1.4), {"var_weights": "years"}, "tweedie"),
        ("amount", families.Tweedie(var_power=2), {}, "gamma"),
        ("count", families.Poisson(), {"exposure": "years", "offset": "x"}, "poisson"),
        ("count", families.Poisson(), {"freq_weights": "times"}, "poisson"),
        ("rate", families.Poisson(), {"var_weights": "years"}, "poisson"),
        ("rate", families.Poisson(), {"var_weights": "years", "freq_weights": "times"}, "poisson"),
        ("wide", families.NegativeBinomial(alpha=0.3), {}, "nbinom2"),
        ("event", families.Binomial(), {"freq_weights": "times"}, "binomial"),
        ("answer", families.Binomial(links.Probit()), {}, "binomial"),
        ("wins + losses", families.Binomial(links.CLogLog()), {"freq_weights": "times"}, "binomial"),
        ("share", families.Binomial(), {"var_weights": "trials"}, "binomial"),
        ("share", families.Binomial(), {"var_weights": "trials", "freq_weights": "times"}, "binomial"),
    ],
)
@pytest.mark.parametrize("right", ["x + C(kind)", "center(x) + C(kind, Sum)"])
def test_glms_keep_their_own_residuals(data, left, right, family, columns, ours):
    options = {name: data[column] for name, column in columns.items()}
    result = smf.glm(f"{left} ~ {right}", data, family=family, **options).fit()
    fit = lf.adopt(result)
    # Ours are R's, whose squares add up to the totals; statsmodels leaves frequencies out of its own.
    repeats = np.sqrt(result.model.freq_weights)
    assert (fit.family.name, fit.converged, fit.df_resid) == (ours, True, result.df_resid)
    assert_allclose(fit.coef[result.params.index], result.params, atol=1e-12)
    assert_allclose(fit.se[result.params.index], result.bse, rtol=1e-3)
    assert_allclose(fit.residuals("pearson"), result.resid_pearson * repeats, atol=1e-9)
    assert_allclose(fit.residuals("deviance"), result.resid_deviance * repeats, atol=1e-7)
    assert fit.residuals().index.equals(data.index)
    assert list(fit.sample.predictors) == ["x", "kind"]


@pytest.mark.parametrize("left", ["count", "answer", "wins + losses"])
def test_arguments_reproduce_a_model_unless_it_is_marked_adopted(data, left):
    options = {"family": families.Poisson(), "exposure": data["years"]}
    options = options if left == "count" else {"family": families.Binomial()}
    result = smf.glm(f"{left} ~ np.log(years) + x * kind + I(x ** 2)", data, **options).fit()
    fit = lf.adopt(result)
    assert not fit.adopted
    assert lf.fit(data=data, **fit.model.arguments.given()).loglik == pytest.approx(result.llf)
    # scale() divides by the population SD in patsy, and by the sample SD in R.
    assert lf.adopt(smf.glm(f"{left} ~ scale(x)", data, **options).fit()).adopted


def test_the_event_is_the_first_label(data):
    fit = lf.adopt(smf.glm("answer ~ x", data, family=families.Binomial()).fit())
    assert fit.table()["observed"].tolist() == (data["answer"] == "no").tolist()
    assert 'answer == "no"' in fit.summary()


def test_fixed_parameters_stay_fixed_in_refits(data):
    family = families.NegativeBinomial(alpha=0.25)
    fit = pickle.loads(pickle.dumps(lf.adopt(smf.glm("wide ~ x", data, family=family).fit())))
    again, theirs = fit.refit(data["count"]), smf.glm("count ~ x", data, family=family).fit()
    assert fit.adopted
    assert again.family_parameters == {"theta": pytest.approx(4)}
    assert (again.loglik, again.aic) == pytest.approx((theirs.llf, theirs.aic))


def test_a_scaled_or_fractional_model_is_quasi(data):
    result = smf.glm("wide ~ x", data, family=families.Poisson()).fit(scale="X2")
    fit = lf.adopt(result)
    assert (fit.family.name, fit.standardizing_scale) == ("quasipoisson", pytest.approx(result.scale))
    assert lf.adopt(smf.glm("share ~ x", data, family=families.Binomial()).fit()).family.name == "quasibinomial"


def test_least_squares(data):
    for result in (
        sm.OLS(data["amount"], design(data)).fit(),
        smf.wls("amount ~ x", data, weights=data["years"]).fit(),
    ):
        fit = lf.adopt(result)
        assert_allclose(fit.residuals("response"), result.resid, atol=1e-10)
        assert_allclose(fit.se, result.bse)
        assert fit.loglik == pytest.approx(result.llf)
    ordinary = smf.ols("amount ~ x + kind", data).fit()
    assert_allclose(lf.adopt(ordinary).cooks_distance(), ordinary.get_influence().cooks_distance[0])


@pytest.mark.parametrize("kind", [sm.Logit, sm.Probit])
def test_binary_models(data, kind):
    result = kind(data["event"].to_numpy(), design(data).to_numpy(), offset=data["years"].to_numpy() / 9).fit(disp=0)
    assert_allclose(lf.adopt(result).residuals("deviance"), result.resid_dev)


@pytest.mark.parametrize(
    ("kind", "column", "options"),
    [
        (sm.Poisson, "count", {}),
        (sm.NegativeBinomial, "wide", {}),
        (sm.NegativeBinomial, "wide", {"loglike_method": "nb1"}),
        (sm.NegativeBinomial, "wide", {"loglike_method": "geometric"}),
        (sm.NegativeBinomialP, "wide", {"p": 1}),
        (sm.ZeroInflatedPoisson, "inflated", {}),
        (sm.ZeroInflatedPoisson, "inflated", {"inflation": "probit"}),
        (sm.ZeroInflatedPoisson, "inflated", {"exog_infl": True}),
        (sm.ZeroInflatedNegativeBinomialP, "inflated", {"exog_infl": True}),
        (sm.ZeroInflatedNegativeBinomialP, "inflated", {"p": 1}),
    ],
)
def test_count_models_keep_their_probabilities(data, kind, column, options):
    options = options | ({"exog_infl": design(data).iloc[:, :2]} if "exog_infl" in options else {})
    more = {"exposure": data["years"] ** 0.2, "offset": data["times"] / 20}
    result = kind(data[column], design(data), **more, **options).fit(disp=0, maxiter=500)
    fit, by_row = lf.adopt(result), result.model.loglikeobs(result.params.to_numpy())
    assert fit.converged
    assert_allclose(fit.fitted(), result.predict())
    assert_allclose(fit.distribution().log_density(data[column].to_numpy(float)), by_row)
    assert_allclose(fit.zero_probability()[data[column] == 0], np.exp(by_row)[data[column] == 0])
    assert fit.aic == pytest.approx(result.aic)


@pytest.mark.parametrize(
    ("options", "fitting"),
    [
        ({}, {}),
        ({"re_formula": "~ Days"}, {"reml": False}),
        ({"re_formula": "~ Days"}, {"free": MixedLMParams.from_components(np.ones(2), np.eye(2))}),
        (
            {"re_formula": "~ 1", "vc_formula": {"half": "0 + C(late)", "slope": "0 + Days"}},
            {"method": "nm", "maxiter": 500},
        ),
    ],
)
def test_mixed_models(options, fitting):
    sleep = lf.datasets.load("sleepstudy").sample(frac=1, random_state=0).assign(late=lambda rows: rows["Days"] > 4)
    result = smf.mixedlm("Reaction ~ Days", sleep, groups="Subject", **options).fit(**fitting)
    fit = lf.adopt(result)
    assert fit.converged
    assert fit.adopted == ("vc_formula" in options)
    assert_allclose(fit.residuals("response"), result.resid, atol=1e-7)
    assert_allclose(fit.fitted("marginal"), result.predict())
    assert (fit.loglik, fit.scale) == pytest.approx((result.llf, result.scale))
    assert len(fit.by_cluster("Subject")) == 18


def test_dropped_rows_keep_their_places(data):
    data.loc[data.index[[3, 7]], "x"] = np.nan
    repeated = data.set_axis(np.arange(len(data)) // 2)
    by_arrays = sm.GLM(data["count"], design(data), families.Poisson(), missing="drop").fit()
    for frame, result, given in [
        (repeated, smf.poisson("count ~ x", repeated).fit(disp=0), None),
        (data, smf.poisson("count ~ center(years) + x", data).fit(disp=0), None),
        (data, by_arrays, data),
        (data, smf.mixedlm("amount ~ x", data, groups="kind", missing="drop").fit(), data),
    ]:
        fit = lf.adopt(result, data=given)
        residuals = fit.residuals("response")
        assert residuals.index.equals(frame.index)
        assert np.flatnonzero(residuals.isna()).tolist() == [3, 7]
        assert_allclose(residuals.dropna(), result.resid_response if result is by_arrays else result.resid, atol=1e-8)
        assert fit.sample.missing == {"x": 2}
        assert len(fit.by_cluster("site")) == 12
    assert lf.adopt(by_arrays).residuals().index.equals(data.index.delete([3, 7]))


def test_aliased_columns(data):
    result = sm.OLS(data["amount"], design(data).assign(twice=2 * data["x"])).fit()
    with pytest.warns(lf.LackfitWarning, match="Aliased"):
        assert_allclose(lf.adopt(result).residuals("response"), result.resid, atol=1e-10)


def test_a_search_that_stopped_early_does_not_pass(data):
    result = sm.NegativeBinomial(data["wide"], design(data)).fit([0, 0, 0, 1], maxiter=1, disp=0)
    with pytest.warns(lf.LackfitWarning, match="standard errors from the best fit"):
        fit = lf.adopt(result)
    assert not fit.converged
    assert_allclose(fit.fitted(), result.predict())


def test_penalized_and_constrained_models_are_not_refitted(data):
    model = sm.GLM(data["count"], design(data), families.Poisson(), exposure=data["years"])
    for result, word in [
        (model.fit_regularized(alpha=0.1), "penalty"),
        (model.fit_constrained("x = 0.1"), "constraints"),
        (sm.Logit(data["event"], design(data)).fit_regularized(alpha=3, disp=0), "penalty"),
        (sm.OLS(data["amount"], design(data)).fit_regularized(alpha=0.1, L1_wt=0), "penalty"),
    ]:
        values = lf.adopt(result)
        assert not isinstance(values, lf.Fit)
        assert word in values.description
        assert_allclose(values.fitted(), result.model.predict(result.params))


def test_what_cannot_be_represented_is_refused_by_name(data):
    for result, name in [
        (smf.gee("count ~ x", "site", data, family=families.Poisson()).fit(), "GEE"),
        (smf.glm("event ~ x", data, family=families.Binomial(links.LogLog())).fit(), "LogLog link"),
        (smf.glm("amount ~ x", data, family=families.Tweedie(var_power=2.5)).fit(), "power 2.5"),
        (smf.ols("amount ~ x", data), "result of its fit"),
    ]:
        with pytest.raises(lf.LackfitError, match=name):
            lf.adopt(result)


def test_checks_take_a_result_and_notice_a_wrong_alpha(data):
    def checked(alpha):
        result = smf.glm("wide ~ x + kind", data, family=families.NegativeBinomial(alpha=alpha)).fit()
        return lf.check(result, checks=["dispersion"])

    assert checked(0.5).ok
    assert checked(2.0)["dispersion"].status == "problem"
    assert not checked(2.0).suggestions
    report = lf.adopt(smf.poisson("wide ~ x + kind", data).fit(disp=0)).check(checks=["dispersion"])
    assert lf.fit(data=data, **report.suggestions[0].arguments).family.name.startswith("nbinom")
