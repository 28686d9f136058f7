"""What `wb.compile` gives for `target="gpu"`."""

from collections.abc import Sequence
from typing import Any

from workbench.backend.compiled import Build, Kernel
from workbench.backend.gpu.device import SUBGROUPS, default_device, whole_module
from workbench.backend.gpu.elements import Unsupported
from workbench.backend.gpu.host import GpuHost
from workbench.backend.threads import sheltered
from workbench.ir import Array, Error
from workbench.rewrite import PIPELINES


class GpuKernel(Kernel):
    """`kernel_seconds` and `transfer_seconds` are those of the latest call."""

    host = GpuHost
    kernel_seconds = transfer_seconds = 0.0

    @property
    def device(self) -> str:
        return default_device().name

    @property
    def source(self) -> str:
        """The WGSL of all the kernels, as one module."""
        return whole_module(self.build.program.kernels)

    def clock(self) -> float:
        """It runs only while kernels do, and so leaves the transfers out."""
        return default_device().kernel_seconds

    def _inspect(self, method: str, comment: str) -> str:
        raise Error("a GPU's driver compiles its kernels, and shows nothing; see `kernel.source`")

    def _start(self) -> None:
        sheltered(default_device)

    def _finishing(self) -> list[str]:
        """Like `plain`, but each loop nest that is left gets a thread for each element."""
        *first, last = PIPELINES["plain"]
        shuffles = (
            f"lower-shuffles{{keep-xor={str(SUBGROUPS in default_device().features).lower()}}}"
        )
        return [
            first[0],
            "chlo-to-math",
            *first[1:],
            "map-to-threads{vectors}",
            "lower-all-reduce",
            shuffles,
            last,
        ]

    def _new_build(self, vscale: int) -> Build:
        with default_device().lock:
            return super()._new_build(vscale)

    def _scope_for(self, program: Any) -> dict[str, Any]:
        device = default_device()

        def read_index(buffer: Any) -> int:
            return int(device.download(buffer, "index", []))

        scope = {"allocate": device.allocate, "upload": device.upload, "as_array": device.download}
        return scope | {"read_index": read_index, "finish": device.finish, "lock": device.lock}

    def _compiled(self, source: Any, program: Any) -> Any:
        try:
            return default_device().compiled(source)
        except Unsupported as problem:
            name = program.kernels[source]
            site = next(site for sites in program.sites for site in sites if site.kernel == name)
            raise Unsupported(f"the kernel for this op {problem.cause}", site.location) from None

    def _run(self, build: Build, arrays: Sequence[Array]) -> list[Array]:
        with (device := default_device()).lock:
            before = device.kernel_seconds, device.transfer_seconds
            try:
                results = super()._run(build, arrays)
                device.finish()
            finally:
                device.forget_queue()
            self.kernel_seconds = device.kernel_seconds - before[0]
            self.transfer_seconds = device.transfer_seconds - before[1]
        return results
