"""Computing one tile of the scores, straight from the tensors that they are made of."""

from collections.abc import Sequence

from workbench import build
from workbench.dialects import stablehlo
from workbench.dialects.stablehlo.dots import AnyDot
from workbench.ir import I32, AffineMap, Index, Operation, TensorType, Value, splat_element
from workbench.ir.affine import AffineExpr, Sym
from workbench.passes.online_softmax.places import COLUMN, ROW, Place, source_of
from workbench.passes.shared.whole_tensors import dot

Term = tuple[Value, Place]


def is_worked_out(x: Value, place: Place) -> bool:
    """Whether a tile of `x` is computed. Otherwise it is cut from the whole."""
    if not (ROW in place and COLUMN in place and x.op):
        return False
    if isinstance(x.op, AnyDot):
        (_, left), (_, right) = factors(x.op, place)
        is_plain = all(factor.type.element == x.type.element for factor in x.op.operands)
        return is_plain and (ROW in left, ROW in right) == (COLUMN in right, COLUMN in left)
    return x.op.is_elementwise and x.op.name.startswith(("stablehlo.", "chlo."))


def products_in(x: Value, place: Place) -> set[Operation]:
    """The dots whose tiles are computed on the way to a tile of `x`."""
    found: set[Operation] = set()
    pending, seen = [(x, place)], set()
    while pending:
        x, place = term = source_of(*pending.pop())
        if term not in seen and is_worked_out(x, place) and x.op:
            seen.add(term)
            found |= {x.op} if isinstance(x.op, AnyDot) else set()
            pending += [] if isinstance(x.op, AnyDot) else _operands(x.op, place)
    return found


def factors(op: AnyDot, place: Place) -> list[Term]:
    """Both operands, with the place of each that goes into a place of the result."""
    left, right = op.sides
    batch, free = place[: len(left.batch)], place[len(left.batch) :]
    terms = []
    for x, side, own in zip(op.operands, op.sides, (free, free[len(left.free) :]), strict=True):
        axes = dict(zip(side.batch + side.free, batch + own, strict=False))
        axes |= {axis: whole_axis(n) for n, axis in enumerate(side.contracting)}
        terms.append((x, tuple(axes[axis] for axis in range(x.type.rank))))
    return terms


def whole_axis(number: int) -> AffineExpr:
    """In a place: every position along this axis."""
    return Sym(number)


def _operands(op: Operation, place: Place) -> list[Term]:
    return [(x, place if x.type.rank else ()) for x in op.operands]


class Tile:
    """Some rows and some columns, at one position in the batch."""

    def __init__(self, corner: Sequence[Index], rows: int, columns: int) -> None:
        self.corner, self.shape = corner, (rows, columns)
        self._made: dict[Term, Value] = {}

    def of(self, x: Value, place: Place) -> Value:
        """A matrix of this tile's shape."""
        term = source_of(x, place)
        if term not in self._made:
            self._made[term] = self._make(*term)
        return self._made[term]

    def _make(self, x: Value, place: Place) -> Value:
        op, type = x.op, TensorType(self.shape, x.type.element)
        if (number := splat_element(x)) is not None:
            return build.constant(number, type)
        if op is None or not is_worked_out(x, place) or isinstance(op, stablehlo.Iota):
            dims = [n for n, axis in enumerate((ROW, COLUMN)) if axis in place]
            return build.broadcast(self._lines(x, place), self.shape, dims)
        if isinstance(op, AnyDot):
            rows, columns = sorted(factors(op, place), key=lambda term: COLUMN in term[1])
            summed = [whole_axis(n) for n in range(len(op.sides[0].contracting))]
            axes = range(1, len(summed) + 1)
            left, right = self.cut(*rows, [ROW, *summed]), self.cut(*columns, [COLUMN, *summed])
            return dot(left, right, (axes, axes))
        return op.with_values([self.of(*term) for term in _operands(op, place)], [type]).result

    def _lines(self, x: Value, place: Place) -> Value:
        """The part of `x` in this tile, with only the axes along which it varies."""
        order: list[AffineExpr] = [axis for axis in (ROW, COLUMN) if axis in place]
        if not isinstance(x.op, stablehlo.Iota):
            return self.cut(x, place, order)
        # The comparison of two iotas, which is a causal mask, must not be made whole either.
        starts, sizes = self.box(x, place)
        axis, shape = x.op.iota_dimension, [sizes[place.index(each)] for each in order]
        first = build.reshape(build.index_tensor([starts[axis]]).to(I32), [])
        counts = build.broadcast(first, shape, [])
        if place[axis] in order:
            counts += build.iota(shape, order.index(place[axis]), I32)
        return counts.to(x.type.element)

    def box(self, x: Value, place: Place) -> tuple[list[Index], list[int]]:
        firsts = tuple(0 if isinstance(axis, Sym) else axis for axis in place)
        starts = build.apply_map(AffineMap(len(self.corner), firsts), self.corner)
        lengths = dict[AffineExpr, int](zip((ROW, COLUMN), self.shape, strict=True))
        axes = zip(place, x.type.shape, strict=True)
        return starts, [n if isinstance(at, Sym) else lengths.get(at, 1) for at, n in axes]

    def cut(self, x: Value, place: Place, order: Sequence[AffineExpr]) -> Value:
        """A slice of `x` that has these axes of the place, in this order."""
        kept = [n for n, axis in enumerate(place) if axis in order]
        part = build.take_slice(x, *self.box(x, place), None, kept)
        return build.transpose(part, [kept.index(place.index(axis)) for axis in order])
