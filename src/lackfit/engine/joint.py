"""Algebra of the penalized fit on fixed and random effects together, which REML, leverage and influence need."""

from typing import NamedTuple

import numpy as np

from lackfit.arrays import Floats, Integers
from lackfit.engine.cholesky import column_count, factor_with, row_products, selected_inverse
from lackfit.engine.design import Design, Shard
from lackfit.engine.matrix import Matrix
from lackfit.engine.optimizer import positive_inverse
from lackfit.engine.system import solve_each
from lackfit.jit import kernel
from lackfit.threads import each, slices


class Projection(NamedTuple):
    information: Floats  # the shard's part of X′V⁻¹X
    absorbed: Floats  # H⁻¹A′Wx for each fixed column x: how far the random effects make up for it


def project(shard: Shard, loadings: Floats, weights: Floats, factor: Floats) -> Projection:
    layout = shard.layout
    crossed = sum(
        shard.mean.grouped_sums(weights * loading, columns, column_count(layout))
        for loading, columns in zip(loadings, layout.columns, strict=True)
    )
    absorbed = solve_each(layout, loadings, weights, factor, np.transpose(crossed))
    return Projection(shard.mean.gram(weights) - absorbed @ crossed, absorbed)


@np.errstate(all="ignore")  # A fit that ran off can leave nothing of the information but rounding.
def inverse_root(information: Floats) -> Floats:
    """Rows whose outer products sum to the inverse."""
    inverse = positive_inverse(information)
    scale = np.sqrt(inverse.diagonal())
    values, vectors = np.linalg.eigh(np.nan_to_num(inverse / np.outer(scale, scale)).clip(-1, 1))
    return np.ascontiguousarray((vectors * np.sqrt(np.maximum(values, 0))).T * scale)


def add_fixed_uncertainty(
    shard: Shard, loadings: Floats, absorbed: Floats, root: Floats, products: Floats, forms: Floats
) -> None:
    """Turn `row_products` into those of the joint system. `root` is `inverse_root` of the total information."""
    for part in slices(len(root), max(1, 2_000_000 // forms.size)):
        whitened = shard.mean.times_many(root[part])
        _add_columns(shard.layout.columns, loadings, whitened, root[part] @ absorbed, products, forms)


@kernel
def _add_columns(
    columns: Integers, loadings: Floats, whitened: Floats, absorbed: Floats, products: Floats, forms: Floats
) -> None:
    for k in range(whitened.shape[0]):
        for s in range(loadings.shape[0]):
            for i in range(forms.size):
                whitened[k, i] -= loadings[s, i] * absorbed[k, columns[s, i]]
        for s in range(loadings.shape[0]):
            for i in range(forms.size):
                products[s, i] -= whitened[k, i] * absorbed[k, columns[s, i]]
        for i in range(forms.size):
            forms[i] += whitened[k, i] * whitened[k, i]


def own_products(matrix: Matrix, coefficients: Floats, groups: Integers) -> Floats:
    """Each row of the matrix times its own group's row of coefficients."""
    first, products = len(matrix.dense), np.empty(matrix.height)
    for rows in slices(matrix.height, 1 + 65_536 // (1 + first)):
        products[rows] = np.einsum("ij,ji->i", coefficients[groups[rows], :first], matrix.dense[:, rows])
    for slot, cells in enumerate(matrix.cells if matrix.coded_width else ()):
        entries = (cells < matrix.coded_width) * (matrix.values[slot] if slot < len(matrix.values) else 1.0)
        products += coefficients[groups, np.minimum(first + cells, matrix.width - 1)] * entries
    return products


def fixed_information(design: Design, weights: Floats) -> Floats:
    """X′WX, for weights in the rows' own order."""
    return np.asarray(sum(each(lambda shard: shard.mean.gram(weights[shard.rows]), design.shards)))


class ShardSystem(NamedTuple):
    shard: Shard
    loadings: Floats
    factor: Floats
    absorbed: Floats


class Joint(NamedTuple):
    root: Floats
    fixed_root: Floats  # `inverse_root` of X′V⁻¹X
    shards: list[ShardSystem]


def joint_system(design: Design, x: Floats, weights: Floats) -> Joint:
    """The weighted least-squares system of fixed and random effects, with the variance components held fixed."""
    root, nothing = design.root(x), np.zeros(0)

    def prepare(shard: Shard) -> tuple[ShardSystem, Floats]:
        own = weights[shard.rows]
        if not design.blocks:
            return ShardSystem(shard, nothing, nothing, nothing), shard.mean.gram(own)
        loadings = root.T @ shard.layout.effects
        factor = factor_with(shard.layout, loadings, own)
        information, absorbed = project(shard, loadings, own, factor)
        return ShardSystem(shard, loadings, factor, absorbed), information

    systems, informations = zip(*each(prepare, design.shards), strict=True)
    return Joint(root, inverse_root(np.asarray(sum(informations))), list(systems))


def leverage(design: Design, x: Floats, weights: Floats) -> Floats:
    """The diagonal of the joint system's hat matrix."""
    joint = joint_system(design, x, weights)
    inverse = joint.fixed_root.T @ joint.fixed_root

    def forms_of(system: ShardSystem) -> Floats:
        shard, loadings, factor, absorbed = system
        if not design.blocks:
            return shard.mean.quadratic_forms(inverse)
        products, forms = row_products(shard.layout, selected_inverse(shard.layout, factor), loadings)
        add_fixed_uncertainty(shard, loadings, absorbed, joint.fixed_root, products, forms)
        return forms

    return np.clip(weights * design.gather(each(forms_of, joint.shards)), 0, 1)
