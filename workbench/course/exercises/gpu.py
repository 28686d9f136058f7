"""For the three lessons on GPUs."""

import math
from typing import Any

import numpy as np

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import any_seed
from workbench.course.judging import gives, listing, must_rewrite, ops, whole_numbers
from workbench.course.programs import shaped
from workbench.dialects.gpu import Barrier
from workbench.interpreter.gpu.counts import Totals
from workbench.ir import Module, counted
from workbench.measure.counting import gpu_counts
from workbench.syntax import parse


def _positions(dice: Dice) -> Case:
    shape = dice.several(dice.between(1, 4), 1, 9)
    return shape, dice.pick(4, 32, 1, 256, 8), [dice.between(0, n - 1) for n in shape]


@exercise(
    ([30, 100], 256, [2, 57]),
    ([4, 8], 32, [3, 7]),
    draw=_positions,
    hints=[
        "First find the element's number in row-major order, and how many there are in all.",
        "A last workgroup that is only partly used still counts. A full one needs none after it.",
    ],
    moral="A kernel goes the other way: from its two numbers to a position, by division.",
)
def who_makes(answer: Any, shape: list[int], size: int, position: list[int]) -> None:
    threads = list(np.ndindex(math.prod(shape), size))[: math.prod(shape)]
    own = dict(zip(np.ndindex(*shape), threads, strict=True))[tuple(position)]
    gives(answer, [shape, size, position], [threads[-1][0] + 1, *own])


def _on_buffers(types: list[str], *lines: str) -> Module:
    body = "".join(f"  {line}\n" for line in lines)
    return parse(
        f"func.func @main(%x: {types[0]}, %y: {types[1]}) {{\n{body}  return\n}}", "the exercise"
    )


def _as_launch(answer: Any, program: Module, inputs: list[Any]) -> tuple[Module, Totals]:
    """The values must be right, with no race; and one launch must do all the work."""
    result = must_rewrite(answer, program, inputs)
    outside = (op for op in result.symbols["main"].body.ops[:-1] if not op.is_constant)
    if [op.name for op in outside] != ["gpu.launch"] or ops(result, "gpu.all_reduce"):
        raise Wrong("The values are right, but one plain launch should make them.", listing(result))
    return result, gpu_counts(result, *inputs)


