"""The passes that make `fast` fast: their values, and the shape of what they leave."""

import random

import numpy as np
import pytest

import workbench as wb
from benchmarks import accuracy
from tests import tools
from tests.stages import (
    assert_every_stage,
    assert_same,
    assert_upstream_accepts,
    op_names,
    ops,
    random_array,
)
from workbench.rewrite import PIPELINES

FUSED = "inline, canonicalize, hlo-preprocess, hlo-to-linalg-ext, hlo-to-linalg, fuse"


def eager(bits=256, tile_bytes=256):
    """`fast`, with limits so low that small programs get all that large ones do."""
    options = {
        "tile-and-fuse": f"tile-bytes={tile_bytes}",
        "tile-products": f"vector-bits={bits}",
        "tile": f"split-from=64 vector-bits={bits}",
        "tile-to-in-parallel": "min-work=64",
    }
    names = [step.partition("{")[0] for step in PIPELINES["fast"]]
    return [
        f"{name}{{{options[name]}}}" if name in options else step
        for name, step in zip(names, PIPELINES["fast"], strict=True)
    ]


def held_to_numpy(function, *inputs, pipeline=None, compiled=False, tolerance=0.0):
    module = wb.trace(function, *inputs)
    pipeline = pipeline or eager()
    return assert_every_stage(module, inputs, function(*inputs), pipeline, tolerance, compiled)


def patterns_of(lowering):
    return {rewrite.pattern for stage in lowering.stages for rewrite in stage.rewrites}


def reasons(stage):
    return " | ".join(refusal.reason for refusal in stage.declined)


def floats(*shape, seed=0):
    return random_array(shape, np.float32, seed)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


# Chains of ops, on integers so that every order of summing gives the same.

STEPS = [
    lambda x, y, axis: x + y if x.shape == y.shape else x * 3,
    lambda x, y, axis: np.maximum(x, 2) - x,
    lambda x, y, axis: x - x.max(axis, keepdims=True),
    lambda x, y, axis: x * x.sum(axis, keepdims=True, dtype=np.int32),
    lambda x, y, axis: x.sum(axis, dtype=np.int32) if x.ndim > 1 else x + x.min(),
    lambda x, y, axis: x.min(axis, keepdims=True),
    lambda x, y, axis: np.swapaxes(x, axis, -1),
    lambda x, y, axis: np.cumsum(x, axis, dtype=np.int32),
    lambda x, y, axis: np.sort(x, axis),
    lambda x, y, axis: np.flip(x, axis),
    lambda x, y, axis: x + np.expand_dims(x.argmax(axis), axis).astype(np.int32),
    lambda x, y, axis: x @ np.swapaxes(x, -1, -2) if x.ndim > 1 else x[:, None] * x[:5],
    lambda x, y, axis: x @ (np.arange(x.shape[-1] * 19, dtype=np.int32).reshape(-1, 19) % 5),
    lambda x, y, axis: x.reshape(-1, x.shape[-1]),
    lambda x, y, axis: x[..., ::2] + 1,
    lambda x, y, axis: np.where(x > y.max(), x, -x),
]


def random_chain(seed):
    rng = random.Random(seed)
    shape = [rng.choice([1, 2, 3, 7]) for _ in range(rng.randint(0, 1))]
    shape += rng.sample([rng.choice([1, 4, 9, 13]), rng.choice([5, 17, 33, 70])], 2)
    steps = [(rng.choice(STEPS), rng.random(), rng.choice([-1, -1, 0, 1])) for _ in range(5)]

    def chain(x):
        values = [x]
        for step, pick, axis in steps:
            last = values[-1]
            values.append(step(last, values[int(pick * len(values))], axis % last.ndim))
        return values[-1] if seed % 3 else (values[-1], values[2])

    return chain, np.random.default_rng(seed).integers(-4, 5, shape, np.int32)


@pytest.mark.parametrize("seed", range(8))
def test_chains_keep_their_values_at_every_stage(seed):
    held_to_numpy(*random_chain(seed), pipeline=eager(128 << seed % 3))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8, 26))
def test_chains_compiled(seed):
    chain, x = random_chain(seed)
    final = wb.lower(wb.trace(chain, x), eager(128 << seed % 3)).final
    assert_same(wb.compile(final)(x), chain(x))


# fuse


