"""The custom calls `@TopK` and `@ApproxTopK`, which XLA's dumps and `jax.lax.approx_max_k` hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.dialects.func import Function, resolve_function
from workbench.dialects.shared.sorting import sorted_along
from workbench.dialects.stablehlo.shapes import counted_axis
from workbench.ir import Operation, Run, Symbol, Value
from workbench.ir.fields import INT
from workbench.ir.types import I1, FunctionType, TensorType, Type, type_list, without_tuples


class TopKCall(NamedTuple):
    """Sort some tensors together, and keep the first k. Workbench never approximates."""

    columns: list[Value | None]  # What is sorted. None stands for the positions along the axis.
    types: Sequence[Type]  # What is left of each.
    axis: int
    comparator: Function

    @property
    def k(self) -> int:
        return self.types[0].shape[self.axis]

    @staticmethod
    def of(op: Operation) -> TopKCall | None:
        """What a custom call asks for, or None if it has another target."""
        target = op.attributes["call_target_name"]
        if target not in ("TopK", "ApproxTopK"):
            return None
        types, called = without_tuples(op.result_types), op.attributes.get("called_computations")
        if not (isinstance(called, list | tuple) and list(map(type, called)) == [Symbol]):
            raise op.error(f"needs one comparator in `called_computations` for @{target}")
        if not op.operands:
            raise op.error(f"needs an operand for @{target}")
        keys = op.operands[0]
        columns: list[Value | None] = [keys, None]
        axis = keys.type.rank - 1
        if target == "ApproxTopK":  # The second half of its operands pad a row; we pad none.
            axis = _reduction_dim(op)
            others = op.operands[1 : len(op.operands) // 2]
            columns = [keys, *(None if counted_axis(x) == axis else x for x in others)]
        call = TopKCall(columns, types, axis, resolve_function(op, called[0]))
        call._verify(op, keys.type)
        return call

    def _verify(self, op: Operation, keys: Type) -> None:
        if not (keys.is_static and 0 <= self.axis < keys.rank):
            raise op.error(f"needs known sizes and an axis {self.axis} to sort, but has {keys}")
        fits = len(self.types) == len(self.columns) and self.types[0].rank == keys.rank
        fits = fits and 0 <= self.k <= keys.shape[self.axis]
        for column, type in zip(self.columns, self.types if fits else (), strict=False):
            whole = keys.with_element(type.element)
            kept = [self.k if axis == self.axis else n for axis, n in enumerate(keys.shape)]
            fits &= type == whole.with_shape(kept) and (column is None or column.type == whole)
        if not fits:
            raise op.error(f"cannot take ({type_list(self.types)}) from axis {self.axis} of {keys}")
        pairs = [type.with_shape(()) for type in self.types for _ in range(2)]
        wanted = FunctionType(pairs, [TensorType((), I1)])
        if self.comparator.function_type != wanted or not self.comparator.has_body:
            raise op.error(f"needs @{self.comparator.sym_name} to have a body, and be {wanted}")

    def evaluate(self, run: Run) -> list[Any]:
        given: list[Any] = [column and run.value(column) for column in self.columns]
        shape = np.shape(given[0])
        positions = np.broadcast_to(np.indices(shape, sparse=True)[self.axis], shape)
        arrays = [
            positions.astype(run.dtype(type)) if array is None else array
            for array, type in zip(given, self.types, strict=True)
        ]
        ordered = sorted_along(run, self.comparator.body, arrays, self.axis)
        return [array.take(range(self.k), self.axis) for array in ordered]


def _reduction_dim(op: Operation) -> int:
    config = op.attributes.get("mhlo.backend_config") or op.attributes.get("backend_config")
    try:
        return INT.read(config["reduction_dim"])  # type: ignore[index]
    except (KeyError, TypeError, ValueError):
        raise op.error("needs a `reduction_dim` in its backend_config for @ApproxTopK") from None
