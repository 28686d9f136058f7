"""`fast` on a leading size `?`: the same shapes of loops as for a known one, and right for any."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import workbench as wb
from benchmarks.unknown_sizes import exported
from tests.stages import op_names


def layer_norm(x, gain):
    return (x - x.mean(1, keepdims=True)) / jnp.sqrt(x.var(1, keepdims=True) + 1e-5) * gain


def attention(q, k, v):
    return jax.nn.softmax(q @ k.transpose(0, 2, 1)) @ v


PROGRAMS = {
    "softmax": (jax.nn.softmax, [(3, 1500)]),
    "layer norm": (layer_norm, [(3, 700), (700,)]),
    "column sum": (lambda x: x.sum(0), [(3, 1030)]),
    "full sum": (lambda x: (x * x).sum(), [(3,)]),
    "column means": (lambda x: x - x.mean(0), [(3, 50)]),
    "argmax": (lambda x: x.argmax(1), [(3, 300)]),
    "short argmin": (lambda x: x.argmin(2), [(3, 2, 9)]),
    "product": (lambda x, w: jax.nn.relu(x @ w + 1), [(3, 90), (90, 70)]),
    "product, transposed": (lambda x, w: w @ x.T, [(3, 40), (20, 40)]),
    "gram": (lambda x: x.T @ x, [(3, 24)]),
    "attention": (attention, [(3, 14, 16)] * 3),
    "two results": (lambda x: (jnp.exp(x - x.max(1, keepdims=True)), x.sum(1)), [(3, 600)]),
}


def example(name, rows=3):
    function, shapes = PROGRAMS[name]
    rng, first = np.random.default_rng(rows), shapes[0]
    batched = [n == 0 or (shape == first and len(shape) != 2) for n, shape in enumerate(shapes)]
    shapes = [(rows, *s[1:]) if each else s for s, each in zip(shapes, batched, strict=True)]
    return function, [rng.standard_normal(shape, np.float32) for shape in shapes]


def lowered(name):
    return wb.lower(exported(*example(name), is_unknown=True), "fast")


QUICK = ("softmax", "column sum", "product")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in PROGRAMS],
)
def test_one_kernel_is_right_for_any_number_of_rows(name):
    kernel = wb.compile(lowered(name).final, threads=3)
    for rows in 1, 6, 17, 67, 1500:
        function, inputs = example(name, rows)
        expected = jax.tree.leaves(jax.jit(function)(*inputs))
        for ours, theirs in zip(jax.tree.leaves(kernel(*inputs)), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-5 * (1 + np.abs(theirs).max()))


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_every_stage_passes_its_check(name):
    report = wb.check(lowered(name))
    assert report.ok, report


def patterns_used(lowering):
    return {rewrite.pattern for stage in lowering.stages for rewrite in stage.rewrites}


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("softmax", "fuse_by_rows"),
        ("product", "cut_for_registers"),
        ("column sum", "split_reduction_into_parts"),
        ("argmax", "argmax_across_lanes"),
    ],
)
def test_it_gets_what_a_known_size_gets(name, pattern):
    lowering = lowered(name)
    assert {pattern, "share_loop_if_large"} <= patterns_used(lowering)
    nests = [op for op in lowering.stage("fuse").module.walk() if op.name == "linalg.generic"]
    assert not any("tensor.extract" in op_names(nest) for nest in nests)


@pytest.mark.parametrize(("rows", "is_shared"), [(3, False), (3000, True)])
def test_threads_are_woken_only_for_much_work(rows, is_shared):
    kernel, counts = wb.compile(lowered("softmax").final), []
    scope, spread = kernel.build.scope, kernel.build.scope["kernel_in_parallel"]
    scope["kernel_in_parallel"] = lambda count, *rest: counts.append(count) or spread(count, *rest)
    kernel(*example("softmax", rows)[1])
    assert (max(counts) > 1) == is_shared


@pytest.mark.parametrize("promise", ["", "{known_nonexpanding_dimensions = array<i64: 0>}"])
def test_an_axis_that_may_stretch_still_does(promise):
    module = wb.parse(f"""func.func @main(%x: tensor<?xf32>, %n: tensor<1xi32>) -> tensor<?xf32> {{
      %y = stablehlo.dynamic_broadcast_in_dim %x, %n, dims = [0] {promise}
        : (tensor<?xf32>, tensor<1xi32>) -> tensor<?xf32>
      return %y : tensor<?xf32>
    }}""")
    kernel = wb.compile(wb.lower(module, "fast").final)
    assert kernel(np.float32([2]), np.int32([3])).tolist() == [2, 2, 2]
    assert kernel(np.float32([1, 2]), np.int32([2])).tolist() == [1, 2]
