"""Quantile residuals of the wrong shape; for single trials, groups of rows with the wrong number of events."""

import math

import numpy as np
from scipy import special

from lackfit.arrays import Floats, Integers
from lackfit.checks.batch import Batch
from lackfit.checks.scores import normal_scores
from lackfit.checks.subject import NotApplicable, Subject
from lackfit.checks.sums import as_codes, group_sums
from lackfit.checks.test import NEGLIGIBLE_SHARE, Description, Test, departure
from lackfit.frames import Factor, level_label, patterns
from lackfit.model.sample import take
from lackfit.ordering import equal_bins
from lackfit.text import counted, number

_GRID = special.ndtr(np.linspace(-2.4, 2.4, 13))
_NEGLIGIBLE_GAP = 0.02
_PATTERN_SAMPLE = 20_000


def distribution_test(subject: Subject) -> Test:
    return EventGroups(subject) if subject.is_binary else Shape(subject)


class Shape(Test):
    """The residuals' distribution function, averaged over the jitter of discrete rows so that no luck enters."""

    def __init__(self, subject: Subject) -> None:
        subject.require_distribution()

    def statistics(self, batch: Batch) -> Floats:
        below, width = batch.tails.below, 1 / np.maximum(batch.tails.at, 1e-12)
        return np.column_stack([np.clip((level - below) * width, 0, 1).mean(axis=1) for level in _GRID])

    def scores(self, table: Floats) -> Floats:
        # A floor under each point's spread keeps those that hardly move from deciding.
        gaps = table - table.mean(axis=0)
        spread = np.square(gaps).mean(axis=0)
        floor = 0.1 * np.mean(spread / (_GRID * (1 - _GRID))) * _GRID * (1 - _GRID)
        return normal_scores(np.log((gaps**2 / (spread + floor + 1e-300)).mean(axis=1) + 0.1))

    def describe(self, subject: Subject, table: Floats) -> Description:
        gaps = departure(table)
        gap = float(np.abs(gaps).max())
        # The distribution function's departure along the first Hermite polynomials tells the shape.
        z = special.ndtri(_GRID)
        shapes = {"spread too widely": z, "skewed to the right": 1 - z**2, "heavy in the tails": z**3 - 3 * z}
        sizes = {
            name: gaps @ (curve if name.startswith("skewed") else -curve) / np.linalg.norm(curve * np.exp(-(z**2) / 4))
            for name, curve in shapes.items()
        }
        shape = max(sizes, key=lambda name: abs(sizes[name]))
        opposites = dict(zip(shapes, ("bunched too tightly", "skewed to the left", "light in the tails"), strict=True))
        return Description(
            gap,
            f"The quantile residuals' distribution is at most {100 * gap:.1f} percentage points from that of "
            "a right model",
            gap < _NEGLIGIBLE_GAP,
            "Mend any other finding first, as most faults show here too. If none is left, try another family.",
            f"They are {shape if sizes[shape] > 0 else opposites[shape]}.",
        )


class EventGroups(Test):
    """Pearson's statistic over patterns of predictors where they repeat, and else over bins of the prediction."""

    def __init__(self, subject: Subject) -> None:
        codes = _repeating_patterns(subject)
        self.by_pattern = codes is not None
        if codes is None:
            codes = equal_bins(subject.linear_predictor, int(np.clip(math.sqrt(subject.size) / 2, 5, 30)))
        self.codes, self.sizes = as_codes(codes), np.bincount(codes)
        free = 0 if subject.solution is None or not self.by_pattern else subject.solution.design.basis.width
        if self.sizes.size <= free or not np.any(self.sizes > 1):
            raise NotApplicable("The model has a coefficient for every pattern of predictors, so it fits each exactly.")

    def _sums(self, batch: Batch) -> tuple[Floats, Floats]:
        """Groups of one are weak evidence: a single trial can only be a little or very wrong. They are left out."""
        residual, variance = (
            group_sums(self.codes, self.sizes.size, values) for values in (batch.residual, batch.variance)
        )
        return residual * (self.sizes > 1), variance + 0.1

    def statistics(self, batch: Batch) -> Floats:
        residual, variance = self._sums(batch)
        uniform = special.ndtr(residual / np.sqrt(variance))[:, self.sizes > 1]
        squares = (residual**2 / variance).sum(axis=1)
        shares = (uniform[:, :, None] <= _GRID).mean(axis=1)
        return np.column_stack([np.cbrt(squares), squares / variance.sum(axis=1), shares])

    def scores(self, table: Floats) -> Floats:
        return normal_scores(table[:, 0])

    def describe(self, subject: Subject, table: Floats) -> Description:
        gaps, (residual, variance) = departure(table), self._sums(subject.observed)
        worst = int(np.argmax(residual[0] ** 2 / variance[0]))
        members = np.flatnonzero(self.codes == worst)
        events, example = subject.observed.y[0, members].sum(), members[:1]
        if self.by_pattern:
            values = (
                f"{name} = {_first_label(take(column, example))}" for name, column in subject.sample.predictors.items()
            )
            groups, where = (
                "patterns of predictors",
                f"with {', '.join(values)}" if subject.sample.predictors else "with one prediction",
            )
        else:
            groups, where = "bins of the prediction", f"in bin {worst + 1}"
        size = (
            f"Of {self.sizes.size:,} {groups}, the worst holds the {members.size:,} rows {where}: "
            f"{counted(events, 'event')} where {number(events - residual[0, worst])} are expected"
        )
        if singles := int(np.sum(self.sizes == 1)):
            size += (
                f"; {counted(singles, 'group')} of one row, being weak evidence, "
                f"{'is' if singles == 1 else 'are'} left out"
            )
        return Description(
            float(np.abs(gaps[2:]).max()),
            size,
            math.sqrt(max(gaps[1], 0)) < NEGLIGIBLE_SHARE,
            "The probabilities are wrong for some groups. Try an interaction, a spline or another link.",
            where={"rows": subject.labels(members[:10])},
        )


def _first_label(values: Floats | Factor) -> str:
    return values.labels[0] if isinstance(values, Factor) else level_label(float(f"{values[0]:.6g}"))


def _repeating_patterns(subject: Subject) -> Integers | None:
    """None unless most rows share their pattern with others. A sample spares large data the full search."""
    columns = list(subject.sample.predictors.values()) or [subject.linear_predictor]
    for rows in (slice(None, None, 1 + subject.size // _PATTERN_SAMPLE), slice(None)):
        codes = patterns([take(column, rows) for column in columns], len(range(subject.size)[rows]))
        if np.mean(np.bincount(codes)[codes] > 2) < 0.5:
            return None
    return codes
