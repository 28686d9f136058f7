"""What a program promises about its data, and a pass may therefore rely on.

A comparator is an order, a combiner is associative, and indices that are called unique or sorted
are. With a NaN, `<` is no order. On an input that breaks a promise two right programs can differ,
so `wb.check` does not make up such inputs.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.check.running import BoundedInterpreter
from workbench.dialects.linalg_ext.scatter import Scatter as ExtScatter
from workbench.dialects.shared import sorting
from workbench.dialects.shared.combining import combiner_kind
from workbench.dialects.shared.reduction import Reduction
from workbench.dialects.stablehlo.gather import Gathering
from workbench.dialects.stablehlo.scatter import Scatter
from workbench.ir import Array, Block, Operation, Run


class WaryInterpreter(BoundedInterpreter):
    """Raises an error at the first op whose promise the data breaks."""

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        results = super().execute(op, operands)  # First, since it checks the shapes.
        if promise := broken_promise_of_indices(op, operands) or (
            op.regions and _broken_promise_of_region(self, op, operands)
        ):
            raise op.error(f"promises that {promise}")
        return results


def _broken_promise_of_region(run: Run, op: Operation, operands: Sequence[Array]) -> str | None:
    if op.name in ("stablehlo.sort", "iree_linalg_ext.sort", "iree_linalg_ext.topk"):
        keys = operands
        if op.name.endswith("topk"):  # What `outs` holds competes too.
            keys = [np.append(operands[0], operands[-2])]
        if (triples := _triples(keys)) and not _is_order(run, op.body, *triples):
            return "its comparator is an order"
    if isinstance(op, Reduction) and not combiner_kind(op.body):
        count = len(op.inputs)
        elements = [
            np.append(x, operands[i - count]).astype(run.dtype(op.accumulator_types[i]))
            for i, x in enumerate(operands[-2 * count : -count])
        ]
        if (triples := _triples(elements)) and not _is_associative(run, op.body, *triples):
            return "its combiner is associative"
    return None


def broken_promise_of_indices(op: Operation, operands: Sequence[Array]) -> str | None:
    is_unique, is_sorted = map(op.attributes.get, ("unique_indices", "indices_are_sorted"))
    if not (is_unique or is_sorted) or not isinstance(op, Gathering | Scatter | ExtScatter):
        return None
    for rows in _lists_of_indices(op, operands):
        distinct, ranks = np.unique(rows, axis=0, return_inverse=True)
        if is_unique and len(distinct) < len(rows):
            return "its indices are unique"
        if is_sorted and (np.diff(ranks.ravel()) < 0).any():
            return "its indices are sorted"
    return None


def _lists_of_indices(op: Gathering | Scatter | ExtScatter, operands: Sequence[Array]) -> Array:
    """For each batch, a matrix with one index to a row, its parts in the order of the axes."""
    batch_axes: Sequence[int]
    if isinstance(op, ExtScatter):
        indices = operands[1][operands[2]] if len(op.inputs) == 3 else operands[1]  # The mask.
        vector_axis, batch_axes, axes = indices.ndim - 1, (), op.indexed_axes
    elif isinstance(op, Scatter):
        indices, vector_axis = operands[len(op.inputs)], op.dims.index_vector_dim
        batch_axes, axes = (
            op.dims.scatter_indices_batching_dims,
            op.dims.scatter_dims_to_operand_dims,
        )
    else:
        dims, indices = op.dimension_numbers, operands[1]
        vector_axis, batch_axes = dims.index_vector_dim, dims.start_indices_batching_dims
        axes = dims.start_index_map
    if indices.size == 0:
        return indices.reshape(0)
    indices = indices[..., None] if vector_axis == indices.ndim else indices
    moved = np.moveaxis(indices, [*batch_axes, vector_axis], [*range(len(batch_axes)), -1])
    batches = math.prod(moved.shape[: len(batch_axes)])
    return moved.reshape(batches, -1, len(axes))[..., np.argsort(axes)].astype(np.int64)


def _triples(arrays: Sequence[Array]) -> list[list[Array]]:
    """Every way to pick three out of a few elements, if there is a NaN or an infinity to pick."""
    flat = [x.reshape(-1) for x in arrays]
    odd = [np.flatnonzero(test(x))[:2] for x in flat for test in (np.isnan, np.isinf)]
    if not any(map(len, odd)):
        return []
    usual = [np.flatnonzero(np.isfinite(x)) for x in flat]
    ends = [
        at[[x[at].argmin(), x[at].argmax()]] for x, at in zip(flat, usual, strict=True) if len(at)
    ]
    picks = np.unique(np.concatenate([*odd, *ends]))
    return [[x[at.ravel()] for x in flat] for at in np.meshgrid(picks, picks, picks)]


def _is_order(run: Run, comparator: Block, a: list[Array], b: list[Array], c: list[Array]) -> bool:
    """If a comes before c, then b comes after a or before c."""

    def before(xs: list[Array], ys: list[Array]) -> Array:
        return sorting.compare(run, comparator, xs, ys) & ~sorting.compare(run, comparator, ys, xs)

    return bool((~before(a, c) | before(a, b) | before(b, c)).all())


def _is_associative(run: Run, body: Block, a: list[Array], b: list[Array], c: list[Array]) -> bool:
    left = run.each(body, [*run.each(body, [*a, *b]), *c])
    right = run.each(body, [*a, *run.each(body, [*b, *c])])
    return all(
        np.allclose(x.astype(complex), y.astype(complex), rtol=0.05, equal_nan=True)
        for x, y in zip(left, right, strict=True)
    )
