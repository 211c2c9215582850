"""The negative log-likelihood of a model without random effects, and what mixed models share with it."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.design import Design, Shard
from lackfit.engine.extras import NO_EXTRAS, add_constants
from lackfit.engine.optimizer import Point
from lackfit.engine.problem import Problem, sum_rows
from lackfit.threads import each

_NUDGE = 1e-5

# One shard's value, constant, gradient, curvature and state.
Part = tuple[float, float, Floats, Any, Any]


class Glm:
    """Any random effects of the design are taken as zero. A point's state is each shard's linear predictor."""

    def __init__(self, design: Design, data: list[Floats]) -> None:
        self.design, self.likelihood, self.data = design, design.likelihood, data
        self.numbers = range(len(design.shards))
        family = self.likelihood.address, self.likelihood.constants_address, self.likelihood.jet_rows
        self.problems = [
            Problem(*family, own, shard.mean.arrays, shard.offset, shard.side_arrays)
            for own, shard in zip(data, design.shards, strict=True)
        ]
        self.limits = design.step_limits

    def outdates(self, x: Floats, last: Floats, iteration: int) -> bool:
        return True

    def evaluate(self, x: Floats, curvature: bool = False) -> Point:
        return self.total(x, each(partial(self._on_shard, x, curvature), self.numbers))

    def _on_shard(self, x: Floats, curvature: bool, number: int) -> Part:
        design, shard = self.design, self.design.shards[number]
        gradient, hessian = np.zeros(x.size), None
        value, constant, eta, jets = sum_rows(self.problems[number], x, gradient)
        if curvature and x.size == design.mean_span.stop:
            hessian = shard.mean.gram(-jets[2])
        elif curvature:
            hessian = self._extras_curvature(x, number, eta, jets, with_mean=True)
            hessian[design.mean_span, design.mean_span] = shard.mean.gram(-jets[2])
            # Λ has no gradient here, so any curvature leaves it alone.
            np.fill_diagonal(hessian[design.root_span, design.root_span], 1)
        return value, constant, gradient, hessian, eta

    def total(self, x: Floats, parts: Iterator[Part]) -> Point:
        value, constant, gradient, hessian, state = next(parts)
        states = [state]
        for part in parts:
            value, constant, gradient = value + part[0], constant + part[1], gradient + part[2]
            hessian = None if hessian is None or part[3] is None else hessian + part[3]
            states.append(part[4])
        constant += self._fixed_constant
        total = float(value - constant)
        if not math.isfinite(total + gradient.dot(gradient) + (0 if hessian is None else np.add.reduce(hessian, None))):
            total = math.inf
        return Point(x, total, gradient, hessian, 1e-7 + 1e-13 * (abs(value) + abs(constant)), states)

    @cached_property
    def _fixed_constant(self) -> float:
        """The part of the log-likelihood that no parameter changes, where kernels leave it out."""
        if self.likelihood.family.dispersion is not None:
            return 0.0
        return float(sum(np.add.reduce(self.likelihood.constants(data, NO_EXTRAS)[0]) for data in self.data))

    def _extras_curvature(self, x: Floats, number: int, eta: Floats, jets: Floats, *, with_mean: bool) -> Floats:
        """The Hessian's rows for the extras at a fixed mean, by nudging one extra in every row at once."""
        design, shard = self.design, self.design.shards[number]
        hessian = np.zeros((design.parameter_count, design.parameter_count))
        if not design.extra_spans:
            return hessian

        def slopes(extras: Floats, jets: Floats) -> Floats:
            by_row = -jets[1::3]
            add_constants(self.likelihood.constants_address, shard.side_arrays, self.data[number], extras, by_row)
            return by_row

        by_row = slopes(design.extras(x, shard), jets)
        for position, (extra, span) in enumerate(design.extra_spans.items(), 1):
            extras = design.extras(x, shard, extra, _NUDGE)
            nudged = slopes(extras, self.likelihood.jets(self.data[number], extras, eta))
            columns = _side_columns(shard, extra)
            for other_position, (other, other_span) in enumerate(design.extra_spans.items(), 1):
                bends = (nudged[other_position] - by_row[other_position]) / _NUDGE
                hessian[span, other_span] = (columns * bends) @ _side_columns(shard, other).T
            if with_mean:
                for row, column in enumerate(columns * -jets[2 + 3 * position], span.start):
                    hessian[row, design.mean_span] = hessian[design.mean_span, row] = shard.mean.transposed_times(
                        column
                    )
        return (hessian + hessian.T) / 2 if len(design.extra_spans) > 1 else hessian


def _side_columns(shard: Shard, extra: int) -> Floats:
    return shard.sides[extra][0] if extra in shard.sides else np.ones((1, shard.mean.height))
