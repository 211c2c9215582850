"""The kinds of plot, and the one call that draws any of them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lackfit.errors import LackfitError, require_one_of
from lackfit.model.fitted import Fitted
from lackfit.plots import bins, estimates, levels, normal, rootogram, scatter
from lackfit.plots.canvas import figure_of, new_panels
from lackfit.plots.view import View

_MOST_PANELS = 12


class Kind(NamedTuple):
    draw: Callable[[View, Axes], None]
    # Those that get a panel each when no name is given; None for a kind that takes no name.
    names: Callable[[Fitted], Iterable[str]] | None = None


KINDS = {
    "fitted": Kind(scatter.fitted),
    "qq": Kind(normal.qq),
    "scale_location": Kind(scatter.scale_location, lambda model: ()),
    "leverage": Kind(scatter.leverage),
    "predictor": Kind(scatter.predictor, lambda model: model.sample.predictors),
    "cluster": Kind(levels.cluster, lambda model: model.sample.groups),
    "binned": Kind(bins.binned, lambda model: ()),
    "calibration": Kind(bins.calibration),
    "variance": Kind(bins.variance),
    "rootogram": Kind(rootogram.rootogram),
    "random_effects": Kind(estimates.random_effects, estimates.effect_names),
    "profile": Kind(estimates.profile, lambda model: ()),
}


def plot(kind: str, view: View, ax: Any = None) -> Figure:
    """The figure that holds `ax`, or a new one."""
    require_one_of("kind of plot", kind, KINDS)
    draw, names = KINDS[kind]
    if names is None and view.name is not None:
        raise LackfitError(f"The {kind} plot takes no name. For residuals against a column, use plot('predictor').")
    chosen = list(names(view.model)) if names and view.name is None else []
    views = [replace(view, name=name) for name in chosen[: _MOST_PANELS if ax is None else 1]] or [view]
    panels = new_panels(len(views))[1] if ax is None else [ax]
    figure = figure_of(panels[0])
    for each, panel in zip(views, panels, strict=True):
        draw(each, panel)
    if ax is None and len(chosen) > len(views):
        figure.supxlabel(f"The first {len(views)} of {len(chosen)}. Ask for any other by name.", fontsize="small")
    return figure
