"""The terminal view, as lines of styled pieces. No piece is ever read as markup."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from lackfit.checks.finding import Results
from lackfit.report import wording
from lackfit.text import printable

if TYPE_CHECKING:
    from lackfit.remedies.suggestions import Suggestion

Line = list[tuple[str, str]]  # of text and its style, in rich's words

_STYLES = {"problem": "bold red", "caution": "bold yellow", "negligible": "cyan", "ok": "blue", "not_applicable": "dim"}
_NARROWEST = 36
_UNBROKEN = re.compile(rf"{wording.FLAG.pattern}|\(p [=≤] ")


def lines(
    results: Results, suggestions: Sequence["Suggestion"] | None, width: int, as_commands: bool
) -> Iterator[Line]:
    def wrapped(text: str, style: str = "", lead: str = "", lead_style: str = "") -> Iterator[Line]:
        room = max(width - len(lead), _NARROWEST)
        glued = _UNBROKEN.sub(lambda match: match.group().replace(" ", "\0"), printable(text))
        for place, part in enumerate(textwrap.wrap(glued, room, break_on_hyphens=False)):
            yield [(" " * len(lead) if place else lead, lead_style), (part.replace("\0", " "), style)]

    verdict, findings = wording.verdict(results), wording.worst_first(results)
    yield from wrapped(wording.model_name(results.model), "bold")
    yield from wrapped(wording.model_facts(results.model))
    yield []
    yield from wrapped(verdict.headline, _STYLES[verdict.status])
    yield from wrapped(verdict.advice)
    names = min(20, max((len(printable(finding.check)) for finding in findings), default=0))
    for finding, before in zip(findings, [None, *findings], strict=False):
        if before is None or before.status != finding.status:
            yield []
            yield [(wording.STATUS_NAMES[finding.status], _STYLES[finding.status])]
        style = "dim" if finding.status == "not_applicable" else ""
        yield from wrapped(finding.message, style, f"  {printable(finding.check):<{names}}  ", style or "bold")
    if suggestions:
        yield []
        yield [("What to try, best first", "bold")]
        for rank, suggestion in enumerate(suggestions, 1):
            text = f"{suggestion.description} ({wording.aic_change(suggestion)}; for {suggestion.fault})"
            yield from wrapped(text, lead=f"  {rank}. ")
            # On one line, so that it can be pasted.
            yield [("     ", ""), (printable((as_commands and suggestion.command) or suggestion.call), "cyan")]
        yield from wrapped(wording.on_suggestions(suggestions), lead="  ")
    elif verdict.status == "problem" and (remark := wording.without_suggestions(results, suggestions, as_commands)):
        yield []
        yield from wrapped(remark)
    yield []
    yield from wrapped(f"{results.method} Seed {results.seed}.", "dim")
