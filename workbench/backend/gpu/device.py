"""The device, through wgpu: its buffers, its compiled kernels, and the queue of launches."""

from __future__ import annotations

import functools
import math
import os
import re
import sys
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from workbench.backend.gpu import library
from workbench.backend.gpu.elements import FEATURES, Unsupported, stored_dtype, to_device
from workbench.backend.gpu.kernels import COMMON, MAX_NUMBERS, OWN, KernelSource
from workbench.ir import SCALARS, Array, Error, cast
from workbench.ir.constraints import with_numbers
from workbench.limits import amount

SUBGROUPS = "subgroup"
MAX_SPARE_BYTES = 2**28
_LONGEST_QUEUE = 64  # Launches. Interrupt can only get in between two batches.

_DRIVERS = {
    "linux": "install your card's Vulkan driver; or, for a software device, Debian's or Ubuntu's "
    "`mesa-vulkan-drivers` and `libvulkan1`",
    "win32": "update your card's driver, which must have DirectX 12 or Vulkan",
    "darwin": "it needs a Mac with Metal",
}


@functools.cache
def _adapter() -> Any:
    if sys.platform == "linux" and "XDG_RUNTIME_DIR" not in os.environ:
        os.environ.setdefault("NODEVICE_SELECT", "1")  # Or Mesa complains that it finds no screen.
    try:
        import wgpu
        from wgpu.backends.wgpu_native import extras
    except ImportError:
        raise Error('target="gpu" needs wgpu; install it with `pip install wgpu`') from None
    extras.set_instance_extras(backends=["Primary"])  # OpenGL lacks too much.
    try:
        return wgpu.gpu.request_adapter_sync(power_preference="high-performance")
    except RuntimeError:
        advice = _DRIVERS.get(sys.platform, _DRIVERS["linux"])
        raise Error(
            f'no GPU was found; {advice}. Every stage also runs with target="cpu"'
        ) from None


@functools.cache
def default_device() -> Device:
    without = os.environ.get("WORKBENCH_GPU_WITHOUT", "").replace(",", " ").split()
    known = {"subgroups": SUBGROUPS} | FEATURES
    for name in set(without) - known.keys():
        raise Error(f"WORKBENCH_GPU_WITHOUT may name {', '.join(known)}, but not {name!r}")
    return Device(feature for name, feature in known.items() if name not in without)


class Buffer:
    """Memory on the device. Once nothing refers to it, it is kept for the next of its size."""

    def __init__(self, raw: Any) -> None:
        self.raw = raw


