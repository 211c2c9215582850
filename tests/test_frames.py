import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from lackfit.errors import LackfitError
from lackfit.frames import Factor, as_factor, as_frame, as_values, row_name, series

COLUMNS = {
    "count": [3, None, 1, 2],
    "text": ["b", "a", None, "B"],
    "flag": [True, None, True, True],
    "day": [datetime.date(1970, 1, 3), None, datetime.date(1970, 1, 1), datetime.date(1971, 1, 1)],
}
TABLES = {
    "dict": lambda: COLUMNS,
    "dict of series": lambda: {name: pd.Series(values, index=[name] * 4) for name, values in COLUMNS.items()},
    "dict of polars": lambda: pl.DataFrame(COLUMNS).to_dict(),
    "pandas": lambda: pd.DataFrame(COLUMNS, index=[5, 5, 1, 0]),
    "objects": lambda: pd.DataFrame(COLUMNS, dtype=object),
    "nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "arrow-backed": lambda: pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "lazy categorical": lambda: pl.LazyFrame(COLUMNS).cast({"text": pl.Categorical}),
    "arrow": lambda: pa.table(COLUMNS),
    "dictionary": lambda: pa.table(COLUMNS | {"text": pa.array(COLUMNS["text"]).dictionary_encode()}),
    "arrow-backed dictionary": lambda: TABLES["dictionary"]().to_pandas(types_mapper=pd.ArrowDtype),
}


def column(frame, name):
    return as_values(series(frame, name), name)


def contents(factor):
    assert factor.codes.dtype == np.int32
    return factor.codes.tolist(), factor.levels


@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_of_table_gives_the_same_columns(kind):
    frame = as_frame(TABLES[kind]())
    assert_array_equal(column(frame, "count"), np.array([3, np.nan, 1, 2]), strict=True)
    assert contents(column(frame, "text")) == ([2, 1, -1, 0], ("B", "a", "b"))
    assert contents(column(frame, "flag")) == ([1, -1, 1, 1], (False, True))
    assert_array_equal(column(frame, "day"), [2, np.nan, 0, 365])


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(["high", "low"], ["low", "mid", "high"]),
        pl.Series(["high", "low"], dtype=pl.Enum(["low", "mid", "high"])),
        pa.DictionaryArray.from_arrays([2, 0], ["low", "mid", "high"], ordered=True),
    ],
)
def test_a_chosen_order_is_kept(values):
    for factor in (as_values(values, "f"), column(as_frame({"f": values}), "f")):
        assert contents(factor) == ([2, 0], ("low", "mid", "high"))


def test_a_frame_is_a_snapshot():
    source, array = pd.DataFrame({0: [1.0, 2.0]}), np.array([1.0, 2.0])
    frames = as_frame(source), as_frame({0: array})
    source.iloc[0, 0] = array[0] = 9
    assert [column(frame, "0").tolist() for frame in frames] == [[1, 2], [1, 2]]
    assert list(source.columns) == [0]


def test_other_kinds_of_number():
    assert_array_equal(as_values([decimal.Decimal("1.5"), None], "x"), [1.5, np.nan])
    assert_array_equal(as_values([1, pd.NA, 2.5], "x"), [1, np.nan, 2.5])
    assert_array_equal(as_values([None, None], "x"), [np.nan, np.nan])
    assert_array_equal(as_values(pd.to_timedelta(["36h", None]), "x"), [1.5, np.nan])
    assert_array_equal(as_values(pd.to_datetime(["1970-01-02T06:00+06:00"]), "x"), [1])
    assert_array_equal(as_values(pd.arrays.SparseArray([0, 2]), "x"), [0, 2])


def test_numbers_as_factors():
    factor = as_factor(np.array([10, 2.0, np.nan, 0.3, 0.1 + 0.2]))
    assert (factor.codes.tolist(), factor.labels) == ([2, 1, -1, 0, 0], ("0.3", "2", "10"))
    assert contents(as_factor(np.array([7, -(10**12), 7]))) == ([1, 0, 1], (-(10**12), 7))
    assert contents(as_factor(pl.Series([10**17 + 1, None, 10**17]))) == ([1, -1, 0], (10**17, 10**17 + 1))
    assert as_factor(pd.to_datetime(["2020-03-01"])).labels == ("2020-03-01",)


def test_take_drops_unused_levels():
    factor = Factor(np.array([0, 2, -1, 1], np.int32), ("a", "b", "c"))
    assert contents(factor.take([1, 2, 0])) == ([1, -1, 0], ("a", "c"))


def test_rows_are_named_by_label():
    assert row_name(pd.Index([7, 12]), 1) == "row 12"
    assert row_name(pd.RangeIndex(2, 9, name="line"), 0) == "line 2"


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: as_frame("data.csv"), "not str"),
        (lambda: as_frame({"a": [1], "b": [1, 2]}), "one length"),
        (lambda: column(as_frame({"age": [1]}), "Age"), "Did you mean 'age'"),
        (lambda: column(as_frame(pd.DataFrame([[1, 2]], columns=["a", "a"])), "a"), "2 columns named 'a'"),
        (lambda: as_values(np.ones((2, 2)), "weights"), "weights must be one-dimensional"),
        (lambda: as_frame(pa.table([[1], [2]], names=["a", "a"])), "share a name"),
        (lambda: as_values([1j], "x"), "complex"),
    ],
)
def test_refusals(action, message):
    with pytest.raises(LackfitError, match=message):
        action()
