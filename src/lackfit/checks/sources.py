"""Where replicates come from: refits of simulated responses, draws from fixed predictions, or given simulations."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.checks.batch import Batch
from lackfit.engine.descent import is_small, search_near
from lackfit.engine.design import Design
from lackfit.engine.estimate import Estimate, objective_for
from lackfit.engine.fitting import estimate_model
from lackfit.engine.glm import Glm
from lackfit.engine.mixed import Mixed
from lackfit.engine.optimizer import Point
from lackfit.engine.start import start_at_effects, with_least_sds
from lackfit.engine.uncrossed import StandIn, Uncrossed, stand_in_near
from lackfit.errors import LackfitError
from lackfit.families.binomial import draw_binomial
from lackfit.families.kernels import RESPONSE
from lackfit.families.poisson import draw_poisson
from lackfit.families.rows import Rows, Tails
from lackfit.inference.bootstrap import replicate_rows
from lackfit.targets import generator

# A refit stops within a twentieth of a standard error: far less than a statistic's own noise.
_REFIT_TOLERANCE = 2.5e-3


class Source(Protocol):
    @property
    def most(self) -> float:
        """How many replicates there can be."""

    def observed(self) -> Batch: ...

    def replicates(self, numbers: range, seed: int) -> Batch | None:
        """Without those whose refit failed."""


class Dependence(NamedTuple):
    """A random intercept that the model lacks, put into its replicates."""

    codes: Integers
    variance: float  # on the link scale, as residuals show it
    correlation: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Drawn:
    """Responses drawn from predictions that stay as they are."""

    rows: Rows
    y: Floats
    quasi_scale: float = 1.0
    dependence: Dependence | None = None
    most = math.inf

    def observed(self) -> Batch:
        return self._batch(self.y[None])

    def replicates(self, numbers: range, seed: int) -> Batch | None:
        rng = generator(seed, "replicates", numbers.start)
        return self._batch(np.array([self._draw(self.rows, rng) for _ in numbers]))

    def _batch(self, y: Floats) -> Batch:
        return Batch(y, self.rows.at(np.broadcast_to(self.rows.eta, y.shape)))

    def _draw(self, rows: Rows, rng: np.random.Generator) -> Floats:
        if self.dependence is not None:
            rows = _with_dependence(rows, self.dependence, rng)
        if not rows.family.quasi_for:
            return rows.draw(rng)
        # A scaled count has the mean and variance that a quasi family claims.
        if not rows.family.has_trials:
            return self.quasi_scale * draw_poisson(rng, rows.mean / self.quasi_scale)
        trials = np.maximum(np.floor(rows.size / self.quasi_scale + rng.random(rows.eta.size)), 1)
        trials = np.where(np.all((self.y == 0) | (self.y == rows.size)), 1.0, trials)
        return rows.size * draw_binomial(rng, trials, rows.mean_per_trial) / trials


def _with_dependence(rows: Rows, dependence: Dependence, rng: np.random.Generator) -> Rows:
    """Each row keeps about its mean, and a free scale gives up the variance that the clusters take."""
    codes, variance, correlation = dependence
    eta, scale = rows.eta, rows.likelihood.link.scale
    if scale == "log":
        variance = math.log1p(variance)
        eta = eta - variance / 2
    elif scale == "logit":
        # Averaging over clusters flattens a sigmoid.
        flattening = 0.346 if rows.likelihood.link.name == "logit" else 1.0
        variance = variance / max(1 - flattening * variance / 2, 0.3)
        eta = eta * math.sqrt(1 + flattening * variance)
    if rows.family.free_scale:
        rows = replace(rows, dispersion=rows.dispersion * max(1 - correlation, 0.02))
    shifted = rows.at(eta + math.sqrt(variance) * rng.standard_normal(codes.max() + 1)[codes])
    return rows.at(np.where(shifted.in_range, shifted.eta, rows.eta))


@dataclass(frozen=True, eq=False, kw_only=True)
class Refitted(Drawn):
    """Responses with fresh random effects, each refitted. `rows` are at the fixed part of the predictor.

    Every response, the observed one too, is fitted alike: by Laplace's maximum likelihood, from the model's estimates.
    """

    design: Design
    estimate: Estimate
    data: Floats

    @cached_property
    def _start(self) -> Floats:
        return with_least_sds(self.design, self.estimate.x, 0.5 * self.estimate.units)

    @cached_property
    def _stand_in(self) -> StandIn | None:
        return stand_in_near(self.design, self.data, self.estimate)

    def _objective(self, data: Floats) -> Glm:
        parts = self.design.split(data)
        if not self.design.blocks:
            return Glm(self.design, parts)
        return Uncrossed(self._stand_in, parts) if self._stand_in else Mixed(self.design, parts, self.estimate.units)

    def observed(self) -> Batch:
        point = self._refit(self.y) or objective_for(self.design, self.data, self.estimate).evaluate(self.estimate.x)
        return self._fitted([(self.y, point)])

    def replicates(self, numbers: range, seed: int) -> Batch | None:
        attempts = islice(self.attempts(seed, numbers.start), len(numbers))
        fits = [(y, point) for y, point in attempts if point is not None]
        return self._fitted(fits) if fits else None

    def attempts(self, seed: int, first: int = 0) -> Iterator[tuple[Floats, Point | None]]:
        """Responses without end, each with its fit, or None if that failed."""
        rng = generator(seed, "replicates", first)
        while True:
            rows, effects = replicate_rows(self.design, self.estimate, self.rows, rng)
            y = self._draw(rows, rng)
            yield y, self._refit(y, effects)

    def _fitted(self, fits: Sequence[tuple[Floats, Point]]) -> Batch:
        design = self.design
        y, points = np.array([y for y, _ in fits]), [point for _, point in fits]
        extras = np.array([design.all_extras(point.x) for point in points]).transpose(1, 0, 2)
        extras_used = [extras[k] if k in design.extra_spans else np.ones(1) for k in range(3)]
        if not design.blocks:
            eta = np.array([design.gather(point.state) for point in points])
            return Batch(y, Rows(design.likelihood, eta, self.rows.size, *extras_used))
        eta = np.array([design.gather(state.eta for state in point.state) for point in points])
        eta_variance = np.array([design.gather(state.eta_variance for state in point.state) for point in points])
        variances = np.square([design.root(point.x) for point in points]).sum(axis=2)
        return Batch(y, Rows(design.likelihood, eta, self.rows.size, *extras_used), eta_variance, variances)

    def _refit(self, y: Floats, effects: Sequence[Floats] = ()) -> Point | None:
        design, data = self.design, self.data.copy()
        data[RESPONSE] = y
        objective, start = self._objective(data), self._start
        # Small data can have several optima, and there the truth must not help a replicate to choose.
        if effects and isinstance(objective, Mixed) and not is_small(design):
            start, objective.modes = start_at_effects(design, start, effects)
        search = search_near(objective, start, self.estimate.stepping, _REFIT_TOLERANCE, 40)
        if search.decrement <= _REFIT_TOLERANCE:
            return search.point
        with suppress(LackfitError):
            if (estimate := estimate_model(design, data, near=self.estimate)).converged:
                point = objective.evaluate(estimate.x)
                return point if math.isfinite(point.value) else None
        return None


@dataclass(frozen=True, eq=False)
class Given:
    """The observed response and then its simulations. Each is compared with the pool of all alike."""

    pool: Floats

    @property
    def most(self) -> float:
        return len(self.pool) - 1

    def observed(self) -> Batch:
        return self._batch(slice(1))

    def replicates(self, numbers: range, seed: int) -> Batch | None:
        return self._batch(slice(numbers.start + 1, numbers.stop + 1))

    def _batch(self, members: slice) -> Batch:
        y = self.pool[members]
        mean, variance, zeros = (np.broadcast_to(moment, y.shape) for moment in self._moments)
        gain = np.divide(1, np.sqrt(variance), out=np.zeros(y.shape), where=variance > 0)
        return Batch(y, _Pooled(mean, variance, gain, zeros, self))

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        return self.pool.mean(axis=0), self.pool.var(axis=0), np.mean(self.pool == 0, axis=0)


@dataclass(frozen=True, eq=False)
class _Pooled:
    mean: Floats
    variance: Floats
    gain: Floats
    zero_probability: Floats
    source: Given

    def tails(self, y: Floats) -> Tails:
        pool = self.source.pool
        below, at = (
            np.array([np.count_nonzero(compare(pool, own), axis=0) for own in y]) for compare in (np.less, np.equal)
        )
        return Tails(*np.log(np.array([below, at, len(pool) - below - at]) / len(pool)))
