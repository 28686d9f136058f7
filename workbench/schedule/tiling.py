"""The steps that cut an op into tiles, and that bring another op into their loops."""

from collections.abc import Sequence

from workbench import build
from workbench.analysis.cuts import tile_length
from workbench.dialects import scf, tensor
from workbench.dialects.extras.scf import Forall, ForallEnd, ParallelInsertSlice
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.tiling import Box, Tileable
from workbench.dialects.transform import steps
from workbench.ir import INDEX, Builder, Error, Index, Operation, Value, counted, types_of
from workbench.ir.known import known
from workbench.passes.tile.loops import build_loops
from workbench.rewrite import Rewriter
from workbench.rewrite.driver import is_dead
from workbench.schedule.handles import Handles, Ops, collecting, each_op, step, work_at


def cuts_of(op: Tileable, sizes: Sequence[int]) -> dict[int, int]:
    """The tile size of each loop that is to be cut."""
    count = len(op.loop_kinds())
    if len(sizes) > count or min(sizes, default=0) < 0:
        raise Error(f"{op.name} has {counted(count, 'loop')}, and cannot be cut by {list(sizes)}")
    cuts = {loop: size for loop, size in enumerate(sizes) if size}
    for loop, size in cuts.items():
        if loop not in op.tileable_loops() or size % op.loop_step(loop):
            raise Error(f"loop d{loop} of {op.name} cannot be cut into tiles of {size}")
    return cuts


def require_order(op: Tileable, order: Sequence[int]) -> None:
    """Refuse an order of the reduction loops that the op's combiner may notice."""
    if list(order) != sorted(order) and not (isinstance(op, LoopNest) and op.accumulations()):
        raise Error(
            f"that would reorder the elements that {op.name} combines, and its combiner is not "
            "one that is known to be commutative"
        )


@each_op(steps.TileUsingFor, Tileable, "an op with loops")
def tile_using_for(
    tiling: steps.TileUsingFor, op: Tileable, rewriter: Rewriter, handles: Handles
) -> list[Ops]:
    """Replace an op by loops that run the same op on one slice at a time.

        linalg.matmul : 10x16 by 16x12, tile_sizes [4, 6]
    becomes
        for i in range(0, 10, 4):  for j in range(0, 12, 6):  linalg.matmul : 4x16 by 16x6
    """
    cuts, kinds, domain = cuts_of(op, tiling.sizes), op.loop_kinds(), op.static_domain()
    order = [*tiling.interchange, *range(len(tiling.interchange), len(kinds))]
    if sorted(order) != list(range(len(kinds))):
        raise Error(f"{list(tiling.interchange)} is no reordering of the loops of {op.name}")
    cuts = {loop: cuts[loop] for loop in order if loop in cuts}
    walked = [*cuts, *(loop for loop in range(len(kinds)) if cuts.get(loop) != 1)]
    require_order(op, [n for n in walked if kinds[n] == "reduction" and domain[n] != 1])
    with collecting(rewriter) as made:
        results = build_loops(rewriter, op, cuts, peel=False)
    rewriter.replace(op, results)
    loops = [x for x in made if isinstance(x, scf.For)][: len(cuts)]
    handles.disjoint |= {x.id for x, n in zip(loops, cuts, strict=True) if kinds[n] == "parallel"}
    return [_first_like(op, made), *([loop] for loop in loops)]


def _first_like(op: Operation, made: Ops) -> Ops:
    return [x for x in made if x.name == op.name][:1]


@each_op(steps.TileUsingForall, Tileable, "an op with loops")
def tile_using_forall(
    tiling: steps.TileUsingForall, op: Tileable, rewriter: Rewriter, handles: Handles
) -> list[Ops]:
    """Replace an op by an `scf.forall`, whose iterations each make one slice of its result."""
    cuts = cuts_of(op, tiling.sizes or tiling.num_threads)
    for loop in cuts.keys() - op.partitionable_loops():
        raise Error(f"the tiles of loop d{loop} of {op.name} would all update the same elements")
    if not cuts:
        raise Error("every size is 0, so there is no loop to make")
    domain = op.iteration_domain(rewriter)
    quotients = [build.ceil_divide(domain[loop], number) for loop, number in cuts.items()]
    given: list[Index] = list(cuts.values())
    counts, sizes = (quotients, given) if tiling.sizes else (given, quotients)
    offsets, lengths = list[Index]([0] * len(domain)), list(domain)
    outputs = op.outputs if op.on_tensors else ()
    with rewriter.region([*[INDEX] * len(cuts), *types_of(outputs)]) as body:
        counters, shared = body.block.arguments[: len(cuts)], body.block.arguments[len(cuts) :]
        for loop, counter, count, size in zip(cuts, counters, counts, sizes, strict=True):
            counter.name, offsets[loop], bound = "tile", counter * size, domain[loop]
            lengths[loop] = tile_length(offsets[loop], size, bound)
            if tiling.num_threads and (isinstance(bound, Value) or (count - 1) * size >= bound):
                if not isinstance(op, LoopNest) or any(
                    loop in m.loops - {*m.picked} for m in op.maps
                ):
                    raise Error(
                        f"a thread may get none of loop d{loop}; give `tile_sizes` for that"
                    )
                lengths[loop] = build.clamp(bound - offsets[loop], 0, size)
        parts = op.tile_parts(rewriter, shared or op.outputs, (offsets, lengths))
        with rewriter.region() as inserts:
            for part, whole, box in parts:
                starts, extents = box or ([], [])
                ParallelInsertSlice.make(part, whole, starts, extents, [1] * len(extents))
        ForallEnd.make(regions=[inserts])
    hint = {"mapping": tiling.attributes.get("mapping")}
    forall = Forall.make(
        [0] * len(cuts), counts, [1] * len(cuts), outputs, regions=[body], attributes=hint
    )
    rewriter.replace(op, forall.results)
    handles.disjoint.add(forall.id)
    return [_first_like(op, forall.body.ops), [forall]]


