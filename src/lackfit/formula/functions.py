"""The functions that a formula may call. Each takes a `Call`, then its arguments under R's names."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from lackfit.arrays import Floats
from lackfit.errors import LackfitError, unknown
from lackfit.formula import transforms
from lackfit.formula.call import Call
from lackfit.formula.factors import cross, level_numbers
from lackfit.formula.syntax import Node
from lackfit.frames import Factor, level_label

FACTOR_MAKERS = ("factor", "as.factor", "C", "relevel", "interaction")


def result_of(call: Call) -> Any:
    name = call.node.value
    if name not in _FUNCTIONS:
        hint = "cbind() can only be the whole response. " if name == "cbind" else ""
        raise LackfitError(
            f"{hint}A formula cannot call {name}() here. Compute the term as a column first, "
            f"or use: {', '.join(sorted(_FUNCTIONS, key=str.lower))}."
        )
    return call.apply(_FUNCTIONS[name])


def _pointwise(function: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda call, x: function(call.scope.numbers(x))


def _parallel(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda call, x, *others: reduce(function, map(call.scope.numbers, (x, *others)))


def _log(call: Call, x: Node, base: Node | None = None) -> Any:
    logs = np.log(call.scope.numbers(x))
    return logs if base is None else logs / np.log(call.scope.numbers(base))


def _round(call: Call, x: Node, digits: Node | None = None) -> Any:
    return np.round(call.scope.numbers(x), call.whole(digits, 0, -15, 15))


def _combine(call: Call, first: Node, *others: Node) -> tuple[Any, ...]:
    return tuple(value for part in (first, *others) for value in call.constants(part))


def _sequence(
    call: Call, from_: Node, to: Node, by: Node | None = None, *, length_out: Node | None = None
) -> tuple[float, ...]:
    first, last = call.number(from_), call.number(to)
    if length_out is not None:
        if by is not None:
            raise call.error("give by or length.out, not both")
        return tuple(np.linspace(first, last, call.whole(length_out, 2, 2, transforms.MAX_BREAKS)).tolist())
    step = np.copysign(1, last - first) if by is None else call.number(by)
    if not (step and 0 <= (steps := (last - first) / step + 1e-10) < transforms.MAX_BREAKS):
        raise call.error(f"the steps must lead from {first:g} to {last:g} in at most {transforms.MAX_BREAKS:,} values")
    return tuple(np.clip(first + step * np.arange(int(steps) + 1), min(first, last), max(first, last)).tolist())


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


_POINTWISE = ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sin", "cos", "tan", "floor", "ceil")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _pointwise(getattr(np, name)) for name in _POINTWISE},
    **dict.fromkeys(("factor", "as.factor", "C"), _factor),
    **dict.fromkeys(("pmin", "minimum"), _parallel(np.minimum)),
    **dict.fromkeys(("pmax", "maximum"), _parallel(np.maximum)),
    **dict.fromkeys(("ifelse", "where"), _ifelse),
    "I": lambda call, x: call.scope.planned(x),
    "as.numeric": _as_numeric,
    "bs": partial(transforms.spline, False),
    "c": _combine,
    "ceiling": _pointwise(np.ceil),
    "cut": transforms.cut,
    "interaction": _interaction,
    "log": _log,
    "max": transforms.summary(np.max),
    "mean": transforms.summary(np.mean),
    "median": transforms.summary(np.median),
    "min": transforms.summary(np.min),
    "ns": partial(transforms.spline, True),
    "offset": _pointwise(np.asarray),
    "poly": transforms.polynomial,
    "power": lambda call, x, y: np.power(call.scope.numbers(x), call.scope.numbers(y)),
    "quantile": transforms.quantile,
    "relevel": _relevel,
    "round": _round,
    "scale": transforms.scale,
    "sd": transforms.summary(lambda x: transforms.root_mean_square(x - x.mean())),
    "seq": _sequence,
}
