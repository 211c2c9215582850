"""One shard's random-effect modes, and the exact gradient of the Laplace approximation at them.

Random effects are b = Λu with standard normal u, so that η = Xβ + Au with loadings A = ZΛ. The objective is
−Σℓ(η) + ½|u|² + ½ log|H| at the modes, where H = I + A′WA and W holds the observed weights −ℓ″.
"""

import math
from typing import NamedTuple

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.engine.cholesky import Lapack, factorize, lapack, solve_in_place, storage_size, takes_long
from lackfit.engine.layout import Layout
from lackfit.families.kernels import Likelihood
from lackfit.jit import call_address, kernel, subroutine
from lackfit.threads import interruptibly

# In squared conditional SDs of the worst mode. What is left is corrected to first order in the value and gradient.
_TOLERANCE = 1e-10
_MOST_PASSES = 300
_ALWAYS, _WHEN_SLOW, _ONCE = range(3)


class Modes(NamedTuple):
    modes: Floats
    pull: Floats  # the gradient in u that is left
    step: Floats  # H⁻¹ pull
    loadings: Floats
    eta: Floats
    jets: Floats
    factor: Floats


@subroutine
def _add_product(columns: Integers, loadings: Floats, vector: Floats, out: Floats) -> None:
    for s in range(loadings.shape[0]):
        for i in range(out.size):
            out[i] += loadings[s, i] * vector[columns[s, i]]


@subroutine
def _add_sums(columns: Integers, loadings: Floats, by_row: Floats, out: Floats) -> None:
    for s in range(loadings.shape[0]):
        for i in range(by_row.size):
            out[columns[s, i]] += loadings[s, i] * by_row[i]


@kernel
def _newton(
    family: int,
    routines: Lapack,
    layout: Layout,
    data: Floats,
    extras: Floats,
    fixed: Floats,
    reach: float,
    refactor: int,
    has_factor: bool,
    state: Modes,
) -> tuple[float, float]:
    modes, pull, step, loadings, eta, jets, factor = state
    accepted = np.empty(modes.size)
    best, last_size, log_determinant, fraction, steps, restarted = math.inf, math.inf, math.nan, 1.0, 0, False
    for _ in range(_MOST_PASSES):
        for i in range(eta.size):
            eta[i] = fixed[i]
        _add_product(layout.columns, loadings, modes, eta)
        call_address(family, (eta.size, extras.shape[1], data, extras, eta, jets))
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
        _add_sums(layout.columns, loadings, jets[1], pull)
        # Try the last factor if factoring is dear; then the observed weights; then only the positive ones.
        size, exact = math.inf, False
        for attempt in range(0 if has_factor and refactor != _ALWAYS else 1, 3):
            if attempt:
                ceiling = math.inf if attempt == 1 else 0.0
                log_determinant = factorize(routines, layout, loadings, jets[2], ceiling, factor)
                if not math.isfinite(log_determinant):
                    continue
            for j in range(modes.size):
                step[j] = pull[j]
            solve_in_place(routines, layout, factor, step)
            size, exact, has_factor = 0.0, attempt == 1 or refactor == _ONCE, True
            for j in range(modes.size):
                size = max(size, abs(step[j] * pull[j]))
            if attempt or exact or steps == 0 or _TOLERANCE < size < 0.2 * last_size:
                break
        if not math.isfinite(size):
            break
        if steps and exact and (size < _TOLERANCE or 0.5 * last_size < size < 1e-6):
            return value, log_determinant
        last_size, steps = size, steps + 1
        for j in range(modes.size):
            # Under an exponential mean, the right long step is about the logarithm of Newton's.
            length = abs(step[j]) / reach
            accepted[j] = modes[j]
            modes[j] += step[j] * (1 + math.log(length)) / length if length > 1 else step[j]
    return math.inf, math.nan


def find_modes(
    likelihood: Likelihood,
    layout: Layout,
    data: Floats,
    extras: Floats,
    fixed: Floats,
    root: Floats,
    start: Floats,
    last_factor: Floats | None,
) -> tuple[float, float, Modes]:
    """The penalized negative log density at the modes (infinite if there are none), log|H|, and the state there.

    `last_factor` is overwritten.
    """
    count, rows = start.size, fixed.size
    factor = np.empty(storage_size(layout)) if last_factor is None else last_factor
    loadings = np.zeros(layout.effects.shape)
    largest = _load(layout.effects, root, loadings)
    jets = np.empty((likelihood.jet_rows, rows))
    state = Modes(start.copy(), np.empty(count), np.empty(count), loadings, np.empty(rows), jets, factor)
    reach = math.inf if likelihood.link.scale == "identity" else 1.5 / (largest + 1e-300)
    refactor = _ONCE if likelihood.is_linear else _WHEN_SLOW if is_dear_to_factor(layout) else _ALWAYS
    reusable = last_factor is not None and refactor == _WHEN_SLOW
    value, log_determinant = interruptibly(
        takes_long(layout),
        _newton,
        likelihood.address,
        lapack(),
        layout,
        data,
        extras,
        fixed,
        reach,
        refactor,
        reusable,
        state,
    )
    return value, log_determinant, state


def is_dear_to_factor(layout: Layout) -> bool:
    """Whether factoring takes longer than a few passes over the rows."""
    if not layout.dense_size:
        return False
    return layout.dense_size**3 / 50 + layout.indices.size**2 / (2 * layout.starts.size) > 15 * layout.effects.shape[1]


@kernel
def _load(effects: Floats, root: Floats, loadings: Floats) -> float:
    largest = 0.0
    for s in range(root.shape[0]):
        for t in range(s + 1):
            entry = root[s, t]
            if entry != 0:
                largest = max(largest, abs(entry))
                for i in range(effects.shape[1]):
                    loadings[t, i] += entry * effects[s, i]
    return largest


@kernel
def add_gradient(
    routines: Lapack,
    layout: Layout,
    state: Modes,
    products: Floats,
    forms: Floats,
    direct: float,
    by_row: Floats,
    by_loading: Floats,
) -> float:
    """Add the objective's derivatives in each row's predictors (mean, then extras) and in each row's loadings.

    `products` and `forms` are from `row_products`. `direct` is 1, or 0 to leave out the derivatives at fixed modes
    and Hessian. The modes' own movement takes one adjoint solve. Gives the correction to the value for the pull left.
    """
    modes, pull, step, loadings, _, jets, factor = state
    columns, rows = layout.columns, forms.size
    tilt, adjoint, moved = np.empty(rows), np.empty(modes.size), np.empty(rows)
    for i in range(rows):
        tilt[i], moved[i] = -0.5 * jets[3, i] * forms[i], 0.0
    for j in range(modes.size):
        adjoint[j] = -pull[j]
    _add_sums(columns, loadings, tilt, adjoint)
    solve_in_place(routines, layout, factor, adjoint)
    _add_product(columns, loadings, adjoint, moved)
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
    correction = 0.0
    for j in range(modes.size):
        correction += pull[j] * (adjoint[j] + 0.5 * step[j])
    return correction
