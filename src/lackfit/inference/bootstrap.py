"""The refits of a parametric bootstrap: responses drawn from one model, with fresh random effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.design import Design
from lackfit.engine.estimate import Estimate
from lackfit.errors import LackfitError, warn
from lackfit.families.rows import Rows
from lackfit.model.solution import Solution, solve
from lackfit.targets import generator
from lackfit.targets.effects import block_loadings, with_fresh_effects

Result = TypeVar("Result")
FIT_ERRORS = (LackfitError, np.linalg.LinAlgError)


class Replicate(NamedTuple):
    x: Floats
    limits: Floats | float  # what separation adds to the coefficients
    singular: set[str]


@dataclass(frozen=True, eq=False)
class Estimates:
    """The estimates for a numbered response, or None if the refit fails."""

    solution: Solution
    seed: int

    def __call__(self, number: int) -> Replicate | None:
        refit = _refit(self.solution, _draw(self.solution, self.seed, number))
        if refit is None:
            return None
        return Replicate(
            refit.estimate.x, 0.0 if refit.separation is None else refit.separation.limits, at_limits(refit)
        )


@dataclass(frozen=True, eq=False)
class Ratios:
    """The likelihood-ratio statistic for a numbered response from the small model, or None if a refit fails."""

    small: Solution
    large: Solution
    seed: int

    def __call__(self, number: int) -> float | None:
        y = _draw(self.small, self.seed, number)
        small, large = _refit(self.small, y), _refit(self.large, y)
        return None if small is None or large is None else 2 * (small.estimate.value - large.estimate.value)


def at_limits(solution: Solution) -> set[str]:
    """The random terms, family parameters and side formulas whose estimates lie on a boundary."""
    return {term for note in solution.notes if note.topic == "singularity" for term in note.terms}


def successes(results: Sequence[Result | None], what: str) -> list[Result]:
    """Those that are not None, after a warning that counts the others."""
    kept = [result for result in results if result is not None]
    if len(kept) < len(results):
        warn(
            f"{len(results) - len(kept):,} of {len(results):,} refits for {what} failed, so it rests on the other "
            f"{len(kept):,}. If many fail, the data do not support the model; simplify it."
        )
    return kept


def replicate_rows(
    design: Design, estimate: Estimate, fixed: Rows, rng: np.random.Generator
) -> tuple[Rows, list[Floats]]:
    """What one replicate's response is drawn from, and the random effects in it."""
    return with_fresh_effects(design, block_loadings(design, estimate.x), fixed, rng) if design.blocks else (fixed, [])


def _draw(solution: Solution, seed: int, number: int) -> Floats:
    rng = generator(seed, "replicates", number)
    return replicate_rows(solution.design, solution.estimate, solution.fixed, rng)[0].draw(rng)


def _refit(solution: Solution, y: Floats) -> Solution | None:
    try:
        refit = solve(solution.model.with_response(y), near=solution.estimate)
    except FIT_ERRORS:
        return None
    return refit if refit.converged else None
