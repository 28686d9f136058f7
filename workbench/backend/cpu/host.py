"""Writing the host's code: plain Python that allocates buffers and calls the kernels in turn.

Coming back to Python between loop nests keeps each kernel small, so that it compiles quickly and is
often the same as one of the stage before.
"""

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from workbench.analysis.ranges import range_of
from workbench.backend.buffers import constant_buffer
from workbench.backend.cpu.effort import instructions
from workbench.backend.cpu.emitter import Emitter, is_bookkeeping, needs_no_code
from workbench.backend.cpu.host_extras import emit_extra, has_state, is_extra
from workbench.backend.cpu.kernels import (
    KERNEL_OPS,
    KernelEmitter,
    fits_registers,
    is_small_copy,
)
from workbench.backend.cpu.views import Expr, View, product, times
from workbench.dialects import cf, func, gpu, memref, scf
from workbench.dialects.check import Expect
from workbench.dialects.linalg_ext.parallel import InParallel, PerformConcurrently
from workbench.dialects.stablehlo.control_flow import CustomCall
from workbench.dialects.vector.memory import RowAccess
from workbench.ir import (
    INDEX,
    Array,
    Error,
    Location,
    MemRefType,
    Operation,
    Type,
    Value,
    constant_value,
    module_of,
)
from workbench.ir.types import UnrankedType, element_of, is_tensor_type
from workbench.limits import LARGE_BYTES, lack_of_memory

MAX_STRAIGHT_OPS = 300  # LLVM's time grows faster than the length of a function.
_LARGEST_WHILE = 4000  # Instructions. With more, its nests are kernels of their own.
_CONTROL_FLOW = (scf.For, scf.If, scf.While)
_BUILT_INS = {"arith.minsi": "min", "arith.maxsi": "max"}


class Site(NamedTuple):
    """A call of a kernel, and the op that it is for."""

    kernel: str
    op_id: int
    location: Location


@dataclass
class Program:
    """All the code for one entry function. `data` is what the text refers to as `data[n]`."""

    emitter: type["HostEmitter"]
    functions: list[str] = field(default_factory=list)
    sites: list[list[Site]] = field(default_factory=list)  # For each function, line by line.
    kernels: dict[Any, str] = field(default_factory=dict)
    data: list[Any] = field(default_factory=list)
    state: Sequence[str] = ()  # The first argument of each function, if the program has state.
    function_names: dict[func.Function, str] = field(default_factory=dict)
    shares_kernels: bool = False  # Whether it calls `kernel_in_parallel`.

    def refer(self, thing: Any) -> str:
        self.data.append(thing)
        return f"data[{len(self.data) - 1}]"

    def name_of(self, function: func.Function) -> str:
        """The name of a function's code, which is written when it is first asked for."""
        if function not in self.function_names:
            if not function.has_body:
                raise Error(f"@{function.sym_name} is called, but has no body", function.location)
            self.function_names[function] = name = f"function_{len(self.function_names)}"
            self.emitter(self, function).function(name)
        return self.function_names[function]


def emit_program(entry: func.Function, emitter: "type[HostEmitter] | None" = None) -> Program:
    emitter = emitter or HostEmitter
    program = Program(emitter, state=["state"] * any(map(has_state, module_of(entry).walk())))
    emitter(program, entry).entry()
    return program


def can_emit(op: Operation, on_gpu: bool = False) -> bool:
    """Whether the op is one of those that `lower-to-loops` leaves."""
    types = [value.type for value in (*op.operands, *op.results)]
    if any(isinstance(type, UnrankedType) for type in types):  # It cannot be handed on.
        return isinstance(op, memref.Cast) or (is_extra(op) and not any(map(is_tensor_type, types)))
    if not all(fits_registers(type) or isinstance(type, MemRefType) for type in types):
        return False
    if isinstance(op, KERNEL_OPS) and all(map(fits_registers, types)):
        return True
    if isinstance(op, InParallel | PerformConcurrently):
        return True  # One that still gives tensors has been refused above.
    if isinstance(op, gpu.Launch | gpu.End | gpu.Collective):
        return on_gpu and gpu.launch_around(op) is not None
    others = (RowAccess, func.Call, func.Return, scf.Yield, scf.Condition, *_CONTROL_FLOW)
    memory = (memref.Alloc, memref.Dealloc, memref.GetGlobal, memref.Load, memref.Store)
    return isinstance(op, others + memory) or is_bookkeeping(op) or _is_check(op) or is_extra(op)


