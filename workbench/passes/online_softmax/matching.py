"""Finding a softmax: sum(exp(x - shift)) along an axis, where the shift comes from max(x)."""

from dataclasses import dataclass

from workbench import build
from workbench.dialects import stablehlo
from workbench.dialects.shared.combining import combiner_kind
from workbench.ir import Operation, Value, splat_element
from workbench.passes.online_softmax.places import COLUMN, Place, place_in, source_of
from workbench.passes.shared.whole_tensors import scalar


class NoMatch(Exception):
    """Its text says what is not as it is in a softmax."""


@dataclass
class OfRow:
    """A value that is a function of one reduction's result, such as `maximum(total, 1)`."""

    value: Value
    reduction: stablehlo.Reduce
    place: Place  # In the reduction's result.
    reduced: tuple[Value, Place]  # The elements that are reduced, with COLUMN running along them.

    def given(self, result: Value) -> Value:
        """The same function of another result."""

        def again(x: Value) -> Value:
            if (number := splat_element(x)) is not None:
                return build.broadcast(scalar(number, x.type.element), build.sizes_of(result), [])
            assert x.op is not None
            if x.op is self.reduction:
                return result
            if not x.op.is_elementwise:  # It only moves elements.
                return again(x.op.operands[0])
            type = result.type.with_element(x.type.element)
            return x.op.with_values([again(each) for each in x.op.operands], [type]).result

        return again(self.value)


def of_row(value: Value, place: Place, kind: str) -> OfRow:
    found: set[tuple[Operation, Place]] = set()

    def follow(x: Value, at: Place, depth: int) -> None:
        x, at = source_of(x, at)
        if isinstance(x.op, stablehlo.Reduce):
            found.add((x.op, at))
        elif splat_element(x) is None:
            if not (x.op and x.op.is_elementwise and depth < 8):
                raise NoMatch(f"{value} is made of more than one reduction and constants")
            for operand in x.op.operands:
                follow(operand, at if operand.type.rank else (), depth + 1)

    follow(value, place, 0)
    (op, at), *others = found or [(None, ())]
    if others or not isinstance(op, stablehlo.Reduce) or not is_reduction(op, kind):
        raise NoMatch(f"{value} does not come from one {_WORDS[kind]} along one axis")
    (axis,), (x,) = op.dimensions, op.inputs
    return OfRow(value, op, at, source_of(x, place_in(x, (*at[:axis], COLUMN, *at[axis:]))))


_WORDS = {"add": "sum", "maximumf": "maximum"}


def is_reduction(op: stablehlo.Reduce, name: str) -> bool:
    """Whether it is a plain sum or maximum of floats, along one axis."""
    kind, element = combiner_kind(op.body), op.type.element
    if not kind or kind.name != name or len(op.dimensions) != 1 or element.kind != "float":
        return False
    start = splat_element(op.inits[0])
    return op.inputs[0].type.element == element and start == kind.neutral(element)


@dataclass
class Exponentials:
    """exp(scores - shift)."""

    scores: tuple[Value, Place]
    shift: OfRow

    def correction(self, maximum: Value) -> Value:
        """What turns exp(x - maximum) into exp(x - shift).

        It is 1 for an ordinary row. For a row that has only -inf, it brings in the NaN or the 0
        that the program's own shift leads to.
        """
        return build.exp(maximum - self.shift.given(maximum))


def exponentials(value: Value, place: Place) -> Exponentials:
    exp, place = source_of(value, place)
    if not (exp.op and exp.op.name == "stablehlo.exponential"):
        raise NoMatch(f"{exp} is not an exponential")
    difference, place = source_of(exp.op.operands[0], place)
    if not (difference.op and difference.op.name == "stablehlo.subtract"):
        raise NoMatch(f"nothing is subtracted before {exp}")
    x, shift = difference.op.operands
    found = Exponentials(source_of(x, place), of_row(shift, place, "maximumf"))
    if found.scores != found.shift.reduced or COLUMN not in place:
        raise NoMatch(f"{shift} is not the maximum of the same elements of {x}")
    if x.type.element.bits < 32:
        raise NoMatch(f"a running sum in {x.type.element} would round too often")
    return found
