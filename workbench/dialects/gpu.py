"""`gpu`: one region, run by a grid of threads.

The threads come in *workgroups* (CUDA's blocks). Those of one workgroup share some quick memory,
and can wait for each other at a barrier. Two workgroups cannot wait for each other at all. A
workgroup's threads run in *subgroups* (CUDA's warps), whose lanes can hand each other values.
"""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.shared.combining import KINDS, CombiningKind
from workbench.dialects.shared.terminator import Terminator, verify_block
from workbench.ir import SEGMENTS, Array, Builder, Index, Operation, Region, Run, Value, known
from workbench.ir.fields import FLAG, SEGMENT_SIZES, Attr, Operand, Operands, enum
from workbench.ir.types import I1, I32, INDEX, MemRefType, ScalarType, Type
from workbench.syntax import Parser, Parts, Printer

SUBGROUP = 32
"""The lanes of a subgroup, as the IR sees it. The backend makes this hold on any device."""

MAX_THREADS = 1024  # In a workgroup.
_COUNTS = (0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0)


class End(Terminator):
    """Ends the region of a launch."""

    name = "gpu.terminator"


class Launch(Operation):
    """Runs its region once for each thread of each workgroup, in any order or all at once.

    The region takes three numbers for each of these: the workgroup, the thread within it, the size
    of the grid, and the size of a workgroup.
    """

    name = "gpu.launch"
    sizes = Operands(INDEX)
    num_results = 0
    num_regions = 1
    terminators = (End.name,)
    hints = ("workgroup_attributions",)

    def __init__(self, *parts: Any, **named: Any) -> None:
        """Upstream's has further operands, which are optional. Its generic form counts them."""
        super().__init__(*parts, **named)
        if SEGMENTS in self.attributes and SEGMENT_SIZES.read(self.attributes[SEGMENTS]) == _COUNTS:
            del self.attributes[SEGMENTS]

    @property
    def grid(self) -> list[Index]:
        return [known(size) for size in self.sizes[:3]]

    @property
    def workgroup(self) -> list[int]:
        return [size for size in map(known, self.sizes[3:]) if isinstance(size, int)]

    @property
    def threads(self) -> int:
        """How many a workgroup has."""
        return math.prod(self.workgroup)

    @property
    def block_ids(self) -> Sequence[Value]:
        return self.body.arguments[:3]

    @property
    def thread_ids(self) -> Sequence[Value]:
        return self.body.arguments[3:6]

    def thread_number(self) -> Value:
        """Build the number of the thread within its workgroup. x counts fastest."""
        number, step = self.thread_ids[0], self.workgroup[0]
        for id, size in zip(self.thread_ids[1:], self.workgroup[1:], strict=True):
            number, step = number + id * step if size > 1 else number, step * size
        return number

    def verify(self) -> None:
        if len(self.sizes) != 6 or len(self.workgroup) != 3:
            raise self.error("needs three sizes of its grid, and three constants for a workgroup")
        if min(self.workgroup) < 1 or self.threads > MAX_THREADS:
            raise self.error(f"needs 1 to {MAX_THREADS} threads, not {self.workgroup}")
        verify_block(self, self.body, [INDEX] * 12, [], "region")
        if self.parent_op and launch_around(self.parent_op):
            raise self.error("cannot be inside another launch")

    def evaluate(self, run: Run, *operands: Array) -> None:
        if min(sizes := list(map(int, operands))) < 0:
            raise self.error(f"has a grid of a negative size: {sizes[:3]}")
        run.launch(self, sizes)

    def implied_attributes(self) -> dict[str, Any]:
        return {SEGMENTS: SEGMENT_SIZES.write(_COUNTS)}

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        ids: list[Any] = []
        sizes: list[Any] = []
        operands: list[Value] = []
        for word in "blocks", "threads":
            parser.expect(word)
            ids += [(name, INDEX) for name in parser.delimited("()", parser.new_name)]
            parser.expect("in")
            names, values = parser.assignments()
            sizes, operands = [*sizes, *names], [*operands, *values]
        buffers = [
            buffer
            for word in ("workgroup", "private")
            if parser.accept(word)
            for buffer in parser.delimited("()", parser.argument)
        ]
        region = parser.region([*ids, *sizes, *buffers], implicit_end=End.name)
        block, b = region.block, Builder(region.block, region.block.first)
        b.location = parser.op_location
        for buffer in block.arguments[12:]:  # We write these as allocations, which a pass can add.
            is_shared = isinstance(buffer.type, MemRefType) and buffer.type.in_workgroup
            made = b.value("memref.alloc" + "a" * (not is_shared), [], [], type=buffer.type)
            made.name = buffer.name
            for user, position in list(buffer.uses):
                user.set_operand(position, made)
        block.arguments = block.arguments[:12]
        return Parts(operands, [], parser.dictionary(), [region])

    def print(self, printer: Printer) -> str:
        names = self.body.arguments
        text = "".join(
            f" {word}({printer.values(names[n : n + 3])})"
            f" in {printer.assignments(names[n + 6 : n + 9], self.sizes[n : n + 3])}"
            for word, n in (("blocks", 0), ("threads", 3))
        )
        return f"{text} {printer.region(self.regions[0], label=False)}{printer.attributes(self)}"


