"""What a test of fit must supply. Each is one module, named in `registry`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from lackfit.arrays import Floats
from lackfit.checks.batch import Batch
from lackfit.checks.subject import Subject

# A ratio this near to 1 changes no conclusion.
NEGLIGIBLE_SHARE = 0.05
# A coefficient's variance that grows by less than this changes its standard error by under 5%.
NEGLIGIBLE_INFLATION = 0.1
# For a family whose variance is fixed by its mean, the one that frees it.
WITH_DISPERSION = {"poisson": "nbinom2", "truncated_poisson": "truncated_nbinom2", "binomial": "betabinomial"}


@dataclass(frozen=True)
class Description:
    effect: float
    size: str  # a clause in plain units, true whether or not the test is significant
    is_negligible: bool
    remedy: str
    detail: str = ""  # said only when the test is significant
    where: dict[str, Any] = field(default_factory=dict)  # fields of `Finding`


class Test(ABC):
    """The constructor takes a `Subject` and may raise `NotApplicable`. It keeps only what `statistics` needs,
    since the test travels to wherever the replicates are fitted."""

    @abstractmethod
    def statistics(self, batch: Batch) -> Floats:
        """Replicates × any number of columns."""

    @abstractmethod
    def scores(self, table: Floats) -> Floats:
        """How far each row of statistics stands out from the others; see `scores`."""

    @abstractmethod
    def describe(self, subject: Subject, table: Floats) -> Description:
        """The first row of the table is the observed one."""


def departure(table: Floats) -> Floats:
    """The observed statistics less their mean over the replicates."""
    return table[0] - table[1:].mean(axis=0)


def is_near_one(*ratios: float) -> bool:
    return all(abs(value - 1) < NEGLIGIBLE_SHARE for value in ratios)
