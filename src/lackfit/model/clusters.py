"""Each cluster's totals, distance from the model, pull on the coefficients, and uncertainty."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from lackfit.arrays import Floats, Integers
from lackfit.engine.cholesky import column_count, selected_inverse, solve
from lackfit.engine.joint import Joint, joint_system
from lackfit.engine.layout import lies_within
from lackfit.engine.mixed import level_covariances
from lackfit.errors import LackfitError
from lackfit.frames import Factor
from lackfit.model.solution import Solution
from lackfit.threads import slices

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

    width = len(joint.fixed_root)
    pulls, absorbed = np.zeros((width, count)), np.zeros((width, count))
    for part, where, outer, whole in _whitened_columns(joint, own_slots):
        for k, outer_column, whole_column in zip(range(part.start, part.stop), outer, whole, strict=True):
            _add_sums(pulls[k], codes[where], outer_column * scores[where])
            _add_sums(absorbed[k], codes[where], whole_column * weights[where])
    pulls -= pulls.mean(axis=1, keepdims=True)
    along_outer, along_whole = np.zeros(design.size), np.zeros(design.size)
    for part, where, outer, whole in _whitened_columns(joint, own_slots):
        along_outer[where] += np.einsum("ki,ki->i", pulls[part][:, codes[where]], outer)
        along_whole[where] += np.einsum("ki,ki->i", pulls[part][:, codes[where]], whole)

    with np.errstate(divide="ignore", invalid="ignore"):
        lengths = np.einsum("kg,kg->g", pulls, pulls)
        # Without the cluster, the others hold only this share of the information in the direction of its pull.
        others = 1 - np.bincount(codes, weights * along_outer * along_whole, count) / (lengths + 1e-300)
        influence = np.where(others > 1e-8, lengths / others**2, np.nan) / (max(width, 1) * solution.pearson_ratio)
        information = np.bincount(codes, weights, count)
        variance = _score_variance(solution, joint, factor, information) - np.einsum("kg,kg->g", absorbed, absorbed)
        variance[variance < 1e-9 * information] = np.nan
        return np.bincount(codes, scores, count) / np.sqrt(variance * solution.pearson_ratio), influence


def conditional_sd(solution: Solution, term: int) -> Floats:
    """Levels × effects: each effect's SD given the data, with the other estimates held fixed, as lme4's condVar."""
    design, root = solution.design, solution.roots[term]
    position = design.block_of_term[term]
    variance = np.empty((design.blocks[position].levels, len(root)))
    for shard, _, factor, _ in joint_system(design, solution.estimate.x, solution.weights).shards:
        covariances = level_covariances(design, shard, selected_inverse(shard.layout, factor))[position]
        variance[shard.placements[position].levels] = np.einsum("es,stg,et->ge", root, covariances, root)
    return np.sqrt(np.maximum(variance, 0))


def _add_sums(out: Floats, codes: Integers, values: Floats) -> None:
    lowest = codes.min()
    sums = np.bincount(codes - lowest, values)
    out[lowest : lowest + sums.size] += sums


def _whitened_columns(joint: Joint, own_slots: Floats) -> Iterator[tuple[slice, Integers, Floats, Floats]]:
    """Fixed columns of unit information, less what effects outside the cluster absorb, and less what all do."""
    for system in joint.shards:
        shard = system.shard
        for part in slices(len(joint.fixed_root), max(1, 1_000_000 // shard.mean.height)):
            outer = shard.mean.times_many(joint.fixed_root[part])
            own = np.zeros(outer.shape)
            if own_slots.size:
                absorbed = joint.fixed_root[part] @ system.absorbed
                for is_own, loading, columns in zip(own_slots, system.loadings, shard.layout.columns, strict=True):
                    (own if is_own else outer)[...] -= loading * absorbed[:, columns]
            yield part, shard.rows, outer, outer + own


def _score_variance(solution: Solution, joint: Joint, factor: Factor, information: Floats) -> Floats:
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
            variance = np.empty(block.levels)
            for system in joint.shards:
                inverse = selected_inverse(system.shard.layout, system.factor)
                covariances = level_covariances(design, system.shard, inverse)[position]
                levels = system.shard.placements[position].levels
                variance[levels] = mixture @ mixture - np.einsum("s,stg,t->g", mixture, covariances, mixture)
            return variance
    return _solved_variance(joint, factor, solution.weights, information)


def _solved_variance(joint: Joint, factor: Factor, weights: Floats, information: Floats) -> Floats:
    """For a grouping that is no random intercept of the model: a solve for each cluster, or NaN if that is too dear."""
    variance = information.copy()
    for shard, loadings, cholesky, _ in joint.shards:
        present, local = np.unique(factor.codes[shard.rows], return_inverse=True)
        size = column_count(shard.layout)
        if present.size * size > _MOST_SOLVED_ENTRIES:
            return np.full(variance.size, np.nan)
        places = (local * size + shard.layout.columns).ravel()
        crossed = np.bincount(places, (loadings * weights[shard.rows]).ravel(), present.size * size).reshape(-1, size)
        variance[present] -= np.einsum("gq,gq->g", crossed, solve(shard.layout, cholesky, crossed))
    return variance
