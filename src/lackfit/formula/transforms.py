"""The functions that learn from the training data, and predict from what they learnt."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from lackfit.arrays import Floats
from lackfit.formula.bases import Deferred, Polynomial, Spline, quantile_knots
from lackfit.formula.call import Call
from lackfit.formula.syntax import Node
from lackfit.frames import Factor, level_label

MAX_DEGREE = 20
MAX_DF = 100
MAX_BREAKS = 10_000


def summary(function: Callable[[Floats], Any]) -> Callable[..., Any]:
    def summarize(call: Call, x: Node, *, na_rm: Node | None = None) -> float:
        call.switch(na_rm)
        return call.learn(lambda: float(function(call.known(call.scope.number_column(x)))))

    return summarize


def root_mean_square(x: Floats) -> float:
    return float(np.sqrt((x**2).sum() / max(len(x) - 1, 1)))


def quantile(call: Call, x: Node, probs: Node | None = None, *, na_rm: Node | None = None) -> float | tuple[float, ...]:
    call.switch(na_rm)
    shares = np.linspace(0, 1, 5) if probs is None else call.finite(probs)
    if shares.min() < 0 or shares.max() > 1:
        raise call.error("probs must lie between 0 and 1")

    def learn() -> tuple[float, ...]:
        """NumPy's rounds otherwise than R's, which would move a value that lies on a break into the next interval."""
        ordered = np.sort(call.known(call.scope.number_column(x)))
        rank = 1 + (ordered.size - 1) * shares
        low, high, part = ordered[np.floor(rank).astype(int) - 1], ordered[np.ceil(rank).astype(int) - 1], rank % 1
        return tuple(np.where(low == high, low, (1 - part) * low + part * high).tolist())

    values = call.learn(learn)
    return values if len(values) > 1 else values[0]


def scale(call: Call, x: Node, center: Node | None = None, scale: Node | None = None) -> Floats:
    values = call.scope.number_column(x)

    def learn() -> tuple[float, float]:
        shift, spread, known = call.constant(center, True), call.constant(scale, True), call.known(values)
        if not isinstance(shift, bool | float) or not isinstance(spread, bool | float):
            raise call.error("center and scale must each be TRUE, FALSE or a number")
        if shift is True and spread is True and known.min() == known.max():
            raise call.error(f"{x.label} does not vary, so it cannot be scaled. Remove the term")
        shift = float(known.mean() if shift is True else shift)
        return shift, root_mean_square(known - shift) if spread is True else 1.0 if spread is False else spread

    shift, spread = call.learn(learn)
    return (values - shift) / spread


def polynomial(call: Call, x: Node, degree: Node | None = None, *, raw: Node | None = None) -> Deferred:
    order, is_raw = call.whole(degree, 1, 1, MAX_DEGREE), call.switch(raw)

    def evaluate() -> Floats:
        values = call.scope.number_column(x)
        if is_raw:
            return np.array([values**power for power in range(1, order + 1)])
        return call.learn(lambda: Polynomial.learn(call.known(values), order, call.node.text))(values)

    return Deferred(order, evaluate)


def spline(
    natural: bool,
    call: Call,
    x: Node,
    df: Node | None = None,
    knots: Node | None = None,
    degree: Node | None = None,
    *,
    intercept: Node | None = None,
    boundary_knots: Node | None = None,
) -> Deferred:
    if natural and degree is not None:
        raise call.error("a natural spline is always cubic. Leave out the degree, or use bs()")
    order, whole = call.whole(degree, 3, 1, MAX_DEGREE), call.switch(intercept)
    fewest = (1 if natural else order) + whole
    count = call.whole(df, fewest, fewest, MAX_DF) - fewest if knots is None else len(call.finite(knots))

    def learn() -> Spline:
        known = call.known(call.scope.number_column(x))
        edges = (known.min(), known.max()) if boundary_knots is None else np.sort(call.finite(boundary_knots))
        if len(edges) != 2 or edges[0] == edges[1]:
            raise call.error(f"{x.label} must vary, between two different boundary knots")
        boundary = float(edges[0]), float(edges[1])
        if knots is None:
            inner = quantile_knots(known, count, boundary, call.node.text)
        else:
            inner = np.sort(call.finite(knots))
            if count > MAX_DF or inner[0] <= boundary[0] or inner[-1] >= boundary[1]:
                raise call.error(f"give at most {MAX_DF} knots, strictly between {boundary[0]:g} and {boundary[1]:g}")
        return Spline(inner, boundary, order, whole, natural)

    return Deferred(fewest + count, lambda: call.learn(learn)(call.scope.number_column(x)))


def cut(
    call: Call,
    x: Node,
    breaks: Node,
    labels: Node | None = None,
    include_lowest: Node | None = None,
    right: Node | None = None,
    dig_lab: Node | None = None,
) -> Floats | Factor:
    """The interval that holds each value; missing for one outside them all."""
    values, edges = call.scope.number_column(x), call.learn(lambda: _breaks(call, x, breaks))
    closes_right, closes_both = call.switch(right, default=True), call.switch(include_lowest)
    codes = np.searchsorted(edges, values, "left" if closes_right else "right").astype(np.int32) - 1
    if closes_both:
        codes[values == edges[0]], codes[values == edges[-1]] = 0, len(edges) - 2
    codes[codes == len(edges) - 1] = -1
    if labels is None:
        return Factor(codes, _interval_names(edges, call.whole(dig_lab, 3, 1, 17), closes_right, closes_both))
    if call.constant(labels) is False:
        return np.where(codes < 0, np.nan, codes + 1.0)
    names = tuple(map(level_label, call.constants(labels)))
    if len(names) != len(edges) - 1:
        raise call.error(f"give a label for each of the {len(edges) - 1} intervals, not {len(names)}")
    return Factor(codes, names).recode(tuple(dict.fromkeys(names)))


def _breaks(call: Call, x: Node, breaks: Node) -> Floats:
    given = call.constants(breaks)
    if len(given) == 1:
        count, known = call.whole(breaks, 2, 2, MAX_BREAKS), call.known(call.scope.number_column(x))
        edges = np.linspace(known.min(), known.max(), count + 1)
        edges[[0, -1]] += np.ptp(known) * np.array([-1, 1]) / 1000
    elif all(isinstance(value, float) for value in given):
        edges = np.sort(given)
    else:
        raise call.error("the breaks must be numbers")
    if not np.all(edges[:-1] < edges[1:]):
        raise call.error(f"the breaks must all differ, and ties in {x.label} can prevent that. Give fewer or others")
    return edges


def _interval_names(edges: Floats, fewest_digits: int, closes_right: bool, closes_both: bool) -> tuple[str, ...]:
    """As R spells them, with as many digits as tell the breaks apart."""
    for digits in range(fewest_digits, 18):
        ends = [f"{edge + 0:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(ends)) == len(ends):
            break
    names = [f"({low},{high}]" if closes_right else f"[{low},{high})" for low, high in pairwise(ends)]
    if closes_both:
        outermost = 0 if closes_right else -1
        names[outermost] = f"[{names[outermost][1:-1]}]"
    return tuple(names)
