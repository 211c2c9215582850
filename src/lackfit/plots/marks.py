"""The marks that several panels share: a cloud of rows, a smoother, limits, and labels on points."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colors, dates, patheffects
from matplotlib.axes import Axes

from lackfit.arrays import Booleans, Floats
from lackfit.frames import Factor
from lackfit.plots.canvas import BAND, BLUE, GUIDE, INK, SMALL, VERMILION, Look, literal, use_logarithms
from lackfit.plots.smoother import smooth
from lackfit.plots.view import Along

MOST_POINTS = 5_000
BAND_KEY = "95% band"
_SMOOTHER_BAND_KEY = "Its 95% band"  # not the rows', since single rows lie far outside
_MOST_VECTOR_POINTS = 1_000
_CELLS = (110, 75)
_DENSITY = colors.LinearSegmentedColormap.from_list("rows", ["#b5d6ec", "#5ba7d4", BLUE])
_HALO = [patheffects.withStroke(linewidth=3.4, foreground="white")]


def set_along(ax: Axes, along: Along) -> None:
    if along.logarithmic:
        use_logarithms(ax, ax.xaxis, along.values)
    if along.is_date:
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(maxticks=8))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def level_line(ax: Axes, height: float = 0) -> None:
    ax.axhline(height, **GUIDE)


def cloud(ax: Axes, x: Floats, y: Floats, single: Booleans | None = None) -> None:
    """Points, open where they rest on one trial; or, for many rows, their density."""
    finite = np.isfinite(x) & np.isfinite(y)
    if finite.sum() > MOST_POINTS:
        _density(ax, x[finite], y[finite])
        return
    weak = np.zeros(x.size, bool) if single is None else single
    size, alpha = (np.interp(np.log10(x.size), [1.5, 3.7], ends) for ends in ([24, 4], [0.85, 0.3]))
    style: Look = {"s": size, "zorder": 2, "rasterized": x.size > _MOST_VECTOR_POINTS}
    ax.scatter(x[finite & ~weak], y[finite & ~weak], color=BLUE, alpha=alpha, linewidths=0, **style)
    if (weak := weak & finite).any():
        ax.scatter(x[weak], y[weak], facecolors="none", edgecolors=BLUE, lw=0.7, label="One trial (weak)", **style)


def _density(ax: Axes, x: Floats, y: Floats) -> None:
    is_log = ax.get_xscale() == "log"
    places, edges = [], []
    for values, cells in zip((np.log10(x) if is_log else x, y), _CELLS, strict=True):
        low, span = values.min(), np.ptp(values) or 0.01 * abs(values[0]) or 1
        places.append(np.minimum(((values - low) * (cells / span)).astype(int), cells - 1))
        edges.append(np.linspace(low, low + span, cells + 1))
    counts = np.bincount(places[1] * _CELLS[0] + places[0], minlength=np.prod(_CELLS)).reshape(_CELLS[::-1])
    across, norm = 10 ** edges[0] if is_log else edges[0], colors.LogNorm(1, max(2, counts.max()))
    ax.use_sticky_edges = False
    ax.pcolormesh(across, edges[1], np.ma.masked_equal(counts, 0), cmap=_DENSITY, norm=norm, rasterized=True, zorder=1)
    ax.scatter([], [], marker="s", color=_DENSITY(0.7), label=f"1 to {counts.max():,} rows a cell")


def smoother(ax: Axes, along: Along, y: Floats, clusters: Sequence[Factor], centre: float | None) -> None:
    """With a band round `centre`, if a right model's mean is known to be that."""
    finite = np.isfinite(y)
    if finite.sum() < 6:
        return
    clusters = clusters if finite.all() else [factor.take(finite) for factor in clusters]
    curve = smooth(along.even[finite], y[finite], [] if centre is None else clusters)
    x = 10**curve.x if along.logarithmic else curve.x
    if curve.is_curve:
        ax.plot(x, curve.y, color=INK, linewidth=1.5, path_effects=_HALO, zorder=4, label="Smoother")
    else:
        ax.plot(x, curve.y, "D", color=INK, markersize=5, markeredgecolor="white", zorder=4, label="Mean")
    if centre is None:
        return
    low, high = centre - curve.reach, centre + curve.reach
    if curve.is_curve:
        ax.fill_between(x, low, high, color=BAND, linewidth=0, zorder=1.5, label=_SMOOTHER_BAND_KEY)
    else:
        ax.vlines(x, low, high, color=BAND, linewidth=12, zorder=1.5, label=_SMOOTHER_BAND_KEY)
    if (outside := (curve.y < low) | (curve.y > high)).any():
        look: Look = {"linewidth": 2.8} if curve.is_curve else {"linestyle": "", "marker": "D", "markersize": 7}
        ax.plot(x, np.where(outside, curve.y, np.nan), color=VERMILION, zorder=5, label="Outside", **look)


def judged_points(
    ax: Axes, x: Floats, y: Floats, outside: Booleans, label: str, single: Booleans | None = None, size: float = 26
) -> None:
    """Dots, with triangles for those outside their band."""
    weak = np.zeros(x.size, bool) if single is None else single & ~outside
    plain = ~(outside | weak)
    if plain.any():
        ax.scatter(x[plain], y[plain], size, color=BLUE, edgecolors="white", lw=size / 60, zorder=3, label=label)
    if weak.any():
        ax.scatter(x[weak], y[weak], 0.7 * size, "white", edgecolors=BLUE, lw=0.8, zorder=3, label="One trial (weak)")
    if outside.any():
        ax.scatter(x[outside], y[outside], 1.3 * size, VERMILION, marker="^", lw=0, zorder=4, label="Outside")


def name_levels(ax: Axes, labels: Sequence[str], centre: float = 0) -> None:
    """One level a line, the first on top."""
    ax.use_sticky_edges = False
    size = min(SMALL, 185 / len(labels))
    ax.set_yticks(range(len(labels)), [literal(label, 18) for label in labels], fontsize=size)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.axvline(centre, **GUIDE)
