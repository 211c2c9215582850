"""The templates, which escape every value that they are given."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2

from lackfit.checks.finding import Results
from lackfit.report import wording
from lackfit.text import printable

if TYPE_CHECKING:
    from lackfit.remedies.suggestions import Suggestion


def _as_text(value: Any) -> Any:
    """What a macro has rendered passes as it is."""
    return value if hasattr(value, "__html__") else printable(value)


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("lackfit.report")
    return jinja2.Environment(
        loader=loader,
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, results: Results, suggestions: Sequence["Suggestion"] | None, **more: Any) -> str:
    shared = {"verdict": wording.verdict(results), "findings": wording.worst_first(results), "wording": wording}
    return _environment().get_template(template).render(results=results, suggestions=suggestions, **shared, **more)


def notebook_view(results: Results, suggestions: Sequence["Suggestion"] | None) -> str:
    return render("notebook.html", results, suggestions)
