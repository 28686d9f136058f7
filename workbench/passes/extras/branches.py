"""`lift-cf-to-scf`: from branches between blocks to loops and `if`s.

Each block is placed under its immediate dominator, as in Ramsey's "Beyond Relooper" (2022). `scf`
has no `break`, so code that may go on in several places gives the number of the one it means.
"""

import functools
from collections.abc import Callable, Sequence
from graphlib import CycleError
from typing import NamedTuple

from workbench import build
from workbench.analysis.control_flow import ControlFlow
from workbench.dialects import func, scf
from workbench.dialects.extras.cf import Branch, ConditionalBranch, Switch
from workbench.dialects.extras.memref import ReinterpretCast
from workbench.dialects.func import Function
from workbench.ir import INDEX, Block, Index, Operation, Region, TensorType, Type, Value, types_of
from workbench.ir.branches import successors
from workbench.ir.known import known
from workbench.ir.types import MemRefType
from workbench.rewrite import Phase, Rewriter, define_pass, pattern, repeatedly


@pattern(Branch)
def branches_to_regions(op: Branch, rewriter: Rewriter) -> None:
    """Make each cycle of blocks an `scf.while`, and each choice of blocks an `scf.if`.

        ^test(%i):  cond_br %i < %n, ^body, ^done
        ^body:      ...  br ^test(%i + 1)
    becomes
        scf.while (%i) { condition(%i < %n) } do { ...  yield %i + 1 }
    """
    owner = op.parent_op
    if owner is None or not owner.has_branches:
        return rewriter.decline("it is in an op that we do not know")
    try:
        lifter = _Lifter(rewriter, owner)
    except CycleError:
        return rewriter.decline("one of its loops can be entered at several blocks")
    rewriter.move_before(owner)
    rewriter.location = owner.location
    if not isinstance(owner, Function):
        return rewriter.replace(owner, lifter.results([]))
    with rewriter.region(owner.function_type.inputs, isolated=True) as body:
        func.Return.make(lifter.results(body.block.arguments))
    owner.remake(regions=[body])
    rewriter.erase(owner)


class _Going(NamedTuple):
    """How the code built so far goes on."""

    targets: list[Block]  # Where it may go.
    number: Index  # That of the block where it does.
    values: dict[Value, Value]  # What those blocks need, by the old value that each stands for.


