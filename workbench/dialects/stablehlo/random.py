"""Random numbers. StableHLO leaves them to the implementation.

The bits of `rng_bit_generator` are those of XLA. Both of its generators scramble a counter with a
key, so every element can be computed on its own.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.shared.verifying import verify_result, verify_same_element
from workbench.ir import Array, Constraints, Operation, Run, TensorType, Value, cast, constant_value
from workbench.ir.fields import INT, Attr, Operand, enum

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
        lengths = (128,) if self.is_threefry else (128, 192)
        has_words = state.element.name in ("i32", "ui32", "i64", "ui64") and state.rank == 1
        if not has_words or state.size * state.element.bits not in lengths:
            wanted = " or ".join(str(bits // 64) for bits in lengths)
            raise self.error(f"needs {wanted} ui64 as its state, or their halves, not {state}")
        verify_result(self, self.results[0], state)
        is_plain = output.element.kind in ("int", "uint", "float") and output.element.bits >= 8
        if not (isinstance(output, TensorType) and output.is_static and is_plain):
            raise self.error(f"gives known sizes of real numbers of 8 bits or more, not {output}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        state, type = np.ascontiguousarray(operands[0]).view(np.uint64), self.output.type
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
        after_draws = np.array([state[0], low[-1], high[-1]][: len(state)])
        return [after_draws.view(self.type.dtype), output]


class Rng(Operation):
    """Numbers that are uniform in [a, b), or normal with mean a and standard deviation b.

    The op has no state, so it gives the same numbers each time it runs. They depend on its `seed`,
    which is the number of its line unless it names one.
    """

    name = "stablehlo.rng"
    syntax = " $a, $b, $shape, distribution = $rng_distribution$attrs : $signature"
    a = Operand(TensorType)
    b = Operand(TensorType)
    shape = Operand(TensorType)
    rng_distribution = Attr(enum(["UNIFORM", "NORMAL"], "stablehlo<rng_distribution {}>"))
    seed = Attr(INT)
    takes_sizes = True

    def __init__(self, *parts: Any, **named: Any) -> None:
        super().__init__(*parts, **named)
        self.attributes.setdefault("seed", self.location.line)

    def fractions(self, count: int) -> Array:
        """The op's own numbers in [0, 1)."""
        return np.random.default_rng(abs(self.seed)).random(count)

    def verify(self) -> None:
        type, shape = self.type, constant_value(self.shape)
        for parameter in (self.a, self.b):
            verify_same_element(self, parameter, self.result)
            if parameter.type.rank:
                raise self.error(f"needs scalar parameters, but {parameter} is {parameter.type}")
        if not (isinstance(type, TensorType) and type.is_static):
            raise self.error(f"must give a tensor whose sizes are known, not {type}")
        if self.shape.type.shape != (type.rank,) or not self.shape.type.element.is_integer:
            raise self.error(f"needs {type.rank} integers as its shape, not {self.shape.type}")
        if shape is not None and shape.tolist() != list(type.shape):
            raise self.error(f"is asked for the shape {shape.tolist()}, but gives {type}")
        kinds = (
            ("float",) if self.rng_distribution == "NORMAL" else ("bool", "int", "uint", "float")
        )
        if type.element.kind not in kinds:
            raise self.error(f"has no {self.rng_distribution} distribution of {type.element}")

    def constrain(self, c: Constraints) -> None:
        c.gives(c.numbers(self.shape, [self.type.rank]))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        (a, b), type = (x.astype(np.float64) for x in operands[:2]), self.type
        if self.rng_distribution == "NORMAL":  # The Box-Muller transform.
            u, v = self.fractions(type.size + type.size % 2).reshape(2, -1)
            points = np.sqrt(-2 * np.log(1 - u)) * np.exp(2j * np.pi * v)
            return (a + b * np.append(points.real, points.imag))[: type.size].reshape(type.shape)
        x = a + (b - a) * self.fractions(type.size).reshape(type.shape)
        x = cast(np.asarray(x if type.element.kind == "float" else np.floor(x)), run.dtype(type))
        return np.where(x < operands[1], x, operands[0])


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
