"""Loops and branches. They keep their tensors; only the condition becomes a scalar."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.dialects import indexing, scf
from workbench.dialects.stablehlo.control_flow import Branching, If, While
from workbench.ir import Value, types_of
from workbench.passes.hlo_to_linalg.operands import element_of, index_in
from workbench.rewrite import Rewriter, pattern


@pattern(While)
def while_to_scf(op: While, rewriter: Rewriter) -> None:
    """Become `scf.while`. A value that the body hands on unchanged need not be carried."""
    condition, body = (region.block for region in op.regions)
    changing = [
        i for i, value in enumerate(body.terminator.operands) if value is not body.arguments[i]
    ]

    def everything(carried: Sequence[Value]) -> list[Value]:
        by_position = dict(zip(changing, carried, strict=True))
        return [by_position.get(i, init) for i, init in enumerate(op.inits)]

    inits = [op.inits[i] for i in changing]
    with rewriter.region(types_of(inits)) as before:
        (go_on,) = rewriter.inline(condition, everything(before.block.arguments))
        rewriter.create("scf.condition", [element_of(rewriter, go_on), before.block.arguments])
    with rewriter.region(types_of(inits)) as after:
        results = rewriter.inline(body, everything(after.block.arguments))
        rewriter.create("scf.yield", [results[i] for i in changing])
    loop = rewriter.create("scf.while", inits, types_of(inits), None, [before, after])
    rewriter.replace(op, everything(loop.results))


@pattern(Branching)
def branches_to_scf(op: Branching, rewriter: Rewriter) -> None:
    """Become `scf.if`, or a binary search of them. The last branch takes every other index."""

    def run(number: int) -> Sequence[Value]:
        values = rewriter.inline(op.regions[number].block, [])
        return [
            indexing.cast(rewriter, *pair) for pair in zip(values, op.result_types, strict=True)
        ]

    def choose(first: int, end: int) -> Sequence[Value]:
        if end - first == 1:
            return run(first)
        middle = (first + end) // 2
        if isinstance(op, If):
            is_below = element_of(rewriter, op.predicate)
        else:  # Read as unsigned, a negative index is too large.
            is_below = indexing.compare(rewriter, "ult", index_in(rewriter, op.operands[0]), middle)
        return scf.branch(
            rewriter, is_below, lambda: choose(first, middle), lambda: choose(middle, end)
        )

    rewriter.replace(op, choose(0, len(op.regions)))


PATTERNS = [while_to_scf, branches_to_scf]