def test_a_sum_of_squared_differences_is_one_loop_nest():
    lowering = held_to_numpy(
        lambda x, m: ((x - m) * (x - m)).sum(1), floats(5, 7), floats(7), pipeline=FUSED
    )
    (nest,) = ops(lowering.final, "linalg.generic")
    assert [x.type.shape for x in nest.inputs] == [(5, 7), (7,)]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x.sum(1) + 1, "comes from a reduction"),
        (lambda x: ((y := x * x) + 1, y), "would be computed twice"),
        (lambda x: (x * x) @ x, "each time that it is read"),
    ],
)
def test_fuse_never_repeats_work(function, reason):
    assert reason in reasons(held_to_numpy(function, floats(6, 6), pipeline=FUSED).stages[-1])


def test_a_loop_keeps_an_operand_that_gives_its_length():
    function = lambda x: np.broadcast_to(x[:, None], (6, 9)).sum(1)  # noqa: E731
    stage = held_to_numpy(function, floats(6), pipeline=FUSED).stages[-1]
    assert "no operand would give the length" in reasons(stage)


def test_equal_reductions_are_merged_and_different_ones_are_not():
    function = lambda x: x.sum(1) * x.sum(1) - x.max(1) * x.min(1)  # noqa: E731
    final = held_to_numpy(function, floats(3, 4), pipeline="canonicalize").final
    assert len(ops(final, "stablehlo.reduce")) == 3


# tile-and-fuse, collapse-dims


def test_a_large_softmax_allocates_only_its_result():
    x = np.random.default_rng(0).standard_normal((301, 1003), np.float32)
    lowering = wb.lower(wb.trace(softmax, x), "fast")
    assert [op.type.shape for op in ops(lowering.final, "memref.alloc") if op.type.size > 2e4] == [
        x.shape
    ]
    assert "math.exp" not in op_names(lowering.final)
    np.testing.assert_allclose(wb.compile(lowering.final)(x), softmax(x.astype(float)), 2e-6)
    assert_upstream_accepts(lowering)


def test_a_column_reduction_is_not_cut_into_thin_strips():
    lowering = held_to_numpy(lambda x: x.sum(0) * 2, floats(40, 24))
    assert not lowering.stage("tile-and-fuse").rewrites


def test_short_rows_become_one_long_one():
    lowering = held_to_numpy(lambda x, y: x * y, floats(50, 3), floats(50, 3, seed=1))
    (nest,) = ops(lowering.stage("collapse-dims").module, "linalg.generic")
    assert nest.static_domain() == [150]


# Reductions in parts


@pytest.mark.parametrize("axes", [(0,), (0, 2), (0, 1, 2)])
def test_parts_count_the_initial_value_once(axes):
    x = floats(131, 3, 5)
    lowering = held_to_numpy(lambda x: x.sum(axes, initial=10), x, compiled=["lower-to-loops"])
    assert "split_reduction_into_parts" in patterns_of(lowering)
    assert "iree_linalg_ext.in_parallel" in op_names(lowering.final)


@pytest.mark.parametrize("pipeline", ["default", "fast"])
def test_a_split_sum_is_the_same_on_any_number_of_threads(pipeline):
    x = np.random.default_rng(0).random((1030, 1001), np.float32)
    final = wb.lower(wb.trace(lambda x: x.sum(0), x), pipeline).final
    assert "iree_linalg_ext.in_parallel" in op_names(final)
    one, three = (wb.compile(final, threads=n)(x) for n in (1, 3))
    assert_same(one, three)
    np.testing.assert_allclose(one, x.sum(0, float), 1e-6)


# specialize


def awkward_rows(dtype, length=71):
    x = np.random.default_rng(0).integers(-3, 3, (8, length)).astype(dtype)
    x[6, [31, 33, 63]], x[6, [29, 34, 61]], x[7, -2], x[7, -3] = 9, -9, 9, -9
    if x.dtype.kind == "f":
        x[0, [30, 35, 66]] = x[1, -1] = np.nan
        x[2], x[3], x[4], x[5] = -np.inf, np.inf, -0.0, np.nan
        x[4, 9] = 0.0
    return x


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
@pytest.mark.parametrize(("frontend", "length"), [("jax", 300), ("numpy", 71), ("numpy", 256)])
def test_argmax_across_lanes_finds_the_first_winner(name, dtype, frontend, length):
    x = awkward_rows(dtype, length)
    tools.jax()
    load = wb.from_jax if frontend == "jax" else wb.trace
    module = load(lambda x: getattr(x, name)(1), x)
    expected = getattr(x, name)(1).astype(module.symbols["main"].function_type.results[0].dtype)
    lowering = wb.lower(module, "fast")
    assert_same(wb.interpret(lowering.stage("specialize").module, x), expected)
    if (name, frontend) == ("argmax", "jax"):
        assert_same(wb.compile(lowering.final)(x), expected)
    assert "argmax_across_lanes" in patterns_of(lowering)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("compare GE", "compare GT", 2), ("compare NE, %best, %best", "compare LT, %best, %best", 1)],
)
def test_a_choice_that_is_not_quite_an_argmax_is_left_alone(old, new, expected):
    text = str(wb.examples.load("argmax")).replace("200x256", "1x3").replace("256x", "1x")
    text = text.replace("dim = 0", "dim = 1").replace("dimensions = [0]", "dimensions = [1]")
    assert old in text
    x = np.float32([[3, 5, 5]])
    lowering = assert_every_stage(
        text.replace(old, new), [x], np.int32([expected]), "fast", 0, False
    )
    assert not lowering.stage("specialize").rewrites


