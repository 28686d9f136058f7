"""For reading IR."""

import re
from collections.abc import Sequence
from typing import Any

from workbench.course.checking import Case, Dice, Wrong, exercise, stopped_by, your_lines
from workbench.course.choices import any_axes, any_seed, any_shape
from workbench.course.judging import (
    computes,
    listing,
    need_function,
    ops,
    plain,
    same_items,
    whole_numbers,
)
from workbench.course.programs import function, function_text, literal, shaped
from workbench.syntax import parse

_VECTOR = "tensor<4xf32>"
_ONE_OPERAND = ("negate", "abs", "sine", "cosine", "tanh", "exponential", "floor", "ceil")


def _spelt_out(lines: str, type: str = _VECTOR) -> list[str]:
    """The lines are separated by `;`. A short one, such as `%a = negate %x`, works on `type`."""
    return [
        re.sub(r"^(%\w+) = ([\w %,#]+)$", rf"\1 = stablehlo.\2 : {type}", line)
        for line in lines.split("; ")
    ]


def _chain(
    dice: Dice, value: str, dead: list[str], name: str, depth: int = 0
) -> tuple[list[str], str]:
    """Lines that lead on from `value`, and the value that they end in.

    An op that the chain goes past stays unused, and is added to `dead`.
    """
    lines: list[str] = []
    for step in range(dice.between(1, 2 if depth else 3)):
        new = result = f"{name}{step}"
        op = dice.pick("one operand", "optimization_barrier", "constant", *["if"] * (depth < 2))
        if op == "one operand":
            op = dice.pick(*_ONE_OPERAND)
            lines.append(f"{new} = {op} {value}")
        elif op == "constant":  # It has no operands. Either it stays unused, or it is added on.
            lines += [f"{new}c = stablehlo.constant dense<1.0> : {_VECTOR}"]
            if dice.one_in(2) and "stablehlo.constant" not in dead:
                dead.append("stablehlo.constant")
                continue
            op = "add"
            lines.append(f"{new} = add {value}, {new}c")
        elif op == "optimization_barrier":  # It has two results, and the chain takes one.
            lines.append(f"{new}:2 = stablehlo.{op} {value}, %y : {_VECTOR}, {_VECTOR}")
            result = f"{new}#{dice.between(0, 1)}"
        else:
            lines.append(f"{new}p = stablehlo.constant dense<true> : tensor<i1>")
            lines.append(f'{new} = "stablehlo.if"({new}p) ({{')
            for suffix, ending in ("a", "}, {"), ("b", f"}}) : (tensor<i1>) -> {_VECTOR}"):
                inner, last = _chain(dice, value, dead, new + suffix, depth + 1)
                lines += [*inner, f"stablehlo.return {last} : {_VECTOR}", ending]
        if dice.one_in(2) and f"stablehlo.{op}" not in dead:
            dead.append(f"stablehlo.{op}")
        else:
            value = result
    return lines, value


def _program_with_dead_ops(dice: Dice) -> Case:
    dead: list[str] = []  # No name is in it twice, so a set of the names is as good as a list.

    def body() -> str:
        lines, last = _chain(dice, "%x", dead, "%v")
        return "; ".join([*lines, f"%r = multiply {last}, %y"])

    main, other = body(), body() if dice.one_in(4) else ""
    return main, dead, other


@exercise(
    ("%a = exponential %x; %r = add %x, %y", ["stablehlo.exponential"]),
    ("%a = negate %x; %r = add %a, %y", []),
    (
        "%a = negate %x; %b = abs %a; %c = sine %y; %r = add %x, %x",
        ["stablehlo.abs", "stablehlo.sine"],
    ),
    draw=_program_with_dead_ops,
    draws=100,
    hints=[
        "Loop over module.walk(), and look at the `users` of each of op.results.",
        "func.return has no results at all, and all([]) is True.",
    ],
    moral="Erasing an op can leave its operands unused in turn, so a real pass must look again.",
)
def unused(answer: Any, lines: str, names: list[str], other_function: str = "") -> None:
    need_function(answer)
    functions = [
        function_text(name, f"%x: {_VECTOR}, %y: {_VECTOR}", _VECTOR, _spelt_out(body))
        for name, body in (("main", lines), ("other", other_function))
        if body
    ]
    program = parse("\n".join(functions), "the exercise")
    shown = listing(program)
    if not same_items(found := plain(answer(program)), names):
        raise Wrong(f"For this program it gives {found}, not {names}.", shown)


