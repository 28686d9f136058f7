import re

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.reductions import COMBINERS, elements_for, reduce_text, reduced, window_text, windowed
from tests.stages import assert_every_stage, op_names, ops

OUTLINE = "identify-reduction-regions, outline-reduction-regions"
ADD, MAX, COMPOSE = (COMBINERS[name] for name in ("add", "maximum", "compose"))

TWO_INPUTS = """
func.func @pair(%x: tensor<5x6xf32>, %n: tensor<5x6xi32>) -> (tensor<5xf32>, tensor<5xi32>) {
  %low = stablehlo.constant dense<-9.0> : tensor<f32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.reduce(%x init: %low), (%n init: %one) across dimensions = [1]
      : (tensor<5x6xf32>, tensor<5x6xi32>, tensor<f32>, tensor<i32>) -> (tensor<5xf32>, tensor<5xi32>)
    reducer(%a0: tensor<f32>, %b0: tensor<f32>) (%a1: tensor<i32>, %b1: tensor<i32>) {
      %m = stablehlo.maximum %a0, %b0 : tensor<f32>
      %s = stablehlo.add %a1, %b1 : tensor<i32>
      stablehlo.return %m, %s : tensor<f32>, tensor<i32>
    }
  return %r#0, %r#1 : tensor<5xf32>, tensor<5xi32>
}"""


def outlined(text):
    return wb.lower(wb.parse(text), OUTLINE)


def entries(module):
    return ops(module, "flow.reduction.entry")


def workload(op):
    return [wb.splat_value(value) for value in op.workload]


@pytest.mark.parametrize(
    "text, count", [(reduce_text([5, 6], [1], "f32", ADD), 1), (TWO_INPUTS, 2)]
)
def test_a_region_has_a_workload_inputs_initial_values_and_the_combiner(text, count):
    lowering = outlined(text)
    (region,) = ops(lowering.stages[1].module, "flow.reduction.region")
    (original,) = ops(lowering.stages[0].module, "stablehlo.reduce")
    assert (workload(region), len(region.inputs), len(region.inits)) == ([5], count, count)
    assert [op.name for op in region.body.ops] == [op.name for op in original.body.ops[:-1]] + [
        "flow.return"
    ]


def test_the_text_of_one_outlined_axis(tmp_path):
    pytest.importorskip("filecheck", reason="filecheck is not installed")
    tools.file_check(
        outlined(reduce_text([5, 6], [1], "f32", ADD)).final,
        """
        CHECK: flow.executable @main_ex_reduce_0_dim_0 {
        CHECK-NEXT: flow.reduction.entry @main_reduce_0_dim_0_entry apply(@main_reduce_0_dim_0) dimensions = [1]
        CHECK-SAME: (memref<5x6xf32>, memref<f32>, memref<5xf32>) -> ()
        CHECK-NEXT: func.func private @main_reduce_0_dim_0(
        CHECK-NEXT: stablehlo.add
        CHECK: func.func @main(
        CHECK: [[X:%[0-9]+]] = bufferization.to_buffer %x
        CHECK: [[INIT:%[0-9]+]] = bufferization.to_buffer %init
        CHECK: [[OUT:%[0-9]+]] = memref.alloc() : memref<5xf32>
        CHECK: flow.dispatch @main_ex_reduce_0_dim_0::@main_reduce_0_dim_0_entry[%c5]([[X]], [[INIT]], [[OUT]])
        CHECK: bufferization.to_tensor [[OUT]]
        """,
        tmp_path,
    )


def test_axes_go_from_last_to_first_through_temporaries():
    module = outlined(reduce_text([2, 3, 4, 5], [0, 3, 2], "f32", ADD)).final
    assert [entry.dimensions for entry in entries(module)] == [(3,), (2,), (0,)]
    assert list(module.symbols)[:3] == [f"main_ex_reduce_0_dim_{step}" for step in range(3)]
    first, second, third = ops(module, "flow.dispatch")
    assert [workload(op) for op in (first, second, third)] == [[2, 3, 4], [2, 3], [3]]
    assert second.buffers[0] is first.buffers[-1] and third.buffers[0] is second.buffers[-1]


def test_inputs_of_different_types_are_in_stablehlo_order():
    x, n = elements_for(MAX, (5, 6), "f32"), elements_for(ADD, (5, 6), "i32")
    expected = x.max(1, initial=-9), n.sum(1, np.int32, initial=1)
    (entry,) = entries(assert_every_stage(TWO_INPUTS, [x, n], expected, OUTLINE).final)
    assert [str(t.element) for t in entry.elemental.function_type.inputs] == [
        "f32",
        "i32",
        "f32",
        "i32",
    ]


