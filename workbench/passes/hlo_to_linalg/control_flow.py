"""Loops and branches. They keep their tensors; only the condition becomes a scalar."""

from collections.abc import Sequence

from workbench import build
from workbench.dialects import scf
from workbench.dialects.stablehlo.control_flow import Branching, If, While
from workbench.ir import Value, types_of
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
        scf.Condition.make(build.element_of(go_on), before.block.arguments)
    with rewriter.region(types_of(inits)) as after:
        results = rewriter.inline(body, everything(after.block.arguments))
        scf.Yield.make([results[i] for i in changing])
    loop = scf.While.make(inits, result_types=types_of(inits), regions=[before, after])
    rewriter.replace(op, everything(loop.results))


@pattern(Branching)
def branches_to_scf(op: Branching, rewriter: Rewriter) -> None:
    """Become `scf.if`, or a binary search of them. The last branch takes every other index."""

    def choose(first: int, end: int) -> Sequence[Value]:
        if end - first == 1:
            values = build.inline(op.regions[first].block, [])
            return [build.cast(*pair) for pair in zip(values, op.result_types, strict=True)]
        middle = (first + end) // 2
        if isinstance(op, If):
            is_early = build.element_of(op.predicate)
        else:
            is_early = build.is_within(build.index_in(op.operands[0]), middle)
        with build.when(is_early) as branch:
            branch.gives(*choose(first, middle))
            branch.otherwise()
            branch.gives(*choose(middle, end))
        return branch.results

    rewriter.replace(op, choose(0, len(op.regions)))


PATTERNS = [while_to_scf, branches_to_scf]
