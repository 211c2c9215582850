"""Residuals by the levels of a factor or by cluster."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy import special

from lackfit.arrays import Floats
from lackfit.errors import LackfitError
from lackfit.frames import Factor
from lackfit.ordering import greatest
from lackfit.plots.bands import tail_of_each, variance_of_sums
from lackfit.plots.canvas import BAND, BLUE, GREY, INK, SMALL, dress, literal
from lackfit.plots.labels import label_points
from lackfit.plots.marks import judged_points, level_line, name_levels, set_along
from lackfit.plots.normal import NORMAL_AXIS, against_normal, are_standard_normal
from lackfit.plots.totals import Totals, mean_label, totals
from lackfit.plots.view import NORMAL_SCORES, Along, View

MOST_NAMED_LEVELS = 32
_MOST_LINES = 150


def by_level(view: View, ax: Axes, factor: Factor, ranked: bool = False, clusters: list[Factor] | None = None) -> None:
    pooled, title = totals(view, factor.codes, clusters), f"Residuals by {view.subject}"
    if pooled.size.size > MOST_NAMED_LEVELS:
        _many_levels(view, ax, factor, pooled, title)
        return
    order = np.argsort(-pooled.mean, kind="stable") if ranked else np.arange(pooled.size.size)
    lines = np.argsort(order)
    # Deviance and working residuals have no known mean to draw a band round.
    has_band = view.kind not in ("deviance", "working")
    judged_points(ax, pooled.mean, lines, pooled.outside & has_band, "Mean", pooled.single)
    if has_band:
        ax.barh(lines, pooled.high - pooled.low, 0.62, pooled.low, color=BAND, zorder=1, label="95% band of mean")
    shows_rows = not view.model.is_binary and not (view.kind == "response" and view.model.family.has_trials)
    if shows_rows:
        _spreads(ax, view.residuals, factor, lines)
    name_levels(ax, [factor.labels[level] for level in order])
    dress(ax, title, view.label() if shows_rows else mean_label(view), view.subject)


def _spreads(ax: Axes, values: Floats, factor: Factor, lines: Floats) -> None:
    """A box plot without its box, which would hide the band."""
    values = np.nan_to_num(values)
    ends = np.array([np.quantile(values[factor.codes == level], [0, 0.25, 0.75, 1]) for level in range(lines.size)]).T
    ax.hlines(lines, ends[1], ends[2], color=GREY, linewidth=2.2, zorder=2, label="Quartiles, range")
    ax.hlines(lines, ends[0], ends[3], color=GREY, linewidth=0.6, zorder=2)


def _many_levels(view: View, ax: Axes, factor: Factor, pooled: Totals, title: str) -> None:
    def name(level: int) -> str:
        return factor.labels[level] + " (one trial)" * bool(pooled.single[level])

    with np.errstate(divide="ignore", invalid="ignore"):
        scores = pooled.mean / pooled.sd
    against_normal(ax, scores, scores.size if are_standard_normal(view) else None, name)
    dress(ax, f"{title}: {scores.size:,} means", NORMAL_AXIS, view.label("mean ", "standard errors"))


def spread_by_level(view: View, ax: Axes, factor: Factor) -> None:
    if len(factor.levels) > MOST_NAMED_LEVELS:
        by_level(view, ax, factor)
        return
    roots, sizes = np.sqrt(np.abs(np.nan_to_num(view.residuals))), np.bincount(factor.codes)
    means, lines, centre = np.bincount(factor.codes, roots) / sizes, np.arange(sizes.size), roots.mean()
    variance = variance_of_sums(np.full(roots.size, roots.std()), roots - centre, factor.codes, view.clusters)
    reach, has_band = -special.ndtri(tail_of_each(sizes.size)) * np.sqrt(variance) / sizes, view.kind in NORMAL_SCORES
    judged_points(ax, means, lines, (np.abs(means - centre) > reach) & has_band, "Mean")
    if has_band:
        ax.barh(lines, 2 * reach, 0.62, centre - reach, color=BAND, zorder=1, label="95% band of mean")
    _spreads(ax, roots, factor, lines)
    name_levels(ax, factor.labels, centre)
    dress(ax, f"Spread by {view.subject}", view.root_label(), view.subject)


def cluster(view: View, ax: Axes) -> None:
    if view.name is None:
        raise LackfitError("This model has no clusters. Name a column to group by: plot('cluster', name='site').")
    by_level(view, ax, view.model.sample.factor_of(view.name, "name").take(view.rows), ranked=True)


def outside_cluster(view: View, ax: Axes, factor: Factor) -> None:
    """Against the band of rows that share nothing but what the model gives them, since that is what is in question."""
    by_level(view, ax, factor.take(view.rows), ranked=True, clusters=[])


def slopes(view: View, ax: Axes, group: str, factor: Factor) -> None:
    """Each cluster's own least-squares line through its residuals, or its own means at the levels of a factor."""
    factor, along, residuals = factor.take(view.rows), view.along, np.nan_to_num(view.residuals)
    codes, count = factor.codes, len(factor.levels)
    with np.errstate(divide="ignore", invalid="ignore"):
        if isinstance(along, Factor):
            cells, width = codes.astype(np.int64) * len(along.levels) + along.codes, len(along.levels)
            sums, sizes = (np.bincount(cells, values, count * width).reshape(-1, width) for values in (residuals, None))
            x, y = np.tile(np.arange(width, dtype=float), (count, 1)), sums / sizes
            centred = np.nan_to_num(y - (sums.sum(axis=1) / sizes.sum(axis=1))[:, None])
            evidence = np.where((sizes > 0).sum(axis=1) > 1, (sizes * centred**2).sum(axis=1), np.nan)
            ax.set_xticks(range(width), [literal(label, max(6, 56 // width)) for label in along.labels], fontsize=SMALL)
        else:
            x, y, evidence = _own_lines(along, residuals, factor)
            set_along(ax, along)
    usable, steepest = np.flatnonzero(np.isfinite(evidence)), greatest(evidence)
    shown = usable[:: -(-usable.size // _MOST_LINES) or 1]
    key = f"One {group[:20]}" + f" ({shown.size} of {usable.size:,})" * (shown.size < usable.size)
    for levels, colour, weight, label in ((shown, (BLUE, 0.5), 0.9, key), (steepest, INK, 1.5, "Furthest from flat")):
        paths = [np.column_stack([x[level], y[level]])[np.isfinite(y[level])] for level in levels]
        ax.add_collection(LineCollection(paths, color=colour, linewidth=weight, label=literal(label)))
    level_line(ax)
    peaks = np.nanargmax(np.abs(y[steepest]), axis=1)
    label_points(ax, x[steepest, peaks], y[steepest, peaks], [factor.labels[level] for level in steepest])
    dress(ax, f"Effect of {view.subject} in each {group}", view.subject, view.label())


def _own_lines(along: Along, residuals: Floats, factor: Factor) -> tuple[Floats, Floats, Floats]:
    """The two ends of each cluster's line, and the sum of squares that its slope explains."""
    codes, values, sizes = factor.codes, along.even, np.bincount(factor.codes)
    centre, height = np.bincount(codes, values) / sizes, np.bincount(codes, residuals) / sizes
    x = np.full((sizes.size, 2), [np.inf, -np.inf])
    np.minimum.at(x[:, 0], codes, values)
    np.maximum.at(x[:, 1], codes, values)
    spread = np.where(x[:, 1] > x[:, 0], np.bincount(codes, (values - centre[codes]) ** 2), np.nan)
    slope = np.bincount(codes, (values - centre[codes]) * residuals) / spread
    y = height[:, None] + slope[:, None] * (x - centre[:, None])
    return 10**x if along.logarithmic else x, y, slope**2 * spread
