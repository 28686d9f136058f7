"""Writing ops on numbers as WGSL statements: arithmetic, loops and branches.

WGSL has no complex numbers and no long vectors. So each value is a tuple of expressions: one for a
scalar, two for a complex number, and one for each lane of a vector.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from workbench.analysis.ranges import Range, range_of
from workbench.backend.gpu import scalars
from workbench.backend.gpu.elements import Unsupported, wgsl_type
from workbench.dialects import arith, complex, scf
from workbench.dialects.builtin import SignCast
from workbench.dialects.shared.elementwise import Elementwise
from workbench.dialects.vector import masks, reductions, shapes
from workbench.ir import (
    I1,
    INDEX,
    Array,
    Block,
    Index,
    MemRefType,
    Operation,
    Type,
    Value,
    constant_value,
)
from workbench.ir.errors import Error, give_place

Lanes = tuple[str, ...]

_SUMS = ("arith.addf", "arith.subf", "math.fma")
_PRODUCTS = ("arith.mulf", "arith.divf")
_PLAIN_DIVISIONS = {"arith.divsi": "/", "arith.floordivsi": "/", "arith.remsi": "%"}


def lane_count(type: Type) -> int:
    return type.size * (2 if type.element.kind == "complex" else 1)


def constant_lanes(array: Array, type: Type) -> Lanes:
    numbers = [array.real, array.imag] if type.element.kind == "complex" else np.ravel(array)
    return tuple(scalars.literal(number, type.element.real) for number in numbers)


class Statements:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.values: dict[Value, Lanes] = {}
        self.ranges: dict[Value, Range] = {}  # These two hold inside the present loop or branch.
        self.below: set[tuple[str, str]] = set()
        self._indent, self._numbers = "  ", itertools.count()

    # What a kernel adds.

    def fetch(self, value: Value) -> Lanes:
        """A value from outside."""
        raise NotImplementedError

    def guard(self, test: str, error: Error) -> None:
        """Report the error if the test is true."""
        raise NotImplementedError

    def emit_other(self, op: Operation) -> None:
        raise Unsupported(f"{op.name} cannot be part of a GPU kernel")

    # Lines and variables.

    def line(self, text: str) -> None:
        self.lines.append(self._indent + text)

    @contextmanager
    def braces(self, heading: str) -> Iterator[None]:
        saved = self._indent, dict(self.ranges), set(self.below)
        self.line(f"{heading} {{")
        self._indent += "  "
        yield
        self._indent, self.ranges, self.below = saved
        self.line("}")

    def fresh(self, like: Value | str) -> str:
        """Only a name's letters are kept, so that nothing in it can be read as code."""
        stem = like if isinstance(like, str) else "".join(re.findall("[a-z]", like.name or ""))
        return f"{stem[:12] or 'v'}_{next(self._numbers)}"

    def named(self, text: str, like: Value | str = "v") -> str:
        self.line(f"let {(name := self.fresh(like))} = {text};")
        return name

    def get(self, value: Value) -> Lanes:
        if (constant := constant_value(value)) is not None:
            return constant_lanes(constant, value.type)
        if value not in self.values:
            self.values[value] = self.fetch(value)
        return self.values[value]

    def scalar(self, value: Index) -> str:
        return str(value) if isinstance(value, int) else self.get(value)[0]

    def range_of(self, index: Index) -> Range:
        return range_of(index, self.ranges)

    def emit_ops(self, ops: Sequence[Operation]) -> None:
        for op in ops:
            try:
                if isinstance(op, scf.For):
                    self._for(op)
                elif isinstance(op, scf.If):
                    self._if(op)
                elif isinstance(op, scf.While):
                    self._while(op)
                elif (lanes := self._moved(op)) is not None:
                    self.values[op.result] = lanes
                elif isinstance(op, Elementwise):
                    texts = (self._computed(op, xs) for xs in self._operands(op))
                    self.values[op.result] = tuple(self._held(op.result, text) for text in texts)
                elif not op.is_constant:
                    self.emit_other(op)
            except Error as problem:
                give_place(problem, op.location)
                raise

    # Arithmetic.

    def _operands(self, op: Operation) -> list[list[str]]:
        """For each lane. WGSL refuses to compile arithmetic on literals alone that overflows."""
        operands = [self._kept(op, x) for x in op.operands]
        if op.name in ("arith.subf", "arith.divf") and operands[0] == operands[1]:  # It may be NaN.
            operands[1] = tuple(f"keep_{wgsl_type(op.type.element)}({x})" for x in operands[1])
        if all(constant_value(x) is not None for x in op.operands):
            type = wgsl_type(op.operands[0].type.element)
            operands[0] = tuple(self._variable(op.result, type, x) for x in operands[0])
        count = max(map(len, operands))
        return [[lanes[n % len(lanes)] for lanes in operands] for n in range(count)]

    def _held(self, value: Value, text: str) -> str:
        """An index or a test that is used once, and close by, is written where it is used."""
        user = value.users[0] if len(value.uses) == 1 else None
        is_near = user and user.parent is value.block and not user.is_terminator
        if (
            is_near
            and value.type in (INDEX, I1)
            and len(text) < 40
            and not isinstance(user, scf.For)
        ):
            return f"({text})"
        return self.named(text, value)

    def _kept(self, op: Operation, x: Value) -> Lanes:
        """A device may take `(a + b) - a` for b, and join two constants. The IR allows neither."""
        if not (x.op and any({op.name, x.op.name} <= set(ops) for ops in (_SUMS, _PRODUCTS))):
            return self.get(x)
        terms = [*op.operands, *x.op.operands]
        if len(set(terms)) == len(terms) and all(constant_value(y) is None for y in terms):
            return self.get(x)
        return tuple(f"keep_{wgsl_type(x.type.element)}({lane})" for lane in self.get(x))

    def _computed(self, op: Elementwise, xs: Sequence[str]) -> str:
        name, element = op.name.partition(".")[2], op.operands[-1].type.element
        if isinstance(op, arith.Select):
            return f"select({xs[2]}, {xs[1]}, {xs[0]})"
        if isinstance(op, arith.Comparison):
            return scalars.comparison(op.attributes["predicate"], xs[0], xs[1], element)
        if isinstance(op, arith.Cast):
            return scalars.conversion(name, xs[0], element, op.type.element)
        if op.name in _PLAIN_DIVISIONS and op.type == INDEX:
            x, y = map(self.range_of, op.operands)
            if x.low >= 0 and y.low > 0:
                return f" {_PLAIN_DIVISIONS[op.name]} ".join(xs)
        return scalars.arithmetic(name, xs, element)

    def _moved(self, op: Operation) -> Lanes | None:
        """The result of an op that works across lanes, and mostly just gives them new names."""
        if isinstance(op, SignCast | complex.Create | shapes.FromElements | shapes.Shuffle):
            if isinstance(op.type, MemRefType):
                return None
            lanes = sum(map(self.get, op.operands), ())
            return (
                tuple(lanes[max(0, n)] for n in op.mask)
                if isinstance(op, shapes.Shuffle)
                else lanes
            )
        match op:
            case complex.Part():
                return (self.get(op.number)[op.position],)
            case shapes.Broadcast():
                return (self.get(op.operands[0]) * op.type.size)[: op.type.size]
            case masks.CreateMask():
                count = self.scalar(op.operands[0])
                return tuple(self.named(f"{n} < {count}") for n in range(op.type.size))
            case shapes.Extract():
                lanes, at = self.get(op.source), self._lane(op, op.position[0], op.source)
                picked = lanes[int(at)] if at.isdecimal() else f"array({', '.join(lanes)})[{at}]"
                return (self.named(picked),)
            case shapes.Insert():
                new, at = (
                    self.scalar(op.operands[0]),
                    self._lane(op, op.position[0], op.destination),
                )
                lanes = self.get(op.destination)
                if at.isdecimal():
                    return *lanes[: int(at)], new, *lanes[int(at) + 1 :]
                return tuple(
                    self.named(f"select({x}, {new}, {at} == {n})") for n, x in enumerate(lanes)
                )
            case reductions.Reduction():
                name = str(op.combining.op_name(element := op.type.element)).partition(".")[2]
                terms = sum(map(self.get, op.operands[::-1]), ())
                first = self._variable(op.result, wgsl_type(element), terms[0])
                step = functools.partial(scalars.arithmetic, name, element=element)
                return (functools.reduce(lambda x, y: self.named(step([x, y])), terms[1:], first),)
        return None

    def _lane(self, op: Operation, index: Index, vector: Value) -> str:
        at, (low, high) = self.scalar(index), self.range_of(index)
        if low < 0 or high >= vector.type.size:
            self.guard(f"{at} < 0 || {at} >= {vector.type.size}", op.error("is out of bounds"))
            return f"clamp({self._variable(vector, 'i32', at)}, 0, {vector.type.size - 1})"
        return at

    # Control flow. A value that changes is a `var`.

    def _variable(self, like: Value, type: str, first: str = "") -> str:
        self.line(f"var {(name := self.fresh(like))}: {type}{f' = {first}' * bool(first)};")
        return name

    def _declare(self, values: Sequence[Value], firsts: Sequence[Value] = ()) -> None:
        for n, x in enumerate(values):
            starts = self.get(firsts[n]) if firsts else [""] * lane_count(x.type)
            type = wgsl_type(x.type.element)
            self.values[x] = tuple(self._variable(x, type, first) for first in starts)

    def _assign(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        names, texts = (sum(map(self.get, values), ()) for values in (targets, sources))
        pairs = [(name, text) for name, text in zip(names, texts, strict=True) if name != text]
        for name, text in [(name, self.named(x) if x in names else x) for name, x in pairs]:
            self.line(f"{name} = {text};")

    def _run(self, block: Block, targets: Sequence[Value], skip: int = 0) -> None:
        self.emit_ops(block.ops[:-1])
        self._assign(targets, block.terminator.operands[skip:])

    def _for(self, op: scf.For) -> None:
        if op.unsigned:
            raise Unsupported("scf.for cannot count as unsigned in a GPU kernel")
        lower, upper, step = map(self.scalar, op.operands[:3])
        if self.range_of(op.step).low < 1 and not np.all((constant_value(op.step) or 0) > 0):
            self.guard(f"{step} < 1", op.error("needs a positive step"))
            step = f"max({step}, 1)"
        self._declare(op.carried, op.inits)
        self.values[op.counter] = (i := self.fresh("i"),)
        with self.braces(f"for (var {i} = {lower}; {i} < {upper}; {i} += {step})"):
            self.below.add((i, upper))
            self._run(op.body, op.carried)
        self.values.update(zip(op.results, map(self.get, op.carried), strict=True))

    def _if(self, op: scf.If) -> None:
        self._declare(op.results)
        with self.braces(f"if {self.scalar(op.condition)}"):
            self._assume(op.condition)
            self._run(op.regions[0].block, op.results)
        for block in op.regions[1].blocks:
            with self.braces("else"):
                self._run(block, op.results)

    def _assume(self, test: Value) -> None:
        """What a branch tells about its indices saves checking them again."""
        if test.op and test.op.name == "arith.andi":
            for part in test.op.operands:
                self._assume(part)
        elif isinstance(test.op, arith.CompareIntegers) and test.op.predicate == "slt":
            x, y = test.op.operands
            (low, high), limit = self.range_of(x), self.range_of(y).high
            self.ranges[x] = Range(low, min(high, limit - 1))
            self.below.add((self.scalar(x), self.scalar(y)))

    def _while(self, op: Operation) -> None:
        before, after = (region.block for region in op.regions)
        self._declare(before.arguments, op.operands)
        self._declare(after.arguments)
        with self.braces("loop"):
            self._run(before, after.arguments, skip=1)
            self.line(f"if (!{self.scalar(before.terminator.operands[0])}) {{ break; }}")
            self._run(after, before.arguments)
        self.values.update(zip(op.results, map(self.get, after.arguments), strict=True))
