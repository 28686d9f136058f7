"""`launch-to-loops`: run a launch on a CPU, one thread after another.

One loop over the threads is not enough: no thread may pass a barrier before all have come to it.
So the kernel is cut at its barriers, and each piece gets a loop of its own. A value that lives from
one piece to a later one is kept in an array, with an element for each thread.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from workbench import build
from workbench.dialects import cf, gpu, memref, scf
from workbench.ir import INDEX, Block, MemRefType, Operation, Value, constant_value
from workbench.rewrite import Phase, Rewriter, borrowed, define_pass, once, pattern, repeatedly


@pattern(gpu.Shuffle)
def shuffle_through_memory(op: gpu.Shuffle, rewriter: Rewriter, *, keep_xor: bool = False) -> None:
    """Each thread stores its value, and after a barrier loads that of its partner."""
    count, (offset, width) = op.launch.threads, map(constant_value, op.operands[1:])
    is_plain = op.mode == "xor" and offset is not None and width is not None
    is_whole = (
        is_plain and 0 < offset < min(count, gpu.SUBGROUP) <= width and count.bit_count() == 1
    )
    if keep_xor and is_whole and op.type.element.bits <= 32:
        return rewriter.decline("the device can do it")
    thread, shared = op.launch.thread_number(), build.workgroup_buffer([count], op.type.element)
    build.store(op.value, shared, [thread])
    build.barrier()
    own = build.remainder(thread, gpu.SUBGROUP)
    lane = op.source_lane(own, op.offset.to(INDEX))
    source, lanes = thread - own + lane, build.clamp(op.width.to(INDEX), 0, gpu.SUBGROUP)
    is_valid = build.is_within(lane, lanes) & (source < count)
    theirs = build.load(shared, [build.select(is_valid, source, thread)])
    build.barrier()
    rewriter.replace(op, [theirs, is_valid])


@pattern(gpu.Launch)
def cut_at_barriers(op: gpu.Launch, rewriter: Rewriter) -> None:
    """Loop over the workgroups, and inside that over the threads, once for each piece.

        launch { A;  barrier;  B }
    becomes
        for workgroup { for thread { A };  for thread { B } }
    """
    for inner in filter(gpu.has_barrier, op.walk()):
        if not isinstance(inner, gpu.Launch | gpu.Barrier | scf.For | scf.If | scf.While):
            return rewriter.decline(f"it has a barrier inside a {inner.name}")
    with build.nest(op.grid[::-1]) as position:
        Workgroup(op, [*map(build.index, position[::-1])]).run(op.body)
    rewriter.erase(op)


class Workgroup:
    """Builds the loops for one workgroup."""

    def __init__(self, launch: gpu.Launch, block_ids: Sequence[Value]) -> None:
        self.launch = launch
        arguments = (*launch.block_ids, *launch.body.arguments[6:])
        self.common = dict(zip(arguments, (*block_ids, *launch.sizes), strict=True))
        self.arrays: dict[Value, Value] = {}  # For each value that outlives its piece.
        self.views: set[Value] = set()  # These are made again in each piece.
        for op in launch.walk():
            if isinstance(op, memref.Alloc) and getattr(op.type, "in_workgroup", False):
                self.common[op.result] = memref.Alloca.of([], [], type=op.type)

    def run(self, block: Block) -> None:
        for is_together, ops in itertools.groupby(block.ops[:-1], gpu.has_barrier):
            if not is_together:
                self._piece([op for op in ops if not set(op.results) & self.common.keys()])
                continue
            for op in ops:
                if isinstance(op, scf.For):
                    self._for(op)
                elif isinstance(op, scf.If):
                    self._if(op)
                elif isinstance(op, scf.While):
                    self._while(op)

    def _piece(self, ops: Sequence[Operation]) -> None:
        inside = {inner for op in ops for inner in op.walk()}
        made = [x for op in ops for x in op.results]
        buffers = [x for x in made if isinstance(x.type, MemRefType)]
        needed = {x for view in buffers if view.op for x in view.op.operands}
        lasting = [x for x in made if x in needed or not inside.issuperset(x.users)]
        self._make_room([x for x in lasting if x not in buffers or isinstance(x.op, memref.Alloc)])
        with self._each_thread() as thread:
            for op in ops:
                if isinstance(op, memref.Alloc) and op.result in self.arrays:
                    continue
                for x in (*op.operands, *(x for r in op.regions for x in r.captures())):
                    thread.get(x)
                build.clone(op, thread.own)
            for x in (x for x in lasting if x not in buffers):
                thread.put(x, thread.own[x])
        self.views.update(x for x in buffers if x not in self.arrays)

    def _make_room(self, values: Sequence[Value]) -> None:
        for x in values:
            sizes = [self.launch.threads, *x.type.shape]
            self.arrays[x] = build.allocate(sizes, x.type.element, on_stack=True)

    @contextmanager
    def _each_thread(self) -> Iterator["Thread"]:
        with build.each(0, self.launch.threads) as number:
            yield Thread(self, number)

    def _pass_on(self, sources: Sequence[Value], targets: Sequence[Value]) -> None:
        if targets:
            with self._each_thread() as thread:
                for target, x in zip(targets, list(map(thread.get, sources)), strict=True):
                    thread.put(target, x)

    def _agreed(self, op: Operation, values: Sequence[Value]) -> list[Value]:
        """What decides whether an op's barriers are reached. All threads must have the same."""
        first = Thread(self, build.index(0))
        agreed = list(map(first.get, values))
        pairs = [(x, y) for x, y in zip(values, agreed, strict=True) if x is not y]
        if pairs := [(x, y) for x, y in pairs if x not in self.common]:
            with self._each_thread() as thread:
                same = build.all_of(thread.get(x).equals(y) for x, y in pairs)
                cf.Assert.make(same, msg=f"not all threads come to the gpu.barrier in {op.name}")
        return agreed

    def _for(self, op: scf.For) -> None:
        self._make_room(op.carried)
        self._pass_on(op.inits, op.carried)
        bounds = [x.to(INDEX) for x in self._agreed(op, op.operands[:3])]
        with build.each(*bounds) as counter:
            self.common[op.counter] = counter.to(op.counter.type.element)
            self.run(op.body)
            self._pass_on(op.body.terminator.operands, op.carried)
        self.arrays |= {x: self.arrays[y] for x, y in zip(op.results, op.carried, strict=True)}

    def _if(self, op: scf.If) -> None:
        self._make_room(op.results)
        with build.when(*self._agreed(op, [op.condition])) as branch:
            for region in (region for region in op.regions if region.blocks):
                if region is op.regions[1]:
                    branch.otherwise()
                self.run(region.block)
                self._pass_on(region.block.terminator.operands, op.results)

    def _while(self, op: scf.While) -> None:
        before, after = (region.block for region in op.regions)
        self._make_room([*before.arguments, *after.arguments])
        self._pass_on(op.inits, before.arguments)

        def test() -> list[Value]:
            self.run(before)
            agreed = self._agreed(op, before.terminator.operands[:1])
            self._pass_on(before.terminator.operands[1:], after.arguments)
            return agreed

        def body() -> list[Value]:
            self.run(after)
            self._pass_on(after.terminator.operands, before.arguments)
            return []

        regions = [build.region_of([], test, scf.Condition), build.region_of([], body, scf.Yield)]
        scf.While.make(result_types=[], regions=regions)
        self.arrays |= {x: self.arrays[y] for x, y in zip(op.results, after.arguments, strict=True)}


