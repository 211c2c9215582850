"""One contract for every family, with and without extra zeros, and for every link."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from families import truth
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from lackfit.families import FAMILIES
from lackfit.families.kernels import DISPERSION, POWER
from lackfit.families.links import LINKS
from lackfit.targets.ranks import quantile_residuals

# A mean, the other parameters, and responses to look at.
SETTINGS = {
    "gaussian": (0.7, {"size": 2, "dispersion": 1.7}, [-2.0, 0.3, 4.0]),
    "binomial": (0.3, {"size": 12}, [0, 1, 5, 12]),
    "poisson": (2.5, {}, [0, 1, 3, 14]),
    "gamma": (2.5, {"size": 2, "dispersion": 0.8}, [0.05, 2.0, 11.0]),
    "inverse_gaussian": (1.5, {"size": 2, "dispersion": 0.6}, [0.2, 1.2, 9.0]),
    "nbinom2": (2.5, {"dispersion": 1.6}, [0, 1, 3, 25]),
    "nbinom1": (2.5, {"dispersion": 1.4}, [0, 1, 3, 25]),
    "betabinomial": (0.3, {"size": 24, "dispersion": 5}, [0, 1, 13, 24]),
    "beta": (0.3, {"dispersion": 7}, [0.01, 0.35, 0.93]),
    "tweedie": (2.5, {"size": 2, "dispersion": 2.6, "power": 1.4}, [0, 0.2, 3.0, 15.0]),
    "truncated_poisson": (1.2, {}, [1, 2, 3, 12]),
    "truncated_nbinom2": (1.2, {"dispersion": 1.6}, [1, 2, 3, 25]),
}
OTHER_LINKS = [
    *(("binomial", link) for link in ("probit", "cloglog", "cauchit", "log")),
    ("gamma", "inverse"),
    ("inverse_gaussian", "inverse_squared"),
    ("poisson", "sqrt"),
]


@dataclass
class Subject:
    name: str
    link: str
    zeros: float

    def __post_init__(self):
        self.family = FAMILIES[self.name]
        self.mean, others, values = SETTINGS[self.name]
        self.others = others | {"zeros": self.zeros}
        self.y = np.unique(np.array(values + [0] * (self.zeros > 0), float))
        self.eta = float(LINKS[self.link].of_mean(np.array(self.mean)))

    def rows(self, count=None, shift=0.0, **changes):
        eta = np.full(count or self.y.size, self.eta + shift)
        return truth.rows_of(self.name, eta, self.link, **self.others | changes)

    def log_density(self, y, mean=None):
        return truth.log_density(self.name, y, self.mean if mean is None else mean, **self.others)

    def expectation(self, function):
        """Under lackfit's own density."""
        if self.family.discrete:
            y = np.arange(self.family.truncated and not self.zeros, 1 + self.others.get("size", 400), dtype=float)
            return np.exp(self.rows(y.size).log_density(y)) @ function(y)
        t = np.linspace(-25, 25, 20_001)
        y = {"real": t, "unit": special.expit(t)}.get(self.family.support, np.exp(t))
        stretch = {"real": 1, "unit": y * (1 - y)}.get(self.family.support, y)
        density = np.exp(self.rows(y.size).log_density(y))
        return integrate.trapezoid(density * stretch * function(y), t) + self.rows(1).zero_probability[0] * function(0)


SUBJECTS = [
    Subject(name, FAMILIES[name].scale, zeros)
    for name in SETTINGS
    for zeros in (0.0, 0.25)
    if not (zeros and name == "gaussian")
] + [Subject(name, link, 0.0) for name, link in OTHER_LINKS]
pytestmark = pytest.mark.filterwarnings("error")
every = pytest.mark.parametrize("subject", SUBJECTS, ids=lambda s: f"{s.name}-{s.link}{'-zeros' * (s.zeros > 0)}")


def test_the_contract_covers_every_family_and_link():
    assert set(SETTINGS) == {name for name, family in FAMILIES.items() if not family.quasi_for}
    assert {subject.link for subject in SUBJECTS} == set(LINKS)


@every
def test_density(subject):
    assert truth.INVERSE_LINKS[subject.link](subject.eta) == pytest.approx(subject.mean)
    assert_allclose(subject.rows().log_density(subject.y), subject.log_density(subject.y), rtol=1e-9, atol=1e-10)
    assert subject.expectation(np.ones_like) == pytest.approx(1, abs=1e-8)


@every
def test_derivatives_in_the_mean(subject):
    step, rows = 1e-5, subject.rows()
    up, down = subject.rows(shift=step), subject.rows(shift=-step)
    assert_allclose(rows.jets(subject.y)[1:4], (up.jets(subject.y) - down.jets(subject.y))[:3] / (2 * step), 1e-6, 1e-7)
    assert_allclose(rows.slope, (up.mean - down.mean) / (2 * step), rtol=1e-6)


