"""Panels with a point a row: residuals against fitted values or a predictor, their spread, and leverage."""

import math
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from lackfit.arrays import Floats, Integers
from lackfit.errors import LackfitError
from lackfit.frames import Factor, level_label, patterns
from lackfit.ordering import greatest
from lackfit.plots.bins import binned
from lackfit.plots.canvas import GREY, INK, SMALL, Look, dress
from lackfit.plots.labels import label_points
from lackfit.plots.levels import by_level, spread_by_level
from lackfit.plots.marks import cloud, level_line, set_along, smoother
from lackfit.plots.totals import moments
from lackfit.plots.view import NORMAL_SCORES, Along, View

_COOKS_LEVELS = (0.5, 1.0)
_CONTOUR_NAME: Look = {
    "xytext": (4, 0),
    "textcoords": "offset points",
    "va": "center",
    "annotation_clip": False,
    "fontsize": SMALL - 0.5,
    "color": GREY,
}


def fitted(view: View, ax: Axes) -> None:
    model = view.model
    if view.residual is None and not view.standardized:
        if model.is_binary:
            if view.clusters or model.has_random_effects or not _by_pattern(view, ax):
                binned(view, ax)
            return
        if model.family.has_trials and not model.has_random_effects:
            # With few trials, which rows' quantile residuals come out most extreme is partly chance.
            view = replace(view, residual="pearson")
    _against(view, ax, view.fitted)


def predictor(view: View, ax: Axes) -> None:
    if view.name is None:
        raise LackfitError("This model has no predictors. Name any column of the data: plot('predictor', name='x').")
    if view.model.is_binary and view.residual is None and not view.standardized:
        binned(view, ax)
    elif isinstance(view.along, Factor):
        by_level(view, ax, view.along)
    else:
        _against(view, ax, view.along)


def _against(view: View, ax: Axes, along: Along) -> None:
    residuals = view.residuals
    set_along(ax, along)
    cloud(ax, along.values, residuals, view.single_trials)
    # The others have no known mean, or a spread that changes along the axis.
    smoother(ax, along, residuals, view.clusters, 0 if view.kind in (*NORMAL_SCORES, "pearson") else None)
    level_line(ax)
    _label_rows(view, ax, along.values, residuals, np.abs(residuals))
    dress(ax, f"Residuals against {along.subject}", along.label, view.label())


def _label_rows(view: View, ax: Axes, x: Floats, y: Floats, size: Floats) -> None:
    chosen = view.to_label(size)
    label_points(ax, x[chosen], y[chosen], [view.name_row(position) for position in chosen])


def _by_pattern(view: View, ax: Axes) -> bool:
    """Single trials, pooled by their pattern of predictors. False, with nothing drawn, if too few patterns repeat."""
    view, along = replace(view, residual="response"), view.fitted
    if 2 * np.unique(along.values).size > view.rows.size:
        return False
    columns = {name: replace(view, name=name).along for name in view.model.sample.predictors}
    keys = [column if isinstance(column, Factor) else column.values for column in columns.values()]
    codes = patterns([*keys, along.values.round(12)], view.rows.size)
    weight, expected, variance = moments(view)
    trials, events = np.bincount(codes, weight), np.bincount(codes, weight * (expected + view.residuals))
    with np.errstate(divide="ignore", invalid="ignore"):
        pearson = np.bincount(codes, weight * view.residuals) / np.sqrt(np.bincount(codes, weight * variance))
    examples: Integers = np.empty(trials.size, int)
    examples[codes] = np.arange(codes.size)

    def name(pattern: int) -> str:
        row, count = examples[pattern], f"{abs(events[pattern]):,.0f} of {trials[pattern]:,.0f}"
        if trials[pattern] == 1 and not 0 < len(columns) <= 2:
            return f"{view.name_row(row)} (one trial)"
        values = (
            column.labels[column.codes[row]]
            if isinstance(column, Factor)
            else level_label(float(f"{column.values[row]:.4g}"))
            for column in columns.values()
        )
        what = ", ".join(f"{key} {value}" for key, value in zip(columns, values, strict=True))
        what = what if 0 < len(columns) <= 2 else f"like {view.name_row(row)}"
        return f"{what} ({'one trial' if trials[pattern] == 1 else count})"

    along = along._replace(values=along.values[examples])
    cloud(ax, along.values, pearson, trials == 1)
    smoother(ax, along, pearson, [], 0)
    level_line(ax)
    chosen = greatest(np.abs(pearson))
    label_points(ax, along.values[chosen], pearson[chosen], [name(pattern) for pattern in chosen])
    label = replace(view, residual="pearson").label("pooled ", "SDs")
    dress(ax, f"Residuals by pattern of predictors ({trials.size:,})", along.label, label)
    return True


