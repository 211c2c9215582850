"""Intraclass correlation and R² of a mixed model, after Nakagawa, Johnson and Schielzeth (2017)."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from lackfit.model.solution import Solution

_LATENT_VARIANCES = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}


@dataclass(frozen=True)
class VarianceShares:
    """Variances on the link's scale. Where they have no meaning they are NaN, and `reason` says why."""

    fixed: float = math.nan
    by_term: dict[str, float] = field(default_factory=dict)
    residual: float = math.nan  # with any random term that has one row a cluster
    scale: str = ""
    reason: str | None = None

    @property
    def random(self) -> float:
        return math.nan if self.reason else sum(self.by_term.values())

    @property
    def icc(self) -> float:
        return self.random / (self.random + self.residual)

    @property
    def r2_marginal(self) -> float:
        return self.fixed / (self.fixed + self.random + self.residual)

    @property
    def r2_conditional(self) -> float:
        return 1 - self.residual / (self.fixed + self.random + self.residual)


def variance_shares(solution: Solution) -> VarianceShares:
    if reason := _without_meaning(solution):
        return VarianceShares(reason=reason)
    model, response = solution.model, solution.model.sample.response
    # Each trial counts once, so that grouping binary rows changes nothing.
    counts = response.weight * (response.size if model.family.has_trials else 1)
    eta = solution.fixed.eta - (0 if model.mean.offset is None else model.mean.offset)
    cases = max(counts.sum(), np.count_nonzero(counts))
    fixed = np.average((eta - np.average(eta, weights=counts)) ** 2, weights=counts) * cases / (cases - 1)
    residual, scale = _residual_variance(solution)
    by_term, observations = {}, np.maximum(counts, response.active)  # A row of small weight is still a row.
    for name, term, root in zip(model.term_names, model.mean.random, solution.roots, strict=True):
        # With slopes it is the mean over rows of z′Σz (Johnson, 2014).
        variance = float(np.average(term.row_variances(root), weights=counts))
        if np.bincount(term.factor.codes, observations).max() <= 1:
            residual += variance
        else:
            by_term[name] = variance
    return VarianceShares(float(fixed), by_term, residual, scale)


def _without_meaning(solution: Solution) -> str | None:
    model = solution.model
    if not model.mean.random:
        return "the model has no random effects"
    if not solution.converged:
        return "the fit did not converge"
    if solution.separation is not None:
        return "separation makes the variance of the fixed part infinite"
    if model.likelihood.inflated or model.family.truncated:
        return "with extra zeros or truncation, the linear predictor describes only a part of the response"
    if "dispersion" in model.sides:
        return "the dispersion formula gives each row a residual variance of its own"
    if model.family.has_trials and model.likelihood.link.name not in _LATENT_VARIANCES:
        return f"the {model.likelihood.link.name} link has no latent variable with a variance"
    if model.likelihood.link.name != "identity" and model.family.name == "gaussian" and model.overall_mean <= 0:
        return "the mean response is outside the range of the link"
    return None


def _residual_variance(solution: Solution) -> tuple[float, str]:
    """That of one observation at the mean response, carried to the link's scale; and a name for that scale."""
    family, link, response = solution.model.family, solution.model.likelihood.link, solution.model.sample.response
    mean = solution.model.overall_mean
    size = 1 / np.average(1 / response.size, weights=response.weight) if family.free_scale else 1.0
    typical = replace(solution.fixed, eta=link.of_mean(np.array([mean])), size=np.array([size]))
    linearized = 1 / typical.information.item()
    if family.has_trials:
        # A beta-binomial's probability varies by row, with 1 / (1 + φ) of the variance of one trial.
        between_rows = linearized / (1 + typical.dispersion.item()) if family.dispersion else 0.0
        return _LATENT_VARIANCES[link.name] + between_rows, f"latent {link.name} scale"
    if link.name == "log":
        return math.log1p(linearized), "log scale"
    return linearized, "response scale" if link.name == "identity" else f"{link.name} scale"
