"""Writing the source of one kernel: a loop nest, with the scalar code that leads up to it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from workbench.analysis.ranges import range_of
from workbench.backend.cpu import effort
from workbench.backend.cpu.emitter import Emitter, is_bookkeeping, needs_no_code
from workbench.backend.cpu.views import Expr, View, minus, times
from workbench.dialects import arith, cf, complex, memref, scf
from workbench.dialects.builtin import SignCast
from workbench.dialects.shared.elementwise import Elementwise
from workbench.dialects.vector import masks, memory, reductions, shapes
from workbench.ir import Array, Error, Operation, Value, constant_value, splat_of
from workbench.ir.types import INDEX, MemRefType, ScalarType, Type, VectorType
from workbench.limits import MAX_KERNEL_SIZE
from workbench.syntax.literals import write_number

_SMALL_COPY = 2**12  # Instructions that it runs: a microsecond or two.
STACK_BYTES = 2**18  # For one kernel. A thread may have as little as twice this.


@dataclass(frozen=True)
class KernelSource:
    """The text of `def kernel(...)`. It is the same for all nests that do the same thing."""

    text: str
    takes_buffer: tuple[bool, ...]  # For each parameter; the others are integers.


def form_of(type: Type) -> str:
    """A type as `simd` spells it, in quotes."""
    lanes = f"x{type.size}" if isinstance(type, VectorType) else ""
    return f'"{type.element.signless}{lanes}"'


def fits_registers(type: Type) -> bool:
    if isinstance(type, VectorType):
        return type.rank == 1 and not any(type.scalable)
    return isinstance(type, ScalarType) and type.kind != "none"


def is_small_copy(ops: Sequence[Operation]) -> bool:
    """Such nests come by the hundred, as in a concatenation, and gain little from known sizes."""
    kinds = {type(inner) for op in ops for inner in op.walk()}
    is_copy = kinds == {scf.For, scf.Yield, memref.Load, memref.Store}
    return is_copy and sum(map(effort.effort, ops)) <= _SMALL_COPY


class KernelEmitter(Emitter):
    """A kernel returns 0, or the number (from 1) of the entry in `errors` that stopped it."""

    def __init__(self, host: Emitter, for_any_size: bool = False) -> None:
        super().__init__()
        self.host = host
        self._for_any_size = for_any_size  # Whether sizes are parameters even if they are known.
        self.parameters: dict[str, str] = {}  # By what the host passes.
        self.errors: list[Error] = []
        self.shown: dict[int, list[str]] = {}  # By status: the buffers for its message's numbers.
        self._prologue: list[str] = []
        self._stack_left = STACK_BYTES
        self._mask_counts: dict[Value, Expr] = {}
        self._size = 0
        self._tank: str | None = None

    def source(self) -> KernelSource:
        names = list(self.parameters.values())
        body = [*(f"    {line}" for line in self._prologue), *self.lines, "    return 0"]
        text = "\n".join([f"def kernel({', '.join(names)}):", *body, ""])
        return KernelSource(text, tuple(name.startswith("buf") for name in names))

    def parameter(self, passed: Expr, stem: str) -> Expr:
        if self._for_any_size and passed not in (0, 1):
            passed = str(passed)
        if isinstance(passed, str) and passed not in self.parameters:
            self.parameters[passed] = self.fresh(stem)
        return self.parameters[passed] if isinstance(passed, str) else passed

    def get(self, value: Value) -> Expr | View:
        held = super().get(value)
        return self.parameter(held, "n") if isinstance(held, int) else held

    def fetch(self, value: Value) -> Expr | View:
        """Constants are written out again. Any other scalar or vector arrives in a small buffer."""
        if (constant := constant_value(value)) is not None:
            return self._at_top(
                f'simd.constant("{_spelled(constant, value.type)}", {form_of(value.type)})', "c"
            )
        held = self.host.get(value)
        if isinstance(held, View):
            sizes, strides = (
                tuple(self.parameter(n, "n") for n in group) for group in (held.sizes, held.strides)
            )
            buffer = str(self.parameter(held.buffer, "buf"))
            offset = str(held.offset) if held.offset else 0  # A parameter, so slices share code.
            return View(buffer, sizes, strides, self.parameter(offset, "n"))
        if value.type == INDEX:
            return self.parameter(held, "n")
        return self._at_top(
            f"simd.load({self.parameter(held, 'buf')}, 0, {form_of(value.type)})", "v"
        )

    def _at_top(self, text: str, stem: str) -> str:
        name = self.fresh(stem)
        self._prologue.append(f"{name} = {text}")
        return name

    def scratch(self, size: int) -> str:
        """Use the stack while it has room, then the host's heap. An overflow ends the process."""
        if size > self._stack_left:
            return str(self.parameter(self.host.scratch(size), "buf"))
        self._stack_left -= size + -size % 64
        return self._at_top(f'simd.stack("{size}")', "buf")

    def export(self, value: Value, slot: str) -> None:
        self.line(f"simd.store({self.parameter(slot, 'buf')}, 0, {self.expr(value)})")

    def failure(self, error: Error, *numbers: Expr) -> str:
        self.errors.append(error)
        for number in numbers:
            slot = self.host.scratch(INDEX.dtype.itemsize)
            self.line(f"simd.store({self.parameter(slot, 'buf')}, 0, {number})")
            self.shown.setdefault(len(self.errors), []).append(slot)
        return f"return {len(self.errors)}"

    @contextmanager
    def looping(self, loop: Operation, heading: str) -> Iterator[None]:
        """Count the loop's effort as fuel: in each iteration, or before it if it is tight."""
        burns = effort.is_long(loop)
        if burns and isinstance(loop, scf.For) and effort.is_tight(loop):
            burns, step = False, int(max(1, range_of(loop.step).low))
            if self._tank:
                length = minus(self.expr(loop.upper), self.expr(loop.lower))
                self._burn(times(length, -(-effort.iteration_effort(loop) // step)))
        with self.indented(heading):
            if burns:
                self._burn(effort.iteration_effort(loop))
            yield

    def _burn(self, amount: Expr) -> None:
        self._tank = self._tank or self._at_top(f"simd.fuel({effort.FUEL})", "tank")
        self.line(_call("burn", self._tank, amount))

    def emit_ops(self, ops: Sequence[Operation]) -> None:
        for op in ops:
            self._size += effort.instructions(op)
            if self._size > MAX_KERNEL_SIZE:
                raise op.error(
                    f"cannot be compiled: with it, one kernel unrolls to over {MAX_KERNEL_SIZE:,} "
                    "instructions; use smaller vectors, and a loop"
                )
            if is_bookkeeping(op):
                self.emit_bookkeeping(op)
            elif isinstance(op, scf.For | scf.If | scf.While):
                self.emit_control_flow(op)
            elif isinstance(op, memref.Alloca):
                buffer = self.scratch(op.type.size * op.type.dtype.itemsize)
                self.values[op.result] = View.dense(buffer, op.type.shape)
            elif isinstance(op, memref.Load | memref.Store | memory.RowAccess):
                self._access(op)
            elif isinstance(op, cf.Assert):
                self.emit_assertion(op)
            elif not needs_no_code(op):
                self.values[op.result] = self.named(self._computation(op))

    def _computation(self, op: Operation) -> Expr:
        operands = [self.expr(operand) for operand in op.operands]
        name = op.name.partition(".")[2]
        match op:
            case SignCast():
                return operands[0]
            case arith.Comparison():
                return _call(name, f'"{op.attributes["predicate"]}"', *operands)
            case arith.Cast() | shapes.Broadcast():
                return _call(name, *operands, form_of(op.type))
            case masks.CreateMask():
                self._mask_counts[op.result] = operands[0]
                return _call(name, *operands, form_of(op.type))
            case shapes.Shuffle():
                return _call(name, *operands, f'"{" ".join(map(str, op.mask))}"')
            case shapes.Extract() | shapes.Insert():
                vector = op.source if isinstance(op, shapes.Extract) else op.destination
                reach, index = range_of(op.position[0]), self.expr(op.position[0])
                if reach.low < 0 or reach.high >= vector.type.size:
                    self.guard(
                        [f"not 0 <= {index} < {vector.type.size}"], op.error("is out of bounds")
                    )
                return _call(name, *operands[: 1 + isinstance(op, shapes.Insert)], index)
            case reductions.Reduction():
                combine = str(op.combining.op_name(op.type.element)).partition(".")[2]
                total = _call("reduce", f'"{combine}"', operands[0])
                return _call(combine, operands[1], total) if op.acc else total
        return _call(name, *operands)

    def _access(self, op: memref.Load | memref.Store | memory.RowAccess) -> None:
        buffer = next(operand for operand in op.operands if isinstance(operand.type, MemRefType))
        view, error = self.view(buffer), op.error("is out of bounds")
        place = view.buffer, view.position([self.expr(index) for index in op.indices])
        mask = op.active_lanes if isinstance(op, memory.RowAccess) else None
        if isinstance(op, memory.RowAccess) and view.strides[-1] != 1:
            self.guard([f"{view.strides[-1]} != 1"], op.error("needs a last axis with stride 1"))
        if mask is None:
            if isinstance(op, memory.RowAccess):
                self.guard(self.outside_rows(buffer, op.indices, op.vector.type.size), error)
            else:
                self.guard(self.outside(buffer, op.indices), error)
            text = (
                _call("load", *place, form_of(op.type))
                if op.results
                else _call("store", *place, self.expr(op.operands[0]))
            )
        else:
            count, is_full = self._lanes_in_use(mask)
            if tests := self.outside_rows(buffer, op.indices, count):
                self.guard([f"{count} > 0 and ({' or '.join(tests)})"], error)
            text = _call(
                op.name.partition(".")[2],
                *place,
                self.expr(mask),
                self.expr(op.operands[-1]),
                is_full,
            )
        if op.results:
            self.values[op.result] = self.named(text)
        else:
            self.line(text)

    def _lanes_in_use(self, mask: Value) -> tuple[Expr, str]:
        """How far a mask's active lanes reach, and the test for whether all of them are active."""
        lanes, count = mask.type.size, self._mask_counts.get(mask)
        if count is None:
            return self.named(_call("lanes_spanned", self.expr(mask)), "n"), "False"
        if isinstance(count, int):
            return min(count, lanes), str(count >= lanes)
        return self.named(_call("minsi", count, lanes), "n"), f"{count} >= {lanes}"


KERNEL_OPS = (
    Elementwise,
    SignCast,
    complex.Create,
    complex.Part,
    masks.CreateMask,
    reductions.Reduction,
    shapes.Broadcast,
    shapes.Extract,
    shapes.FromElements,
    shapes.Insert,
    shapes.Shuffle,
    arith.Constant,
    cf.Assert,
)
"""The ops that a kernel does by itself, when their values fit registers."""


def _call(name: str, *arguments: Expr) -> str:
    return f"simd.{name}({', '.join(map(str, arguments))})"


def _spelled(constant: Array, type: Type) -> str:
    splat = splat_of(constant)
    numbers = constant.flat if splat is None else [splat]
    return re.sub(r"[(,)]", " ", " ".join(write_number(n, type.element) for n in numbers)).strip()
