"""Writing one WGSL kernel: a launch, or some ops that a single thread runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from workbench.backend.cpu.emitter import Emitter
from workbench.backend.cpu.views import Expr, View, plus, times
from workbench.backend.gpu import library
from workbench.backend.gpu.elements import Unsupported, stored_type, wgsl_type
from workbench.backend.gpu.statements import Lanes, Statements, lane_count
from workbench.dialects import cf, gpu, memref
from workbench.dialects.builtin import SignCast
from workbench.dialects.vector.memory import RowAccess
from workbench.ir import INDEX, Error, Index, MemRefType, Operation, ScalarType, Value

MAX_LINES, MAX_PRIVATE = 4000, 1024  # With more, a driver may take minutes to compile a kernel.
MAX_NUMBERS = 120  # Sizes and indices that the host can hand to one kernel.

COMMON = f"""struct Launch {{
  grid: vec3<i32>,
  first_error: i32,
  numbers: array<vec4<i32>, {MAX_NUMBERS // 4}>,
  zero: u32,
}}
@group(0) @binding(0) var<uniform> launch: Launch;
@group(0) @binding(1) var<storage, read_write> status: array<i32, 4>;"""

OWN = "KERNEL"
"""Stands for the kernel's name, in each of its global names."""


@dataclass(frozen=True)
class KernelSource:
    text: str
    writes: tuple[bool, ...]  # For each buffer.
    threads: int
    workgroup_bytes: int


class KernelWriter(Statements):
    """A kernel that fails leaves the number of an entry in `errors`, from 1, in `status`."""

    def __init__(self, host: Emitter, loops_may_be_cut: bool = False) -> None:
        super().__init__()
        self.host, self._loops_may_be_cut = host, loops_may_be_cut
        self.buffers: dict[str, str] = {}  # These two are by what the host passes.
        self.numbers: dict[str, str] = {}
        self.errors: list[Error] = []
        self.views: dict[Value, View] = {}
        self._types: dict[str, str] = {}
        self._written: set[str] = set()
        self._shared: list[str] = []
        self._prologue: list[str] = []
        self._threads, self._workgroup_bytes = 1, 0
        self._shuffles = self._has_loops = self._orders_storage = False

    def launch(self, op: gpu.Launch) -> None:
        """A device allows 65,535 workgroups an axis, so ours are numbered, and laid out anew."""
        self._threads = op.threads
        self._shuffles = any(isinstance(inner, gpu.Shuffle) for inner in op.walk())
        self._orders_storage = _writes_before_a_barrier(op)
        self.line("let group = i32(id.y * groups.x + id.x);")
        self.line("if (group >= launch.grid.x * launch.grid.y * launch.grid.z) { return; }")
        # Nothing says which threads a device puts in one subgroup, so number them by that.
        self.line(f"let thread = i32({'subgroup * lanes + lane' if self._shuffles else 'local'});")
        sizes = [
            str(n) if isinstance(n, int) else f"launch.grid.{a}"
            for n, a in zip(op.grid, "xyz", strict=True)
        ]
        texts = [*_ids("group", sizes), *_ids("thread", list(map(str, op.workgroup)))]
        for argument, text in zip(op.body.arguments, [*texts, *sizes, *op.workgroup], strict=True):
            if argument.uses:
                is_plain = str(text).isalnum()
                self.values[argument] = (
                    str(text) if is_plain else self.named(str(text), argument),
                )
        for id, size in zip(op.block_ids, op.sizes, strict=False):
            if id.uses and (passed := str(self.host.expr(size))).isidentifier():
                self.below.add((self.scalar(id), str(self._number(passed))))
        self.emit_ops(op.body.ops[:-1])

    def source(self, op: Operation, may_alias: bool) -> KernelSource:
        if len(self.lines) > MAX_LINES or len(self.numbers) > MAX_NUMBERS:
            raise Unsupported(f"{op.name} is too large for one GPU kernel", op.location)
        if self._loops_may_be_cut and self._has_loops:
            cause = "makes one thread loop over 65,535 times, where this software device gives up"
            self.line(
                f"check_loops({self._error(Unsupported(f'{op.name} {cause}', op.location))});"
            )
        writes = tuple(may_alias or name in self._written for name in self.buffers.values())
        bindings = [
            f"@group(0) @binding({n}) var<storage, read{'_write' * w}> "
            f"{name}: array<{self._types[name]}>;"
            for n, (name, w) in enumerate(zip(self.buffers.values(), writes, strict=True), 2)
        ]
        built_ins = {"workgroup_id": "id: vec3<u32>", "num_workgroups": "groups: vec3<u32>"}
        if self._shuffles:
            built_ins |= {"subgroup_id": "subgroup: u32", "subgroup_size": "lanes: u32"}
        built_ins |= (
            {"subgroup_invocation_id": "lane: u32"}
            if self._shuffles
            else {"local_invocation_index": "local: u32"}
        )
        parameters = [f"  @builtin({k}) {v}," for k, v in built_ins.items()] * isinstance(
            op, gpu.Launch
        )
        lines = [*bindings, *self._shared, f"@compute @workgroup_size({self._threads})"]
        lines += ["\n".join([f"fn {OWN}(", *parameters, ") {"]) if parameters else f"fn {OWN}() {{"]
        lines += [*(f"  {line}" for line in self._prologue), *self.lines, "}"]
        return KernelSource("\n".join(lines), writes, self._threads, self._workgroup_bytes)

    # What comes from the host.

    def _number(self, passed: Expr) -> Expr:
        if isinstance(passed, str) and passed not in self.numbers:
            row, column = divmod(len(self.numbers), 4)
            name = self.numbers[passed] = self.fresh("n")
            self._prologue.append(f"let {name} = launch.numbers[{row}][{column}];")
        return self.numbers[passed] if isinstance(passed, str) else passed

    def _buffer(self, passed: str, value: Value) -> str:
        if passed not in self.buffers:
            name = self.buffers[passed] = f"{OWN}_{self.fresh(value if value.name else 'buffer')}"
            self._types[name] = stored_type(value.type.element)
        return self.buffers[passed]

    def fetch(self, value: Value) -> Lanes:
        """An index is one of the launch's numbers. Any other value is in a small buffer."""
        held = self.host.expr(value)
        if value.type == INDEX:
            return (str(self._number(held)),)
        buffer, names = self._buffer(str(held), value), []
        for lane in range(lane_count(value.type)):
            names.append(self.fresh(value))
            self._prologue.append(f"let {names[-1]} = {_read(buffer, lane, value.type.element)};")
        return tuple(names)

    def view(self, value: Value) -> View:
        if value not in self.views:
            held = self.host.view(value)
            sizes, strides = (tuple(map(self._number, ns)) for ns in (held.sizes, held.strides))
            offset = self._number(str(held.offset)) if held.offset else 0  # So slices share code.
            self.views[value] = View(self._buffer(held.buffer, value), sizes, strides, offset)
        return self.views[value]

    def export(self, value: Value, slot: str) -> None:
        for lane, text in enumerate(self.get(value)):
            self._write(self._buffer(slot, value), lane, text, value.type.element)

    # Errors.

    def _error(self, error: Error) -> int:
        self.errors.append(error)
        return len(self.errors)

    def guard(self, test: str, error: Error, x: str = "0", y: str = "0") -> None:
        self.line(f"if ({test}) {{ fail({self._error(error)}, {x}, {y}); }}")

    def line(self, text: str) -> None:
        super().line(text)
        self._has_loops |= text.startswith(("for (", "loop"))

    def emit_ops(self, ops: Sequence[Operation]) -> None:
        for op in ops:
            start = len(self.lines)
            super().emit_ops([op])
            if not op.regions and any(map(library.is_missing, self.lines[start:])):
                raise Unsupported(f"{op.name} has no form for {op.type} on a GPU", op.location)

    # Memory, and what the threads do together.

    def emit_other(self, op: Operation) -> None:
        match op:
            case memref.Load() | memref.Store() | RowAccess():
                self._access(op)
            case memref.Alloc() if op.type.is_static:
                self._allocate(op)
            case memref.Subview():
                self.views[op.result] = self._subview(op)
            case memref.Cast() | SignCast():
                self.views[op.result] = self.view(op.operands[0])
            case memref.Dim() if self.scalar(op.axis).isdecimal():
                self.values[op.result] = (
                    str(self.view(op.source).sizes[int(self.scalar(op.axis))]),
                )
            case cf.Assert():
                shown = map(self.scalar, op.comparison[::2]) if op.comparison else ()
                self.guard(f"!{self.scalar(op.condition)}", op.failure, *shown)
            case gpu.Barrier():
                self.line("storageBarrier(); " * self._orders_storage + "workgroupBarrier();")
            case gpu.Shuffle():
                self._shuffle(op)
            case memref.Dealloc():
                pass
            case _:
                super().emit_other(op)

    def _allocate(self, op: memref.Alloc) -> None:
        name, type = self.fresh(op.result), stored_type(op.type.element)
        count = max(1, lane_count(op.type))
        if _is_shared(op.result):
            name = f"{OWN}_{self.fresh('shared')}"
            self._shared.append(f"var<workgroup> {name}: array<{type}, {count}>;")
            self._workgroup_bytes += count * int(type[1:]) // 8
        elif count > MAX_PRIVATE:
            raise Unsupported(f"a thread cannot have {count:,} elements of its own on a GPU")
        else:
            self._prologue.append(f"var {name}: array<{type}, {count}>;")
        self.views[op.result] = View.dense(name, op.type.shape)

    def _expr(self, index: Index) -> Expr:
        text = self.scalar(index)
        return int(text) if text.lstrip("-").isdecimal() else text

    def _subview(self, op: memref.Subview) -> View:
        whole = self.view(op.source)
        starts, sizes, steps = ([self._expr(n) for n in each] for each in op.box)
        for axis, (start, size, step) in enumerate(zip(starts, sizes, steps, strict=True)):
            limit, last = whole.sizes[axis], plus(start, times(plus(size, -1), step))
            is_whole = (start, size, step) == (0, limit, 1)
            if not is_whole and not (size == 1 and self._is_inside(op.offsets[axis], limit)):
                outside = f"min({start}, {last}) < 0 || max({start}, {last}) >= {limit}"
                error = op.error(f"is out of bounds on axis {axis}")
                self.guard(f"{size} < 0 || ({size} > 0 && ({outside}))", error)
        strides = tuple(times(steps[axis], whole.strides[axis]) for axis in op.kept_axes)
        offset = self.named(str(whole.position(starts)), "at")
        return View(whole.buffer, tuple(sizes[axis] for axis in op.kept_axes), strides, offset)

    def _is_inside(self, index: Index, size: Expr, lanes: int = 1) -> bool:
        low, high = self.range_of(index)
        is_tested = lanes == 1 and (self.scalar(index), str(size)) in self.below
        return low >= 0 and (is_tested or (isinstance(size, int) and high + lanes <= size))

    def _access(self, op: memref.Load | memref.Store | RowAccess) -> None:
        buffer = next(x for x in op.operands if isinstance(x.type, MemRefType))
        view, element = self.view(buffer), buffer.type.element
        value = (
            op.result if op.results else op.operands[-1 if op.name.endswith("maskedstore") else 0]
        )
        mask = op.active_lanes if isinstance(op, RowAccess) else None
        parts, loaded = lane_count(element), []
        for lane in range(value.type.size):
            indices = [self._checked(op, view, axis, lane) for axis in range(len(view.sizes))]
            for part in range(parts):
                address = plus(times(view.position(indices), parts), part)
                test = self.get(mask)[lane] if mask else None
                if not op.results:
                    self._write(view.buffer, address, self.get(value)[lane + part], element, test)
                elif test:
                    other = self.get(op.operands[-1])[lane]
                    loaded.append(self._variable(value, wgsl_type(element), other))
                    self.line(
                        f"if ({test}) {{ {loaded[-1]} = {_read(view.buffer, address, element)}; }}"
                    )
                else:
                    loaded.append(self.named(_read(view.buffer, address, element), value))
        self.values.update(dict.fromkeys(op.results, tuple(loaded)))

    def _checked(
        self, op: memref.Load | memref.Store | RowAccess, view: View, axis: int, lane: int
    ) -> Expr:
        """A device would go on with some other element. So check what is not known to be inside."""
        lane = lane if axis == len(view.sizes) - 1 else 0
        index, size = plus(self._expr(op.indices[axis]), lane), view.sizes[axis]
        if self._is_inside(op.indices[axis], size, lane + 1):
            return index
        return f"inside({index}, {size}, {self._error(op.error('is out of bounds'))})"

    def _write(
        self, buffer: str, address: Expr, text: str, element: ScalarType, test: str | None = None
    ) -> None:
        self._written.add(buffer)
        store = f"{buffer}[{address}] = {f'i32({text})' if element.kind == 'bool' else text};"
        self.line(f"if ({test}) {{ {store} }}" if test else store)

    def _shuffle(self, op: gpu.Shuffle) -> None:
        type, count = wgsl_type(op.type.element), op.launch.threads
        there, back = ("u32", "bool") if type == "bool" else ("bitcast<u32>", f"bitcast<{type}>")
        x, offset = self.scalar(op.value), self.scalar(op.offset).removesuffix("i")
        text = f"{back}(shuffle_xor_{count}({there}({x}), {offset}, thread, lanes))"
        self.values[op.results[0]], self.values[op.results[1]] = (self.named(text),), ("true",)


def _writes_before_a_barrier(launch: gpu.Launch) -> bool:
    """Whether it writes global memory that early. Its barriers must then order that too."""
    writes = [x for x in launch.walk() if isinstance(x, memref.Store) and not _is_shared(x.buffer)]
    barriers = [x for x in launch.body.ops if gpu.has_barrier(x)]
    earlier = launch.body.ops[: launch.body.ops.index(barriers[-1]) + 1] if barriers else []
    return any(outer in earlier for store in writes for outer in store.ancestors())


def _is_shared(buffer: Value) -> bool:
    return isinstance(buffer.type, MemRefType) and buffer.type.in_workgroup


def _read(buffer: str, address: Expr, element: ScalarType) -> str:
    return f"{buffer}[{address}]{' != 0' * (element.kind == 'bool')}"


def _ids(number: str, sizes: Sequence[str]) -> list[str]:
    """x, y and z, of which x counts fastest."""
    ids = []
    for axis, size in enumerate(sizes):
        is_last = set(sizes[axis + 1 :]) <= {"1"}
        ids.append("0" if size == "1" else number if is_last else f"{number} % {size}")
        number += f" / {size}" * (size != "1")
    return ids
