"""Wrong ways to lower `vector.multi_reduction`."""

from workbench import build
from workbench.course.gallery.bugs import exhibit, program
from workbench.course.gallery.older import __getattr__  # noqa: F401
from workbench.dialects import vector
from workbench.dialects.vector.reductions import MultiReduction
from workbench.rewrite import Rewriter, pattern


def _reduction(
    kind: str, source: str, dims: list[int], result: str, is_masked: bool = False
) -> str:
    v, acc = f"vector<{source}>", f"vector<{result}>" if "x" in result else result
    op = f"vector.multi_reduction <{kind}>, %v, %acc {dims} : {v} to {acc}"
    if not is_masked:
        return program(f"%v: {v}, %acc: {acc}", acc, f"%r = {op}")
    mask = f"vector<{source.rpartition('x')[0]}xi1>"
    line = f"%r = vector.mask %mask {{ {op} }} : {mask} -> {acc}"
    return program(f"%v: {v}, %acc: {acc}, %mask: {mask}", acc, line)


@pattern(MultiReduction)
def move_reduced_dims_out(op: MultiReduction, rewriter: Rewriter) -> None:
    """Transpose the source so that the reduced dimensions come first."""
    order = op.reduced_dims + op.parallel_dims
    if order == sorted(order):
        return rewriter.decline("the reduced dimensions are already outermost")
    rewriter.move_before(op.with_its_mask)
    mask = op.active_lanes
    source = vector.Transpose.of(op.source, permutation=order)
    dims = range(len(op.reduced_dims))
    result = build.masked(mask, lambda: op.remake(source=source, reduction_dims=dims).result)
    rewriter.replace(op.with_its_mask, result)


exhibit(
    move_reduced_dims_out,
    "lower-vector-multi-reduction",
    _reduction("add", "2x2xf32", [1], "2xf32", is_masked=True),
    "Which lanes were left out of the sum, and which should have been?",
    "A mask has a bit for each lane of the source, so it must be transposed with it.",
    (
        "mask = op.active_lanes\n",
        "mask = op.active_lanes\n"
        "    mask = mask and vector.Transpose.of(mask, permutation=order)\n",
    ),
)


@pattern(MultiReduction)
def move_reduced_dims_in(op: MultiReduction, rewriter: Rewriter) -> None:
    """Transpose the source so that the reduced dimensions come last."""
    order = op.parallel_dims + op.reduced_dims
    if order == sorted(order) or op.active_lanes:
        return rewriter.decline("the reduced dimensions are already innermost, or it is masked")
    places = [order.index(dim) for dim in range(len(order))]
    source = vector.Transpose.of(op.source, permutation=places)
    dims = [places[dim] for dim in op.reduced_dims]
    rewriter.replace(op, op.remake(source=source, reduction_dims=dims).result)


exhibit(
    move_reduced_dims_in,
    "lower-vector-multi-reduction",
    _reduction("add", "2x2x2xf32", [0], "2x2xf32"),
    "It is right for every vector of rank 2. What is special about the permutations of two?",
    "A transpose lists where each dimension comes from. This one lists where each goes to.",
    ("permutation=places", "permutation=order"),
)


@pattern(MultiReduction)
def reduce_each_row(op: MultiReduction, rewriter: Rewriter) -> None:
    """Reduce a matrix to a scalar: each row across its lanes, and then the totals of the rows."""
    if op.source.type.rank != 2 or op.parallel_dims or op.active_lanes:
        return rewriter.decline("it is masked, or does not reduce all of a matrix")
    rows = [vector.Extract.of(op.source, [i]) for i in range(op.source.type.shape[0])]
    total = op.accumulator
    for row in rows:
        part = vector.Reduction.of(row, op.accumulator, kind=op.kind)
        total = op.combining(total, part)
    rewriter.replace(op, total)


exhibit(
    reduce_each_row,
    "lower-vector-multi-reduction",
    _reduction("add", "2x2xf32", [0, 1], "f32"),
    "Is it wrong if the accumulator is 0?",
    "The accumulator is added to each partial sum, and once more at the end.",
    ("row, op.accumulator, kind", "row, kind"),
)


