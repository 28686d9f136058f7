"""For broadcasts and decompositions."""

from collections.abc import Sequence
from typing import Any

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import FLOATS, NUMBERS, SIGNED, any_reordering, any_shape, other_op
from workbench.course.judging import listing, removes, returned, rewritten
from workbench.course.programs import formula
from workbench.ir import Module


def _ends_with(result: Module | None, name: str) -> None:
    if result and getattr(returned(result), "name", None) != name:
        raise Wrong(f"The values are right, but the {name} should come last.", listing(result))


def _op_of_a_transpose(dice: Dice) -> Case:
    form = dice.pick("one op", "two ops", "one op", "no transpose", "apart", "shared")
    op, element = dice.pick("negate", "exponential"), dice.pick(*FLOATS)
    if op == "negate" and form != "two ops" and dice.one_in(2):
        element = dice.pick(*SIGNED)
    shape = any_shape(dice, 2, 4)
    moved = f"transpose({dice.pick('x', 'abs(x)')}, {any_reordering(dice, len(shape))})"
    text = {
        "one op": f"{op}({moved})",
        "two ops": f"{op}({dice.pick('negate', 'exponential')}({moved}))",
        "no transpose": f"{op}({dice.pick('x', other_op(dice, 'x', element))})",
        "apart": f"{op}({other_op(dice, moved, element)})",
        "shared": f"{op}({moved}), {moved}",
    }[form]
    return text, shape, form in ("one op", "two ops"), element


@exercise(
    ("negate(transpose(x, [1, 0]))", [2, 3]),
    ("exponential(transpose(x, [1, 0]))", [2, 2]),
    ("exponential(negate(transpose(x, [2, 0, 1])))", [2, 3, 4]),
    draw=_op_of_a_transpose,
    hints=[
        "Make two ops: one like `op` on the source, and one like `transpose` on that.",
        "The first has the name op.name and the type of the source. The second has op.type.",
        "transpose.attributes can be handed to rewriter.create as they are.",
    ],
    moral="Once two transposes are neighbours, `canonicalize` merges or cancels them.",
)
def compute_before_transpose(
    answer: Any, text: str, shape: list[int], must: bool = True, element: str = "f32"
) -> None:
    result = rewritten(answer, formula(text, element, shape), must=must)
    _ends_with(result if must else None, "stablehlo.transpose")


def _op_of_two_broadcasts(dice: Dice) -> Case:
    near_misses = "axes", "order", "stretch", "both stretch", "one side", "neither", "shared"
    form = dice.pick("alike", "twice", "alike", *near_misses)
    op, element = dice.pick("add", "subtract"), dice.pick(*NUMBERS)
    shape = dice.several(dice.between(2, 4), 2, 3)
    if form in ("axes", "order", "both stretch"):  # Then both sides have equally many elements.
        shape = [shape[0]] * len(shape)
    fewest = {"axes": 1, "stretch": 1, "order": 2, "both stretch": 2}.get(form, 0)
    count = dice.between(fewest, max(fewest, len(shape) - 1))
    dims = dice.shuffled(range(len(shape)))[:count]
    x = [1 if form == "alike" and dice.one_in(4) else shape[axis] for axis in dims]
    y, y_dims = list(x), list(dims)
    if form == "axes":
        y_dims[-1] = next(axis for axis in range(len(shape)) if axis not in dims)
    elif form == "order":
        y_dims.reverse()
    elif form == "stretch":
        y[dice.between(0, count - 1)] = 1
    elif form == "both stretch":
        x[0] = y[-1] = 1
    sides = [f"broadcast(x, {shape}, {dims})", f"broadcast(y, {shape}, {y_dims})"]
    if form == "twice":
        sides[1] = sides[0]
    elif form == "one side":
        sides[1], y = dice.pick("y", other_op(dice, "y", element)), shape
    elif form == "neither":
        wrap = dice.pick("{}", other_op(dice, "{0}", element))
        sides, x, y = [wrap.format(name) for name in "xy"], shape, shape
    text = "{}({}, {})".format(op, *dice.shuffled(sides)) + f", {sides[0]}" * (form == "shared")
    return text, x, y, form in ("alike", "twice"), element


@exercise(
    ("add(broadcast(x, [2, 3], [1]), broadcast(y, [2, 3], [1]))", [3], [3], True),
    ("subtract(broadcast(x, [3, 2], [0]), broadcast(y, [3, 2], [0]))", [3], [3], True),
    ("add(broadcast(x, [2, 3], [1]), y)", [3], [2, 3], False),
    ("add(broadcast(x, [2, 2], [0]), broadcast(y, [2, 2], [1]))", [2], [2], False),
    ("add(broadcast(x, [2, 3], [0, 1]), broadcast(y, [2, 3], [0, 1]))", [2, 1], [1, 3], False),
    draw=_op_of_two_broadcasts,
    draws=90,
    hints=[
        "There are three guards. The first is that both operands are made by broadcast_in_dim.",
        "A row plus a column has more different sums than either has elements. Compare the dims.",
        "An axis of size 1 is stretched too, so equal dims are not enough. Compare the types.",
    ],
    moral="You have written the central pattern of hlo-preprocess.",
)
def broadcast_last(
    answer: Any, text: str, x: list[int], y: list[int], must: bool, element: str = "f32"
) -> None:
    result = rewritten(answer, formula(text, element, x=x, y=y), must=must)
    _ends_with(result if must else None, "stablehlo.broadcast_in_dim")


def _clamps(dice: Dice) -> Case:
    scalar_bounds = dice.pick((), ("low",), ("high",), ("low", "high"))
    element, shape = dice.pick(*NUMBERS), any_shape(dice)
    low, high = ([] if name in scalar_bounds else shape for name in ("low", "high"))
    return "clamp(low, x, high)", element, low, high, shape


@exercise(
    ("clamp(-1.0, x, 1.0)", "f32", [4]),
    ("clamp(low, x, high)", "i32", [4]),
    ("clamp(low, x, high)", "f32", []),
    draw=_clamps,
    draws=44,
    hints=[
        "A maximum raises what is too low, and a minimum lowers what is too high.",
        "If low > high, the order of the two matters. StableHLO then gives high.",
        "A bound of rank 0 must be broadcast to op.type first, with broadcast_dimensions=[].",
    ],
    moral="No later pass needs to know what a clamp is.",
)
def expand_clamp(
    answer: Any,
    text: str,
    element: str,
    low: list[int],
    high: list[int] | None = None,
    shape: Sequence[int] = (4,),
) -> None:
    """`low` and `high` are the shapes of the bounds. With no `high`, both have the same."""
    program = formula(text, element, shape, low=low, high=low if high is None else high)
    removes(answer, program, "stablehlo.clamp", True)
