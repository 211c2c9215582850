"""The bytes of CSV, Parquet and xlsx files."""

import math
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lackfit.errors import LackfitError
from lackfit.threads import each, slices

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767
_PIECE_ROWS, _PIECES_AT_ONCE = 8192, 32
_FORMULA = r"^\s*[-+=@]|^[\t\r]"
_HARMLESS = r"^(?:[-+](?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]+)$"  # a signed number, or signs alone
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x{9f}]"


def write_delimited(frame: pd.DataFrame, stream: BinaryIO, sep: str) -> None:
    table, terminal = _arrow(frame), stream.isatty()
    names = _inert(pa.array(table.column_names, pa.string()), terminal).to_pylist()
    table = pa.table([_for_csv(column, terminal) for column in table.columns], names=names)

    def spelled(rows: slice) -> pa.Buffer:
        text = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=not rows.start, batch_size=_PIECE_ROWS, delimiter=sep)
        pyarrow.csv.write_csv(table[rows], text, options)
        return text.getvalue()

    # Spelling out numbers is nearly all the work, and pyarrow would do it on one core.
    pieces = slices(len(table), _PIECE_ROWS)
    for first in range(0, len(pieces), _PIECES_AT_ONCE):
        for text in each(spelled, pieces[first : first + _PIECES_AT_ONCE]):
            stream.write(text)


def write_parquet(frame: pd.DataFrame, stream: BinaryIO) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(_arrow(frame), stream)


def write_workbook(frame: pd.DataFrame, stream: BinaryIO) -> None:
    import xlsxwriter

    if len(frame) > _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise LackfitError(
            f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns, and this table has {len(frame):,} "
            f"and {frame.shape[1]:,}. Write it as .csv or .parquet."
        )
    table = _arrow(frame)
    options = {"constant_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    try:
        with xlsxwriter.Workbook(stream, options) as book:
            sheet = book.add_worksheet()
            sheet.add_write_handler(str, _write_text)
            sheet.add_write_handler(float, _write_float)
            sheet.add_write_handler(int, _write_integer)
            sheet.freeze_panes(1, 0)
            sheet.write_row(0, 0, table.column_names)
            rows = (
                row
                for batch in table.to_batches(8192)
                for row in zip(*(c.to_pylist() for c in batch.columns), strict=True)
            )
            for at, row in enumerate(rows, 1):
                sheet.write_row(at, 0, row)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error


def _arrow(frame: pd.DataFrame) -> pa.Table:
    columns = []
    for _, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # numbers and words in one column
            columns.append(pa.array(series.astype("string")))
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _for_csv(column: pa.ChunkedArray, terminal: bool) -> pa.Array:
    cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # which always copies
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        cells = cells.dictionary_encode()
    if pa.types.is_dictionary(cells.type):
        levels = cells.dictionary
        if pa.types.is_string(levels.type) or pa.types.is_large_string(levels.type):
            levels = _inert(levels.cast(pa.string()), terminal)
        return levels.take(cells.indices)
    if pa.types.is_timestamp(cells.type) and cells.type.tz is None:
        for coarser in (pa.date32(), pa.timestamp("s")):
            short = cells.cast(coarser, safe=False)
            if short.cast(cells.type).equals(cells):
                return short
    return cells


def _inert(texts: pa.Array, terminal: bool) -> pa.Array:
    """Text that a spreadsheet will not run as a formula, nor a terminal obey."""
    risky = pc.and_not(pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _HARMLESS))
    texts = pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)
    return pc.replace_substring_regex(texts, _CONTROL, "\ufffd") if terminal else texts


def _write_text(sheet: Any, row: int, column: int, text: str, *_: object) -> int:
    if len(text) > _CELL_CHARACTERS:
        raise LackfitError(
            f"The text in row {row + 1}, column {column + 1} is too long for a sheet. Write .csv instead."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would take it for its own markup
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text)


def _write_float(sheet: Any, row: int, column: int, value: float, *_: object) -> int:
    return (
        sheet.write_number(row, column, value) if math.isfinite(value) else sheet.write_string(row, column, str(value))
    )


def _write_integer(sheet: Any, row: int, column: int, value: int, *_: object) -> int:
    """A sheet keeps 15 digits of a number, so a longer identifier is written as text."""
    return (
        sheet.write_number(row, column, value) if abs(value) < 10**15 else sheet.write_string(row, column, str(value))
    )
