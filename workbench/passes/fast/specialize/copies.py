"""Large copies as loop nests, so that they get tiles, vectors and threads like any other."""

from workbench import build
from workbench.dialects import tensor
from workbench.ir import AffineMap, origin_of
from workbench.rewrite import Rewriter, pattern

MIN_ELEMENTS = 2**12


@pattern(tensor.InsertSlice)
def insert_by_loop_nest(op: tensor.InsertSlice, rewriter: Rewriter) -> None:
    """Copy a large part into its slice by a loop nest. Putting that slice back then costs nothing.

        insert_slice %part into %whole[box]
    becomes
        %slice = linalg.generic ins(%part) outs(%whole[box])
        insert_slice %slice into %whole[box]
    """
    part, origin = op.source, origin_of(op.source).op
    if isinstance(origin, tensor.ExtractSlice) and origin.source is op.destination:
        return rewriter.skip("the part is computed in place already")
    if part.type.size < MIN_ELEMENTS or set(op.strides) != {1}:
        return rewriter.skip(f"it is not known to copy {MIN_ELEMENTS:,} neighbouring elements")
    place = build.take_slice(op.destination, *op.box, op.kept_axes)
    rewriter.set_operand(op, 0, build.copy_into(part, AffineMap.identity(part.type.rank), place))
