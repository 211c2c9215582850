"""Random effects on the rows: their spread, fresh draws of them, and one draw given the data."""

from collections.abc import Sequence

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.cholesky import factor_with, solve
from lackfit.engine.design import Design
from lackfit.engine.estimate import Estimate
from lackfit.families.rows import Rows
from lackfit.targets import generator
from lackfit.targets.marginal import out_of_range
from lackfit.threads import each

_SWEEPS = 12
_PROPOSAL_DF = 4


def block_loadings(design: Design, x: Floats) -> list[Floats]:
    """For each block, what multiplies a level's standard normal effects in each row."""
    root = design.root(x)
    return [root[span, span].T @ block.effects for block, span in zip(design.blocks, design.slots, strict=True)]


def effect_sd(design: Design, x: Floats) -> Floats:
    return np.sqrt(sum(np.einsum("si,si->i", loadings, loadings) for loadings in block_loadings(design, x)))


def add_effects(design: Design, loadings: Sequence[Floats], tables: Sequence[Floats], fixed: Floats) -> Floats:
    """`tables` hold standard normal effects, levels × effects for each block."""
    eta = fixed.copy()
    for block, block_loading, table in zip(design.blocks, loadings, tables, strict=True):
        for loading, effects in zip(block_loading, table.T, strict=True):
            eta += loading * effects[block.codes]
    return eta


def with_fresh_effects(
    design: Design, loadings: Sequence[Floats], fixed: Rows, rng: np.random.Generator
) -> tuple[Rows, list[Floats]]:
    """The rows, and the effects that were drawn. A cluster whose effect leaves the link's range is drawn again."""
    tables = [rng.standard_normal((block.levels, len(block.effects))) for block in design.blocks]
    for _ in range(1_000):
        rows = fixed.at(add_effects(design, loadings, tables, fixed.eta))
        if not fixed.likelihood.is_bounded or rows.in_range.all():
            return rows, tables
        for block, table in zip(design.blocks, tables, strict=True):
            levels = np.unique(block.codes[~rows.in_range])
            table[levels] = rng.standard_normal((levels.size, table.shape[1]))
    raise out_of_range(fixed)


def sample_effects(design: Design, estimate: Estimate, data: Floats, seed: int) -> list[Floats]:
    """One joint draw given the data: from the normal approximation, then corrected by Metropolis steps."""
    root, likelihood = design.root(estimate.x), design.likelihood

    @np.errstate(all="ignore")
    def on_shard(number: int) -> Floats:
        rng, shard, modes = generator(seed, "effects", number), design.shards[number], estimate.modes[number]
        own, extras = np.ascontiguousarray(data[:, shard.rows]), design.extras(estimate.x, shard)
        columns, loadings = shard.layout.columns.astype(np.intp), root.T @ shard.layout.effects
        centre = np.array(estimate.eta[shard.rows])
        weights = np.maximum(-likelihood.jets(own, extras, centre)[2], 0)

        def sums(slot: int, by_row: Floats) -> Floats:
            return np.bincount(columns[slot], by_row, modes.size)

        slots, noise = range(len(columns)), np.sqrt(weights) * rng.standard_normal(weights.size)
        right = rng.standard_normal(modes.size) + sum(sums(slot, loadings[slot] * noise) for slot in slots)
        away = solve(shard.layout, factor_with(shard.layout, loadings, weights), right[None])[0]
        if likelihood.is_linear:
            return modes + away
        shift = np.einsum("si,si->i", loadings, away[columns])
        while not np.isfinite((density := likelihood.jets(own, extras, centre + shift)[0]).sum()):
            away, shift = away / 2, shift / 2
        precisions = [1 + sums(slot, weights * loadings[slot] ** 2) for slot in slots]
        members = [np.bincount(columns[slot], minlength=modes.size) > 0 for slot in slots]
        for slot in [*slots] * _SWEEPS:
            # The levels of one slot share no row, so all move at once, each by a heavy-tailed version of its
            # conditional law under the normal approximation.
            width = 1 / np.sqrt(precisions[slot])
            standing = (sums(slot, weights * loadings[slot] * shift) + away) * width
            proposed = rng.standard_t(_PROPOSAL_DF, modes.size)
            move = members[slot] * (proposed - standing) * width
            row_move = loadings[slot] * move[columns[slot]]
            trial = likelihood.jets(own, extras, centre + shift + row_move)[0]
            gain = sums(slot, trial - density) - move * (modes + away + move / 2)
            gain += (_PROPOSAL_DF + 1) / 2 * np.log((_PROPOSAL_DF + proposed**2) / (_PROPOSAL_DF + standing**2))
            accepted = gain > -rng.standard_exponential(modes.size)
            by_row = accepted[columns[slot]]
            away, shift, density = away + move * accepted, shift + row_move * by_row, np.where(by_row, trial, density)
        return modes + away

    return design.block_effects(list(each(on_shard, range(len(design.shards)))))
