"""The Python and the command that make a report again, and its advice as the command spells it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lackfit.checks import CHECKS
from lackfit.checks.finding import Finding, Results
from lackfit.model.fit import Fit
from lackfit.remedies.calls import check_flags, names_in, python_call, shell_command, with_flags


def _arguments(results: Results) -> dict[str, Any]:
    """Statistics of the user's own are functions, which no text can hold."""
    own = [name for name in results.findings if name not in CHECKS]
    return {**results.arguments, **({"statistics": None} if own else {})}


def python_lines(results: Results) -> list[str]:
    """An argument that is not a name appears as a variable named after it."""
    model = results.model
    keywords = [
        f"{name}={name if names_in(value) is None else repr(value)}" for name, value in _arguments(results).items()
    ]
    fitting = []
    if isinstance(model, Fit) and not (model.model.is_derived or model.adopted):
        fitting.append(f"model = {python_call(model.model.arguments.given())}")
    checking = f"report = lf.check({', '.join(['model', *keywords, f'seed={results.seed}'])})"
    return ["import lackfit as lf", *fitting, checking]


def command(results: Results, source: Sequence[str] | None) -> str | None:
    """None unless the data came from the command, and every argument can be said as a flag."""
    arguments = _arguments(results)
    if not (source and isinstance(results.model, Fit)) or None in map(names_in, arguments.values()):
        return None
    flags = [*check_flags(arguments), f"--seed={results.seed}"]
    return shell_command(results.model.model.arguments.given(), source, flags=flags)


def for_the_command(results: Results) -> Results:
    """Only advice is respelt, so a label that looks like an argument stays as it is."""

    def respelt(finding: Finding) -> Finding:
        message = finding.message
        for sentence in finding.advice:
            message = message.replace(sentence, with_flags(sentence))
        return replace(finding, message=message, advice=())

    untested = with_flags(results.untested)
    return replace(
        results,
        findings={name: respelt(finding) for name, finding in results.findings.items()},
        method=results.method.replace(results.untested, untested),
        untested=untested,
    )
