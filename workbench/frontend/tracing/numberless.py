"""What a traced array refuses, since it would need its numbers; and what to write instead."""

from typing import Any, NoReturn

from workbench.ir import Error

INTO_TRACED = "to fill an array with traced values, make it with np.zeros(shape, like=x)"


class NeedsNumbers(Error):
    """Something asked a traced value for its numbers."""


class Numberless:
    __slots__ = ()
    number: Any

    def __format__(self, spec: str) -> str:
        if spec:
            raise NeedsNumbers(
                f"a traced value has no number to format as `{spec}`; return it instead"
            )
        return repr(self)

    def __bool__(self) -> NoReturn:
        raise NeedsNumbers(
            "an `if`, `while`, `and`, `or` or `not` needs the truth of a traced value, which has "
            "no numbers yet; use np.where(condition, a, b), or & | ~"
        )

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        if type(self.number) is int:  # As in np.arange(n).
            self.__index__()
        raise NeedsNumbers(
            "a traced array has no numbers, so it cannot become or index an ordinary array; "
            "leave out np.asarray, use np.stack instead of np.array([a, b]), and make a table an "
            "argument to index it; "
            f"{INTO_TRACED}"
        )

    def _as_number(self, *args: Any) -> NoReturn:
        raise NeedsNumbers(
            "a traced value has no number yet, so it cannot be a Python number; use np.sqrt and "
            f"the like instead of `math`, and .astype instead of float(); {INTO_TRACED}"
        )

    __int__ = __float__ = __complex__ = item = tolist = _as_number

    def __index__(self) -> NoReturn:
        raise NeedsNumbers(
            "a traced value has no number yet, so it cannot be a count, a size, an axis or a list "
            "index; take it from a shape, or fix it before tracing, as in "
            "wb.trace(lambda x: f(x, 3), x)"
        )
