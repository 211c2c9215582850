"""CSV, TSV and their like, as a grid of text."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from lackfit.errors import LackfitError
from lackfit.files.grid import Grid, on_lines
from lackfit.files.header import HEAD_ROWS, choose_columns, find_header
from lackfit.files.request import Request

_SEPARATORS = ",;\t|"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_HEAD_BYTES = 1 << 20

Record = tuple[int, int, list[str]]  # first line, last line, cells


def read_grid(content: bytes, sep: str | None, encoding: str | None, request: Request) -> Grid:
    content = _plain_line_ends(_in_utf8(content, encoding, request)).removesuffix(b"\x1a")
    while content.startswith(codecs.BOM_UTF8):
        content = content.removeprefix(codecs.BOM_UTF8)
    head = content[: content.find(b"\n", _HEAD_BYTES) + 1 or None].decode()
    if "\0" in head:
        raise LackfitError(
            "The file is not text, a workbook or Parquet. Save it as one of those or, if it is UTF-16 without a "
            "byte-order mark, give --encoding utf-16-le."
        )
    if re.match(r"\s*<(?:\?xml|!doctype|html|table)", head, re.IGNORECASE):
        raise LackfitError("The file is a web page or XML. Open it in a spreadsheet, and save it as xlsx or CSV.")
    sep = _SEPARATOR_NAMES.get(sep, sep) if sep is not None else _sniffed(head, request)
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0':
        raise LackfitError(f"--sep must be one character, or 'tab' or 'space', not {sep!r}.")

    records = list(islice(_records(head, sep), HEAD_ROWS))
    at = find_header([cells for _, _, cells in records], request.needed)
    _, header_end, header = records[at]
    last_needed = max(choose_columns(header, request.quietly()).values(), default=0)
    if titles := [line for line, _, cells in records[:at] if "".join(cells).strip()]:
        request.notes.append(f"Skipped {on_lines(titles)}, above the header.")
    regular = _regular_grid(content, header, header_end, sep)
    return regular or _irregular_grid(content.decode(), at, sep, last_needed, request)


def _in_utf8(content: bytes, encoding: str | None, request: Request) -> bytes:
    if encoding is not None:
        try:
            return content.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise LackfitError(f"Cannot read the file with --encoding {encoding!r}: {error}.") from error
    from charset_normalizer import from_bytes

    # A table is not prose, so the first candidate that decodes is a better guide than how natural a sample looks.
    candidates = ["utf_8", "utf_16", "utf_32", "cp1252"]
    match = from_bytes(
        content, steps=1, chunk_size=1, threshold=100, cp_isolation=candidates, preemptive_behaviour=False
    ).best()
    if match is None:
        raise LackfitError("The file is not text in UTF-8, UTF-16 or Windows-1252. If it is text, give --encoding.")
    if match.encoding == "cp1252":
        request.notes.append("Read the text as Windows-1252. If its letters look wrong, give --encoding.")
    return content if match.encoding == "utf_8" else str(match).encode()


def _plain_line_ends(content: bytes) -> bytes:
    for end in (b"\r\n", b"\r\n", b"\r"):  # twice, for a file that was converted to Windows twice
        if b"\r" in content:
            content = content.replace(end, b"\n")
    return content


def _sniffed(head: str, request: Request) -> str:
    from clevercsv import Detector

    # Titles are prose, so the sample starts at the line that best names the needed columns.
    lines = [line.strip(" ") for line in head.split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]
    names = [re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE) for name in request.needed]
    start = max(range(len(lines)), key=lambda at: sum(bool(name.search(lines[at])) for name in names), default=0)
    candidates = _SEPARATORS + " " * (len(names) > 1)  # in a lone column, spaces are part of the values
    dialect = Detector().detect("\n".join(lines[start : start + 40]), delimiters=candidates)
    if dialect is None:
        raise LackfitError("Cannot tell what separates the file's columns. Give it with --sep.")
    return dialect.delimiter or "\x1f"  # a file of one column has no separator to split on


def _records(text: str, sep: str) -> Iterator[Record]:
    reader = csv.reader(io.StringIO(text), delimiter=sep, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            yield start, reader.line_num, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise _open_quote(start) from error


def _regular_grid(content: bytes, header: list[str], header_end: int, sep: str) -> Grid | None:
    """The fast way, for a file with one full row a line. None for any other."""
    has_quotes = b'"' in content
    if sep == " " or (has_quotes and b' "' in content and re.search(f'{re.escape(sep)} +"'.encode(), content)):
        return None  # pyarrow does not skip padding
    names = [str(at) for at in range(len(header))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(skip_rows=header_end, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=sep, ignore_empty_lines=False, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    lines = np.arange(header_end, content.count(b"\n") + (not content.endswith(b"\n"))) + 1
    return Grid(header, table.columns, lines, sep) if len(lines) == len(table) else None


def _irregular_grid(text: str, header_at: int, sep: str, last_needed: int, request: Request) -> Grid:
    (_, _, header), *records = islice(_records(text, sep), header_at, None)
    physical = text.split("\n")
    for start, end, _ in records:
        if end > start:
            _check_quotes(physical[start - 1 : end], start, sep, len(header))
    rows = {line: cells for line, _, cells in records if "".join(cells).strip()}
    if comments := [line for line, cells in rows.items() if len(cells) != len(header) and _is_comment(cells)]:
        request.notes.append(f"Skipped comments on {on_lines(comments)}.")
        for line in comments:
            del rows[line]
    if _has_row_names(rows, physical, len(header)):
        request.notes.append("Took the first cell of each row for a row name, as R writes them.")
        header, last_needed = ["", *header], last_needed + 1
    _check_long_rows(rows, len(header))
    _check_short_rows(rows, header, last_needed, request)
    return Grid.from_rows(header, list(rows.values()), list(rows), sep)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not cells[0][1:2].isdigit()


def _open_quote(line: int) -> LackfitError:
    return LackfitError(
        f"A quotation mark on line {line} opens a cell that swallows the next rows. Close or remove it."
    )


def _check_quotes(lines: list[str], start: int, sep: str, width: int) -> None:
    """A cell may span lines, but not if its quotes are malformed or each of its lines is a row by itself."""
    if width > 2 and all(line.count(sep) == width - 1 for line in lines):
        raise _open_quote(start)
    try:
        next(csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise _open_quote(start) from error


def _has_row_names(rows: dict[int, list[str]], physical: list[str], width: int) -> bool:
    return (
        all(len(cells) == width + 1 and physical[line - 1].startswith('"') for line, cells in rows.items())
        and any(cells[-1] for cells in rows.values())
        and len({cells[0] for cells in rows.values()}) == len(rows)
    )


def _check_long_rows(rows: dict[int, list[str]], width: int) -> None:
    # Where rows can end in an empty cell, one more of them may be that cell, pushed along by a stray separator.
    may_end_empty = any(len(cells) == width and not cells[-1].strip() for cells in rows.values())
    for line, cells in rows.items():
        if len(cells) > width and (may_end_empty or "".join(cells[width:]).strip()):
            raise LackfitError(
                f"The row on line {line} has {len(cells)} cells, but the header has {width}. "
                "Put quotes around a value that holds the separator, or give the right one with --sep."
            )


def _check_short_rows(rows: dict[int, list[str]], header: list[str], last_needed: int, request: Request) -> None:
    """Some programs leave off a row's last, empty cells. A cell lost from the middle would shift the rest."""
    width = max(at + 1 for at, name in enumerate(header) if name.strip())
    short = [line for line, cells in rows.items() if len(cells) < width]
    if not short:
        return
    ends_empty = any(not cells[width - 1].strip() for cells in rows.values() if len(cells) >= width)
    habit = not ends_empty and sum(len(rows[line]) > 1 for line in short) >= 3
    # A row that stops before a needed column is left out of the fit, whichever cell it lost.
    shifted = [line for line in short if len(rows[line]) > max(last_needed, 1)]
    if shifted and not habit and "" not in request.na:
        raise LackfitError(
            f"The row on line {shifted[0]} has {len(rows[shifted[0]])} cells, but the header has {width}. If the "
            'absent cells are its last ones, give --na "". Otherwise put the lost separator back.'
        )
    request.notes.append(f"Fewer cells than the header on {on_lines(short)}: took the last ones for missing.")
