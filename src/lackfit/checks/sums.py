"""Sums of rows by group, for several replicates at once."""

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.jit import kernel


def group_sums(codes: Integers, count: int, values: Floats) -> Floats:
    """Replicates × groups, from replicates × rows."""
    out = np.zeros((len(values), count))
    _add_by_group(codes, np.require(values, float, ["C", "W"]), out)
    return out


@kernel
def _add_by_group(codes: Integers, values: Floats, out: Floats) -> None:
    for replicate in range(values.shape[0]):
        for i in range(codes.size):
            out[replicate, codes[i]] += values[replicate, i]


def slope_sums(codes: Integers, count: int, column: Floats, scores: Floats, weights: Floats) -> Floats:
    """The `group_sums` of scores × column, weights × column and weights × column², in one pass."""
    out = np.zeros((len(scores), count, 3))
    scores, weights = (np.require(values, float, ["C", "W"]) for values in (scores, weights))
    _add_slope_sums(codes, np.require(column, np.float32, ["C", "W"]), scores, weights, out)
    return out.transpose(2, 0, 1)


@kernel
def _add_slope_sums(codes: Integers, column: Floats, scores: Floats, weights: Floats, out: Floats) -> None:
    for replicate in range(scores.shape[0]):
        for i in range(codes.size):
            code, weighted = codes[i], weights[replicate, i] * column[i]
            out[replicate, code, 0] += scores[replicate, i] * column[i]
            out[replicate, code, 1] += weighted
            out[replicate, code, 2] += weighted * column[i]


def as_codes(codes: Integers) -> Integers:
    """The one type of code that the kernel is compiled for."""
    return np.array(codes, np.uint32)


def row_dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("bi,bi->b", left, right)
