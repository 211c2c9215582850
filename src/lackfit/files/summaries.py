"""Rows of totals and means. A word such as Total can be a level too, so the numbers decide."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lackfit.errors import LackfitError
from lackfit.files import numbers
from lackfit.files.gaps import certain_gaps, flag
from lackfit.files.grid import Grid, on_lines
from lackfit.files.request import Request

_TOTAL = r"(?:grand |sub[- ]?)?totals?\b.*|.* (?:sub-?)?total"
_SUM = rf"{_TOTAL}|sum|(?:zwischen)?summe|somme|sous-total|suma|(?:ins)?gesamt|(?:sub)?totaal|totale|all|overall"
_MEAN = "mean|average"
_CLOSING = re.compile(rf"(?:{_SUM}|{_MEAN}|median|sd|std\.? ?dev\.?)[:.]?", re.IGNORECASE)
_OFTEN_A_LEVEL = re.compile(rf"all|overall|{_MEAN}", re.IGNORECASE)
_ENOUGH_PROOFS = 3  # for such a word, since one or two small numbers add up by chance
_GLIMPSE_ROWS = 1000
_MOST_NEIGHBOURS = 1000
_ROUNDED = 2e-3  # how far a figure shown to three digits is usually off


class Labelled(NamedTuple):
    """The rows that one column calls sums, or calls means."""

    column: int
    rows: np.ndarray
    labels: list[str]  # the distinct ones
    are_means: bool

    @property
    def has_runs(self) -> bool:
        """Whether so many follow each other that they cannot each stand for a block."""
        return bool(np.count_nonzero(np.diff(self.rows) == 1) > _MOST_NEIGHBOURS)


def summary_rows(grid: Grid, chosen: dict[str, int], habit: numbers.Habit, request: Request) -> list[int]:
    if len(grid.lines) < 3:
        return []
    closing = _closing_rows(grid, chosen, request)
    groups = [group for group in _labelled_rows(grid, request) if group.rows[0] not in closing]
    is_data = np.ones(len(grid.lines), dtype=bool)
    is_data[list(closing)] = False
    summaries: set[int] = set()
    if closing or groups:
        may_add_up = closing or not all(group.has_runs for group in groups)
        columns = _numeric_columns(grid, range(len(grid.header)) if may_add_up else chosen.values(), habit, request)
        # Row numbers prove nothing, though the third is the sum of those above it.
        columns = {
            at: values for at, values in columns.items() if not np.array_equal(values, 1 + np.arange(values.size))
        }
        summaries = _inner_summaries(grid, groups, columns, is_data, chosen, request)
        is_data[list(summaries)], has_subtotals = False, bool(summaries)
        for at, (column, label) in closing.items():
            is_level = grid.count(column, label, among=is_data) > 0
            if label in request.na or not is_level:
                summaries.add(at)
            if not (label in request.na or is_level or has_subtotals):
                _check_closing(grid.lines[at], label, at, columns, is_data)
    if not summaries and _ends_in_bare_totals(grid, chosen, habit, request):
        return [len(grid.lines) - 1]
    return sorted(summaries)


def _closing_rows(grid: Grid, chosen: dict[str, int], request: Request) -> dict[int, tuple[int, str]]:
    """The closing rows with a label such as Total or Mean, in their first filled cell or in a needed column."""
    found = {}
    for at in grid.foot():
        cells = grid.row(at)
        places = [next(place for place, cell in enumerate(cells) if cell), *chosen.values()]
        labelled = [place for place in places if _CLOSING.fullmatch(cells[place])]
        if not labelled or request.keeps(grid.header[labelled[0]].strip(), cells[labelled[0]]):
            break
        found[at] = (labelled[0], cells[labelled[0]])
    # Several with one label, as after a sort, are judged together with the inner rows.
    return {at: cell for at, cell in found.items() if list(found.values()).count(cell) == 1}


def _check_closing(line: int, label: str, at: int, columns: dict[int, np.ndarray], is_data: np.ndarray) -> None:
    """Some number in the row must be its column's sum, mean or spread."""
    for values in columns.values():
        others = values[is_data & np.isfinite(values)]
        if len(others) > 1:
            total, mean, spread = others.sum(), others.mean(), others.std(ddof=1)
            # Any year is within rounding of the mean year.
            is_mean = np.isclose(values[at], mean, _ROUNDED) and abs(values[at] - mean) < 0.05 * spread
            if is_mean or (values[at] != 0 and np.isclose(values[at], [total, spread], _ROUNDED).any()):
                return
    raise LackfitError(
        f"The row on line {line} is called {label!r}, but does not add up the others. Give "
        f"{flag('na', label)} to leave it out as a summary, or {flag('keep', label)} if it is data."
    )


