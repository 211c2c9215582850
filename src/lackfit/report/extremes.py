"""The rows and clusters that lie furthest from a model, as tables."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lackfit.arrays import Floats, Integers
from lackfit.checks.finding import Results
from lackfit.families.rows import Rows
from lackfit.frames import Factor, level_label
from lackfit.model.clusters import cluster_table
from lackfit.model.fit import Fit
from lackfit.model.fitted import Fitted
from lackfit.model.tables import Table
from lackfit.ordering import greatest
from lackfit.text import number

_ROWS, _CLUSTERS, _COLUMNS = 8, 5, 5


def extreme_tables(results: Results) -> Iterator[Table]:
    model = results.model
    yield _rows(model, results.seed)
    groups = dict(model.sample.groups)
    if results.cluster is not None and "cluster" in results.arguments:
        given = results.arguments["cluster"]
        groups[given if isinstance(given, str) else "cluster"] = results.cluster
    for name, factor in groups.items():
        if len(factor.levels) < model.sample.rows.size:
            yield _clusters(model, name, factor)


def _table(title: str, columns: dict[str, list[str]], data: dict[str, list[str]]) -> Table:
    """The `data` columns come last, and may share a name with ours."""
    return Table(title, [*columns, *data], list(zip(*columns.values(), *data.values(), strict=True)))


def _numbers(values: Floats, chosen: Integers) -> list[str]:
    return [f"{value:,.0f}" if value.is_integer() else number(value) for value in values[chosen].astype(float)]


def _rows(model: Fitted, seed: int) -> Table:
    sample, response, rows = model.sample, model.sample.response, model.distribution()
    kind, standardized = "deviance" if isinstance(rows, Rows) else "quantile", model.hat_values is not None
    residuals = model.residual_values(kind, standardized=standardized, seed=seed)
    chosen = greatest(np.where(response.active, np.abs(residuals), np.nan), _ROWS)
    is_grouped = model.family.has_trials and not model.is_binary
    columns = {"Row": [sample.name_row(row) for row in chosen], "Observed": _numbers(response.y, chosen)}
    if is_grouped:
        columns["Trials"] = ["1 (weak)" if size == "1" else size for size in _numbers(response.size, chosen)]
    columns |= {"Expected": _numbers(rows.mean, chosen), "Residual": [f"{value:+.2f}" for value in residuals[chosen]]}
    if standardized:
        columns["Cook's D"] = [f"{value:.3f}" for value in model.cooks_values()[chosen]]
    data = {
        name: [values.labels[code] for code in values.codes[chosen]]
        if isinstance(values, Factor)
        else [level_label(value) for value in _shown(model, name, values, chosen)]
        for name, values in list({**sample.groups, **sample.predictors}.items())[:_COLUMNS]
    }
    what = f"{'standardized ' * standardized}{kind} residual (conditional, {model.units(kind, standardized)})"
    weak = ". Each is one trial, which is weak evidence" * model.is_binary
    return _table(f"Rows, by {what}{weak}", columns, data)


def _shown(model: Fitted, name: str, values: Floats, chosen: Integers) -> list[object]:
    """Dates as dates, and numbers to six digits."""
    frame = model.sample.frame
    if name in frame.columns and frame[name].dtype.kind == "M":
        return frame[name].iloc[model.sample.rows[chosen]].tolist()
    return [float(f"{value:.6g}") for value in values[chosen]]


def _clusters(model: Fitted, name: str, factor: Factor) -> Table:
    table = cluster_table(model.solution, factor, name) if isinstance(model, Fit) else _plain_totals(model, factor)
    # At its own estimated effect a cluster matches its total almost exactly, however unusual it is.
    target = "marginal" if name in model.sample.groups and "expected_marginal" in table else "conditional"
    chosen = greatest(np.abs(table["standardized"].to_numpy()), _CLUSTERS)
    titles = {
        "size": "Rows",
        "observed": "Observed total",
        "expected_marginal" if target == "marginal" else "expected": f"Expected ({target})",
    }
    columns = {"Cluster": [factor.labels[level] for level in chosen]}
    columns |= {title: _numbers(table[column].to_numpy(), chosen) for column, title in titles.items()}
    if "influence" in table:
        columns["Standardized gap"] = [f"{value:+.2f}" for value in table["standardized"].iloc[chosen]]
        columns["Cook's D"] = [f"{value:.3f}" for value in table["influence"].iloc[chosen]]
    return _table(f"Clusters of {name}, by the gap between their totals", columns, {})


def _plain_totals(model: Fitted, factor: Factor) -> pd.DataFrame:
    """Without a design the gap's variance is not known, so its score serves only to rank the clusters."""
    response, rows = model.sample.response, model.distribution()
    observed, expected, variance = (
        np.bincount(factor.codes, response.weight * values) for values in (response.y, rows.mean, rows.variance)
    )
    score, size = (observed - expected) / np.sqrt(variance + 1e-300), np.bincount(factor.codes, response.active)
    return pd.DataFrame({"size": size, "observed": observed, "expected": expected, "standardized": score})
