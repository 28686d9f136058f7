"""A traced function must give what NumPy gives: the same values, shapes and dtypes."""

import inspect
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import workbench as wb
from tests.stages import as_tuple, assert_every_stage, assert_same, op_names, ops, random_array
from workbench.frontend.tracing.ufuncs import _FORMULAS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

rng = np.random.default_rng(0)
ARRAYS = {
    "x": rng.standard_normal((3, 4), np.float32),
    "y": rng.standard_normal((4, 5), np.float32),
    "v": rng.standard_normal(4),
    "t": rng.standard_normal((2, 3, 4), np.float32),
    "n": rng.integers(-9, 10, (3, 4), np.int8),
    "i": np.array([2, -1, 0, 2], np.int32),
    "h": rng.standard_normal((3, 4)).astype(np.float16),
    "z": random_array((3, 4), np.complex64),
    "odd": np.array([[0, np.nan, 3, np.nan], [5, -np.inf, 5, 1]], np.float32),
    "rate": 0.25,
}
TABLE = np.arange(12.0).reshape(3, 4)


def assert_like_numpy(function, *inputs, tolerance=1e-6):
    expected = function(*(x.copy() if isinstance(x, np.ndarray) else x for x in inputs))
    module = wb.parse(str(wb.trace(function, *inputs)))
    assert_same(wb.interpret(module, *inputs), expected, tolerance, str(module), scale_of(module))


def scale_of(module):
    """A matrix product adds up terms of either sign, and those of our arrays are near 1."""
    return float("stablehlo.dot_general" in op_names(module))


def inputs_of(function):
    return [ARRAYS[name] for name in inspect.signature(function).parameters]


def in_place_operators(x, n):
    alias = x
    x += n
    x *= 2
    np.exp(x / 9, out=x)
    total = before = x.sum()
    total += 1
    return alias, total, before


def writes_through_views(t):
    row, flat, turned, copy = t[1, ::-2], t.reshape(-1), t.T, t.T.reshape(-1)
    row *= 3
    t[0] += 1
    flat[5] = 7
    turned[1:, 0] = [[1, 2]]
    copy[:] = 0
    return t, row, flat, turned, copy


def fills_an_array(x, i):
    out = np.zeros((4, 4), like=x)
    for k, row in enumerate(x):
        out[k + 1] = row * k
    out[i[1:], 1] = x[:, 0]
    out[out < 0] = -1
    out[[True, False, True, False], 2:] -= 5
    np.add.at(out, i, x[0])
    out.sort(axis=0)
    return out


