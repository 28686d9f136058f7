"""The functions that IREE tests its preprocessing with: the ops that are left, and the values."""

import re

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_same
from tests.tools import corpus, corpus_chunks, file_check
from workbench.ir import DYNAMIC

NORM = "add sqrt broadcast subtract broadcast multiply broadcast divide broadcast add"
STATISTICS = "reduce divide broadcast subtract multiply reduce divide"
AS_MATRICES = "reshape reshape dot reshape"
ONE_AT_A_TIME = r"(?!broadcast)\w+ broadcast( (?!broadcast)\w+ broadcast)*"
IN_F64 = "convert convert {} convert convert"
SINH_AND_COSH = "exponential_minus_one negate exponential_minus_one subtract divide add divide add"
GUARDED_TOP_K = "iota (broadcast )*compare compare or not reduce if"

# For the functions whose names start so: the StableHLO and CHLO ops that are left, as a regular expression.
EXPECTED = {
    "conv1x12dot.mlir": {"conv_1x1": AS_MATRICES},
    "hlo_to_hlo_extract_pad.mlir": {"conv": "pad convolution"},
    "hlo_to_hlo.mlir": {
        "batch_norm_inference": NORM,
        "depth_conv": "reshape",  # After a loop nest that reads the argument as it is.
        "reduce_window": "pad reduce_window",
        "log_plus_one": "add log",
        "exponential_minus_one": "exponential subtract",
        "conv_1x1": AS_MATRICES,
        "reorder": ONE_AT_A_TIME,
    },
    "hlo_to_hlo_dot_general.mlir": {
        "dot_general_to_dot": AS_MATRICES,
        "dot_general_to_dot_general_rank_reduced": "reshape reshape dot_general reshape",
        "dot_general_to_dot_general_rank_reduced_": "reshape reshape transpose dot_general reshape",
        "dot_general_to_dot_general_rank_reduced_ab": "reshape reshape transpose transpose dot_general reshape",
    },
    "current-canonicalize_dot_general.mlir": {
        "dot_general_2d": "transpose transpose dot_general",
        "dot_general_4d": "transpose reshape reshape dot_general reshape",
        "unary_out_channel_dot": f"transpose {AS_MATRICES}",
    },
    "current-dot_general_to_dot.mlir": {
        "testDebatch1": "reshape dot reshape",
        "testDebatch2": "transpose transpose reshape dot reshape",
        "testBatchPassthrough": "transpose transpose dot_general",
        "testVec": "dot",
        "testMatVec": "(transpose )?dot",
        "dot_general_to_dot_dynamic": "(transpose dynamic_reshape ){2}dot dynamic_reshape",
        "dot_no_rhs_batch": AS_MATRICES,
        "testPrefElem": "reshape dot reshape",
        "vecmat": "reshape dot reshape",
        "matvec": "transpose reshape dot reshape",
        "vecdot": AS_MATRICES,
    },
    "current-gather_to_torch_index_select.mlir": {
        "gather_to_index_select": "torch_index_select reshape",
        "gather_no_lowering": "gather",
    },
    "current-unfuse_batch_norm.mlir": {
        "batchNormInference": NORM,
        "batchNormInference_f16_overflow": f"(convert ){{5}}{NORM} convert",
        "batchNormInference_dynamic": f"broadcast {NORM}",
        "batchNormTraining": f"{STATISTICS} {NORM}",
        "batchNormTraining_f16": f"(convert ){{3}}{STATISTICS} {NORM}( convert){{3}}",
        "batchNormTraining_dynamic": f"(.*reduce){{2}}.* {NORM}",
    },
    "current-complex_lowering.mlir": {
        "add": "add add",
        "sub": "subtract subtract",
        "mul": "multiply multiply subtract multiply multiply add",
        "div": "(?!.*complex).* divide divide",
        "abs": "(?!.*complex).* sqrt .*",
        "exp": IN_F64.format("exponential cosine multiply sine compare multiply select"),
        "exp_complex": "real imag convert convert exponential cosine .*sine .* complex",
        "compare_eq": "real imag real imag compare compare and",
        "compare_ne": "real imag real imag compare compare or",
        "sin": IN_F64.format(f"{SINH_AND_COSH} sine compare multiply select cosine multiply"),
        "cos": IN_F64.format(
            f"{SINH_AND_COSH} sine compare sign select cosine (multiply ){{2}}negate"
        ),
        "dot_complex": "real imag real imag dot dot dot dot subtract add complex",
    },
    "current-stablehlo_to_stablehlo.mlir": {
        "batch_norm_inference": NORM,
        "reorder": ONE_AT_A_TIME,
        "dot_general_fuse_both": "dot_general",
        "dot_general_fuse_one": "convert dot_general",
        "dot_basic": "dot",
        "convolution": AS_MATRICES,
        "convolution_mixed_precision": "convert pad transpose transpose reshape reshape transpose",
        "dynamic_dot_general": "transpose transpose (dynamic_reshape ){2}dot_general dynamic_reshape",
        "rng_bitcast_f32": "rng_bit_generator bitcast_convert",
        "rng_normal": "broadcast broadcast multiply (multiply add ){2}concatenate slice reshape",
        "mul_float_bool_cast": "(broadcast )?multiply (broadcast )?select",
        "custom_call_topk_tuple": "top_k",
        "custom_call_topk_returns": "top_k",
        "custom_call_topk": GUARDED_TOP_K,
        "custom_call_bottomk": GUARDED_TOP_K,
        "comparison": "compare",
        "top_k_gt_f32_comparator": "compare",
        "bottom_k_gt_f32_comparator": "compare",
        "iota_sort_slice_is_topk": GUARDED_TOP_K,
        "broadcast_iota_sort_slice_is_topk": GUARDED_TOP_K,
        "broadcast_iota_sort_slice_incorrect_dims": "iota broadcast broadcast sort slice slice",
        "concat_remove_zero_extents": "concatenate",
        "scatter": "scatter",  # The reshapes around these are `tensor` ops.
        "scatter_batching_dims": "iota concatenate scatter",
        "scatter_update_slice_middle_dim": "reshape transpose reshape scatter transpose",
        "scatter_i64_indices": "clamp convert scatter",
        "scatter_to_dynamic_update_slice": "reshape dynamic_slice .* dynamic_update_slice",
        "scatter_batch_dims_first": "reshape transpose scatter",
    },
}

