"""For the capstone. It is marked by values and by counts in the IR, and never by a time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.backend import compile
from workbench.check import Counterexample
from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import FLOATS, any_row, other_op
from workbench.course.cost import Cost, cost
from workbench.course.judging import (
    agree,
    call,
    has_none,
    listing,
    lowered,
    need,
    ops,
    rewritten,
    traced,
    whole_numbers,
)
from workbench.course.programs import formula
from workbench.dialects.func import entry_function
from workbench.frontend import examples
from workbench.interpreter import interpret
from workbench.ir import Array, Module, type_list

SCRATCH_BYTES = 16 * 1024  # Half of a small first-level cache.
_CHEAP = {"add", "subtract", "multiply", "maximum", "minimum", "negate", "compare", "select"}
_FREE = {"constant", "broadcast_in_dim"}


def _quotients(dice: Dice) -> Case:
    form = dice.pick("broadcast", "integers", "no broadcast", "broadcast", "dividend", "stretch")
    element = dice.pick("i32", "ui8", "i64") if form == "integers" else dice.pick(*FLOATS)
    shape = dice.pick([2, 3], [3, 3], [4], [2, 2, 2], [2, 3, 4])
    count = dice.between(0, len(shape) - 1) + (form == "stretch")
    dims = dice.shuffled(range(len(shape)))[:count]
    small = [shape[axis] for axis in dims]
    if form == "stretch":
        small[dice.between(0, count - 1)] = 1
    x, y = dice.pick("x", "add(x, x)"), f"broadcast(y, {shape}, {dims})"
    if form == "no broadcast":
        y, small = dice.pick("y", "negate(y)", other_op(dice, "y", element)), shape
    text = f"divide({y}, {x})" if form == "dividend" else f"divide({x}, {y})"
    return text, element, small, form in ("broadcast", "stretch"), shape


@exercise(
    ("divide(x, broadcast(y, [2, 3], [0]))", "f32", [2], True),
    ("divide(x, broadcast(y, [2, 3], [0, 1]))", "f32", [2, 1], True),
    ("divide(x, y)", "f32", [2, 3], False),
    ("divide(x, broadcast(y, [2, 3], [0]))", "i32", [2], False),
    ("divide(x, broadcast(y, [2, 3], [1]))", "f32", [3], True),
    ("divide(x, negate(y))", "f32", [2, 3], False),
    ("divide(x, sine(y))", "f32", [2, 3], False),
    draw=_quotients,
    draws=72,
    hints=[
        "It is like broadcast_last, but only the divisor is a broadcast.",
        "Divide a constant 1, of the small type, by the broadcast's operand. Broadcast that.",
        "For integers 1 / 2 is 0. Decline them.",
    ],
    moral="It rounds twice, and is wrong if 1 / y overflows. A softmax's sum is at least 1.",
)
def divide_once(
    answer: Any,
    text: str,
    element: str,
    divisor: list[int],
    must: bool,
    shape: Sequence[int] = (2, 3),
) -> None:
    """The rewrite is not safe for every divisor, so the inputs are ordinary numbers."""
    program = formula(text, element, shape, y=divisor)
    types = entry_function(program).function_type.inputs
    inputs = [
        np.arange(first, first + math.prod(type.shape)).reshape(type.shape).astype(type.dtype)
        for first, type in zip((7, 2), types, strict=True)
    ]
    result = rewritten(answer, program, must=must, inputs=inputs)
    divisions = ops(result, "stablehlo.divide") if must and result else []
    if result and sum(math.prod(op.type.shape) for op in divisions) > math.prod(divisor):
        raise Wrong("The values are right, but it still divides each element.", listing(result))


def _range_below_zero(dice: Dice) -> Case:
    low = -dice.between(1, 100) * dice.pick(1, 0.01, 100, 1e10, 1e36)
    return low, low * dice.pick(0, 0.5, 0.9)


@exercise(
    (-1, 0),
    (-20, 0),
    (-80, -20),
    (-1e30, -100),
    (-100, -80),
    draw=_range_below_zero,
    draws=20,
    hints=[
        "exp(x) is exp(x / 2**k), squared k times. Near 0, a few terms of the series are enough.",
        "Each squaring doubles the relative error, so keep k at 7 or so, and take 8 terms or so.",
        "Far from 0 the polynomial is wild. Raise x to -87 first, with np.maximum.",
    ],
    moral="approximate-math is more exact with fewer ops, by building 2**n from its bits.",
)
def quick_exp(answer: Any, low: float, high: float) -> None:
    x = np.linspace(low, high, 20_001, dtype=np.float32)  # Rounding errors peak at few places.
    program = traced(answer, x)
    body = program.symbols["main"].body.ops[:-1]
    work = [op for op in body if op.name.removeprefix("stablehlo.") not in _FREE]
    for op in work:
        if op.name.removeprefix("stablehlo.") not in _CHEAP:
            raise Wrong(f"It uses {op.name}, which is not one of the cheap ops.", op)
    if len(work) > 32:
        raise Wrong(f"It takes {len(work)} ops, and the limit is 32.")
    actual, expected = np.asarray(interpret(program, x)), np.exp(x.astype(float))
    if actual.shape != x.shape:
        raise Wrong(f"It gives the shape {list(actual.shape)} for {len(x)} numbers.")
    _hold_to_four_digits("exp", x, expected, actual)


def _hold_to_four_digits(what: str, x: Array, expected: Array, actual: Array) -> None:
    excess = np.nan_to_num(abs(actual - expected) / (1e-4 * expected + 1e-30), nan=np.inf)
    at = np.unravel_index(excess.argmax(), excess.shape)
    if excess[at] > 1:
        shown = f"x:        {x[at]:.6g}\nexpected: {expected[at]:.6g}\nactual:   {actual[at]:.6g}"
        place = f"at {list(map(int, at))}" if x.ndim > 1 else f"for x = {x[at]:.6g}"
        raise Wrong(f"Its {what} is not right to 1 part in 10,000, {place}.", shown)


@exercise(
    ([0, 0],),
    ([1, 3, 2],),
    ([-1000, 1000, 999, 0],),
    draw=lambda dice: (any_row(dice),),
    hints=[
        "The merged maximum is the larger one. Each total was measured from its own maximum.",
        "sum(exp(x - new)) is sum(exp(x - old)) * exp(old - new).",
    ],
    moral="It is associative, so it can be a reduction's combiner. FlashAttention is built on it.",
)
def merge_summaries(answer: Any, row: list[float]) -> None:
    def merged(piece: list[float], cut: int) -> Any:
        """Cut the piece in two, summarize each part in the same way, and merge the summaries."""
        if len(piece) == 1:
            return float(piece[0]), 1.0
        at = min(cut, len(piece) - 1)
        summary, text = call(answer, merged(piece[:at], cut), merged(piece[at:], cut))
        if np.shape(summary) != (2,):
            raise Wrong(f"{text} gives {summary!r}, but should give a maximum and a total.")
        return tuple(np.array(summary, float))

    x = np.array(row, float)
    expected = np.array([x.max(), np.exp(x - x.max()).sum()])
    for way, cut in ("from the left", len(row)), ("from the right", 1), ("in pairs", 2):
        if not agree(summary := merged(row, cut), expected, 1e-9):
            shown = Counterexample((x,), expected, np.array(summary))
            raise Wrong(f"Merging this row {way} gives the wrong summary.", shown)


def _within_budget(final: Module, *, arithmetic: bool) -> None:
    spent: Cost = cost(final)
    faults = [
        (spent.sweeps > 1, f"It sweeps through memory {spent.sweeps} times, and once will do."),
        (spent.allocated > 1.1, "It allocates more than the result."),
        (spent.scalar_ops > 0.5, "Much of the arithmetic is not on vectors."),
        (spent.exponentials > 0, "It calls exp, lane by lane."),
        (not spent.threaded, "It does not use threads."),
        (spent.scratch_bytes > SCRATCH_BYTES, f"A tile's scratch is over {SCRATCH_BYTES} bytes."),
        (arithmetic and spent.divisions > 0.1, "It divides for each element, not for each row."),
    ]
    for is_at_fault, sentence in faults:
        if is_at_fault:
            raise Wrong(sentence, spent)


def _is_softmax(final: Module, rows: int, columns: int) -> None:
    x = whole_numbers(rows, columns) * np.float32(0.7)
    x[1::4] += 500  # exp overflows here, unless the maximum is taken off.
    x[2::4, 1:] -= 500
    x[3::4] -= 500
    expected = examples.numpy_version("softmax")(x.astype(float))
    # Compiling takes a second or two. The interpreter is quicker than that only on a small input.
    actual = np.asarray(interpret(final, x) if x.size <= 1000 else compile(final)(x))
    if actual.shape != x.shape:
        raise Wrong(f"It gives the shape {list(actual.shape)}, not {list(x.shape)}.")
    _hold_to_four_digits("softmax", x, expected, actual)


def _large_shape(dice: Dice) -> Case:
    """It is only counted, and not run."""
    return 32 * dice.between(3, 32), dice.pick(512, 1024), False


@exercise(
    (256, 1024),
    draw=_large_shape,
    draws=3,
    hints=[
        "Passes on loop nests go after hlo-to-linalg and before bufferize. Add one at a time.",
        "First fuse, then tile. Tiles go to threads, and only small nests can be vectorized.",
        "approximate-math rewrites exp on single numbers, so it goes before vectorize.",
        "Which pass has an option for the bytes of a tile? Scratch is a little more than that.",
    ],
    moral="One read of the input, and one write of the result.",
)
def schedule(answer: Any, rows: int, columns: int, run: bool = True) -> None:
    program = traced(examples.numpy_version("softmax"), np.zeros((rows, columns), np.float32))
    final = lowered(program, answer)
    has_none(final, "linalg.generic", "The pipeline must end in loops")
    _within_budget(final, arithmetic=False)
    if run:
        _is_softmax(final, rows, columns)


def _large_or_small_shape(dice: Dice) -> Case:
    """A small one is only run: it is too small for tiles and threads to pay."""
    if dice.one_in(2):
        return _large_shape(dice)
    return dice.between(1, 9), dice.between(1, 40), True, False


@exercise(
    (256, 1024),
    draw=_large_or_small_shape,
    draws=6,
    hints=[
        "Trace a softmax, and lower it with your schedule.",
        "divide_once matches StableHLO, so it must run before hlo-to-linalg.",
    ],
    moral="Now measure it, and see how near to the roof it is.",
)
def best_softmax(
    answer: Any, rows: int, columns: int, run: bool = True, count: bool = True
) -> None:
    final, _ = call(answer, rows, columns)
    need(final, Module)
    types = entry_function(final).function_type.inputs
    if [type.shape for type in types] != [(rows, columns)]:
        raise Wrong(f"For the shape {rows} x {columns}, its program takes {type_list(types)}.")
    if count:
        _within_budget(final, arithmetic=True)
    if run:
        _is_softmax(final, rows, columns)
