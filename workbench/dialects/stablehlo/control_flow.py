"""Loops, branches and calls to the outside."""

from collections.abc import Sequence
from typing import Any

from workbench.dialects.check import assert_near
from workbench.dialects.shared.numerics import in_double
from workbench.dialects.shared.terminator import Terminator, verify_block
from workbench.dialects.shared.verifying import verify_result
from workbench.dialects.stablehlo.ordering import largest, sizes_of_largest, types_of_largest
from workbench.dialects.stablehlo.top_k_call import TopKCall
from workbench.ir import Array, Builder, CheckFailed, Run, counted
from workbench.ir.constraints import FromArrays, FromTypes
from workbench.ir.fields import BOOL, INT, NAME, Attr, Operand, Operands
from workbench.ir.operation import REGISTRY, Operation, Value, types_of
from workbench.ir.types import I1, I32, TensorType, Type, type_list
from workbench.syntax import Parser, Parts, Printer


class Return(Terminator):
    """Ends the region of a StableHLO op, and gives its values."""

    name = "stablehlo.return"


class While(Operation):
    """Runs the body for as long as the condition holds, handing values from one to the other."""

    name = "stablehlo.while"
    inits = Operands()
    num_results = None
    num_regions = 2
    terminators = ("stablehlo.return",)

    def infer_types(self) -> Sequence[Type]:
        return types_of(self.inits)

    def verify(self) -> None:
        types = types_of(self.inits)
        verify_block(self, self.regions[0].block, types, [TensorType((), I1)], "condition")
        verify_block(self, self.regions[1].block, types, types)
        if self.result_types != types:
            raise self.error(
                f"carries ({type_list(types)}), but gives ({type_list(self.result_types)})"
            )

    def evaluate(self, run: Run, *operands: Any) -> Any:
        state = list(operands)
        while run.block(self.regions[0].block, state)[0]:
            state = run.block(self.regions[1].block, state)
        return state

    def hidden_values(self) -> Sequence[Value]:
        return [
            a for region in self.regions[1:] for block in region.blocks for a in block.arguments
        ]

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        arguments, inits = parser.assignments()
        if inits:
            parser.expect(":")
            parser.types_of(inits)
        parts = Parts(inits, None, parser.dictionary() if parser.accept("attributes") else {})
        for word in ("cond", "do"):
            parser.expect(word)
            parts.regions.append(parser.region(arguments))
        return parts

    def print(self, printer: Printer) -> str:
        condition, body = self.regions  # The text names their arguments once, for both.
        names = map(printer.value, condition.block.arguments)
        printer.names.update(zip(body.block.arguments, names, strict=True))
        text = printer.assignments(condition.block.arguments, self.inits)
        text += f" : {type_list(self.result_types)}" if self.inits else ""
        text += printer.attributes(self, keyword=True) + printer.newline()
        return f"{text}cond {printer.region(condition, False)} do {printer.region(body, False)}"


class Branching(Operation):
    num_results = None
    terminators = ("stablehlo.return",)

    def verify(self) -> None:
        if not self.regions:
            raise self.error("needs at least one branch")
        for block in (region.block for region in self.regions):
            given = block.terminator.operands
            if block.arguments or len(given) != len(self.results):
                raise self.error(f"needs each branch to give {counted(len(self.results), 'value')}")
            for result, value in zip(self.results, given, strict=True):
                verify_result(self, result, value.type)


class If(Branching):
    """Runs its first region if the predicate holds, and its second if not."""

    name = "stablehlo.if"
    predicate = Operand(TensorType((), I1))
    num_regions = 2

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return run.block(self.regions[0 if operands[0] else 1].block, [])


class Case(Branching):
    """Runs the region with this index, or the last if there is no such region."""

    name = "stablehlo.case"
    index = Operand(TensorType((), I32))
    num_regions = None

    def evaluate(self, run: Run, *operands: Array) -> Any:
        index = int(operands[0])
        return run.block(self.regions[index if 0 <= index < len(self.regions) else -1].block, [])


_CHLO_FUNCTIONS = {
    "cpu_lgamma_ffi": "chlo.lgamma",
    "cpu_digamma_ffi": "chlo.digamma",
    "mhlo.erf": "chlo.erf",
}


