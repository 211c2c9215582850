"""Each cluster's exact influence, by fitting the model without it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lackfit.arrays import Floats, Integers
from lackfit.errors import LackfitError
from lackfit.frames import Factor
from lackfit.inference.bootstrap import FIT_ERRORS, successes
from lackfit.model.fit import Fit
from lackfit.model.solution import solve
from lackfit.model.specification import Model
from lackfit.refits import Refits

_MOST_ROWS_REFITTED = 2_000_000_000


@dataclass(frozen=True, eq=False)
class _Without:
    """The coefficients without a cluster, or None if the refit fails."""

    model: Model
    codes: Integers

    def __call__(self, cluster: int) -> Floats | None:
        kept = self.codes != cluster
        if not self.model.sample.response.active[kept].any():
            return None
        try:
            fit = Fit(solve(self.model.take(kept)))
        except FIT_ERRORS:
            return None
        if not fit.converged:
            return None
        # If only this cluster tells some columns apart, the others' coefficients change their meaning.
        is_same = np.array_equal(fit.model.design.basis.aliased, self.model.design.basis.aliased)
        return fit.coef.to_numpy() if is_same else np.full(fit.coef.size, np.nan)


def with_exact_influence(fit: Fit, factor: Factor, table: pd.DataFrame, executor: Any) -> pd.DataFrame:
    """The table of clusters with Cook's distance from refits, and how each coefficient moves without the cluster."""
    count, coef = len(factor.levels), fit.coef
    if count * fit.nobs > _MOST_ROWS_REFITTED:
        raise LackfitError(
            f"{count:,} refits of {fit.nobs:,} rows are past the limit of {_MOST_ROWS_REFITTED:,} rows in all. "
            "Leave out refit=True: with so many clusters the one-step influence is close."
        )
    if not fit.converged:
        raise LackfitError(
            "The fit did not converge, so it has no estimates to influence. See its summary for a remedy."
        )
    model = fit.solution.with_method(fit.quadrature, reml=fit.reml).model
    results = Refits(_Without(model, factor.codes), executor).map(range(count), "Leaving out clusters")
    kept = successes(results, "the table of influence")
    converged, changes = np.array([result is not None for result in results]), np.full((count, coef.size), np.nan)
    finite, errors = np.isfinite(coef.to_numpy()), fit.se.to_numpy()
    changes[np.ix_(converged, finite)] = np.reshape(kept, (-1, coef.size))[:, finite] - coef.to_numpy()[finite]
    moves = changes[:, finite] / errors[finite]
    correlations = (fit.vcov.to_numpy() / np.outer(errors, errors))[np.ix_(finite, finite)]
    bounded = np.where(np.isinf(moves), 0, moves)
    distances = np.einsum("gk,kg->g", bounded, np.linalg.solve(correlations, bounded.T)) / max(finite.sum(), 1)
    table = table.assign(influence=np.where(np.isinf(moves).any(axis=1), np.inf, distances), converged=converged)
    table = pd.concat([table, pd.DataFrame(changes, table.index, "change: " + coef.index)], axis=1)
    table.attrs = {"failed": count - len(kept)}
    return table
