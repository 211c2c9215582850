"""Quantile residuals: where each response lies in its distribution, on the normal scale."""

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.families.rows import Tails
from lackfit.targets import Distribution, generator
from lackfit.threads import each, slices

_DRAWS_AT_ONCE = 65_536


def normal_scores(tails: Tails, jitter: Floats) -> Floats:
    """`jitter` is the share of the value's own probability that counts as below it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        below = np.logaddexp(tails.below, tails.at + np.log(jitter))
        above = np.logaddexp(tails.above, tails.at + np.log1p(-jitter))
    return np.where(below < above, 1, -1) * special.ndtri_exp(np.minimum(below, above))


def quantile_residuals(distribution: Distribution, y: Floats, seed: int) -> Floats:
    jitter = generator(seed, "jitter").random(y.size)

    def on_part(part: slice) -> Floats:
        return normal_scores(distribution.take(part).tails(y[part]), jitter[part])

    return np.concatenate(list(each(on_part, slices(y.size, 16_384))))


def simulated_residuals(distribution: Distribution, y: Floats, seed: int, count: int) -> Floats:
    """The response is ranked as one more draw among `count`, with ties broken at random."""
    parts = slices(y.size, min(8_192, 1 + 64 * _DRAWS_AT_ONCE // count))

    def ranks(number: int) -> Floats:
        rng, own = generator(seed, "ranks", number), y[parts[number]]
        batch = max(1, min(count, _DRAWS_AT_ONCE // own.size))
        repeated = distribution.take(np.tile(np.arange(parts[number].start, parts[number].stop), batch))
        below, tied = np.zeros(own.size), np.ones(own.size)
        for done in range(0, count, batch):
            draws = repeated.draw(rng).reshape(batch, -1)[: count - done]
            below += np.count_nonzero(draws < own, axis=0)
            tied += np.count_nonzero(draws == own, axis=0)
        return np.array([below, tied])

    below, tied = np.concatenate(list(each(ranks, range(len(parts)))), axis=1)
    return special.ndtri((below + tied * generator(seed, "jitter").random(y.size)) / (count + 1))
