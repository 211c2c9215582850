import pandas as pd
import pytest

from lackfit.errors import LackfitError

LABEL = {"labels": ["x"]}


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234", "12"], {"decimal": "."}, [1234, 12]),
        (["1,234", "12"], {"decimal": ","}, [1.234, 12]),
        (["1,234", "0,125"], {}, [1.234, 0.125]),
        (["1,234", "12,34,567"], {}, [1234, 1234567]),
        (["1.234", "12"], {}, [1.234, 12]),
        (["1.234", "12"], {"sep": ";", "decimal": ","}, [1234, 12]),
        (["−1.5", "+2", "1e-3", "(4.50)"], {}, [-1.5, 2, 0.001, -4.5]),
        (["$1,200.50", "-$3", "0"], {}, [1200.5, -3, 0]),
        (["12.5%", "50 %"], {}, [0.125, 0.5]),
        (["1", "-", "3"], {"na": ["-"]}, [1, None, 3]),
        (["1.5", "-999.0"], {"na": ["-999"]}, [1.5, None]),
        (["1", "-999"], {"keep": ["-999"]}, [1, -999]),
        (["-5", "-99"], {}, [-5, -99]),
        (["true", "FALSE", "NA", "True"], {}, [True, False, None, True]),
        (["None", "Low"], {"na": ["None"]}, [None, "Low"]),
        (["None", "Low"], {"keep": ["None"]}, ["None", "Low"]),
        (["+", "-"], {}, ["+", "-"]),
        (["EU", "NA", "AS"], {"keep": ["NA"]}, ["EU", "NA", "AS"]),
        (["AL", "NA", "SL"], {}, ["AL", None, "SL"]),
        (["Male", "male", "F"], {"keep": ["male"]}, ["male", "male", "F"]),
        (["AA", "Aa", "aa"], {"keep": ["x"]}, ["AA", "Aa", "aa"]),
        (["1", "2", "3+"], LABEL, ["1", "2", "3+"]),
        (["10", "2", "1"], LABEL, [10, 2, 1]),
        (["1.1", "1.10"], LABEL, ["1.1", "1.10"]),
        (["01", "1"], {**LABEL, "keep": ["x"]}, ["01", "1"]),
        (["01", "1"], {**LABEL, "keep": ["1"]}, ["1", "1"]),
        (["9007199254740993", "9007199254740992", ""], LABEL, ["9007199254740993", "9007199254740992", None]),
        (["01/02/2024", "03/04/2024"], LABEL, ["01/02/2024", "03/04/2024"]),
        ([" $ 1,200.50 ", " $ -   ", " $   (300.00)"], {}, [1200.5, 0, -300]),
        (["1 200,50 €", "-   €", "(1 300,00 €)"], {}, [1200.5, 0, -1300]),
        (["1E5", "2E3"], {"labels": ["x"], "identifiers": ["x"]}, ["1E5", "2E3"]),
        (["1.2.3", "1.2.4"], {}, ["1.2.3", "1.2.4"]),
        (["Total", "Partial", "Partial", "Total"], {}, ["Total", "Partial", "Partial", "Total"]),
        (["a", "b", "c", "d", "e", "Total"], {"keep": ["Total"]}, ["a", "b", "c", "d", "e", "Total"]),
        (["a", "b", "c", "Total"], {"na": ["Total"]}, ["a", "b", "c"]),
    ],
)
def test_values(column, cells, options, expected):
    assert column(cells, **options) == expected


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([*range(500), "dead"], {}, "'x' has 'dead' on line 502, among numbers.*--na dead"),
        (["1", "None", "3"], {}, "'None' on line 3"),
        (["0x10", "1", "2"], {}, "'0x10' on line 2"),
        (["12", "1,234"], {}, "'1,234' on line 3.*--decimal"),
        (["12", "1.234"], {"sep": ";"}, "'1.234' on line 3.*--decimal"),
        (["1.5", "2.5", "3,5"], {}, "'3,5' on line 4"),
        (["1.5"], {"decimal": ","}, "'1.5' on line 2"),
        (["5%", "0.1"], {}, "'0.1' on line 3.*same unit"),
        (["$5", "€5"], {}, "same unit"),
        (["1", "-999"], {}, "line 3.*--na=-999.*--keep=-999"),
        (["Low", "None"], {}, "'None' on line 3.*--na None.*--keep None"),
        (["EU", "NA", "AS"], {}, "--keep NA"),
        (["Male", "male"], {}, "'male' on line 3, but 'Male'.*--keep x"),
        (["low dose", "low  dose"], {}, "line 3"),
        (["01", "1"], LABEL, "'1' on line 3, but '01'"),
        ([f"{at}.5 kg" for at in range(30)], {}, "neither numbers nor dates"),
        (["01/02/2024", "03/04/2024"], {}, "line 2.*--dates dmy or --dates mdy"),
        (["24-01-15", "24-02-13"], {}, "--dates dmy or --dates ymd"),
        (["13/01/2024", "01/13/2024"], {}, "line 3, which is no date"),
        (["2024-01-31", "2023-02-29"], {}, "line 3, which is no date"),
        (["2024-01-31", "2024-02-01", "spring"], {}, "'spring' on line 4, among dates"),
        (["a", "b", "c", "d", "Total"], {}, "line 6.*--na Total.*--keep Total"),
        (["a", "Total", "b", "c"], {}, "line 3.*--na Total"),
        (["", "NA"], {}, "no values"),
    ],
)
def test_what_is_doubtful_is_refused(column, cells, options, message):
    with pytest.raises(LackfitError, match=message):
        column(cells, **options)


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%d-%b-%y", "%d%b%Y", "%A, %B %d, %Y"],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", "T%H:%M:%S.%f", " %I:%M:%S %p"])
def test_dates(column, spelling, clock):
    instants = pd.date_range("1999-12-20", periods=30, freq="37h" if clock else "37D")
    assert column(instants.strftime(spelling + clock)) == list(instants)


def test_either_order_of_day_and_month_can_be_chosen(column):
    assert column(["01/02/2024", ""], dates="dmy") == [pd.Timestamp("2024-02-01"), None]
    assert column(["01/02/2024"], dates="mdy") == [pd.Timestamp("2024-01-02")]


def test_zones_become_utc(column):
    assert column(["2024-01-01T12:00Z", "2024-01-01T06:30-05:30"]) == [pd.Timestamp("2024-01-01 12:00")] * 2


def test_another_column_can_prove_the_decimal_mark(read):
    table = read("x;y;z\n1,234;1.234;2,5\n5,678;12;3\n", "x y")
    assert table.frame.to_numpy().tolist() == [[1.234, 1234], [5.678, 12]]
    assert table.notes == ["Read numbers with a decimal comma."]


def test_levels_sort_by_code_point(read):
    assert list(read("g,y\nb,1\nZ,2\na,3\n", "g").frame["g"].cat.categories) == ["Z", "a", "b"]


def test_an_unused_column_can_prove_subtotals(read):
    text = "sex,n,rate\nF,4,0.5\nM,6,0.25\nTotal,10,0.35\nF,1,1\nM,3,0\nTotal,4,0.25\n"
    assert read(text, "sex rate").frame.index.tolist() == [2, 3, 5, 6]


def test_serial_dates_are_noted(read):
    assert "1899-12-30" in read("date,y\n45294,1\n45299,2\n", "date").notes[0]
    assert not read("date,cost\n3,45294\n4,45299\n", "date cost").notes
