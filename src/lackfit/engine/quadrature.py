"""Adaptive Gauss-Hermite quadrature over one grouping factor, with its exact gradient.

Each cluster's nodes are û + Rz, where RR′ = H⁻¹. The gradient has a direct part, averaged over the nodes, and a
part through û and R. The second has the form of Laplace's, with R(I + Q)R′ in place of H⁻¹ and the nodes' average
pull in place of the pull at the mode; Q is the symmetric matrix whose lower triangle is that of E[z (R′∇g)′].
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.engine.laplace import Modes
from lackfit.engine.layout import Layout, pair_row
from lackfit.engine.matrix import Matrix
from lackfit.engine.problem import Problem, copy, set_jets
from lackfit.jit import kernel
from lackfit.threads import interruptibly

MOST_EFFECTS = 3
MOST_NODES = {1: 201, 2: 61, 3: 25}


class Integral(NamedTuple):
    log_ratio: float  # log of the integral over its Laplace approximation, summed over clusters
    inverse: Floats
    pull: Floats
    by_row: Floats
    by_loading: Floats


@cache
def _grid(nodes: int, dimensions: int) -> tuple[Floats, Floats]:
    """Points, and the logarithms of their weights relative to the standard normal density."""
    points, weights = np.polynomial.hermite_e.hermegauss(nodes)
    log_weights = np.log(weights / weights.sum()) + points**2 / 2
    picks = np.indices((nodes,) * dimensions).reshape(dimensions, -1).T
    return np.ascontiguousarray(points[picks]), log_weights[picks].sum(axis=1)


class _Rule:
    """A shard's nodes, placed at each cluster's mode and scaled by its curvature."""

    def __init__(self, problem: Problem, layout: Layout, extras: Floats, state: Modes, nodes: int) -> None:
        slots, rows = layout.columns.shape
        firsts = np.append(0, np.flatnonzero(layout.columns[0, 1:] != layout.columns[0, :-1]) + 1)
        self.columns, self.bounds = layout.columns[:, firsts], np.append(firsts, rows)
        self.places = layout.pairs[:, firsts][[[pair_row(s, t, slots) for t in range(slots)] for s in range(slots)]]
        factors, self.roots = state.factor[self.places], np.zeros(self.places.shape)
        for s in reversed(range(slots)):
            self.roots[s] = -np.einsum("tg,tug->ug", factors[s, s + 1 :], self.roots[s + 1 :])
            self.roots[s, s] = 1 / np.sqrt(factors[s, s])
        self.points, self.log_weights = _grid(nodes, slots)
        self.jets = np.empty(state.jets.shape)  # at the last node summed
        self._given = problem, extras, state, self.bounds, state.modes[self.columns].copy(), self.roots

    def sums(self, nodes: slice) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Over some nodes: each cluster's weight, and the weighted pull, moments and derivatives."""
        (slots, count), rows, points = self.columns.shape, self.bounds[-1], self.points[nodes]
        by_cluster = np.zeros(count), np.zeros((slots, count)), np.zeros(self.places.shape)
        sums = *by_cluster, np.zeros((len(self.jets) // 3, rows)), np.zeros((slots, rows))
        is_long = len(points) * rows > 1e7
        interruptibly(is_long, _sum_nodes, *self._given, points, self.log_weights[nodes], self.jets, sums)
        return sums


def integrate(problem: Problem, layout: Layout, extras: Floats, state: Modes, nodes: int) -> Integral:
    rule = _Rule(problem, layout, extras, state, nodes)
    totals, pulls, moments, by_row, by_loading = rule.sums(slice(None))
    columns, bounds, places, roots, slots = rule.columns, rule.bounds, rule.places, rule.roots, len(rule.columns)
    row_totals = np.repeat(totals, np.diff(bounds))
    lower = np.einsum("asg,sbg->abg", moments / totals, roots) * np.tri(slots)[:, :, None]
    middle = lower + lower.transpose(1, 0, 2) + np.eye(slots)[:, :, None] * (1 - lower)
    inverse, pull = np.empty(state.factor.size), np.empty(state.modes.size)
    inverse[places] = np.einsum("sbg,tbg->stg", np.einsum("sag,abg->sbg", roots, middle), roots)
    pull[columns] = pulls / totals
    return Integral(float(np.log(totals).sum()), inverse, pull, by_row / row_totals, by_loading / row_totals)


def louis_information(
    problem: Problem, layout: Layout, mean: Matrix, extras: Floats, state: Modes, nodes: int
) -> Floats:
    """The fixed effects' information by Louis's identity: its mean given the data, less the variance of the score.

    It converges later than the integral does, so it takes more nodes. It is the Hessian of the quadrature with `nodes`
    only as far as that is exact.
    """
    slots = len(layout.columns)
    rule = _Rule(problem, layout, extras, state, min(nodes + (nodes + 3) // slots**2, MOST_NODES[slots]))
    totals = rule.sums(slice(None))[0]
    clusters = np.repeat(np.arange(totals.size), np.diff(rule.bounds))
    weights, mean_scores = np.zeros(clusters.size), np.zeros((totals.size, mean.width))
    squares = np.zeros((mean.width, mean.width))
    for node in range(len(rule.points)):
        shares = rule.sums(slice(node, node + 1))[0] / totals
        slopes, bends = np.where(shares[clusters] > 0, rule.jets[1:3], 0)
        scores = mean.grouped_sums(slopes, clusters, totals.size)
        weights -= shares[clusters] * bends
        mean_scores += shares[:, None] * scores
        squares += scores.T * shares @ scores
    return mean.gram(weights) - squares + mean_scores.T @ mean_scores


@kernel
def _sum_nodes(
    problem: Problem,
    extras: Floats,
    state: Modes,
    bounds: Integers,
    centres: Floats,
    roots: Floats,
    points: Floats,
    log_weights: Floats,
    jets: Floats,
    sums: tuple[Floats, Floats, Floats, Floats, Floats],
) -> None:
    totals, pulls, moments, by_row, by_loading = sums
    loadings, slots = state.loadings, centres.shape[0]
    eta, shifts = np.empty(state.eta.size), np.empty(centres.shape)
    for node in range(log_weights.size):
        copy(state.eta, eta)
        for s in range(slots):
            for g in range(totals.size):
                shift = 0.0
                for t in range(s, slots):
                    shift += roots[s, t, g] * points[node, t]
                shifts[s, g] = shift
                for i in range(np.uint64(bounds[g]), np.uint64(bounds[g + 1])):
                    eta[i] += loadings[s, i] * shift
        set_jets(problem, extras, eta, jets)
        for g in range(totals.size):
            start, stop = np.uint64(bounds[g]), np.uint64(bounds[g + 1])
            log_weight = log_weights[node]
            for i in range(start, stop):
                log_weight += jets[0, i] - state.jets[0, i]
            for s in range(slots):
                log_weight -= shifts[s, g] * (centres[s, g] + 0.5 * shifts[s, g])
            if not log_weight > -700:  # Also a node outside the link's range.
                continue
            weight = math.exp(log_weight)
            totals[g] += weight
            for predictor in range(by_row.shape[0]):
                for i in range(start, stop):
                    by_row[predictor, i] -= weight * jets[1 + 3 * predictor, i]
            for s in range(slots):
                effect = centres[s, g] + shifts[s, g]
                pull = -effect
                for i in range(start, stop):
                    pull += loadings[s, i] * jets[1, i]
                    by_loading[s, i] -= weight * effect * jets[1, i]
                pulls[s, g] += weight * pull
                for t in range(slots):
                    moments[t, s, g] += weight * points[node, t] * pull
