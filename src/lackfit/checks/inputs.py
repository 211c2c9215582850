"""The arguments of `check`, read against the model's rows."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lackfit.arrays import Floats
from lackfit.errors import LackfitError, require_one_of
from lackfit.frames import Factor, has_length, name_of
from lackfit.model.fit import Fit
from lackfit.model.fitted import Fitted
from lackfit.model.sample import Sample


def chosen_checks(checks: Any, known: Collection[str], statistics: Mapping[str, Any]) -> list[str]:
    if not isinstance(statistics, Mapping):
        raise LackfitError(f"statistics must be a dict of names and functions, not {statistics!r}.")
    for name, statistic in statistics.items():
        if name in known or not callable(statistic):
            raise LackfitError(
                f"The statistic {name!r} needs a name that no check has, and a function of (observed, fitted)."
            )
    wanted = [*known] if checks is None else list(checks) if pd.api.types.is_list_like(checks) else [checks]
    for name in wanted:
        require_one_of("check", name, [*known, *statistics])
    if not wanted and not statistics:
        raise LackfitError("checks= is empty, so there would be no verdict. Name a check, or leave it out for all.")
    return [name for name in known if name in wanted] + [*statistics]


def read_cluster(model: Fitted, cluster: Any) -> tuple[Factor | None, str]:
    """Values alone may come with their clusters."""
    if cluster is not None:
        return model.sample.factor_of(cluster, "cluster"), name_of(cluster, "cluster")
    for name, factor in () if isinstance(model, Fit) else model.sample.groups.items():
        return factor, name
    return None, "cluster"


def read_numbers(sample: Sample, given: Any, what: str) -> Floats:
    values = sample.values_of(given, what)
    if not isinstance(values, Factor):
        return values
    if what == "time" and not values.is_text:  # A categorical has an order that somebody chose.
        return values.codes.astype(float)
    name = given if isinstance(given, str) else what
    raise LackfitError(f"{name} holds text, such as {values.labels[0]!r}. For {what}= give numbers or dates.")


def read_coords(sample: Sample, coords: Any) -> Floats:
    """Column names, a table, or arrays: as rows × dimensions, or one array a dimension."""
    count = len(sample.frame)
    if hasattr(coords, "columns"):
        columns = [coords[name] for name in getattr(coords, "column_names", coords.columns)]
    elif not has_length(coords):
        columns = [coords]
    elif len(coords) == count and not isinstance(next(iter(coords)), str):
        columns = [coords] if np.ndim(coords) == 1 else list(np.asarray(coords).T)
    else:
        columns = list(coords)
    if not 1 <= len(columns) <= 3:
        raise LackfitError(
            f"coords must be one to three columns' names, or an array with {count:,} rows and as many columns."
        )
    return np.column_stack([read_numbers(sample, column, "coords") for column in columns])
