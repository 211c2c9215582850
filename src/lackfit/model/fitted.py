"""Residuals and the table, written once for any model that gives each row a distribution."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lackfit.arrays import Floats
from lackfit.errors import LackfitError, require_one_of
from lackfit.families.family import Family
from lackfit.families.rows import Rows
from lackfit.model.options import name_list, whole_count
from lackfit.model.sample import Sample
from lackfit.targets import Distribution, by_parts, check_target
from lackfit.targets.ranks import quantile_residuals, simulated_residuals

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lackfit.report import Report

KINDS = ("response", "pearson", "deviance", "working", "quantile", "simulated")
EXTREME_DEVIANCE = 3
_SIMULATIONS = 250


class Fitted(ABC):
    """A model's predictions for the rows of a sample. Results with a value a row have the input's length and index."""

    @property
    @abstractmethod
    def sample(self) -> Sample: ...

    @property
    @abstractmethod
    def family(self) -> Family: ...

    @abstractmethod
    def distribution(self, target: str = "conditional", seed: int = 0) -> Distribution:
        """The distribution of each row used."""

    @property
    def _has_free_scale(self) -> bool:
        return self.family.free_scale

    @property
    def _dispersions(self) -> Floats:
        """Those of the rows that count, or one for all."""
        rows = self.distribution()
        if not isinstance(rows, Rows):
            return np.ones(1)
        return rows.dispersion if rows.dispersion.size == 1 else rows.dispersion[self.sample.response.active]

    @property
    def scale(self) -> float:
        """The free scale φ at its maximum-likelihood value, which Pearson and deviance residuals leave out; or 1.

        Where it differs by row, this is its geometric mean.
        """
        return float(np.exp(np.log(self._dispersions).mean())) if self._has_free_scale else 1.0

    @property
    def standardizing_scale(self) -> float:
        """The φ that standardized residuals and Cook's distances divide by."""
        return self.scale

    @property
    def hat_values(self) -> Floats | None:
        """Leverage on the rows used, if the model has any."""
        return None

    @property
    def nobs(self) -> int:
        """The rows used, not counting those of zero weight."""
        return int(np.count_nonzero(self.sample.response.active))

    @cached_property
    def is_binary(self) -> bool:
        return self.family.has_trials and bool(self.sample.response.size.max() <= 1)

    def units(self, kind: str = "response", standardized: bool = False) -> str:
        require_one_of("kind of residual", kind, KINDS)
        family, label = self.family, self.sample.response.label
        if kind == "response":
            return "successes" if family.has_trials else "counts" if family.discrete else f"units of {label}"
        if kind == "working":
            rows = self.distribution()
            return f"{rows.likelihood.link.name} scale" if isinstance(rows, Rows) else "link scale"
        if kind in ("quantile", "simulated"):
            return "normal scores"
        if standardized or not (self._has_free_scale or family.quasi_for):
            return "SDs"
        is_plain = family.name == "gaussian" and np.all(self.sample.response.size == 1)
        return f"units of {label}" if is_plain and np.ptp(self._dispersions) == 0 else "SDs × √φ"

    def fitted(self, target: str = "conditional", seed: int = 0) -> pd.Series:
        """The expected response in the response's units: trials × p for a binomial."""
        return self.sample.series(self._under(target, seed).mean, f"fitted value ({target}, {self.units()})")

    def zero_probability(self, target: str = "conditional", seed: int = 0) -> pd.Series:
        """P(Y = 0) for each row."""
        self.require_distribution("zero probabilities", weighted_too=False)
        return self.sample.series(self._under(target, seed).zero_probability, f"probability of zero ({target})")

    def residuals(
        self,
        kind: str = "deviance",
        target: str = "conditional",
        standardized: bool = False,
        seed: int = 0,
        *,
        simulations: int = _SIMULATIONS,
    ) -> pd.Series:
        """One of six kinds of residual against one of three targets. The Series' name states both, and the units."""
        values = self.residual_values(kind, target, standardized, seed, simulations)
        name = f"{'standardized ' if standardized else ''}{kind} residual ({target}, {self.units(kind, standardized)})"
        return self.sample.series(values, name)

    def residual_values(
        self,
        kind: str,
        target: str = "conditional",
        standardized: bool = False,
        seed: int = 0,
        simulations: int = _SIMULATIONS,
    ) -> Floats:
        """`residuals` as an array over the rows used."""
        require_one_of("kind of residual", kind, KINDS)
        check_target(target)
        if reason := self._refusal(kind, target, standardized):
            raise LackfitError(reason)
        if kind in ("quantile", "simulated"):
            count, quantiles = whole_count(simulations, "simulations"), self._quantiles(target, seed)
            return quantiles.copy() if kind == "quantile" else simulated_residuals(quantiles, seed, count)
        response, rows = self.sample.response, self._under(target, seed)
        gap = response.y - rows.mean
        if kind == "response":
            return gap
        with np.errstate(divide="ignore", invalid="ignore"):
            if kind == "pearson":
                values = np.where(gap == 0, 0, gap * np.sqrt(response.weight * self.scale / rows.variance))
            elif not isinstance(rows, Rows):
                raise LackfitError(f"{kind.capitalize()} residuals need a likelihood. Use 'quantile' or 'pearson'.")
            elif kind == "working":
                return rows.working(response.y)
            else:
                values = np.sign(gap) * np.sqrt(self._deviance_shares(rows))
            return self._standardize(values) if standardized else values

    def _quantiles(self, target: str, seed: int) -> Floats:
        """The last ones are kept, since simulated residuals start from them."""
        response, key = self.sample.response, repr((target, seed))
        if (scores := self._last_quantiles.get(key)) is None:
            scores = np.where(response.active, quantile_residuals(self._under(target, seed), response.y, seed), np.nan)
            self._last_quantiles.clear()
            self._last_quantiles[key] = scores
        return scores

    @cached_property
    def _last_quantiles(self) -> dict[str, Floats]:
        return {}

    def _deviance_shares(self, rows: Rows) -> Floats:
        y = self.sample.response.y
        return self.scale * self.sample.response.weigh(by_parts(lambda part: rows.take(part).deviance(y[part]), y.size))

    def _standardize(self, residuals: Floats) -> Floats:
        return residuals / np.sqrt(self.standardizing_scale * self._unexplained())

    def _unexplained(self) -> Floats:
        """1 − h; NaN, as in R, for a row that is fitted exactly whatever its value."""
        hat = np.asarray(self.hat_values)
        return np.where(hat < 1 - 1e-10, 1 - hat, np.nan)

    def _under(self, target: str, seed: int) -> Distribution:
        check_target(target)
        return self.distribution(target, seed)

    def _refusal(self, kind: str, target: str, standardized: bool = False) -> str | None:
        if not isinstance(standardized, bool | np.bool_):
            return f"standardized must be True or False, not {standardized!r}."
        if standardized and kind not in ("pearson", "deviance"):
            return f"Only Pearson and deviance residuals are standardized. Use one of those, or plain {kind} residuals."
        if standardized and self.hat_values is None:
            return "Standardized residuals need leverage, which values alone do not give. Use quantile residuals."
        if target == "marginal" and (standardized or kind in ("deviance", "working")) and self.has_random_effects:
            what = "Standardized" if standardized else kind.capitalize()
            return (
                f"{what} residuals have no marginal form. Use target='conditional', "
                "or marginal 'response', 'pearson' or 'quantile' residuals."
            )
        return self._lacks_distribution(f"{kind} residuals", True) if kind in ("quantile", "simulated") else None

    @property
    def has_random_effects(self) -> bool:
        return False

    def _lacks_distribution(self, what: str, weighted_too: bool) -> str | None:
        if self.family.quasi_for:
            return f"{self.family.name} has no distribution, so it gives no {what}. Fit {self.family.quasi_for}."
        if weighted_too and self.sample.response.is_weighted:
            return (
                f"These weights multiply each row's log-likelihood, so a row is not one draw and gives no {what}. "
                "Repeat each row as often as its weight; or, for an exposure, use an offset."
            )
        return None

    def require_distribution(self, what: str, weighted_too: bool = True) -> None:
        if reason := self._lacks_distribution(what, weighted_too):
            raise LackfitError(reason)

    def cooks_values(self) -> Floats:
        hat = np.asarray(self.hat_values)
        pearson = self.residual_values("pearson", standardized=True)
        with np.errstate(divide="ignore", invalid="ignore"):
            return pearson**2 * hat / (self._unexplained() * hat.sum())

    def table(self, target: str = "conditional", seed: int = 0, *, kinds: Iterable[str] | None = None) -> pd.DataFrame:
        """A row an observation: the model's columns, the fitted value, and every residual that the target has."""
        sample, response = self.sample, self.sample.response
        rows = self._under(target, seed)
        if kinds is None:
            kinds = [kind for kind in KINDS if not self._refusal(kind, target)]
            kinds = [kind for kind in kinds if isinstance(rows, Rows) or kind not in ("deviance", "working")]
        values = {"observed": response.y}
        if self.family.has_trials and not self.is_binary:
            values["trials"] = response.size
        values[f"fitted_{target}"] = rows.mean
        for kind in name_list([kinds] if isinstance(kinds, str) else kinds, "kinds"):
            values[f"{kind}_{target}"] = plain = self.residual_values(kind, target, seed=seed)
            if not self._refusal(kind, target, standardized=True):
                values[f"standardized_{kind}_{target}"] = self._standardize(plain)
        if self.hat_values is not None:
            values |= {"leverage": self.hat_values, "cooks_distance": self.cooks_values()}
        computed: dict[str, Any] = {name: sample.spread(column) for name, column in values.items()}
        computed["extreme"] = sample.spread(self._extreme_rows(values.get("deviance_conditional"))) == 1
        if "trials" in values:
            computed["single_trial"] = computed["trials"] == 1
        own = sample.frame[list(sample.columns)]
        for name, factor in sample.groups.items():
            if name not in own:
                codes = np.nan_to_num(sample.spread(factor.codes), nan=-1).astype(int)
                own = own.assign(**{name: np.array([*factor.labels, None], object)[codes]})
        for name in computed.keys() & own.columns:
            if np.array_equal(pd.to_numeric(own[name], errors="coerce"), computed[name], equal_nan=True):
                own = own.assign(**{name: computed.pop(name)})
            else:
                own = own.rename(columns={name: f"{name}_data"})
        parts = own.reset_index(drop=True), pd.DataFrame(computed)
        return pd.concat(parts, axis=1).set_axis(sample.index).rename_axis(columns=None)

    def plot(
        self,
        kind: str = "fitted",
        residual: str | None = None,
        standardized: bool = False,
        target: str | None = None,
        scale: str = "mean",
        ax: Any = None,
        seed: int = 0,
        *,
        name: Any = None,
    ) -> "Figure":
        """A matplotlib figure, neither shown nor saved.

        The kinds are fitted, qq, scale_location, leverage, predictor, cluster, binned, calibration, variance,
        rootogram, random_effects and profile. Each picks the residual and target that suit the model, unless told.
        `name` is the predictor, grouping, random effect or parameter; `scale="link"` plots against the link scale.
        """
        from lackfit.plots.kinds import plot
        from lackfit.plots.view import View

        return plot(kind, View(self, residual, standardized, target, scale, name, seed), ax)

    def check(self, **options: Any) -> "Report":
        """`lackfit.check` of this model, with the same options."""
        from lackfit.report import check

        return check(self, **options)

    def _extreme_rows(self, deviance: Floats | None) -> Floats:
        """A free scale is divided out, since ±3 of the response's own units would mean nothing."""
        if not isinstance(self.distribution(), Rows):
            return np.abs(self.residual_values("quantile")) > EXTREME_DEVIANCE
        deviance = self.residual_values("deviance") if deviance is None else deviance
        return np.abs(deviance) > EXTREME_DEVIANCE * np.sqrt(self.standardizing_scale)
