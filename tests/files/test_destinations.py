import csv
import io
import re
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from lackfit.errors import LackfitError
from lackfit.files import check_destination, read_table, replacing, write_table


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
def test_what_is_written_reads_back(tmp_path, clean, suffix):
    frame = clean.assign(alive=clean["count"] > 3, day=pd.date_range("2024-01-01", periods=6, unit="us"))
    write_table(frame.set_axis(list("abcdef")), tmp_path / f"out.{suffix}", source=None)
    back = read_table(tmp_path / f"out.{suffix}", needed=["site"], all_columns=True).frame
    pd.testing.assert_frame_equal(back.reset_index(drop=True), frame)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("kind", [object, "category", "string"])
def test_csv_holds_no_formula(capsys, kind):
    labels = pd.Series(["=1+1", "@a", "-b", "-1", None], dtype=kind)
    write_table(pd.DataFrame({"=x": labels, "y": [-1.5, np.nan, 0, 1, 2]}), None, source=None)
    rows = list(csv.reader(io.StringIO(capsys.readouterr().out)))
    assert rows == [["'=x", "y"], ["'=1+1", "-1.5"], ["'@a", ""], ["'-b", "0"], ["-1", "1"], ["", "2"]]


def test_xlsx_holds_no_formula(tmp_path):
    labels = ["=1+1", "{=1}", "http://a.example", "<r><t>b</t></r>"]
    write_table(pd.DataFrame({"=x": labels, "y": [-1.5, np.nan, np.inf, 1]}), tmp_path / "a.xlsx", source=None)
    rows = CalamineWorkbook.from_path(tmp_path / "a.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert list(zip(*rows, strict=True)) == [("=x", *labels), ("y", -1.5, "", "inf", 1)]
    with zipfile.ZipFile(tmp_path / "a.xlsx") as book:
        assert not re.search(rb"<f\b|<hyperlink", book.read("xl/worksheets/sheet1.xml"))


def test_too_many_rows_for_a_sheet(tmp_path):
    with pytest.raises(LackfitError, match="1,048,575 rows"):
        write_table(pd.DataFrame({"y": np.zeros(2**20)}), tmp_path / "a.xlsx", source=None)
    assert not list(tmp_path.iterdir())


def test_the_input_is_never_overwritten(tmp_path, clean, monkeypatch):
    source = tmp_path / "in.csv"
    source.write_text("y\n1\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    with source.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        for name, given in [("in.csv", source), ("soft.csv", source), ("hard.csv", source), ("in.csv", "-")]:
            with pytest.raises(LackfitError, match="is the input"):
                write_table(clean, tmp_path / name, source=given)
    assert source.read_text() == "y\n1\n"


@pytest.mark.parametrize(("name", "message"), [("a.xls", "format"), ("no/a.csv", "folder"), (".", "ordinary file")])
def test_bad_targets(tmp_path, name, message):
    with pytest.raises(LackfitError, match=message):
        check_destination(tmp_path / name, None)


def test_replacing_is_whole_or_nothing(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("ne")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    with replacing(path) as temporary:
        temporary.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "plain").touch()
    with replacing(tmp_path / "new") as temporary:
        temporary.write_text("text")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize("rows", [0, 300_000])
def test_csv_in_pieces_has_one_header_and_every_row_in_order(capsys, rows):
    write_table(pd.DataFrame({"y": np.arange(rows)}), None, source=None)
    assert capsys.readouterr().out.split() == ['"y"', *map(str, range(rows))]
