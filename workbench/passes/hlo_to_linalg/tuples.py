"""Tuples. Loops, branches and functions are given the members instead, and the rest folds away."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from workbench.dialects.func import Call, Function, create_function
from workbench.dialects.stablehlo.control_flow import Branching, While
from workbench.ir import Builder, Operation, Region, TupleType, Type, Value, types_of
from workbench.ir.types import without_tuples
from workbench.rewrite import Rewriter, pattern


def _unpacked(b: Builder, values: Sequence[Value]) -> list[Value]:
    flat = []
    for value in values:
        if isinstance(value.type, TupleType):
            numbers = range(len(value.type.members))
            members = [b.value("stablehlo.get_tuple_element", value, index=n) for n in numbers]
            flat += _unpacked(b, members)
        else:
            flat.append(value)
    return flat


def _packed(b: Builder, flat: Iterator[Value], types: Sequence[Type]) -> list[Value]:
    return [
        b.value("stablehlo.tuple", _packed(b, flat, type.members))
        if isinstance(type, TupleType)
        else next(flat)
        for type in types
    ]


def _flattened(b: Builder, region: Region, isolated: bool = False) -> Region:
    """A copy of the region that takes and gives members."""
    types = types_of(region.block.arguments)
    with b.region(without_tuples(types), isolated) as copy:
        results = b.inline(region.block, _packed(b, iter(copy.block.arguments), types))
        b.create(region.block.terminator.name, _unpacked(b, results))
    return copy


def _has_tuple(types: Sequence[Type]) -> bool:
    return any(isinstance(type, TupleType) for type in types)


@pattern(While, Branching, Call)
def pass_members(op: Operation, rewriter: Rewriter) -> None:
    """A loop, branch or call that hands on a tuple hands on its members instead."""
    if _has_tuple(types_of((*op.operands, *op.results))):
        operands = _unpacked(rewriter, op.operands)
        regions = [_flattened(rewriter, region) for region in op.regions]
        types = without_tuples(op.result_types)
        flat = rewriter.create(op.name, operands, types, op.attributes, regions)
        rewriter.replace(op, _packed(rewriter, iter(flat.results), op.result_types))


@pattern(Function)
def return_members(op: Function, rewriter: Rewriter) -> None:
    """A function that takes or gives a tuple takes or gives its members instead."""
    if op.has_body and _has_tuple(op.function_type.inputs + op.function_type.results):
        body = _flattened(rewriter, op.regions[0], isolated=True)
        per_value = ("arg_attrs", "res_attrs")
        kept = {key: value for key, value in op.attributes.items() if key not in per_value}
        rewriter.erase(op)
        create_function(rewriter, op.sym_name, body, **kept)


PATTERNS = [pass_members, return_members]
