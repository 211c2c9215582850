"""The functions that a formula may call. Each takes a `Call`, then its arguments under R's names."""

import inspect
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from lackfit.arrays import Floats
from lackfit.errors import LackfitError, listed, unknown
from lackfit.formula.bases import Polynomial, Spline, quantile_knots
from lackfit.formula.factors import cross, level_numbers
from lackfit.formula.syntax import Node
from lackfit.frames import Factor, level_label

if TYPE_CHECKING:
    from lackfit.formula.scope import Scope

MAX_DEGREE = 20
MAX_DF = 100
FACTOR_MAKERS = ("factor", "as.factor", "C", "relevel", "interaction")

_State = TypeVar("_State")
_signature = cache(inspect.signature)


class Call:
    """One call in a formula: reads its arguments and keeps what it learns from the training data."""

    def __init__(self, node: Node, scope: "Scope") -> None:
        self.node, self.scope = node, scope

    def result(self) -> Any:
        name = self.node.value
        if name not in _FUNCTIONS:
            hint = "cbind() can only be the whole response. " if name == "cbind" else ""
            raise LackfitError(
                f"{hint}A formula cannot call {name}() here. Compute the term as a column first, "
                f"or use: {', '.join(sorted(_FUNCTIONS, key=str.lower))}."
            )
        function = _FUNCTIONS[name]
        pairs = list(zip(self.node.keywords, self.node.parts, strict=True))
        unnamed = [part for key, part in pairs if key is None]
        named = {key.replace(".", "_").lower(): part for key, part in pairs if key is not None}
        if len(unnamed) + len(named) < len(pairs):
            raise self.error("an argument is given twice")
        try:
            _signature(function).bind(self, *unnamed, **named)
        except TypeError as error:
            accepted = [key.replace("_", ".") for key in _signature(function).parameters][1:]
            raise self.error(f"{error}. The arguments of {name}() are: {listed(accepted)}") from None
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
        return np.sort(values)

    def whole(self, node: Node | None, default: int, low: int, high: int) -> int:
        value = self.constant(node, float(default))
        if not (isinstance(value, float) and value.is_integer() and low <= value <= high):
            raise self.error(f"{node.text if node else value} must be a whole number from {low} to {high}")
        return int(value)

    def switch(self, node: Node | None) -> bool:
        value = self.constant(node, False)
        if not isinstance(value, bool):
            raise self.error(f"expected TRUE or FALSE, not {node.text if node else value}")
        return value


