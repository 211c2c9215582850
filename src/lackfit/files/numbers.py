"""Numbers as people write them: either decimal mark, grouped thousands, a currency sign or a percent sign."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lackfit.errors import LackfitError
from lackfit.files.grid import Column, Grid
from lackfit.files.request import Request

_OTHER_MARK = {".": ",", ",": "."}
_NOTES = {",": "Read numbers with a decimal comma.", ".": "Read commas in numbers as marks of thousands."}
_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_SAMPLE = 1000
_CURRENCIES = "$€£¥₹"
_UNITS = f"{_CURRENCIES}%"
_SPACE = r"[ \x{a0}\x{202f}\x{2009}]"
EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def _pattern(mark: str) -> str:
    group = rf"(?:[{_OTHER_MARK[mark]}'’]|{_SPACE})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"  # the last is lakhs
    return rf"^[-+]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))$"


@dataclass(frozen=True)
class Habit:
    """What the rest of the file says about a number such as 1,234, which could be read either way."""

    mark: str | None = None  # the decimal mark that other columns prove
    point_is_decimal: bool = True


def habit_of(grid: Grid) -> Habit:
    sample = pa.chunked_array([chunk for column in grid.columns for chunk in column[:_SAMPLE].chunks], pa.string())
    proofs = _proofs(_bare(pc.unique(pc.utf8_trim_whitespace(sample))))
    mark = next(iter(proofs)) if len(proofs) == 1 else None
    if grid.sep is None:  # a workbook's real numbers are spelled with a point, which proves nothing of its text
        return Habit("," if mark == "," else None, point_is_decimal="," not in proofs)
    if grid.sep == ",":
        return Habit("." if mark == "." else None)
    return Habit(mark, point_is_decimal=mark == "." or not ("," in proofs or grid.sep == ";"))


def plain_numbers(cells: pa.Array, habit: Habit, request: Request) -> np.ndarray | None:
    """The fast way, for numbers as programs write them. None for anything else."""
    values = _cast(cells, pa.int64())
    if values is not None:
        return values
    if (request.decimal or habit.mark) != ",":
        return _cast(cells, pa.float64()) if request.decimal or habit.point_is_decimal else None
    valid, offsets, text = cells.buffers()
    swapped = [valid, offsets, pa.py_buffer(text.to_pybytes().translate(_SWAP_MARKS))]
    values = _cast(pa.Array.from_buffers(cells.type, len(cells), swapped, offset=cells.offset), pa.float64())
    if values is not None and not request.decimal:
        request.note_once(_NOTES[","])
    return values


def _cast(cells: pa.Array, kind: pa.DataType) -> np.ndarray | None:
    try:
        # A cast that fails is slow, so fail on a few. As floats too, or hexadecimal would pass for integers.
        cells[:_SAMPLE].cast(pa.float64())
        cells[:_SAMPLE].cast(kind)
        return cells.cast(kind).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def is_number(texts: pa.Array) -> np.ndarray:
    """Which texts are numbers under either decimal mark."""
    bare = _bare(texts)
    return _match(bare, _pattern(".")) | _match(bare, _pattern(","))


def written_numbers(column: Column, texts: pa.Array, habit: Habit, request: Request) -> np.ndarray:
    """The values of a column's distinct `texts`, all of which pass `is_number`."""
    bare = _bare(texts)
    mark = request.decimal or _decimal_mark(column, texts, bare, habit, request)
    fits = _match(bare, _pattern(mark))
    if not fits.all():
        raise LackfitError(
            f"{column.where(texts[int(fits.argmin())].as_py())}, which is no number when the decimal mark is "
            f"{mark!r}. Correct the cell, or give the right mark with --decimal."
        )
    digits = pc.replace_substring_regex(bare, rf"^\+|[{_OTHER_MARK[mark]}'’]|{_SPACE}", "")
    digits = pc.replace_substring_regex(pc.replace_substring(digits, ",", "."), r"(\d)\.0*$", r"\1")
    whole = _match(digits, r"^-?\d{1,18}$").all()
    values = digits.cast(pa.int64() if whole else pa.float64()).to_numpy()
    return values / 100 if _unit(column, texts, values, request) == "%" else values


def _match(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _bare(texts: pa.Array) -> pa.Array:
    """Without units, and with a plain minus sign for a typographic one or for an accountant's brackets."""
    # A spreadsheet's accounting format pads the currency sign, and shows zero as a dash beside it.
    texts = pc.replace_substring_regex(texts, rf"^[{_CURRENCIES}]{_SPACE}*-$|^-{_SPACE}*[{_CURRENCIES}]$", "0")
    texts = pc.replace_substring_regex(texts, rf"^([-−(]?)[{_UNITS}]{_SPACE}*|{_SPACE}*[{_UNITS}](\)?)$", r"\1\2")
    return pc.replace_substring_regex(texts, rf"^[−–]|^\(((?:[\d.,'’]|{_SPACE})+)\)$", r"-\1")


def _proofs(bare: pa.Array) -> dict[str, int]:
    """For each decimal mark, how many texts are numbers with it and not with the other."""
    point, comma = _match(bare, _pattern(".")), _match(bare, _pattern(","))
    counts = {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}
    return {mark: count for mark, count in counts.items() if count}


def _decimal_mark(column: Column, texts: pa.Array, bare: pa.Array, habit: Habit, request: Request) -> str:
    proofs, doubtful = _proofs(bare), _match(bare, EITHER_WAY)
    if proofs:
        mark = max(proofs, key=lambda key: proofs[key])
    elif not doubtful.any() or (habit.point_is_decimal and not _match(bare, ",").any()):
        mark = "."
    elif habit.mark:
        mark = habit.mark
    else:
        raise LackfitError(
            f"{column.where(texts[int(doubtful.argmax())].as_py())}, where the mark could set off decimals or "
            "thousands. Say which is the decimal mark: --decimal . or --decimal ,"
        )
    if _match(bare, "[.,]" if mark == "," else ",").any():
        request.note_once(_NOTES[mark])
    return mark


def _unit(column: Column, texts: pa.Array, values: np.ndarray, request: Request) -> str | None:
    carries = _match(texts, f"[{_UNITS}]")
    if not carries.any():
        return None
    example = texts[int(carries.argmax())].as_py()
    unit = next(sign for sign in _UNITS if sign in example)
    # A bare amount among dollars is in dollars, but a bare 5 among percentages may be 5% or 500%.
    odd = ~_match(texts, f"[{unit}]") & (values != 0) & (carries | (unit == "%"))
    if odd.any():
        raise LackfitError(
            f"{column.where(texts[int(odd.argmax())].as_py())}, but also {example!r}. Write all in the same unit."
        )
    request.notes.append(
        f"Read {example!r} in {column.name!r} as {values[carries][0] / (100 if unit == '%' else 1):g}."
    )
    return unit
