"""Sorted values against the normal distribution's."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from lackfit.arrays import Floats
from lackfit.errors import LackfitError
from lackfit.ordering import greatest
from lackfit.plots.bands import design_effect, order_band
from lackfit.plots.canvas import BAND, BLUE, GUIDE, VERMILION, dress
from lackfit.plots.labels import label_points
from lackfit.plots.marks import BAND_KEY
from lackfit.plots.view import NORMAL_SCORES, View

_MOST_RANKS = 600
NORMAL_AXIS = "Quantile of the standard normal distribution"


def against_normal(
    ax: Axes, values: Floats, independent: float | None, name: Callable[[int], str], labelled: Floats | None = None
) -> None:
    """With a band if the values should be standard normal, and count as this many `independent` ones."""
    finite = np.flatnonzero(np.isfinite(values))
    order, count = finite[np.argsort(values[finite])], finite.size
    if not count:
        raise LackfitError("Every row is fitted exactly, so no residual is left to plot. Remove terms, or add rows.")
    ranks = np.arange(count)
    if count > _MOST_RANKS:
        # Evenly along the axis: every row in the tails, and the middle, where they would only overlap, thinned.
        edge = special.ndtri(0.5 / count)
        ranks = np.unique((count * special.ndtr(np.linspace(edge, -edge, _MOST_RANKS))).astype(int))
    expected = special.ndtri((np.arange(count) + 0.5) / count)
    x, y = expected[ranks], values[order[ranks]]
    outside = np.zeros(ranks.size, bool)
    if independent is None:
        # As R's qqline does.
        quartiles = np.quantile(values[finite], [0.25, 0.75])
        line = quartiles.mean() + x[[0, -1]] * np.ptp(quartiles) / (2 * special.ndtri(0.75))
    else:
        shares, effective = (ranks + 1) / (count + 1), max(independent, 1)
        # Beyond the ranks that fewer independent values would have, the band has nothing to say.
        spoken = np.minimum(shares, 1 - shares) * (effective + 1) > 0.3
        low, high = order_band(shares[spoken], effective)
        outside[spoken], line = (y[spoken] < low) | (y[spoken] > high), x[[0, -1]]
        key = BAND_KEY + ", widened for clusters" * bool(independent < count)
        ax.fill_between(x[spoken], low, high, color=BAND, linewidth=0, zorder=1, label=key)
    ax.plot(x[[0, -1]], line, **GUIDE)
    size = np.interp(np.log10(count), [1.3, 3], [22, 7])
    ax.scatter(x[~outside], y[~outside], size, BLUE, linewidths=0, zorder=2)
    if outside.any():
        ax.scatter(x[outside], y[outside], 1.4 * size, VERMILION, marker="^", linewidths=0, zorder=3, label="Outside")
    chosen = greatest(np.abs(values)) if labelled is None else labelled
    places = np.empty(values.size)
    places[order] = expected
    label_points(ax, places[chosen], values[chosen], [name(position) for position in chosen])


def are_standard_normal(view: View) -> bool:
    """Whether a right model's residuals are. Conditional ones in a mixed model are too narrow."""
    model = view.model
    if view.kind in NORMAL_SCORES:
        return not (model.has_random_effects and view.target == "conditional")
    return view.standardized and model.family.name == "gaussian" and view.target == "conditional"


def qq(view: View, ax: Axes) -> None:
    residuals, independent = view.residuals, None
    if are_standard_normal(view):
        independent = np.isfinite(residuals).sum() / design_effect(np.nan_to_num(residuals), view.clusters)
    else:
        ax.plot([], [], label="Through the quartiles", **GUIDE)
        ax.plot([], [], " ", label="No band: these need not be normal")
    against_normal(ax, residuals, independent, view.name_row, view.to_label(np.abs(residuals)))
    dress(ax, "Normal QQ plot", NORMAL_AXIS, view.label())
