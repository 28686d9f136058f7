"""For scan and sort, and the FFT."""

from typing import Any

import numpy as np

from workbench.check import Counterexample
from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import FLOATS, any_seed
from workbench.course.judging import (
    agree,
    brief,
    call,
    computes,
    has_none,
    need_function,
    ops,
    plain,
    same_items,
    traced,
    whole_numbers,
)
from workbench.course.programs import function
from workbench.interpreter import interpret
from workbench.ir import SCALARS, Array


def _keys_and_tags(dice: Dice) -> Case:
    """Few different numbers, for many ties. The extremes overflow a comparator that subtracts."""
    count = dice.between(0, 7)
    numbers = dice.pick((0, 1, 2), (0, -1, 5, -7), (0, 1, 2**31 - 1, -(2**31)))
    return tuple([dice.pick(*numbers) for _ in range(count)] for _ in ("keys", "tags"))


@exercise(
    ([1, 3, 2], [0, 1, 2]),
    ([5, 5, 5], [2, 0, 1]),
    ([-1, 2, -1, 2, 0], [4, 3, -2, 1, 0]),
    draw=_keys_and_tags,
    hints=[
        "The region says whether a must come before b. Start with the keys alone.",
        "Compare the tags too, and let `the keys are equal` select between the two answers.",
    ],
    moral="JAX's lexsort builds just such a comparator.",
)
def largest_first(answer: Any, keys: list[int], tags: list[int]) -> None:
    k, t = np.array(keys, np.int32), np.array(tags, np.int32)
    order = np.lexsort((t, -k.astype(np.int64)))
    computes(answer, [k, t], (k[order], t[order]), "sorted by falling key, and then by rising tag")


def _length_near_a_power_of_two(dice: Dice) -> Case:
    length = max(1, 2 ** dice.between(0, 11) + dice.pick(0, 1, -1, 3))
    return length, dice.pick("i32", "f32")


@exercise(
    (2,),
    (8,),
    (5,),
    (33,),
    (1,),
    draw=_length_near_a_power_of_two,
    draws=36,
    hints=[
        "After the round with distance d, each place holds the sum of the last 2 * d elements.",
        "To move x right by d places, put d zeros in front of x[:-d], with np.pad or concatenate.",
        "Double the distance each round, for as long as it is less than the length.",
    ],
    moral="It is Hillis and Steele's scan: more additions in all, but each round is one vector op.",
)
def scan_by_doubling(answer: Any, length: int, element: str = "i32") -> None:
    x = whole_numbers(length, dtype=SCALARS[element].dtype)
    x[x == 0] = 1  # A zero would hide that it was left out.
    x = x / 2 if element in FLOATS else x
    program = traced(answer, x)
    computes(program, [x], np.cumsum(x, dtype=x.dtype), "the running total")
    for name in "stablehlo.reduce_window", "stablehlo.reduce", "stablehlo.dot_general":
        has_none(program, name, "The values are right, but it should use only + on whole arrays")
    adds, rounds = len(ops(program, "stablehlo.add")), (length - 1).bit_length()
    if adds > rounds + 1:  # The lesson asks for "about" so many.
        raise Wrong(f"For {length} numbers it takes {adds} additions, where {rounds} will do.")


def _run_stage(stage: int, z: Array) -> Array:
    part = f"tensor<{len(z)}xf64>"
    program = function(
        f"%stage: index, %re: {part}, %im: {part}",
        f"{part}, {part}",
        f"%r:2 = iree_linalg_ext.fft ins(%stage : index) outs(%re, %im : {part}, {part})",
        f"  : {part}, {part}",
        returns="%r#0, %r#1",
    )
    real, imaginary = interpret(program, np.int64(stage), z.real, z.imag)
    return np.asarray(real + 1j * imaginary)


@exercise(
    (2, [0, 1]),
    (4, [0, 2, 1, 3]),
    (8, [0, 4, 2, 6, 1, 5, 3, 7]),
    (16,),
    (2048,),
    draw=lambda dice: (2 ** dice.between(1, 12),),
    draws=7,
    hints=[
        "The order for n is that of the even samples, followed by that of the odd ones.",
        "Each half is the order for n / 2, doubled. Add 1 for the odd half.",
    ],
    moral="Doing it twice gives the old order back, so it can be done in place, by swaps.",
)
def bit_reversal(answer: Any, n: int, example: list[int] | None = None) -> None:
    """Only the right order makes the stages a Fourier transform. `example` is for the message."""
    order, text = call(answer, n)
    fault = "but after that shuffle, the stages do not give the Fourier transform"
    if same_items(order, range(n)):
        z = np.array(order, complex)  # Sample i is the number i.
        for stage in range(1, n.bit_length()):
            z = _run_stage(stage, z)
        if agree(z, np.fft.fft(np.arange(n)), slack=1e-3):
            return
    else:
        fault = f"which does not have each number below {n} once"
    fault = f"but should give {example}" if example else fault
    raise Wrong(f"{text} gives {brief(order)}, {fault}.")


def _stage_and_length(dice: Dice) -> Case:
    stage = dice.between(1, 7)
    return stage, 2 ** (stage + dice.between(0, 3)), any_seed(dice)


@exercise(
    (1, 4),
    (2, 4),
    (3, 8),
    (2, 8),
    draw=_stage_and_length,
    draws=28,
    hints=[
        "The formula for w is beside the picture of the butterfly. j runs from 0 to half - 1.",
        "In NumPy the imaginary unit is 1j. Mind the minus sign.",
    ],
    moral="Why did stage 1 pass all along?",
)
def fft_stage(answer: Any, stage: int, length: int, seed: int = 0) -> None:
    need_function(answer)
    z = whole_numbers(length, seed=seed) + 1j * whole_numbers(length, dtype=float, seed=seed + 1)
    expected, actual = _run_stage(stage, z), np.asarray(plain(answer(stage, z.copy())), complex)
    if not agree(actual, expected, slack=1e-4):
        shown = Counterexample((z,), np.round(expected, 4), np.round(actual, 4))
        raise Wrong(f"Stage {stage} on {length} samples differs from the op's.", shown)