def _pointwise(function: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda call, x: function(call.scope.numbers(x))


def _parallel(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda call, x, *others: reduce(function, map(call.scope.numbers, (x, *others)))


def _summary(function: Callable[[Floats], Any]) -> Callable[..., Any]:
    def summarize(call: Call, x: Node, *, na_rm: Node | None = None) -> float:
        call.switch(na_rm)
        return call.learn(lambda: float(function(call.known(call.scope.number_column(x)))))

    return summarize


def _root_mean_square(x: Floats) -> float:
    return float(np.sqrt((x**2).sum() / max(len(x) - 1, 1)))


def _log(call: Call, x: Node, base: Node | None = None) -> Any:
    logs = np.log(call.scope.numbers(x))
    return logs if base is None else logs / np.log(call.scope.numbers(base))


def _round(call: Call, x: Node, digits: Node | None = None) -> Any:
    return np.round(call.scope.numbers(x), call.whole(digits, 0, -15, 15))


def _combine(call: Call, first: Node, *others: Node) -> tuple[Any, ...]:
    return tuple(value for part in (first, *others) for value in call.constants(part))


def _ifelse(call: Call, test: Node, yes: Node, no: Node) -> Floats | Factor:
    truth = call.scope.number_column(test)
    branches = [call.scope.value(yes), call.scope.value(no)]
    if not any(isinstance(value, str) or (isinstance(value, Factor) and not value.is_boolean) for value in branches):
        return np.where(np.isnan(truth), np.nan, np.where(truth != 0, call.scope.numbers(yes), call.scope.numbers(no)))
    factors = [
        Factor(np.zeros(len(truth), np.int32), (value,)) if np.isscalar(value) else call.scope.factor(node)
        for value, node in zip(branches, (yes, no), strict=True)
    ]
    levels = tuple(sorted({label for factor in factors for label in factor.labels}))
    codes = np.where(truth != 0, factors[0].recode(levels).codes, factors[1].recode(levels).codes)
    codes[np.isnan(truth)] = -1
    return Factor(codes, levels)


def _as_numeric(call: Call, x: Node) -> Any:
    value = call.scope.value(x)
    if not isinstance(value, Factor) or (value.is_boolean and not x.is_call(*FACTOR_MAKERS)):
        return call.scope.numbers(x)
    levels = call.learn(lambda: None if value.is_text else value.levels)
    return value.spread(level_numbers(value) if levels is None else _ranks(value, levels))


def _ranks(factor: Factor, levels: tuple[Any, ...]) -> Floats:
    positions = factor.positions_in(levels)
    return np.where(positions < 0, np.nan, positions + 1.0)


def _factor(call: Call, x: Node, levels: Node | None = None) -> Factor:
    factor = call.scope.factor(x)
    if levels is None:
        return Factor(factor.codes, factor.levels)
    chosen = call.constants(levels)
    if len(set(map(level_label, chosen))) < len(chosen):
        raise call.error("a level is listed twice")
    return factor.recode(chosen)


def _relevel(call: Call, x: Node, ref: Node) -> Factor:
    factor, reference = call.scope.factor(x), call.constant(ref)
    if not call.scope.is_training:
        return factor  # it will be matched to the training levels, which are in order already
    if isinstance(reference, float):
        if reference not in range(1, len(factor.levels) + 1):
            raise call.error(f'a number is the position of a level, as in R. For the level itself write "{ref.text}"')
        first = int(reference) - 1
    elif level_label(reference) in factor.labels:
        first = factor.labels.index(level_label(reference))
    else:
        raise unknown(f"level of {x.label} named", reference, factor.labels)
    return factor.recode((factor.levels[first], *factor.levels[:first], *factor.levels[first + 1 :]))


def _interaction(call: Call, x: Node, *others: Node, sep: Node | None = None, drop: Node | None = None) -> Factor:
    call.switch(drop)  # unused combinations always go
    factors = [call.scope.factor(part) for part in (x, *others)]
    return cross(factors, level_label(call.constant(sep, ".")), first_fastest=True)


def _scale(call: Call, x: Node, center: Node | None = None, scale: Node | None = None) -> Floats:
    values = call.scope.number_column(x)

    def learn() -> tuple[float, float]:
        shift, spread, known = call.constant(center, True), call.constant(scale, True), call.known(values)
        if not isinstance(shift, bool | float) or not isinstance(spread, bool | float):
            raise call.error("center and scale must each be TRUE, FALSE or a number")
        if shift is True and spread is True and known.min() == known.max():
            raise call.error(f"{x.label} does not vary, so it cannot be scaled. Remove the term")
        shift = float(known.mean() if shift is True else shift)
        return shift, _root_mean_square(known - shift) if spread is True else 1.0 if spread is False else spread

    shift, spread = call.learn(learn)
    return (values - shift) / spread


def _poly(call: Call, x: Node, degree: Node | None = None, *, raw: Node | None = None) -> Floats:
    values, order = call.scope.number_column(x), call.whole(degree, 1, 1, MAX_DEGREE)
    if call.switch(raw):
        return np.array([values**power for power in range(1, order + 1)])
    return call.learn(lambda: Polynomial.learn(call.known(values), order, call.node.text))(values)


def _spline(
    natural: bool,
    call: Call,
    x: Node,
    df: Node | None = None,
    knots: Node | None = None,
    degree: Node | None = None,
    *,
    intercept: Node | None = None,
    boundary_knots: Node | None = None,
) -> Floats:
    values = call.scope.number_column(x)

    def learn() -> Spline:
        if natural and degree is not None:
            raise call.error("a natural spline is always cubic. Leave out the degree, or use bs()")
        known, order, whole = call.known(values), call.whole(degree, 3, 1, MAX_DEGREE), call.switch(intercept)
        edges = (known.min(), known.max()) if boundary_knots is None else call.finite(boundary_knots)
        if len(edges) != 2 or edges[0] == edges[1]:
            raise call.error(f"{x.label} must vary, between two different boundary knots")
        boundary = float(edges[0]), float(edges[1])
        if knots is None:
            fewest = (1 if natural else order) + whole
            inner = quantile_knots(known, call.whole(df, fewest, fewest, MAX_DF) - fewest, boundary, call.node.text)
        else:
            inner = call.finite(knots)
            if len(inner) > MAX_DF or inner[0] <= boundary[0] or inner[-1] >= boundary[1]:
                raise call.error(f"give at most {MAX_DF} knots, strictly between {boundary[0]:g} and {boundary[1]:g}")
        return Spline(inner, boundary, order, whole, natural)

    return call.learn(learn)(values)


_POINTWISE = ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sin", "cos", "tan", "floor", "ceil")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _pointwise(getattr(np, name)) for name in _POINTWISE},
    **dict.fromkeys(("factor", "as.factor", "C"), _factor),
    **dict.fromkeys(("pmin", "minimum"), _parallel(np.minimum)),
    **dict.fromkeys(("pmax", "maximum"), _parallel(np.maximum)),
    **dict.fromkeys(("ifelse", "where"), _ifelse),
    "I": lambda call, x: call.scope.value(x),
    "as.numeric": _as_numeric,
    "bs": partial(_spline, False),
    "c": _combine,
    "ceiling": _pointwise(np.ceil),
    "interaction": _interaction,
    "log": _log,
    "mean": _summary(np.mean),
    "median": _summary(np.median),
    "ns": partial(_spline, True),
    "offset": _pointwise(np.asarray),
    "poly": _poly,
    "power": lambda call, x, y: np.power(call.scope.numbers(x), call.scope.numbers(y)),
    "relevel": _relevel,
    "round": _round,
    "scale": _scale,
    "sd": _summary(lambda x: _root_mean_square(x - x.mean())),
}
