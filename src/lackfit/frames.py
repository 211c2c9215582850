"""The user's table, whatever library holds it, as columns of floats and factors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lackfit.arrays import Booleans, Floats, Integers
from lackfit.errors import LackfitError, unknown

_COPIES_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3
_NUMBER_TYPES = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


@dataclass(frozen=True, eq=False)
class Factor:
    """A categorical column: `levels[codes[i]]` is the value of row i, and a code of -1 is a missing value."""

    codes: Integers
    levels: tuple[Any, ...]
    is_text: bool = False  # the levels come from plain text, so nobody chose them or their order

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(level_label, self.levels))

    @property
    def is_boolean(self) -> bool:
        return bool(self.levels) and all(isinstance(level, bool) for level in self.levels)

    def take(self, rows: Any) -> "Factor":
        """These rows (positions, a mask or a slice), without the levels that they do not use."""
        codes, used = compact(self.codes[rows], len(self.levels))
        levels = self.levels if len(used) == len(self.levels) else tuple(self.levels[i] for i in used.tolist())
        return Factor(codes, levels, self.is_text)

    def positions_in(self, levels: Sequence[Any]) -> Integers:
        """Where each of our levels is among `levels`, or -1. The levels 2, 2.0 and "2" are the same."""
        by_value = {level: position for position, level in enumerate(levels)}
        found = [by_value.get(level, -1) for level in self.levels]
        if -1 in found:
            by_label = {level_label(level): position for position, level in enumerate(levels)}
            found = [by_label.get(label, -1) if at < 0 else at for at, label in zip(found, self.labels, strict=True)]
        return np.array(found, dtype=np.int32)

    def recode(self, levels: tuple[Any, ...]) -> "Factor":
        """The same rows on other levels. A value that is not among them becomes missing."""
        return Factor(_renumber(self.codes, self.positions_in(levels)), levels)

    def spread(self, per_level: Any) -> Floats:
        """One number a level, as one number a row."""
        return np.append(np.asarray(per_level, dtype=float), np.nan)[self.codes]


def level_label(level: Any) -> str:
    if isinstance(level, float):
        return str(int(level)) if level.is_integer() and abs(level) < 1e18 else f"{level:.15g}"
    if isinstance(level, pd.Timestamp):
        return str(level).removesuffix(" 00:00:00")
    return str(level)


def compact(codes: Integers, count: int) -> tuple[Integers, Integers]:
    """Codes below `count` (or -1) renumbered without gaps, and the old code of each new one."""
    if count > 4 * len(codes) + 1024:
        used = np.unique(codes[codes >= 0])
        return np.where(codes < 0, -1, np.searchsorted(used, codes)).astype(np.int32), used
    present = np.zeros(count + 1, dtype=bool)
    present[codes] = True
    used = present[:-1].nonzero()[0]
    if len(used) == count:
        return codes.astype(np.int32, copy=False), used
    return _renumber(codes, present[:-1].cumsum() - 1), used


def _renumber(codes: Integers, new_codes: Any) -> Integers:
    return np.append(new_codes, -1).astype(np.int32)[codes]


def as_frame(data: Any) -> pd.DataFrame:
    """A snapshot of the data with text column names. It guards the arrays taken from it for as long as it lives."""
    if isinstance(data, pd.DataFrame):
        frame = data.copy(deep=not _COPIES_ON_WRITE)
    elif isinstance(data, Mapping):
        columns = {name: _to_pandas(values) for name, values in data.items()}
        # Columns pair up by position: aligning on labels would make up missing values.
        columns = {name: values.array if isinstance(values, pd.Series) else values for name, values in columns.items()}
        try:
            frame = pd.DataFrame(columns, copy=True)
        except (TypeError, ValueError) as error:
            raise LackfitError(f"The data must be one-dimensional columns of one length: {error}") from None
    else:
        frame = _from_arrow(data)
    if frame.columns.inferred_type != "string":
        frame.columns = [str(name) for name in frame.columns]
    return frame


def _from_arrow(data: Any) -> pd.DataFrame:
    import narwhals as nw
    import pyarrow as pa

    if isinstance(data, pa.RecordBatch):
        data = pa.table(data)
    try:
        source = nw.from_native(data)
    except TypeError:
        raise LackfitError(
            f"The data must be a pandas, polars or pyarrow table or a dict of columns, not {type(data).__name__}."
        ) from None
    except nw.exceptions.DuplicateError as error:
        raise LackfitError(f"Rename the columns that share a name. {error}") from None
    source = source.collect() if isinstance(source, nw.LazyFrame) else source
    table = source.to_arrow()
    for position, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            # Unless it is declared, the order of a dictionary is an accident of the order of the rows.
            wanted = field.type.value_type
            if field.type.ordered or source[field.name].dtype == nw.Enum:
                wanted = pa.dictionary(pa.int32(), wanted, ordered=True)
            table = table.set_column(position, field.name, table.column(position).cast(wanted))
    # As floats, long identifiers with a gap among them would run together.
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    return table.to_pandas(date_as_object=False, types_mapper=exact.get)


def _to_pandas(values: Any) -> Any:
    """A polars or Arrow column by way of `_from_arrow`; anything else as it is."""
    if isinstance(getattr(values, "dtype", None), pd.ArrowDtype):
        values = values.array.__arrow_array__() if isinstance(values, pd.Series) else values.__arrow_array__()
    library = type(values).__module__.partition(".")[0]
    if library == "polars":
        return _from_arrow(values.to_frame()).iloc[:, 0]
    if library == "pyarrow":
        import pyarrow as pa

        return _from_arrow(pa.table({"values": values})).iloc[:, 0]
    return values


def series(frame: pd.DataFrame, name: str) -> pd.Series:
    """The one column of that name."""
    if name not in frame.columns:
        raise unknown("column", name, frame.columns)
    found = frame[name]
    if found.ndim > 1:
        raise LackfitError(f"The data has {found.shape[1]} columns named {name!r}. Rename or drop all but one.")
    return found


def as_values(array_like: Any, name: str) -> Floats | Factor:
    """An array, list or series: numbers as floats with NaN, dates and durations as days, and all else as a factor."""
    if type(array_like) is np.ndarray and array_like.ndim == 1 and array_like.dtype.kind in "fiu":
        return array_like.astype(float)
    values = _typed(array_like, name)
    kind = values.dtype.kind
    if kind in "fiu":
        if isinstance(values.dtype, np.dtype):
            return values.to_numpy().astype(float, copy=False)
        return values.to_numpy(dtype=float, na_value=np.nan)
    if kind in "mM":
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            values = values.dt.tz_convert(None)
        times = values.to_numpy()
        return (times - np.datetime64(0, "D") if kind == "M" else times) / np.timedelta64(1, "D")
    return _factorize(values)


def as_factor(values: Any) -> Factor:
    """Any column as a factor. Given the original series, long integers and dates keep their exact levels."""
    return values if isinstance(values, Factor) else _factorize(_typed(values, "A factor"))


def _typed(array_like: Any, name: str) -> pd.Series:
    """A series whose dtype tells what it holds."""
    is_flat = len(getattr(array_like, "shape", (0,))) == 1
    values = _to_pandas(array_like) if is_flat else array_like
    if not isinstance(values, pd.Series):
        if not (is_flat and pd.api.types.is_list_like(values, allow_sets=False)):
            raise LackfitError(f"{name} must be one-dimensional, with one value a row.")
        values = pd.Series(values)
    if values.dtype.kind == "c":
        raise LackfitError(f"{name} holds complex numbers. Give their real parts or their sizes.")
    if values.dtype != object:
        return values
    present = values.notna().to_numpy()
    held = pd.api.types.infer_dtype(values.to_numpy()[present])
    if held == "string":
        return values
    if held in _NUMBER_TYPES:
        return pd.to_numeric(values.where(present, None), dtype_backend="numpy_nullable")
    if held == "boolean":
        return values.where(present, None).astype("boolean")
    if held in ("date", "datetime", "datetime64"):
        return pd.to_datetime(values, utc=True).dt.tz_convert(None)
    if held in ("timedelta", "timedelta64"):
        return pd.to_timedelta(values)
    return values.map(level_label, na_action="ignore")


def _factorize(values: pd.Series) -> Factor:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Factor(values.array.codes.astype(np.int32), tuple(dtype.categories.tolist()))
    if dtype.kind == "b":
        codes = values.to_numpy() if isinstance(dtype, np.dtype) else values.astype("Int32").fillna(-1).to_numpy()
        return Factor(codes.astype(np.int32), (False, True))
    if dtype.kind == "f":
        return _factorize_floats(values.to_numpy(dtype=float, na_value=np.nan))
    if dtype.kind == "i" and isinstance(dtype, np.dtype) and len(values):
        numbers = values.to_numpy().astype(np.int64, copy=False)
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < 2**62:
            codes, used = compact(numbers - low, high - low + 1)
            return Factor(codes, tuple((used + low).tolist()))
    codes, found = pd.factorize(values, sort=True)
    levels = tuple(found.tolist())
    return Factor(codes.astype(np.int32), levels, is_text=bool(levels) and isinstance(levels[0], str))


def _factorize_floats(numbers: Floats) -> Factor:
    codes, levels = pd.factorize(numbers, sort=True)
    # As in R, 0.1 + 0.2 and 0.3 are one level.
    is_new = ~(np.diff(levels, prepend=np.nan) <= np.minimum(1e-14 * np.abs(levels), 0.5))
    return Factor(_renumber(codes, is_new.cumsum() - 1), tuple(levels[is_new].tolist()))


def patterns(columns: Iterable[Floats | Factor], count: int) -> Integers:
    """A code for each row's combination of values, numbered in sorted order."""
    codes, size = np.zeros(count, np.int64), 1
    for values in columns:
        if size == count:  # Every row already differs.
            break
        factor = as_factor(values)
        codes, used = compact(codes.astype(np.int64) * len(factor.levels) + factor.codes, size * len(factor.levels))
        size = used.size
    return codes


def row_name(index: pd.Index, position: int) -> str:
    """How a message names a row: by its index label."""
    label = index[position : position + 1].tolist()[0]
    return f"{'line' if index.name == 'line' else 'row'} {level_label(label)}"


def name_of(given: Any, default: str) -> str:
    name = given if isinstance(given, str) else getattr(given, "name", None)
    return name if isinstance(name, str) and name else default


def has_length(given: Any) -> bool:
    """Text is one value, and so is an array without dimensions."""
    return hasattr(given, "__len__") and not isinstance(given, str) and getattr(given, "ndim", 1) > 0


def one_column(given: Any) -> Any:
    """A table of one column as that column; anything else as it is."""
    if getattr(given, "shape", ())[1:] == (1,):
        return given.iloc[:, 0] if isinstance(given, pd.DataFrame) else np.asarray(given)[:, 0]
    return given


def is_missing(values: Floats | Factor) -> Booleans:
    return values.codes < 0 if isinstance(values, Factor) else np.isnan(values)
