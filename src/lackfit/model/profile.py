"""The log-likelihood with one parameter held at a value and all others at their best."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.estimate import CONVERGED, objective_for
from lackfit.engine.optimizer import minimize
from lackfit.errors import LackfitError, unknown
from lackfit.model.solution import Solution, solve


class Profile:
    """Of one fixed effect of the mean."""

    def __init__(self, solution: Solution, name: str) -> None:
        model = solution.model
        if model.family.quasi_for:
            raise LackfitError(
                f"{model.family.name} has no likelihood to profile. Use confint(), or fit {model.family.quasi_for}."
            )
        names = [name for term in model.mean.terms for name in term.names]
        if name not in names:
            raise unknown("parameter", name, names)
        if model.design.basis.aliased[names.index(name)]:
            raise LackfitError(
                f"{name} is aliased with other columns, so its profile is flat. Remove the redundant term."
            )
        if model.restricted:  # Fixed effects are integrated out of the restricted likelihood.
            solution = solve(replace(model, arguments=replace(model.arguments, reml=False)))
        design, self.estimate = solution.design, solution.estimate
        self.objective = objective_for(design, model.sample.response.data, self.estimate)
        self.held = np.zeros(design.parameter_count)
        self.held[design.mean_span] = design.basis.transform[names.index(name)]
        self.centre = float(self.held @ self.estimate.x)
        self.error = math.sqrt(self.held @ self.estimate.stepping @ self.held)

    @np.errstate(all="ignore")
    def at(self, values: Iterable[float]) -> Floats:
        """NaN where no optimum was found."""
        values = np.array(list(values), float)
        found = np.full(values.size, np.nan)
        for side in (values >= self.centre, values < self.centre):
            x = self.estimate.x
            for position in sorted(np.flatnonzero(side), key=lambda position: abs(values[position] - self.centre)):
                found[position], x = self._best(values[position], x)
        return found

    def _best(self, value: float, near: Floats) -> tuple[float, Floats]:
        for direction in (self.estimate.stepping @ self.held, self.held):
            start = self.objective.evaluate(
                near + direction * (value - self.held @ near) / (self.held @ direction), True
            )
            if math.isfinite(start.value):
                search = minimize(self.objective, start, 1e-10, held=self.held)
                if search.decrement < CONVERGED:
                    return -search.point.value, search.point.x
        return math.nan, near
