"""Expand the right side of a formula into terms, by the rules and in the order of R."""

from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import TypeAlias

from lackfit.errors import LackfitError
from lackfit.formula.syntax import COMPARISONS, Node

MAX_TERMS = 2_000

Product: TypeAlias = tuple[Node, ...]  # a term, as the variables that it multiplies
_Terms: TypeAlias = dict[int, None]  # an ordered set of terms, each with one bit for each of its variables


@dataclass(frozen=True)
class Expansion:
    intercept: bool
    terms: tuple[Product, ...]
    offsets: tuple[Node, ...]
    bars: tuple["Bar", ...]

    def variables(self) -> list[Node]:
        """The distinct variables of the terms."""
        return list({node.text: node for term in self.terms for node in term}.values())

    def term_texts(self) -> list[str]:
        """What adds up to these fixed terms, without the offsets."""
        texts = [_product_text(term) for term in self.terms]
        return (texts or ["1"]) if self.intercept else ["0", *texts]


@dataclass(frozen=True)
class Bar:
    """A random term with one grouping factor. `(1 | a/b)` is the source of two."""

    source: Node
    effects: Expansion
    group: Product

    def text(self, added: str = "") -> str:
        return f"({self.source.parts[0].text}{added} {self.source.value} {_product_text(self.group)})"


def _product_text(product: Product) -> str:
    return ":".join(f"({node.text})" if node.kind in ("infix", "prefix") else node.text for node in product)


def product_label(product: Product) -> str:
    return ":".join(node.label for node in product)


def expand(node: Node, *, top: bool = True) -> Expansion:
    """`top` is false inside a random term, where offsets and further random terms have no place."""
    expander = _Expander()
    terms = sorted(expander.terms(node, adding=True, top=top), key=int.bit_count)
    seen = set()
    for bar in expander.bars:
        effects = frozenset(frozenset(part.text for part in term) for term in bar.effects.terms)
        key = (frozenset(part.text for part in bar.group), bar.effects.intercept, effects)
        if key in seen:
            raise LackfitError(f"The random term {bar.text()} is in the formula twice. Remove one.")
        seen.add(key)
    products = tuple(map(expander.product, terms))
    return Expansion(expander.intercept, products, tuple(expander.offsets.values()), tuple(expander.bars))


class _Expander:
    def __init__(self) -> None:
        self.intercept = True
        self.variables: list[Node] = []
        self.bits: dict[str, int] = {}
        self.offsets: dict[str, Node] = {}
        self.bars: list[Bar] = []

    def product(self, term: int) -> Product:
        nodes = []
        while term:
            nodes.append(self.variables[term.bit_length() - 1])
            term ^= 1 << (term.bit_length() - 1)
        return tuple(reversed(nodes))

    def terms(self, node: Node, *, adding: bool, top: bool) -> _Terms:
        """`adding` is false under a minus sign, and `top` is false under any operator but plus."""
        if node.kind in ("sum", "prefix") and node.value != "!":
            return self.sum(node, adding, top)
        if node.kind == "constant":
            if isinstance(node.value, bool) or node.value not in (0, 1):
                raise LackfitError(
                    f"{node.text} is not a term. Put arithmetic inside I(), and an unusual column name in `backticks`."
                )
            self.intercept = adding == (node.value == 1)
            return {}
        inner = node.unbracketed()
        if inner.is_infix("|", "||", "&", *COMPARISONS) and inner is node:
            raise LackfitError(f"{node.text} needs brackets around the term, as in x + (1 | g) or x + I(z > 0).")
        if inner.is_infix("|", "||") or inner.is_call("offset"):
            self.special(inner, top)
            return {}
        if inner.kind in ("name", "dot", "call") or inner.value == "!" or inner.is_infix("&", *COMPARISONS):
            if inner.text not in self.bits:
                self.bits[inner.text] = 1 << len(self.variables)
                self.variables.append(inner)
            return {self.bits[inner.text]: None}
        if inner is not node:
            return self.terms(inner, adding=adding, top=top)
        return self.power(node, adding) if node.value == "^" else self.combine(node, adding)

    def sum(self, node: Node, adding: bool, top: bool) -> _Terms:
        terms: _Terms = {}
        for sign, part in zip(node.value, node.parts, strict=True):
            if sign == "+":
                terms |= self.terms(part, adding=adding, top=top)
                _check_size(terms, node)
            else:
                for term in self.terms(part, adding=not adding, top=False):
                    terms.pop(term, None)
        return terms

    def operand(self, part: Node, whole: Node, adding: bool) -> _Terms:
        terms = self.terms(part, adding=adding, top=False)
        if not terms:
            raise LackfitError(f"{part.text} has no variable to combine in {whole.text}. Put arithmetic inside I().")
        return terms

    def combine(self, node: Node, adding: bool) -> _Terms:
        if not node.is_infix(":", "*", "/", "%in%"):
            raise LackfitError(f"{node.text} is arithmetic. Write I({node.text}).")
        left, right = (self.operand(part, node, adding) for part in node.parts)
        if node.value == ":":
            return _interact(left, right, node)
        if node.value == "%in%":
            return _interact(left, {reduce(or_, right): None}, node)
        if node.value == "/":
            return _check_size(left | _interact({reduce(or_, left): None}, right, node), node)
        return _check_size(left | right | _interact(left, right, node), node)

    def power(self, node: Node, adding: bool) -> _Terms:
        base, order = self.operand(node.parts[0], node, adding), node.parts[1].unbracketed().value
        is_dot = any(part.kind == "dot" for part in node.walk())
        if not (isinstance(order, float) and order.is_integer() and order >= 1) or (len(base) == 1 and not is_dot):
            raise LackfitError(f"For a power write I({node.text}). Outside I(), ^ crosses terms, as in (a + b + c)^2.")
        terms = base
        for _ in range(min(int(order), len(base)) - 1):
            terms, before = _interact(base, terms, node), terms
            if list(terms) == list(before):
                break
        return terms

    def special(self, node: Node, top: bool) -> None:
        if not top:
            raise LackfitError(f"{node.text} can only be added to the formula with +, as a term of its own.")
        if node.kind == "call":
            self.offsets[node.text] = node
            return
        effects, groups = expand(node.parts[0], top=False), _Expander()
        if not effects.intercept and not effects.terms:
            raise LackfitError(f"The random term ({node.text}) has no effects. A random intercept is (1 | group).")
        terms = groups.operand(node.parts[1], node, adding=True)
        self.bars += [Bar(node, effects, groups.product(term)) for term in terms]
        _check_size(dict.fromkeys(range(len(self.bars))), node)


def _interact(left: _Terms, right: _Terms, node: Node) -> _Terms:
    terms: _Terms = {}
    for first in left:
        terms |= {first | second: None for second in right}
        _check_size(terms, node)
    return terms


def _check_size(terms: _Terms, node: Node) -> _Terms:
    if len(terms) > MAX_TERMS:
        shown = node.text if len(node.text) <= 80 else node.text[:77] + "..."
        raise LackfitError(f"{shown} expands to more than {MAX_TERMS:,} terms. Use fewer variables or interactions.")
    return terms
