"""The report as one page that holds its own plots."""

import base64
import io
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import matplotlib

from lackfit import __version__
from lackfit.checks.finding import Results
from lackfit.errors import LackfitError
from lackfit.model.fit import Fit
from lackfit.plots.canvas import new_panels
from lackfit.plots.findings import Panel, Panels
from lackfit.report import reproduction
from lackfit.report.extremes import extreme_tables
from lackfit.report.rendering import render

if TYPE_CHECKING:
    from lackfit.remedies.suggestions import Suggestion

# Text stays text, which is smaller and lets the browser find a font for any script. The salt fixes the SVG's ids.
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "lackfit", "svg.image_inline": True, "savefig.bbox": "standard"}


class Picture(NamedTuple):
    address: str | None  # None if it could not be drawn
    title: str
    reading: str


def page(results: Results, suggestions: Sequence["Suggestion"] | None, source: Sequence[str] | None) -> str:
    model, panels = results.model, Panels(results)
    return render(
        "page.html",
        results,
        suggestions,
        pictures={name: _picture(panel) for name, found in results.findings.items() if (panel := panels.of(found))},
        summary=model.summary().blocks if isinstance(model, Fit) else (),
        extremes=[table for table in extreme_tables(results) if table.rows],
        python=reproduction.python_lines(results),
        command=reproduction.command(results, source),
        from_command=bool(source),
        version=__version__,
    )


def _picture(panel: Panel) -> Picture:
    figure, (ax,) = new_panels(1)
    try:
        panel.draw(ax)
    except LackfitError as refusal:
        return Picture(None, "", f"No plot. {refusal}")
    stream = io.BytesIO()
    with matplotlib.rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(stream, format="svg", dpi=170, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    address = f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
    return Picture(address, ax.get_title("left").replace(r"\$", "$"), panel.reading)
