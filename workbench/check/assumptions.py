"""What a user may assume of the inputs: that they are finite, or that they lie in a range."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from workbench.check.distances import in_f64
from workbench.dialects.func import Function
from workbench.ir import Array, Error, ScalarType, limits_of

Assume = Literal["finite"] | tuple[float, float] | None


@dataclass(frozen=True)
class Assumption:
    """Both ends belong to a range. A NaN is in none, and -0.0 is below 0.0."""

    text: str = ""  # It ends a sentence about the inputs. If it is empty, anything goes.
    ends: tuple[float, float] | None = None  # With none, floats need only be finite.

    def require(self, function: Function, inputs: Sequence[Array]) -> None:
        for number, type in enumerate(function.function_type.inputs):
            outside = ~self._inside(inputs[number], type.element)
            if outside.any():
                cause = f"input {number} of @{function.sym_name} holds {inputs[number][outside][0]}"
                raise Error(f"{cause}, but the inputs are assumed {self.text}", function.location)

    def fitted(self, array: Array, element: ScalarType, clip: bool = False) -> Array:
        """The array, with other numbers in place of those that are outside.

        They wrap around into the range, so that they stay as varied as they were. With `clip` they
        go to the nearer end, so that an extreme stays one.
        """
        inside = self._inside(array, element)
        if inside.all():
            return array
        if element.kind == "complex":
            fitted = np.array(array)
            parts = (self.fitted(part, element.real, clip) for part in (array.real, array.imag))
            fitted.real, fitted.imag = parts
            return fitted
        low, high = self._ends_for(element)
        with np.errstate(all="ignore"):
            wide, width = np.nan_to_num(in_f64(array)), float(high) - float(low)
            start, step = (high, -1) if abs(float(high)) < abs(float(low)) else (low, 1)
            wrapped = float(start) + step * np.fmod(np.abs(wide), width + element.is_integer)
            moved = np.where(clip | ~np.isfinite(array) | ~np.isfinite(wrapped), wide, wrapped)
            within = np.clip(moved, float(low), float(high)).astype(array.dtype)
        return np.where(inside, array, np.where(self._inside(within, element), within, low))

    def _inside(self, array: Array, element: ScalarType) -> Array:
        if element.kind == "complex":
            return self._inside(array.real, element.real) & self._inside(array.imag, element.real)
        is_free = element.kind != "float" and (
            self.ends is None or element.kind in ("bool", "index")
        )
        if not self.text or is_free:
            return np.ones(array.shape, bool)
        low, high = self._ends_for(element)
        inside = (low <= array) & (array <= high)
        if element.kind == "float" and low == 0 and not np.signbit(low):
            inside = inside & ~np.signbit(array)
        return np.asarray(inside)

    def _ends_for(self, element: ScalarType) -> tuple[Any, Any]:
        """The least and the greatest number of the type that are inside."""
        dtype, limits = element.dtype, limits_of(element.dtype)
        low, high = self.ends or (float(limits.min), float(limits.max))
        if element.is_integer:
            low, high = max(low, int(limits.min)), min(high, int(limits.max))
            if low <= high and math.ceil(low) <= math.floor(high):
                return dtype.type(math.ceil(low)), dtype.type(math.floor(high))
        else:
            with np.errstate(all="ignore"):
                least, most = np.array([low, high], np.float64).astype(dtype)
                least = np.nextafter(least, most) if float(least) < low else least
                most = np.nextafter(most, least) if float(most) > high else most
            if low <= float(least) <= float(most) <= high:
                return least, most
        raise Error(f"the inputs are assumed {self.text}, but no {element} is")


ANYTHING = Assumption()


def assumption_of(assume: Any) -> Assumption:
    if assume is None:
        return ANYTHING
    if isinstance(assume, str) and assume == "finite":
        return Assumption("finite")
    is_pair = isinstance(assume, tuple | list) and len(assume) == 2
    if is_pair and all(isinstance(x, numbers.Real) for x in assume) and assume[0] <= assume[1]:
        return Assumption(f"from {assume[0]} to {assume[1]}", (assume[0], assume[1]))
    raise Error(f'`assume` must be "finite", or a range such as (0, 1), not {assume!r}')
