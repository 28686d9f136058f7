"""What a traced array refuses, since it would need its numbers; and what to write instead."""

import operator
from typing import Any

import numpy as np

from workbench.frontend.tracing.numbers import fix, numbers_of
from workbench.ir import Error, Value

INTO_TRACED = "to fill an array with traced values, make it with np.zeros(shape, like=x)"


class NeedsNumbers(Error):
    """Something asked a traced value for its numbers."""


class Numberless:
    __slots__ = ()
    number: Any
    is_scalar: bool

    @property
    def value(self) -> Value:
        raise NotImplementedError

    @property
    def known(self) -> Any:
        """What this stands for, if it was made from constants alone. Else None."""
        array = numbers_of(self.value)
        if array is None or not self.is_scalar:
            return array
        return array[()] if self.number is None else self.number

    def _needed(self, otherwise: str, may_fix: bool = False) -> Any:
        if (known := self.known) is not None:
            return known
        if may_fix and type(self.number) in (int, bool) and fix(self.value, self.number):
            return self.number
        raise NeedsNumbers(otherwise)

    def __format__(self, spec: str) -> str:
        cause = f"a traced value has no number to format as `{spec}`; return it instead"
        return format(self._needed(cause), spec) if spec else repr(self)

    def __bool__(self) -> bool:
        return bool(
            self._needed(
                "an `if`, `while`, `and`, `or` or `not` needs the truth of a traced value, which "
                "has no numbers yet; use np.where(condition, a, b), or & | ~",
                may_fix=True,
            )
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        known = self._needed(
            "a traced array has no numbers, so it cannot become or index an ordinary array; use "
            f"np.take(table, indices), or make the table an argument; {INTO_TRACED}",
            may_fix=True,
        )
        return np.array(known, dtype, copy=copy or None)

    def _as_number(self) -> Any:
        return self._needed(
            "a traced value has no number yet, so it cannot be a Python number; use np.sqrt and "
            f"the like instead of `math`, and .astype instead of float(); {INTO_TRACED}",
            may_fix=True,
        )

    def __int__(self) -> int:
        return int(self._as_number())

    def __float__(self) -> float:
        return float(self._as_number())

    def __complex__(self) -> complex:
        return complex(self._as_number())

    def item(self, *position: Any) -> Any:
        return np.asarray(self._as_number()).item(*position)

    def tolist(self) -> Any:
        return np.asarray(self._as_number()).tolist()

    def __index__(self) -> int:
        return operator.index(
            self._needed(
                "a traced value has no number yet, so it cannot be a count, a size, an axis or a "
                "list index; take it from a shape, or pass it as a Python int",
                may_fix=True,
            )
        )
