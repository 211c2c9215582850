"""What the user asked of a file, and the notes gathered while reading it."""

from dataclasses import dataclass, field, replace

from lackfit.errors import LackfitError, unknown

DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class Request:
    needed: tuple[str, ...]
    all_columns: bool
    labels: frozenset[str]
    identifiers: frozenset[str]
    decimal: str | None
    dates: str | None
    na: frozenset[str]
    keep: frozenset[str]
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise LackfitError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, *DATE_ORDERS):
            raise unknown("order for --dates", self.dates, DATE_ORDERS)
        if both := self.na & self.keep:
            raise LackfitError(f"{min(both)!r} is given to both --na and --keep. Choose one.")

    def keeps(self, column: str, value: str) -> bool:
        """Whether the user has said that this value, or its whole column, means what it says."""
        return value in self.keep or column in self.keep

    def note_once(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def quietly(self) -> "Request":
        """The same request, for a trial whose notes nobody should see."""
        return replace(self, notes=[])