class Thread:
    """The values of one thread, within one piece."""

    def __init__(self, workgroup: Workgroup, number: Value) -> None:
        self.workgroup, self.number = workgroup, number
        ids = map(build.index, build.unravel(number, workgroup.launch.workgroup[::-1])[::-1])
        self.own = workgroup.common | dict(zip(workgroup.launch.thread_ids, ids, strict=True))

    def get(self, x: Value) -> Value:
        array, rank = self.workgroup.arrays.get(x), x.type.rank
        if x in self.own:
            return self.own[x]
        if x.op and x in self.workgroup.views:
            for operand in x.op.operands:
                self.get(operand)
            build.clone(x.op, self.own)
        elif array and isinstance(x.type, MemRefType):
            starts: list[int | Value] = [self.number, *[0] * rank]
            self.own[x] = build.take_slice(
                array, starts, [1, *x.type.shape], None, range(1, rank + 1)
            )
        elif array:
            self.own[x] = build.load(array, [self.number])
        return self.own.get(x, x)

    def put(self, x: Value, number: Value) -> None:
        build.store(number, self.workgroup.arrays[x], [self.number])


@define_pass("lower-shuffles")
def lower_shuffles(*, keep_xor: bool = False) -> list[Phase]:
    """Do shuffles through workgroup memory, for a device that has none.

    With `keep-xor`, those that a device with subgroups can do are left.
    """
    return [once(shuffle_through_memory.using(keep_xor=keep_xor))]


@define_pass("launch-to-loops")
def launch_to_loops() -> list[Phase]:
    """Turn each launch into loops over its workgroups and threads, so that a CPU can run it."""
    return [
        repeatedly(*borrowed("lower-all-reduce", "by_shuffles", "by_sequential_tree")),
        once(shuffle_through_memory),
        once(cut_at_barriers),
    ]
