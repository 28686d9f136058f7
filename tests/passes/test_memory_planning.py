"""`plan-memory`, `recompute`, and the live bytes that a profile shows."""

import tracemalloc

import numpy as np
import pytest

import workbench as wb
from workbench.backend import buffers

X = np.random.default_rng(0).standard_normal((512, 32), np.float32)
W = np.random.default_rng(1).standard_normal((32, 32), np.float32) / 6


def deep(w, x):
    for _ in range(4):
        z = x @ w
        x = z * np.tanh(z * z + 1)
    return (x * x).sum()


def gradient():
    return wb.grad(wb.trace(deep, W, X))


def named(module, name):
    return [op for op in module.walk() if op.name == name]


def test_buffers_that_never_live_together_share_the_arena():
    before, after = (s.module for s in wb.lower(gradient(), "plain, plan-memory").stages[-2:])
    arena, result = sorted(named(after, "memref.alloc"), key=lambda op: -op.type.size)
    separate = sum(op.type.size * op.type.dtype.itemsize for op in named(before, "memref.alloc"))
    assert result.type.shape == W.shape and arena.type.size < separate / 2


@pytest.mark.parametrize("name", ["softmax", "layer_norm", "attention"])
def test_an_arena_changes_no_bit(name):
    route = wb.pipeline("plain").up_to("bufferize")
    report = wb.check(wb.lower(wb.examples.load(name), [route, "plan-memory"]), compiled=False)
    assert report.ok
    np.testing.assert_array_equal(*(stage.outputs[0] for stage in report.stages[-2:]))


def test_a_buffer_lives_as_long_as_its_views_and_a_result_stays_out():
    module = wb.parse("""func.func @main(%x: f32) -> memref<2xf32, strided<[1]>> {
      %a = memref.alloc() : memref<4xf32>
      linalg.fill ins(%x : f32) outs(%a : memref<4xf32>)
      %view = memref.subview %a[0] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1]>>
      %b = memref.alloc() : memref<4xf32>
      %zero = arith.constant 0.0 : f32
      linalg.fill ins(%zero : f32) outs(%b : memref<4xf32>)
      %c = memref.alloc() : memref<4xf32>
      %out = memref.subview %c[0] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1]>>
      memref.copy %view, %out : memref<2xf32, strided<[1]>> to memref<2xf32, strided<[1]>>
      return %out : memref<2xf32, strided<[1]>>
    }""")
    planned = wb.lower(module, "plan-memory").final
    assert len(named(planned, "memref.view")) == 2
    assert wb.interpret(planned, 3.0).tolist() == [3, 3]


def test_recomputing_changes_no_bit_and_outlasts_canonicalize():
    final = wb.lower(gradient(), "recompute, canonicalize").final
    assert len(named(final, "stablehlo.tanh")) > len(named(gradient(), "stablehlo.tanh"))
    assert len(named(final, "stablehlo.dot_general")) == len(
        named(gradient(), "stablehlo.dot_general")
    )
    np.testing.assert_array_equal(wb.interpret(final, W, X), wb.interpret(gradient(), W, X))


@pytest.mark.slow
def test_the_plotted_peak_is_the_traced_one_and_recomputing_lowers_it(monkeypatch):
    monkeypatch.setattr(buffers, "_spare_bytes", lambda: 0)
    peaks, expected = {}, wb.interpret(gradient(), W, X)
    for route in "plain", "fast", "recompute, fast", "fast, plan-memory":
        kernel = wb.compile(wb.lower(gradient(), route).final)
        np.testing.assert_allclose(kernel(W, X), expected, atol=1e-4 * abs(expected).max())
        peaks[route] = wb.profile(kernel, W, X).memory.peak
        tracemalloc.start()
        kernel(W, X)
        _, traced = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peaks[route] == pytest.approx(traced, rel=0.1)
    assert peaks["recompute, fast"] < 0.75 * peaks["fast"]
