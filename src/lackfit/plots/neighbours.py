"""Residuals that are near each other: in a series, or on a map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from scipy import special

from lackfit.arrays import Floats, Integers
from lackfit.frames import Factor, patterns
from lackfit.plots.bands import tail_of_each
from lackfit.plots.canvas import BAND, BLUE, BROWN, GREY, SMALL, VERMILION, Look, dress, literal
from lackfit.plots.marks import BAND_KEY, judged_points, level_line
from lackfit.plots.view import View

_MOST_LAGS = 12
_FEWEST_PAIRS = 4
_MOST_PLACES = 1_500
_MAP_CELLS = 36
_DIVERGING = colors.LinearSegmentedColormap.from_list("residuals", ["#023858", BLUE, "#f7f7f7", VERMILION, BROWN])


def _pooled(view: View, cells: Integers) -> Floats:
    """Each cell's mean residual in standard errors, so that cells of every size compare."""
    residuals = np.nan_to_num(view.residuals)
    return np.bincount(cells, residuals) / np.sqrt(np.bincount(cells)) / (residuals.std() or 1)


def lag_correlations(view: View, time: Floats, series: Factor | None) -> tuple[Floats, Floats]:
    """At lags of one distinct time, two, and so on within a series: the correlations, and the pairs behind each."""
    owners = np.zeros(view.rows.size) if series is None else series.codes[view.rows]
    cells = patterns([owners, time[view.rows]], view.rows.size)
    values, owners = _pooled(view, cells), np.bincount(cells, owners) / np.bincount(cells)
    values = (values - values.mean()) / (values.std() or 1)
    lags = range(1, min(_MOST_LAGS, max(1, values.size // 3)) + 1)
    products = [(values[lag:] * values[:-lag])[owners[lag:] == owners[:-lag]] for lag in lags]
    products = [each for each in products if each.size >= _FEWEST_PAIRS]
    return np.array([each.mean() for each in products]).clip(-1, 1), np.array([each.size for each in products])


def correlogram(view: View, ax: Axes, time: Floats, series: Factor | None, steps: str) -> None:
    correlation, pairs = lag_correlations(view, time, series)
    lags, reach = np.arange(1, pairs.size + 1), np.minimum(-special.ndtri(tail_of_each(pairs.size)) / np.sqrt(pairs), 1)
    ax.use_sticky_edges = False
    judged_points(ax, lags, correlation, np.abs(correlation) > reach, "Correlation", size=34)
    ax.vlines(lags, 0, correlation, color=GREY, linewidth=0.9, zorder=2)
    ax.bar(lags, 2 * reach, 1, -reach, color=BAND, linewidth=0, zorder=1, label=BAND_KEY)
    level_line(ax)
    ax.set_xticks(lags, [str(lag) for lag in lags], fontsize=SMALL)
    dress(ax, "Correlation of residuals by lag", f"Lag ({steps})", view.label(units="correlation"))


def residual_map(view: View, ax: Axes, coords: Floats, names: Sequence[str]) -> None:
    """Over the first two coordinates. Many places are pooled in the cells of a grid."""
    places = coords[view.rows, :2]
    cells = patterns(places.T, len(places))
    look: Look = {"cmap": _DIVERGING, "vmin": -3.5, "vmax": 3.5}
    if cells.max() < _MOST_PLACES:
        x, y = (np.bincount(cells, column) / np.bincount(cells) for column in places.T)
        size = float(np.clip(9_000 / x.size, 10, 70))
        drawn: Any = ax.scatter(x, y, size, _pooled(view, cells), edgecolors=GREY, linewidths=0.3, **look)
    else:
        edges = [np.histogram_bin_edges(column, _MAP_CELLS) for column in places.T]
        across, up = (np.searchsorted(edge[1:-1], column) for edge, column in zip(edges, places.T, strict=True))
        used, cells = np.unique(up * _MAP_CELLS + across, return_inverse=True)
        grid = np.full(_MAP_CELLS**2, np.nan)
        grid[used] = _pooled(view, cells)
        drawn = ax.pcolormesh(*edges, grid.reshape(_MAP_CELLS, -1), rasterized=True, **look)
    bar = ax.figure.colorbar(drawn, ax=ax, extend="both", aspect=28)
    bar.set_label(literal(view.label("mean ", "standard errors")).replace(" (", "\n("), fontsize=SMALL)
    bar.ax.tick_params(labelsize=SMALL)
    dress(ax, "Residuals by place", names[0], names[1])
