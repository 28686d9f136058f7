"""`rng_bit_generator`: a parallel loop nest, in which each element scrambles its own counter."""

import math
from collections.abc import Sequence

from workbench import build
from workbench.dialects import tensor
from workbench.dialects.stablehlo import random
from workbench.dialects.stablehlo.random import RngBitGenerator
from workbench.ir import I32, I64, TensorType, Value
from workbench.passes.extras.bits import from_word, joined, low_bits, zero_extended
from workbench.rewrite import Rewriter, pattern


@pattern(RngBitGenerator)
def random_bits_to_generic(op: RngBitGenerator, rewriter: Rewriter) -> None:
    """Each element adds its position to the counter, scrambles that, and keeps its share."""
    type = op.output.type
    state = [build.element_of(op.initial_state, [i]) for i in range(op.type.size)]
    if op.type.element.bits == 32:
        state = _whole_words(state)

    def advanced(steps: Value) -> tuple[Value, Value]:
        """Philox counts in 128 bits. With a short state, the key doubles as the high half."""
        low = state[1] + steps
        return low, state[2 % len(state)] + build.apply("LT", low, steps, kind="uint").to(I64)

    def element(position: list[Value]) -> Value:
        before, middle, after = position
        row = before * op.draws[1] + build.apply("divide", middle, op.per_draw, kind="uint")
        low, high = advanced((row * op.draws[2] + after).to(I64))
        key, counter = _halves(state[0]), _halves(low)
        words = _threefry(key, counter) if op.is_threefry else _philox(key, counter + _halves(high))
        if type.element.bits == 64:
            words = _whole_words(words)
        word = words[0]
        for number, other in enumerate(words[1:], start=1):
            share = build.remainder(middle, op.per_draw, kind="uint")
            word = build.select(share.equals(number), other, word)
        if type.element.bits < 32:
            word = low_bits(word, type.element.bits)
        return from_word(word, type.element)

    output = build.regroup(build.generate(op.paired_axes, type.element, element), type.shape)
    after = [state[0], *advanced(build.constant(math.prod(op.draws), I64))][: len(state)]
    if op.type.element.bits == 32:
        after = [half for word in after for half in _halves(word)]
    new_state = tensor.FromElements.of(after, type=TensorType([len(after)], after[0].type.element))
    rewriter.replace_casting(op, [new_state, output])


def _halves(x: Value) -> list[Value]:
    return [x.to(I32), build.shift_in_zeros(x, 32).to(I32)]


def _whole_words(halves: list[Value]) -> list[Value]:
    return [joined(halves[i : i + 2]) for i in range(0, len(halves), 2)]


def _threefry(key: Sequence[Value], counter: Sequence[Value]) -> list[Value]:
    keys = [*key, key[0] ^ key[1] ^ random.THREEFRY_PARITY]
    x, y = counter[0] + key[0], counter[1] + key[1]
    for group in range(1, 6):
        for by in random.THREEFRY_ROTATIONS[(group - 1) % 2]:
            x = x + y
            y = x ^ ((y << by) | build.shift_in_zeros(y, 32 - by))
        x, y = x + keys[group % 3], y + keys[(group + 1) % 3] + group
    return [x, y]


def _philox(key: Sequence[Value], counter: Sequence[Value]) -> list[Value]:
    x = list(counter)
    for _ in range(10):
        factors = zip(x[::2], random.PHILOX_MULTIPLIERS, strict=True)
        (low0, high0), (low1, high1) = (_halves(zero_extended(word, 64) * n) for word, n in factors)
        x = [high1 ^ x[1] ^ key[0], low1, high0 ^ x[3] ^ key[1], low0]
        key = [half + step for half, step in zip(key, random.PHILOX_KEY_STEPS, strict=True)]
    return x
