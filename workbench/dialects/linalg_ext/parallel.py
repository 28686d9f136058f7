"""Ops that hold tiles.

`tile` says "these slices are independent" and hides the index arithmetic. `in_parallel` spells the
arithmetic out, and is what the backend runs on threads.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.dialects.linalg_ext import races
from workbench.dialects.shared import shaped
from workbench.dialects.shared.terminator import Terminator, verify_block
from workbench.dialects.shared.verifying import verify_axes, verify_indices, verify_same_element
from workbench.dialects.tiling import Box
from workbench.ir import Array, Block, Index, Region, Run, counted, current_builder
from workbench.ir.fields import INT, Attr, Operand, Operands
from workbench.ir.operation import Operation, Value, types_of
from workbench.ir.types import DYNAMIC, INDEX, MemRefType, TensorType, Type, compatible, type_list
from workbench.syntax import Parser, Parts, Printer


class TileYield(Terminator):
    """Ends one tile, and gives the new slice of each of `outs`."""

    name = "iree_linalg_ext.tile_yield"


class Tile(Operation):
    """Cuts `outs` along `tiled_dim`, and replaces each slice by what the region makes of it.

    The region takes the tile's offset, its size, and a slice of each of `outs`.
    """

    name = "iree_linalg_ext.tile"
    tile_size = Operand(INDEX)
    outputs = Operands(TensorType)
    tiled_dim = Attr(INT, 0)
    num_results = None
    num_regions = 1
    terminators = (TileYield.name,)

    def infer_types(self) -> Sequence[Type]:
        return types_of(self.outputs)

    def tied_operand(self, result: Value) -> Value | None:
        return self.outputs[result.position]

    def verify(self) -> None:
        if not self.outputs or self.result_types != self.infer_types():
            raise self.error(
                "needs at least one tensor in `outs`, and must give the types of those"
            )
        for output in self.outputs:
            verify_axes(self, [self.tiled_dim], output, "cuts")
        self._check_lengths([output.type.shape for output in self.outputs])
        slices = types_of(self.body.arguments[2:])
        if len(slices) != len(self.outputs):
            raise self.error(
                "needs its region to take an offset, a size and a slice of each `outs`"
            )
        verify_block(self, self.body, [INDEX, INDEX, *slices], slices, "region")
        for type, output in zip(slices, self.outputs, strict=True):
            shape = [DYNAMIC if a == self.tiled_dim else n for a, n in enumerate(output.type.shape)]
            is_like_output = type == output.type.with_shape(type.shape)
            if not (is_like_output and compatible(type.shape, shape)):
                raise self.error(f"cannot cut a {type} out of {output.type}")

    def _check_lengths(self, shapes: Sequence[Sequence[int]]) -> None:
        if len(lengths := {shape[self.tiled_dim] for shape in shapes} - {DYNAMIC}) > 1:
            raise self.error(f"cuts `outs` of different lengths: {sorted(lengths)}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        size, results = int(operands[0]), [np.array(output) for output in operands[1:]]
        if size < 1:
            raise self.error(f"needs a positive tile size, not {size}")
        self._check_lengths([result.shape for result in results])
        length = results[0].shape[self.tiled_dim]
        for offset in range(0, length, size):
            where = *[slice(None)] * self.tiled_dim, slice(offset, offset + size)
            box = np.array(offset), np.array(min(size, length - offset))
            parts = run.block(self.body, [*box, *(result[where].copy() for result in results)])
            for result, part in zip(results, parts, strict=True):
                shaped.copy_into(self, result[where], part)
        return results

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        def typed_operand() -> Value:
            value = parser.operand()
            parser.expect(":")
            parser.types_of([value])
            return value

        parts = Parts([parser.operand()])
        if parser.accept("tiled_dim"):
            parser.accept("=")
            parts.attributes["tiled_dim"] = parser.attribute()
        parts.operands += parser.delimited("()", typed_operand) if parser.accept("outs") else []
        parser.expect("->")
        parts.result_types = parser.result_types()
        parts.regions = [parser.region(implicit_end=TileYield.name)]
        parts.attributes |= parser.dictionary()
        return parts

    def print(self, printer: Printer) -> str:
        head = printer.by_template(self, " $tile_size(? tiled_dim = $tiled_dim?)")
        head += f" outs({printer.arguments(self.outputs)}) -> ({type_list(self.result_types)})"
        return f"{head} {printer.region(self.regions[0])}{printer.attributes(self, ['tiled_dim'])}"


class ParallelInsertSlice(shaped.ParallelInsert):
    """One iteration's part of a result of `in_parallel`. The rest comes from `destination`."""

    name = "iree_linalg_ext.parallel_insert_slice"
    syntax = (
        " $source into $destination$offsets $sizes $strides$attrs"
        " : $type(source) into $type(destination)"
    )

    @property
    def kept_axes(self) -> list[int]:
        rank = self.source.type.rank
        return list(range(rank)) if rank == self.destination.type.rank else super().kept_axes

    def verify(self) -> None:
        """Unlike that of `insert_slice`, the source's type may know more or less than the box."""
        if not isinstance(self.parent_op, PerformConcurrently):
            raise self.error(f"must be directly inside {PerformConcurrently.name}")
        if self.source.type.rank != self.destination.type.rank:
            return super().verify()
        for indices in self.box:
            verify_indices(self, self.destination, indices)
        verify_same_element(self, self.source, self.destination)
        if not compatible(shaped.static_sizes(self.sizes), self.source.type.shape):
            raise self.error(f"has sizes that do not make a {self.source.type}")


