"""`reverse`: a copy whose tiles are mirrored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench import build
from workbench.dialects.linalg_ext.base import ExtOp
from workbench.dialects.shared.verifying import verify_axes, verify_same_element
from workbench.dialects.tiling import Box
from workbench.ir import Array, Attr, Builder, Index, Run
from workbench.ir.fields import INTS

_DENSE_INTS = replace(INTS, write=lambda axes: np.array(axes, np.int64))


class Reverse(ExtOp):
    """Copies the input to the output, back to front along `dimensions`."""

    name = "iree_linalg_ext.reverse"
    dimensions = Attr(_DENSE_INTS)
    clauses = ("dimensions",)
    num_regions = 0

    def loop_kinds(self) -> Sequence[str]:
        return ["parallel"] * self.outputs[0].type.rank

    def loops_along(self, position: int) -> Sequence[int | None]:
        return range(self.outputs[0].type.rank)

    def reads_output(self, position: int) -> bool:
        return False

    def verify(self) -> None:
        super().verify()
        self.verify_counts([1], 1)
        verify_same_element(self, *self.operands)
        self.verify_loops()
        verify_axes(self, self.dimensions, self.inputs[0], "reverses")

    def update(self, run: Run, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        outputs[0][...] = np.flip(inputs[0], self.dimensions)

    def operand_tile(self, b: Builder, position: int, tile: Box) -> Box | None:
        """The loops run along the output. Its first tile comes from the last of the input."""
        if position == 0:
            tile = self._mirrored(tile, build.sizes_of(self.inputs[0])), tile[1]
        return super().operand_tile(b, position, tile)

    def _mirrored(self, tile: Box, sizes: Sequence[Index]) -> list[Index]:
        offsets, lengths = list(tile[0]), tile[1]
        for axis in self.dimensions:
            offsets[axis] = sizes[axis] - lengths[axis] - offsets[axis]
        return offsets

    def scalar_implementation(self, b: Builder) -> None:
        sizes = self.iteration_domain(b)
        with build.nest(sizes) as position:
            mirror = self._mirrored((position, [1] * len(sizes)), sizes)
            build.store(build.load(self.inputs[0], mirror), self.outputs[0], position)
