"""Arranges random effects so that their Hessian is cheap to factor.

A chain of nested grouping factors is eliminated column by column with no fill. Only factors crossed with that
chain are left, in one dense block. Without them, the rows fall into shards that share no random effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.errors import LackfitError, listed

MOST_CROSSED_EFFECTS = 15_000


@dataclass(frozen=True, eq=False)
class Block:
    """One random term. Every one of its levels occurs in `codes`."""

    name: str
    codes: Integers
    levels: int
    effects: Floats  # effects × rows
    correlated: bool


class Layout(NamedTuple):
    """One shard's random effects. A slot is one effect of one term; each row has one column in every slot.

    The Hessian and its factor share one flat array: the sparse columns, each starting with its diagonal entry,
    and then the dense block by rows, of which the upper triangle is used. An uncrossed layout leaves out the entries
    between chains, and so has no dense block. Their pairs meet in one spare cell at the end.
    """

    effects: Floats  # slots × rows
    columns: Integers  # slots × rows
    pairs: Integers  # where each pair of slots s ≤ t meets in the flat array, pairs × rows
    starts: Integers  # where each sparse column starts, and last where the dense block does
    indices: Integers  # the other column of each sparse entry
    targets: Integers  # the sparse entries that elimination updates, in its order
    dense_size: int
    is_uncrossed: bool


class Placement(NamedTuple):
    """Where a block's levels lie in one shard."""

    levels: Integers
    first_column: int
    example_rows: Integers


def nested_chains(blocks: Sequence[Block]) -> list[list[int]]:
    """The blocks' positions in chains of nested factors: the largest chain first, and in each the finest block."""

    def size(position: int) -> int:
        levels = blocks[position].levels
        return levels * sum(len(block.effects) for block in blocks if block.levels == levels)

    chains: list[list[int]] = []
    for position in sorted(range(len(blocks)), key=size, reverse=True):
        homes = (chain for chain in chains if all(_are_nested(blocks[position], blocks[other]) for other in chain))
        if (home := next(homes, None)) is None:
            chains.append([position])
        else:
            home.append(position)
    crossed = [position for chain in chains[1:] for position in chain]
    dense_size = sum(blocks[position].levels * len(blocks[position].effects) for position in crossed)
    if dense_size > MOST_CROSSED_EFFECTS:
        raise LackfitError(
            f"The random effects of {listed(blocks[position].name for position in crossed)} are crossed with those of "
            f"{blocks[chains[0][0]].name}, and number {dense_size:,}; the limit is {MOST_CROSSED_EFFECTS:,}. "
            "If one factor is really nested in the other, write (1 | outer/inner); otherwise pool levels or "
            "drop a term."
        )
    return [sorted(chain, key=lambda position: -blocks[position].levels) for chain in chains]


def _are_nested(one: Block, other: Block) -> bool:
    fine, coarse = (one, other) if one.levels >= other.levels else (other, one)
    return lies_within(fine.codes, fine.levels, coarse.codes)


def lies_within(fine: Integers, fine_levels: int, coarse: Floats) -> bool:
    """Whether `coarse` is the same in all rows of each level of `fine`."""
    parents = np.empty(fine_levels, coarse.dtype)
    parents[fine] = coarse
    return bool(np.array_equal(parents[fine], coarse))


def stable_order(codes: Integers) -> Integers:
    """A stable argsort, through the much quicker plain sort."""
    return np.sort((codes.astype(np.int64) << 32) | np.arange(codes.size)) & 0xFFFFFFFF


def split_rows(blocks: Sequence[Block], chain_length: int, shard_rows: int) -> list[Integers]:
    """The rows of each shard, sorted by the coarsest factor of the chain."""
    top = blocks[chain_length - 1]
    order = stable_order(top.codes)
    count = -(-order.size // shard_rows)
    if chain_length < len(blocks) or count == 1:
        return [order]
    ends = np.cumsum(np.bincount(top.codes))
    cuts = np.unique(ends[np.searchsorted(ends, np.arange(1, count + 1) * order.size // count)])
    return [order[start:stop] for start, stop in pairwise([0, *cuts])]


def lay_out(blocks: Sequence[Block], chain_lengths: Sequence[int], rows: Integers) -> tuple[Layout, list[Placement]]:
    """`blocks` are in chains. Given the first one's length, the others form the dense block; given all, none do."""
    placements, columns, examples, size = [], [], [], 0
    for block in blocks:
        levels, local = _local_levels(block.codes[rows])
        example_rows = np.empty(levels.size, int)
        example_rows[local] = np.arange(rows.size)
        width = len(block.effects)
        placements.append(Placement(levels, size, example_rows))
        columns += [size + effect + width * local for effect in range(width)]
        examples += [example_rows] * width
        size += width * levels.size
    slots = len(columns)
    chain_of_block = [chain for chain, length in enumerate(chain_lengths) for _ in range(length)]
    chain_of_slot = [chain for chain, block in zip(chain_of_block, blocks, strict=False) for _ in block.effects]
    sparse_slots = len(chain_of_slot)
    sparse_size = size if sparse_slots == slots else placements[len(chain_of_block)].first_column
    dense_size = size - sparse_size

    def is_left_out(s: int, t: int) -> bool:
        return t < sparse_slots and chain_of_slot[s] != chain_of_slot[t]

    entries = [
        columns[s][examples[s]] * size + columns[t][examples[s]] if t < sparse_slots else columns[s] * size + columns[t]
        for s in range(sparse_slots)
        for t in range(s, slots)
        if not is_left_out(s, t)
    ]
    keys = np.sort(np.concatenate(entries))
    keys = keys[np.append(True, keys[1:] != keys[:-1])]
    owners, indices = np.divmod(keys, size)
    starts = np.searchsorted(owners, np.arange(sparse_size + 1))

    def meeting(s: int, t: int) -> Integers:
        if is_left_out(s, t):
            return np.full(rows.size, keys.size)
        if t < sparse_slots:
            return starts[columns[s]] + (t - s)
        if s < sparse_slots:
            return np.searchsorted(keys, columns[s] * size + columns[t])
        return keys.size + (columns[s] - sparse_size) * dense_size + columns[t] - sparse_size

    pairs = np.array([meeting(s, t) for s in range(slots) for t in range(s, slots)], np.uint32)
    sources = np.flatnonzero((indices != owners) & (indices < sparse_size))
    lengths = starts[owners[sources] + 1] - sources
    partners = np.arange(lengths.sum()) + np.repeat(sources - (np.cumsum(lengths) - lengths), lengths)
    targets = np.searchsorted(keys, np.repeat(indices[sources], lengths) * size + indices[partners])
    layout = Layout(
        np.concatenate([block.effects.take(rows, axis=1) for block in blocks]),
        np.array(columns, np.uint32),
        pairs,
        starts,
        indices.astype(np.uint32),
        targets.astype(np.uint32),
        int(dense_size),
        len(chain_lengths) > 1,
    )
    return layout, placements


def _local_levels(codes: Integers) -> tuple[Integers, Integers]:
    """`np.unique` with its inverse, without a sort where the codes lie close together."""
    lowest = codes.min()
    if codes.max() - lowest > 8 * codes.size:
        return np.unique(codes, return_inverse=True)
    present = np.bincount(codes - lowest) > 0
    return np.flatnonzero(present) + lowest, (np.cumsum(present) - 1)[codes - lowest]


def pair_row(s: int, t: int, slots: int) -> int:
    """The row of `Layout.pairs` for two slots."""
    s, t = min(s, t), max(s, t)
    return s * slots - s * (s - 1) // 2 + t - s
