import random

import pytest

from lackfit.errors import LackfitError

BLOCKS = {"north": [3, 8, 4], "east": [7, 1, 9], "south": [2, 6, 5], "west": [11, 4, 4]}
COUNTS = [count for block in BLOCKS.values() for count in block]


def table(summary, above=False, closing=""):
    """Blocks of rows, each with the row that `summary` makes of its name and counts."""
    text = "site,plot,count\n"
    for site, counts in BLOCKS.items():
        rows = "".join(f"{site},{plot},{count}\n" for plot, count in zip("abc", counts, strict=True))
        text += f"{summary(site, counts)}\n{rows}" if above else f"{rows}{summary(site, counts)}\n"
    return text + closing


def at_the_end(text):
    header, *rows = text.splitlines()
    return "\n".join([header, *sorted(rows, key=lambda row: "Total" in row)])


PROVEN = {
    "below": table(lambda site, counts: f"{site},Total,{sum(counts)}"),
    "above": table(lambda site, counts: f"{site},Total,{sum(counts)}", above=True),
    "named": table(lambda site, counts: f"{site} total,,{sum(counts)}", closing="Grand total,,64"),
    "German": table(lambda site, counts: f"Summe,,{sum(counts)}", closing="Gesamt,,64"),
    "all": table(lambda site, counts: f"{site},All,{sum(counts)}"),
    "means": table(lambda site, counts: f"{site},Mean,{sum(counts) / 3:.2f}"),
    "sums and means": table(lambda site, counts: f"{site},Sum,{sum(counts)}\n{site},Mean,{sum(counts) / 3:.2f}"),
}
DOUBTFUL = {
    "out of date": table(lambda site, counts: f"{site},Total,{sum(counts) + (site == 'east')}"),
    "sorted": at_the_end(PROVEN["below"]),
    "of something else": table(lambda site, counts: "Total,,3"),
}


@pytest.mark.parametrize("form", PROVEN)
def test_summaries_that_add_up_are_left_out(read, form):
    assert read(PROVEN[form], "count").frame["count"].tolist() == COUNTS


@pytest.mark.parametrize("form", DOUBTFUL)
def test_likely_summaries_need_a_choice(read, form):
    with pytest.raises(LackfitError, match=r"'Total' on lines .*--na Total.*--keep Total"):
        read(DOUBTFUL[form], "count")
    assert read(DOUBTFUL[form], "count", na=["Total"]).frame["count"].tolist() == COUNTS
    assert len(read(DOUBTFUL[form], "count", keep=["Total"]).frame) == 16


@pytest.mark.parametrize("seed", range(20))
def test_a_level_called_total_is_data(read, seed):
    draw = random.Random(seed)
    kinds = draw.choices(["Total", "Partial", "Subtotal", "Average", "Revision"], k=40)
    rows = [f"{at},{kind},{draw.randint(0, 1)},{draw.randint(1, 20)}\n" for at, kind in enumerate(kinds, 1)]
    assert read("id,kind,died,days\n" + "".join(rows), "kind died days").frame["kind"].tolist() == kinds


def test_a_pair_of_rows_is_no_sum(read):
    rows = [f"{at},{kind},{at % 4 + len(kind)}\n" for at in range(1, 9) for kind in ("Partial", "Total")]
    table = read("patient,kind,days\n" + "".join(rows), "kind days")
    assert len(table.frame) == 16
    assert "for data" in table.notes[0]


def test_one_chance_agreement_drops_no_row(read):
    text = "grade,score\nGood,2\nPoor,4\nAverage,3\nGood,9\nPoor,1\n"
    with pytest.raises(LackfitError, match="--keep Average"):
        read(text, "score")


def test_a_year_is_no_proof_of_a_mean(read):
    text = "grade,year,wave,score\nGood,2019,1,2\nPoor,2020,1,4\nGood,2023,1,9\nAverage,2022,1,7\n"
    with pytest.raises(LackfitError, match="--keep Average"):
        read(text, "score")


def test_a_long_run_of_totals_is_still_noticed(read):
    rows = [f"{sex},{count}\n" for sex, count in [("F", 2), ("M", 3), ("Total", 5)] for _ in range(1500)]
    with pytest.raises(LackfitError, match="--na Total"):
        read("sex,count\n" + "".join(rows), "count")


@pytest.mark.parametrize("level", ["All", "Average", "Total knee"])
def test_one_far_value_does_not_make_a_level_a_sum(read, level):
    costs = [3, 5, 4, 6, 2, 90, 4, 7, 3, 5, 2, 6]
    rows = zip(["Low", "High", level] * 4, costs, strict=True)
    text = "kind,cost\n" + "".join(f"{kind},{cost}\n" for kind, cost in rows)
    assert read(text, "kind cost").frame["cost"].tolist() == costs


def test_a_row_number_is_no_proof_of_a_sum(read):
    text = "id,river,count\n1,Seine,4\n2,Loire,7\n3,Somme,5\n4,Rhin,2\n5,Aube,6\n"
    assert read(text, "count").frame["count"].tolist() == [4, 7, 5, 2, 6]
