"""Rows under the header that are not data: blank ones, repeated headers, footnotes and totals."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lackfit.errors import LackfitError
from lackfit.files import numbers
from lackfit.files.gaps import certain_gaps, flag
from lackfit.files.grid import Grid, on_lines
from lackfit.files.request import Request

_TOTAL = r"(?i)^\s*(?:(?:grand |sub-?)?totals?\b.*|.* (?:sub-?)?total)\s*$"
_SUMMARY = re.compile(
    r"(?:(?:grand |sub-?)?totals?\b.*|.* total|sum|summe|somme|suma|gesamt|totaal|totale|all|overall"
    r"|mean|average|median|sd|std\.? ?dev\.?)[:.]?",
    re.IGNORECASE,
)
_PHRASE = re.compile(r"[^\W\d]{2}.*[\s:]|[\s#*][^\W\d]{2}|^\W{3,}$")
_ANNOUNCED = re.compile(r"[#*] |(?:source|note|exported|generated)s?\b.*[: ]", re.IGNORECASE)
_GLIMPSE_ROWS = 1000
_FOOT_ROWS = 30  # how many rows at the end can be notes or summaries


def data_rows(grid: Grid, chosen: dict[str, int], habit: numbers.Habit, request: Request) -> Grid:
    grid = grid.drop(grid.rows_equal_to([""] * len(grid.header)))
    if len(grid.header) > 1:
        grid = _drop(grid, grid.rows_equal_to(grid.header), "a repeated header", request)
        grid = _drop(grid, _footnotes(grid), "notes under the data", request)
    return _drop(grid, _totals(grid, chosen, habit, request), "totals or other summaries", request)


def _drop(grid: Grid, rows: np.ndarray | list[int], what: str, request: Request) -> Grid:
    if len(rows):
        request.notes.append(f"Skipped {on_lines(grid.lines[rows])}: {what}.")
    return grid.drop(rows)


def _foot(grid: Grid) -> range:
    """The last rows, from the bottom up, leaving at least one above them."""
    return range(len(grid.lines) - 1, max(len(grid.lines) - 1 - _FOOT_ROWS, 0), -1)


def _footnotes(grid: Grid) -> list[int]:
    """The closing rows that hold nothing but a phrase in their first cell."""
    rows: list[int] = []
    first = next((at for at, name in enumerate(grid.header) if name.strip()), 0)
    for at in _foot(grid):
        cells = grid.row(at)
        filled = [place for place, cell in enumerate(cells) if cell]
        text = cells[filled[0]]
        # A note with the separator in it spills over several cells, so it has to announce itself.
        is_note = _PHRASE.search(text) if len(filled) == 1 else _ANNOUNCED.match(text) and len(filled) < len(cells)
        if filled[0] > first or not is_note or _count(grid, filled[0], text) > 1:
            break
        rows.insert(0, at)
    return rows


def _count(grid: Grid, column: int, text: str) -> int:
    return pc.equal(grid.column(column, "").cells, text).true_count


def _totals(grid: Grid, chosen: dict[str, int], habit: numbers.Habit, request: Request) -> list[int]:
    if len(grid.lines) < 3:
        return []
    closing = _closing_summaries(grid, chosen, request)
    called = {at: column for at, column in _rows_called_total(grid, request) if at not in closing}
    inner = sorted(called)
    if not (closing or inner):
        return [len(grid.lines) - 1] if _ends_in_bare_totals(grid, chosen, habit, request) else []
    columns = list(_numeric_columns(grid, range(len(grid.header)), habit, request))

    # "Total" can be a level. It marks subtotals only if each such row sums the rows since the one before, or all rows.
    is_data = np.ones(len(grid.lines), dtype=bool)
    is_data[list(closing)] = False
    if inner:
        is_data[inner] = False
        if not any(_are_subtotals(values, inner, is_data) for values in columns):
            at = inner[0]
            if len(inner) == 1 and called[at] in (0, *chosen.values()):  # too rare for a level, so it is judged below
                closing[at] = (called[at], grid.row(at)[called[at]])
            is_data[[row for row in inner if row not in closing]], inner = True, []
    for at, (column, label) in closing.items():
        if label in request.na:
            continue
        if not inner and _count(grid, column, label) > 1:  # a level like any other
            is_data[at] = True
        elif not inner and not any(_summarises(values[at], values[is_data]) for values in columns):
            raise LackfitError(
                f"The row on line {grid.lines[at]} is called {label!r}, but does not add up the others. Give "
                f"{flag('na', label)} to leave it out as a summary, or {flag('keep', label)} if it is data."
            )
    return np.flatnonzero(~is_data).tolist()


def _ends_in_bare_totals(grid: Grid, chosen: dict[str, int], habit: numbers.Habit, request: Request) -> bool:
    """Whether the last row adds up the others without saying so: in two columns, or in one beside an empty cell."""
    last = len(grid.lines) - 1
    glimpse = grid.take(np.r_[: min(last, _GLIMPSE_ROWS), last])
    if not any(_last_is_largest(values) for values in _numeric_columns(glimpse, chosen.values(), habit, request)):
        return False
    filled = [values for values in _numeric_columns(grid, chosen.values(), habit, request) if np.isfinite(values[-1])]
    sums = [v for v in filled if _last_is_largest(v) and np.isclose(np.nansum(v[:-1]), v[-1], rtol=1e-6)]
    return len(sums) + ("" in grid.row(last)) > 1


def _last_is_largest(values: np.ndarray) -> bool:
    """Whether the last value tops enough others for it to be their sum by more than chance."""
    others = np.nan_to_num(values[:-1])
    return bool(np.count_nonzero(others) > 4 and values[-1] > others.max())


def _closing_summaries(grid: Grid, chosen: dict[str, int], request: Request) -> dict[int, tuple[int, str]]:
    """The closing rows with a label such as Total or Mean, in their first filled cell or in a needed column."""
    found = {}
    for at in _foot(grid):
        cells = grid.row(at)
        places = [next(place for place, cell in enumerate(cells) if cell), *chosen.values()]
        labelled = [place for place in places if _SUMMARY.fullmatch(cells[place])]
        if not labelled or request.keeps(grid.header[labelled[0]].strip(), cells[labelled[0]]):
            break
        found[at] = (labelled[0], cells[labelled[0]])
    return found


def _rows_called_total(grid: Grid, request: Request) -> Iterator[tuple[int, int]]:
    """The row and column of each cell that speaks of a total."""
    for place, (name, column) in enumerate(zip(grid.header, grid.columns, strict=True)):
        # Searching a column's bytes is far quicker than matching its cells, and nearly always finds nothing.
        raw = (chunk.buffers()[2].to_pybytes() for chunk in column.chunks if len(chunk))
        if name.strip() not in request.keep and any(b"otal" in part or b"OTAL" in part for part in raw):
            called = pc.match_substring_regex(column, _TOTAL)
            kept = pc.is_in(pc.utf8_trim_whitespace(column), pa.array(request.keep, pa.string()))
            yield from ((at, place) for at in np.flatnonzero(pc.and_not(called, kept).to_numpy()).tolist())


def _numeric_columns(grid: Grid, places: Iterable[int], habit: numbers.Habit, request: Request) -> Iterator[np.ndarray]:
    """The numbers in each of these columns, with NaN for every other cell."""
    for at in places:
        name = grid.header[at].strip()
        column = grid.column(at, name)
        values = numbers.plain_numbers(column.without(certain_gaps(name, request)).cells, habit, request.quietly())
        if values is None:
            distinct = pc.unique(column.cells)
            texts = distinct.filter(numbers.is_number(distinct))
            try:
                known = numbers.written_numbers(column, texts, habit, request.quietly())
            except LackfitError:  # reported when the column gets its type
                continue
            values = np.append(known, np.nan)[pc.index_in(column.cells, texts).fill_null(-1).to_numpy()]
        yield values.astype(float)


def _summarises(value: float, values: np.ndarray) -> bool:
    """Whether a value is the sum, mean or spread of the others, but for rounding."""
    values = values[np.isfinite(values)]
    return len(values) > 1 and bool(
        np.isclose(value, [values.sum(), values.mean(), values.std(ddof=1)], rtol=2e-3).any()
    )


def _are_subtotals(values: np.ndarray, rows: list[int], is_data: np.ndarray) -> bool:
    running = np.cumsum(np.where(is_data, np.nan_to_num(values), 0))
    blocks, stated = np.diff(running[rows], prepend=0), values[rows]
    adds_up = np.isclose(stated, blocks, rtol=1e-4) | np.isclose(stated, running[-1], rtol=1e-4)
    return bool(adds_up.all() and stated.any())
