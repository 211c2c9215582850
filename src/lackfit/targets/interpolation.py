"""A dear, smooth function of many rows, read from Chebyshev series wherever the rows crowd together."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.polynomial import chebyshev

from lackfit.arrays import Floats, Integers
from lackfit.targets import by_parts

ROWS_AT_ONCE = 65_536  # enough to share the cost of the nodes
_TERMS = 16
# A series is tried only for this many times more rows than it has nodes, which limits what failed tries can cost.
_ROWS_A_NODE = 6
_NODES = chebyshev.chebpts2(_TERMS)  # with both ends, since far outliers push all other rows against one
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _TERMS - 1))


def interpolated(
    function: Callable[[Integers, Floats], Floats], points: Floats, kinds: Floats, tolerance: float
) -> Iterator[tuple[Integers, Floats]]:
    """Sets of rows with their values × rows. A row that is in none of them is left to the caller.

    `points` is coordinates × rows, and among rows of one kind the values depend on nothing else. `function(rows,
    points)` gives the values of some rows, moved to other points. A box of rows whose series has not converged is
    halved, until it holds too few rows to gain by one.
    """
    varying = np.union1d(0, np.flatnonzero(np.ptp(points, axis=1) != 0))
    fewest = _ROWS_A_NODE * _TERMS**varying.size
    if kinds.size < fewest:
        return
    grid = _NODES[np.indices((_TERMS,) * varying.size).reshape(varying.size, -1)]
    boxes = _crowds(np.where(np.isfinite(points).all(axis=0), kinds, np.nan), fewest)
    moving = points[varying]
    while boxes:
        nodes, places = zip(*(_spanned(moving.take(rows, axis=1), grid) for rows in boxes), strict=True)
        examples = np.repeat([rows[0] for rows in boxes], grid.shape[1])
        moved = points.take(examples, axis=1)
        moved[varying] = np.hstack(nodes)
        at_nodes = function(examples, moved)
        halves = []
        for rows, place, values in zip(boxes, places, np.hsplit(at_nodes, len(boxes)), strict=True):
            series = _Series(values, varying.size)
            if (series.errors <= tolerance).all():
                yield rows, series.at(place)
            else:
                halves += np.array_split(rows[np.argpartition(place[series.errors.argmax()], rows.size // 2)], 2)
        boxes = [rows for rows in halves if rows.size >= fewest]


def _crowds(kinds: Floats, fewest: int) -> list[Integers]:
    """The rows of each kind that has enough of them. NaN is a kind apart in every row."""
    order = np.argsort(kinds)
    ends = np.flatnonzero(np.append(np.diff(kinds[order]) != 0, True)) + 1
    sizes = np.diff(ends, prepend=0)
    return [order[end - size : end] for end, size in zip(ends[sizes >= fewest], sizes[sizes >= fewest], strict=True)]


def _spanned(points: Floats, grid: Floats) -> tuple[Floats, Floats]:
    """The nodes of the box round some points, and the points' places in it, from -1 to 1."""
    low, high = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
    middle, reach = (low + high) / 2, (high - low) / 2
    return np.clip(middle + reach * grid, low, high), (points - middle) / np.where(reach > 0, reach, 1)


class _Series:
    """Through values × nodes. A value that is the same at every node may be infinite."""

    def __init__(self, values: Floats, dimensions: int) -> None:
        self.level = np.where((values == values[:, :1]).all(axis=1), values[:, 0], 0)[:, None]
        terms = np.where(values == self.level, 0, values).reshape(-1, *(_TERMS,) * dimensions)
        for _ in range(dimensions):
            terms = np.tensordot(terms, _TO_COEFFICIENTS, (1, 1))
        self.coefficients = terms
        # Along each coordinate, the last terms show what is left out. An odd or even function lacks every other one.
        self.errors = np.array([np.abs(terms.take([-2, -1], 1 + axis)).sum() for axis in range(dimensions)])

    def at(self, places: Floats) -> Floats:
        def on_part(part: slice) -> Floats:
            polynomials = chebyshev.chebvander(places[:, part], _TERMS - 1)
            total = self.coefficients @ polynomials[-1].T
            for along in polynomials[-2::-1]:
                total = np.einsum("...ti,it->...i", total, along)
            return total

        return self.level + by_parts(on_part, places.shape[1], min(4_096, 2**21 // self.coefficients.size))
