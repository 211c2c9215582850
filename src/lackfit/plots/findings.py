"""The plot that shows each finding, with a line on how to read it; and one figure of those that suit a model."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lackfit.checks.finding import Finding, Results
from lackfit.errors import LackfitError
from lackfit.families.rows import Rows
from lackfit.frames import Factor
from lackfit.model.fit import Fit
from lackfit.plots import estimates, levels, neighbours
from lackfit.plots.canvas import figure_of, new_panels
from lackfit.plots.kinds import KINDS
from lackfit.plots.readings import READINGS
from lackfit.plots.view import View

_MOST_PANELS = 9


class Panel(NamedTuple):
    key: tuple[str, str | None]  # the same for panels that show the same thing
    draw: Callable[[Axes], None]
    reading: str = ""


class Panels:
    """Chooses panels for one set of results. They share their residuals."""

    def __init__(self, results: Results) -> None:
        self.results, self.model = results, results.model
        self.view = View(self.model, seed=results.seed, outside_cluster=results.cluster)

    def kind(self, kind: str, reading: str = "", view: View | None = None) -> Panel:
        view = view or self.view
        return Panel((kind, view.name), partial(KINDS[kind].draw, view), READINGS.get(reading, ""))

    def of(self, finding: Finding) -> Panel | None:
        """None for a finding that no plot shows."""
        choose = _CHOICES.get(finding.check)
        return None if choose is None or finding.status == "not_applicable" else choose(self, finding)

    def distribution(self, finding: Finding) -> Panel:
        return self.kind("fitted", "pooled") if self.model.is_binary else self.kind("qq", "qq")

    def outliers(self, finding: Finding) -> Panel:
        # A single trial's quantile residual is mostly its random part.
        residual, reading = ("pearson", "surprises") if self.model.is_binary else (self.view.kind, "outliers")
        return self.kind("fitted", reading, replace(self.view, residual=residual, marked=finding.rows))

    def _along(self, finding: Finding) -> View:
        on_link = finding.predictor is None and isinstance(self.model.distribution(), Rows)
        return replace(self.view, name=finding.predictor, scale="link" if on_link else "mean")

    def trend(self, finding: Finding) -> Panel:
        kind = "predictor" if finding.predictor else "binned" if self.model.is_binary else "fitted"
        return self.kind(kind, "trend", self._along(finding))

    def spread(self, finding: Finding) -> Panel:
        return self.kind("scale_location", "spread", self._along(finding))

    def _factor(self, group: str | None) -> Factor | None:
        groups = self.model.sample.groups
        return None if group is None else groups.get(group, self.results.cluster)

    def random_slope(self, finding: Finding) -> Panel | None:
        if (factor := self._factor(finding.group)) is None or finding.predictor is None:
            return None
        draw = partial(levels.slopes, self._along(finding), group=str(finding.group), factor=factor)
        return Panel(("slopes", finding.predictor), draw, READINGS["slopes"])

    def effects(self, finding: Finding, reading: str, target: str) -> Panel | None:
        names = estimates.effect_names(self.model)
        own = [name for name in names if finding.group is None or name.endswith(f" | {finding.group}")]
        name = next((name for name in own if name.partition(" | ")[0] in finding.terms), next(iter(own), None))
        view = replace(self.view, name=name, chosen_target=target)
        return None if name is None else self.kind("random_effects", reading, view)

    def clustering(self, finding: Finding) -> Panel | None:
        if (factor := self.results.cluster) is None:
            return None
        draw = partial(levels.outside_cluster, replace(self.view, name=finding.group), factor=factor)
        return Panel(("cluster", finding.group), draw, READINGS["clustering"])

    def temporal(self, finding: Finding) -> Panel | None:
        if (time := self.results.time) is None:
            return None
        series = self._factor(finding.group) if self.results.cluster is None else self.results.cluster
        steps = "distinct times apart" + (f", within {finding.group}" if finding.group else "")
        draw = partial(
            neighbours.correlogram, self.view, time=time, series=series if finding.group else None, steps=steps
        )
        return Panel(("temporal", None), draw, READINGS["lags"])

    def spatial(self, finding: Finding) -> Panel | None:
        if (coords := self.results.coords) is None:
            return None
        if coords.shape[1] == 1:
            draw = partial(neighbours.correlogram, self.view, time=coords[:, 0], series=None, steps="places apart")
            return Panel(("spatial", None), draw, READINGS["lags"])
        given = self.results.arguments["coords"]
        names = list(getattr(given, "columns", given)[:2])
        if not all(isinstance(name, str) for name in names):
            names = ["First coordinate", "Second coordinate"]
        draw = partial(neighbours.residual_map, self.view, coords=coords, names=names)
        return Panel(("spatial", None), draw, READINGS["map"])

    def influence(self, finding: Finding) -> Panel | None:
        if finding.clusters and isinstance(self.model, Fit):
            draw = partial(estimates.cluster_influence, self.model, group=str(finding.group))
            return Panel(("influence", finding.group), draw, READINGS["influence"])
        return None if self.model.hat_values is None else self.kind("leverage", "leverage")

    def _usual(self) -> Iterator[Panel]:
        """Those that suit the model, the most telling first."""
        model, whole = self.model, self.view.has_distribution
        yield self.kind("fitted")
        if whole:
            yield self.kind("qq")
        if model.is_binary:
            yield self.kind("calibration")
        else:
            yield self.kind("rootogram" if whole and model.family.has_zeros else "scale_location")
        if names := estimates.effect_names(model):
            yield self.kind("random_effects", view=replace(self.view, name=next(iter(names))))
        if model.hat_values is not None:
            yield self.kind("leverage")
        if not model.is_binary:
            yield self.kind("variance")
        for name in model.sample.predictors:
            yield self.kind("predictor", view=replace(self.view, name=name))
        if not model.is_binary:
            yield from map(self.kind, ("scale_location", "binned"))

    def overview(self) -> Figure:
        """The first three usual panels; those of the faults found; and more usual ones, to fill the last row."""
        usual = list(self._usual())
        faults = [
            panel
            for status in ("problem", "caution")
            for finding in self.results.findings.values()
            if finding.status == status and (panel := self.of(finding))
        ]
        needed = len({panel.key for panel in (*usual[:3], *faults)})
        distinct: dict[tuple[str, str | None], Panel] = {}
        for panel in (*usual[:3], *faults, *usual[3:]):
            distinct.setdefault(panel.key, panel)
        count = min(len(distinct), 6 if needed <= 6 else _MOST_PANELS)
        figure, axes = new_panels(4 if count == 5 and needed < 5 else count)
        for panel, ax in zip(distinct.values(), axes, strict=False):
            panel.draw(ax)
        return figure


_CHOICES: dict[str, Callable[[Panels, Finding], Panel | None]] = {
    "distribution": Panels.distribution,
    "dispersion": lambda panels, _: panels.kind("variance", "variance"),
    "zeros": lambda panels, _: panels.kind("rootogram", "rootogram"),
    "outliers": Panels.outliers,
    "trend": Panels.trend,
    "spread": Panels.spread,
    "random_slope": Panels.random_slope,
    "random_normality": lambda panels, finding: panels.effects(finding, "normality", "sampled"),
    "singularity": lambda panels, finding: panels.effects(finding, "effects", "conditional"),
    "clustering": Panels.clustering,
    "temporal": Panels.temporal,
    "spatial": Panels.spatial,
    "influence": Panels.influence,
}


def plot_finding(results: Results, finding: Finding, ax: Axes | None = None) -> Figure:
    """The plot that stands beside this finding in the report."""
    if (panel := Panels(results).of(finding)) is None:
        raise LackfitError(f"No plot shows the {finding.check} check of this model. {finding.message}")
    ax = new_panels(1)[1][0] if ax is None else ax
    figure = figure_of(ax)
    panel.draw(ax)
    return figure
