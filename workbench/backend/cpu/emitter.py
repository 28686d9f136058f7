"""What the host's code and the kernels' have in common: control flow, views and bounds checks."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from workbench.analysis.ranges import loop_counted_by, range_of
from workbench.backend.cpu.views import Expr, View, minus, plus, product, row_major, times
from workbench.dialects import cf, indexing, memref, scf
from workbench.dialects.builtin import SignCast
from workbench.dialects.extras.memref import Transpose
from workbench.dialects.linalg_ext.parallel import InParallel
from workbench.ir import DYNAMIC, INDEX, Block, Error, MemRefType, Operation, Type, Value
from workbench.ir.known import Index, constant_value, known, known_size

_OPERATORS: dict[str, Callable[..., Expr]] = {
    "arith.addi": plus,
    "arith.subi": minus,
    "arith.muli": times,
}
_VIEW_OPS: tuple[type[Operation], ...] = (
    memref.Subview,
    memref.Cast,
    memref.CollapseShape,
    memref.ExpandShape,
    memref.Dim,
)
_VIEW_OPS += (Transpose,)


def is_bookkeeping(op: Operation) -> bool:
    """Whether the op is about indices and views alone, so that plain Python can do it."""
    if isinstance(op, SignCast):
        return isinstance(op.type, MemRefType)
    return isinstance(op, _VIEW_OPS) or (op.name in _OPERATORS and op.type == INDEX)


def needs_no_code(op: Operation) -> bool:
    """Whether to pass over the op. A constant or an assertion's test is written at its use."""
    return op.is_constant or isinstance(op, memref.Dealloc) or cf.is_only_asserted(op)


