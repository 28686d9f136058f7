"""`hlo-to-linalg` alone, against NumPy and plain Python."""

import operator

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.algebra import program
from tests.reductions import COMBINERS, Case, reduce_text, reductions, tensor, window_reductions
from tests.stages import assert_every_stage, assert_upstream_accepts, op_names, ops, random_array
from workbench.ir import scalar_type_of

PASS = "hlo-to-linalg"
SIZES = st.sampled_from([0, 1, 2, 3, 3, 9, 17])
SHAPES = st.lists(SIZES, min_size=1, max_size=3).filter(lambda shape: np.prod(shape) < 200)
DTYPES = st.sampled_from(["f4", "i4", "u1"])


def one_op(op, inputs, expected, dynamic=False):
    """`op` takes %x0, %x1 and so on. With `dynamic`, every size is written as `?`."""
    *types, result = (
        tensor(["?"] * x.ndim if dynamic else x.shape, scalar_type_of(x.dtype))
        for x in (*inputs, np.asarray(expected))
    )
    arguments = ", ".join(f"%x{i}: {type}" for i, type in enumerate(types))
    text = f"""func.func @main({arguments}) -> {result} {{
      %r = {op} : ({", ".join(types)}) -> {result}
      return %r : {result}
    }}"""
    return Case(text, tuple(inputs), np.asarray(expected))


def lowered(case, compiled=False):
    module = assert_every_stage(
        case.text, case.inputs, case.expected, PASS, compiled=compiled
    ).final
    assert not any(name.startswith(("stablehlo.", "flow.")) for name in op_names(module))
    return module


@st.composite
def arrays(draw):
    return random_array(draw(SHAPES), draw(DTYPES), draw(st.integers(0, 9)))


@st.composite
def transposes(draw):
    x = draw(arrays())
    order = draw(st.permutations(range(x.ndim)))
    op = f"stablehlo.transpose %x0, dims = {order}"
    return one_op(op, [x], x.transpose(order), draw(st.booleans()))


@st.composite
def broadcasts(draw):
    shape = draw(SHAPES)
    axes = draw(st.permutations(range(len(shape))))[: draw(st.integers(0, len(shape)))]
    x = random_array([draw(st.sampled_from([1, shape[a], shape[a]])) for a in axes], draw(DTYPES))
    expected = np.empty(shape, x.dtype)
    for at in np.ndindex(*shape):
        expected[at] = x[tuple(at[a] % n for a, n in zip(axes, x.shape, strict=True))]
    if draw(st.booleans()):
        return one_op(f"stablehlo.broadcast_in_dim %x0, dims = {axes}", [x], expected)
    op = f"stablehlo.dynamic_broadcast_in_dim %x0, %x1, dims = {axes}"
    case = one_op(op, [x, np.array(shape, np.int64)], expected, dynamic=True)
    text = case.text.replace("tensor<?xi64>", f"tensor<{len(shape)}xi64>")
    return Case(text, case.inputs, expected)


@st.composite
def reshapes_and_iotas(draw):
    x = draw(arrays())
    if draw(st.booleans()):
        return one_op("stablehlo.reshape %x0", [x], x.reshape([1, *x.shape[::-1]]))
    axis = draw(st.integers(0, x.ndim - 1))
    op = f'"stablehlo.iota"() {{iota_dimension = {axis} : i64}}'
    return one_op(op, [], np.indices(x.shape, x.dtype)[axis])


@st.composite
def concatenations(draw):
    x = draw(arrays())
    axis = draw(st.integers(0, x.ndim - 1))
    shapes = [(*x.shape[:axis], draw(SIZES), *x.shape[axis + 1 :]) for _ in range(2)]
    parts = [x, *(random_array(shape, x.dtype, 10 + i) for i, shape in enumerate(shapes))]
    op = f"stablehlo.concatenate %x0, %x1, %x2, dim = {axis}"
    return one_op(op, parts, np.concatenate(parts, axis), draw(st.booleans()))


