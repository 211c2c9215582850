"""A user's own statistic, tested against the same replicates as the other checks."""

from collections.abc import Callable

import numpy as np

from lackfit.arrays import Floats
from lackfit.checks.batch import Batch
from lackfit.checks.subject import Subject
from lackfit.checks.test import Description, Test, departure
from lackfit.errors import LackfitError
from lackfit.text import number

Statistic = Callable[[Floats, Floats], float]


class Custom(Test):
    """The function takes a response and its conditional fitted values, on the rows used."""

    def __init__(self, name: str, statistic: Statistic, subject: Subject) -> None:
        subject.require_distribution()
        self.name, self.statistic = name, statistic

    def statistics(self, batch: Batch) -> Floats:
        values = [self.statistic(y.copy(), mean.copy()) for y, mean in zip(batch.y, batch.rows.mean, strict=True)]
        if any(np.size(value) != 1 or not np.isfinite(value) for value in values):
            raise LackfitError(
                f"The statistic {self.name!r} must give one finite number for every response, simulated ones too."
            )
        return np.array(values, float).reshape(-1, 1)

    def scores(self, table: Floats) -> Floats:
        """Nothing is known of its distribution, so each side is scaled by its own quantiles."""
        values = table[:, 0]
        low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
        floor = 0.2 * values.std() + 1e-300
        return 1.28 * np.maximum(
            (values - median) / max(high - median, floor), (median - values) / max(median - low, floor)
        )

    def describe(self, subject: Subject, table: Floats) -> Description:
        low, high = np.quantile(table[1:, 0], [0.025, 0.975])
        size = (
            f"{self.name} is {number(table[0, 0], 4)}, where a right model gives {number(low, 4)} to {number(high, 4)}"
        )
        return Description(
            float(departure(table)[0]), size, False, "The model does not reproduce this feature of the data."
        )
