"""Times every public call on shapes of data that the race lacks, and prints a Markdown table of seconds.

python benchmarks/speed/wide.py [--rows 1000000] [--calls WORD,WORD] [SHAPE ...]
"""

import argparse
import io
import time
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import lackfit as lf

# Each is a family, the number of numeric predictors, and random terms.
SHAPES = {
    "text columns": ("binomial", 5, "(1 | a)"),
    "three nested": ("poisson", 5, "(1 | c/b/a)"),
    "crossed slopes": ("poisson", 5, "(x0 | b) + (x0 | item)"),
    "100 predictors": ("binomial", 100, ""),
    "100 predictors, mixed": ("binomial", 100, "(1 | a)"),
    "5 huge clusters": ("nbinom2", 5, "(1 | five)"),
    "Gaussian slopes": ("gaussian", 5, "(x0 | a)"),
}

CALLS = {
    "summary": lambda fit, data: fit.summary(),
    **{
        f"{kind}, {target}": lambda fit, data, kind=kind, target=target: fit.residuals(kind, target)
        for target, kinds in {
            "conditional": ("deviance", "pearson", "quantile", "simulated"),
            "marginal": ("response", "pearson", "quantile"),
            "sampled": ("quantile",),
        }.items()
        for kind in kinds
    },
    "zero_probability, marginal": lambda fit, data: fit.zero_probability("marginal"),
    "leverage": lambda fit, data: fit.leverage(),
    "table": lambda fit, data: fit.table(),
    "by_cluster": lambda fit, data: fit.by_cluster(next(iter(fit.sample.groups), "five")),
    "grouped": lambda fit, data: fit.grouped(),
    "predict": lambda fit, data: fit.predict(data),
    "simulate(10)": lambda fit, data: fit.simulate(10),
    "check": lambda fit, data: lf.check(fit),
    "check, time and place": lambda fit, data: lf.check(
        fit, checks=["temporal", "spatial"], time="x1", coords=["x2", "x3"]
    ),
    "plot, fitted": lambda fit, data: fit.plot("fitted").savefig(io.BytesIO()),
    "plot, qq": lambda fit, data: fit.plot("qq").savefig(io.BytesIO()),
    "check and page": lambda fit, data: lf.check(fit).to_html(),
}


def make(shape, rows):
    """Rows in no order, with text for every label."""
    family, numeric, random = SHAPES[shape]
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, numeric)), columns=[f"x{k}" for k in range(numeric)])
    eta = data.to_numpy() @ rng.normal(0, 0.4 / np.sqrt(numeric), numeric)
    finest = rng.integers(rows // 20, size=rows)
    codes = {"a": finest, "b": finest // 5, "c": finest // 25, "item": rng.integers(30, size=rows), "five": finest % 5}
    for name, code in codes.items():
        data[name] = pd.Series(np.array([f"{name}{level}" for level in range(code.max() + 1)])).take(code).array
        if name in random.replace("/", " ").replace(")", " ").split():
            eta = eta + 0.5 * rng.normal(size=code.max() + 1)[code]
            eta = eta + ("x0" in random) * 0.2 * rng.normal(size=code.max() + 1)[code] * data.x0.to_numpy()
    data["y"] = {
        "binomial": lambda: rng.binomial(1, expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "nbinom2": lambda: rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, rows)),
        "gaussian": lambda: eta + rng.normal(size=rows),
    }[family]()
    return " + ".join([f"y ~ {' + '.join(data.columns[:numeric])}", *[random] * bool(random)]), data, family


def seconds(work, *arguments):
    start = time.perf_counter()
    try:
        work(*arguments)
    except lf.LackfitError:
        return "n/a"
    return f"{time.perf_counter() - start:.3g}"


def time_shape(shape, rows, calls):
    formula, data, family = make(shape, rows)
    start = time.perf_counter()
    fit = lf.fit(formula, data, family=family)
    return {"fit": f"{time.perf_counter() - start:.3g}"} | {name: seconds(CALLS[name], fit, data) for name in calls}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--calls", default="", help="only the calls whose names contain one of these words")
    args = parser.parse_args()
    calls = [name for name in CALLS if any(word in name for word in args.calls.split(","))]
    warnings.simplefilter("ignore", lf.LackfitWarning)
    columns = {}
    for shape in args.shapes or SHAPES:
        time_shape(shape, 1_000, calls)  # loads the kernels
        columns[shape] = time_shape(shape, args.rows, calls)
    print(f"| {args.rows:,} rows | {' | '.join(columns)} |\n|{' --- |' * (1 + len(columns))}")
    for name in ["fit", *calls]:
        print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")


if __name__ == "__main__":
    main()
