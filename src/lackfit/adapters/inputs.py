"""Loose arrays and column names, lined up as the sample of a model that was fitted elsewhere."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lackfit.arrays import Booleans, Floats, Integers
from lackfit.errors import LackfitError, listed
from lackfit.frames import Factor, as_factor, as_frame, as_values, has_length, is_missing, name_of, one_column, row_name
from lackfit.model.response import Response
from lackfit.model.sample import Sample, aligned, take
from lackfit.model.specification import row_numbers


class Inputs:
    """Add every value a row first, then ask for `rows`: those that have them all."""

    def __init__(self, observed: Any, data: Any, predictors: Any, cluster: Any, index_from: Any = None) -> None:
        observed = one_column(observed)
        if data is not None:
            self.frame = as_frame(data)
        elif isinstance(observed, str):
            raise LackfitError(f"observed={observed!r} names a column, so pass the table too, as data=.")
        else:
            observed = observed if has_length(observed) else [observed]
            given = (observed, index_from, cluster, predictors)
            indexes = [item.index for item in given if isinstance(item, pd.Series | pd.DataFrame)]
            fitting = (index for index in indexes if len(index) == len(observed))
            self.frame = pd.DataFrame(index=next(fitting, pd.RangeIndex(len(observed))))
        self.label = name_of(observed, "observed")
        self.columns = [observed] if isinstance(observed, str) else []
        self.gaps: dict[str, Booleans] = {}
        self.observed = self.note_gaps(self.label, as_values(aligned(self.frame, observed, "observed"), self.label))
        self.predictors = {name: self._predictor(name) for name in self._predictor_names(predictors)}
        self.groups: dict[str, Factor] = {}
        if cluster is not None:
            name = name_of(cluster, "cluster")
            self.groups[name] = as_factor(aligned(self.frame, one_column(cluster), "cluster"))
            self.note_gaps(name, self.groups[name])

    def _predictor_names(self, predictors: Any) -> list[str]:
        if predictors is None:
            return []
        if isinstance(predictors, str):
            return [predictors]
        if isinstance(predictors, list | tuple | pd.Index) and all(isinstance(name, str) for name in predictors):
            return list(predictors)
        return self.add_table(as_table(predictors))

    def add_table(self, table: pd.DataFrame) -> list[str]:
        for name, values in table.iloc[:, :1].items():
            aligned(self.frame, values, f"The predictor {name}")
        self.frame = pd.concat(
            [self.frame.drop(columns=table.columns, errors="ignore"), table.set_axis(self.frame.index)], axis=1
        )
        return list(table.columns)

    def _predictor(self, name: str) -> Floats | Factor:
        self.columns.append(name)
        values = as_values(aligned(self.frame, name, name), name)
        return self.note_gaps(name, values if isinstance(values, Factor) else row_numbers(self.frame, name, name))

    def note_gaps(self, name: str, values: Any) -> Any:
        gaps = is_missing(values)
        if gaps.any():
            self.gaps[name] = gaps | self.gaps.get(name, False)
        return values

    def numbers(self, given: Any, what: str) -> Floats | None:
        """A column's name, a value a row, or one number for all rows."""
        if given is None:
            return None
        if isinstance(given, str):
            self.columns.append(given)
        elif not hasattr(given, "__len__") or getattr(given, "ndim", 1) == 0:
            given = np.full(len(self.frame), given)
        values = row_numbers(self.frame, one_column(given), what)
        return self.note_gaps(given if isinstance(given, str) else what, values)

    @property
    def missing(self) -> dict[str, int]:
        return {name: int(gaps.sum()) for name, gaps in self.gaps.items()}

    def rows(self) -> Integers:
        rows = np.flatnonzero(~np.logical_or.reduce([np.zeros(len(self.frame), bool), *self.gaps.values()]))
        if not rows.size:
            causes = listed(f"{name} is missing in {count:,}" for name, count in self.missing.items())
            raise LackfitError(f"No rows are left: {causes or 'there are no observed values'}.")
        return rows

    def row_namer(self, rows: Integers) -> Callable[[int], str]:
        return lambda row: row_name(self.frame.index, int(rows[row]))

    def sample(self, rows: Integers, response: Response) -> Sample:
        predictors = {name: take(values, rows) for name, values in self.predictors.items()}
        groups = {name: factor.take(rows) for name, factor in self.groups.items()}
        return Sample(self.frame, rows, response, tuple(dict.fromkeys(self.columns)), predictors, groups, self.missing)


def as_table(given: Any) -> pd.DataFrame:
    """Any table; or a series, or a bare array whose columns are then called x0, x1 and so on."""
    if isinstance(given, pd.Series):
        return given.to_frame(name_of(given, "x0"))
    if isinstance(given, Mapping) or not (isinstance(given, np.ndarray | list | tuple) and has_length(given)):
        return as_frame(given)
    return pd.DataFrame(given).add_prefix("x").infer_objects()


def complete_columns(table: pd.DataFrame, names: Any, rows: Any) -> dict[str, Floats | Factor]:
    """Those of the columns that have a usable value in each of the rows, vary, and are not the rows' names."""
    found = {}
    for name in names:
        values = take(as_values(table[name], name), rows)
        numbers = values.spread(range(len(values.levels))) if isinstance(values, Factor) else values
        is_identifier = isinstance(values, Factor) and len(values.levels) > max(numbers.size / 2, 10)
        if np.isfinite(numbers).all() and np.ptp(numbers) > 0 and not is_identifier:
            found[name] = values
    return found
