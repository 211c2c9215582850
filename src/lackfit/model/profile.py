"""The log-likelihood with one parameter held at a value and all others at their best."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.estimate import CONVERGED, objective_for
from lackfit.engine.optimizer import minimize
from lackfit.errors import LackfitError, require_one_of
from lackfit.model.parameters import Component, Linear, parameters_of
from lackfit.model.solution import Solution, solve

_DOUBLINGS = 14
_FARTHEST_LOG = 25.0  # from the estimate, on a log or logit scale: as good as the limit


def profile_of(solution: Solution, name: str) -> "Profile":
    """Under REML it is the ordinary likelihood's, since the restricted one has no fixed effects in it."""
    parameters = parameters_of(solution.model)
    require_one_of("parameter", name, parameters)
    parameter = parameters[name]
    if isinstance(parameter, Component):
        return (_Deviation if len(parameter.effects) == 1 else _Correlation)(solution, parameter)
    if parameter.aliased:
        raise LackfitError(f"{name} is aliased with other columns, so its profile is flat. Remove the redundant term.")
    return _Coefficient(solution.with_method(solution.estimate.nodes), parameter)


class Profile:
    """Holds a linear combination of the engine's parameters at a position, from which the value follows."""

    lowest, highest = -math.inf, math.inf

    def __init__(self, solution: Solution, held: Floats, unit: float) -> None:
        """`unit` is the longest first step, where the standard error is of no use."""
        self.solution, self.estimate, self.held = solution, solution.estimate, held
        self.objective = objective_for(solution.design, solution.model.sample.response.data, self.estimate)
        self.centre = float(held @ self.estimate.x)
        self.error = min(math.sqrt(held @ self.estimate.stepping @ held), unit)
        self._found = {self.centre: (-self.estimate.value, self.estimate.x)}

    def value_at(self, position: Floats) -> Floats:
        return position

    def position_of(self, value: Floats) -> Floats:
        return value

    def grid(self) -> Floats:
        """Values over four standard errors on each side."""
        low, high = max(self.centre - 4 * self.error, self.lowest), min(self.centre + 4 * self.error, self.highest)
        return self.value_at(np.linspace(low, high, 33))

    @np.errstate(all="ignore")
    def at(self, values: Floats) -> Floats:
        """NaN outside the parameter's range, and where no optimum was found."""
        positions, found = self.position_of(values), np.full(values.size, np.nan)
        for k in np.argsort(np.abs(positions - self.centre)):
            if np.isfinite(positions[k]) and self.lowest <= positions[k] <= self.highest:
                found[k] = self._best(float(positions[k]))[0]
        return found

    @np.errstate(all="ignore")
    def end(self, reach: float, side: int) -> float:
        """The value below or above the estimate where the root of the likelihood-ratio statistic is `reach`.

        It is the end of the parameter's range if the profile never falls so far, and NaN if the search fails.
        """
        from scipy.optimize import brentq

        def excess(position: float) -> float:
            if math.isnan(statistic := self._statistic(position)):
                raise FloatingPointError
            return math.sqrt(max(statistic, 0)) - reach

        bound = self.highest if side > 0 else self.lowest
        inner, step = self.centre, 1.1 * reach * self.error
        for _ in range(3 * _DOUBLINGS):
            if inner == bound or abs(inner - self.centre) > 2**_DOUBLINGS * self.error:
                return self._limit(side)
            outer = min(max(inner + side * step, self.lowest), self.highest)
            try:
                if excess(outer) > 0:
                    return float(self.value_at(brentq(excess, inner, outer, xtol=1e-5 * self.error)))
                inner, step = outer, 2 * step
            except FloatingPointError:
                step /= 3
        return math.nan

    def _limit(self, side: int) -> float:
        return self.highest if side > 0 else self.lowest

    def _statistic(self, position: float) -> float:
        return -2 * (self.estimate.value + self._best(position)[0])

    def _best(self, position: float) -> tuple[float, Floats]:
        if position in self._found:
            return self._found[position]
        # Starting between the estimate and the position keeps to the ridge that leads to the estimate.
        inside = (known for known in self._found if (known - position) * (known - self.centre) <= 0)
        near = self._found[min(inside, key=lambda known: abs(known - position))][1]
        loglik, x = self._climb(position, near)
        if not math.isnan(loglik):
            self._found[position] = loglik, x
        return loglik, x

    def _climb(self, position: float, near: Floats) -> tuple[float, Floats]:
        optima = self._optima(self._starts(near, position), self.held)
        kept = (optimum for optimum in optima if abs(self.held @ optimum[1] - position) < 1e-6 * self.error)
        return next(kept, (math.nan, near))

    def _optima(self, starts: Iterable[Floats], held: Floats) -> Iterator[tuple[float, Floats]]:
        for x in starts:
            start = self.objective.evaluate(x, True)
            if math.isfinite(start.value):
                search = minimize(self.objective, start, 1e-10, held=held)
                if abs(search.decrement) < CONVERGED:
                    yield -search.point.value, search.point.x

    def _starts(self, near: Floats, position: float) -> Iterator[Floats]:
        design, held, x = self.solution.design, self.held, near.copy()
        # The gradient vanishes with a variance, so a search that started at zero would stay there.
        diagonal, least = design.root_diagonal, 0.05 * self.estimate.units
        x[diagonal] = np.where(np.abs(x[diagonal]) < least, least, x[diagonal])
        # So it does where extra zeros or extra dispersion have run off to their limit.
        for span in design.extra_spans.values():
            if self.estimate.stepping.diagonal()[span].min(initial=0) > 100:
                x[span] = np.clip(x[span], -6, 6)
        along_ridge = self.estimate.stepping @ held
        along_ridge[design.root_span.stop :] *= self.estimate.stepping.diagonal()[design.root_span.stop :] < 100
        flat = x.copy()
        flat[design.mean_span] = 0
        for start, direction in ((x, along_ridge), (x, held), (flat, held)):
            yield start + direction * (position - held @ start) / (held @ direction)


