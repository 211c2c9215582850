"""The rows that a model uses, and the checked values of its variables on them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from lackfit.arrays import Booleans, Floats, Integers
from lackfit.errors import LackfitError, listed
from lackfit.formula.factors import refuse_misread_numbers
from lackfit.formula.scope import Scope
from lackfit.formula.syntax import Node
from lackfit.frames import Factor, level_label, row_name


class UsedRows:
    """The rows that have a value in each of the named columns and that each mask in `keep` allows."""

    def __init__(self, scope: Scope, names: Iterable[str], keep: Mapping[str, Booleans]) -> None:
        self.scope = scope
        gaps: dict[str, Booleans] = {}
        unchecked: dict[str, Floats] = {}
        for name in names:
            values = scope.column(name)
            if isinstance(values, Factor):
                if values.codes.min(initial=0) < 0:
                    gaps[name] = values.codes < 0
            elif not np.isfinite(values).all():
                gaps[name], unchecked[name] = np.isnan(values), values
        for name, mask in keep.items():
            if np.shape(mask) != (len(scope.frame),):
                raise LackfitError(f"{name} has {np.size(mask):,} values, and the data has {len(scope.frame):,} rows.")
            gaps[name] = np.logical_not(mask) | gaps.get(name, False)
        self.missing = {name: count for name, gap in gaps.items() if (count := int(np.count_nonzero(gap)))}
        self.positions: Integers = (
            np.flatnonzero(~np.logical_or.reduce(list(gaps.values()))) if self.missing else np.arange(len(scope.frame))
        )
        # A slice takes every row without a copy.
        self._selection = self.positions if self.missing else slice(None)
        self._taken: dict[int, tuple[object, Floats | Factor]] = {}
        if scope.is_training and not len(self.positions):
            counts = sorted(self.missing.items(), key=lambda item: -item[1])
            causes = listed(f"{name} is missing in {count:,}" for name, count in counts)
            raise LackfitError(
                f"No rows are left of the {len(scope.frame):,}: {causes}. Fill the gaps or leave out a column."
                if causes
                else "The data has no rows."
            )
        for name, values in unchecked.items():
            for row in np.flatnonzero(np.isinf(values[self._selection]))[:1]:
                raise LackfitError(f"Column {name} is infinite in {self.name(row)}. Correct it or mark it as missing.")

    def name(self, row: int) -> str:
        return row_name(self.scope.frame.index, self.positions[row])

    def take(self, values: Floats | Factor) -> Floats | Factor:
        """The values on these rows. A factor loses its unused levels, but booleans keep both."""
        if id(values) not in self._taken:
            if not isinstance(values, Factor):
                taken: Floats | Factor = values[..., self._selection]
            elif values.is_boolean:
                taken = Factor(values.codes[self._selection], values.levels)
            else:
                taken = values.take(self._selection)
            self._taken[id(values)] = values, taken  # holding the original keeps its id from being reused
        return self._taken[id(values)][1]

    def take_factor(self, factor: Factor) -> Factor:
        """The factor on these rows, with only the levels that they use."""
        taken = self.take(factor)
        assert isinstance(taken, Factor)
        return taken.take(slice(None)) if taken.is_boolean else taken

    def variable(self, node: Node) -> Floats | Factor:
        """The response or a predictor, which must have a proper value on every row."""
        values = self.scope.variable(node)
        if isinstance(values, Factor) and self.scope.is_training:
            refuse_misread_numbers(values, node.text, self.scope.frame.index)
        taken = self.take(values)
        if node.kind != "name":
            self.check(taken, node.text, [node])
        return taken

    def numbers(self, node: Node) -> Floats:
        """A column of finite numbers; a constant is repeated."""
        values = self.scope.numbers(node)
        taken = values[self._selection] if values.ndim else np.full(len(self.positions), values)
        self.check(taken, node.text, [node])
        return taken

    def check(self, values: Floats | Factor, label: str, sources: Sequence[Node]) -> None:
        """Refuse values that a transform has left undefined or infinite."""
        proper = values.codes >= 0 if isinstance(values, Factor) else np.isfinite(values)
        if proper.all():
            return
        row = int(np.atleast_2d(proper).all(axis=0).argmin())
        inputs = listed(f"{name} is {self._shown(name, row)}" for name in self.scope.names(sources))
        infinite = not isinstance(values, Factor) and np.isinf(values[..., row]).any()
        is_cut = any(part.is_call("cut") for node in sources for part in node.walk())
        remedy = "Give breaks that take it in, if need be with include.lowest = TRUE" if is_cut else "Change the term"
        raise LackfitError(
            f"{label} is {'infinite' if infinite else 'undefined'} in {self.name(row)}"
            f"{', where ' + inputs if inputs else ''}. {remedy}, or correct or remove the row."
        )

    def _shown(self, name: str, row: int) -> str:
        values, at = self.scope.column(name), self.positions[row]
        return repr(values.labels[values.codes[at]]) if isinstance(values, Factor) else level_label(float(values[at]))
