"""More named ops of `linalg`: elementwise ones, `map`, `reduce`, `transpose` and their kin."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from workbench import build
from workbench.dialects.linalg import Yield
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.matmul import CAST, FormulaNest
from workbench.dialects.shared import numerics
from workbench.dialects.shared.shaped import copy_into
from workbench.dialects.shared.verifying import common_shape, verify_axes, verify_same_element
from workbench.dialects.tiling import DestinationOp
from workbench.ir import SEGMENTS, AffineMap, Array, Block, Region, Run, Value
from workbench.ir.fields import INT, INTS, MAP, Attr, enum, list_of
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import attribute_text


def _built(name: str, kind: str | None = None) -> Callable[..., Value]:
    return functools.partial(build.apply, name, kind=kind)


FORMULAS: dict[str, tuple[int, Callable[..., Value]]] = {
    **{name: (1, _built(name)) for name in ("log", "abs", "ceil", "floor", "sqrt", "rsqrt")},
    **{name: (1, _built(name)) for name in ("tanh", "erf")},
    "exp": (1, build.exp),
    "negf": (1, operator.neg),
    "round": (1, _built("round_nearest_afz")),
    "reciprocal": (1, lambda x: 1 / x),
    "square": (1, lambda x: x * x),
    "add": (2, operator.add),
    "sub": (2, operator.sub),
    "mul": (2, operator.mul),
    "div": (2, operator.truediv),
    "powf": (2, operator.pow),
    "div_unsigned": (2, _built("divide", "uint")),
    "max_signed": (2, build.maximum),
    "min_signed": (2, build.minimum),
    "max_unsigned": (2, _built("maximum", "uint")),
    "min_unsigned": (2, _built("minimum", "uint")),
    "select": (3, build.select),
}
"""The arity and the formula of each elementwise function."""


class Pointwise(FormulaNest):
    """Each element of the output comes from the elements at the same position."""

    function: ClassVar[str]

    @property
    def usual_maps(self) -> Sequence[AffineMap]:
        rank = self.outputs[0].type.rank
        return tuple(
            AffineMap.picking(rank, range(rank if x.type.rank else 0)) for x in self.operands
        )

    def formula(self, *elements: Value) -> Value:
        return FORMULAS[self.function][1](*elements[:-1])


for _function, (_arity, _) in FORMULAS.items():
    if _function not in ("max_unsigned", "min_unsigned"):
        _name = _function.removesuffix("_signed")
        _facts = {"name": f"linalg.{_name}", "function": _function, "arity": _arity}
        _facts |= {"__doc__": f"`{_name}`, element by element.", "__module__": __name__}
        type(_name.title().replace("_", ""), (Pointwise,), _facts)


class AnyElementwise(Pointwise):
    """The elementwise function that `kind` names."""

    name = "linalg.elementwise"
    kind = Attr(enum(FORMULAS, "linalg.elementwise_kind<{}>"))
    indexing_maps = Attr(list_of(MAP), None)

    @property
    def function(self) -> str:  # type: ignore[override]
        if "kind" not in self.attributes:
            raise self.error("needs the attribute `kind`")
        return self.kind

    @property
    def arity(self) -> int:  # type: ignore[override]
        return FORMULAS[self.function][0]

    def implied_attributes(self) -> dict[str, Any]:
        return {"indexing_maps": self.maps}

    def print(self, printer: Printer) -> str:
        return f" kind={attribute_text(self.canonical_attribute('kind'))}{super().print(printer)}"


class Copy(Pointwise):
    """Copies each element, and converts it to the type of `outs`."""

    name = "linalg.copy"
    arity = 1
    cast = Attr(CAST, "cast_signed")

    @property
    def is_signed(self) -> bool:  # type: ignore[override]
        return self.cast == "cast_signed"

    def formula(self, *elements: Value) -> Value:
        return self.converted(*elements)


class Unsegmented(DestinationOp):
    """Its generic form does not say where `outs` start, since the op's kind does."""

    unwritten = (SEGMENTS,)
    keyword: ClassVar[str] = ""  # The attribute that its custom form has after the operands.

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        count = len(self.operands)
        outputs = count // 2 if isinstance(self, Reduce) else min(count, 1)
        self.attributes.setdefault(SEGMENTS, (count - outputs, outputs))

    @classmethod
    def parse_head(cls, parser: Parser) -> Parts:
        parts = Parts()
        cls.parse_operands(parser, parts)
        if cls.keyword:
            parser.expect(cls.keyword, "=")
            parts.attributes[cls.keyword] = parser.delimited("[]", parser.integer)
        parts.attributes |= parser.dictionary()
        return parts

    def print_head(self, printer: Printer) -> str:
        numbers = f" {self.keyword} = {list(self.attributes[self.keyword])}" if self.keyword else ""
        others = printer.attributes(self, [SEGMENTS, self.keyword])
        return self.print_operands(printer) + numbers + others


