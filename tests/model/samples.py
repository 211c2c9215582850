"""Data for the model tests."""

from pathlib import Path

import numpy as np
import pandas as pd
from families import truth

import lackfit as lf
from lackfit.families import FAMILIES

REFERENCE = Path(__file__).parents[1] / "reference"
WHOLE_FAMILIES = [name for name, family in FAMILIES.items() if not family.quasi_for]


def reference_data(name):
    path = REFERENCE / "data" / name
    path = path if path.exists() else Path(lf.datasets.__file__).parent / name
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def sample(family, count=120, seed=0, sd=0.6, zeros=0.0):
    """A response y of n trials, with predictors x and f, clusters g and h, and weights w."""
    rng, rows = np.random.default_rng(seed), np.arange(count)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=count),
            "f": np.resize(list("abc"), count),
            "g": rows // 8,
            "h": rng.integers(5, size=count),
        }
    )
    data = data.assign(n=9, w=rng.integers(1, 4, count))
    effects = rng.normal(0, sd, count)[data["g"]] + rng.normal(0, sd / 2, 5)[data["h"]]
    eta = 0.5 + 0.4 * data["x"] + 0.3 * (data["f"] == "b") + effects
    size, dispersion = (
        (9 if "binomial" in family else 1),
        (6 if "beta" in family else 2 if "nbinom" in family or family == "tweedie" else 0.5),
    )
    rows = truth.rows_of(family.removeprefix("quasi"), eta, size=size, dispersion=dispersion, zeros=zeros)
    return data.assign(y=rows.draw(rng))


def fit_to(data, family, right="x + f", **arguments):
    """Under the family's natural link, which keeps the number of compiled kernels small."""
    left = "cbind(y, n - y)" if "binomial" in family else "y"
    return lf.fit(f"{left} ~ {right}", data, family=family, **{"link": FAMILIES[family].scale} | arguments)
