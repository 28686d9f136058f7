"""NumPy as people write it. Each function is traced on one draw of inputs, and run on another."""

import numpy as np
import pytest
from numpy import zeros
from scipy import special
from scipy.special import softmax

import workbench as wb
from tests.stages import assert_same
from workbench.frontend.tracing.recorder import leaves_of

TABLE = np.arange(12.0).reshape(4, 3)


def draw(seed):
    rng = np.random.default_rng(seed)
    v, x, square = (rng.standard_normal(shape) for shape in (6, (6, 3), (2, 4, 4)))
    labels = rng.permutation([0, 1, 2, 3, 1, 2])
    return {"v": v, "x": x, "square": square, "labels": labels, "f": x.astype("f4")}


def recurrent(x):
    out, h = np.zeros((len(x), 3)), np.zeros(3)
    for t in range(len(x)):
        h = np.tanh(x[t] + h)
        out[t] = h
    return out


def accumulated(x):
    total, keep = zeros(3), np.zeros(6, bool)
    keep[1::2] = True
    for row in x[keep]:
        total += row
    return total / keep.sum() if keep.any() else total


def centres(x, labels):
    found = np.empty((4, 3), np.float32)
    for k in np.arange(4):
        found[k] = x[labels == k].mean(axis=0)
    return found


def doubled_below_zero(x):
    x = np.array(x)
    x[x < 0] *= 2
    x[x > 1] = np.log(x[x > 1]) + 1
    return x


def one_hot_by_writing(labels):
    hot = np.zeros((labels.size, 4))
    hot[np.arange(labels.size), labels] = 1
    return hot


def without_the_diagonal(x):
    distances = np.linalg.norm(x[:, None] - x, axis=-1)
    np.fill_diagonal(distances, np.inf)
    return distances.argmin(1)


def with_a_helper(labels):
    def rows(indices):
        return TABLE[indices]

    return rows(labels) + TABLE.sum()


FUNCTIONS = [recurrent, accumulated, centres, doubled_below_zero, one_hot_by_writing]
FUNCTIONS += [without_the_diagonal, with_a_helper]
IDIOMS = """
np.asarray(x) * 2; np.asarray(x, dtype=np.float32); np.array([v[0], v.sum(), 2]); np.array(v, int)
np.ascontiguousarray(x.T).reshape(-1); np.eye(4)[labels]; np.arange(4.0)[labels]; np.full(3, v[0])
np.float32(v.sum()) * np.ones(2, np.float32); np.linspace(v.min(), v.max(), 5); np.int64(v[0] * 9)
np.asarray(f).astype(np.float32).dtype == np.float32 and np.finfo(np.float32).eps * f
x[x > 0].sum(); x[x > 0].mean(); np.max(x[v > -2], axis=0); f[labels == 1].std(0, ddof=1)
(v[v > 0] ** 2).var(); (x[v > 0] - x[v > 0].mean(0)).min(); x[labels > 0, :].sum(1).max()
np.mean(labels[v > 0] == 1); np.divide(x, v[:, None], out=np.zeros_like(x), where=x > 0)
np.bincount(labels, minlength=5); np.bincount(labels, v, 4); np.histogram(x); np.histogram(f, 4)
np.histogram(x, 5, (-1, 1), density=True); np.histogram(v, [-1, 0, 0.5, 3], weights=v * v)
np.searchsorted(np.sort(v), x); np.searchsorted([0, 1, 1, 2], labels, side="right")
np.interp(x, np.sort(v), v); np.interp(v, [-1, 0, 1], [3, 5, 4], left=0); np.cov(x); np.cov(v)
np.cov(f, rowvar=False, bias=True); np.cov(v, x[:, 0]); np.corrcoef(x.T); np.cross(x, x[0])
np.meshgrid(v, x[0]); np.meshgrid(v, labels, x[0], indexing="ij", sparse=True)
np.percentile(x, 30); np.percentile(f, [0, 50, 99], axis=0); np.quantile(f, 0.25, 1, keepdims=True)
np.select([x < -1, x < 1], [x, x * x], 7); np.fft.fft(v); np.fft.ifft(x, 4, 0, "ortho")
np.fft.rfft(f, 8); np.fft.irfft(np.fft.rfft(v)); np.fft.fft2(square); np.fft.fftshift(x)
np.fft.irfftn(x, (5, 4), (0, 1), "forward"); np.linalg.solve(square, x[:4]); np.linalg.inv(square)
np.linalg.solve(square[0], v[:4]); np.linalg.det(square); np.linalg.cholesky(x.T @ x)
special.softmax(x, axis=1); softmax(f); special.logsumexp(x, 0); special.ndtr(x)
special.logsumexp(v, b=v * v, keepdims=True); special.log_softmax(f, -1)
np.asarray(v)[np.flatnonzero(np.eye(2))]; np.asarray(v) * np.unique(np.ones(3)).item()
"""


