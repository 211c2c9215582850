import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import lackfit as lf

QUINE = ("check", "quine", "Days ~ Eth + Age", "--checks", "dispersion,zeros", "--family")


def test_only_strict_turns_a_problem_into_a_status(run):
    status, out, _ = run(*QUINE, "poisson", "--no-suggestions")
    assert status == 0
    assert "times what this poisson model allows" in " ".join(out.split())
    assert "lackfit check" not in out
    assert run(*QUINE, "poisson", "--no-suggestions", "--strict").status == 1
    assert run(*QUINE, "nbinom2", "--strict").status == 0


def test_a_suggested_command_runs_on_the_same_file(run):
    lf.datasets.load("quine").to_csv("my days.csv", sep=";", index=False)
    out = run("check", "my days.csv", *QUINE[2:], "poisson", "--sep", ";", "--na=-9").out
    words = shlex.split(next(line for line in out.splitlines() if line.lstrip().startswith("lackfit check")))
    assert {"my days.csv", "--sep=;", "--na=-9"} <= set(words)
    status, out, _ = run("fit", *words[2:], "--json")
    assert status == 0
    assert json.loads(out)["aic"] < 1200


@pytest.mark.parametrize("executor", ["threads", "processes"])
def test_flags_reach_the_checks(run, executor):
    rng = np.random.default_rng(0)
    data = lf.datasets.load("sleepstudy").assign(east=rng.random(180).round(3), north=rng.random(180).round(3))
    data.to_csv("sleep.csv", index=False)
    names = ["clustering", "temporal", "spatial"]
    flags = f"--family gaussian --cluster Subject --time Days --coords east north --seed 4 --executor {executor}"
    out = run(
        "check", "sleep.csv", "Reaction ~ 1", *flags.split(), "--checks", *names, "--json", "--no-suggestions"
    ).out
    fit = lf.fit("Reaction ~ 1", data, family="gaussian")
    report = lf.check(fit, checks=names, cluster="Subject", time="Days", coords=["east", "north"], seed=4)
    findings = json.loads(out, parse_constant=pytest.fail)["findings"]
    for name in names:
        assert (findings[name]["p_value"], findings[name]["effect"]) == pytest.approx(
            (report[name].p_value, report[name].effect)
        )


def test_the_page_is_written_beside_the_json(run):
    status, out, err = run(*QUINE, "nbinom2", "--html", "report.html", "--json")
    assert (status, json.loads(out)["ok"]) == (0, True)
    assert "Days ~ Eth + Age" in Path("report.html").read_text("utf-8")
    assert "Wrote the report to report.html." in err
