"""Small, mechanical ways to break one op of a program, at any stage of its lowering.

Each mutation is a generator over one op. It yields an edit for each way in which it applies: a
function of a rewriter and a random generator. The program is valid after the edit.
"""

import functools
import itertools

import numpy as np

from workbench.dialects import indexing
from workbench.dialects.linalg import Generic
from workbench.dialects.scf import For
from workbench.dialects.shared.combining import combiner_kind, kind_of
from workbench.dialects.shared.reduction import Reduction
from workbench.dialects.vector.reductions import LaneReduction
from workbench.ir import I1, INDEX, SCALARS, MemRefType, TensorType, limits_of, splat_element

LEAST_ULPS = 8  # A thousandth is one ULP of an f16, and no bf16 at all. Those move by so many.
_NARROWER = {"f64": "f32", "f32": "bf16", "f16": "bf16", "bf16": "f8E5M2"}
_NARROWER |= {"i64": "i32", "i32": "i16", "i16": "i8", "ui32": "ui16", "ui64": "ui32"}
_COMMUTING = ("fma", "stablehlo.add", "stablehlo.multiply")  # Complex numbers have no kind.
_FLIPS = {"lt": "le gt", "le": "lt ge", "gt": "ge lt", "ge": "gt le", "eq": "ne", "ne": "eq"}


def _constant(b, value, type):
    name = "stablehlo.constant" if isinstance(type, TensorType) else "arith.constant"
    return b.constant(value, type, name)


def _outermost(op):
    """A masked op has no room for neighbours."""
    return op.parent_op if op.parent_op.name == "vector.mask" else op


def _change_operand(op, position, change):
    def edit(b, rng):
        b.move_before(_outermost(op))
        b.set_operand(op, position, change(b, rng, op.operands[position]))

    return edit


def _change_result(op, change):
    def edit(b, rng):
        outer = _outermost(op)
        uses = list(outer.results[0].uses)
        b.move_before(outer.next)
        changed = change(b, rng, outer.results[0])
        for user, position in uses:
            b.set_operand(user, position, changed)

    return edit


def operand_swapped(op):
    is_commutative = op.results and kind_of(op.name, op.type) or op.name.endswith(_COMMUTING)
    for (i, x), (j, y) in itertools.combinations(enumerate(op.operands), 2):
        if x.type == y.type and x is not y and not is_commutative:

            def edit(b, rng, i=i, j=j, x=x, y=y):
                b.set_operand(op, i, y)
                b.set_operand(op, j, x)

            yield edit


def _constant_changed(op, kinds, change):
    for position, value in enumerate(op.operands):
        if value.op and value.op.is_constant and value.type.element.kind in kinds:
            number = splat_element(value)
            if number is not None and np.isfinite(number):
                yield _change_operand(
                    op, position, lambda b, rng, x, n=number: _constant(b, change(n, rng), x.type)
                )


def constant_off_by_one(op):
    def moved(number, rng):
        one = number.dtype.type(1)
        return number + one if rng.random() < 0.5 else number - one

    return _constant_changed(op, ("int", "uint", "index", "float", "complex"), moved)


def constant_off_by_a_thousandth(op):
    def moved(number, rng):
        share = max(1e-3, LEAST_ULPS * float(limits_of(number.real.dtype).eps))
        return number.item() * (1 + rng.choice([share, -share])) or share

    return _constant_changed(op, ("float", "complex"), moved)


def comparison_flipped(op):
    for key in ("predicate", "comparison_direction"):
        old = op.attributes.get(key, "")
        for new in _FLIPS.get(old[-2:].lower(), "").split():
            new = old[:-2] + (new.upper() if old.isupper() else new)
            yield lambda b, rng, key=key, new=new: b.set_attribute(op, key, new)


def _reduced(op):
    """For a reduction of any level: its kind, its source's position and a reduced axis of that."""
    if isinstance(op, Reduction) and op.axes and not any(op.axes.values()):
        return combiner_kind(op.body), op.operands.index(op.inputs[0]), max(op.axes)
    if isinstance(op, LaneReduction):
        return op.combining, 0, max(op.attributes.get("reduction_dims") or [0])
    if isinstance(op, Generic) and op.on_tensors and op.reduction_loops and len(op.inputs) == 1:
        axes = [a for i, a in op.axes_of_loop(op.reduction_loops[-1]) if i == 0]
        return combiner_kind(op.body), 0, axes[0] if axes else None
    return None, None, None


