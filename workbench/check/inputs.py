"""Inputs for a program that was given none: ordinary ones, and the edges at which faults hide."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.check.numbers import constants_of
from workbench.check.survey import exact_range
from workbench.dialects.func import Function
from workbench.ir import DYNAMIC, Array, Error, ScalarType, Type, VectorType, limits_of, module_of
from workbench.limits import require_memory, within_limits

DYNAMIC_SIZE = 67  # Odd, and longer than any vector that a pass chooses, so that masks are at work.
VSCALE = 2
MAX_ELEMENTS = 2**28
MAX_SIZE = 12  # Of an integer that may become a size. A huge one would use up the memory.

Shape = tuple[int, ...]
Sizes = Callable[[int, int], int]
"""From the number of an input and one of its axes to the size of the `?` there."""


@dataclass
class Draw:
    """What a recipe may use to fill one array."""

    rng: np.random.Generator
    shape: Shape
    element: ScalarType
    constants: Sequence[float]  # The numbers that the program itself mentions.

    @property
    def floats(self) -> Any:
        return limits_of(self.element.real.dtype)

    @property
    def integers(self) -> Any:
        return limits_of(self.element.dtype)

    def normal(self) -> Array:
        return self.rng.standard_normal(self.shape)

    def between(self, low: int, high: int) -> Array:
        """A negative number wraps around in an unsigned type."""
        return self.rng.integers(low, high, self.shape, endpoint=True)

    def out_of(self, choices: Sequence[Any], dtype: Any = np.float64) -> Array:
        return np.array(choices, dtype)[self.rng.integers(len(choices), size=self.shape)]

    def magnitudes(self, low: float, high: float) -> Array:
        """Of either sign, and with every exponent from `low` to `high` as likely."""
        exponents = self.rng.uniform(
            math.log2(min(low, high)), math.log2(max(low, high)), self.shape
        )
        return self.out_of([-0.999, 0.999]) * np.exp2(exponents)

    def sprinkled(self, choices: Sequence[float]) -> Array:
        """About one to a row, so that some rows have none and some have several."""
        chance = self.rng.choice([0.5, 1]) / max(2, *self.shape, 0)
        return np.where(self.rng.random(self.shape) < chance, self.out_of(choices), self.normal())

    def distinct(self) -> Array:
        return self.rng.permutation(math.prod(self.shape)).reshape(self.shape)

    def any_integers(self) -> Array:
        return self.between(-(2**63), 2**63 - 1)

    def integer_edges(self) -> Array:
        low, high, bits = int(self.integers.min), int(self.integers.max), self.element.bits
        edges = [low, low, low + 1, high, high, high // 2 + 1, -1, -1, 0, 1, 2, bits - 1, bits]
        return self.out_of([n % 2**64 for n in edges], np.uint64)

    def float_edges(self) -> Array:
        sizes = [0, 1, math.inf, float(self.floats.max), float(self.floats.smallest_normal)]
        return self.out_of([math.nan, 2, *sizes, *(-float(size) for size in sizes)])

    def near_constants(self) -> Array:
        """A threshold is wrong by one, or on the wrong side, only for the numbers next to it."""
        chosen = self.out_of([0, *self.constants]) * self.out_of([1, 1, -1])
        return chosen + self.out_of([0, 0, 1, -1])

    def exact_terms(self) -> Array:
        """As many small whole numbers as can be added up with no rounding, and zeros between.

        Their sum is then the same in any order, however long it is and however narrow its type.
        """
        room = exact_range(self.element) * self.rng.choice([0.1, 0.8])
        mean = room / max(1, self.rng.choice([math.prod(self.shape), max(self.shape, default=1)]))
        if self.rng.random() < 0.3:  # A few large ones, so that a single lane fills up.
            return self.between(0, int(room / 2)) * (self.rng.random(self.shape) < 2 * mean / room)
        if mean >= 1:
            return self.between(0, int(min(2 * mean, room, 2**20)))
        return self.rng.random(self.shape) < mean


Recipe = Callable[[Draw], Array]


@dataclass(frozen=True)
class Kind:
    """One kind of input: a recipe for floats, and one for integers."""

    name: str
    floats: Recipe
    integers: Recipe
    imaginary: Recipe | None = None  # If the two parts of a complex number are not alike.
    only: int | None = None  # The one input that it is for. The others get positive numbers.


def _digits(d: Draw) -> Array:
    return d.between(-9 if d.element.kind == "int" else 0, 2 if d.element.kind == "index" else 9)


def around(number: float) -> Kind:
    """Floats within a few hundredths of it, and integers that are as odd or as even."""
    return Kind(
        f"numbers around {number:g}",
        lambda d: number + d.normal() * min(1, abs(number) or 1) / 32,
        lambda d: 2 * d.any_integers() + int(number) % 2,
        lambda d: d.normal() / 32,
    )


def throughout(number: float) -> Kind:
    """With any noise, two long products may round their way to the same result."""

    def everywhere(d: Draw) -> Array:
        return d.out_of([number])

    return Kind(f"{number:g} throughout", everywhere, everywhere, lambda d: d.out_of([0]))


RANDOM = Kind("random numbers", Draw.normal, _digits)
TIES = Kind("ties and duplicates", lambda d: d.between(-2, 3), lambda d: d.between(0, 2))
DISTINCT = Kind("distinct positive numbers", lambda d: 1 + 2 * np.abs(d.normal()), Draw.distinct)
LARGE = Kind("large numbers", lambda d: 100 * d.normal(), lambda d: d.between(-300, 300))
EXACT = Kind("whole numbers that add up exactly", Draw.exact_terms, lambda d: d.between(0, 1))
FAR_BELOW = Kind(
    "large negative numbers", lambda d: -1000 - d.normal(), lambda d: d.between(-300, -100)
)
FAR_ABOVE = Kind(
    "large positive numbers", lambda d: 1000 + d.normal(), lambda d: d.between(100, 127)
)
KINDS = (
    RANDOM,
    TIES,
    Kind("negative numbers", lambda d: -1 - 2 * np.abs(d.normal()), lambda d: d.between(-9, -1)),
    Kind("NaNs", lambda d: d.sprinkled([math.nan]), lambda d: d.between(-1, 5)),
    Kind("infinities", lambda d: d.sprinkled([math.inf, -math.inf]), Draw.integer_edges),
    Kind("tiny numbers", lambda d: d.magnitudes(d.floats.smallest_subnormal, 1e-3), _digits),
    LARGE,
    Kind("huge numbers", lambda d: d.magnitudes(1e3, d.floats.max), Draw.any_integers),
    FAR_BELOW,
    Kind("zeros of both signs", lambda d: d.out_of([0.0, -0.0]), lambda d: d.between(-1, 1)),
    Kind("negative zeros", lambda d: d.out_of([-0.0]), lambda d: d.between(0, 0)),
    DISTINCT,
    Kind("halves", lambda d: d.between(-7, 7) / 2, lambda d: d.between(1, 40)),
    EXACT,
    around(1),  # A long product of any others soon is zero, or infinite.
    Kind("the program's own constants", Draw.near_constants, Draw.near_constants),
    Kind("every edge at once", Draw.float_edges, Draw.integer_edges),
    Kind(
        "one edge throughout",
        lambda d: d.float_edges().flat[:1],
        lambda d: d.integer_edges().flat[:1],
    ),
    FAR_ABOVE,
    Kind("zeros and ones", lambda d: d.out_of([0.0, -0.0, 1, -1]), lambda d: d.between(-1, 1)),
)
MIXED = replace(RANDOM, name="another kind of number in each input")


def infinities_in(position: int) -> Kind:
    """An infinity gets far only if the other inputs are harmless: no zero, and nothing negative."""
    name = f"infinities in input {position} alone"
    return replace(
        DISTINCT, name=name, floats=lambda d: d.sprinkled([math.inf, -math.inf]), only=position
    )


class InputMaker:
    """Makes up the inputs of one function. The same request gives the same arrays every time."""

    def __init__(
        self, function: Function, vscale: int | None = None, constants: Sequence[float] = ()
    ) -> None:
        """`constants` are numbers to aim at, beside those of the function."""
        self.function, self.vscale = function, vscale or VSCALE
        self.types = function.function_type.inputs
        ops = list(module_of(function).walk())
        self.constants = list(dict.fromkeys([*constants_of(function), *constants]))
        self._integers_may_be_sizes = any(
            value.type.element.is_integer
            and not (op.results and op.type.is_static and op.type.element.kind != "index")
            for op in ops
            if "dynamic_" in op.name or "index_cast" in op.name
            for value in op.operands
        )

    def make(self, kind: Kind, sizes: Sizes, seed: int) -> list[Array]:
        rng = np.random.default_rng(seed)
        with np.errstate(all="ignore"), within_limits("making up inputs", self.function.location):
            return [
                self._array(
                    kind if kind.only in (None, i) else DISTINCT,
                    Draw(rng, self._shape(i, type, sizes), type.element, self.constants),
                )
                for i, type in enumerate(self.types)
            ]

    def tamed(self, array: Array, element: ScalarType) -> Array:
        """The array, but with small numbers if they may become sizes."""
        may_be_sizes = element.kind in ("int", "uint") and self._integers_may_be_sizes
        if may_be_sizes or element.kind == "index":
            return np.asarray(array.astype(np.int64) % (MAX_SIZE + 1)).astype(array.dtype)
        return array

    def _shape(self, number: int, type: Type, sizes: Sizes) -> Shape:
        shape = tuple(
            sizes(number, axis) if n == DYNAMIC else n for axis, n in enumerate(type.shape)
        )
        if type.element.kind == "none":
            raise Error(f"cannot make up an input of {type}; pass one", self.function.location)
        if math.prod(shape) > MAX_ELEMENTS:
            cause = f"an input of {type} is too large to make up, past {MAX_ELEMENTS:,} elements"
            raise Error(f"{cause}; pass one", self.function.location)
        return type.shape_at(self.vscale) if isinstance(type, VectorType) else shape

    def _array(self, kind: Kind, d: Draw) -> Array:
        def filled(recipe: Recipe) -> Array:
            return np.resize(recipe(d), d.shape)

        if kind is MIXED:
            kind = KINDS[d.rng.integers(len(KINDS))]
        require_memory(d.shape, 16)  # A recipe works on 64 bits.
        if d.element.kind == "bool":
            chance = 0.5 if kind in (RANDOM, TIES) else d.rng.choice([0, 0.1, 0.9, 1])
            return np.asarray(d.rng.random(d.shape) < chance)
        if d.element.is_integer:
            numbers = filled(kind.integers)
            numbers = numbers.astype(np.int64) if numbers.dtype.kind == "f" else numbers
            return self.tamed(numbers, d.element).astype(d.element.dtype)
        array = filled(kind.floats).astype(d.element.dtype)
        if d.element.kind == "complex":
            array.imag = filled(kind.imaginary or kind.floats)
        return array


def seeded_inputs(function: Function, seed: int = 0, vscale: int | None = None) -> list[Array]:
    """The same random arrays every time: normal floats, small integers and fair booleans."""
    return InputMaker(function, vscale).make(RANDOM, lambda number, axis: DYNAMIC_SIZE, seed)
