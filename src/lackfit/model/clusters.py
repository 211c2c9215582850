"""Each cluster's totals, distance from the model, pull on the coefficients, and uncertainty."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from lackfit.arrays import Booleans, Floats, Integers
from lackfit.engine.cholesky import column_count, selected_inverse, solve
from lackfit.engine.design import Design
from lackfit.engine.joint import Joint, ShardSystem, joint_system, own_products
from lackfit.engine.layout import lies_within
from lackfit.engine.matrix import cross_sums
from lackfit.engine.mixed import level_covariances
from lackfit.errors import LackfitError
from lackfit.frames import Factor, compact
from lackfit.model.solution import Solution
from lackfit.threads import each

_MOST_SOLVED_ENTRIES = 50_000_000


def cluster_table(solution: Solution, factor: Factor, name: str) -> pd.DataFrame:
    response, codes, count = solution.model.sample.response, factor.codes, len(factor.levels)

    def totals(values: Floats) -> Floats:
        return np.bincount(codes, response.weight * values, count)

    table = {"size": np.bincount(codes, response.active, count).astype(int)}
    if solution.model.family.has_trials:
        table["trials"] = totals(response.size)
    table |= {"observed": totals(response.y), "expected": totals(solution.conditional.mean)}
    if solution.design.blocks:
        with suppress(LackfitError):  # An inverse link may have no marginal mean.
            table["expected_marginal"] = totals(solution.marginal.mean)
    table["standardized"], table["influence"] = cluster_departures(solution, factor)
    return pd.DataFrame(table, pd.Index(factor.levels, name=name, tupleize_cols=False))


def cluster_departures(solution: Solution, factor: Factor) -> tuple[Floats, Floats]:
    """Each cluster's summed score over its SD under the model; and its Cook's distance, by one Newton step."""
    design, rows, response = solution.design, solution.conditional, solution.model.sample.response
    codes, count, weights = factor.codes, len(factor.levels), solution.weights
    scores = response.weight * rows.gain * (response.y - rows.mean)
    x = solution.estimate.x.copy()
    # A variance of exactly zero would hide what the cluster's rows say.
    x[design.root_diagonal] += 1e-3 * solution.estimate.units * solution.estimate.vanished
    joint = joint_system(design, x, weights)
    inside = [lies_within(block.codes, block.levels, codes) for block in design.blocks]
    own_slots = np.repeat(inside, [len(block.effects) for block in design.blocks]).astype(bool)

    def per_cluster(of_shard: Callable[[_Clustered], Floats], *shape: int) -> Floats:
        total = np.zeros((count, *shape))
        for shard, part in zip(shards, each(of_shard, shards), strict=True):
            total[shard.clusters] += part
        return total

    shards, root = list(each(lambda system: _Clustered(system, codes, count), joint.shards)), joint.fixed_root
    width, every_slot = len(root), np.ones_like(own_slots)
    # In units of information: what estimating the coefficients takes from the summed score, and the score for them.
    absorbed = _squared_lengths(per_cluster(lambda shard: shard.column_sums(weights, every_slot), width) @ root.T)
    pulls = per_cluster(lambda shard: shard.column_sums(scores, ~own_slots), width) @ root.T
    used = np.bincount(codes, response.active, count) > 0
    pulls[used] -= pulls[used].mean(axis=0)
    held = per_cluster(lambda shard: shard.information_along(pulls[shard.clusters] @ root, weights, own_slots))

    with np.errstate(divide="ignore", invalid="ignore"):
        lengths = _squared_lengths(pulls)
        # Without the cluster, the others hold only this share of the information in the direction of its pull.
        others = 1 - held / (lengths + 1e-300)
        influence = np.where(others > 1e-8, lengths / others**2, np.nan) / (max(width, 1) * solution.pearson_ratio)
        information = np.bincount(codes, weights, count)
        variance = _score_variance(solution, joint, shards, factor, information) - absorbed
        variance[variance < 1e-9 * information] = np.nan
        return np.bincount(codes, scores, count) / np.sqrt(variance * solution.pearson_ratio), influence


def conditional_sd(solution: Solution, term: int) -> Floats:
    """Levels × effects: each effect's SD given the data, with the other estimates held fixed, as lme4's condVar."""
    design, root = solution.design, solution.roots[term]
    joint = joint_system(design, solution.estimate.x, solution.weights)
    return np.sqrt(np.maximum(_mixture_variances(design, joint, design.block_of_term[term], root), 0))


def _mixture_variances(design: Design, joint: Joint, position: int, mixtures: Floats) -> Floats:
    """Levels × mixtures: the variance, given the data, of each weighted sum of a block's standard normal effects."""
    variance = np.empty((design.blocks[position].levels, len(mixtures)))
    for shard, _, factor, _ in joint.shards:
        covariances = level_covariances(design, shard, selected_inverse(shard.layout, factor))[position]
        variance[shard.placements[position].levels] = np.einsum("es,stg,et->ge", mixtures, covariances, mixtures)
    return variance


