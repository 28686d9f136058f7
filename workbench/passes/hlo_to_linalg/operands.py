"""Getting values into and out of loop nests: as scalars, as indices, and through regions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from workbench.dialects import indexing, linalg
from workbench.dialects.builtin import sign_cast, signless
from workbench.dialects.constant import splat_element
from workbench.dialects.stablehlo.bits import BitcastConvert
from workbench.dialects.stablehlo.elementwise import HloElementwise
from workbench.ir import (
    DYNAMIC,
    INDEX,
    AffineMap,
    Block,
    Builder,
    Index,
    Operation,
    ScalarType,
    Type,
    Value,
    constant_value,
)
from workbench.passes.hlo_to_linalg.formulas import Scalars
from workbench.passes.hlo_to_linalg.scalars import convert, formula_for
from workbench.rewrite import Rewriter


def element_of(b: Builder, tensor: Value, position: Sequence[Index] = ()) -> Value:
    """One element, as a signless scalar."""
    if (splat := splat_element(tensor)) is not None:
        return Scalars(b).constant(splat, tensor.type.element)
    return b.value("tensor.extract", signless(b, tensor), position)


def index_in(b: Builder, tensor: Value, position: Sequence[int] = ()) -> Index:
    """One element of an integer tensor, as an index."""
    if (array := constant_value(tensor)) is not None:
        return min(int(array[tuple(position)]), 2**63 - 1)
    return as_index(b, element_of(b, tensor, position), tensor.type.element)


def as_index(b: Builder, scalar: Value, element: ScalarType) -> Value:
    s = Scalars(b)
    if element.name == "ui64":  # Its upper half would turn negative.
        scalar = s.minui(scalar, 2**63 - 1)
    return convert(s, scalar, element, INDEX)


def result_sizes_like(
    b: Builder, result: Value, size_at_run_time: Callable[[int], Index]
) -> list[Index]:
    """The sizes of a result: those in its type, and a computed one for each `?`."""
    return [
        size_at_run_time(axis) if n == DYNAMIC else n for axis, n in enumerate(result.type.shape)
    ]


def filled(b: Builder, scalar: Value, sizes: Sequence[Index]) -> Value:
    return linalg.fill(b, scalar, indexing.empty_tensor(b, sizes, scalar.type.element))


def generate(
    b: Builder, sizes: Sequence[Index], element: ScalarType, compute: Callable[[list[Value]], Value]
) -> Value:
    """A tensor whose element at each position is `compute(position)`."""

    def body(_: Value) -> list[Value]:
        return [compute([b.value("linalg.index", dim=loop) for loop in range(len(sizes))])]

    output = indexing.empty_tensor(b, sizes, element.signless)
    return linalg.generic(b, [], [output], [AffineMap.identity(len(sizes))], body)[0]


def map_elements(
    b: Builder, tensors: Sequence[Value], type: Type, compute: Callable[..., Value]
) -> Value:
    """A tensor whose element at each position is `compute(the tensors' elements there)`."""
    shape = [max(n) for n in zip(type.shape, *(x.type.shape for x in tensors), strict=True)]
    inputs = [signless(b, indexing.cast(b, x, x.type.with_shape(shape))) for x in tensors]
    output = indexing.empty_tensor(b, indexing.sizes_of(b, inputs[0]), type.element.signless)
    maps = [AffineMap.identity(len(shape))] * (len(inputs) + 1)
    return linalg.generic(b, inputs, [output], maps, lambda *xs: [compute(*xs[:-1])])[0]


def replace_casting(rewriter: Rewriter, op: Operation, values: Sequence[Value]) -> None:
    """Replace `op` by values whose types may differ from its own in signedness and in `?`s."""
    rewriter.replace(
        op, [cast_like(rewriter, *pair) for pair in zip(values, op.results, strict=True)]
    )


def cast_like(b: Builder, value: Value, like: Value) -> Value:
    return indexing.cast(b, sign_cast(b, value, like.type.element), like.type)


def inline_on_scalars(b: Builder, block: Block, arguments: Sequence[Value]) -> list[Value]:
    """Copy a region on tensors of rank 0, such as a combiner, so that it works on scalars.

    An op with no scalar form is copied as it is, between ops that wrap and unwrap its values.
    """
    scalars = dict(zip(block.arguments, arguments, strict=True))
    tensors: dict[Value, Value] = {}

    def as_scalar(value: Value) -> Value:
        if value not in scalars:
            scalars[value] = element_of(b, tensors.get(value, value))
        return scalars[value]

    for op in block.ops[:-1]:
        is_scalar = op.is_elementwise and op.type.rank == 0
        formula = (
            formula_for(op)
            if is_scalar and isinstance(op, HloElementwise | BitcastConvert)
            else None
        )
        if formula is not None:
            scalars[op.result] = formula(Scalars(b), *map(as_scalar, op.operands))
            continue
        for value in (*op.operands, *(v for region in op.regions for v in region.captures())):
            if value in scalars and value not in tensors:
                type = value.type.with_element(value.type.element.signless)
                tensors[value] = cast_like(
                    b, b.value("tensor.from_elements", scalars[value], type=type), value
                )
        b.clone(op, tensors)
    return [as_scalar(value) for value in block.terminator.operands]
