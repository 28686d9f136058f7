"""Each op of `arith` and `math` on the device, against the interpreter, on awkward numbers."""

import itertools

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.stages import assert_same
from workbench.dialects.arith import FLOAT_PREDICATES, Cast, Comparison, Select
from workbench.dialects.shared.elementwise import Elementwise
from workbench.ir import REGISTRY, SCALARS

pytestmark = pytest.mark.slow

FLOATS = [0, -0.0, 1, -1, 0.5, 1.5, -2.5, 3, 0.1, 1e-7, 6e-5, 7.3, -40.1, 88.5, 127.5, 255.9, 65519]
FLOATS += [
    65520,
    -1e5,
    2.0**31,
    -(2.0**31),
    2.0**32,
    1e19,
    1e30,
    -3e38,
    1e-40,
    np.inf,
    -np.inf,
    np.nan,
]
LACKING = "isnan isinf isfinite isnormal fpowi ipowi cttz asin acos atan sinh cosh asinh acosh atanh log10"
ULPS = {"math.tan": 6, "math.erfc": 6}


def numbers(element):
    if element.kind == "float":
        with np.errstate(over="ignore"):
            return np.array(FLOATS).astype(element.dtype)
    bits = 16 if element.name == "index" else element.bits
    edges = [2 ** (bits - 1) - 1, -(2 ** (bits - 1)), bits - 1, bits, 100, -77, 2**24 + 1]
    return np.array([0, 1, -1, 2, -2, 3, 7, *edges[: 6 if bits < 32 else 7]]).astype(element.dtype)


def kernel_of(lines, element, results, arity):
    """All the ops in one kernel. `lines` work on %x0, %x1 and %x2, and give %y0, %y1 and so on."""
    types = [f"memref<?x{each}>" for each in [element] * arity + results]
    names = [f"%a{n}" for n in range(len(types))]
    loads = (f"%x{n} = memref.load %a{n}[%b] : {types[n]}" for n in range(arity))
    stores = (
        f"memref.store %y{n}, {a}[%b] : {t}"
        for n, (a, t) in enumerate(list(zip(names, types, strict=True))[arity:])
    )
    body = "\n".join([*loads, *(f"%y{n} = {line}" for n, line in enumerate(lines)), *stores])
    return wb.parse(f"""func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = memref.dim %a0, %c0 : {types[0]}
      gpu.launch blocks(%b, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
                 threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
        {body}
        gpu.terminator
      }}
      return
    }}""")


def compare(cases, element, arity, inputs=None):
    """Each case is an op's text, the element that it gives, and how many ULPs it may be off."""
    tools.gpu()
    inputs = inputs or [x.ravel() for x in np.meshgrid(*[numbers(element)] * arity)]
    for some in (cases[n : n + 5] for n in range(0, len(cases), 5)):
        lines, results, ulps = map(list, zip(*some, strict=True))
        module = kernel_of(lines, element, results, arity)
        expected, actual = ([np.zeros(len(inputs[0]), x.dtype) for x in results] for _ in range(2))
        wb.interpret(module, *inputs, *expected)
        wb.compile(module, target="gpu")(*inputs, *actual)
        for line, got, want, most, result in zip(
            lines, actual, expected, ulps, results, strict=True
        ):
            limits = most and wb.ir.limits_of(result.dtype)
            bounds = (
                (most * float(limits.eps), f"{line}", float(limits.smallest_normal))
                if most
                else (0, line)
            )
            assert_same(got, want, *bounds)


