import numpy as np
import pytest
from hypothesis import given, settings

import workbench as wb
from tests import tools
from tests.reductions import COMBINERS, reduce_text, reductions
from tests.stages import assert_every_stage, assert_same, op_names, ops

PASS = "canonicalize-reduction"


def canonical(shape, axes, options=""):
    return wb.lower(
        wb.parse(reduce_text(shape, axes, "f32", COMBINERS["add"])), PASS + options
    ).stages[1]


def form(module):
    (op,) = ops(module, "stablehlo.reduce")
    return str(op.operands[0].type), op.attributes["dimensions"]


@pytest.mark.parametrize(
    "shape, axes, matrix, axis",
    [
        ([2, 3, 4], [0], "2x12", 0),
        ([2, 3, 4], [1, 0], "6x4", 0),
        ([2, 3, 4], [2], "6x4", 1),
        ([2, 3, 4], [1, 2], "2x12", 1),
        ([2, 3, 4], [0, 1, 2], "24x1", 0),
        ([5], [0], "5x1", 0),
        (["?", 3, 4], [1, 2], "?x12", 1),
        (["?", "?", "?"], [0, 1, 2], "?x1", 0),
    ],
)
def test_forms(shape, axes, matrix, axis):
    module = canonical(shape, axes).module
    assert form(module) == (f"tensor<{matrix}xf32>", (axis,))
    assert ("stablehlo.dynamic_reshape" in op_names(module)) == ("?" in shape)


def test_sizes_are_multiplied_as_indices():
    products = ops(canonical(["?", "?", "?"], [1, 2]).module, "arith.muli")
    assert [str(op.type) for op in products] == ["index"]


@pytest.mark.parametrize(
    "shape, axes, reason",
    [
        ([2, 3], [], "reduces no axis"),
        ([2, 3], [1], "already a row reduction"),
        ([2, 3], [0], "already a column reduction"),
        ([2, 3, 4], [1], "[1] are in the middle"),
        ([2, 3, 4], [0, 2], "axes 0 and 2 are not adjacent"),
    ],
)
def test_refusals(shape, axes, reason):
    stage = canonical(shape, axes)
    assert not stage.rewrites
    assert reason in stage.declined[0].reason


@pytest.mark.parametrize("axes, matrix", [([1], "40x3"), ([0, 2], "15x8"), ([1, 2], "10x12")])
def test_transpose_option(axes, matrix):
    assert form(canonical([2, 3, 4, 5], axes, "{transpose=true}").module) == (
        f"tensor<{matrix}xf32>",
        (1,),
    )


@settings(max_examples=60)
@given(reductions())
def test_with_transpose_every_reduction_gets_rank_2_and_keeps_its_order(case):
    lowering = assert_every_stage(
        case.text, case.inputs, case.expected, [PASS + "{transpose=true}", "plain"], compiled=False
    )
    (op,) = ops(lowering.stages[1].module, "stablehlo.reduce")
    assert not op.attributes["dimensions"] or (
        op.operands[0].type.rank,
        len(op.attributes["dimensions"]),
    ) == (2, 1)


def test_each_input_keeps_its_element_type():
    jax = tools.jax()
    x = np.random.default_rng(0).random((2, 3, 4), np.float32)
    lowering = assert_every_stage(
        wb.from_jax(lambda x: jax.numpy.argmax(x, 2), x), [x], x.argmax(2), PASS, compiled=False
    )
    (op,) = ops(lowering.final, "stablehlo.reduce")
    assert [str(x.type) for x in op.operands[:2]] == ["tensor<6x4xf32>", "tensor<6x4xi64>"]


def test_an_unranked_tensor_is_an_error():
    with pytest.raises(wb.Error, match="unranked"):
        wb.parse(reduce_text(["*"], [0], "f32", COMBINERS["add"]))


@pytest.mark.parametrize("file", ["mhlo_canonicalize_reduction", "group_reduction_dimensions"])
@pytest.mark.parametrize("options", ["", "{transpose=true}"])
def test_upstream_functions_keep_their_values(file, options):
    rewritten = 0
    for text, _ in tools.corpus_chunks("upstream", "canonicalize-reduction", f"{file}.mlir"):
        module = wb.parse(text)
        lowering = wb.lower(module, [PASS + options, "plain"])
        rewritten += len(lowering.stages[1].rewrites)
        assert "stablehlo.reduce" not in op_names(lowering.final)
        for name, function in module.symbols.items():
            shapes = [
                [3 if n < 0 else n for n in type.shape] for type in function.function_type.inputs
            ]
            if any(np.prod(shape) > 10**6 for shape in shapes):
                continue  # Some would take terabytes. They have been lowered, and verified.
            types = function.function_type.inputs
            rng = np.random.default_rng(0)
            inputs = [
                rng.integers(-1, 2, s).astype(t.dtype) for s, t in zip(shapes, types, strict=True)
            ]
            expected = wb.interpret(module, *inputs, entry=name)
            assert_same(wb.interpret(lowering.stages[1].module, *inputs, entry=name), expected)
    assert rewritten >= 3
