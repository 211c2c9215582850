"""Which values stand for a missing one."""

import shlex
from collections.abc import Iterable

import numpy as np

from lackfit.errors import LackfitError, listed
from lackfit.files.grid import Column
from lackfit.files.request import Request

_ALWAYS = frozenset({"NA", ".", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NaT", "\\N"})
_GAP_AMONG_NUMBERS = frozenset({"na", "n/a", "n.a.", "nan", "null", "#null!", "missing", "?", ".."})
_MAYBE_ZERO = frozenset({"none", "nil", "-", "--", "–", "—"})
_SPREADSHEET_ERRORS = frozenset({"#div/0!", "#value!", "#ref!", "#name?", "#num!"})
_PLACES = frozenset({"AF", "AS", "EU", "OC", "SA", "BW", "DE", "FR", "GB", "US", "ZA"})
_CODES = (-99, -999, -9999, -99999)


def flag(name: str, value: str) -> str:
    """A flag that is safe to paste into a shell."""
    quoted = shlex.quote(value) if value.isprintable() else repr(value)
    return f"--{name}={quoted}" if value.startswith("-") else f"--{name} {quoted}"


def certain_gaps(name: str, request: Request) -> set[str]:
    return {"", *request.na, *(text for text in _ALWAYS if not request.keeps(name, text))}


def is_gap_word(word: str) -> bool:
    """Whether a word that stands among numbers can only mean that one is missing."""
    return word.lower() in _GAP_AMONG_NUMBERS


def without_gap_words(column: Column, words: Iterable[str], request: Request) -> Column | None:
    """A column of numbers, dates or truth values without its `words`, if each can only be a gap."""
    words = list(words)
    if not all(is_gap_word(word) and not request.keeps(column.name, word) for word in words):
        return None
    request.notes.append(f"Took {listed(map(repr, words))} in {column.name!r} for missing.")
    return column.without(words)


def check_levels(column: Column, levels: list[str], request: Request) -> None:
    """Refuse a level that could as well be a gap. `column` still has its certain gaps."""
    doubtful = _GAP_AMONG_NUMBERS | _MAYBE_ZERO | _SPREADSHEET_ERRORS
    suspects = [level for level in levels if level.lower() in doubtful]
    if "+" in levels:  # the results of a test
        suspects = [level for level in suspects if level not in ("-", "--")]
    if len(_PLACES.intersection(levels)) > 1 and "NA" not in request.na and column.has("NA"):
        suspects.append("NA")  # North America or Namibia
    for value in suspects:
        if not request.keeps(column.name, value):
            raise either(column.where(value), "a level", value)


def without_codes(name: str, values: np.ndarray, index: np.ndarray, unit: str, request: Request) -> np.ndarray:
    """Numbers without those that --na names, however they are spelled. A lone -999 among positives is refused."""
    codes = [float(text.replace(",", ".")) for text in request.na if _is_code(text)]
    if codes and (coded := np.isin(values, codes)).any():
        values = np.where(coded, np.nan, values)
    lowest = np.fmin.reduce(values, initial=0)
    if lowest in _CODES and not request.keeps(name, f"{lowest:.0f}") and not ((values < 0) & (values > lowest)).any():
        where = f"Column {name!r} has {lowest:.0f}, its only negative value, on {unit} {index[np.nanargmin(values)]}"
        raise either(where, "a number", f"{lowest:.0f}")
    return values


def _is_code(text: str) -> bool:
    return text.removeprefix("-").replace(",", ".").replace(".", "", 1).isdecimal()


def either(where: str, meaning: str, value: str) -> LackfitError:
    return LackfitError(
        f"{where}, which could be {meaning} or a missing value. "
        f"Give {flag('na', value)} if it is missing, or {flag('keep', value)} if it is {meaning}."
    )
