"""What an op's `evaluate` may ask of the interpreter that is running it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from workbench.ir import Region
from workbench.ir.attributes import Array
from workbench.ir.blocks import Block
from workbench.ir.operation import Operation, Value
from workbench.ir.types import Type


class Run(Protocol):
    vscale: int
    """What each scalable vector dimension is multiplied by."""

    loop_indices: Sequence[Array]
    """The indices of the innermost running `linalg.generic`, for `linalg.index`."""

    write_watchers: list[Callable[[Operation, Array, Any], None]]
    """Who is told of each `note_write`: one for each `in_parallel` that is running."""

    console: Any
    """Where the program's printing goes: a `Console`."""

    globals: dict[Operation, Array]
    """The buffers of the mutable globals that this run has used."""

    def note_write(self, op: Operation, buffer: Array, position: Any = ...) -> None:
        """Say that `op` has written `buffer[position]`, so that a race can be reported."""

    def dtype(self, type: Type) -> np.dtype[Any]:
        """How this run stores elements of `type`. A high-precision run widens the floats."""

    def narrow_floats_in_f32(self) -> AbstractContextManager[None]:
        """For a while, store f16, bf16 and the smaller floats as f32, and so round only to that."""

    def shape(self, type: Type) -> tuple[int, ...]:
        """The shape of a static type, with `vscale` applied."""

    def value(self, value: Value) -> Any:
        """What an SSA value holds now."""

    def block(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        """Run a block, and return the operands of its terminator."""

    def region(self, region: Region, arguments: Sequence[Any]) -> list[Any]:
        """The same for a region, whose blocks may branch to each other."""

    def each(
        self, block: Block, arguments: Sequence[Any], loop_indices: Sequence[Array] = ()
    ) -> list[Any]:
        """Run a block on scalars once for each element of the (broadcast) argument arrays."""

    def launch(self, op: Operation, sizes: Sequence[int]) -> None:
        """Run the region of a `gpu.launch` on every thread of its grid."""

    def call(self, function: Operation, arguments: Sequence[Any]) -> list[Any]:
        """Run a function in a frame of its own."""

    def writable(self, op: Operation, value: Value) -> Array:
        """The contents of `op`'s operand `value`, in an array that `op` may overwrite."""
