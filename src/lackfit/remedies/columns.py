"""The columns behind the arguments of `check`. A formula or a flag can name a column, but cannot hold an array."""

from typing import Any

import numpy as np
import pandas as pd

from lackfit.checks.finding import Results
from lackfit.frames import name_of
from lackfit.remedies.calls import names_in


def given_columns(results: Results) -> dict[str, list[str]]:
    """For each of cluster, time and coords that names columns of the data, or holds the very values of one."""
    found = {}
    for argument in ("cluster", "time", "coords"):
        given = results.arguments.get(argument)
        if given is not None and (names := names_in(given) or _holding(results.model.sample.frame, given)):
            found[argument] = names
    return found


def _holding(frame: pd.DataFrame, given: Any) -> list[str]:
    """Empty unless every column of `given` is one of the frame's."""
    parts = [part for _, part in given.items()] if isinstance(given, pd.DataFrame) else [given]
    names = [_column_equal_to(frame, part) for part in parts]
    return [] if None in names else [str(name) for name in names]


def _column_equal_to(frame: pd.DataFrame, given: Any) -> str | None:
    if len(given) != len(frame) or np.ndim(given) != 1:
        return None
    values, own_name = pd.Series(np.asarray(given, object)), name_of(given, "")
    for name, column in sorted(frame.items(), key=lambda item: item[0] != own_name):
        # The first rows spare most columns the full comparison.
        if isinstance(name, str) and all(
            values.iloc[rows].equals(pd.Series(np.asarray(column.iloc[rows], object)))
            for rows in (slice(50), slice(None))
        ):
            return name
    return None