FUNCTIONS = [
    in_place_operators,
    writes_through_views,
    fills_an_array,
    lambda x, n, v, h: (x + n, x * v, n * 2, n / 2, n * 1.5, h + n, h * 2.5, x + np.float64(1), 2**n.astype(float)),
    lambda x, n, rate: (x * (1 - rate), n * rate, x * np.sqrt(rate), TABLE - x, [1, 2, 3, 4] * x),
    lambda n: (n > 1000, n == -1, -n // 4, 7 % n, ~n, n**2, n**3, n << 1, abs(n), *divmod(n, -3)),
    lambda x: (np.where(x > 0, x, 0), np.where(x > 0, 1, 2.5), x.clip(-1, 1), np.clip(x, None, 0), x.round(1)),
    lambda x, n: (x.astype(int), n.astype(bool), np.add(n, n, dtype=np.int32), np.isclose(x, n, atol=2)),
    lambda z: (z.real, z.imag, z.conj(), abs(z), z.var(), z.astype(bool), np.linalg.norm(z), np.vdot(z, z)),
    lambda t: (t.sum(), t.sum((2, 0)), t.max(-1, keepdims=True), t.min(1), t.prod(0), np.ptp(t, axis=1)),
    lambda n: (n.sum(), n.prod(0), n.mean(1), n.std(), (n > 0).sum(0), n.any(1), n.all(), n.max(), n.cumsum(1)),
    lambda x: (x.sum(1, initial=10), x.max(where=x < 0, initial=-9), x[:0].sum(0), np.count_nonzero(x > 0)),
    lambda t: (t.mean((0, 1)), t.var(1, ddof=1, keepdims=True), np.median(t, 2), np.median(t), np.diff(t, 2)),
    lambda x, n, v, odd: (np.average(x), np.average(x, 1, v), np.average(n, 0, [1, 2, 3]), np.nanmean(odd, 1), np.mean(x, out=None)),
    lambda x, v: (np.flipud(x), np.fliplr(x), np.polyval([1, 2, 3], x), np.polyval(v, 2.0), np.allclose(x, x + 1e-9)),
    lambda h: (h.sum(1), h.mean(), h.max(1)),
    lambda t: (t.cumsum(), np.cumprod(t, -2), np.maximum.accumulate(t, 2), np.add.reduce(t), np.logaddexp.reduce(t)),
    lambda odd: (odd.argmax(1), odd.argmin(1), odd.argmax(), odd.argmin(0, keepdims=True), odd.max(1)),
    lambda odd: (np.sort(odd), np.argsort(odd, stable=True), np.sort(odd, None), np.median(odd, 1)),
    lambda odd: (np.nansum(odd, 1), np.nan_to_num(odd, neginf=-7)),
    lambda x, v: (np.linalg.norm(x), np.linalg.norm(x, axis=1), np.linalg.norm(v, 1), np.linalg.norm(v, 3), np.linalg.norm(v, np.inf)),
    lambda t: (t.T, t.mT, t.transpose(1, 0, 2), t.swapaxes(0, -1), np.moveaxis(t, 0, -1), t.reshape(-1, 6), t.ravel("F")),
    lambda t: (t.flatten(), t[:1].squeeze(), np.expand_dims(t, (0, -1)), np.broadcast_to(t, (2, *t.shape)), np.flip(t, (0, 2))),
    lambda x, v: (np.concatenate([x, TABLE], 1), np.stack([v, x[0]], -1), np.vstack([x, v]), np.hstack([v, 1]), np.append(x, v), np.column_stack([v, v])),
    lambda x: (*np.split(x, 2, 1), *np.array_split(x, [1]), np.roll(x, 5), np.roll(x, (1, -1), (0, 1)), np.tile(x, (2, 1, 2))),
    lambda x: (x.repeat(2, 0), np.repeat(x, [1, 0, 2], 0), np.pad(x, 1), np.pad(x, (1, 2), constant_values=7), np.pad(x, 2, "reflect")),
    lambda x, v: (np.tril(x), np.triu(x, 1), np.diag(x, 1), np.diag(v, -1), x.trace(), np.ones_like(x), np.full_like(x, 3, int)),
    lambda x: np.lib.stride_tricks.sliding_window_view(x, (2, 3)),
    lambda t, i: (t[:, i[1:]], t[1, :, i], t[..., i[:, None], i], t[i[0] - 1], t[[1, 0], None, :, [3, 2]], t[:, TABLE > 6]),
    lambda x, i: (np.take(x, i), x.take(i, 1), x[np.arange(3), i[1:]], np.take_along_axis(x, x.argsort(1), 1)),
    lambda x, y, v, t: (x @ y, x @ v, v @ y, v @ v, t @ y, t @ t.mT, t[:1] @ t.mT, x @ t.mT, TABLE @ y, x.dot(2)),
    lambda x, v, t, n: (np.dot(x, t.mT), np.inner(x, t), np.outer(v, x), np.tensordot(t, x), n @ n.T, np.subtract.outer(v, x)),
    lambda x, y, t: (np.einsum("ij,jk", x, y), np.einsum("bij,ij,jk->kb", t, x, y), np.einsum("...j->j...", t), np.einsum("ii", x[:, 1:])),
    lambda x, v: [f(a, b, mode) for f in (np.convolve, np.correlate) for a, b in ((x.ravel(), v), (v[1:], v), (v, x.ravel())) for mode in ("full", "same", "valid")],
]  # fmt: skip


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda f: f"line{f.__code__.co_firstlineno}")
def test_calls_give_what_numpy_gives(function):
    assert_like_numpy(function, *inputs_of(function))


@pytest.mark.slow
@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda f: f"line{f.__code__.co_firstlineno}")
def test_traced_programs_get_through_the_pipeline(function):
    module = wb.trace(function, *inputs_of(function))
    final = wb.lower(module).final
    assert "stablehlo" not in str(final)
    assert_same(*(wb.interpret(m, *inputs_of(function)) for m in (final, module)), tolerance=2e-3)


@pytest.mark.parametrize("name", _FORMULAS)
def test_ufunc_promotes_and_computes_as_numpy_does(name):
    ufunc, tried = getattr(np, name), 0
    numbers = np.array([-7.5, -2, -1, -0.0, 0, 0.5, 1, 3, 7, np.inf, np.nan])
    if name in ("maximum", "minimum", "fmax", "fmin", "nextafter"):
        numbers = np.delete(numbers, 3)  # Given both zeros, NumPy's choice varies with the type.
    pairs = ["f4 f4", "f8 i2", "f2 f2", "i4 i4", "u1 u1", "u1 i1", "? ?", "i8 u8"]
    for dtypes in map(str.split, pairs):
        x, y = (
            numbers.astype(t) if "f" in t else numbers[:-2].astype(int).astype(t) for t in dtypes
        )
        inputs = (x[:, None], y)[: ufunc.nin]
        try:
            ufunc(*inputs)
        except (TypeError, ValueError):
            continue
        if (name, x.dtype.kind) in (("reciprocal", "i"), ("reciprocal", "u"), ("reciprocal", "b")):
            inputs = (x[x != 0],)  # NumPy leaves 1 // 0 to the processor.
        is_half = as_tuple(ufunc(*inputs))[0].dtype == np.float16
        assert_like_numpy(ufunc, *inputs, tolerance=1e-3 if is_half else 1e-6)
        tried += 1
    assert tried >= 3