@st.composite
def slices(draw):
    x = draw(arrays())
    box = [(draw(st.integers(0, n // 2)), n - draw(st.integers(0, n // 3)), draw(st.integers(1, 3))) for n in x.shape]  # fmt: skip
    op = f"stablehlo.slice %x0 [{', '.join(':'.join(map(str, each)) for each in box)}]"
    return one_op(op, [x], x[tuple(slice(*each) for each in box)])


@st.composite
def dynamic_slices(draw):
    """A start that would put the box outside is moved until the box fits."""
    x = draw(arrays())
    sizes = [draw(st.integers(min(1, n), n)) for n in x.shape]
    starts = [np.int32(draw(st.integers(-2, n + 1))) for n in x.shape]
    firsts = np.clip(starts, 0, np.subtract(x.shape, sizes))
    box = tuple(map(slice, firsts, firsts + sizes))
    names = ", ".join(f"%x{i}" for i in range(x.ndim + 1))
    if draw(st.booleans()):
        return one_op(f"stablehlo.dynamic_slice {names}, sizes = {sizes}", [x, *starts], x[box])
    expected, update = x.copy(), random_array(sizes, x.dtype, 10)
    expected[box] = update
    op = f"stablehlo.dynamic_update_slice {names}, %x{x.ndim + 1}"
    return one_op(op, [x, update, *starts], expected, draw(st.booleans()))


@st.composite
def pads(draw):
    x = draw(arrays())
    gaps = [draw(st.integers(0, 2)) for _ in x.shape]
    low, high = ([draw(st.integers(-(n // 2), 2)) for n in x.shape] for _ in range(2))
    shape = np.maximum(np.subtract(x.shape, 1), 0) * gaps + x.shape + low + high
    expected = np.full(shape, 77, x.dtype)
    for at in np.ndindex(x.shape):
        place = np.multiply(at, np.add(gaps, 1)) + low
        if ((place >= 0) & (place < shape)).all():
            expected[tuple(place)] = x[at]
    op = f"stablehlo.pad %x0, %x1, low = {low}, high = {high}, interior = {gaps}"
    return one_op(op, [x, x.dtype.type(77)], expected, draw(st.booleans()))


@st.composite
def dots(draw):
    """b is a batch axis, k is contracted, and each side has its axes in any order."""
    sizes = dict(zip("bmnk", draw(st.lists(SIZES, min_size=4, max_size=4)), strict=True))
    sizes["b"] %= 4
    left, right = ("".join(draw(st.permutations(axes))) for axes in ("bmk", "bnk"))
    x, y = (random_array([sizes[a] for a in s], "i4", i) for i, s in enumerate([left, right]))
    batch, summed = (f"[{left.index(a)}] x [{right.index(a)}]" for a in "bk")
    op = f"stablehlo.dot_general %x0, %x1, batching_dims = {batch}, contracting_dims = {summed}"
    return one_op(op, [x, y], np.einsum(f"{left},{right}->bmn", x, y), draw(st.booleans()))


@st.composite
def gathers(draw):
    """Two rows from each start, which is clamped."""
    table = random_array([draw(st.integers(2, 9)), draw(SIZES)], draw(DTYPES))
    starts = np.random.default_rng(0).integers(-2, 11, (draw(SIZES), 1))
    op = f""""stablehlo.gather"(%x0, %x1) {{slice_sizes = array<i64: 2, {table.shape[1]}>,
        dimension_numbers = #stablehlo.gather<offset_dims = [1, 2], start_index_map = [0], index_vector_dim = 1>}}"""
    return one_op(op, [table, starts], table[starts.clip(0, len(table) - 2) + [0, 1]])


FAMILIES = {
    family.__name__: family()
    for family in (transposes, broadcasts, reshapes_and_iotas, concatenations, slices, dynamic_slices, pads, dots, gathers, reductions, window_reductions)
}  # fmt: skip


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=16)
@given(data=st.data())
def test_each_family_of_ops_keeps_its_values(family, data):
    lowered(data.draw(FAMILIES[family]))


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=3)
@given(data=st.data())
def test_each_family_of_ops_keeps_its_values_compiled(family, data):
    lowered(data.draw(FAMILIES[family]), compiled=[PASS])


@pytest.mark.parametrize("shape", [(1, 2), (2, 1), (2, 2)])
def test_only_an_axis_of_size_1_is_stretched(shape):
    x, sizes = random_array(shape, "i4"), np.array([2, 2], np.int32)
    expected = np.broadcast_to(x, sizes)
    lowered(one_op("stablehlo.broadcast_in_dim %x0, dims = [0, 1]", [x], expected))
    case = one_op(
        "stablehlo.dynamic_broadcast_in_dim %x0, %x1, dims = [0, 1]", [x, sizes], expected, True
    )
    lowered(Case(case.text.replace("tensor<?xi32>", "tensor<2xi32>"), case.inputs, expected))


@pytest.mark.parametrize("axis", range(3))
def test_an_iota_counts_along_its_own_axis(axis):
    op = f'"stablehlo.iota"() {{iota_dimension = {axis} : i64}}'
    lowered(one_op(op, [], np.indices([2, 3, 9], np.float32)[axis]))


def towards_zero(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


ON_INTEGERS = {
    "subtract(x, y)": operator.sub,
    "maximum(x, y)": max,
    "divide(x, y)": lambda x, y: towards_zero(x, y) if y else -1,
    "remainder(x, y)": lambda x, y: x - y * towards_zero(x, y) if y else x,
    "select(lt(x, y), 1, not_(y))": lambda x, y: 1 if x < y else ~y,
    "clamp(3, x, y)": lambda x, y: min(max(x, 3), y),
    "shift_right_logical(x, y)": lambda x, y: x % 256 >> y % 256,
    "power(x, and_(y, 7))": lambda x, y: x ** (y & 7),
}


@pytest.mark.parametrize("element", ["i8", "ui8"])
@pytest.mark.parametrize("formula", ON_INTEGERS)
def test_the_type_decides_whether_an_integer_op_is_signed(formula, element):
    edges = np.array([0, 1, 2, 5, 127, 128, 200, 255]).astype("i1" if element == "i8" else "u1")
    x, y = (grid.ravel() for grid in np.meshgrid(edges, edges))
    expected = [
        ON_INTEGERS[formula](*pair) % 256 for pair in zip(x.tolist(), y.tolist(), strict=True)
    ]
    lowered(Case(program(formula, element, x.shape), (x, y), np.array(expected).astype(x.dtype)))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("negate(x)", [0.0, -0.0, 2.5, np.nan, -np.inf]),
        ("sign(x)", [-0.0, 0.0, -1, np.nan, 1]),
        ("maximum(x, -0.0)", [-0.0, 0.0, -0.0, np.nan, np.inf]),
        ("minimum(x, 0.0)", [-0.0, 0.0, -2.5, np.nan, 0.0]),
        ("f32(ne(x, x))", [0, 0, 0, 1, 0]),
        ("f32(is_finite(x))", [1, 1, 1, 0, 0]),
        ("f32(i1(x))", [0, 0, 1, 1, 1]),
        ("f32(ui8(x))", [0, 0, 0, 0, 255]),
    ],
)
def test_zeros_nan_and_infinity(formula, expected):
    x = np.array([-0.0, 0.0, -2.5, np.nan, np.inf], np.float32)
    lowered(Case(program(formula, shape=[5]), (x,), np.array(expected, np.float32)))


@pytest.mark.parametrize("index", [-1, 0, 1, 2, 3])
def test_a_case_takes_its_last_branch_for_any_other_index(index):
    constants = ", ".join(
        f"{{ %c = stablehlo.constant dense<{n}> : tensor<i32>  stablehlo.return %c : tensor<i32> }}"
        for n in (10, 11, 12)
    )
    expected = np.int32({0: 10, 1: 11}.get(index, 12))
    module = lowered(one_op(f'"stablehlo.case"(%x0) ({constants})', [np.int32(index)], expected))
    assert len(ops(module, "scf.if")) == 2


def test_a_loop_carries_only_what_changes():
    text = """func.func @main(%start: tensor<i32>, %limit: tensor<i32>) -> tensor<i32> {
      %r:2 = stablehlo.while(%n = %limit, %x = %start) : tensor<i32>, tensor<i32> cond {
        %go = stablehlo.compare LT, %x, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %go : tensor<i1>
      } do {
        %twice = stablehlo.add %x, %x : tensor<i32>
        stablehlo.return %n, %twice : tensor<i32>, tensor<i32>
      }
      return %r#1 : tensor<i32>
    }"""
    (loop,) = ops(lowered(Case(text, (3, 100), np.int32(192))), "scf.while")
    assert len(loop.results) == 1


def test_an_elementwise_op_is_one_nest_with_constants_in_its_body():
    lowering = wb.lower(program("multiply(x, 3)", shape=(4, 8)), PASS)
    (nest,) = ops(lowering.final, "linalg.generic")
    assert (nest.iterator_types, len(nest.inputs)) == (("parallel", "parallel"), 1)
    assert [op.name for op in nest.body.ops] == ["arith.mulf", "linalg.yield"]
    assert "linalg.fill" not in op_names(lowering.final)
    assert_upstream_accepts(lowering)


def test_a_reduction_is_a_fill_and_a_nest_with_the_reduced_loop_innermost():
    module = wb.lower(wb.parse(reduce_text([4, 8, 2], [0], "f32", COMBINERS["add"])), PASS).final
    (nest,) = ops(module, "linalg.generic")
    assert nest.iterator_types == ("parallel", "parallel", "reduction")
    assert [map.picked for map in nest.maps] == [[2, 0, 1], [0, 1]]
    assert nest.outputs[0].op.name == "linalg.fill"


def test_a_reshape_has_no_loop_and_sign_casts_stay_at_the_ends():
    x = random_array([2, 3], "u1")
    assert "linalg.generic" not in op_names(
        lowered(one_op("stablehlo.reshape %x0", [x], x.ravel()))
    )
    chain = wb.lower(program("add(multiply(x, x), x)", "ui8"), PASS).final
    first, second = ops(chain, "linalg.generic")
    assert second.inputs[0] is first.result


SLICE_COMBINER = """"stablehlo.reduce"(%x0, %x1) ({
  ^bb0(%a: tensor<3xf32>, %b: tensor<3xf32>):
    %s = stablehlo.add %a, %b : tensor<3xf32>
    stablehlo.return %s : tensor<3xf32>
  }) {dimensions = array<i64: 0>}"""
ROW, SIX_BITS = np.zeros(3, np.float32), np.zeros(3, ml_dtypes.float6_e2m3fn)


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (one_op(SLICE_COMBINER, [np.stack([ROW, ROW]), ROW], ROW), "works on tensor<3xf32>, not on scalars"),
        (one_op("stablehlo.custom_call @elsewhere(%x0)", [ROW], ROW), "calls @elsewhere, which is not part"),
        (one_op("stablehlo.bitcast_convert %x0", [SIX_BITS], SIX_BITS.astype(ml_dtypes.float6_e3m2fn)), "no integer of 6 bits"),
    ],
    ids=["combiner", "custom call", "bitcast"],
)  # fmt: skip
def test_what_cannot_be_lowered_stays_and_says_why(case, reason):
    stage = wb.lower(wb.parse(case.text), PASS).stages[1]
    assert any(reason in refusal.reason for refusal in stage.declined)
    with pytest.raises(wb.Error, match=f"cannot be compiled: .*{reason}"):
        wb.compile(stage.module)
