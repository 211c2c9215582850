"""One shard's random-effect modes, and the exact gradient of the Laplace approximation at them.

Random effects are b = Λu with standard normal u, so that η = Xβ + Au with loadings A = ZΛ. The objective is
−Σℓ(η) + ½|u|² + ½ log|H| at the modes, where H = I + A′WA and W holds the observed weights −ℓ″.
"""

import math
from typing import NamedTuple

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.engine.cholesky import Lapack, factorize, invert, multiply_rows
from lackfit.engine.layout import Layout
from lackfit.engine.matrix import cross_sums
from lackfit.engine.problem import Problem, copy, extras_of, finish, fixed_predictor, set_jets
from lackfit.engine.system import add_loaded, add_sums, solve_system
from lackfit.families.kernels import Likelihood
from lackfit.jit import inlined, kernel, subroutine

# In squared conditional SDs of the worst mode. What is left is corrected to first order in the value and gradient.
_TOLERANCE = 1e-10
_MOST_PASSES = 300
_FEW_PASSES = 15  # their time, in nanoseconds a row
_STEP_SLACK = 1e-4  # An iterative solve need be no more exact than the Newton step that it is for.
_ALWAYS, WHEN_SLOW, _ONCE = range(3)


class Effects(NamedTuple):
    """What kernels need to know of a shard's random effects."""

    layout: Layout
    storage_size: int
    routines: Lapack
    refactor: int
    first_root: int  # where the free entries of Λ start in the parameter vector
    root_entries: tuple[Integers, Integers]
    is_exponential: bool  # whether the mean is about the exponential of its predictor


class Modes(NamedTuple):
    modes: Floats
    pull: Floats  # the gradient in u that is left
    step: Floats  # H⁻¹ pull
    loadings: Floats
    eta: Floats
    jets: Floats
    factor: Floats


def refactoring(likelihood: Likelihood, factoring_cost: float) -> int:
    """How often the search for the modes factors H."""
    return _ONCE if likelihood.is_linear else WHEN_SLOW if factoring_cost > _FEW_PASSES else _ALWAYS


@inlined
def _newton(
    problem: Problem, effects: Effects, extras: Floats, fixed: Floats, reach: float, has_factor: bool, state: Modes
) -> float:
    """Gives the objective at the modes, or infinity if there are none."""
    routines, layout, refactor = effects.routines, effects.layout, effects.refactor
    modes, pull, step, loadings, eta, jets, factor = state
    accepted = np.empty(modes.size)
    best, last_size, log_determinant, fraction, steps, restarted = math.inf, math.inf, math.nan, 1.0, 0, False
    for _ in range(_MOST_PASSES):
        copy(fixed, eta)
        add_loaded(layout.columns, loadings, modes, eta)
        set_jets(problem, extras, eta, jets)
        value = 0.0
        for i in range(eta.size):
            value -= jets[0, i]
        for j in range(modes.size):
            value += 0.5 * modes[j] * modes[j]
        # After a tiny step, a rise in the value is rounding.
        if not (math.isfinite(value) and (value <= best + 1e-13 * abs(best) or last_size < 1e-4)):
            fraction *= 0.3
            if fraction < 1e-12 or (steps == 0 and restarted):
                break
            restarted = True
            for j in range(modes.size):
                modes[j] = accepted[j] + fraction * step[j] if steps else 0.0
            continue
        best, fraction = value, 1.0
        for j in range(modes.size):
            pull[j] = -modes[j]
        add_sums(layout.columns, loadings, jets[1], pull)
        # Try the last factor if factoring is dear; then the observed weights; then only the positive ones.
        size, exact = math.inf, False
        for attempt in range(0 if has_factor and refactor != _ALWAYS else 1, 3):
            if attempt:
                ceiling = math.inf if attempt == 1 else 0.0
                log_determinant = factorize(routines, layout, loadings, jets[2], ceiling, factor)
                if not math.isfinite(log_determinant):
                    continue
            copy(pull, step)
            solve_system(routines, layout, loadings, jets[2], factor, step, _STEP_SLACK)
            size, exact, has_factor = 0.0, attempt == 1 or refactor == _ONCE, True
            for j in range(modes.size):
                size = max(size, abs(step[j] * pull[j]))
            if attempt or exact or steps == 0 or _TOLERANCE < size < 0.2 * last_size:
                break
        if not math.isfinite(size):
            break
        if steps and exact and (size < _TOLERANCE or 0.5 * last_size < size < 1e-6):
            return value + 0.5 * log_determinant
        last_size, steps = size, steps + 1
        for j in range(modes.size):
            # Under an exponential mean, the right long step is about the logarithm of Newton's.
            length = abs(step[j]) / reach
            accepted[j] = modes[j]
            modes[j] += step[j] * (1 + math.log(length)) / length if length > 1 else step[j]
    return math.inf


