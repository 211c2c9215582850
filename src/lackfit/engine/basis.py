"""Turns a model's terms into well-conditioned columns: centred, scaled, and without those that others explain."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from lackfit.arrays import Booleans, Floats, Integers
from lackfit.engine.matrix import Matrix, blocks_of_one_array
from lackfit.threads import each

_CODED_FROM_CELLS = 5
_CODED_FROM_ENTRIES = 20_000
# A column keeps this share of its square after the earlier ones explain what they can, or is looked at row by row.
_WEAK_SHARE = 1e-6


class Term(Protocol):
    """Column `j * cells + c` is `values[j] * (codes == c)`; either may be absent."""

    @property
    def values(self) -> Sequence[Floats]: ...
    @property
    def codes(self) -> Integers | None: ...
    @property
    def cells(self) -> int: ...


@dataclass(frozen=True, eq=False)
class Basis:
    """The terms' own coefficients are `transform @ internal ones`; aliased columns get zero."""

    transform: Floats
    aliased: Booleans
    unseen: Floats  # a mixture of the terms' columns that is zero in every row; other rows cannot be predicted
    gram: Floats
    constant: Floats  # the internal coefficients that come nearest to a column of ones

    @property
    def width(self) -> int:
        return len(self.gram)


def condition(
    terms: Sequence[Term], pieces: Sequence[Any], active: Floats, *, coded: bool = True
) -> tuple[list[Matrix], Basis]:
    """A matrix for each piece of rows. Only rows whose `active` is 1 count in telling what is aliased."""
    plan = _Plan(terms, active.size, coded)
    masks = [active[rows] for rows in pieces]
    spaces = blocks_of_one_array(len(plan.dense), [mask.size for mask in masks])
    matrices = list(each(lambda piece: plan.matrix(*piece), list(zip(pieces, spaces, strict=True))))
    gram, transform = _gram(matrices, masks), plan.transform
    aliased, unseen = np.zeros(len(gram), bool), np.zeros(len(gram))
    if not _is_well_conditioned(gram):
        matrices, transform, aliased, unseen = _orthogonalize_weak(matrices, masks, gram, plan)
        gram = _gram(matrices, masks)
    sums = sum(matrix.transposed_times(mask) for matrix, mask in zip(matrices, masks, strict=True))
    return matrices, Basis(transform, aliased, unseen, gram, np.linalg.solve(gram, sums))


def linear_predictor(terms: Sequence[Term], coefficients: Floats, count: int) -> Floats:
    """The terms times their own coefficients."""
    total, start = np.zeros(count), 0
    for term in terms:
        for values in term.values or (1.0,):
            own = coefficients[start : start + term.cells]
            total += values * (own[0] if term.codes is None else np.append(own, 0.0)[term.codes])
            start += term.cells
    return total


