"""The rows that a model was given, and the way back from the rows used to the user's own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lackfit.arrays import Floats, Integers
from lackfit.errors import LackfitError, unknown
from lackfit.frames import Factor, as_factor, as_values, has_length, row_name, series
from lackfit.model.response import Response


@dataclass(frozen=True, eq=False)
class Sample:
    frame: pd.DataFrame
    rows: Integers  # the positions in the frame of the rows used; all other arrays cover only those
    response: Response
    columns: tuple[str, ...]  # the frame's columns that belong to the model
    predictors: Mapping[str, Floats | Factor]
    groups: Mapping[str, Factor]
    missing: Mapping[str, int]

    @property
    def dropped(self) -> int:
        """How many of the frame's rows were left out."""
        return len(self.frame) - self.rows.size

    def take(self, rows: Any) -> "Sample":
        return replace(
            self,
            rows=self.rows[rows],
            response=self.response.take(rows),
            predictors={name: take(values, rows) for name, values in self.predictors.items()},
            groups={name: factor.take(rows) for name, factor in self.groups.items()},
        )

    @property
    def index(self) -> pd.Index:
        """For a result: renaming it renames no other result's."""
        return self.frame.index.view()

    def name_row(self, position: int) -> str:
        return row_name(self.frame.index, int(self.rows[position]))

    def spread(self, values: Floats) -> Floats:
        """From the rows used to all rows, along the first axis."""
        return spread(values, self.rows, len(self.frame))

    def series(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(self.spread(values), self.index, name=name, copy=False)

    def values_of(self, given: Any, what: str, *, as_labels: bool = False) -> Floats | Factor:
        """A column's name, or an array with a value for each row of the data, on the rows used."""
        if isinstance(given, str) and given in self.groups and as_labels:
            return self.groups[given]
        if isinstance(given, str) and as_labels and given not in self.frame.columns:
            raise unknown("column", given, dict.fromkeys([*self.groups, *self.frame.columns]))
        source = aligned(self.frame, given, what)
        values = take(as_factor(source) if as_labels else as_values(source, what), self.rows)
        for row in np.flatnonzero(values.codes < 0 if isinstance(values, Factor) else ~np.isfinite(values))[:1]:
            name = given if isinstance(given, str) else what
            raise LackfitError(
                f"{name} has no usable value in {self.name_row(row)}. Fill it in, or fit without that row."
            )
        return values

    def factor_of(self, given: Any, what: str) -> Factor:
        return as_factor(self.values_of(given, what, as_labels=True))


def take(values: Floats | Factor, rows: Any) -> Floats | Factor:
    return values.take(rows) if isinstance(values, Factor) else values[rows]


def spread(values: Floats, rows: Integers, count: int) -> Floats:
    if rows.size == count:
        return np.array(values)
    whole = np.full((count, *values.shape[1:]), np.nan)
    whole[rows] = values
    return whole


def aligned(frame: pd.DataFrame, given: Any, what: str) -> Any:
    """The named column; or an array, which pairs with the rows by position."""
    if isinstance(given, str):
        return series(frame, given)
    if not has_length(given) or len(given) != len(frame):
        length = f"{len(given):,} values" if has_length(given) else f"the single value {given!r}"
        raise LackfitError(f"{what} has {length} for {len(frame):,} rows. Give a column's name, or a value a row.")
    if isinstance(given, pd.Series) and not given.index.equals(frame.index):
        same_labels = given.index.is_unique and frame.index.is_unique and given.index.isin(frame.index).all()
        if same_labels:
            raise LackfitError(
                f"{what} has the data's row labels in another order. Use .reindex(data.index) to pair them by "
                "label, or .to_numpy() to pair them by position."
            )
    return given