@pytest.mark.parametrize("name", ["erf", "erfc", "erfinv", "expit", "gammaln"])
def test_scipys_special_functions(name):
    function = getattr(pytest.importorskip("scipy.special"), name)
    for dtype in (np.float32, np.float64):
        assert_like_numpy(function, np.array([0.1, 0.5, 0.9], dtype))


@settings(max_examples=60)
@given(st.data(), arrays.array_shapes(min_dims=1, max_dims=3, min_side=0, max_side=4))
def test_any_basic_subscript_reads_and_writes_as_in_numpy(data, shape):
    key = data.draw(arrays.basic_indices(shape, allow_newaxis=True))

    def function(x):
        taken = x[key] * 1
        x[key] = -taken
        return taken, x

    assert_like_numpy(function, np.arange(1, 1 + math.prod(shape)).reshape(shape))


def test_a_traced_program_runs_compiled():
    def function(x, y):
        return np.tanh(x @ y).sum(axis=0)

    inputs = inputs_of(function)
    module = wb.trace(function, *inputs)
    assert_every_stage(module, inputs, function(*inputs), tolerance=1e-6, compiled=["input"])


def test_the_ir_has_the_users_names_and_lines_and_nothing_unused():
    def function(x):
        np.cos(x)
        powers = np.exp(x)
        return powers

    module = wb.trace(function, ARRAYS["x"])
    assert "%powers = stablehlo.exponential %x" in str(module)
    assert "stablehlo.cosine" not in op_names(module)
    (exponential,) = ops(module, "stablehlo.exponential")
    assert exponential.location.excerpt() == f"{'':8}powers = np.exp(x)\n{'':17}^"


def test_containers_of_arrays_are_flattened():
    x, y, v = (ARRAYS[name] for name in "xyv")
    module = wb.trace(lambda p, rest: {"b": p["x"] @ p["a"], "a": rest[0]}, {"x": x, "a": y}, [v])
    assert_same(wb.interpret(module, y, x, v), (v, x @ y), 1e-6, scale=[0, abs(x) @ abs(y)])


def branches(x):
    if x.sum() > 0:
        return x
    return -x


def fills_an_ordinary_array(x):
    np.random.rand(3)[0] = x[0, 0]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (branches, r"an `if`.*np\.where.*\n +if x.sum\(\) > 0"),
        (fills_an_ordinary_array, r"like=x.*\n.*rand\(3\)"),
        (lambda x: np.linalg.svd(x), r"does not support np\.linalg\.svd"),
        (lambda x: np.gcd(x, x), r"does not support np\.gcd"),
        (lambda x: x.tobytes(), r"does not support the array's `\.tobytes`"),
        (lambda x: x.sum(out=x), r"np\.sum with these arguments.*'out'"),
        (lambda x: x[x > 0], "depends on the data"),
        (lambda x: math.exp(x[0, 0]), "instead of `math`"),
        (lambda x: np.add(TABLE, x, out=TABLE), "cannot write into an ordinary array"),
        (lambda x: x + x.T, r"np\.add.*\(3, 4\).*\(4, 3\)"),
        (lambda x: x @ x, r"np\.matmul.*\(3, 4\) and \(3, 4\)"),
        (lambda x: x[3], "index 3 is out of bounds"),
        (lambda x: x[[0, 3]], "index 3 is out of bounds"),
        (lambda x: x.sum(axis=2), "axis 2 is out of bounds"),
        (lambda x: x[:0].max(), "needs an `initial`"),
        (lambda x: np.broadcast_to(x, (2, 3, 4)).fill(0), "read-only"),
    ],
)
def test_what_cannot_be_traced_is_named_with_its_line(function, message):
    with pytest.raises(wb.Error, match=message) as caught:
        wb.trace(function, ARRAYS["x"])
    first = function.__code__.co_firstlineno
    assert caught.value.location.file == __file__
    assert caught.value.location.line == first + (function.__name__ != "<lambda>")


def test_bad_arguments_are_refused():
    with pytest.raises(wb.Error, match="`x` must be an array of numbers, not 'text'"):
        wb.trace(lambda x: x, "text")
    with pytest.raises(wb.Error, match="needs a function"):
        wb.trace(ARRAYS["x"])


def test_a_traced_array_cannot_outlive_its_trace():
    kept = []
    wb.trace(kept.append, ARRAYS["x"])
    with pytest.raises(wb.Error, match="left over"):
        kept[0] + 1
    with pytest.raises(wb.Error, match="another wb.trace"):
        wb.trace(lambda x: x + kept[0], ARRAYS["x"])
