"""Rows too extreme for a sample of this size."""

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.checks.batch import Batch
from lackfit.checks.scores import LEVEL, normal_scores
from lackfit.checks.subject import Subject
from lackfit.checks.test import Description, Test
from lackfit.errors import listed
from lackfit.frames import row_name
from lackfit.text import counted, number

_NEGLIGIBLE_ROW_SHARE = 1e-4
_NEGLIGIBLE_PEARSON_SHARE = 0.01


class Outliers(Test):
    """The smallest tail probability of any row."""

    def __init__(self, subject: Subject) -> None:
        subject.require_distribution()
        self.is_binary = subject.is_binary

    def _chances(self, batch: Batch) -> Floats:
        if self.is_binary:
            return np.maximum(1 - np.abs(batch.residual), 1e-17)
        return np.maximum(np.minimum(batch.tails.below, batch.tails.above) + batch.tails.at, 1e-300)

    def statistics(self, batch: Batch) -> Floats:
        chances = self._chances(batch)
        smallest = chances.min(axis=1)
        # Ranks among simulations tie at their limit, and then it is the number of such rows that tells.
        return np.column_stack([smallest, np.count_nonzero(chances <= smallest[:, None], axis=1)])

    def scores(self, table: Floats) -> Floats:
        return normal_scores(-special.ndtri(np.minimum(table[:, 0], 0.5)) + 1e-4 * np.sqrt(table[:, 1]))

    def describe(self, subject: Subject, table: Floats) -> Description:
        observed = subject.observed
        chances, squares = self._chances(observed)[0], observed.pearson[0] ** 2
        limit = np.quantile(table[1:, 0], LEVEL, method="higher")
        beyond = np.flatnonzero(chances <= limit)
        beyond = beyond[np.lexsort((-squares[beyond], chances[beyond]))]
        worst = int(beyond[0] if beyond.size else chances.argmin())
        example = (
            f"{subject.sample.name_row(worst)}, with "
            f"{number(observed.y[0, worst], 4 if observed.y[0, worst] % 1 else 1)} "
            f"where {number(observed.rows.mean[0, worst])} is expected"
        )
        labels = subject.labels(beyond)
        if not labels:
            size = f"No row is too extreme for a sample of {subject.size:,}; the furthest is {example}"
        elif subject.rows is None:
            size = (
                f"{counted(len(labels), 'row lies', 'rows lie')} at the simulations' edge, against "
                f"{number(table[1:, 1].mean(), 2)} expected"
            )
        else:
            size = (
                f"{counted(len(labels), 'row is', 'rows are')} too extreme for a sample of {subject.size:,}; the "
                f"worst is {example}"
            )
        index = subject.sample.frame.index
        names = [row_name(index, row) for row in dict.fromkeys(subject.sample.rows[beyond[:8]].tolist())]
        is_small = (
            beyond.size < _NEGLIGIBLE_ROW_SHARE * subject.size
            and squares[beyond].sum() < _NEGLIGIBLE_PEARSON_SHARE * squares.sum()
        )
        return Description(
            float(len(labels)),
            size,
            bool(is_small),
            "Check those rows for recording errors. If they are real, use a family with heavier tails rather "
            "than drop them.",
            f"The furthest: {listed(names, 8)}." if len(labels) > 1 else "",
            {"rows": labels[:1000]},
        )
