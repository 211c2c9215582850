"""The distribution that a set of draws gives each row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.families.rows import Tails


@dataclass(frozen=True, eq=False)
class Empirical:
    ordered: Floats  # rows × draws, each row in rising order
    moments: Floats  # mean, variance and share of zeros, for each row of `ordered`
    rows: Integers  # taking some rows copies no draws

    @classmethod
    def of(cls, draws: Floats, discrete: bool) -> "Empirical":
        """`draws` is draws × rows, and some row varies."""
        ordered = np.array(draws.T, order="C")
        ordered.sort(axis=1)
        variance, varies = draws.var(axis=0, ddof=1), ordered[:, 0] < ordered[:, -1]
        # Draws that all agree show a variance too small to see, not one of 0: as if one had differed by a count.
        variance[~varies] = 1 / len(draws) if discrete else variance[varies].min()
        return cls(
            ordered, np.array([draws.mean(axis=0), variance, (draws == 0).mean(axis=0)]), np.arange(len(ordered))
        )

    @property
    def mean(self) -> Floats:
        return self.moments[0, self.rows]

    @property
    def variance(self) -> Floats:
        return self.moments[1, self.rows]

    @property
    def zero_probability(self) -> Floats:
        return self.moments[2, self.rows]

    def take(self, rows: Any) -> "Empirical":
        return replace(self, rows=self.rows[rows])

    def draw(self, rng: np.random.Generator) -> Floats:
        return self.ordered[self.rows, rng.integers(self.ordered.shape[1], size=self.rows.size)]

    def tails(self, y: Floats) -> Tails:
        """The value counts as one more draw. Its rank is then uniform, and no value is impossible."""
        count = self.ordered.shape[1]
        below, not_above = self._count(np.less, y), self._count(np.less_equal, y)
        with np.errstate(divide="ignore"):
            return Tails(*np.log(np.array([below, not_above - below + 1, count - not_above]) / (count + 1)))

    def _count(self, compare: Any, y: Floats) -> Integers:
        """A binary search in all rows at once."""
        count = self.ordered.shape[1]
        found = np.zeros(np.shape(y), int)
        for bit in reversed(range(count.bit_length())):
            trial = np.minimum(found + (1 << bit), count)
            found = np.where(compare(self.ordered[self.rows, trial - 1], y), trial, found)
        return found
