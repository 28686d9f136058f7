"""The corners of NumPy's meaning: shared memory, scalars, Python's numbers and exact logarithms."""

import copy
import math

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_same

WIDE_CLIP = pytest.mark.skipif(np.__version__.startswith("2.0."), reason="NumPy 2.0 overflows")

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def inputs():
    return {
        "x": np.arange(1, 13, dtype=np.float32).reshape(3, 4) / 4,
        "fortran": np.asfortranarray(np.arange(12.0).reshape(3, 4)),
        "square": np.arange(9.0).reshape(3, 3),
        "v": np.array([1.0, 2.0]),
        "point": np.array(2.0),
        "z": np.array([1.26 + 2.5j, -3.5 - 4.77j]),
        "u": np.array([0, 43, 45, 255], np.uint8),
        "n": np.array([5, 7, 2**60 + 1]),
        "i": np.int64(1),
        "big": 300,
        "minus": -1,
        "zero": 0,
    }


def define(body):
    """A function of the inputs that `body` names. Its statements are set apart by semicolons."""
    *statements, result = body.split("; ")
    names = [name for name in inputs() if name in compile(body, "", "exec").co_names]
    lines = [f"def function({', '.join(names)}):", *statements, f"return {result}"]
    scope = {"np": np, "copy": copy, "math": math, "__name__": "student"}
    exec(compile("\n    ".join(lines), "student.py", "exec"), scope)
    return scope["function"], lambda: [inputs()[name] for name in names]


@pytest.mark.parametrize(
    "body",
    [
        # A view or a copy?
        "y = x[:, 0].ravel(); y *= 0; x, y",
        "y = x[:, 0].reshape(-1); y *= 0; x, y",
        "y = x.T * 2; y.reshape(-1)[1] = 9; y",
        "y = x * 2; y.reshape(-1)[1] = 9; y",
        "y = x[:, [0, 2]]; flat = y.reshape(-1); y += 1; flat",
        "y = x.T.copy(); w = np.copy(x.T); y.ravel()[1] = w.ravel()[1] = 9; y, w",
        "y = np.zeros((2, 3), order='F', like=x); y.ravel()[1] = 9; y.ravel('F')[2] = 8; y",
        "y = np.average(x[..., None] * x[0], 0, x[:, 0]); y.ravel()[1] = 9; y > 8",
        "fortran.reshape(-1)[1] = 9; fortran.T.reshape(-1)[2] = 8; fortran",
        "y = np.einsum('ii->i', square); y += 1; square",
        "y = np.einsum('ij->ji', x); y[0] = 1; x",
        "y = v[0, ...]; y += 1; v",
        "y = x[i]; y += 1; x[i, 0] = 7; x[i] *= 2; x, y",
        "y = x.conj(); y += 1; x",
        "y = np.pad(point, 1); w = v[np.array(1), ...]; y[...] = w[...] = 5; y, w, v",
        "y = point; y += 1; point",
        "y = v.sum(); w = y[None]; w += 1; y, w",
        "z.real = 0; z[:1].imag = 3; z",
        "y = np.roll(x, (), ()); y += 1; x",
        # Python's numbers.
        "u < big, u == big, minus < u",
        pytest.param("np.clip(u, 0, big), u.clip(minus, 44), np.clip(u, -5, 300)", marks=WIDE_CLIP),
        "x * 2**minus, u * 2**minus, x * 2**zero, big**minus",
        "big > 0, big == minus, np.where(big > 0, x, 0), (big > 0) + (minus < 0), -(big > 0)",
        "(big * 2**61 * 31 + 7) % 2**32, u + big // 100, x * round(big / 7), round(big, -2)",
        # Updates at indices.
        "np.multiply.at(n, [0, 1, 1], 0.5); n",
        "np.add.at(n, [0, 0], [-0.5, 1.5]); np.maximum.at(u, [1, 3], minus); n, u",
        # Which branch is taken.
        "x + isinstance(x, np.ndarray), x + np.isscalar(x), x + isinstance(x.sum(), np.ndarray)",
        "x + np.isscalar(x.sum()), x + isinstance(x[0, 0], np.floating), x + np.isscalar(point)",
        "x + isinstance(big, int), x + isinstance(big / 2, float), u + copy.copy(zero)",
        # Methods and arguments.
        "x.view(np.int32), x.view(np.uint8), x.view(np.int64), (x > 1).view(np.int8)",
        "bits = x.view(np.int32); bits += 1 << 23; x.view(np.uint8)[0, 3] = 64; x",
        "(x > 1) ** 2, x.flatten('F'), x.reshape(2, 6, order='F'), round(x.sum(), 1)",
        "np.allclose(v, [1, 2]), np.isclose([1, 3], v), np.round(z), np.round(z, 1), np.rint(z)",
    ],
)
def test_the_trace_gives_what_numpy_gives(body):
    function, arguments = define(body)
    module = wb.trace(function, *arguments())
    assert_same(wb.interpret(module, *arguments()), function(*arguments()))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x[[True, False]]", "boolean index did not match"),
        ("x[:, np.ones(3, bool)] = 0; x", "boolean index did not match"),
        ("np.max(x, where=x > 1)", "needs an `initial`"),
        ("x.sort(axis=None)", r"use np\.sort"),
        ("np.sort(x, kind='bubble')", "sort kind"),
        ("x.sum(where=u)", "`where` must hold bools"),
        ("np.concatenate([x, x], dtype=int)", "cannot cast float32 to int64"),
        ("np.full_like(u, big)", "300 is out of bounds for uint8"),
        ("u.max(initial=big)", "300 is out of bounds for uint8"),
        ("f'{x.sum():.2f}'", "no number to format"),
        ("u + big", "300 is out of bounds for uint8"),
        ("u[0] = minus; u", "-1 is out of bounds for uint8"),
        ("n**minus", "negative integer power"),
        ("x * big**9", "out of bounds for int64"),
        ("x * big**big**3", "too large for 64 bits"),
        ("round(big / 7, 2)", r"use np\.round"),
        ("round(x.sum())", r"use np\.round"),
        ("x.flat = 0; x", r"assigning to the array's `\.flat`"),
        ("x.imag = 0; x", "read-only"),
        ("x.sum()[...] = 0; x", "a scalar has no elements"),
        ("z.view(float)", "cannot view complex128 as float64"),
        ("list(range(np.int64(big) + x.argmax()))", "cannot be a count.*as a Python int"),
    ],
)
def test_what_numpy_refuses_or_a_trace_cannot_follow_is_refused_at_its_line(body, message):
    function, arguments = define(body)
    with pytest.raises(wb.Error, match=message) as caught:
        wb.trace(function, *arguments())
    assert (caught.value.location.file, caught.value.location.line) == ("student.py", 2)