def _sum_of_squares_or_nearly(dice: Dice) -> Case:
    """A sum of squares, or one with a single thing changed."""
    change = dice.pick(None, "op", "factor", "operand", "combiner", None)
    base, element = dice.pick("%x", "%y", "%b"), dice.pick("f32", "f64", "i32")
    shape = any_shape(dice, 1)
    lines = ["%b = negate %y", "%c = negate %x"][: dice.between(base == "%b", 2)]
    product, operand, combiner = f"multiply {base}, {base}", "%a", "add"
    if change == "op":
        op = dice.pick("add", "subtract", "maximum", "divide")
        constant = f"stablehlo.constant dense<{literal(2, element)}> : {shaped(shape, element)}"
        product = dice.pick(f"{op} {base}, {base}", f"abs {base}", constant)
    elif change == "factor":
        others = [x for x in ("%x", "%y", *(line[:2] for line in lines)) if x != base]
        product = "multiply {}, {}".format(*dice.shuffled([base, dice.pick(*others)]))
    elif change == "combiner":
        combiner = dice.pick("maximum", "multiply", "minimum")
    lines += [f"%a = {product}", *["%d = add %a, %a"] * dice.one_in(3)]
    if change == "operand":  # The squares are there, but something else is summed.
        operand = dice.pick("%x", "%e")
        lines.append("%e = negate %a")
    axes = sorted(any_axes(dice, len(shape)))
    return "; ".join(lines), operand, combiner, change is None, shape, axes, element


@exercise(
    ("%a = multiply %x, %x", "%a", "add", True),
    ("%a = multiply %x, %y", "%a", "add", False),
    ("%a = add %x, %x", "%a", "add", False),
    ("%a = multiply %x, %x", "%a", "maximum", False),
    ("%a = multiply %x, %x", "%x", "add", False),
    ("%b = negate %y; %a = multiply %b, %b", "%a", "add", True),
    draw=_sum_of_squares_or_nearly,
    draws=150,
    hints=[
        "There are three questions: what made the operand, from what, and what is the combiner?",
        "reduce.operands[0].op is None if the operand is an argument of the function.",
        "The combiner's ops are reduce.regions[0].ops. Compare two values with `is`.",
    ],
    moral="That is matching, which is half of what a compiler pass does.",
)
def is_sum_of_squares(
    answer: Any,
    lines: str,
    operand: str,
    combiner: str,
    truth: bool,
    shape: Sequence[int] = (4,),
    axes: Sequence[int] = (0,),
    element: str = "f32",
) -> None:
    need_function(answer)
    kept = [size for axis, size in enumerate(shape) if axis not in axes]
    source, scalar, result = (shaped(each, element) for each in (shape, [], kept))
    program = function(
        f"%x: {source}, %y: {source}",
        result,
        *_spelt_out(lines, source),
        f"%zero = stablehlo.constant dense<{literal(0, element)}> : {scalar}",
        f"%r = stablehlo.reduce({operand} init: %zero) applies stablehlo.{combiner}",
        f"  across dimensions = {list(axes)} : ({source}, {scalar}) -> {result}",
    )
    try:
        said = answer(ops(program, "stablehlo.reduce")[0])
    except Exception as problem:
        sentence = f"On this program it {stopped_by(problem)}"
        raise Wrong(sentence, listing(program), your_lines(problem)) from None
    if bool(said) != truth:
        raise Wrong(f"For the reduce here it gives {said}, not {truth}.", listing(program))


@exercise(
    (0,),
    draw=lambda dice: (any_seed(dice),),
    draws=10,
    hints=[
        "The verifier stops at the first fault. Mend that one, and check again.",
        "Summing each column of a 2 x 3 matrix removes axis 0, and leaves 3 numbers.",
        "Both operands of `divide` must have the same type, shape and all.",
    ],
    moral="The verifier found the faults of form. Only running it could find the fault of meaning.",
)
def column_means(answer: Any, seed: int) -> None:
    x = whole_numbers(2, 3, seed=seed)
    computes(answer, [x], x.mean(axis=0), "the mean of each column")
