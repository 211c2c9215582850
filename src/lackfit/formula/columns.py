"""Model columns from terms. Factors stay integer codes, and get R's treatment contrasts."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.errors import LackfitError, listed
from lackfit.formula.algebra import Bar, Expansion, Product, product_label
from lackfit.formula.bases import Deferred
from lackfit.formula.factors import cross
from lackfit.formula.rows import UsedRows
from lackfit.formula.syntax import Node
from lackfit.frames import Factor

MAX_FIXED_COLUMNS = 2_000
MAX_RANDOM_EFFECTS = 30
MAX_SIDE_CELLS = 250_000_000  # A side formula's columns are stored in full.


@dataclass(frozen=True)
class Term:
    """Column `j * cells + c` is `values[j] * (codes == c)`. Absent values or codes count as ones."""

    label: str
    variables: tuple[str, ...]
    names: tuple[str, ...]
    values: tuple[Floats, ...]
    codes: Integers | None
    cells: int

    def dense(self, row_count: int) -> Floats:
        """The columns, as the rows of an array."""
        values = np.array(self.values) if self.values else np.ones((1, row_count))
        if self.codes is None:
            return values
        in_cell = self.codes == np.arange(self.cells)[:, None]
        return np.where(in_cell, values[:, None], 0.0).reshape(len(self.names), row_count)

    def take(self, rows: Any) -> "Term":
        codes = None if self.codes is None else self.codes[rows]
        return replace(self, values=tuple(values[rows] for values in self.values), codes=codes)

    def absolute(self) -> "Term":
        """The columns' sizes, which bound the rounding in a sum of them."""
        return replace(self, values=tuple(map(np.abs, self.values)))


@dataclass(frozen=True)
class RandomTerm:
    """The effects `names`, with one row of `values` each, that vary between the levels of `factor`."""

    group: str
    group_variables: tuple[str, ...]
    factor: Factor
    names: tuple[str, ...]
    values: Floats
    variables: tuple[str, ...]
    correlated: bool

    def row_variances(self, root: Floats) -> Floats:
        """z′Σz for each row, where Σ = root root′."""
        return np.square(root.T @ self.values).sum(axis=0)


