"""The directions along which the mean or the variance may go wrong: each predictor, and the linear predictor."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.checks.subject import Subject
from lackfit.checks.sums import as_codes, group_sums
from lackfit.frames import Factor
from lackfit.ordering import equal_bins

_BINS = 32
MOST_LEVELS = 12  # of a factor that are told apart

_known: WeakKeyDictionary[Subject, list["Axis"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Axis:
    """Rows sorted into bins, so that a replicate costs one pass however many shapes are tried."""

    predictor: str | None  # None is the linear predictor
    codes: Integers
    sizes: Integers
    levels: tuple[str, ...]  # of a factor; empty if the bins are ordered

    @property
    def label(self) -> str:
        return "the linear predictor" if self.predictor is None else self.predictor

    @property
    def ranks(self) -> Floats:
        """Each bin's middle rank, from −1 to 1."""
        return (2 * np.cumsum(self.sizes) - self.sizes) / self.sizes.sum() - 1

    def sums(self, values: Floats) -> Floats:
        return group_sums(self.codes, self.sizes.size, values)


def axes_of(subject: Subject) -> list[Axis]:
    if subject not in _known:
        columns: dict[str | None, Floats | Factor] = dict(subject.sample.predictors.items())
        has_offset = subject.solution is None or subject.solution.model.mean.offset is not None
        if len(columns) != 1 or has_offset:  # Along a lone predictor, the linear predictor adds nothing.
            columns[None] = subject.linear_predictor
        _known[subject] = [axis for name, values in columns.items() if (axis := _axis(name, values)).sizes.size > 1]
    return _known[subject]


def _axis(name: str | None, values: Floats | Factor) -> Axis:
    if not isinstance(values, Factor):
        codes = equal_bins(values, _BINS)
        return Axis(name, as_codes(codes), np.bincount(codes), ())
    factor = values.take(slice(None))
    codes, labels = factor.codes, factor.labels
    if len(labels) > MOST_LEVELS:
        commonest = np.sort(commonest_levels(codes)[: MOST_LEVELS - 1])
        renumbered = np.full(len(labels), MOST_LEVELS - 1)
        renumbered[commonest] = np.arange(MOST_LEVELS - 1)
        codes, labels = renumbered[codes], (*(labels[level] for level in commonest), "the rarer levels")
    return Axis(name, as_codes(codes), np.bincount(codes), labels)


def commonest_levels(codes: Integers) -> Integers:
    return np.argsort(-np.bincount(codes), kind="stable")
