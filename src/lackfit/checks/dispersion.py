"""Too much or too little variance."""

import numpy as np

from lackfit.arrays import Floats
from lackfit.checks.batch import Batch
from lackfit.checks.scores import normal_scores
from lackfit.checks.subject import NotApplicable, Subject
from lackfit.checks.sums import row_dot
from lackfit.checks.test import Description, Test, departure, is_near_one
from lackfit.text import number

_FOR_MORE_VARIANCE = {
    "poisson": "family='nbinom2' or family='nbinom1'",
    "truncated_poisson": "family='truncated_nbinom2'",
    "binomial": "family='betabinomial'",
    "nbinom2": "family='nbinom1' or a dispersion formula",
    "nbinom1": "family='nbinom2' or a dispersion formula",
    "gamma": "family='inverse_gaussian' or a dispersion formula",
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
        weighted, total = row_dot(weights, batch.excess), weights.sum(axis=1) + 1e-300
        return np.column_stack(
            [
                weighted / np.sqrt(row_dot(weights, weights) + 1e-300),
                batch.excess.mean(axis=1),
                weighted / total,
                squares.mean(axis=1),
                row_dot(weights, squares) / total,
            ]
        )

    def _by_direction(self, table: Floats) -> Floats:
        """Too much variance in the rows that weigh most, too much in all rows, and too little."""
        weighted, plain = normal_scores(table[:, :2]).T
        return np.array([weighted, plain - 0.45, -np.minimum(plain, weighted) - 0.8])

    def scores(self, table: Floats) -> Floats:
        return self._by_direction(table).max(axis=0)

    def describe(self, subject: Subject, table: Floats) -> Description:
        plain, weighted = np.maximum(1 + departure(table)[1:3] / (table[1:, 3:].mean(axis=0) + 1e-300), 1e-6)
        is_too_much = self._by_direction(table)[:, 0].argmax() < 2
        allows = f"times what this {subject.family.name} model allows"
        effect, size = plain, f"The variance is {number(plain)} {allows}"
        if (plain > 1) != is_too_much and (weighted > 1) == is_too_much:
            effect = weighted
            size = (
                f"In the rows that weigh most the variance is {number(weighted)} {allows}, though {number(plain)} "
                "times over all rows"
            )
        elif abs(np.log(weighted)) > abs(np.log(plain)) + 0.05:
            size += f", and {number(weighted)} times in the rows that weigh most"
        if is_too_much:
            other = _FOR_MORE_VARIANCE.get(subject.family.name, "a dispersion formula")
            remedy = f"Standard errors are too small. Look for a missing predictor or grouping, or try {other}."
        else:
            remedy = (
                "Standard errors are too large. Look for overfitting, a bounded or rounded response, or "
                "duplicated rows."
            )
        return Description(float(effect), size, is_near_one(plain, weighted), remedy)
