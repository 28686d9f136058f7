"""`rng_bit_generator`. StableHLO leaves the bits to the implementation; ours are those of XLA.

Both generators scramble a counter with a key, so every element can be computed on its own.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.shaped import verify_result
from workbench.ir import Array, Attr, Operand, Operation, Run, TensorType, Value
from workbench.ir.fields import enum

THREEFRY_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
THREEFRY_PARITY = 0x1BD11BDA
PHILOX_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
PHILOX_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)


class RngBitGenerator(Operation):
    """Random bits, and the state to draw the next ones from. The state is a key and a counter."""

    name = "stablehlo.rng_bit_generator"
    syntax = " $initial_state, algorithm = $rng_algorithm$attrs : $signature"
    initial_state = Operand(TensorType)
    rng_algorithm = Attr(enum(["DEFAULT", "THREE_FRY", "PHILOX"], "stablehlo<rng_algorithm {}>"))
    num_results = 2

    @property
    def output(self) -> Value:
        return self.results[1]

    @property
    def is_threefry(self) -> bool:
        return self.rng_algorithm == "THREE_FRY"

    @property
    def per_draw(self) -> int:
        """How many elements one value of the counter gives. A narrow element uses up 32 bits."""
        return (64 if self.is_threefry else 128) // max(32, self.output.type.element.bits)

    @property
    def paired_axes(self) -> tuple[int, int, int]:
        """The output's shape as (before, n, after). A draw fills neighbours on the middle axis."""
        shape = self.output.type.shape or (1,)
        if not self.is_threefry or self.per_draw == 1:
            return 1, math.prod(shape), 1
        even = [axis for axis, size in enumerate(shape) if size % 2 == 0]
        axis = even[0] if even else shape.index(max(shape))
        return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])

    @property
    def draws(self) -> tuple[int, int, int]:
        """`paired_axes`, counting draws."""
        before, size, after = self.paired_axes
        return before, -(-size // self.per_draw), after

    def verify(self) -> None:
        state, output = self.initial_state.type, self.output.type
        lengths = (2,) if self.is_threefry else (2, 3)
        if state.element.name != "ui64" or state.rank != 1 or state.size not in lengths:
            wanted = " or ".join(map(str, lengths))
            raise self.error(f"needs {wanted} ui64 as its state, not {state}")
        verify_result(self, self.results[0], state)
        is_plain = output.element.kind in ("int", "uint", "float") and output.element.bits >= 8
        if not (isinstance(output, TensorType) and output.is_static and is_plain):
            raise self.error(f"gives known sizes of real numbers of 8 bits or more, not {output}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        (state,), type = operands, self.output.type
        steps = np.arange(math.prod(self.draws) + 1, dtype=np.uint64)
        low = state[1] + steps
        high = state[2 % len(state)] + (low < steps)
        key, counter = _halves(state[:1]), _halves(low[:-1])
        if self.is_threefry:
            words = _threefry(key, counter)
        else:
            words = _philox(key, counter + _halves(high[:-1]))
        drawn = np.stack(words, axis=-1).view("u8" if type.element.bits == 64 else "u4")
        (before, size, after), rows = self.paired_axes, self.draws[1]
        spread = drawn.reshape(before, rows, after, self.per_draw).swapaxes(2, 3)
        bits = spread.reshape(before, rows * self.per_draw, after)[:, :size]
        output = bits.astype(f"u{type.dtype.itemsize}").view(type.dtype).reshape(type.shape)
        return [np.array([state[0], low[-1], high[-1]][: len(state)]), output]


def _halves(x: Array) -> list[Array]:
    return [x.astype(np.uint32), (x >> 32).astype(np.uint32)]


def _threefry(key: Sequence[Array], counter: Sequence[Array]) -> list[Array]:
    """Threefry-2x32, with 20 rounds."""
    keys = [*key, key[0] ^ key[1] ^ THREEFRY_PARITY]
    x, y = counter[0] + keys[0], counter[1] + keys[1]
    for group in range(1, 6):
        for by in THREEFRY_ROTATIONS[(group - 1) % 2]:
            x = x + y
            y = x ^ (y << by | y >> (32 - by))
        x, y = x + keys[group % 3], y + keys[(group + 1) % 3] + group
    return [x, y]


def _philox(key: Sequence[Array], counter: Sequence[Array]) -> list[Array]:
    """Philox-4x32, with 10 rounds."""
    x = list(counter)
    for _ in range(10):
        low0, high0 = _halves(x[0].astype(np.uint64) * PHILOX_MULTIPLIERS[0])
        low1, high1 = _halves(x[2].astype(np.uint64) * PHILOX_MULTIPLIERS[1])
        x = [high1 ^ x[1] ^ key[0], low1, high0 ^ x[3] ^ key[1], low0]
        key = [half + step for half, step in zip(key, PHILOX_KEY_STEPS, strict=True)]
    return x