def as_function(idiom):
    names = [name for name in draw(0) if name in compile(idiom, "", "eval").co_names]
    return eval(
        f"lambda {', '.join(names)}: {idiom}", {"np": np, "special": special, "softmax": softmax}
    )


@pytest.mark.parametrize(
    "function",
    FUNCTIONS + [each.strip() for line in IDIOMS.strip().splitlines() for each in line.split(";")],
)
def test_it_gives_what_numpy_does_on_other_inputs(function):
    function = as_function(function) if isinstance(function, str) else function
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    module = wb.trace(function, *(draw(0)[name] for name in names))
    for seed in (1, 2):
        inputs = [draw(seed)[name] for name in names]
        expected = leaves_of(function(*inputs))
        assert_same(wb.interpret(module, *inputs), expected, 1e-5, scale=0.1)
    assert type(np) is type(pytest) and np.zeros is zeros


@pytest.mark.parametrize("function", [recurrent, centres, doubled_below_zero])
def test_it_compiles(function):
    inputs = [draw(3)[name] for name in ("x", "labels")[: function.__code__.co_argcount]]
    assert_same(wb.jit(function)(*inputs), function(*inputs), 1e-6)


def powers(x, n, *, axis=0, scale=None, squared=False):
    total = sum(x[: n + 1] ** k for k in range(n)).sum(axis)
    return (total * total if squared else total) * (1 if scale is None else scale)


def test_a_keyword_is_fixed_unless_it_is_an_array():
    x, scale = draw(0)["x"], np.arange(3.0)
    module = wb.trace(powers, x, n=2, axis=1, scale=scale, squared=True)
    expected = powers(x, 2, axis=1, scale=-scale, squared=True)
    assert_same(wb.interpret(module, x, -scale), expected, 1e-12)


@pytest.mark.parametrize("run", [wb.interpret, lambda m, *xs: wb.compile(m)(*xs)])
def test_an_int_that_python_needs_is_fixed_and_another_is_refused(run):
    x = draw(0)["x"]
    module = wb.trace(powers, x, 3)
    assert_same(run(module, -x, 3), powers(-x, 3), 1e-12)
    with pytest.raises(wb.Error, match="traced for another `n`") as caught:
        run(module, x, 2)
    assert "range(n)" in caught.value.location.source_line


def test_a_count_beyond_the_minlength_is_an_error_and_is_not_dropped():
    module = wb.trace(lambda labels: np.bincount(labels, minlength=4), draw(0)["labels"])
    with pytest.raises(wb.Error, match="up to its minlength, 4"):
        wb.interpret(module, draw(0)["labels"] + 1)


def updates_the_table(v):
    TABLE[0] = v[:3]


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda v: v[v > 0], "np.where"),
        (lambda v: len(v[v > 0]), "np.where"),
        (lambda v: v[v > 0] + v[v < 0], "same mask"),
        (lambda v: np.median(v[v > 0]), "np.where"),
        (lambda v: np.asarray(v) if np.asarray(v).sum() > 0 else v, "np.where"),
        (lambda v: np.bincount(v.astype(int)), "minlength"),
        (lambda v: np.sqrt(v, where=v > 0), "`out`"),
        (updates_the_table, "read-only"),
    ],
)
def test_what_cannot_be_traced_is_refused_at_its_line_with_a_way_out(function, advice):
    with pytest.raises(wb.Error, match=advice) as caught:
        wb.trace(function, draw(0)["v"])
    assert caught.value.location.file == __file__
    assert caught.value.location.line - function.__code__.co_firstlineno in (0, 1)
    assert TABLE[0, 1] == 1


class Filter:
    def __call__(self, v):
        return self.smoothed(v) + np.random.default_rng(0).random(3)  # Its C code calls `np.empty`.

    def smoothed(self, v):
        out = np.empty(3)
        out[:] = v[:3] + v[3:]
        return out


def test_a_method_gets_traced_arrays_and_numpys_own_code_does_not():
    v = draw(1)["v"]
    assert_same(wb.interpret(wb.trace(Filter(), -v), v), Filter()(v))
