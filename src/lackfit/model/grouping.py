"""The same binomial or Poisson model with one row for each pattern of predictors."""

from dataclasses import replace

import numpy as np

from lackfit.arrays import Floats
from lackfit.errors import LackfitError
from lackfit.formula import parse, quote
from lackfit.frames import patterns
from lackfit.model.response import Response
from lackfit.model.specification import Model


def group_rows(model: Model) -> Model:
    family, sample, response = model.family, model.sample, model.sample.response
    if family.name not in ("binomial", "poisson") or model.likelihood.inflated:
        raise LackfitError(
            "Only plain binomial and Poisson rows add up to the same model. For this one, use plot('binned') "
            "or by_cluster."
        )
    if not family.has_trials and model.likelihood.link.name != "log":
        raise LackfitError("Poisson rows add up to the same model only under the log link. Use plot('binned').")
    if np.any(response.weight % 1):
        raise LackfitError("Rows with fractional weights do not add up to counts. Use plot('binned').")
    if not response.active.all():
        return group_rows(model.take(response.active))
    offset = np.zeros(response.y.size) if model.mean.offset is None else model.mean.offset
    slopes = [values for term in model.mean.random for values in term.values]
    keys = [*sample.groups.values(), *sample.predictors.values(), *slopes, *([offset] if family.has_trials else [])]
    codes = patterns(keys, response.y.size)
    examples = np.empty(codes.max() + 1, int)
    examples[codes[::-1]] = np.arange(codes.size)[::-1]

    def totals(values: Floats | float) -> Floats:
        return np.bincount(codes, response.weight * values)

    formula = parse(model.arguments.formula)
    right = formula.right.names()
    kept = [name for name in sample.columns if name in right]
    frame = sample.frame[kept].iloc[sample.rows[examples]].reset_index(drop=True)

    def add_column(name: str, values: Floats) -> str:
        while name in frame.columns:
            name += "_"
        frame[name] = values
        return name

    y, ones = totals(response.y), np.ones(examples.size)
    label = add_column(model.response_columns[0], y)
    grouped = model.take(examples)
    if family.has_trials:
        trials = add_column("trials", size := totals(response.size))
        left, new_offset = f"cbind({quote(label)}, {trials} - {quote(label)})", offset[examples]
    else:
        add_column("rows", totals(1.0))
        left, size = quote(label), ones
        new_offset = offset[examples] + np.log(totals(np.exp(offset - offset[examples][codes])))
    # What the formula's own offset() terms do not give goes into an array, as if passed as `offset=`.
    in_formula = model.recipe.apply(frame).mean.offset
    rest = new_offset - (0 if in_formula is None else in_formula)
    arguments = replace(
        model.arguments, formula=f"{left} ~ {formula.right.text}", weights=None, offset=rest if rest.any() else None
    )
    new_sample = replace(
        grouped.sample,
        frame=frame,
        rows=np.arange(examples.size),
        response=Response(label, np.array([y, size, ones]), response.levels),
        columns=tuple(frame.columns),
        missing={},
    )
    mean = replace(grouped.mean, offset=new_offset)
    return replace(
        grouped, arguments=arguments, sample=new_sample, mean=mean, response_columns=(label,), is_derived=True
    )
