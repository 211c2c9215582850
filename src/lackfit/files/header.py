"""Finding the header row, and the needed columns in it."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from lackfit.errors import LackfitError, unknown
from lackfit.files.request import Request

HEAD_ROWS = 1000  # how far down a header is looked for


def folded(text: str) -> str:
    """Text without its differences of case, spacing and Unicode form."""
    return "".join(unicodedata.normalize("NFC", text).casefold().split())


def matches(row: Sequence[str], needed: Sequence[str]) -> int:
    """How many of the needed names are cells of this row."""
    cells = {folded(cell) for cell in row}
    return sum(folded(name) in cells or folded(name.rpartition("#")[0] or name) in cells for name in needed)


def find_header(rows: Sequence[Sequence[str]], needed: Sequence[str]) -> int:
    """The first row with the most needed names. A title can hold a name too, so a wide row beats a narrow one."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise LackfitError("The file is empty.")
    usual = Counter(filter(None, filled)).most_common(1)[0][0]
    merits = []
    for row, count in zip(rows, filled, strict=True):
        merits.append((matches(row, needed), 2 * count > usual))
        if merits[-1] == (len(needed), True):
            break
    return merits.index(max(merits))


def choose_columns(header: Sequence[str], request: Request) -> dict[str, int]:
    """The position of each column to return, under the name that the user gave it, in the file's order."""
    names = [name.strip() for name in header]
    chosen = {name: _position(name, names, request) for name in request.needed}
    if request.all_columns:
        taken, counts = set(chosen.values()), Counter(names)
        for at, name in enumerate(names):
            if name and at not in taken:
                if counts[name] > 1:
                    raise LackfitError(f"{counts[name]} columns are named {name!r}, and '.' uses all. Rename them.")
                chosen[name] = at
    return dict(sorted(chosen.items(), key=lambda item: item[1]))


def _position(name: str, names: list[str], request: Request) -> int:
    found = _candidates(name, names)
    if len(found) == 1:
        if names[found[0]] != name:
            request.notes.append(f"Took the column {names[found[0]]!r} for {name!r}.")
        return found[0]
    if found:
        which = " and ".join(f"{at + 1} ({names[at]!r})" for at in found)
        raise LackfitError(
            f"{name!r} could be any of the columns {which}. "
            f"Write `{name}#1` for the first or `{name}#2` for the second, or rename one."
        )
    stem, _, number = name.rpartition("#")
    twins = _candidates(stem, names) if stem and number.isdecimal() else []
    if twins and 1 <= int(number) <= len(twins):
        return twins[int(number) - 1]
    error = unknown("column", name, filter(None, names))
    if sum(map(bool, names)) == 1:
        raise LackfitError(f"{error} If the file has more columns than that, give their separator with --sep.")
    raise error


def _candidates(name: str, names: list[str]) -> list[int]:
    exact = [at for at, other in enumerate(names) if other == name]
    return exact or [at for at, other in enumerate(names) if folded(other) == folded(name)]
