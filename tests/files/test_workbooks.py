import datetime

import pandas as pd
import pytest
import xlsxwriter

from lackfit.errors import LackfitError
from lackfit.files import read_table


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 1, row)
    return path


def test_a_notes_sheet_titles_and_totals_give_the_clean_table(tmp_path, clean):
    rows = [[], ["Survey"], list(clean), *clean.astype(object).fillna("NA").to_numpy().tolist(), [], ["Total", 28]]
    path = workbook(tmp_path / "a.xlsx", Empty=[], Notes=[[name, "what it means"] for name in clean], Data=rows)
    table = read_table(path, needed=list(clean))
    pd.testing.assert_frame_equal(table.frame, clean.set_axis(pd.Index(range(4, 10), name="line")))
    assert table.notes[0] == "Read the sheet 'Data'."


def test_two_sheets_of_data_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Spring=[["y"], [1]], Autumn=[["y"], [2]])
    with pytest.raises(LackfitError, match=r"'Spring', 'Autumn'.*--sheet"):
        read_table(path, needed=["y"])
    assert [read_table(path, needed=["y"], sheet=name).frame["y"].item() for name in ("autumn", "1")] == [2, 1]
    with pytest.raises(LackfitError, match="Did you mean 'Autumn'"):
        read_table(path, needed=["y"], sheet="Autum")


def test_cells_keep_their_values(tmp_path):
    day = datetime.datetime(2024, 2, 1)
    path = workbook(tmp_path / "a.xlsx", Data=[["x", "b", "d"], [1.234, True, day], ["2,5", False, day]])
    frame = read_table(path, needed=["x", "b", "d"], decimal=",").frame
    assert frame.to_numpy().tolist() == [[1.234, True, day], [2.5, False, day]]


def test_merged_cells_and_errors(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["site", "y"])
        sheet.merge_range(1, 0, 2, 0, "A")
        sheet.write(1, 1, 1)
        sheet.write_formula(2, 1, "=1/0", None, "#DIV/0!")
    assert read_table(tmp_path / "a.xlsx", needed=["site"]).frame["site"].tolist() == ["A", "A"]
    with pytest.raises(LackfitError, match="'#DIV/0!' on line 3"):
        read_table(tmp_path / "a.xlsx", needed=["y"])


def test_a_damaged_workbook(read):
    with pytest.raises(LackfitError, match="as a workbook"):
        read(b"PK\x03\x04 and no more", "y")
