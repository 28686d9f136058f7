"""`bufferize`: give every tensor a buffer, and update buffers in place wherever that is safe."""

from workbench.analysis.functions import functions_of, types_in
from workbench.ir import Module, TensorType
from workbench.ir.types import is_tensor_type
from workbench.passes.bufferize import control_flow, ops, parallel
from workbench.passes.bufferize.bufferizer import Bufferizer
from workbench.rewrite import Phase, Rewriter, borrowed, define_pass, once, pattern, repeatedly


@pattern(Module)
def tensors_to_buffers(op: Module, rewriter: Rewriter, *, while_in_place: bool = False) -> None:
    """Replace tensors by memrefs. A slice becomes a view, and an update becomes a write.

    An update gets a buffer of its own only if the old tensor is still needed afterwards.
    """
    functions = [f for f in functions_of(op) if any(map(is_tensor_type, types_in(f)))]
    if not functions:
        return rewriter.decline("there are no tensors")
    for function in functions:
        Bufferizer(rewriter, function, while_in_place).rebuild_function(function)


@define_pass("bufferize")
def bufferize(*, while_in_place: bool = False) -> list[Phase]:
    """Decide where each tensor lives in memory.

    With `while-in-place`, a loop keeps each tensor in one buffer, and so can be one kernel.
    """
    return [
        repeatedly(*borrowed("tile-to-sequential-for", "tile_op_to_for")),
        once(tensors_to_buffers.using(while_in_place=while_in_place)),
    ]
