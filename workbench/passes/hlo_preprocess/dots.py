"""Making dots regular: each ends as a matrix product, or as a batch of them."""

from collections.abc import Sequence

from workbench import build
from workbench.dialects.stablehlo.contraction import Contraction
from workbench.dialects.stablehlo.convolution import AnyConvolution
from workbench.dialects.stablehlo.dots import Dot, DotDimensions, DotGeneral, Side
from workbench.dialects.stablehlo.elementwise import Convert
from workbench.ir import Index, Value
from workbench.rewrite import Rewriter, pattern

Group = tuple[int, ...]


def _result_sizes(op: DotGeneral) -> list[Index]:
    left, right = op.sides
    return build.sizes_of(op.lhs, left.batch + left.free) + build.sizes_of(op.rhs, right.free)


def _regrouped(x: Value, groups: Sequence[Group]) -> Value:
    """`x` with one axis for each group of its axes, in this order."""
    order = sum(groups, ())
    return build.merge_axes(
        build.transpose(x, order), [[order.index(a) for a in g] for g in groups]
    )


def _matrix_product(op: Contraction, lhs: Value, rhs: Value) -> Value:
    """A `dot` with the precision and the element type of `op`. Either side may be a vector."""
    type = op.type.with_shape(lhs.type.shape[:-1] + rhs.type.shape[1:])
    return Dot.of(lhs, rhs, attributes=op.precision_attributes, type=type)


@pattern(DotGeneral)
def dot_general_to_dot(op: DotGeneral, rewriter: Rewriter) -> None:
    """With no batch, merge each side's free axes and its contracting axes: a matrix product.

        dot_general %a, %b, contracting_dims = [2] x [1] : (tensor<2x3x4>, tensor<5x4>)
    becomes
        %y = dot (reshape %a), (transpose %b) : (tensor<6x4>, tensor<4x5>)
        reshape %y : tensor<2x3x5>

    A batch of one is as good as none.
    """
    left, right = op.sides
    if any(op.lhs.type.shape[axis] != 1 for axis in left.batch):
        return rewriter.decline(f"it has the batch axes {list(left.batch)}, and a dot has none")
    if op.algorithm is not None:
        return rewriter.decline("it names an algorithm, and a dot has no place for one")

    def operand(x: Value, batch: Group, groups: list[Group]) -> Value:
        return _regrouped(x, [batch + groups[0], *groups[1:]])

    # A side with no free axis becomes a vector.
    rows, columns = ([side.free] if side.free else [] for side in op.sides)
    lhs = operand(op.lhs, left.batch, [*rows, left.contracting])
    rhs = operand(op.rhs, right.batch, [right.contracting, *columns])
    product = _matrix_product(op, lhs, rhs)
    if left.batch or max(len(left.free), len(right.free)) > 1:
        product = build.reshape(product, _result_sizes(op))
    rewriter.replace_casting(op, product)


@pattern(DotGeneral)
def collapse_dot_to_rank_3(op: DotGeneral, rewriter: Rewriter) -> None:
    """Merge the batch axes, the free axes and the contracting axes, where that moves no data.

        dot_general %a, %b, batching_dims = [0, 1] x [0, 1] : (tensor<2x3x4x5>, tensor<2x3x5x6>)
    becomes
        %y = dot_general (reshape %a), (reshape %b) : (tensor<6x4x5>, tensor<6x5x6>)
        reshape %y : tensor<2x3x4x6>
    """
    if not op.sides[0].batch:
        return rewriter.decline("it has no batch axis")
    if all(len(group) <= 1 for side in op.sides for group in side):
        return rewriter.decline("it has at most one batch, free and contracting axis on each side")
    left, right = _with_pairs_sorted(op)
    # A matrix product sums over the last axis on the left, and over the middle one on the right.
    lhs_summed, rhs_summed = _summed_axis(left, (2, 1)), _summed_axis(right, (1, 2))
    if lhs_summed is None or rhs_summed is None:
        name, side = ("left", left) if lhs_summed is None else ("right", right)
        return rewriter.decline(
            f"on the {name}, the batch axes {list(side.batch)} and the contracting axes "
            f"{list(side.contracting)} cannot be merged without moving data"
        )
    lhs = build.merge_axes(op.lhs, _three_groups(left, lhs_summed))
    rhs = build.merge_axes(op.rhs, _three_groups(right, rhs_summed))
    shape = [lhs.type.shape[0], lhs.type.shape[3 - lhs_summed], rhs.type.shape[3 - rhs_summed]]
    axes = DotDimensions((0,), (0,), (lhs_summed,), (rhs_summed,))
    product = op.remake(
        lhs=lhs, rhs=rhs, dot_dimension_numbers=axes, result_types=[op.type.with_shape(shape)]
    )
    rewriter.replace_casting(op, build.reshape(product.result, _result_sizes(op)))


