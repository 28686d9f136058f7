"""More of `scf`: loops whose iterations may run in any order, a switch, and a plain region."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from workbench.dialects.linalg_ext import races
from workbench.dialects.scf import Yield
from workbench.dialects.shared import shaped
from workbench.dialects.shared.terminator import Terminator, verify_block, verify_region
from workbench.dialects.tensor import InsertSlice
from workbench.ir import SEGMENTS, Array, Block, Index, Operation, Region, Run, Value, types_of
from workbench.ir.fields import INTS, Attr, IndexList, Operand, Operands
from workbench.ir.types import INDEX, TensorType, Type, type_list
from workbench.syntax import Parser, Parts, Printer


def positions(op: Operation, *bounds: Sequence[Any]) -> Iterator[list[Array]]:
    """The counters of a nest of loops, from their lower bounds, upper bounds and steps."""
    if not bounds[0]:
        yield []
        return
    (lower, *lowers), (upper, *uppers), (step, *steps) = bounds
    if step <= 0:
        raise op.error(f"needs a positive step, not {step}")
    for counter in range(int(lower), int(upper), int(step)):
        yield from ([np.asarray(counter), *rest] for rest in positions(op, lowers, uppers, steps))


def _counters(parser: Parser) -> list[tuple[str, Type]]:
    return [(name, INDEX) for name in parser.delimited("()", parser.new_name)]


def _bounds_text(printer: Printer, *bounds: Sequence[Index]) -> str:
    return "= ({}) to ({}) step ({})".format(*map(printer.values, bounds))


class ReduceReturn(Terminator):
    """Ends a combiner of `scf.reduce`."""

    name = "scf.reduce.return"


class Reduce(Operation):
    """Ends an iteration of `scf.parallel`. It has a term and a combiner for each result."""

    name = "scf.reduce"
    terms = Operands()
    num_results = 0
    num_regions = None
    is_terminator = True
    terminators = (ReduceReturn.name,)

    def verify(self) -> None:
        if len(self.regions) != len(self.terms):
            raise self.error("needs one combiner for each of its operands")
        for region, term in zip(self.regions, self.terms, strict=True):
            verify_block(self, region.block, [term.type] * 2, [term.type], "combiner")

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parts = Parts([], [])
        if parser.accept("("):
            parts.operands = parser.operands()
            is_older = parser.accept(")")
            parser.expect(":")
            parser.types_of(parts.operands)
            parser.expect(*[] if is_older else [")"])
            parts.regions = parser.separated(parser.region)
        parts.attributes = parser.dictionary()
        return parts

    def print(self, printer: Printer) -> str:
        terms = printer.by_template(self, "($terms : $type(terms)) ") if self.terms else ""
        return terms + ", ".join(map(printer.region, self.regions)) + printer.attributes(self)


class Parallel(Operation):
    """A nest of loops whose iterations may run in any order. `scf.reduce` gives its results."""

    name = "scf.parallel"
    lowers = Operands(INDEX)
    uppers = Operands(INDEX)
    steps = Operands(INDEX)
    inits = Operands()
    hints = ("mapping",)
    has_segments = True
    num_results = None
    num_regions = 1
    terminators = (Reduce.name,)

    def verify(self) -> None:
        if not len(self.lowers) == len(self.uppers) == len(self.steps):
            raise self.error("needs two bounds and a step for each of its loops")
        verify_block(self, self.body, types_of(self.steps), types_of(self.inits))
        if self.result_types != types_of(self.inits):
            raise self.error("needs one `init` for each result, of the same type")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        bounds = ([run.value(x) for x in xs] for xs in (self.lowers, self.uppers, self.steps))
        totals, combiners = list(map(run.value, self.inits)), self.body.terminator.regions
        for counters in positions(self, *bounds):
            triples = zip(combiners, totals, run.block(self.body, counters), strict=True)
            totals = [run.block(each.block, pair)[0] for each, *pair in triples]
        return totals

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        counters, groups = _counters(parser), []
        for word in ("=", "to", "step"):
            parser.expect(word)
            groups.append(parser.delimited("()", parser.operand))
        groups.append(parser.delimited("()", parser.operand) if parser.accept("init") else [])
        types = parser.result_types() if parser.accept("->") else []
        body = parser.region(counters, implicit_end=Reduce.name)
        _end_with_one_reduce(body.block)
        attributes = {SEGMENTS: list(map(len, groups))} | parser.dictionary()
        return Parts([x for group in groups for x in group], types, attributes, [body])

    def print(self, printer: Printer) -> str:
        text = f" ({printer.values(self.body.arguments)}) "
        text += _bounds_text(printer, self.lowers, self.uppers, self.steps)
        if self.inits:
            text += printer.by_template(self, " init ($inits) -> ($type(results))")
        body = printer.region(self.regions[0], label=False, implicit_end=True)
        return f"{text} {body}{printer.attributes(self, [SEGMENTS])}"


def _end_with_one_reduce(block: Block) -> None:
    """Older text has an `scf.reduce` for each result, and then an `scf.yield`."""
    old = [op for op in block.ops if isinstance(op, Reduce | Yield)]
    if len(old) > 1 or isinstance(block.last, Yield):
        terms, combiners = (
            (x for op in old for x in op.operands),
            (r for op in old for r in op.regions),
        )
        block.insert(Reduce(terms, [], {}, [r.clone() for r in combiners], old[0].location))
        for op in old:
            op.destroy()


class ParallelInsertSlice(shaped.ParallelInsert):
    """One iteration's part of a result of `scf.forall`."""

    name = "tensor.parallel_insert_slice"
    syntax = InsertSlice.syntax

    def verify(self) -> None:
        loop = self.parent_op.parent_op if isinstance(self.parent_op, ForallEnd) else None
        if not (isinstance(loop, Forall) and self.destination in loop.shared):
            raise self.error("must be in scf.forall.in_parallel, and go into one of `shared_outs`")
        super().verify()


