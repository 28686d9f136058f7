"""What the constant ops share."""

from typing import Any

import numpy as np

from workbench.ir import I1, I64, Attr, Error, Operation, Run, Typed, cast, splat_of
from workbench.ir.fields import ELEMENTS
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import attribute_text


class ConstantOp(Operation):
    """`value` is a read-only NumPy array with the shape and element type of the result."""

    value = Attr(ELEMENTS)
    is_constant = True
    is_elementwise = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "value" in self.attributes and self.results and self.type.element.kind != "none":
            array = cast(self.value, self.type.dtype, copy=self.value.flags.writeable)
            fits = array.ndim == 0 and self.type.is_static
            self.attributes["value"] = np.broadcast_to(
                array, self.type.shape if fits else array.shape
            )

    def verify(self) -> None:
        if self.value.shape != self.type.shape:
            raise self.error(f"holds shape {list(self.value.shape)}, but its type is {self.type}")
        if any(getattr(self.type, "scalable", ())) and splat_of(self.value) is None:
            raise self.error(f"needs one number for all lanes of {self.type}, which is scalable")

    def canonical_attribute(self, key: str) -> Any:
        return Typed(self.value, self.type) if key == "value" else super().canonical_attribute(key)

    def evaluate(self, run: Run, *operands: Any) -> Any:
        shape = run.shape(self.type)
        return self.value if shape == self.value.shape else np.full(shape, self.value.flat[0])

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        attributes = parser.dictionary()
        literal = parser.attribute()
        if isinstance(literal, int):
            literal = Typed(np.array(literal), I1 if isinstance(literal, bool) else I64)
        if not isinstance(literal, Typed):
            raise Error(f"{cls.name} needs a number or a dense<...> literal", parser.op_location)
        return Parts([], [literal.type], attributes | {"value": literal})

    def print(self, printer: Printer) -> str:
        literal = attribute_text(self.canonical_attribute("value"))
        return f"{printer.attributes(self, ['value'])} {literal}"
