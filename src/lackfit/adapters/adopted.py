"""A fit of ours that stands at another library's estimates."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lackfit.adapters.held import rows_at_means
from lackfit.adapters.statement import Statement
from lackfit.adapters.translation import HeldModel, translate
from lackfit.adapters.values import Values
from lackfit.arrays import Floats
from lackfit.engine.design import Design
from lackfit.engine.estimate import objective_for
from lackfit.errors import LackfitError
from lackfit.families.kernels import DISPERSION, ZERO_LOGIT, likelihood_of
from lackfit.families.links import get_link
from lackfit.families.rows import Rows
from lackfit.model.fit import Fit, announced
from lackfit.model.notes import Note
from lackfit.model.separation import Separation
from lackfit.model.solution import Solution, solve
from lackfit.text import number

# Standard errors from the optimum. Other libraries stop sooner than ours, and a miss this small changes no conclusion.
_NEAR_ENOUGH = 0.25


@dataclass(frozen=True, eq=False)
class AdoptedSolution(Solution):
    """Separation and singularity are those of our own optimum, where they show plainly."""

    found_separation: Separation | None
    found_faults: tuple[Note, ...]
    found_remarks: tuple[Note, ...]
    repeats: int  # the observations that frequency weights add to the rows

    @cached_property
    def separation(self) -> Separation | None:
        return self.found_separation

    @cached_property
    def faults(self) -> tuple[Note, ...]:
        return self.found_faults

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        return self.found_faults + self.found_remarks

    @cached_property
    def is_classical(self) -> bool:
        """With its power held, Tweedie is a GLM like any other."""
        return super().is_classical or isinstance(self.model, HeldModel)

    @cached_property
    def df_resid(self) -> int:
        return super().df_resid + self.repeats


@dataclass(frozen=True, eq=False, repr=False)
class Adopted(Fit):
    """`adopted` is false where `lackfit.fit`, given the model's arguments and the user's data, would fit the same."""

    description: str
    best: Solution
    adopted: bool

    @cached_property
    def optimum(self) -> "Adopted":
        """The same model at the estimates that its library was heading for."""
        return replace(self, solution=self.best)

    def predict(self, data: Any = None, *arguments: Any, **options: Any) -> pd.Series:
        if data is not None and self.adopted:
            raise LackfitError(f"New rows need the transforms of {self.description}. Use its own predict.")
        return super().predict(data, *arguments, **options)


def at_their_estimates(statement: Statement) -> Adopted:
    model, is_own = translate(statement)
    optimum = solve(model)
    design, best = model.design, optimum.estimate
    x = _parameters(statement, design, best.x, model.sample.response.active.astype(float))
    point = objective_for(design, model.sample.response.data, best).evaluate(x)
    if not math.isfinite(point.value):
        raise LackfitError(
            f"The estimates of {statement.description} give some rows no valid {model.family.name} mean. "
            f"Fit it again with the {model.family.scale} link."
        )
    scale = optimum.pearson_ratio if model.family.quasi_for else 1
    distance = math.sqrt(2 * max(point.value - best.value, 0) / scale) if scale > 0 else 0
    estimate = replace(best, x=x, value=point.value, converged=best.converged and distance <= _NEAR_ENOUGH)
    if design.blocks:
        modes, etas = [state.modes for state in point.state], [state.eta for state in point.state]
        estimate = replace(estimate, eta=design.gather(etas), modes=modes)
    else:
        estimate = replace(estimate, eta=design.fixed_predictor(x))
    frequencies = statement.frequencies
    repeats = 0 if frequencies is None else round(frequencies.sum()) - np.count_nonzero(frequencies)
    remarks = optimum.notes[len(optimum.faults) :]
    ours = AdoptedSolution(model, best, optimum.separation, optimum.faults, remarks, int(repeats))
    theirs = replace(ours, estimate=estimate)
    if distance > _NEAR_ENOUGH:
        faults = _shortfall(statement, distance), *(note for note in ours.faults if note.topic != "convergence")
        theirs = replace(theirs, found_faults=faults, found_remarks=())
    announced(theirs)
    return Adopted(theirs, statement.description, ours, not is_own)


def _shortfall(statement: Statement, distance: float) -> Note:
    message = (
        f"The estimates of {statement.description} lie {number(distance, 2)} standard errors from the best fit to "
        f"these rows, so it did not converge on them; tests of fit use that best fit. {statement.advice}"
    )
    return Note("convergence", (), message)


def _parameters(statement: Statement, design: Design, ours: Floats, active: Floats) -> Floats:
    """Our vector with every estimate that the library made. Going by the predictor allows for aliased columns."""
    x, shards = ours.copy(), design.shards
    predictor = active * statement.mean.predictor
    sums = sum(shard.mean.transposed_times(predictor[shard.rows]) for shard in shards)
    x[design.mean_span] = np.linalg.solve(design.basis.gram, sums)
    if statement.dispersion is not None:
        x[design.extra_spans[DISPERSION]] = math.log(statement.dispersion)
    if statement.zeros is not None:
        predictor = active * statement.zeros.predictor
        sums = sum(shard.sides[ZERO_LOGIT][0] @ predictor[shard.rows] for shard in shards)
        x[design.extra_spans[ZERO_LOGIT]] = np.linalg.solve(design.side_bases[ZERO_LOGIT].gram, sums)
    root = design.root(x)
    for position, span, whitening in zip(design.block_order, design.slots, design.whitening, strict=True):
        term = statement.random[position]
        intercept_first = np.argsort(~np.all(term.matrix == 1, axis=0), kind="stable")
        inverse = np.linalg.inv(whitening)
        values, vectors = np.linalg.eigh(
            inverse @ term.covariance[np.ix_(intercept_first, intercept_first)] @ inverse.T
        )
        # Cholesky's factor, by a route that a singular covariance can take too.
        root[span, span] = np.linalg.qr((vectors * np.sqrt(np.maximum(values, 0))).T).R.T
    x[design.root_span] = (root * np.where(root.diagonal() < 0, -1, 1))[design.root_entries]
    return x


def as_predictions(statement: Statement, reason: str) -> Values:
    """A model that our engine would not refit as its library does."""
    model, _ = translate(statement)
    family, response, one = model.family, model.sample.response, np.ones(1)
    eta = statement.mean.predictor + (0 if model.mean.offset is None else model.mean.offset)
    mean = Rows(model.likelihood, eta, response.size, one, one, one).parameters.mean
    model.reader().refuse(~np.isfinite(mean), eta, f"That gives no valid {family.name} mean.", "The linear predictor")
    extras = {extra: value * one for extra, value in statement.held.items()}
    if statement.dispersion is not None:
        extras[DISPERSION] = statement.dispersion * one
    if statement.zeros is not None:
        extras[ZERO_LOGIT] = statement.zeros.predictor
    natural = likelihood_of(family, get_link(family.scale), model.likelihood.inflated)
    is_estimated = DISPERSION not in extras and bool(family.dispersion or family.quasi_for)
    values = Values(model.sample, rows_at_means(natural, mean, response.data, extras), is_estimated, None)
    values.description = f"{statement.description}, {reason}"
    return values
