"""Where output goes: whole or not at all, and never over the input."""

from __future__ import annotations

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from lackfit.errors import LackfitError

if TYPE_CHECKING:
    import pandas as pd

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")


def write_table(frame: pd.DataFrame, destination: str | Path | None, *, source: str | Path | None) -> None:
    """Write a frame without its index, in the format that the suffix names, or as CSV on standard output for None."""
    from lackfit.files import writers

    if destination is None:
        sys.stdout.flush()
        writers.write_delimited(frame, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    check_destination(destination, source)
    suffix = Path(destination).suffix.lower()
    with replacing(destination) as temporary, temporary.open("wb") as stream:
        if suffix == ".parquet":
            writers.write_parquet(frame, stream)
        elif suffix == ".xlsx":
            writers.write_workbook(frame, stream)
        else:
            writers.write_delimited(frame, stream, "\t" if suffix == ".tsv" else ",")


def check_destination(destination: str | Path | None, source: str | Path | None, *, table: bool = True) -> None:
    """Refuse a path that cannot be written or that is the input. It must name a table's format just if `table`."""
    if destination is None:
        return
    path = _writable(destination)
    if source is not None and _is_source(path, source):
        raise LackfitError(f"{str(destination)!r} is the input file, which is never overwritten. Choose another name.")
    if table and Path(destination).suffix.lower() not in _TABLE_SUFFIXES:
        raise LackfitError(
            f"Cannot tell which format {str(destination)!r} should have. End it in {', '.join(_TABLE_SUFFIXES)}."
        )
    if not table and (destination == "-" or Path(destination).suffix.lower() in _TABLE_SUFFIXES):
        raise LackfitError(f"The report is a web page, so {str(destination)!r} is no name for it. End it in .html.")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` in one step if the block succeeds, and vanishes if it fails."""
    final = _writable(path)
    temporary = final.with_name(f".lackfit-{secrets.token_hex(8)}{final.suffix}")
    try:
        temporary.touch(exist_ok=False)
        if final.exists():
            shutil.copymode(final, temporary)
        yield temporary
        temporary.replace(final)
    except OSError as error:
        raise LackfitError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from error
    finally:
        temporary.unlink(missing_ok=True)


def _writable(destination: str | Path) -> Path:
    """The file that a path leads to, through any symbolic links."""
    path = Path(os.path.realpath(destination))
    exists = os.path.exists(path)
    if exists and not path.is_file():
        problem = "it is not an ordinary file"
    elif not os.path.isdir(path.parent):
        problem = "its folder does not exist"
    elif not os.access(path.parent, os.W_OK) or (exists and not os.access(path, os.W_OK)):
        problem = "it or its folder is read-only"
    else:
        return path
    raise LackfitError(f"Cannot write {str(destination)!r}: {problem}. Choose another path.")


def _is_source(path: Path, source: str | Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.stat(sys.stdin.fileno() if source == "-" else source))
    except OSError:  # one of the two is no file
        return False
