"""A random program under construction, and the table of recipes that add to it."""

import contextlib
import math
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from workbench.dialects.extras.math import Shorthand
from workbench.dialects.func import create_function
from workbench.dialects.shared.elementwise import Elementwise
from workbench.ir import REGISTRY, Block, Builder, Error, Module, Region, Symbol, Value
from workbench.ir.types import DYNAMIC, SCALARS, ScalarType, TensorType, Type
from workbench.syntax import parse

T = TypeVar("T")
Recipe = Callable[["Draft", str], object]

RECIPES: dict[str, Recipe] = {}
"""For the name of an op, a function that adds one to a draft."""

REAL = ("int", "uint", "float")
ANY = ("bool", *REAL, "complex")
_ELEMENTS = ["f32"] * 9 + ["i32"] * 5 + ["f64", "f16", "bf16", "i8", "i64", "ui8", "ui32", "i1"]
_ELEMENTS += ["complex<f32>"]
_SIZES = (1, 2, 2, 3, 3, 4, 5, 2, 3, 8, 9, 17, 1, 0, 33, 65)  # A small program has the first few.
_COMMON = {"add", "subtract", "multiply", "negate", "convert", "transpose", "reshape", "reduce"}
_COMMON |= {"broadcast_in_dim", "addf", "mulf", "addi", "muli", "shape_cast", "broadcast"}
_NUMBERS = (0, 0, 1, 1, 2, 2, -1, -0.0, 0.5, 3, 4, 8, 10, -2, math.inf, -math.inf)


@dataclass(frozen=True)
class Hints:
    """The ops and the numbers that the pattern under test mentions. It may be waiting for them."""

    ops: Sequence[str] = ()
    numbers: Sequence[float] = ()


def recipe(*names: str) -> Callable[[Recipe], Recipe]:
    def register(function: Recipe) -> Recipe:
        RECIPES.update(dict.fromkeys(names, function))
        return function

    return register


def elementwise_ops(*dialects: str) -> list[str]:
    return [
        name
        for name, kind in REGISTRY.items()
        if name == kind.name
        and name.partition(".")[0] in dialects
        and issubclass(kind, Elementwise)
        and not issubclass(kind, Shorthand)  # No later pass ever sees one.
    ]


