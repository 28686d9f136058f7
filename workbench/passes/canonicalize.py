"""`canonicalize`: small clean-ups that are always worth making, and never change a bit."""

from collections import ChainMap
from collections.abc import Hashable

import numpy as np

from workbench import build
from workbench.dialects import vector
from workbench.dialects.func import Function
from workbench.dialects.shared.reduction import Reduction
from workbench.dialects.stablehlo.elementwise import Convert, HloElementwise
from workbench.dialects.stablehlo.shapes import BroadcastInDim, Reshape, Transpose
from workbench.dialects.vector.masks import vector_type
from workbench.dialects.vector.reductions import MultiReduction
from workbench.interpreter import Interpreter
from workbench.ir import Block, MemRefType, Operation, Value, fingerprint, splat_element, types_of
from workbench.passes.shared.masks import maskable_pattern
from workbench.rewrite import EXTRAS, Phase, Rewriter, define_pass, once, pattern, repeatedly


@pattern(HloElementwise, BroadcastInDim, Reshape, Transpose)
def fold_constants(op: Operation, rewriter: Rewriter) -> None:
    """Compute an op now, if each of its operands is one number repeated.

    Larger constants are left to run, so that their lowering can be watched.
    """
    is_elementwise = isinstance(op, HloElementwise)
    operands = op.operands if is_elementwise else op.operands[:1]
    elements = [splat_element(value) for value in operands]
    if any(element is None for element in elements):
        return rewriter.skip("not every operand is a constant that repeats one number")
    if not op.type.is_static:
        return rewriter.skip(f"a constant cannot be a {op.type}")
    with np.errstate(all="ignore"):
        arrays = map(np.asarray, elements)
        value = op.evaluate(Interpreter(), *arrays) if is_elementwise else elements[0]
        rewriter.replace(op, build.constant(value, op.type))


@pattern(Convert, BroadcastInDim, Reshape, Transpose)
def drop_idle_op(op: Operation, rewriter: Rewriter) -> None:
    """Drop a conversion, broadcast, reshape or transpose that gives back its operand."""
    order = op.attributes.get("permutation") or op.attributes.get("broadcast_dimensions") or ()
    source = op.operands[0]
    if source.type != op.type:
        return rewriter.skip(f"it makes a {op.type} of a {source.type}")
    if list(order) != sorted(order):
        return rewriter.skip(f"it puts the axes in the order {list(order)}")
    if not op.type.is_static and len(op.operands) > 1:
        return rewriter.skip("the sizes that it gives are known only at run time")
    rewriter.replace(op, source)


@pattern(Reshape)
def merge_reshapes(op: Reshape, rewriter: Rewriter) -> None:
    """Of two reshapes in a row, only the second matters."""
    if not isinstance(op.operand.op, Reshape):
        return rewriter.skip("its operand is not a reshape")
    rewriter.set_operand(op, 0, op.operand.op.operand)


@pattern(Transpose)
def merge_transposes(op: Transpose, rewriter: Rewriter) -> None:
    """Two transposes in a row are one."""
    first = op.operand.op
    if not isinstance(first, Transpose):
        return rewriter.skip("its operand is not a transpose")
    order = [first.permutation[axis] for axis in op.permutation]
    rewriter.replace(op, Transpose.of(first.operand, permutation=order, type=op.type))


@maskable_pattern(MultiReduction)
def drop_unit_reduction(op: MultiReduction, rewriter: Rewriter) -> Value | None:
    """Reducing dimensions of size 1 only combines each lane with its accumulator.

        multi_reduction <add>, %v, %acc [1] : vector<4x1>
    becomes
        arith.addf (shape_cast %v), %acc : vector<4>
    """
    type = vector_type(op.source)
    if any(type.shape[dim] > 1 or type.scalable[dim] for dim in op.reduced_dims):
        return rewriter.skip(f"the dimensions {op.reduced_dims} of {type} are not all of size 1")

    def squeezed(lanes: Value) -> Value:
        if not op.parallel_dims:
            return vector.Extract.of(lanes, [0] * type.rank)
        return vector.ShapeCast.of(lanes, type=op.type.with_element(lanes.type.element))

    source, mask = op.source_and_mask(squeezed)
    return op.combine_lanes(source, op.accumulator, mask)


@pattern(Function)
def merge_duplicates(op: Function, rewriter: Rewriter) -> None:
    """Where a function computes the same thing twice, use the first result both times."""

    def visit(block: Block, seen: ChainMap[Hashable, Operation]) -> None:
        for inner in block.ops:
            for nested in (nested for region in inner.regions for nested in region.blocks):
                visit(nested, ChainMap() if inner.is_isolated else seen.new_child())
            if _depends_only_on_operands(inner):
                key = _description(inner, {})
                if seen.setdefault(key, inner) is not inner:
                    rewriter.replace(inner, seen[key].results)

    if op.has_body:
        visit(op.body, ChainMap())
    if not rewriter.changed:
        rewriter.skip("it computes nothing twice")


def _description(op: Operation, numbers: dict[Value, int]) -> Hashable:
    """Equal for ops that do the same. Values inside regions are known by their `numbers`."""
    operands = tuple(numbers.get(x, x) for x in op.operands)
    regions = []
    for block in (block for region in op.regions for block in region.blocks):
        inside = [*block.arguments, *(result for inner in block.ops for result in inner.results)]
        numbers.update({value: len(numbers) + n for n, value in enumerate(inside)})
        ops = (_description(inner, numbers) for inner in block.ops)
        regions.append((*types_of(block.arguments), *ops))
    return op.name, operands, tuple(op.result_types), fingerprint(op.attributes), *regions


def _depends_only_on_operands(op: Operation) -> bool:
    if (
        (op.regions and not isinstance(op, Reduction))
        or op.has_effects
        or (not op.operands and op.name.startswith(("tensor.", "linalg.")))
    ):
        return False
    in_memory = any(isinstance(value.type, MemRefType) for value in (*op.operands, *op.results))
    return not in_memory and not (op.parent_op and op.parent_op.name == "vector.mask")


@define_pass("canonicalize")
def canonicalize() -> list[Phase]:
    """Fold constants, and remove ops that do nothing, are not used or repeat an earlier one."""
    simplify = fold_constants, drop_idle_op, merge_reshapes, merge_transposes, drop_unit_reduction
    return [repeatedly(*simplify, *EXTRAS["canonicalize"]), once(merge_duplicates)]
