"""`gather`: a loop nest that computes where to read."""

from __future__ import annotations

from workbench.dialects import indexing
from workbench.dialects.builtin import signless
from workbench.dialects.stablehlo.gather import Gathering
from workbench.ir import DYNAMIC, Index, Value
from workbench.passes.hlo_to_linalg.operands import as_index, generate, index_in, replace_casting
from workbench.rewrite import Rewriter, pattern


@pattern(Gathering)
def gather_to_generic(op: Gathering, rewriter: Rewriter) -> None:
    """Each element of the result reads its start index, clamps it, and reads the operand there.

    No affine map can say that, so the operands are read inside the body.

        gather(%table, %rows) : tensor<5x8>
    becomes
        linalg.generic outs(%empty) { %table[clamp(%rows[i]), j] }
    """
    b, dims = rewriter, op.dimension_numbers
    source, indices = signless(b, op.operand), signless(b, op.start_indices)
    slice_sizes: list[Index] = [1] * source.type.rank
    for axis in op.sliced_axes:
        size = op.known_slice_sizes[axis]
        slice_sizes[axis] = index_in(b, op.operands[-1], [axis]) if size == DYNAMIC else size
    last_starts = {
        axis: indexing.subtract(b, indexing.size_of(b, source, axis), slice_sizes[axis])
        for axis in dims.start_index_map
    }

    def element(position: list[Value]) -> Value:
        batch, offsets = op.split_position(position)
        place: list[Index] = [offsets.get(axis, 0) for axis in range(source.type.rank)]
        for axis, paired in zip(
            dims.operand_batching_dims, dims.start_indices_batching_dims, strict=True
        ):
            place[axis] = batch[paired]
        for number, axis in enumerate(dims.start_index_map):
            where: list[Index] = [batch.get(a, number) for a in range(indices.type.rank)]
            stored = b.value("tensor.extract", indices, where)
            start = as_index(b, stored, op.start_indices.type.element)
            clamped = indexing.clamp(b, start, 0, last_starts[axis])
            place[axis] = indexing.add(b, place[axis], clamped)
        return b.value("tensor.extract", source, place)

    sizes = op.result_sizes(indexing.sizes_of(b, indices), slice_sizes)
    replace_casting(rewriter, op, [generate(b, sizes, op.type.element, element)])


PATTERNS = [gather_to_generic]
