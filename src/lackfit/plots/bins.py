"""Panels that pool rows into bins: binned residuals, the calibration curve, and variance against the mean."""

import math
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from lackfit.arrays import Floats, Integers
from lackfit.errors import LackfitError
from lackfit.frames import Factor
from lackfit.ordering import equal_bins
from lackfit.plots.canvas import BAND, GUIDE, INK, dress, is_wide, use_logarithms
from lackfit.plots.levels import by_level
from lackfit.plots.marks import BAND_KEY, judged_points, level_line, set_along
from lackfit.plots.totals import mean_label, moments, totals
from lackfit.plots.view import NORMAL_SCORES, View


def _bins(values: Floats, most: int) -> Integers:
    return equal_bins(values, max(3, min(most, round(math.sqrt(values.size)))))


def _at_sampled_effects(view: View) -> View:
    """Estimated effects are shrunk, which leaves conditional residuals a mean and a variance of their own."""
    return replace(view, chosen_target=view.chosen_target or ("sampled" if view.model.has_random_effects else None))


def _limits(ax: Axes, x: Floats, low: Floats, high: Floats) -> None:
    ax.vlines(x, low, high, color=BAND, linewidth=np.clip(120 / x.size, 4, 9), zorder=1, label=BAND_KEY)


def _key(size: Floats, view: View) -> str:
    unit = "trials" if view.model.family.has_trials and view.kind == "response" else "rows"
    return f"Bin of {'about ' * bool(np.ptp(size))}{np.median(size):,.0f} {unit}"


def binned(view: View, ax: Axes) -> None:
    if view.standardized or view.residual not in (None, "response", *NORMAL_SCORES):
        raise LackfitError(
            "Only plain response, quantile and simulated residuals are binned: deviance residuals, for one, do not "
            "average zero even under a right model. Use residual='response' or 'quantile'."
        )
    if view.residual is None and (view.model.family.has_trials or not view.has_distribution):
        view = replace(view, residual="response")
    view = _at_sampled_effects(view)
    if isinstance(along := view.along, Factor):
        by_level(view, ax, along)
        return
    bins = _bins(along.even, 20 if view.rows.size < 20_000 else 40)
    pooled, x = totals(view, bins), np.bincount(bins, along.values) / np.bincount(bins)
    set_along(ax, along)
    judged_points(ax, x, pooled.mean, pooled.outside, _key(pooled.size, view), pooled.single)
    _limits(ax, x, pooled.low, pooled.high)
    level_line(ax)
    dress(ax, f"Binned residuals against {along.subject}", along.label, mean_label(view))


def calibration(view: View, ax: Axes) -> None:
    model = view.model
    target = view.chosen_target or ("marginal" if model.has_random_effects else "conditional")
    view = replace(view, residual="response", standardized=False, chosen_target=target)
    weight, expected, _ = moments(view)
    # Bins of conditional fitted values would be chosen by the response itself.
    bins = _bins(view.fitted.even, 10 if view.rows.size < 2_000 else 20)
    pooled = totals(view, bins)
    x = np.bincount(bins, weight * expected) / pooled.size
    observed = x + pooled.mean
    if is_wide(ends := np.append(x, observed)):
        use_logarithms(ax, ax.xaxis, ends)
        use_logarithms(ax, ax.yaxis, ends)
    floor = ends.min() / 2 if is_wide(ends) else -np.inf
    judged_points(ax, x, observed, pooled.outside, _key(pooled.size, view), pooled.single)
    _limits(ax, x, np.maximum(x + pooled.low, floor), x + pooled.high)
    ax.plot(*[[ends.min(), ends.max()]] * 2, **GUIDE)
    if model.family.has_trials:
        labels = f"Mean fitted probability ({target})", "Observed proportion"
    else:
        labels = f"Mean fitted value ({target}, {model.units()})", f"Observed mean ({model.units()})"
    dress(ax, "Calibration", *labels)


def variance(view: View, ax: Axes) -> None:
    model = view.model
    if model.is_binary:
        raise LackfitError("A single trial's variance is fixed by its mean. Use plot('binned') to check the mean.")
    view = _at_sampled_effects(replace(view, residual="response", standardized=False))
    weight, _, allowed = moments(view)
    along, bins = view.fitted, _bins(view.fitted.even, min(20, math.isqrt(view.rows.size) // 2))
    size = np.bincount(bins)
    # Per trial, so that bins with more trials do not look more variable.
    x, seen, allowed = (
        np.bincount(bins, values) / size
        for values in (along.values, weight * view.residuals**2 / view.trials, allowed / view.trials)
    )
    set_along(ax, along)
    if is_wide(both := np.append(seen, allowed)):
        use_logarithms(ax, ax.yaxis, both)
    else:
        ax.update_datalim([(x[0], 0)])
    judged_points(ax, x, seen, np.zeros(x.size, bool), f"Observed, in bins of about {np.median(size):,.0f} rows")
    ax.plot(
        x, allowed, "_" if x.size < 3 else "-", color=INK, markersize=18, linewidth=1.3, label="What the model allows"
    )
    units = "per trial" if model.family.has_trials else f"{model.units()} squared"
    dress(ax, "Variance against fitted values", along.label, view.label("mean squared ", units))
