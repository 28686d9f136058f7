"""Tuples. Loops, branches and functions are given the members instead, and the rest folds away."""

from collections.abc import Iterator, Sequence

from workbench import build
from workbench.dialects import stablehlo
from workbench.dialects.func import Call, Function, create_function
from workbench.dialects.stablehlo.control_flow import Branching, While
from workbench.ir import Operation, Region, TupleType, Type, Value, types_of
from workbench.ir.types import without_tuples
from workbench.rewrite import Rewriter, pattern


def _unpacked(values: Sequence[Value]) -> list[Value]:
    flat = []
    for value in values:
        if isinstance(value.type, TupleType):
            numbers = range(len(value.type.members))
            members = [stablehlo.GetTupleElement.of(value, index=n) for n in numbers]
            flat += _unpacked(members)
        else:
            flat.append(value)
    return flat


def _packed(flat: Iterator[Value], types: Sequence[Type]) -> list[Value]:
    return [
        stablehlo.Tuple.of(_packed(flat, type.members))
        if isinstance(type, TupleType)
        else next(flat)
        for type in types
    ]


def _flattened(region: Region, isolated: bool = False) -> Region:
    """A copy of the region that takes and gives members."""
    block, types = region.block, types_of(region.block.arguments)

    def body(*members: Value) -> list[Value]:
        return _unpacked(build.inline(block, _packed(iter(members), types)))

    return build.region_of(without_tuples(types), body, type(block.terminator), isolated)


def _has_tuple(types: Sequence[Type]) -> bool:
    return any(isinstance(type, TupleType) for type in types)


@pattern(While, Branching, Call)
def pass_members(op: Operation, rewriter: Rewriter) -> None:
    """A loop, branch or call that hands on a tuple hands on its members instead."""
    if not _has_tuple(types_of((*op.operands, *op.results))):
        return rewriter.skip("it takes and gives no tuple")
    operands, regions = _unpacked(op.operands), [_flattened(region) for region in op.regions]
    flat = op.with_values(operands, without_tuples(op.result_types), regions)
    rewriter.replace(op, _packed(iter(flat.results), op.result_types))


@pattern(Function)
def return_members(op: Function, rewriter: Rewriter) -> None:
    """A function that takes or gives a tuple takes or gives its members instead."""
    if not (op.has_body and _has_tuple(op.function_type.inputs + op.function_type.results)):
        return rewriter.skip("it takes and gives no tuple, or has no body")
    body = _flattened(op.regions[0], isolated=True)
    kept = {k: v for k, v in op.attributes.items() if k not in ("arg_attrs", "res_attrs")}
    rewriter.erase(op)
    create_function(rewriter, op.sym_name, body, **kept)


PATTERNS = [pass_members, return_members]
