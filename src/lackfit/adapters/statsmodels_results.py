"""What a statsmodels result says, by that library's conventions."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from lackfit.adapters.adopted import as_predictions, at_their_estimates
from lackfit.adapters.statement import (
    CONSTRAINED,
    PENALIZED,
    POWER_LINKS,
    Linear,
    Outcome,
    Random,
    Statement,
    is_whole,
    outcome_of,
    predictors_in,
    tweedie_family,
    unsupported,
)
from lackfit.arrays import Floats, Integers
from lackfit.errors import LackfitError
from lackfit.families import get_family
from lackfit.families.kernels import DISPERSION, POWER
from lackfit.formula import quote
from lackfit.frames import as_frame
from lackfit.model.fitted import Fitted

_FAMILIES = {
    "Gaussian": "gaussian",
    "Binomial": "binomial",
    "Poisson": "poisson",
    "Gamma": "gamma",
    "InverseGaussian": "inverse_gaussian",
    "NegativeBinomial": "nbinom2",
}
_LINKS = {"logit": "logit", "probit": "probit", "cloglog": "cloglog", "cauchy": "cauchit", "log": "log"}


def adopt_result(result: Any, data: Any) -> Fitted:
    if not hasattr(result, "params"):
        raise LackfitError(f"This statsmodels {type(result).__name__} has no estimates. Pass the result of its fit().")
    model, name = result.model, type(result.model).__name__
    # By exact name, since models with other likelihoods, such as GEE, derive from these.
    if name not in _READERS:
        raise unsupported(f"a statsmodels {name}")
    if model.endog is None:
        raise LackfitError("This result's data were removed with remove_data(). Fit it again.")
    statement = _READERS[name](result, _common(result, data))
    if type(result).__name__.startswith(("L1", "Regularized")):
        return as_predictions(statement, PENALIZED)
    if hasattr(result, "constraints"):
        return as_predictions(statement, CONSTRAINED)
    return at_their_estimates(statement)


def _common(result: Any, data: Any) -> Statement:
    """A Gaussian model with the result's rows, columns and offset, which each reader then amends."""
    model = result.model
    frame, rows = _frame(model, data)
    matrix, first = np.asarray(model.exog, float), getattr(model, "k_inflate", 0)
    span = slice(first, first + matrix.shape[1])
    offset, log_exposure = getattr(model, "offset", None), getattr(model, "exposure", None)
    labels = model.endog_names
    left, tilde, right = str(getattr(model, "formula", "")).partition("~")
    return Statement(
        f"a statsmodels {type(model).__name__}",
        frame,
        rows,
        labels if isinstance(labels, str) else str(labels[0]),
        Outcome("gaussian", np.asarray(model.endog, float)),
        "identity",
        Linear(model.exog_names[span], matrix, np.asarray(result.params, float)[span]),
        offset=None if offset is None else np.asarray(offset, float),
        exposure=None if log_exposure is None else np.exp(np.asarray(log_exposure, float)),
        predictors=predictors_in(right, frame, rows) or None,
        formula=(_left_side(left.strip(), labels), right.strip()) if tilde else None,
    )


def _frame(model: Any, data: Any) -> tuple[pd.DataFrame, Integers]:
    """The user's rows, and the positions of those that the model kept."""
    dropped, labels = getattr(model.data, "missing_row_idx", []), model.data.row_labels
    total = len(model.endog) + len(dropped)
    rows = np.delete(np.arange(total), np.asarray(dropped, int))
    by_position = labels is None or np.array_equal(labels, rows)
    source = getattr(model.data, "frame", None) if data is None else data
    if source is None:
        # statsmodels forgets the labels of the rows that it drops.
        frame = pd.DataFrame(index=pd.RangeIndex(total) if by_position else labels)
        return frame, rows if by_position else np.arange(rows.size)
    frame = as_frame(source)
    if len(frame) == total and (labels is None or frame.index[rows].equals(labels)):
        return frame, rows
    if labels is not None and frame.index.is_unique:
        found = frame.index.get_indexer(labels)
        if found.min() >= 0 and np.all(np.diff(found) > 0):
            return frame, found
    raise LackfitError("The data do not hold the model's rows, with their labels and in their order. Pass that table.")


