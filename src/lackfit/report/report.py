"""A mapping from each check to its finding, with the ways to show it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lackfit.checks.finding import Finding, Results
from lackfit.errors import require_one_of
from lackfit.files import check_destination, replacing
from lackfit.report import plain, terminal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lackfit.remedies.suggestions import Suggestion


@dataclass(frozen=True, eq=False, repr=False)
class Report(Mapping[str, Finding]):
    """What the checks found, by their names. It never changes, and can be pickled.

    Wherever a view takes `suggestions`, True fits and shows the remedies, and False leaves them out.
    """

    results: Results
    source: tuple[str, ...] | None = None  # the command's DATA and its file flags

    def __getitem__(self, check: str) -> Finding:
        return self.results.findings[check]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results.findings)

    def __len__(self) -> int:
        return len(self.results.findings)

    @property
    def ok(self) -> bool:
        """Whether no finding is a problem."""
        return all(finding.status != "problem" for finding in self.values())

    @cached_property
    def suggestions(self) -> tuple["Suggestion", ...]:
        """Models to try, best first. They are fitted when first asked for."""
        from lackfit.remedies import suggest

        return suggest(self.results, source=self.source)

    def with_source(self, words: Sequence[str]) -> "Report":
        """The same report, whose advice names flags, and whose commands read the data from these words."""
        from lackfit.report.reproduction import for_the_command

        return Report(for_the_command(self.results), tuple(words))

    def _shown(self, wanted: bool | None) -> tuple["Suggestion", ...] | None:
        """Unless told, the suggestions are shown if they are at hand."""
        return self.suggestions if wanted or (wanted is None and "suggestions" in vars(self)) else None

    def text(self, suggestions: bool | None = None, width: int = 100) -> str:
        """The terminal view, without colour."""
        lines = terminal.lines(self.results, self._shown(suggestions), width, bool(self.source))
        return "\n".join("".join(text for text, _ in line) for line in lines)

    def __repr__(self) -> str:
        return self.text()

    def __rich_console__(self, console: Any, options: Any) -> Iterator[Any]:
        from rich.text import Text

        for line in terminal.lines(self.results, self._shown(None), min(options.max_width, 100), bool(self.source)):
            yield Text.assemble(*line)

    def _repr_html_(self) -> str:
        from lackfit.report.rendering import notebook_view

        return notebook_view(self.results, self._shown(None))

    def to_dict(self, suggestions: bool | None = None) -> dict[str, Any]:
        """Plain values that are strict JSON: a number that is not finite becomes None."""
        return plain.as_dict(self.results, self.ok, self._shown(suggestions))

    def to_html(self, path: str | Path | None = None, *, suggestions: bool | None = None) -> str | None:
        """Write one self-contained page, or return its text. It suggests remedies where there is a problem."""
        from lackfit.report.page import page

        check_destination(path, self.source[0] if self.source else None, table=False)
        wanted = True if suggestions is None and not self.ok else suggestions
        text = page(self.results, self._shown(wanted), self.source)
        if path is None:
            return text
        with replacing(path) as temporary:
            temporary.write_text(text, "utf-8", "backslashreplace")
        return None

    def plot(self, check: str | None = None, ax: Any = None) -> "Figure":
        """One figure with the panels that suit the model and its faults; or the plot of one check, in `ax` if given."""
        from lackfit.plots.findings import Panels, plot_finding

        if check is None and ax is None:
            return Panels(self.results).overview()
        require_one_of("check", check, self)
        return plot_finding(self.results, self[str(check)], ax)
