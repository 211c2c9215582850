"""From statistics to p-values. A table's first row is the observed response, and the rest are replicates.

Every score treats all rows alike, so that under a right model the observed row's rank is uniform whatever the
statistic's distribution. Scores are roughly standard normal only to share power evenly.
"""

import math
from collections.abc import Mapping

import numpy as np

from lackfit.arrays import Floats

LEVEL = 0.05
SMALLEST_P = 0.001


def normal_scores(table: Floats) -> Floats:
    """Each entry against the rest of its column, by Student's t."""
    count, gaps = len(table), _centred(table)
    share = gaps**2 * count / ((count - 1) * (np.square(gaps).sum(axis=0) + 1e-300))
    return np.sign(gaps) * np.sqrt(-(count - 2.5) * np.log1p(-np.minimum(share, 1 - 1e-12)))


def joint_scores(table: Floats) -> Floats:
    """Each row against the rest, in all columns at once, by Hotelling's T²."""
    count, gaps = len(table), _centred(table)
    directions, sizes, _ = np.linalg.svd(gaps / (np.linalg.norm(gaps, axis=0) + 1e-300), full_matrices=False)
    rank = min(int(np.sum(sizes > 0.03)), count // 3)
    if not rank:
        return np.zeros(count)
    share = np.square(directions[:, :rank]).sum(axis=1) * count / (count - 1)
    chi_square = -(count - 2 - rank / 2) * np.log1p(-np.minimum(share, 1 - 1e-12))
    return (np.cbrt(chi_square / rank) - 1 + 2 / (9 * rank)) / math.sqrt(2 / (9 * rank))


def mostly_upper(scores: Floats) -> Floats:
    """Two-sided, with about four fifths of the level spent on the upper side, where faults are commoner and dearer."""
    return np.maximum(scores, -scores - 0.55)


def _centred(table: Floats) -> Floats:
    gaps = table - table.mean(axis=0)
    return np.where(np.abs(gaps).max(axis=0) > 1e-9 * np.abs(table).max(axis=0), gaps, 0)


def p_values(scores: Mapping[str, Floats]) -> dict[str, tuple[float, float]]:
    """Each test's own p-value, and Westfall and Young's step-down one, which allows for all of them."""
    levelled = {name: _levelled(values) for name, values in scores.items()}
    order = sorted(levelled, key=lambda name: -levelled[name][0])
    found, adjusted = {}, 0.0
    for position, name in enumerate(order):
        own = _p_value(levelled[name][0], levelled[name][1:])
        largest = np.max([levelled[other][1:] for other in order[position:]], axis=0)
        adjusted = max(adjusted, _p_value(levelled[name][0], largest))
        found[name] = own, max(own, adjusted)
    return found


def _levelled(scores: Floats) -> Floats:
    """On one scale for all tests: 0 at the median and 1 at the ninth decile, shrunk a little to the usual spread."""
    median, high = np.quantile(scores, [0.5, 0.9])
    prior = 30 / (30 + len(scores))
    return (scores - median) / ((1 - prior) * (high - median) + prior * 1.05)


def _p_value(observed: float, replicates: Floats) -> float:
    """By rank. Beyond all replicates it falls further along an exponential tail, which is heavier than a normal one."""
    rank = 1 + np.count_nonzero(replicates >= observed - 1e-9)
    p_value = rank / (len(replicates) + 1)
    if rank > 1 or p_value > LEVEL:
        return p_value
    top = np.sort(replicates)[-max(10, len(replicates) // 5) :]
    decay = max(float(np.mean(top[1:] - top[0])), 0.4)
    return max(SMALLEST_P, p_value * math.exp((top[-1] - observed) / decay))
