"""What JAX emits, held to XLA; and the corners of StableHLO that JAX's API hides."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests import tools
from tests.ext_programs import tensor_type
from tests.stages import assert_every_stage, assert_same, op_names, ops, random_array

ODD = np.array([[2, np.nan, -0.0, 0.0, -np.inf], [0.0, -0.0, 2, -np.inf, -np.inf]], np.float32)
INDICES = np.array([3, 0, 9, 3, -1, -7], np.int32)


def jax_cases():
    jax = tools.jax()
    jnp, lax = jax.numpy, jax.lax
    x, z = random_array((4, 6), "f4"), random_array((3, 4, 5), "c8")
    updates = random_array((6, 6), "f4", seed=1)
    return {
        "sort": (jnp.sort, ODD),
        "argsort": (lambda x: jnp.argsort(x, axis=0, descending=True), x),
        "sort-unsigned": (jnp.sort, random_array((9,), "u1")),
        "cumsum": (lambda x: jnp.cumsum(x, 1), x),
        "cumsum-reversed": (lambda x: lax.cumsum(x, 0, reverse=True), x),
        "cummax": (lambda x: lax.cummax(x, 1), ODD),
        "top_k": (lambda x: lax.top_k(x, 4), ODD),
        "top_k-long": (lambda x: lax.top_k(x, 257), random_array((260,), "u1")),
        "flip": (jnp.flip, x),
        "fft": (lambda z: jnp.fft.fft(z, axis=1), z),
        "ifft": (jnp.fft.ifft, z),
        "rfft": (jnp.fft.rfft, x),
        "irfft": (jnp.fft.irfft, z),
        "set": (lambda x, i, u: x.at[i].set(u), x, INDICES[:3], updates[:3]),
        "add": (lambda x, i, u: x.at[i].add(u), x, INDICES, updates),
        "max": (lambda x, i, u: x.at[:, i].max(u), x, INDICES, updates[:4]),
        "add-batched": (jax.vmap(lambda x, i: x.at[i].add(1)), x, np.stack([INDICES] * 4)),
    }


NAMES = [
    "sort",
    "argsort",
    "sort-unsigned",
    "cumsum",
    "cumsum-reversed",
    "cummax",
    "top_k",
    "top_k-long",
    "flip",
    "fft",
    "ifft",
    "rfft",
    "irfft",
    "set",
    "add",
    "max",
    "add-batched",
]


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", NAMES)
def test_jax_functions_equal_xla_at_every_stage(name, compiled):
    function, *inputs = jax_cases()[name]
    expected, tolerance = tools.jax().jit(function)(*inputs), 1e-5 * ("fft" in name)
    module = wb.from_jax(function, *inputs)
    lowering = assert_every_stage(module, inputs, expected, tolerance=tolerance, compiled=compiled)
    assert any(
        "iree_linalg_ext" in op for op in op_names(lowering.stage("hlo-to-linalg-ext").module)
    )


def single_op(op, inputs, results, dynamic=False):
    types = [tensor_type(x, dynamic) for x in inputs]
    given = ", ".join(tensor_type(x, dynamic) for x in results)
    names = ", ".join(f"%y{i}" for i in range(len(results)))
    return f"""
    func.func @main({", ".join(f"%x{i}: {type}" for i, type in enumerate(types))}) -> ({given}) {{
      {names} = {op} : ({", ".join(types)}) -> ({given})
      return {names} : {given}
    }}"""


@settings(max_examples=16)
@given(
    kind=st.sampled_from(["FFT", "IFFT", "RFFT", "IRFFT"]),
    lengths=st.lists(st.sampled_from([1, 2, 3, 4, 5, 8]), min_size=1, max_size=3),
    batch=st.lists(st.integers(0, 2), max_size=1),
    dynamic=st.booleans(),
)
def test_an_fft_of_any_type_and_length_is_the_dft(kind, lengths, batch, dynamic):
    axes = range(-len(lengths), 0)
    x = random_array((*batch, *lengths), "f8" if "R" in kind else "c16")
    spectrum = x
    for axis, n in zip(axes, lengths, strict=True):
        matrix = np.exp(-2j * np.pi * np.outer(range(n), range(n)) / n)
        spectrum = np.moveaxis(np.moveaxis(spectrum, axis, -1) @ matrix, -1, axis)
    spectrum = spectrum[..., : lengths[-1] // 2 + 1] if "R" in kind else spectrum
    source, expected = (spectrum, x) if kind[0] == "I" else (x, spectrum)
    op = f"stablehlo.fft %x0, type = {kind}, length = {lengths}"
    text = single_op(op, [source], [expected], dynamic)
    assert_every_stage(text, [source], expected, "hlo-to-linalg-ext", 1e-12, False, scale=1.0)


def test_an_fft_of_length_16_has_four_stages():
    x = np.zeros(16, np.complex64)
    module = wb.parse(single_op("stablehlo.fft %x0, type = FFT, length = [16]", [x], [x]))
    stages = ops(wb.lower(module, "hlo-to-linalg-ext").final, "iree_linalg_ext.fft")
    assert [op.stage for op in stages] == [1, 2, 3, 4]


def random_scatter(rng):
    """Any dimension numbers, and what the specification's loop over the updates gives."""
    shape = rng.integers(1, 4, rng.integers(4)).tolist()
    roles = rng.choice(["window", "window", "inserted", "batching"], len(shape))
    window, inserted, batching = (
        np.flatnonzero(roles == role).tolist() for role in ("window", "inserted", "batching")
    )
    indexed = [int(a) for a in rng.permutation(window + inserted) if rng.random() < 0.6]
    counting = [*batching, *[None] * rng.integers(3)]
    rng.shuffle(counting)
    counts = [int(rng.integers(1, 4)) if a is None else shape[a] for a in counting]
    sizes = [int(rng.choice([shape[a], rng.integers(1, shape[a] + 1)])) for a in window]
    x, updates = rng.integers(9, size=shape), rng.integers(9, size=counts + sizes)
    starts, expected = rng.integers(-1, 3, [*counts, len(indexed)]), np.array(x)
    for at in np.ndindex(updates.shape):
        place = np.zeros(len(shape), int)
        place[indexed] = starts[at[: len(counts)]]
        place[batching] = [at[counting.index(a)] for a in batching]
        place[window] += np.array(at[len(counts) :], int)
        if all(0 <= i < n for i, n in zip(place, shape, strict=True)):
            expected[tuple(place)] = updates[at] - expected[tuple(place)]

    vector = int(rng.integers(len(counts) + 1))
    indices = np.moveaxis(starts, -1, vector)
    if len(indexed) == 1 and vector == len(counts):
        indices = indices[..., 0]
    window_dims = sorted(rng.permutation(updates.ndim)[: len(window)].tolist())
    updates = np.moveaxis(updates, range(len(counts), updates.ndim), window_dims)
    paired = [counting.index(a) + (counting.index(a) >= vector) for a in batching]
    numbers = f"""#stablehlo.scatter<update_window_dims = {window_dims},
        inserted_window_dims = {inserted}, input_batching_dims = {batching},
        scatter_indices_batching_dims = {paired}, scatter_dims_to_operand_dims = {indexed},
        index_vector_dim = {vector}>"""
    return numbers, [np.asarray(array) for array in (x, indices, updates)], expected


