"""Tracing a loop nest: which elements each tile, thread and vector step touches.

The interpreter really runs the program, so the indices, masks and accumulators are the true ones.
A step is one turn of an innermost loop, or what a turn does between its inner loops. In a function
that has no loops, it is one op.
"""

import bisect
import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from workbench.backend.threads import shares
from workbench.dialects import memref, scf, tensor
from workbench.dialects.extras import affine
from workbench.dialects.extras.scf import Forall, Parallel
from workbench.dialects.func import Function
from workbench.dialects.gpu import Launch
from workbench.dialects.linalg_ext.parallel import InParallel, Tile
from workbench.dialects.shared import shaped
from workbench.dialects.tiling import DestinationOp
from workbench.dialects.vector import masks
from workbench.dialects.vector import memory as vector
from workbench.ir import DYNAMIC, Array, Block, Error, Module, Operation, Value
from workbench.syntax.printer import value_names
from workbench.views.arrays import as_sheet, brief_rows, sheet_shape, type_text
from workbench.views.graph import written_buffers
from workbench.views.launches import trace_launch
from workbench.views.places import LANE_MOVES, RESHAPES, Place, Places
from workbench.views.watching import Patience, PatientInterpreter, SeenEnough

MAX_STEPS = 400
MAX_HELD = 256  # Elements. A larger value that a loop carries is a result, not an accumulator.
MAX_LANES = 512

_LOOPS = (
    Launch,
    scf.For,
    scf.While,
    InParallel,
    Tile,
    Forall,
    Parallel,
    affine.For,
    affine.Parallel,
)
_TOUCH_NOTHING = (shaped.DimOp, shaped.SliceOp, memref.Dealloc, *RESHAPES, *LANE_MOVES)


def nests(module: Module, entry: Function) -> list[Operation]:
    """The outermost loops, in the order of the text. If there are none, the entry function."""

    def is_outermost(op: Operation) -> bool:
        around = itertools.islice(op.ancestors(), 1, None)
        inside = itertools.takewhile(lambda outer: not isinstance(outer, Function), around)
        return all(isinstance(outer, scf.If | affine.If) for outer in inside)

    return [op for op in module.walk() if isinstance(op, _LOOPS) and is_outermost(op)] or [entry]


def describe_nests(module: Module, entry: Function) -> dict[str, Any]:
    """Each nest's id and label, and the `main` one: that which works on the largest array."""
    labels, weights = [], []
    for number, op in enumerate(nests(module, entry), 1):
        used = [*op.operands, *(x for region in op.regions for x in region.captures())]
        arrays = sorted({x: None for x in used if x.type.rank}, key=_size, reverse=True)
        sizes = ["?" if n == DYNAMIC else str(n) for x in arrays[:1] for n in x.type.shape]
        name = op.name.removeprefix("iree_linalg_ext.")
        on = f" on {'×'.join(sizes)}" if sizes else ""
        labels.append([op.id, "the function" if op is entry else f"{number}. {name}{on}"])
        weights.append((_size(arrays[0]) if arrays else 0, sum(1 for _ in op.walk())))
    return {"nests": labels, "main": labels[weights.index(max(weights))][0]}


def _size(value: Value) -> int:
    return int(np.prod([100 if n == DYNAMIC else n for n in value.type.shape]))


def trace(
    entry: Function,
    nest: Operation,
    inputs: Sequence[Array],
    vscale: int,
    threads: int,
    patience: Patience,
) -> dict[str, Any]:
    if isinstance(nest, Launch):
        return trace_launch(entry, nest, inputs, vscale, patience)
    tracer = _Tracer(nest, vscale, threads, patience)
    tracer.run_until_enough(entry, inputs)
    if not tracer.has_started:
        raise Error(f"with these inputs, the run never comes to this {nest.name}", nest.location)
    return {
        "arrays": list(tracer.arrays.values()),
        "tiles": [{"array": array, "boxes": boxes} for array, boxes in tracer.tiles],
        "steps": tracer.steps,
        "shares": tracer.shares,
        "complete": tracer.is_complete,
    }


