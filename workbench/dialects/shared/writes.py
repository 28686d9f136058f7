"""Whether a function writes to a buffer, or only reads it."""

from workbench.dialects import memref
from workbench.dialects.bufferization import ToTensor
from workbench.dialects.builtin import SignCast
from workbench.dialects.check import Expect
from workbench.dialects.tiling import DestinationOp
from workbench.dialects.vector import memory
from workbench.ir import Operation, Value

_VIEWS = (memref.Subview, memref.Cast, memref.CollapseShape, memref.ExpandShape, SignCast)
_READERS = (memref.Load, memref.Dim, memory.TransferRead, memory.Load, memory.MaskedLoad, Expect)


def may_be_written(buffer: Value) -> bool:
    """Whether some op may write to the buffer, or to a view of it. A call is assumed to."""
    pending = [buffer]
    while pending:
        view = pending.pop()
        for user in view.users:
            if isinstance(user, _VIEWS):
                pending.append(user.result)
            elif _may_write(user, view):
                return True
    return False


def _may_write(op: Operation, buffer: Value) -> bool:
    if isinstance(op, DestinationOp | memref.Copy | ToTensor):
        return op.writes_to(buffer)
    return not isinstance(op, _READERS)
