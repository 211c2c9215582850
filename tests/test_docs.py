"""The manual's examples run, and print what the manual says. In a `text` block, a line of `...` stands for any text."""

import inspect
import re
import shlex
from pathlib import Path

import pytest

import lackfit as lf
from lackfit.checks import CHECKS
from lackfit.cli import main
from lackfit.families import FAMILIES

ROOT = Path(__file__).parent.parent


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_commands(script):
    for line in script.splitlines():
        if line.startswith("lackfit "):
            assert main(shlex.split(line, comments=True)[1:]) == 0, line


def assert_printed(shown, output):
    rest = " ".join(output.split())
    for piece in re.split(r"^ *\.\.\.$", shown, flags=re.M):
        words = " ".join(piece.split())
        assert words in rest
        rest = rest[rest.index(words) + len(words) :]


PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if any(language == "python" or (language == "sh" and "lackfit " in code) for language, code in blocks(page))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, output = {"__name__": "__main__"}, None
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            run_commands(code)
        elif language == "text" and output:
            assert_printed(code, output)
            continue
        output = capsys.readouterr().out
    if page.name == "gallery.md":
        assert {report[check].status for check, report in names["reports"].items()} == {"problem"}


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("fitting.md", [f"lf.{name}" for name in lf.__all__]),
        ("fitting.md", [name for name in dir(lf.Fit) if not name.startswith("_")]),
        ("fitting.md", list(inspect.signature(lf.fit).parameters)),
        ("fitting.md", list(FAMILIES)),
        ("checks.md", list(CHECKS)),
    ],
)
def test_the_reference_is_complete(page, names):
    text = (ROOT / "docs" / page).read_text("utf-8")
    assert [name for name in names if not re.search(rf"`{name}[`(]", text)] == []
