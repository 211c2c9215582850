"""Errors, warnings, notes and findings, with flags and steps that the command has in place of Python's."""

import re
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from lackfit.errors import LackfitError

if TYPE_CHECKING:
    from lackfit.report.report import Report

# Whole phrases, which no label is likely to hold.
_PHRASES = {
    "test it with lackfit.compare": "test it by the log-likelihoods of fits with and without it",
    "instead; fit.grouped() makes them": "instead, from a file with one row for each",
    "the term in zero_inflation alone": "the term in --zero-inflation alone",
    "zero_inflation needs a response": "--zero-inflation needs a response",
    "emove zero_inflation.": "emove --zero-inflation.",
    "quadrature must be 'auto'": "--quadrature must be auto",
}


def _reworded(message: str) -> str:
    for python, command in _PHRASES.items():
        message = message.replace(python, command)
    return message


def reworded_report(report: "Report") -> "Report":
    """The report itself turns arguments into flags, once it is given its source."""
    results = report.results
    findings = {name: replace(each, message=_reworded(each.message)) for name, each in report.items()}
    method, untested = _reworded(results.method), _reworded(results.untested)
    return replace(report, results=replace(results, findings=findings, method=method, untested=untested))


def respelt(message: str, options: Namespace, frame: pd.DataFrame) -> str:
    """A message may quote the user's own text, so it stays as it is if any of that looks like an argument."""
    message = _reworded(message)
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
