"""Giving each column of text its type."""

import re
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lackfit.errors import LackfitError
from lackfit.files import gaps, numbers
from lackfit.files.dates import date_parts, dates
from lackfit.files.grid import Column, Grid
from lackfit.files.header import choose_columns
from lackfit.files.levels import categorical
from lackfit.files.margins import data_rows
from lackfit.files.request import Request

Values: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray

FEW_LEVELS = 20  # more distinct values than this, all with digits, are measurements rather than levels
_SPELLED = r"^(?:0\d+|\d{16,}|\d+[eE]\d+)$"  # a number would lose its first digits, its last or its letter
_SERIAL_DATES = (25_000, 55_000)  # 1968 to 2050, as a spreadsheet counts days


def typed_frame(grid: Grid, request: Request) -> pd.DataFrame:
    chosen = choose_columns(grid.header, request)
    habit = numbers.habit_of(grid)
    grid = data_rows(grid, chosen, habit, request)
    if request.all_columns:
        for at, name in enumerate(grid.header):
            if not name.strip() and any(pc.unique(grid.column(at, name).cells).to_pylist()):
                request.notes.append(f"Left out column {at + 1}, which has no name.")
    values = {name: typed_column(grid.column(at, name), habit, request) for name, at in chosen.items()}
    for name, column in values.items():
        if _are_serial_dates(name, column):
            request.notes.append(f"Read {name!r} as plain numbers. If they are dates, they count days from 1899-12-30.")
    return assembled(values, pd.Index(grid.lines, name="line"), request)


def _are_serial_dates(name: str, values: Values) -> bool:
    if not (re.search("dat(e|um)|day|time|fecha", name, re.IGNORECASE) and values.dtype.kind in "if"):
        return False
    return bool(_SERIAL_DATES[0] < np.fmin.reduce(values) <= np.fmax.reduce(values) < _SERIAL_DATES[1])


def assembled(values: Mapping[str, Values], index: pd.Index, request: Request) -> pd.DataFrame:
    if not len(index):
        raise LackfitError("The file names its columns but has no rows of data.")
    empty = [name for name, column in values.items() if pd.isna(column).all()]
    for name in empty:
        if name in request.needed:
            raise LackfitError(f"Column {name!r} has no values. Fill it, or leave it out of the model.")
        request.notes.append(f"Left out the column {name!r}, which is empty.")
    return pd.DataFrame({name: column for name, column in values.items() if name not in empty}, index=index)


def typed_column(written: Column, habit: numbers.Habit, request: Request, *, codes_are_text: bool = False) -> Values:
    """Numbers, truth values, dates or levels: whichever the cells are, and an error if they are a doubtful mix."""
    column = written.without(gaps.certain_gaps(written.name, request))
    if column.cells.null_count == len(column.cells):
        return np.full(len(column.cells), np.nan)
    is_label = column.name in request.labels
    if not (is_label or codes_are_text) and (plain := numbers.plain_numbers(column.cells, habit, request)) is not None:
        return gaps.without_codes(column.name, plain, column.index, column.unit, request)

    encoded = column.cells.dictionary_encode()
    texts, codes = encoded.dictionary, encoded.indices.fill_null(-1).to_numpy()
    kind, of_kind = _commonest_kind(texts)
    if of_kind.all():
        distinct = (
            None if codes_are_text and kind == "numbers" else _distinct_values(column, texts, kind, habit, request)
        )
        if distinct is not None:
            values = pd.api.extensions.take(distinct, codes, allow_fill=True)
            if kind == "numbers":
                return gaps.without_codes(column.name, values, column.index, column.unit, request)
            return pd.array(values, dtype="boolean") if values.dtype == object else values
    elif _mostly(of_kind, codes):
        words = texts.filter(~of_kind).to_pylist()
        if (cleaned := gaps.without_gap_words(column, words, request)) is not None:
            return typed_column(cleaned, habit, request, codes_are_text=codes_are_text)
        if not (is_label or kind == "truth values" or all(request.keeps(column.name, word) for word in words)):
            raise _stray(column, words, kind)
    elif not is_label and column.name not in request.keep:
        _check_not_measurements(column, texts)
    spellings = texts.to_pylist()
    gaps.check_levels(written, spellings, request)
    return categorical(column, spellings, codes, request)


def _commonest_kind(texts: pa.Array) -> tuple[str, np.ndarray]:
    """The kind of value that most of the texts are, and which are of it."""
    are_numbers = numbers.is_number(texts)
    if are_numbers.all():
        return "numbers", are_numbers
    kinds = {
        "numbers": are_numbers,
        "dates": date_parts(texts).is_valid().to_numpy(zero_copy_only=False),
        "truth values": pc.is_in(pc.utf8_lower(texts), pa.array(["true", "false"])).to_numpy(zero_copy_only=False),
    }
    return max(kinds.items(), key=lambda item: item[1].sum())


def _distinct_values(
    column: Column, texts: pa.Array, kind: str, habit: numbers.Habit, request: Request
) -> np.ndarray | None:
    """The value of each text. None for labels that are safer as they are written."""
    if kind == "truth values":
        return pc.equal(pc.utf8_lower(texts), "true").to_numpy(zero_copy_only=False)
    is_label = column.name in request.labels
    if (
        kind == "numbers"
        and column.name in request.identifiers
        and pc.match_substring_regex(texts, _SPELLED).true_count
    ):
        return None
    try:
        if kind == "dates":
            return dates(column, texts, request)
        values = numbers.written_numbers(column, texts, habit, request)
    except LackfitError:
        if is_label:
            return None
        raise
    if is_label and len(np.unique(values.astype(float))) < len(values):
        request.notes.append(f"Read {column.name!r} as text, because some of its labels are equal as numbers.")
        return None
    return values


def _mostly(of_kind: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the values of one kind are the rule: half of the rows, half of the distinct values, or many."""
    rows = of_kind[codes[codes >= 0]]
    return bool(rows.mean() >= 0.5 or of_kind.mean() >= 0.5 or of_kind.sum() > FEW_LEVELS)


def _stray(column: Column, words: list[str], kind: str) -> LackfitError:
    word = next((word for word in words if not gaps.is_gap_word(word)), words[0])
    return LackfitError(
        f"{column.where(word)}, among {kind}. Correct the cell, give {gaps.flag('na', word)} if it stands for a "
        f"missing value, or use factor() if the column holds categories."
    )


def _check_not_measurements(column: Column, texts: pa.Array) -> None:
    """Refuse values such as `12.5 kg` or `14:30`, which would make a factor with a level for every measurement."""
    measured = texts.filter(
        pc.match_substring_regex(texts, r"^[^\pL\d]{0,2}\d|^[A-Z]{3} ?\d+[.,]\d|^\pL+\.?[- ]\d{4}$")
    )
    if len(measured) > FEW_LEVELS and 2 * len(measured) > len(texts):
        raise LackfitError(
            f"{column.where(measured[0].as_py())}, and {len(measured) - 1:,} other values that are neither numbers "
            "nor dates. Write them as plain numbers or as 2024-01-31, or use factor() if they are categories."
        )