class PerformConcurrently(Operation):
    """Ends an iteration of `in_parallel`. It holds one `parallel_insert_slice` for each result."""

    name = "iree_linalg_ext.perform_concurrently"
    syntax = " $body$attrs"
    num_results = 0
    num_regions = 1
    is_terminator = True

    def verify(self) -> None:
        if not isinstance(self.parent_op, InParallel):
            raise self.error(f"must end the region of {InParallel.name}")
        for op in self.regions[0].ops:
            if not isinstance(op, ParallelInsertSlice):
                raise op.error(f"cannot be in {self.name}, which holds only parallel_insert_slice")


class InParallel(Operation):
    """Runs its region once for each index below `count`, in any order or all at once.

    No iteration sees what another puts into a result. Two that write one element are a race, which
    the interpreter reports.
    """

    name = "iree_linalg_ext.in_parallel"
    count = Operand(INDEX)
    num_results = None
    num_regions = 1
    terminators = (PerformConcurrently.name,)

    @property
    def counter(self) -> Value:
        return self.body.arguments[0]

    @property
    def inserts(self) -> list[ParallelInsertSlice]:
        held = (op for region in self.body.terminator.regions for op in region.ops)
        return [op for op in held if isinstance(op, ParallelInsertSlice)]

    def infer_types(self) -> Sequence[Type]:
        return [insert.destination.type for insert in self.inserts]

    def tied_operand(self, result: Value) -> Value | None:
        return self.inserts[result.position].destination

    def own_slice(self, insert: ParallelInsertSlice) -> shaped.SliceOp | None:
        """The op with which an iteration reads the very box that it then replaces, if any."""
        return next(
            (
                op
                for op in self.body.ops
                if isinstance(op, shaped.SliceOp)
                and op.takes_slice
                and (op.whole, op.box) == (insert.destination, insert.box)
            ),
            None,
        )

    def verify(self) -> None:
        verify_block(self, self.body, [INDEX], [], "region")
        if len(self.inserts) != len(self.results):
            raise self.error(
                f"has {counted(len(self.results), 'result')}, but inserts "
                f"{counted(len(self.inserts), 'slice')}"
            )
        for insert, result in zip(self.inserts, self.results, strict=True):
            whole = insert.destination
            if whole.type != result.type:
                raise self.error(f"gives {result.type}, but inserts into {whole}, a {whole.type}")
            if whole.block is self.body:
                raise insert.error(f"needs a destination from outside the loop, unlike {whole}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        inserts = self.inserts
        results = [np.array(run.value(insert.destination)) for insert in inserts]
        writers = [races.nobody_wrote(result.shape) for result in results]
        shared = [v for v in self.regions[0].captures() if isinstance(v.type, MemRefType)]
        watch = races.BufferWatch(map(run.value, shared))
        run.write_watchers.append(watch)
        try:
            for watch.iteration in range(int(operands[0])):
                run.block(self.body, [np.array(watch.iteration)])
                for insert, result, table in zip(inserts, results, writers, strict=True):
                    shaped.copy_into(insert, insert.view(run, result), run.value(insert.source))
                    races.claim(insert, watch.iteration, insert.view(run, table), table)
        finally:
            run.write_watchers.pop()
        return results

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        count = parser.operand()
        parser.expect("->")
        types, region = parser.result_types(), parser.region()
        if not (region.block.last and region.block.last.is_terminator):
            end = PerformConcurrently(regions=[Region(Block())], location=parser.op_location)
            region.block.insert(end)
        return Parts([count], types, parser.dictionary(), [region])

    def print(self, printer: Printer) -> str:
        return printer.by_template(self, " $count -> ($type(results)) $body$attrs")


Insertion = tuple[Value, Value, Box]
"""A part, the whole that it goes into, and where."""


def in_parallel(count: Index, body: Callable[[Value], Sequence[Insertion]]) -> Sequence[Value]:
    """Build `in_parallel`. `body(index)` gives that iteration's part of each result."""
    b = current_builder()
    with b.region([INDEX]) as region:
        (index,) = region.block.arguments
        index.name = "tile"
        insertions = body(index)
        with b.region() as inserts:
            for part, whole, (offsets, sizes) in insertions:
                ParallelInsertSlice.make(part, whole, offsets, sizes, [1] * len(sizes))
        PerformConcurrently.make(regions=[inserts])
    return InParallel.make(count, regions=[region]).results
