"""The 13 ways of combining two numbers that are both associative and commutative.

Knowing that a combiner is one of these is what allows a pass to reorder a reduction.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.build import fill
from workbench.dialects.shared.elementwise import Elementwise
from workbench.dialects.shared.numerics import widened
from workbench.ir import REGISTRY, Array, Block, Builder, Value, current_builder
from workbench.ir.types import ScalarType, Type, limits_of


@dataclass(frozen=True)
class CombiningKind:
    name: str
    integer_op: str | None
    float_op: str | None
    neutral_for: Callable[[ScalarType], Any]
    idempotent: bool = True  # Combining x with x gives x.

    def op_name(self, element: ScalarType) -> str | None:
        name = self.float_op if element.kind == "float" else self.integer_op
        return name and f"arith.{name}"

    def neutral(self, element: ScalarType) -> Array:
        """The value that changes nothing when it is combined in."""
        number = self.neutral_for(element)
        if element.is_integer:
            number = np.uint64(int(number) % 2**element.bits)
        neutral = np.asarray(number).astype(element.dtype)
        if element.is_integer or np.array_equal(neutral, number, equal_nan=True):
            return neutral
        # Some of the smallest floats have no infinity, or no NaN. An end of their range will do.
        limits = limits_of(element.dtype)
        return np.asarray(limits.max if self.name.startswith("min") else limits.min, element.dtype)

    def __call__(self, x: Value, y: Value) -> Value:
        """Build the op that combines two values."""
        return self.build(current_builder(), x, y)

    def fill_neutral(self, output: Value) -> Value:
        """`output` with the value that changes nothing when it is combined in."""
        element = output.type.element
        return fill(current_builder().constant(self.neutral(element), element), output)

    def build(self, b: Builder, x: Value, y: Value) -> Value:
        return b.value(str(self.op_name(x.type.element)), x, y)

    def compute(self, x: Array, y: Array, element: ScalarType) -> Array:
        """What the `arith` op of this kind gives."""
        op = REGISTRY[str(self.op_name(element))](result_types=[element])
        assert isinstance(op, Elementwise)
        result = op.compute(widened(np.asarray(x)), widened(np.asarray(y)))
        return np.asarray(result).astype(x.dtype)


KINDS = {
    kind.name: kind
    for kind in [
        # -0.0 + x is x for every x, but 0.0 + -0.0 is 0.0.
        CombiningKind("add", "addi", "addf", lambda element: -0.0, idempotent=False),
        CombiningKind("mul", "muli", "mulf", lambda element: 1, idempotent=False),
        CombiningKind("minui", "minui", None, lambda element: -1),
        CombiningKind("minsi", "minsi", None, lambda element: 2 ** (element.bits - 1) - 1),
        CombiningKind("minnumf", None, "minnumf", lambda element: math.nan),
        CombiningKind("maxui", "maxui", None, lambda element: 0),
        CombiningKind("maxsi", "maxsi", None, lambda element: -(2 ** (element.bits - 1))),
        CombiningKind("maxnumf", None, "maxnumf", lambda element: math.nan),
        CombiningKind("and", "andi", None, lambda element: -1),
        CombiningKind("or", "ori", None, lambda element: 0),
        CombiningKind("xor", "xori", None, lambda element: 0, idempotent=False),
        CombiningKind("minimumf", None, "minimumf", lambda element: math.inf),
        CombiningKind("maximumf", None, "maximumf", lambda element: -math.inf),
    ]
}
_BY_ARITH_OP = {
    f"arith.{op}": kind for kind in KINDS.values() for op in (kind.integer_op, kind.float_op) if op
}
_BY_STABLEHLO_OP = {
    # op: the kind on (booleans, signed integers, unsigned integers, floats)
    "stablehlo.add": ("or", "add", "add", "add"),
    "stablehlo.multiply": ("and", "mul", "mul", "mul"),
    "stablehlo.maximum": ("or", "maxsi", "maxui", "maximumf"),
    "stablehlo.minimum": ("and", "minsi", "minui", "minimumf"),
    "stablehlo.and": ("and", "and", "and", ""),
    "stablehlo.or": ("or", "or", "or", ""),
    "stablehlo.xor": ("xor", "xor", "xor", ""),
}


def kind_of(op_name: str, type: Type) -> CombiningKind | None:
    """The kind that an `arith` or StableHLO op has on elements of `type`, if it has one."""
    kinds = _BY_STABLEHLO_OP.get(op_name, ())
    by_element = dict(zip(("bool", "int", "uint", "float"), kinds, strict=False))
    return KINDS.get(by_element.get(type.element.kind, "")) or _BY_ARITH_OP.get(op_name)


def combiner_kind(combiner: Block) -> CombiningKind | None:
    """The kind of a combiner that does nothing but apply one such op to its two arguments."""
    ending = combiner.terminator.operands
    op = ending[0].op if len(ending) == 1 else None
    if len(combiner.arguments) != 2 or op is None or set(op.operands) != set(combiner.arguments):
        return None
    return kind_of(op.name, op.type)
