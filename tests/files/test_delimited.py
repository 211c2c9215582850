import csv
import gzip
import io
import random
import subprocess
import sys

import pandas as pd
import pytest

from lackfit.errors import LackfitError
from lackfit.files import read_table

NEEDED = "site count mass cost"
CLEAN = """site,count,mass,cost
Zürich,3,1.25,1200
Genève,1,-2.5,15300
Bern,12,1234.75,980
Zürich,7,,2500000
Bern,1,0.125,45
Genève,4,3.5,7100
"""
HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def grouped(text, mark, quote=""):
    for plain in ("1200", "15300", "2500000", "7100"):
        text = text.replace(plain, quote + f"{int(plain):,}".replace(",", mark) + quote)
    return text


def each_line(form):
    return "".join(form.format(line) + "\n" for line in CLEAN.splitlines())


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", " "),
    "decimal commas": EUROPEAN,
    "thousands with commas": grouped(CLEAN, ",", '"').replace("1234.75", '"1,234.75"'),
    "thousands with points": grouped(EUROPEAN, ".").replace("1234,75", "1.234,75"),
    "thousands with spaces": grouped(EUROPEAN, "\u202f"),
    "thousands with apostrophes": grouped(CLEAN, "'"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": EUROPEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "titles": "Survey of count, by site\nmass\n\n" + CLEAN,
    "padded titles": "Survey, 2024;;;\n;;;\n" + EUROPEAN,
    "Excel's sep line": "sep=;\n" + EUROPEAN,
    "blank rows": CLEAN.replace("980\n", "980\n\n,,,\n \n") + "\n\n",
    "blank columns": each_line(",{},,"),
    "separator after each row": HEADER + "\n" + "".join(row + ",\n" for row in ROWS),
    "spaces around": each_line(" {} ").replace(",", " , "),
    "spaces before quotes": each_line("x, {}").replace("Bern", '"Bern"'),
    "aligned quotes": each_line("x,   {}").replace("Bern", '"Bern"'),
    "CRLF twice over": CLEAN.replace("\n", "\r\r\n"),
    "names in capitals": CLEAN.replace(HEADER, HEADER.upper()),
    "NA": CLEAN.replace(",,", ",NA,"),
    "a point": CLEAN.replace(",,", ",.,"),
    "NULL among numbers": CLEAN.replace(",,", ",NULL,"),
    "totals": CLEAN + "Total,28,1237.125,2524625\n",
    "totals and means": CLEAN + "Sum,28,,\nMean,4.67,247.4,420771\n",
    "totals without a label": CLEAN + ",28,1237.125,2524625\n",
    "totals in Finnish": CLEAN + "Yhteensä,28,1237.125,2524625\n",
    "totals first": CLEAN.replace(HEADER, HEADER + "\nTotal,28,,"),
    "subtotals": CLEAN.replace("980\n", "980\nSubtotal,16,,\n") + "Subtotal,12,,\nGrand total,28,,\n",
    "footnotes": CLEAN + "\nSource: Smith, 2020\nAll masses in grams\n",
    "comments": CLEAN.replace("980\n", "980\n# second visit\n"),
    "repeated header": CLEAN.replace("980\n", f"980\n{HEADER}\n"),
    "R's row names": HEADER + "\n" + "".join(f'"{at}",{row}\n' for at, row in enumerate(ROWS, 1)),
    "last empty cells left off": HEADER + ",remark\n" + "\n".join(ROWS) + ",wet\n",
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 1),
    "a mess in unused columns": each_line("{},None,None"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table(read, clean, form):
    pd.testing.assert_frame_equal(read(FORMS[form], NEEDED).frame.reset_index(drop=True), clean)


def test_a_clean_file_needs_no_notes(read):
    assert read(CLEAN, NEEDED).notes == []


def test_the_index_is_the_line_in_the_file(read):
    table = read('Title\n\ny,note\n1,a\n\n2,"two\nlines"\n3,\n', "y")
    assert (table.frame.index.name, table.frame.index.tolist()) == ("line", [4, 6, 8])
    assert table.notes == ["Skipped line 1, above the header."]
    assert read("Title\n\ny,x\n1,2\n\n,\n,4\n", "y").frame.index.tolist() == [4, 7]


def test_one_column(read):
    assert read("outcome\nnone or mild\nsevere\nsevere\n", "outcome").frame["outcome"].tolist()[0] == "none or mild"
    assert read("y\n1,5\n2,25\n3\n", "y", sep=";").frame["y"].tolist() == [1.5, 2.25, 3]


def test_standard_input_and_gzip(monkeypatch, tmp_path, clean):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EUROPEAN.encode("utf-16"))))
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    for source in ("-", tmp_path / "a.csv.gz"):
        pd.testing.assert_frame_equal(read_table(source, needed=NEEDED.split()).frame.reset_index(drop=True), clean)