@settings(max_examples=30)
@given(seed=st.integers(0, 2**16), dynamic=st.booleans(), pair=st.booleans())
def test_a_scatter_with_any_dimension_numbers_follows_the_specification(seed, dynamic, pair):
    numbers, inputs, expected = random_scatter(np.random.default_rng(seed))
    count, t = 1 + pair, "tensor<i64>"
    arguments = [f"%{name}{i}: {t}" for name in ("old", "new") for i in range(count)]
    op = f""""stablehlo.scatter"({"%x0, " * count}%x1{", %x2" * count}) ({{
      ^bb0({", ".join(arguments)}):
        %r = stablehlo.subtract %new0, %old{count - 1} : {t}
        stablehlo.return {", ".join(["%r"] * count)} : {", ".join([t] * count)}
    }}) {{scatter_dimension_numbers = {numbers}}}"""
    text = single_op(op, inputs, [expected] * count, dynamic)
    x, indices, updates = (tensor_type(array, dynamic) for array in inputs)
    signature = ", ".join([*[x] * count, indices, *[updates] * count])
    text = text.replace(f": ({x}, {indices}, {updates})", f": ({signature})")
    assert_every_stage(text, inputs, [expected] * count, "plain", compiled=False)


def cumulative(x, init, combiner, backwards):
    n, t = len(x), tensor_type(init)
    padding = [0, n - 1] if backwards else [n - 1, 0]
    op = f""""stablehlo.reduce_window"(%x0, %c) ({{
      ^bb0(%a: {t}, %b: {t}):
        {combiner.format(t=t)}
    }}) {{window_dimensions = array<i64: {n}>, padding = dense<[{padding}]> : tensor<1x2xi64>}}"""
    text = single_op(op, [x], [x]).replace(f": ({tensor_type(x)}", f": ({tensor_type(x)}, {t}")
    return text.replace("%y0 =", f"%c = stablehlo.constant dense<{init}> : {t}\n %y0 =")


