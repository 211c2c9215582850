"""Quantile residuals: where each response lies in its distribution, on the normal scale."""

import numpy as np
from scipy import special

from lackfit.arrays import Floats
from lackfit.families.rows import Tails
from lackfit.targets import Distribution, by_parts, generator, log_sum
from lackfit.targets.interpolation import ROWS_AT_ONCE


def normal_scores(tails: Tails, jitter: Floats) -> Floats:
    """`jitter` is the share of the value's own probability that counts as below it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        below = log_sum(np.array([tails.below, tails.at + np.log(jitter)]))
        above = log_sum(np.array([tails.above, tails.at + np.log1p(-jitter)]))
    return np.where(below < above, 1, -1) * special.ndtri_exp(np.minimum(below, above))


def quantile_residuals(distribution: Distribution, y: Floats, seed: int) -> Floats:
    jitter = generator(seed, "jitter").random(y.size)

    def on_part(part: slice) -> Floats:
        return normal_scores(distribution.take(part).tails(y[part]), jitter[part])

    return by_parts(on_part, y.size, ROWS_AT_ONCE)


def simulated_residuals(quantiles: Floats, seed: int, count: int) -> Floats:
    """The response's rank as one more draw among `count`, with ties broken at random, from its quantile residual.

    Each draw lies beyond the response with the probability of that residual's tail. So the number that do is binomial,
    and is drawn at once. Counting in the smaller tail keeps far ranks apart.
    """
    count = min(count, np.iinfo(np.int64).max)

    def on_part(part: slice) -> Floats:
        rng, own = generator(seed, "ranks", part.start), quantiles[part]
        beyond = rng.binomial(count, np.nan_to_num(special.ndtr(-np.abs(own))))
        inward = special.ndtri((beyond + (1 - rng.random(own.size))) / (count + 1.0))
        return np.where(np.isnan(own), np.nan, np.where(own < 0, inward, -inward))

    return by_parts(on_part, quantiles.size)