def _is_check(op: Operation) -> bool:
    return isinstance(op, Expect | CustomCall) and op.allowance is not None


def _is_modest(index: Value) -> bool:
    return isinstance(index.op, memref.Dim) or max(map(abs, range_of(index))) < 2**31


class HostEmitter(Emitter):
    """An index is a Python int. Any other scalar, and a vector, is in a small buffer of its own."""

    def __init__(self, program: Program, function: func.Function) -> None:
        super().__init__()
        self.program = program
        self._function, self.body = function, function.body
        self._waiting: list[Operation] = []  # What the next kernel will do.
        self._allocated: set[str] = set()
        self._sites: list[Site] = []

    def entry(self) -> None:
        """`def run(...)`, from NumPy arrays to a list of NumPy arrays."""
        arrays = [self.fresh("input") for _ in self.body.arguments]
        for state in self.program.state:
            self.line(f"{state} = State()")
        for array, argument in zip(arrays, self.body.arguments, strict=True):
            type = argument.type
            if isinstance(type, MemRefType):
                sizes = [
                    n if n >= 0 else self.named(f"{array}.shape[{a}]", "n")
                    for a, n in enumerate(type.shape)
                ]
                self.values[argument] = View.dense(
                    str(self.named(self.taken(array, type), "buf")), sizes
                )
            else:
                self.values[argument] = self.named(
                    f"int({array})" if type == INDEX else self.taken(array, type)
                )
        self.emit_ops(self.body.ops[:-1])
        for array, argument in zip(arrays, self.body.arguments, strict=True):
            if self._function.may_write(argument.position):
                self.give_back(array, argument)
        results, given = [], set()
        for value in self.body.terminator.operands:
            buffer = self.view(value).buffer if isinstance(value.type, MemRefType) else None
            is_own = buffer in self._allocated and buffer not in given
            results.append(self.as_array(value) + ("" if is_own else ".copy()"))
            given.add(buffer)
        self._define("run", arrays, f"[{', '.join(results)}]")

    def function(self, name: str) -> None:
        parameters = [*self.program.state, *self.declare_all(self.body.arguments)]
        self.line("poll()")  # It is called, not inlined, so it may call itself without end.
        self.emit_ops(self.body.ops[:-1])
        self._define(
            name, parameters, f"[{', '.join(self.parts_of(self.body.terminator.operands))}]"
        )

    def _define(self, name: str, parameters: Sequence[str], result: str) -> None:
        self.line(f"return {result}")
        lines = [f"def {name}({', '.join(parameters)}):", *_freeing_early(self.lines), ""]
        self.program.functions.append("\n".join(lines))
        self.program.sites.append(self._sites)

    # What is different on a device with memory of its own.

    def taken(self, array: str, type: Type) -> str:
        """The buffer for a NumPy array."""
        return f"as_bytes({array})"

    def give_back(self, array: str, argument: Value) -> None:
        """Put what was written to an argument into the caller's array. Here it is there already."""

    def constant(self, array: Array, type: Type) -> str:
        return self.program.refer(constant_buffer(array))

    def width(self, type: Type) -> int:
        return type.dtype.itemsize

    def new_kernel(self, ops: Sequence[Operation]) -> Any:
        return KernelEmitter(self, for_any_size=is_small_copy(ops))

    def fetch(self, value: Value) -> Expr | View:
        return self.program.refer(np.array(constant_value(value)).reshape(-1).view(np.uint8))

    def failure(self, error: Error, *numbers: Expr) -> str:
        return f"fail({', '.join(map(str, [self.program.refer(error), *numbers]))})"

    @contextmanager
    def looping(self, loop: Operation, heading: str) -> Iterator[None]:
        with self.indented(heading):
            self.line("poll()")
            yield

    def in_64_bits(self, op: Operation, exact: Expr) -> Expr:
        """Wrap the result if it may overflow. A Python int would go on growing instead."""
        is_safe = isinstance(exact, int) or all(map(_is_modest, op.operands))
        return super().in_64_bits(op, exact) if is_safe else f"wrapped({exact})"

    def truth(self, condition: Value) -> str:
        return f"{self.expr(condition)}[0]"

    def needs_host(self, op: Operation) -> bool:
        """Whether a kernel cannot do this op, or some op inside it."""
        if isinstance(op, memref.Alloca):
            return not 0 <= op.type.size * op.type.dtype.itemsize <= memref.MAX_STACK_BYTES
        if isinstance(op, memref.Alloc | memref.GetGlobal | func.Call | InParallel) or _is_check(
            op
        ):
            return True
        if not isinstance(op, _CONTROL_FLOW):
            return is_extra(op) or any(isinstance(x.type, UnrankedType) for x in op.operands)
        if isinstance(op, scf.While) and sum(map(instructions, op.walk())) > _LARGEST_WHILE:
            return True
        carries_buffer = any(
            isinstance(value.type, MemRefType) for value in (*op.operands, *op.results)
        )
        return carries_buffer or any(
            self.needs_host(inner) for region in op.regions for inner in region.ops
        )

    def emit_ops(self, ops: Sequence[Operation]) -> None:
        for op in ops:
            if needs_no_code(op):
                continue
            is_ready = all(x in self.values or constant_value(x) is not None for x in op.operands)
            makes_buffer = any(isinstance(x.type, MemRefType | UnrankedType) for x in op.results)
            is_plain_python = is_bookkeeping(op) or (op.name in _BUILT_INS and op.type == INDEX)
            compares_sizes = isinstance(op, cf.Assert) and op.comparison is not None
            if (
                makes_buffer
                or compares_sizes
                or self.needs_host(op)
                or (is_plain_python and is_ready)
            ):
                if not is_ready or op.regions or op.has_effects:
                    self._launch()
                self.emit(op)
            else:
                self._waiting.append(op)
                if op.regions or len(self._waiting) == MAX_STRAIGHT_OPS:
                    self._launch()
        self._launch()

    def emit(self, op: Operation) -> None:
        if is_bookkeeping(op):
            self.emit_bookkeeping(op)
        elif is_extra(op):
            emit_extra(op, self)
        elif isinstance(op, _CONTROL_FLOW):
            self.emit_control_flow(op)
        elif isinstance(op, cf.Assert):
            self.emit_assertion(op)
        elif isinstance(op, InParallel):
            self._in_parallel(op)
        elif op.name in _BUILT_INS:
            self.values[op.result] = self.named(
                f"{_BUILT_INS[op.name]}({', '.join(self.parts_of(op.operands))})"
            )
        elif isinstance(op, memref.Alloc):
            sizes = [self.expr(size) for size in op.sizes]
            self.guard(
                [f"{n} < 0" for n in sizes if isinstance(n, str)],
                op.error("is given a negative size"),
            )
            self.values[op.result] = View.dense(self._allocate(product(sizes), op.type), sizes)
        elif isinstance(op, memref.GetGlobal):
            size = 0 if op.data.flags.c_contiguous else op.data.nbytes
            if size >= LARGE_BYTES and (shortage := lack_of_memory(size)):
                raise op.error(shortage)
            data = self.constant(op.data, op.type)
            self.values[op.result] = View.dense(str(self.named(data, "buf")), op.type.shape)
        elif isinstance(op, func.Call):
            arguments = [*self.program.state, *self.parts_of(op.operands)]
            call = f"{self.program.name_of(op.function)}({', '.join(arguments)})"
            self.line(f"[{', '.join(self.declare_all(op.results))}] = {call}")
        else:
            assert isinstance(op, Expect | CustomCall) and op.allowance is not None
            about = self.program.refer(
                (op.attributes.get("call_target_name", op.name), op.location, *op.allowance)
            )
            self.line(f"assert_near({', '.join(map(self.as_array, op.operands))}, *{about})")

    def _in_parallel(self, op: InParallel) -> None:
        """A kernel, or else a function, for a range of iterations. Each thread runs one range."""
        ops, first, end = op.body.ops[:-1], self.fresh("first"), self.fresh("end")
        count, start = self.expr(op.count), len(self.lines)
        self.line(f"@in_parallel({count})")
        with self.indented(f"def {self.fresh('part')}({first}, {end}):"):
            if any(map(self.needs_host, ops)):
                with self.counting(op, first, end):
                    return self.emit_ops(ops)
            kernel = KernelEmitter(self)
            with kernel.counting(op, *(kernel.parameter(n, "n") for n in (first, end))):
                kernel.emit_ops(ops)
            if len(self.lines) > start + 2:  # Each thread must allocate some scratch first.
                return self.call(kernel, op)
        del self.lines[start:]
        self.program.shares_kernels = True
        self.call(kernel, op, shared=count)

    def scratch(self, size: int) -> str:
        return str(self.named(f"allocate({size})", "buf"))

    def _allocate(self, count: Expr, type: Type) -> str:
        name = str(self.named(f"allocate({times(count, self.width(type))})", "buf"))
        self._allocated.add(name)
        return name

    def as_array(self, value: Value) -> str:
        held, element = self.get(value), f'"{element_of(value.type)}"'
        if value.type == INDEX:
            return f"index_array({held})"
        view = held if isinstance(held, View) else View.dense(str(held), value.type.shape)
        sizes, strides = (f"[{', '.join(map(str, group))}]" for group in (view.sizes, view.strides))
        layout = (
            "" if view == View.dense(view.buffer, view.sizes) else f", {strides}, {view.offset}"
        )
        return f"as_array({view.buffer}, {element}, {sizes}{layout})"

    def _launch(self) -> None:
        """Make a kernel of the waiting ops, and call it."""
        ops, self._waiting = self._waiting, []
        if not ops:
            return
        kernel = self.new_kernel(ops)
        kernel.emit_ops(ops)
        inside = {inner for op in ops for inner in op.walk()}
        needed_later = [
            r for op in ops for r in op.results if any(user not in inside for user in r.users)
        ]
        slots = {value: self._allocate(value.type.size, value.type) for value in needed_later}
        for value, slot in slots.items():
            kernel.export(value, slot)
        self.call(kernel, ops[-1])
        for value, slot in slots.items():
            self.values[value] = (
                self.named(f"read_index({slot})", "n") if value.type == INDEX else slot
            )

    def note_call(self, source: object, op: Operation) -> str:
        """Gives the kernel's name."""
        name = self.program.kernels.setdefault(source, f"kernel_{len(self.program.kernels)}")
        self._sites.append(Site(name, op.id, op.location))
        return name

    def call(self, kernel: Any, op: Operation, shared: Expr | None = None) -> None:
        name = self.note_call(kernel.source(), op)
        call = f"{name}({', '.join(kernel.parameters)})"
        if shared is not None:
            _, _, *others = kernel.parameters
            call = f"kernel_in_parallel({', '.join([str(shared), name, *others])})"
        if kernel.errors:
            with self.indented(f"if status := {call}:"):
                for status, slots in kernel.shown.items():
                    numbers = (f"read_index({slot})" for slot in slots)
                    self.guard([f"status == {status}"], kernel.errors[status - 1], *numbers)
                self.line(f"fail({self.program.refer(kernel.errors)}[status - 1])")
        else:
            self.line(call)


def _freeing_early(lines: Sequence[str]) -> list[str]:
    """The lines, with a `del` after the last use of each buffer that the top level allocates."""
    code = ast.parse("\n".join(["def host():", *lines]))
    assert isinstance(function := code.body[0], ast.FunctionDef)
    allocated: set[str] = set()
    last_use: dict[str, ast.stmt] = {}
    for statement in function.body:
        match statement:
            case ast.Assign([ast.Name(buffer)], ast.Call(ast.Name("allocate"))):
                allocated.add(buffer)
        names = (node.id for node in ast.walk(statement) if isinstance(node, ast.Name))
        last_use |= {name: statement for name in names if name in allocated}
    freed: dict[int | None, list[str]] = {}
    for name, statement in last_use.items():
        if statement not in function.body[-2:]:  # Returning frees it soon enough.
            freed.setdefault(statement.end_lineno, []).append(name)
    return [
        f"{line}\n    del {', '.join(freed[number])}" if number in freed else line
        for number, line in enumerate(lines, start=2)
    ]
