"""A few responses, each with the model fitted to it: what every test statistic is computed from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from lackfit.arrays import Floats
from lackfit.checks.sums import row_dot
from lackfit.families.rows import Rows, Tails


class Predicted(Protocol):
    """Unlike a `targets.Distribution`, it covers several replicates, has a link's gain, and cannot be drawn from."""

    @property
    def mean(self) -> Floats: ...
    @property
    def variance(self) -> Floats: ...
    @property
    def gain(self) -> Floats: ...
    @property
    def zero_probability(self) -> Floats: ...
    def tails(self, y: Floats) -> Tails: ...


@dataclass(frozen=True, eq=False)
class Batch:
    """Arrays are replicates × rows."""

    y: Floats
    rows: Predicted
    eta_variance: Floats | float = 0.0  # of the linear predictor, given the data
    effect_variances: Floats | None = None  # replicates × slots

    @cached_property
    def residual(self) -> Floats:
        return self.y - self.rows.mean

    @cached_property
    def variance(self) -> Floats:
        return np.maximum(self.rows.variance, 1e-200)

    @cached_property
    def pearson(self) -> Floats:
        return self.residual / np.sqrt(self.variance)

    @cached_property
    def score(self) -> Floats:
        return self.residual * self.rows.gain

    @cached_property
    def information(self) -> Floats:
        return self.variance * self.rows.gain**2

    @cached_property
    def unexplained(self) -> Floats | float:
        """The share of each row's variance that its clusters' estimated effects leave in its residual."""
        return 1.0 if isinstance(self.eta_variance, float) else np.maximum(1 - self.information * self.eta_variance, 0)

    @cached_property
    def score_square(self) -> Floats:
        """Statistics are divided by their own replicate's size, so that neither its scale nor extra variance counts."""
        return row_dot(self.score, self.score) + 1e-300

    @cached_property
    def excess(self) -> Floats:
        """The squared Pearson residual beyond its expectation.

        Where the variance is fixed by the mean, the part that merely follows the residual's sign is taken out too.
        """
        rows = self.rows
        expected: Floats | float = 1.0
        if isinstance(rows, Rows) and not rows.likelihood.extras and not rows.family.truncated:
            skew = 1 - 2 * rows.mean_per_trial if rows.family.has_trials else 1.0
            expected = 1 + skew * self.residual / self.variance
        return self.pearson**2 - expected * self.unexplained

    @cached_property
    def tails(self) -> Tails:
        """As probabilities, not their logarithms."""
        return Tails(*map(np.exp, self.rows.tails(self.y)))
