"""Random small and awkward models, each made from its number alone and without lackfit."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

_UNIT_LINKS = ["logit"] * 5 + ["probit", "cloglog", "cauchit", "log", "identity"]
_COUNT_LINKS = ["log"] * 7 + ["sqrt", "identity"]
LINKS = {
    "gaussian": ["identity"] * 6 + ["log", "inverse"],
    "binomial": _UNIT_LINKS,
    "poisson": _COUNT_LINKS,
    "gamma": ["log"] * 4 + ["inverse", "inverse", "identity"],
    "inverse_gaussian": ["log", "log", "inverse", "inverse_squared"],
    "nbinom2": _COUNT_LINKS,
    "nbinom1": ["log"],
    "betabinomial": ["logit"] * 3 + ["cloglog"],
    "beta": ["logit"] * 3 + ["probit"],
    "tweedie": ["log"],
    "truncated_poisson": ["log"],
    "truncated_nbinom2": ["log"],
    "quasipoisson": ["log"],
    "quasibinomial": ["logit"],
}
_FAMILIES = [*LINKS, *list(LINKS)[:-2], "binomial", "binomial", "poisson", "nbinom2", "gaussian"]
_FIXED = ["1", "x", "x", "x + f", "x + f", "x * f", "x + z + f", "0 + f", "x + I(x^2)"]
_RANDOM = ["", "", "(1 | g)", "(1 | g)", "(1 | g)", "(x | g)", "(x || g)", "(1 | g/h)", "(1 | g) + (1 | h)"]
_RANDOM += ["(x | g) + (1 | h)", "(1 | g) + (1 | row)", "(0 + x | g)", "(x + z | g)"]
_FLAWS = ["none", "none", "units", "outlier", "rare", "large", "empty level", "missing", "aliased", "weights", "offset"]
_FREE_SCALE = ("gaussian", "gamma", "inverse_gaussian", "tweedie")


class Case(NamedTuple):
    number: int
    flaw: str
    call: dict[str, Any]
    data: pd.DataFrame

    @property
    def suits_judge(self) -> bool:
        """Whether glmmTMB has this family and link, and means the same by its weights."""
        family = self.call["family"]
        if family.startswith(("quasi", "inverse")) or self.call["link"] == "cauchit":
            return False
        return not ("weights" in self.call and family in _FREE_SCALE)


def make_case(number: int) -> Case:
    rng = np.random.default_rng(number)
    family = str(rng.choice(_FAMILIES))
    link, fixed, flaw = (str(rng.choice(options)) for options in (LINKS[family], _FIXED, _FLAWS))
    random = "" if family.startswith("quasi") else str(rng.choice(_RANDOM))
    data = _predictors(rng)
    call: dict[str, Any] = {"family": family, "link": link}
    eta = _linear_predictor(rng, data, fixed, random)
    if flaw == "offset" and link == "log" and "binomial" not in family:
        data["exposure"] = np.exp(rng.normal(0, 1.5, len(data)))
        eta, fixed = eta + np.log(data["exposure"].to_numpy()), f"{fixed} + offset(log(exposure))"
    trials = rng.integers(1, rng.choice([4, 12, 200]), len(data)) if "binomial" in family else 1
    inflated = family not in ("gaussian", "quasipoisson", "quasibinomial") and rng.random() < 0.25
    if family == "binomial" and not inflated and rng.random() < 0.5:
        trials = 1
    y = _draw(rng, family, _mean(family, link, eta, flaw), trials)
    if inflated:
        call["zero_inflation"] = str(rng.choice(["~ 1", "~ 1", "~ x", "~ f"]))
        y = y * (rng.random(y.size) > rng.choice([0.02, 0.2, 0.5]))
    if family not in ("binomial", "poisson", "truncated_poisson") and "quasi" not in family and rng.random() < 0.15:
        call["dispersion"] = str(rng.choice(["~ x", "~ f"]))
    data["y"], data["n"] = y, trials
    _spoil(rng, data, call, flaw)
    left = "cbind(y, n - y)" if "binomial" in family else "y"
    call["formula"] = f"{left} ~ " + " + ".join(filter(None, [fixed, "twice" * (flaw == "aliased"), random]))
    return Case(number, flaw, call, data)


def _predictors(rng: np.random.Generator) -> pd.DataFrame:
    count = int(rng.choice([12, 20, 40, 60, 100, 200]))
    clusters = max(2, count // int(rng.choice([2, 3, 5, 10, 20])))
    shares = rng.dirichlet(np.full(clusters, rng.choice([1, 50])))
    columns = {
        "x": rng.normal(size=count) if rng.random() < 0.7 else rng.exponential(size=count),
        "z": rng.integers(2, size=count).astype(float),
        "f": rng.permutation(np.resize(list("abc"), count)),
        "g": [f"g{level}" for level in rng.choice(clusters, count, p=shares)],
        "h": [f"h{level}" for level in rng.integers(rng.choice([3, 6]), size=count)],
        "row": [f"r{row}" for row in range(count)],
    }
    return pd.DataFrame(columns)


def _linear_predictor(rng: np.random.Generator, data: pd.DataFrame, fixed: str, random: str) -> np.ndarray:
    def effects(column: str, sizes: list[float]) -> np.ndarray:
        codes = pd.factorize(data[column])[0]
        return rng.normal(0, rng.choice(sizes), codes.max() + 1)[codes]

    x = data["x"].to_numpy()
    eta = ("x" in fixed) * rng.normal(0, 0.5) * x + ("f" in fixed) * effects("f", [0, 0.5])
    eta += bool(random) * effects("g", [0, 0.3, 0.7, 1.5]) + ("h" in random) * effects("h", [0, 0.5])
    return eta + ("x" in random) * effects("g", [0, 0.4]) * x


def _mean(family: str, link: str, eta: np.ndarray, flaw: str) -> np.ndarray:
    """Near the link's own shape, and always in range."""
    if family == "gaussian" and link == "identity":
        return eta + (1e7 if flaw == "large" else 1)
    if "binomial" in family or family == "beta":
        eta = eta / 2 - 0.5 if link in ("log", "identity") else eta
        return special.expit(eta + {"rare": -3, "large": 2.5}.get(flaw, 0))
    eta = eta if link == "log" and family != "gaussian" else eta / 3
    return np.exp(eta + {"rare": -1.5, "large": 12}.get(flaw, 1))


