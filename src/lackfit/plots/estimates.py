"""Panels on a fit's own estimates: its random effects, and the profile likelihood."""

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from lackfit.errors import LackfitError, unknown
from lackfit.model.clusters import cluster_departures, conditional_sd
from lackfit.model.fit import Fit
from lackfit.model.fitted import Fitted
from lackfit.ordering import greatest
from lackfit.plots.bands import MISS
from lackfit.plots.canvas import BAND, BLUE, GREY, INK, Look, dress
from lackfit.plots.labels import label_points
from lackfit.plots.levels import MOST_NAMED_LEVELS
from lackfit.plots.marks import level_line, name_levels
from lackfit.plots.normal import NORMAL_AXIS, against_normal
from lackfit.plots.view import View
from lackfit.text import number

_REACH = float(special.ndtri(1 - MISS / 2))
_MOST_INTERVALS = 400


def effect_names(model: Fitted) -> dict[str, tuple[int, int]]:
    """`Days | Subject` for each random effect, with the number of its term and its number within that."""
    terms = model.model.mean.random if isinstance(model, Fit) else ()
    return {f"{name} | {term.group}": (t, k) for t, term in enumerate(terms) for k, name in enumerate(term.names)}


def random_effects(view: View, ax: Axes) -> None:
    fit, names = view.model, effect_names(view.model)
    if not (isinstance(fit, Fit) and names):
        raise LackfitError(
            "This model has no random effects. For a grouping that it lacks, use plot('cluster', name=)."
        )
    if view.chosen_target == "marginal":
        raise LackfitError("The marginal target averages the effects away. Use target='conditional' or 'sampled'.")
    name = next((name for name in names if str(view.name) in (name, *name.split(" | "))), None)
    if name is None:
        raise unknown("random effect", view.name, names)
    (number_of_term, column), target = names[name], view.chosen_target or "conditional"
    term, sd = fit.model.mean.random[number_of_term], np.linalg.norm(fit.solution.roots[number_of_term][column])
    effects, labels = fit.solution.term_effects(target, view.seed)[number_of_term][:, column], term.factor.labels
    title = f"Random effects: {name}"
    if target == "sampled" and sd > 0:
        against_normal(ax, effects / sd, effects.size, labels.__getitem__)
        dress(ax, title, NORMAL_AXIS, "Random effect (sampled, SDs)")
        return
    reach, order = _REACH * conditional_sd(fit.solution, number_of_term)[:, column], np.argsort(effects, kind="stable")
    is_plain = fit.link == "identity" and term.names[column] == "Intercept" and not fit.family.has_trials
    label = f"Random effect (conditional mode, {fit.units() if is_plain else f'{fit.link} scale'})"
    interval: Look = {"color": BLUE, "alpha": 0.55, "label": "95% interval, given the data"}
    dot: Look = {"color": BLUE, "label": f"Estimate (SD of effects {number(float(sd))})"}
    if effects.size <= MOST_NAMED_LEVELS:
        order, lines = order[::-1], np.arange(effects.size)
        ax.plot(effects[order], lines, "o", markersize=4, **dot)
        ax.hlines(lines, (effects - reach)[order], (effects + reach)[order], linewidth=1.2, **interval)
        name_levels(ax, [labels[level] for level in order])
        dress(ax, title, label, term.group)
        return
    x = special.ndtri((np.argsort(order) + 0.5) / effects.size)
    wanted = np.linspace(x.min(), x.max(), _MOST_INTERVALS)
    shown = (
        order if x.size <= _MOST_INTERVALS else order[np.unique(np.searchsorted(x[order], wanted).clip(0, x.size - 1))]
    )
    ax.plot(x[shown], effects[shown], "o", markersize=2.5, zorder=3, **dot)
    ax.vlines(x[shown], (effects - reach)[shown], (effects + reach)[shown], linewidth=0.5, **interval)
    level_line(ax)
    chosen = greatest(np.abs(effects))
    label_points(ax, x[chosen], effects[chosen], [labels[level] for level in chosen])
    dress(ax, title, NORMAL_AXIS, label)


def cluster_influence(fit: Fit, ax: Axes, group: str) -> None:
    factor = fit.sample.groups[group]
    distances = cluster_departures(fit.solution, factor)[1]
    chosen = greatest(distances, 15)
    ax.hlines(range(chosen.size), 0, distances[chosen], color=GREY, linewidth=0.9)
    ax.plot(distances[chosen], range(chosen.size), "o", color=BLUE, markersize=5)
    name_levels(ax, [factor.labels[level] for level in chosen])
    dress(ax, "The most influential clusters", "Cook's distance of the whole cluster", group)


def profile(view: View, ax: Axes) -> None:
    fit = view.model
    if not isinstance(fit, Fit):
        raise LackfitError("Only a model that lackfit.fit has fitted has a likelihood to profile.")
    estimated = [name for name, error in fit.se.items() if error > 0]
    if view.name is None and not estimated:
        raise LackfitError("This model has no coefficient with a finite estimate to profile.")
    name = min(estimated, key=lambda name: name == "Intercept") if view.name is None else view.name
    curve = fit.profile(name).dropna()
    x, height = curve.index.to_numpy(), curve.to_numpy()
    if x.size < 3:
        raise LackfitError(f"The model could not be fitted with {name} held fixed. Simplify it, or use confint().")
    ax.plot(x, height, color=BLUE, linewidth=1.8, zorder=3, label="Profile")
    peak, top = x[height.argmax()], height.max()
    if name in estimated:
        wald = top - ((x - peak) / fit.se[name]) ** 2 / 2
        ax.plot(x, wald, color=INK, linewidth=0.8, linestyle=":", label="Wald's parabola")
    ends = fit.confint(1 - MISS, "profile", parameters=[name]).to_numpy(float)[0]
    key = f"95% interval: {number(ends[0])} to {number(ends[1])}".replace("-", "−")
    span = np.where(np.isnan(ends), x[[0, -1]], ends).clip(x[0], x[-1])
    ax.axvspan(*span, color=BAND, alpha=0.6, linewidth=0, label=key)
    level_line(ax, top - _REACH**2 / 2)
    ax.axvline(peak, color=GREY, linewidth=0.7)
    ax.ticklabel_format(axis="y", useOffset=False, style="plain")
    across = f"Coefficient {name} ({fit.link} scale)" if name in fit.se.index else name
    dress(ax, f"Profile likelihood of {name}", across, "Profile log-likelihood")
