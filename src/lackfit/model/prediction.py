"""Predictions for new rows, and new responses for the fitted ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from lackfit.arrays import Floats, Integers
from lackfit.engine.basis import Basis, linear_predictor
from lackfit.engine.extras import from_predictor
from lackfit.errors import LackfitError
from lackfit.families.rows import Rows
from lackfit.formula import Applied, Columns, Term
from lackfit.frames import row_name
from lackfit.model.sample import spread
from lackfit.model.separation import Separation, in_log_series
from lackfit.model.solution import Solution
from lackfit.model.specification import SIDES, row_numbers
from lackfit.targets import generator
from lackfit.targets.effects import block_loadings, with_fresh_effects
from lackfit.targets.marginal import Marginal
from lackfit.threads import each, slices

MOST_SIMULATED = 1_000_000_000
_ALL_ZEROS = 1e-6


def for_fitted_rows(solution: Solution, distribution: Rows | Marginal, scale: str) -> Floats:
    rows = distribution.rows if isinstance(distribution, Marginal) else distribution
    values = distribution.mean_per_trial if scale == "mean" else rows.eta
    if solution.separation is None:
        return values
    return _at_limits(solution.separation, values, rows, scale, solution.model.mean.terms, are_fitted=True)


def for_new_rows(solution: Solution, frame: pd.DataFrame, target: str, scale: str, seed: int, offset: Any) -> Floats:
    """NaN for a row that lacks a predictor or its offset."""
    model = solution.model
    groups = [name for term in model.mean.random for name in term.group_variables if name not in frame.columns]
    if groups and target != "marginal":
        raise LackfitError(
            f"There is no column {groups[0]!r}, which names each row's cluster. Add it, or use target='marginal' for "
            "the mean over all clusters."
        )
    applied = model.recipe.apply(frame, random=target != "marginal")
    whole = _distribution(solution, frame, applied, target, seed, offset)
    complete = ~np.isnan(whole.rows.eta)
    used, distribution = applied.rows[complete], whole.take(complete)
    values = _mean(distribution, frame, used) if scale == "mean" else distribution.rows.eta
    if solution.separation is not None:
        terms = [term.take(complete) for term in applied.mean.terms]
        values = _at_limits(solution.separation, values, distribution.rows, scale, terms, are_fitted=False)
    return spread(values, used, len(frame))


def _at_limits(
    separation: Separation, values: Floats, rows: Rows, scale: str, terms: Sequence[Term], *, are_fitted: bool
) -> Floats:
    """The values that the search was heading for when it stopped."""
    if (runaway := separation.runaway) is None:
        return values if scale == "mean" else np.full(values.size, np.nan)
    sides = runaway.sides if are_fitted else np.zeros(values.size)
    limits, others = np.copysign(np.inf, sides), np.flatnonzero(sides == 0)
    limits[others] = runaway.drift.of_rows([term.take(others) for term in terms], others.size)
    if scale == "link":
        return values + limits + np.where(in_log_series(rows), -np.inf, 0)
    kept = special.expit(-rows.zero_logit) if rows.likelihood.inflated else 1.0
    lowest = float(rows.family.truncated)
    highest = {"logit": 1.0, "log": np.inf}.get(rows.likelihood.link.scale, lowest)  # An inverse link falls again.
    own = np.select([limits < 0, limits > 0], [lowest, highest], np.nan)
    # Where every value is an extra zero, the family's own mean does not matter.
    return np.where(limits == 0, values, np.where(kept < _ALL_ZEROS, 0, kept * own))


def _distribution(
    solution: Solution, frame: pd.DataFrame, applied: Applied, target: str, seed: int, offset: Any
) -> Marginal:
    """Of new rows, over the random effects that are unknown."""
    model, design, x, rows = solution.model, solution.design, solution.estimate.x, applied.rows

    def predictor(columns: Columns, basis: Basis, internal: Floats) -> Floats:
        if basis.aliased.any():
            _refuse_unseen(columns, basis, frame, rows)
        total = linear_predictor(columns.terms, basis.transform @ internal, rows.size)
        return total if columns.offset is None else total + columns.offset

    eta = predictor(applied.mean, design.basis, x[design.mean_span])
    if offset is None and (offset := model.arguments.offset) is not None and not isinstance(offset, str):
        raise LackfitError("The model's offset was an array, so new rows need theirs: predict(data, offset=...).")
    if offset is not None:
        if model.arguments.offset is None:
            raise LackfitError(
                "The model was fitted without offset=, so predict takes none; offset() terms are read from the data."
            )
        eta += row_numbers(frame, offset, "offset")[rows]
    variance = np.zeros(rows.size)
    tables = solution.term_effects("sampled" if target == "sampled" else "conditional", seed) if design.blocks else []
    for term, root, table in zip(applied.mean.random, solution.roots, tables, strict=True):
        known = term.factor.codes >= 0
        eta += known * np.einsum("si,is->i", term.values, table[term.factor.codes])
        variance += ~known * term.row_variances(root)
    extras = [np.ones(1)] * 3
    for extra, span in design.extra_spans.items():
        side = next((columns for name, columns in applied.sides.items() if SIDES[name] == extra), None)
        extras[extra] = from_predictor(
            extra, x[span] if side is None else predictor(side, design.side_bases[extra], x[span])
        )
    return Marginal(Rows(model.likelihood, eta, np.ones(1), *extras), np.sqrt(variance))


def _mean(distribution: Marginal, frame: pd.DataFrame, rows: Integers) -> Floats:
    for row in rows[~distribution.rows.in_range][:1]:
        link = distribution.rows.likelihood.link.name
        raise LackfitError(f"The prediction for {row_name(frame.index, row)} is outside the range of the {link} link.")
    mean, varies = np.array(distribution.rows.mean_per_trial), distribution.sd > 0
    mean[varies] = distribution.take(varies).mean_per_trial
    return mean


def _refuse_unseen(columns: Columns, basis: Basis, frame: pd.DataFrame, rows: Integers) -> None:
    sizes = [term.absolute() for term in columns.terms]
    slack = 1e-7 * (1 + linear_predictor(sizes, np.abs(basis.unseen), rows.size))
    for row in rows[np.abs(linear_predictor(columns.terms, basis.unseen, rows.size)) > slack][:1]:
        raise LackfitError(
            f"The prediction for {row_name(frame.index, row)} rests on an aliased column: the fitted data had no such "
            "combination of predictors. Drop that row, or the aliased term."
        )


def simulate(solution: Solution, count: int, target: str, seed: int) -> Floats:
    """Rows × count. The k-th response is the same whatever the count."""
    design = solution.design
    if count * design.size > MOST_SIMULATED:
        raise LackfitError(
            f"{count:,} simulations of {design.size:,} rows are past the limit of {MOST_SIMULATED:,} values. "
            "Simulate in batches, each with its own seed."
        )
    fresh = target == "marginal" and bool(design.blocks)
    given = solution.sampled(seed) if target == "sampled" and design.blocks else solution.conditional
    loadings, fixed = block_loadings(design, solution.estimate.x), solution.fixed
    responses = np.empty((count, design.size))

    def fill(part: slice) -> None:
        for number in range(part.start, part.stop):
            rng = generator(seed, "responses", number)
            responses[number] = (with_fresh_effects(design, loadings, fixed, rng)[0] if fresh else given).draw(rng)

    list(each(fill, slices(count, max(1, 1_000_000 // design.size))))
    if fresh and np.isinf(responses).any():
        raise LackfitError(
            "The random effects are so large that simulated responses overflow. Use target='conditional', or simplify "
            "the random terms."
        )
    return responses.T
