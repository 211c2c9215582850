"""Files that declare the types of their columns: Parquet, SPSS, Stata and SAS."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lackfit.errors import LackfitError
from lackfit.files import gaps
from lackfit.files.columns import FEW_LEVELS, Values, assembled, typed_column
from lackfit.files.grid import Column
from lackfit.files.header import choose_columns
from lackfit.files.numbers import Habit
from lackfit.files.request import Request

STATISTICAL_READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_NO_ANSWER = re.compile(
    r"refus|know|missing|applicable|no answer|not (asked|answered|stated)|^(n/?a|dk)$", re.IGNORECASE
)


def read_parquet(content: bytes, request: Request) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        names = file.schema_arrow.names
        chosen = choose_columns(["" if name.startswith("__index_level_") else name for name in names], request)
        table = file.read([names[at] for at in chosen.values()])
    except (pa.ArrowException, OSError) as error:
        raise LackfitError(f"Cannot read the file as Parquet: {error}") from error
    index = pd.RangeIndex(1, len(table) + 1, name="row")
    in_pandas = (file.schema_arrow.pandas_metadata or {}).get("columns", [])
    categoricals = {column.get("field_name") for column in in_pandas if column["pandas_type"] == "categorical"}
    values = {}
    for name, at in chosen.items():
        cells = table.column(table.schema.get_all_field_indices(names[at])[names[:at].count(names[at])])
        field = file.schema_arrow.field(at)
        if not pa.types.is_dictionary(field.type):
            needs_levels = field.name in categoricals  # pyarrow restores the levels of text alone
        else:  # Unless it is an Enum, polars lists levels as it met them.
            needs_levels = file.metadata.created_by.startswith("Polars") and "ENUM" not in str(field.metadata)
        values[name] = _declared(name, _sorted_levels(cells) if needs_levels else cells, index, request)
    return assembled(values, index, request)


def _sorted_levels(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    plain = cells.cast(getattr(cells.type, "value_type", cells.type)).combine_chunks()
    levels = pc.unique(plain).drop_null().sort()
    return pa.chunked_array([pa.DictionaryArray.from_arrays(pc.index_in(plain, levels), levels)])


def read_statistical(stream: BinaryIO, suffix: str, encoding: str | None, request: Request) -> pd.DataFrame:
    try:
        import pyreadstat
    except ImportError as error:
        raise LackfitError(f"To read {suffix} files, run: pip install 'lackfit[stats-files]'") from error
    try:
        frame, about = getattr(pyreadstat, STATISTICAL_READERS[suffix])(stream, encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise LackfitError(
            f"Cannot read the {suffix} file: {error}. If its text is at fault, give --encoding."
        ) from error
    index = pd.RangeIndex(1, len(frame) + 1, name="row")
    values = {}
    for name, at in choose_columns(list(frame.columns), request).items():
        series = frame.iloc[:, at].set_axis(index)
        labels = about.variable_value_labels.get(frame.columns[at])
        levels = _labelled(name, series, labels, request) if labels else None
        values[name] = (
            _declared(name, pa.chunked_array([pa.array(series)]), index, request) if levels is None else levels
        )
    return assembled(values, index, request)


def _declared(name: str, cells: pa.ChunkedArray, index: pd.Index, request: Request) -> Values:
    kind, rows = cells.type, index.to_numpy()
    if pa.types.is_dictionary(kind):
        levels = cells.to_pandas().array
        return levels.remove_categories([level for level in levels.categories if str(level) in request.na])
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        text = pc.utf8_trim_whitespace(cells.cast(pa.string())).combine_chunks()
        # A few digits stored as text are codes by the author's choice; hundreds are numbers stored badly.
        few = len(pc.unique(text)) <= FEW_LEVELS
        values = typed_column(Column(name, text, rows, "row"), Habit(), request, codes_are_text=few)
        if pd.api.types.is_numeric_dtype(values.dtype) and not few:
            request.notes.append(f"Read {name!r}, which is stored as text, as numbers.")
        return values
    if pa.types.is_boolean(kind):
        return pd.BooleanDtype().__from_arrow__(cells) if cells.null_count else cells.to_numpy()
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return cells.cast(pa.timestamp("us"), safe=False).to_numpy()
    if pa.types.is_integer(kind) and cells.null_count and name in request.labels:
        return pd.Int64Dtype().__from_arrow__(cells)  # as floats, long identifiers would run together
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        numeric = cells if pa.types.is_integer(kind) else cells.cast(pa.float64())
        return gaps.without_codes(name, numeric.to_numpy(), rows, "row", request)
    raise LackfitError(f"Column {name!r} holds {kind}, which a model cannot use. Store it as numbers, text or dates.")


def _labelled(name: str, codes: pd.Series, labels: Mapping[Any, str], request: Request) -> Values | None:
    """Value labels as levels in code order. None if only some values have one, as the ends of a scale do."""
    spelled = {code: str(code).removesuffix(".0") for code in sorted(codes.dropna().unique()) if code != ""}
    present = [code for code, text in spelled.items() if not {text, labels.get(code)} & request.na]
    for code in present:
        if _NO_ANSWER.search(labels.get(code, "")) and not (
            request.keeps(name, spelled[code]) or labels[code] in request.keep
        ):
            where = f"Column {name!r} has {spelled[code]}, labelled {labels[code]!r}, on row {(codes == code).idxmax()}"
            raise gaps.either(where, "an answer", spelled[code])
    if not all(code in labels for code in present) and name not in request.labels:
        request.notes.append(f"Used the codes of {name!r}, because only some of them have labels.")
        return codes.where(codes.isin(present)).to_numpy() if pd.api.types.is_numeric_dtype(codes) else None
    texts = [labels.get(code, spelled[code]) for code in present]
    counts = Counter(texts)
    levels = [
        text if counts[text] == 1 else f"{text} ({spelled[code]})" for code, text in zip(present, texts, strict=True)
    ]
    request.notes.append(f"Read {name!r} as a factor, from its value labels.")
    return pd.Categorical.from_codes(pd.Index(present).get_indexer(codes), categories=levels)
