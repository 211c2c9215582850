"""What a panel is asked to show, and the arrays behind it, on the rows that count."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.errors import LackfitError, require_one_of
from lackfit.families.rows import Rows
from lackfit.frames import Factor
from lackfit.model.fitted import KINDS, Fitted
from lackfit.model.options import switch
from lackfit.ordering import greatest
from lackfit.plots.canvas import is_wide
from lackfit.targets import Distribution, check_seed, check_target
from lackfit.targets.marginal import Marginal

NORMAL_SCORES = ("quantile", "simulated")
_SCALES = ("mean", "link")


class Along(NamedTuple):
    """A horizontal axis, with a value a row."""

    values: Floats
    label: str
    subject: str  # what a title calls it
    logarithmic: bool = False
    is_date: bool = False

    @property
    def even(self) -> Floats:
        """The values on the scale on which they are drawn."""
        return np.log10(self.values) if self.logarithmic else self.values


@dataclass(frozen=True, eq=False)
class View:
    """None leaves a choice to the panel."""

    model: Fitted
    residual: str | None = None
    standardized: bool = False
    chosen_target: str | None = None
    scale: str = "mean"
    name: Any = None
    seed: int = 0
    outside_cluster: Factor | None = None  # a grouping that the model lacks
    marked: tuple[Any, ...] = ()  # index labels of the rows to label, in place of the most extreme
    cache: dict[Any, Floats] = field(default_factory=dict)  # residuals, shared by the panels of one report

    def __post_init__(self) -> None:
        if self.chosen_target is not None:
            check_target(self.chosen_target)
        if self.residual is not None:
            require_one_of("kind of residual", self.residual, KINDS)
        require_one_of("scale", self.scale, _SCALES)
        switch(self.standardized, "standardized")
        check_seed(self.seed)

    @property
    def has_distribution(self) -> bool:
        return not (self.model.family.quasi_for or self.model.sample.response.is_weighted)

    @property
    def kind(self) -> str:
        """The kind of residual."""
        return self.residual or ("quantile" if self.has_distribution and not self.standardized else "pearson")

    @property
    def target(self) -> str:
        """Only at sampled effects are a right mixed model's normal scores independent and normal."""
        is_sampled = self.model.has_random_effects and self.kind in NORMAL_SCORES
        return self.chosen_target or ("sampled" if is_sampled else "conditional")

    @cached_property
    def rows(self) -> Integers:
        return np.flatnonzero(self.model.sample.response.active)

    @cached_property
    def distribution(self) -> Distribution:
        return self.model.distribution(self.target, self.seed)

    @cached_property
    def residuals(self) -> Floats:
        key = (self.kind, self.target, self.standardized, self.seed)
        if key not in self.cache:
            self.cache[key] = self.model.residual_values(*key)[self.rows]
        return self.cache[key]

    def label(self, before: str = "", units: str | None = None) -> str:
        """The residual's kind, target and units."""
        text = f"{before}{'standardized ' * self.standardized}{self.kind.replace('pearson', 'Pearson')} residual"
        return f"{text[0].upper()}{text[1:]} ({self.target}, {units or self.model.units(self.kind, self.standardized)})"

    def root_label(self) -> str:
        return "√|" + self.label().replace(" (", "| (", 1)

    @cached_property
    def trials(self) -> Floats:
        """What each row's response is counted out of: its trials, or 1."""
        size = self.model.sample.response.size[self.rows]
        return size if self.model.family.has_trials else np.ones(size.size)

    @property
    def single_trials(self) -> Floats | None:
        """Which rows of grouped data rest on one trial."""
        return self.trials == 1 if self.model.family.has_trials and not self.model.is_binary else None

    @cached_property
    def clusters(self) -> list[Factor]:
        """The groupings within which residuals may be correlated. Sampled effects leave none in the model's own."""
        absorbed = self.model.has_random_effects and self.target == "sampled"
        factors = [*(() if absorbed else self.model.sample.groups.values()), self.outside_cluster]
        return [factor.take(self.rows) for factor in factors if factor is not None]

    def name_row(self, position: int) -> str:
        single = self.single_trials
        weak = " (one trial)" if single is not None and single[position] else ""
        return self.model.sample.name_row(int(self.rows[position])) + weak

    def to_label(self, size: Floats) -> Integers:
        """The marked rows, or else the three where `size` is greatest."""
        if not self.marked:
            return greatest(size)
        sample = self.model.sample
        is_marked = sample.frame.index.isin(self.marked[:5])[sample.rows[self.rows]]
        return greatest(np.where(is_marked, size, np.nan), len(self.marked[:5]))

    @cached_property
    def fitted(self) -> Along:
        """The fixed part of the predictor: against conditional fitted values, a right mixed model shows a slope."""
        model = self.model
        rows: Any = model.distribution("marginal" if model.has_random_effects else "conditional")
        rows = rows.rows if isinstance(rows, Marginal) else rows
        part = ", fixed effects only" * model.has_random_effects
        if self.scale == "link":
            if not isinstance(rows, Rows):
                raise LackfitError("This model has no link, and so no linear predictor. Use scale='mean'.")
            label = f"Linear predictor{part} ({rows.likelihood.link.name} scale)"
            return Along(rows.eta[self.rows], label, "the linear predictor")
        values = rows.mean[self.rows] / self.trials
        if model.family.has_trials:
            return Along(values, f"Fitted probability{part}", "fitted values")
        # A mean that ran off to zero would take most of a logarithmic axis.
        is_log = model.family.scale == "log" and is_wide(values) and values.min() > 1e-7 * values.max()
        return Along(values, f"Fitted value{part} ({model.units()})", "fitted values", is_log)

    @cached_property
    def along(self) -> Along | Factor:
        """The named column, or else the fitted values."""
        if self.name is None:
            return self.fitted
        sample = self.model.sample
        is_known = isinstance(self.name, str) and self.name in sample.predictors
        values = sample.predictors[self.name] if is_known else sample.values_of(self.name, "name")
        if isinstance(values, Factor):
            return values.take(self.rows)
        values = values[self.rows]
        is_date = self.subject in sample.frame.columns and sample.frame[self.subject].dtype.kind == "M"
        is_skewed = is_wide(values) and np.median(values) < values.max() / 20
        return Along(values, self.subject, self.subject, bool(is_skewed), is_date)

    @property
    def subject(self) -> str:
        """What `name` is called."""
        return self.name if isinstance(self.name, str) else str(getattr(self.name, "name", None) or "the given values")
