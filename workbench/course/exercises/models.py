"""For the lessons on PyTorch, and on a language model."""

from collections import Counter
from typing import Any

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import any_shape
from workbench.course.judging import brief, call, gives, listing, ops, removes, rewritten
from workbench.course.programs import function, shaped


def _two_shapes(dice: Dice) -> Case:
    """The result comes first. Each of its sizes is in one operand or in both."""
    shape = [dice.pick(2, 1, 3, 0, 5) for _ in range(dice.between(0, 4))]
    first = dice.between(0, len(shape))
    owners = [
        "long" if a < first else dice.pick("both", "long", "short") for a in range(len(shape))
    ]
    long, short = (
        [n if owner in ("both", name) else 1 for n, owner in zip(shape, owners, strict=True)]
        for name in ("long", "short")
    )
    sides = [(long, list(range(len(shape)))), (short[first:], list(range(first, len(shape))))]
    clashes = first < len(shape) and dice.one_in(4)
    if clashes:
        axis = dice.between(first - len(shape), -1)
        sides[0][0][axis], sides[1][0][axis] = dice.shuffled((2, 0, 3, 4))[:2]
    (left, left_dims), (right, right_dims) = dice.shuffled(sides)
    return left, right, None if clashes else (shape, left_dims, right_dims)


@exercise(
    ([8, 64], [64], ([8, 64], [0, 1], [1])),
    ([3, 1], [2, 1, 4], ([2, 3, 4], [1, 2], [0, 1, 2])),
    ([2, 3], [2], None),
    draw=_two_shapes,
    draws=150,
    hints=[
        "An operand of rank r becomes the last r axes of the result, whatever its sizes.",
        "On each axis, take the size that is not 1. The larger one is wrong if the other is 0.",
    ],
    moral="With a `?` among the sizes, this choice would have to wait until the program runs.",
)
def broadcast_plan(answer: Any, left: list[int], right: list[int], plan: Any) -> None:
    gives(answer, [left, right], plan)


def _products(dice: Dice) -> Case:
    source = dice.pick("swapped", "swapped", "unmoved", "reversed", "argument")
    sizes = dice.pick([3, 3, 3], dice.several(3, 1, 4))
    return source, dice.pick(1, 0), dice.pick(0, 1), sizes, dice.pick("f32", "i32")


@exercise(
    ("swapped", 1, 0, [2, 3, 4], "f32"),
    ("swapped", 1, 1, [3, 3, 3], "f32"),
    ("argument", 1, 0, [2, 3, 4], "f32"),
    draw=_products,
    hints=[
        "Axis a of a transpose is axis permutation[a] of its operand.",
        "A named tuple has _replace. An argument of the function has no op that made it.",
    ],
    moral="No data moves. Which order is quicker to read is for a later pass to decide.",
)
def absorb_transpose(
    answer: Any, source: str, left: int, right: int, sizes: list[int], element: str
) -> None:
    m, k, n = sizes
    x, w = [m, k] if left else [k, m], [n, k] if right else [k, n]
    stored = w[::-1] if source == "swapped" else w
    lhs, rhs, given, result = (shaped(each, element) for each in (x, w, stored, [m, n]))
    moves = {
        "swapped": "transpose %w, dims = [1, 0]",
        "unmoved": "transpose %w, dims = [0, 1]",
        "reversed": "reverse %w, dims = [0]",
    }
    lines = [f"%t = stablehlo.{moves[source]} : ({given}) -> {rhs}"] if source in moves else []
    lines.append(
        f"%r = stablehlo.dot_general %x, {'%t' if lines else '%w'}, "
        f"contracting_dims = [{left}] x [{right}] : ({lhs}, {rhs}) -> {result}"
    )
    program = function(f"%x: {lhs}, %w: {given}", result, *lines)
    removes(answer, program, "stablehlo.transpose", must=source == "swapped")


def _profiles(dice: Dice) -> Case:
    """Each kind comes first, and then the layers that are of it."""
    kinds = ("h.*.mlp", "h.*.ln_1", "h.*.ln_2", "*", "stages.*.layers.*.conv", "head", "", "*.*")
    layers: dict[str, float] = {}
    totals: Any = Counter()
    for kind in dice.shuffled(kinds)[: dice.between(1, 4)]:
        for number in dice.shuffled((0, 1, 7, 11))[: dice.between(1, 3) if "*" in kind else 1]:
            layers[path := kind.replace("*", str(number))] = dice.between(1, 40) / 8
            totals[kind] += layers[path]
    return dict(dice.shuffled(layers.items())), dict(totals)


@exercise(
    ({"h.0.mlp": 2.0, "h.1.mlp": 3.0, "head": 4.0}, {"h.*.mlp": 5.0, "head": 4.0}),
    draw=_profiles,
    hints=[
        "Split the path at its dots, change some parts, and join them again.",
        "ln_1 and ln_2 are different layers: only a part that is all digits is a number.",
    ],
    moral="Try it on before.layers. Do the six blocks together take longer than the head?",
)
def time_by_kind(answer: Any, layers: dict[str, float], totals: dict[str, float]) -> None:
    actual, text = call(answer, layers)
    if not isinstance(actual, dict) or dict(actual) != totals:
        raise Wrong(f"{text} gives {brief(actual)}, but should give {totals}.")


def _slices(dice: Dice) -> Case:
    name = dice.pick("add", "subtract", "multiply", "reverse", "argument")
    is_shared, shape = dice.one_in(3), [n + 1 for n in any_shape(dice, 1, 3)]
    box = [(dice.between(0, n - 2), n - dice.between(0, 1), dice.between(1, 2)) for n in shape]
    box[0] = 1, shape[0], box[0][2]
    return name, is_shared, shape, box, dice.pick("f32", "i32")


@exercise(
    ("add", False, [4, 3], [(3, 4, 1), (0, 3, 1)], "f32"),
    ("add", True, [4], [(3, 4, 1)], "f32"),
    draw=_slices,
    hints=[
        "source.operands are the tensors to slice, and op.operand.users all that use the whole.",
        "rewriter.value(source.name, x, y) makes the same op on other operands.",
    ],
    moral="The driver offers your pattern its own slices, so they climb a whole chain of ops.",
)
def slice_before_arithmetic(
    answer: Any, name: str, is_shared: bool, shape: list[int], box: Any, element: str
) -> None:
    whole, part = shaped(shape, element), shaped([len(range(*each)) for each in box], element)
    operands = "%x, dims = [0]" if name == "reverse" else "%x, %y"
    lines = [f"%s = stablehlo.{name} {operands} : {whole}"] * (name != "argument")
    source, ranges = "%s" if lines else "%x", ", ".join(":".join(map(str, each)) for each in box)
    lines.append(f"%r = stablehlo.slice {source} [{ranges}] : ({whole}) -> {part}")
    results, returns = (f"{part}, {whole}", f"%r, {source}") if is_shared else (part, "%r")
    program = function(f"%x: {whole}, %y: {whole}", results, *lines, returns=returns)
    must = name not in ("reverse", "argument") and not is_shared
    if (result := rewritten(answer, program, must=must)) is None:
        return
    arithmetic = ops(result, f"stablehlo.{name}")
    if is_shared and len(arithmetic) > 1:
        raise Wrong("The whole result is still needed, so this only adds work.", listing(result))
    if must and any(op.type.shape == tuple(shape) for op in arithmetic):
        raise Wrong(f"The {name} still works on all the elements.", listing(result))
