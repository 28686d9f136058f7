"""The choices that many exercises make when they draw a case: types, shapes, axes and ops."""

import itertools

from workbench.course.checking import Dice
from workbench.course.programs import literal

FLOATS = ("f32", "f64", "f16", "bf16")
SIGNED = ("i32", "i8", "i16", "i64")
UNSIGNED = ("ui8", "ui32", "ui64")
NUMBERS = (*FLOATS, *SIGNED, *UNSIGNED)


def any_seed(dice: Dice) -> int:
    """For `whole_numbers`, which fills a whole array from this one roll."""
    return dice.between(0, 9999)


def any_shape(dice: Dice, lowest_rank: int = 0, highest_rank: int = 3) -> list[int]:
    """Half of the shapes have equal sizes, so that mixing up two axes gives no type error."""
    rank = dice.between(lowest_rank, highest_rank)
    if dice.one_in(2):
        return dice.several(rank, 1, 5 if rank < 3 else 4 if rank == 3 else 3)
    return [dice.between(2, 3 if rank < 4 else 2)] * rank


def any_axes(dice: Dice, rank: int) -> list[int]:
    """One or more different axes, in any order."""
    count = dice.between(1, rank)
    return dice.shuffled(range(rank))[:count]


def any_reordering(dice: Dice, rank: int) -> list[int]:
    """A permutation that moves something."""
    order = dice.shuffled(range(rank))
    return order[::-1] if order == sorted(order) else order


def other_op(dice: Dice, operand: str, element: str) -> str:
    """A formula that keeps the operand's type, to stand where a pattern expects another op."""
    of_one = "sine" if element in FLOATS else "popcnt"
    return dice.pick(
        f"{of_one}({operand})",
        f"maximum({operand}, {literal(3, element)})",
        f"multiply({operand}, {operand})",
    )


def any_row(dice: Dice) -> list[float]:
    """Numbers whose `exp` may overflow or vanish, close together or far apart."""
    # One pick among the pairs, and not two picks, so that every pair is sure to come up.
    centre, step = dice.pick(*itertools.product((0, 100, -200, 5000, -10_000), (1, 0.25, 10, 400)))
    return [centre + step * n for n in dice.several(dice.between(1, 6), -4, 4)]