def scale_location(view: View, ax: Axes) -> None:
    if isinstance(along := view.along, Factor):
        spread_by_level(view, ax, along)
        return
    roots = np.sqrt(np.abs(view.residuals))
    # Only normal scores have the same spread everywhere under a right model, whatever its level.
    centre = float(np.nanmean(roots)) if view.kind in NORMAL_SCORES else None
    set_along(ax, along)
    cloud(ax, along.values, roots, view.single_trials)
    smoother(ax, along, roots, view.clusters, centre)
    _label_rows(view, ax, along.values, roots, roots)
    ax.set_ylim(bottom=0)
    dress(ax, f"Spread against {along.subject}", along.label, view.root_label())


def leverage(view: View, ax: Axes) -> None:
    model = view.model
    if model.hat_values is None:
        raise LackfitError("Leverage needs the model's design, which values alone do not give. Use plot('fitted').")
    if view.residual not in (None, "pearson") or view.chosen_target not in (None, "conditional"):
        raise LackfitError("Cook's distance rests on conditional Pearson residuals. Leave out residual= and target=.")
    view = replace(view, residual="pearson", standardized=True)
    hat, residuals, cooks = model.hat_values[view.rows], view.residuals, model.cooks_values()[view.rows]
    cloud(ax, hat, residuals, view.single_trials)
    level_line(ax)
    if exact := int(np.isnan(residuals).sum()):
        ax.plot([], [], " ", label=f"Not shown: {exact:,} with leverage 1")
    ax.update_datalim([(0, 0)])
    ax.margins(0.08)
    ax.autoscale_view()
    ax.set(xlim=(0, min(1, ax.get_xlim()[1])), ylim=ax.get_ylim())
    _cooks_contours(ax, float(model.hat_values.sum()), float(np.nanmax(cooks, initial=0)))
    _label_rows(view, ax, hat, residuals, cooks)
    dress(ax, "Residuals against leverage", "Leverage (diagonal of the hat matrix)", view.label())


def _cooks_contours(ax: Axes, trace: float, largest: float) -> None:
    """At 0.5 and 1; and, where every row is far inside those, at a round value just under the largest distance."""
    levels = [*_COOKS_LEVELS]
    if 0 < largest < 0.25:
        decade = 10 ** math.floor(math.log10(largest))
        levels.insert(0, decade * max(step for step in (1, 2, 5) if step * decade <= largest * 1.001))
    hat, (bottom, top) = np.linspace(1e-3, 1, 300) * ax.get_xlim()[1], ax.get_ylim()
    for level in levels:
        reach = np.sqrt(level * trace * (1 - hat) / hat)
        for height in (reach, -reach):
            key = "Cook's distance" if level == levels[0] and height is reach else None
            ax.plot(hat, height, color=INK, linewidth=0.7, linestyle=(0, (5, 2)), label=key)
            inside = np.flatnonzero((0.94 * bottom < height) & (height < 0.94 * top))
            # All contours meet at a leverage of 1, so near there each is named where it enters the panel.
            at = inside[0] if hat[-1] > 0.85 and inside.size else -1
            if bottom < height[at] < top:
                ax.annotate(f"{level:g}", (hat[at], height[at]), **_CONTOUR_NAME)