def _squared_lengths(vectors: Floats) -> Floats:
    return np.einsum("gk,gk->g", vectors, vectors)


class _Clustered:
    """A shard's rows by cluster. Sums come before columns are combined, so a row costs only its own entries."""

    def __init__(self, system: ShardSystem, codes: Integers, count: int) -> None:
        self.system, self.shard = system, system.shard
        local, self.clusters = compact(codes[self.shard.rows], count)
        self.local = local.astype(np.intp)

    def effect_sums(self, values: Floats, slots: Booleans) -> Any:
        """Each cluster's weighted sum of the random columns in some slots, as a sparse matrix."""
        from scipy import sparse

        layout = self.shard.layout
        entries = self.system.loadings[slots] * values[self.shard.rows]
        places = np.tile(self.local, len(entries)), layout.columns[slots].ravel()
        return sparse.csr_array((entries.ravel(), places), (self.clusters.size, column_count(layout)))

    def column_sums(self, values: Floats, slots: Booleans) -> Floats:
        """Each cluster's weighted sum of the fixed columns, less what the effects in some slots absorb."""
        sums = self.shard.mean.grouped_sums(values[self.shard.rows], self.local.astype(np.uint32), self.clusters.size)
        if slots.any():
            sums -= self.effect_sums(values, slots) @ self.system.absorbed.T
        return sums

    def information_along(self, directions: Floats, weights: Floats, own_slots: Booleans) -> Floats:
        """What each cluster's rows know of the coefficients in a direction of its own."""
        absorbed = np.ascontiguousarray(self.system.absorbed.T)
        outer = own_products(self.shard.mean, directions, self.local)
        own = np.zeros(outer.size)
        for slot, is_own in enumerate(own_slots):
            columns = self.shard.layout.columns[slot].astype(np.intp)
            shift = self.system.loadings[slot] * cross_sums(directions, absorbed, self.local, columns)
            (own if is_own else outer)[:] -= shift
        return np.bincount(self.local, weights[self.shard.rows] * outer * (outer + own))


def _score_variance(
    solution: Solution, joint: Joint, shards: list[_Clustered], factor: Factor, information: Floats
) -> Floats:
    """1′V⁻¹1 for each cluster's rows, where V is the linearized covariance of the working responses."""
    design = solution.design
    if not design.blocks:
        return information
    for position, (block, span) in enumerate(zip(design.blocks, design.slots, strict=True)):
        term = solution.model.mean.random[design.block_order[position]]
        if (
            "Intercept" in term.names
            and block.levels == len(factor.levels)
            and np.array_equal(block.codes, factor.codes)
        ):
            # The cluster's indicator is one of the random columns, so the effects' conditional covariance tells it.
            loading = design.whitening[position] @ joint.root[span, span]
            mixture = np.linalg.inv(loading)[:, term.names.index("Intercept")]
            return mixture @ mixture - _mixture_variances(design, joint, position, mixture[None])[:, 0]
    return _solved_variance(shards, solution.weights, information)


def _solved_variance(shards: list[_Clustered], weights: Floats, information: Floats) -> Floats:
    """For a grouping that is no random intercept of the model: a solve for each cluster, or NaN if that is too dear."""
    variance = information.copy()
    for clustered in shards:
        shard, loadings, cholesky, _ = clustered.system
        if clustered.clusters.size * column_count(shard.layout) > _MOST_SOLVED_ENTRIES:
            return np.full(variance.size, np.nan)
        crossed = clustered.effect_sums(weights, np.ones(len(loadings), bool)).toarray()
        variance[clustered.clusters] -= np.einsum("gq,gq->g", crossed, solve(shard.layout, cholesky, crossed))
    return variance
