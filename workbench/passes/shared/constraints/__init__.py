"""Writing down what ops need of their sizes, before a rewrite takes those ops away.

`ir/constraints.py` says what a constraint is. Most hold whatever the inputs are, as when a tensor
is added to its own exponential. Following sizes as formulas shows which, and those need no check.
"""

from collections.abc import Sequence

from workbench.dialects import tensor
from workbench.dialects.arith import CompareIntegers
from workbench.dialects.cf import PREDICATES, Assert
from workbench.dialects.func import Function
from workbench.dialects.stablehlo import DynamicBroadcastInDim
from workbench.ir import DYNAMIC, UNIT, Block, Constraints, Operation, Size, TensorType, Value
from workbench.ir.constraints import Relation
from workbench.passes.shared.constraints import formulas
from workbench.passes.shared.constraints.knowledge import Knowledge
from workbench.rewrite import Rewriter, pattern


@pattern(Function)
def assert_constraints(op: Function, rewriter: Rewriter, *, marks_broadcasts: bool = False) -> None:
    """Check at run time what a `?` kept the verifier from checking. Loops take sizes on trust.

        stablehlo.add %x, %y : tensor<?xf32>
    becomes
        cf.assert (dim %x == dim %y), "stablehlo.add needs operands of one shape, ..."
        stablehlo.add %x, %y : tensor<?xf32>

    With `marks_broadcasts`, each broadcast is also told which of its `?` axes cannot stretch.
    """
    known = Knowledge()

    def visit(block: Block) -> None:
        for inner in block.ops:
            if isinstance(inner, Assert) and inner.comparison:
                x, relation, y = inner.comparison
                claim = known.index(x), relation, known.index(y)
                if known.proves(*claim):
                    rewriter.erase(inner)
                known.assume(*claim)
                continue
            known.read(inner)
            if inner.has_open_constraints and not _Asserting(inner, rewriter, known).may_run():
                continue
            if marks_broadcasts and isinstance(inner, DynamicBroadcastInDim):
                _mark_fixed_axes(inner, rewriter, known)
            for nested in (nested for region in inner.regions for nested in region.blocks):
                with known.inside_region():
                    visit(nested)

    if any(inner.has_open_constraints or isinstance(inner, Assert) for inner in op.walk()):
        visit(op.body)
    if not rewriter.changed:
        rewriter.skip("no `?` in it leaves a size to be checked at run time")


def _mark_fixed_axes(op: DynamicBroadcastInDim, rewriter: Rewriter, known: Knowledge) -> None:
    """A program's own promise is replaced by what is proven, since lowering will rely on it."""
    before, after = known.shape(op.operand), known.shape(op.result)
    fixed = tuple(
        axis
        for axis, to in enumerate(op.broadcast_dimensions)
        if op.operand.type.shape[axis] == DYNAMIC
        and axis not in op.known_expanding_dimensions
        and known.proves(before[axis], "==", after[to])
    )
    if fixed != op.known_nonexpanding_dimensions:
        rewriter.set_attribute(op, "known_nonexpanding_dimensions", fixed)


class _Asserting(Constraints):
    maximum = staticmethod(formulas.maximum)
    if_equal = staticmethod(formulas.if_equal)

    def __init__(self, op: Operation, rewriter: Rewriter, known: Knowledge) -> None:
        super().__init__(op)
        self._b, self._known = rewriter, known
        self._is_doomed = False

    def may_run(self) -> bool:
        """Assert the op's constraints. If one is sure to fail, leave only the assertion."""
        op, b = self.op, self._b
        b.move_before(op)
        b.location, b.origin = op.location, op.id
        op.constrain(self)
        if not (self._is_doomed and op.results and isinstance(op.type, TensorType)):
            return True
        unreached = [
            tensor.Empty.of([0 for n in type.shape if n < 0], type=type) for type in op.result_types
        ]
        b.replace(op, unreached)
        return False

    def shape(self, operand: Value) -> Sequence[Size]:
        return self._known.shape(operand)

    def numbers(self, operand: Value, shape: Sequence[int]) -> Sequence[Size]:
        return self._known.numbers(operand, shape)

    def require(self, x: Size, relation: Relation, y: Size, cause: str) -> None:
        if self._is_doomed or self._known.proves(x, relation, y):
            return
        message = f"{self.op.name} {cause}"
        sides = [formulas.built(size) for size in (x, y)]
        holds = CompareIntegers.of(sides, predicate=PREDICATES[relation])
        Assert.make(holds, msg=message, shows_numbers=True)
        self._is_doomed = self._known.refutes(x, relation, y)
        self._known.assume(x, relation, y)

    def gives(self, sizes: Sequence[Size], results: Sequence[Value] = ()) -> None:
        super().gives(sizes, results)
        for result in results or self.op.results:
            self._known.note_shape(result, sizes)
