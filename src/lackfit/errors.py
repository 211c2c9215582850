"""The one error and the one warning that lackfit raises."""

import difflib
import sys
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path
from types import FrameType

_PACKAGE = str(Path(__file__).parent)


class LackfitError(ValueError):
    """Bad input, or a request that has no meaning. The message names the cause and the remedy."""


class LackfitWarning(UserWarning):
    """A result that needs the analyst's attention."""


def warn(message: str) -> None:
    """Warn at the first line outside this package, which is the one that the user wrote."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LackfitWarning, stacklevel=level)


def listed(items: Iterable[object], most: int = 6) -> str:
    """`a, b, c and 9 more`."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def unknown(what: str, name: object, known: Iterable[object]) -> LackfitError:
    """The error for a name that is not among `known`, with the nearest one."""
    names = [str(item) for item in known]
    by_lower = {item.lower(): item for item in names}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower, n=1)
    hint = f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
    return LackfitError(f"There is no {what} {name!r}.{hint} The choices are: {listed(names, 16) or 'none'}.")


def require_one_of(what: str, given: object, known: Collection[str]) -> None:
    if not (isinstance(given, str) and given in known):
        raise unknown(what, given, known)
