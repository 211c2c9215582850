"""A fit against the two extremes: the null model and the saturated one."""

import math

import numpy as np
import pandas as pd
from scipy import special

from lackfit.families.rows import Rows
from lackfit.model.solution import Solution


@np.errstate(all="ignore")
def null_rows(solution: Solution) -> Rows:
    """The offset and, if the model has one, the best intercept; the family's other parameters stay as fitted."""
    rows, model = solution.conditional, solution.model
    response = model.sample.response
    offset = np.zeros(rows.eta.size) if model.mean.offset is None else model.mean.offset
    if not (model.mean.terms and model.mean.terms[0].label == "Intercept"):
        return rows.at(offset)
    starts = (
        rows.likelihood.link.of_mean(np.asarray(model.overall_mean)) - offset.mean(),
        np.min(rows.eta - offset),
        np.max(rows.eta - offset),
    )
    for intercept in starts:
        if np.isfinite((sums := rows.at(offset + intercept).jets(response.y)[:3] @ response.weight)[0]):
            break
    fraction = 1.0
    for _ in range(200):
        step = fraction * sums[1] / abs(sums[2])
        if not abs(step * sums[1]) > 1e-12:
            break
        trial = rows.at(offset + intercept + step).jets(response.y)[:3] @ response.weight
        if trial[0] >= sums[0] - 1e-13 * abs(sums[0]):
            intercept, sums, fraction = intercept + step, trial, 1.0
        else:
            fraction /= 4
    return rows.at(offset + intercept)


def against_saturated(solution: Solution, deviance: float, aic: float, bic: float) -> pd.Series:
    """The deviance is chi-squared only in a GLM with a known variance whose rows each expect several events."""
    rows, response, family = solution.conditional, solution.model.sample.response, solution.model.family
    is_test = not (solution.design.blocks or family.free_scale or family.quasi_for) and solution.df_resid > 0
    expected = np.minimum(rows.mean, response.size - rows.mean) if family.has_trials else rows.mean
    expected = expected[response.active]
    is_plentiful = (
        expected.min() >= 1 and np.mean(expected >= 5) >= 0.8 and not (response.is_weighted or response.tallied)
    )
    values = {
        "aic": aic,
        "bic": bic,
        "statistic": deviance,
        "df": solution.df_resid,
        "p_value": float(special.chdtrc(solution.df_resid, deviance)) if is_test else math.nan,
        "reliable": bool(is_test and is_plentiful and not solution.model.likelihood.extras),
    }
    return pd.Series(values, dtype=object, name="against the saturated model")
