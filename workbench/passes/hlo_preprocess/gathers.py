"""Recognising the gather that NumPy calls `take`."""

from workbench import build
from workbench.dialects import stablehlo
from workbench.dialects.stablehlo.gather import Gather
from workbench.ir import DYNAMIC
from workbench.rewrite import Rewriter, pattern


@pattern(Gather)
def gather_to_index_select(op: Gather, rewriter: Rewriter) -> None:
    """A gather that picks whole slices along one axis, as an embedding does, has a simpler op.

        gather %table, %ids : (tensor<5x4>, tensor<3x1>) -> tensor<3x4>
    becomes
        %rows = torch_index_select %table, %ids {dim = 0} : tensor<3x1x4>
        reshape %rows : tensor<3x4>
    """
    dims, shape = op.dimension_numbers, op.operand.type.shape
    if len(dims.start_index_map) != 1:
        return rewriter.decline(f"each index has {len(dims.start_index_map)} numbers, not 1")
    if dims.operand_batching_dims:
        return rewriter.decline(f"it batches over the axes {list(dims.operand_batching_dims)}")
    (axis,) = dims.start_index_map
    if dims.collapsed_slice_dims != (axis,) or op.slice_sizes[axis] != 1:
        return rewriter.decline(f"it does not take one element of axis {axis} and drop just that")
    for other in op.sliced_axes:
        if op.slice_sizes[other] != shape[other]:
            size = "a size that is not known" if shape[other] == DYNAMIC else f"size {shape[other]}"
            return rewriter.decline(f"it takes {op.slice_sizes[other]} of axis {other}, of {size}")
    after = axis + len(op.index_axes)
    if dims.offset_dims != (*range(axis), *range(after, op.type.rank)):
        return rewriter.decline(
            f"it puts the slices on the axes {list(dims.offset_dims)}, out of the operand's order"
        )
    picked = stablehlo.TorchIndexSelect.of(op.operand, op.start_indices, dim=axis, batch_dims=0)
    rewriter.replace_casting(
        op, build.reshape(picked, op.result_sizes(build.sizes_of(op.start_indices), op.slice_sizes))
    )
