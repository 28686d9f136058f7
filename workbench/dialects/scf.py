"""`scf`: structured control flow. A loop hands values from one iteration to the next."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.indexing import branch, loop, loop_nest, updating_nest  # noqa: F401
from workbench.dialects.shared.numerics import as_unsigned
from workbench.dialects.shared.terminator import Terminator, verify_block
from workbench.ir import Operation, Region, Run, Value, types_of
from workbench.ir.fields import FLAG, Attr, Operand, Operands
from workbench.ir.types import I1, INDEX, ScalarType, TensorType, type_list
from workbench.syntax import Parser, Parts, Printer


class Yield(Terminator):
    """Ends an iteration or a branch, and gives its values."""

    name = "scf.yield"


class For(Operation):
    """Counts from `lower` up to, but not including, `upper`. It carries `inits` along."""

    name = "scf.for"
    lower = Operand(INDEX, ScalarType)
    upper = Operand(INDEX, ScalarType)
    step = Operand(INDEX, ScalarType)
    inits = Operands()
    unsigned = Attr(FLAG, False, key="unsignedCmp")
    num_results = None
    num_regions = 1
    terminators = ("scf.yield",)

    @property
    def counter(self) -> Value:
        return self.body.arguments[0]

    @property
    def carried(self) -> tuple[Value, ...]:
        return self.body.arguments[1:]

    def verify(self) -> None:
        types, bounds = types_of(self.inits), types_of(self.operands[:3])
        if len(set(bounds)) > 1 or bounds[0].element.kind not in ("index", "int"):
            raise self.error(f"needs index, or one type of integer, for ({type_list(bounds)})")
        verify_block(self, self.body, [bounds[0], *types], types)
        if self.result_types != types:
            raise self.error(
                f"carries ({type_list(types)}), but gives ({type_list(self.result_types)})"
            )

    def evaluate(self, run: Run, *operands: Any) -> Any:
        lower, upper, step = (int(as_unsigned(x) if self.unsigned else x) for x in operands[:3])
        if step <= 0:
            raise self.error(f"needs a positive step, not {step}")
        state, dtype = _own_tensors(run, self, self.inits), self.counter.type.dtype
        for counter in range(lower, upper, step):
            run.block(self.body, [np.asarray(counter).astype(dtype), *state])
            state = _own_tensors(run, self.body.terminator, self.body.terminator.operands)
        return state

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        flags = {"unsignedCmp": True} if parser.accept("unsigned") else {}
        counter = parser.new_name()
        bounds = []
        for word in ("=", "to", "step"):
            parser.expect(word)
            bounds.append(parser.operand())
        carried, inits = parser.assignments() if parser.accept("iter_args") else ([], [])
        types = parser.result_types() if parser.accept("->") else []
        if parser.accept(":"):
            parser.types_of(bounds[:1])
        body = parser.region([(counter, bounds[0].type), *carried], implicit_end="scf.yield")
        return Parts(bounds + inits, types, flags | parser.dictionary(), [body])

    def print(self, printer: Printer) -> str:
        counter, lower, upper, step = map(printer.value, (self.counter, *self.operands[:3]))
        text = f"{' unsigned' * self.unsigned} {counter} = {lower} to {upper} step {step}"
        if self.inits:
            text += f" iter_args{printer.assignments(self.carried, self.inits)}"
            text += f" -> ({type_list(self.result_types)})"
        text += "" if self.lower.type == INDEX else f" : {self.lower.type}"
        body = printer.region(self.regions[0], label=False, implicit_end=True)
        return f"{text} {body}{printer.attributes(self, ['unsignedCmp'])}"


def _own_tensors(run: Run, op: Operation, values: Sequence[Value]) -> list[Any]:
    """The values that a loop carries, with tensors that its body may update in place."""
    return [run.writable(op, v) if isinstance(v.type, TensorType) else run.value(v) for v in values]


class If(Operation):
    """Runs the first region if the condition holds, else the second, which may be empty."""

    name = "scf.if"
    condition = Operand(I1)
    num_results = None
    num_regions = 2
    terminators = ("scf.yield",)

    def verify(self) -> None:
        if not self.regions[0].blocks or (self.results and not self.regions[1].blocks):
            raise self.error("needs a `then` branch, and an `else` branch too if it has results")
        for region in self.regions:
            for block in region.blocks:
                verify_block(self, block, [], self.result_types, "branch")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        taken = self.regions[0 if operands[0] else 1]
        return run.block(taken.block, []) if taken.blocks else []

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        condition = parser.operand()
        types = parser.result_types() if parser.accept("->") else []
        then = parser.region(implicit_end="scf.yield")
        otherwise = parser.region(implicit_end="scf.yield") if parser.accept("else") else Region()
        return Parts([condition], types, parser.dictionary(), [then, otherwise])

    def print(self, printer: Printer) -> str:
        types = f" -> ({type_list(self.result_types)})" if self.results else ""
        branches = [printer.region(r, implicit_end=True) for r in self.regions if r.blocks]
        text = f" {printer.value(self.condition)}{types} {' else '.join(branches)}"
        return text + printer.attributes(self)


class Condition(Terminator):
    """Ends the first region of `scf.while`: whether to go on, and with which values."""

    name = "scf.condition"
    syntax = "($condition)$attrs(? $values : $type(values)?)"
    condition = Operand(I1)
    values = Operands()


class While(Operation):
    """Runs its first region, and then its second and the first again for as long as told to."""

    name = "scf.while"
    inits = Operands()
    num_results = None
    num_regions = 2
    terminators = ("scf.yield", "scf.condition")

    def verify(self) -> None:
        before, after = (region.block for region in self.regions)
        if not isinstance(before.last, Condition) or not isinstance(after.last, Yield):
            raise self.error("needs its regions to end with scf.condition and scf.yield")
        verify_block(self, before, types_of(self.inits), [I1, *self.result_types], "first region")
        verify_block(self, after, self.result_types, types_of(self.inits), "second region")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        go_on, *state = run.block(self.body, operands)
        while go_on:
            go_on, *state = run.block(self.body, run.block(self.regions[1].block, state))
        return state

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        arguments, inits = parser.assignments() if parser.peek("(") else ([], [])
        parser.expect(":")
        types = parser.signature(inits)
        regions = [parser.region(arguments)]
        parser.expect("do")
        regions.append(parser.region())
        return Parts(
            inits, types, parser.dictionary() if parser.accept("attributes") else {}, regions
        )

    def print(self, printer: Printer) -> str:
        inits = f" {printer.assignments(self.body.arguments, self.inits)}" if self.inits else ""
        before = printer.region(self.regions[0], label=False)
        text = f"{inits} : {printer.signature(self)} {before} do {printer.region(self.regions[1])}"
        return text + printer.attributes(self, keyword=True)
