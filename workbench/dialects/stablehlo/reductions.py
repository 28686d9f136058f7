"""`reduce` and `reduce_window`. Their verifier and meaning are in `../shared/reduction.py`."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from workbench.dialects.shared.combining import combiner_kind, kind_of
from workbench.dialects.shared.elementwise import Elementwise
from workbench.dialects.shared.reduction import Axes, Reduction, cumulative_axis
from workbench.dialects.shared.verifying import verify_axes
from workbench.dialects.shared.windows import Windowed
from workbench.dialects.stablehlo.bits import ReducePrecision
from workbench.dialects.stablehlo.control_flow import Return
from workbench.dialects.stablehlo.elementwise import Convert, HloElementwise
from workbench.ir import I1, Array, Block, Location, Operation, Region, Run, TensorType, Type, Value
from workbench.ir.fields import INTS, Attr
from workbench.syntax import Parser, Parts, Printer

STEPWISE = "workbench.stepwise"
_SHORT_TOTAL = 16  # Terms. So few cannot stall, and StableHLO's tests expect each step to round.


class Reduce(Reduction):
    """Combines all the elements along some axes, starting from an initial value."""

    name = "stablehlo.reduce"
    dimensions = Attr(INTS)
    terminators = ("stablehlo.return",)

    @property
    def axes(self) -> Axes:
        return dict.fromkeys(self.dimensions)

    def verify_axes(self) -> None:
        verify_axes(self, self.dimensions, self.inputs[0], "reduces")

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        def input_and_init() -> tuple[Value, Value]:
            parser.expect("(")
            x = parser.operand()
            parser.expect("init", ":")
            init = parser.operand()
            parser.expect(")")
            return x, init

        inputs, inits = zip(*parser.separated(input_and_init), strict=True)
        applied, start = None, parser.position
        if parser.accept("applies"):
            applied = parser.op_kind()
            if (
                len(inputs) > 1
                or not applied.name.startswith("stablehlo.")
                or not kind_of(applied.name, I1)
            ):
                cause = f"`applies` needs one input and a commutative op, unlike {applied.name}"
                raise parser.error(f"{cause}; write a `reducer` instead", start)
        parts = parser.by_template(cls, " across dimensions = $dimensions$attrs :")
        parts.operands = [*inputs, *inits]
        parts.result_types = parser.signature(parts.operands)
        if applied is not None:
            element = TensorType((), inputs[0].type.element)
            parts.regions = [_applying(applied, element, parser.op_location)]
        else:  # The arguments are written in pairs: (a0, b0) (a1, b1).
            parser.expect("reducer")
            pairs = [parser.delimited("()", parser.argument) for _ in inputs]
            parts.regions = [
                parser.region([a for p in pairs for a in p[:1]] + [b for p in pairs for b in p[1:]])
            ]
        return parts

    def print(self, printer: Printer) -> str:
        pairs = zip(map(printer.value, self.inputs), map(printer.value, self.inits), strict=True)
        head = ", ".join(f"({x} init: {init})" for x, init in pairs)
        tail = printer.by_template(self, " across dimensions = $dimensions$attrs : $signature")
        if self._applies_one_op():
            return f"{head} applies {self.body.ops[0].name}{tail}"
        count, arguments = len(self.inputs), self.body.arguments
        reducer = " ".join(f"({printer.arguments(arguments[i::count])})" for i in range(count))
        body = printer.region(self.regions[0], label=False)
        return f"{head}{tail}{printer.newline()} reducer{reducer} {body}"

    def hidden_values(self) -> Sequence[Value]:
        return (*self.body.arguments, *self.body.ops[0].results) if self._applies_one_op() else ()

    def _applies_one_op(self) -> bool:
        if not (self.inputs and self.regions and self.regions[0].ops and self.body.ops[0].results):
            return False  # Error messages name values too, in ops that are not valid.
        first, *rest = self.body.ops
        scalar = TensorType((), self.inputs[0].type.element)
        is_plain = first.operands == self.body.arguments and not first.attributes
        return (
            len(rest) == 1 and is_plain and first.type == scalar and bool(combiner_kind(self.body))
        )


def _applying(kind: type[Operation], element: Type, location: Location) -> Region:
    block = Block([element, element])
    combine = kind(block.arguments, [element], location=location)
    block.insert(combine)
    block.insert(Return(combine.results, location=location))
    return Region(block)


class ReduceWindow(Windowed, Reduction):
    """Reduces each position of a sliding window. Padding and holes hold the initial value.

    A long running total of floats narrower than f32 is kept in f32, and each result rounds once.
    With `workbench.stepwise` it is rounded after every step, as NumPy's is.
    """

    name = "stablehlo.reduce_window"
    terminators = ("stablehlo.return",)

    @property
    def axes(self) -> Axes:
        return dict(enumerate(self.windows))

    def verify_axes(self) -> None:
        self.verify_windows(self.inputs[0].type.rank)

    @property
    def totals_in_f32(self) -> bool:
        """A combiner that rounds in a way of its own, as by a `convert`, is left to do that."""
        types = self.accumulator_types
        is_narrow = any(t.element.is_narrow_float for t in types) and not any(t.rank for t in types)
        return (
            is_narrow
            and any(isinstance(op, Elementwise) and op.inexact for op in self.body.ops)
            and STEPWISE not in self.attributes
            and cumulative_axis(self) is not None
            and max(window.size for window in self.windows) > _SHORT_TOTAL
            and all(map(_works_in_any_precision, self.body.ops[:-1]))
        )

    def evaluate(self, run: Run, *operands: Array) -> Any:
        with run.narrow_floats_in_f32() if self.totals_in_f32 else nullcontext():
            return super().evaluate(run, *operands)


def _works_in_any_precision(op: Operation) -> bool:
    is_arithmetic = isinstance(op, HloElementwise) and not isinstance(op, Convert | ReducePrecision)
    return is_arithmetic or op.is_constant
