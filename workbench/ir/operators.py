"""Python's operators on values. `x + y` makes an op, and `workbench.build` chooses which.

A new op goes where the current builder points. While a pattern runs, that is its rewriter.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from workbench.ir import hooks
from workbench.ir.errors import Error

if TYPE_CHECKING:
    from workbench.ir.builder import Builder
    from workbench.ir.operation import Value
    from workbench.ir.types import ScalarType

CURRENT_BUILDER: ContextVar[Builder | None] = ContextVar("builder", default=None)


def current_builder() -> Builder:
    if (builder := CURRENT_BUILDER.get()) is None:
        raise Error("an op can be made only while a pattern or a pass runs")
    return builder


def _both_ways(name: str) -> tuple[Callable[[Any, Any], Value], Callable[[Any, Any], Value]]:
    """The methods for `x + 1` and for `1 + x`."""
    return lambda x, y: hooks.apply(name, x, y), lambda x, y: hooks.apply(name, y, x)


def _comparison(direction: str) -> Callable[[Any, Any], Value]:
    def compare(x: Any, y: Any) -> Value:
        test = current_builder().latest_comparison = hooks.apply(direction, x, y)
        return test

    return compare


class Operators:
    """`==` still asks whether two values are the same one, so the IR's comparison is `equals`."""

    __slots__ = ()
    __array_ufunc__ = None  # This makes NumPy leave `array * value` to the value.

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("subtract")
    __mul__, __rmul__ = _both_ways("multiply")
    __truediv__, __rtruediv__ = _both_ways("divide")
    __floordiv__, __rfloordiv__ = _both_ways("floor_divide")
    __pow__, __rpow__ = _both_ways("power")
    __and__, __rand__ = _both_ways("and")
    __or__, __ror__ = _both_ways("or")
    __xor__, __rxor__ = _both_ways("xor")
    __lshift__, __rlshift__ = _both_ways("shift_left")
    __rshift__, __rrshift__ = _both_ways("shift_right_arithmetic")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("LT", "LE", "GT", "GE"))
    equals, differs = _comparison("EQ"), _comparison("NE")

    def __neg__(self) -> Value:
        return hooks.apply("negate", self)

    def __invert__(self) -> Value:
        return hooks.apply("not", self)

    def __abs__(self) -> Value:
        return hooks.apply("abs", self)

    def to(self, element: ScalarType) -> Value:
        """The same numbers in another element type."""
        return hooks.convert(self, element)

    def __bool__(self) -> bool:
        """Any value is true, so `if x < y:` would go the same way for all inputs. It is refused."""
        if self is getattr(CURRENT_BUILDER.get(), "latest_comparison", None):
            raise Error(
                "a comparison of values is decided when the program runs, so Python's `if`, `and`, "
                "`or`, `min` and `max` cannot use it; build.select, build.when, `&` and `|` can"
            )
        return True
