"""The negative log-likelihood of a mixed model and its exact gradient: by Laplace, by quadrature, or restricted."""

import math
from typing import NamedTuple

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.cholesky import column_count, lapack, row_products, selected_inverse, storage_size, takes_long
from lackfit.engine.curvature import fixed_curvature
from lackfit.engine.design import Design, Shard
from lackfit.engine.glm import Glm, Part
from lackfit.engine.joint import Projection, add_fixed_uncertainty, inverse_root, project
from lackfit.engine.laplace import WHEN_SLOW, Effects, Modes, approximate, differentiate, refactoring
from lackfit.engine.layout import Layout, pair_row
from lackfit.engine.optimizer import Point
from lackfit.engine.quadrature import integrate, louis_information
from lackfit.threads import each, interruptibly

_UNWANTED = np.empty(0)


class ShardState(NamedTuple):
    modes: Floats
    eta: Floats
    eta_variance: Floats  # given the data, by the normal approximation; only under Laplace
    moments: list[Floats] | None  # only with a curvature


class _Solved(NamedTuple):
    value: float
    constant: float
    state: Modes
    inverse: Floats
    forms: Floats
    gradient: Floats


class Mixed(Glm):
    """Each evaluation starts from the modes of the best point so far. A point's state is a `ShardState` a shard."""

    def __init__(
        self, design: Design, data: list[Floats], units: Floats, *, nodes: int = 1, restricted: bool = False
    ) -> None:
        """`units` gives a plausible size for the random effect of each slot."""
        super().__init__(design, data)
        self.nodes, self.restricted, self.units = nodes, restricted, units
        self.limits = self.limits.copy()
        self.limits[0, design.root_span] = 0.5 * units[design.root_entries[0]]
        self.modes = [np.zeros(column_count(shard.layout)) for shard in design.shards]
        self.effects = [_effects(design, shard.layout) for shard in design.shards]
        self._factors: list[Floats | None] = [None] * len(design.shards)
        self._best = math.inf
        self._root_curvature: Floats | None = None

    def outdates(self, x: Floats, last: Floats, iteration: int) -> bool:
        span, moved = self.design.root_span, np.abs(x - last)
        in_root = np.count_nonzero(moved[span] > 0.3 * (np.abs(last[span]) + self.limits[0, span]))
        return iteration < 8 and bool(in_root or np.count_nonzero(moved[span.stop :] > 0.4))

    def evaluate(self, x: Floats, curvature: bool = False) -> Point:
        point = self._restricted(x, curvature) if self.restricted else super().evaluate(x, curvature)
        if point.curvature is not None and math.isfinite(point.value):
            moments = [state.moments for state in point.state]
            self._complete_root_curvature(self.design.root(x), point.curvature, moments)
        return self._remembered(point)

    def evaluate_along(self, x: Floats, directions: Floats, *, uncrossed: bool = False) -> Point:
        """The curvature is `directions` times the fixed effects' Hessian: Louis's under quadrature, and otherwise
        exact, unless `uncrossed` lets one small term leave out the crossings."""
        shards = (self.design.uncrossed if uncrossed else self.design).shards

        def on_shard(number: int) -> Part:
            solved, shard = self._with_gradient(x, number, False), shards[number]
            value, constant, gradient, _, state = self._part(x, number, solved, None)
            if not math.isfinite(value):
                return value, constant, gradient, None, state
            problem, effects = self.problems[number], self.effects[number]
            if self.nodes == 1:
                bent = fixed_curvature(problem, effects, shard, x, solved.state, solved.forms, directions)
            else:
                at = self.design.extras(x, shard), solved.state
                bent = directions @ louis_information(problem, shard.layout, shard.mean, *at, self.nodes)
            return value, constant, gradient, bent, state

        return self._remembered(self.total(x, each(on_shard, self.numbers)))

    def _remembered(self, point: Point) -> Point:
        if point.value < self._best + point.rounding:
            self._best, self.modes = point.value, [state.modes for state in point.state]
        return point

    def _on_shard(self, x: Floats, curvature: bool, number: int) -> Part:
        solved = self._with_gradient(x, number, curvature)
        return self._part(x, number, solved, self._project(number, solved) if curvature else None)

    def _with_gradient(self, x: Floats, number: int, curvature: bool) -> _Solved:
        solved = self._solve(x, number, differentiates=self.nodes == 1)
        is_done = self.nodes == 1 or not math.isfinite(solved.value)
        return solved if is_done else self._integrated(x, number, solved, curvature)

    def _solve(self, x: Floats, number: int, differentiates: bool) -> _Solved:
        effects, last = self.effects[number], self._factors[number]
        factor = np.empty(effects.storage_size) if last is None else last
        inverse, gradient = (np.empty(factor.size), np.zeros(x.size)) if differentiates else (_UNWANTED, _UNWANTED)
        arguments = self.problems[number], effects, x, self.modes[number], factor, last is not None, inverse, gradient
        value, constant, state, forms = interruptibly(takes_long(effects.layout), approximate, *arguments)
        if effects.refactor == WHEN_SLOW:
            self._factors[number] = factor if math.isfinite(value) else None
        return _Solved(value, constant, Modes(*state, factor), inverse, forms, gradient)

    def _integrated(self, x: Floats, number: int, solved: _Solved, curvature: bool) -> _Solved:
        problem, effects, state, gradient = self.problems[number], self.effects[number], solved.state, np.zeros(x.size)
        extras = self.design.extras(x, self.design.shards[number])
        integral = integrate(problem, effects.layout, extras, state, self.nodes)
        products, forms = row_products(effects.layout, integral.inverse, state.loadings)
        pulled, sums = state._replace(pull=integral.pull), (integral.by_row, integral.by_loading, gradient)
        _, constant = differentiate(problem, effects, extras, pulled, products, forms, 0.0, sums)
        inverse = selected_inverse(effects.layout, state.factor) if curvature else integral.inverse
        return _Solved(solved.value - integral.log_ratio, constant, state, inverse, forms, gradient)

    def _project(self, number: int, solved: _Solved) -> Projection | None:
        if not math.isfinite(solved.value):
            return None
        return project(self.design.shards[number], solved.state.loadings, -solved.state.jets[2], solved.state.factor)

    def _restricted(self, x: Floats, curvature: bool) -> Point:
        def prepare(number: int) -> tuple[_Solved, Projection | None]:
            solved = self._solve(x, number, differentiates=False)
            return solved, self._project(number, solved)

        shards = [(solved, projection) for solved, projection in each(prepare, self.numbers) if projection is not None]
        if len(shards) < len(self.numbers):
            return Point(x, math.inf, np.zeros(x.size), None, 0.0, None)
        information = np.asarray(sum(projection.information for _, projection in shards))
        fixed_root = inverse_root(information)

        def on_shard(number: int) -> Part:
            (solved, projection), shard = shards[number], self.design.shards[number]
            state, extras, gradient = solved.state, self.design.extras(x, shard), np.zeros(x.size)
            inverse = selected_inverse(shard.layout, state.factor)
            products, forms = row_products(shard.layout, inverse, state.loadings)
            add_fixed_uncertainty(shard, state.loadings, projection.absorbed, fixed_root, products, forms)
            sums = np.zeros((1 + len(self.design.extra_spans), forms.size)), np.zeros(products.shape), gradient
            problem, effects = self.problems[number], self.effects[number]
            correction, constant = differentiate(problem, effects, extras, state, products, forms, 1.0, sums)
            solved = _Solved(solved.value + correction, constant, state, inverse, forms, gradient)
            return self._part(x, number, solved, projection if curvature else None)

        point, basis = self.total(x, each(on_shard, self.numbers)), self.design.basis
        # The restricted likelihood depends on the columns' scale, so it is stated for the user's own.
        sign, log_determinant = np.linalg.slogdet(information / (2 * math.pi))
        penalty = 0.5 * log_determinant - np.linalg.slogdet(basis.transform[~basis.aliased])[1]
        return point._replace(value=point.value + penalty if sign > 0 else math.inf)

    def _part(self, x: Floats, number: int, solved: _Solved, projection: Projection | None) -> Part:
        """With a rough curvature, if there is a projection."""
        value, constant, state, inverse, forms, gradient = solved
        if not math.isfinite(value):
            return math.inf, 0.0, np.zeros(x.size), None, None
        design, hessian, moments = self.design, None, None
        if projection is not None:
            hessian = self._extras_curvature(x, number, state.eta, state.jets, with_mean=False)
            hessian[design.mean_span, design.mean_span] = projection.information
            moments = [_explained_moments(own) for own in level_covariances(design, design.shards[number], inverse)]
        return value, constant, gradient, hessian, ShardState(state.modes, state.eta, forms, moments)

    def _complete_root_curvature(self, root: Floats, hessian: Floats, moments: list[list[Floats]]) -> None:
        """Fisher's information for each block's Λ, as if its levels and the other blocks were independent."""
        design = self.design
        rows, columns = design.root_entries
        if self._root_curvature is None:
            self._root_curvature = np.diag(1 / self.limits[0, design.root_span] ** 2)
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


def _effects(design: Design, layout: Layout) -> Effects:
    solver = storage_size(layout), lapack(), refactoring(design.likelihood, design.factoring_cost)
    is_exponential = design.likelihood.link.scale != "identity"
    return Effects(layout, *solver, design.root_span.start, design.root_entries, is_exponential)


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
