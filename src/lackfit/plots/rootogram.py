"""Tukey's hanging rootogram: how often each value was seen, against the sum of every row's own chance of it."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from lackfit.arrays import Floats
from lackfit.errors import LackfitError
from lackfit.plots.bands import design_effect, tail_of_each, total_limits
from lackfit.plots.canvas import BAND, BLUE, BROWN, GREY, INK, SMALL, VERMILION, Look, dress
from lackfit.plots.marks import BAND_KEY
from lackfit.plots.view import View
from lackfit.targets import Distribution, generator

_MOST_BARS = 30
_MOST_EXACT_ROWS = 5_000
_INSIDE: Look = {"label": "Observed", "facecolor": (BLUE, 0.45), "edgecolor": BLUE}
# In SVG, hatching of the bar's own hue would vanish.
_OUTSIDE: Look = {"label": "Outside", "facecolor": (VERMILION, 0.45), "edgecolor": BROWN, "hatch": "////"}


class Frequencies(NamedTuple):
    """Bar k holds the values above `edges[k − 1]` up to `edges[k]`. The first and the last are open-ended."""

    edges: Floats
    observed: Floats
    expected: Floats
    draws: float  # how many simulated tallies `expected` is the mean of; infinite if it is exact


def frequencies(view: View) -> Frequencies:
    y, rows = view.model.sample.response.y[view.rows], view.distribution.take(view.rows)
    weight, edges = view.model.sample.response.weight[view.rows], _edges(view, y, rows)

    def tally(values: Floats) -> Floats:
        return np.bincount(np.searchsorted(edges, values), weight, edges.size + 1)

    draws = math.inf if y.size <= _MOST_EXACT_ROWS else max(12, 2_000_000 // y.size)
    if isinstance(draws, int):
        # The mean of a dozen draws of every row errs far less than the one observed tally does.
        rng = generator(view.seed, "responses")
        expected = np.mean([tally(rows.draw(rng)) for _ in range(draws)], axis=0)
    else:
        expected = -np.diff([weight.sum(), *(weight @ _chance_above(view, rows, edge) for edge in edges), 0])
    return Frequencies(edges, tally(y), np.maximum(expected, 0), draws)


def _chance_above(view: View, rows: Distribution, edge: float) -> Floats:
    family = view.model.family
    if edge == 0 and family.support != "real":
        return 1 - rows.zero_probability
    values = np.minimum(view.trials, edge) if family.has_trials else np.full(view.rows.size, edge)
    return np.exp(rows.tails(values).above)


def _edges(view: View, y: Floats, rows: Distribution) -> Floats:
    """Round steps over nearly all the data. Zero has a bar to itself wherever it has a chance."""
    family = view.model.family
    low, high = np.quantile(y, [0.002, 0.99], method="nearest")
    bars = _MOST_BARS if family.discrete else min(_MOST_BARS, max(6, math.sqrt(y.size)))
    rough = (high - low) / bars or 1
    decade = 10.0 ** math.floor(math.log10(rough))
    step = min(size * decade for size in (1, 2, 5, 10) if size * decade >= rough)
    step = max(step, 1) if family.discrete else step
    edges = step * np.arange(math.ceil(low / step), max(math.ceil(high / step), math.ceil(low / step) + 1))
    if family.support == "real":
        return edges
    edges = edges[(edges > 0) & (edges < (1 if family.support == "unit" else np.inf))]
    if family.has_trials:
        edges = edges[edges < view.trials.max()]
    has_zeros = (y == 0).any() or rows.zero_probability.sum() > 0.1
    return np.append(0.0, edges) if has_zeros or not edges.size else edges


def _bar_names(view: View, edges: Floats) -> list[str]:
    family = view.model.family
    if not family.discrete:
        names = [f"≤{edge:,g}" for edge in edges] + [f">{edges[-1]:,g}"]
        return ["0", *names[1:]] if edges[0] == 0 and family.support != "real" else names
    starts = np.append(int(family.truncated and edges[0] > 0), edges + 1)
    ends = np.append(edges, view.trials.max() if family.has_trials else np.inf)
    return [
        f"{start:.0f}" + ("" if start == end else "+" if end > edges[-1] else f"–{end:.0f}")
        for start, end in zip(starts, ends, strict=True)
    ]


def rootogram(view: View, ax: Axes) -> None:
    view.model.require_distribution("rootogram", weighted_too=False)
    if view.model.is_binary:
        raise LackfitError("Single trials have only two values, whose totals any fit matches. Use plot('calibration').")
    view = replace(view, residual=None, standardized=False)
    edges, observed, expected, draws = frequencies(view)
    count, places = observed.sum(), np.arange(observed.size)
    inflation = design_effect(view.residuals, view.clusters) if view.clusters else 1
    variance = (inflation + 1 / draws) * expected * (1 - expected / count)
    low, high = total_limits(expected, variance, np.full(places.size, count), tail_of_each(places.size))
    outside, top, length = (observed < low - 1e-6) | (observed > high + 1e-6), np.sqrt(expected), np.sqrt(observed)

    ax.use_sticky_edges = False
    ax.bar(places, np.sqrt(high) - np.sqrt(low), 1, top - np.sqrt(high), color=BAND, linewidth=0, label=BAND_KEY)
    for bars, look in ((~outside, _INSIDE), (outside, _OUTSIDE)):
        if bars.any():
            ax.bar(places[bars], length[bars], 0.72, (top - length)[bars], linewidth=0.7, zorder=2, **look)
    names = _bar_names(view, edges)
    # The line skips bars that are of another sort than their neighbours: an open end, or a lone zero.
    joined = slice(int(names[0] == "0" and names[1] != "1"), -1 if names[-1][0] == ">" or "+" in names[-1] else None)
    ax.plot(places[joined], top[joined], color=INK, linewidth=1.1, zorder=3)
    ax.plot(places, top, "o", color=INK, markersize=3.2, zorder=3, label="Expected")
    ax.axhline(0, color=GREY, linewidth=0.7, zorder=2.5)
    stride = math.ceil(places.size * (max(map(len, names)) + 1.5) / 50)
    ticks = [*places[: max(1, places.size - stride) : stride], places[-1]]
    ax.set_xticks(ticks, [names[place] for place in ticks], fontsize=SMALL)
    response = view.model.sample.response.label
    across = (
        f"{response} ({view.model.units()})"
        if view.model.family.discrete and "count" not in response.lower()
        else response
    )
    dress(ax, "Hanging rootogram", across, f"√Frequency ({view.target}, rows)")
