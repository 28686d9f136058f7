"""`check`: ops with which a program tests itself. They are those of StableHLO's test suite."""

import numpy as np

from workbench.dialects.shared.numerics import as_signed, bit_width, widened
from workbench.ir import Array, CheckFailed, Location, Operation, Run, Typed, compatible
from workbench.ir.fields import FLOAT, INT, Attr, Operands, refused
from workbench.syntax import Parser, Parts, Printer

_IREE_TOLERANCE = refused("give check.expect_almost_eq a `tolerance`")


def ulps_apart(x: Array, y: Array) -> Array:
    """How many floats lie between x and y. The two zeros count as one."""

    def position(floats: Array) -> Array:
        bits = as_signed(np.ascontiguousarray(floats)).reshape(floats.shape).astype(np.int64)
        return np.where(bits < 0, -(2 ** (bit_width(floats) - 1)) - bits, bits)

    high, low = np.maximum(position(x), position(y)), np.minimum(position(x), position(y))
    return np.asarray(np.subtract(high, low)).view(np.uint64)


def assert_near(
    actual: Array, expected: Array, name: str, location: Location, tolerance: float, ulps: int
) -> None:
    """Raise CheckFailed unless each element is within `tolerance`, or within `ulps`.

    The interpreter and compiled programs both end up here.
    """
    if actual.shape != expected.shape:
        raise CheckFailed(
            f"{name} got shape {actual.shape}, but expected {expected.shape}", location
        )
    with np.errstate(all="ignore"):
        near = _near(actual, expected, tolerance, ulps)
    if not near.all():
        where = tuple(np.argwhere(~near)[0].tolist())
        raise CheckFailed(
            f"{name} got {actual[where]} at {list(where)}, but expected {expected[where]} "
            f"({np.count_nonzero(~near)} of {near.size} elements differ)",
            location,
        )


def _near(x: Array, y: Array, tolerance: float, ulps: int) -> Array:
    if x.dtype.kind == "c":
        return _near(x.real, y.real, tolerance, ulps) & _near(x.imag, y.imag, tolerance, ulps)
    if widened(x).dtype.kind != "f":
        return np.asarray(x == y)
    wide_x, wide_y = x.astype(np.float64), y.astype(np.float64)
    close = (np.abs(wide_x - wide_y) <= tolerance) | (ulps_apart(x, y) <= ulps)
    finite = np.isfinite(wide_x) & np.isfinite(wide_y)
    return np.asarray((wide_x == wide_y) | (np.isnan(wide_x) & np.isnan(wide_y)) | (close & finite))


class Expect(Operation):
    """Compares two tensors, buffers or vectors. The `_const` spellings give the second in place."""

    values = Operands()
    atol = Attr(_IREE_TOLERANCE, None)
    rtol = Attr(_IREE_TOLERANCE, None)
    num_results = 0

    @property
    def allowance(self) -> tuple[float, int]:
        """The absolute difference, and the number of ULPs, that are allowed."""
        return 0.0, 0

    def verify(self) -> None:
        types = [value.type for value in self.values]
        if (
            len(types) != 2
            or types[0].element != types[1].element
            or not compatible(types[0].shape, types[1].shape)
        ):
            raise self.error("needs two operands of one type")

    def evaluate(self, run: Run, *operands: Array) -> None:
        actual, expected = (x.astype(self.values[0].type.dtype) for x in operands)
        assert_near(actual, expected, self.name, self.location, *self.allowance)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        in_parentheses = parser.accept("(")  # IREE's spelling.
        parts = Parts(parser.operands(), [])
        has_literal = len(parts.operands) == 1 and parser.accept(",")
        if has_literal:
            literal = parser.attribute()
            if not isinstance(literal, Typed):
                raise parser.expected("a dense<...> literal before this")
            parts.operands.append(parser.implied_constant(literal.value, literal.type))
        while parser.accept(","):
            key = parser.word()
            parser.expect("=")
            parts.attributes[key] = parser.number()
        if in_parentheses:
            parser.expect(")")
        parts.attributes |= parser.dictionary()
        if in_parentheses or not has_literal:
            parser.expect(":")
            parser.types()
        return parts

    def print(self, printer: Printer) -> str:
        options = "".join(
            f", {k} = {self.attributes[k]}" for k in self.attribute_fields if k in self.attributes
        )
        others = printer.attributes(self, self.attribute_fields)
        types = ", ".join(dict.fromkeys(str(value.type) for value in self.values))
        return f" {printer.values(self.values)}{options}{others} : {types}"


class ExpectEqual(Expect):
    """Every element must be equal. NaN equals NaN."""

    name = "check.expect_eq"
    aliases = ("check.expect_eq_const",)


class ExpectAlmostEqual(Expect):
    """Every element must be within an absolute `tolerance`."""

    name = "check.expect_almost_eq"
    aliases = ("check.expect_almost_eq_const",)
    tolerance = Attr(FLOAT, 0.0001)

    @property
    def allowance(self) -> tuple[float, int]:
        return self.tolerance, 0


class ExpectClose(Expect):
    """Every element must be within so many units in the last place."""

    name = "check.expect_close"
    max_ulp_difference = Attr(INT, 1)
    min_ulp_difference = Attr(refused("equal numbers always pass", lambda n: INT.read(n) == 0), 0)

    @property
    def allowance(self) -> tuple[float, int]:
        return 0.0, self.max_ulp_difference
