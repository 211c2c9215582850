"""scikit-learn's and glum's estimators, and anything else that predicts."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from lackfit.adapters.adopted import at_their_estimates
from lackfit.adapters.inputs import Inputs, as_table, complete_columns
from lackfit.adapters.statement import (
    CONSTRAINED,
    PENALIZED,
    POWER_LINKS,
    Linear,
    Statement,
    outcome_of,
    predictors_in,
    tweedie_family,
    unsupported,
)
from lackfit.adapters.values import from_values
from lackfit.arrays import Floats
from lackfit.errors import LackfitError, listed
from lackfit.families import get_family
from lackfit.families.kernels import DISPERSION, POWER
from lackfit.formula.columns import MAX_FIXED_COLUMNS
from lackfit.frames import Factor, as_factor
from lackfit.model.fitted import Fitted

_NEGLIGIBLE_PENALTY = 1e-6
_GLUM_POWERS = {
    "NormalDistribution": 0,
    "PoissonDistribution": 1,
    "GammaDistribution": 2,
    "InverseGaussianDistribution": 3,
}
_GLUM_LINKS = {"IdentityLink": "identity", "LogLink": "log", "LogitLink": "logit", "CloglogLink": "cloglog"}


class Kind(NamedTuple):
    """What an estimator's settings say of its model."""

    family: str | None = None
    link: str | None = None
    held: Mapping[int, float] = {}
    no_refit: str | None = "which is known only by its predictions"


def adopt_estimator(
    model: Any, features: Any, y: Any, *, family: str | None, data: Any, held_out: bool, **given: Any
) -> Fitted:
    """`given` holds the weights and offset that the model was fitted with, and options of `from_values`."""
    last, steps = _last_step(model)
    library = {"sklearn": "scikit-learn ", "glum": "glum "}.get(type(last).__module__.partition(".")[0], "")
    about, is_glum = f"a {library}{type(last).__name__}", library == "glum "
    kind = _glum_kind(last, about) if is_glum else _scikit_learn_kind(last, about) if library else Kind()
    classes = getattr(model, "classes_", None)
    if family is not None and get_family(family).name != kind.family:
        kind = Kind(get_family(family).name, "log", no_refit=f"whose means are held against the {family} family")
    if kind.family is None and classes is None:
        raise LackfitError(f"This model ({about}) names no distribution. Give one, as in family='poisson'.")
    table = None if sparse.issparse(features) else as_table(features)
    if table is not None and isinstance(y, pd.Series) and len(y) == len(table) and not hasattr(features, "iloc"):
        table.index = y.index
    inputs = Inputs(y, table if data is None else data, None, None)
    if table is not None and data is not None:
        inputs.add_table(table)
    weights, offset = (inputs.numbers(given.pop(name), name) for name in ("weights", "offset"))
    if offset is not None and not is_glum:
        raise LackfitError(f"This model ({about}) has no offset. Leave out offset=.")
    if isinstance(y, str) and isinstance(features, pd.DataFrame) and y not in getattr(model, "feature_names_in_", ()):
        features = features.drop(columns=y, errors="ignore")
    observed, mean = _observed(inputs, classes), _mean(model, features, offset, about)
    if mean.shape != observed.shape:
        raise LackfitError(f"The model gives predictions of shape {mean.shape} for {observed.size:,} observed values.")
    outcome = outcome_of(kind.family or "binomial", kind.link or "log", observed, weights)
    frame, rows = inputs.frame, inputs.rows()
    formula = getattr(last, "formula", None) if is_glum else None
    if isinstance(formula, str):
        predictors = predictors_in(formula.rpartition("~")[2], frame, rows)
    else:
        names = (
            []
            if table is None
            else [name for name in table.columns if name not in inputs.columns[:1] or not isinstance(y, str)]
        )
        predictors = complete_columns(frame, names, rows)
    levels = () if classes is None else tuple(np.asarray(classes).tolist())
    options = {name: value for name, value in given.items() if value is not None}
    no_refit = (
        "fitted to other rows" if held_out else kind.no_refit or ("with parameters given by hand" if options else None)
    )
    linear = None if no_refit or inputs.gaps else _linear(last, steps, features)
    if linear is not None and kind.link is not None:
        return at_their_estimates(
            Statement(
                about,
                frame,
                rows,
                inputs.label,
                outcome,
                kind.link,
                linear,
                offset,
                levels=levels,
                held=kind.held,
                predictors=predictors or None,
            )
        )
    if "trials" in options:
        outcome = outcome._replace(family=kind.family or "binomial", values=observed, weights=weights)
    options = {"power" if extra == POWER else "dispersion": value for extra, value in kind.held.items()} | options
    values = from_values(
        pd.Series(outcome.values, frame.index, name=outcome.label(inputs.label)),
        mean if outcome.exposure is None else mean * outcome.exposure,
        family=outcome.family,
        weights=outcome.weights,
        data=frame,
        predictors=list(predictors),
        **options,
    )
    reason = "fitted to other rows" if inputs.gaps else "too wide to refit"
    values.description = f"{about}, {no_refit or reason}"
    return values


def _last_step(model: Any) -> tuple[Any, list[Any]]:
    """The estimator at the end of any pipelines, and the transforms before it."""
    steps = []
    while hasattr(model, "steps"):
        *before, model = (step for _, step in model.steps)
        steps += [step for step in before if hasattr(step, "transform")]
    return model, steps


