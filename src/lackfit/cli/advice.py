"""Errors, warnings and a fit's notes, with flags where they name Python's arguments."""

import re
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from lackfit.errors import LackfitError


def respelt(message: str, options: Namespace, frame: pd.DataFrame) -> str:
    """A message may quote the user's own text, so it stays as it is if any of that looks like an argument."""
    if "=" not in message:
        return message
    from lackfit.remedies.calls import FLAGGED, with_flags

    labels = (label for _, column in frame.items() if column.dtype.kind == "O" for label in column.unique())
    own = " ".join(map(str, [*vars(options).values(), *frame.columns, *labels]))
    return message if re.search(rf"(?:{FLAGGED})\s*=(?!=)", own) else with_flags(message)


@contextmanager
def advice_with_flags(options: Namespace, frame: pd.DataFrame) -> Iterator[None]:
    usual = warnings.showwarning
    warnings.showwarning = lambda message, *rest: usual(respelt(str(message), options, frame), *rest)
    try:
        yield
    except LackfitError as error:
        raise LackfitError(respelt(str(error), options, frame)) from error
    finally:
        warnings.showwarning = usual
