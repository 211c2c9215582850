"""Evaluate the variables of a formula on every row of a table.

A value is a constant, a tuple of constants, a column of floats, a `Factor`, or a basis with one row for each column.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from lackfit.arrays import Floats
from lackfit.errors import LackfitError
from lackfit.formula.bases import Deferred
from lackfit.formula.call import Call
from lackfit.formula.factors import level_numbers, refuse_misread_numbers
from lackfit.formula.functions import result_of
from lackfit.formula.operators import operate
from lackfit.formula.syntax import Node
from lackfit.frames import Factor, as_factor, as_values, row_name, series

State: TypeAlias = dict[tuple[str, str], Any]  # what the training data taught, by topic and variable
_Learnt = TypeVar("_Learnt")


class Scope:
    """A table. Without a `state` it is the training data, and fills one."""

    def __init__(self, frame: pd.DataFrame, state: State | None = None) -> None:
        self.frame = frame
        self.is_training = state is None
        self.state: State = {} if state is None else dict(state)
        self._pi_is_column = self.learn("column", "pi", lambda: "pi" in frame.columns)
        self._columns: dict[str, tuple[pd.Series, Floats | Factor]] = {}
        self._factors: dict[str, Factor] = {}
        self._values: dict[str, Any] = {}

    def learn(self, topic: str, key: str, compute: Callable[[], _Learnt]) -> _Learnt:
        if (topic, key) not in self.state:
            self.state[topic, key] = compute()
        return self.state[topic, key]

    def names(self, nodes: Iterable[Node]) -> tuple[str, ...]:
        """The data columns that these variables read."""
        names = (name for node in nodes for name in node.names() if name != "pi" or self._pi_is_column)
        return tuple(dict.fromkeys(names))

    def column(self, name: str) -> Floats | Factor:
        if name not in self._columns:
            original = series(self.frame, name)
            self._columns[name] = original, as_values(original, name)
        return self._columns[name][1]

    def column_factor(self, name: str) -> Factor:
        if name not in self._factors:
            values = self.column(name)
            self._factors[name] = values if isinstance(values, Factor) else as_factor(self._columns[name][0])
        return self._factors[name]

    def value(self, node: Node) -> Any:
        if isinstance(planned := self.planned(node), Deferred):
            self._values[node.text] = planned.evaluate()
        return self._values[node.text]

    def planned(self, node: Node) -> Any:
        """The value, except that a basis may be `Deferred`."""
        if node.text not in self._values:
            value = self._evaluate(node)
            self._values[node.text] = float(value) if getattr(value, "ndim", None) == 0 else value
        return self._values[node.text]

    def variable(self, node: Node) -> Floats | Factor:
        """A value that has an entry for each row."""
        value = self.value(node)
        if not isinstance(value, np.ndarray | Factor):
            raise LackfitError(f"{node.text} is a constant, where a column of the data is needed.")
        return value

    def factor(self, node: Node) -> Factor:
        node = node.unbracketed()
        if node.kind == "name":
            return self.column_factor(node.value)
        value = self.variable(node)
        return value if isinstance(value, Factor) else as_factor(self.as_numbers(value, node))

    def numbers(self, node: Node) -> Any:
        """A number, or a column of them."""
        return self.as_numbers(self.value(node), node)

    def number_column(self, node: Node) -> Floats:
        return self.as_numbers(self.variable(node), node)

    def as_numbers(self, value: Any, node: Node) -> Any:
        if isinstance(value, Factor):
            if value.is_boolean:
                return value.spread(value.levels)
            refuse_misread_numbers(value, node.text, self.frame.index)
            raise LackfitError(f'{node.label} is categorical, where numbers are needed. Compare it with == "level".')
        if isinstance(value, str | tuple) or (np.ndim(value) == 2 and len(value) > 1):
            raise LackfitError(f"{node.text} stands where one number, or one column of numbers, is needed.")
        return value.reshape(-1) if isinstance(value, np.ndarray) else np.float64(value)

    def _evaluate(self, node: Node) -> Any:
        if node.kind == "constant":
            return node.value
        if node.kind == "name":
            return self._as_trained(node.value) if self.names([node]) else math.pi
        if node.kind == "brackets":
            return self.planned(node.parts[0])
        return result_of(Call(node, self)) if node.kind == "call" else operate(node, self)

    def _as_trained(self, name: str) -> Floats | Factor:
        """The column as the kind of value that it was in training."""
        values = self.column(name)
        kind = "numbers" if not isinstance(values, Factor) else "booleans" if values.is_boolean else "levels"
        trained = self.learn("kind", name, lambda: kind)
        if kind == trained:
            return values
        factor = self.column_factor(name)
        if trained == "levels":
            return factor
        if trained == "booleans":
            converted: Floats | Factor = (flags := factor.recode((False, True)))
            lost = flags.codes < 0
        else:
            converted = factor.spread(factor.levels if factor.is_boolean else level_numbers(factor))
            lost = np.isnan(converted)
        for row in np.flatnonzero(lost & (factor.codes >= 0))[:1]:
            raise LackfitError(
                f"Column {name} held {trained} when the model was fitted, "
                f"but {row_name(self.frame.index, row)} has {factor.labels[factor.codes[row]]!r}."
            )
        return converted