def test_flags_settle_the_encoding_and_the_separator(read):
    table = read("y:g\n1:Łódź\n".encode("cp1250"), "y g", sep=":", encoding="cp1250")
    assert table.frame["g"].tolist() == ["Łódź"]


@pytest.mark.parametrize("seed", range(60))
def test_whatever_the_csv_module_writes_is_read_back(read, seed):
    draw = random.Random(seed)
    words = [f"w{at}" + "".join(draw.choices("ab ,;\"'\néµ°€\x1b", k=draw.randint(0, 5))) + "z" for at in range(12)]
    rows = [(draw.randint(0, 50), round(draw.gauss(0, 9), 4), word) for word in words]
    text = io.StringIO()
    csv.writer(text, delimiter=draw.choice(",;\t|")).writerows([("y", "x", "g"), *rows])
    frame = read(text.getvalue().encode(draw.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])), "y x g").frame
    assert list(frame.itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (CLEAN.replace("count", "counts"), "Did you mean 'counts'"),
        (CLEAN.replace("1234.75", "1,234.75"), "line 4 has 5 cells"),
        (each_line("{},").replace("cost,", "cost,note").replace("1234.75", "1234,75"), "line 4 has 6 cells"),
        (each_line("{},9").replace(",12,", ","), "line 4 has 4 cells.*--na"),
        (CLEAN.replace("Bern,12", '"Bern,12'), "quotation mark on line 4"),
        (each_line("{},a").replace("00,a", '00,"'), "quotation mark on line 2"),
        (each_line("{},1").replace("cost,1", "cost,count"), "columns 2 .* and 5 .*count#1"),
        ("<html><table><tr><td>site</td></tr></table></html>", "web page"),
        (b"\x1f\x8b\0\0\0", "not text"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(LackfitError, match=message):
        read(content, NEEDED)


@pytest.mark.parametrize("option", [{"sep": "ab"}, {"decimal": ";"}, {"encoding": "x"}, {"sheet": "1"}, {"dates": "x"}])
def test_a_bad_option_is_named(read, option):
    with pytest.raises(LackfitError, match=f"--{next(iter(option))}"):
        read(CLEAN, NEEDED, **option)


def test_a_missing_file(tmp_path):
    with pytest.raises(LackfitError, match="Cannot read"):
        read_table(tmp_path / "absent.csv", needed=["y"])


def test_a_short_row_can_be_declared_whole(read):
    assert read("a,b,c\n1,2,3\n4,5\n6,7,8\n", "a b", na=[""]).frame["b"].tolist() == [2, 5, 7]


def test_twin_columns_can_be_told_apart(read):
    assert read("x,x,X\n1,2,3\n", "x#2 X").frame.iloc[0].to_dict() == {"x#2": 2, "X": 3}


def test_all_columns_are_the_named_and_filled_ones(read):
    table = read(",y,x,spare\n1,5,a,\n2,6,b,\n", "y", all_columns=True)
    assert list(table.frame) == ["y", "x"]
    assert len(table.notes) == 2


def test_importing_loads_no_reader():
    code = "import sys, lackfit.files; print({'clevercsv', 'python_calamine', 'xlsxwriter'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
