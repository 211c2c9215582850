"""The negative log-likelihood of a mixed model and its exact gradient: by Laplace, by quadrature, or restricted."""

import math
from typing import Any, NamedTuple

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.cholesky import column_count, lapack, row_products, selected_inverse
from lackfit.engine.design import Design, Shard
from lackfit.engine.glm import Glm
from lackfit.engine.joint import Projection, add_fixed_uncertainty, inverse_root, project
from lackfit.engine.laplace import Modes, add_gradient, find_modes, is_dear_to_factor
from lackfit.engine.layout import pair_row
from lackfit.engine.matrix import cross_sums
from lackfit.engine.optimizer import Point
from lackfit.engine.quadrature import integrate
from lackfit.threads import each


class ShardState(NamedTuple):
    modes: Floats
    eta: Floats
    eta_variance: Floats  # given the data, by the normal approximation; only under Laplace


class _Solved(NamedTuple):
    number: int
    value: float
    extras: Floats
    state: Modes
    projection: Projection | None


class Mixed(Glm):
    """Each evaluation starts from the modes of the best point so far. A point's state is a `ShardState` a shard."""

    def __init__(
        self, design: Design, data: list[Floats], units: Floats, *, nodes: int = 1, restricted: bool = False
    ) -> None:
        """`units` gives a plausible size for the random effect of each slot."""
        super().__init__(design, data)
        self.nodes, self.restricted, self.units = nodes, restricted, units
        self._longest[design.root_span] = 0.5 * units[design.root_entries[0]]
        self._growth[design.root_span] = 0.7
        self.modes = [np.zeros(column_count(shard.layout)) for shard in design.shards]
        self._factors: list[Floats | None] = [None] * len(design.shards)
        self._best = math.inf
        self._root_curvature = np.diag(1 / self._longest[design.root_span] ** 2)

    def outdates(self, x: Floats, last: Floats, iteration: int) -> bool:
        span, moved = self.design.root_span, np.abs(x - last)
        in_root = np.count_nonzero(moved[span] > 0.3 * (np.abs(last[span]) + self._longest[span]))
        return iteration < 8 and bool(in_root or np.count_nonzero(moved[span.stop :] > 0.4))

    def evaluate(self, x: Floats, curvature: bool = False) -> Point:
        root = self.design.root(x)
        if self.restricted:
            point = self._restricted(x, root, curvature)
        else:
            parts = each(
                lambda n: self._differentiate(x, self._solve(x, root, n, curvature), None, curvature), self.numbers
            )
            point = self._total(x, parts)
        if not math.isfinite(point.value):
            return point
        if point.curvature is not None:
            self._complete_root_curvature(root, point.curvature, [moments for _, moments in point.state])
        point.state[:] = [state for state, _ in point.state]
        if point.value < self._best + point.rounding:
            self._best, self.modes = point.value, [state.modes for state in point.state]
        return point

    def _restricted(self, x: Floats, root: Floats, curvature: bool) -> Point:
        solved = list(each(lambda number: self._solve(x, root, number, True), self.numbers))
        projections = [part.projection for part in solved if part.projection is not None]
        if len(projections) < len(solved):
            return Point(x, math.inf, np.zeros(x.size), None, 0.0, None)
        information = np.asarray(sum(projection.information for projection in projections))
        fixed_root = inverse_root(information)
        point = self._total(x, each(lambda part: self._differentiate(x, part, fixed_root, curvature), solved))
        basis = self.design.basis
        # The restricted likelihood depends on the columns' scale, so it is stated for the user's own.
        sign, log_determinant = np.linalg.slogdet(information / (2 * math.pi))
        penalty = 0.5 * log_determinant - np.linalg.slogdet(basis.transform[~basis.aliased])[1]
        return point._replace(value=point.value + penalty if sign > 0 else math.inf)

    def _solve(self, x: Floats, root: Floats, number: int, with_projection: bool) -> _Solved:
        shard = self.design.shards[number]
        extras = self.design.extras(x, shard)
        fixed = shard.mean.times(x[self.design.mean_span], shard.offset)
        value, log_determinant, state = find_modes(
            self.likelihood,
            shard.layout,
            self.data[number],
            extras,
            fixed,
            root,
            self.modes[number],
            self._factors[number],
        )
        found = math.isfinite(value)
        self._factors[number] = state.factor if found and is_dear_to_factor(shard.layout) else None
        projection = project(shard, state.loadings, -state.jets[2], state.factor) if found and with_projection else None
        return _Solved(number, value + 0.5 * log_determinant, extras, state, projection)

    def _differentiate(self, x: Floats, solved: _Solved, fixed_root: Floats | None, curvature: bool) -> tuple[Any, ...]:
        number, value, extras, state, projection = solved
        design, shard = self.design, self.design.shards[number]
        layout, data = shard.layout, self.data[number]
        if not math.isfinite(value):
            return math.inf, 0.0, np.zeros(x.size), None, None
        if self.nodes > 1:
            integral = integrate(self.likelihood.address, layout, data, extras, state, self.nodes)
            by_row, by_loading = integral.by_row, integral.by_loading
            products, forms = row_products(layout, integral.inverse, state.loadings)
            add_gradient(lapack(), layout, state._replace(pull=integral.pull), products, forms, 0.0, by_row, by_loading)
            value -= integral.log_ratio
            inverse = selected_inverse(layout, state.factor) if curvature else integral.inverse
        else:
            inverse = selected_inverse(layout, state.factor)
            products, forms = row_products(layout, inverse, state.loadings)
            if fixed_root is not None and projection is not None:
                add_fixed_uncertainty(shard, state.loadings, projection.absorbed, fixed_root, products, forms)
            by_row, by_loading = np.zeros((1 + len(design.extra_spans), forms.size)), np.zeros(products.shape)
            value += add_gradient(lapack(), layout, state, products, forms, 1.0, by_row, by_loading)
        constant, gradient = self._finish(number, extras, by_row)
        gradient[design.root_span] = cross_sums(layout.effects, by_loading, *design.root_entries)
        hessian, moments = None, None
        if curvature and projection is not None:
            direct = -state.jets[1::3]
            self._add_constants(number, extras, direct)
            hessian = self._extras_curvature(x, number, state.eta, state.jets, direct, with_mean=False)
            hessian[design.mean_span, design.mean_span] = projection.information
            moments = [_explained_moments(covariances) for covariances in level_covariances(design, shard, inverse)]
        return value, constant, gradient, hessian, (ShardState(state.modes, state.eta, forms), moments)

    def _complete_root_curvature(self, root: Floats, hessian: Floats, moments: list[list[Floats]]) -> None:
        """Fisher's information for each block's Λ, as if its levels and the other blocks were independent."""
        design = self.design
        rows, columns = design.root_entries
        for position, span in enumerate(design.slots):
            if np.any(np.abs(root.diagonal()[span]) < 1e-3 * self.units[span]):
                continue  # The formula divides by Λ; the last curvature stays.
            inverse = np.linalg.inv(root[span, span])
            total = sum(shard_moments[position] for shard_moments in moments)
            both = np.einsum("pa,qc,pqbd->abcd", inverse, inverse, total)
            both += np.einsum("pa,qc,pdqb->abcd", inverse, inverse, total)
            own = np.flatnonzero((span.start <= rows) & (rows < span.stop))
            a, b = rows[own] - span.start, columns[own] - span.start
            # The information vanishes with Λ, but the curvature does not: it is about the score's size.
            floor = 0.5 * np.sqrt(np.abs(np.einsum("pa,qa,ra,sa,pqrs->a", inverse, inverse, inverse, inverse, total)))
            self._root_curvature[own[:, None], own] = both[a[:, None], b[:, None], a, b] + np.diag(
                np.maximum(floor, 0.01 / self.units[span] ** 2)[a]
            )
        hessian[design.root_span, design.root_span] = self._root_curvature


def level_covariances(design: Design, shard: Shard, inverse: Floats) -> list[Floats]:
    """For each block, the conditional covariance of u at each of the shard's levels, as effects × effects × levels."""
    covariances = []
    for span, placement in zip(design.slots, shard.placements, strict=True):
        slots = range(span.start, span.stop)
        pairs = np.array([[pair_row(s, t, design.slot_count) for t in slots] for s in slots])
        covariances.append(inverse[shard.layout.pairs[pairs[:, :, None], placement.example_rows]])
    return covariances


def _explained_moments(covariances: Floats) -> Floats:
    width = len(covariances)
    explained = (np.eye(width)[:, :, None] - covariances).reshape(width**2, -1)
    return (explained @ explained.T).reshape((width,) * 4)
