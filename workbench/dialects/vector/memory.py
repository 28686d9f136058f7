"""Moving vectors to and from tensors and memrefs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.memref import is_contiguous
from workbench.dialects.shared.shaped import checked_position
from workbench.dialects.shared.verifying import verify_indices, verify_same_element
from workbench.dialects.vector.masks import Maskable, vector_type
from workbench.ir import AffineMap, Array, Operation, Run, Value
from workbench.ir.fields import BOOLS, MAP, Attr, Operand, Operands, OptionalOperand
from workbench.ir.types import I1, INDEX, MemRefType, ScalarType, TensorType, Type, VectorType


class Transfer(Maskable):
    """A box of elements that starts at `indices`, on its way into or out of a vector.

    `permutation_map` says which axis each dimension of the vector runs along (by default the
    last ones), or has a 0 for a dimension that repeats. A dimension that is not `in_bounds` may
    run past the end: those lanes are left out, like the ones that the mask switches off.
    """

    permutation_map = Attr(MAP, None)
    in_bounds = Attr(BOOLS, None)
    has_segments = True
    base: Operand
    indices: Operands
    mask: OptionalOperand

    @property
    def vector(self) -> Value:
        raise NotImplementedError

    @property
    def axes(self) -> list[int | None]:
        """For each dimension of the vector, the axis of `base` that it runs along, or None."""
        if self.permutation_map is not None:
            return self.permutation_map.picked
        return list(range(self.base.type.rank - self.vector.type.rank, self.base.type.rank))

    @property
    def stays_inside(self) -> Sequence[bool]:
        return self.in_bounds or [False] * self.vector.type.rank

    @property
    def mask_dims(self) -> list[int]:
        """A mask has the vector's dimensions in the order of `base`, without those that repeat."""
        return [dim for _, dim in sorted((a, d) for d, a in enumerate(self.axes) if a is not None)]

    @property
    def mask_type(self) -> Type:
        return vector_type(self.vector).with_dims(self.mask_dims).with_element(I1)

    @property
    def active_lanes(self) -> Value | None:
        return self.mask or super().active_lanes

    def implied_attributes(self) -> dict[str, Any]:
        map = AffineMap.picking(self.base.type.rank, [a for a in self.axes if a is not None])
        return {"permutation_map": map, "in_bounds": self.stays_inside}

    def verify(self) -> None:
        verify_indices(self, self.base, self.indices)
        verify_same_element(self, self.vector, self.base)
        rank, used = vector_type(self.vector).rank, [a for a in self.axes if a is not None]
        map = self.permutation_map or AffineMap.picking(self.base.type.rank, used)
        if (
            (map.num_dims, len(map.results)) != (self.base.type.rank, rank)
            or min(used, default=0) < 0
            or len(set(used)) + map.results.count(0) != rank
        ):
            raise self.error(f"cannot lay {self.vector.type} over {self.base.type} in this way")
        if len(self.stays_inside) != rank:
            raise self.error(f"needs one `in_bounds` for each dimension of {self.vector.type}")
        if self.mask is not None and (self.mask.type != self.mask_type or self.masking_op):
            raise self.error(f"needs one mask, of {self.mask_type}")

    def lanes(self, run: Run, base: Array) -> tuple[Array, tuple[Array, ...]]:
        """Which lanes take part, and the indices of those lanes' elements."""
        shape = run.shape(self.vector.type)
        position = [run.value(index) for index in self.indices]
        active = np.ones(shape, np.bool_)
        steps = np.indices(shape, sparse=True)
        for axis, step, inside in zip(self.axes, steps, self.stays_inside, strict=True):
            if axis is not None:
                position[axis] = position[axis] + step
                active &= inside | (position[axis] < base.shape[axis])
        if self.active_lanes is not None:
            repeated = tuple(dim for dim, axis in enumerate(self.axes) if axis is None)
            mask = run.value(self.active_lanes).transpose(np.argsort(self.mask_dims))
            active &= np.expand_dims(mask, repeated)
        position = [np.broadcast_to(index, shape)[active] for index in position]
        return active, checked_position(self, base, position)


class TransferRead(Transfer):
    """Reads a vector from a tensor or memref. Lanes that are left out get `padding`."""

    name = "vector.transfer_read"
    syntax = " $base[$indices], $padding(?, $mask?)$attrs : $type(base), $type(results)"
    base = Operand(TensorType, MemRefType)
    indices = Operands(INDEX)
    padding = Operand(ScalarType)
    mask = OptionalOperand(VectorType)

    @property
    def vector(self) -> Value:
        return self.result

    def verify(self) -> None:
        super().verify()
        verify_same_element(self, self.padding, self.base)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        active, position = self.lanes(run, operands[0])
        result = np.full(active.shape, run.value(self.padding))
        result[active] = operands[0][position]
        return result


