"""For `multi_reduction`, and for masks."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import FLOATS, SIGNED, any_axes, any_shape
from workbench.course.judging import computes, has_none, listing, need, ops, rewritten
from workbench.course.programs import function, multi_reduction
from workbench.dialects.shared.combining import KINDS
from workbench.interpreter import interpret
from workbench.ir import SCALARS, Module

_NAME = "vector.multi_reduction"
_IN_THE_LESSONS_TABLE = ("add", "mul", "maximumf")


def _any_kind(dice: Dice) -> tuple[str, str]:
    """One of all the kinds, and an element type that it works on."""
    kind = dice.pick(*KINDS.values())
    elements = [name for name in (*FLOATS, *SIGNED) if kind.op_name(SCALARS[name])]
    return kind.name, dice.pick(*elements)


def _matrix_or_nearly(dice: Dice, dim: int) -> tuple[list[int], list[int], bool]:
    """A shape, the dimensions to reduce, and whether that is just `dim` of a vector of rank 2."""
    if not dice.one_in(3):
        return any_shape(dice, 2, 2), [dim], True
    rank, dims = dice.pick(
        (2, [1 - dim]), (2, [0, 1]), (2, [1, 0]), (3, [dim]), (1, [0]), (3, [dim, 2]), (2, [])
    )
    return any_shape(dice, rank, rank), dims, False


def _unrolled(answer: Any, program: Module, must: bool, instead_of: str) -> None:
    result = rewritten(answer, program, must=must)
    if must and result:
        has_none(result, _NAME, "The values are right, but it is not unrolled")
        has_none(result, instead_of, "The values are right, but that is the other strategy")


def _column_reductions(dice: Dice) -> Case:
    kind, element = dice.pick(*_IN_THE_LESSONS_TABLE), dice.pick(*FLOATS)
    shape, dims, must = _matrix_or_nearly(dice, 0)
    return shape, dims, kind, element, must


@exercise(
    ([2, 4], [0], "add", "f32", True),
    ([3, 2], [0], "mul", "f32", True),
    ([1, 2], [0], "maximumf", "f32", True),
    ([2, 2], [1], "add", "f32", False),
    ([2, 2, 2], [0, 1], "add", "f32", False),
    draw=_column_reductions,
    draws=48,
    hints=[
        "Start from the accumulator, and combine it with each row in a Python loop.",
        "The loop runs now, while compiling. What it leaves in the IR is a chain of ops.",
        "Look op.attributes['kind'] up in ARITH to find the op that combines two rows.",
    ],
    moral="That is the inner-parallel strategy: every op works on a whole register.",
)
def combine_rows(
    answer: Any, shape: list[int], dims: list[int], kind: str, element: str, must: bool
) -> None:
    _unrolled(answer, multi_reduction(shape, dims, kind, element), must, "vector.reduction")


def _row_reductions(dice: Dice) -> Case:
    kind, element = _any_kind(dice)
    shape, dims, must = _matrix_or_nearly(dice, 1)
    return shape, dims, kind, element, must


@exercise(
    ([2, 4], [1], "add", "f32", True),
    ([3, 2], [1], "maxsi", "i32", True),
    ([2, 2], [0], "add", "f32", False),
    draw=_row_reductions,
    draws=39,
    hints=[
        "Result i comes from row i of the source and element i of the accumulator.",
        "vector.insert changes nothing: it gives a new vector, which the next insert must take.",
    ],
    moral="That is the inner-reduction strategy: one op across the lanes for each result.",
)
def reduce_each_row(
    answer: Any, shape: list[int], dims: list[int], kind: str, element: str, must: bool
) -> None:
    _unrolled(answer, multi_reduction(shape, dims, kind, element), must, "vector.transpose")


def _reductions_of_any_dims(dice: Dice) -> Case:
    kind, element = _any_kind(dice)
    shape = any_shape(dice, 1, 4)
    return shape, any_axes(dice, len(shape)), kind, element


@exercise(
    ([2, 3], [1]),
    ([2, 3, 2], [0, 2]),
    ([2, 2, 2], [2]),
    ([2, 3, 4], [1]),
    ([2, 2, 2], [1, 0]),
    draw=_reductions_of_any_dims,
    draws=65,
    hints=[
        "The permutation lists the reduced dimensions, and then the parallel ones.",
        "Keep the parallel dimensions in their order, or the result is transposed too.",
        "The new op reduces the first len(reduced) dimensions. Decline if the old one did.",
    ],
    moral="Flatten that to rank 2, and combine_rows does the rest.",
)
def reduced_dims_first(
    answer: Any, shape: list[int], dims: list[int], kind: str = "add", element: str = "f32"
) -> None:
    first = list(range(len(dims)))
    program = multi_reduction(shape, dims, kind, element)
    result = rewritten(answer, program, must=sorted(dims) != first)
    for op in ops(result, _NAME) if result else []:
        if sorted(op.reduced_dims) != first:
            raise Wrong(f"The values are right, but it should reduce the dimensions {first}.", op)


@exercise(
    ("add",),
    ("mul",),
    ("and",),
    ("maxsi",),
    ("minui",),
    hints=[
        "For each kind, find the number n for which combining x with n gives x, for every x.",
        "`and` works bit by bit. A signed i8 runs from -128 to 127, an unsigned one up to 255.",
    ],
    moral="The compiler's own table has 13 such kinds, for every width.",
)
def neutral_values(answer: Any, kind: str) -> None:
    """Only the neutral value leaves all four of these numbers as they are."""
    need(answer, dict)
    if not isinstance(answer.get(kind), int | np.integer) or not -128 <= int(answer[kind]) <= 255:
        raise Wrong(f"The value for {kind} must fit in 8 bits, but it is {answer.get(kind)}.")

    def reduce(*lanes: int) -> int:
        type = f"vector<{len(lanes)}xi8>"
        program = function(
            f"%v: {type}", "i8", f"%r = vector.reduction <{kind}>, %v : {type} into i8"
        )
        result = np.asarray(interpret(program, np.array(lanes).astype(np.int8)))
        return int(result.astype(np.uint8) if kind.endswith("ui") else result)

    for number in (3, 255, 128, 127) if kind.endswith("ui") else (3, -1, -128, 127):
        alone, padded = reduce(number), reduce(number, int(answer[kind]))
        if alone != padded:
            raise Wrong(
                f"<{kind}> of the one lane [{number}] is {alone}, but with your padding, "
                f"[{number}, {answer[kind]}], it is {padded}."
            )


def _up_to_eight_numbers(dice: Dice) -> Case:
    values: list[float] = [*dice.several(dice.between(0, 8), 2, 9)]
    if values:  # Each lane in turn may hold the one number that decides.
        values[dice.between(0, len(values) - 1)] = dice.pick(1, -1, 1, math.nan)
    scale = dice.pick(1, 1, 1e37, math.inf)
    return ([scale * x for x in values],)


@exercise(
    ([3, 1, 2],),
    ([8, 7, 6, 5, 4, 3, 2, 1],),
    ([-5, -4],),
    ([],),
    draw=_up_to_eight_numbers,
    draws=100,
    hints=[
        "vector.create_mask switches on as many lanes as its operand says.",
        "Copy the form of the vector.mask that `vectorize` wrote, near the top of the lesson.",
    ],
    moral="The same kernel now serves any length up to 8, as the last tile of a loop must.",
)
def masked_minimum(answer: Any, values: list[float]) -> None:
    x = np.array(values, np.float32)
    program = computes(answer, [x], x.min(initial=np.inf), "the minimum")
    if not ops(program, "vector.mask", "vector.create_mask"):
        raise Wrong("The values are right, but this exercise is to use a mask.", listing(program))


def _masked_reductions(dice: Dice) -> Case:
    shape, dims, kind, element, _ = _column_reductions(dice)
    return shape, kind, element, dims, not dice.one_in(8)


@exercise(
    ([2, 2], "add"),
    ([3, 2], "mul"),
    ([2, 3], "maximumf"),
    draw=_masked_reductions,
    draws=48,
    hints=[
        "Extract row i of the mask along with row i of the source.",
        "Where a lane is off, the total must stay what it was before this row.",
    ],
    moral="Keeping the old total needs no neutral value, so it works for every kind.",
)
def combine_masked_rows(
    answer: Any,
    shape: list[int],
    kind: str,
    element: str = "f32",
    dims: Sequence[int] = (0,),
    masked: bool = True,
) -> None:
    must = masked and len(shape) == 2 and list(dims) == [0]
    _unrolled(answer, multi_reduction(shape, dims, kind, element, masked), must, "vector.reduction")
