"""Handing numba a whole kernel as one intrinsic.

numba's time follows the number of calls that it must type, and a kernel has one on every line. But
a kernel's types are plain to see: each follows from its operands. So its text is read here, line by
line, into LLVM instructions, and numba types a single call.

This is all the Python that a kernel may use: assignments, `for` over a `range`, `while True`, `if`,
`break`, `return`, arithmetic and tests on indices, and the calls of `simd`.
"""

import ast
import functools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from workbench.backend.cpu.simd.arithmetic import INSTRUCTIONS
from workbench.backend.cpu.simd.values import PRIMITIVES, Form, Operand
from workbench.ir import I1, INDEX

_INDEX, _TRUTH = Form(INDEX), Form(I1)
_MOST_UNROLLED = 32  # Trips of a nest. Unrolling more is most of what LLVM would spend its time on.
_ARITHMETIC = {ast.Add: "addi", ast.Sub: "subi", ast.Mult: "muli", ast.FloorDiv: "floordivsi"}
_RELATIONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}


def build_nest(b: ir.IRBuilder, text: str, passed: Sequence[Any]) -> Any:
    """Emit what the lines of a kernel say. Gives the status that it returns."""
    (kernel,) = ast.parse(text).body
    assert isinstance(kernel, ast.FunctionDef)
    arguments = {
        parameter.arg: Operand(_INDEX, value) if value.type == _INDEX.llvm else value
        for parameter, value in zip(kernel.args.args, passed, strict=True)
    }
    return _Nest(b, kernel, arguments).build()


