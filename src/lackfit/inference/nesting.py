"""Whether one model is a special case of another, judged by what its columns span and not by its formula."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.design import Design
from lackfit.families.kernels import DISPERSION, ZERO_LOGIT
from lackfit.frames import Factor
from lackfit.model.confounding import same_clusters
from lackfit.model.specification import Model

Place = Literal["interior", "boundary"]
_ROUNDING = 1e-7


def nesting(small: Model, large: Model) -> Place | None:
    """Where the small model lies in the large one's parameter space, if it does. Both have the same rows."""
    limit = large.family.dispersion.limit if large.family.dispersion else None
    is_limit = limit is not None and limit[1] == small.family.name
    if not (
        (is_limit or small.family.name == large.family.name)
        and small.likelihood.link.name == large.likelihood.link.name
        and small.likelihood.inflated <= large.likelihood.inflated
        and np.allclose(small.sample.response.size, large.sample.response.size, rtol=1e-12, atol=0)
        and _mean_within(small, large)
        and all(_side_within(small.design, large.design, extra) for extra in (DISPERSION, ZERO_LOGIT))
    ):
        return None
    place = _random_place(small, large)
    return "boundary" if place and (is_limit or small.likelihood.inflated < large.likelihood.inflated) else place


def _mean_within(small: Model, large: Model) -> bool:
    """One arbitrary mixture of columns lies in a span only if they all do, and costs one pass over the rows."""
    inner, outer = small.design, large.design
    mixture = np.random.default_rng(0).uniform(1, 2, inner.basis.width)
    shift = sum(
        sign * design.gather(shard.offset for shard in design.shards) for sign, design in ((1, inner), (-1, outer))
    )

    def is_spanned(column: Floats) -> bool:
        left = column
        for _ in range(2):  # The second pass removes the rounding of the first.
            sums = sum(shard.mean.transposed_times(np.array(left[shard.rows])) for shard in outer.shards)
            coefficients = np.linalg.solve(outer.basis.gram, sums)
            left = left - outer.gather(shard.mean.times(coefficients) for shard in outer.shards)
        return bool(np.linalg.norm(left) <= _ROUNDING * np.linalg.norm(column))

    same_offset = np.abs(shift).max() <= 1e-12 * max(np.abs(shard.offset).max() for shard in outer.shards)
    return is_spanned(inner.gather(shard.mean.times(mixture) for shard in inner.shards)) and bool(
        same_offset or is_spanned(np.asarray(shift))
    )


def _side_within(small: Design, large: Design, extra: int) -> bool:
    """A model without this extra counts as having a constant one, which goes to its limit."""

    def predictor(design: Design) -> tuple[Floats, Floats]:
        if extra not in design.side_bases:
            return np.ones((1, design.size)), np.zeros(design.size)
        return (
            design.gather(shard.sides[extra][0] for shard in design.shards),
            design.gather(np.zeros(shard.mean.height) + shard.sides[extra][1] for shard in design.shards),
        )

    (inner, inner_offset), (outer, outer_offset) = predictor(small), predictor(large)
    return _spans(outer, np.vstack([inner, inner_offset - outer_offset]))


def _random_place(small: Model, large: Model) -> Place | None:
    inner, on_boundary = list(_free_blocks(small)), False
    unplaced = set(range(len(inner)))
    for factor, effects in _free_blocks(large):
        held = [k for k, (own, values) in enumerate(inner) if same_clusters(own, factor) and _spans(effects, values)]
        unplaced -= set(held)
        # A correlation of zero is an ordinary value; a direction without variance is not.
        on_boundary |= not (held and _spans(np.vstack([inner[k][1] for k in held]), effects))
    return None if unplaced else "boundary" if on_boundary else "interior"


def _free_blocks(model: Model) -> Iterator[tuple[Factor, Floats]]:
    """Sets of random effects whose covariance is unconstrained."""
    for term in model.mean.random:
        for effects in [term.values] if term.correlated else term.values[:, None]:
            yield term.factor, effects


def _spans(outer: Floats, inner: Floats) -> bool:
    """Whether each row of `inner` is a mixture of the rows of `outer`."""
    outer = outer / np.maximum(np.linalg.norm(outer, axis=1, keepdims=True), 1e-300)
    left = inner - np.linalg.lstsq(outer.T, inner.T)[0].T @ outer
    return bool(np.all(np.linalg.norm(left, axis=1) <= _ROUNDING * np.linalg.norm(inner, axis=1)))