@pattern(MultiReduction)
def fill_masked_lanes(op: MultiReduction, rewriter: Rewriter) -> None:
    """Get rid of a mask, by blanking the lanes that it switches off."""
    if op.active_lanes is None:
        return rewriter.decline("it has no mask")
    rewriter.move_before(op.with_its_mask)
    blank = build.constant(0, op.source.type)
    source = build.select(op.active_lanes, op.source, blank)
    result = op.remake(source=source).result
    rewriter.replace(op.with_its_mask, result)


exhibit(
    fill_masked_lanes,
    "lower-vector-multi-reduction",
    _reduction("maximumf", "2x3xf32", [1], "2xf32", is_masked=True),
    "The actual result holds a number that no active lane does.",
    "A lane that is off must hold the neutral value of the kind, which for a maximum is -inf.",
    ("constant(0,", "constant(op.combining.neutral(op.type.element),"),
)


@pattern(MultiReduction)
def unroll_maximum(op: MultiReduction, rewriter: Rewriter) -> None:
    """The maximum of the rows of a matrix, with a comparison and a select for each."""
    if (op.kind, op.source.type.rank, op.reduced_dims) != ("maximumf", 2, [0]) or op.active_lanes:
        return rewriter.decline("it is not a plain maximum of the rows of a matrix")
    best = op.accumulator
    for i in range(op.source.type.shape[0]):
        row = vector.Extract.of(op.source, [i])
        best = build.select(row > best, row, best)
    rewriter.replace(op, best)


exhibit(
    unroll_maximum,
    "unroll_to_elementwise",
    _reduction("maximumf", "2x2xf32", [0], "2xf32"),
    "For which numbers is `a > b` false, and `b >= a` too?",
    "In `maximumf` a NaN wins, and 0.0 is above -0.0. No comparison says either.",
    ("select(row > best, row", "maximum(row"),
)


@pattern(MultiReduction)
def unroll_minimum(op: MultiReduction, rewriter: Rewriter) -> None:
    """The minimum of the rows of a matrix of integers, one row at a time."""
    is_plain = (op.source.type.rank, op.reduced_dims) == (2, [0]) and not op.active_lanes
    if op.kind not in ("minsi", "minui") or not is_plain:
        return rewriter.decline("it is not a plain minimum of the rows of a matrix")
    least = op.accumulator
    for i in range(op.source.type.shape[0]):
        least = build.minimum(vector.Extract.of(op.source, [i]), least)
    rewriter.replace(op, least)


exhibit(
    unroll_minimum,
    "unroll_to_elementwise",
    _reduction("minui", "2x2xi32", [0], "2xi32"),
    "To this reduction, how large is -1?",
    "An i32 has no sign of its own. `minui` reads -1 as the largest number that there is.",
    ("build.minimum(", "op.combining("),
)


@pattern(MultiReduction)
def unroll_as_tree(op: MultiReduction, rewriter: Rewriter) -> None:
    """Combine the rows in pairs, and then those in pairs, so that few steps wait for another."""
    if (op.source.type.rank, op.reduced_dims) != (2, [0]) or op.active_lanes:
        return rewriter.decline("it is masked, or does not reduce the rows of a matrix")
    rows = [vector.Extract.of(op.source, [i]) for i in range(op.source.type.shape[0])]
    while len(rows) > 1:
        pairs = zip(rows[::2], rows[1::2], strict=False)
        rows = [op.combining(*pair) for pair in pairs]
    rewriter.replace(op, op.combining(op.accumulator, rows[0]))


exhibit(
    unroll_as_tree,
    "unroll_to_elementwise",
    _reduction("add", "3x2xf32", [0], "2xf32"),
    "Regrouping is allowed. But count the rows.",
    "Of an odd number of rows, the last has no partner, and is dropped.",
    ("for pair in pairs]", "for pair in pairs] + rows[len(rows) // 2 * 2 :]"),
)
