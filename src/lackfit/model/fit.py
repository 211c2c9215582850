"""A fitted model, with its results labelled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lackfit.arrays import Floats
from lackfit.errors import LackfitError, require_one_of, warn
from lackfit.families.family import Family
from lackfit.frames import Factor, as_frame, as_values, has_length, one_column
from lackfit.model import estimates, prediction
from lackfit.model.clusters import cluster_table
from lackfit.model.fitted import Fitted
from lackfit.model.grouping import group_rows
from lackfit.model.notes import Note
from lackfit.model.options import switch, whole_count
from lackfit.model.profile import profile_of
from lackfit.model.sample import Sample, aligned, take
from lackfit.model.saturated import against_saturated, null_rows
from lackfit.model.shares import VarianceShares, variance_shares
from lackfit.model.solution import Solution, solve
from lackfit.model.specification import Arguments, Model, specify
from lackfit.targets import Distribution, check_target

if TYPE_CHECKING:
    from lackfit.model.tables import Summary


def fit(
    formula: str,
    data: Any,
    *,
    family: str,
    link: str | None = None,
    weights: Any = None,
    offset: Any = None,
    zero_inflation: str | None = None,
    dispersion: str | None = None,
    quadrature: Any = "auto",
    reml: bool | None = None,
) -> "Fit":
    """Fit a generalized linear model or, if the formula has a random term, a mixed one.

    `formula` is in R's and lme4's syntax, and `data` is a pandas, polars or pyarrow table or a dict of columns.
    `weights` and `offset` are a column's name or an array; `zero_inflation` and `dispersion` are one-sided formulas.
    `quadrature` is "auto", 1 for Laplace's approximation, or a number of nodes. REML is the default for Gaussian
    mixed models.
    """
    arguments = Arguments(formula, family, link, weights, offset, zero_inflation, dispersion, quadrature, reml)
    return announced(solve(specify(arguments, as_frame(data))))


@lru_cache(maxsize=32)
def _index(names: tuple[str, ...]) -> pd.Index:
    """Making one takes a tenth of a small refit's time."""
    return pd.Index(names, dtype=object)


