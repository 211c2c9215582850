"""Residuals averaged over bins or levels, with the limits of a right model."""

from typing import NamedTuple

import numpy as np
from scipy import special

from lackfit.arrays import Booleans, Floats, Integers
from lackfit.frames import Factor
from lackfit.plots.bands import tail_of_each, total_limits, variance_of_sums
from lackfit.plots.view import View


class Totals(NamedTuple):
    """A value a group. Response residuals are averaged over trials, and all others over rows."""

    size: Floats
    mean: Floats
    sd: Floats  # of the mean
    low: Floats
    high: Floats
    single: Booleans  # the group is one trial

    @property
    def outside(self) -> Booleans:
        slack = 1e-9 * (self.high - self.low) + 1e-9 * self.sd
        return (self.mean < self.low - slack) | (self.mean > self.high + slack)


class Moments(NamedTuple):
    """A value a row. `variance` is that of one unit of weight."""

    weight: Floats
    mean: Floats
    variance: Floats


def moments(view: View) -> Moments:
    model, rows = view.model, view.distribution
    variance = rows.variance[view.rows] * model.standardizing_scale / model.scale
    return Moments(model.sample.response.weight[view.rows], rows.mean[view.rows], variance)


def totals(view: View, groups: Integers, clusters: list[Factor] | None = None) -> Totals:
    """The limits allow for these `clusters`, by default the view's."""
    residuals, family = np.nan_to_num(view.residuals), view.model.family
    weight = view.model.sample.response.weight[view.rows]
    trials = np.bincount(groups, weight * view.trials)
    tail, single = tail_of_each(trials.size), (trials == 1) & family.has_trials
    if view.kind == "response":
        _, expected, variance = moments(view)
        size, sums, sd = trials, np.bincount(groups, weight * residuals), np.sqrt(weight * variance)
        scores = np.divide(weight * residuals, sd, out=np.zeros(sd.size), where=sd > 0)
    else:
        size, sums = np.bincount(groups).astype(float), np.bincount(groups, residuals)
        scores, sd = residuals, np.full(groups.size, residuals.std())
    variance = variance_of_sums(sd, scores, groups, view.clusters if clusters is None else clusters)
    if view.kind == "response" and family.support not in ("real", "unit"):
        expected = np.bincount(groups, weight * expected)
        low, high = (
            limit - expected for limit in total_limits(expected, variance, trials if family.has_trials else None, tail)
        )
    else:
        low = special.ndtri(tail) * np.sqrt(variance)
        high = -low
    return Totals(size, sums / size, np.sqrt(variance) / size, low / size, high / size, single)


def mean_label(view: View) -> str:
    return view.label("mean ", "proportion" if view.kind == "response" and view.model.family.has_trials else None)
