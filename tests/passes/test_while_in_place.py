"""`bufferize{while-in-place}`: however a loop shuffles its tensors, each keeps its value."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import workbench as wb


def random_loop(rng, size):
    def swapping(a, b):
        return jax.lax.fori_loop(0, 3, lambda _, s: (s[1], s[0] + 1), (a, b))[0]

    steps = [
        lambda i, a, b: a,
        lambda i, a, b: a + b,
        lambda i, a, b: a[::-1],
        lambda i, a, b: a.at[i].set(b[i + 1]),
        lambda i, a, b: jax.lax.dynamic_update_slice(a, b[:2], [i]),
        lambda i, a, b: jax.lax.cond(i % 2 == 0, lambda: a, lambda: b),
        lambda i, a, b: swapping(a, b),
    ]
    if size > 100:  # Only a tensor that is updated can stay in place.
        plan = [(rng.choice([steps[0], *steps[3:5]]), n, rng.randrange(3)) for n in range(3)]
    else:
        plan = [(rng.choice(steps), rng.randrange(3), rng.randrange(3)) for _ in range(3)]

    def function(trips, x, y):
        body = lambda i, s: tuple(step(i, s[a], s[b]) for step, a, b in plan)  # noqa: E731
        twice = x * 2
        return twice + y + trips, *jax.lax.fori_loop(0, trips, body, (twice, y, twice))

    return function


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.slow] * (n > 5)) for n in range(60)]
)
def test_random_loops_agree_with_xla(seed):
    size = 20_000 if seed % 4 == 3 else 6
    function = random_loop(random.Random(seed), size)
    x, y = np.random.default_rng(seed).integers(-99, 99, (2, size), np.int32)
    kernel = wb.compile(wb.lower(wb.from_jax(function, np.int32(0), x, y), "fast").final)
    for trips in np.int32([0, 1, 4]):
        np.testing.assert_array_equal(kernel(trips, x, y), jax.jit(function)(trips, x, y))


def test_a_recurrent_net_does_not_come_back_to_python_between_steps():
    def net(xs, u):
        return jax.lax.scan(lambda h, x: (jnp.tanh(x + h @ u),) * 2, jnp.zeros((2, 8)), xs)[1]

    rng = np.random.default_rng(0)
    inputs = rng.random((3000, 2, 8), np.float32), rng.random((8, 8), np.float32) / 9
    kernel = wb.compile(wb.lower(wb.from_jax(net, *inputs), "fast").final)
    np.testing.assert_allclose(kernel(*inputs), net(*inputs), rtol=1e-5)
    kernels, host = kernel.source.split("def run")
    assert "while" in kernels and "while" not in host


def test_tensors_that_change_places_do_not_overwrite_each_other():
    def swapped(x, y):
        return jax.lax.fori_loop(0, 3, lambda _, pair: pair[::-1], (x, y))

    x, y = np.int32([1, 2]), np.int32([3, 4])
    kernel = wb.compile(wb.lower(wb.from_jax(swapped, x, y), "fast").final)
    np.testing.assert_array_equal(kernel(x, y), [y, x])


def test_small_tensors_that_a_for_loop_exchanges_keep_their_buffers():
    module = wb.parse("""func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c5 = arith.constant 5 : index
      %r:3 = scf.for %i = %c0 to %c5 step %c1 iter_args(%a = %x, %b = %y, %c = %x)
          -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
        %d = stablehlo.subtract %c, %a : tensor<4xf32>
        scf.yield %b, %a, %d : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
      }
      return %r#2 : tensor<4xf32>
    }""")
    final = wb.lower(module, "hlo-to-linalg, bufferize{while-in-place=true}").final
    x, y = np.arange(8, dtype=np.float32).reshape(2, 4)
    assert not any(op.results for op in final.walk() if op.name == "scf.for")
    np.testing.assert_array_equal(wb.interpret(final, x, y), -2 * x - 2 * y)
