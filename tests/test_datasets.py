import pytest

from lackfit import datasets
from lackfit.errors import LackfitError

# Rows, and one column with its number of distinct values
SIZES = {
    "cbpp": (56, "herd", 15),
    "grouseticks": (403, "BROOD", 118),
    "icu": (200, "died", 2),
    "owls": (599, "Nest", 27),
    "quine": (146, "Age", 4),
    "salamanders": (644, "site", 23),
    "sleepstudy": (180, "Subject", 18),
    "toenail": (1908, "patientID", 294),
}


def test_names():
    assert datasets.names() == list(SIZES)


@pytest.mark.parametrize("name", SIZES)
def test_each_set_loads_whole_and_is_described(name):
    rows, column, distinct = SIZES[name]
    frame, text = datasets.load(name), datasets.describe(name)
    assert (len(frame), frame[column].nunique()) == (rows, distinct)
    assert frame.notna().all().all()
    assert [line.split()[0] for line in text.splitlines() if line.startswith("  ")] == list(frame.columns)
    assert "Study: " in text


def test_a_load_is_a_fresh_copy():
    first = datasets.load("cbpp")
    first["incidence"] = 0
    assert datasets.load("cbpp")["incidence"].sum() == 99


@pytest.mark.parametrize("call", [datasets.load, datasets.describe])
def test_an_unknown_name_gets_the_nearest(call):
    with pytest.raises(LackfitError, match="Did you mean 'owls'"):
        call("Owl")