@pytest.mark.parametrize(("shape", "k"), [((6, 141), 2), ((2, 2, 100), 1), ((200,), 3)])
def test_top_k_skips_chunks_but_no_winner(shape, k):
    lax = tools.jax().lax
    x = np.random.default_rng(0).integers(-40, 40, shape).astype(np.float32)
    if len(shape) == 2:
        x[0], x[1], x[2, 100], x[3] = np.arange(141), 7, np.nan, -0.0
        x[3, 90] = 0.0
    module = wb.from_jax(lambda x: lax.top_k(x, k), x)
    lowering = wb.lower(module, eager())
    assert_same(wb.interpret(lowering.stage("specialize").module, x), lax.top_k(x, k))
    assert_same(wb.compile(lowering.final)(x), lax.top_k(x, k))
    assert "skip_hopeless_elements" in patterns_of(lowering)


@pytest.mark.parametrize(("stride", "padding"), [(2, (0, 1)), (1, (1, 1)), (3, (4, 5))])
def test_only_the_border_of_a_pooling_is_padded(stride, padding):
    lax, x = tools.jax().lax, floats(2, 46, 47, 16)

    def pool(x):
        pads = [(0, 0), padding, padding, (0, 0)]
        return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, stride, stride, 1), pads)

    final = wb.lower(wb.from_jax(pool, x), f"{FUSED}, specialize").final
    assert_same(wb.interpret(final, x), pool(x))
    padded = [
        op.type.size
        for op in ops(final, "linalg.fill")
        if op.result.users[0].name == "tensor.insert_slice"
    ]
    assert padded and max(padded) < x.size / 4


@pytest.mark.parametrize("name", ["sort", "argsort"])
def test_sorting_by_keys_keeps_equal_elements_in_order(name):
    function, x = getattr(tools.jax().numpy, name), awkward_rows(np.float32)[:, :21]
    lowering = wb.lower(wb.from_jax(function, x), eager())
    (sort,) = ops(lowering.stage("specialize").module, "iree_linalg_ext.sort")
    assert [op.name for op in sort.body.ops[:-1]] == ["arith.cmpi"]
    assert wb.interpret(lowering.final, x).tobytes() == np.asarray(function(x)).tobytes()


def test_a_large_concatenation_is_copied_by_vectors_and_only_once():
    function, x = lambda x: np.concatenate([x, x + 1], 1), floats(64, 64)
    lowering = wb.lower(wb.trace(function, x), "fast")
    assert "memref.copy" not in op_names(lowering.stage("bufferize").module)
    assert_same(wb.compile(lowering.final)(x), function(x))


# Products


@pytest.mark.parametrize("bits", [128, 256, 512])
def test_a_block_of_sums_stays_in_registers(bits):
    a, b = floats(16, 9), floats(9, 75, seed=1)
    lowering = held_to_numpy(np.matmul, a, b, pipeline=eager(bits), compiled=["lower-to-loops"])
    width = {128: 8, 256: 16, 512: 64}[bits]
    carried = [[x.type.shape for x in op.carried] for op in ops(lowering.final, "scf.for")]
    assert [(width,)] * 6 in carried
    assert carried.count([(16,)] * 6) == {128: 0, 256: 2, 512: 1}[bits]  # The last 11 columns too.


@pytest.mark.parametrize("stride", [1, 2])
def test_a_convolution_is_vectorized_at_any_stride(stride):
    lax, x, w = tools.jax().lax, floats(1, 4, 14, 2), floats(3, 3, 2, 16, seed=1)

    def convolve(x, w):
        layout = "NHWC", "HWIO", "NHWC"
        return lax.conv_general_dilated(x, w, (stride,) * 2, "SAME", dimension_numbers=layout)

    final = wb.lower(wb.from_jax(convolve, x, w), eager()).final
    assert_same(wb.compile(final)(x, w), convolve(x, w))
    assert all(op.type.rank for op in final.walk() if op.name in ("math.fma", "arith.mulf"))


