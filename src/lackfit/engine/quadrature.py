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
from lackfit.jit import call_address, kernel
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


def integrate(family: int, layout: Layout, data: Floats, extras: Floats, state: Modes, nodes: int) -> Integral:
    slots, rows = layout.columns.shape
    firsts = np.append(0, np.flatnonzero(layout.columns[0, 1:] != layout.columns[0, :-1]) + 1)
    columns = layout.columns[:, firsts]
    places = layout.pairs[:, firsts][[[pair_row(s, t, slots) for t in range(slots)] for s in range(slots)]]
    factors, roots = state.factor[places], np.zeros(places.shape)
    for s in reversed(range(slots)):
        roots[s] = -np.einsum("tg,tug->ug", factors[s, s + 1 :], roots[s + 1 :])
        roots[s, s] = 1 / np.sqrt(factors[s, s])

    totals, pulls, moments = np.zeros(firsts.size), np.zeros(columns.shape), np.zeros(places.shape)
    by_row, by_loading = np.zeros(((len(state.jets) - 1) // 3, rows)), np.zeros((slots, rows))
    bounds = np.append(firsts, rows)
    sums = (totals, pulls, moments, by_row, by_loading)
    grid, centres = _grid(nodes, slots), state.modes[columns].copy()
    interruptibly(
        nodes**slots * rows > 1e7, _sum_nodes, family, data, extras, state, bounds, centres, roots, *grid, sums
    )

    row_totals = np.repeat(totals, np.diff(bounds))
    lower = np.einsum("asg,sbg->abg", moments / totals, roots) * np.tri(slots)[:, :, None]
    middle = lower + lower.transpose(1, 0, 2) + np.eye(slots)[:, :, None] * (1 - lower)
    inverse, pull = np.empty(state.factor.size), np.empty(state.modes.size)
    inverse[places] = np.einsum("sbg,tbg->stg", np.einsum("sag,abg->sbg", roots, middle), roots)
    pull[columns] = pulls / totals
    return Integral(float(np.log(totals).sum()), inverse, pull, by_row / row_totals, by_loading / row_totals)


@kernel
def _sum_nodes(
    family: int,
    data: Floats,
    extras: Floats,
    state: Modes,
    bounds: Integers,
    centres: Floats,
    roots: Floats,
    points: Floats,
    log_weights: Floats,
    sums: tuple[Floats, Floats, Floats, Floats, Floats],
) -> None:
    totals, pulls, moments, by_row, by_loading = sums
    loadings, slots = state.loadings, centres.shape[0]
    eta, jets, shifts = np.empty(state.eta.size), np.empty(state.jets.shape), np.empty(centres.shape)
    for node in range(log_weights.size):
        for i in range(eta.size):
            eta[i] = state.eta[i]
        for s in range(slots):
            for g in range(totals.size):
                shift = 0.0
                for t in range(s, slots):
                    shift += roots[s, t, g] * points[node, t]
                shifts[s, g] = shift
                for i in range(np.uint64(bounds[g]), np.uint64(bounds[g + 1])):
                    eta[i] += loadings[s, i] * shift
        call_address(family, (eta.size, extras.shape[1], data, extras, eta, jets))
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
