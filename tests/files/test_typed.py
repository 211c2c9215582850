import datetime
import sys
from functools import partial

import pandas as pd
import polars as pl
import pyreadstat
import pytest

from lackfit.errors import LackfitError
from lackfit.files import read_table

WRITERS = {
    "parquet": pd.DataFrame.to_parquet,
    "sav": pyreadstat.write_sav,
    "zsav": partial(pyreadstat.write_sav, compress=True),
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_gives_the_clean_table(tmp_path, clean, suffix):
    path = tmp_path / f"a.{suffix}"
    WRITERS[suffix](clean.astype({"site": object}), str(path))
    frame = read_table(path, needed=["count"], all_columns=True).frame
    pd.testing.assert_frame_equal(frame, clean.set_axis(pd.RangeIndex(1, 7, name="row")), check_dtype=False)


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_damaged_file(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_text("y\n1\n")
    with pytest.raises(LackfitError, match="Cannot read"):
        read_table(tmp_path / f"a.{suffix}", needed=["y"])


def test_parquet_keeps_what_it_declares(tmp_path):
    day = datetime.date(2024, 2, 1)
    columns = {"dose": pd.Categorical(["None", "High"], ["None", "High"]), "code": ["01", "02"], "day": [day, day]}
    pd.DataFrame({**columns, "nested": [[1], [2]]}).to_parquet(tmp_path / "a.parquet")
    frame = read_table(tmp_path / "a.parquet", needed=list(columns)).frame
    assert list(frame["dose"].cat.categories) == ["None", "High"]
    assert frame.iloc[0].tolist() == ["None", "01", pd.Timestamp(day)]
    with pytest.raises(LackfitError, match="'nested' holds list"):
        read_table(tmp_path / "a.parquet", needed=["nested"])


@pytest.mark.parametrize("distinct", [5, 50])
def test_a_stray_word_in_parquet(tmp_path, distinct):
    pd.DataFrame({"y": [*map(str, range(distinct)), "dead"]}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(LackfitError, match=f"'dead' on row {distinct + 1}"):
        read_table(tmp_path / "a.parquet", needed=["y"])


@pytest.mark.parametrize("suffix", ["sav", "zsav", "dta"])
def test_value_labels(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    labels = {"dose": {1: "low", 2: "high"}, "scale": {1: "never", 5: "always"}, "age": {99: "Refused"}}
    data = pd.DataFrame({"dose": [2, 1, 2], "scale": [1, 3, 5], "age": [30, 99, 41]})
    WRITERS[suffix](data, str(path), variable_value_labels=labels)
    with pytest.raises(LackfitError, match=r"'Refused', on row 2.*--na 99"):
        read_table(path, needed=["age"])
    frame = read_table(path, needed=list(data), na=["99"]).frame
    assert list(frame["dose"].cat.categories) == ["low", "high"]
    assert frame.dropna().to_numpy().tolist() == [["high", 1, 30], ["high", 5, 41]]


def test_the_extra_is_named_when_it_is_absent(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    (tmp_path / "a.sav").touch()
    with pytest.raises(LackfitError, match=r"lackfit\[stats-files\]"):
        read_table(tmp_path / "a.sav", needed=["y"])


def test_declared_missing_values_and_dates_of_spss(tmp_path):
    day = datetime.date(2024, 2, 1)
    data = pd.DataFrame({"y": [1.0, 99, 3], "day": [day, day, None]})
    pyreadstat.write_sav(data, str(tmp_path / "a.zsav"), compress=True, missing_ranges={"y": [99]})
    frame = read_table(tmp_path / "a.zsav", needed=list(data)).frame
    assert frame.dropna().to_numpy().tolist() == [[1, pd.Timestamp(day)]]


def test_the_order_of_rows_does_not_choose_the_baseline(tmp_path):
    answers = ["yes", "no", "yes"]
    kinds = {"met": pl.Categorical, "declared": pl.Enum(["yes", "no"])}
    pl.DataFrame(dict.fromkeys(kinds, answers), schema=kinds).write_parquet(tmp_path / "a.parquet")
    frame = read_table(tmp_path / "a.parquet", needed=list(kinds)).frame
    assert [list(frame[name].cat.categories) for name in kinds] == [["no", "yes"], ["yes", "no"]]
    assert frame["met"].tolist() == answers


def test_categories_that_are_numbers_stay_categories(tmp_path):
    written = pd.DataFrame({"dose": pd.Categorical([10, 2, 5, 2])})
    written.to_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet", needed=["dose"]).frame["dose"].array.equals(written["dose"].array)