def announced(solution: Solution) -> "Fit":
    """The fit, after a warning for each thing that makes some of its estimates unusable."""
    for note in solution.faults:
        warn(note.message)
    return Fit(solution)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Fitted):
    """A GLM or GLMM at its estimates. It never changes, and can be pickled."""

    solution: Solution
    adopted = False  # true for another library's model that no call of `fit` on the user's data would give

    def __repr__(self) -> str:
        state = "" if self.converged else ", NOT CONVERGED"
        return f"<lackfit.Fit {self.formula}; {self.family.name}, {self.link} link, {self.nobs:,} rows{state}>"

    @property
    def model(self) -> Model:
        return self.solution.model

    @property
    def sample(self) -> Sample:
        return self.model.sample

    @property
    def family(self) -> Family:
        return self.model.family

    @property
    def formula(self) -> str:
        return self.model.arguments.formula

    @property
    def link(self) -> str:
        return self.model.likelihood.link.name

    @property
    def has_random_effects(self) -> bool:
        return bool(self.model.mean.random)

    @property
    def converged(self) -> bool:
        return self.solution.converged

    @property
    def iterations(self) -> int:
        return self.solution.estimate.iterations

    @property
    def quadrature(self) -> int:
        """The nodes that were used for each effect: 1 for Laplace's approximation, or where none is needed."""
        return self.solution.estimate.nodes

    @property
    def reml(self) -> bool:
        return self.solution.estimate.restricted

    @property
    def notes(self) -> tuple[Note, ...]:
        """Non-convergence, separation, aliased columns, singularity or a poor approximation, each with advice."""
        return self.solution.notes

    @property
    def singular(self) -> bool:
        return any(note.topic == "singularity" for note in self.notes)

    @property
    def _names(self) -> pd.Index:
        return _index(self.model.mean.names).view()

    @cached_property
    def _without_estimate(self) -> Floats:
        """0 for a coefficient that has an estimate; NaN for an aliased one; ±inf or NaN under separation."""
        separation = self.solution.separation
        return np.where(self.solution.design.basis.aliased, np.nan, 0.0 if separation is None else separation.limits)

    @cached_property
    def _covariance(self) -> Floats:
        transform = self.solution.design.basis.transform
        covariance = transform.dot(self.solution.covariance).dot(transform.T)
        if self.solution.faults:
            gaps = self._without_estimate != 0
            covariance[gaps] = covariance[:, gaps] = np.nan
        return covariance

    @property
    def coef(self) -> pd.Series:
        """Fixed effects of the mean: NaN where aliased, and infinite under separation."""
        return pd.Series(self.solution.coefficients + self._without_estimate, self._names, name="estimate")

    @property
    def se(self) -> pd.Series:
        return pd.Series(np.sqrt(self._covariance.diagonal()), self._names, name="standard error", copy=False)

    @property
    def vcov(self) -> pd.DataFrame:
        return pd.DataFrame(self._covariance, self._names, self._names, copy=True)

    @property
    def side_coef(self) -> dict[str, pd.DataFrame]:
        """Estimates and standard errors for zero_inflation (on the logit scale) and dispersion (on the log scale)."""
        return estimates.side_coefficients(self.solution)

    @property
    def family_parameters(self) -> dict[str, float]:
        """Those in the family's variance formula, unless a dispersion formula makes one differ by row."""
        family, rows = self.family, self.solution.conditional
        values = {"phi": self.standardizing_scale} if family.quasi_for else {}
        if family.dispersion is not None and "dispersion" not in self.model.sides:
            values[family.dispersion.symbol] = float(rows.dispersion.flat[0])
        values |= {"power": float(rows.power.flat[0])} if family.has_power else {}
        return dict.fromkeys(values, math.nan) if estimates.is_wholly_separated(self.solution) else values

    @property
    def wald_df(self) -> float:
        """The degrees of freedom of Wald tests: those of the residuals where a GLM estimates φ, else infinite."""
        has_scale = self.family.free_scale or self.family.quasi_for
        return self.df_resid if has_scale and self.solution.is_classical else math.inf

    def confint(
        self,
        level: float = 0.95,
        method: str = "wald",
        *,
        parameters: str | Sequence[str] = "fixed",
        replicates: int = 999,
        seed: int = 0,
        executor: Any = None,
    ) -> pd.DataFrame:
        """Intervals by the method "wald", "profile" or "bootstrap".

        `parameters` is "fixed", some names, or "all", which adds variance components and the family's parameters.
        """
        from lackfit.inference.intervals import intervals

        return intervals(self, level, method, parameters, replicates, seed, executor)

    @cached_property
    def variance_shares(self) -> VarianceShares:
        """The variances behind `icc` and R², or the reason why this model has none."""
        return variance_shares(self.solution)

    @property
    def icc(self) -> float:
        """The random effects' share of the variance that the fixed effects leave, on the link's scale."""
        return self.variance_shares.icc

    @property
    def r2_marginal(self) -> float:
        """The fixed effects' share of the variance, on the link's scale."""
        return self.variance_shares.r2_marginal

    @property
    def r2_conditional(self) -> float:
        """The share of fixed and random effects together."""
        return self.variance_shares.r2_conditional

    @property
    def loglik(self) -> float:
        """With every constant; the restricted one under REML; NaN for a quasi family."""
        return math.nan if self.family.quasi_for else -self.solution.estimate.value

    @property
    def parameter_count(self) -> int:
        return self.solution.design.parameter_count

    @property
    def aic(self) -> float:
        return 2 * self.parameter_count - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.nobs) * self.parameter_count - 2 * self.loglik

    @cached_property
    def deviance(self) -> float:
        """The sum of the squared conditional deviance residuals."""
        return float(self._deviance_shares(self.solution.conditional).sum())

    @cached_property
    def null_deviance(self) -> float:
        """The deviance with the offset and the intercept alone, and no random effects."""
        return float(self._deviance_shares(null_rows(self.solution)).sum())

    @property
    def df_resid(self) -> int:
        return self.solution.df_resid

    @property
    def random_cov(self) -> dict[str, pd.DataFrame]:
        return estimates.random_covariances(self.solution)

    @property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """Each cluster's conditional modes."""
        return estimates.random_effects(self.solution)

    def distribution(self, target: str = "conditional", seed: int = 0) -> Distribution:
        if target == "conditional" or not self.has_random_effects:
            return self.solution.conditional
        return self.solution.marginal if target == "marginal" else self.solution.sampled(seed)

    @property
    def _has_free_scale(self) -> bool:
        return self.family.free_scale and not self.model.holds_dispersion

    @property
    def standardizing_scale(self) -> float:
        return self.scale * self.solution.pearson_ratio

    @property
    def hat_values(self) -> Floats:
        return self.solution.hat_values

    def leverage(self) -> pd.Series:
        """The hat matrix's diagonal; in a mixed model, that of the penalized fit on fixed and random effects."""
        return self.sample.series(self.hat_values, "leverage")

    def cooks_distance(self) -> pd.Series:
        return self.sample.series(self.cooks_values(), "Cook's distance")

    def predict(
        self, data: Any = None, target: str = "conditional", scale: str = "mean", seed: int = 0, *, offset: Any = None
    ) -> pd.Series:
        """The mean per trial, or the linear predictor. An unseen cluster's effect is averaged over.

        Under separation a value can be infinite, or NaN where the data leave it open.
        """
        check_target(target)
        require_one_of("scale", scale, ("mean", "link"))
        name = f"predicted {'mean' if scale == 'mean' else 'linear predictor'} ({target})"
        if data is None:
            if offset is not None:
                raise LackfitError("offset= goes with new data. Pass the data too.")
            rows: Any = self.distribution(target, seed)
            return self.sample.series(prediction.for_fitted_rows(self.solution, rows, scale), name)
        frame = as_frame(data)
        values = prediction.for_new_rows(self.solution, frame, target, scale, seed, offset)
        return pd.Series(values, frame.index, name=name)

    def simulate(self, count: int = 1, target: str = "marginal", seed: int = 0) -> pd.DataFrame:
        """Rows × count new responses, in the response's units; by default with fresh random effects in each."""
        check_target(target)
        self.require_distribution("simulations")
        draws = prediction.simulate(self.solution, whole_count(count, "count"), target, seed)
        whole = draws if len(draws) == len(self.sample.frame) else self.sample.spread(draws)
        return pd.DataFrame(whole, self.sample.index, copy=False)

    def refit(self, response: Any) -> "Fit":
        """The same design with another response, in the units that `simulate` gives: successes for a binomial."""
        sample, old, response = self.sample, self.sample.response, one_column(response)
        is_short = has_length(response) and len(response) == sample.rows.size < len(sample.frame)
        given = as_values(response if is_short else aligned(sample.frame, response, "The response"), "The response")
        values = given if is_short else take(given, sample.rows)
        if isinstance(values, Factor):
            events = values.levels if values.is_boolean else values.positions_in(old.levels)
            if np.any(np.asarray(events) < 0):
                raise LackfitError(
                    f"The new response has labels that {old.label} lacks. Give numbers, or the same labels."
                )
            values = values.spread(events) * (old.size if old.tallied else 1)
        model = self.model.with_response(self.model.reader().checked(values, old.size))
        # These likelihoods can have several maxima, and only a search from the start looks for the highest.
        has_several = model.likelihood.is_mixture or self.family.has_power
        return announced(solve(model, near=None if has_several else self.solution.estimate))

    def by_cluster(self, name: str | None = None, *, refit: bool = False, executor: Any = None) -> pd.DataFrame:
        """A row for each cluster of a grouping factor, or of any column of the data.

        `influence` is Cook's distance by one Newton step or, with `refit`, from a fit without the cluster.
        """
        if name is None:
            if len(self.sample.groups) != 1:
                raise LackfitError(f"Name the grouping: by_cluster({next(iter(self.sample.groups), 'column')!r}).")
            (name,) = self.sample.groups
        factor = self.sample.factor_of(name, "cluster")
        with self.solution.design.cores():
            table = cluster_table(self.solution, factor, name if isinstance(name, str) else "cluster")
        if not switch(refit, "refit"):
            return table
        from lackfit.inference.influence import with_exact_influence

        return with_exact_influence(self, factor, table, executor)

    def grouped(self) -> "Fit":
        """The same binomial or Poisson model with one row for each pattern of predictors, within clusters."""
        return announced(solve(group_rows(self.model)))

    def lr_stats(self) -> pd.Series:
        """AIC, BIC and the test against the saturated model, with whether its p-value can be relied on."""
        return against_saturated(self.solution, self.deviance, self.aic, self.bic)

    def profile(self, name: str, values: Any = None) -> pd.Series:
        """The profile log-likelihood of any parameter that `confint` names; by default over ±4 standard errors."""
        self.require_distribution("likelihood to profile", weighted_too=False)
        profile = profile_of(self.solution, name)
        if values is None:
            values = profile.grid()
        elif isinstance(values := as_values(np.atleast_1d(values), "values"), Factor):
            raise LackfitError(f"values must be numbers: those of {name} at which to find the log-likelihood.")
        label = "profile log-likelihood" + " (maximum likelihood, not REML)" * self.reml
        return pd.Series(profile.at(values), pd.Index(values, name=name), name=label)

    def summary(self) -> "Summary":
        """Text in a terminal, and HTML in a notebook."""
        from lackfit.model.summary import summarize

        return summarize(self, self.notes)