class _Coefficient(Profile):
    def __init__(self, solution: Solution, parameter: Linear) -> None:
        design, held = solution.design, np.zeros(solution.design.parameter_count)
        held[parameter.span] = parameter.mixture
        self.scale, self.in_mean = parameter.scale, parameter.span == design.mean_span
        unit = float(np.linalg.norm(held))
        has_units = self.in_mean and design.likelihood.link.scale == "identity"
        super().__init__(solution, held, math.inf if has_units else unit)
        if not self.in_mean:
            self.lowest, self.highest = self.centre - _FARTHEST_LOG * unit, self.centre + _FARTHEST_LOG * unit
            if self.error == unit:  # It has run off, and its other end may be far away.
                self.lowest, self.highest = min(self.lowest, -10 * unit), max(self.highest, 10 * unit)

    def value_at(self, position: Floats) -> Floats:
        return self.scale.closed(position)

    def position_of(self, value: Floats) -> Floats:
        return self.scale.opened(value)

    def _limit(self, side: int) -> float:
        return float(self.scale.closed(side * math.inf))

    def _statistic(self, position: float) -> float:
        """A GLM's coefficient is judged, as in R, by the deviance over Pearson's estimate of a free scale."""
        solution = self.solution
        loglik, x = self._best(position)
        if not (self.in_mean and solution.is_classical) or math.isnan(loglik):
            return -2 * (self.estimate.value + loglik)
        if solution.model.family.free_scale:
            span = solution.design.mean_span
            loglik = -self.objective.evaluate(np.concatenate([x[span], self.estimate.x[span.stop :]])).value
        return -2 * (self.estimate.value + loglik) / solution.pearson_ratio