class _Lifter:
    def __init__(self, rewriter: Rewriter, owner: Operation) -> None:
        self.b, self.flow = rewriter, ControlFlow(owner.regions[0])
        types = owner.function_type.results if isinstance(owner, Function) else owner.result_types
        self.end = Block(types)  # As if each `return` were a branch to one more block.
        self.numbers = {block: number for number, block in enumerate([*self.flow.order, self.end])}
        self.new: dict[Value, Value] = {}
        self.needs = {block: list(block.arguments) for block in self.numbers}
        self.followers: dict[Block, list[Block]] = {block: [] for block in self.numbers}
        self.exits: dict[Block, list[Block]] = {header: [] for header in self.flow.loops}
        self.arms: set[Block] = set()  # The blocks that go inside the `if` that leads to them.
        for block in self.flow.order[1:]:
            above = self.flow.immediate_dominator(block)
            if header := self.flow.loop_before(block):
                self.exits[header].append(block)
                loop = self.flow.loops[header]
                inside = (b for b in self.flow.order if b in loop & self.flow.dominators[block])
                self.needs[block] += [x for b in inside for x in _defined_in(b) if _leaves(x, loop)]
            elif len(self.flow.sources[block]) == 1 and len(successors(above)) > 1:
                self.arms.add(block)
            else:
                self.followers[above].append(block)

    def results(self, arguments: Sequence[Value]) -> list[Value]:
        entry = self.flow.order[0]
        going = self._run(self._towards(entry, arguments), [entry])
        return [going.values.get(x) or _unread(x.type) for x in self.end.arguments]

    def _run(self, going: _Going, blocks: Sequence[Block]) -> _Going:
        """Build these blocks in turn, each with all that it dominates."""
        pending = list(reversed(blocks))
        while pending:
            block = pending.pop()
            if going.targets != [block]:
                arms = [
                    functools.partial(self._run, going._replace(targets=[block]), [block]),
                    functools.partial(self._without, going, block),
                ]
                going = self._either(build.compare("EQ", going.number, self.numbers[block]), arms)
                continue
            self._bind(self.needs[block], [going.values[x] for x in self.needs[block]])
            going = self._loop(block) if block in self.exits else self._block(block)
            pending += reversed(self.exits.get(block, self.followers[block]))
        return going

    def _bind(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        for before, after in zip(old, new, strict=True):
            self.new[before] = after
            if after.op is None or not self.b.holds(after.op):  # Else it is on record as it is.
                after.name = after.name or before.name

    def _now(self, values: Sequence[Value]) -> list[Value]:
        return [self.new.get(x, x) for x in values]

    def _copy_ops(self, block: Block) -> None:
        for op in block.ops[:-1]:
            build.clone(op, self.new)
        self.b.location = block.terminator.location

    def _block(self, block: Block) -> _Going:
        self._copy_ops(block)
        end = block.terminator
        if not isinstance(end, Branch):
            return self._towards(self.end, end.operands)
        return self._first_of(end, end.edges)

    def _first_of(self, end: Branch, edges: list[tuple[Block, Sequence[Value]]]) -> _Going:
        """One `if` for each edge but one. Of a switch, that one is the default, its first."""
        if len(edges) == 1:
            return self._along(*edges[0])
        (tested,) = self._now(end.operands[:1])
        if isinstance(end, Switch):
            test, taken, rest = tested.equals(end.cases[len(edges) - 2]), edges[-1], edges[:-1]
        else:
            test, taken, rest = tested, edges[0], edges[1:]
        return self._either(test, [lambda: self._along(*taken), lambda: self._first_of(end, rest)])

    def _along(self, target: Block, passed: Sequence[Value]) -> _Going:
        going = self._towards(target, passed)
        is_first = target in self.arms
        self.arms.discard(target)  # If it is a header, a back edge comes to it again.
        return self._run(going, [target]) if is_first else going

    def _towards(self, target: Block, passed: Sequence[Value]) -> _Going:
        needs = self.needs[target]
        values = dict(zip(needs, self._now([*passed, *needs[len(passed) :]]), strict=True))
        return _Going([target], self.numbers[target], values)

    def _without(self, going: _Going, block: Block) -> _Going:
        targets = [target for target in going.targets if target is not block]
        number = self.numbers[targets[0]] if len(targets) == 1 else going.number
        return _Going(targets, number, {x: going.values[x] for t in targets for x in self.needs[t]})

    def _either(self, test: Value, arms: Sequence[Callable[[], _Going]]) -> _Going:
        regions, ways = [], []
        for arm in arms:
            with self.b.region() as region:
                ways.append(arm())
            regions.append(region)
        targets = list(dict.fromkeys(target for way in ways for target in way.targets))
        needs = list(dict.fromkeys(x for way in ways for x in way.values))
        for region, way in zip(regions, ways, strict=True):
            with self.b.at_end(region.block):
                values = [way.values.get(x) or _unread(x.type) for x in needs]
                scf.Yield.make(values + [way.number] * (len(targets) > 1))
        types = types_of(regions[0].block.terminator.operands)
        results = scf.If.make(test, result_types=types, regions=regions).results
        number = results[-1] if len(targets) > 1 else self.numbers[(targets or [self.end])[0]]
        return _Going(targets, number, dict(zip(needs, results, strict=False)))

    def _loop(self, header: Block) -> _Going:
        """The whole body goes into the first region, which goes on if it comes to the header."""
        loop, end, inits = self.flow.loops[header], header.terminator, self._now(header.arguments)
        leaving = [block for block in loop for target in successors(block) if target not in loop]
        if leaving == [header] and isinstance(end, ConditionalBranch):
            return self._tested_first(header, end)
        with self.b.region(types_of(inits)) as before:
            self._bind(header.arguments, before.block.arguments)
            going = self._run(self._block(header), self.followers[header])
            again = build.compare("EQ", going.number, self.numbers[header])
            handed_on = [*going.values.values(), build.index(going.number)]
            scf.Condition.make(again, handed_on)
        with self.b.region(types_of(handed_on)) as after:
            received = dict(zip(going.values, after.block.arguments, strict=False))
            scf.Yield.make([received[x] for x in header.arguments])
        *values, number = self._while(inits, before, after)
        values_now = dict(zip(going.values, values, strict=True))
        return self._without(_Going(going.targets, number, values_now), header)

    def _tested_first(self, header: Block, end: ConditionalBranch) -> _Going:
        """The usual loop, which only its header leaves. That is the first region."""
        stays = [target in self.flow.loops[header] for target, _ in end.edges].index(True)
        inits, passed = self._now(header.arguments), {x for xs in end.passed for x in xs}
        kept = [x for x in _defined_in(header) if not x.op or x in passed or _leaves(x, {header})]
        with self.b.region(types_of(inits)) as before:
            self._bind(header.arguments, before.block.arguments)
            self._copy_ops(header)
            (test,) = self._now([end.condition])
            scf.Condition.make(~test if stays else test, self._now(kept))
        with self.b.region(types_of(kept)) as after:
            self._bind(kept, after.block.arguments)
            going = self._along(*end.edges[stays])
            scf.Yield.make([going.values[x] for x in header.arguments])
        self._bind(kept, self._while(inits, before, after))
        return self._towards(*end.edges[1 - stays])

    def _while(self, inits: Sequence[Value], before: Region, after: Region) -> Sequence[Value]:
        types = types_of(after.block.arguments)
        return scf.While.make(inits, result_types=types, regions=[before, after]).results


def _defined_in(block: Block) -> list[Value]:
    return [*block.arguments, *(result for op in block.ops for result in op.results)]


def _leaves(value: Value, blocks: set[Block]) -> bool:
    """Whether it is used outside these blocks."""
    return any(blocks.isdisjoint(op.parent for op in user.ancestors()) for user in value.users)


def _unread(type: Type) -> Value:
    """A value for a path on which it is never read."""
    sizes = [max(size, 0) for size in type.shape]
    if isinstance(type, TensorType):
        return build.cast(build.empty_tensor(sizes, type.element), type)
    if isinstance(type, MemRefType):
        offset, *strides = (max(n, 0) for n in (type.offset, *type.strides))
        last = offset + sum(max(n - 1, 0) * step for n, step in zip(sizes, strides, strict=True))
        room = build.allocate([last + 1], type.element)
        return ReinterpretCast.of(room, [offset], sizes, strides, type=type)
    return build.sign_cast(build.constant(0, type), type.element)


@pattern(scf.While)
def while_to_for(op: scf.While, rewriter: Rewriter) -> None:
    """A loop that adds a constant to a counter until that comes to a bound is an `scf.for`.

        scf.while (%i = %a) { condition(%i < %n) } do { ...  yield %i + 1 }
    becomes
        scf.for %i = %a to %n step 1 { ... }
    """
    before, after = (region.block for region in op.regions)
    test, *handed_on = before.terminator.operands
    is_plain = before.ops[:-1] == [test.op] and tuple(handed_on) == before.arguments
    if not (is_plain and test.op and test.op.attributes.get("predicate") == "slt"):
        return rewriter.decline("its first region does more than ask whether `i < n`")
    counter, bound = test.op.operands
    if counter.block is not before or bound.block is before or counter.type != INDEX:
        return rewriter.decline("it does not compare an index that it carries with a fixed bound")
    at = counter.position
    update = after.terminator.operands[at].op
    adds = update and update.name == "arith.addi" and update.operands[0] is after.arguments[at]
    step = known(update.operands[1]) if update and adds else None
    if not isinstance(step, int) or step < 1:
        return rewriter.decline("it does not add a positive constant to its counter")
    if op.results[at].uses:
        return rewriter.decline("the last value of its counter is used")
    inits = [x for position, x in enumerate(op.inits) if position != at]
    with build.loop(op.inits[at], bound, step, carrying=inits) as loop:
        given = build.inline(after, [*loop.carried[:at], loop.counter, *loop.carried[at:]])
        loop.next(*given[:at], *given[at + 1 :])
    rewriter.replace(op, [*loop.results[:at], op.inits[at], *loop.results[at:]])


@define_pass("lift-cf-to-scf")
def lift_cf_to_scf() -> list[Phase]:
    """Raise branches between blocks to `scf.while` and `scf.if`, and then to `scf.for`."""
    return [repeatedly(branches_to_regions), repeatedly(while_to_for)]
