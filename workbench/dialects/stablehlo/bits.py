"""Ops that work on the bits of numbers."""

import re
from typing import Any

import numpy as np

from workbench.dialects.shared.elementwise import FLOATS
from workbench.dialects.stablehlo.elementwise import HloElementwise
from workbench.ir import Array, Constraints, Operation, Run, Typed
from workbench.ir.fields import INT, Attr, Operand
from workbench.ir.types import F32, I32, ScalarType, TensorType, compatible, limits_of
from workbench.syntax import Parser, Parts, Printer


class BitcastConvert(Operation):
    """The same bits under another element type.

    The narrower type has one more axis, which runs through a wide element from its lowest bits.
    """

    name = "stablehlo.bitcast_convert"
    syntax = " $operand$attrs : $signature"
    operand = Operand(TensorType)

    @property
    def is_elementwise(self) -> bool:  # type: ignore[override]
        return self.operand.type.rank == self.type.rank

    def verify(self) -> None:
        source, target = self.operand.type, self.type
        wide, narrow = sorted((source, target), key=lambda type: -type.element.bits)
        if not isinstance(target, TensorType) or wide.element.bits % narrow.element.bits:
            raise self.error(f"cannot read the bits of {source} as {target}")
        if (source.element.kind == "complex") != (target.element.kind == "complex"):
            raise self.error(f"cannot mix real and complex, as {source} and {target} do")
        pieces = wide.element.bits // narrow.element.bits
        shape = wide.shape + (pieces,) * (pieces > 1)
        if not compatible(narrow.shape, shape):
            raise self.error(f"needs {narrow.with_shape(shape)} to match {wide}, not {narrow}")

    def constrain(self, c: Constraints) -> None:
        shape = list(c.shape(self.operand))
        source, target = self.operand.type.element.bits, self.type.element.bits
        if source < target:
            c.require(
                target // source, "==", shape.pop(), "needs %d elements on the last axis, not %d"
            )
        c.gives([*shape, source // target] if source > target else shape)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        source, target = self.operand.type.element, self.type.element
        x = operands[0].astype(source.dtype, order="C")
        if source.bits == target.bits:
            return x.view(target.dtype)
        pieces = max(source.bits, target.bits) // min(source.bits, target.bits)
        stored = x.reshape(-1, 1).view(np.uint8)
        bits = np.unpackbits(stored, axis=1, count=source.bits, bitorder="little")
        packed = np.packbits(bits.reshape(-1, target.bits), axis=1, bitorder="little")
        shape = (*x.shape, pieces) if source.bits > target.bits else x.shape[:-1]
        return packed.view(target.dtype).reshape(shape)


_FORMAT = re.compile(r"e(\d{1,9})m(\d{1,9})")


class ReducePrecision(HloElementwise):
    """Rounds to a format with fewer bits, and keeps the type. What is subnormal there is 0."""

    name = "stablehlo.reduce_precision"
    arity = 1
    kinds = FLOATS
    inexact = True
    exponent_bits = Attr(INT)
    mantissa_bits = Attr(INT)

    @property
    def working_type(self) -> ScalarType:
        """The type whose bits are rounded. The smallest floats have no infinity to overflow to."""
        return self.type.element if self.type.element.bits >= 16 else F32

    def canonical_attribute(self, key: str) -> Any:
        value = super().canonical_attribute(key)
        return Typed(np.array(value), I32) if key in self.attribute_fields else value

    def verify(self) -> None:
        super().verify()
        if self.exponent_bits < 1 or self.mantissa_bits < 0:
            raise self.error(
                f"cannot round to the format e{self.exponent_bits}m{self.mantissa_bits}"
            )

    def compute(self, *operands: Array) -> Any:
        limits = limits_of(self.working_type.dtype)
        x = rounded = operands[0].astype(self.working_type.dtype).astype(np.float64)
        if self.mantissa_bits < limits.nmant:
            exponent = np.maximum(np.frexp(x)[1] - 1, limits.minexp)
            steps = np.ldexp(x, self.mantissa_bits - exponent)
            # With no mantissa, the last bit that decides a tie is that of the biased exponent.
            goes_down = (np.abs(steps) == 1.5) & (exponent % 2 == 1) & (self.mantissa_bits == 0)
            steps = np.where(goes_down, np.trunc(steps), np.rint(steps))
            rounded = np.ldexp(steps, exponent - self.mantissa_bits)
        if self.exponent_bits < limits.nexp:
            top, size = 2 ** (self.exponent_bits - 1), np.abs(rounded)
            size = np.where(size >= 2.0**top, np.inf, np.where(size < 2.0 ** (2 - top), 0, size))
            rounded = np.copysign(size, x)
        return np.where(np.isnan(x), x, rounded)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        operand = parser.operand()
        parser.expect(",", "format", "=")
        sizes = map(int, parser.require(_FORMAT, "a format, such as e5m10").groups())
        attributes = dict(zip(cls.attribute_fields, sizes, strict=True)) | parser.dictionary()
        parser.expect(":")
        types = parser.signature([operand]) if parser.peek("(") else [parser.type()]
        return Parts([operand], types, attributes)

    def print(self, printer: Printer) -> str:
        head = (
            f" {printer.values(self.operands)}, format = e{self.exponent_bits}m{self.mantissa_bits}"
        )
        others = printer.attributes(self, self.attribute_fields)
        return head + others + printer.by_template(self, " : $short_signature")
