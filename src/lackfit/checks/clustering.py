"""Dependence within a grouping that the model lacks."""

import numpy as np

from lackfit.arrays import Floats
from lackfit.checks.batch import Batch
from lackfit.checks.scores import normal_scores
from lackfit.checks.sources import Dependence
from lackfit.checks.subject import NotApplicable, Subject
from lackfit.checks.sums import as_codes, group_sums, row_dot
from lackfit.checks.test import NEGLIGIBLE_INFLATION, Description, Test, departure
from lackfit.formula import quote
from lackfit.frames import Factor
from lackfit.model.confounding import same_clusters
from lackfit.text import number


class Clustering(Test):
    """The score for a random intercept's variance: the products of all pairs of rows in a cluster."""

    def __init__(self, subject: Subject) -> None:
        if subject.cluster is None:
            raise NotApplicable("No cluster was given.", "To test a grouping, name it with cluster=.")
        self.codes, self.count = as_codes(subject.cluster.codes), len(subject.cluster.levels)
        self.sizes = np.bincount(self.codes).astype(float)
        if self.count < 2 or self.sizes.max() < 2:
            raise NotApplicable(f"{subject.cluster_name} needs at least two clusters, and one with several rows.")
        for term in subject.solution.model.mean.random if subject.solution else ():
            if "Intercept" in term.names and same_clusters(subject.cluster, term.factor):
                raise NotApplicable(f"The model already has a random intercept for {term.group}.")
        for name, values in subject.sample.predictors.items() if subject.solution else ():
            if isinstance(values, Factor) and same_clusters(subject.cluster, values):
                raise NotApplicable(f"The model already has a fixed effect for each level of {name}.")

    def _pair_products(self, values: Floats) -> Floats:
        sums = group_sums(self.codes, self.count, values)
        return row_dot(sums, sums) - row_dot(values, values)

    def statistics(self, batch: Batch) -> Floats:
        covariance, weight = self._pair_products(batch.score), self._pair_products(batch.information) + 1e-300
        mean_square = np.square(batch.pearson).mean(axis=1) + 1e-300
        correlation = self._pair_products(batch.pearson) / (self.sizes @ (self.sizes - 1) * mean_square)
        dispersion = batch.score_square / (batch.information.sum(axis=1) + 1e-300)
        return np.column_stack([covariance / (dispersion * np.sqrt(weight)), correlation, covariance / weight])

    def scores(self, table: Floats) -> Floats:
        return normal_scores(np.arcsinh(table[:, 0] / 2))

    def dependence(self, table: Floats) -> Dependence:
        _, correlation, variance = np.maximum(departure(table), 0)
        return Dependence(self.codes, float(variance), float(correlation))

    def describe(self, subject: Subject, table: Floats) -> Description:
        correlation = float(np.clip(departure(table)[1], -1, 1))
        inflation = correlation * (self.sizes @ (self.sizes - 1)) / self.sizes.sum()
        name = subject.cluster_name
        return Description(
            correlation,
            f"Residuals within a level of {name} have an intraclass correlation of {correlation:.3f}",
            inflation < NEGLIGIBLE_INFLATION,
            f"Add a random intercept: (1 | {quote(name)}).",
            f"Standard errors may be too small by a factor of up to {number(np.sqrt(1 + max(inflation, 0)), 2)}.",
            {"group": name},
        )