def _labelled_rows(grid: Grid, request: Request) -> Iterator[Labelled]:
    for place, (name, column) in enumerate(zip(grid.header, grid.columns, strict=True)):
        if name.strip() in request.keep:
            continue
        texts = pc.unique(pa.chunked_array(filter(_has_words, column.chunks), pa.string()))
        for words in (_SUM, _MEAN):
            called = texts.filter(pc.match_substring_regex(texts, rf"(?i)^\s*(?:{words})[:.]?\s*$")).to_pylist()
            if called := [text for text in called if text.strip() not in request.keep]:
                rows = np.flatnonzero(pc.is_in(column, pa.array(called)).to_numpy())
                yield Labelled(place, rows, list(dict.fromkeys(map(str.strip, called))), words == _MEAN)


def _has_words(cells: pa.Array) -> bool:
    """Whether there is any letter but those of NA and 1e5. Bytes are far quicker to search than cells."""
    codes = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return bool(((codes > ord("A")) & (codes != ord("N")) & (codes | 32 != ord("e"))).any())


def _inner_summaries(
    grid: Grid,
    groups: list[Labelled],
    columns: dict[int, np.ndarray],
    not_closing: np.ndarray,
    chosen: dict[str, int],
    request: Request,
) -> set[int]:
    """Labelled rows are summaries if they add up, and a level if nothing suggests otherwise."""
    summaries: set[int] = set()
    all_labelled = np.concatenate([np.zeros(0, int), *(group.rows for group in groups)])
    for group in groups:
        # Another column's word may mark summaries too, or be a level of rows that count.
        readings = [_without(not_closing, rows) for rows in (all_labelled, group.rows)]
        inner = group._replace(rows=group.rows[not_closing[group.rows]])
        candidates = [] if group.has_runs else columns.values()
        proofs = max(sum(_proofs(inner, values, is_data) for values in candidates) for is_data in readings)
        if proofs >= (_ENOUGH_PROOFS if any(map(_OFTEN_A_LEVEL.fullmatch, group.labels)) else 1):
            summaries.update(inner.rows.tolist())
        elif sign := "a number there fits" if proofs else _sign_of_summaries(grid, group, columns, readings[0], chosen):
            if not request.na.intersection(group.labels):
                raise _doubt(grid, group, sign)
            summaries.update(inner.rows.tolist())
        elif "total" in map(str.lower, group.labels):
            name = grid.header[group.column].strip()
            request.notes.append(f"Took 'Total' in {name!r} for data, since its rows do not add up the others.")
    return summaries


def _without(is_data: np.ndarray, rows: np.ndarray) -> np.ndarray:
    is_data = is_data.copy()
    is_data[rows] = False
    return is_data


