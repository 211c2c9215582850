"""scikit-learn's and glum's estimators, and anything else that predicts."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lackfit.adapters.adopted import at_their_estimates
from lackfit.adapters.inputs import Inputs, as_table, complete_columns
from lackfit.adapters.settings import Kind, columns_read, last_step, library_of
from lackfit.adapters.statement import (
    Linear,
    Outcome,
    Statement,
    outcome_of,
    predictors_in,
    unsupported,
)
from lackfit.adapters.values import from_values
from lackfit.arrays import Floats
from lackfit.errors import LackfitError, listed
from lackfit.families import get_family
from lackfit.families.kernels import POWER
from lackfit.formula.columns import MAX_FIXED_COLUMNS
from lackfit.frames import Factor, as_factor
from lackfit.model.fitted import Fitted


def adopt_estimator(
    model: Any, features: Any, y: Any, *, family: str | None, data: Any, held_out: bool, **given: Any
) -> Fitted:
    """`given` holds the weights and offset that the model was fitted with, and options of `from_values`."""
    last, steps = last_step(model)
    library = library_of(last)
    about = f"{library.article} {type(last).__name__}"
    kind, classes = library.kind(last, about), getattr(model, "classes_", None)
    if family is not None and get_family(family).name != kind.family:
        kind = Kind(get_family(family).name, "log", no_refit=f"whose means are held against the {family} family")
    if kind.family is None and classes is None:
        raise LackfitError(f"This model ({about}) names no distribution. Give one, as in family='poisson'.")
    inputs, names = _inputs(features, y, data)
    weights, offset = (inputs.numbers(given.pop(name), name) for name in ("weights", "offset"))
    if offset is not None and not library.has_offset:
        raise LackfitError(f"This model ({about}) has no offset. Leave out offset=.")
    if isinstance(y, str) and isinstance(features, pd.DataFrame) and y not in getattr(model, "feature_names_in_", ()):
        features, names = features.drop(columns=y, errors="ignore"), [name for name in names if name != y]
    observed, mean = _observed(inputs, classes), _mean(model, features, offset, about)
    if mean.shape != observed.shape:
        raise LackfitError(f"The model gives predictions of shape {mean.shape} for {observed.size:,} observed values.")
    outcome = outcome_of(kind.family or "binomial", kind.link or "log", observed, weights)
    names = [name for name in columns_read(model, names) if not (isinstance(y, str) and name == y)]
    predictors = _predictors(getattr(last, "formula", None), inputs, names, observed)
    options = {name: value for name, value in given.items() if value is not None}
    obstacles = [
        held_out and "fitted to other rows",
        kind.no_refit,
        options and "with parameters given by hand",
        inputs.gaps and "fitted to other rows",
    ]
    no_refit = next(filter(None, obstacles), None)
    if not no_refit and np.size(last.coef_) >= MAX_FIXED_COLUMNS:
        no_refit = "too wide to refit"
    if not no_refit and kind.link is not None:
        statement = Statement(
            about,
            inputs.frame,
            inputs.rows(),
            inputs.label,
            outcome,
            kind.link,
            _linear(last, steps, features),
            offset,
            levels=() if classes is None else tuple(np.asarray(classes).tolist()),
            held=kind.held,
            predictors=predictors or None,
            advice="If it was fitted with weights or an offset, pass them to adopt; if to other rows, pass "
            f"held_out=True. Otherwise fit it again with {library.tighter}.",
        )
        return at_their_estimates(statement)
    if "trials" in options:
        outcome = Outcome(kind.family or "binomial", observed, weights)
    options = {"power" if extra == POWER else "dispersion": value for extra, value in kind.held.items()} | options
    values = from_values(
        pd.Series(outcome.values, inputs.frame.index, name=outcome.label(inputs.label)),
        mean if outcome.exposure is None else mean * outcome.exposure,
        family=outcome.family,
        weights=outcome.weights,
        data=inputs.frame,
        predictors=list(predictors),
        **options,
    )
    values.description = f"{about}, {no_refit}"
    return values


def _inputs(features: Any, y: Any, data: Any) -> tuple[Inputs, list[str]]:
    """The response and the features on one set of rows, and the features' names."""
    if sparse.issparse(features):
        return Inputs(y, data, None, None), []
    table = as_table(features)
    if isinstance(y, pd.Series) and len(y) == len(table) and not hasattr(features, "iloc"):
        table.index = y.index
    inputs = Inputs(y, table if data is None else data, None, None)
    return inputs, list(table.columns) if data is None else inputs.add_table(table)


def _predictors(formula: Any, inputs: Inputs, names: list[str], observed: Floats) -> dict[str, Floats | Factor]:
    frame, rows = inputs.frame, inputs.rows()
    if not isinstance(formula, str):
        return complete_columns(frame, names, rows)
    left, _, right = (side.strip() for side in formula.rpartition("~"))
    for name, values in predictors_in(left, frame, rows).items():
        if name != left.strip("`") and not isinstance(values, Factor) and np.array_equal(values, observed[rows]):
            raise LackfitError(f"The model's response is {left}, and y holds {name}. Pass the values of {left}.")
    return predictors_in(right, frame, rows)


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


def _linear(model: Any, steps: list[Any], features: Any) -> Linear:
    """The columns that the coefficients multiply."""
    coefficients = np.ravel(model.coef_).astype(float)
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