class _Nest:
    """A variable that is assigned once is an LLVM value. Any other gets a slot on the stack."""

    def __init__(self, b: ir.IRBuilder, kernel: ast.FunctionDef, arguments: dict[str, Any]) -> None:
        self.b, self.kernel, self.values = b, kernel, arguments
        names = (node for node in ast.walk(kernel) if isinstance(node, ast.Name))
        self.assignments = Counter(name.id for name in names if isinstance(name.ctx, ast.Store))
        self.slots: dict[str, Operand] = {}
        self.status, self.end = cgutils.alloca_once(b, _INDEX.llvm), b.append_basic_block("end")
        self.after_loops: list[ir.Block] = []

    def build(self) -> Any:
        self.run(self.kernel.body)
        self.b.position_at_end(self.end)
        return self.b.load(self.status)

    def run(self, statements: Sequence[ast.stmt]) -> None:
        b = self.b
        for statement in statements:
            match statement:
                case ast.Assign([ast.Name(name)], value):
                    self.assign(name, self.value(value))
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(sources)):
                    for target, new in zip(targets, list(map(self.value, sources)), strict=True):
                        self.assign(ast.unparse(target), new)
                case ast.Expr(call):
                    self.value(call)
                case ast.For(ast.Name(counter), ast.Call(ast.Name("range"), bounds), body):
                    self.count(counter, bounds, body)
                case ast.While(ast.Constant(True), body):
                    self.repeat(body)
                case ast.If(test, body, []):
                    with b.if_then(self.value(test).llvm):
                        self.run(body)
                case ast.If(test, body, otherwise):
                    with b.if_else(self.value(test).llvm) as branches:
                        for branch, lines in zip(branches, (body, otherwise), strict=True):
                            with branch:
                                self.run(lines)
                case ast.Break():
                    b.branch(self.after_loops[-1])
                case ast.Return(ast.expr() as status):
                    b.store(self.index(status), self.status)
                    b.branch(self.end)
                case _ if not isinstance(statement, ast.Pass):
                    raise NotImplementedError(ast.unparse(statement))

    def count(self, counter: str, bounds: Sequence[ast.expr], body: Sequence[ast.stmt]) -> None:
        """The step is positive. The trips are counted without a sign, so nothing overflows."""
        b, zero, one = self.b, _INDEX.llvm(0), _INDEX.llvm(1)
        given = list(map(self.index, bounds))
        lower, upper, step = [*given, one][:3] if len(given) > 1 else (zero, given[0], one)
        with b.if_then(b.icmp_signed("<", lower, upper)):
            last = b.udiv(b.sub(b.sub(upper, lower), one), step)
            before, loop, after = b.block, b.append_basic_block("for"), b.append_basic_block()
            b.branch(loop)
            b.position_at_end(loop)
            trip, at = b.phi(_INDEX.llvm), b.phi(_INDEX.llvm)
            self.assign(counter, Operand(_INDEX, at))
            self.run(body)
            for phi, first, stride in (trip, zero, one), (at, lower, step):
                phi.add_incoming(first, before)
                phi.add_incoming(b.add(phi, stride), b.block)
            back = b.cbranch(b.icmp_unsigned("==", trip, last), after, loop)
            if _trips_in(body) > 1 and _trips(bounds) * _trips_in(body) > _MOST_UNROLLED:
                _forbid_unrolling(back)
            b.position_at_end(after)

    def repeat(self, body: Sequence[ast.stmt]) -> None:
        b = self.b
        loop = b.append_basic_block("while")
        self.after_loops.append(b.append_basic_block())
        b.branch(loop)
        b.position_at_end(loop)
        self.run(body)
        b.branch(loop)
        b.position_at_end(self.after_loops.pop())

    def assign(self, name: str, value: Any) -> None:
        if self.assignments[name] == 1:
            self.values[name] = value
            return
        if name not in self.slots:
            self.slots[name] = Operand(value.form, cgutils.alloca_once(self.b, value.form.llvm))
        self.b.store(value.llvm, self.slots[name].llvm)

    def value(self, expression: ast.expr) -> Any:
        """An Operand, a string, or the address of a buffer. No test has an effect, or can trap."""
        b = self.b
        match expression:
            case ast.Name(name) if slot := self.slots.get(name):
                return Operand(slot.form, b.load(slot.llvm))
            case ast.Name(name):
                return self.values[name]
            case ast.Call(ast.Attribute(ast.Name("simd"), name), arguments):
                return PRIMITIVES[name](b, *map(self.value, arguments))
            case ast.Constant(str(text)):
                return text
            case ast.Constant(int(number)):
                form = _TRUTH if isinstance(number, bool) else _INDEX
                return Operand(form, form.llvm(number % 2**64))
            case ast.UnaryOp(ast.USub(), x):
                return Operand(_INDEX, b.neg(self.index(x)))
            case ast.BinOp(x, operator, y):
                compute = INSTRUCTIONS[_ARITHMETIC[type(operator)]]
                return Operand(_INDEX, compute(b, self.index(x), self.index(y)))
            case ast.UnaryOp(ast.Not(), x):
                return Operand(_TRUTH, b.not_(self.value(x).llvm))
            case ast.BoolOp(connective, tests):
                join = b.and_ if isinstance(connective, ast.And) else b.or_
                return Operand(_TRUTH, functools.reduce(join, (self.value(x).llvm for x in tests)))
            case ast.Compare(first, relations, others):
                sides = list(map(self.index, (first, *others)))
                links = map(
                    b.icmp_signed, (_RELATIONS[type(r)] for r in relations), sides, sides[1:]
                )
                return Operand(_TRUTH, functools.reduce(b.and_, links))
        raise NotImplementedError(ast.unparse(expression))

    def index(self, expression: ast.expr) -> Any:
        """As in Python, a truth counts as 0 or 1."""
        return self.b.zext(self.value(expression).llvm, _INDEX.llvm)


def _trips(bounds: Sequence[ast.expr]) -> float:
    numbers = [x.value for x in bounds if isinstance(x, ast.Constant) and isinstance(x.value, int)]
    if len(numbers) < len(bounds):
        return math.inf
    lower, upper, step = numbers if len(numbers) == 3 else [*[0, *numbers][-2:], 1]
    return (upper - lower) / max(1, step)


def _trips_in(body: Sequence[ast.stmt]) -> float:
    """How often the innermost lines run, in the longest nest."""
    most = 1.0
    for line in body:
        if isinstance(line, ast.For) and isinstance(line.iter, ast.Call):
            most = max(most, _trips(line.iter.args) * _trips_in(line.body))
    return most


def _forbid_unrolling(back_edge: ir.Instruction) -> None:
    """LLVM knows a loop's hints by a node that begins with itself."""
    module = back_edge.module
    hints = ir.MDValue(module, [], str(len(module.metadata)))
    hints.operands = (hints, module.add_metadata(["llvm.loop.unroll.disable"]))
    back_edge.set_metadata("llvm.loop", hints)