def _proofs(group: Labelled, values: np.ndarray, is_data: np.ndarray) -> int:
    """How many rows tellingly state a sum or mean: the column's or their block's. None count unless all agree."""
    counted, stated = is_data & np.isfinite(values), values[group.rows]
    moments = np.cumsum(np.where(counted, [np.ones_like(values), values, values**2], 0), axis=1)
    whole = moments[:, -1:]
    blocks = np.diff(moments[:, group.rows], prepend=0, append=whole)

    def compare(count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where they agree, and where that is telling: one value, or equal ones, say nothing."""
        mean = total / np.maximum(count, 1)
        if group.are_means:
            return np.isclose(stated, mean, _ROUNDED), squares > total * mean * (1 + 1e-4)
        return np.isclose(stated, total, _ROUNDED), (stated != 0) & ~np.isclose(squares, total**2)

    def count_with(block: np.ndarray) -> int:
        (agrees, tells), (agrees_overall, tells_overall) = compare(*block), compare(*whole)
        telling = (agrees & tells) | (agrees_overall & tells_overall)
        return int(telling.sum()) if (agrees | agrees_overall).all() else 0

    above, below = blocks[:, :-1], blocks[:, 1:]
    return max(count_with(above), count_with(below))


def _sign_of_summaries(
    grid: Grid, group: Labelled, columns: dict[int, np.ndarray], is_data: np.ndarray, chosen: dict[str, int]
) -> str | None:
    """Why rows that do not add up block by block may still be summaries: sorted, rounded, nested or out of date."""
    for name in (name for name in chosen if chosen[name] in columns and not group.are_means):
        values = np.nan_to_num(columns[chosen[name]])
        stated, others = values[group.rows], values[is_data]
        is_largest = np.count_nonzero(others) > 5 and others.min() >= 0 and stated.max() > others.max()
        # The medians too, since one far value of a skewed response can outweigh all the rest.
        is_larger = is_largest and all(centre(stated) >= 1.8 * centre(others) for centre in (np.mean, np.median))
        if is_larger and stated.sum() > 0.9 * others.sum():
            return f"{name!r} is large enough there to be a sum"
    if len(group.rows) == 1:
        is_rare = group.column in (0, *chosen.values()) and re.fullmatch(_TOTAL, group.labels[0], re.IGNORECASE)
        return "no other row has that label" if is_rare else None
    for place in (place for place, cell in enumerate(grid.row(group.rows[0])) if not cell):
        if grid.count(place, "", group.rows) == len(group.rows) and 2 * grid.count(place, "", is_data) < is_data.sum():
            return f"{grid.header[place].strip()!r} is empty there"
    return None


def _doubt(grid: Grid, group: Labelled, sign: str) -> LackfitError:
    label, name = group.labels[0], grid.header[group.column].strip()
    return LackfitError(
        f"{label!r} on {on_lines(grid.lines[group.rows])} may mark summaries, since {sign}, but the numbers do "
        f"not prove it. Give {flag('na', label)} to leave out such rows, or "
        f"{flag('keep', name if name and len(group.labels) > 1 else label)} if they are data."
    )


def _ends_in_bare_totals(grid: Grid, chosen: dict[str, int], habit: numbers.Habit, request: Request) -> bool:
    """Whether the last row adds up the others without saying so: in two columns, or in one beside an empty cell."""
    glimpse = _numeric_columns(grid.last(_GLIMPSE_ROWS), chosen.values(), habit, request)
    places = [place for place, values in glimpse.items() if _last_is_largest(values)]
    largest = filter(_last_is_largest, _numeric_columns(grid, places, habit, request).values())
    sums = sum(np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-6) for values in largest)
    return bool(sums + ("" in grid.row(len(grid.lines) - 1)) > 1)


def _last_is_largest(values: np.ndarray) -> bool:
    """Whether the last value tops enough others for it to be their sum by more than chance."""
    others = np.nan_to_num(values[:-1])
    return bool(np.count_nonzero(others) > 4 and values[-1] > others.max())


def _numeric_columns(
    grid: Grid, places: Iterable[int], habit: numbers.Habit, request: Request
) -> dict[int, np.ndarray]:
    """The numbers in each of these columns, with NaN for every other cell."""
    found = {}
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
        if np.isfinite(values).any():
            found[at] = np.where(np.isfinite(values), values, np.nan)
    return found
