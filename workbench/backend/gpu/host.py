"""The host's code for a GPU. It is the CPU's, but its buffers are on the device."""

from collections.abc import Sequence

from workbench.backend.cpu import host
from workbench.backend.cpu.host_extras import has_state, is_extra
from workbench.backend.cpu.views import Expr
from workbench.backend.gpu.device import default_device
from workbench.backend.gpu.elements import Unsupported, stored_dtype
from workbench.backend.gpu.kernels import MAX_PRIVATE, KernelWriter
from workbench.dialects import gpu, memref, scf
from workbench.dialects.shared.writes import root_of
from workbench.ir import Array, MemRefType, Operation, Type, Value, constant_value


class GpuHost(host.HostEmitter):
    """What is not in a launch, and is more than arithmetic on sizes, runs on a single thread."""

    def needs_host(self, op: Operation) -> bool:
        """A kernel cannot be interrupted, so a `while` loop comes back to Python on each trip."""
        is_large = isinstance(op, memref.Alloca) and op.type.size > MAX_PRIVATE
        return is_large or isinstance(op, gpu.Launch | scf.While) or super().needs_host(op)

    def taken(self, array: str, type: Type) -> str:
        return f'upload({array}, "{type.element}")'

    def constant(self, array: Array, type: Type) -> str:
        return self.program.refer(default_device().upload(array, type.element.name))

    def fetch(self, value: Value) -> Expr:
        return self.constant(constant_value(value), value.type)

    def width(self, type: Type) -> int:
        return stored_dtype(type.element).itemsize

    def truth(self, condition: Value) -> str:
        return self.as_array(condition)

    def give_back(self, array: str, argument: Value) -> None:
        self.line(f"{array}[...] = {self.as_array(argument)}")

    def emit(self, op: Operation) -> None:
        if isinstance(op, gpu.Launch):
            (kernel := self.new_kernel([op])).launch(op)
            return self.call(kernel, op)
        if is_extra(op) and (isinstance(op, memref.GetGlobal) or not has_state(op)):
            raise Unsupported(f"{op.name} cannot run on a GPU", op.location)
        super().emit(op)

    def new_kernel(self, ops: Sequence[Operation]) -> KernelWriter:
        self._may_alias = any(map(_may_be_another, {x for op in ops for x in _buffers_in(op)}))
        return KernelWriter(self, loops_may_be_cut=default_device().is_software)

    def call(self, kernel: KernelWriter, op: Operation, shared: Expr | None = None) -> None:
        name = self.note_call(kernel.source(op, self._may_alias), op)
        grid = map(self.expr, op.grid) if isinstance(op, gpu.Launch) else [1, 1, 1]
        lists = [
            f"[{', '.join(map(str, each))}]" for each in (grid, kernel.buffers, kernel.numbers)
        ]
        errors = [self.program.refer(kernel.errors)] if kernel.errors else []
        self.line(
            f"{name}({', '.join([*lists, *errors] if errors or kernel.numbers else lists[:2])})"
        )


def _buffers_in(op: Operation) -> list[Value]:
    return [x for inner in op.walk() for x in inner.operands if isinstance(x.type, MemRefType)]


def _may_be_another(buffer: Value) -> bool:
    """A loop or a branch may give a buffer a second name. It cannot then be bound read-only."""
    root = root_of(buffer)
    owner = root.op or (root.block.parent_op if root.block else None)
    is_public = owner is not None and owner.attributes.get("sym_visibility") == "public"
    return not (isinstance(owner, memref.Alloc | memref.GetGlobal) or is_public)
