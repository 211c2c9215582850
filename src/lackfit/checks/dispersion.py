"""Too much or too little variance."""

import numpy as np

from lackfit.arrays import Floats
from lackfit.checks.batch import Batch
from lackfit.checks.scores import normal_scores
from lackfit.checks.subject import NotApplicable, Subject
from lackfit.checks.sums import row_dot
from lackfit.checks.test import Description, Test, is_near_one, ratio
from lackfit.text import number

_FOR_MORE_VARIANCE = {
    "poisson": "family='nbinom2' or 'nbinom1'",
    "truncated_poisson": "family='truncated_nbinom2'",
    "binomial": "family='betabinomial'",
    "nbinom2": "family='nbinom1', a dispersion formula",
    "nbinom1": "family='nbinom2', a dispersion formula",
    "gamma": "family='inverse_gaussian', a dispersion formula",
}


class Dispersion(Test):
    """Two score tests: for a random effect in every row, and for a variance that is a constant multiple too large."""

    def __init__(self, subject: Subject) -> None:
        family = subject.family
        if subject.is_binary:
            raise NotApplicable("A single trial's variance is fixed by its mean, so it cannot be overdispersed.")
        is_estimated = getattr(subject.model, "estimated_dispersion", False)
        if subject.solution is not None:  # An adopted model may hold its variance fixed.
            is_estimated = subject.solution.design.parameter_count > subject.solution.design.root_span.stop
        if family.quasi_for or (family.name == "gaussian" and is_estimated):
            raise NotApplicable(f"A {family.name} model estimates its variance from these same residuals.")

    def statistics(self, batch: Batch) -> Floats:
        weights, squares = batch.information, batch.pearson**2
        return np.column_stack(
            [
                row_dot(weights, batch.excess) / np.sqrt(row_dot(weights, weights) + 1e-300),
                batch.excess.mean(axis=1),
                squares.mean(axis=1),
                row_dot(weights, squares) / (weights.sum(axis=1) + 1e-300),
            ]
        )

    def scores(self, table: Floats) -> Floats:
        weighted, plain = normal_scores(table[:, :2]).T
        return np.max([weighted, plain - 0.45, -np.minimum(plain, weighted) - 0.8], axis=0)

    def describe(self, subject: Subject, table: Floats) -> Description:
        plain, weighted = ratio(table[:, 2:])
        size = f"The variance is {number(plain)} times what this {subject.family.name} model allows"
        if abs(np.log(weighted + 1e-300)) > abs(np.log(plain + 1e-300)) + 0.05:
            size += f", and {number(weighted)} times in the rows that weigh most"
        if normal_scores(table[:, :2])[0].sum() > 0:
            other = _FOR_MORE_VARIANCE.get(subject.family.name, "a dispersion formula")
            remedy = f"Standard errors are too small. Try {other}, or add a missing predictor or grouping."
        else:
            remedy = (
                "Standard errors are too large. Look for overfitting, a bounded or rounded response, or "
                "duplicated rows."
            )
        return Description(float(plain), size, is_near_one(plain, weighted), remedy)