class ForallEnd(Operation):
    """Ends an iteration of `scf.forall`, and holds its parts of the results."""

    name = "scf.forall.in_parallel"
    syntax = " $body$attrs"
    num_results = 0
    num_regions = 1
    is_terminator = True

    def verify(self) -> None:
        for op in self.regions[0].ops:
            if not isinstance(op, ParallelInsertSlice):
                raise op.error(f"cannot be in {self.name}, which holds only parallel_insert_slice")


class Forall(Operation):
    """A nest of loops with a thread for each iteration, which fills its own part of the results."""

    name = "scf.forall"
    lowers = IndexList("staticLowerBound")
    uppers = IndexList("staticUpperBound")
    steps = IndexList("staticStep")
    outputs = Operands(TensorType)
    hints = ("mapping",)
    has_segments = True
    num_results = None
    num_regions = 1
    terminators = (ForallEnd.name,)

    @property
    def counters(self) -> tuple[Value, ...]:
        return self.body.arguments[: len(self.steps)]

    @property
    def shared(self) -> tuple[Value, ...]:
        """What the body calls the `outputs`."""
        return self.body.arguments[len(self.steps) :]

    @property
    def inserts(self) -> list[ParallelInsertSlice]:
        held = self.body.terminator.regions[0].ops
        return [op for op in held if isinstance(op, ParallelInsertSlice)]

    def infer_types(self) -> Sequence[Type]:
        return types_of(self.outputs)

    def tied_operand(self, result: Value) -> Value | None:
        return self.outputs[result.position]

    def verify(self) -> None:
        if not len(self.lowers) == len(self.uppers) == len(self.steps):
            raise self.error("needs two bounds and a step for each of its loops")
        verify_block(self, self.body, [*[INDEX] * len(self.steps), *self.infer_types()], [])
        if self.result_types != self.infer_types():
            raise self.error("must give the types of its `shared_outs`")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        bounds = (shaped.current(run, each) for each in (self.lowers, self.uppers, self.steps))
        starts = list(map(run.value, self.outputs))
        results = {x: np.array(start) for x, start in zip(self.shared, starts, strict=True)}
        writers = {x: races.nobody_wrote(result.shape) for x, result in results.items()}
        for number, counters in enumerate(positions(self, *bounds)):
            run.block(self.body, [*counters, *starts])
            for insert in self.inserts:
                result, table = results[insert.destination], writers[insert.destination]
                shaped.copy_into(insert, insert.view(run, result), run.value(insert.source))
                races.claim(insert, number, insert.view(run, table), table)
        return list(results.values())

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        def indices(word: str) -> list[Index]:
            parser.expect(word)
            return parser.indices("()")

        counters, parts = _counters(parser), Parts()
        count = len(counters)
        if parser.peek("in"):
            bounds: list[Sequence[Index]] = [[0] * count, indices("in"), [1] * count]
        else:
            bounds = [indices(word) for word in ("=", "to", "step")]
        shared, outputs = parser.assignments() if parser.accept("shared_outs") else ([], [])
        parts.result_types = parser.result_types() if parser.accept("->") else []
        parts.regions, sizes = [parser.region([*counters, *shared])], []
        block = parts.regions[0].block
        if not (block.last and block.last.is_terminator):
            block.insert(ForallEnd(regions=[Region(Block())], location=parser.op_location))
        for field, items in zip(cls.operand_fields, bounds, strict=False):
            assert isinstance(field, IndexList)
            parts.attributes[field.key], values = field.split(items)
            parts.operands += values
            sizes.append(len(values))
        parts.operands += outputs
        parts.attributes |= {SEGMENTS: [*sizes, len(outputs)]} | parser.dictionary()
        return parts

    def print(self, printer: Printer) -> str:
        text = f" ({printer.values(self.counters)}) "
        if set(self.lowers) <= {0} and set(self.steps) <= {1}:
            text += f"in ({printer.values(self.uppers)})"
        else:
            text += _bounds_text(printer, self.lowers, self.uppers, self.steps)
        if self.outputs:
            text += f" shared_outs{printer.assignments(self.shared, self.outputs)}"
            text += f" -> ({type_list(self.result_types)})"
        body = printer.region(self.regions[0], label=False, implicit_end=not self.inserts)
        return f"{text} {body}{printer.attributes(self, self.attribute_fields)}"


