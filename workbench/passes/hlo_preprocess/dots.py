"""Making dots regular: each ends as a matrix product, or as a batch of them."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.dialects.stablehlo.contraction import Contraction
from workbench.dialects.stablehlo.convolution import AnyConvolution
from workbench.dialects.stablehlo.dots import Dot, DotDimensions, DotGeneral
from workbench.dialects.stablehlo.elementwise import Convert
from workbench.ir import Index, Type, Value
from workbench.passes.tensor_builder import Tensors
from workbench.rewrite import Rewriter, pattern

Group = tuple[int, ...]


def _result_sizes(t: Tensors, op: DotGeneral) -> list[Index]:
    left, right = op.sides
    return t.sizes(op.lhs, left.batch + left.free) + t.sizes(op.rhs, right.free)


def _regrouped(t: Tensors, x: Value, groups: Sequence[Group]) -> Value:
    """`x` with one axis for each group of its axes, in this order."""
    order = sum(groups, ())
    return t.merge_axes(t.transpose(x, order), [[order.index(a) for a in g] for g in groups])


def _like(
    rewriter: Rewriter, op: DotGeneral, operands: Sequence[Value], type: Type, *axes: Group
) -> Value:
    attributes = op.attributes | {"dot_dimension_numbers": DotDimensions(*axes)}
    return rewriter.create(op.name, operands, [type], attributes).result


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
    t = Tensors(rewriter)
    rows, columns = ([side.free] if side.free else [] for side in (left, right))
    lhs_groups, rhs_groups = [*rows, left.contracting], [right.contracting, *columns]
    lhs_groups[0], rhs_groups[0] = left.batch + lhs_groups[0], right.batch + rhs_groups[0]
    lhs, rhs = _regrouped(t, op.lhs, lhs_groups), _regrouped(t, op.rhs, rhs_groups)
    type = op.type.with_shape(lhs.type.shape[:-1] + rhs.type.shape[1:])
    product = t.dot(lhs, rhs, type=type, **op.precision_attributes)
    same_axes = not left.batch and max(len(left.free), len(right.free)) <= 1
    t.replace(op, product if same_axes else t.reshape(product, _result_sizes(t, op)))


@pattern(DotGeneral)
def collapse_dot_to_rank_3(op: DotGeneral, rewriter: Rewriter) -> None:
    """Merge the batch axes, the free axes and the contracting axes, where that moves no data.

        dot_general %a, %b, batching_dims = [0, 1] x [0, 1] : (tensor<2x3x4x5>, tensor<2x3x5x6>)
    becomes
        %y = dot_general (reshape %a), (reshape %b) : (tensor<6x4x5>, tensor<6x5x6>)
        reshape %y : tensor<2x3x4x6>
    """
    left, right = op.sides
    if not left.batch:
        return rewriter.decline("it has no batch axis")
    if max(map(len, (*left, *right))) == 1:
        return rewriter.decline("it has at most one batch, free and contracting axis on each side")
    # The pairs may be listed in any order, but each pair must stay together.
    pairs = sorted(zip(left.contracting, right.contracting, strict=True))
    sides = [s._replace(contracting=tuple(p[i] for p in pairs)) for i, s in enumerate(op.sides)]
    layouts = []
    for name, (batch, free, contracting) in zip(("left", "right"), sides, strict=True):
        choices = [[batch, free, contracting], [batch, contracting, free]]
        in_order = [
            groups for groups in choices if sorted(sum(groups, ())) == list(sum(groups, ()))
        ]
        if not in_order:
            return rewriter.decline(
                f"on the {name}, the batch axes {list(batch)} and the contracting axes "
                f"{list(contracting)} cannot be merged without moving data"
            )
        preferred = in_order[0 if name == "left" else -1]
        layouts.append((preferred, 2 if preferred is choices[0] else 1))

    t = Tensors(rewriter)
    (lhs_groups, lhs_summed), (rhs_groups, rhs_summed) = layouts
    lhs, rhs = t.merge_axes(op.lhs, lhs_groups), t.merge_axes(op.rhs, rhs_groups)
    shape = [lhs.type.shape[0], lhs.type.shape[3 - lhs_summed], rhs.type.shape[3 - rhs_summed]]
    axes = (0,), (0,), (lhs_summed,), (rhs_summed,)
    product = _like(rewriter, op, [lhs, rhs], op.type.with_shape(shape), *axes)
    t.replace(op, t.reshape(product, _result_sizes(t, op)))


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
    operands = list(map(Tensors(rewriter).transpose, op.operands, orders))
    axes = (tuple(map(order.index, g)) for order, g in zip(orders * 2, op.dimensions, strict=True))
    rewriter.replace(op, _like(rewriter, op, operands, op.type, *axes))


@pattern(Dot)
def drop_unit_axes_of_dot(op: Dot, rewriter: Rewriter) -> None:
    """A matrix of one row, or of one column, is a vector.

        dot %a, %b : (tensor<1x8>, tensor<8x4>)
    becomes
        reshape (dot (reshape %a), %b : (tensor<8>, tensor<8x4>)) : tensor<1x4>
    """
    thin = op.lhs.type.shape[:-1] == (1,), op.rhs.type.shape[1:] == (1,)
    if not any(thin):
        return
    t = Tensors(rewriter)
    lhs, rhs = (
        t.merge_axes(x, [[0, 1]]) if is_thin else x
        for x, is_thin in zip(op.operands, thin, strict=True)
    )
    type = op.type.with_shape(lhs.type.shape[:-1] + rhs.type.shape[1:])
    product = t.dot(lhs, rhs, type=type, **op.precision_attributes)
    t.replace(op, t.reshape(product, t.sizes(op.lhs)[:-1] + t.sizes(op.rhs)[1:]))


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
        return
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
