"""Building the vector form of one loop nest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench import build
from workbench.dialects import vector
from workbench.dialects.loop_nests import LoopIndex, LoopNest
from workbench.ir import AffineMap, Builder, Operation, Value, affine
from workbench.ir.types import I1, INDEX, ScalarType, Type, VectorType


class Vectorizer:
    """`lanes` has a size for each loop that gets a dimension."""

    def __init__(self, b: Builder, op: LoopNest, lanes: dict[int, int]) -> None:
        self.b, self.op, self.lanes = b, op, lanes
        self.values: dict[Value, Value] = {}  # A value that is the same in all lanes stays scalar.

    def build(self) -> list[Value]:
        op, count = self.op, len(self.op.inputs)
        reduced = [dim for dim, loop in enumerate(self.lanes) if loop in op.reduction_loops]
        parallel = [loop for loop in self.lanes if loop not in op.reduction_loops]
        accumulations = op.accumulations() if reduced else None
        for position, argument in enumerate(op.body.arguments):
            if argument.uses:
                self.values[argument] = self._read(
                    position, list(self.lanes) if position < count else parallel
                )
        finals = op.body.terminator.operands
        for inner in op.body.ops[:-1]:
            if not (accumulations and inner.result in finals):
                self.values[inner.result] = self._compute(inner)
        if accumulations:
            mask = self._mask()
            results = [
                self._reduce(kind.name, self._spread(term), self.values[out], reduced, mask)
                for (kind, term), out in zip(accumulations, op.body.arguments[count:], strict=True)
            ]
        else:
            results = [self._spread(final) for final in finals]
        written = [self._write(count + i, result, parallel) for i, result in enumerate(results)]
        return [value for values in written for value in values]

    @staticmethod
    def _reduce(kind: str, terms: Value, acc: Value, dims: list[int], mask: Value | None) -> Value:
        return build.masked(
            mask, lambda: vector.MultiReduction.of(terms, acc, kind=kind, reduction_dims=dims)
        )

    def _type(self, element: ScalarType, loops: Sequence[int]) -> VectorType:
        return VectorType([self.lanes[loop] for loop in loops], element)

    def _spread(self, scalar: Value) -> Value:
        """The vector that stands for a scalar of the body."""
        value = self.values.get(scalar, scalar)
        return vector.Broadcast.of(value, type=self._type(value.type.element, list(self.lanes)))

    def _compute(self, op: Operation) -> Value:
        if isinstance(op, LoopIndex):
            return self._loop_index(op.dim)
        if all(isinstance(self.values.get(x, x).type, ScalarType) for x in op.operands):
            return build.clone(op, dict(self.values)).result
        type = self._type(op.type.element, list(self.lanes))
        return op.with_values([self._spread(x) for x in op.operands], [type]).result

    def _loop_index(self, loop: int) -> Value:
        if loop not in self.lanes:
            return build.index(0)
        steps = np.indices(tuple(self.lanes.values()))[list(self.lanes).index(loop)]
        return self.b.constant(steps, self._type(INDEX, list(self.lanes)))

    def _mask(self) -> Value | None:
        domain = self.op.iteration_domain(self.b)
        counts = [domain[loop] for loop in self.lanes]
        if counts == list(self.lanes.values()):
            return None
        return vector.CreateMask.of(counts, type=self._type(I1, list(self.lanes)))

    def _read(self, position: int, loops: Sequence[int]) -> Value:
        operand = self.op.operands[position]
        if isinstance(operand.type, ScalarType):
            return operand
        start, axes, step = self._placement(position, loops)
        if all(axis is None for axis in axes):
            return build.load(operand, start)
        type = self._type(operand.type.element, loops)
        if step > 1 and len(self.lanes) > 1:
            operand, start, step = self._used_rows(position, start), [0] * len(start), 1
        if step > 1:  # Read all that lies between the first lane and the last, and pick from that.
            type = type.with_shape([type.size * step])
        attributes = self._transfer_attributes(operand, start, axes, type)
        padding = self.b.constant(0, type.element)
        lanes = vector.TransferRead.of(operand, start, padding, type=type, attributes=attributes)
        if step > 1:
            return vector.Shuffle.of(lanes, lanes, mask=range(0, type.size, step))
        return lanes

    def _used_rows(self, position: int, start: Sequence[int]) -> Value:
        """The slice of an operand that leaves out what the loops step over."""
        domain, sizes, strides = self.op.static_domain(), [], []
        for expr in self.op.maps[position].results:
            terms, _ = affine.linear_terms(expr) or ({}, 0)
            loop = next((loop for loop in terms if loop in self.lanes), None)
            sizes.append(1 if loop is None else domain[loop])
            strides.append(1 if loop is None else terms[loop])
        return build.take_slice(self.op.operands[position], start, sizes, strides)

    def _write(self, position: int, value: Value, loops: Sequence[int]) -> Sequence[Value]:
        operand = self.op.operands[position]
        start, axes, _ = self._placement(position, loops)
        if not loops:
            written = build.store(value, operand, start)
            return [written] if self.op.on_tensors else []
        attributes = self._transfer_attributes(operand, start, axes, value.type)
        return vector.TransferWrite.make(value, operand, start, attributes=attributes).results

    def _placement(
        self, position: int, loops: Sequence[int]
    ) -> tuple[list[int], list[int | None], int]:
        """Where the first lane is, which axis each loop runs along, and the step between lanes."""
        exprs = [affine.linear_terms(expr) or ({}, 0) for expr in self.op.maps[position].results]
        axes = [
            next((a for a, (terms, _) in enumerate(exprs) if loop in terms), None) for loop in loops
        ]
        step = max((terms.get(loop, 1) for terms, _ in exprs for loop in loops), default=1)
        return [constant for _, constant in exprs], axes, step

    @staticmethod
    def _transfer_attributes(
        operand: Value, start: Sequence[int], axes: Sequence[int | None], type: Type
    ) -> dict[str, Any]:
        shape, rank = operand.type.shape, operand.type.rank
        inside = [
            a is None or start[a] + n <= shape[a] for a, n in zip(axes, type.shape, strict=True)
        ]
        attributes: dict[str, Any] = {"in_bounds": inside} if any(inside) else {}
        if list(axes) != list(range(rank - len(axes), rank)):
            attributes["permutation_map"] = AffineMap(
                rank, tuple(0 if a is None else affine.Dim(a) for a in axes)
            )
        return attributes
