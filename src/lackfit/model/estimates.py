"""Labelled tables of the estimates beyond the mean's coefficients, without a number where there is no estimate."""

import numpy as np
import pandas as pd

from lackfit.model.solution import Solution
from lackfit.model.specification import SIDES


def side_coefficients(solution: Solution) -> dict[str, pd.DataFrame]:
    design, estimate, tables = solution.design, solution.estimate, {}
    is_singular = any(note.topic == "singularity" for note in solution.notes)
    for name, columns in solution.model.sides.items():
        basis, span = design.side_bases[SIDES[name]], design.extra_spans[SIDES[name]]
        variances = np.diag(basis.transform @ estimate.covariance[span, span] @ basis.transform.T)
        table = {"estimate": basis.transform @ estimate.x[span], "se": np.sqrt(variances)}
        # An estimate that ran off to a limit has no useful value or error.
        ran_off = (table["se"] > 100 * np.abs(basis.transform).max(axis=1, initial=0)) & is_singular
        table["estimate"][ran_off] = np.copysign(np.inf, table["estimate"][ran_off])
        table["estimate"][basis.aliased] = table["se"][basis.aliased | ran_off] = np.nan
        tables[name] = pd.DataFrame(table, list(columns.names))
    return tables


def random_covariances(solution: Solution) -> dict[str, pd.DataFrame]:
    model, tables, runaway = solution.model, {}, runaway_group(solution)
    for name, term, root in zip(model.term_names, model.mean.random, solution.roots, strict=True):
        covariance = root @ root.T
        if runaway:
            is_alone = term.group == runaway == name and len(term.names) == 1 and f"{name}.1" not in model.term_names
            covariance[:] = np.inf if is_alone else np.nan
        tables[name] = pd.DataFrame(covariance, term.names, term.names)
    return tables


def random_effects(solution: Solution) -> dict[str, pd.DataFrame]:
    model, gap = solution.model, np.nan if runaway_group(solution) else 0.0
    tables = solution.term_effects() if model.mean.random else []
    return {
        name: pd.DataFrame(table + gap, pd.Index(term.factor.levels, name=term.group, tupleize_cols=False), term.names)
        for name, term, table in zip(model.term_names, model.mean.random, tables, strict=True)
    }


def runaway_group(solution: Solution) -> str:
    """The grouping factor whose variance grows for ever, and takes every other estimate with it; or nothing."""
    return "" if solution.separation is None else solution.separation.group
