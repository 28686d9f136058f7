"""`sort`: each row is sorted by itself, so every loop but one can be tiled."""

from collections.abc import Sequence

import numpy as np

from workbench import build
from workbench.dialects.linalg_ext.base import ExtOp, Row, each_row, kinds_around
from workbench.dialects.memref import MAX_STACK_BYTES
from workbench.dialects.shared import sorting
from workbench.dialects.shared.terminator import verify_block
from workbench.dialects.shared.verifying import verify_axes
from workbench.ir import I1, I64, INDEX, Array, Attr, Block, Builder, Index, Run, Value
from workbench.ir.fields import INT, Kind, enum

_ALGORITHM: Kind[str] = Kind("merge or bubble", enum(["merge", "bubble"]).read)


class Sort(ExtOp):
    """Sorts all of `outs` together along `dimension`.

    The region takes a pair of elements from each, and says whether the first may go first. The
    sort is stable. With `algorithm = "bubble"` it swaps two neighbours whenever the region says
    no, so a strict comparator such as `<` also swaps equal elements.
    """

    name = "iree_linalg_ext.sort"
    dimension = Attr(INT)
    algorithm = Attr(_ALGORITHM, "merge")
    clauses = ("dimension",)

    def loop_kinds(self) -> Sequence[str]:
        return kinds_around(self.outputs[0].type.rank, self.dimension)

    def iteration_cost(self) -> int:
        return 8 * self.static_domain()[self.dimension].bit_length()

    def verify(self) -> None:
        super().verify()
        self.verify_counts([0], len(self.outputs))
        first = self.outputs[0]
        verify_axes(self, [self.dimension], first, "sorts")
        for other in self.outputs:
            if other.type.shape != first.type.shape:
                raise self.error(
                    f"needs one shape, but {first} is {first.type} and {other} is {other.type}"
                )
        pairs = [x.type.element for x in self.outputs for _ in range(2)]
        verify_block(self, self.body, pairs, [I1], "comparator")

    def update(self, run: Run, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        if self.algorithm == "bubble":
            return self._bubble(run, [np.moveaxis(x, self.dimension, 0) for x in outputs])
        results = sorting.sorted_along(run, self.body, outputs, self.dimension)
        for output, result in zip(outputs, results, strict=True):
            output[...] = result

    def _bubble(self, run: Run, arrays: Sequence[Array]) -> None:
        length = len(arrays[0])
        for _, i in np.ndindex(length, max(length - 1, 0)):
            xs, ys = ([array[at, ...] for array in arrays] for at in (i, i + 1))
            in_order = sorting.compare(run, self.body, xs, ys)
            for array, x, y in zip(arrays, xs, ys, strict=True):
                array[i : i + 2] = np.where(in_order, [x, y], [y, x])

    def scalar_implementation(self, b: Builder) -> None:
        sizes = self.iteration_domain(b)
        length = sizes[self.dimension]
        if length in (0, 1):
            return
        if self.algorithm == "bubble":
            with each_row(sizes, self.dimension) as row:
                return self._bubble_sort(row, length)
        scratch = [_scratch(length, output) for output in self.outputs]
        with each_row(sizes, self.dimension) as row:
            self._merge_sort(row, length, scratch)

    def _bubble_sort(self, row: Row, length: Index) -> None:
        with build.nest([length, length - 1]) as (_, i):
            here, next = row(i), row(i + 1)
            xs, ys = ([build.load(x, position) for x in self.outputs] for position in (here, next))
            with build.when(_compare(self.body, xs, ys)) as in_order:
                in_order.otherwise()
                for output, x, y in zip(self.outputs, xs, ys, strict=True):
                    build.store(y, output, here)
                    build.store(x, output, next)

    def _merge_sort(self, row: Row, length: Index, scratch: Sequence[Value]) -> None:
        """Merge runs of 1, 2, 4, ... elements, to and fro between the two sides of `scratch`."""
        passes, pairs = _ceil_log2(length), list(zip(self.outputs, scratch, strict=True))
        with build.each(0, length) as i:
            for output, buffer in pairs:
                build.store(build.load(output, row(i)), buffer, [0, i])
        with build.loop(0, passes, carrying=[1]) as loop:
            (width,), side = loop.carried, build.remainder(loop.counter, 2)
            double = width + width
            with build.each(0, length, double) as start:
                middle, end = (build.minimum(start + n, length) for n in (width, double))
                self._merge(scratch, side, start, middle, end)
            loop.next(double)
        last_side = build.remainder(passes, 2)
        with build.each(0, length) as i:
            for output, buffer in pairs:
                build.store(build.load(buffer, [last_side, i]), output, row(i))

    def _merge(
        self, scratch: Sequence[Value], side: Value, start: Value, middle: Value, end: Value
    ) -> None:
        """Merge two runs into the other side. It selects, since a branch could not be predicted."""
        other, last = 1 - side, end - 1
        with build.loop(start, end, carrying=[start, middle]) as loop:
            i, j = loop.carried
            lefts, rights = (
                [build.load(buffer, [side, at]) for buffer in scratch]
                for at in (i, build.minimum(j, last))
            )
            take_right = (j < end) & ((i >= middle) | precedes(self.body, rights, lefts))
            for buffer, left, right in zip(scratch, lefts, rights, strict=True):
                build.store(build.select(take_right, right, left), buffer, [other, loop.counter])
            moved = take_right.to(INDEX)
            loop.next(i + 1 - moved, j + moved)


def _compare(comparator: Block, xs: Sequence[Value], ys: Sequence[Value]) -> Value:
    return build.inline(comparator, [side for pair in zip(xs, ys, strict=True) for side in pair])[0]


def precedes(comparator: Block, xs: Sequence[Value], ys: Sequence[Value]) -> Value:
    """Whether x must go before y. Asking both ways round makes a tie a tie, for `<` and `<=`."""
    return _compare(comparator, xs, ys) > _compare(comparator, ys, xs)


def _scratch(length: Index, like: Value) -> Value:
    """Room for one row, twice. It is made once, outside the loops, and all rows use it in turn."""
    is_small = isinstance(length, int) and 2 * length * like.type.dtype.itemsize <= MAX_STACK_BYTES
    return build.allocate([2, length], like.type.element, on_stack=is_small)


def _ceil_log2(n: Index) -> Index:
    highest: Index = build.maximum(n - 1, 0)
    if isinstance(highest, int):
        return highest.bit_length()
    return 64 - build.apply("count_leading_zeros", highest.to(I64)).to(INDEX)