def _dropping(op, choose):
    """The chosen places along the reduced axis get the neutral value, in one row or in all."""
    kind, position, axis = _reduced(op)
    if kind is None or axis is None:
        return
    type = op.operands[position].type
    if not type.is_static or type.size == 0 or any(getattr(type, "scalable", ())):
        return

    def change(b, rng, source):
        kept = np.ones(type.shape, bool)
        where = [rng.randrange(n) for n in type.shape] if rng.random() < 0.5 else None
        where = where or [slice(None)] * type.rank
        where[axis] = choose(rng, type.shape[axis])
        kept[tuple(where)] = False
        select = "stablehlo.select" if isinstance(type, TensorType) else "arith.select"
        neutral = _constant(b, kind.neutral(type.element), type)
        return b.value(select, _constant(b, kept, type.with_element(I1)), source, neutral)

    yield _change_operand(op, position, change)


def _is_combining(op):
    """Whether it adds something to a running value: one that a loop carries, or keeps in memory."""
    if not op.results or not kind_of(op.name, op.type) or op.type.element == INDEX:
        return False
    return any(x.op is None or x.op.name.endswith("load") for x in op.operands)


def element_dropped(op):
    yield from _dropping(op, lambda rng, size: rng.randrange(size))
    loop = op.parent_op
    if isinstance(loop, For) and _is_combining(op):
        bounds = [indexing.known(x) for x in (loop.lower, loop.upper, loop.step)]
        if all(isinstance(n, int) for n in bounds) and range(*bounds):

            def skip(b, rng, total):
                is_it = indexing.compare(b, "eq", loop.counter, rng.choice(range(*bounds)))
                return b.value("arith.select", is_it, rng.choice(op.operands), total)

            yield _change_result(op, skip)


def tail_dropped(op):
    yield from _dropping(op, lambda rng, size: slice(size - (size % 8 or 1), None))
    if isinstance(op, For):
        yield _change_operand(op, 1, lambda b, rng, x: b.value("arith.subi", x, op.step))
    if op.name == "vector.create_mask":
        last = len(op.operands) - 1
        yield _change_operand(op, last, lambda b, rng, x: b.value("arith.subi", x, b.index(1)))


def initial_value_twice(op):
    kind, _, _ = _reduced(op)
    if kind is None or kind.idempotent or not op.type.is_static:
        return
    start = op.operands[-1]
    if (number := splat_element(start)) is not None and number == kind.neutral(op.type.element):
        return
    if isinstance(op, LaneReduction):
        if op.acc:
            yield _change_result(op, lambda b, rng, total: kind.build(b, total, start))
        return
    if op.type.element.kind != "bool":
        name = {"add": "add", "mul": "multiply", "xor": "xor"}[kind.name]
        position = len(op.operands) - 1
        yield _change_operand(op, position, lambda b, rng, x: b.value(f"stablehlo.{name}", x, x))


def accumulator_narrowed(op):
    is_repeated = any(isinstance(x, For | Reduction | Generic) for x in op.ancestors())
    if not (is_repeated and _is_combining(op)) or isinstance(op.type, MemRefType):
        return
    if name := _NARROWER.get(op.type.element.name):
        narrow = op.type.with_element(SCALARS[name])
        if isinstance(op.type, TensorType):
            steps = [("stablehlo.convert", narrow), ("stablehlo.convert", op.type)]
        elif op.type.element.is_integer:
            steps = [("arith.trunci", narrow), ("arith.extsi", op.type)]
        elif narrow.element.bits < op.type.element.bits:
            steps = [("arith.truncf", narrow), ("arith.extf", op.type)]
        else:  # From f16 to bf16 is no `truncf`.
            f32 = op.type.with_element(SCALARS["f32"])
            steps = [("arith.extf", f32), ("arith.truncf", narrow)]
            steps += [("arith.extf", f32), ("arith.truncf", op.type)]

        def there_and_back(b, rng, total):
            return functools.reduce(lambda x, step: b.value(step[0], x, type=step[1]), steps, total)

        yield _change_result(op, there_and_back)


MUTATIONS = [
    operand_swapped,
    constant_off_by_one,
    constant_off_by_a_thousandth,
    comparison_flipped,
    element_dropped,
    tail_dropped,
    initial_value_twice,
    accumulator_narrowed,
]
