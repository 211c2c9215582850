"""Everything about a model that does not depend on its response, split into shards of rows. Built once."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.engine.basis import Basis, Term, condition
from lackfit.engine.extras import NO_EXTRAS, Sides, extras_at, sides_of
from lackfit.engine.layout import Block, Layout, Placement, lay_out, nested_chains, split_rows
from lackfit.engine.matrix import Matrix, blocks_of_one_array
from lackfit.engine.quadrature import MOST_EFFECTS
from lackfit.families.kernels import Likelihood
from lackfit.threads import cores_for, each, slices

_SHARD_ROWS = 16_384
_LARGE_CROSSED_BLOCK, _DEAR_FACTORING = 300, 100


class Predictor(NamedTuple):
    terms: Sequence[Term]
    offset: Floats | None


@dataclass(frozen=True, eq=False)
class Shard:
    rows: Any  # a slice, or positions
    mean: Matrix
    offset: Floats
    sides: dict[int, tuple[Floats, Floats | float]]  # dense columns and offset, for each extra that has a formula
    side_arrays: Sides
    layout: Layout
    placements: list[Placement]


class Design:
    """The parameter vector is: mean coefficients, free entries of Λ, then each extra's coefficients.

    All are internal: `basis`, `side_bases` and `whitening` lead back to the user's columns.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        mean: Predictor,
        sides: Mapping[int, Predictor],
        blocks: Sequence[Block],
        active: Floats,
    ) -> None:
        self.likelihood, self.size = likelihood, active.size
        self._chains = nested_chains(blocks)
        self.block_order = [position for chain in self._chains for position in chain]
        self.chain_length = len(self._chains[0]) if blocks else 0
        self.whitening = [_whitening(blocks[position]) for position in self.block_order]
        self.blocks = [
            replace(blocks[position], effects=np.einsum("st,si->ti", transform, blocks[position].effects))
            for position, transform in zip(self.block_order, self.whitening, strict=True)
        ]
        width = sum(term.cells * max(1, len(term.values)) for term in mean.terms)
        shard_rows = max(_SHARD_ROWS, width**2 // 2)
        pieces: Sequence[Any] = (
            split_rows(self.blocks, self.chain_length, shard_rows) if blocks else slices(self.size, 2 * shard_rows)
        )
        with cores_for(len(pieces), width):
            matrices, self.basis = condition(mean.terms, pieces, active)
        conditioned = {extra: condition(side.terms, pieces, active, coded=False) for extra, side in sides.items()}
        self.side_bases: dict[int, Basis] = {extra: basis for extra, (_, basis) in conditioned.items()}

        def shard(number: int) -> Shard:
            rows, matrix = pieces[number], matrices[number]
            offset = np.zeros(matrix.height) if mean.offset is None else np.array(mean.offset[rows])
            own_sides = {
                extra: (conditioned[extra][0][number].dense, 0.0 if side.offset is None else side.offset[rows])
                for extra, side in sides.items()
            }
            arrangement: Any = lay_out(self.blocks, [self.chain_length], rows) if blocks else (None, [])
            return Shard(rows, matrix, offset, own_sides, sides_of(likelihood.extras, own_sides), *arrangement)

        self.shards = list(each(shard, range(len(pieces))))
        self._is_whole = len(pieces) == 1 and not blocks  # one shard, in the rows' own order
        self.crossed_size = self.shards[0].layout.dense_size if blocks else 0
        self.slots = _spans(len(block.effects) for block in self.blocks)
        self.slot_count = self.slots[-1].stop if blocks else 0
        free = np.eye(self.slot_count, dtype=bool)
        for block, span in zip(self.blocks, self.slots, strict=True):
            free[span, span] |= np.tri(len(block.effects), dtype=bool) & block.correlated
        self.root_entries = np.divmod(np.flatnonzero(free), max(1, self.slot_count))
        self._root_places = np.flatnonzero(free)
        extra_widths = [self.side_bases[extra].width if extra in sides else 1 for extra in likelihood.extras]
        self.mean_span, self.root_span, *spans = _spans([self.basis.width, self.root_entries[0].size, *extra_widths])
        self.extra_spans = dict(zip(likelihood.extras, spans, strict=True))
        self.parameter_count = self.root_span.stop + sum(extra_widths)

    @cached_property
    def allows_quadrature(self) -> bool:
        one_factor = self.chain_length == len(self.blocks) and len({block.levels for block in self.blocks}) == 1
        return one_factor and self.slot_count <= MOST_EFFECTS

    @cached_property
    def block_of_term(self) -> list[int]:
        """For each random term in the order given, its position in `blocks`."""
        return [self.block_order.index(term) for term in range(len(self.blocks))]

    @cached_property
    def root_diagonal(self) -> Integers:
        """The positions of Λ's diagonal in the parameter vector."""
        return self.root_span.start + np.flatnonzero(self.root_entries[0] == self.root_entries[1])

    @cached_property
    def step_limits(self) -> Floats:
        """How far a search may move each parameter from zero, and by how many times its size beyond that."""
        limits = np.repeat([[2.0], [0.0]], self.parameter_count, axis=1)
        limits[:, self.mean_span] = [[math.inf if self.likelihood.link.scale == "identity" else 6.0], [1.0]]
        limits[1, self.root_span] = 0.7
        return limits

    @property
    def factoring_cost(self) -> float:
        """About the nanoseconds a row that crossed factors add to factoring H."""
        if not self.blocks or not (layout := self.shards[0].layout).dense_size:
            return 0.0
        return (layout.dense_size**3 / 50 + layout.indices.size**2 / (2 * layout.starts.size)) / self.size

    @property
    def is_worth_uncrossing(self) -> bool:
        """Otherwise conjugate gradients cost more than they save, or there is little time to save."""
        return self.crossed_size >= _LARGE_CROSSED_BLOCK and self.factoring_cost >= _DEAR_FACTORING

    @cached_property
    def uncrossed(self) -> "Design":
        """The same, but log|H| leaves out the entries between crossed factors. The modes stay exact."""
        design, (shard,) = copy.copy(self), self.shards
        layout, _ = lay_out(self.blocks, [len(chain) for chain in self._chains], shard.rows)
        design.shards = [replace(shard, layout=layout)]
        return design

    def cores(self) -> AbstractContextManager[None]:
        """Around any linear algebra on this design."""
        return cores_for(len(self.shards), max(self.parameter_count, self.crossed_size))

    def root(self, x: Floats) -> Floats:
        root = np.zeros((self.slot_count, self.slot_count))
        root.put(self._root_places, x[self.root_span])
        return root

    def effect_size(self, x: Floats, slots: slice) -> float:
        """The SD that a block's effects add to the predictor of a typical row."""
        return math.hypot(*self.root(x)[slots, slots].flat)

    def extras(self, x: Floats, shard: Shard, nudged: int = -1, nudge: float = 0.0) -> Floats:
        """Dispersion, power and zero logit, as kernels read them. One extra's predictor may be nudged."""
        return extras_at(shard.side_arrays, x, nudged, nudge)

    def all_extras(self, x: Floats) -> Floats:
        if not self.extra_spans:
            return NO_EXTRAS
        if not self.side_bases:
            return self.extras(x, self.shards[0])
        return self.gather([self.extras(x, shard) for shard in self.shards])

    def fixed_predictor(self, x: Floats) -> Floats:
        return self.gather(each(lambda shard: shard.mean.times(x[self.mean_span], shard.offset), self.shards))

    def split(self, values: Floats) -> list[Floats]:
        """Each shard's part of an array with a column a row."""
        if len(self.shards) == 1:
            return [values if self._is_whole else values.take(self.shards[0].rows, axis=1)]
        parts = blocks_of_one_array(len(values), [shard.mean.height for shard in self.shards])

        def fill(number: int) -> Floats:
            rows, part = self.shards[number].rows, parts[number]
            part[:] = values[:, rows] if isinstance(rows, slice) else values.take(rows, axis=1)
            return part

        return list(each(fill, range(len(parts))))

    def gather(self, parts: Iterable[Floats]) -> Floats:
        """The inverse of `split`. It may give back its one part."""
        if self._is_whole:
            return next(iter(parts))
        whole = np.empty(0)
        for part, shard in zip(parts, self.shards, strict=True):
            if not whole.size:
                whole = np.empty((*part.shape[:-1], self.size))
            whole[..., shard.rows] = part
        return whole

    def block_effects(self, modes: Sequence[Floats]) -> list[Floats]:
        """Each block's levels × effects, from each shard's vector of random effects."""
        tables = [np.zeros((block.levels, len(block.effects))) for block in self.blocks]
        for shard, vector in zip(self.shards, modes, strict=True):
            for table, (levels, first, _) in zip(tables, shard.placements, strict=True):
                table[levels] = vector[first : first + levels.size * table.shape[1]].reshape(levels.size, -1)
        return tables

    def shard_effects(self, tables: Sequence[Floats]) -> list[Floats]:
        """The inverse of `block_effects`."""
        return [
            np.concatenate([table[own.levels].ravel() for table, own in zip(tables, shard.placements, strict=True)])
            for shard in self.shards
        ]


def _spans(widths: Iterable[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise([0, *accumulate(widths)])]


def _whitening(block: Block) -> Floats:
    """T such that T′z has unit mean square, and is uncorrelated too where the covariance is free to absorb that."""
    effects = block.effects
    sizes = np.abs(effects).max(axis=1)
    sizes[sizes == 0] = 1
    scaled = effects / sizes[:, None]
    if block.correlated and 1 < len(effects) <= effects.shape[1]:
        triangle = np.linalg.qr(scaled.T, mode="r") / np.sqrt(effects.shape[1])
        if np.abs(np.diag(triangle)).min() > 1e-11:
            return np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None]) / sizes[:, None]
    squares = np.einsum("si,si->s", scaled, scaled) / effects.shape[1]
    return np.diag(1 / (sizes * np.sqrt(np.where(squares > 0, squares, 1))))
