"""The negative log-likelihood of a model without random effects, and what mixed models share with it."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.design import Design, Shard
from lackfit.engine.optimizer import Point
from lackfit.families.kernels import ZERO_LOGIT
from lackfit.threads import each

_NUDGE = 1e-5


class Glm:
    """Any random effects of the design are taken as zero. A point's state is each shard's linear predictor."""

    def __init__(self, design: Design, data: list[Floats]) -> None:
        self.design, self.likelihood, self.data = design, design.likelihood, data
        self.numbers = range(len(design.shards))
        self._constants: list[tuple[bytes | None, Any]] = [(None, None)] * len(design.shards)
        self._longest = np.full(design.parameter_count, 2.0)
        self._longest[design.mean_span] = math.inf if self.likelihood.link.scale == "identity" else 6.0
        self._growth = np.zeros(design.parameter_count)
        self._growth[: design.root_span.stop] = 1

    def longest_steps(self, x: Floats) -> Floats:
        return self._longest + self._growth * np.abs(x)

    def outdates(self, x: Floats, last: Floats, iteration: int) -> bool:
        return True

    def evaluate(self, x: Floats, curvature: bool = False) -> Point:
        def on_shard(number: int) -> tuple[Any, ...]:
            shard, data = self.design.shards[number], self.data[number]
            extras = self.design.extras(x, shard)
            eta = shard.mean.times(x[self.design.mean_span], shard.offset)
            jets = self.likelihood.jets(data, extras, eta)
            value, by_row = -np.add.reduce(jets[0]), -jets[1::3]
            constant, gradient = self._finish(number, extras, by_row)
            if not curvature:
                return value, constant, gradient, None, eta
            if not self.design.extra_spans and not self.design.blocks:
                return value, constant, gradient, shard.mean.gram(-jets[2]), eta
            hessian = self._extras_curvature(x, number, eta, jets, by_row, with_mean=True)
            hessian[self.design.mean_span, self.design.mean_span] = shard.mean.gram(-jets[2])
            # Λ has no gradient here, so any curvature leaves it alone.
            np.fill_diagonal(hessian[self.design.root_span, self.design.root_span], 1)
            return value, constant, gradient, hessian, eta

        return self._total(x, each(on_shard, self.numbers))

    def _total(self, x: Floats, parts: Any) -> Point:
        value, constant, gradient, hessian, state = next(parts)
        states = [state]
        for part in parts:
            value, constant, gradient = value + part[0], constant + part[1], gradient + part[2]
            hessian = None if hessian is None or part[3] is None else hessian + part[3]
            states.append(part[4])
        total = float(value - constant)
        if not math.isfinite(total + gradient.dot(gradient) + (0 if hessian is None else hessian.sum())):
            total = math.inf
        return Point(x, total, gradient, hessian, 1e-7 + 1e-13 * (abs(value) + abs(constant)), states)

    @cached_property
    def _fixed_constants(self) -> list[float]:
        return [self.likelihood.constants(data, np.ones((3, 1)))[0].sum() for data in self.data]

    def _add_constants(self, number: int, extras: Floats, by_row: Floats) -> float:
        """The shard's part of the log-likelihood that is free of the mean. Its derivatives join `by_row`."""
        if self.likelihood.family.dispersion is None:
            return self._fixed_constants[number]
        # Most of a Hessian's differences move the mean alone, and leave these as they were.
        key, known = extras.tobytes() if extras.shape[1] == 1 else None, self._constants[number]
        constants = (
            known[1] if key is not None and known[0] == key else self.likelihood.constants(self.data[number], extras)
        )
        self._constants[number] = key, constants
        for position, extra in enumerate(self.likelihood.extras, 1):
            if extra != ZERO_LOGIT:
                by_row[position] -= constants[1 + extra]
        return float(np.add.reduce(constants[0]))

    def _finish(self, number: int, extras: Floats, by_row: Floats) -> tuple[float, Floats]:
        """The constant, and the gradient in all coefficients from the derivatives in each row's predictors."""
        design, shard = self.design, self.design.shards[number]
        constant = self._add_constants(number, extras, by_row)
        gradient = np.zeros(design.parameter_count)
        gradient[design.mean_span] = shard.mean.transposed_times(by_row[0])
        for position, (extra, span) in enumerate(design.extra_spans.items(), 1):
            gradient[span] = (
                shard.sides[extra][0] @ by_row[position] if extra in shard.sides else np.add.reduce(by_row[position])
            )
        return constant, gradient

    def _extras_curvature(
        self, x: Floats, number: int, eta: Floats, jets: Floats, by_row: Floats, *, with_mean: bool
    ) -> Floats:
        """The Hessian's rows for the extras at a fixed mean, by nudging one extra in every row at once."""
        design, shard = self.design, self.design.shards[number]
        hessian = np.zeros((design.parameter_count, design.parameter_count))
        for position, (extra, span) in enumerate(design.extra_spans.items(), 1):
            extras = design.extras(x, shard, extra, _NUDGE)
            nudged = -self.likelihood.jets(self.data[number], extras, eta)[1::3]
            self._add_constants(number, extras, nudged)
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
