import itertools
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests import tools
from tests.stages import assert_every_stage, assert_same, op_names, ops, random_array
from workbench.check.inputs import seeded_inputs
from workbench.ir import SCALARS
from workbench.syntax import split_chunks

STRATEGIES = ["inner-parallel", "inner-reduction"]
PHASES = ["reorder-multi-reduction-dims", "flatten-multi-reduction", "unroll-multi-reduction"]


def _unsigned(function):
    return lambda a, b: function(a.view(f"u{a.itemsize}"), b.view(f"u{a.itemsize}")).view(a.dtype)


INTEGER_KINDS = {
    "add": np.add,
    "mul": np.multiply,
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "minui": _unsigned(np.minimum),
    "maxui": _unsigned(np.maximum),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
FLOAT_KINDS = {
    "add": np.add,
    "mul": np.multiply,
    "minimumf": np.minimum,
    "maximumf": np.maximum,
    "minnumf": np.fmin,
    "maxnumf": np.fmax,
}


def lowering_pass(strategy, name="lower-vector-multi-reduction"):
    return f"{name}{{lowering-strategy={strategy}}}"


def program(shape, dims, kind="add", element="f32", masked=False):
    """A size may be scalable, as in "[4]"."""

    def vector(sizes, element):
        return f"vector<{''.join(f'{n}x' for n in sizes)}{element}>" if sizes else element

    source, mask = vector(shape, element), vector(shape, "i1")
    result = vector([n for dim, n in enumerate(shape) if dim not in dims], element)
    op = f"vector.multi_reduction <{kind}>, %v, %acc {list(dims)} : {source} to {result}"
    if masked:
        op = f"vector.mask %m {{ {op} }} : {mask} -> {result}"
    return f"""
    func.func @main(%v: {source}, %acc: {result}{f", %m: {mask}" * masked}) -> {result} {{
      %r = {op}
      return %r : {result}
    }}"""


def inputs_and_result(shape, dims, kind, element, masked):
    dtype = SCALARS[element].dtype
    v = random_array(shape, dtype)
    total = acc = random_array([n for dim, n in enumerate(shape) if dim not in dims], dtype, seed=1)
    if kind == "mul" and element[0] != "i":
        v = np.where(v < 0, -1, 1).astype(dtype)
    elif kind.endswith("f"):
        v.flat[v.size // 2] = np.nan
    mask = random_array(shape, bool, seed=2) if masked else np.ones(shape, bool)
    combine = (INTEGER_KINDS if element[0] == "i" else FLOAT_KINDS)[kind]
    lanes, active = (np.moveaxis(x, dims, range(len(dims))) for x in (v, mask))
    with np.errstate(all="ignore"):
        for step in np.ndindex(lanes.shape[: len(dims)]):
            total = np.where(active[step], combine(total, np.asarray(lanes[step])), total)
    return [v, acc, mask][: 2 + masked], total


@st.composite
def cases(draw):
    shape = draw(
        st.lists(st.sampled_from([1, 2, 2, 3, 4]), min_size=1, max_size=4).filter(
            lambda s: np.prod(s) <= 48
        )
    )
    dims = [dim for dim in range(len(shape)) if draw(st.integers(0, 2))]
    element = draw(st.sampled_from(["i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"]))
    kind = draw(st.sampled_from(list(INTEGER_KINDS if element[0] == "i" else FLOAT_KINDS)))
    scalable = [draw(st.integers(0, 5)) == 0 for _ in shape]
    masked, strategy = draw(st.booleans()), draw(st.sampled_from([*STRATEGIES, "by-layout"]))
    written = [f"[{n}]" if scales else n for n, scales in zip(shape, scalable, strict=True)]
    actual = [2 * n if scales else n for n, scales in zip(shape, scalable, strict=True)]
    pipeline = [
        *(lowering_pass(strategy, name) for name in PHASES),
        "canonicalize",
        "set-vscale{vscale=2}",
        "plain",
    ]
    return (
        program(written, dims, kind, element, masked),
        *inputs_and_result(actual, dims, kind, element, masked),
        pipeline,
    )


@settings(max_examples=150)
@given(cases())
def test_every_phase_keeps_the_values_interpreted(case):
    lowering = assert_every_stage(*case, compiled=False)
    assert "vector.multi_reduction" not in op_names(lowering.final)


@pytest.mark.slow
@settings(max_examples=24)
@given(cases())
def test_every_phase_keeps_the_values_compiled(case):
    assert_every_stage(*case)


@pytest.mark.parametrize(
    "kind, element", [*((k, "i16") for k in INTEGER_KINDS), *((k, "f32") for k in FLOAT_KINDS)]
)
def test_each_kind_compiled_with_a_mask(kind, element):
    case = (2, 5), [1], kind, element, True
    pipeline = lowering_pass("inner-reduction")
    assert_every_stage(
        program(*case),
        *inputs_and_result(*case),
        pipeline,
        compiled=["lower-vector-multi-reduction"],
    )


def census(module):
    return Counter(
        (op.name, *(str(value.type) for value in op.operands), "->", *map(str, op.result_types))
        for op in module.walk()
    )


def assert_same_ops_as_mlir_opt(shapes, strategy):
    """Except where docs/differences.md says that we differ."""
    texts = [
        program(shape, dims, masked=masked)
        for shape in shapes
        for count in range(1, len(shape) + (strategy == "inner-reduction"))
        for dims in itertools.combinations(range(len(shape)), count)
        for masked in (False, True)
    ]
    flag = f"--pass-pipeline=builtin.module(func.func({lowering_pass(strategy)}))"
    theirs = split_chunks(tools.mlir_opt("\n// -----\n".join(texts), "--split-input-file", flag))
    for text, (upstream, _) in zip(texts, theirs, strict=True):
        ours = wb.lower(wb.parse(text), lowering_pass(strategy)).final
        assert census(ours) == census(wb.parse(upstream)), f"{text}\n{ours}\n{upstream}"


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_same_ops_and_types_as_mlir_opt(strategy):
    assert_same_ops_as_mlir_opt(
        [
            (4,),
            (1,),
            (2, 3),
            (1, 3),
            (3, 1),
            (1, 1),
            (2, 3, 4),
            (2, 1, 3),
            (1, 2, 2),
            (2, 2, 1),
            (2, 3, 2, 2),
        ],
        strategy,
    )


@pytest.mark.slow
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_same_ops_and_types_as_mlir_opt_at_higher_ranks(strategy):
    assert_same_ops_as_mlir_opt(
        [(2, 3, 4, 5), (2, 1, 1, 3), (2, 3, 2, 2, 3), (1, 2, 1, 3, 1)], strategy
    )


@pytest.mark.parametrize("shape", [(8,), (2, 4), (2, 3, 4)])
@pytest.mark.parametrize("masked", [False, True])
def test_inner_parallel_to_a_scalar_is_one_reduction(shape, masked):
    module = wb.parse(program(shape, range(len(shape)), masked=masked))
    final = wb.lower(module, lowering_pass("inner-parallel")).final
    assert [op.operands[0].type.shape for op in ops(final, "vector.reduction")] == [
        (np.prod(shape),)
    ]
    assert not ops(final, "arith.addf")


@pytest.mark.parametrize("masked", [False, True])
def test_with_no_reduced_dimension_the_accumulator_still_counts(masked):
    case = (2, 3), [], "add", "f32", masked
    lowering = assert_every_stage(
        program(*case), *inputs_and_result(*case), lowering_pass("inner-parallel")
    )
    assert [rewrite.pattern for rewrite in lowering.stages[1].rewrites] == ["fold"]


def test_a_flattened_mask_stays_scalable():
    module = wb.parse(program([4, "[8]"], [0, 1], masked=True))
    (mask,) = ops(wb.lower(module, "flatten-multi-reduction").final, "vector.mask")
    assert str(mask.operands[0].type) == "vector<[32]xi1>"


@pytest.mark.parametrize(
    "shape, dims, strategy, reason",
    [
        (["[4]", 2], [0], "inner-parallel", "rows of vector<[4]x2xf32> is not known"),
        (["[4]", 2], [1], "inner-reduction", "rows of vector<[4]x2xf32> is not known"),
        (["[2]", "[4]", 8], [0, 1], "inner-parallel", "several scalable dimensions"),
    ],
)
def test_what_needs_vscale_is_declined_and_still_runs(shape, dims, strategy, reason):
    actual = [int(n[1]) * 3 if isinstance(n, str) else n for n in shape][:2] + shape[2:]
    inputs, expected = inputs_and_result(actual, dims, "add", "f32", False)
    lowering = assert_every_stage(
        program(shape, dims), inputs, expected, lowering_pass(strategy), compiled=len(shape) == 2
    )
    assert any(reason in refusal.reason for refusal in lowering.stages[1].declined)
    assert ops(lowering.final, "vector.multi_reduction")


def test_vscale_comes_from_an_option_when_no_input_is_scalable():
    text = """
    func.func @main() -> (i32, index) {
      %ones = arith.constant dense<1> : vector<2x[4]xi32>
      %zero = arith.constant 0 : i32
      %all = vector.constant_mask [1, 4] : vector<2x[4]xi1>
      %sum = vector.mask %all { vector.multi_reduction <add>, %ones, %zero [0, 1] : vector<2x[4]xi32> to i32 } : vector<2x[4]xi1> -> i32
      %vscale = vector.vscale
      return %sum, %vscale : i32, index
    }"""
    assert_every_stage(text, [], (np.int32(12), np.int64(3)), vscale=3)


def test_inputs_must_agree_on_vscale():
    module = wb.parse(program([2, "[4]"], [0]))
    with pytest.raises(wb.Error, match=r"its shape is \(4,\) \(vscale is 2\)"):
        wb.interpret(module, np.ones((2, 8), np.float32), np.ones(4, np.float32))


@pytest.mark.parametrize(
    "file",
    [
        "flattening",
        "lowering",
        "outer-lowering",
        "pass-lowering",
        "reorder-and-expand",
        "unrolling",
    ],
)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_upstream_functions_keep_their_values(file, strategy):
    for text, _ in tools.corpus_chunks("upstream", "multi-reduction", f"{file}.mlir"):
        module = wb.parse(re.split(r"^module attributes \{transform", text, flags=re.MULTILINE)[0])
        lowered = wb.lower(module, lowering_pass(strategy)).final
        assert all("[" in str(op.operands[0].type) for op in ops(lowered, "vector.multi_reduction"))
        assert module.symbols
        for name, function in module.symbols.items():
            inputs = seeded_inputs(function)
            assert_same(
                wb.interpret(lowered, *inputs, entry=name),
                wb.interpret(module, *inputs, entry=name),
                1e-5,
            )