@pytest.mark.parametrize(
    "type", ["i1", "i8", "i16", "i32", "i64", "index", "f16", "bf16", "f32", "f64"]
)
@pytest.mark.parametrize("arity", [1, 2])
def test_arithmetic_and_comparisons(type, arity):
    element, cases, operands = SCALARS[type], [], ", ".join(["%x0", "%x1"][:arity])
    for name, kind in REGISTRY.items():
        if not (
            name == kind.name
            and name.startswith(("arith.", "math."))
            and issubclass(kind, Elementwise)
        ):
            continue
        if issubclass(kind, Cast | Select) or kind.arity != arity or element.kind not in kind.kinds:
            continue
        is_routine = name.startswith("math.") and kind.inexact
        if issubclass(kind, Comparison):
            words = (
                FLOAT_PREDICATES
                if element.kind == "float"
                else ["eq", "ne", "slt", "sge", "ult", "ugt"]
            )
            cases += [(f"{name} {word}, {operands} : {type}", SCALARS["i1"], 0) for word in words]
        elif (
            name[5:] in LACKING.split()
            or name == "arith.ceildivui"
            or (
                type == "f64"
                and is_routine
                and name[5:] not in ("exp", "log", "tanh", "log1p", "expm1", "sqrt")
            )
        ):
            continue
        elif type != "index" or not name.endswith(("ui", "shli")):  # Those show its width.
            cases.append(
                (
                    f"{name} {operands} : {type}",
                    element,
                    ULPS.get(name, 3) * (is_routine or name == "arith.divf"),
                )
            )
    compare(cases, element, arity)


@pytest.mark.parametrize("type", ["i1", "i8", "i32", "i64", "f16", "bf16", "f32", "f64"])
def test_conversions(type):
    cases = []
    targets = ["i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"]
    casts = [
        name
        for name, kind in REGISTRY.items()
        if issubclass(kind, Cast) and name.startswith("arith.") and "index" not in name
    ]
    for name, target in itertools.product(casts, targets):
        try:
            kernel_of([line := f"{name} %x0 : {type} to {target}"], type, [target], 1)
        except wb.Error:
            continue
        cases.append((line, SCALARS[target], 0))
    assert cases
    compare(cases, SCALARS[type], 1)


def test_the_functions_are_accurate_over_their_whole_range():
    rng, f32 = np.random.default_rng(0), SCALARS["f32"]
    anything = rng.integers(0, 2**32, 4000, np.uint32).view(np.float32)
    x = np.concatenate([anything, rng.normal(0, 10, 4000), np.arange(2000) * np.pi / 2], dtype="f4")
    names = "sin cos tan exp log log2 exp2 log1p expm1 tanh cbrt erf"
    compare(
        [(f"math.{n} %x0 : f32", f32, ULPS.get(f"math.{n}", 3)) for n in names.split()], f32, 1, [x]
    )
    base = np.concatenate([1 + rng.normal(0, 0.1, 3000), np.abs(x[:7000])], dtype="f4")
    with np.errstate(all="ignore"):
        power = (rng.uniform(-85, 85, len(base)) / np.log(base)).astype("f4")
    compare([("math.powf %x0, %x1 : f32", f32, 4)], f32, 2, [base, power])
    cases = [("math.atan2 %x0, %x1 : f32", f32, 3), ("arith.remf %x0, %x1 : f32", f32, 0)]
    compare(cases, f32, 2, [x, np.roll(x, 7)])


def test_a_device_cannot_simplify_what_holds_only_for_ordinary_numbers():
    f32, zero = SCALARS["f32"], "%z = arith.constant 0.0 : f32"
    compare([("arith.subf %x0, %x0 : f32", f32, 0), ("arith.divf %x0, %x0 : f32", f32, 0)], f32, 1)
    for name in "addf", "mulf":
        compare(
            [(f"arith.constant 1.0 : f32 {zero}", f32, 0), (f"arith.{name} %x0, %z : f32", f32, 0)],
            f32,
            1,
        )


def test_a_function_that_the_device_lacks_is_refused_by_name():
    tools.gpu()
    with pytest.raises(wb.Error, match="math.sin has no form for f64"):
        wb.compile(kernel_of(["math.sin %x0 : f64"], "f64", ["f64"], 1), target="gpu")
