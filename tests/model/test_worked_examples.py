"""Textbook figures, to the digits in which they are printed."""

import numpy as np
import pytest
from model.samples import reference_data
from scipy import special

import lackfit as lf

QUARTILES = [0, 0.25, 0.5, 0.75, 1]


def assert_printed(values, printed):
    texts = printed.split()
    assert [f"{value:.{len(text.split('.')[1])}f}" for value, text in zip(values, texts, strict=True)] == texts


@pytest.fixture(scope="module")
def icu():
    return lf.fit("died ~ age + uncons", reference_data("icu.csv"), family="binomial")


def test_intensive_care_estimates(icu):
    assert list(icu.coef.index) == ["Intercept", "age", "uncons[T.Yes]"]
    assert_printed(icu.coef, "-3.45771 0.02778 3.58783")
    assert_printed(icu.se, "0.8096 0.01215 0.7935")
    assert_printed(icu.coef / icu.se, "-4.271 2.287 4.522")
    assert_printed([icu.null_deviance, icu.deviance, icu.aic, icu.bic], "200.16 159.4783 165.48 175.37")
    assert icu.df_resid == 197 and "on 199 df" in icu.summary()
    assert_printed([icu.lr_stats()["p_value"]], "0.9768")
    assert icu.lr_stats()["reliable"] is False


def test_intensive_care_residuals(icu):
    deviance, fitted = icu.residuals(), icu.fitted()
    assert_printed([np.square(deviance).sum()], "159.4783")
    assert_printed(deviance.quantile(QUARTILES), "-2.312757 -0.623118 -0.514027 -0.322585 2.442060")
    assert (deviance.abs().argmin(), deviance.argmax()) == (22, 164)
    assert_printed([fitted[22], deviance[22], fitted[164], deviance[164]], "0.046835 -0.309734 0.050700 2.44206")
    assert_printed(fitted[:4], "0.062531 0.139626 0.211107 0.123757")
    assert_printed(icu.residuals("pearson")[:4], "-0.258268 -0.402847 -0.517299 -0.375814")
    assert_printed(icu.residuals("pearson", standardized=True)[:4], "-0.26018 -0.40404 -0.52027 -0.37705")
    assert_printed(deviance[:4], "-0.359366 -0.548431 -0.688657 -0.514027")


@pytest.mark.parametrize("from_file", [False, True])
def test_intensive_care_by_pattern(icu, from_file):
    data = reference_data("icu_grouped.csv")
    fit = (
        lf.fit("died/trials ~ age + uncons", data, family="binomial", weights="trials") if from_file else icu.grouped()
    )
    assert (fit.nobs, fit.df_resid) == (76, 73) and "on 75 df" in fit.summary()
    assert_printed([*fit.coef, *fit.se], "-3.45771 0.02778 3.58783 0.8096 0.01215 0.7935")
    assert_printed([fit.null_deviance, fit.deviance, fit.aic], "97.266 56.584 100.73")
    assert_printed(fit.residuals().quantile(QUARTILES), "-2.3128 -0.7111 -0.3618 0.5449 1.6639")
    table = fit.table().set_index(["age", "uncons"])
    assert list(table.loc[(75, "No"), ["observed", "trials"]]) == [3, 6]
    extreme = table.loc[table["deviance_conditional"].abs().nlargest(2).index]
    assert list(extreme.index) == [(89, "Yes"), (59, "Yes")]
    assert_printed(extreme["fitted_conditional"], "0.931053 0.854387")
    assert_printed(extreme["deviance_conditional"], "-2.312757 -1.963061")
    assert extreme["single_trial"].all() and "single trial" in fit.summary()


def test_five_coin_flips():
    fit = lf.fit("y ~ 1", {"y": [1, 0, 1, 1, 0]}, family="binomial")
    assert_printed(fit.profile("Intercept", special.logit([0.1, 0.5, 0.6])), "-7.118476 -3.465736 -3.365058")
    assert_printed([fit.loglik, fit.deviance, *fit.residuals()[:2]], "-3.365058 6.730117 1.010768 -1.353729")
