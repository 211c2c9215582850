"""Checks of arguments that may have been given as any type at all."""

from typing import Any

import numpy as np
import pandas as pd

from lackfit.errors import LackfitError


def switch(given: Any, what: str) -> bool | None:
    """Text such as "no" would otherwise count as true."""
    if given is not None and not (isinstance(given, int | np.integer | np.bool_) and given in (0, 1)):
        raise LackfitError(f"{what} must be True or False, not {given!r}.")
    return None if given is None else bool(given)


def name_list(given: Any, what: str) -> list[str]:
    if not pd.api.types.is_list_like(given):
        raise LackfitError(f"{what} must be a list of names, not {given!r}.")
    return [str(name) for name in given]


def whole_count(count: Any, what: str) -> int:
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise LackfitError(f"{what} must be a whole number of at least 1, not {count!r}.")
    return int(count)
