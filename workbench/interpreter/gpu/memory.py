"""Memory as the threads of a launch see it, and what a watcher is told of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from workbench.dialects.gpu import Launch
from workbench.ir import Array, Operation, Value


@dataclass(eq=False)
class Memory:
    """One buffer. Workgroup and private memory have a copy for each owner, one after another."""

    value: Value
    elements: Array  # Of rank 1.
    shape: Sequence[int]  # Of one copy.
    space: Literal["global", "workgroup", "private"]

    @property
    def size(self) -> int:
        return max(1, int(np.prod(self.shape)))

    @property
    def width(self) -> int:
        """The bytes of an element on the device, which has nothing smaller than a word."""
        return (
            4 if self.value.type.element.kind == "index" else max(4, self.value.type.dtype.itemsize)
        )

    def name_of(self, address: int) -> str:
        position = np.unravel_index(address % self.size, self.shape)
        return f"{self.value}[{', '.join(map(str, position))}]"


class View(NamedTuple):
    """A memref. Each number may be an array, with an element for each thread."""

    memory: Memory
    offset: Any
    sizes: Sequence[Any]
    strides: Sequence[Any]


class Batch(NamedTuple):
    """Some workgroups that run together. An array has a row for each, and a column for a thread."""

    launch: Launch
    groups: Array  # Their numbers in the grid, as a column.
    epochs: Array  # How many barriers each has passed, likewise.


class Access(NamedTuple):
    """One load or store, by all the threads that come to it."""

    op: Operation
    memory: Memory
    writes: bool
    rows: Array  # These three have an element for each of those threads.
    threads: Array
    addresses: Array


class Watcher:
    """Is told what the threads do. `active` says which of them do it."""

    def start(self, launch: Launch, grid: Sequence[int]) -> None:
        pass

    def step(self, batch: Batch, op: Operation, active: Array) -> None:
        pass

    def access(self, batch: Batch, access: Access) -> None:
        pass