@every
def test_derivatives_in_other_parameters(subject):
    step, rows, y, others = 1e-5, subject.rows(), subject.y, subject.others

    def nudged(extra, by):
        if extra == DISPERSION:
            return subject.rows(dispersion=others["dispersion"] * np.exp(by))
        if extra == POWER:
            return subject.rows(power=1 + special.expit(special.logit(others["power"] - 1) + by))
        return subject.rows(zeros=special.expit(special.logit(subject.zeros) + by))

    assert len(rows.jets(y)) == 4 + 3 * len(rows.likelihood.extras)
    for position, extra in enumerate(rows.likelihood.extras):
        up, down = nudged(extra, step), nudged(extra, -step)
        side = rows.jets(y)[4 + 3 * position : 7 + 3 * position]
        assert_allclose(side, (up.jets(y) - down.jets(y))[:3] / (2 * step), rtol=1e-6, atol=1e-7)
        if extra in (DISPERSION, POWER):
            whole = side[0] + rows.likelihood.constants(*rows._kernel_arguments(y))[1 + extra]
            assert_allclose(whole, (up.log_density(y) - down.log_density(y)) / (2 * step), rtol=1e-6, atol=1e-7)


@every
def test_moments(subject):
    rows = subject.rows(1)
    assert rows.mean[0] == pytest.approx(subject.expectation(lambda y: y), rel=1e-7)
    assert rows.variance[0] == pytest.approx(subject.expectation(lambda y: (y - rows.mean[0]) ** 2), rel=1e-7)
    has_atom = subject.zeros or subject.family.has_zeros
    assert rows.zero_probability[0] == pytest.approx(np.exp(subject.log_density(np.zeros(1)))[0] if has_atom else 0)


@every
def test_tails(subject):
    below, at, above = np.exp(subject.rows().tails(subject.y))
    cdf = truth.cdf(subject.name, subject.y, subject.mean, **subject.others)
    is_atom = subject.family.discrete | (subject.y == 0)
    assert_allclose(at, is_atom * np.exp(subject.log_density(subject.y)), rtol=1e-9)
    assert_allclose(below + at, cdf, rtol=1e-8, atol=1e-13)
    assert_allclose(above, 1 - cdf, rtol=1e-7, atol=1e-13)


@every
def test_draws(subject):
    rows = subject.rows(20_000)
    y = rows.draw(np.random.default_rng(1))
    assert abs(y.mean() - rows.mean[0]) < 4 * y.std() / np.sqrt(y.size)
    squares = (y - rows.mean[0]) ** 2
    assert abs(squares.mean() - rows.variance[0]) < 4 * squares.std() / np.sqrt(y.size)
    assert stats.kstest(quantile_residuals(rows, y, 0), "norm").pvalue > 1e-4


@every
def test_deviance(subject):
    grid = np.sinh(np.linspace(-4, 4, 4_001) if subject.name != "tweedie" else np.linspace(-5, 2.5, 4_001))
    means = np.minimum(truth.INVERSE_LINKS[subject.family.scale](grid), 1e6)
    gains = [np.nanmax(subject.log_density(np.array(y), means)) - subject.log_density(np.array(y)) for y in subject.y]
    assert_allclose(subject.rows().deviance(subject.y), 2 * np.array(gains), atol=2e-3)


@every
def test_a_rows_deviance_does_not_depend_on_the_others(subject):
    y, shifts = np.tile(subject.y, 3), np.repeat([0, -0.1, -0.2], subject.y.size)
    rows = subject.rows(y.size, shifts)
    for changed in ({}, {"size": rows.size + (shifts < 0)}, {"dispersion": rows.dispersion - shifts}):
        own = replace(rows, **changed)
        assert_allclose(own.deviance(y), [own.take([k]).deviance(y[[k]])[0] for k in range(y.size)], atol=1e-10)


@every
def test_far_outliers_keep_a_finite_signed_residual(subject):
    family, big = subject.family, {"size": 5_000} if subject.family.has_trials else {}
    big |= {"dispersion": 4_000} if "beta" in subject.name else {}
    high = {"unit": [0.9, 1 - 1e-12], "trials": [4_500, 5_000]}.get(family.support, [1e4, 1e9])
    scores = quantile_residuals(subject.rows(2, **big), np.array(high, float), 0)
    assert 8 < scores[0] < scores[1] < np.inf
    if subject.zeros:
        return
    low = {"real": [-1e3, -1e9], "unit": [1e-3, 1e-200], "positive": [1e-30, 1e-200]}.get(family.support, [40, 1])
    rows = subject.rows(2, **big)
    if family.support in ("counts", "nonnegative"):
        others = subject.others | ({"dispersion": 500} if "nbinom2" in subject.name else {})
        rows = truth.rows_of(subject.name, np.full(2, LINKS[subject.link].of_mean(1e6)), subject.link, **others)
    scores = quantile_residuals(rows, np.array(low, float), 0)
    assert -np.inf < scores[1] < scores[0] < -8
