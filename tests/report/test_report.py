import dataclasses
import io
import json
import pickle
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from rich.console import Console

import lackfit as lf
from lackfit.checks import CHECKS
from lackfit.report.wording import STAKES


def test_a_report_is_an_unchangeable_mapping_that_pickles(quine):
    assert list(quine) == list(CHECKS) and quine["dispersion"].status == "problem" and not quine.ok
    with pytest.raises(TypeError):
        quine["dispersion"] = None
    with pytest.raises(dataclasses.FrozenInstanceError):
        quine.source = ("other",)
    assert pickle.loads(pickle.dumps(quine)).to_dict() == quine.to_dict()


def test_every_check_says_why_it_matters():
    assert set(STAKES) == set(CHECKS)


def test_the_text_gives_the_verdict_and_then_the_findings_worst_first(quine):
    text = str(quine)
    assert text == repr(quine) and max(map(len, text.splitlines())) <= 100
    assert text.index("problems in") < text.index("\nProblem\n") < text.index("\nOK\n") < text.index("\nNot applicable")
    assert all(finding.message in " ".join(text.split()) for finding in quine.values())


def test_a_sound_model_is_ok_and_a_report_without_tests_gives_no_verdict():
    icu = lf.fit("died ~ age + uncons", lf.datasets.load("icu"), family="binomial")
    report = lf.check(icu, checks=["trend", "separation"])
    assert report.ok and "No problem found in 2 checks." in str(report)
    assert "What to try" not in report.to_html() and "suggestions" not in vars(report)
    assert "no verdict" in str(lf.check(icu, checks=["dispersion"]))


def test_suggestions_are_fitted_only_when_asked_for_and_then_kept(quine):
    assert "suggestions" not in quine.to_dict() and "What to try" not in str(quine) + quine._repr_html_()
    assert "What to try" not in quine.to_html(suggestions=False) and "suggestions" not in vars(quine)
    best = quine.to_dict(suggestions=True)["suggestions"][0]
    assert best["arguments"]["family"].startswith("nbinom") and best["delta_aic"] < -1000
    assert best["call"] in str(quine) and "exploratory" in str(quine)
    assert best["call"] not in quine.text(suggestions=False)


def test_a_report_from_the_command_suggests_commands(quine):
    text = quine.with_source(["my data.csv", "--sep=;"]).text(suggestions=True)
    assert "lackfit check 'my data.csv' 'Days ~ Eth + Sex + Age + Lrn' '--sep=;' --family nbinom" in text


def test_the_dict_is_strict_json_whatever_the_labels_and_arguments():
    y = np.append(80, np.random.default_rng(0).poisson(3, 59))
    frame = pd.DataFrame({"y": y}, pd.date_range("2020-01-01", periods=60))
    report = lf.check(lf.fit("y ~ 1", frame, family="poisson", offset=np.zeros(60)), seed=np.int64(2))
    content = report.to_dict(suggestions=True)
    assert json.loads(json.dumps(content, allow_nan=False)) == content
    assert content["findings"]["outliers"]["rows"][0] == "2020-01-01"
    assert content["model"]["offset"] == "<array>" and type(content["seed"]) is int
    assert content["findings"]["dispersion"]["p_value"] == report["dispersion"].p_value


def test_labels_stay_text_in_the_terminal_and_the_notebook(odd):
    console = Console(file=io.StringIO(), force_terminal=True, color_system="standard", width=70)
    console.print(odd)
    coloured = console.file.getvalue()
    assert "\x1b[1;31m" in coloured and "`[red]<u>x</u>`" in coloured
    assert "a\x1b" not in str(odd) and r"a\x1b[31m" in str(odd)
    assert "&lt;b&gt;bold" in odd._repr_html_() and "<b>" not in odd._repr_html_()


def test_printing_a_report_loads_neither_matplotlib_nor_jinja():
    script = """
import sys, lackfit as lf
report = lf.check(lf.fit("Days ~ Age", lf.datasets.load("quine"), family="poisson"))
str(report), report.to_dict()
assert not {"matplotlib", "jinja2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_statsmodels_result_is_adopted(quine):
    statsmodels = pytest.importorskip("statsmodels.formula.api")
    result = statsmodels.poisson("Days ~ Eth + Sex + Age + Lrn", lf.datasets.load("quine")).fit(disp=False)
    report = lf.check(result)
    assert report["dispersion"].effect == pytest.approx(quine["dispersion"].effect, rel=0.01)
    assert "Why it matters" in report.to_html(suggestions=False)


def titles(figure):
    return [ax.get_title("left") for ax in figure.axes if ax.get_title("left")]


def test_the_overview_has_the_panels_that_suit_the_model_and_its_faults(quine, sleep):
    assert {"Hanging rootogram", "Variance against fitted values", "Normal QQ plot"} <= set(titles(quine.plot()))
    assert sleep["random_slope"].status == "problem" and "Effect of Days in each Subject" in titles(sleep.plot())
    icu = titles(lf.check(lf.fit("died ~ age + uncons", lf.datasets.load("icu"), family="binomial")).plot())
    assert icu[0].startswith("Residuals by pattern") and "Calibration" in icu and len(set(icu)) == len(icu)


def test_one_findings_plot_can_be_had_alone(quine, sleep):
    assert titles(sleep.plot("spatial")) == ["Residuals by place"]
    assert titles(sleep.plot("clustering", Figure().add_subplot())) == ["Residuals by lab"]
    labelled = {text.get_text() for text in quine.plot("outliers").axes[0].texts}
    assert labelled == {f"row {row}" for row in quine["outliers"].rows[:5]}
    with pytest.raises(lf.LackfitError, match="No plot shows the temporal check"):
        quine.plot("temporal")
    with pytest.raises(lf.LackfitError, match="Did you mean 'zeros'"):
        quine.plot("zero")


def test_the_command_gets_flags_to_paste_and_labels_stay_as_they_are():
    rng, column, levels = np.random.default_rng(0), "it's $(wet)", ["family='poisson'", "link='log'"]
    data = {column: levels * 100, "y": rng.poisson(rng.gamma([200, 1] * 100, [0.025, 5] * 100))}
    report = lf.check(lf.fit(f"y ~ `{column}`", data, family="poisson"))
    assert "try family='nbinom2'" in report["dispersion"].message
    report = report.with_source(["data.csv"])
    size, _, advice = report["spread"].message.partition(" Try ")
    assert "at link='log' as at family='poisson'" in size
    assert shlex.split(advice[:-1]) == ["--family", "nbinom2", "with", "--dispersion", f"~ `{column}`"]
    assert report["temporal"].message.endswith("--time.")
    for width in range(80, 110):
        assert advice[advice.index("--dispersion") :] in report.text(width=width)


def test_refits_that_keep_failing_end_the_check_early_with_a_remedy(monkeypatch):
    data = {"x": np.linspace(-1, 1, 20), "y": [0, 1] * 10}
    fit, tried = lf.fit("y ~ x", data, family="binomial", link="identity"), []
    monkeypatch.setattr("lackfit.checks.sources.Refitted._refit", lambda self, y, *effects: tried.append(y))
    report = lf.check(fit)
    assert len(tried) < 15
    assert report["trend"].status == "not_applicable" and report["trend"].message.endswith("Try link='logit'.")
    text = " ".join(report.with_source(["data.csv"]).text().split())
    assert "not tested. Only 0 of 10 responses" in text and "Try --link logit." in text and "link=" not in text
