"""A mean that is wrong along a predictor or the linear predictor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.checks.axes import Axis, axes_of
from lackfit.checks.batch import Batch
from lackfit.checks.scores import joint_scores
from lackfit.checks.subject import NotApplicable, Subject
from lackfit.checks.sums import as_codes, group_sums, row_dot
from lackfit.checks.test import NEGLIGIBLE_SHARE, Description, Test, departure
from lackfit.engine.design import Design, Shard
from lackfit.engine.joint import fixed_information
from lackfit.engine.layout import lies_within
from lackfit.engine.optimizer import positive_inverse
from lackfit.formula import quote
from lackfit.frames import Factor
from lackfit.text import number
from lackfit.threads import each

_DEGREES = (2, 1, 3, 4, 5, 6, 7)
# The smoothest shapes are tried first; taking more costs this much of the score.
_PENALTY_BY_SHAPES = {1: 0.0, 3: 0.35, 6: 0.5}
# A shape is tried only if the model's columns leave this share of it.
_NEW_SHARE = 0.02
_MANY_AXES = 16


@dataclass(frozen=True, eq=False)
class _Shapes:
    axis: Axis
    basis: Floats  # bins × shapes
    left: Floats  # the information about each bin's mean that the model's columns leave, bins × bins
    group: int | None  # the grouping factor in whose clusters the axis is constant
    columns: slice

    @property
    def penalties(self) -> dict[int, float]:
        width = self.basis.shape[1]
        if self.axis.levels:
            return {width: 0.0}
        return {min(count, width): penalty for count, penalty in reversed(_PENALTY_BY_SHAPES.items())}


class Trend(Test):
    """Score tests for polynomials in each axis's ranks."""

    def __init__(self, subject: Subject) -> None:
        weights, solution = subject.observed.information[0], subject.solution
        groups = sorted(subject.sample.groups.values(), key=lambda factor: len(factor.levels)) if solution else []
        self.groups: list[tuple[Integers, int]] = [(as_codes(factor.codes), len(factor.levels)) for factor in groups]
        axes = axes_of(subject)
        explained = [0.0] * len(axes) if solution is None else _explained(solution.design, axes, weights)
        self.shapes: list[_Shapes] = []
        for axis, taken in zip(axes, explained, strict=True):
            totals = axis.sums(weights[None])[0]
            left = np.diag(totals) - taken
            basis = _new_shapes(axis, totals, left, with_level=solution is None and axis.predictor is None)
            if basis.size:
                within = (k for k, (codes, levels) in enumerate(self.groups) if lies_within(codes, levels, axis.codes))
                start = self.shapes[-1].columns.stop if self.shapes else 0
                self.shapes.append(_Shapes(axis, basis, left, next(within, None), slice(start, start + basis.shape[1])))
        if not self.shapes:
            raise NotApplicable("The model already fits a separate mean at every value of its predictors.")

    def _sizes(self, batch: Batch) -> dict[int | None, Floats]:
        """Rows of one cluster are not independent evidence about a predictor that they share."""
        sizes: dict[int | None, Floats] = {None: np.sqrt(batch.score_square)}
        for group in {shapes.group for shapes in self.shapes if shapes.group is not None}:
            sums = group_sums(*self.groups[group], batch.score)
            sizes[group] = np.sqrt(row_dot(sums, sums) + 1e-12 * batch.score_square)
        return sizes

    def statistics(self, batch: Batch) -> Floats:
        sizes = self._sizes(batch)
        return np.hstack(
            [shapes.axis.sums(batch.score) @ shapes.basis / sizes[shapes.group][:, None] for shapes in self.shapes]
        )

    def _candidates(self, table: Floats) -> list[tuple[Floats, _Shapes, int]]:
        return [
            (joint_scores(table[:, shapes.columns][:, :count]) - penalty, shapes, count)
            for shapes in self.shapes
            for count, penalty in shapes.penalties.items()
        ]

    def scores(self, table: Floats) -> Floats:
        return np.max([scores for scores, _, _ in self._candidates(table)], axis=0)

    def describe(self, subject: Subject, table: Floats) -> Description:
        _, shapes, count = max(self._candidates(table), key=lambda candidate: candidate[0][0])
        observed, axis, basis = subject.observed, shapes.axis, shapes.basis[:, :count]
        own, totals = table[:, shapes.columns][:, :count], axis.sums(observed.information)[0]
        size = self._sizes(observed)[shapes.group][0]
        # One scoring step gives the curve. The replicates tell how much information the random effects take.
        information = basis.T @ shapes.left @ basis
        model_size = math.sqrt(totals.sum()) if shapes.group is None else size
        kept = np.trace(np.linalg.solve(information, np.atleast_2d(np.cov(own[1:].T)))) * model_size**2 / count
        curve = shapes.left @ basis @ np.linalg.solve(information, departure(own) * size) / (totals + 1e-300)
        curve /= np.clip(kept, 1e-9, 1) if self.groups else 1
        typical = math.sqrt(np.average(curve**2, weights=totals + 1e-300))
        # The departure that is surest, not the largest: where rows say little, the curve is mostly noise.
        worst = int(np.argmax(np.abs(curve) * np.sqrt(totals)))
        rows = subject.rows
        in_sds = typical * math.sqrt(totals.sum() / observed.score_square[0] * totals.sum() / subject.size)
        is_ratio = rows is not None and rows.likelihood.link.scale != "identity"
        remedy = "Try another link, an interaction, or a transformation of the response's main predictors."
        if axis.predictor is not None:
            name = quote(axis.predictor)
            bend = f"Try a curve, such as ns({name}, 3) or I({name}^2), or a transformation of {name}."
            remedy = f"Give {name} a place in the model." if axis.levels else bend
        return Description(
            float(abs(curve[worst])),
            f"Along {axis.label} the response strays from the fitted mean by "
            f"{_distance(subject, float(curve[worst]))} {_place(subject, axis, worst)}",
            in_sds < NEGLIGIBLE_SHARE and (typical < NEGLIGIBLE_SHARE or not is_ratio),
            remedy,
            where={"predictor": axis.predictor},
        )