def _draw(rng: np.random.Generator, family: str, mean: np.ndarray, trials: Any) -> np.ndarray:
    shape = rng.choice([0.7, 3, 30, 1e6])
    if family == "gaussian":
        return rng.normal(mean, rng.choice([0.02, 0.3, 1]) * (np.abs(mean).mean() / 4 if mean.max() < 1e6 else 1))
    if family == "gamma":
        return rng.gamma(min(shape, 300), mean / min(shape, 300))
    if family == "inverse_gaussian":
        return rng.wald(mean, 3 * min(shape, 300) * mean.mean())
    if family == "tweedie":
        return rng.gamma(2 * rng.poisson(np.sqrt(mean) * min(shape, 5)), np.sqrt(mean) / (2 * min(shape, 5)))
    if family in ("beta", "betabinomial", "quasibinomial"):
        precision = 3 * (min(shape, 100) if family == "beta" else shape)
        mean = np.clip(rng.beta(mean * precision, (1 - mean) * precision), 1e-9, 1 - 1e-9)
    if family == "beta":
        return mean
    if "binomial" in family:
        return rng.binomial(trials, mean).astype(float)
    if not family.endswith("poisson") or family == "quasipoisson":
        shape = shape * mean / mean.mean() if family == "nbinom1" else shape
        mean = rng.gamma(shape, mean / shape)
    counts = rng.poisson(mean).astype(float)
    return np.maximum(counts, 1) if family.startswith("truncated") else counts


def _spoil(rng: np.random.Generator, data: pd.DataFrame, call: dict[str, Any], flaw: str) -> None:
    family = call["family"]
    if flaw == "units":
        data["x"] = data["x"] * rng.choice([1e-4, 300, 1e6])
    elif flaw == "outlier" and ("binomial" in family or family == "beta"):
        data.loc[0, "x"] = 25
    elif flaw == "outlier":
        data.loc[0, "y"] = np.ceil(30 * data["y"].abs().max() + 10)
    elif flaw == "empty level" and (family in ("poisson", "tweedie") or "binom" in family or "trunc" in family):
        data.loc[data["f"] == "b", "y"] = float(family.startswith("truncated"))
    elif flaw == "missing":
        data.loc[rng.choice(len(data), 2), "x"] = data.loc[rng.choice(len(data), 1), "y"] = np.nan
    elif flaw == "aliased":
        data["twice"] = 2 * data["x"] + 1
    elif flaw == "weights":
        data["w"], call["weights"] = rng.integers(0, 4, len(data)), "w"