class CustomCall(Operation):
    """A call to code outside the program.

    It can run the targets `check.*`, `shape_assertion`, `Sharding`, `TopK`, `ApproxTopK`,
    `cpu_lgamma_ffi`, `cpu_digamma_ffi`, `mhlo.erf` and `mhlo.topk`.
    """

    name = "stablehlo.custom_call"
    syntax = " $call_target_name($inputs)$attrs : $signature"
    inputs = Operands()
    call_target_name = Attr(NAME)
    has_side_effect = Attr(BOOL, False)
    # For the code that is called. The targets that we run read the last two, or nothing.
    hints = (
        *("api_version", "custom_call_schedule", "output_operand_aliases"),
        *("operand_layouts", "result_layouts", "result_tilings"),
        *("backend_config", "called_computations"),
    )
    num_results = None

    @property
    def has_effects(self) -> bool:
        return not self.results or self.has_side_effect

    @property
    def allowance(self) -> tuple[float, int] | None:
        """For a check: the absolute difference, and the number of ULPs, that it allows."""
        checks = {"check.expect_eq": (0.0, 0), "check.expect_close": (0.0, 3)}
        checks["check.expect_almost_eq"] = 0.001, 0
        return checks.get(self.call_target_name) if len(self.inputs) == 2 else None

    @property
    def is_assertion(self) -> bool:
        """Its first operand must be true. The others fill the holes in its `error_message`."""
        takes_condition = types_of(self.inputs[:1]) == [TensorType((), I1)]
        return self.call_target_name == "shape_assertion" and takes_condition and not self.results

    @property
    def is_annotation(self) -> bool:
        """It says how to spread its operand over devices, and we have one."""
        keeps_type = len(self.inputs) == 1 and types_of(self.inputs) == self.result_types
        return self.call_target_name == "Sharding" and keeps_type

    @property
    def chlo_function(self) -> str | None:
        """The CHLO op that does the same to the first operand. A second one is only its shape."""
        keeps_type = len(self.results) == 1 and types_of(self.inputs[:1]) == self.result_types
        on_floats = (
            keeps_type and isinstance(self.type, TensorType) and self.type.element.kind == "float"
        )
        return _CHLO_FUNCTIONS.get(self.call_target_name) if on_floats else None

    @property
    def top_k(self) -> int | None:
        """Its k, if it is `chlo.top_k` as an older `jax.export` writes that."""
        if self.call_target_name != "mhlo.topk" or len(self.inputs) != 1:
            return None
        x, fields = self.inputs[0].type, self.attributes.get("mhlo.attributes")
        try:
            k = INT.read(fields["k"])  # type: ignore[index]
        except (KeyError, TypeError, ValueError):
            return None
        is_real = isinstance(x, TensorType) and x.element.kind != "complex"
        fits = is_real and x.rank and k >= 0 and self.result_types == types_of_largest(x, k)
        return k if fits and len(fields or ()) == 1 else None

    def verify(self) -> None:
        if (k := self.top_k) is not None:
            sizes_of_largest(FromTypes(self), self.inputs[0], k)

    def fold(self, b: Builder) -> Any:
        return self.inputs[0] if self.is_annotation else None

    def evaluate(self, run: Run, *operands: Array) -> Any:
        if self.is_annotation:
            return operands[0]
        if self.chlo_function:
            kind: Any = REGISTRY[self.chlo_function]
            return kind.function(in_double(operands[0]))
        if (k := self.top_k) is not None:
            sizes_of_largest(FromArrays(self, operands), self.inputs[0], k)
            return largest(operands[0], self.inputs[0].type, k)
        if call := TopKCall.of(self):
            results = call.evaluate(run)
            return [tuple(results)] if len(self.results) < len(results) else results
        if self.is_assertion:
            message = str(self.attributes.get("error_message", "a shape assertion failed"))
            for position, size in enumerate(operands[1:]):
                message = message.replace(f"{{{position}}}", str(size))
            if not operands[0]:
                raise CheckFailed(message, self.location)
            return None
        if self.allowance is None:
            raise self.error(f"calls @{self.call_target_name}, which Workbench cannot run")
        actual, expected = (x.astype(self.inputs[0].type.dtype) for x in operands)
        assert_near(actual, expected, self.call_target_name, self.location, *self.allowance)
        return None
