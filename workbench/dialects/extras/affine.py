"""More of `affine`: loops, branches and accesses whose indices are affine maps.

That restriction lets upstream compute exactly which iterations depend on each other. We only read
these ops, so we do not hold a program to it.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.affine import map_results
from workbench.dialects.extras.scf import positions
from workbench.dialects.shared import shaped
from workbench.dialects.shared.combining import KINDS, CombiningKind
from workbench.dialects.shared.terminator import Terminator, verify_block
from workbench.dialects.shared.verifying import verify_indices, verify_same_element
from workbench.dialects.vector.memory import row_positions
from workbench.ir import AffineMap, Array, Index, Region, Run, Typed, affine, counted, wrapped
from workbench.ir.fields import (
    INT,
    INT_LIST,
    INTS,
    MAP,
    Attr,
    IndexList,
    Kind,
    Operand,
    Operands,
    enum,
    instance_of,
    list_of,
)
from workbench.ir.operation import SEGMENTS, Operation, Value, types_of
from workbench.ir.types import INDEX, MemRefType, ScalarType, Type, VectorType, type_list
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import attribute_text

_SET = Kind("an affine set", instance_of(affine.IntegerSet))
_INDEX = replace(INT, write=lambda number: Typed(np.array(number), INDEX))
_GROUPS = replace(INTS, write=lambda sizes: np.array(sizes, np.int32))

ATOMIC_KINDS = {
    **{"addf": "add", "addi": "add", "andi": "and", "assign": ""},
    **{"maximumf": "maximumf", "maxnumf": "maxnumf", "maxs": "maxsi", "maxu": "maxui"},
    **{"minimumf": "minimumf", "minnumf": "minnumf", "mins": "minsi", "minu": "minui"},
    **{"mulf": "mul", "muli": "mul", "ori": "or", "xori": "xor"},
}
"""The names that `affine.parallel` and `memref.atomic_rmw` have for the ways of combining."""


def _count(map: AffineMap) -> int:
    return map.num_dims + map.num_symbols


def _verify_map(op: Operation, map: AffineMap, operands: Sequence[Value]) -> None:
    if len(operands) != _count(map):
        raise op.error(f"needs {counted(_count(map), 'operand')} for {map}")


def _results(run: Run, map: AffineMap, operands: Sequence[Value]) -> list[Any]:
    numbers = [run.value(x) for x in operands]
    return map_results(map, numbers[: map.num_dims], numbers[map.num_dims :])


def _applied(parser: Parser) -> tuple[Any, list[Value]]:
    """`#map(%i)[%n]`."""
    found, operands = parser.attribute(), parser.delimited("()", parser.operand)
    return found, operands + (parser.delimited("[]", parser.operand) if parser.peek("[") else [])


def _arguments_text(printer: Printer, map: AffineMap, operands: Sequence[Value]) -> str:
    dims, symbols = operands[: map.num_dims], operands[map.num_dims :]
    return f"({printer.values(dims)})" + (f"[{printer.values(symbols)}]" if symbols else "")


class _Subscripts:
    """Reads expressions such as `%i + symbol(%n)`, and collects the values in them."""

    def __init__(self, parser: Parser) -> None:
        self.parser = parser
        self.dims: dict[Value, int] = {}
        self.symbols: dict[Value, int] = {}

    def expression(self) -> affine.AffineExpr:
        return self.parser.affine_expression(self._leaf)

    def _leaf(self) -> affine.AffineExpr:
        parser = self.parser
        if parser.accept("symbol", "("):
            value = parser.operand()
            parser.expect(")")
            return affine.Sym(self.symbols.setdefault(value, len(self.symbols)))
        if parser.peek("%"):
            return affine.Dim(self.dims.setdefault(parser.operand(), len(self.dims)))
        return parser.integer()

    def map_of(self, exprs: Sequence[affine.AffineExpr]) -> tuple[AffineMap, list[Value]]:
        return AffineMap(len(self.dims), tuple(exprs), len(self.symbols)), [
            *self.dims,
            *self.symbols,
        ]


def _subscript_texts(printer: Printer, map: AffineMap, operands: Sequence[Value]) -> list[str]:
    names = [printer.value(x) for x in operands]
    symbols = [f"symbol({name})" for name in names[map.num_dims :]]
    return [str(affine.evaluate(expr, names, symbols, affine.Binary)) for expr in map.results]


class Yield(Terminator):
    """Ends an iteration or a branch, and gives its values."""

    name = "affine.yield"


class For(Operation):
    """Counts from the greatest result of one map up to the least result of another."""

    name = "affine.for"
    lower = Operands(INDEX)
    upper = Operands(INDEX)
    inits = Operands()
    lower_map = Attr(MAP, key="lowerBoundMap")
    upper_map = Attr(MAP, key="upperBoundMap")
    step = Attr(_INDEX)
    has_segments = True
    num_results = None
    num_regions = 1
    terminators = (Yield.name,)

    def verify(self) -> None:
        _verify_map(self, self.lower_map, self.lower)
        _verify_map(self, self.upper_map, self.upper)
        if self.step < 1 or not (self.lower_map.results and self.upper_map.results):
            raise self.error("needs a positive step, and two bounds")
        verify_block(self, self.body, [INDEX, *types_of(self.inits)], self.result_types)
        if self.result_types != types_of(self.inits):
            raise self.error("must give the types that it carries")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        lower = max(_results(run, self.lower_map, self.lower))
        upper = min(_results(run, self.upper_map, self.upper))
        state = list(map(run.value, self.inits))
        for counters in positions(self, [lower], [upper], [self.step]):
            state = run.block(self.body, [*counters, *state])
        return state

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        def bound(word: str, pick: str) -> tuple[Any, list[Value]]:
            parser.expect(word)
            parser.accept(pick)
            if parser.peek("%"):
                return AffineMap(0, (affine.Sym(0),), 1), [parser.operand()]
            if parser.peek("#") or parser.peek("affine_map"):
                return _applied(parser)
            return AffineMap(0, (parser.integer(),)), []

        counter = parser.new_name()
        (lower_map, lower), (upper_map, upper) = bound("=", "max"), bound("to", "min")
        attributes = {"lowerBoundMap": lower_map, "upperBoundMap": upper_map}
        attributes["step"] = parser.integer() if parser.accept("step") else 1
        carried, inits = parser.assignments() if parser.accept("iter_args") else ([], [])
        attributes[SEGMENTS] = [len(lower), len(upper), len(inits)]
        types = parser.result_types() if parser.accept("->") else []
        body = parser.region([(counter, INDEX), *carried], implicit_end=Yield.name)
        return Parts([*lower, *upper, *inits], types, attributes | parser.dictionary(), [body])

    def print(self, printer: Printer) -> str:
        def bound(map: AffineMap, operands: Sequence[Value], pick: str) -> str:
            if not operands and len(map.results) == 1 and isinstance(map.results[0], int):
                return str(map.results[0])
            if map == AffineMap(0, (affine.Sym(0),), 1):
                return printer.values(operands)
            return f"{pick * (len(map.results) > 1)}{map}{_arguments_text(printer, map, operands)}"

        counter, *carried = self.body.arguments
        text = f" {printer.value(counter)} = {bound(self.lower_map, self.lower, 'max ')}"
        text += f" to {bound(self.upper_map, self.upper, 'min ')}"
        text += f" step {self.step}" * (self.step != 1)
        if self.inits:
            text += f" iter_args{printer.assignments(carried, self.inits)}"
            text += f" -> ({type_list(self.result_types)})"
        body = printer.region(self.regions[0], label=False, implicit_end=True)
        return f"{text} {body}{printer.attributes(self, self.attribute_fields)}"


class If(Operation):
    """Runs the first region if its operands are a point of a set, and else the second."""

    name = "affine.if"
    arguments = Operands(INDEX)
    condition = Attr(_SET)
    num_results = None
    num_regions = 2
    terminators = (Yield.name,)

    def verify(self) -> None:
        _verify_map(self, self.condition.map, self.arguments)
        if not self.regions[0].blocks or (self.results and not self.regions[1].blocks):
            raise self.error("needs a `then` branch, and an `else` branch too if it has results")
        for block in (block for region in self.regions for block in region.blocks):
            verify_block(self, block, [], self.result_types, "branch")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        numbers = _results(run, self.condition.map, self.arguments)
        tests = zip(numbers, self.condition.is_equality, strict=True)
        taken = self.regions[0 if all(n == 0 if exact else n >= 0 for n, exact in tests) else 1]
        return run.block(taken.block, []) if taken.blocks else []

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        condition, operands = _applied(parser)
        types = parser.result_types() if parser.accept("->") else []
        regions = [parser.region(implicit_end=Yield.name)]
        regions.append(
            parser.region(implicit_end=Yield.name) if parser.accept("else") else Region()
        )
        return Parts(operands, types, {"condition": condition} | parser.dictionary(), regions)

    def print(self, printer: Printer) -> str:
        text = f" {self.condition}{_arguments_text(printer, self.condition.map, self.arguments)}"
        text += f" -> ({type_list(self.result_types)})" if self.results else ""
        branches = [printer.region(r, implicit_end=True) for r in self.regions if r.blocks]
        return f"{text} {' else '.join(branches)}{printer.attributes(self, ['condition'])}"


class Parallel(Operation):
    """A nest of loops whose iterations may run in any order. It reduces what they give."""

    name = "affine.parallel"
    arguments = Operands(INDEX)
    lower_map = Attr(MAP, key="lowerBoundsMap")
    lower_groups = Attr(_GROUPS, key="lowerBoundsGroups")
    upper_map = Attr(MAP, key="upperBoundsMap")
    upper_groups = Attr(_GROUPS, key="upperBoundsGroups")
    steps = Attr(INT_LIST)
    reductions = Attr(list_of(enum(ATOMIC_KINDS)))
    num_results = None
    num_regions = 1
    terminators = (Yield.name,)

    def bounds(self, apply: Callable[[AffineMap, Sequence[Value]], Sequence[Any]]) -> list[Any]:
        """For each loop, the candidates for its lower bound; and the same for the upper bounds."""
        count = _count(self.lower_map)
        lowers = iter(apply(self.lower_map, self.arguments[:count]))
        uppers = iter(apply(self.upper_map, self.arguments[count:]))
        return [
            [list(itertools.islice(results, size)) for size in groups]
            for results, groups in ((lowers, self.lower_groups), (uppers, self.upper_groups))
        ]

    @property
    def combiners(self) -> list[tuple[CombiningKind, Array]]:
        """For each result, how it is combined and what it starts from."""
        kinds = (KINDS[ATOMIC_KINDS[name]] for name in self.reductions)
        return [
            (kind, np.zeros((), x.dtype) if kind.name == "add" else kind.neutral(x.element))
            for kind, x in zip(kinds, self.result_types, strict=True)
        ]

    def verify(self) -> None:
        _verify_map(self, self.upper_map, self.arguments[_count(self.lower_map) :])
        for map, groups in (self.lower_map, self.lower_groups), (self.upper_map, self.upper_groups):
            fits = len(groups) == len(self.steps) and sum(groups) == len(map.results)
            if not fits or min((*groups, *self.steps), default=1) < 1:
                raise self.error("needs two bounds and a positive step for each of its loops")
        verify_block(self, self.body, [INDEX] * len(self.steps), self.result_types)
        if len(self.reductions) != len(self.results) or "assign" in self.reductions:
            raise self.error("needs a way to `reduce` each of its results")
        for name, type in zip(self.reductions, self.result_types, strict=True):
            if not isinstance(type, ScalarType) or name.endswith("f") != (type.kind == "float"):
                raise self.error(f"cannot reduce {type} by {name}")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        lowers, uppers = self.bounds(functools.partial(_results, run))
        kinds, totals = [kind for kind, _ in self.combiners], [x for _, x in self.combiners]
        for counters in positions(self, [*map(max, lowers)], [*map(min, uppers)], self.steps):
            rows = zip(kinds, totals, run.block(self.body, counters), self.results, strict=True)
            totals = [kind.compute(total, x, like.type.element) for kind, total, x, like in rows]
        return totals

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parts = Parts()

        def bounds(word: str, side: str, pick: str) -> None:
            def group() -> list[affine.AffineExpr]:
                several = parser.accept(pick)
                return parser.delimited("()", read.expression) if several else [read.expression()]

            parser.expect(word)
            read = _Subscripts(parser)
            groups = parser.delimited("()", group)
            map, operands = read.map_of([expr for exprs in groups for expr in exprs])
            parts.operands += operands
            parts.attributes[f"{side}BoundsMap"] = map
            parts.attributes[f"{side}BoundsGroups"] = [len(exprs) for exprs in groups]

        counters = [(name, INDEX) for name in parser.delimited("()", parser.new_name)]
        bounds("=", "lower", "max")
        bounds("to", "upper", "min")
        steps = parser.delimited("()", parser.integer) if parser.accept("step") else None
        kinds = parser.delimited("()", parser.string) if parser.accept("reduce") else []
        parts.result_types = parser.result_types() if parser.accept("->") else []
        parts.regions = [parser.region(counters, implicit_end=Yield.name)]
        parts.attributes |= {"steps": steps or [1] * len(counters), "reductions": kinds}
        parts.attributes |= parser.dictionary()
        return parts

    def print(self, printer: Printer) -> str:
        def side(groups: list[list[str]], pick: str) -> str:
            return ", ".join(g[0] if len(g) == 1 else f"{pick}({', '.join(g)})" for g in groups)

        lowers, uppers = self.bounds(functools.partial(_subscript_texts, printer))
        text = f" ({printer.values(self.body.arguments)}) = ({side(lowers, 'max')})"
        text += f" to ({side(uppers, 'min')})"
        text += f" step ({printer.values(self.steps)})" * bool(set(self.steps) - {1})
        if self.results:
            kinds = ", ".join(map(attribute_text, self.reductions))
            text += f" reduce ({kinds}) -> ({type_list(self.result_types)})"
        body = printer.region(self.regions[0], label=False, implicit_end=True)
        return f"{text} {body}{printer.attributes(self, self.attribute_fields)}"


class Access(Operation):
    """A load or a store, at the results of a map."""

    buffer = Operand(MemRefType)
    arguments = Operands(INDEX)
    map = Attr(MAP)
    hints = ("alignment",)
    moves: ClassVar[type[Type]] = ScalarType

    @property
    def moved(self) -> Value:
        return self.result if self.results else self.operands[0]

    def writes_to(self, buffer: Value) -> bool:
        return not self.results

    def verify(self) -> None:
        _verify_map(self, self.map, self.arguments)
        verify_indices(self, self.buffer, self.map.results)
        verify_same_element(self, self.moved, self.buffer)
        type = self.moved.type
        if not isinstance(type, self.moves) or type.rank > self.buffer.type.rank:
            raise self.error(f"cannot move a {type} to or from {self.buffer.type}")

    def position(self, run: Run) -> tuple[Any, ...]:
        """The indices of the elements that it moves."""
        buffer, start = run.value(self.buffer), _results(run, self.map, self.arguments)
        if shape := run.shape(self.moved.type):
            return row_positions(self, buffer, self.buffer.type, start, np.ones(shape, bool))
        return shaped.checked_position(self, buffer, start)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        buffer, position, shape = (
            run.value(self.buffer),
            self.position(run),
            run.shape(self.moved.type),
        )
        if self.results:
            return np.array(buffer[position]).reshape(shape)
        buffer[position] = operands[0].reshape(-1) if shape else operands[0]
        return run.note_write(self, buffer, position)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        *stored, buffer = parser.separated(parser.operand)
        read = _Subscripts(parser)
        map, operands = read.map_of(parser.delimited("[]", read.expression))
        attributes = {"map": map} | parser.dictionary()
        parser.expect(":")
        parser.types_of([buffer])
        type = parser.type() if parser.accept(",") else buffer.type.element
        return Parts([*stored, buffer, *operands], [] if stored else [type], attributes)

    def print(self, printer: Printer) -> str:
        subscripts = ", ".join(_subscript_texts(printer, self.map, self.arguments))
        text = f" {printer.values(self.operands[: 2 - len(self.results)])}[{subscripts}]"
        vector = f", {self.moved.type}" if self.moves is VectorType else ""
        return f"{text}{printer.attributes(self, ['map'])} : {self.buffer.type}{vector}"


class Load(Access):
    """Reads one element."""

    name = "affine.load"


class VectorLoad(Access):
    """Reads a vector."""

    name = "affine.vector_load"
    moves = VectorType


class Store(Access):
    """Writes one element."""

    name = "affine.store"
    value = Operand()
    buffer = Operand(MemRefType)
    arguments = Operands(INDEX)
    num_results = 0


class VectorStore(Store):
    """Writes a vector."""

    name = "affine.vector_store"
    moves = VectorType


class Delinearize(Operation):
    """The position in a shape that has this number, in row-major order."""

    name = "affine.delinearize_index"
    index = Operand(INDEX)
    basis = IndexList("static_basis")
    num_results = None

    @property
    def inner_sizes(self) -> list[Index]:
        """The outermost size may be left out, and is never needed."""
        return self.basis[len(self.basis) - len(self.results) + 1 :]

    def verify(self) -> None:
        if set(self.result_types) != {INDEX} or len(self.results) - len(self.basis) not in (0, 1):
            raise self.error("gives an index for each size, and perhaps one more")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        rest, digits = int(operands[0]), []
        for size in reversed(shaped.current(run, self.inner_sizes)):
            if size < 1:
                raise self.error(f"needs positive sizes, not {size}")
            rest, digit = divmod(rest, size)
            digits.append(digit)
        return [rest, *reversed(digits)]

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        index = parser.operand()
        parser.expect("into")
        parts = _with_basis(parser, [index])
        parts.result_types = parser.types()
        return parts

    def print(self, printer: Printer) -> str:
        text = f" {printer.value(self.index)} into ({printer.values(self.basis)})"
        others = printer.attributes(self, self.attribute_fields)
        return f"{text}{others} : {type_list(self.result_types)}"


def _with_basis(parser: Parser, operands: list[Value]) -> Parts:
    literals, values = IndexList("static_basis").split(parser.indices("()"))
    parts = Parts(operands + values, None, {"static_basis": literals} | parser.dictionary())
    parser.expect(":")
    return parts


class Linearize(Operation):
    """The number of a position in a shape, in row-major order."""

    name = "affine.linearize_index"
    indices = Operands(INDEX)
    basis = IndexList("static_basis")
    hints = ("disjoint",)
    has_segments = True

    @property
    def inner_sizes(self) -> list[Index]:
        return self.basis[len(self.basis) - len(self.indices) + 1 :]

    def verify(self) -> None:
        if not self.indices or len(self.indices) - len(self.basis) not in (0, 1):
            raise self.error("needs an index for each size, and perhaps one more")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        number, *digits = shaped.current(run, self.indices)
        for size, digit in zip(shaped.current(run, self.inner_sizes), digits, strict=True):
            number = number * size + digit
        return wrapped(number)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parser.accept("disjoint")
        indices = parser.delimited("[]", parser.operand)
        parser.expect("by")
        parts = _with_basis(parser, indices)
        parser.expect("index")
        parts.attributes[SEGMENTS] = [len(indices), len(parts.operands) - len(indices)]
        return parts

    def print(self, printer: Printer) -> str:
        text = f" [{printer.values(self.indices)}] by ({printer.values(self.basis)})"
        return f"{text}{printer.attributes(self, self.attribute_fields)} : index"