COMBINERS = {
    "%r = stablehlo.add %a, %b : {t}\n stablehlo.return %r : {t}": np.add,
    "%r = stablehlo.maximum %a, %b : {t}\n stablehlo.return %r : {t}": max,
    "stablehlo.return %b : {t}": lambda a, b: b,
    "stablehlo.return %a : {t}": lambda a, b: a,
}


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("init", [0, 3])
@pytest.mark.parametrize("combiner", COMBINERS, ids=["add", "max", "last", "first"])
def test_a_scan_counts_the_padding_of_the_windows_it_replaces(combiner, init, backwards):
    for n in (5, 260):  # The interpreter takes a short cut through the longer.
        x, pads = np.random.default_rng(n).integers(-9, 9, n), [init] * (n - 1)
        padded = [*x, *pads] if backwards else [*pads, *x]
        expected = [
            functools.reduce(COMBINERS[combiner], padded[i : i + n], init) for i in range(n)
        ]
        text = cumulative(x, np.array(init), combiner, backwards)
        lowering = assert_every_stage(
            text, [x], np.array(expected), "hlo-to-linalg-ext", compiled=False
        )
        assert "stablehlo.reduce_window" not in op_names(lowering.final)


def test_a_running_sum_from_zero_has_no_negative_zero():
    x = np.array([-0.0, -0.0], np.float32)
    text = cumulative(x, np.zeros((), np.float32), next(iter(COMBINERS)), False)
    for stage in wb.lower(wb.parse(text)).stages:
        assert not np.signbit(wb.interpret(stage.module, x)).any()


def test_top_k_of_a_dynamic_row_that_holds_the_lowest_number():
    module = wb.parse("""
    func.func @main(%x: tensor<?xi8>) -> (tensor<3xi8>, tensor<3xi32>) {
      %v, %i = chlo.top_k(%x, k = 3) : tensor<?xi8> -> (tensor<3xi8>, tensor<3xi32>)
      return %v, %i : tensor<3xi8>, tensor<3xi32>
    }""")
    x, expected = np.int8([-128, -128, -128, 4]), (np.int8([4, -128, -128]), np.int32([3, 0, 1]))
    for stage in wb.lower(module).stages:
        assert_same(wb.interpret(stage.module, x), expected)
        with pytest.raises(
            wb.Error, match="cannot take 3 of 2|out of bounds|cannot have the sizes"
        ):
            wb.interpret(stage.module, x[:2])


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        ("stablehlo.reverse %x0, dims = [1, 1]", "axis 1 twice"),
        ("stablehlo.fft %x0, type = FFT, length = [5]", "ends with"),
        ("stablehlo.fft %x0, type = RFFT, length = [4]", "needs f32 or f64"),
        ("stablehlo.fft %x0, type = FFT, length = [1, 2, 4]", "one to three axes"),
        ("stablehlo.fft %x0, type = DCT, length = [4]", "one of FFT"),
    ],
)
def test_a_bad_op_is_refused(op, cause):
    x = np.zeros((2, 4), np.complex64)
    with pytest.raises(wb.Error, match=cause):
        wb.parse(single_op(op, [x], [x]))