class Device:
    """Hold `lock` while a program runs. Launches wait in a queue until a result is needed."""

    def __init__(self, wanted: Iterable[str]) -> None:
        adapter = _adapter()
        self.features = set(wanted) & adapter.features
        self.limits = dict(adapter.limits)
        self._raw = adapter.request_device_sync(
            required_features=sorted(self.features), required_limits=self.limits
        )
        self.is_software = adapter.info["adapter_type"] == "CPU"
        kind = "a software device" if self.is_software else adapter.info["backend_type"]
        self.name = f"{adapter.info['device']}, {kind}"
        self.lock = threading.RLock()
        self.kernel_seconds = self.transfer_seconds = 0.0  # Since it was opened.
        self._spare: defaultdict[int, list[Any]] = defaultdict(list)
        self._pipelines: dict[KernelSource, Any] = {}
        self._status = self.allocate(16)
        self._encoder: Any = None
        self._queued = 0
        self._errors: list[Error] = []  # Those that the launches in the queue may report.

    # Memory.

    def allocate(self, size: int) -> Buffer:
        if size > (most := self.limits["max-storage-buffer-binding-size"]):
            raise Unsupported(
                f"a buffer needs {amount(size)}, but the device allows {amount(most)}"
            )
        size = max(16, size)
        spare, usage = self._spare[size], "STORAGE|COPY_SRC|COPY_DST"
        buffer = Buffer(spare.pop() if spare else self._raw.create_buffer(size=size, usage=usage))
        weakref.finalize(buffer, self._recycle, buffer.raw).atexit = False
        return buffer

    def _recycle(self, raw: Any) -> None:
        kept = sum(size * len(each) for size, each in list(self._spare.items()))
        if kept + raw.size <= MAX_SPARE_BYTES:
            self._spare[raw.size].append(raw)

    def upload(self, array: Array, element: str) -> Buffer:
        self.finish()  # A launch in the queue may still need a buffer that is now spare.
        start, stored = time.perf_counter(), to_device(array, SCALARS[element])
        buffer = self.allocate(stored.nbytes)
        if stored.size:
            self._raw.queue.write_buffer(buffer.raw, 0, stored.reshape(-1).view(np.uint8))
            self._read(self._status, 4)
        self.transfer_seconds += time.perf_counter() - start
        return buffer

    def download(
        self,
        buffer: Buffer,
        element: str,
        sizes: Sequence[int],
        strides: Sequence[int] | None = None,
        offset: int = 0,
    ) -> Array:
        self.finish()
        start, type = time.perf_counter(), SCALARS[element]
        if 0 in sizes:
            return np.empty(sizes, type.dtype)
        dtype = stored_dtype(type)
        steps = None if strides is None else [stride * dtype.itemsize for stride in strides]
        stored = np.ndarray(sizes, dtype, self._read(buffer), offset * dtype.itemsize, steps)
        array = cast(stored, type.signless.dtype).view(type.dtype)
        self.transfer_seconds += time.perf_counter() - start
        return np.ascontiguousarray(array).reshape(sizes)

    def _read(self, buffer: Buffer, size: int | None = None) -> Any:
        return self._raw.queue.read_buffer(buffer.raw, 0, size)

    # Kernels.

    def why_not(self, source: KernelSource, text: str) -> str | None:
        needs = {
            "threads in a workgroup": (source.threads, "invocations-per-workgroup"),
            "bytes of workgroup memory": (source.workgroup_bytes, "workgroup-storage-size"),
        }
        limits = {what: (n, self.limits[f"max-compute-{key}"]) for what, (n, key) in needs.items()}
        limits["buffers"] = (
            len(source.writes),
            self.limits["max-storage-buffers-per-shader-stage"] - 1,
        )
        for what, (count, most) in limits.items():
            if count > most:
                return f"needs {count:,} {what}, but the device allows {most:,}"
        for type, feature in FEATURES.items():
            if feature not in self.features and re.search(
                rf"\b[{type[0]}{'u' * (type == 'i64')}]64\b", text
            ):
                return f"needs {type}, which the device lacks"
        return None

    def compiled(self, source: KernelSource) -> Any:
        if source not in self._pipelines:
            text = whole_module({source: "main"})
            if reason := self.why_not(source, text):
                raise Unsupported(reason)
            kinds = [
                "uniform",
                "storage",
                *("read-only-" * (not w) + "storage" for w in source.writes),
            ]
            entries = [
                {"binding": n, "visibility": "COMPUTE", "buffer": {"type": kind}}
                for n, kind in enumerate(kinds)
            ]
            layout = self._raw.create_bind_group_layout(entries=entries)
            pipeline = self._raw.create_compute_pipeline(
                layout=self._raw.create_pipeline_layout(bind_group_layouts=[layout]),
                compute={
                    "module": self._raw.create_shader_module(code=text),
                    "entry_point": "main",
                },
            )
            self._pipelines[source] = pipeline, layout
        return functools.partial(self._launch, *self._pipelines[source])

    def _launch(
        self,
        pipeline: Any,
        layout: Any,
        grid: Sequence[int],
        buffers: Sequence[Buffer],
        numbers: Sequence[int] = (),
        errors: Sequence[Error] = (),
    ) -> None:
        if min(grid) < 0:
            raise Error(f"gpu.launch has a grid of a negative size: {list(grid)}")
        if (count := math.prod(grid)) == 0:
            return
        if max(map(abs, [count, *numbers])) >= 2**31:
            raise Unsupported("an index has 32 bits on a GPU, and this one does not fit")
        words = np.zeros(MAX_NUMBERS + 8, np.int32)
        words[: 4 + len(numbers)] = *grid, len(self._errors), *numbers
        self._errors += errors
        uniform = self._raw.create_buffer_with_data(data=words, usage="UNIFORM")
        raws = [uniform, *(buffer.raw for buffer in (self._status, *buffers))]
        entries = [{"binding": n, "resource": {"buffer": raw}} for n, raw in enumerate(raws)]
        self._encoder = self._encoder or self._raw.create_command_encoder()
        commands = self._encoder.begin_compute_pass()
        commands.set_pipeline(pipeline)
        commands.set_bind_group(0, self._raw.create_bind_group(layout=layout, entries=entries))
        rows = -(-count // self.limits["max-compute-workgroups-per-dimension"])
        commands.dispatch_workgroups(-(-count // rows), rows)
        commands.end()
        self._queued += 1
        if self._queued == _LONGEST_QUEUE:
            self.finish()

    def finish(self) -> None:
        """Run the launches in the queue, and raise the error that one of them has reported."""
        encoder, errors = self._encoder, self._errors
        self.forget_queue()
        if encoder is None:
            return
        commands, start = encoder.finish(), time.perf_counter()
        self._raw.queue.submit([commands])
        number, x, y, _ = np.frombuffer(self._read(self._status), np.int32)
        self.kernel_seconds += time.perf_counter() - start
        if number:
            self._raw.queue.write_buffer(self._status.raw, 0, bytes(16))
            error = errors[number - 1]
            raise type(error)(with_numbers(error.cause, x, y), error.location)

    def forget_queue(self) -> None:
        self._encoder, self._queued, self._errors = None, 0, []


def whole_module(kernels: dict[Any, str]) -> str:
    """The kernels, each under its name, and after them all that they need."""
    texts = [source.text.replace(OWN, name) for source, name in kernels.items()]
    return "\n\n".join([*texts, COMMON, *library.functions_for("\n".join(texts)).values()]) + "\n"
