import datetime

import pandas as pd
import pytest
import xlsxwriter
import xlwt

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


def test_text_with_decimal_commas_shows_that_a_point_marks_thousands(tmp_path):
    rows = [["mass", "cost", "real"], ["1,5", "2.650", 1.234], ["2,25", "980", 2.5]]
    frame = read_table(workbook(tmp_path / "a.xlsx", Data=rows), needed=["cost", "real"], decimal=",").frame
    assert frame.to_numpy().tolist() == [[2650, 1.234], [980, 2.5]]
    with pytest.raises(LackfitError, match=r"'2.650' on line 2.*--decimal"):
        read_table(tmp_path / "a.xlsx", needed=["cost"])
    assert read_table(workbook(tmp_path / "b.xlsx", Data=rows[:2]), needed=["real"]).frame["real"].item() == 1.234
    text = workbook(tmp_path / "c.xlsx", Data=[row[:2] for row in rows])
    assert read_table(text, needed=["cost"]).frame["cost"].tolist() == [2650, 980]


def test_the_old_excel_format(tmp_path):
    book, day = xlwt.Workbook(), datetime.datetime(2024, 2, 1)
    book.add_sheet("Notes").write(0, 0, "Survey")
    sheet = book.add_sheet("Data")
    for place, name in enumerate(["site", "y", "wet", "day"]):
        sheet.write(0, place, name)
    sheet.write_merge(1, 2, 0, 0, "Łódź")
    for row, y in enumerate([-1234.56, 2], 1):
        sheet.write(row, 1, y)
        sheet.write(row, 2, y > 0)
        sheet.write(row, 3, day, xlwt.easyxf(num_format_str="DD/MM/YYYY"))
    book.save(tmp_path / "a.xls")
    frame = read_table(tmp_path / "a.xls", needed=["y"], all_columns=True).frame
    assert frame.to_numpy().tolist() == [["Łódź", -1234.56, False, day], ["Łódź", 2, True, day]]
