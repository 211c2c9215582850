"""Wald, profile and bootstrap confidence intervals."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from lackfit.arrays import Floats
from lackfit.errors import LackfitError, listed, require_one_of, unknown, warn
from lackfit.inference.bootstrap import Estimates, at_limits, successes
from lackfit.model.estimates import is_wholly_separated
from lackfit.model.fit import Fit
from lackfit.model.options import name_list, whole_count
from lackfit.model.parameters import Component, Linear, parameters_of
from lackfit.model.profile import profile_of
from lackfit.model.solution import Solution
from lackfit.refits import Refits

METHODS = ("wald", "profile", "bootstrap")
Parameters = Mapping[str, Linear | Component]


def intervals(
    fit: Fit, level: float, method: str, names: str | Sequence[str], replicates: int, seed: int, executor: Any
) -> pd.DataFrame:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise LackfitError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    require_one_of("method", method, METHODS)
    chosen, counts = _choose(fit, names), {}
    if method != "wald" and not fit.converged:
        raise LackfitError(f"The fit did not converge, so it has no {method} intervals. See its summary for a remedy.")
    if is_wholly_separated(fit.solution) and (method != "profile" or fit.has_random_effects):
        ends: Sequence[Any] = [(math.nan, math.nan)] * len(chosen)
    elif method == "wald":
        ends = _wald(fit, chosen, level)
    elif method == "profile":
        ends = _profile(fit, chosen, level, executor)
    else:
        ends, counts = _bootstrap(fit, chosen, level, whole_count(replicates, "replicates"), seed, executor)
    table = pd.DataFrame(np.reshape(ends, (-1, 2)), pd.Index(list(chosen), dtype=object), ["lower", "upper"])
    table.attrs = {"method": method, "level": level, **counts}
    return table


def _choose(fit: Fit, names: str | Sequence[str]) -> Parameters:
    parameters = parameters_of(fit.model)
    if isinstance(names, str):
        names = {"fixed": list(fit.coef.index), "all": list(parameters)}.get(names, [names])
    names = name_list(names, "parameters")
    for name in names:
        if name not in parameters:
            raise unknown("parameter", name, ["fixed", "all", *parameters])
    return {name: parameters[name] for name in names}


def _coefficients(fit: Fit) -> dict[str, float]:
    """Those of the mean and of the side formulas, which are not finite where they have no estimate."""
    sides = (table["estimate"].add_prefix(f"{name}: ") for name, table in fit.side_coef.items())
    return {name: value for estimates in (*sides, fit.coef) for name, value in estimates.items()}


def _reach(fit: Fit, level: float, is_fixed: bool) -> float:
    return float(special.stdtrit(fit.wald_df if is_fixed else math.inf, (1 + level) / 2))


@np.errstate(all="ignore")
def _wald(fit: Fit, chosen: Parameters, level: float) -> list[Floats]:
    """Others than fixed effects are taken as normal on a scale without bounds, and have no interval at a bound."""
    coef, se, estimate, sides = fit.coef, fit.se, fit.solution.estimate, np.array([-1, 1])
    coefficients = _coefficients(fit)

    def ends(name: str, parameter: Linear | Component) -> Floats:
        if name in coef.index:
            return coef[name] + sides * _reach(fit, level, True) * se[name]
        scale, steps = parameter.scale, np.diag(1e-5 * np.sqrt(estimate.stepping.diagonal()))
        moves = [scale.opened([parameter.value(estimate.x + side * step) for side in sides]) @ sides for step in steps]
        gradient = np.array(moves) / (2 * steps.diagonal())
        centre, error = scale.opened(parameter.value(estimate.x)), np.sqrt(gradient @ estimate.covariance @ gradient)
        if isinstance(parameter, Component):
            vanished = estimate.vanished[fit.model.design.slots[parameter.block]]
            is_lost = len(parameter.effects) > 1 and bool(vanished.any())
        elif name in coefficients:
            is_lost = not math.isfinite(coefficients[name])
        else:
            is_lost = _has_run_off(name, parameter, estimate.x, at_limits(fit.solution))
        if is_lost or not np.isfinite(centre):
            return np.full(2, np.nan)
        return scale.closed(centre + sides * _reach(fit, level, False) * error)

    return [ends(name, parameter) for name, parameter in chosen.items()]


def _has_run_off(name: str, parameter: Linear, x: Floats, singular: Collection[str]) -> bool:
    """Whether a family's parameter, or a coefficient of a side formula, has its estimate at a limit."""
    is_far = abs(parameter.mixture @ x[parameter.span]) > 6 * np.abs(parameter.mixture).max()
    return bool(is_far and name.partition(":")[0] in singular)