def _scikit_learn_kind(model: Any, about: str) -> Kind:
    if hasattr(model, "best_estimator_"):
        best = _scikit_learn_kind(_last_step(model.best_estimator_)[0], about)
        return best._replace(no_refit="whose search a refit would not reproduce")
    name = type(model).__name__
    if name == "LogisticRegression":
        # From scikit-learn 1.10 the penalty is alpha, unless C is given as a number.
        penalty = 1 / model.C if isinstance(getattr(model, "C", None), Real) else model.alpha
        reason = None if penalty <= _NEGLIGIBLE_PENALTY or getattr(model, "penalty", "") is None else PENALIZED
        reweighted = "whose class weights move its probabilities away from the data"
        return Kind("binomial", "logit", no_refit=reason if model.class_weight is None else reweighted)
    if name == "LinearRegression":
        return Kind("gaussian", "identity", no_refit="whose signs are constrained" if model.positive else None)
    if name not in ("PoissonRegressor", "GammaRegressor", "TweedieRegressor"):
        return Kind()
    power = {"PoissonRegressor": 1, "GammaRegressor": 2}.get(name) or model.power
    link = getattr(model, "link", "log")
    link = ("log" if power > 0 else "identity") if link == "auto" else link
    return _tweedie_kind(power, about)._replace(link=link, no_refit=PENALIZED if model.alpha else None)


def _tweedie_kind(power: float, about: str) -> Kind:
    family = tweedie_family(power, about)
    return Kind(family, held={POWER: float(power)} if family == "tweedie" else {})


def _glum_kind(model: Any, about: str) -> Kind:
    theirs, link = model.family_instance, model.link_instance
    name = type(theirs).__name__
    if name == "NegativeBinomialDistribution":
        # glum's variance is μ + θ μ², so its θ is the inverse of ours.
        kind = Kind("nbinom2", held={DISPERSION: 1 / theirs.theta})
    elif name == "BinomialDistribution":
        kind = Kind("binomial")
    elif hasattr(theirs, "power") or name in _GLUM_POWERS:
        kind = _tweedie_kind(getattr(theirs, "power", _GLUM_POWERS.get(name, 0)), about)
    else:
        raise unsupported(f"{about} with the {name} family")
    ours = POWER_LINKS.get(1 - link.power) if hasattr(link, "power") else _GLUM_LINKS.get(type(link).__name__)
    limits = ("lower_bounds", "upper_bounds", "A_ineq", "monotonic_constraints")
    no_refit = None if ours else "whose link lackfit lacks"
    if model.alpha_search or np.any(getattr(model, "alpha", None)):
        no_refit = PENALIZED
    elif any(getattr(model, limit, None) is not None for limit in limits):
        no_refit = CONSTRAINED
    return kind._replace(link=ours, no_refit=no_refit)


def _observed(inputs: Inputs, classes: Any) -> Floats:
    """A classifier's event is the second of its classes."""
    observed = inputs.observed
    if classes is None:
        if isinstance(observed, Factor) and not observed.is_boolean:
            raise LackfitError(f"{inputs.label} holds labels ({listed(observed.labels)}). Give numbers.")
        return observed.spread(observed.levels) if isinstance(observed, Factor) else observed
    if len(classes) != 2:
        raise unsupported(f"a classifier of {len(classes)} classes")
    factor = as_factor(observed)
    positions = factor.positions_in(np.asarray(classes).tolist())
    for level in np.flatnonzero(positions < 0)[:1]:
        raise LackfitError(f"{inputs.label} holds {factor.labels[level]!r}, and the classes are {listed(classes)}.")
    return factor.spread(positions)


def _mean(model: Any, features: Any, offset: Floats | None, about: str) -> Floats:
    is_classifier = hasattr(model, "classes_")
    if is_classifier and not hasattr(model, "predict_proba"):
        raise LackfitError(f"This model ({about}) gives no probabilities. Wrap it in CalibratedClassifierCV.")
    try:
        if is_classifier:
            return np.asarray(model.predict_proba(features), float)[:, 1]
        mean = np.asarray(model.predict(features, **({} if offset is None else {"offset": offset})), float)
    except ValueError as error:
        raise LackfitError(f"The model cannot predict from X: {error}") from error
    return mean[:, 0] if mean.shape[1:] == (1,) else mean


def _linear(model: Any, steps: list[Any], features: Any) -> Linear | None:
    """The columns that the coefficients multiply, unless there are too many."""
    coefficients = np.ravel(model.coef_).astype(float)
    if coefficients.size >= MAX_FIXED_COLUMNS:
        return None
    names = getattr(features, "columns", None)
    for step in steps:
        features = step.transform(features)
        names = _names_after(step, names)
    if hasattr(model, "feature_names_"):
        names = model.feature_names_
        # glum has no public way to its expanded columns.
        features = model._convert_from_df(features) if hasattr(features, "columns") else features
    matrix = np.asarray(features.toarray() if hasattr(features, "toarray") else features, float)
    if names is None or len(names) != coefficients.size:
        names = [f"x{k}" for k in range(coefficients.size)]
    if not model.fit_intercept:
        return Linear(list(names), matrix, coefficients)
    return Linear(
        ["Intercept", *names],
        np.column_stack([np.ones(len(matrix)), matrix]),
        np.append(model.intercept_, coefficients),
    )


def _names_after(step: Any, names: Any) -> Any:
    try:
        return step.get_feature_names_out(names)
    except (AttributeError, ValueError):  # Not every transform names its output.
        return None
