"""Numbers and users' labels as text."""

import math
import re

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """With control characters spelt out, so that a label cannot move the cursor or recolour a terminal."""
    return _CONTROLS.sub(lambda match: match.group().encode("unicode_escape").decode(), str(text))


def number(value: float, digits: int = 3) -> str:
    """Significant digits, with an exponent only for very large or very small values."""
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else f"{value:+}"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def counted(count: float, noun: str, plural: str | None = None) -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"
