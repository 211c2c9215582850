"""From a file of any supported kind to a typed data frame."""

from __future__ import annotations

import gzip
import io
import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lackfit.errors import LackfitError
from lackfit.files.request import Request

if TYPE_CHECKING:
    import pandas as pd

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Table:
    """The data, indexed by line or row in the file, and what the user should know of how they were read."""

    frame: pd.DataFrame
    notes: list[str]


def read_table(
    source: str | Path,
    *,
    needed: Sequence[str],
    all_columns: bool = False,
    labels: Sequence[str] = (),
    identifiers: Sequence[str] = (),
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    na: Sequence[str] = (),
    keep: Sequence[str] = (),
    dates: str | None = None,
) -> Table:
    """Read the `needed` columns of a file, or of standard input for "-".

    `labels` are the columns that name groups or levels, where numbers and words may mix. Those that are
    `identifiers` stay text if numbers would lose some of their digits, as of 007. `na` adds spellings of a missing
    value. `keep` lists values, or whole columns, that look doubtful but mean what they say. `dates` is "dmy", "mdy" or
    "ymd".
    """
    from lackfit.files import columns, delimited, typed, workbooks

    request = Request(
        needed=tuple(dict.fromkeys([*needed, *labels])),
        all_columns=all_columns,
        labels=frozenset(labels),
        identifiers=frozenset(identifiers),
        decimal=decimal,
        dates=dates,
        na=frozenset(text.strip() for text in na),
        keep=frozenset(text.strip() for text in keep),
    )
    content = _content(source)
    suffix = Path(str(source).lower().removesuffix(".gz")).suffix
    if content.startswith(_WORKBOOK_SIGNATURES):
        frame = columns.typed_frame(workbooks.read_grid(content, sheet, request), request)
    elif sheet is not None:
        raise LackfitError(f"{str(source)!r} is not a workbook, so it has no sheets. Leave out --sheet.")
    elif suffix == ".parquet" or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
        frame = typed.read_parquet(content, request)
    elif suffix in typed.STATISTICAL_READERS:
        frame = typed.read_statistical(io.BytesIO(content), suffix, encoding, request)
    else:
        frame = columns.typed_frame(delimited.read_grid(content, sep, encoding, request), request)
    return Table(frame, request.notes)


def _content(source: str | Path) -> bytes:
    try:
        if source == "-":
            return sys.stdin.buffer.read()
        path = Path(source)
        return gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        raise LackfitError(f"Cannot read {str(source)!r}: {getattr(error, 'strerror', None) or error}.") from error
