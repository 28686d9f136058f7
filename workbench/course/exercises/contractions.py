"""For convolutions and dots."""

import itertools
from typing import Any

import numpy as np

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import FLOATS
from workbench.course.judging import computes, gives, ops, removes, traced, whole_numbers
from workbench.course.programs import convolution


def _two_layouts(dice: Dice) -> Case:
    have = "".join(dice.shuffled(dice.pick("b01f", "01io", "b0f", "ab", "b012f", "nchwde", "x")))
    permutation = dice.shuffled(range(len(have)))
    return have, "".join(have[axis] for axis in permutation), permutation


@exercise(
    ("b01f", "b01f", [0, 1, 2, 3]),
    ("bf01", "b01f", [0, 2, 3, 1]),
    ("oi01", "01io", [2, 3, 1, 0]),
    draw=_two_layouts,
    hints=[
        "Entry i of a permutation says which old axis becomes axis i.",
        "So go through the wanted layout, and look each label up in the one that you have.",
    ],
    moral="Swap the two arguments and you have the inverse, which the output needs.",
)
def permutation_for(answer: Any, have: str, want: str, permutation: list[int]) -> None:
    gives(answer, [have, want], permutation)


def _convolutions(dice: Dice) -> Case:
    """One of 1 x 1, or one that differs in some ways, which may cancel out in its shape."""
    every_change = list(itertools.product((0, 1), repeat=4))
    size, stride, low, high = change = dice.pick(*every_change[:1] * 4, *every_change)
    image, element = dice.several(4, 1, 3), dice.pick(*FLOATS[:3], "i32")
    kernel, strides, pads = [1, 1, image[3], dice.between(1, 4)], [1, 1], [[0, 0], [0, 0]]
    for axis in dice.pick([0], [1], [0, 1]) if any(change) else ():
        image[1 + axis] = 3
        kernel[axis], strides[axis], pads[axis] = 1 + size, 1 + stride, [low, high]
    return image, kernel, strides, pads, not any(change), element


@exercise(
    ([1, 2, 2, 3], [1, 1, 3, 2], 1, 0, True),
    ([2, 2, 3, 2], [1, 1, 2, 4], 1, 0, True),
    ([1, 3, 3, 2], [2, 2, 2, 1], 1, 0, False),
    ([1, 3, 3, 2], [1, 1, 2, 2], 2, 0, False),
    ([1, 2, 2, 2], [1, 1, 2, 2], 1, 1, False),
    ([1, 3, 3, 1], [1, 1, 1, 1], 2, 1, False),
    draw=_convolutions,
    draws=100,
    hints=[
        "Two reshapes, a dot, and a reshape back. The rows are batch * height * width pixels.",
        "Each of op.windows must have a size and a stride of 1, and no padding.",
        "Comparing the shapes is not enough: padding and a stride can cancel out.",
    ],
    moral="IREE's version of this pattern once forgot the padding.",
)
def convolution_to_dot(
    answer: Any,
    image: list[int],
    kernel: list[int],
    stride: Any,
    pad: Any,
    must: bool,
    element: str = "f32",
) -> None:
    program = convolution(image, kernel, stride, pad, element)
    removes(answer, program, "stablehlo.convolution", must)


@exercise(
    (1, 2, 2, 1, 1),
    (2, 3, 2, 1, 2),
    (2, 3, 4, 5, 6),
    draw=lambda dice: tuple(dice.several(5, 1, 4)),
    draws=30,
    hints=[
        "Which (j, k) is at place 1 of the merged axis on the left? And on the right?",
        "Both sides must merge j and k in the same order, so one needs another transpose.",
    ],
    moral='Now look for these patterns in wb.explore(wb.examples.load("cnn")).',
)
def by_matmul(answer: Any, b: int, j: int, k: int, i: int, n: int) -> None:
    left, right = whole_numbers(b, j, k, i), whole_numbers(b, k, j, n, seed=1)
    program = traced(answer, left, right)
    computes(program, [left, right], np.einsum("bjki,bkjn->bin", left, right), "the einsum")
    dots = ops(program, "stablehlo.dot_general", "stablehlo.dot")
    if [x.type.rank for dot in dots for x in dot.operands] != [3, 3]:
        raise Wrong("The values are right, but it should be one product of rank 3.", *dots)
