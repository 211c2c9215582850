"""Labelled tables of the estimates beyond the mean's coefficients, without a number where there is no estimate."""

import numpy as np
import pandas as pd

from lackfit.model.side_limits import side_runaways
from lackfit.model.solution import Solution
from lackfit.model.specification import SIDES


def side_coefficients(solution: Solution) -> dict[str, pd.DataFrame]:
    design, estimate, tables = solution.design, solution.estimate, {}
    runaways = side_runaways(solution.model, estimate.x, solution.conditional, solution.separation)
    for name, columns in solution.model.sides.items():
        basis, span = design.side_bases[SIDES[name]], design.extra_spans[SIDES[name]]
        limits = np.where(basis.aliased, np.nan, runaways[name].limits if name in runaways else 0.0)
        variances = np.diag(basis.transform @ estimate.covariance[span, span] @ basis.transform.T)
        errors = np.sqrt(np.where(limits == 0, variances, np.nan))
        table = {"estimate": basis.transform @ estimate.x[span] + limits, "se": errors}
        tables[name] = pd.DataFrame(table, list(columns.names))
    return tables


def random_covariances(solution: Solution) -> dict[str, pd.DataFrame]:
    model, tables = solution.model, {}
    group = "" if solution.separation is None else solution.separation.group
    # Among several effects, the variance of only some mixture of them need grow.
    is_lone = sum(len(term.names) for term in model.mean.random if term.group == group) == 1
    for name, term, root in zip(model.term_names, model.mean.random, solution.roots, strict=True):
        covariance = root @ root.T
        if is_wholly_separated(solution):
            covariance[:] = np.inf if is_lone and term.group == group else np.nan
        tables[name] = pd.DataFrame(covariance, term.names, term.names)
    return tables


def random_effects(solution: Solution) -> dict[str, pd.DataFrame]:
    model, gap = solution.model, np.nan if is_wholly_separated(solution) else 0.0
    tables = solution.term_effects() if model.mean.random else []
    return {
        name: pd.DataFrame(table + gap, pd.Index(term.factor.levels, name=term.group, tupleize_cols=False), term.names)
        for name, term, table in zip(model.term_names, model.mean.random, tables, strict=True)
    }


def is_wholly_separated(solution: Solution) -> bool:
    """Then no variance has an estimate."""
    return solution.separation is not None and solution.separation.is_whole(solution.model.sample.response)