class Emitter:
    """Writes the body of one Python function. Its variables are numbered, never named by the IR."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.values: dict[Value, Expr | View] = {}
        self._indent = "    "
        self._numbers = itertools.count()

    # What a subclass supplies.

    def fetch(self, value: Value) -> Expr | View:
        """A value that this function has not defined."""
        raise NotImplementedError

    def failure(self, error: Error, *numbers: Expr) -> str:
        """The statement that stops the run with this error. The numbers fill in its `%d`."""
        raise NotImplementedError

    def emit_ops(self, ops: Sequence[Operation]) -> None:
        raise NotImplementedError

    def scratch(self, size: int) -> str:
        """A buffer of so many bytes that only this run of the function uses."""
        raise NotImplementedError

    def looping(self, loop: Operation, heading: str) -> AbstractContextManager[None]:
        """Write the body of a loop, in a way that lets Interrupt stop it."""
        raise NotImplementedError

    def in_64_bits(self, op: Operation, exact: Expr) -> Expr:
        """The result of index arithmetic, which wraps around. A kernel's does so by itself."""
        return indexing.wrapped(exact) if isinstance(exact, int) else exact

    def truth(self, condition: Value) -> str:
        return str(self.expr(condition))

    # Lines and variables.

    def line(self, text: str) -> None:
        self.lines.append(self._indent + text)

    @contextmanager
    def indented(self, heading: str) -> Iterator[None]:
        self.line(heading)
        outer, count = self._indent, len(self.lines)
        self._indent += "    "
        yield
        if len(self.lines) == count:
            self.line("pass")
        self._indent = outer

    def fresh(self, stem: str = "v") -> str:
        return f"{stem}{next(self._numbers)}"

    def named(self, expr: Expr, stem: str = "v") -> Expr:
        """`expr`, in a variable unless it is a number or a variable already."""
        if isinstance(expr, int) or expr.isidentifier():
            return expr
        name = self.fresh(stem)
        self.line(f"{name} = {expr}")
        return name

    def get(self, value: Value) -> Expr | View:
        if value.type == INDEX and (constant := constant_value(value)) is not None:
            return int(constant)
        if value not in self.values:
            self.values[value] = self.fetch(value)
        return self.values[value]

    def expr(self, value: Index) -> Expr:
        found = value if isinstance(value, int) else self.get(value)
        assert not isinstance(found, View)
        return found

    def view(self, value: Value) -> View:
        found = self.get(value)
        assert isinstance(found, View)
        return found

    # Values that are handed on: to the next iteration, out of a branch, or to another function.

    def declare(self, type: Type) -> tuple[Expr | View, list[str]]:
        """New variables for a value of this type."""
        if not isinstance(type, MemRefType):
            name = self.fresh()
            return name, [name]
        sizes = [self.fresh("n") if size == DYNAMIC else size for size in type.shape]
        view = View.dense(self.fresh("buf"), sizes)
        if type.has_layout:
            strides = tuple(self.fresh("n") for _ in sizes)
            view = replace(view, strides=strides, offset=self.fresh("n"))
        return view, list(map(str, self.parts(view, type)))

    def declare_all(self, values: Sequence[Value]) -> list[str]:
        names = []
        for value in values:
            self.values[value], own = self.declare(value.type)
            names += own
        return names

    @staticmethod
    def parts(held: Expr | View, type: Type) -> list[Expr]:
        """What must be passed for a value: all that its type does not say."""
        if not isinstance(held, View):
            return [held]
        assert isinstance(type, MemRefType)
        sizes = [
            size for size, known in zip(held.sizes, type.shape, strict=True) if known == DYNAMIC
        ]
        return [held.buffer, *sizes, *((*held.strides, held.offset) if type.has_layout else ())]

    def parts_of(self, values: Sequence[Value]) -> list[str]:
        return [str(part) for value in values for part in self.parts(self.get(value), value.type)]

    def assign(self, names: Sequence[str], values: Sequence[Value]) -> None:
        pairs = [
            pair for pair in zip(names, self.parts_of(values), strict=True) if pair[0] != pair[1]
        ]
        if len(pairs) > 1 and any(source in names or not source.isalnum() for _, source in pairs):
            self.line(" = ".join(", ".join(side) for side in zip(*pairs, strict=True)))
        else:
            for name, source in pairs:
                self.line(f"{name} = {source}")

    # Control flow.

    def emit_control_flow(self, op: Operation) -> None:
        if isinstance(op, scf.For):
            self._for(op)
        elif isinstance(op, scf.If):
            self._if(op)
        else:
            self._while(op)

    def _run_block(self, block: Block, names: Sequence[str], skip: int = 0) -> None:
        self.emit_ops(block.ops[:-1])
        self.assign(names, block.terminator.operands[skip:])

    def _for(self, op: scf.For) -> None:
        lower, upper, step = map(self.expr, op.operands[:3])
        if range_of(op.step).low < 1:
            self.guard([f"{step} < 1"], op.error("needs a positive step"))
        names = self.declare_all(op.carried)
        self.assign(names, op.inits)
        counter = self.values[op.counter] = self.fresh("i")
        bounds = f"{upper}" if (lower, step) == (0, 1) else f"{lower}, {upper}, {step}"
        with self.looping(op, f"for {counter} in range({bounds}):"):
            self._run_block(op.body, names)
        self.values.update(zip(op.results, map(self.get, op.carried), strict=True))

    def counting(self, op: InParallel, first: Expr, end: Expr) -> AbstractContextManager[None]:
        """Write the body of a loop over some of the op's iterations."""
        self.values[op.counter] = name = self.fresh("i")
        return self.looping(op, f"for {name} in range({first}, {end}):")

    def _if(self, op: scf.If) -> None:
        names = self.declare_all(op.results)
        for heading, region in zip(
            (f"if {self.truth(op.condition)}:", "else:"), op.regions, strict=True
        ):
            for block in region.blocks:
                with self.indented(heading):
                    self._run_block(block, names)

    def _while(self, op: Operation) -> None:
        before, after = (region.block for region in op.regions)
        inputs, outputs = self.declare_all(before.arguments), self.declare_all(after.arguments)
        self.assign(inputs, op.operands)
        with self.looping(op, "while True:"):
            self._run_block(before, outputs, skip=1)
            with self.indented(f"if not {self.truth(before.terminator.operands[0])}:"):
                self.line("break")
            self._run_block(after, inputs)
        self.values.update(zip(op.results, map(self.get, after.arguments), strict=True))

    # Indices and views.

    def emit_bookkeeping(self, op: Operation) -> None:
        if op.name in _OPERATORS:
            exact = _OPERATORS[op.name](*map(self.expr, op.operands))
            self.values[op.result] = self.named(self.in_64_bits(op, exact))
            return
        source = self.view(op.operands[0])
        match op:
            case memref.Dim():
                self.values[op.result] = self._dim(op, source)
            case memref.Subview():
                self.values[op.result] = self._subview(op, source)
            case memref.CollapseShape():
                self.values[op.result] = self._collapse(op, source)
            case Transpose():
                sizes, strides = (
                    tuple(ns[a] for a in op.order) for ns in (source.sizes, source.strides)
                )
                self.values[op.result] = replace(source, sizes=sizes, strides=strides)
            case memref.ExpandShape():
                self.values[op.result] = self._expand(op, source)
            case _:
                self.values[op.result] = self.cast(op, source)

    def _dim(self, op: memref.Dim, source: View) -> Expr:
        axis = self.expr(op.axis)
        if isinstance(axis, int):
            return source.sizes[axis]
        self.guard(
            [f"not 0 <= {axis} < {len(source.sizes)}"],
            op.error("asks for an axis that is not there"),
        )
        return self.named(
            plus(*(times(f"({axis} == {a})", size) for a, size in enumerate(source.sizes)))
        )

    def _subview(self, op: memref.Subview, source: View) -> View:
        for axis, (offset, size, stride) in enumerate(zip(*op.box, strict=True)):
            limit = known_size(op.source, axis)
            first, count, step = map(range_of, (offset, size, stride))
            room = 0 if limit is None else range_of(limit).low
            is_everything = (offset, stride) == (0, 1) and size == limit
            fits = (
                first.low >= 0
                and count.low >= 0
                and step.low >= 1
                and first.high + (count.high - 1) * step.high < room
            )
            is_tile = (
                stride == 1
                and first.low >= 0
                and count.low >= 0
                and self._ends_by(offset, size, source.sizes[axis])
            )
            if isinstance(stride, int) and stride < 0:
                at, n = self.expr(offset), self.expr(size)
                outside = f"not 0 <= {at} < {source.sizes[axis]} or {n} - 1 > {at} // {-stride}"
                tests = [f"{n} < 0", f"{n} > 0 and ({outside})"]
                self.guard(tests, op.error(f"is out of bounds on axis {axis}"))
            elif not (fits or is_everything or is_tile):
                at, n, by = map(self.expr, (offset, size, stride))
                left = minus(source.sizes[axis], at)
                too_long = (
                    f"{n} > {left}" if by == 1 else f"{by} < 1 or {n} - 1 > ({left} - 1) // {by}"
                )
                tests = [f"{n} < 0"] * (count.low < 0) + [
                    f"{n} > 0 and ({f'{at} < 0 or ' * (first.low < 0)}{too_long})"
                ]
                self.guard(tests, op.error(f"is out of bounds on axis {axis}"))
        offsets, sizes, strides = ([self.expr(index) for index in indices] for indices in op.box)
        return View(
            source.buffer,
            tuple(sizes[axis] for axis in op.kept_axes),
            tuple(times(strides[axis], source.strides[axis]) for axis in op.kept_axes),
            self.named(source.position(offsets), "at"),
        )

    def _ends_by(self, offset: Index, size: Index, limit: Expr) -> bool:
        """Whether `size` is `min(..., limit - offset)`, as the length of a last tile is."""
        if not (isinstance(size, Value) and size.op and size.op.name == "arith.minsi"):
            return False
        rest = size.op.operands[1].op
        if rest is None or rest.name != "arith.subi" or rest.operands[1] is not offset:
            return False
        return self.values.get(rest.operands[0], known(rest.operands[0])) == limit

    def _collapse(self, op: memref.CollapseShape, source: View) -> View:
        groups, steps = op.reassociation, source.strides
        sizes = tuple(self.named(product(source.sizes[a] for a in group), "n") for group in groups)
        if memref.is_contiguous(op.source.type):
            return View(source.buffer, sizes, row_major(sizes), source.offset)
        for outer, inner in op.neighbours:
            gaps = _differ([steps[outer]], [times(steps[inner], source.sizes[inner])])
            tests = [f"{source.sizes[outer]} > 1 and {gap}" for gap in gaps]
            self.guard(tests, op.error("needs contiguous axes to merge"))
        moving = ([a for a in group if op.source.type.shape[a] != 1] or group for group in groups)
        return replace(source, sizes=sizes, strides=tuple(steps[axes[-1]] for axes in moving))

    def _expand(self, op: memref.ExpandShape, source: View) -> View:
        sizes = [self.expr(size) for size in op.sizes]
        strides: list[Expr] = []
        tests = [f"{size} < 0" for size in sizes if isinstance(size, str)]
        for group, size, stride in zip(op.reassociation, source.sizes, source.strides, strict=True):
            strides += row_major([sizes[axis] for axis in group], stride)
            tests += _differ([product(sizes[axis] for axis in group)], [size])
        self.guard(tests, op.error("is given sizes that do not match the number of elements"))
        return View(source.buffer, tuple(sizes), tuple(strides) or row_major(sizes), source.offset)

    def cast(self, op: Operation, source: View) -> View:
        """Give the view its new type, and check whatever that type claims to know."""
        type = op.type
        if not isinstance(type, MemRefType):
            return source  # It is unranked, but the emitter goes on knowing the rank.
        if type.rank != len(source.sizes):
            raise op.error(f"is given something that is not a {type}")
        sizes = tuple(
            had if size == DYNAMIC else size
            for had, size in zip(source.sizes, type.shape, strict=True)
        )
        tests = _differ(source.sizes, sizes)
        if not type.has_layout:
            tests += _differ((*source.strides, source.offset), (*row_major(sizes), 0))
        self.guard(tests, op.error(f"is given something that is not a {type}"))
        return replace(source, sizes=sizes) if type.has_layout else View.dense(source.buffer, sizes)

    # Bounds checks.

    def emit_assertion(self, op: cf.Assert) -> None:
        if op.comparison is None:
            return self.guard([f"not {self.truth(op.condition)}"], op.failure)
        x, y = map(self.expr, op.comparison[::2])
        self.guard([f"not {x} {op.comparison[1]} {y}"], op.failure, x, y)

    def guard(self, tests: Sequence[str], error: Error, *numbers: Expr) -> None:
        """Stop with `error` if any of the tests is true."""
        if tests:
            with self.indented(f"if {' or '.join(tests)}:"):
                self.line(self.failure(error, *numbers))

    def outside(self, buffer: Value, indices: Sequence[Value]) -> list[str]:
        """The tests for an access being out of bounds, less those that can never be true."""
        return [test for pair in enumerate(indices) for test in self._outside_axis(buffer, *pair)]

    def outside_rows(self, buffer: Value, indices: Sequence[Value], lanes: Expr) -> list[str]:
        """The same for a vector, which may run on through the rows of a contiguous buffer."""
        *row, column = indices
        past_the_row = self._outside_axis(buffer, len(row), column, lanes)
        if not (row and past_the_row and memref.is_contiguous(buffer.type)):
            return self.outside(buffer, row) + past_the_row
        view = replace(self.view(buffer), offset=0)
        first, last = (
            view.position(list(map(self.expr, indices))),
            minus(product(view.sizes), lanes),
        )
        past_the_end = f"({' or '.join(past_the_row)}) and not 0 <= {first} <= {last}"
        return [*self.outside(buffer, row), past_the_end]

    def _outside_axis(self, buffer: Value, axis: int, index: Value, length: Expr = 1) -> list[str]:
        size, at = self.view(buffer).sizes[axis], self.expr(index)
        reach, limit, loop = range_of(index), known_size(buffer, axis), loop_counted_by(index)
        tests = [f"{at} < 0"] * (reach.low < 0)
        room = 0 if limit is None else range_of(limit).low
        fits = isinstance(length, int) and reach.high + length <= room
        if not fits and not (length == 1 and loop and self.expr(loop.upper) == size):
            tests.append(f"{length} > {size}" if at == 0 else f"{at} > {minus(size, length)}")
        return tests


def _differ(these: Sequence[Expr], those: Sequence[Expr]) -> list[str]:
    return [f"{x} != {y}" for x, y in zip(these, those, strict=True) if x != y]