class _Tracer(PatientInterpreter):
    def __init__(self, nest: Operation, vscale: int, threads: int, patience: Patience) -> None:
        super().__init__(vscale, patience)
        self.arrays: dict[Value, dict[str, Any]] = {}
        self.tiles: dict[tuple[int, tuple[int, ...]], int] = {}
        self.steps: list[dict[str, Any]] = []
        self.shares: list[int] = []
        self.has_started, self.is_complete = False, True
        self._nest, self._threads = nest, threads
        self._names, self._places = value_names(nest), Places(self)
        self._is_recording = False
        self._quota = MAX_STEPS
        self._thread: int | None = None
        self._counters: list[str] = []
        self._accesses: list[dict[str, Any]] = []  # Those of the step that is under way.
        self._written: list[dict[str, Any]] = []

    def call(self, function: Operation, arguments: Sequence[Any]) -> list[Any]:
        if function is self._nest and not self.has_started:
            self.has_started = self._is_recording = True
        return super().call(function, arguments)

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        if op is self._nest and not self.has_started:
            self.has_started = self._is_recording = True
            if isinstance(op, InParallel):
                self._run_each_thread(op, int(operands[0]))
            else:
                super().execute(op, operands)
            raise SeenEnough
        if not self._is_recording or isinstance(op, (*_LOOPS, scf.If, affine.If, masks.Mask)):
            return super().execute(op, operands)
        self._is_recording = False  # What goes on inside the op is not a step.
        results = super().execute(op, operands)
        self._is_recording = True
        self._values.update(zip(op.results, results, strict=True))
        self._record(op, results)
        return results

    def _run_each_thread(self, op: InParallel, count: int) -> None:
        """No iteration depends on another, so each thread can be followed from its own start."""
        ends = shares(count, max(1, min(self._threads, count)))
        by_thread = []
        self._quota = max(1, MAX_STEPS // (len(ends) - 1))
        for first, end in itertools.pairwise(ends):
            self.steps, self._counters = [], []
            with contextlib.suppress(SeenEnough):
                for iteration in range(first, end):
                    self.block(op.body, [np.array(iteration)])
            by_thread.append(self.steps)
        self.steps = [step for row in itertools.zip_longest(*by_thread) for step in row if step]

    def block(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        loop = block.parent_op
        if not self._is_recording or not isinstance(loop, _LOOPS):
            return super().block(block, arguments)
        self._end_step([])
        if isinstance(loop, InParallel) and (loop is self._nest or self._thread is None):
            count = int(self.value(loop.count))
            self.shares = shares(count, min(self._threads, count))
            self._thread = bisect.bisect(self.shares, int(arguments[0])) - 1
        count = 0 if isinstance(loop, scf.While) else len(getattr(loop, "steps", [1]))
        counters = zip(block.arguments[:count], arguments, strict=False)
        self._counters.append(", ".join(f"{self._names[x]} = {now}" for x, now in counters))
        results = super().block(block, arguments)
        carried = zip(loop.carried, results, strict=True) if isinstance(loop, scf.For) else ()
        self._end_step([self._held(*pair) for pair in carried if self._accumulates(*pair)])
        self._counters.pop()
        if isinstance(loop, InParallel) and not any(
            isinstance(outer, InParallel) for outer in list(loop.ancestors())[1:]
        ):
            self._thread = None
        return results

    def _accumulates(self, carried: Value, array: Array) -> bool:
        """A tensor that is updated slice by slice is a result on its way, however small."""
        return np.size(array) <= MAX_HELD and not any(
            isinstance(user, shaped.SliceOp | scf.For) and self._places.of(carried)
            for user in carried.users
        )

    def _held(self, value: Value, array: Array, role: str = "carried") -> dict[str, Any]:
        return {"name": self._names[value], "role": role, "rows": brief_rows(np.asarray(array))}

    def _end_step(self, held: list[dict[str, Any]]) -> None:
        accesses, written, self._accesses, self._written = self._accesses, self._written, [], []
        if not accesses:
            return
        if len(self.steps) == self._quota:
            self.is_complete = False
            raise SeenEnough
        counters = ", ".join(filter(None, self._counters))
        step = {"accesses": accesses, "held": (held or written[-1:])[:8], "counters": counters}
        self.steps.append(step | {"thread": self._thread})

    def _record(self, op: Operation, results: Sequence[Any]) -> None:
        for place, writes, lanes in self._touched(op):
            if place is None or not np.prod(place.shape):
                continue
            array = self._number_of(place)
            access: dict[str, Any] = {"array": array, "op": op.name, "writes": writes}
            access["boxes"] = place.boxes(place.addresses)
            if place.tile is not None:
                key = array, tuple(place.boxes(place.tile))
                access["tile"] = self.tiles.setdefault(key, len(self.tiles))
            if lanes is not None and 0 < lanes.size <= MAX_LANES:
                access["lanes"] = ["".join(map(str, row)) for row in as_sheet(lanes * 1).tolist()]
                access["overhang"] = _overhang(access["lanes"], access["boxes"])
            self._accesses.append(access)
        is_alone = not self._counters
        if self._accesses and (made := _made_by(op, is_alone)):
            array = self.value(made)
            if 0 < np.size(array) <= MAX_HELD and made.type.element.kind != "none":
                self._written.append(self._held(made, array, "result"))
        if is_alone:
            self._end_step([])

    def _number_of(self, place: Place) -> int:
        if place.whole not in self.arrays:
            self.arrays[place.whole] = {
                "number": len(self.arrays),
                "name": self._names[place.whole],
                "type": type_text(
                    np.broadcast_to(np.zeros((), place.whole.type.dtype), place.shape)
                ),
                "shape": place.shape,
                "sheet": sheet_shape(place.shape),
            }
        return int(self.arrays[place.whole]["number"])

    def _touched(self, op: Operation) -> Iterator[tuple[Place | None, bool, Array | None]]:
        """Each place that the op reads or writes, whether it writes, and its lanes that are on."""
        of = self._places.of
        if isinstance(op, vector.Transfer):
            lanes, position = op.lanes(self, self.value(op.base))
            yield _picked(of(op.base), position), isinstance(op, vector.TransferWrite), lanes
        elif isinstance(op, vector.RowAccess):
            lanes, position = op.lanes(self)
            yield _picked(of(op.base), position), isinstance(op, vector.Store), lanes
        elif isinstance(op, affine.Access):
            yield _picked(of(op.buffer), op.position(self)), not op.results, None
        elif isinstance(op, shaped.ReadOp | memref.Store | tensor.Insert):
            writes = not isinstance(op, shaped.ReadOp)
            whole, *indices = op.operands[writes:]
            yield _picked(of(whole), tuple(map(self.value, indices))), writes, None
        elif isinstance(op, masks.Maskable) and op.active_lanes is not None:
            lanes = self.value(op.active_lanes)
            yield _picked(of(op.operands[0]), lanes), False, lanes
        elif not isinstance(op, _TOUCH_NOTHING):
            written = op.outputs if isinstance(op, DestinationOp) else written_buffers(op)
            yield from ((of(x), x in written, None) for x in dict.fromkeys(op.operands))


def _picked(place: Place | None, position: Any) -> Place | None:
    return place and place.at(place.addresses[position])


def _overhang(lanes: Sequence[str], boxes: Sequence[int]) -> int:
    """How many masked lanes stick out to the right of each row of elements that is touched."""
    rows, widths = {row for row in lanes if "1" in row}, set(boxes[3::4])
    if len(rows) != 1 or len(widths) != 1:
        return 0
    (row,), (width,) = rows, widths
    return len(row) - width if row.rstrip("0") == "1" * width else 0


def _made_by(op: Operation, is_alone: bool) -> Value | None:
    """What a step leaves behind: the value that it stores, or the tile that it updates."""
    if isinstance(op, vector.TransferWrite | vector.Store | memref.Store | tensor.Insert):
        return op.operands[0]
    if isinstance(op, DestinationOp):
        return op.results[0] if op.on_tensors else op.outputs[0]
    return op.results[0] if is_alone and op.results else None
