"""The fits that are timed: real data sets and seeded simulations of the shapes users bring.

python workloads.py OUT_DIR SEED [NAME ...]    writes NAME.csv for each, and workloads.json
"""

import json
import sys
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

ROOT = Path(__file__).parents[2]
REAL_DATA = (ROOT / "src" / "lackfit" / "datasets", ROOT / "tests" / "reference" / "data")


def simulate(rng, rows, family, numeric, fixed=None, random=None, slope_sd=0.0):
    """`fixed` and `random` map a factor's name to its number of levels; level sizes are uneven."""
    frame = pd.DataFrame(rng.normal(size=(rows, numeric)).round(4), columns=[f"x{k}" for k in range(numeric)])
    eta = frame.to_numpy() @ rng.normal(0, 0.2, numeric) + (-0.5 if family == "binomial" else 0.3)
    terms = list(frame)
    for name, count in {**(fixed or {}), **(random or {})}.items():
        share = rng.gamma(4.0, size=count)
        codes = rng.choice(count, rows, p=share / share.sum())
        frame[name] = np.array([f"{name}{level}" for level in range(count)])[codes]
        is_random = name in (random or {})
        eta += rng.normal(0, 0.7 if is_random else 0.3, count)[codes]
        if is_random and slope_sd:
            eta += frame["x0"].to_numpy() * rng.normal(0, slope_sd, count)[codes]
        terms.append(f"({'1 + x0' if slope_sd else '1'} | {name})" if is_random else name)
    if family == "binomial":
        frame["y"] = rng.binomial(1, expit(eta))
    else:
        frame["y"] = rng.poisson(np.exp(eta) * (rng.gamma(2.0, 0.5, rows) if family == "nbinom2" else 1))
    return frame, "y ~ " + " + ".join(terms), family


def real(name, formula, family, factors=(), **derived):
    path = next(path for folder in REAL_DATA for path in folder.glob(f"{name}.csv"))
    frame = pd.read_csv(path).assign(**derived)
    return frame.assign(**{column: "L" + frame[column].astype(str) for column in factors}), formula, family


WORKLOADS = {
    "icu": lambda rng: real("icu", "y ~ age + uncons", "binomial", y=lambda d: (d.died == "Yes") * 1),
    "logistic_1m": lambda rng: simulate(rng, 1_000_000, "binomial", 10, fixed={"a": 10}),
    "poisson_wide_300k": lambda rng: simulate(rng, 300_000, "poisson", 3, fixed={"a": 50, "b": 200}),
    "cbpp": lambda rng: real(
        "cbpp",
        "cbind(incidence, failures) ~ period + (1 | herd)",
        "binomial",
        ["period", "herd"],
        failures=lambda d: d["size"] - d.incidence,
    ),
    "grouseticks": lambda rng: real(
        "grouseticks",
        "TICKS ~ YEAR + cHEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION)",
        "poisson",
        ["YEAR", "BROOD", "INDEX", "LOCATION"],
    ),
    "salamanders": lambda rng: real("salamanders", "count ~ spp + mined + (1 | site)", "nbinom2"),
    "verbagg": lambda rng: real(
        "verbagg",
        "y ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)",
        "binomial",
        ["id"],
        y=lambda d: (d.r2 == "Y") * 1,
    ),
    "intercept_200k": lambda rng: simulate(rng, 200_000, "binomial", 8, random={"g": 10_000}),
    "slope_100k": lambda rng: simulate(rng, 100_000, "poisson", 5, random={"g": 2_000}, slope_sd=0.25),
    "nbinom_100k": lambda rng: simulate(rng, 100_000, "nbinom2", 5, random={"g": 2_000}),
    "crossed_100k": lambda rng: simulate(rng, 100_000, "binomial", 5, random={"g": 2_000, "h": 300}),
    "crossed_wide_70k": lambda rng: simulate(rng, 70_000, "binomial", 5, random={"g": 3_000, "h": 1_100}),
}
# Raced only when named, since the peers take minutes.
LARGE_WORKLOADS = {
    "crossed_1m": lambda rng: simulate(rng, 1_000_000, "binomial", 5, random={"g": 50_000, "h": 5_000}),
    "crossed_sparse_100k": lambda rng: simulate(rng, 100_000, "binomial", 5, random={"g": 10_000, "h": 5_000}),
    "crossed_counts_150k": lambda rng: simulate(rng, 150_000, "poisson", 4, random={"g": 5_000, "h": 1_500}),
    "three_crossed_120k": lambda rng: simulate(rng, 120_000, "nbinom2", 4, random={"g": 3_000, "h": 800, "k": 12}),
}

if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    index = {}
    for name in sys.argv[3:] or WORKLOADS:
        rng = np.random.default_rng([int(sys.argv[2]), zlib.crc32(name.encode())])
        frame, formula, family = (WORKLOADS | LARGE_WORKLOADS)[name](rng)
        frame.to_csv(out / f"{name}.csv", index=False)
        index[name] = {"formula": formula, "family": family, "rows": len(frame)}
    (out / "workloads.json").write_text(json.dumps(index, indent=1))
