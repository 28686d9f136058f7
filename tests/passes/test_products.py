"""`tile-products` and `propagate-layouts`: products with their weights, biases and neighbours."""

import random

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_same, op_names, ops, random_array

EPILOGUES = {
    "none": lambda c, bias, other: c,
    "bias and relu": lambda c, bias, other: np.maximum(c + bias, 0),
    "residual": lambda c, bias, other: c * c + other,
    "transposed": lambda c, bias, other: np.swapaxes(c, -1, -2) * 2,
    "used twice": lambda c, bias, other: (c + bias, c.sum(-1)),
}


def rewrites(lowering, stage):
    return {rewrite.pattern for rewrite in lowering.stage(stage).rewrites}


def drawn_product(seed):
    """The elements are multiples of 0.5, so every order of summing gives the same."""
    draw = random.Random(seed).choice
    batch = draw([(), (), (), (3,)])
    rows, terms = draw([2, 5, 6, 7, 20, 50]), draw([3, 64, 72, 300, 1280, 1283])
    columns, skipped = draw([5, 16, 37, 64, 128, 203, 320]), draw([0, 0, 0, 5, 16])
    dtype, is_transposed, is_constant = draw(["f4", "f4", "f8", "i4"]), draw([0, 1]), draw([0, 1])
    finish, right_batch = EPILOGUES[draw(list(EPILOGUES))], draw([(), batch])
    shapes = [(*batch, rows, terms), (*right_batch, terms, skipped + columns)]
    shapes += [(columns,), (*batch, rows, columns)]
    a, b, bias, other = (random_array(shape, dtype, seed + n) for n, shape in enumerate(shapes))
    weights = np.swapaxes(b, -1, -2).copy() if is_transposed else b

    def function(a, bias, other, w=weights):
        w = np.swapaxes(w, -1, -2) if is_transposed else w
        return finish(a @ w[..., skipped:], bias, other)

    return function, [a, bias, other, *[weights] * (not is_constant)], draw([128, 256, 512])


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(n, marks=pytest.mark.slow) for n in range(10, 120))]
)
def test_products_of_all_shapes_give_what_numpy_does(seed, monkeypatch):
    function, inputs, bits = drawn_product(seed)
    monkeypatch.setenv("WORKBENCH_VECTOR_BITS", str(bits))
    kernel = wb.compile(wb.lower(wb.trace(function, *inputs), "fast").final, threads=3)
    assert_same(kernel(*inputs), function(*inputs), tolerance=1e-6, scale=1.0)


def layer(rows, terms, columns, is_constant):
    a, w, bias = (random_array(s, "f4") for s in [(rows, terms), (terms, columns), (columns,)])
    inputs = [a, bias, *[w] * (not is_constant)]
    module = wb.trace(lambda a, bias, w=w: np.maximum(a @ w + bias, 0), *inputs)
    return module, inputs, np.maximum(a @ w + bias, 0)


def test_a_layer_with_constant_weights_is_one_kernel_that_packs_and_allocates_nothing():
    module, inputs, expected = layer(24, 96, 256, is_constant=True)
    lowering = wb.lower(module, "fast")
    assert "pack_weights" in rewrites(lowering, "tile-products")
    assert "pack_for_cache" not in rewrites(lowering, "tile-products")
    assert len(ops(lowering.final, "memref.alloc")) == 1  # The result.
    kernel = wb.compile(lowering.final)
    assert len(kernel.build.program.kernels) == 1
    assert_same(kernel(*inputs), expected)


def test_no_stage_copies_the_weights_and_kernels_share_the_packed_ones():
    module, *_ = layer(24, 96, 256, is_constant=True)
    (weights,) = (op.value for op in module.walk() if op.is_constant and op.type.shape == (96, 256))
    lowering = wb.lower(module, "fast")
    for stage in lowering.stages:
        arrays = [x for op in stage.module.walk() for x in op.attributes.values()]
        large = [x for x in arrays if isinstance(x, np.ndarray) and x.size == weights.size]
        assert large and all(np.shares_memory(x, weights) for x in large), stage.name
    first, second = (wb.compile(lowering.final).build.program.data for _ in range(2))
    assert any(x is y and x.size == weights.nbytes for x, y in zip(first, second, strict=True))


def test_a_long_sum_goes_in_blocks_that_fit_the_stack_and_few_rows_are_not_packed():
    long = wb.lower(layer(24, 2048, 128, is_constant=False)[0], "fast")
    assert {"cut_long_sums", "pack_for_cache"} <= rewrites(long, "tile-products")
    assert all(op.parent_op.name == "func.func" for op in ops(long.final, "memref.alloc"))
    thin = wb.lower(layer(4, 2048, 128, is_constant=False)[0], "fast")
    assert "pack_for_cache" not in rewrites(thin, "tile-products")


@pytest.mark.parametrize("is_constant", [True, False])
def test_every_rewrite_of_a_small_layer_keeps_its_values(is_constant):
    module, inputs, expected = layer(7, 3, 37, is_constant)
    stage = wb.lower(module, wb.pipeline("fast").up_to("tile-products")).stages[-1]
    assert len(stage.rewrites) > 3
    for rewrite in stage.rewrites:
        assert_same(wb.interpret(rewrite.after, *inputs), expected, where=str(rewrite))


def test_a_layer_with_unknown_rows():
    jax = pytest.importorskip("jax")
    w, bias = random_array((40, 70), "f4"), random_array((70,), "f4")
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 40"), "float32")
    text = jax.export.export(jax.jit(lambda a: jax.nn.relu(a @ w + bias)))(spec).mlir_module()
    lowering = wb.lower(wb.parse(text), "fast")
    assert "pack_weights" in rewrites(lowering, "tile-products")
    kernel = wb.compile(lowering.final)
    for rows in (1, 6, 13, 500):
        a = random_array((rows, 40), "f4")
        assert_same(kernel(a), np.maximum(a @ w + bias, 0))


def test_transposes_between_convolutions_cancel():
    jax = pytest.importorskip("jax")
    first, second, third = (random_array((8, 8, n, n), "f4", n) / 4 for n in (3, 1, 2))
    gain, x = random_array((8, 1, 1), "f4"), random_array((2, 8, 9, 7), "f4")

    def model(x):
        y = jax.nn.relu(jax.lax.conv(x, first, (1, 1), "SAME") * gain)
        y = jax.lax.reduce_window(y, -np.inf, jax.lax.max, (1, 1, 3, 2), (1, 1, 2, 1), "SAME")
        y = y + jax.lax.conv(y, second, (1, 1), "SAME") * gain
        return jax.lax.conv(y, third, (1, 2), [(0, 1), (2, 0)])

    lowering = wb.lower(wb.from_jax(model, x), "fast")
    moved = lowering.stage("propagate-layouts").module
    assert op_names(moved).count("stablehlo.transpose") == 2  # The input and the result.
    for actual in wb.interpret(moved, x), wb.compile(lowering.final)(x):
        assert_same(actual, np.asarray(model(x)), 1e-5, scale=100.0)
