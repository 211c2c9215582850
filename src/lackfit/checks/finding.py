"""What a check found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from lackfit.arrays import Floats
from lackfit.frames import Factor
from lackfit.model.fitted import Fitted

Status: TypeAlias = Literal["ok", "negligible", "caution", "problem", "not_applicable"]
SEVERITY: tuple[Status, ...] = ("problem", "caution", "negligible", "ok", "not_applicable")


@dataclass(frozen=True)
class Finding:
    """`message` is whole sentences: the size of the fault, the p-value, what is concerned, and the usual remedy."""

    check: str
    status: Status
    message: str
    p_value: float | None = None  # the check's own
    adjusted_p_value: float | None = None  # allowing for all the checks
    effect: float | None = None
    predictor: str | None = None  # the data column concerned; None with a trend or spread means the linear predictor
    group: str | None = None  # the grouping factor concerned
    terms: tuple[str, ...] = ()
    rows: tuple[Any, ...] = ()  # the input's index labels, worst first
    clusters: tuple[Any, ...] = ()
    # The sentences of `message` that may name an argument. No level or row label is in them.
    advice: tuple[str, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return f"{self.check}: {self.status}. {self.message}"


@dataclass(frozen=True, eq=False)
class Results:
    """All the findings on one model, and how they were reached."""

    model: Fitted
    findings: Mapping[str, Finding]
    seed: int
    replicates: int
    failed: int  # replicates whose refit failed; they are not among `replicates`
    refitted: bool
    method: str  # sentences on how the p-values were found, and what limits them
    arguments: Mapping[str, Any]  # checks, cluster, time and coords, where given
    # On the rows that the model uses:
    cluster: Factor | None = None
    time: Floats | None = None
    coords: Floats | None = None  # rows × dimensions
    untested: str = ""  # why no test of fit could be run, if none could