class _Plan:
    """Where each of the terms' columns goes, and how it is centred and scaled."""

    def __init__(self, terms: Sequence[Term], count: int, coded: bool) -> None:
        self.dense: list[tuple[Floats | None, Integers | None, int, float, float]] = []
        self.slots: list[tuple[Floats | None, Integers, int, float]] = []
        dense_origins: list[tuple[int, float]] = []
        coded_origins: list[tuple[int, float]] = []
        centres, start = [], 0
        has_intercept = bool(terms) and terms[0].codes is None and not terms[0].values
        sample = slice(None, None, 1 + count // 2048)
        for term in terms:
            is_wide = coded and term.cells >= _CODED_FROM_CELLS and term.cells * count >= _CODED_FROM_ENTRIES
            for values in term.values or (None,):
                centre, scale = _centre_and_scale(values, sample, has_intercept and term.codes is None)
                origins = [(start + cell, scale) for cell in range(term.cells)]
                if is_wide and term.codes is not None:
                    self.slots.append((values, term.codes, len(coded_origins), scale))
                    coded_origins += origins
                else:
                    self.dense += [(values, term.codes, cell, centre, scale) for cell in range(term.cells)]
                    dense_origins += origins
                    centres += [centre / scale] * term.cells
                start += term.cells
        self.slots.sort(key=lambda slot: slot[0] is None)
        self.coded_width = len(coded_origins)
        self.origins = np.array([origin for origin, _ in dense_origins + coded_origins], int)
        self.shifts = np.array(centres + [0.0] * self.coded_width)
        self.transform = np.zeros((start, start))
        self.transform[self.origins, np.arange(start)] = [1 / scale for _, scale in dense_origins + coded_origins]
        if has_intercept:
            self.transform[0] -= self.shifts

    def matrix(self, rows: Any, dense: Floats) -> Matrix:
        """`dense` is filled in."""
        count = dense.shape[1]
        for column, (values, codes, cell, centre, scale) in zip(dense, self.dense, strict=True):
            if values is None:
                column.fill(1)
            else:
                np.subtract(values[rows], centre, out=column)
                column *= 1 / scale
            if codes is not None:
                column *= codes[rows] == cell
        cells = np.empty((len(self.slots), count), np.uint32)
        for slot, (_, codes, first, _) in zip(cells, self.slots, strict=True):
            own = codes[rows]
            slot[:] = np.where(own < 0, self.coded_width, own + first)
        entries = [values[rows] / scale for values, _, _, scale in self.slots if values is not None]
        return Matrix(dense, cells, np.array(entries).reshape(len(entries), count), self.coded_width)


def _centre_and_scale(values: Floats | None, sample: slice, may_centre: bool) -> tuple[float, float]:
    if values is None:
        return 0.0, 1.0
    centre = float(values[sample].sum() / values[sample].size) if may_centre else 0.0
    for rows in (sample, slice(None)):
        deviations = np.abs(values[rows] - centre)
        if (largest := deviations.max()) > 1e-14 * abs(centre):
            return centre, float(largest * np.sqrt(np.square(deviations / largest).sum() / deviations.size))
    return centre, abs(centre) or 1.0


def _gram(matrices: Sequence[Matrix], masks: Sequence[Floats]) -> Floats:
    return np.asarray(sum(each(lambda piece: piece[0].gram(piece[1]), list(zip(matrices, masks, strict=True)))))


def _is_well_conditioned(gram: Floats) -> bool:
    try:
        return bool(np.all(np.diag(np.linalg.cholesky(gram)) ** 2 > _WEAK_SHARE * np.diag(gram)))
    except np.linalg.LinAlgError:
        return False


def _orthogonalize_weak(
    matrices: list[Matrix], masks: Sequence[Floats], gram: Floats, plan: _Plan
) -> tuple[list[Matrix], Floats, Booleans, Floats]:
    """Go through the columns in the formula's order. Drop one that earlier ones explain, as R does, and replace
    one that they nearly explain by what is left of it, which the rows give more accurately than X′X can."""
    width, total = len(gram), sum(mask.sum() for mask in masks)
    # Row k of `directions` makes the k-th orthonormal column; row k of `loadings` is its product with every column.
    directions, loadings = np.zeros((width, width)), np.zeros((width, width))
    aliased, unseen, strong, replacements, rank = np.zeros(width, bool), np.zeros(width), [], [], 0

    def products(direction: Floats) -> tuple[Floats, float]:
        columns = [matrix.times(direction) * mask for matrix, mask in zip(matrices, masks, strict=True)]
        sums = sum(matrix.transposed_times(column) for matrix, column in zip(matrices, columns, strict=True))
        return np.asarray(sums), float(sum(column @ column for column in columns))

    for column in np.argsort(plan.origins):
        direction = -loadings[:rank, column] @ directions[:rank]
        direction[column] += 1
        loading = gram[column] - loadings[:rank, column] @ loadings[:rank]
        square = loading[column]
        if square > _WEAK_SHARE * gram[column, column]:
            strong.append(column)
        else:
            rounding = max(1e-18 * gram[column, column], 1e-22 * total * plan.shifts[column] ** 2)
            if gram[column, column] > 0:
                direction -= (directions[:rank] @ products(direction)[0]) @ directions[:rank]
                loading, square = products(direction)
            if square <= rounding:
                aliased[plan.origins[column]] = True
                unseen += np.sqrt(2 + column) * direction  # irrational weights, so that none cancel
                continue
            replacements.append(direction * np.sqrt(total / square))
        directions[rank], loadings[rank] = direction / np.sqrt(square), loading / np.sqrt(square)
        rank += 1
    kept, added = np.sort(np.array(strong, int)), np.array(replacements).reshape(-1, width)
    dense_count = int(np.sum(kept < len(plan.dense)))
    mixture = np.insert(np.eye(width)[kept], [dense_count] * len(added), added, axis=0)
    matrices = [matrix.select(kept).with_dense(matrix.times_many(added)) for matrix in matrices]
    return matrices, plan.transform @ mixture.T, aliased, plan.transform @ unseen
