"""For the index, and the tour."""

import math
from typing import Any

import numpy as np

from workbench.course.checking import Case, Dice, exercise
from workbench.course.choices import any_seed
from workbench.course.judging import computes, gives, whole_numbers


def _rows_with_their_sums(dice: Dice) -> Case:
    columns, unit = dice.between(1, 5), dice.pick(1, 0.5)
    sums = [unit * n for n in dice.several(dice.between(1, 5), -9, 9)]
    rows = [[total] for total in sums]
    for row in rows:
        while len(row) < columns:  # Split the last number in two, which keeps the sum.
            part = dice.between(-9, 9)
            row[-1:] = part, row[-1] - part
    return rows, sums


@exercise(
    ([[1, 2, 3], [4, 5, 6]], [6, 15]),
    ([[1, 2], [3, 5]], [3, 8]),
    draw=_rows_with_their_sums,
    hints=[
        "An array has a method `sum`, which takes an `axis`.",
        "The axis that you name is the one that disappears. Rows lie along axis 1.",
    ],
    moral="That is all there is to it. On to the tour.",
)
def warm_up(answer: Any, rows: list[list[float]], sums: list[float]) -> None:
    gives(answer, [np.array(rows)], sums)


def _any_offset(dice: Dice) -> Case:
    return dice.pick(0, 9, -20, 0.5, 1e6, -1e20, -math.inf, math.inf), any_seed(dice)


@exercise(
    (9,),
    (-20,),
    (-3e38,),
    draw=_any_offset,
    draws=24,
    hints=[
        "The word after `applies` is the op that combines two numbers.",
        "%start takes part as one more number. Which number can never be the largest?",
        "An infinity is written as its bits, as the text above the exercise shows.",
    ],
    moral="Now try wb.explore(largest). Is any stage's verdict still 'rounding'?",
)
def largest(answer: Any, offset: float, seed: int = 0) -> None:
    x = whole_numbers(2, 2, 3, seed=seed) + np.float32(offset)
    computes(answer, [x], x.max(axis=(0, 2)), "the maximum over axes 0 and 2")


def _row_with_its_totals(dice: Dice) -> Case:
    lanes, loads, unit = dice.between(1, 8), dice.between(1, 5), dice.pick(1, 0.5)
    totals = [unit * n for n in dice.several(lanes, -9, 9)]
    row, missing = [], np.array(totals)
    for _ in range(loads - 1):
        row += dice.several(lanes, -9, 9)
        missing -= row[-lanes:]
    return row + missing.tolist(), lanes, totals


@exercise(
    ([1, 2, 3, 4, 5, 6, 7, 8], 4, [6, 8, 10, 12]),
    ([1, 2, 3, 4, 5, 6], 2, [9, 12]),
    ([5, 7], 2, [5, 7]),
    draw=_row_with_its_totals,
    hints=[
        "Start from np.zeros(lanes), and add one slice of the row at a time.",
        "Each load takes neighbours: row[0:lanes], then row[lanes:2 * lanes], and so on.",
    ],
    moral="The sum of those totals is the sum of the row, but it was added up in another order.",
)
def lane_totals(answer: Any, row: list[float], lanes: int, totals: list[float]) -> None:
    gives(answer, [np.array(row), lanes], totals)
