"""Right and wrong models for the calibration study. Responses are drawn here with NumPy alone, not by lackfit."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

import lackfit as lf


@dataclass(frozen=True)
class Scenario:
    family: str
    rows: int = 500
    clusters: int = 50  # 0 for none
    intercept: float = 0.5
    sd: float = 0.7
    trials: int = 1
    crossed: int = 0
    nested: bool = False
    slope_sd: float = 0.0
    unbalanced: bool = False
    rich: bool = False  # a skewed predictor, a factor, a cluster-level predictor and an offset besides x
    extra_zeros: float = 0.0
    route: str = "fit"  # or "statsmodels", "values", "simulations"
    check: dict = field(default_factory=dict)
    fault: str | None = None
    strength: float = 0.0
    watch: tuple[str, ...] = ()  # checks that must stay quiet although there is a fault

    def draw(self, rng):
        n, count = self.rows, self.clusters or 25
        g = np.arange(n) * count // n
        if self.unbalanced:
            g = np.sort(np.append(np.arange(count), rng.choice(count, n - count, p=rng.dirichlet(np.full(count, 0.5)))))
        data = pd.DataFrame({"x": rng.uniform(-1, 1, n), "g": g, "east": rng.random(n), "north": rng.random(n)})
        data["t"] = data.groupby("g").cumcount() + (rng.random(n) < 0.1) * 2
        eta = self.intercept + 0.7 * data.x.to_numpy()
        if self.rich:
            data["size"], data["kind"] = rng.lognormal(0, 0.6, n), rng.choice(list("abc"), n)
            data["w"], data["hours"] = rng.normal(size=count)[g], rng.uniform(0.5, 2, n)
            eta = eta + (0.2 * data["size"] + 0.4 * (data.kind == "b") + 0.3 * data.w + np.log(data.hours)).to_numpy()
        if self.clusters:
            effects = rng.exponential(size=count) - 1 if self.fault == "random_normality" else rng.normal(size=count)
            eta = eta + self.sd * effects[g] + self.slope_sd * rng.normal(size=count)[g] * data.x.to_numpy()
        if self.crossed or self.nested:
            data["h"] = g // 4 if self.nested else rng.integers(self.crossed, size=n)
            eta = eta + 0.5 * rng.normal(size=data.h.max() + 1)[data.h]
        data["mean"] = eta
        data["y"] = self.respond(eta + self.planted(data, rng), data, rng)
        return data

    def planted(self, data, rng):
        n, x = len(data), data.x.to_numpy()
        if self.fault == "clustering":
            return self.strength * rng.normal(size=data.g.max() + 1)[data.g]
        if self.fault == "trend":
            return self.strength * np.sin(2 * np.pi * x)
        if self.fault == "temporal":
            noise = rng.normal(size=n + 2)
            return self.strength * (noise[2:] + noise[1:-1] + noise[:-2])
        if self.fault == "spatial":
            return self.strength * (np.sin(9 * data.east) * np.cos(9 * data.north)).to_numpy()
        if self.fault == "outliers":
            return self.strength * np.isin(np.arange(n), rng.choice(n, 2))
        return self.strength * rng.normal(size=n) if self.fault == "dispersion" else 0

    def respond(self, eta, data, rng):
        n, mean, share = eta.size, np.exp(eta), expit(eta)
        noise = rng.standard_t(4, n) if self.fault == "distribution" else rng.normal(size=n)
        if self.fault == "spread":
            noise *= np.exp(self.strength * data.x.to_numpy())

        def positive(draw):
            y = draw()
            while (y == 0).any():
                y = np.where(y == 0, draw(), y)
            return y

        y = {
            "gaussian": lambda: eta + noise,
            "binomial": lambda: rng.binomial(self.trials, share),
            "poisson": lambda: rng.poisson(mean),
            "gamma": lambda: rng.gamma(3, mean / 3),
            "inverse_gaussian": lambda: rng.wald(mean, 6),
            "nbinom2": lambda: rng.negative_binomial(2, 2 / (2 + mean)),
            "nbinom1": lambda: rng.negative_binomial(mean / 1.5, 1 / 2.5),
            "betabinomial": lambda: rng.binomial(self.trials, rng.beta(6 * share, 6 * (1 - share))),
            "beta": lambda: np.clip(rng.beta(12 * share, 12 * (1 - share)), 1e-12, 1 - 1e-12),
            "tweedie": lambda: rng.gamma(rng.poisson(2 * np.sqrt(mean) / 1.5), 0.75 * np.sqrt(mean)),
            "truncated_poisson": lambda: positive(lambda: rng.poisson(mean)),
            "truncated_nbinom2": lambda: positive(lambda: rng.negative_binomial(2, 2 / (2 + mean))),
            "quasipoisson": lambda: rng.negative_binomial(mean / 1.5, 1 / 2.5),
            "quasibinomial": lambda: rng.binomial(self.trials, rng.beta(6 * share, 6 * (1 - share))),
        }[self.family]()
        return np.where(rng.random(n) < self.extra_zeros, 0, y)

    @property
    def formula(self):
        terms = ["x", *["size", "kind", "w", "offset(log(hours))"] * self.rich]
        terms += [f"({'x' if self.slope_sd else 1} | g)"] * bool(self.clusters)
        terms += ["(1 | h)"] * bool(self.crossed or self.nested)
        return (f"cbind(y, {self.trials} - y)" if self.trials > 1 else "y") + " ~ " + " + ".join(terms)

    def model(self, data, rng):
        link = "log" if self.family in ("gamma", "inverse_gaussian") else None
        if self.route == "statsmodels":
            import statsmodels.api as sm

            family = getattr(sm.families, self.family.title())(*[sm.families.links.Log()] * bool(link))
            return sm.formula.glm(self.formula, data, family=family).fit()
        if self.route == "values":
            return lf.from_values(data.y, np.exp(data["mean"]), family=self.family, data=data, predictors=["x"])
        if self.route == "simulations":
            draws = rng.poisson(np.exp(data["mean"].to_numpy())[:, None], (len(data), 250))
            return lf.from_simulations(data.y, draws)
        inflation = "~ 1" if self.extra_zeros and self.fault != "zeros" else None
        return lf.fit(self.formula, data, family=self.family, link=link, zero_inflation=inflation)


_PLACED = {"time": "t", "coords": ["east", "north"]}

SCENARIOS = {
    "crossed, binary": Scenario("binomial", 600, 40, -0.3, crossed=15),
    "crossed, Poisson, 4 predictors": Scenario("poisson", 400, 30, crossed=10, rich=True),
    "sparse crossed, Poisson": Scenario("poisson", 3_000, 600, 0, crossed=400),
    "sparse crossed, binary": Scenario("binomial", 3_000, 600, -0.3, crossed=400),
    "sparse crossed, Gaussian": Scenario("gaussian", 3_000, 600, crossed=400),
    "nested, Poisson": Scenario("poisson", 400, 80, nested=True),
    "unbalanced, Poisson, 4 predictors": Scenario("poisson", unbalanced=True, rich=True),
    "unbalanced, binomial": Scenario("binomial", trials=8, intercept=-0.5, unbalanced=True),
    "random slope, Poisson": Scenario("poisson", slope_sd=0.4),
    "5 clusters, Poisson, 4 predictors": Scenario("poisson", 200, 5, rich=True),
    "5 clusters, binary": Scenario("binomial", 200, 5, 0),
    "5 clusters, Gaussian, 4 predictors": Scenario("gaussian", 100, 5, rich=True),
    "30 rows, Poisson GLM": Scenario("poisson", 30, 0),
    "30 rows, binary GLM": Scenario("binomial", 30, 0, 0),
    "30 rows, Gaussian, 10 clusters": Scenario("gaussian", 30, 10),
    "30 rows, negative binomial GLM": Scenario("nbinom2", 30, 0, 1),
    "binary pairs, large variance": Scenario("binomial", 300, 150, 0, sd=2),
    "rare events, binary": Scenario("binomial", 1000, 50, -4),
    "rare events, Poisson GLM": Scenario("poisson", 500, 0, -3.5),
    "variance near zero": Scenario("poisson", sd=0.02),
    "large counts": Scenario("poisson", 300, 30, 7),
    "time and place, Poisson": Scenario("poisson", check=_PLACED),
    "time, place and cluster, binary GLM": Scenario("binomial", clusters=0, check=_PLACED | {"cluster": "g"}),
    "5,000 rows, Poisson": Scenario("poisson", 5_000, 250),
    "50,000 rows, binary GLM": Scenario("binomial", 50_000, 0, -0.5),
    "50,000 rows, Poisson": Scenario("poisson", 50_000, 2_000, 0),
    "Gaussian": Scenario("gaussian", rich=True),
    "Gaussian GLM": Scenario("gaussian", 200, 0),
    "gamma": Scenario("gamma"),
    "inverse Gaussian": Scenario("inverse_gaussian", 300, 30, sd=0.4),
    "nbinom2": Scenario("nbinom2"),
    "nbinom1": Scenario("nbinom1", 300, 30),
    "betabinomial": Scenario("betabinomial", 300, 30, 0, trials=10),
    "beta": Scenario("beta", 300, 30, 0),
    "tweedie": Scenario("tweedie", 150, 15),
    "truncated_poisson": Scenario("truncated_poisson", 300, 30),
    "truncated_nbinom2": Scenario("truncated_nbinom2", 300, 30, 1),
    "zero-inflated Poisson": Scenario("poisson", 300, 30, 1, extra_zeros=0.2),
    "hurdle negative binomial": Scenario("truncated_nbinom2", 300, 30, 1, extra_zeros=0.3),
    "quasipoisson": Scenario("quasipoisson", 200, 0, 1),
    "quasibinomial": Scenario("quasibinomial", 200, 0, 0, trials=10),
    "statsmodels Poisson": Scenario("poisson", 200, 0, route="statsmodels"),
    "statsmodels binomial": Scenario("binomial", 200, 0, route="statsmodels"),
    "statsmodels gamma": Scenario("gamma", 200, 0, route="statsmodels"),
    "from_values": Scenario("poisson", 200, 0, route="values"),
    "from_simulations": Scenario("poisson", 200, 0, route="simulations"),
    "heavy tails, Gaussian": Scenario("gaussian", fault="distribution"),
    "two outliers, Poisson": Scenario("poisson", fault="outliers", strength=2),
    "growing spread, Gaussian": Scenario("gaussian", fault="spread", strength=0.25),
    "wavy mean, Poisson": Scenario("poisson", fault="trend", strength=0.25),
    "skewed random effects, Poisson": Scenario("poisson", 800, 100, 1, fault="random_normality"),
    "serial correlation, Gaussian": Scenario("gaussian", check={"time": "t"}, fault="temporal", strength=0.4),
    "spatial field, Poisson": Scenario("poisson", check={"coords": ["east", "north"]}, fault="spatial", strength=0.35),
    "missing clusters, Poisson GLM": Scenario(
        "poisson", clusters=0, rich=True, check={"cluster": "g"}, fault="clustering", strength=0.25, watch=("trend",)
    ),
    "missing clusters, binary GLM": Scenario(
        "binomial", clusters=0, rich=True, check={"cluster": "g"}, fault="clustering", strength=0.8, watch=("trend",)
    ),
}