def _explained(design: Design, axes: Sequence[Axis], weights: Floats) -> list[Floats]:
    """For each axis, the information about its bins' means that the model's columns take."""

    def by_bin(shard: Shard) -> list[Floats]:
        matrix, own = shard.mean, weights[shard.rows]
        if len(axes) >= _MANY_AXES:  # Each axis reads whole rows, so a copy that holds them together pays.
            matrix = replace(matrix, dense=np.asfortranarray(matrix.dense))
        return [matrix.grouped_sums(own, axis.codes[shard.rows], axis.sizes.size) for axis in axes]

    inverse = positive_inverse(fixed_information(design, weights))
    sums = (np.sum(parts, axis=0) for parts in zip(*each(by_bin, design.shards), strict=True))
    return [crossed @ inverse @ crossed.T for crossed in sums]


def _new_shapes(axis: Axis, totals: Floats, left: Floats, with_level: bool) -> Floats:
    """The candidate shapes that neither the model's columns nor earlier shapes explain."""
    candidates: Floats = np.eye(totals.size)
    if not axis.levels:
        degrees = [0] * with_level + list(_DEGREES)
        candidates = np.polynomial.legendre.legvander(axis.ranks, max(_DEGREES))[:, degrees].T
    chosen = []
    for shape in candidates:
        image = left @ shape
        spread = totals @ (shape - totals @ shape / (totals.sum() + 1e-300)) ** 2
        if shape @ image > _NEW_SHARE * spread + 1e-8 * totals.sum():
            chosen.append(shape)
            left = left - np.outer(image, image) / (shape @ image)
    return np.array(chosen[: None if axis.levels else max(_PENALTY_BY_SHAPES)]).T


def _distance(subject: Subject, gap: float) -> str:
    link = "" if subject.rows is None else subject.rows.likelihood.link.name
    if link in ("log", "logit"):
        return (
            f"a factor of {number(math.exp(min(abs(gap), 50)))}{' in the odds' * (link == 'logit')}, lying "
            f"{'above' if gap > 0 else 'below'} it"
        )
    units = {"": "SDs", "identity": subject.model.units()}.get(link, f"on the {link} scale")
    is_above = (gap > 0) != link.startswith("inverse")
    return f"{number(abs(gap))} {units}, lying {'above' if is_above else 'below'} it"


def _place(subject: Subject, axis: Axis, bin_number: int) -> str:
    if axis.levels:
        return f"at {axis.levels[bin_number]}"
    values = subject.linear_predictor if axis.predictor is None else subject.sample.predictors[axis.predictor]
    return "" if isinstance(values, Factor) else f"near {number(float(np.median(values[axis.codes == bin_number])))}"
