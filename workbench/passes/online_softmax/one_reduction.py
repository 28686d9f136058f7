"""The maximum and the sum of a softmax, in one reduction."""

import math

from workbench import build
from workbench.dialects import stablehlo
from workbench.ir import Value
from workbench.ir.affine import AffineExpr, Dim
from workbench.passes.online_softmax.matching import NoMatch, exponentials, is_reduction
from workbench.passes.online_softmax.places import COLUMN, Place, place_in
from workbench.passes.shared.whole_tensors import scalar
from workbench.rewrite import Rewriter, pattern


def combine(m1: Value, s1: Value, m2: Value, s2: Value) -> list[Value]:
    """Each part brings its maximum m, and its sum s of exp(x - m). Both go to the greater m."""
    m = build.maximum(m1, m2)

    def rescaled(s: Value, own: Value) -> Value:
        # If both are -inf, their difference is NaN. But equal maxima need no rescaling.
        return build.select(build.compare("EQ", own, m), s, s * build.exp(own - m))

    return [m, rescaled(s1, m1) + rescaled(s2, m2)]


@pattern(stablehlo.Reduce)
def merge_maximum_and_sum(op: stablehlo.Reduce, rewriter: Rewriter) -> None:
    """Go through the elements once, with a sum that is rescaled whenever the maximum grows.

        %m = reduce max %x;  %s = reduce add (exp (%x - %m))
    becomes
        %m, %s = reduce (%x, ones) with a combiner that carries both
    """
    if not is_reduction(op, "add"):
        return rewriter.skip("it is not a sum of floats along one axis")
    (terms,), (axis,) = op.inputs, op.dimensions
    place = place_in(terms, [COLUMN if n == axis else Dim(n + 2) for n in range(terms.type.rank)])
    try:
        found = exponentials(terms, place)
    except NoMatch as problem:
        return rewriter.skip(str(problem))
    maximum = found.shift.reduction
    (x,), element = maximum.inputs, op.type.element
    if _moving(found.shift.place) != _moving(place[:axis] + place[axis + 1 :]):
        return rewriter.decline("the maximum and the sum have their rows in different orders")
    if 0 in x.type.shape:
        return rewriter.decline("it has no elements")

    rewriter.move_before(maximum)
    starts = [scalar(-math.inf, element), scalar(0, element)]
    combiner = build.region_of([starts[0].type] * 4, combine, stablehlo.Return)
    both = maximum.remake(inputs=[x, build.constant_like(x, 1)], inits=starts, regions=[combiner])
    m, s = both.results
    total = s * found.correction(m)
    if not x.type.is_static:  # A row may turn out to be empty.
        total = build.select(build.compare("EQ", s, 0), s, total)
    rewriter.move_before(op)
    if total.type != op.type:
        total = build.reshape(
            total, build.sizes_of(terms, (n for n in range(len(place)) if n != axis))
        )
    rewriter.replace_casting(op, total)
    rewriter.replace(maximum, m)


def _moving(place: Place) -> list[AffineExpr]:
    return [axis for axis in place if axis != 0]
