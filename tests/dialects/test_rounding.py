"""Conversions and fused multiply-adds round once. The oracle is exact arithmetic."""

import bisect
import functools
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_every_stage, assert_same
from workbench.ir import SCALARS, TensorType
from workbench.ir.rounding import cast

NARROW = [name for name, type in SCALARS.items() if type.kind == "float" and type.bits < 32]
WIDE = ["f64", "i32", "ui32", "i64", "ui64"]


@functools.cache
def ladder(name):
    """Each finite number of the type that is not negative, in order. Even places have even bits."""
    type = SCALARS[name]
    codes = np.arange(2 ** (type.bits - ("E8M0" not in name)), dtype=f"u{type.dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        values = codes.view(type.dtype).astype(np.float64)
    return [Fraction(x) for x in values[np.isfinite(values)].tolist()]


def nearest(number, name):
    """A tie goes to even bits. With no mantissa, as in f8E8M0FNU, it goes up."""
    steps, size = ladder(name), abs(Fraction(number))
    above = bisect.bisect_left(steps, size, 1)
    side = 2 * size - steps[above - 1] - steps[above]
    goes_up = side > 0 or (side == 0 and (above % 2 == 0 or "E8M0" in name))
    return math.copysign(steps[above - 1 + goes_up], number)


@functools.cache
def around_ties(source, target, every=1):
    """The midpoints of the target's numbers, their neighbours in the source, and their results."""
    ties = [(a + b) / 2 for a, b in list(itertools.pairwise(ladder(target)))[::every]]
    if source == "f64":
        sizes = [math.nextafter(t, to) for t in map(float, ties) for to in (0, t, math.inf)]
        lowest, highest = -math.inf, math.inf
    else:
        sizes = [n for t in ties if t > 1 for n in (math.ceil(t) - 1, int(t), int(t) + 1)]
        limits = np.iinfo(SCALARS[source].dtype)
        lowest, highest = limits.min, limits.max
        sizes = [n for n in (*sizes, highest, -lowest) if 0 < n <= ladder(target)[-1]]
    pairs = [(size, nearest(size, target)) for size in sizes]
    if "E8M0" not in target:
        pairs += [(-size, -result) for size, result in pairs]
    numbers, results = zip(*(pair for pair in pairs if lowest <= pair[0] <= highest), strict=True)
    exact = np.array(results, np.float32)  # It holds every narrow float, so nothing rounds here.
    return np.array(numbers, SCALARS[source].dtype), exact.astype(SCALARS[target].dtype)


def converting(source, target, size="?"):
    before, after = f"tensor<{size}x{source}>", f"tensor<{size}x{target}>"
    return wb.parse(f"""func.func @main(%x: {before}) -> {after} {{
      %y = stablehlo.convert %x : ({before}) -> {after}
      return %y : {after}
    }}""")


def test_a_number_just_above_a_tie_goes_up():
    x, expected = np.array([1 + 2**-8 + 2**-40]), np.array([1 + 2**-7], SCALARS["bf16"].dtype)
    assert_every_stage(converting("f64", "bf16", 1), [x], expected, "plain", compiled=["input"])


@pytest.mark.parametrize("target", NARROW)
def test_the_interpreter_rounds_once(target):
    for source in WIDE:
        x, expected = around_ties(source, target, 37 if SCALARS[target].bits == 16 else 1)
        module = converting(source, target)
        assert_every_stage(module, [x], expected, "hlo-to-linalg", compiled=False)


@pytest.mark.slow
@pytest.mark.parametrize("target", NARROW)
def test_kernels_round_once_at_every_tie(target):
    for source in WIDE if target in ("bf16", "f16", "f8E8M0FNU") else ["f64", "i64"]:
        (x, expected), module = around_ties(source, target), converting(source, target)
        assert_same(wb.interpret(module, x), expected, where=source)
        assert_same(wb.compile(module)(x), expected, where=source)
        if target == "bf16":
            assert_same(wb.compile(wb.lower(module).final)(x), expected, where=f"{source}, lanes")


@pytest.mark.slow
@pytest.mark.parametrize("target", ["f16", "bf16", "f8E5M2"])
def test_the_ends_of_the_range(target):
    *_, before, largest = map(float, ladder(target))
    tie = largest + (largest - before) / 2
    x = np.array([math.nextafter(tie, 0), tie, 1e300, np.inf, 1e-300, 0, np.nan])
    expected = np.array([largest, np.inf, np.inf, np.inf, 0, 0, np.nan], np.float32)
    x, expected = np.append(x, -x), np.append(expected, -expected).astype(SCALARS[target].dtype)
    assert_every_stage(converting("f64", target), [x], expected, "plain", compiled=["input"])


@pytest.mark.parametrize("target", NARROW)
def test_constants_round_once(target):
    x, expected = around_ties("f64", target, 101 if SCALARS[target].bits == 16 else 1)
    type = TensorType(x.shape, SCALARS[target])
    written = wb.parse(f"""func.func @main() -> {type} {{
      %c = stablehlo.constant dense<{x.tolist()}> : {type}
      return %c : {type}
    }}""")
    assert_same(wb.interpret(written), expected)

    for build in (
        lambda b: b.constant(x, type, "stablehlo.constant"),
        lambda b: b.value("stablehlo.constant", type=type, value=x),
    ):
        rule = wb.pattern("stablehlo.convert")(lambda op, b, f=build: b.replace(op, f(b)))
        assert_same(
            wb.interpret(wb.lower(converting("f64", target, x.size), [rule]).final, x), expected
        )


def exact_fma(x, y, z, dtype):
    """Of three finite numbers. The result is whichever float near it is the closest."""
    exact = Fraction(x) * Fraction(y) + Fraction(z)
    limits = np.finfo(dtype)
    if exact == 0:
        return x * y + z if x == 0 or y == 0 else 0.0
    size = abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent = max(exponent - (size < Fraction(2) ** exponent), limits.minexp)
    spacing = Fraction(2) ** (exponent - limits.nmant)
    size = round(size / spacing) * spacing
    return (math.inf if size > Fraction(float(limits.max)) else float(size)) * (
        1 if exact > 0 else -1
    )


def hard_triples(dtype):
    """Products that are ties, sums that cancel, and numbers from all over the type's range."""
    rng, limits, count = np.random.default_rng(0), np.finfo(dtype), 400
    half = (limits.nmant + 2) // 2
    odd = [
        rng.integers(2 ** (bits - 1), 2**bits, count) | 1
        for bits in (half, limits.nmant + 2 - half)
    ]
    ties = [*odd, rng.choice([-(2.0**-60), 2.0**-60], count)]
    anywhere = np.ldexp(
        rng.uniform(-1, 1, (3, count)), rng.integers(limits.minexp - 20, limits.maxexp, (3, count))
    )
    x, y, _ = scaled = (
        rng.standard_normal((3, count)) * 2.0 ** rng.integers(-30, 30, (3, count))
    ).astype(dtype)
    edges = [0.0, -0.0, 1.5, -limits.max, limits.max, limits.smallest_subnormal, -limits.tiny]
    corners = np.transpose(list(itertools.product(edges, repeat=3)))
    return np.hstack([ties, anywhere, scaled, [x, y, -(x * y)], corners]).astype(dtype)


@pytest.mark.parametrize("compiled", [False, pytest.param(["input"], marks=pytest.mark.slow)])
@pytest.mark.parametrize("element", ["f32", "f64"])
def test_a_fused_multiply_add_rounds_once(element, compiled):
    dtype, type, inf = SCALARS[element].dtype, f"tensor<?x{element}>", math.inf
    huge = float(np.finfo(dtype).max)
    rows = [(*row, exact_fma(*row, dtype)) for row in hard_triples(dtype).T.tolist()]
    rows += [(huge, huge, -inf, -inf), (inf, 0, 1, math.nan), (inf, 1, -inf, math.nan)]
    rows += [(inf, -2, huge, -inf), (1, 1, math.nan, math.nan)]
    *inputs, expected = np.array(rows, dtype).T
    text = f"""func.func @main(%x: {type}, %y: {type}, %z: {type}) -> {type} {{
      %r = stablehlo.fma %x, %y, %z : {type}
      return %r : {type}
    }}"""
    assert_every_stage(text, inputs, expected, "hlo-to-linalg", compiled=compiled)


def test_any_two_narrow_types_can_be_cast():
    narrow = [type.dtype for type in SCALARS.values() if 1 < type.bits < 32]
    for source, target in itertools.product(narrow, narrow):
        assert float(cast(np.ones(1, source), target)[0]) == 1, (source, target)
