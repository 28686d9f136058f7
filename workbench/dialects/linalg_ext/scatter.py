"""`scatter`: where it writes is data, so only a promise can make its updates independent."""

import contextlib
from collections.abc import Sequence

import numpy as np

from workbench import build
from workbench.dialects.linalg_ext.base import ExtOp
from workbench.dialects.shared.scattering import scattered
from workbench.dialects.shared.shaped import checked_position
from workbench.dialects.shared.terminator import verify_block
from workbench.dialects.shared.verifying import verify_axes, verify_same_element
from workbench.ir import DYNAMIC, I1, I32, INDEX, SEGMENTS, Array, Attr, Builder, Index, Run, Value
from workbench.ir.fields import BOOL, INT_LIST
from workbench.syntax import Parser, Parts, Printer


class Scatter(ExtOp):
    """Combines slices of updates into `outs`, each at the place that its row of indices gives.

    `ins` are the updates and the indices. A slice spans the last axes of `outs`. The region takes
    (update, original), the reverse of StableHLO's. An index that is out of range is an error.
    `unique_indices(true)` promises that no two updates meet.

    With `dimension_map`, which names the axis for each part of an index, it has today's form: any
    number of axes may count the slices, and a third input may mask some of them out.
    """

    name = "iree_linalg_ext.scatter"
    dimension_map = Attr(INT_LIST, None)
    unique_indices = Attr(BOOL)
    clauses = ("unique_indices",)

    @property
    def updates(self) -> Value:
        return self.inputs[0]

    @property
    def indices(self) -> Value:
        return self.inputs[1]

    @property
    def original(self) -> Value:
        return self.outputs[0]

    @property
    def batch_rank(self) -> int:
        """How many of the first loops count slices. The other loops run through one slice."""
        return self.indices.type.rank - 1

    @property
    def indexed_axes(self) -> Sequence[int]:
        return (
            range(self.indices.type.shape[-1]) if self.dimension_map is None else self.dimension_map
        )

    @property
    def slice_loops(self) -> dict[int, int]:
        """For each axis of the original that a slice spans, the loop that runs along it."""
        loops = range(self.batch_rank, self.updates.type.rank)
        return {loop + self.original.type.rank - self.updates.type.rank: loop for loop in loops}

    def loop_kinds(self) -> Sequence[str]:
        batch = ["parallel" if self.unique_indices else "reduction"] * self.batch_rank
        return batch + ["parallel"] * len(self.slice_loops)

    def loops_along(self, position: int) -> Sequence[int | None]:
        if position == len(self.inputs):
            axes = range(self.original.type.rank)
            return [None if a in self.indexed_axes else self.slice_loops[a] for a in axes]
        batch = range(self.batch_rank)
        return [range(self.updates.type.rank), [*batch, None], batch][position]

    def tileable_loops(self) -> list[int]:
        """Updates may go in batches. A slice cannot be cut on an axis where an index moves it."""
        moved = [loop for axis, loop in self.slice_loops.items() if axis in self.indexed_axes]
        return [loop for loop in range(self.updates.type.rank) if loop not in moved]

    def partitionable_loops(self) -> list[int]:
        return [loop for loop in self.tileable_loops() if self.loop_kinds()[loop] == "parallel"]

    def verify(self) -> None:
        super().verify()
        self.verify_counts([2] if self.dimension_map is None else [2, 3], 1)
        self._verify_indices()
        self._verify_slices()
        self.verify_loops()
        verify_same_element(self, self.updates, self.original)
        element = self.original.type.element
        if element == INDEX or (element.kind == "complex" and self.dimension_map is None):
            raise self.error(f"works on integers and floats, not on {element}")
        for mask in self.inputs[2:]:
            if mask.type.element != I1:
                raise self.error(f"needs a mask of booleans, but {mask} is {mask.type}")
        verify_block(self, self.body, [element, element], [element], "region")

    def _verify_indices(self) -> None:
        type = self.indices.type
        if self.dimension_map is None and (type.rank, type.element) != (2, I32):
            raise self.error(f"needs indices of rank 2 and type i32, not {type}")
        if type.rank < 2 or type.element.kind not in ("int", "index"):
            raise self.error(f"needs integer indices of rank 2 or more, not {type}")
        if type.shape[-1] == DYNAMIC:
            raise self.error(f"must know how many parts an index has, but the indices are {type}")
        if type.shape[-1] != len(self.indexed_axes):
            raise self.error(f"needs one axis in `dimension_map` for each column of {type}")
        verify_axes(self, self.indexed_axes, self.original, "indexes")

    def _verify_slices(self) -> None:
        updates, original = self.updates.type, self.original.type
        if not 0 <= updates.rank - self.batch_rank <= original.rank:
            raise self.error(
                f"cannot take slices for {original} from {updates} by {self.indices.type}"
            )
        for axis, size in enumerate(original.shape):
            loop, is_indexed = self.slice_loops.get(axis), axis in self.indexed_axes
            if loop is None and not is_indexed:
                raise self.error(f"has neither an index nor a slice for axis {axis} of {original}")
            length = DYNAMIC if loop is None else updates.shape[loop]
            if DYNAMIC != size < length if is_indexed else size != length:
                raise self.error(
                    f"has slices of {updates} that do not fit axis {axis} of {original}"
                )
        if updates.shape[: self.batch_rank] != self.indices.type.shape[:-1]:
            raise self.error(
                f"needs an index for each update, but has {updates} and {self.indices.type}"
            )

    def _targets(self, inputs: Sequence[Array], original: Array) -> tuple[Array, tuple[Array, ...]]:
        """Which updates take part, and the position of each of those in the original."""
        shape, through_slice = inputs[0].shape, (..., *[None] * len(self.slice_loops))
        active = np.broadcast_to(inputs[2][through_slice] if inputs[2:] else True, shape)
        grid = np.indices(shape, sparse=True)
        position = [np.zeros((), np.int64)] * original.ndim
        for axis, loop in self.slice_loops.items():
            position[axis] = grid[loop]
        for part, axis in enumerate(self.indexed_axes):
            position[axis] = position[axis] + inputs[1][..., part][through_slice].astype(np.int64)
        chosen = [np.broadcast_to(index, shape)[active] for index in position]
        return active, checked_position(self, original, chosen)

    def update(self, run: Run, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        active, position = self._targets(inputs, outputs[0])
        (outputs[0][...],) = scattered(
            outputs,
            position,
            [inputs[0][active]],
            lambda old, new: run.each(self.body, [*new, *old]),
        )

    def note_writes(self, run: Run, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        run.note_write(self, outputs[0], self._targets(inputs, outputs[0])[1])

    def scalar_implementation(self, b: Builder) -> None:
        sizes, masks = self.iteration_domain(b), self.inputs[2:]
        with (
            build.nest(sizes[: self.batch_rank]) as batch,
            build.when(build.load(masks[0], batch)) if masks else contextlib.nullcontext(),
        ):
            self._update_slice(batch, sizes[self.batch_rank :])

    def _update_slice(self, batch: list[Index], sizes: Sequence[Index]) -> None:
        place: list[Index] = [0] * self.original.type.rank
        for part, axis in enumerate(self.indexed_axes):
            place[axis] = build.load(self.indices, [*batch, part]).to(INDEX)
        with build.nest(sizes) as offsets:
            for axis, offset in zip(self.slice_loops, offsets, strict=True):
                place[axis] += offset
            new, old = (
                build.load(self.updates, [*batch, *offsets]),
                build.load(self.original, place),
            )
            build.store(build.inline(self.body, [new, old])[0], self.original, place)

    @classmethod
    def parse_clauses(cls, parser: Parser, parts: Parts) -> None:
        if parser.accept("dimension_map", "="):
            parts.attributes["dimension_map"] = parser.attribute()
        super().parse_clauses(parser, parts)

    def print_clauses(self, printer: Printer) -> str:
        text = printer.attributes(self, [SEGMENTS, *self.attribute_fields])
        if self.dimension_map is not None:
            text += f" dimension_map = {list(self.dimension_map)}"
        return f"{text} unique_indices({self.clause_value('unique_indices')})"