def launch_around(op: Operation) -> Launch | None:
    return next((outer for outer in op.ancestors() if isinstance(outer, Launch)), None)


def has_barrier(op: Operation) -> bool:
    return any(isinstance(inner, Barrier) for inner in op.walk())


class InLaunch(Operation):
    """An op that has a meaning only for the threads of a launch."""

    @property
    def launch(self) -> Launch:
        if (launch := launch_around(self)) is None:
            raise self.error("must be inside a gpu.launch")
        return launch

    def evaluate(self, run: Run, *operands: Array) -> Any:
        raise self.error("must be inside a gpu.launch")


class Query(InLaunch):
    """Stands for one of the arguments of the launch's region."""

    syntax = " $dimension$attrs"
    dimension = Attr(enum("xyz", "gpu<dim {}>"))
    hints = ("upper_bound",)
    first: ClassVar[int]

    def infer_types(self) -> Sequence[Type]:
        return [INDEX]

    @property
    def argument(self) -> Value:
        return self.launch.body.arguments[self.first + "xyz".index(self.dimension)]

    def fold(self, b: Builder) -> Any:
        return launch_around(self) and self.argument


class BlockId(Query):
    """Which workgroup this thread is in."""

    name, first = "gpu.block_id", 0


class ThreadId(Query):
    """Which thread of its workgroup this is."""

    name, first = "gpu.thread_id", 3


class GridDim(Query):
    """How many workgroups there are."""

    name, first = "gpu.grid_dim", 6


class BlockDim(Query):
    """How many threads a workgroup has."""

    name, first = "gpu.block_dim", 9


class Collective(InLaunch):
    """All the threads of a workgroup must come to it, or none."""

    @property
    def has_effects(self) -> bool:
        return True

    def verify_number(self, value: Value) -> None:
        if value.type.element.kind not in ("bool", "int", "float") or self.type != value.type:
            raise self.error(f"takes and gives one integer or float, not {value.type}")


class Barrier(Collective):
    """Waits for the other threads of the workgroup. Afterwards, each sees what all have written."""

    name = "gpu.barrier"
    syntax = "$attrs"
    num_results = 0


class Shuffle(Collective):
    """Gives each lane the value of another lane of its subgroup, and whether there is such a lane.

    That lane is `lane ^ offset`, `lane + offset`, `lane - offset` or `offset`, and below `width`.
    """

    name = "gpu.shuffle"
    syntax = " $mode $value, $offset, $width$attrs : $type(value)"
    value = Operand(ScalarType)
    offset = Operand(I32)
    width = Operand(I32)
    mode = Attr(enum(["xor", "down", "up", "idx"], "gpu<shuffle_mode {}>"))
    num_results = 2

    def infer_types(self) -> Sequence[Type]:
        return [self.value.type, I1]

    def verify(self) -> None:
        self.verify_number(self.value)

    def source_lane(self, lane: Any, offset: Any) -> Any:
        """It works on arrays, and on values."""
        if self.mode == "xor":
            return lane ^ offset
        return offset if self.mode == "idx" else lane + offset * (1 if self.mode == "down" else -1)


class AllReduce(Collective):
    """Combines one value of each thread of the workgroup, and gives them all the total."""

    name = "gpu.all_reduce"
    value = Operand(ScalarType)
    kind = Attr(enum(KINDS, "gpu<all_reduce_op {}>"), key="op")
    uniform = Attr(FLAG, False)
    num_regions = None

    @property
    def combining(self) -> CombiningKind:
        return KINDS[self.kind]

    def verify(self) -> None:
        self.verify_number(self.value)
        if any(region.ops for region in self.regions):
            raise self.error("must name its combiner, as in `add`, and leave its region empty")
        if self.combining.op_name(self.type.element) is None:
            raise self.error(f"cannot combine {self.type} by `{self.kind}`")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        """The operand has a row for each workgroup."""
        if (x := operands[0]).ndim != 2:
            return super().evaluate(run, x)
        while (half := x.shape[1] // 2) > 0:
            pairs = self.combining.compute(x[:, :half], x[:, half : 2 * half], self.type.element)
            x = np.concatenate([pairs, x[:, 2 * half :]], axis=1)
        return x

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        attributes: dict[str, Any] = {} if parser.peek("%") else {"op": parser.word()}
        value = parser.operand()
        attributes |= {"uniform": True} if parser.accept("uniform") else {}
        regions = [Region() if parser.accept("{", "}") else parser.region()]
        attributes |= parser.dictionary()
        parser.expect(":")
        return Parts([value], parser.signature([value]), attributes, regions)

    def print(self, printer: Printer) -> str:
        return printer.by_template(self, " $op $value(? $uniform?) {}$attrs : $signature")
