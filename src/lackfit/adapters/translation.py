"""From another library's design matrices to a model of ours, on the user's own rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lackfit.adapters.held import held_sides
from lackfit.adapters.statement import Statement
from lackfit.arrays import Floats, Integers
from lackfit.engine.design import Design, Predictor
from lackfit.errors import LackfitError
from lackfit.formula import quote
from lackfit.model.specification import Arguments, Model, specify


@dataclass(frozen=True, eq=False)
class HeldModel(Model):
    """A GLM whose dispersion or power the user fixed, and which stays fixed in every refit."""

    held: Mapping[int, float]

    @cached_property
    def design(self) -> Design:
        active = self.sample.response.active.astype(float)
        mean = Predictor(self.mean.terms, self.mean.offset)
        return Design(self.likelihood, mean, held_sides(self.held, active.size), [], active)


def translate(statement: Statement) -> tuple[Model, bool]:
    """The model, and whether its arguments make `lackfit.fit` give the same one on the user's own data."""
    columns = _Columns(statement.frame, statement.rows)
    arguments, added_terms = _arguments_but_formula(statement, columns)
    is_own = not columns.added
    outcome = statement.outcome
    left = quote(columns.name(outcome.values, outcome.label(statement.label)))
    if outcome.failures is not None:
        left = f"cbind({left}, {quote(columns.name(outcome.failures, 'failures'))})"
    right = columns.terms(statement.mean.names, statement.mean.matrix)
    model = _on_rows(replace(arguments, formula=f"{left} ~ {right}{added_terms}"), columns.frame(), statement.rows)
    spelt = _as_spelt(statement, model, added_terms) if is_own else None
    model = spelt or _with_raw_columns(model, statement)
    response = model.sample.response
    if statement.frequencies is not None and model.family.free_scale:
        response = replace(response, data=np.array([*response.data[:2], response.weight * statement.frequencies]))
    if statement.levels:
        response = replace(response, levels=statement.levels)
    is_own = spelt is not None and response is model.sample.response and not statement.held
    model = replace(model, sample=replace(model.sample, response=response))
    return HeldModel(**vars(model), held=statement.held) if statement.held else model, is_own


def _arguments_but_formula(statement: Statement, columns: "_Columns") -> tuple[Arguments, str]:
    """With the random terms and the exposure, as text to add to a formula."""
    terms = ""
    for term in statement.random:
        terms += f" + ({columns.terms(term.names, term.matrix)} | {quote(columns.find(term.labels, term.group))})"
    for exposure in (statement.exposure, statement.outcome.exposure):
        if exposure is not None:
            terms += f" + offset(log({quote(columns.find(exposure, 'exposure'))}))"
    weights, offset, zeros = statement.outcome.weights, statement.offset, statement.zeros
    arguments = Arguments(
        "",
        statement.outcome.family,
        statement.link,
        weights=None if weights is None else columns.name_or_array(weights),
        offset=None if offset is None else columns.name_or_array(offset),
        zero_inflation=None if zeros is None else f"~ {columns.terms(zeros.names, zeros.matrix)}",
        reml=statement.reml,
    )
    return arguments, terms


def _on_rows(arguments: Arguments, frame: pd.DataFrame, rows: Integers) -> Model:
    """The library may have left out rows that are complete."""
    if rows.size == len(frame):
        return specify(arguments, frame)
    arrays = {name: value[rows] for name, value in vars(arguments).items() if isinstance(value, np.ndarray)}
    model = specify(replace(arguments, **arrays), frame.iloc[rows])  # type: ignore[arg-type]
    return replace(model, arguments=arguments, sample=replace(model.sample, frame=frame, rows=rows))


