"""Rows of totals and means. A word such as Total can be a level too, so the numbers decide."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lackfit.errors import LackfitError
from lackfit.files import numbers
from lackfit.files.coincidence import Evidence, weigh
from lackfit.files.gaps import certain_gaps, flag
from lackfit.files.grid import Grid, on_lines
from lackfit.files.request import Request

_TOTAL = r"(?:grand |sub[- ]?)?totals?\b.*|.* (?:sub-?)?total"
_SUM = rf"{_TOTAL}|sum|(?:zwischen)?summe|somme|sous-total|suma|(?:ins)?gesamt|(?:sub)?totaal|totale|all|overall"
_MEAN = "mean|average"
_KINDS = {
    "mean": _MEAN,
    "median": "median",
    "min": "min(?:imum)?",
    "max": "max(?:imum)?",
    "sd": r"sd|s\.d|std|std?\.? ?dev|standard deviation",
    "se": r"sem?|s\.e|std\.? ?err(?:or)?|standard error",
    "variance": "var(?:iance)?",
    "n": "n|count",
}
_CLOSING = re.compile(rf"(?:{_SUM}|{'|'.join(_KINDS.values())}|cv|range)[:.]?", re.IGNORECASE)
_OFTEN_A_LEVEL = re.compile("n|se|sem|var|count|cv|range", re.IGNORECASE)  # so a summary only under another
_MAYBE_MEANS = re.compile(rf"all|overall|{_MEAN}", re.IGNORECASE)
_GLIMPSE_ROWS = 1000
_MOST_NEIGHBOURS = 1000
# Chances of a coincidence that prove a summary. Every file has a last row, so one without a label needs more proof.
_PROOF, _PROOF_UNLABELLED = 1e-3, 1e-5
_SUSPICIOUS = 1e-2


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
        summaries = _inner_summaries(grid, groups, columns, is_data, chosen, request)
        is_data[list(summaries)] = False
        _check_closing(grid, closing, columns, is_data, summaries, request)
        summaries.update(closing)
    last = len(grid.lines) - 1
    if last not in summaries and _ends_in_bare_totals(grid, _without(is_data, [last]), chosen, habit, request):
        summaries.add(last)
    return sorted(summaries)


def _evidence(
    grid: Grid, columns: dict[int, np.ndarray], rows: np.ndarray, is_data: np.ndarray, label: str
) -> Evidence:
    kind = next(
        (kind for kind, words in _KINDS.items() if re.fullmatch(words, label.rstrip(":."), re.IGNORECASE)), "sum"
    )
    chance, dissent, adds_up = weigh(columns, rows, is_data, kind)
    if chance < 1:  # An empty cell adds to a proof, but is none by itself.
        chance *= min((share for _, share in _empty_cells(grid, rows, is_data)), default=1)
    return Evidence(chance, dissent, adds_up)


def _empty_cells(grid: Grid, rows: np.ndarray, is_data: np.ndarray) -> Iterator[tuple[int, float]]:
    """The columns that are empty in all these rows, and the chance of that in a row of data."""
    for place, cell in enumerate(grid.row(rows[0])):
        if not cell and grid.count(place, "", rows) == len(rows):
            yield place, (grid.count(place, "", is_data) + 1) / (is_data.sum() + 2)


def _objection(grid: Grid, evidence: Evidence) -> str:
    if evidence.chance == 1:
        return "no number there adds up the others"
    if evidence.dissent is None:
        return "the numbers could fit by chance"
    name = grid.header[evidence.dissent].strip()
    return f"the number in {repr(name) if name else f'column {evidence.dissent + 1}'} looks like data"


def _closing_rows(grid: Grid, chosen: dict[str, int], request: Request) -> dict[int, str]:
    """The closing rows with a label such as Total or Mean, in their first filled cell or in a needed column."""
    found = {}
    for at in grid.foot():
        cells = grid.row(at)
        places = [next(place for place, cell in enumerate(cells) if cell), *chosen.values()]
        labelled = [place for place in places if _CLOSING.fullmatch(cells[place])]
        if not labelled or request.keeps(grid.header[labelled[0]].strip(), cells[labelled[0]]):
            break
        found[at] = (labelled[0], cells[labelled[0]])
    while found and _OFTEN_A_LEVEL.fullmatch(found[min(found)][1]):
        del found[min(found)]
    # Rows that share their label, be it a level or a subtotal, are judged together with the inner rows.
    return {at: label for at, (column, label) in found.items() if grid.count(column, label) == 1}


def _check_closing(
    grid: Grid,
    closing: dict[int, str],
    columns: dict[int, np.ndarray],
    is_data: np.ndarray,
    subtotals: set[int],
    request: Request,
) -> None:
    """Each closing row must fit the data or their last block. They vouch for each other, as subtotals do for them."""
    found, end = {}, np.flatnonzero(is_data).max(initial=0)
    start = max((row for row in subtotals if row < end), default=0)
    for at, label in closing.items():
        readings = [_without(is_data, np.arange(first)) for first in {0, start}]
        found[at] = _best(_evidence(grid, columns, np.array([at]), each, label) for each in readings)
    is_proven = subtotals or np.prod([evidence.chance for evidence in found.values()]) < _PROOF
    for at, label in closing.items():
        if label not in request.na and not (is_proven and found[at].chance < 1 and found[at].dissent is None):
            raise _doubt(f"The row on line {grid.lines[at]} is called {label!r}", _objection(grid, found[at]), label)


def _best(readings: Iterable[Evidence]) -> Evidence:
    return min(readings, key=lambda each: (each.chance == 1, each.dissent is not None, each.chance))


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
        candidates = {} if group.has_runs else columns
        evidence = _best(_evidence(grid, candidates, inner.rows, is_data, group.labels[0]) for is_data in readings)
        if evidence.chance < _PROOF and evidence.dissent is None:
            summaries.update(inner.rows.tolist())
        elif sign := _sign_of_summaries(grid, group, evidence, columns, readings[0], chosen):
            if not request.na.intersection(group.labels):
                label, name = group.labels[0], grid.header[group.column].strip()
                raise _doubt(
                    f"{label!r} on {on_lines(grid.lines[group.rows])} may mark summaries, since {sign}",
                    _objection(grid, evidence),
                    label,
                    keep=name if len(group.labels) > 1 else "",
                )
            summaries.update(inner.rows.tolist())
        elif "total" in map(str.lower, group.labels):
            name = grid.header[group.column].strip()
            request.notes.append(f"Took 'Total' in {name!r} for data, since its rows do not add up the others.")
    return summaries


def _without(is_data: np.ndarray, rows: np.ndarray | list[int]) -> np.ndarray:
    is_data = is_data.copy()
    is_data[rows] = False
    return is_data


def _sign_of_summaries(
    grid: Grid,
    group: Labelled,
    evidence: Evidence,
    columns: dict[int, np.ndarray],
    is_data: np.ndarray,
    chosen: dict[str, int],
) -> str | None:
    """Why rows that are not proven may still be summaries: small, sorted, nested or out of date."""
    if evidence.adds_up or evidence.chance < (1 if _MAYBE_MEANS.match(group.labels[0]) else _SUSPICIOUS):
        return "a number there fits"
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
    empty = (place for place, share in _empty_cells(grid, group.rows, is_data) if share < 0.5)
    return next((f"{grid.header[place].strip()!r} is empty there" for place in empty), None)


def _doubt(suspicion: str, objection: str, label: str, keep: str = "") -> LackfitError:
    return LackfitError(
        f"{suspicion}, but {objection}. Give {flag('na', label)} to leave that out as a summary, or "
        f"{flag('keep', keep or label)} if it is data."
    )


def _ends_in_bare_totals(
    grid: Grid, is_data: np.ndarray, chosen: dict[str, int], habit: numbers.Habit, request: Request
) -> bool:
    """Whether the last row adds up or averages the others without a word that says so. Flags name it by its line."""
    last = len(grid.lines) - 1
    name = f"line {grid.lines[last]}"
    if name in request.na or request.keep.intersection([name, *filter(_CLOSING.fullmatch, grid.row(last))]):
        return name in request.na
    glimpse = _numeric_columns(grid.last(_GLIMPSE_ROWS), chosen.values(), habit, request)
    places = [at for at, values in glimpse.items() if _last_may_be_sum(values, is_data[-_GLIMPSE_ROWS:])]
    rows = np.array([last])
    adds_up = weigh(_numeric_columns(grid, places, habit, request), rows, is_data).adds_up
    # Only short files are tried for means, since one such row among thousands moves no estimate.
    if not (adds_up or (last < _GLIMPSE_ROWS and weigh(glimpse, rows, is_data, "mean").chance < _SUSPICIOUS)):
        return False
    evidence = _evidence(grid, _numeric_columns(grid, range(len(grid.header)), habit, request), rows, is_data, "")
    if evidence.chance < _PROOF_UNLABELLED and evidence.dissent is None:
        return True
    if evidence.chance < _SUSPICIOUS and adds_up:
        raise _doubt(f"The last row, on {name}, may add up the others", _objection(grid, evidence), name)
    return False


def _last_may_be_sum(values: np.ndarray, is_data: np.ndarray) -> bool:
    others = np.nan_to_num(values[is_data])
    last, total = values[-1], others.sum()
    # The total of gains and losses need not be the largest.
    return bool(last != 0 and (last >= max(others.max(initial=0), 0.9 * total) or np.isclose(last, total, rtol=1e-6)))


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
        # Row numbers prove nothing, though the third is the sum of those above it.
        are_row_numbers = values[0] in (0, 1) and (np.diff(values) == 1).all()
        if np.isfinite(values).any() and not are_row_numbers:
            found[at] = np.where(np.isfinite(values), values, np.nan)
    return found
