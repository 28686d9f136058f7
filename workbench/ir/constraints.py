"""What an op needs of its sizes.

A type may leave a size open, as `?`, and some ops take sizes from an operand. So an op states its
needs once, in `constrain`, and three readers make of that what they can:

    the verifier      compares the sizes that the types give      `FromTypes`
    the interpreter   compares those of the arrays at hand        `FromArrays`
    the passes        write a `cf.assert` for each comparison     `assert_constraints`

All three report the same sentence, with the two numbers in place of its two `%d`.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from workbench.ir.types import DYNAMIC

if TYPE_CHECKING:
    from workbench.ir.operation import Operation, Value

Size = Any
"""An int, or something that stands for one and has `+`, `-`, `*` and `//`."""

Relation = Literal["==", "<=", ">="]
RELATIONS = {"==": operator.eq, "<=": operator.le, ">=": operator.ge}


def with_numbers(cause: str, x: int, y: int) -> str:
    return cause.replace("%d", str(x), 1).replace("%d", str(y), 1)


class Constraints:
    """Works on ints. A subclass says where they come from, and what stands for the others."""

    def __init__(self, op: Operation) -> None:
        self.op = op

    def shape(self, operand: Value) -> Sequence[Size]:
        raise NotImplementedError

    def numbers(self, operand: Value, shape: Sequence[int]) -> Sequence[Size]:
        """The elements of an operand that holds integers in this shape, in row-major order."""
        raise NotImplementedError

    def maximum(self, x: Size, y: Size) -> Size:
        return max(x, y)

    def if_equal(self, x: Size, y: Size, then: Size, otherwise: Size) -> Size:
        return then if x == y else otherwise

    def require(self, x: Size, relation: Relation, y: Size, cause: str) -> None:
        """`cause` continues a sentence that starts with the op's name."""
        if not RELATIONS[relation](x, y):
            raise self.op.error(with_numbers(cause, x, y))

    def same(self, x: Size, y: Size, cause: str) -> Size:
        """Require two sizes to be equal, and give the one that says more."""
        self.require(x, "==", y, cause)
        return y if isinstance(y, int) else x

    def one_shape(self, operands: Iterable[Value], what: str = "operands") -> Sequence[Size]:
        """Require operands of one rank to have one shape, and give it."""

        def both(first: Sequence[Size], second: Sequence[Size]) -> list[Size]:
            return [
                self.same(x, y, f"needs {what} of one shape, but got %d and %d on axis {axis}")
                for axis, (x, y) in enumerate(zip(first, second, strict=True))
            ]

        return functools.reduce(both, map(self.shape, operands))

    def gives(self, sizes: Sequence[Size], results: Sequence[Value] = ()) -> None:
        """Say what sizes the results have, or some of them. Their types must agree."""
        for result in results or self.op.results:
            for axis, (size, written) in enumerate(zip(sizes, result.type.shape, strict=True)):
                if written != DYNAMIC:
                    cause = f"gives %d elements on axis {axis}, which is not a {result.type}"
                    self.require(size, "==", written, cause)


class FromArrays(Constraints):
    def __init__(self, op: Operation, arrays: Sequence[Any]) -> None:
        super().__init__(op)
        self._arrays = dict(zip(op.operands, arrays, strict=True))

    def shape(self, operand: Value) -> Sequence[int]:
        return self._arrays[operand].shape

    def numbers(self, operand: Value, shape: Sequence[int]) -> Sequence[int]:
        """As indices, so the upper half of `ui64` saturates."""
        return [min(int(number), 2**63 - 1) for number in self._arrays[operand].flat]


class _Unknown:
    """A `?`. Whatever is computed from it is unknown too."""

    def _absorb(self, other: Size) -> _Unknown:
        return self

    __add__ = __sub__ = __mul__ = __floordiv__ = _absorb
    __radd__ = __rsub__ = __rmul__ = __rfloordiv__ = _absorb


_UNKNOWN = _Unknown()


class FromTypes(Constraints):
    """Leaves to run time whatever depends on a `?`, or on the elements of an operand."""

    def shape(self, operand: Value) -> Sequence[Size]:
        return [_UNKNOWN if size == DYNAMIC else size for size in operand.type.shape]

    def numbers(self, operand: Value, shape: Sequence[int]) -> Sequence[Size]:
        return [_UNKNOWN] * math.prod(shape)

    def maximum(self, x: Size, y: Size) -> Size:
        return _UNKNOWN if _UNKNOWN in (x, y) else max(x, y)

    def if_equal(self, x: Size, y: Size, then: Size, otherwise: Size) -> Size:
        is_open = _UNKNOWN in (x, y) and then != otherwise
        return _UNKNOWN if is_open else super().if_equal(x, y, then, otherwise)

    def require(self, x: Size, relation: Relation, y: Size, cause: str) -> None:
        if _UNKNOWN not in (x, y):
            super().require(x, relation, y, cause)

    def gives(self, sizes: Sequence[Size], results: Sequence[Value] = ()) -> None:
        """Verifiers compare whole types, which makes a better message."""
