"""Interpreting a program that may be wrong: it may crash, take hours, or never end."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.backend.threads import poll
from workbench.check.printing import with_printed
from workbench.dialects.func import Function
from workbench.dialects.shared.console import Transcript
from workbench.interpreter import Interpreter
from workbench.ir import Array, Block, Error, Operation
from workbench.limits import require_memory, within_limits

_WHILE_LOOPS = ("stablehlo.while", "scf.while")


class TooSlow(Exception):
    """The run was given up. That says nothing against the program."""


class NeverEnds(Error):
    """A `while` loop went round far more often than the input program gives it reason to."""


class Limits(NamedTuple):
    """The arguments of a `BoundedInterpreter`."""

    vscale: int
    max_steps: float
    max_trips: float


class Call(NamedTuple):
    """All that it takes to run a program again."""

    function: Function
    inputs: Sequence[Array]
    limits: Limits
    signature: Function  # The input program, which says what buffers count as outputs.


class BoundedInterpreter(Interpreter):
    """Stops after `max_steps` ops in all, or after `max_trips` round one `while` loop."""

    def __init__(
        self, vscale: int, max_steps: float = math.inf, max_trips: float = math.inf
    ) -> None:
        super().__init__(vscale)
        self.steps = 0
        self.max_steps, self.max_trips = max_steps, max_trips
        self._trips: dict[Block, int] = {}

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        self.steps += 1
        if self.steps > self.max_steps and not any(self._trips.values()):
            raise TooSlow  # But not inside a `while`: only going on tells whether that ends.
        if op.name not in _WHILE_LOOPS:
            return super().execute(op, operands)
        self._trips[op.body] = 0
        results = super().execute(op, operands)
        self._trips.pop(op.body, None)
        return results

    def block(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        poll()
        if block in self._trips and block.parent_op:
            self.note_trip(block.parent_op, self._trips[block] + 1)
        return super().block(block, arguments)

    def note_trip(self, loop: Operation, trips: int | None = None) -> None:
        poll()
        if trips is not None:
            self._trips[loop.body] = trips
            if trips > self.max_trips:
                cause = f"{loop.name} has not ended after {self.max_trips} iterations"
                raise NeverEnds(cause, loop.location)


def run_for_outputs(
    interpreter: Interpreter,
    function: Function,
    inputs: Sequence[Array],
    signature: Function | None = None,
) -> list[Array]:
    """All that a run gives: its results, the buffers that `signature` may write, what it prints."""
    types = function.function_type.inputs
    with within_limits(f"a copy of the inputs of @{function.sym_name}", function.location):
        sizes = (x.size * interpreter.dtype(t).itemsize for x, t in zip(inputs, types, strict=True))
        require_memory([sum(sizes)], 1)
    arguments = [
        np.array(x, interpreter.dtype(type)) for x, type in zip(inputs, types, strict=True)
    ]
    interpreter.console = transcript = Transcript()
    results, signature = interpreter.run(function, arguments), signature or function
    outputs = with_written_inputs(signature, results, arguments)
    return with_printed(signature, outputs, transcript, interpreter.dtype)


def with_written_inputs(
    function: Function, results: Sequence[Array], arguments: Sequence[Array]
) -> list[Array]:
    return [*results, *(x for position, x in enumerate(arguments) if function.may_write(position))]
