"""Arithmetic, comparisons and logic inside a term."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lackfit.errors import LackfitError, unknown
from lackfit.formula.factors import boolean
from lackfit.formula.syntax import Node
from lackfit.frames import Factor

if TYPE_CHECKING:
    from lackfit.formula.scope import Scope

_ARITHMETIC = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_TESTS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}


def operate(node: Node, scope: "Scope") -> Any:
    """The value of a sum, or of a prefix or infix operator."""
    if node.kind == "prefix":
        value = scope.numbers(node.parts[0])
        return boolean(value == 0, value) if node.value == "!" else _ARITHMETIC[node.value](0.0, value)
    if node.kind == "sum":
        total = scope.numbers(node.parts[0])
        for sign, part in zip(node.value[1:], node.parts[1:], strict=True):
            total = _ARITHMETIC[sign](total, scope.numbers(part))
        return total
    if node.value == "%in%":
        return _is_among(node.parts[0], node.parts[1], scope)
    if node.value in ("==", "!=") and any(_is_categorical(scope.value(part)) for part in node.parts):
        same = _same_level(node, scope)
        return boolean((same == 1) == (node.value == "=="), same)
    if node.value in (":", "||"):
        remedy = "list numbers with c(1, 2, 3), or cross factors with interaction()" if node.value == ":" else "use |"
        raise LackfitError(f"{node.value} has no meaning inside a function, as in {node.text}: {remedy}.")
    left, right = map(scope.numbers, node.parts)
    if node.value in _TESTS:
        return boolean(_TESTS[node.value](left, right), left, right)
    return _ARITHMETIC[node.value](left, right)


def _is_categorical(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, Factor) and not value.is_boolean)


def _same_level(node: Node, scope: "Scope") -> Any:
    """1 where the two sides are equal, 0 where not, and NaN where one is missing."""
    left, right = sorted(node.parts, key=lambda part: np.isscalar(scope.value(part)))
    if np.isscalar(scope.value(right)):
        return scope.as_numbers(_is_among(left, right, scope), node)
    first, second = scope.factor(left), scope.factor(right)
    return np.where((first.codes < 0) | (second.codes < 0), np.nan, second.recode(first.levels).codes == first.codes)


def _is_among(left: Node, right: Node, scope: "Scope") -> Factor | bool:
    wanted = scope.value(right)
    if not isinstance(wanted, tuple):
        if not np.isscalar(wanted):
            raise LackfitError(f'After %in% come constants, as in c("a", "b"), not {right.text}.')
        wanted = (wanted,)
    factor = scope.factor(left)
    positions = Factor(np.arange(len(wanted)), wanted).positions_in(factor.levels)
    if scope.is_training and (positions < 0).any() and any(map(_is_categorical, (scope.value(left), *wanted))):
        # A misspelt level would be false on every row, in silence.
        raise unknown(f"level of {left.label} named", wanted[positions.argmin()], factor.labels)
    found = factor.spread(np.isin(np.arange(len(factor.levels)), positions))
    return boolean(found == 1, found)
