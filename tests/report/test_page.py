import html
import re
import shlex

import matplotlib
import numpy as np
import pytest

import lackfit as lf
from lackfit.cli import main
from lackfit.report.extremes import extreme_tables


def code_blocks(page):
    return [html.unescape(block) for block in re.findall(r"<pre>(.*?)</pre>", page, re.DOTALL)]


def test_the_page_has_every_part_and_fetches_nothing(quine):
    page = quine.to_html()
    sections = ["verdict", "findings", "suggestions", "other-findings", "summary", "extremes", "method", "reproduce"]
    assert re.findall(r'<section id="([\w-]+)"', page) == sections
    assert all(finding.message in html.unescape(page) for finding in quine.values())
    assert "exploratory" in page and quine.results.method in html.unescape(page)
    assert f"lackfit {lf.__version__}, seed 0" in page
    assert all(address.startswith(("data:", "#")) for address in re.findall(r'(?:src|href)="(.*?)"', page))


def test_each_test_has_its_plot_and_a_line_on_reading_it(sleep):
    articles = re.findall(r"<article.*?</article>", sleep.to_html(suggestions=False), re.DOTALL)
    shown = {re.search(r"</span> (\w+)</h3>", text)[1] for text in articles if "<img" in text and "How to read" in text}
    tested = {name for name, finding in sleep.items() if finding.p_value is not None}
    assert {"clustering", "temporal", "spatial", "random_slope"} <= tested <= shown


def test_the_python_on_the_page_makes_the_same_page(sleep):
    before, page = matplotlib.rcParams.copy(), sleep.to_html(suggestions=False)
    names = {"data": sleep.results.model.sample.frame}
    exec(code_blocks(page)[-1], names)
    assert names["report"].to_html(suggestions=False) == page
    assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_the_command_on_the_page_makes_the_same_report(quine_fit, capsys):
    report = lf.check(quine_fit, checks=["zeros", "clustering"], cluster="Age", seed=5).with_source(["quine"])
    command = code_blocks(report.to_html(suggestions=False))[-2]
    main([*shlex.split(command)[1:], "--no-suggestions"])
    assert capsys.readouterr().out.strip() == report.text(suggestions=False)


def test_the_page_is_written_as_utf8_and_never_over_the_data(quine, tmp_path):
    assert quine.to_html(tmp_path / "page.html", suggestions=False) is None
    assert (tmp_path / "page.html").read_text("utf-8") == quine.to_html(suggestions=False)
    (data := tmp_path / "data.csv").write_text("y\n1\n")
    with pytest.raises(lf.LackfitError, match="never overwritten"):
        quine.with_source([str(data)]).to_html(data)
    with pytest.raises(lf.LackfitError, match="folder does not exist"):
        quine.to_html(tmp_path / "none" / "page.html")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "page.html"]


def test_the_extreme_rows_say_when_they_rest_on_one_trial():
    grouped = lf.fit("died ~ age + uncons", lf.datasets.load("icu"), family="binomial").grouped()
    (table,) = extreme_tables(lf.check(grouped, checks=["trend"]).results)
    worst = [dict(zip(table.header, row, strict=True)) for row in table.rows[:2]]
    assert [(row["age"], row["Trials"], row["Expected"]) for row in worst] == [
        ("89", "1 (weak)", "0.931"),
        ("59", "1 (weak)", "0.854"),
    ]


def test_the_extreme_clusters_are_those_of_by_cluster(sleep):
    table = list(extreme_tables(sleep.results))[1]
    furthest = sleep.results.model.by_cluster("Subject").standardized.abs().nlargest(5)
    assert [row[0] for row in table.rows] == [str(subject) for subject in furthest.index]


def test_values_alone_get_a_page_that_says_nothing_was_refitted():
    rng = np.random.default_rng(0)
    values = lf.from_values(rng.negative_binomial(1, 0.2, 200), 4.0, family="poisson", cluster=np.arange(200) % 10)
    page = lf.check(values).to_html()
    assert "not refitted" in page and "no remedy was tried" in page and "Clusters of" in page


def test_a_page_of_many_rows_stays_small():
    rng = np.random.default_rng(0)
    mean = rng.gamma(3, 1, 40_000)
    values = lf.from_values(rng.poisson(mean), mean, family="poisson")
    assert len(lf.check(values, checks=["distribution", "trend", "outliers"]).to_html()) < 400_000


def test_a_model_that_could_not_be_tested_is_not_called_sound():
    quine = lf.datasets.load("quine")
    report = lf.fit("Days ~ Eth", quine, family="poisson", weights=np.linspace(0.5, 1.5, len(quine))).check()
    assert "The model's fit was not tested." in str(report)
    assert "No problem found" not in report.to_html()


def test_the_page_gives_no_fitting_call_that_would_make_another_model():
    fit = lf.fit("died ~ age + uncons", lf.datasets.load("icu"), family="binomial")
    assert "lf.fit(" in fit.check(checks="trend").to_html()
    assert "lf.fit(" not in fit.grouped().check(checks="trend").to_html()


def test_flags_are_code_on_a_page_from_the_command(quine):
    assert "<code>--family nbinom2</code>" in quine.with_source(["quine"]).to_html(suggestions=False)
