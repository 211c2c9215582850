"""Edits to a formula's terms that keep the user's own spelling of the rest."""

from lackfit.formula import Formula, quote
from lackfit.formula.syntax import Node


def variable_text(formula: Formula, column: str) -> str:
    """The column as the formula has it, such as `factor(period)` or `log(dose)`, fit to be a term."""
    for node in formula.expansion.variables():
        if set(node.names()) == {column} and node.kind in ("name", "call") and not node.is_call("bs", "ns", "poly"):
            return node.text
    return quote(column)


def replacing(formula: Formula, column: str, term: str) -> str:
    """The formula with a term in place of the terms that are a function of this column alone, or added if none is."""
    right = formula.right
    summands = list(zip(right.value, right.parts, strict=True)) if right.kind == "sum" else [("+", right)]
    pieces, new = [], f"+ {term}"
    for sign, node in summands:
        is_replaced = sign == "+" and _is_function_of(node, column)
        pieces.append(new if is_replaced else f"{sign} {node.text}")
        new = "" if is_replaced else new
    return formula.with_right(" ".join(filter(None, [*pieces, new])).removeprefix("+ "))


def uncorrelated(formula: Formula) -> str:
    """The formula with || in each random term that has slopes."""
    right = formula.right.text
    for bar in formula.expansion.bars:
        if bar.effects.terms:
            right = right.replace(bar.source.text, " || ".join(part.text for part in bar.source.parts))
    return formula.with_right(right)


def _is_function_of(node: Node, column: str) -> bool:
    return node.kind in ("name", "call") and not node.is_call("offset") and set(node.names()) == {column}
