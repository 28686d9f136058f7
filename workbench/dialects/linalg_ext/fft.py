"""`fft`: one stage of the radix-2 fast Fourier transform."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from workbench.dialects import indexing, scf
from workbench.dialects.linalg_ext.base import ExtOp, Row, for_each_row, load, store
from workbench.dialects.verifying import verify_same_element
from workbench.ir import DYNAMIC, F64, I64, INDEX, Array, Builder, Index, Run, Value


class Fft(ExtOp):
    """Along the last axis, joins each two neighbouring transforms into one of length 2^stage.

    `outs` are the real and the imaginary parts. `ins` are the stage and, optionally, tables of the
    two parts of exp(-2πi j / 2^stage), for each j in the first half of a block.
    """

    name = "iree_linalg_ext.fft"
    num_regions = 0

    @property
    def stage(self) -> Index:
        return indexing.known(self.inputs[0])

    @property
    def tables(self) -> Sequence[Value]:
        return self.inputs[1:]

    @property
    def rounds(self) -> bool:
        return True

    @property
    def terms(self) -> int:
        return 16  # A butterfly, and the sine and cosine of a rounded angle.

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
        block = b.value("arith.shli", b.index(1), self.inputs[0])
        half = b.value("arith.shrsi", block, b.index(1))

        def one_row(row: Row) -> None:
            def one_block(start: Value, _: Sequence[Value]) -> None:
                scf.loop(b, (0, half, 1), [], lambda j, _: self._butterfly(b, row, start, j, half))

            scf.loop(b, (0, sizes[-1], block), [], one_block)

        for_each_row(b, sizes, len(sizes) - 1, one_row)

    def _butterfly(self, b: Builder, row: Row, start: Value, j: Value, half: Value) -> None:
        """(x, y) becomes (x + w y, x - w y), where w = c + i s."""
        first = indexing.add(b, start, j)
        low, high = row(first), row(indexing.add(b, first, half))
        c, s = [load(b, table, [j]) for table in self.tables] or self._twiddle(b, j, half)
        xs, (real, imaginary) = ([load(b, part, at) for part in self.outputs] for at in (low, high))

        def times(x: Value, y: Value) -> Value:
            return b.value("arith.mulf", x, y)

        turned = (
            b.value("arith.subf", times(c, real), times(s, imaginary)),
            b.value("arith.addf", times(c, imaginary), times(s, real)),
        )
        for part, x, term in zip(self.outputs, xs, turned, strict=True):
            store(b, b.value("arith.addf", x, term), part, low)
            store(b, b.value("arith.subf", x, term), part, high)

    def _twiddle(self, b: Builder, j: Value, half: Value) -> list[Value]:
        """What the tables would hold. The angle is an f64, so that long transforms stay exact."""
        turn, count = (
            b.value("arith.sitofp", b.value("arith.index_cast", n, type=I64), type=F64)
            for n in (j, half)
        )
        angle = b.value("arith.mulf", turn, b.value("arith.divf", b.constant(-math.pi, F64), count))
        parts = [b.value(f"math.{f}", angle) for f in ("cos", "sin")]
        element = self.outputs[0].type.element
        return [x if element == F64 else b.value("arith.truncf", x, type=element) for x in parts]
