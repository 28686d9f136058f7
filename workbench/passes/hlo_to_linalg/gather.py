"""`gather`: a loop nest that computes where to read."""

from workbench import build
from workbench.dialects.stablehlo.gather import Gathering
from workbench.ir import DYNAMIC, Index, Value
from workbench.rewrite import Rewriter, pattern


@pattern(Gathering)
def gather_to_generic(op: Gathering, rewriter: Rewriter) -> None:
    """Each element of the result reads its start index, clamps it, and reads the operand there.

    No affine map can say that, so the operands are read inside the body.

        gather(%table, %rows) : tensor<5x8>
    becomes
        linalg.generic outs(%empty) { %table[clamp(%rows[i]), j] }
    """
    dims = op.dimension_numbers
    source, indices = build.signless(op.operand), build.signless(op.start_indices)
    slice_sizes: list[Index] = [1] * source.type.rank
    for axis in op.sliced_axes:
        size = op.known_slice_sizes[axis]
        slice_sizes[axis] = build.index_in(op.operands[-1], [axis]) if size == DYNAMIC else size
    last_starts = {
        axis: build.size_of(source, axis) - slice_sizes[axis] for axis in dims.start_index_map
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
            stored = build.load(indices, where)
            start = build.as_index(stored, op.start_indices.type.element)
            clamped = build.clamp(start, 0, last_starts[axis])
            place[axis] = place[axis] + clamped
        return build.load(source, place)

    sizes = op.result_sizes(build.sizes_of(indices), slice_sizes)
    rewriter.replace_casting(op, build.generate(sizes, op.type.element, element))


PATTERNS = [gather_to_generic]