@exercise(
    (32, 0),
    (40, 0),
    draw=lambda dice: (32 * dice.between(1, 4) + dice.pick(0, 1, -1, -31, 7), any_seed(dice)),
    draws=12,
    hints=[
        "The number of workgroups is the length over 32, rounded up.",
        "A thread's element is 32 * block + thread, and in the last workgroup there may be none.",
    ],
    moral="Nearly every kernel begins with those two lines.",
)
def copy_on_a_grid(answer: Any, length: int, seed: int) -> None:
    type, x = shaped([length], kind="memref"), whole_numbers(length, seed=seed)
    program = _on_buffers([type, type], f"memref.copy %x, %y : {type} to {type}")
    result, counts = _as_launch(
        answer, program, [x + np.arange(length, dtype="f4") * 20, x * 0 - 99]
    )
    (launch,) = ops(result, "gpu.launch")
    if launch.threads != 32 or counts.workgroups != -(-length // 32):
        have = f"{counted(counts.workgroups, 'workgroup')} of {launch.threads}"
        raise Wrong(f"For {length} elements, it starts {have}.", listing(result))
    if ops(result, "scf.for") or len(ops(result, "memref.store")) > 1:
        raise Wrong("A thread may copy more than one element.", listing(result))


def _in_banks(dice: Dice) -> Case:
    """The longest queue comes first. The other banks get shorter ones, and some lanes repeat."""
    turns, banks = dice.pick(1, 2, 3, 8), dice.shuffled(range(32))[: dice.between(1, 3)]
    lengths = [turns, *(dice.between(1, turns) for _ in banks[1:])]
    rows = dice.shuffled(range(9))
    elements = [bank + 32 * row for bank, n in zip(banks, lengths, strict=True) for row in rows[:n]]
    return dice.shuffled(elements + elements[: dice.between(0, 4)]), turns - 1


@exercise(
    (list(range(32)), 0),
    (list(range(0, 64, 2)), 1),
    ([7] * 32, 0),
    (list(range(0, 1024, 32)), 31),
    draw=_in_banks,
    hints=[
        "Drop the repeats first. Then sort what is left into its banks.",
        "All the banks work at once, so only the longest queue matters.",
    ],
    moral="Any odd stride has none. That is why a tile often gets one spare column.",
)
def bank_conflicts(answer: Any, elements: list[int], conflicts: int) -> None:
    gives(answer, [elements], conflicts)


@exercise(
    (4, "add", "f32", 0),
    (16, "add", "f32", 0),
    draw=lambda dice: (
        dice.pick(64, 256, 16),
        *dice.pick(("add", "f32"), ("xor", "i32"), ("maximumf", "f32")),
        any_seed(dice),
    ),
    draws=6,
    hints=[
        "Use a Python loop: each time round, a quarter as many threads are at work.",
        "With n left at work, thread t takes t, t + n, t + 2n and t + 3n. Why not 4t to 4t + 3?",
    ],
    moral="Half the barriers. Go on to 32 at a time, and you are near what shuffles do.",
)
def four_at_a_time(answer: Any, threads: int, kind: str, element: str, seed: int) -> None:
    type = shaped([threads], element, "memref")
    program = _on_buffers(
        [type, type],
        "%one = arith.constant 1 : index",
        f"%n = arith.constant {threads} : index",
        "gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)",
        "    threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {",
        f"  %own = memref.load %x[%t] : {type}",
        f"  %total = gpu.all_reduce {kind} %own uniform {{}} : ({element}) -> {element}",
        f"  memref.store %total, %y[%t] : {type}",
        "  gpu.terminator",
        "}",
    )
    x = whole_numbers(threads, seed=seed) + 20 * np.arange(1, threads + 1) ** 2 % 4001
    x = x.astype(np.float32 if element == "f32" else np.int32)
    result, counts = _as_launch(answer, program, [x, x * 0])
    if counts.barriers > (most := round(math.log(threads, 4)) + 1):
        raise Wrong(f"With {threads} threads it has {counts.barriers} barriers, and not {most}.")
    if counts.bank_conflicts:
        raise Wrong(
            f"With {threads} threads it has {counted(counts.bank_conflicts, 'bank conflict')}."
        )
    phases = "".join(
        "|" if isinstance(op, Barrier) else "r" * (op.name == "memref.load") for op in result.walk()
    )
    if "rrrrr" in phases or counts.shuffles or counts.steps > 40 * (most + threads // 32):
        raise Wrong(
            "Some thread takes more than four numbers between two barriers.", listing(result)
        )


def _in_lines(dice: Dice) -> Case:
    width, lines = dice.pick(4, 8, 2, 1), dice.shuffled(range(12))[: dice.between(1, 6)]
    each = 128 // width
    places = [
        line * each + dice.pick(0, each - 1, 3) for line in lines for _ in range(dice.between(1, 3))
    ]
    return dice.shuffled(places), width, len(lines)


@exercise(
    (list(range(32)), 4, 1),
    (list(range(1, 33)), 4, 2),
    (list(range(0, 8192, 256)), 4, 32),
    draw=_in_lines,
    hints=[
        "Find the line that each element is in. The order of the lanes does not matter.",
        "A line that several lanes want is fetched once, and one that nobody wants not at all.",
    ],
    moral="So a row of 1,003 costs more than one of 1,024: most of its loads straddle two lines.",
)
def transactions(answer: Any, elements: list[int], width: int, count: int) -> None:
    gives(answer, [elements, width], count)


@exercise(
    (32, 32),
    (32, 64),
    (32, 992),
    (992, 32),
    draw=lambda dice: (32 * dice.between(1, 3), 32 * dice.between(1, 3)),
    draws=4,
    hints=[
        "Store the element in a tile, wait, and let each thread write another thread's element.",
        "tx must be the last index of the target too. Then the tile is read down a column.",
        "In a tile of 32 x 32, a whole column lies in one bank.",
    ],
    moral="A transpose can now be as quick as a copy.",
)
def transpose_by_tiles(answer: Any, height: int, width: int) -> None:
    types = [shaped(each, kind="memref") for each in ([height, width], [width, height])]
    program = _on_buffers(
        types,
        "linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>,",
        '    affine_map<(i, j) -> (j, i)>], iterator_types = ["parallel", "parallel"]}',
        f"    ins(%x : {types[0]}) outs(%y : {types[1]}) {{",
        "^bb0(%in: f32, %out: f32):",
        "  linalg.yield %in : f32",
        "}",
    )
    x = np.arange(1, height * width + 1, dtype=np.float32).reshape(height, width)
    _, counts = _as_launch(answer, program, [x, x.T * 0])
    if counts.transactions > (lines := 2 * x.nbytes // 128):
        raise Wrong(f"It is right, but takes {counts.transactions} transactions for {lines} lines.")
    if counts.bank_conflicts:
        raise Wrong(f"It is coalesced, but has {counted(counts.bank_conflicts, 'bank conflict')}.")
