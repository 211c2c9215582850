"""Cells as text: the form that delimited files and workbooks share before their columns get types."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lackfit.errors import listed

_FOOT_ROWS = 30


@dataclass(frozen=True)
class Column:
    """Trimmed text, null where it is missing, with the place of each cell in the file."""

    name: str
    cells: pa.Array
    index: np.ndarray
    unit: str = "line"

    def has(self, value: str) -> bool:
        return pc.index(self.cells, value).as_py() >= 0

    def where(self, value: str) -> str:
        """`Column 'x' has 'value' on line 7`, for the value's first cell."""
        at = pc.index(self.cells, value).as_py()
        shown = value if len(value) <= 60 else value[:57] + "..."
        return f"Column {self.name!r} has {shown!r} on {self.unit} {self.index[at]}"

    def without(self, values: Iterable[str]) -> "Column":
        """The same column with these values missing."""
        gaps = pc.is_in(self.cells, pa.array(list(values), self.cells.type))
        return replace(self, cells=pc.if_else(gaps, None, self.cells)) if gaps.true_count else self


@dataclass(frozen=True)
class Grid:
    """Every column under the header, as untrimmed text. `sep` is None for a workbook."""

    header: list[str]
    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    sep: str | None

    @classmethod
    def from_rows(
        cls, header: list[str], rows: Sequence[Sequence[str]], lines: Sequence[int], sep: str | None
    ) -> "Grid":
        cells = islice(zip_longest(header, *rows, fillvalue=""), len(header))
        columns = [pa.chunked_array([pa.array(column[1:], pa.string())]) for column in cells]
        return cls(header, columns, np.array(lines, dtype=np.int64), sep)

    def column(self, at: int, name: str) -> Column:
        return Column(name, pc.utf8_trim_whitespace(self.columns[at]).combine_chunks(), self.lines)

    def row(self, at: int) -> list[str]:
        return [column[at].as_py().strip() for column in self.columns]

    def rows_equal_to(self, texts: Sequence[str]) -> np.ndarray:
        """The positions of the rows that hold just these cells."""
        rows = None
        for column, text in zip(self.columns, texts, strict=True):
            cells = column if rows is None else column.take(rows)
            same = np.flatnonzero(pc.equal(pc.utf8_trim_whitespace(cells), text.strip()).to_numpy())
            rows = same if rows is None else rows[same]
            if not len(rows):
                break
        return np.asarray(rows)

    def drop(self, rows: Sequence[int] | np.ndarray) -> "Grid":
        if not len(rows):
            return self
        stays = np.ones(len(self.lines), bool)
        stays[rows] = False
        mask = pa.array(stays)
        return replace(self, columns=[column.filter(mask) for column in self.columns], lines=self.lines[stays])

    def last(self, count: int) -> "Grid":
        return replace(self, columns=[column[-count:] for column in self.columns], lines=self.lines[-count:])

    def foot(self) -> range:
        """The rows that can be notes or summaries, from the bottom up, leaving at least one above them."""
        return range(len(self.lines) - 1, max(len(self.lines) - 1 - _FOOT_ROWS, 0), -1)

    def count(self, column: int, text: str, among: np.ndarray | slice = slice(None)) -> int:
        return int(pc.equal(self.column(column, "").cells, text).to_numpy(zero_copy_only=False)[among].sum())


def on_lines(lines: Sequence[int] | np.ndarray) -> str:
    return f"line{'s' if len(lines) > 1 else ''} {listed(lines)}"
