"""Running a program in the interpreter to see what its values hold."""

import contextlib
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from workbench.check.running import run_for_outputs
from workbench.dialects.func import Function
from workbench.interpreter import Interpreter
from workbench.ir import Array, Block, MemRefType, Operation, Value

Patience = Callable[[], None]
"""Called now and then during long work. It raises `Abandoned` once nobody wants the answer."""


class Abandoned(BaseException):
    """Work was given up, since its answer is no longer wanted. Like Interrupt, it is no failure."""


class SeenEnough(Exception):
    """Ends a run early."""


class PatientInterpreter(Interpreter):
    """Interpreting a loop nest can take minutes, and the reader may have moved on."""

    keeps_values = True

    def __init__(self, vscale: int, patience: Patience) -> None:
        super().__init__(vscale)
        self._patience = patience

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        self._patience()
        return super().execute(op, operands)

    def run_until_enough(self, function: Function, inputs: Sequence[Array]) -> None:
        with contextlib.suppress(SeenEnough):
            run_for_outputs(self, function, inputs)


class Watcher(PatientInterpreter):
    """Keeps what each `wanted` value holds the `visit`-th time that it is defined, from 0.

    A buffer is taken at the end of its block, when what is written to it has been written.
    """

    def __init__(
        self, vscale: int, patience: Patience, wanted: Collection[int], visit: int = 0
    ) -> None:
        super().__init__(vscale, patience)
        self.seen: dict[int, Array] = {}
        self.visits: Counter[int] = Counter()
        self._wanted, self._visit = set(wanted), visit
        self._buffers: list[list[Value]] = []  # For each block that is running.

    def block(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        self._buffers.append([])
        self._meet(block.arguments, arguments)
        results = super().block(block, arguments)
        for buffer in self._buffers.pop():
            self._keep(buffer, self.value(buffer))
        return results

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        results = super().execute(op, operands)
        self._meet(op.results, results)
        return results

    def _meet(self, values: Sequence[Value], arrays: Sequence[Any]) -> None:
        for value, array in zip(values, arrays, strict=True):
            if value.id not in self._wanted:
                continue
            if isinstance(value.type, MemRefType):
                self._buffers[-1].append(value)
            elif value.type.element.kind != "none":
                self._keep(value, array)

    def _keep(self, value: Value, array: Array) -> None:
        self.visits[value.id] += 1
        if self.visits[value.id] > self._visit and value.id in self._wanted:
            self.seen[value.id] = np.array(array)  # A later op may update it in place.
            self._wanted.remove(value.id)
            if not self._wanted:
                raise SeenEnough
