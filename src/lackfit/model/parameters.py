"""Every parameter of a model by name, as a function of the engine's vector."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.engine.basis import Basis
from lackfit.engine.design import Design
from lackfit.families.kernels import DISPERSION, POWER
from lackfit.formula import Columns
from lackfit.model.specification import SIDES, Model


class Scale(NamedTuple):
    """From a value to a scale without bounds, and back."""

    opened: Callable[[Any], Any]
    closed: Callable[[Any], Any]


_PLAIN = Scale(np.positive, np.positive)
_LOG = Scale(np.log, np.exp)
_LOG_SQUARE = Scale(lambda sd: 2 * np.log(sd), lambda log: np.exp(log / 2))
_POWER = Scale(lambda power: special.logit(np.subtract(power, 1)), lambda logit: 1 + special.expit(logit))
_FISHER = Scale(np.arctanh, np.tanh)


@dataclass(frozen=True, eq=False)
class Linear:
    """A coefficient or a family's parameter: on its open scale, a mixture of the engine's parameters."""

    span: slice
    mixture: Floats
    scale: Scale = _PLAIN
    aliased: bool = False

    def value(self, x: Floats) -> float:
        return math.nan if self.aliased else float(self.scale.closed(self.mixture @ x[self.span]))


@dataclass(frozen=True, eq=False)
class Component:
    """The SD of one effect of a random term, or the correlation of two."""

    design: Design
    block: int  # in the design's order
    effects: tuple[int, ...]

    @property
    def scale(self) -> Scale:
        return _LOG if len(self.effects) == 1 else _FISHER

    def value(self, x: Floats) -> float:
        span = self.design.slots[self.block]
        rows = self.design.whitening[self.block][list(self.effects)] @ self.design.root(x)[span, span]
        sds = np.linalg.norm(rows, axis=1)
        if len(rows) == 1:
            return float(sds[0])
        return float(np.clip(rows[0] @ rows[1] / sds.prod(), -1, 1)) if sds.all() else math.nan


def parameters_of(model: Model) -> dict[str, Linear | Component]:
    """The fixed effects of the mean come first, and keep their names if another parameter has the same."""
    named: dict[str, Linear | Component] = dict(
        _coefficients("", model.mean, model.design.basis, model.design.mean_span)
    )
    others: list[tuple[str, Linear | Component]] = [*_components(model), *_extras(model)]
    for name, parameter in others:
        named[f"{name} ({model.family.name})" if name in named else name] = parameter
    return named


def _coefficients(prefix: str, columns: Columns, basis: Basis, span: slice) -> Iterator[tuple[str, Linear]]:
    for name, mixture, aliased in zip(columns.names, basis.transform, basis.aliased, strict=True):
        yield prefix + name, Linear(span, mixture, aliased=bool(aliased))


def _components(model: Model) -> Iterator[tuple[str, Component]]:
    design = model.design
    for term, name, block in zip(model.mean.random, model.term_names, design.block_of_term, strict=True):
        for k, effect in enumerate(term.names):
            yield f"sd({effect} | {name})", Component(design, block, (k,))
        for k, effect in enumerate(term.names):
            for j in range(k * term.correlated):
                yield f"cor({term.names[j]}, {effect} | {name})", Component(design, block, (j, k))


def _extras(model: Model) -> Iterator[tuple[str, Linear]]:
    design, family, one = model.design, model.family, np.ones(1)
    if family.dispersion is not None and "dispersion" not in model.sides:
        if family.name == "gaussian":
            yield "sd(Residual)", Linear(design.extra_spans[DISPERSION], one, _LOG_SQUARE)
        yield family.dispersion.symbol, Linear(design.extra_spans[DISPERSION], one, _LOG)
    if family.has_power:
        yield "power", Linear(design.extra_spans[POWER], one, _POWER)
    for name, columns in model.sides.items():
        yield from _coefficients(f"{name}: ", columns, design.side_bases[SIDES[name]], design.extra_spans[SIDES[name]])