@dataclass(frozen=True)
class Columns:
    """All of one linear predictor."""

    terms: tuple[Term, ...]
    offset: Floats | None
    random: tuple[RandomTerm, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of the fixed columns."""
        return tuple(name for term in self.terms for name in term.names)

    def take(self, rows: Any) -> "Columns":
        random = (replace(term, factor=term.factor.take(rows), values=term.values[:, rows]) for term in self.random)
        offset = None if self.offset is None else self.offset[rows]
        return Columns(tuple(term.take(rows) for term in self.terms), offset, tuple(random))


_INTERCEPT = Term("Intercept", (), ("Intercept",), (), None, 1)


def require_within_limits(mean: Expansion, sides: Mapping[str, Expansion], rows: UsedRows) -> None:
    """Counts the columns without making them."""
    as_group = "Leave out an identifier, or make it the group of a random term: (1 | group)."
    limits = [(mean, MAX_FIXED_COLUMNS, "fixed columns", as_group)]
    limits += [(bar.effects, MAX_RANDOM_EFFECTS, f"effects in {bar.text()}", as_group) for bar in mean.bars]
    most = min(MAX_FIXED_COLUMNS, MAX_SIDE_CELLS // len(rows.positions))
    for name, side in sides.items():
        limits.append((side, most, f"columns of {len(rows.positions):,} rows in the {name} formula", "Pool levels."))
    for expansion, limit, what, remedy in limits:
        sizes = {node.text: _size(node, rows) for node in expansion.variables()}
        baselines = _with_baseline(expansion, {text for text, (_, is_factor) in sizes.items() if is_factor})
        widths = [
            math.prod(sizes[node.text][0] - (node.text in baseline) for node in product)
            for product, baseline in zip(expansion.terms, baselines, strict=True)
        ]
        if (total := sum(widths) + expansion.intercept) > limit:
            widest = expansion.terms[widths.index(max(widths))]
            has_factor = any(sizes[node.text][1] for node in widest)
            raise LackfitError(
                f"The model has {total:,} {what}, and the limit is {limit:,}. The term {product_label(widest)} has "
                f"{max(widths):,}. {remedy if has_factor else 'Use fewer terms, or smaller bases.'}"
            )


def _size(node: Node, rows: UsedRows) -> tuple[int, bool]:
    """A variable's levels or columns, and whether it is a factor."""
    if isinstance(planned := rows.scope.planned(node), Deferred):
        return planned.width, False
    values = _predictor(node, rows)
    return (len(values.levels), True) if isinstance(values, Factor) else (len(values), False)


def make_columns(expansion: Expansion, rows: UsedRows, *, clusters: bool = True) -> Columns:
    """With `clusters` false, the grouping columns are not read and every cluster is unknown."""
    terms = _terms(expansion, rows)
    offsets = [rows.numbers(node) for node in expansion.offsets]
    offset = sum(offsets[1:], offsets[0]) if offsets else None
    return Columns(terms, offset, tuple(_random_term(bar, rows, clusters) for bar in expansion.bars))


def _random_term(bar: Bar, rows: UsedRows, clusters: bool) -> RandomTerm:
    scope, count, text = rows.scope, len(rows.positions), bar.text()
    terms = _terms(bar.effects, rows)
    factor = Factor(np.full(count, -1, np.int32), ())
    if clusters:
        factor = cross([rows.take_factor(scope.factor(node)) for node in bar.group], ":")
    levels = scope.learn("clusters", text, lambda: factor.levels)
    if scope.is_training:
        rows.check(factor, product_label(bar.group), bar.group)
    return RandomTerm(
        group=product_label(bar.group),
        group_variables=scope.names(bar.group),
        factor=factor if scope.is_training else factor.recode(levels),
        names=tuple(name for term in terms for name in term.names),
        values=np.concatenate([term.dense(count) for term in terms]),
        variables=scope.names(bar.effects.variables()),
        correlated=bar.source.value == "|",
    )


def _terms(expansion: Expansion, rows: UsedRows) -> tuple[Term, ...]:
    values = {node.text: _predictor(node, rows) for node in expansion.variables()}
    baselines = _with_baseline(expansion, {text for text, value in values.items() if isinstance(value, Factor)})
    terms = [_INTERCEPT] if expansion.intercept else []
    terms += [_term(*pair, values, rows) for pair in zip(expansion.terms, baselines, strict=True)]
    seen = set()
    for name in (name for term in terms for name in term.names):
        if name in seen:
            raise LackfitError(f"Two columns of the model would be named {name!r}. Rename a column or a level.")
        seen.add(name)
    return tuple(terms)


def _predictor(node: Node, rows: UsedRows) -> Floats | Factor:
    """A factor on its training levels, or numbers with one row for each column."""
    values = rows.variable(node)
    if not isinstance(values, Factor):
        return np.atleast_2d(values)
    factor = values.take(slice(None)) if values.is_boolean else values
    levels = rows.scope.learn("levels", node.text, lambda: factor.levels)
    if len(levels) < 2:
        raise LackfitError(
            f"{node.label} has only the level {factor.labels[0]!r} in the rows used, "
            "so its effect cannot be estimated. Remove it from the formula."
        )
    if rows.scope.is_training:
        return factor
    matched = factor.recode(levels)
    for row in np.flatnonzero(matched.codes < 0)[:1]:
        raise LackfitError(
            f"{node.label} is {factor.labels[factor.codes[row]]!r} in {rows.name(row)}, a level that the model "
            f"was not fitted to. Its levels are: {listed(matched.labels)}."
        )
    return matched


def _with_baseline(expansion: Expansion, factors: set[str]) -> Iterator[set[str]]:
    """For each term, the factors that lose their first level.

    R's rule: those for which the rest of the term is empty or lies within an earlier term. With no intercept,
    the first factor of all keeps every level.
    """
    earlier: list[set[str]] = []
    owes_intercept = not expansion.intercept
    for product in expansion.terms:
        texts = {node.text for node in product}
        rests = [(node.text, texts - {node.text}) for node in product if node.text in factors]
        reduced = [text for text, rest in rests if not rest or any(rest <= term for term in earlier)]
        if rests and owes_intercept:
            reduced, owes_intercept = [text for text in reduced if text != rests[0][0]], False
        earlier.append(texts)
        yield set(reduced)


def _term(product: Product, baseline: set[str], values: dict[str, Floats | Factor], rows: UsedRows) -> Term:
    numbers: list[Floats] = []
    codes, cells = None, 1
    # The name of each column of each variable, by the variable's place in the term.
    factor_names: dict[int, list[str]] = {}
    number_names: dict[int, list[str]] = {}
    for place, node in enumerate(product):
        value = values[node.text]
        if isinstance(value, Factor):
            skipped = int(node.text in baseline)
            factor_names[place] = [f"{node.label}[{'T.' * skipped}{label}]" for label in value.labels[skipped:]]
            own = value.codes - skipped
            codes = own if codes is None else np.where((codes < 0) | (own < 0), -1, codes + cells * own)
            cells *= len(factor_names[place])
        else:
            number_names[place] = [
                f"{node.label}[{j + 1}]" if len(value) > 1 else node.label for j in range(len(value))
            ]
            numbers = [old * new for new in value for old in numbers] if numbers else list(value)
    label = product_label(product)
    for column in numbers if len(number_names) > 1 else ():
        rows.check(column, label, product)
    slowest_first = dict(reversed((factor_names | number_names).items()))
    names = tuple(
        ":".join(piece for _, piece in sorted(zip(slowest_first, pieces, strict=True)))
        for pieces in itertools.product(*slowest_first.values())
    )
    return Term(label, rows.scope.names(product), names, tuple(numbers), codes, cells)
