"""Random convolutions and dots must equal XLA before and after every single rewrite."""

import collections

import ml_dtypes
import pytest
from hypothesis import given, settings

import workbench as wb
from tests.contractions import convolutions, dots
from tests.stages import assert_every_stage, assert_same

DTYPES = ("float32", "int32", "uint8", "float64", "complex64", "float16", ml_dtypes.bfloat16)
CONVOLUTION_PATTERNS = {
    "extract_convolution_padding",
    "reorder_convolution_input",
    "reorder_convolution_kernel",
    "reorder_convolution_output",
    "pointwise_convolution_to_dot",
    "reshape_depthwise_filter",
}
DOT_PATTERNS = {
    "dot_general_to_dot",
    "collapse_dot_to_rank_3",
    "transpose_dot_to_batch_matmul",
    "drop_unit_axes_of_dot",
    "split_complex_dot",
}


def check_each_rewrite(case, applied):
    expected = case.expected()
    for dynamic in (False, True):
        module = wb.parse(case.text(dynamic))
        assert_same(wb.interpret(module, *case.inputs), expected)
        for rewrite in wb.lower(module, "hlo-preprocess").stages[1].rewrites:
            applied[rewrite.pattern] += 1
            after = wb.parse(str(rewrite.after))
            where = f"{rewrite.pattern}\n{rewrite.before}\n{after}"
            assert_same(wb.interpret(after, *case.inputs), expected, where=where)
        for pipeline in ("hlo-to-linalg", "hlo-preprocess,hlo-to-linalg"):
            lowered = wb.lower(module, pipeline).final
            assert not [op for op in lowered.walk() if op.name.startswith("stablehlo")]
            assert_same(wb.interpret(lowered, *case.inputs), expected, where=str(lowered))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cases", "patterns"), [(convolutions, CONVOLUTION_PATTERNS), (dots, DOT_PATTERNS)]
)
def test_every_rewrite_keeps_the_values(cases, patterns):
    applied = collections.Counter()

    @settings(max_examples=80)
    @given(cases(DTYPES))
    def check(case):
        check_each_rewrite(case, applied)

    check()
    assert len(patterns - set(applied)) <= 2, applied


@pytest.mark.slow
@pytest.mark.parametrize("cases", [convolutions, dots])
def test_compiled_kernels_equal_xla(cases):
    @settings(max_examples=3)
    @given(cases(DTYPES))
    def check(case):
        expected = case.expected()
        assert_every_stage(case.text(), case.inputs, expected, compiled=["input", "lower-to-loops"])
        if max(map(len, case.shapes)) <= 3:  # LLVM takes minutes over nine loops of unknown length.
            final = wb.lower(wb.parse(case.text(dynamic=True))).final
            assert_same(wb.compile(final)(*case.inputs), expected)

    check()
