"""For tracing NumPy functions."""

import math
from typing import Any

import numpy as np

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import any_seed
from workbench.course.judging import computes, traced, whole_numbers
from workbench.ir import counted


def _rows_with_their_lengths(dice: Dice) -> Case:
    """Each row is a direction of length 1, times a length that is below, near or above 1."""
    columns, rows, clipped = dice.between(1, 5), [], []
    for _ in range(dice.between(1, 4)):
        length, shortened = dice.pick(
            (5, 1), (0.5, 0.5), (0, 0), (1, 1), (1.25, 1), (0.9995, 0.9995), (1.0005, 1), (400, 1)
        )
        direction = [dice.pick(3, -4, 0, 1) for _ in range(columns - 1)] + [dice.pick(4, -2)]
        rows.append([length * x / math.hypot(*direction) for x in direction])
        clipped.append([shortened * x / math.hypot(*direction) for x in direction])
    return rows, clipped


@exercise(
    ([[3, 4]], [[0.6, 0.8]]),
    ([[0.3, 0.4], [0, -2]], [[0.3, 0.4], [0, -1]]),
    ([[0, 0], [6, 8], [1, 0]], [[0, 0], [0.6, 0.8], [1, 0]]),
    draw=_rows_with_their_lengths,
    draws=40,
    hints=[
        "Find the length of every row at once, with sum(axis=1, keepdims=True).",
        "Divide every row by something. What should that be for a row that is short enough?",
    ],
    moral="The program is now the same size for any number of rows.",
)
def clip_rows(answer: Any, rows: list[list[float]], clipped: list[list[float]]) -> None:
    x = np.array(rows, np.float32)
    computes(traced(answer, x), [x], np.array(clipped, np.float32), "the clipped rows", 1e-5)
    for what, axis in ("rows", 0), ("columns", 1):
        few, many = (len(list(traced(answer, x.repeat(n, axis)).walk())) for n in (2, 8))
        if many > few:
            raise Wrong(
                f"The loop is unrolled: four times the {what} take {many} ops, and not {few}."
            )


def _weighted_values(dice: Dice) -> Case:
    """Some are too long for the places to be counted in 8 or 16 bits."""
    count = dice.between(1, 12) * dice.pick(1, 1, 30, 300)
    values = whole_numbers(count, seed=any_seed(dice)).tolist()
    return values, [place * x / math.sqrt(count) for place, x in enumerate(values, 1)]


@exercise(
    ([1, 2, 3, 4], [0.5, 2, 4.5, 8]),
    ([16, 0, -8], [16 / 3**0.5, 0, -24 / 3**0.5]),
    draw=_weighted_values,
    draws=24,
    hints=[
        "Print wb.trace(weigh, np.ones(4, np.float32)), and look for the first f64.",
        "np.arange gives int64, and np.sqrt of a Python number gives a NumPy float64.",
        "np.arange takes a dtype. A plain Python float adapts to the array that it meets.",
    ],
    moral="Half the bytes, and twice the lanes in a register.",
)
def weigh(answer: Any, values: list[float], weighted: list[float]) -> None:
    x = np.array(values, np.float32)
    program = traced(answer, x)
    computes(program, [x], np.array(weighted, np.float32), "what the function gave before", 1e-6)
    if wide := [op for op in program.walk() if "f64" in str(op.result_types)]:
        raise Wrong(f"It still has {counted(len(wide), 'op')} on f64.", *wide[:2])


def _four_integers(dice: Dice) -> Case:
    largest = dice.pick(9, 1000, 2**31 - 1)
    return ([dice.pick(1, -1) * dice.between(0, largest) for _ in range(4)],)


@exercise(
    ([7, 8, 0, 1],),
    ([-8, -2, 4, -100],),
    ([-7, -1, 7, -8],),
    ([-(2**31), 2**31 - 1, -3, 3],),
    draw=_four_integers,
    draws=30,
    hints=[
        "In binary, halving and rounding down drops the last bit.",
        "Of the two shifts to the right, only one keeps the sign.",
    ],
    moral="A shift is far cheaper than a division, too.",
)
def floor_half(answer: Any, numbers: list[int]) -> None:
    n = np.array(numbers, np.int32)
    computes(answer, [n], n // 2, "n // 2")
