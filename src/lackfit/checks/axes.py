"""The directions along which the mean or the variance may go wrong: each predictor, and the linear predictor."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.checks.subject import Subject
from lackfit.checks.sums import as_codes, group_sums
from lackfit.frames import Factor

_BINS = 32
_MOST_LEVELS = 12
_QUANTILE_SAMPLE = 50_000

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
        codes = bin_codes(values, _BINS)
        return Axis(name, as_codes(codes), np.bincount(codes), ())
    factor = values.take(slice(None))
    codes, labels = factor.codes, factor.labels
    if len(labels) > _MOST_LEVELS:
        commonest = np.sort(np.argsort(-np.bincount(codes), kind="stable")[: _MOST_LEVELS - 1])
        renumbered = np.full(len(labels), _MOST_LEVELS - 1)
        renumbered[commonest] = np.arange(_MOST_LEVELS - 1)
        codes, labels = renumbered[codes], (*(labels[level] for level in commonest), "the rarer levels")
    return Axis(name, as_codes(codes), np.bincount(codes), labels)


def bin_codes(values: Floats, bins: int) -> Integers:
    """Bins of about equal size, in order, none empty. Values equal up to rounding share a bin."""
    ordered = np.sort(values[:: 1 + values.size // _QUANTILE_SAMPLE])
    slack = 1e-9 * (ordered[-1] - ordered[0]) + 1e-14 * np.abs(ordered).max()
    ends = np.flatnonzero(np.diff(ordered) > slack)  # the last position of each distinct value but the highest
    if ends.size >= bins:
        wanted = np.arange(1, bins) * ordered.size // bins - 1
        ends = np.unique(ends[np.minimum(np.searchsorted(ends, wanted), ends.size - 1)])
    return np.searchsorted((ordered[ends] + ordered[ends + 1]) / 2, values)