@kernel
def approximate(
    problem: Problem,
    effects: Effects,
    x: Floats,
    start: Floats,
    factor: Floats,
    has_factor: bool | np.bool_,
    inverse: Floats,
    gradient: Floats,
) -> tuple[float, float, tuple[Floats, Floats, Floats, Floats, Floats, Floats], Floats]:
    """The value, the constant that is to be taken from it, the fields of `Modes` but the last, and each row's a′H⁻¹a.

    It fills in `factor`. If `gradient` is empty it stops at the modes; otherwise it fills in that and `inverse`.
    """
    layout, rows, count = effects.layout, problem.offset.size, start.size
    extras, fixed = extras_of(problem, x), fixed_predictor(problem, x)
    modes, pull, step, eta = np.empty(count), np.empty(count), np.empty(count), np.empty(rows)
    copy(start, modes)
    loadings, jets = np.empty(layout.effects.shape), np.empty((problem.jet_rows, rows))
    largest = _load(effects, x, loadings)
    state = Modes(modes, pull, step, loadings, eta, jets, factor)
    reach = 1.5 / (largest + 1e-300) if effects.is_exponential else math.inf
    value, constant, forms = _newton(problem, effects, extras, fixed, reach, bool(has_factor), state), 0.0, fixed
    if gradient.size and math.isfinite(value):
        products, by_row = np.empty(loadings.shape), _zeros(problem.jet_rows // 3, rows)
        invert(effects.routines, layout, factor, inverse)
        multiply_rows(layout.pairs, inverse, loadings, products, forms)
        sums = by_row, _zeros(len(loadings), rows), gradient
        correction, constant = differentiate(problem, effects, extras, state, products, forms, 1.0, sums)
        # At the edge of a link's range the modes can stall where the correction is anything but small.
        value = value + correction if abs(correction) < 1 + 1e-3 * count else math.inf
    return value, constant, (modes, pull, step, loadings, eta, jets), forms


@subroutine
def _zeros(height: int, width: int) -> Floats:
    zeros = np.empty((height, width))
    for k in range(height):
        for i in range(width):
            zeros[k, i] = 0.0
    return zeros


@inlined
def _load(effects: Effects, x: Floats, loadings: Floats) -> float:
    """Fill in A = ZΛ; gives Λ's largest entry."""
    (rows, columns), largest = effects.root_entries, 0.0
    for k in range(rows.size):
        s, t, entry = rows[k], columns[k], x[effects.first_root + k]
        largest = max(largest, abs(entry))
        for i in range(loadings.shape[1]):  # By rows, each column of Λ begins on the diagonal.
            loadings[t, i] = entry * effects.layout.effects[s, i] + (loadings[t, i] if s > t else 0.0)
    return largest


@kernel
def differentiate(
    problem: Problem,
    effects: Effects,
    extras: Floats,
    state: Modes,
    products: Floats,
    forms: Floats,
    direct: float,
    sums: tuple[Floats, Floats, Floats],
) -> tuple[float, float]:
    """Gives the correction to the value for the pull that is left, and the constant.

    `sums` are the derivatives in each row's predictors (mean, then extras) and in each row's loadings, which it adds
    to, and the gradient, which it fills in. `products` and `forms` are from `row_products`. `direct` is 1, or 0 to
    leave out the derivatives at fixed modes and Hessian. The modes' own movement takes one adjoint solve.
    """
    (modes, pull, step, loadings, _, jets, factor), (by_row, by_loading, gradient) = state, sums
    layout, columns, rows = effects.layout, effects.layout.columns, forms.size
    tilt, adjoint, moved = np.empty(rows), np.empty(modes.size), np.empty(rows)
    for i in range(rows):
        tilt[i], moved[i] = -0.5 * jets[3, i] * forms[i], 0.0
    for j in range(modes.size):
        adjoint[j] = -pull[j]
    add_sums(columns, loadings, tilt, adjoint)
    solve_system(effects.routines, layout, loadings, jets[2], factor, adjoint, 0.0)
    add_loaded(columns, loadings, adjoint, moved)
    for i in range(rows):
        tilt[i] += jets[2, i] * moved[i] - direct * jets[1, i]
        by_row[0, i] += tilt[i]
    for extra in range(1, by_row.shape[0]):
        k = 1 + 3 * extra
        for i in range(rows):
            by_row[extra, i] += moved[i] * jets[k + 1, i] - 0.5 * forms[i] * jets[k + 2, i] - direct * jets[k, i]
    for s in range(loadings.shape[0]):
        for i in range(rows):
            j = columns[s, i]
            by_loading[s, i] += tilt[i] * modes[j] + jets[1, i] * adjoint[j] - jets[2, i] * products[s, i]
    in_root = cross_sums(layout.effects, by_loading, effects.root_entries[0], effects.root_entries[1])
    copy(in_root, gradient[effects.first_root : effects.first_root + in_root.size])
    correction = 0.0
    for j in range(modes.size):
        correction += pull[j] * (adjoint[j] + 0.5 * step[j])
    return correction, finish(problem, extras, by_row, gradient)
