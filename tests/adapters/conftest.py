import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def data():
    """A response of each kind, on rows whose labels are not their positions."""
    rng, n = np.random.default_rng(5), 240
    x, kind, years = rng.normal(size=n), rng.choice(list("abc"), n), rng.uniform(0.5, 3, n)
    mean, p = np.exp(0.7 + 0.3 * x + 0.3 * (kind == "b")), 1 / (1 + np.exp(-0.8 * x))
    trials, count = rng.integers(1, 9, n), rng.poisson(mean * years)
    wins, wide = rng.binomial(trials, p), rng.negative_binomial(2, 2 / (2 + 2 * mean))
    columns = {
        "x": x,
        "kind": kind,
        "years": years,
        "times": rng.integers(1, 4, n),
        "site": rng.integers(0, 12, n),
        "count": count,
        "rate": count / years,
        "wide": wide,
        "inflated": wide * (rng.random(n) > 0.15 + 0.3 * p),
        "amount": rng.gamma(6, mean / 6),
        "claim": rng.gamma(2 * rng.poisson(mean)),
        "event": rng.binomial(1, p),
        "trials": trials,
        "wins": wins,
        "losses": trials - wins,
        "share": wins / trials,
    }
    frame = pd.DataFrame(columns, [f"r{row}" for row in rng.permutation(n)])
    return frame.assign(answer=np.where(frame["event"], "yes", "no"))
