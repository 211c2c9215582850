"""More or fewer zeros than each row's own distribution implies."""

import numpy as np

from lackfit.arrays import Floats
from lackfit.checks.batch import Batch
from lackfit.checks.scores import mostly_upper, normal_scores
from lackfit.checks.subject import NotApplicable, Subject
from lackfit.checks.sums import row_dot
from lackfit.checks.test import WITH_DISPERSION, Description, Test, departure, is_near_one
from lackfit.text import counted, number

_UNLIKELY = 0.1
_NEGLIGIBLE_EXTRA_SHARE = 0.01


class Zeros(Test):
    """The score for zero inflation, tempered so that one very unlikely zero does not decide it."""

    def __init__(self, subject: Subject) -> None:
        subject.require_distribution()
        family, rows = subject.family, subject.rows
        if subject.is_binary:
            raise NotApplicable("With single trials the number of zeros is just the mean, which the model fits.")
        if rows is not None and (family.truncated or not family.has_zeros):
            if rows.likelihood.inflated:
                raise NotApplicable("A hurdle model estimates the number of zeros directly.")
            raise NotApplicable(f"A {family.name} response has no zeros to count.")
        if rows is None and not subject.observed.rows.zero_probability.any():
            raise NotApplicable("Neither the response nor its simulations have zeros.")

    def statistics(self, batch: Batch) -> Floats:
        chance = batch.rows.zero_probability
        gap, weight = (batch.y == 0) - chance, 1 / (chance + _UNLIKELY)
        score, exposure = row_dot(gap, weight), weight * (1 - chance)
        return np.column_stack(
            [
                score / np.sqrt(row_dot(exposure, weight * chance) + 1),
                score / (exposure.sum(axis=1) + 1e-300),
                gap.sum(axis=1),
                row_dot(gap, 1.0 * (chance < _UNLIKELY)),
            ]
        )

    def scores(self, table: Floats) -> Floats:
        return mostly_upper(normal_scores(table[:, 0]))

    def describe(self, subject: Subject, table: Floats) -> Description:
        direction, extra_share, surplus, unlikely_surplus = departure(table)
        is_zero, chance = subject.observed.y[0] == 0, subject.observed.rows.zero_probability[0]
        count = int(is_zero.sum())
        expected = max(count - surplus, 0.5 * float(chance.sum()), 1e-300)
        size = f"There {'is' if count == 1 else 'are'} {counted(count, 'zero')} where {number(expected)} are expected"
        surprising = np.flatnonzero(is_zero & (chance < _UNLIKELY))
        detail, where = "", {}
        if direction > 0 and unlikely_surplus > 0.5 and surprising.size:
            rest = max(surprising.size - unlikely_surplus, 0)
            detail = (
                f"Rows with under a 10% chance of a zero hold {surprising.size:,}, against {number(rest, 2)} expected."
            )
            where = {"rows": subject.labels(surprising[np.argsort(chance[surprising])[:10]])}
        if direction > 0:
            other = WITH_DISPERSION.get(subject.family.name)
            remedy = "Try zero_inflation='~ 1'" + (
                f"; or family={other!r}, since extra variance makes zeros too." if other else "."
            )
        elif count == 0:
            remedy = "If zeros could not be recorded, use a truncated family."
        else:
            remedy = "Try a hurdle model: a truncated family with zero_inflation='~ 1'."
        others = (subject.size - count) / max(subject.size - expected, 1e-300)
        is_small = is_near_one(count / expected, others) and abs(extra_share) < _NEGLIGIBLE_EXTRA_SHARE
        return Description(count / expected, size, is_small, remedy, detail, where)