# The functions for which upstream's own CHECK lines hold, word for word.
WORD_FOR_WORD = re.compile(
    r"@(rng_bitcast|concat_|dot_basic|dot_general_fuse|custom_call_topk_|broadcast_iota_sort_slice_inc|scatter_(?!i64))"
)


def without_float_shifts(text):
    """Old MHLO could shift floats. That cannot be run, but what stands next to it can."""
    return re.sub(r'"mhlo.shift_\w+"', '"mhlo.add"', text)


def inputs_for(function):
    rng, inputs = np.random.default_rng(0), []
    for type in function.function_type.inputs:
        real, imaginary = rng.standard_normal((2, *(3 if n == DYNAMIC else n for n in type.shape)))
        numbers = {"float": real, "complex": real + 1j * imaginary}.get(type.element.kind)
        inputs.append(np.asarray(abs(real) * 3 if numbers is None else numbers).astype(type.dtype))
    if "norm" in function.sym_name.lower():  # A variance is positive.
        inputs[-1] = np.abs(inputs[-1]) + 1
    return inputs


def test_every_file_is_listed():
    files = corpus("upstream", "hlo-preprocessing").iterdir()
    assert {file.name for file in files} == set(EXPECTED)


@pytest.mark.parametrize(
    "file", [pytest.param(f, marks=[pytest.mark.slow] * ("stablehlo_to" in f)) for f in EXPECTED]
)
def test_functions_are_rewritten_and_keep_their_values(file):
    table, seen = EXPECTED[file], set()
    options = "{decompose-log1p-expm1}" if "log_plus_one" in table else ""
    for text, line in corpus_chunks("upstream", "hlo-preprocessing", file):
        module = wb.parse(text, file, line)
        after = wb.lower(module, f"hlo-preprocess{options}").final
        assert str(wb.parse(str(after))) == str(after)
        assert len(after.symbols) == len(re.findall(r"^\s*func(\.func)? ", text, re.MULTILINE))
        runnable = [wb.parse(without_float_shifts(str(m))) for m in (after, module)]
        for name, function in after.symbols.items():
            key = max(filter(name.startswith, table), key=len)
            seen.add(key)
            left = (op.name.partition(".") for op in function.body.ops if not op.is_constant)
            words = " ".join(word for dialect, _, word in left if dialect.endswith("hlo"))
            words = re.sub(r"(dynamic_)?broadcast_in_dim", "broadcast", words)
            assert re.fullmatch(table[key], words), f"{name}: {words}"
            inputs = inputs_for(function)
            results = (wb.interpret(m, *inputs, entry=name) for m in runnable)
            scale = float("norm" in name.lower())  # An offset cancels a normalized number.
            assert_same(
                *results, tolerance=4e-3 if "f16" in name else 1e-5, where=name, scale=scale
            )
    assert seen == set(table)


def test_upstream_s_own_checks_hold_where_the_form_is_the_same(tmp_path):
    chunks = corpus_chunks("upstream", "hlo-preprocessing", "current-stablehlo_to_stablehlo.mlir")
    texts = [text for text, _ in chunks if WORD_FOR_WORD.search(text)]
    modules = [str(wb.lower(wb.parse(text), "hlo-preprocess").final) for text in texts]
    assert len(texts) == 16
    # MLIR gives each of these results a name of its own.
    printed = re.sub(r"(%\w+):2 =", r"\1#0, \1#1 =", "\n".join(modules))
    file_check(printed, "\n".join(texts), tmp_path)


def test_a_float_shift_is_refused_when_it_runs():
    text = """func @f(%x: tensor<f32>) -> tensor<f32> {
      %y = "mhlo.shift_left"(%x, %x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      return %y : tensor<f32>
    }"""
    with pytest.raises(wb.Error, match="a shift of f32 has no meaning"):
        wb.interpret(wb.parse(text), 1.0)
    with pytest.raises(wb.Error, match=r"mhlo\.shift_left"):
        wb.compile(wb.parse(text))(1.0)
    with pytest.raises(wb.Error, match="works on signed or unsigned elements"):
        wb.parse(text.replace("mhlo", "stablehlo"))
