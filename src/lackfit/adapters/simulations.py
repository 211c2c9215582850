"""Residuals and checks from observed values and any model's simulated ones."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lackfit.adapters.empirical import Empirical
from lackfit.adapters.foreign import Foreign
from lackfit.adapters.inputs import Inputs
from lackfit.adapters.posterior import is_labelled, read_posterior
from lackfit.adapters.values import read_observed
from lackfit.arrays import Floats
from lackfit.errors import LackfitError
from lackfit.families import get_family
from lackfit.families.family import Family
from lackfit.frames import Factor, name_of
from lackfit.model.response import Reader
from lackfit.model.sample import Sample, aligned, take


class Simulations(Foreign):
    """`draws` is draws × the rows used. The family says only what values the response can take."""

    def __init__(self, sample: Sample, family: Family, draws: Floats) -> None:
        super().__init__(sample, family, f"known only by {len(draws):,} simulated responses")
        self.draws = draws
        draws.flags.writeable = False

    @cached_property
    def _empirical(self) -> Empirical:
        return Empirical.of(self.draws, self.family.discrete)

    def distribution(self, target: str = "conditional", seed: int = 0) -> Empirical:
        return self._empirical

    def units(self, kind: str = "response", standardized: bool = False) -> str:
        return "SDs" if kind == "pearson" else super().units(kind, standardized)

    def residuals(self, kind: str = "quantile", *arguments: Any, **options: Any) -> pd.Series:
        """Quantile residuals unless another kind is named, since draws give no deviance."""
        return super().residuals(kind, *arguments, **options)

    def residual_values(self, kind: str, *arguments: Any, **options: Any) -> Floats:
        """The quantile residual is already the rank among all the simulations."""
        return super().residual_values("quantile" if kind == "simulated" else kind, *arguments, **options)

    def regroup(self, by: Any) -> "Simulations":
        """A row for each label of a column or array, whose observed and simulated values are that group's totals."""
        factor, response, name = self.sample.factor_of(by, "by"), self.sample.response, name_of(by, "group")
        index = pd.Index(factor.levels, name=name, tupleize_cols=False)
        totals = np.array([np.bincount(factor.codes, draw) for draw in self.draws])
        observed = pd.Series(np.bincount(factor.codes, response.y), index, name=response.label)
        trials = np.bincount(factor.codes, response.size) if self.family.has_trials else None
        return from_simulations(observed, totals.T, trials=trials, data=index.to_frame())


def from_simulations(
    observed: Any,
    simulated: Any = None,
    *,
    family: str | None = None,
    trials: Any = None,
    cluster: Any = None,
    data: Any = None,
    predictors: Any = None,
    variable: str | None = None,
) -> Simulations:
    """Hold observed values against responses simulated from any model.

    `simulated` is an array of rows × draws, or an ArviZ object with posterior predictive draws, which may also be
    passed alone. `variable` chooses among several in it. The other arguments are as in `from_values`.
    """
    if simulated is None:
        if not is_labelled(observed):
            raise LackfitError("Give the observed values and the simulations, or one ArviZ object that holds both.")
        observed, simulated = None, observed
    posterior = None
    if is_labelled(simulated):
        if isinstance(observed, str) and data is None:
            observed, variable = None, variable or observed
        is_series = isinstance(observed, pd.Series)
        posterior = read_posterior(observed, simulated, variable)
        observed, simulated, coordinates, recorded = posterior
        if data is None:
            # ArviZ numbers the rows anew, so labels out of order are no fault if the values are in order.
            if recorded is None or not np.array_equal(observed, recorded):
                aligned(coordinates, observed, "observed")
            data = coordinates.set_axis(observed.index) if is_series else coordinates
    inputs = Inputs(observed, data, predictors, cluster, index_from=simulated)
    if posterior is not None:
        posterior.check_order(inputs.observed)
    matrix = _matrix(simulated, inputs.frame)
    inputs.note_gaps("simulated", np.fmax.reduce(matrix, axis=1))
    sizes, rows = inputs.numbers(trials, "trials"), inputs.rows()
    draws, y, name_row = np.ascontiguousarray(matrix[rows].T), take(inputs.observed, rows), inputs.row_namer(rows)
    for row in np.flatnonzero(~np.isfinite(draws).all(axis=0))[:1]:
        raise LackfitError(f"Some simulations of {name_row(row)} are missing or infinite. Leave out those draws.")
    if not np.ptp(draws, axis=0).any():
        raise LackfitError("The simulations do not vary. For predicted means use lackfit.from_values.")
    kind = get_family(_nearest_family(y, draws, sizes is not None) if family is None else family)
    if kind.quasi_for or (sizes is not None and not kind.has_trials):
        raise LackfitError(f"These simulations cannot be of the {kind.name} family. Leave out family=.")
    reader = Reader(kind, True, inputs.label, name_row)
    response = read_observed(reader, y, None if sizes is None else sizes[rows], None)
    if kind.discrete:
        wrong = (draws % 1 != 0) | (draws < 0) | (kind.has_trials & (draws > response.size))
        reason = f"No {kind.name} response has that value. Simulate responses in the observed units, not their means."
        reader.refuse(wrong.any(axis=0), draws[wrong.argmax(axis=0), np.arange(rows.size)], reason, "A simulation")
    return Simulations(inputs.sample(rows, response), kind, draws)


def _matrix(simulated: Any, frame: pd.DataFrame) -> Floats:
    try:
        matrix = np.asarray(simulated, float)
    except (TypeError, ValueError) as error:
        raise LackfitError(f"The simulations must be numbers, as rows × draws: {error}") from None
    if matrix.ndim != 2 or len(matrix) != len(frame) or matrix.shape[1] < 2:
        hint = " Transpose them." if matrix.shape[1:] == (len(frame),) else ""
        raise LackfitError(
            f"The simulations have the shape {matrix.shape}, not {len(frame):,} rows × many draws.{hint}"
        )
    if isinstance(simulated, pd.DataFrame):
        aligned(frame, simulated.iloc[:, 0], "simulated")
    return matrix


def _nearest_family(observed: Floats | Factor, draws: Floats, has_trials: bool) -> str:
    if has_trials or isinstance(observed, Factor):
        return "binomial"
    if min(observed.min(), draws.min()) < 0:
        return "gaussian"
    if not np.any(observed % 1):
        if max(observed.max(), draws.max()) <= 1:
            return "binomial"
        if not np.any(draws % 1):
            return "poisson"
    return "tweedie" if np.any(draws == 0) else "gaussian"