# approximate-math


@pytest.mark.parametrize(("size", "is_fused"), [(8, False), (48, True)])
def test_only_a_large_product_is_rounded_differently(size, is_fused, monkeypatch):
    monkeypatch.setattr("workbench.analysis.target._features", lambda: {"fma": True})
    x = floats(size, size)
    final = wb.lower(wb.trace(np.matmul, x, x), "fast").final
    assert ("math.fma" in op_names(final)) == is_fused


@pytest.mark.parametrize("fma", [True, False])
@pytest.mark.parametrize(("name", "element"), accuracy.CASES)
def test_approximations_are_within_their_bounds(name, element, fma):
    assert accuracy.largest_error(name, element, fma, step=80_021) <= accuracy.LIMITS[name]


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
@pytest.mark.parametrize("name", list(accuracy.OPS)[1:-2])
def test_an_approximation_raises_no_false_alarm(name, element):
    type, second = f"tensor<5x7x{element}>", ", %y" * (accuracy.exact_function(name).nin - 1)
    module = wb.parse(f"""func.func @main(%x: {type}, %y: {type}) -> {type} {{
      %sum = stablehlo.add %x, %y : {type}
      %z = stablehlo.{accuracy.OPS[name]} %sum{second} : {type}
      %less = stablehlo.subtract %z, %y : {type}
      return %less : {type}
    }}""")
    report = wb.check(wb.lower(module, "hlo-to-linalg, fuse, approximate-math"), compiled=False)
    assert report.ok, report


@pytest.mark.parametrize("name", ["exponential", "logistic"])
@pytest.mark.parametrize("mode", ["DEFAULT", "HIGHEST"])
def test_the_highest_accuracy_in_f64_is_not_approximated(name, mode):
    accuracy = f"#stablehlo.result_accuracy<mode = #stablehlo.result_accuracy_mode<{mode}>>"
    module = wb.parse(f"""func.func @main(%x: tensor<64xf64>) -> tensor<64xf64> {{
      %y = stablehlo.{name} %x {{result_accuracy = {accuracy}}} : tensor<64xf64>
      return %y : tensor<64xf64>
    }}""")
    final = wb.parse(str(wb.lower(module, "fast").final))
    assert ("math.exp" in op_names(final)) == (mode == "HIGHEST")


@pytest.mark.parametrize(("rows", "columns"), [(4096, 3), (5000, 10), (4097, 6)])
def test_a_few_columns_are_reduced_several_rows_to_a_vector(rows, columns):
    x = random_array((rows, columns), "f4")

    def function(x):
        return (x * x).sum(0) + x.max(0, initial=9)

    lowering = wb.lower(wb.trace(function, x), "fast")
    patterns = {rewrite.pattern for rewrite in lowering.stage("specialize").rewrites}
    assert ("fold_rows_side_by_side" in patterns) == (rows % 2 == 0)
    assert_same(wb.compile(lowering.final)(x), function(x))


@pytest.mark.parametrize("pattern", ["skip_hopeless_elements", "pool_one_at_a_time"])
def test_top_k_and_pooling_are_specialized_for_an_unknown_batch(pattern):
    jax = pytest.importorskip("jax")

    def function(x):
        if pattern == "skip_hopeless_elements":
            return tuple(jax.lax.top_k(x, 2))
        return jax.lax.reduce_window(x, -np.inf, jax.lax.max, (1, 3, 1), (1, 2, 1), "SAME")

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 5, 130"), "float32")
    text = jax.export.export(jax.jit(function))(spec).mlir_module()
    lowering = wb.lower(wb.parse(text), "fast")
    assert pattern in {rewrite.pattern for rewrite in lowering.stage("specialize").rewrites}
    kernel = wb.compile(lowering.final)
    for count in (1, 7):
        x = random_array((count, 5, 130), "f4")
        assert_same(kernel(x), jax.tree.map(np.asarray, function(x)))


def test_erf_of_f32_is_not_worked_out_in_f64():
    special = pytest.importorskip("scipy.special")
    module = wb.parse("""func.func @main(%x: tensor<99xf32>) -> tensor<99xf32> {
      %y = chlo.erf %x : tensor<99xf32> -> tensor<99xf32>
      return %y : tensor<99xf32>
    }""")
    x, final = np.linspace(-5, 5, 99, dtype="f4"), wb.lower(module, "fast").final
    assert "f64" not in str(final) and "math.erf" not in str(final)
    assert_same(wb.compile(final)(x), special.erf(x), 4e-7)