@pytest.mark.slow
def test_a_library_that_needs_numbers_is_named_at_the_users_line():
    stats = pytest.importorskip("scipy.stats")
    with pytest.raises(wb.Error, match="`cdf` of scipy needs real numbers") as caught:
        wb.trace(lambda x: stats.norm.cdf(x), np.ones(3))
    assert "stats.norm.cdf(x)" in caught.value.location.excerpt()


@WIDE_CLIP
def test_a_python_int_is_an_input_and_not_a_constant():
    def function(u, s):
        return u < s, np.clip(u, 0, s)

    u = inputs()["u"]
    module = wb.trace(function, u, 0)
    for s in (44, 255, 256, 300):
        assert_same(wb.interpret(module, u, s), function(u, s))


def test_an_example_of_zero_may_be_a_divisor():
    assert_same(wb.interpret(wb.trace(lambda s: 1 / s, 0), 4), 0.25)


def test_the_function_is_called_once():
    calls = []

    def function(x):
        calls.append(x.shape)
        x = x.T
        for _ in range(1100):  # The layout at the end depends on a chain this long.
            x = -x
        x.reshape(-1)[0] = 9
        return x

    x = inputs()["x"]
    assert_same(wb.interpret(wb.trace(function, x), x), x.T)
    assert calls == [x.shape]


@pytest.mark.slow
def test_a_long_chain_of_copying_reshapes():
    def shuffles(v):
        for _ in range(600):
            v = v.reshape(2, -1).T.reshape(-1)
        return v

    v = np.arange(12)
    assert_same(wb.interpret(wb.trace(shuffles, v), v), shuffles(v))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("logarithm", "base"), [(np.log2, 2), (np.log10, 10)])
def test_the_logarithm_of_a_power_of_its_base_is_whole(logarithm, base, dtype):
    limits = np.finfo(dtype)
    exponents = range(int(math.log(limits.tiny, base)), int(math.log(limits.max, base) - 0.01) + 1)
    powers = np.array([f"1e{k}" if base == 10 else 2.0**k for k in exponents], dtype)
    assert_same(wb.interpret(wb.trace(logarithm, powers), powers), np.array(exponents, dtype))
    others = np.array([limits.smallest_subnormal, limits.max, 0, -1, np.inf, 1.001, 7], dtype)
    actual = wb.interpret(wb.trace(logarithm, others), others)
    assert_same(actual, logarithm(others), 4 * limits.eps)
