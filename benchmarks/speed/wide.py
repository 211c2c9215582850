"""Times every public call on shapes of data, families and adapters that the race lacks. Prints tables of seconds.

python benchmarks/speed/wide.py [--rows 1000000] [--calls WORD,WORD] [--cpu] [MODEL ...]
"""

import argparse
import copy
import io
import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import lackfit as lf

sys.path.insert(0, str(Path(__file__).parents[1]))
from calibration_scenarios import Scenario


class Shape(NamedTuple):
    family: str
    random: str = "(1 | a)"
    numeric: int = 5
    trials: int = 1
    link: str | None = None
    extra_zeros: float = 0.0


SHAPES = {
    "text columns": Shape("binomial"),
    "three nested": Shape("poisson", "(1 | c/b/a)"),
    "crossed slopes": Shape("poisson", "(x0 | b) + (x0 | item)"),
    "100 predictors": Shape("binomial", "", 100),
    "100 predictors, mixed": Shape("binomial", numeric=100),
    "5 huge clusters": Shape("nbinom2", "(1 | five)"),
    "Gaussian slopes": Shape("gaussian", "(x0 | a)"),
}
FAMILIES = {
    "binomial of 20": Shape("binomial", trials=20),
    "betabinomial": Shape("betabinomial", trials=20),
    **{name: Shape(name, link="log") for name in ("gamma", "inverse_gaussian")},
    **{name: Shape(name) for name in ("nbinom1", "beta", "tweedie", "truncated_poisson")},
    "zero-inflated poisson": Shape("poisson", extra_zeros=0.2),
    "hurdle nbinom2": Shape("truncated_nbinom2", extra_zeros=0.2),
    "quasipoisson": Shape("quasipoisson", ""),
    "quasibinomial": Shape("quasibinomial", "", trials=20),
}


def from_statsmodels(formula, data):
    import statsmodels.api as sm

    result = sm.formula.glm(formula, data, family=sm.families.Poisson()).fit()
    return lambda: lf.adopt(result)


def from_scikit_learn(formula, data):
    from sklearn.linear_model import PoissonRegressor

    predictors = data.filter(regex="^x")
    model = PoissonRegressor(alpha=0).fit(predictors, data.y)
    return lambda: lf.adopt(model, predictors, data.y, data=data)


def from_values(formula, data):
    return lambda: lf.from_values("y", "mean", family="poisson", data=data, predictors=["x0", "x1"])


def from_simulations(formula, data):
    draws = np.random.default_rng(1).poisson(data[["mean"]], (len(data), 50))
    return lambda: lf.from_simulations("y", draws, data=data, predictors=["x0", "x1"])


# Each does the other library's work on a Poisson GLM, and returns the call that hands it to lackfit.
ADAPTERS = {
    "statsmodels": from_statsmodels,
    "scikit-learn": from_scikit_learn,
    "from_values": from_values,
    "from_simulations, 50 draws": from_simulations,
}

