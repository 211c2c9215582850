"""The left side of a formula."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lackfit.arrays import Floats
from lackfit.errors import LackfitError
from lackfit.formula.rows import UsedRows
from lackfit.formula.syntax import Node
from lackfit.frames import Factor


@dataclass(frozen=True)
class ResponseValues:
    """`cbind(values, second)`; or a ratio `values` with the denominator `second`; or `values` alone."""

    label: str
    variables: tuple[str, ...]
    form: Literal["single", "cbind", "ratio"]
    values: Floats | Factor
    second: Floats | None


def read_response(node: Node, rows: UsedRows) -> ResponseValues:
    names = rows.scope.names([node])
    if not names:
        raise LackfitError(f"The response {node.text} names no column of the data.")
    if node.is_call("cbind"):
        if len(node.parts) != 2:
            raise LackfitError(f"{node.text} must have two columns: cbind(successes, failures).")
        return ResponseValues(node.label, names, "cbind", rows.numbers(node.parts[0]), rows.numbers(node.parts[1]))
    if node.is_infix("/"):
        above, below = map(rows.numbers, node.parts)
        ratio = np.where((above == 0) & (below == 0), 0.0, above / below)  # no successes in no trials
        rows.check(ratio, node.text, [node])
        return ResponseValues(node.label, names, "ratio", ratio, below)
    values = rows.variable(node)
    return ResponseValues(
        node.label, names, "single", values if isinstance(values, Factor) else rows.numbers(node), None
    )