def _as_spelt(statement: Statement, model: Model, added_terms: str) -> Model | None:
    """The user's formula as we read it, if that gives the very same rows, response and columns."""
    if statement.formula is None:
        return None
    left, right = statement.formula
    try:
        spelt = specify(replace(model.arguments, formula=f"{left} ~ {right}{added_terms}"), statement.frame)
    except LackfitError:
        return None
    if not np.array_equal(spelt.sample.rows, statement.rows) or len(spelt.mean.random) != len(model.mean.random):
        return None
    count = statement.rows.size
    probe = np.random.default_rng(0).random(count)

    def fingerprint(one: Model) -> Floats:
        sums = sorted(total for term in one.mean.terms for total in term.dense(count) @ probe)
        offset = 0.0 if one.mean.offset is None else one.mean.offset @ probe
        return np.array([*sums, offset, *(one.sample.response.data @ probe)])

    ours, theirs = fingerprint(spelt), fingerprint(model)
    return spelt if ours.size == theirs.size and np.allclose(ours, theirs, rtol=1e-10, atol=0) else None


def _with_raw_columns(model: Model, statement: Statement) -> Model:
    """Tables, trends and plots show the user's columns, not the dummies and transforms made from them."""
    sample, frame = model.sample, statement.frame
    predictors = sample.predictors if statement.predictors is None else statement.predictors
    shown = [*model.response_columns, *predictors, *(name for name in sample.columns if name in frame.columns)]
    missing = {name: gaps for name in shown if name in frame.columns and (gaps := int(frame[name].isna().sum()))}
    sample = replace(sample, predictors=predictors, columns=tuple(dict.fromkeys(shown)), missing=missing)

    def made_from(label: str) -> tuple[str, ...]:
        candidates = (name for name in predictors if name in label)
        return tuple(name for name in candidates if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", label))

    # The dummies of one factor then count as one term in the check of collinearity.
    terms = [
        replace(term, variables=made_from(term.label) or term.variables)
        if term.variables and term.label not in predictors
        else term
        for term in model.mean.terms
    ]
    return replace(model, sample=sample, mean=replace(model.mean, terms=tuple(terms)))


class _Columns:
    """Gives each array a name in the user's frame, adding a column only where none holds its values."""

    def __init__(self, frame: pd.DataFrame, rows: Integers) -> None:
        self.own, self.rows = frame, rows
        self.added: dict[str, Any] = {}

    def frame(self) -> pd.DataFrame:
        added = pd.DataFrame(self.added, self.rows).reindex(range(len(self.own))).set_axis(self.own.index)
        return pd.concat([self.own, added], axis=1)

    def name(self, values: Any, wanted: str) -> str:
        while wanted in self.added or wanted in self.own.columns:
            if wanted in self.own.columns and self._holds(wanted, values):
                return wanted
            wanted += "_"
        self.added[wanted] = values
        return wanted

    def find(self, values: Any, otherwise: str) -> str:
        return self._holder(values) or self.name(values, otherwise)

    def name_or_array(self, values: Floats) -> str | Floats:
        whole = np.full(len(self.own), np.nan)
        whole[self.rows] = values
        return self._holder(values) or whole

    def terms(self, names: Sequence[str], matrix: Floats) -> str:
        """The first column of ones is the intercept."""
        ones = np.flatnonzero(np.all(matrix == 1, axis=0))[:1].tolist()
        terms = [quote(self.name(matrix[:, k], str(name))) for k, name in enumerate(names) if k not in ones]
        return " + ".join(terms if ones and terms else ["1" if ones else "0", *terms])

    def _holder(self, values: Any) -> str | None:
        return next((name for name in self.own.columns if self._holds(name, values)), None)

    def _holds(self, name: str, values: Any) -> bool:
        column = self.own[name]
        if column.ndim > 1 or (values.dtype.kind == "f" and column.dtype.kind not in "fiu"):
            return False
        column = column.iloc[self.rows]
        if values.dtype.kind == "f":  # An exposure comes back from its logarithm a little changed.
            return np.allclose(column.to_numpy(float, na_value=np.nan), values, rtol=1e-14, atol=0)
        return bool(column.notna().all()) and np.array_equal(column.to_numpy(), values)