def _with_pairs_sorted(op: DotGeneral) -> list[Side]:
    """Contracting axes come in pairs. Those may be listed in any order, but must stay together."""
    pairs = sorted(zip(*(side.contracting for side in op.sides), strict=True))
    return [
        side._replace(contracting=tuple(pair[i] for pair in pairs))
        for i, side in enumerate(op.sides)
    ]


def _three_groups(side: Side, summed: int) -> list[Group]:
    """The batch, the free and the contracting axes, with the last of these at place `summed`."""
    groups = [side.batch, side.free]
    groups.insert(summed, side.contracting)
    return groups


def _summed_axis(side: Side, choices: Sequence[int]) -> int | None:
    """The first of these places for the contracting axes that leaves all axes in their order."""
    orders = {summed: list(sum(_three_groups(side, summed), ())) for summed in choices}
    return next((summed for summed, order in orders.items() if order == sorted(order)), None)


@pattern(DotGeneral)
def transpose_dot_to_batch_matmul(op: DotGeneral, rewriter: Rewriter) -> None:
    """Transpose the operands to (batch, free, contracting) and (batch, contracting, free).

        dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [2]
    becomes
        %t = transpose %b, dims = [0, 2, 1]
        dot_general %a, %t, batching_dims = [0] x [0], contracting_dims = [2] x [1]
    """
    left, right = op.sides
    if not left.batch:
        return rewriter.decline("it has no batch axis")
    orders = left.batch + left.free + left.contracting, right.batch + right.contracting + right.free
    if all(list(order) == sorted(order) for order in orders):
        return rewriter.decline("its axes are already in the order of a batch of matrix products")
    lhs, rhs = map(build.transpose, op.operands, orders)
    # The four lists of axes alternate between the left and the right.
    moved = (tuple(map(order.index, g)) for order, g in zip(orders * 2, op.dimensions, strict=True))
    product = op.remake(
        lhs=lhs, rhs=rhs, dot_dimension_numbers=DotDimensions(*moved), result_types=[op.type]
    )
    rewriter.replace(op, product.result)


@pattern(Dot)
def drop_unit_axes_of_dot(op: Dot, rewriter: Rewriter) -> None:
    """A matrix of one row, or of one column, is a vector.

        dot %a, %b : (tensor<1x8>, tensor<8x4>)
    becomes
        reshape (dot (reshape %a), %b : (tensor<8>, tensor<8x4>)) : tensor<1x4>
    """
    has_one_row, has_one_column = op.lhs.type.shape[:-1] == (1,), op.rhs.type.shape[1:] == (1,)
    if not (has_one_row or has_one_column):
        return rewriter.skip("neither side is a matrix that is known to be 1 wide")
    lhs = build.merge_axes(op.lhs, [[0, 1]]) if has_one_row else op.lhs
    rhs = build.merge_axes(op.rhs, [[0, 1]]) if has_one_column else op.rhs
    product = _matrix_product(op, lhs, rhs)
    sizes = build.sizes_of(op.lhs)[:-1] + build.sizes_of(op.rhs)[1:]
    rewriter.replace_casting(op, build.reshape(product, sizes))


@pattern(Contraction)
def absorb_widening(op: Contraction, rewriter: Rewriter) -> None:
    """Multiply narrow floats as they are: the op widens each one itself, without a copy.

        dot (convert %a), (convert %b) : %a and %b are f16, the rest f32
    becomes
        dot %a, %b : (f16, f16) -> f32
    """

    def narrow(x: Value) -> Value:
        source = x.op.operands[0] if isinstance(x.op, Convert) else x
        elements = source.type.element, x.type.element
        widens = {e.kind for e in elements} == {"float"} and elements[0].bits < elements[1].bits
        return source if widens and x.type.element == op.type.element else x

    lhs, rhs = narrow(op.lhs), narrow(op.rhs)
    if (lhs, rhs) == (op.lhs, op.rhs):
        return rewriter.skip(f"neither operand is a narrower float converted to {op.type.element}")
    if isinstance(op, AnyConvolution) and lhs.type.element != rhs.type.element:
        return rewriter.decline(
            f"a convolution cannot multiply {lhs.type.element} by {rhs.type.element}"
        )
    rewriter.set_operand(op, 0, lhs)
    rewriter.set_operand(op, 1, rhs)


PATTERNS = [
    dot_general_to_dot,
    collapse_dot_to_rank_3,
    transpose_dot_to_batch_matmul,
    drop_unit_axes_of_dot,
]
