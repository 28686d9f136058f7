"""`fft`: one stage of the radix-2 fast Fourier transform."""

import math
from collections.abc import Sequence

import numpy as np

from workbench import build
from workbench.dialects.linalg_ext.base import ExtOp, Row, each_row
from workbench.dialects.shared.verifying import verify_same_element
from workbench.ir import DYNAMIC, F64, INDEX, Array, Builder, Index, Run, Value, known


class Fft(ExtOp):
    """Along the last axis, joins each two neighbouring transforms into one of length 2^stage.

    `outs` are the real and the imaginary parts. `ins` are the stage and, optionally, tables of the
    two parts of exp(-2πi j / 2^stage), for each j in the first half of a block.
    """

    name = "iree_linalg_ext.fft"
    num_regions = 0

    @property
    def stage(self) -> Index:
        return known(self.inputs[0])

    @property
    def tables(self) -> Sequence[Value]:
        return self.inputs[1:]

    def loop_kinds(self) -> Sequence[str]:
        return ["parallel"] * self.outputs[0].type.rank

    def loops_along(self, position: int) -> Sequence[int | None]:
        if position >= len(self.inputs):
            return range(self.outputs[0].type.rank)
        return [None] if position else []

    def partitionable_loops(self) -> list[int]:
        """The last axis can be cut between blocks, if their length is known."""
        loops = list(range(self.outputs[0].type.rank))
        return loops if isinstance(self.stage, int) and 0 <= self.stage < 62 else loops[:-1]

    def loop_step(self, loop: int) -> int:
        is_last = loop == self.outputs[0].type.rank - 1
        return 2**self.stage if is_last and isinstance(self.stage, int) else 1

    def iteration_cost(self) -> int:
        return 4

    def verify(self) -> None:
        super().verify()
        self.verify_counts([1, 3], 2)
        real = self.outputs[0]
        if self.inputs[0].type != INDEX:
            raise self.error(f"needs an index as its stage, not {self.inputs[0].type}")
        if real.type.rank == 0 or real.type.element.kind != "float":
            raise self.error(f"needs an axis of floats, but {real} is {real.type}")
        verify_same_element(self, *self.outputs, *self.tables)
        self.verify_loops(scalars=1)
        length = self.static_domain()[-1]
        if length != DYNAMIC and length & (length - 1):
            raise self.error(f"needs a power of two as its length, not {length}")

    def update(self, run: Run, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        stage, shape = int(inputs[0]), outputs[0].shape
        if not 0 <= stage < 62 or shape[-1] % 2**stage:
            raise self.error(f"cannot cut {shape[-1]} elements into the blocks of stage {stage}")
        half = 2**stage // 2
        if half == 0 or 0 in shape:
            return
        if any(len(table) < half for table in inputs[1:]):
            raise self.error(f"needs {half} coefficients for stage {stage}")
        angles = np.arange(half) * (-math.pi / half)
        c, s = (
            t[:half].astype(outputs[0].dtype)
            for t in inputs[1:] or (np.cos(angles), np.sin(angles))
        )
        real, imaginary = (part.reshape(-1, 2, half).copy() for part in outputs)
        turned = c * real[:, 1] - s * imaginary[:, 1], c * imaginary[:, 1] + s * real[:, 1]
        for output, blocks, term in zip(outputs, (real, imaginary), turned, strict=True):
            output[...] = np.stack([blocks[:, 0] + term, blocks[:, 0] - term], 1).reshape(shape)

    def scalar_implementation(self, b: Builder) -> None:
        sizes = self.iteration_domain(b)
        block = 1 << self.inputs[0]
        half = block >> 1
        with (
            each_row(sizes, len(sizes) - 1) as row,
            build.each(0, sizes[-1], block) as start,
            build.each(0, half) as j,
        ):
            self._butterfly(row, start + j, j, half)

    def _butterfly(self, row: Row, first: Value, j: Value, half: Value) -> None:
        """(x, y) becomes (x + w y, x - w y), where w = c + i s."""
        low, high = row(first), row(first + half)
        c, s = [build.load(table, [j]) for table in self.tables] or self._twiddle(j, half)
        xs, (real, imaginary) = ([build.load(x, at) for x in self.outputs] for at in (low, high))
        turned = c * real - s * imaginary, c * imaginary + s * real
        for part, x, term in zip(self.outputs, xs, turned, strict=True):
            build.store(x + term, part, low)
            build.store(x - term, part, high)

    def _twiddle(self, j: Value, half: Value) -> list[Value]:
        """What the tables would hold. The angle is an f64, so that long transforms stay exact."""
        angle = j.to(F64) * (-math.pi / half.to(F64))
        return [x.to(self.outputs[0].type.element) for x in (build.cos(angle), build.sin(angle))]
