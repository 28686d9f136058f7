"""Whether a function writes to a buffer, or only reads it."""

from workbench.dialects import memref
from workbench.dialects.bufferization import ToTensor
from workbench.dialects.builtin import SignCast
from workbench.dialects.check import Expect
from workbench.dialects.tiling import DestinationOp
from workbench.dialects.vector import memory
from workbench.ir import MemRefType, Operation, Value

_VIEWS = (memref.Subview, memref.Cast, memref.CollapseShape, memref.ExpandShape, SignCast)
_READERS = (memref.Load, memref.Dim, memory.TransferRead, memory.Load, memory.MaskedLoad, Expect)


def may_be_written(buffer: Value, inside: Operation | None = None) -> bool:
    """Whether some op may write to the buffer, or to a view of it. A call is assumed to."""
    pending = [buffer]
    while pending:
        view = pending.pop()
        for user in view.users:
            if isinstance(user, _VIEWS):
                pending.append(user.result)
            elif _may_write(user, view) and (inside is None or inside in user.ancestors()):
                return True
    return False


def _may_write(op: Operation, buffer: Value) -> bool:
    if isinstance(op, DestinationOp | memref.Copy | ToTensor):
        return op.writes_to(buffer)
    return not isinstance(op, _READERS)


def buffers_used_in(op: Operation) -> dict[Value, bool]:
    """The memrefs from outside that the op's region uses, and whether it may write to each."""
    outside = (x for x in op.regions[0].captures() if isinstance(x.type, MemRefType))
    return {buffer: may_be_written(buffer, op) for buffer in outside}


def root_of(view: Value) -> Value:
    """The buffer that a view looks into."""
    while isinstance(view.op, _VIEWS):
        view = view.op.operands[0]
    return view