class IndexSwitch(Operation):
    """Runs the region of the case that equals its operand. The first region is the default."""

    name = "scf.index_switch"
    flag = Operand(INDEX)
    cases = Attr(INTS)
    num_results = None
    num_regions = None
    terminators = (Yield.name,)

    def verify(self) -> None:
        if not len(self.regions) - 1 == len(self.cases) == len(set(self.cases)):
            raise self.error("needs cases that differ, a region for each, and a default")
        for region in self.regions:
            verify_block(self, region.block, [], self.result_types, "case")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        numbers = {case: number for number, case in enumerate(self.cases, 1)}
        return run.block(self.regions[numbers.get(int(operands[0]), 0)].block, [])

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parts, cases = Parts([parser.operand()], attributes=parser.dictionary()), []
        parts.result_types = parser.types() if parser.accept("->") else []
        while parser.accept("case"):
            cases.append(parser.integer())
            parts.regions.append(parser.region(implicit_end=Yield.name))
        parser.expect("default")
        parts.regions.insert(0, parser.region(implicit_end=Yield.name))
        parts.attributes["cases"] = cases
        return parts

    def print(self, printer: Printer) -> str:
        text = f" {printer.value(self.flag)}{printer.attributes(self, ['cases'])}"
        text += f" -> {type_list(self.result_types)}" if self.results else ""
        heads = [*(f"case {case}" for case in self.cases), "default"]
        for head, region in zip(heads, [*self.regions[1:], *self.regions[:1]], strict=False):
            text += f"{printer.newline()}{head} {printer.region(region)}"
        return text


class ExecuteRegion(Operation):
    """Runs its region once. It is how branches between blocks get into a structured loop."""

    name = "scf.execute_region"
    hints = ("no_inline",)
    num_results = None
    num_regions = 1
    has_branches = True
    terminators = (Yield.name,)

    def verify(self) -> None:
        verify_region(self, self.regions[0], [], self.result_types)

    def evaluate(self, run: Run, *operands: Any) -> Any:
        return run.region(self.regions[0], [])

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        types = parser.result_types() if parser.accept("->") else []
        parser.accept("no_inline")
        regions = [parser.region(implicit_end=Yield.name)]
        return Parts([], types, parser.dictionary(), regions)

    def print(self, printer: Printer) -> str:
        types = f" -> ({type_list(self.result_types)})" if self.results else ""
        return f"{types} {printer.region(self.regions[0])}{printer.attributes(self)}"