class _Deviation(Profile):
    lowest = 0.0

    def __init__(self, solution: Solution, component: Component) -> None:
        solution, (held,) = _aligned(solution, component)
        size = float(np.abs(held[solution.design.root_diagonal]) @ solution.estimate.units)
        super().__init__(solution, held * (np.sign(held @ solution.estimate.x) or 1), size)


class _Correlation(Profile):
    """With the first effect a·u₁ and the second b·u₁ + c·u₂, a correlation fixes the ratio of b to c."""

    lowest, highest = -1.0, 1.0

    def __init__(self, solution: Solution, component: Component) -> None:
        self._given = solution, component
        solution, mixtures = _aligned(solution, component)
        self._loadings = np.array(mixtures)  # give a, b and c
        super().__init__(solution, mixtures[1], math.inf)
        self.centre, self.error = float(np.nan_to_num(self._correlation(self.estimate.x))), 0.25
        self._found = {self.centre: (-self.estimate.value, self.estimate.x)}

    @np.errstate(invalid="ignore")
    def _correlation(self, x: Floats) -> float:
        a, b, c = self._loadings @ x
        return float(np.sign(a) * b / np.hypot(b, c))

    @cached_property
    def _floor(self) -> float:
        """Where either SD is zero, every correlation fits alike."""
        solution, component = self._given
        sds = (_Deviation(solution, replace(component, effects=(effect,))) for effect in component.effects)
        return float(np.fmax.reduce([sd.at(np.zeros(1))[0] for sd in sds]))

    def _climb(self, position: float, near: Floats) -> tuple[float, Floats]:
        """The constraint also admits the opposite correlation, which a search reaches through an SD of zero. Then, or
        at the floor, another peak may lie at other SDs."""
        rest, (a, b, c) = math.sqrt(1 - position**2), self._loadings @ near
        least = 0.1 * np.linalg.norm(self._loadings[[0, 2]], axis=1) * self.estimate.units.mean()
        sds = np.maximum([abs(a), math.hypot(b, c)], least)
        starts = (
            near + np.linalg.lstsq(self._loadings, [first - a, second * position - b, second * rest - c])[0]
            for first, second in sds * np.array([(1, 1), (3, 3), (1, 0.2), (0.2, 1)])
        )
        held = rest * self._loadings[1] - position * self._loadings[2]
        optima = []
        for loglik, x in self._optima(starts, held):
            if abs(self._correlation(x) - position) < 1e-4 and not loglik < self._floor + 1e-6:
                return loglik, x
            optima.append(x)
        return self._floor if optima else math.nan, near


def _aligned(solution: Solution, component: Component) -> tuple[Solution, list[Floats]]:
    """The model with a term's effects rotated so that the component's come first, which makes them linear.

    With it come the mixtures of parameters that give the first effect's loading and, for a pair, the second's two.
    """
    model, design, block = solution.model, solution.design, component.block
    position, span = design.block_order[block], design.slots[block]
    term, rows = model.mean.random[position], design.whitening[block][list(component.effects)]
    if term.correlated and len(term.names) > 1:
        rotation = np.linalg.qr(rows.T, mode="complete").Q
        terms = list(model.mean.random)
        terms[position] = replace(term, values=rotation.T @ design.blocks[block].effects)
        arguments = replace(model.arguments, quadrature=solution.estimate.nodes, reml=False)
        solution = solve(replace(model, arguments=arguments, mean=replace(model.mean, random=tuple(terms))))
        design = solution.design
        rows, places = rows @ rotation @ design.whitening[block], [(0, 0), (1, 0), (1, 1)][: 2 * len(rows) - 1]
    else:
        solution, places = solution.with_method(solution.estimate.nodes), [(0, component.effects[0])]
    mixtures = []
    for row, column in places:
        weights, mixture = np.zeros((design.slot_count, design.slot_count)), np.zeros(design.parameter_count)
        weights[span, span.start + column] = rows[row]
        mixture[design.root_span] = weights[design.root_entries]
        mixtures.append(mixture)
    return solution, mixtures
