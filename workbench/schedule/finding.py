"""The steps that only find ops, or rearrange the script."""

from collections.abc import Iterator
from typing import Any

from workbench.dialects import scf
from workbench.dialects.extras import affine
from workbench.dialects.extras.scf import Forall, Parallel
from workbench.dialects.linalg_ext.parallel import InParallel
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.tiling import Tileable
from workbench.dialects.transform import scripts
from workbench.ir import Error, Operation, counted
from workbench.rewrite import Rewriter
from workbench.schedule.handles import Handles, Ops, is_script, step
from workbench.syntax.attribute_printer import attribute_text

_LOOPS = scf.For, scf.While, Forall, Parallel, affine.For, affine.Parallel, InParallel
_INTERFACES: dict[str | None, Any] = {
    "LinalgOp": LoopNest,
    "TilingInterface": Tileable,
    "LoopLikeInterface": _LOOPS,
    None: Operation,
}


def _inner_first(op: Operation) -> Iterator[Operation]:
    for inner in (inner for region in op.regions for inner in region.ops):
        yield from _inner_first(inner)
    yield op


@step(scripts.Match)
def match(op: scripts.Match, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Find the ops that fit. As upstream, a loop comes after the ops inside it."""

    def fits(x: Operation) -> bool:
        has = {
            key: attribute_text(x.canonical_attribute(key)) for key in x.attributes.keys() & wanted
        }
        return (
            (op.ops is None or x.name in op.ops)
            and isinstance(x, _INTERFACES[op.interface])
            and has == wanted
            and (op.result_type is None or x.result_types == [op.result_type])
        )

    wanted = {key: attribute_text(value) for key, value in (op.wanted or {}).items()}
    return [[x for x in _inner_first(handles.one(op.target)) if not is_script(x) and fits(x)]]


@step(scripts.Cast, scripts.MergeHandles)
def hand_on(op: scripts.Step, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Give the ops of some handles another one."""
    ops = [x for handle in op.operands for x in handles[handle]]
    return [list(dict.fromkeys(ops)) if op.attributes.get("deduplicate") else ops]


@step(scripts.SplitHandle)
def split_handle(op: scripts.SplitHandle, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Give each op of a handle one of its own."""
    ops, count = handles[op.target], len(op.results)
    is_short = len(ops) < count and op.needs_all and (ops or not op.may_be_empty)
    if is_short or (len(ops) > count and op.overflow_result not in range(count)):
        raise Error(f"{op.target} stands for {counted(len(ops), 'op')}, not {count}")
    spare = {op.overflow_result: ops[count:]}
    return [[*ops[n : n + 1], *spare.get(n, ())] for n in range(count)]


@step(scripts.GetParent)
def get_parent(op: scripts.GetParent, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Go outwards from each op, to the first that fits."""
    parents = []
    for inner in handles[op.target]:
        _, *around = inner.ancestors()
        around = [
            x for x in around if op.op_name in (None, x.name) and x.is_isolated >= op.isolated
        ]
        if not 0 < op.nth_parent <= len(around):
            raise Error(f"no such op is around the {inner.name}")
        parents.append(around[op.nth_parent - 1])
    return [list(dict.fromkeys(parents)) if op.deduplicate else parents]


@step(scripts.GetProducer)
def get_producer(op: scripts.GetProducer, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Go from each op to the one that makes an operand of it."""
    producers = []
    for user in handles[op.target]:
        operand = dict(enumerate(user.operands)).get(op.operand_number)
        if not (operand and operand.op):
            raise Error(f"no op makes an operand {op.operand_number} of the {user.name}")
        producers.append(operand.op)
    return [producers]


@step(scripts.Include)
def include(op: scripts.Include, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Copy the steps of the other sequence here. They are the next to run."""
    if any(
        isinstance(x, scripts.Include) and x.sequence is op.sequence for x in op.sequence.walk()
    ):
        raise Error(f"@{op.sequence.sym_name} includes itself")
    rewriter.replace(op, rewriter.inline(op.sequence.body, op.operands))
    return []


@step(scripts.Foreach)
def foreach(op: scripts.Foreach, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Split the handle, and copy the steps once for each of its ops."""
    types = [op.target.type] * len(handles[op.target])
    for handle in scripts.SplitHandle.make(op.target, result_types=types).results if types else ():
        rewriter.inline(op.body, [handle])
    rewriter.erase(op)
    return []


PATTERNS = [match, hand_on, split_handle, get_parent, get_producer, include, foreach]
