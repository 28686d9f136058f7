"""Loops, branches and other regions. What is built inside a `with` block goes inside the op."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from workbench.build.constants import constant, index
from workbench.ir import I1, INDEX, Block, Error, Index, Region, Type, counted, current_builder
from workbench.ir.operation import Operation, Value, types_of


class Loop:
    """A loop under construction. SSA values never change, so a loop *carries* what it updates."""

    results: Sequence[Value]  # After the `with` block: what the last iteration hands on.

    def __init__(self, position: Sequence[Value], carried: Sequence[Value]) -> None:
        self.position = list(position)  # The counter of each loop, the outermost first.
        self.carried = self.handed_on = carried

    @property
    def counter(self) -> Value:
        return self.position[-1]

    def next(self, *values: Index) -> None:
        """Say what the next iteration is to get as `carried`."""
        if len(values) != len(self.carried):
            carried = counted(len(self.carried), "value")
            raise Error(f"the loop carries {carried}, but `next` is given {len(values)}")
        self.handed_on = [index(value) for value in values]


@contextmanager
def loop(start: Index, end: Index, step: Index = 1, *, carrying: Sequence[Index]) -> Iterator[Loop]:
    """An `scf.for`, whose first iteration gets the values in `carrying`."""
    b, inits = current_builder(), [index(value) for value in carrying]
    with b.region([INDEX, *types_of(inits)]) as body:
        counter, *carried = body.block.arguments
        counter.name = "i"
        yield (state := Loop([counter], carried))
        b.create("scf.yield", state.handed_on)
    operands = [start, end, step, inits]
    state.results = b.create("scf.for", operands, types_of(inits), None, [body]).results


@contextmanager
def loops(sizes: Sequence[Index], *, carrying: Sequence[Value]) -> Iterator[Loop]:
    """One `loop` for each size, each inside the one before."""
    if not sizes:
        yield (inner := Loop([], carrying))
        inner.results = inner.handed_on
        return
    with loop(0, sizes[0], carrying=carrying) as outer:
        with loops(sizes[1:], carrying=outer.carried) as inner:
            inner.position.insert(0, outer.counter)
            yield inner
        outer.next(*inner.results)
    inner.results = outer.results


@contextmanager
def each(start: Index, end: Index, step: Index = 1) -> Iterator[Value]:
    """A loop that carries nothing: `with each(0, n) as i:`."""
    with loop(start, end, step, carrying=[]) as plain:
        yield plain.counter


@contextmanager
def nest(sizes: Sequence[Index]) -> Iterator[list[Index]]:
    """Loops over every position in a shape. An axis of size 1 needs none."""
    with ExitStack() as stack:
        yield [0 if size == 1 else stack.enter_context(each(0, size)) for size in sizes]


class Branch:
    """An `scf.if` under construction."""

    results: Sequence[Value]  # After the `with` block: what the branch that was taken gives.

    def __init__(self) -> None:
        self._open = ExitStack()
        self._regions = [self._open.enter_context(current_builder().region())]
        self._given: Sequence[Index] = ()

    def gives(self, *values: Index) -> None:
        self._given = values

    def otherwise(self, *values: Index) -> None:
        """Build the other branch from here on. It gives `values`, unless `gives` follows."""
        self._end()
        self._regions.append(self._open.enter_context(current_builder().region()))
        self._given = values

    def _end(self) -> None:
        current_builder().create("scf.yield", [index(value) for value in self._given])
        self._open.close()


@contextmanager
def when(condition: Value | bool) -> Iterator[Branch]:
    """An `scf.if`. With results, it needs `branch.otherwise` too."""
    condition = condition if isinstance(condition, Value) else constant(condition, I1)
    branch = Branch()
    with branch._open:
        yield branch
        branch._end()
    regions = [*branch._regions, Region()][:2]
    types = types_of(regions[0].block.terminator.operands)
    branch.results = current_builder().create("scf.if", [condition], types, None, regions).results


def masked(mask: Value | None, make: Callable[[], Value]) -> Value:
    """The one op that `make` builds; inside `vector.mask`, unless `mask` is None."""
    if mask is None:
        return make()
    b = current_builder()
    with b.region() as region:
        result = make()
        b.create("vector.yield", [result])
    return b.create("vector.mask", [mask], [result.type], None, [region]).result


def region_of(
    types: Iterable[Type],
    body: Callable[..., Value | Sequence[Value]],
    end: type[Operation],
    isolated: bool = False,
) -> Region:
    """A region, such as a combiner, that takes `types`. An `end` op gives what `body` returns."""
    b = current_builder()
    with b.region(types, isolated) as region:
        given = body(*region.block.arguments)
        b.create(end.name, [given] if isinstance(given, Value) else list(map(index, given)))
    return region


def inline(
    block: Block, arguments: Sequence[Value], replaced: Mapping[Value, Value] | None = None
) -> list[Value]:
    """Copy the ops of a block, and return what it gives. `replaced` has substitutes for values."""
    return current_builder().inline(block, arguments, replaced)


def clone(op: Operation, mapping: dict[Value, Value] | None = None) -> Operation:
    """Copy an op. `mapping` redirects its operands, and learns the copy of each result."""
    return current_builder().clone(op, mapping)
