"""Excel and OpenDocument workbooks, as a grid of text."""

import io
import re

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
)

from lackfit.errors import LackfitError, listed, unknown
from lackfit.files.grid import Grid, on_lines
from lackfit.files.header import HEAD_ROWS, find_header, folded, matches
from lackfit.files.numbers import EITHER_WAY
from lackfit.files.request import Request


def read_grid(content: bytes, wanted: str | int | None, request: Request) -> Grid:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [entry.name for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
        candidates = names if wanted is None else [_named(str(wanted), names)]
        sheet = _with_the_data([_sheet(book, name) for name in candidates], request)
    except CalamineError as error:
        raise LackfitError(f"Cannot read the file as a workbook: {error}. Save it again as xlsx or CSV.") from error
    if len(candidates) > 1:
        request.notes.append(f"Read the sheet {sheet.name!r}.")
    rows = _rows(sheet, request)
    at = find_header(rows[:HEAD_ROWS], request.needed)
    if titles := [line for line, row in enumerate(rows[:at], 1) if "".join(row).strip()]:
        request.notes.append(f"Skipped {on_lines(titles)}, above the header.")
    _fill_merged(rows, sheet, at, request)
    return Grid.from_rows(rows[at], rows[at + 1 :], range(at + 2, len(rows) + 1), sep=None)


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _named(wanted: str, names: list[str]) -> str:
    for name in names:
        if folded(name) == folded(wanted):
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise unknown("sheet", wanted, names)


def _with_the_data(sheets: list[CalamineSheet], request: Request) -> CalamineSheet:
    scores = [
        max((matches(row, request.needed) for row in _rows(sheet, request, HEAD_ROWS)), default=-1) for sheet in sheets
    ]
    if not sheets:
        raise LackfitError("The workbook has no sheet of cells.")
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and max(scores) == len(request.needed):
        which = listed(repr(sheet.name) for sheet in best)
        raise LackfitError(f"The sheets {which} all have the needed columns. Choose one with --sheet.")
    return max(best, key=lambda sheet: sheet.height)


def _rows(sheet: CalamineSheet, request: Request, count: int | None = None) -> list[list[str]]:
    rows = sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)
    mark = request.decimal or "."
    return [[_text(cell, mark) for cell in row] for row in rows]


def _text(cell: object, mark: str) -> str:
    """A cell as it would be typed. Numbers lose no digit, and take the same decimal mark as numbers stored as text."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0").replace(".", mark)
        return text + "0" if re.match(EITHER_WAY, text) else text  # 1.2340 cannot be taken for thousands
    return cell.value if isinstance(cell, CellError) else str(cell)


def _fill_merged(rows: list[list[str]], sheet: CalamineSheet, header_at: int, request: Request) -> None:
    """A cell merged down a column shows one value for all its rows, though the file holds it in the first alone."""
    try:
        ranges = sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:  # OpenDocument
        return
    filled = False
    for (top, left), (bottom, _) in ranges:
        if top > header_at and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left], filled = rows[top][left], True
    if filled:
        request.notes.append("Gave the value of each merged cell to all the rows that it spans.")