@dataclass(frozen=True, eq=False)
class _ProfileEnds:
    solution: Solution

    def __call__(self, item: tuple[str, float, float]) -> list[float]:
        """`limit` is an end that separation has settled already, if it is infinite. If it is NaN, both are."""
        name, reach, limit = item
        if math.isnan(limit):
            return [-math.inf, math.inf]
        profile = profile_of(self.solution, name)
        return [limit if limit == side * math.inf else profile.end(reach, side) for side in (-1, 1)]


def _profile(fit: Fit, chosen: Parameters, level: float, executor: Any) -> list[Sequence[float]]:
    coef, coefficients, solution = fit.coef, _coefficients(fit), fit.solution.with_method(fit.quadrature)
    names = [name for name, parameter in chosen.items() if not (isinstance(parameter, Linear) and parameter.aliased)]
    items = [(name, _reach(fit, level, name in coef.index), coefficients.get(name, 0.0)) for name in names]
    found = dict(zip(names, Refits(_ProfileEnds(solution), executor).map(items, "Profiling"), strict=True))
    if failed := [name for name, ends in found.items() if np.isnan(ends).any()]:
        warn(f"The profile of {listed(failed)} could not be followed to an end, which is NaN. Try method='bootstrap'.")
    return [found.get(name, (math.nan, math.nan)) for name in chosen]


@np.errstate(all="ignore")
def _bootstrap(
    fit: Fit, chosen: Parameters, level: float, replicates: int, seed: int, executor: Any
) -> tuple[list[Sequence[float]], dict[str, int]]:
    """Percentile intervals. A replicate that leaves a parameter undetermined counts as extreme at both ends."""
    fit.require_distribution("bootstrap intervals")
    if replicates < (fewest := math.ceil(2 / (1 - level) - 1 - 1e-9)):
        raise LackfitError(
            f"An interval at level {level} needs replicates={fewest} at the least, and better 25 times that."
        )
    job = Estimates(fit.solution.with_method(fit.quadrature, reml=fit.reml), seed)
    kept = successes(Refits(job, executor).map(range(replicates), "Bootstrap"), "the bootstrap")
    coef, rank = fit.coef, math.floor((len(kept) + 1) * (1 - level) / 2 + 1e-9)
    coefficients = _coefficients(fit)
    limits = np.array([np.zeros(coef.size) + replicate.limits for replicate in kept])

    def ends(name: str, parameter: Linear | Component) -> Sequence[float]:
        if not rank or math.isinf(coef.get(name, 0.0)) or math.isnan(coefficients.get(name, 0.0)):
            return math.nan, math.nan
        values = np.array([parameter.value(replicate.x) for replicate in kept])
        if name in coef.index:
            values += limits[:, coef.index.get_loc(name)]
        elif isinstance(parameter, Linear):
            ran_off = [_has_run_off(name, parameter, replicate.x, replicate.singular) for replicate in kept]
            values[ran_off] = parameter.scale.closed(np.copysign(np.inf, parameter.scale.opened(values[ran_off])))
        low, high = (
            np.sort(np.where(np.isnan(values), parameter.scale.closed(end), values)) for end in (-np.inf, np.inf)
        )
        return low[rank - 1], high[-rank]

    counts = {"replicates": len(kept), "failed": replicates - len(kept)}
    return [ends(name, parameter) for name, parameter in chosen.items()], counts