class TransferWrite(Transfer):
    """Writes a vector to a memref, or gives a tensor with the vector written in."""

    name = "vector.transfer_write"
    syntax = " $value, $base[$indices](?, $mask?)$attrs : $type(value), $type(base)"
    value = Operand(VectorType)
    base = Operand(TensorType, MemRefType)
    indices = Operands(INDEX)
    mask = OptionalOperand(VectorType)
    num_results = None

    @property
    def vector(self) -> Value:
        return self.value

    def writes_to(self, buffer: Value) -> bool:
        return True

    def tied_operand(self, result: Value) -> Value | None:
        return self.base

    def infer_types(self) -> Sequence[Type]:
        return [self.base.type] if isinstance(self.base.type, TensorType) else []

    def verify(self) -> None:
        super().verify()
        if None in self.axes or self.result_types != self.infer_types():
            raise self.error("must write each lane to a place of its own, and give the new tensor")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        base = run.writable(self, self.base) if self.results else operands[1]
        active, position = self.lanes(run, base)
        base[position] = operands[0][active] if position else operands[0]
        run.note_write(self, base, position)
        return base if self.results else None


class RowAccess(Operation):
    """A vector's worth of neighbours in a memref. For a 1-D vector, one SIMD load or store."""

    base: Operand
    indices: Operands
    hints = ("alignment", "nontemporal")

    @property
    def vector(self) -> Value:
        return self.result

    @property
    def active_lanes(self) -> Value | None:
        return None

    def verify(self) -> None:
        verify_indices(self, self.base, self.indices)
        verify_same_element(self, self.vector, self.base)
        type, mask = self.base.type, self.active_lanes
        if vector_type(self.vector).rank > type.rank:
            raise self.error(f"cannot lay {self.vector.type} over {type}")
        if not isinstance(type, MemRefType) or type.strides[-1:] not in ((1,), ()):
            raise self.error(f"needs a last axis with stride 1, unlike {type}")
        if mask is not None and mask.type != self.vector.type.with_element(I1):
            raise self.error(f"cannot mask {self.vector.type} with {mask.type}")

    def lanes(self, run: Run) -> tuple[Array, tuple[Any, ...]]:
        """Which lanes take part, and the indices of their elements."""
        mask, start = self.active_lanes, [run.value(index) for index in self.indices]
        active = run.value(mask) if mask else np.ones(run.shape(self.vector.type), bool)
        return active, row_positions(self, run.value(self.base), self.base.type, start, active)


def row_positions(
    op: Operation, base: Array, type: Type, start: Sequence[Any], active: Array
) -> tuple[Any, ...]:
    """The elements under the active lanes. A 1-D vector may run on into the next row."""
    steps = [*[0] * (base.ndim - active.ndim), *np.indices(active.shape, sparse=True)]
    pairs = zip(start, steps, strict=True)
    position = [np.broadcast_to(first + step, active.shape)[active] for first, step in pairs]
    if active.ndim == 1 and base.ndim > 1 and base.size and is_contiguous(type):
        *row, column = position
        checked_position(op, base, row)
        flat = np.ravel_multi_index([*row, 0], base.shape) + column
        if ((flat >= 0) & (flat < base.size)).all():
            return np.unravel_index(flat, base.shape)
    return checked_position(op, base, position)


class Load(RowAccess):
    """Loads a vector."""

    name = "vector.load"
    syntax = " $base[$indices]$attrs : $type(base), $type(results)"
    base = Operand(MemRefType)
    indices = Operands(INDEX)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        lanes, position = self.lanes(run)
        return np.array(operands[0][position]).reshape(lanes.shape)


class MaskedLoad(RowAccess):
    """Loads the lanes where the mask is true. The others come from `passthru`."""

    name = "vector.maskedload"
    syntax = (
        " $base[$indices], $mask, $passthru$attrs"
        " : $type(base), $type(mask), $type(passthru) into $type(results)"
    )
    base = Operand(MemRefType)
    indices = Operands(INDEX)
    mask = Operand(VectorType)
    passthru = Operand(VectorType)

    @property
    def active_lanes(self) -> Value | None:
        return self.mask

    def infer_types(self) -> Sequence[Type]:
        return [self.passthru.type]

    def verify(self) -> None:
        super().verify()
        if self.passthru.type != self.type:
            raise self.error(f"gives {self.type}, but {self.passthru} is {self.passthru.type}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        lanes, position = self.lanes(run)
        result = operands[-1].copy()
        result[lanes] = operands[0][position]
        return result


class Store(RowAccess):
    """Stores a vector."""

    name = "vector.store"
    syntax = " $value, $base[$indices]$attrs : $type(base), $type(value)"
    value = Operand(VectorType)
    base = Operand(MemRefType)
    indices = Operands(INDEX)
    num_results = 0

    @property
    def vector(self) -> Value:
        return self.value

    def writes_to(self, buffer: Value) -> bool:
        return True

    def evaluate(self, run: Run, *operands: Array) -> None:
        lanes, position = self.lanes(run)
        stored = run.value(self.value)
        run.value(self.base)[position] = stored[lanes] if position else stored
        run.note_write(self, run.value(self.base), position)


class MaskedStore(Store):
    """Stores the lanes where the mask is true."""

    name = "vector.maskedstore"
    syntax = " $base[$indices], $mask, $value$attrs : $type(base), $type(mask), $type(value)"
    base = Operand(MemRefType)
    indices = Operands(INDEX)
    mask = Operand(VectorType)
    value = Operand(VectorType)

    @property
    def active_lanes(self) -> Value | None:
        return self.mask
