import contextlib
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


@pytest.mark.parametrize("label", ["Total", "All", "Sum", "Mean"])
@pytest.mark.parametrize(
    "rows",
    [
        ["1,0", "0,1", "2,0", "3,1"],
        ["2,1", "4,0", "3,0", "3,1"],
        ["1,3", "0,1", "0,1", "1,3", "1,4", "0,5", "3,3"],
        ["14,0", "25,1", "31,0", "12,1", "18,1", "100,1"],
    ],
)
def test_a_number_that_fits_by_chance_drops_no_row(read, rows, label):
    sites = [*"abcdef"[: len(rows) - 1], label]
    text = "site,count,other\n" + "".join(f"{site},{row}\n" for site, row in zip(sites, rows, strict=True))
    with pytest.raises(LackfitError, match=f"--na {label}.*--keep {label}"):
        read(text, "count")
    assert len(read(text, "count", keep=[label]).frame) == len(rows)
    assert len(read(text, "count", na=[label]).frame) == len(rows) - 1


def test_small_random_files_lose_no_row(read):
    draw, lengths = random.Random(0), []
    for _ in range(200):
        sites = [*"abcd", draw.choice(["Total", "All", "Sum", "Mean", ""])]
        draw.shuffle(sites)
        rows = [f"{site},{draw.choice([0, 0, 1, 1, 2, 3, 5])},{draw.randint(0, 1)}\n" for site in sites]
        with contextlib.suppress(LackfitError):
            lengths.append(len(read("site,count,dead\n" + "".join(rows), "count dead").frame))
    assert set(lengths) == {5}


def test_a_whole_mean_beside_small_sums_is_no_proof(read):
    text = "site,moss,grass,wet\na,55,20,1\nb,30,10,0\nAll,20,55,1\nc,5,35,0\nd,35,20,1\n"
    with pytest.raises(LackfitError, match="--keep All"):
        read(text, "moss")


POLICIES = "zone,claims,exposure,rate\nA,12,101.3,0.118\nB,30,250.4,0.120\nC,7,92.7,0.076\nD,21,140.2,0.150\n"


@pytest.mark.parametrize("label", ["Total", "All", "", "Yhteensä"])
@pytest.mark.parametrize("totals", ["70,584.6,0.120", "70,584.7,0.116", "70,585,", "70,584.6,0.464"])
def test_totals_may_be_rounded_and_hold_rates(read, label, totals):
    assert read(f"{POLICIES}{label},{totals}\n", "claims exposure").frame["claims"].tolist() == [12, 30, 7, 21]


def test_a_number_that_looks_like_data_is_named(read):
    with pytest.raises(LackfitError, match="'rate' looks like data"):
        read(POLICIES + "Total,70,584.6,0.090\n", "claims")


def test_a_doubtful_row_without_a_label_is_named_by_its_line(read):
    text = "site,count\na,3\nb,5\nc,4\nd,12\n"
    with pytest.raises(LackfitError, match=r"--na 'line 5'.*--keep 'line 5'"):
        read(text, "count")
    assert read(text, "count", na=["line 5"]).frame["count"].tolist() == [3, 5, 4]
    assert read(text, "count", keep=["line 5"]).frame["count"].tolist() == [3, 5, 4, 12]


@pytest.mark.parametrize("label", ["Overall", "Total"])
def test_means_of_blocks_may_go_by_another_name(read, label):
    text = table(lambda site, counts: f"{site},{label},{sum(counts) / 3:.2f}")
    assert read(text, "count").frame["count"].tolist() == COUNTS


def test_a_closing_block_of_statistics_is_left_out(read):
    text = table(lambda site, counts: "", closing="Total,,64\nMean,,5.3\nMedian,,4.5\nSD,,2.96\n")
    assert read(text, "count").frame["count"].tolist() == COUNTS


@pytest.mark.parametrize(
    "closing", ["Mean,,5.33\nSE,,0.86", "Total,,64\nN,,12\nMin,,1\nMax,,11", "Min,,1\nMax,,11\nMean,,5.33\nVar,,8.79"]
)
def test_other_statistics_go_with_the_total_or_mean(read, closing):
    assert read(table(lambda site, counts: "", closing=closing), "count").frame["count"].tolist() == COUNTS


@pytest.mark.parametrize("closing", ["", "Total,164\n"])
def test_points_of_the_compass_are_no_statistics(read, closing):
    text = "aspect,count\nW,31\nSW,52\nN,44\nSE,37\n" + closing
    assert read(text, "count").frame["count"].tolist() == [31, 52, 44, 37]


@pytest.mark.parametrize("digits", [3, 9])
def test_a_last_row_of_means_needs_no_label(read, digits):
    draw = random.Random(0)
    rows = [[round(draw.gauss(centre, 3), 1) for centre in (20, 50, 7)] for _ in range(23)]
    means = [round(sum(column) / len(rows), digits) for column in zip(*rows, strict=True)]
    text = "mass,length,age\n" + "".join(",".join(map(str, row)) + "\n" for row in [*rows, means])
    assert read(text, "mass length").frame["mass"].tolist() == [row[0] for row in rows]


def test_the_centre_point_of_an_experiment_is_data(read):
    text = "heat,time,gain\n-1,-1,40\n-1,1,44\n1,-1,46\n1,1,50\n0,0,45\n"
    assert len(read(text, "heat time gain").frame) == 5


def test_gains_and_losses_add_up_without_a_label(read):
    text = "site,gain,count\na,-10.5,1\nb,20.25,2\nc,-40,9\nd,7,3\n,-23.25,15\n"
    assert read(text, "gain").frame["gain"].tolist() == [-10.5, 20.25, -40, 7]