def test_regions_are_numbered_within_each_function():
    text = reduce_text([2, 3], [1], "f32", ADD)
    op = re.search(r"%0 = .*-> tensor<2xf32>", text, re.DOTALL)[0]
    twice = text.replace(
        "return %0 :",
        f"{op.replace('%0 =', '%1 =')}\n%2 = stablehlo.add %0, %1 : tensor<2xf32>\nreturn %2 :",
    )
    module = outlined(twice + text.replace("@main", "@other")).final
    assert [name for name in module.symbols if "_ex_" in name] == [
        "main_ex_reduce_0_dim_0",
        "main_ex_reduce_1_dim_0",
        "other_ex_reduce_0_dim_0",
    ]


def test_an_unknown_combiner_starts_early_dispatches_from_the_first_element():
    x, init = elements_for(COMPOSE, (3, 4, 5), "ui32"), np.uint32(0x70003)
    text = reduce_text(x.shape, [0, 2], "ui32", COMPOSE)
    lowering = assert_every_stage(text, [x, init], reduced(x, init, [0, 2], COMPOSE), OUTLINE)
    assert [entry.from_first for entry in entries(lowering.final)] == [True, False]


def test_a_window_entry_describes_its_one_axis():
    windows = [(3, 2, 1, 2, 1, 0), (1, 1, 1, 1, 0, 0), (2, 1, 3, 1, 0, 2)]
    module = outlined(window_text([9, 2, 4], [3, 2, 11], windows, "f32", MAX)).final
    described = [
        (
            e.dimensions,
            *e.window_dimensions,
            *e.window_strides,
            *e.base_dilations,
            *e.window_dilations,
            *e.padding[0],
            e.padding_mode,
        )
        for e in entries(module)
    ]
    assert described == [((2,), *windows[2], 1), ((0,), *windows[0], 1)]
    assert [workload(op) for op in ops(module, "flow.dispatch")] == [[9, 2, 11], [3, 2, 11]]


@pytest.mark.parametrize(
    "combiner, init, padding, clamp, dispatches",
    [
        (ADD, 0, 1, False, 2),
        (MAX, 10, 1, False, 2),
        (ADD, 10, 0, False, 2),
        (ADD, 10, 1, True, 2),
        (ADD, 10, 1, False, 1),
    ],
)
def test_a_window_is_split_only_where_the_result_stays_the_same(
    combiner, init, padding, clamp, dispatches
):
    x, windows = np.arange(12, dtype=np.int32).reshape(3, 4), [(2, 1, 1, 1, padding, 0)] * 2
    expected = windowed(x, np.int32(init), windows, combiner, clamp)
    text = window_text(x.shape, expected.shape, windows, "i32", combiner, clamp, init)
    stage = assert_every_stage(
        text, [x], expected, OUTLINE, compiled=["outline-reduction-regions"]
    ).stages[2]
    assert len(entries(stage.module)) == dispatches
    assert any("count it too few times" in r.reason for r in stage.declined) == (dispatches == 1)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_running_total_is_left_for_a_scan(reverse):
    text = window_text(
        [2, 6],
        [2, 6],
        [(1, 1, 1, 1, 0, 0), (6, 1, 1, 1, 5 * (not reverse), 5 * reverse)],
        "i32",
        ADD,
        init=0,
    )
    lowering = outlined(text)
    assert "stablehlo.reduce_window" in op_names(lowering.final)
    assert "running total along axis 1" in lowering.stages[1].declined[0].reason


@pytest.mark.parametrize("file", ["identify_reduction_regions", "unroll_reductions"])
def test_upstream_inputs_get_one_executable_for_each_axis(file):
    for text, _ in tools.corpus_chunks("upstream", "outline-reduction", f"{file}.mlir"):
        module = wb.parse(text)
        (reduce,) = ops(module, "stablehlo.reduce")
        inputs = [elements_for(ADD, x.type.shape, "f32") for x in reduce.inputs]
        expected = [
            x.sum(reduce.dimensions, initial=wb.splat_value(c))
            for x, c in zip(inputs, reduce.inits, strict=True)
        ]
        final = assert_every_stage(module, inputs, expected, OUTLINE, compiled=False).final
        assert [e.dimensions[0] for e in entries(final)] == sorted(reduce.dimensions, reverse=True)


@pytest.mark.parametrize("file", ["reduce_float", "reduce_int"])
def test_upstream_programs_give_the_values_in_their_comments(file):
    chunks = tools.corpus_chunks("upstream", "outline-reduction", f"{file}.mlir")
    assert len(chunks) >= 9
    for text, _ in chunks:
        module = wb.parse(text)
        numbers = re.findall(r"-?[\d.]+", text.rpartition("32=")[2])
        type = next(iter(module.symbols.values())).function_type.results[0]
        expected = np.array(numbers, float).astype(type.dtype).reshape(type.shape)
        assert_every_stage(module, [], expected, compiled=False)
