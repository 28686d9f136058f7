"""Walking blocks, and asking each op for its value."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from workbench.analysis.liveness import is_last_use_of_private_array, last_uses
from workbench.dialects.extras.cf import Branch
from workbench.dialects.extras.runner import as_argument, library_routine
from workbench.dialects.func import Call, Function, entry_function
from workbench.dialects.gpu import Launch
from workbench.dialects.shared.console import CONSOLE, Console, Transcript
from workbench.dialects.shared.views import as_own_buffer
from workbench.interpreter import memory
from workbench.interpreter.arguments import Results, bind_arguments, pack_results
from workbench.interpreter.gpu.memory import Watcher
from workbench.interpreter.gpu.threads import run_launch
from workbench.ir import Array, Block, Module, Operation, Region, Value, cast
from workbench.ir.errors import Error, give_place
from workbench.ir.types import F32, MemRefType, Type, VectorType, compatible
from workbench.limits import LARGE_BYTES, MAX_CALL_DEPTH, require_memory, too_large

_NUMPY_OVERFLOW = re.compile(r"too (big|large)|Maximum allowed")


def interpret(
    module: Module, *inputs: Any, entry: str | None = None, vscale: int | None = None
) -> Results:
    """Run a function of the module with NumPy.

    Gives one array, a tuple for several results, or () for none. `vscale` sizes scalable vectors,
    if no input does.
    """
    function = entry_function(module, entry)
    arrays, vscale = bind_arguments(function, inputs, vscale)
    interpreter = Interpreter(vscale)
    interpreter.console = CONSOLE.get()
    return pack_results(interpreter.run(function, arrays))


class Interpreter:
    """Implements `ir.Run`. A subclass can watch or bend a run by overriding `execute`."""

    keeps_values = False  # Whether `value` must still answer after the last use of a value.

    def __init__(self, vscale: int = 1) -> None:
        self.vscale = vscale
        self.loop_indices: Sequence[Array] = ()
        self.write_watchers: list[Callable[[Operation, Array, Any], None]] = []
        self.gpu_watchers: list[Watcher] = []
        self.console: Console = Transcript()
        self.globals: dict[Operation, Array] = {}
        self._values: dict[Value, Any] = {}
        self._depth = 0
        self._in_batch = False
        self._in_f32 = False
        self._reserved: dict[Operation, int] = {}
        self._varying: set[Operation] = set()
        self._taken = 0  # The sum of all that has been reserved.
        self._dying: dict[Block, dict[Operation, list[Value]]] = {}
        self._batchable: dict[Block, bool] = {}
        self._last_uses: dict[tuple[Operation, Value], bool] = {}

    def run(self, function: Function, arguments: Sequence[Array]) -> list[Array]:
        """Call a function from outside. The results share no memory with anything else."""
        try:
            with np.errstate(all="ignore"):
                pairs = zip(arguments, function.function_type.inputs, strict=True)
                buffers = [_as_buffer(x) if isinstance(t, MemRefType) else x for x, t in pairs]
                results = _members(self.call(function, buffers))
                for position, array in enumerate(arguments):
                    if function.may_write(position) and not array.flags.c_contiguous:
                        array[...] = buffers[position]
                require_memory([sum(result.nbytes for result in results) // 2], 1)  # No temporary.
                return [np.array(result, order="C") for result in results]
        except MemoryError as problem:
            raise too_large(
                problem, f"the result of @{function.sym_name}", function.location
            ) from None
        except RecursionError:
            cause = "calls and regions are nested too deeply to run"
            raise Error(cause, function.location) from None

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        """Evaluate one op, and round what it gives to the types of its results."""
        try:
            if op not in self._reserved or op in self._varying:
                self._prepare(op, operands)
            outcome = op.evaluate(self, *operands)
            if not isinstance(outcome, list):
                outcome = [outcome] if op.results else []
            return [self._as_result(op, *pair) for pair in zip(op.results, outcome, strict=True)]
        except (MemoryError, OverflowError, ValueError) as problem:
            if isinstance(problem, ValueError) and not _NUMPY_OVERFLOW.search(str(problem)):
                raise
            raise too_large(problem, op.name, op.location) from None
        except Error as problem:
            give_place(problem, op.location)
            raise

    def _prepare(self, op: Operation, operands: Sequence[Any]) -> None:
        """Check the sizes that the verifier had to leave open, and ask for the op's memory."""
        if op.is_elementwise and not op.has_open_constraints:  # Most are, and need only results.
            return self._reserve(op, memory.bytes_of_results(self, op))
        sizes = memory.Sizes(op, operands)
        if op not in self._reserved and memory.may_vary(op):
            self._varying.add(op)
        if op.has_open_constraints:
            op.constrain(sizes)
        if (size := memory.bytes_needed(self, op, operands, sizes)) > self._reserved.get(op, -1):
            self._reserve(op, size)

    def _reserve(self, op: Operation, size: int) -> None:
        """Ask for memory, and remember the amount: an op in a loop asks again only for more."""
        require_memory([size], 1)
        self._reserved[op] = size
        self._taken += size

    def _as_result(self, op: Operation, result: Value, outcome: Any) -> Any:
        type = result.type
        if type.element.kind == "none":
            return outcome
        array = np.asarray(outcome)
        if array.nbytes > self._reserved.get(op, 0):
            self._reserve(op, array.nbytes)  # It may be a view, yet to be filled in.
        array = cast(array, self.dtype(type))
        if array.shape != type.shape and not (
            self._in_batch or compatible(array.shape, self.shape(type))
        ):
            raise op.error(f"gives the shape {list(array.shape)}, which is not a {type}")
        return array

    # What ops may ask for; see `ir/meaning.py`.

    def note_write(self, op: Operation, buffer: Array, position: Any = ...) -> None:
        for watcher in self.write_watchers:
            watcher(op, buffer, position)

    def dtype(self, type: Type) -> np.dtype[Any]:
        return F32.dtype if self._in_f32 and type.element.is_narrow_float else type.dtype

    @contextmanager
    def narrow_floats_in_f32(self) -> Iterator[None]:
        saved, self._in_f32 = self._in_f32, True
        try:
            yield
        finally:
            self._in_f32 = saved

    def shape(self, type: Type) -> tuple[int, ...]:
        return type.shape_at(self.vscale) if isinstance(type, VectorType) else type.shape

    def value(self, value: Value) -> Any:
        return self._values[value]

    def block(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        values = self._values
        values.update(zip(block.arguments, arguments, strict=True))
        op = block.first
        while op is not None and not op.is_terminator:
            results = self.execute(op, [values[operand] for operand in op.operands])
            values.update(zip(op.results, results, strict=True))
            if self._taken > LARGE_BYTES and not self.keeps_values:
                self._forget_after(op, block)
            op = op.next
        return [values[operand] for operand in block.terminator.operands]

    def region(self, region: Region, arguments: Sequence[Any]) -> list[Any]:
        block = region.block
        values = self.block(block, arguments)
        while isinstance(branch := block.terminator, Branch):
            block, passed = branch.edges[branch.choice(self)]
            values = self.block(block, [self._values[value] for value in passed])
        return values

    def _forget_after(self, op: Operation, block: Block) -> None:
        """Drop the arrays that no later op needs, so that a long program does not hold them all."""
        if block not in self._dying:
            self._dying[block] = last_uses(block)
        for value in self._dying[block].get(op, ()):
            self.forget(value)

    def forget(self, value: Value) -> None:
        del self._values[value]

    def each(
        self, block: Block, arguments: Sequence[Any], loop_indices: Sequence[Array] = ()
    ) -> list[Any]:
        shape = np.broadcast_shapes(*(np.shape(array) for array in (*arguments, *loop_indices)))
        saved = self._in_batch, self.loop_indices
        self._in_batch = self._can_batch(block)
        try:
            if self._in_batch:  # NumPy does the loop.
                self.loop_indices = loop_indices
                return [np.broadcast_to(result, shape) for result in self.block(block, arguments)]
            arrays = [np.broadcast_to(array, shape) for array in (*arguments, *loop_indices)]
            results = [np.empty(shape, self.dtype(v.type)) for v in block.terminator.operands]
            for position in itertools.product(*map(range, shape)):
                elements = [np.asarray(array[position]) for array in arrays]
                self.loop_indices = elements[len(arguments) :]
                for result, element in zip(
                    results, self.block(block, elements[: len(arguments)]), strict=True
                ):
                    result[position] = element
            return results
        finally:
            self._in_batch, self.loop_indices = saved

    def _can_batch(self, block: Block) -> bool:
        def works_on_batches(op: Operation) -> bool:
            if any(result.type.rank for result in op.results):
                return False
            if isinstance(op, Call):
                return len(op.function.regions[0].blocks) == 1 and self._can_batch(op.function.body)
            return op.is_elementwise

        if block not in self._batchable:
            self._batchable[block] = False  # The answer for a function that calls itself.
            self._batchable[block] = all(map(works_on_batches, block.ops[:-1]))
        return self._batchable[block]

    def launch(self, op: Operation, sizes: Sequence[int]) -> None:
        assert isinstance(op, Launch)
        saved, self._in_batch = self._in_batch, True
        try:
            run_launch(self, op, sizes)
        finally:
            self._in_batch = saved

    def define(self, values: Sequence[Value], arrays: Sequence[Any]) -> None:
        self._values.update(zip(values, arrays, strict=True))

    def note_trip(self, loop: Operation, trips: int | None = None) -> None:
        """A loop in a launch has gone round. A `while` says how often, and 0 once it has ended."""

    def call(self, function: Operation, arguments: Sequence[Any]) -> list[Any]:
        assert isinstance(function, Function)
        if routine := library_routine(function):
            return routine(
                self.console, *map(as_argument, function.function_type.inputs, arguments)
            )
        if not function.has_body:
            raise Error(f"@{function.sym_name} is called, but has no body", function.location)
        if self._depth == MAX_CALL_DEPTH:
            cause = f"calls of @{function.sym_name} are nested more than {MAX_CALL_DEPTH} deep"
            raise Error(cause, function.location)
        caller = self._values, self._reserved
        self._values, self._reserved = {}, {}
        self._depth += 1
        results = self.region(function.regions[0], arguments)
        self._depth -= 1
        self._values, self._reserved = caller
        return results

    def writable(self, op: Operation, value: Value) -> Array:
        """Copy the array, unless this is its last use. A copy per tile takes quadratic time."""
        if (op, value) not in self._last_uses:
            self._last_uses[op, value] = is_last_use_of_private_array(op, value)
        return self._values[value] if self._last_uses[op, value] else np.array(self._values[value])


def _as_buffer(array: Array) -> Array:
    """As for a kernel, a memref from outside is a whole buffer, in row-major order."""
    return as_own_buffer(array) if array.flags.c_contiguous else array.copy()


def _members(values: Sequence[Any]) -> list[Any]:
    """A caller gets the members of a tuple, as it does once the tuple has been lowered."""
    return [x for value in values for x in (_members(value) if type(value) is tuple else [value])]