@step(steps.FuseInto)
def fuse_into_containing_op(
    fusing: steps.FuseInto, rewriter: Rewriter, handles: Handles
) -> list[Ops]:
    """Where a loop takes a slice of an op's result, compute just that slice there.

        %t = exp(x);  for i:  use %t[i : i + 8]
    becomes
        for i:  use exp(x[i : i + 8])
    """
    loop, fused = handles.one(fusing.container), list[Operation]()
    times = {op: time for time, op in enumerate(rewriter.module.walk())}
    for op in sorted(set(handles[fusing.target]), key=times.__getitem__, reverse=True):
        if op.has_effects or loop in op.ancestors():
            raise Error(f"the {op.name} has effects, or is in the {loop.name} already")
        made = _fuse_as_input(op, loop, rewriter) + _fuse_as_output(op, loop, rewriter, handles)
        if not made:
            raise Error(f"the {loop.name} does not use the result of the {op.name}")
        fused += made
        if is_dead(op):  # Now, so that the next op of the handle sees what really uses it.
            rewriter.erase(op)
    return [fused, [loop]]


def _fuse_as_input(op: Operation, loop: Operation, rewriter: Rewriter) -> list[Operation]:
    made = []
    for result in op.results:
        for user, position in list(result.uses):
            if isinstance(user, tensor.Dim) and (like := op.tied_operand(result)):
                rewriter.set_operand(user, position, like)  # Or the whole op would stay for that.
            elif user is not loop and loop in user.ancestors():
                work_at(user, rewriter)
                if isinstance(op, LoopNest) and (tile := _tile_for(op, result, user, rewriter)):
                    part = op.tile_parts(rewriter, op.outputs, tile)[result.position][0]
                    rewriter.replace_casting(user, part)
                else:
                    part = rewriter.clone(op).results[result.position]
                    rewriter.set_operand(user, position, part)
                made += [part.op] if part.op else []
    return made


def _tile_for(op: LoopNest, result: Value, user: Operation, b: Builder) -> Box | None:
    """The iterations that make the slice which `user` takes, if it takes a plain one."""
    if not isinstance(user, tensor.ExtractSlice) or user.type.rank != result.type.rank:
        return None
    loops = op.maps[len(op.inputs) + result.position].picked
    if set(map(known, user.strides)) - {1} or not set(loops) <= set(op.tileable_loops()):
        return None
    starts, sizes = (dict(zip(loops, box, strict=True)) for box in (user.offsets, user.sizes))
    domain = list(enumerate(op.iteration_domain(b)))
    return [starts.get(loop, 0) for loop, _ in domain], [sizes.get(loop, n) for loop, n in domain]


def _fuse_as_output(
    op: Operation, loop: Operation, rewriter: Rewriter, handles: Handles
) -> list[Operation]:
    """The loop starts from the op's result, as a product does from a `fill`."""
    uses = [use for result in op.results for use in result.uses if use.op is loop]
    if not uses or not isinstance(op, LoopNest) or len(op.results) > 1:
        return []
    user, position = uses[0]
    while isinstance(user, scf.For | Forall):
        if user.id not in handles.disjoint:
            raise Error(
                f"the {user.name} may come to an element more than once, or not at all, and the "
                f"{op.name} must set each just once"
            )
        inside = user.body.arguments[position - len(user.operands)]
        readers = [use for use in inside.uses if not isinstance(use.op, tensor.Dim)]
        readers = [use for use in readers if use.op.name not in _INSERTS or use.position != 1]
        if len(readers) != 1:
            raise Error(f"the {user.name} does not read one slice of the {op.name}'s result")
        user, position = readers[0]
    work_at(user, rewriter)
    if not (tile := _tile_for(op, op.result, user, rewriter)):
        raise Error(f"the {loop.name} does not read a plain slice of the {op.name}'s result")
    part = op.tile_parts(rewriter, [user.operands[0]], tile)[0][0]
    rewriter.replace_casting(user, part)
    rewriter.set_operand(*uses[0], op.outputs[0])
    return [part.op] if part.op else []


_INSERTS = tensor.InsertSlice.name, ParallelInsertSlice.name

PATTERNS = [tile_using_for, tile_using_forall, fuse_into_containing_op]
