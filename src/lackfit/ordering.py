"""Rows picked or grouped by the order of their values."""

import numpy as np

from lackfit.arrays import Floats, Integers


def equal_bins(values: Floats, count: int) -> Integers:
    """Up to `count` bins of about equal size, in order, none empty. Values equal up to rounding share a bin."""
    ordered = np.sort(values)
    slack = 1e-9 * (ordered[-1] - ordered[0]) + 1e-14 * max(abs(ordered[0]), abs(ordered[-1]))
    ends = np.flatnonzero(np.diff(ordered) > slack)  # the last position of each distinct value but the highest
    if ends.size >= count:
        wanted = np.arange(1, count) * ordered.size // count - 1
        ends = np.unique(ends[np.minimum(np.searchsorted(ends, wanted), ends.size - 1)])
    return np.searchsorted((ordered[ends] + ordered[ends + 1]) / 2, values)


def greatest(size: Floats, count: int = 3) -> Integers:
    """The positions of the greatest finite values, greatest first."""
    finite = np.flatnonzero(np.isfinite(size))
    if finite.size > count:
        finite = np.sort(finite[np.argpartition(-size[finite], count)[:count]])
    return finite[np.argsort(-size[finite], kind="stable")]
