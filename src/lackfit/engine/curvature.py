"""The exact Hessian of the Laplace approximation in the fixed effects, without a new search for any mode.

When the fixed part of the predictor moves by x, the modes make up for some of it, and η moves by η̇ = Px, where
P = I − AH⁻¹A′W. With h = a′H⁻¹a for each row, the Hessian times x is X′(Wη̇ + P′v). The first term is the
penalized fit's. The second is that of ½ log|H|: v = (mℓ‴ − ½hℓ⁗)η̇ − ½ℓ‴ḣ, and m = AH⁻¹A′(−½ℓ‴h).
"""

import math

import numpy as np

from lackfit.arrays import Floats
from lackfit.engine.cholesky import factorize, invert, multiply_rows, solve_in_place, storage_size, takes_long
from lackfit.engine.design import Shard
from lackfit.engine.laplace import Effects, Modes
from lackfit.engine.layout import Layout
from lackfit.engine.problem import Problem, copy, extras_of, set_jets
from lackfit.engine.system import add_loaded, add_sums
from lackfit.jit import inlined, kernel, subroutine
from lackfit.threads import interruptibly

_NUDGE = 1e-5  # ℓ⁗ and ḣ are found by differences


def fixed_curvature(
    problem: Problem, effects: Effects, shard: Shard, x: Floats, state: Modes, forms: Floats, directions: Floats
) -> Floats:
    """The shard's part of the Hessian times each row of `directions`, which are about a standard error long.

    Finding ḣ takes a factorization for each. It is done in the shard's layout, which may be the uncrossed one.
    """
    mean, moving = shard.mean, (shard.layout, storage_size(shard.layout))
    products, at_once = np.empty(directions.shape), max(4, 400_000 // forms.size)
    for first in range(0, len(directions), at_once):
        part = slice(first, first + at_once)
        moves = mean.times_many(directions[part])
        is_long = takes_long(effects.layout) or moves.size > 1e7
        interruptibly(is_long, _bend, problem, effects, x, state, forms, moves, *moving)
        products[part] = mean.transposed_times_many(moves)
    return products


@subroutine
def _absorb(effects: Effects, state: Modes, by_row: Floats, out: Floats) -> None:
    """Fill in AH⁻¹A′ times a vector. `out` may be that vector."""
    columns, solved = effects.layout.columns, np.empty(state.modes.size)
    for j in range(solved.size):
        solved[j] = 0.0
    add_sums(columns, state.loadings, by_row, solved)
    solve_in_place(effects.routines, effects.layout, state.factor, solved)
    for i in range(out.size):
        out[i] = 0.0
    add_loaded(columns, state.loadings, solved, out)


@inlined
def _set_forms(
    effects: Effects, layout: Layout, loadings: Floats, bends: Floats, space: tuple[Floats, Floats, Floats], h: Floats
) -> bool:
    """Fill in h for other row weights. Gives whether H is positive there."""
    factor, inverse, products = space
    is_positive = math.isfinite(factorize(effects.routines, layout, loadings, bends, math.inf, factor))
    invert(effects.routines, layout, factor, inverse)
    multiply_rows(layout.pairs, inverse, loadings, products, h)
    return is_positive


@kernel
def _bend(
    problem: Problem, effects: Effects, x: Floats, state: Modes, forms: Floats, moves: Floats, layout: Layout, size: int
) -> None:
    """Turn each row x of `moves` into Wη̇ + P′v, or into NaN if the differences cannot be taken."""
    jets, rows = state.jets, forms.size
    work, weights, nudged = np.empty(rows), np.empty(rows), np.empty(jets.shape)
    for i in range(rows):
        work[i] = state.eta[i] + _NUDGE * (1.0 if effects.is_exponential else abs(state.eta[i]) + 1e-100)
        weights[i] = -0.5 * jets[3, i] * forms[i]
    set_jets(problem, extras_of(problem, x), work, nudged)
    _absorb(effects, state, weights, weights)
    for i in range(rows):
        fourth = (nudged[3, i] - jets[3, i]) / (work[i] - state.eta[i])
        weights[i] = weights[i] * jets[3, i] - 0.5 * forms[i] * fourth
    unmoved_forms, moved_forms = np.empty(rows), np.empty(rows)
    space = np.empty(size), np.empty(size), np.empty(state.loadings.shape)
    copy(forms, unmoved_forms)
    if layout.is_uncrossed and not _set_forms(effects, layout, state.loadings, jets[2], space, unmoved_forms):
        unmoved_forms[0] = math.nan
    for k in range(moves.shape[0]):
        for i in range(rows):
            work[i] = jets[2, i] * moves[k, i]
        _absorb(effects, state, work, work)
        for i in range(rows):
            moves[k, i] += work[i]
            work[i] = jets[2, i] + _NUDGE * jets[3, i] * moves[k, i]
        if not _set_forms(effects, layout, state.loadings, work, space, moved_forms):
            moves[k, 0] = math.nan
        for i in range(rows):
            work[i] = weights[i] * moves[k, i] - 0.5 / _NUDGE * jets[3, i] * (moved_forms[i] - unmoved_forms[i])
            moves[k, i] = work[i] - jets[2, i] * moves[k, i]
        _absorb(effects, state, work, work)
        for i in range(rows):
            moves[k, i] += jets[2, i] * work[i]
