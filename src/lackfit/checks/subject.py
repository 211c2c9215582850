"""The model under check, prepared so that every row is one draw of the response."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.checks.batch import Batch
from lackfit.checks.finding import Finding
from lackfit.checks.sources import Drawn, Given, Refitted, Source
from lackfit.families.family import Family
from lackfit.families.rows import Rows
from lackfit.frames import Factor
from lackfit.model.fit import Fit
from lackfit.model.fitted import Fitted
from lackfit.model.response import Response
from lackfit.model.sample import Sample
from lackfit.model.solution import Solution, solve

MOST_REPEATED_ROWS = 5_000_000
MOST_SIMULATIONS = 399


class NotApplicable(Exception):
    """A check has no meaning for this model. Its arguments are the reason, and then any advice."""

    def __str__(self) -> str:
        return " ".join(self.args)

    def finding(self, check: str) -> Finding:
        return Finding(check, "not_applicable", str(self), advice=self.args[1:])


@dataclass(frozen=True, eq=False)
class Subject:
    model: Fitted
    sample: Sample
    source: Source
    solution: Solution | None  # if the model is refitted
    cluster: Factor | None
    cluster_name: str
    time: Floats | None
    coords: Floats | None

    @property
    def family(self) -> Family:
        return self.model.family

    @property
    def size(self) -> int:
        return self.sample.rows.size

    @cached_property
    def is_binary(self) -> bool:
        response = self.sample.response
        return self.family.has_trials and response.size.max() <= 1 and not np.any(response.y % 1)

    @cached_property
    def observed(self) -> Batch:
        return self.source.observed()

    @property
    def rows(self) -> Rows | None:
        """The rows at the fixed part of the predictor, unless the model is only simulations."""
        return self.source.rows if isinstance(self.source, Drawn) else None

    @property
    def linear_predictor(self) -> Floats:
        return self.observed.rows.mean[0] if self.rows is None else self.rows.eta

    def require_distribution(self) -> None:
        if self.family.quasi_for:
            raise NotApplicable(f"{self.family.name} has no distribution to compare with; {self.family.quasi_for} has.")

    def labels(self, positions: Integers) -> tuple[Any, ...]:
        """The input's index labels of some rows, each once."""
        return tuple(self.sample.frame.index[list(dict.fromkeys(self.sample.rows[positions].tolist()))].tolist())


def prepare(
    model: Fitted, cluster: Factor | None, cluster_name: str, time: Floats | None, coords: Floats | None
) -> Subject:
    if isinstance(model, Fit) and not model.converged:
        model = getattr(model, "optimum", model)  # where another library stopped short, its model can still be tested
    sample, origins = model.sample, np.arange(model.sample.rows.size)
    response = sample.response
    is_changed = response.tallied or bool(np.any(response.weight != 1))
    if is_changed:
        origins, response = _repeated(response)
        sample = replace(sample.take(origins), response=response)
    solution, rows = None, model.distribution()
    scale = model.standardizing_scale if model.family.quasi_for else 1.0
    source: Source
    if isinstance(model, Fit):
        if not model.converged:
            raise NotApplicable("The fit did not converge, so its residuals mean nothing yet.")
        solution = solve(replace(model.model.take(origins), sample=sample)) if is_changed else model.solution
        source = Refitted(
            rows=solution.fixed,
            y=response.y,
            quasi_scale=scale * solution.pearson_ratio / model.solution.pearson_ratio,
            design=solution.design,
            estimate=solution.estimate,
            data=response.data,
        )
    elif isinstance(rows, Rows):
        source = Drawn(rows=replace(rows.take(origins), size=response.size), y=response.y, quasi_scale=scale)
    else:
        draws = model.draws  # type: ignore[attr-defined]
        # Evenly spaced, since neighbouring draws of a Markov chain are alike.
        picks = np.linspace(0, len(draws) - 1, min(len(draws), MOST_SIMULATIONS)).astype(int)
        source = Given(np.vstack([response.y, draws[picks[:, None], origins]]))
    if not scale > 0:
        raise NotApplicable("The model leaves no residual variance to compare with.")
    time, coords = (None if values is None else values[origins] for values in (time, coords))
    return Subject(model, sample, source, solution, cluster and cluster.take(origins), cluster_name, time, coords)


def _repeated(response: Response) -> tuple[Integers, Response]:
    """Rows as often as their weights say, and each trial of a tally by itself."""
    counts = response.weight * (response.size if response.tallied else 1)
    if np.any(counts % 1):
        raise NotApplicable(
            "Fractional weights multiply the log-likelihood, so the response cannot be simulated. "
            "For an exposure use an offset; for survey weights check the unweighted model."
        )
    if counts.sum() > MOST_REPEATED_ROWS:
        raise NotApplicable(
            f"The weights stand for {counts.sum():,.0f} rows, past the limit of {MOST_REPEATED_ROWS:,}. Check "
            "the totals for each pattern of predictors instead; fit.grouped() makes them."
        )
    origins = np.repeat(np.arange(counts.size), counts.astype(int))
    y, size, ones = response.y[origins], response.size[origins], np.ones(origins.size)
    return origins, replace(
        response, data=np.array([y / size, ones, ones] if response.tallied else [y, size, ones]), tallied=False
    )
