"""For tiling."""

from typing import Any

import numpy as np

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import any_seed
from workbench.course.judging import (
    brief,
    call,
    computes,
    lowered,
    need,
    ops,
    plain,
    same_items,
    whole_numbers,
)
from workbench.course.programs import function, shaped
from workbench.dialects.tiling import Tileable
from workbench.ir import REGISTRY, Array, Module


@exercise(
    (0,),
    draw=lambda dice: (any_seed(dice),),
    draws=10,
    hints=[
        "Write it as Python first: for i ..., for j ...: out[?] += matrix[?, ?] * vector[?].",
        "The three maps are those three subscripts, in the order of `ins` and then `outs`.",
        "A loop that does not appear in the output's map is a reduction.",
    ],
    moral="With one more loop it is a matrix product. Only the maps and the kinds would change.",
)
def vector_times_matrix(answer: Any, seed: int) -> None:
    matrix, vector = whole_numbers(3, 3, seed=seed), whole_numbers(3, seed=seed + 1)
    program = computes(answer, [matrix, vector], vector @ matrix, "vector @ matrix")
    nests = ops(program, "linalg.generic")
    if [sorted(nest.loop_kinds()) for nest in nests] != [["parallel", "reduction"]]:
        raise Wrong("The values are right, but it should be one nest with one reduction.", *nests)


def _loop_with_its_tiles(dice: Dice) -> Case:
    size = dice.between(1, 9)
    length, boxes = 0, []
    for each in [size] * dice.between(0, 5) + [dice.between(0, size - 1)]:
        boxes += [[length, each]] * (each > 0)
        length += each
    return length, size, boxes


@exercise(
    (6, 2, [[0, 2], [2, 2], [4, 2]]),
    (7, 3, [[0, 3], [3, 3], [6, 1]]),
    (2, 8, [[0, 2]]),
    (0, 4, []),
    draw=_loop_with_its_tiles,
    draws=100,
    hints=[
        "The offsets are a range with a step.",
        "A tile ends after `size` elements or at the end of the loop, whichever comes first.",
    ],
    moral='Look for your `min` in the IR of wb.lower(sort_rows, "tile{sizes=4}").final.',
)
def tiles(answer: Any, length: int, size: int, boxes: list[list[int]]) -> None:
    given, text = call(answer, length, size)
    if not same_items(given, plain(boxes)):
        raise Wrong(f"{text} gives {brief(given)}, but should give {boxes}.")


def _tiled(answer: Any, x: Array, expected: Array, sizes: str) -> Module:
    """The op must give the same values whole and in tiles, as an op and as loops."""
    need(answer, type)
    if not issubclass(answer, Tileable):
        raise Wrong(f"{answer.__name__} should be an op: a subclass of the one in the lesson.")
    REGISTRY[answer.name] = answer  # A class that was defined since may have taken the name.
    source, result = shaped(x.shape, "i32"), shaped(expected.shape, "i32")
    program = function(
        f"%x: {source}",
        result,
        f"%empty = tensor.empty() : {result}",
        f"%r = {answer.name} ins(%x : {source}) outs(%empty : {result}) : {result}",
    )
    computes(program, [x], expected, "what the op should give, even with no tiles")
    tiled = lowered(program, f"tile{{sizes={sizes}}}")
    try:
        for stage in tiled, lowered(tiled, "plain"):
            computes(stage, [x], expected, "what the whole op gives")
    except Wrong as wrong:
        raise Wrong(f"With tiles of {sizes}: {wrong.sentence}", *wrong.evidence) from None
    if not ops(tiled, "scf.for"):
        raise Wrong(f"The values are right, but tile{{sizes={sizes}}} finds no loop to cut.")
    return tiled


def _reads_at_most(tiled: Module, name: str, count: int) -> None:
    for op in ops(tiled, name):
        if op.inputs[0].type.is_static and op.inputs[0].type.shape[0] > count:
            raise Wrong(f"The values are right, but a tile needs only {count} inputs.", op)


def _length_and_size(dice: Dice) -> Case:
    """There are at least two tiles, and the last may be short."""
    size = dice.between(1, 6)
    return size + dice.between(1, 2 * size + 2), size


@exercise(
    (6, 2),
    (6, 1),
    (6, 4),
    draw=_length_and_size,
    draws=18,
    hints=[
        "How many elements does it take to make two differences?",
        "The input's box starts where the output's does. Only its size differs.",
    ],
    moral="Neighbouring tiles overlap by a halo of one element. No matter: they only read it.",
)
def tiled_diff(answer: Any, length: int, size: int) -> None:
    x = np.arange(length + 1, dtype=np.int32) ** 2
    _reads_at_most(_tiled(answer, x, np.diff(x), str(size)), answer.name, size + 1)


@exercise(
    (4, 2),
    (4, 1),
    (5, 3),
    draw=_length_and_size,
    draws=18,
    hints=[
        "Which inputs does the tile of outputs 2 and 3 read? Write down the first and the last.",
        "The first is a multiple of the offset. Each output after the first needs two more inputs.",
    ],
    moral="A convolution with a stride is tiled in just this way.",
)
def tiled_pool(answer: Any, length: int, size: int) -> None:
    x = np.arange(1, 2 * length + 2, dtype=np.int32) ** 2
    expected = np.lib.stride_tricks.sliding_window_view(x, 3)[::2].sum(axis=1, dtype=np.int32)
    _reads_at_most(_tiled(answer, x, expected, str(size)), answer.name, 2 * size + 1)


def _matrix_and_sizes(dice: Dice) -> Case:
    (rows, down), (columns, across) = _length_and_size(dice), _length_and_size(dice)
    return rows, columns, f"{down},{across}"


@exercise(
    (2, 4, "1,2"),
    (3, 3, "2,2"),
    draw=_matrix_and_sizes,
    draws=8,
    hints=[
        "Could the left half of a row be done without seeing the right half?",
        "Could one row be done without seeing the others?",
    ],
    moral="A softmax has the same two kinds of loop, so it too is tiled by rows.",
)
def tiled_centre(answer: Any, rows: int, columns: int, sizes: str) -> None:
    x = whole_numbers(rows, columns, dtype=np.int32)
    for op in ops(_tiled(answer, x, x - x[:, :1], sizes), answer.name):
        kinds = list(op.loop_kinds())
        if len(kinds) != 2 or not {"parallel", "reduction"}.issuperset(kinds):
            raise Wrong(f'Each of the two loops is "parallel" or "reduction", but it says {kinds}.')
