"""A variance that changes along a predictor or between levels, beyond what the family allows."""

from itertools import accumulate, pairwise

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.checks.axes import Axis, axes_of
from lackfit.checks.batch import Batch
from lackfit.checks.scores import joint_scores
from lackfit.checks.subject import NotApplicable, Subject
from lackfit.checks.test import WITH_DISPERSION, Description, Test
from lackfit.formula import quote
from lackfit.text import number

_NEGLIGIBLE_RATIO = 1.2  # The SDs differ by under a tenth.
_BEND_PENALTY = 0.35
_THIRDS = ("low values", "middle values", "high values")


class Spread(Test):
    """Contrasts of squared residuals. Their overall level is left to the dispersion check."""

    def __init__(self, subject: Subject) -> None:
        if subject.is_binary:
            raise NotApplicable("A single trial's variance is fixed by its mean.")
        self.axes = axes_of(subject)
        if not self.axes:
            raise NotApplicable("The model has no predictor along which the variance could change.")
        family = subject.family
        # A skewed family's Pearson residuals have tails so long that their squares hide a pattern.
        self.by_quantile = family.dispersion is not None and family.name != "gaussian" and subject.rows is not None
        self.parts = [_parts(axis) for axis in self.axes]
        self.contrasts = [_contrasts(axis) for axis in self.axes]
        widths = [matrix.shape[1] for matrix in self.contrasts + self.parts]
        self.columns = [slice(*ends) for ends in pairwise([0, *accumulate(widths)])]

    def statistics(self, batch: Batch) -> Floats:
        excess = batch.excess
        if self.by_quantile:
            middle = np.minimum(batch.tails.below, batch.tails.above) + batch.tails.at / 2
            excess = special.ndtri(np.clip(middle, 1e-15, 0.5)) ** 2 - batch.unexplained
        excess = excess - excess.mean(axis=1, keepdims=True)
        excess /= excess.std(axis=1, keepdims=True) + 1e-300
        squares = batch.pearson**2
        squares /= squares.mean(axis=1, keepdims=True) + 1e-300
        contrasts = [axis.sums(excess) @ matrix for axis, matrix in zip(self.axes, self.contrasts, strict=True)]
        return np.hstack(
            contrasts + [axis.sums(squares) @ parts for axis, parts in zip(self.axes, self.parts, strict=True)]
        )

    def _by_axis(self, table: Floats) -> Floats:
        scores = []
        for axis, columns in zip(self.axes, self.columns, strict=False):
            own = joint_scores(table[:, columns])
            is_ordered = not axis.levels and axis.sizes.size > 2
            scores.append(
                np.maximum(joint_scores(table[:, columns][:, :1]), own - _BEND_PENALTY) if is_ordered else own
            )
        return np.array(scores)

    def scores(self, table: Floats) -> Floats:
        return self._by_axis(table).max(axis=0)

    def describe(self, subject: Subject, table: Floats) -> Description:
        chosen = int(self._by_axis(table)[:, 0].argmax())
        axis, own = self.axes[chosen], table[:, self.columns[len(self.axes) + chosen]]
        expected = own[1:].mean(axis=0)
        # A part with next to no residual variance, such as a level of one row, has no ratio.
        ratios = np.where(expected > min(2.0, 0.5 * np.sort(expected)[-2]), own[0] / (expected + 1e-300), np.nan)
        names = axis.levels or (_THIRDS if ratios.size == 3 else _THIRDS[::2])
        high, low = int(np.nanargmax(ratios)), int(np.nanargmin(ratios))
        effect = float(min(ratios[high] / max(ratios[low], 1e-300), 1e12))
        is_bent = len(names) == 3 and not axis.levels and 1 in (high, low)
        bend = f"poly({quote(axis.predictor)}, 2)" if is_bent and axis.predictor is not None else None
        return Description(
            effect,
            f"Along {axis.label}, the residual variance is {number(effect)} times as large at {names[high]} as at "
            f"{names[low]}",
            effect < _NEGLIGIBLE_RATIO,
            _remedy(subject, axis, bend),
            where={"predictor": axis.predictor, "terms": (bend,) if bend else ()},
        )


def _remedy(subject: Subject, axis: Axis, bend: str | None) -> str:
    if axis.predictor is None:
        return (
            "The variance follows the mean in another way than this family's. Try another family or a "
            "dispersion formula."
        )
    side = subject.solution.model.sides.get("dispersion") if subject.solution else None
    name = quote(axis.predictor)
    term = bend or name
    if side is None:
        other = WITH_DISPERSION.get(subject.family.name.removeprefix("quasi"))
        return "Try " + (f"family={other!r} with " if other else "") + f"dispersion={f'~ {term}'!r}."
    if any(axis.predictor in present.variables for present in side.terms):
        return f"The dispersion formula already has {name}. Try a curve or an interaction in it, or another family."
    return f"Add {term} to the dispersion formula."


def _contrasts(axis: Axis) -> Floats:
    if axis.levels:
        return np.eye(axis.sizes.size)[:, 1:]
    return np.column_stack([axis.ranks, axis.ranks**2])[:, : axis.sizes.size - 1]


def _parts(axis: Axis) -> Floats:
    """Bins × the parts that the message compares: levels, or thirds."""
    count = axis.sizes.size
    if axis.levels or count <= 3:
        return np.eye(count)
    cuts = np.searchsorted(axis.ranks, [-1 / 3, 1 / 3])
    first = int(np.clip(cuts[0], 1, count - 2))
    return np.eye(3)[np.searchsorted([first, np.clip(cuts[1], first + 1, count - 1)], np.arange(count), side="right")]
