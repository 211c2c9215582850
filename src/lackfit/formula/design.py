"""Join formulas with a table: once to fit, and again to predict."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
import pandas as pd

from lackfit.arrays import Booleans, Floats, Integers
from lackfit.errors import LackfitError, unknown
from lackfit.formula.algebra import Expansion
from lackfit.formula.columns import Columns, make_columns, require_within_limits
from lackfit.formula.functions import FACTOR_MAKERS
from lackfit.formula.model import Formula
from lackfit.formula.response import ResponseValues, read_response
from lackfit.formula.rows import UsedRows
from lackfit.formula.scope import Scope, State
from lackfit.formula.syntax import Node
from lackfit.formula.tokens import quote
from lackfit.frames import Factor, is_missing, row_name


@dataclass(frozen=True)
class Applied:
    """The model's columns on the `rows` of new data that have every predictor."""

    rows: Integers
    mean: Columns
    sides: dict[str, Columns]


@dataclass(frozen=True)
class Recipe:
    """The terms of a model, and what they learnt from the training data."""

    mean: Expansion
    sides: dict[str, Expansion]
    state: State

    def apply(self, frame: pd.DataFrame, *, random: bool = True) -> Applied:
        """A cluster that is new or missing gets the code -1, as all do if `random` is false."""
        scope = Scope(frame, self.state)
        rows = UsedRows(scope, scope.names(_variables([self.mean, *self.sides.values()], groups=False)), {})
        with np.errstate(all="ignore"):
            sides = {name: make_columns(side, rows) for name, side in self.sides.items()}
            return Applied(rows.positions, make_columns(self.mean, rows, clusters=random), sides)


@dataclass(frozen=True)
class Built:
    """A model's data on the `rows` of the table that lack nothing."""

    rows: Integers
    missing: dict[str, int]
    response: ResponseValues
    mean: Columns
    sides: dict[str, Columns]
    variables: dict[str, Floats | Factor]
    predictors: dict[str, Floats | Factor]
    recipe: Recipe
    text: str
    side_texts: dict[str, str]


def build(
    formula: Formula,
    frame: pd.DataFrame,
    *,
    sides: Mapping[str, Formula] = MappingProxyType({}),
    keep: Mapping[str, Booleans] = MappingProxyType({}),
) -> Built:
    """`sides` are one-sided formulas for further predictors, and `keep` are further masks of usable rows."""
    response = formula.response
    if response is None:
        raise LackfitError(f"The formula {formula.text!r} needs a response, as in 'y ~ x'.")
    for name, side in sides.items():
        if side.has_random:
            raise LackfitError(f"The {name} formula cannot have a random term. Remove it from {side.text!r}.")
        if side.uses_dot and formula.has_random:
            raise LackfitError(
                f"A . in the {name} formula repeats the model's terms, and it cannot have the random ones. "
                "Write out the fixed terms."
            )
    taken = response.names()
    formula = _resolve(formula, frame, (quote(name) for name in frame.columns if name not in taken))
    mean = formula.expansion
    sides = {name: _resolve(side, frame, mean.term_texts()) for name, side in sides.items()}
    others = {name: side.expansion for name, side in sides.items()}
    scope = Scope(frame)
    nodes = [response, *_variables([mean, *others.values()], groups=True)]
    names = scope.names(nodes)
    rows = UsedRows(scope, names, keep)
    with np.errstate(all="ignore"):  # what a transform spoils is reported with its row
        require_within_limits(mean, others, rows)
        if rows.missing:
            _refuse_needless_gaps(nodes, rows)
        return Built(
            rows=rows.positions,
            missing=rows.missing,
            response=read_response(response, rows),
            mean=make_columns(mean, rows),
            sides={name: make_columns(side, rows) for name, side in others.items()},
            variables={name: rows.take(scope.column(name)) for name in names},
            predictors=_predictors(mean.variables(), rows),
            recipe=Recipe(mean, others, scope.state),
            text=formula.text,
            side_texts={name: side.text for name, side in sides.items()},
        )


def _resolve(formula: Formula, frame: pd.DataFrame, dot: Iterable[str]) -> Formula:
    """Expand the dot, and check every name: a misspelt one after a minus would remove nothing."""
    for name in formula.variables:
        if name not in frame.columns:
            raise unknown("column", name, frame.columns)
    return formula.without_dot(dot)


def _variables(expansions: Iterable[Expansion], *, groups: bool) -> Iterator[Node]:
    for expansion in expansions:
        yield from expansion.variables()
        yield from expansion.offsets
        for bar in expansion.bars:
            yield from bar.effects.variables()
            yield from bar.group if groups else ()


def _refuse_needless_gaps(nodes: list[Node], rows: UsedRows) -> None:
    """R keeps a row whose only gap is in the branch that ifelse() passes over; dropping it would change the sample."""
    scope = rows.scope
    needed = {name for node in nodes for name in _always_read(node)}
    for call in (part for node in nodes for part in node.walk() if part.is_call("ifelse", "where")):
        for name in scope.names([call]):
            if name in rows.missing and name not in needed:
                for row in np.flatnonzero(is_missing(scope.column(name)) & ~is_missing(scope.variable(call)))[:1]:
                    raise LackfitError(
                        f"Column {name} is missing in {row_name(scope.frame.index, row)}, where {call.text} does "
                        "not need it. To keep such rows, compute the term as a column first."
                    )


def _always_read(node: Node) -> Iterator[str]:
    if node.kind == "name":
        yield node.value
    for part in node.parts[:1] if node.is_call("ifelse", "where") else node.parts:
        yield from _always_read(part)


def _predictors(nodes: list[Node], rows: UsedRows) -> dict[str, Floats | Factor]:
    scope, as_they_are = rows.scope, {name for node in nodes for name in _not_made_factors(node)}
    return {
        name: rows.take(scope.column(name) if name in as_they_are else scope.column_factor(name))
        for name in scope.names(nodes)
    }


def _not_made_factors(node: Node) -> Iterator[str]:
    if node.kind == "name":
        yield node.value
    for part in node.parts:
        if not (part.kind == "name" and node.is_call(*FACTOR_MAKERS)):
            yield from _not_made_factors(part)
