"""Predictions for new rows, and new responses for the fitted ones."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lackfit.arrays import Floats, Integers
from lackfit.engine.basis import Basis, linear_predictor
from lackfit.engine.design import from_predictor
from lackfit.errors import LackfitError
from lackfit.families.rows import Rows
from lackfit.formula import Columns
from lackfit.frames import row_name
from lackfit.model.solution import Solution
from lackfit.model.specification import SIDES, row_numbers
from lackfit.targets import generator
from lackfit.targets.effects import block_loadings, with_fresh_effects
from lackfit.targets.marginal import Marginal
from lackfit.threads import each, slices

MOST_SIMULATED = 1_000_000_000


def new_rows(solution: Solution, frame: pd.DataFrame, target: str, seed: int, offset: Any) -> tuple[Integers, Marginal]:
    """The positions of the rows that lack no predictor, and their distribution over the effects that are unknown."""
    model, design, x = solution.model, solution.design, solution.estimate.x
    groups = [name for term in model.mean.random for name in term.group_variables if name not in frame.columns]
    if groups and target != "marginal":
        raise LackfitError(
            f"There is no column {groups[0]!r}, which names each row's cluster. Add it, or use target='marginal' for "
            "the mean over all clusters."
        )
    applied = model.recipe.apply(frame, random=target != "marginal")
    rows = applied.rows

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
        variance += ~known * np.square(root.T @ term.values).sum(axis=0)
    extras = [np.ones(1)] * 3
    for extra, span in design.extra_spans.items():
        side = next((columns for name, columns in applied.sides.items() if SIDES[name] == extra), None)
        extras[extra] = from_predictor(
            extra, x[span] if side is None else predictor(side, design.side_bases[extra], x[span])
        )
    complete = ~np.isnan(eta)
    return rows[complete], Marginal(Rows(model.likelihood, eta, np.ones(1), *extras), np.sqrt(variance)).take(complete)


def mean_of(distribution: Marginal, frame: pd.DataFrame, rows: Integers) -> Floats:
    for row in rows[~distribution.rows.in_range][:1]:
        link = distribution.rows.likelihood.link.name
        raise LackfitError(f"The prediction for {row_name(frame.index, row)} is outside the range of the {link} link.")
    mean, spread = np.array(distribution.rows.mean_per_trial), distribution.sd > 0
    mean[spread] = distribution.take(spread).mean_per_trial
    return mean


def _refuse_unseen(columns: Columns, basis: Basis, frame: pd.DataFrame, rows: Integers) -> None:
    sizes = [replace(term, values=tuple(map(np.abs, term.values))) for term in columns.terms]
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
            responses[number] = (with_fresh_effects(design, loadings, fixed, rng) if fresh else given).draw(rng)

    list(each(fill, slices(count, max(1, 1_000_000 // design.size))))
    if fresh and np.isinf(responses).any():
        raise LackfitError(
            "The random effects are so large that simulated responses overflow. Use target='conditional', or simplify "
            "the random terms."
        )
    return responses.T
