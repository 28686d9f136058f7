"""For the lessons on other people's MLIR, and on schedules."""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.check.running import BoundedInterpreter, TooSlow, run_for_outputs
from workbench.course.checking import Case, Dice, Wrong, exercise, stopped_by, your_lines
from workbench.course.choices import any_seed
from workbench.course.judging import (
    as_program,
    computes,
    gives,
    has_none,
    listing,
    need_function,
    ops,
    whole_numbers,
)
from workbench.dialects.func import entry_function
from workbench.dialects.loop_nests import LoopNest
from workbench.ir import Error, Module
from workbench.ir.types import I32, MemRefType, VectorType
from workbench.passes.vectorize.tiles import longest
from workbench.schedule import Schedule
from workbench.syntax import parse


def _view(dice: Dice) -> Case:
    shape = dice.several(dice.between(1, 4), 2, 7)
    return shape, [dice.between(0, n - 1) for n in shape], dice.several(len(shape), 1, 3)


@exercise(
    ([3, 4], [1, 1], [1, 2]),
    ([2, 3, 4], [1, 0, 2], [1, 2, 1]),
    draw=_view,
    draws=30,
    hints=[
        "First find how far apart the buffer's own elements are on each axis: 1 on the last.",
        "The offset is the address of the element at `starts`. A step multiplies a stride.",
    ],
    moral="The sizes of the view play no part. That is why one kernel can serve every tile.",
)
def view_layout(answer: Any, shape: list[int], starts: list[int], steps: list[int]) -> None:
    view = MemRefType(shape, I32).sliced(starts, [1] * len(shape), steps)
    gives(answer, [shape, starts, steps], (view.offset, view.strides))


@exercise(
    (1,),
    (2,),
    (13,),
    (0,),
    (-5,),
    draw=lambda dice: (2 ** dice.between(1, 30) + dice.pick(0, -1, 1, 5),),
    draws=30,
    hints=[
        "^test must choose between two new blocks: one returns, and one goes round again.",
        "The second computes the half and the next count, and hands both to ^test.",
    ],
    moral="Lower it with lift-cf-to-scf. It is a `while`, and no `for`: its steps are not equal.",
)
def halvings(answer: Any, n: int) -> None:
    program, inputs = as_program(answer), [np.array(n, np.int32)]
    for op in program.walk():
        if op.name.startswith(("scf.", "affine.", "math.")):
            raise Wrong(f"It uses {op.name}, but should make do with blocks and `arith`.")
    try:
        run_for_outputs(BoundedInterpreter(1, 2000), entry_function(program), inputs)
    except TooSlow:
        raise Wrong(f"For {n}, it has not ended after 2,000 ops.") from None
    except (Error, ValueError):
        pass  # The next line says what is wrong.
    computes(program, inputs, max(n, 1).bit_length() - 1, "the number of halvings")


def _layer(m: int, k: int, n: int, has_bias: bool) -> Module:
    a, b, c, row = (f"tensor<{shape}xf32>" for shape in (f"{m}x{k}", f"{k}x{n}", f"{m}x{n}", n))
    maps = ", ".join(f"affine_map<(i, j) -> ({at})>" for at in ("i, j", "j", "i, j"))
    bias = f"""%y = linalg.generic {{indexing_maps = [{maps}],
        iterator_types = ["parallel", "parallel"]}} ins(%x, %bias : {c}, {row}) outs(%c : {c}) {{
      ^bb0(%p: f32, %q: f32, %out: f32):
        %sum = arith.addf %p, %q : f32
        linalg.yield %sum : f32
      }} -> {c}"""
    return parse(f"""func.func @main(%a: {a}, %b: {b}{f", %bias: {row}" * has_bias}) -> {c} {{
      %zero = arith.constant 0.0 : f32
      %c = tensor.empty() : {c}
      %zeros = linalg.fill ins(%zero : f32) outs(%c : {c}) -> {c}
      %x = linalg.matmul ins(%a, %b : {a}, {b}) outs(%zeros : {c}) -> {c}
      {bias * has_bias}
      return {"%y" if has_bias else "%x"} : {c}
    }}""")


def _scheduled(answer: Any, m: int, k: int, n: int, seed: int, has_bias: bool) -> Module:
    """The program after the answer's steps, once its values have been found right."""
    need_function(answer)
    s = Schedule(_layer(m, k, n, has_bias))
    try:
        answer(s)
    except Exception as problem:
        raise Wrong(
            f"For {m} x {k} by {k} x {n}, it {stopped_by(problem)}", your_lines(problem)
        ) from None
    a, b, bias = (whole_numbers(*shape, seed=seed + len(shape)) for shape in ([m, k], [k, n], [n]))
    return computes(s.module, [a, b, bias][: 2 + has_bias], a @ b + bias * has_bias, "the product")


def _sizes(rows: int, columns: int) -> Callable[[Dice], Case]:
    """More than one tile each way, and as often as not a short last one."""

    def draw(dice: Dice) -> Case:
        m, n = (2 * size + dice.pick(0, 1, -1, size + 2) for size in (rows, columns))
        return m, dice.between(2, 5), n, any_seed(dice)

    return draw


@exercise(
    (16, 3, 32, 0),
    draw=_sizes(8, 16),
    draws=8,
    hints=[
        "A loop can only take in an op whose result it uses. So begin with the linalg.generic.",
        "fuse_into_containing_op takes the op and the loop. Which of the two others must go first?",
    ],
    moral="The whole product never exists. Each tile gets its bias while it is in the cache.",
)
def fuse_layer(answer: Any, m: int, k: int, n: int, seed: int) -> None:
    program = _scheduled(answer, m, k, n, seed, has_bias=True)
    nests = [op for op in program.walk() if isinstance(op, LoopNest)]
    for op in nests:
        rows, columns = (longest(op, loop or 0) for loop in op.maps[-1].picked[-2:])
        if rows > 8 or columns > 16:
            raise Wrong(f"A {op.name} works on up to {rows} x {columns} results.", listing(program))
    loops = {list(op.ancestors())[-3] for op in nests}
    if len(loops) > 1:
        raise Wrong(f"The ops are in {len(loops)} loop nests, and not in one.", listing(program))


@exercise(
    (8, 3, 16, 0),
    draw=_sizes(4, 8),
    draws=8,
    hints=[
        "Tile twice: first the rows and columns, and then the sum by 1.",
        "vectorize masks a short tile by itself. What then keeps the vector out of memory?",
    ],
    moral="The masks cost a little in every tile. `peel` would leave them to the last one.",
)
def register_block(answer: Any, m: int, k: int, n: int, seed: int) -> None:
    program = _scheduled(answer, m, k, n, seed, has_bias=False)
    has_none(program, "linalg.matmul", "The product must be on vectors")
    multiplications = ops(program, "arith.mulf", "math.fma")
    for op in multiplications:
        if not isinstance(op.type, VectorType) or op.type.size > 32:
            raise Wrong(f"A trip multiplies a {op.type}, and not 4 x 8 numbers.", listing(program))
        if op.type not in op.parent_op.result_types:
            raise Wrong(
                "The innermost loop does not carry its results as a vector.", listing(program)
            )
    if not any(op.type.shape == (4, 8) for op in multiplications):
        raise Wrong("No loop has a block of 4 x 8 results.", listing(program))
