"""What each op on tensors becomes on buffers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench import build
from workbench.dialects import arith, bufferization, memref, tensor
from workbench.dialects.builtin import SignCast
from workbench.dialects.check import Expect
from workbench.dialects.shared import shaped
from workbench.dialects.stablehlo.control_flow import CustomCall
from workbench.dialects.tiling import DestinationOp
from workbench.dialects.vector.masks import Mask
from workbench.dialects.vector.memory import TransferRead, TransferWrite
from workbench.ir import Index, MemRefType, Operation, Value, splat_of
from workbench.passes.bufferize.bufferizer import Bufferizer, bufferize_op, is_tensor
from workbench.passes.bufferize.conflicts import MAX_PATH, Home, Storage


def _indices(to: Bufferizer, indices: Sequence[Index]) -> list[Index]:
    return [index if isinstance(index, int) else to.new[index] for index in indices]


# Ops that make a tensor.


@bufferize_op.register
def _empty(op: tensor.Empty, to: Bufferizer) -> None:
    to.settle(op.result, to.allocate(op, _indices(to, op.sizes), op.type.element))


@bufferize_op.register
def _from_elements(op: tensor.FromElements, to: Bufferizer) -> None:
    home = to.allocate(op, op.type.shape, op.type.element)
    for position, element in zip(np.ndindex(op.type.shape), op.elements, strict=True):
        build.store(to.new[element], home.buffer, position)
    to.settle(op.result, home)


@bufferize_op.register
def _constant(op: arith.Constant, to: Bufferizer) -> None:
    if not is_tensor(op.result):
        return to.bind(op.results, [to.b.constant(op.value, op.type)])
    splat, element = splat_of(op.value), op.type.element
    if splat is not None and element.kind not in ("complex", "uint"):
        home = to.allocate(op, op.type.shape, element)
        build.fill(to.b.constant(splat, element), home.buffer)
        return to.settle(op.result, home)
    type, module = to.convert_type(op.type), to.b.module
    name = _constant_name(to.b.unused_number(_constant_name))
    with to.b.before_op(module.body.first or op):
        attributes = {"sym_name": name, "sym_visibility": "private", "constant": True, "type": type}
        memref.Global.make(attributes=attributes | {"initial_value": op.value})
    buffer = memref.GetGlobal.make(result_types=[type], symbol=name).result
    to.settle(op.result, Home(buffer, Storage(writable=False)))


def _constant_name(number: int) -> str:
    return f"constant_{number}" if number else "constant"


# Ops that only read.


@bufferize_op.register(tensor.Extract)
@bufferize_op.register(tensor.Dim)
def _read(op: Operation, to: Bufferizer) -> None:
    source, *indices = (to.new[x] for x in op.operands)
    is_size = isinstance(op, tensor.Dim)
    to.bind(
        op.results, [memref.Dim.of(source, *indices) if is_size else build.load(source, indices)]
    )


@bufferize_op.register(TransferRead)
@bufferize_op.register(Expect)
def _same_on_buffers(op: Operation, to: Bufferizer) -> None:
    to.copy(op)


@bufferize_op.register
def _custom_call(op: CustomCall, to: Bufferizer) -> None:
    convert = _same_on_buffers if op.allowance else bufferize_op.dispatch(Operation)
    convert(op, to)


# Views: the same memory, seen in another way.


@bufferize_op.register
def _extract_slice(op: tensor.ExtractSlice, to: Bufferizer) -> None:
    whole = to.homes[op.source]
    to.settle(op.result, Home(view_of(to, op, whole), whole.storage, (*whole.path[-MAX_PATH:], op)))


def view_of(to: Bufferizer, op: shaped.SliceOp, whole: Home) -> Value:
    offsets, sizes, strides = (_indices(to, indices) for indices in op.box)
    return build.take_slice(whole.buffer, offsets, sizes, strides, op.kept_axes)


@bufferize_op.register(tensor.Cast)
@bufferize_op.register(SignCast)
def _cast(op: tensor.Cast | SignCast, to: Bufferizer) -> None:
    if isinstance(op, tensor.Cast) and not op.is_ranked:
        return _cast_of_rank(op, to)
    if not is_tensor(op.result):
        return to.copy(op)
    buffer = to.new[op.source]
    old = buffer.type
    assert isinstance(old, MemRefType)
    type = MemRefType(
        op.type.shape, op.type.element, old.strides if old.has_layout else None, old.offset
    )
    cast = memref.Cast if isinstance(op, tensor.Cast) else SignCast
    to.settle_in_view(op.result, cast.of(buffer, type=type), op.source)


def _cast_of_rank(op: tensor.Cast, to: Bufferizer) -> None:
    """An unranked tensor gets a buffer of its own, which nothing ever writes to."""
    buffer = to.new[op.source]
    if is_tensor(op.source):
        buffer = to.duplicate(op, buffer, heap=True).buffer
    buffer = memref.Cast.of(buffer, type=to.convert_type(op.type))
    if is_tensor(op.result):
        return to.settle(op.result, Home(buffer, Storage(writable=False)))
    to.bind(op.results, [buffer])


@bufferize_op.register(tensor.CollapseShape)
@bufferize_op.register(tensor.ExpandShape)
def _regroup(op: tensor.CollapseShape | tensor.ExpandShape, to: Bufferizer) -> None:
    home = to.dense(op, op.source)
    same: Any = {"type": to.convert_type(op.type), "attributes": op.attributes}
    if isinstance(op, tensor.ExpandShape):
        view = memref.ExpandShape.of(home.buffer, _indices(to, op.sizes), **same)
    else:
        view = memref.CollapseShape.of(home.buffer, **same)
    to.settle(op.result, Home(view, home.storage, home.path))


# Updates.


@bufferize_op.register
def _destination_op(op: DestinationOp, to: Bufferizer) -> None:
    if not op.on_tensors:
        return to.copy(op)
    count = len(op.inputs)
    homes = [to.to_overwrite(op, count + i, op.reads_output(i)) for i in range(len(op.outputs))]
    operands = [*(to.new[x] for x in op.inputs), *(home.buffer for home in homes)]
    to.recreate(op, operands, [], [to.rebuild_region(region) for region in op.regions])
    for result, home in zip(op.results, homes, strict=True):
        to.settle(result, home)


@bufferize_op.register
def _insert(op: tensor.Insert, to: Bufferizer) -> None:
    home = to.to_overwrite(op, 1)
    build.store(to.new[op.scalar], home.buffer, _indices(to, op.indices))
    to.settle(op.result, home)


@bufferize_op.register
def _insert_slice(op: tensor.InsertSlice, to: Bufferizer) -> None:
    home, part = to.to_overwrite(op, 1), to.homes[op.source]
    if not is_in_place(to, op, part, home):
        memref.Copy.make(part.buffer, view_of(to, op, home))
    to.settle(op.result, home)


def is_in_place(to: Bufferizer, insert: shaped.SliceOp, part: Home, whole: Home) -> bool:
    """Whether the part was computed in the very view that it is now to be copied to."""
    is_that_view = bool(part.path) and part.buffer is to.new[part.path[-1].result]
    return (
        part.storage is whole.storage
        and is_that_view
        and Home(part.buffer, part.storage, part.path[-1:]).is_slice_for(insert)
    )


@bufferize_op.register
def _transfer_write(op: TransferWrite, to: Bufferizer) -> None:
    if not op.results:
        return to.copy(op)
    home, mask = to.to_overwrite(op, 1), op.active_lanes and to.new[op.active_lanes]
    op.remake(value=to.new[op.value], base=home.buffer, indices=_indices(to, op.indices), mask=mask)
    to.settle(op.with_its_mask.result, home)


@bufferize_op.register
def _mask(op: Mask, to: Bufferizer) -> None:
    if any(map(is_tensor, op.results)):
        return bufferize_op(op.body.ops[0], to)  # A write, which takes the mask as an operand.
    to.copy(op)


# Crossings between tensors and buffers.


@bufferize_op.register
def _to_tensor(op: bufferization.ToTensor, to: Bufferizer) -> None:
    buffer = to.new[op.buffer]
    if not op.restrict:
        home = to.duplicate(op, buffer)
    else:
        is_fresh = op.writable and op.buffer.op is not None and op.buffer.op.name == "memref.alloc"
        home = Home(buffer, Storage(op.writable, op.buffer.block if is_fresh else None))
    if home.buffer.type.shape != op.type.shape:
        home = to.duplicate(op, buffer)
        home = Home(build.cast(home.buffer, to.convert_type(op.type)), home.storage)
    to.settle(op.result, home)


@bufferize_op.register
def _to_buffer(op: bufferization.ToBuffer, to: Bufferizer) -> None:
    home = to.dense(op, op.tensor) if op.read_only else to.duplicate(op, to.new[op.tensor])
    if op.read_only and not _is_read_at_once(op):
        home.storage.writable = False  # Reads through a memref are hidden from `Conflicts`.
    to.bind(op.results, [build.cast(home.buffer, op.type)])


def _is_read_at_once(op: bufferization.ToBuffer) -> bool:
    """Whether dispatches alone use the buffer, and no tensor is updated before the last of them."""
    waiting, following = set(op.result.users), op.next
    while (
        waiting
        and following is not None
        and not following.regions
        and not any(map(is_tensor, following.results))
    ):
        waiting -= {following} if following.name == "flow.dispatch" else set()
        following = following.next
    return not waiting


@bufferize_op.register
def _materialize(op: bufferization.Materialize, to: Bufferizer) -> None:
    source, target = to.new[op.tensor], to.new[op.buffer]
    origin = source
    while isinstance(origin.op, SignCast):
        origin = origin.op.source
    if origin is not target:
        memref.Copy.make(source, target)
