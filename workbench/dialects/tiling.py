"""The interfaces that let `tile`, `bufferize` and `lower-to-loops` work on ops they do not know."""

from collections.abc import Sequence
from typing import Any

from workbench import build
from workbench.ir import Array, Builder, Index, Operands, Region, Run
from workbench.ir.facts import until_changed
from workbench.ir.operation import SEGMENTS, Operation, Value, types_of
from workbench.ir.types import MemRefType, TensorType, Type, type_list
from workbench.syntax import Parser, Parts, Printer

Box = tuple[Sequence[Index], Sequence[Index]]
"""Offsets and sizes."""


class DestinationOp(Operation):
    """An op that reads `ins` and updates `outs`.

    On memrefs it writes to `outs`. On tensors it gives, for each of `outs`, an updated tensor.
    """

    inputs = Operands()
    outputs = Operands(TensorType, MemRefType)
    has_segments = True
    num_results = None

    @property
    def on_tensors(self) -> bool:
        return isinstance(self.outputs[0].type, TensorType)

    def infer_types(self) -> Sequence[Type]:
        return [type for type in types_of(self.outputs) if isinstance(type, TensorType)]

    def verify(self) -> None:
        if not self.outputs:
            raise self.error("needs at least one `outs` operand")
        if {TensorType, MemRefType} <= {type(operand.type) for operand in self.operands}:
            raise self.error("mixes tensors and memrefs")
        if self.result_types != self.infer_types():
            raise self.error(f"must give ({type_list(self.infer_types())}), the tensors in `outs`")

    def tied_operand(self, result: Value) -> Value | None:
        return self.outputs[result.position]

    def writes_to(self, buffer: Value) -> bool:
        return buffer in self.outputs

    def reads_output(self, position: int) -> bool:
        """Whether the result depends on what this output held before."""
        return True

    def memory_effects(self) -> list[tuple[str, Value]]:
        """What the op may do to memory: "allocate" a result, "read" or "write" a memref."""
        buffers = [x for x in self.operands if isinstance(x.type, MemRefType)]
        return [
            *(("allocate", result) for result in self.results),
            *(("read", buffer) for buffer in buffers),
            *(("write", output) for output in self.outputs if output in buffers),
        ]

    def evaluate(self, run: Run, *operands: Array) -> Any:
        inputs, outputs = operands[: len(self.inputs)], operands[len(self.inputs) :]
        if self.on_tensors:
            outputs = tuple(output.copy() for output in outputs)
        self.update(run, inputs, outputs)
        if run.write_watchers and not self.on_tensors:
            self.note_writes(run, inputs, outputs)
        return list(outputs) if self.on_tensors else None

    def update(self, run: Run, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        """The op's meaning: write to `outputs` in place."""
        raise NotImplementedError

    def note_writes(self, run: Run, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        """Tell the interpreter which elements `update` wrote. Most ops write them all."""
        for output in outputs:
            run.note_write(self, output)

    def with_operands(
        self,
        b: Builder,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        regions: Sequence[Region] | None = None,
    ) -> Operation:
        """Create the same op on other operands."""
        attributes = {key: value for key, value in self.attributes.items() if key != SEGMENTS}
        regions = [region.clone() for region in self.regions] if regions is None else regions
        return b.create(self.name, [inputs, outputs], None, attributes, regions)

    @staticmethod
    def parse_operands(parser: Parser, parts: Parts) -> None:
        """`ins(%a : type) outs(%b : type)`; either may be absent."""
        counts = []
        for word in ("ins", "outs"):
            values = []
            if parser.accept(word, "("):
                values = parser.operands()
                if values:
                    parser.expect(":")
                    parser.types_of(values)
                parser.expect(")")
            parts.operands += values
            counts.append(len(values))
        parts.attributes[SEGMENTS] = counts

    def print_operands(self, printer: Printer) -> str:
        groups = ("ins", self.inputs), ("outs", self.outputs)
        return "".join(
            f" {word}({printer.values(values)} : {type_list(types_of(values))})"
            for word, values in groups
            if values
        )


class Tileable(DestinationOp):
    """An op that is a nest of loops, and can say what any box of its iterations touches."""

    def loop_kinds(self) -> Sequence[str]:
        """For each loop, "parallel" or "reduction": MLIR's iterator types."""
        raise NotImplementedError

    def axes_of_loop(self, loop: int) -> list[tuple[int, int]]:
        """Each (operand position, axis) that this loop runs along. Their sizes are its bound."""
        raise NotImplementedError

    def static_domain(self) -> list[int]:
        """How many times each loop runs, or DYNAMIC."""
        return list(self._static_domain)

    @until_changed
    def _static_domain(self) -> list[int]:
        return [
            max(self.operands[i].type.shape[axis] for i, axis in self.axes_of_loop(loop))
            for loop in range(len(self.loop_kinds()))
        ]

    def iteration_domain(self, b: Builder) -> list[Index]:
        """How many times each loop runs, with IR that computes each `?`."""
        raise NotImplementedError

    def partitionable_loops(self) -> list[int]:
        """The loops whose tiles are independent, and so may run in any order or at once."""
        return [loop for loop, kind in enumerate(self.loop_kinds()) if kind == "parallel"]

    def tileable_loops(self) -> list[int]:
        """The loops that may be cut into tiles that run one after another."""
        return self.partitionable_loops()

    def loop_step(self, loop: int) -> int:
        """A tile of this loop must be a multiple of this many iterations."""
        return 1

    def iteration_cost(self) -> int:
        """About how many scalar ops one iteration takes. It decides whether threads pay."""
        return max(1, sum(len(region.ops) - 1 for region in self.regions))

    def operand_tile(self, b: Builder, position: int, tile: Box) -> Box | None:
        """The box of one operand that a box of iterations touches. None: the whole operand."""
        raise NotImplementedError

    def tiled_implementation(self, b: Builder, outputs: Sequence[Value], tile: Box) -> list[Value]:
        """Build the op for one tile of its iterations. On tensors, return the updated `outputs`."""
        return [
            part if box is None else build.put_slice(part, whole, *box)
            for part, whole, box in self.tile_parts(b, outputs, tile)
        ]

    def tile_parts(
        self, b: Builder, outputs: Sequence[Value], tile: Box
    ) -> list[tuple[Value, Value, Box | None]]:
        """Build the op on slices. Return each result, with the output and box that it is for."""
        count, operands = len(self.inputs), [*self.inputs, *outputs]
        slices, boxes = zip(
            *(self.operand_slice(b, i, x, tile) for i, x in enumerate(operands)), strict=True
        )
        small = self.with_operands(b, slices[:count], slices[count:], self.tile_regions(b, tile))
        return list(zip(small.results, outputs, boxes[count:], strict=False))

    def operand_slice(
        self, b: Builder, position: int, whole: Value, tile: Box
    ) -> tuple[Value, Box | None]:
        box = self.operand_tile(b, position, tile)
        return whole if box is None else build.take_slice(whole, *box), box

    def tile_regions(self, b: Builder, tile: Box) -> Sequence[Region]:
        """The regions of the op for one tile."""
        return [region.clone() for region in self.regions]

    def scalar_implementation(self, b: Builder) -> None:
        """Build plain loops that do what the op does. Its operands are memrefs by now."""
        raise NotImplementedError
