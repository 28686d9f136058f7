"""Launches, and what their threads do together."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from workbench.build.arithmetic import apply, remainder
from workbench.build.constants import constant
from workbench.ir import I32, INDEX, Index, MemRefType, Region, ScalarType, Value, current_builder

_NAMES = [f"{stem}{axis}" for stem in ("b", "t", "grid_", "block_") for axis in "xyz"]


class Ids(NamedTuple):
    """Who is running: the workgroup, and the thread within it. Each has a number per size."""

    block: Sequence[Value]
    thread: Sequence[Value]


@contextmanager
def launch(grid: Sequence[Index], workgroup: Sequence[int]) -> Iterator[Ids]:
    """A `gpu.launch`, with up to three sizes of each: x, y and z."""
    b = current_builder()
    with b.region([INDEX] * len(_NAMES)) as region:
        arguments = region.block.arguments
        for argument, name in zip(arguments, _NAMES, strict=True):
            argument.name = name
        yield Ids(arguments[: len(grid)], arguments[3 : 3 + len(workgroup)])
        b.create("gpu.terminator")
    sizes = [size for given in (grid, workgroup) for size in [*given, 1, 1, 1][:3]]
    b.create("gpu.launch", [sizes], [], None, [region])


def barrier() -> None:
    current_builder().create("gpu.barrier")


def workgroup_buffer(sizes: Sequence[int], element: ScalarType) -> Value:
    """A memref that the threads of each workgroup share. It starts with rubbish."""
    type = MemRefType(sizes, element, in_workgroup=True)
    return current_builder().value("memref.alloc", [], [], type=type)


def shuffle(x: Value, offset: int, mode: str = "xor") -> Value:
    """The `x` of another lane of the subgroup. A lane with no such partner gets its own."""
    operands = [x, constant(offset, I32), constant(32, I32)]
    return current_builder().create("gpu.shuffle", operands, None, {"mode": mode}).results[0]


def all_reduce(kind: str, x: Value) -> Value:
    """The total of `x` over the workgroup, by "add", "maximumf" or another combining kind."""
    attributes = {"op": kind, "uniform": True}
    return current_builder().create("gpu.all_reduce", [x], None, attributes, [Region()]).result


def unravel(number: Index, sizes: Sequence[Index]) -> list[Index]:
    """The position that has this number, in row-major order."""
    position: list[Index] = [0] * len(sizes)
    first, *others = [axis for axis, size in enumerate(sizes) if size != 1] or [-1]
    for axis in reversed(others):
        position[axis], number = (
            remainder(number, sizes[axis]),
            apply("divide", number, sizes[axis]),
        )
    if first >= 0:
        position[first] = number
    return position
