"""The arguments of one call in a formula."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from lackfit.arrays import Floats
from lackfit.errors import LackfitError, listed
from lackfit.formula.syntax import Node

if TYPE_CHECKING:
    from lackfit.formula.scope import Scope

_State = TypeVar("_State")
_signature = cache(inspect.signature)


class Call:
    """One call in a formula: reads its arguments and keeps what it learns from the training data."""

    def __init__(self, node: Node, scope: "Scope") -> None:
        self.node, self.scope = node, scope

    def apply(self, function: Callable[..., Any]) -> Any:
        pairs = list(zip(self.node.keywords, self.node.parts, strict=True))
        unnamed = [part for key, part in pairs if key is None]
        named = {
            "from_" if key == "from" else key.replace(".", "_").lower(): part for key, part in pairs if key is not None
        }
        if len(unnamed) + len(named) < len(pairs):
            raise self.error("an argument is given twice")
        try:
            _signature(function).bind(self, *unnamed, **named)
        except TypeError as error:
            accepted = [key.rstrip("_").replace("_", ".") for key in _signature(function).parameters][1:]
            raise self.error(f"{error}. The arguments of {self.node.value}() are: {listed(accepted)}") from None
        return function(self, *unnamed, **named)

    def error(self, problem: str) -> LackfitError:
        return LackfitError(f"In {self.node.text}: {problem}.")

    def learn(self, compute: Callable[[], _State]) -> _State:
        return self.scope.learn("call", self.node.text, compute)

    def known(self, x: Floats) -> Floats:
        """What a transform learns from: as in R, also the rows that another column's gaps will remove."""
        known = x[np.isfinite(x)]
        if not len(known):
            raise self.error("no row has a finite value")
        return known

    def constant(self, node: Node | None, default: Any = None) -> Any:
        if node is None:
            return default
        value = self.scope.value(node)
        if not isinstance(value, bool | float | str | tuple):
            raise self.error(f"{node.text} must be a constant, not a column")
        return value

    def constants(self, node: Node) -> tuple[Any, ...]:
        value = self.constant(node)
        return value if isinstance(value, tuple) else (value,)

    def finite(self, node: Node) -> Floats:
        values = self.constants(node)
        if not all(isinstance(value, float) and np.isfinite(value) for value in values):
            raise self.error(f"{node.text} must be finite numbers")
        return np.array(values)

    def number(self, node: Node) -> float:
        if len(values := self.finite(node)) > 1:
            raise self.error(f"{node.text} must be one number")
        return float(values[0])

    def whole(self, node: Node | None, default: int, low: int, high: int) -> int:
        value = self.constant(node, float(default))
        if not (isinstance(value, float) and value.is_integer() and low <= value <= high):
            raise self.error(f"{node.text if node else value} must be a whole number from {low} to {high}")
        return int(value)

    def switch(self, node: Node | None, default: bool = False) -> bool:
        value = self.constant(node, default)
        if not isinstance(value, bool):
            raise self.error(f"expected TRUE or FALSE, not {node.text if node else value}")
        return value