def _left_side(left: str, labels: Any) -> str:
    """Of two columns statsmodels takes the first as the event: so of two labels the first, where R takes the second."""
    if isinstance(labels, str):
        return left
    if labels[0].startswith(f"{left}["):
        level = labels[0][len(left) + 1 : -1]
        return f"({left} == {level.upper() if level == 'False' else json.dumps(level, ensure_ascii=False)})"
    return f"cbind({', '.join(map(quote, labels))})"


def _glm(result: Any, common: Statement) -> Statement:
    model, theirs, about = result.model, result.model.family, common.description
    name, scale = type(theirs).__name__, getattr(result, "scale", None)
    if name not in (*_FAMILIES, "Tweedie"):
        raise unsupported(f"{about} with the {name} family")
    family = _FAMILIES.get(name) or tweedie_family(theirs.var_power, about)
    link, is_scaled = _link(theirs.link, about), scale not in (None, 1)
    held = {POWER: float(theirs.var_power)} if family == "tweedie" else {}
    if family == "nbinom2":
        if is_scaled:
            raise unsupported(f"{about} with a negative binomial family and a scale other than 1")
        held[DISPERSION] = 1 / theirs.alpha
    y, precisions, frequencies = (
        np.asarray(part, float) for part in (model.endog, model.var_weights, model.freq_weights)
    )
    if get_family(family).free_scale:
        if isinstance(model.scaletype, float | int):
            held[DISPERSION] = float(model.scaletype)
        outcome = outcome_of(family, link, y, precisions)
    elif family == "binomial" and (np.any(model.n_trials != 1) or not (is_whole(y) or np.all(frequencies == 1))):
        trials, weights = (model.n_trials, precisions) if np.any(model.n_trials != 1) else (precisions, 1)
        outcome = _successes(np.nan_to_num(y) * trials, trials, weights * frequencies, is_scaled)
    else:
        outcome = outcome_of(family, link, y, precisions * frequencies, quasi=is_scaled)
        if outcome.exposure is not None and np.any(frequencies != 1):
            outcome = outcome_of(family, link, y, precisions)
            outcome = outcome._replace(weights=frequencies * (1 if outcome.weights is None else outcome.weights))
    repeated = None if np.all(frequencies == 1) else frequencies
    return replace(common, outcome=outcome, link=link, held=held, frequencies=repeated)


def _successes(successes: Floats, trials: Floats, weights: Floats, quasi: bool) -> Outcome:
    if whole := is_whole(successes) and is_whole(trials):
        successes, trials = np.rint(successes), np.rint(trials)
    family = "binomial" if whole and not quasi else "quasibinomial"
    return Outcome(family, successes, None if np.all(weights == 1) else weights, trials - successes)


def _link(link: Any, about: str) -> str:
    name = type(link).__name__
    found = POWER_LINKS.get(link.power) if hasattr(link, "power") else _LINKS.get(name.lower())
    if found is None:
        raise unsupported(f"{about} with the {name} link")
    return found


def _least_squares(result: Any, common: Statement) -> Statement:
    weights = np.asarray(result.model.weights, float)
    return replace(common, outcome=outcome_of("gaussian", "identity", common.outcome.values, weights))


def _binary(result: Any, common: Statement) -> Statement:
    link = type(result.model).__name__.lower()
    return replace(common, outcome=outcome_of("binomial", link, common.outcome.values, None), link=link)


def _poisson(result: Any, common: Statement) -> Statement:
    return replace(common, outcome=outcome_of("poisson", "log", common.outcome.values, None), link="log")