class Draft:
    """`scale` goes from 0, for the smallest programs, to 1."""

    def __init__(self, rng: random.Random, hints: Hints, scale: float) -> None:
        self.rng, self.hints, self.scale = rng, hints, scale
        self.module = Module(regions=[Region(Block())])
        self.block = Block()
        self.b = Builder(self.block)
        self.is_dynamic = self.chance(0.2)
        self.values: list[Value] = []  # What later ops may use.
        self._favourite = SCALARS[self.pick(_ELEMENTS)]

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, choices: Iterable[T]) -> T:
        return self.rng.choice(list(choices))

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return self.rng.sample(listed := list(items), len(listed))

    def some(self, items: Iterable[T], least: int = 0) -> list[T]:
        listed = list(items)
        return self.rng.sample(listed, self.rng.randint(min(least, len(listed)), len(listed)))

    def size(self, least: int = 0) -> int:
        return max(least, self.pick(_SIZES[: 5 + round(self.scale * (len(_SIZES) - 5))]))

    def shape(self, least_rank: int = 0, least_size: int = 0) -> list[int]:
        rank = max(least_rank, self.pick([1, 2, 1, 2, 3, 0, 3, 4][: 3 + round(5 * self.scale)]))
        if self.chance(0.2):  # Where all axes are alike, mixing them up still verifies.
            return [self.pick([2, 3])] * rank
        shape = [self.size(least_size) for _ in range(rank)]
        while math.prod(max(n, 1) for n in shape) > 140:
            shape[shape.index(max(shape))] = 2
        return shape

    def element(self, kinds: Sequence[str] = ANY) -> ScalarType:
        if self._favourite.kind in kinds:
            return self._favourite
        return self.pick(SCALARS[name] for name in _ELEMENTS if SCALARS[name].kind in kinds)

    def argument(self, type: Type) -> Value:
        value = Value(type, self.block, len(self.block.arguments))
        self.block.arguments += (value,)
        return value

    def number(self) -> float:
        """A round one, or one that the pattern mentions; or a near miss, for its guards."""
        number = self.pick(
            self.hints.numbers if self.hints.numbers and self.chance(0.6) else _NUMBERS
        )
        if self.chance(0.7):
            return number
        power = 2 ** self.rng.randint(1, 7)
        misses = [number + 1, number - 1, -number, number * self.rng.randint(2, 7), number * 1.5]
        return self.pick([*misses, power, 3 * power, power - 1, -power, self.rng.randint(2, 100)])

    def constant(self, type: Type, number: Any = None) -> Value:
        if number is None:
            number = self.number()
        if type.element.is_integer:
            number = np.uint64(int(number) % 2**64 if math.isfinite(number) else 7)
        name = "stablehlo.constant" if isinstance(type, TensorType) else "arith.constant"
        with np.errstate(all="ignore"):
            return self.b.constant(number, type, name)

    def latest(self, fits: Callable[[Type], bool]) -> Value | None:
        """Mostly the newest value that fits, so that ops form chains."""
        fitting = [value for value in self.values if fits(value.type)]
        if not fitting or self.chance(0.1):
            return None
        return fitting[-1] if self.chance(0.8) else self.pick(fitting)

    def tensor(
        self, kinds: Sequence[str] = ANY, least_rank: int = 0, static: bool = False
    ) -> Value:
        """An operand. `static` also rules out an empty one."""

        def fits(type: Type) -> bool:
            is_plain = type.is_static and type.size > 0
            return (
                isinstance(type, TensorType)
                and type.element.kind in kinds
                and least_rank <= type.rank <= 4
                and type.size <= 300
                and (is_plain or not static)
            )

        if value := self.latest(fits):
            return value
        shape = self.shape(least_rank, int(static))
        if self.is_dynamic and not static:
            shape = [DYNAMIC if self.chance(0.7) else n for n in shape]
        self.values.append(self.argument(TensorType(shape, self.element(kinds))))
        return self.values[-1]

    def of_type(self, type: Type, constant: float = 0.3) -> Value:
        """A further operand: a constant, a value that there is already, or a new argument."""
        if type.is_static and self.chance(constant):
            return self.constant(type)
        known = [value for value in self.values if value.type == type]
        if known and self.chance(0.4):
            return self.pick(known)
        self.values.append(self.argument(type))
        return self.values[-1]

    def shaped(self, shape: Iterable[int], element: ScalarType) -> Value:
        return self.of_type(TensorType(shape, element), constant=0.05)

    def region(self, types: Sequence[Type], terminator: str, body: Callable[..., Any]) -> Region:
        """`body` takes the arguments, and gives a value or a list of them."""
        with self.b.region(types) as region:
            self.b.create(terminator, [body(*region.block.arguments)], [])
        return region

    def function(self, body: Region) -> Symbol:
        name = self.module.unused_name("callee")
        create_function(Builder(self.module.body), name, body, sym_visibility="private")
        return Symbol((name,))

    def add(self, name: str) -> None:
        last = self.block.last
        RECIPES[name](self, name)
        if self.block.last is not last and self.block.last is not None:
            self.values += self.block.last.results

    def finish(self) -> Module:
        """Whatever nothing uses is a result, and now and then something that is used."""
        made = [x for op in self.block.ops if not op.is_constant for x in op.results]
        results = [x for x in made if not x.uses or (x in self.values and self.chance(0.1))]
        self.b.create("func.return", [results], [])
        create_function(Builder(self.module.body), "main", Region(self.block))
        self.module.verify()
        return parse(str(self.module), "<generated>")  # So that each op has a line to be blamed on.


def generate(rng: random.Random, name: str, hints: Hints, scale: float = 1) -> Module:
    """A program of a few ops, one of which is `name`."""

    def level(op: str) -> bool:
        return op.partition(".")[0] in ("arith", "math", "vector")

    neighbours = [op for op in RECIPES if level(op) == level(name)]
    mentioned = [op for op in hints.ops if op in neighbours]
    common = [op for op in neighbours if op.partition(".")[2] in _COMMON]
    sources = [[name], common, neighbours, *[mentioned] * 4 * bool(mentioned)]
    for _ in range(200):  # A recipe need not foresee every rule: the verifier has the last word.
        draft = Draft(rng, hints, scale)
        before, after = rng.choice([0, 1, 1, 2, 2 + round(2 * scale)]), rng.random() < scale / 2
        others = [rng.choice(rng.choice(sources)) for _ in range(before + after)]
        with contextlib.suppress(Error), draft.b:
            for op in (*others[:before], name, *others[before:]):
                draft.add(op)
            return draft.finish()
    raise Error(f"cannot make up a program with {name}")
