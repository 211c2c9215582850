"""Where a right model's points lie. Every band is simultaneous: 19 right models in 20 stay wholly inside it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse, special

from lackfit.arrays import Floats, Integers
from lackfit.frames import Factor

MISS = 0.05


def tail_of_each(count: int) -> float:
    """Šidák's chance for one side of one of `count` intervals."""
    return -math.expm1(math.log1p(-MISS) / max(count, 1)) / 2


def order_band(shares: Floats, count: float) -> tuple[Floats, Floats]:
    """Limits for the sorted values of `count` independent normal scores, at ranks given as rank / (count + 1).

    Every rank has the same chance to leave its limits. The polynomial is fitted to simulations of that chance.
    """
    tail = 0.5 / (20 + 9 * math.log(count) + 18 * math.log(count) ** 2)
    below, above = shares * (count + 1), (1 - shares) * (count + 1)
    return special.ndtri(special.betaincinv(below, above, tail)), -special.ndtri(special.betaincinv(above, below, tail))


def total_limits(mean: Floats, variance: Floats, trials: Floats | None, tail: float) -> tuple[Floats, Floats]:
    """Limits for totals that cannot be negative, which are skewed when few events are expected."""
    mean, variance = np.maximum(mean, 1e-12), np.maximum(variance, 1e-12)
    if trials is None:
        unit, events = variance / mean, mean**2 / variance
        return unit * np.ceil(special.pdtrik(tail, events)), unit * special.gammainccinv(events, tail)
    # The binomial with this mean and variance; its upper limit is the lower limit of the failures.
    share = np.clip(mean / trials, 1e-12, 1 - 1e-12)
    size = np.maximum(trials**2 * share * (1 - share) / variance, 1)
    low, high = (np.ceil(special.bdtrik(tail, size, p)).clip(0, size * p) / size for p in (share, 1 - share))
    return trials * low, trials * (1 - high)


def by_cluster_and_bin(values: Floats, factor: Factor, bins: Integers) -> sparse.csr_array:
    return sparse.csr_array((values, (factor.codes, bins)), (len(factor.levels), int(bins.max()) + 1))


def correlations(scores: Floats, bins: Integers, clusters: Sequence[Factor]) -> Iterator[tuple[Factor, float]]:
    """For each grouping, how much more alike two scores of one bin are when they share a cluster; if they are."""
    squares = scores @ scores
    for factor in clusters:
        products, pairs = (np.sum(by_cluster_and_bin(each, factor, bins).data ** 2) for each in (scores, scores**0))
        all_products, all_pairs = (np.sum(np.bincount(bins, each) ** 2) for each in (scores, scores**0))
        between = (all_products - products) / (all_pairs - pairs) if all_pairs > pairs else 0
        if pairs > scores.size and (excess := (products - squares) / (pairs - scores.size) - between) > 0:
            yield factor, float(excess / max(squares / scores.size - between, excess))


def variance_of_sums(sd: Floats, scores: Floats, bins: Integers, clusters: Sequence[Factor]) -> Floats:
    """Of each bin's sum of values with these SDs, which are correlated within clusters as the scores are."""
    own = np.bincount(bins, sd**2)
    shared = (
        correlation * (by_cluster_and_bin(sd, factor, bins).power(2).sum(axis=0) - own)
        for factor, correlation in correlations(scores, bins, clusters)
    )
    return own + sum(shared)


def design_effect(scores: Floats, clusters: Sequence[Factor]) -> float:
    """How many rows hold as much evidence as one independent row would."""
    return float(variance_of_sums(np.ones(scores.size), scores, np.zeros(scores.size, int), clusters)[0] / scores.size)
