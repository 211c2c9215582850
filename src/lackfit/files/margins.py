"""Rows under the header that are not data: blank ones, repeated headers, footnotes and totals."""

import re

import numpy as np

from lackfit.files import numbers
from lackfit.files.grid import Grid, on_lines
from lackfit.files.request import Request
from lackfit.files.summaries import summary_rows

_PHRASE = re.compile(r"[^\W\d]{2}.*[\s:]|[\s#*][^\W\d]{2}|^\W{3,}$")
_ANNOUNCED = re.compile(r"[#*] |(?:source|note|exported|generated)s?\b.*[: ]", re.IGNORECASE)


def data_rows(grid: Grid, chosen: dict[str, int], habit: numbers.Habit, request: Request) -> Grid:
    grid = grid.drop(grid.rows_equal_to([""] * len(grid.header)))
    if len(grid.header) > 1:
        grid = _drop(grid, grid.rows_equal_to(grid.header), "a repeated header", request)
        grid = _drop(grid, _footnotes(grid), "notes under the data", request)
    return _drop(grid, summary_rows(grid, chosen, habit, request), "totals or other summaries", request)


def _drop(grid: Grid, rows: np.ndarray | list[int], what: str, request: Request) -> Grid:
    if len(rows):
        request.notes.append(f"Skipped {on_lines(grid.lines[rows])}: {what}.")
    return grid.drop(rows)


def _footnotes(grid: Grid) -> list[int]:
    """The closing rows that hold nothing but a phrase in their first cell."""
    rows: list[int] = []
    first = next((at for at, name in enumerate(grid.header) if name.strip()), 0)
    for at in grid.foot():
        cells = grid.row(at)
        filled = [place for place, cell in enumerate(cells) if cell]
        text = cells[filled[0]]
        # A note with the separator in it spills over several cells, so it has to announce itself.
        is_note = _PHRASE.search(text) if len(filled) == 1 else _ANNOUNCED.match(text) and len(filled) < len(cells)
        if filled[0] > first or not is_note or grid.count(filled[0], text) > 1:
            break
        rows.insert(0, at)
    return rows