def _negative_binomial(result: Any, common: Statement) -> Statement:
    """The variance is μ + α μᵖ: α is 1/θ of nbinom2, and φ of nbinom1."""
    model = getattr(result.model, "model_main", result.model)
    form = getattr(model, "loglike_method", None) or f"nb{model.parameterization:g}"
    if form not in ("nb1", "nb2", "geometric"):
        raise unsupported(f"{common.description} with p={model.parameterization:g}")
    common = replace(
        common, outcome=Outcome("nbinom1" if form == "nb1" else "nbinom2", common.outcome.values), link="log"
    )
    if form == "geometric":
        return replace(common, held={DISPERSION: 1.0})
    alpha = float(np.asarray(result.params)[-1])
    if not alpha > 0:
        raise LackfitError(f"The alpha of {common.description} is {alpha:.3g}, which no variance has. Fit a Poisson.")
    return replace(common, dispersion=alpha if form == "nb1" else 1 / alpha)


def _zero_inflated(result: Any, common: Statement) -> Statement:
    model, count = result.model, result.model.k_inflate
    matrix, coefficients = model.exog_infl, np.asarray(result.params, float)[:count]
    if model.inflation != "logit":
        if np.any(matrix != 1):
            raise unsupported(f"{common.description} with {model.inflation} inflation")
        coefficients = special.logit(special.ndtr(coefficients))
    names = [name.removeprefix("inflate_") for name in model.exog_names[:count]]
    common = replace(
        common, outcome=Outcome("poisson", common.outcome.values), zeros=Linear(names, matrix, coefficients)
    )
    is_poisson = type(model).__name__ == "ZeroInflatedPoisson"
    return replace(common, link="log") if is_poisson else _negative_binomial(result, common)


def _mixed(result: Any, common: Statement) -> Statement:
    model = result.model
    if model.fe_pen is not None or model.cov_pen is not None:
        raise unsupported("a penalized statsmodels MixedLM")
    groups, terms = np.asarray(model.groups), []
    if model.k_re:
        matrix, covariance = np.asarray(model.exog_re, float), np.asarray(result.cov_re, float)
        free = np.ones_like(covariance) if result.freepat is None else np.asarray(result.freepat.cov_re) != 0
        names = model.data.exog_re_names
        if free.all():
            terms.append(Random("group", groups, names, matrix, covariance))
        elif np.array_equal(free, np.eye(model.k_re)):
            terms += [
                Random("group", groups, [names[k]], matrix[:, [k]], covariance[[k]][:, [k]]) for k in range(model.k_re)
            ]
        else:
            raise unsupported("a statsmodels MixedLM with this pattern of fixed covariances")
    if result.freepat is not None and not (np.all(result.freepat.fe_params) and np.all(result.freepat.vcomp)):
        raise unsupported("a statsmodels MixedLM with parameters held at 0")
    terms += [_component(model, k, variance) for k, variance in enumerate(result.vcomp)]
    return replace(common, random=terms, dispersion=float(result.scale), reml=bool(result.reml))


def _component(model: Any, position: int, variance: float) -> Random:
    """A variance component gives each column, in each group, an effect of its own. A row may have one of them."""
    spec, name = model.exog_vc, model.exog_vc.names[position]
    labels, values = np.empty(model.nobs, object), np.zeros(model.nobs)
    for group, matrix, columns in zip(model.group_labels, spec.mats[position], spec.colnames[position], strict=True):
        matrix, rows = matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix), model.row_indices[group]
        if np.count_nonzero(matrix, axis=1).max() > 1:
            raise unsupported(f"a statsmodels MixedLM whose variance component {name!r} gives a row several effects")
        labels[rows] = np.array([f"{group}:{column}" for column in columns], object)[np.abs(matrix).argmax(axis=1)]
        values[rows] = matrix.sum(axis=1)
    return Random(f"group:{name}", labels, [name], values[:, None], np.array([[variance]]))


_READERS = {
    "GLM": _glm,
    "OLS": _least_squares,
    "WLS": _least_squares,
    "Logit": _binary,
    "Probit": _binary,
    "Poisson": _poisson,
    "NegativeBinomial": _negative_binomial,
    "NegativeBinomialP": _negative_binomial,
    "ZeroInflatedPoisson": _zero_inflated,
    "ZeroInflatedNegativeBinomialP": _zero_inflated,
    "MixedLM": _mixed,
}