VALUES = {
    **{
        f"{kind}, {target}": lambda fit, data, kind=kind, target=target: fit.residuals(kind, target)
        for target, kinds in {
            "conditional": ("deviance", "pearson", "working", "quantile", "simulated"),
            "marginal": ("response", "pearson", "quantile", "simulated"),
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
}
CALLS = VALUES | {
    "summary": lambda fit, data: fit.summary(),
    "check": lambda fit, data: lf.check(fit),
    "check, time and place": lambda fit, data: lf.check(
        fit, checks=["temporal", "spatial"], time="x1", coords=["x2", "x3"]
    ),
    "plot, fitted": lambda fit, data: fit.plot("fitted").savefig(io.BytesIO()),
    "plot, qq": lambda fit, data: fit.plot("qq").savefig(io.BytesIO()),
}
# Time and place cost the same in any model, beyond the refits that "check" shows.
WITH_TIME_AND_PLACE = ("text columns", "Gaussian slopes", "from_values")


def make(shape, rows):
    """A formula and its data: rows in no order, with text for every label."""
    rng, names = np.random.default_rng(0), [f"x{k}" for k in range(shape.numeric)]
    data = pd.DataFrame(rng.normal(size=(rows, shape.numeric)), columns=names)
    eta = data.to_numpy() @ rng.normal(0, 0.4 / np.sqrt(shape.numeric), shape.numeric)
    finest = rng.integers(rows // 20, size=rows)
    codes = {"a": finest, "b": finest // 5, "c": finest // 25, "item": rng.integers(30, size=rows), "five": finest % 5}
    for name, code in codes.items():
        data[name] = pd.Series(np.array([f"{name}{level}" for level in range(code.max() + 1)])).take(code).array
        if name in shape.random.replace("/", " ").replace(")", " ").split():
            eta = eta + 0.5 * rng.normal(size=code.max() + 1)[code]
            eta = eta + ("x0" in shape.random) * 0.2 * rng.normal(size=code.max() + 1)[code] * data.x0.to_numpy()
    data["mean"] = np.exp(eta)
    data["y"] = Scenario(shape.family, trials=shape.trials, extra_zeros=shape.extra_zeros).respond(eta, data, rng)
    response = "y" if shape.trials == 1 else f"cbind(y, {shape.trials} - y)"
    return f"{response} ~ {' + '.join(filter(None, [*names, shape.random]))}", data


def prepare(name, rows):
    """The data, and a call that gives the model."""
    if name in ADAPTERS:
        formula, data = make(Shape("poisson", ""), rows)
        return data, ADAPTERS[name](formula, data)
    shape = (SHAPES | FAMILIES)[name]
    formula, data = make(shape, rows)
    options = {"family": shape.family, "link": shape.link, "zero_inflation": "~ 1" if shape.extra_zeros else None}
    return data, lambda: lf.fit(formula, data, **options)


def untouched(fit):
    """A copy that has worked out nothing yet, so that no call profits from the one before."""
    return replace(fit, solution=replace(fit.solution)) if isinstance(fit, lf.Fit) else copy.copy(fit)


def time_model(name, rows, calls, clock):
    cells = {}

    def timed(label, work, *arguments):
        start = clock()
        result = work(*arguments)
        cells[label] = f"{clock() - start:.3g}"
        return result

    data, build = prepare(name, rows)
    fit = timed("fit", build)
    for call in calls:
        cells[call] = ""
        if "time and place" in call and name not in WITH_TIME_AND_PLACE:
            continue
        if not isinstance(fit, lf.Fit) and call.partition("(")[0] in vars(lf.Fit):
            cells[call] = "n/a"
            continue
        try:
            result = timed(call, CALLS[call], untouched(fit), data)
        except lf.LackfitError:
            cells[call] = "n/a"
        else:
            if call == "check":
                timed("its page", result.to_html)
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", help=f"of: {'; '.join(SHAPES | FAMILIES | ADAPTERS)}")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--calls", default="", help="only the calls whose names contain one of these words")
    parser.add_argument("--cpu", action="store_true", help="the time of all threads, for a busy machine")
    args = parser.parse_args()
    clock = time.process_time if args.cpu else time.perf_counter
    warnings.simplefilter("ignore", lf.LackfitWarning)
    for models, offered in ((SHAPES, CALLS), (FAMILIES, VALUES), (ADAPTERS, CALLS)):
        calls = [call for call in offered if any(word in call for word in args.calls.split(","))]
        columns = {}
        for name in models:
            if name in (args.models or models):
                time_model(name, 1_000, calls, clock)  # loads the kernels
                columns[name] = time_model(name, args.rows, calls, clock)
        if columns:
            print(f"| {args.rows:,} rows | {' | '.join(columns)} |\n|{' --- |' * (1 + len(columns))}")
            for call in next(iter(columns.values())):
                print(f"| {call} | {' | '.join(column[call] for column in columns.values())} |")
            print(flush=True)


if __name__ == "__main__":
    main()
