"""What the summary of a fit says."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from lackfit.frames import level_label
from lackfit.model.notes import Note
from lackfit.model.tables import Summary, Table, lay_out
from lackfit.text import counted, number

if TYPE_CHECKING:
    from lackfit.model.fit import Fit


def summarize(fit: "Fit", notes: Sequence[Note]) -> Summary:
    warnings = (f"WARNING: {note.message}" for note in notes if note.topic == "convergence")
    return lay_out((*warnings, *_blocks(fit), *(note.message for note in notes if note.topic != "convergence")))


def _blocks(fit: "Fit") -> Iterator[str | Table]:
    yield from _heading(fit)
    if fit.has_random_effects:
        yield _random_effects(fit)
    title = "Fixed effects" if fit.has_random_effects else "Coefficients"
    yield _coefficients(title, list(fit.coef.index), fit.coef.to_numpy(), fit.se.to_numpy(), fit.wald_df)
    for name, table in fit.side_coef.items():
        if table.empty:
            continue
        title = f"{name.replace('_', ' ').capitalize()} ({_side_scale(fit, name)})"
        yield _coefficients(title, list(table.index), table["estimate"].to_numpy(), table["se"].to_numpy(), math.inf)
    residuals = fit.residual_values("deviance")[fit.sample.response.active]
    quartiles = [
        f"{value:.4f}" if abs(value) < 100 else number(value, 5)
        for value in np.quantile(residuals, [0, 0.25, 0.5, 0.75, 1])
    ]
    yield Table(
        f"Deviance residuals ({'conditional, ' * fit.has_random_effects}{fit.units('deviance')})",
        ("Min", "1Q", "Median", "3Q", "Max"),
        [quartiles],
        0,
    )
    yield _variance(fit)
    has_intercept = "Intercept" in fit.coef.index
    yield (
        f"Null deviance {number(fit.null_deviance, 5)} on {fit.nobs - has_intercept:,} df; "
        f"residual deviance {number(fit.deviance, 5)} on {fit.df_resid:,} df"
    )
    if not fit.family.quasi_for:
        yield (
            f"{'REML log' if fit.reml else 'Log'}-likelihood {fit.loglik:,.2f}; AIC {fit.aic:,.2f}; BIC {fit.bic:,.2f}"
        )
    if fit.has_random_effects:
        yield _shares(fit)
    yield from _single_trials(fit)


def _side_scale(fit: "Fit", name: str) -> str:
    if name == "dispersion" and fit.family.dispersion:
        return f"log {fit.family.dispersion.symbol}"
    return f"logit of the share of {'zeros' if fit.model.likelihood.is_hurdle else 'extra zeros'}"


def _heading(fit: "Fit") -> Iterator[str]:
    method = "quasi-likelihood" if fit.family.quasi_for else "REML" if fit.reml else "maximum likelihood"
    if fit.has_random_effects and not fit.model.likelihood.is_linear:
        nodes = f"adaptive Gauss-Hermite quadrature, {fit.quadrature} nodes"
        method += f" ({nodes if fit.quadrature > 1 else 'Laplace approximation'})"
    yield f"Generalized linear {'mixed ' * fit.has_random_effects}model, fitted by {method}"
    yield f"Formula: {fit.formula}"
    response, sample = fit.sample.response, fit.sample
    event = f"; the event is {response.label} = {level_label(response.levels[1])}" if len(response.levels) == 2 else ""
    if fit.is_binary and not (event or response.label.startswith("cbind(")):
        event = f"; the event is {response.label} = 1"
    yield f"Family: {fit.family.name}, {fit.link} link{event}"
    for name in ("weights", "offset", "zero_inflation", "dispersion"):
        if (value := getattr(fit.model.arguments, name)) is not None:
            yield f"{name.replace('_', ' ').capitalize()}: {value if isinstance(value, str) else 'an array'}"
    parts = [f"Rows: {fit.nobs:,}"]
    if dropped := sample.dropped:
        causes = ", ".join(f"{name} {count:,}" for name, count in sample.missing.items())
        parts.append(f"{dropped:,} left out for missing values" + (f" ({causes})" if causes else ""))
    if idle := sample.rows.size - fit.nobs:
        parts.append(f"{idle:,} with no weight or no trials")
    for name, factor in sample.groups.items():
        parts.append(f"{name}: {counted(response.cluster_count(factor), 'cluster')}")
    yield "; ".join(parts)


def _coefficients(title: str, names: Sequence[str], estimates: np.ndarray, errors: np.ndarray, df: float) -> Table:
    rows = []
    for name, estimate, error in zip(names, estimates, errors, strict=True):
        if not (math.isfinite(estimate) and error > 0):
            rows.append((name, number(estimate, 5), "NA", "NA", "NA"))
            continue
        p_value = 2 * special.stdtr(df, -abs(estimate / error))
        rows.append(
            (
                name,
                number(estimate, 5),
                number(error, 4),
                f"{estimate / error:.3f}",
                "<2e-16" if p_value < 2e-16 else f"{p_value:.3g}",
            )
        )
    letter = "t" if math.isfinite(df) else "z"
    return Table(title, ("", "Estimate", "Std. error", f"{letter} value", f"Pr(>|{letter}|)"), rows)


def _random_effects(fit: "Fit") -> Table:
    rows = []
    for term, (name, table) in zip(fit.model.mean.random, fit.random_cov.items(), strict=True):
        covariance = table.to_numpy()
        sd = np.sqrt(covariance.diagonal())
        for k, effect in enumerate(term.names):
            correlations = (
                f"{covariance[k, j] / (sd[k] * sd[j]):.2f}" if sd[k] * sd[j] > 0 else "NA"
                for j in range(k * term.correlated)
            )
            rows.append(("" if k else name, effect, number(sd[k] ** 2, 4), number(sd[k], 4), " ".join(correlations)))
    if fit.family.name == "gaussian" and not fit.model.sides:
        rows.append(("Residual", "", number(fit.scale, 4), number(math.sqrt(fit.scale), 4), ""))
    header = ("Group", "Effect", "Variance", "Std. dev.", "Correlation" * any(row[4] for row in rows))
    return Table("Random effects", header, rows, 2)


def _variance(fit: "Fit") -> str:
    """Packages disagree on what theta and phi mean, so the formula goes with the number."""
    family, values = fit.family, fit.family_parameters
    text = f"Variance: {family.variance_formula}" + " / weight" * (
        family.free_scale and fit.model.arguments.weights is not None
    )
    if family.truncated or fit.model.likelihood.inflated:
        text += ", before " + " and ".join(
            ["truncation"] * family.truncated + ["extra zeros"] * fit.model.likelihood.inflated
        )
    text += "".join(f"; {name} = {number(value, 5)}" for name, value in values.items())
    if family.quasi_for:
        return f"{text} (Pearson's estimate)"
    if family.free_scale and fit.solution.is_classical:
        return (
            f"{text} by maximum likelihood, and {number(fit.standardizing_scale, 5)} by Pearson's estimate, which the "
            "standard errors use"
        )
    return text


def _shares(fit: "Fit") -> str:
    shares = fit.variance_shares
    if shares.reason:
        return f"No intraclass correlation or R²: {shares.reason}."
    return (
        f"Intraclass correlation {shares.icc:.3f}; marginal R² {shares.r2_marginal:.3f}; "
        f"conditional R² {shares.r2_conditional:.3f} ({shares.scale})"
    )


def _single_trials(fit: "Fit") -> Iterator[str]:
    response = fit.sample.response
    single = response.active & (response.size == 1)
    if fit.family.has_trials and not fit.is_binary and single.any():
        extreme = np.argsort(-np.abs(fit.residual_values("deviance")))[:3]
        named = [fit.sample.name_row(row) for row in extreme if single[row]]
        among = f" Of the three most extreme residuals, that holds for {', '.join(named)}." if named else ""
        yield (
            f"{counted(single.sum(), 'row rests', 'rows rest')} on a single trial each, which is weak evidence.{among}"
        )