class WithBody(Unsegmented, LoopNest):
    """Its body is written out, or as the one op that it applies: `{ arith.addf }`."""

    @classmethod
    def short_operands(cls, arguments: Sequence[Value]) -> Sequence[Value]:
        raise NotImplementedError

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        applied = None
        if parser.accept("{"):
            applied = parser.op_kind(), parser.dictionary()
            parser.expect("}")
        parts = cls.parse_head(parser)
        elements = [operand.type.element for operand in parts.operands]
        if applied and elements:
            block, (kind, attributes), place = Block(elements), applied, parser.op_location
            inner = kind(cls.short_operands(block.arguments), elements[-1:], attributes, [], place)
            block.insert(inner)
            block.insert(Yield(inner.results, location=place))
            parts.regions = [Region(block)]
        else:  # In older text, `map` has no argument for its output.
            arguments = parser.delimited("()", parser.argument)
            unnamed = [(f" {n}", type) for n, type in enumerate(elements)][len(arguments) :]
            parts.regions = [parser.region([*arguments, *unnamed])]
        return parts

    def print(self, printer: Printer) -> str:
        arguments = f"({printer.arguments(self.body.arguments)})"
        return f"{self.print_head(printer)} {arguments} {printer.region(self.regions[0], False)}"


class Map(WithBody):
    """Runs its body on the elements at each position."""

    name = "linalg.map"

    @property
    def maps(self) -> Sequence[AffineMap]:
        return [AffineMap.identity(self.outputs[0].type.rank)] * len(self.operands)

    def loop_kinds(self) -> Sequence[str]:
        return ["parallel"] * self.outputs[0].type.rank

    @classmethod
    def short_operands(cls, arguments: Sequence[Value]) -> Sequence[Value]:
        return arguments[:-1]


class Reduce(WithBody):
    """Folds some dimensions into `outs`. The body takes the elements, and then the totals."""

    name = "linalg.reduce"
    dimensions = Attr(INTS)
    keyword = "dimensions"

    @property
    def maps(self) -> Sequence[AffineMap]:
        rank = self.operands[0].type.rank
        kept = AffineMap.picking(rank, (n for n in range(rank) if n not in self.dimensions))
        return [*[AffineMap.identity(rank)] * len(self.inputs), *[kept] * len(self.outputs)]

    def loop_kinds(self) -> Sequence[str]:
        loops = range(self.operands[0].type.rank)
        return ["reduction" if loop in self.dimensions else "parallel" for loop in loops]

    def verify(self) -> None:
        for source in self.inputs:
            verify_axes(self, self.dimensions, source, "reduces")
        super().verify()

    @classmethod
    def short_operands(cls, arguments: Sequence[Value]) -> Sequence[Value]:
        return [arguments[-1], *arguments[:-1]]


class Moving(Unsegmented, FormulaNest):
    """It copies each element of the output from some place in the input."""

    arity = 1

    @property
    def source_loops(self) -> Iterable[int]:
        """The loop that runs along each axis of the input."""
        raise NotImplementedError

    @property
    def usual_maps(self) -> Sequence[AffineMap]:
        rank = self.outputs[0].type.rank
        return AffineMap.picking(rank, self.source_loops), AffineMap.identity(rank)

    def formula(self, *elements: Value) -> Value:
        return elements[0]

    def verify(self) -> None:
        for output in self.outputs:
            verify_axes(self, self.attributes[self.keyword], output)
        super().verify()

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        return cls.with_body(parser, cls.parse_head(parser), {})

    def print(self, printer: Printer) -> str:
        return self.print_head(printer)


class Transpose(Moving):
    """Axis `i` of the output is axis `permutation[i]` of the input."""

    name = "linalg.transpose"
    permutation = Attr(INTS)
    keyword = "permutation"

    @property
    def source_loops(self) -> Iterable[int]:
        return np.argsort(self.permutation).tolist()


class Broadcast(Moving):
    """Repeats the input along the new axes in `dimensions`."""

    name = "linalg.broadcast"
    dimensions = Attr(INTS)
    keyword = "dimensions"

    @property
    def source_loops(self) -> Iterable[int]:
        return (n for n in range(self.outputs[0].type.rank) if n not in self.dimensions)


class Softmax(Unsegmented):
    """exp(x - max x), divided by its sum along one dimension."""

    name = "linalg.softmax"
    dimension = Attr(INT)

    def verify(self) -> None:
        super().verify()
        verify_same_element(self, *self.operands)
        common_shape(self, self.operands)
        verify_axes(self, [self.dimension], self.outputs[0], "runs along")
        if len(self.operands) != 2 or self.outputs[0].type.element.kind != "float":
            raise self.error("needs one input and one output, of floats")

    def reads_output(self, position: int) -> bool:
        return False

    def update(self, run: Run, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        x = numerics.widened(inputs[0])
        top = np.fmax.reduce(x, self.dimension, keepdims=True, initial=-np.inf)
        weights = np.exp(x - top)
        copy_into(self, outputs[0], weights / weights.sum(self.dimension, keepdims=True))

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        attributes = parser.dictionary()
        parser.expect("dimension", "(")
        attributes["dimension"] = parser.integer()
        parser.expect(")")
        parts = cls.parse_head(parser)
        parts.attributes |= attributes
        parts.result_types = parser.result_types() if parser.accept("->") else []
        return parts

    def print(self, printer: Printer) -> str:
        text = f"{printer.attributes(self, self.attribute_fields)} dimension({self.dimension})"
        return text + self.print_operands(printer) + (f" -> {self.type}" if self.results else "")
