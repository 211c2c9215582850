"""A family, a check and an adapter that exist only here, added as docs/architecture.md says."""

import math

import numpy as np
import pandas as pd
import pytest

import lackfit as lf
from lackfit import checks
from lackfit.adapters.adopted import at_their_estimates
from lackfit.adapters.statement import Linear, Outcome, Statement
from lackfit.checks.registry import TESTS
from lackfit.checks.scores import normal_scores
from lackfit.checks.test import Description, departure
from lackfit.checks.test import Test as Base
from lackfit.families import FAMILIES
from lackfit.families.family import Family
from lackfit.families.jets import NO_SIDE
from lackfit.jit import subroutine
from lackfit.report.wording import STAKES


@subroutine
def _density(y, size, log_mean, dispersion, power):
    ratio = y * math.exp(-log_mean)
    return (-log_mean - ratio, ratio - 1, -ratio, ratio), NO_SIDE, NO_SIDE


@subroutine
def _constant(y, size, dispersion, power):
    return NO_SIDE


EXPONENTIAL = Family(
    name="exponential",
    scale="log",
    default_link="log",
    support="positive",
    variance_formula="mu^2",
    density=_density,
    constant=_constant,
    variance=lambda p: p.mean**2,
    tail=lambda y, p, upper: np.exp(-y / p.mean) if upper else -np.expm1(-y / p.mean),
    draw=lambda rng, p: rng.exponential(p.mean),
)


class Heaping(Base):
    def __init__(self, subject):
        pass

    def statistics(self, batch):
        return (batch.y % 5 == 0).mean(axis=1, keepdims=True)

    def scores(self, table):
        return normal_scores(table[:, 0])

    def describe(self, subject, table):
        return Description(
            departure(table)[0], "Too many values are multiples of five", False, "Ask how they were counted."
        )


def adopt_line(line, x, y):
    """An adapter for NumPy's least-squares line."""
    mean = Linear(["Intercept", "x"], np.column_stack([np.ones(x.size), x]), line.convert().coef)
    frame, rows = pd.DataFrame({"x": x, "y": y}), np.arange(x.size)
    return at_their_estimates(Statement("a NumPy line", frame, rows, "y", Outcome("gaussian", y), "identity", mean))


def test_a_new_family_is_fitted_checked_and_plotted(monkeypatch):
    monkeypatch.setitem(FAMILIES, "exponential", EXPONENTIAL)
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=600), np.arange(600) // 20
    data = {"x": x, "g": g, "y": rng.exponential(np.exp(0.5 * x + 0.5 * rng.normal(size=30)[g]))}
    as_gamma = lf.fit("y ~ x", data, family="gamma", link="log")
    assert lf.fit("y ~ x", data, family="exponential").coef.to_numpy() == pytest.approx(as_gamma.coef.to_numpy())
    fit = lf.fit("y ~ x + (1 | g)", data, family="exponential")
    assert "Variance: mu^2" in fit.summary()
    assert fit.table("marginal").notna().all().all()
    report = lf.check(fit)
    assert report.ok
    assert report.plot().axes


def test_a_new_family_gets_remedies(monkeypatch):
    monkeypatch.setitem(FAMILIES, "exponential", EXPONENTIAL)
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 400)
    data = {"x": x, "y": rng.exponential(np.exp(x**2))}
    report = lf.check(lf.fit("y ~ x", data, family="exponential"))
    assert report.suggestions[0].fault == "trend"
    assert lf.check(lf.fit(data=data, **report.suggestions[0].arguments))["trend"].status != "problem"


def test_a_new_check_joins_the_verdict_and_the_page(monkeypatch):
    monkeypatch.setitem(TESTS, "heaping", Heaping)
    monkeypatch.setitem(STAKES, "heaping", "Rounded counts hide detail.")
    monkeypatch.setattr(checks, "CHECKS", (*checks.CHECKS, "heaping"))  # as the package would derive it on import
    y = np.random.default_rng(1).poisson(20, 300)
    y[:100] = 5 * np.rint(y[:100] / 5)
    report = lf.check(lf.fit("y ~ 1", {"y": y}, family="poisson"))
    assert report["heaping"].status == "problem"
    assert "Rounded counts hide detail." in report.to_html(suggestions=False)


def test_a_new_adapter_gives_residuals_and_a_verdict():
    rng = np.random.default_rng(2)
    x = rng.uniform(-2, 2, 200)
    y = x + x**2 + rng.normal(size=200)
    line = np.polynomial.Polynomial.fit(x, y, 1)
    fit = adopt_line(line, x, y)
    assert fit.residuals("response").to_numpy() == pytest.approx(y - line(x))
    assert lf.check(fit)["trend"].status == "problem"
