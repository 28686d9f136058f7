"""The functions that IREE tests its preprocessing with: the ops that are left, and the values."""

import re

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_same
from tests.tools import corpus_chunks
from workbench.ir import DYNAMIC

NORM = "add sqrt broadcast subtract broadcast multiply broadcast divide broadcast add"
STATISTICS = "reduce divide broadcast subtract multiply reduce divide"
AS_MATRICES = "reshape reshape dot reshape"
ONE_AT_A_TIME = r"(?!broadcast)\w+ broadcast( (?!broadcast)\w+ broadcast)*"

# For the functions whose names start so: the StableHLO ops that are left, as a regular expression.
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
        "exp": "(real imag )?exponential .*sine .*cosine multiply( complex)?",
        "compare_eq": "real imag real imag compare compare and",
        "compare_ne": "real imag real imag compare compare or",
        "sin": "complex sine real imag",
        "cos": "complex cosine real imag",
        "dot_complex": "real imag real imag dot dot dot dot subtract add complex",
    },
    "current-stablehlo_to_stablehlo.mlir": {  # Its other functions are for later rewrites.
        "batch_norm_inference": NORM,
        "reorder": ONE_AT_A_TIME,
        "dot_general_fuse_both": "dot_general",
        "dot_general_fuse_one": "convert dot_general",
        "dot_basic": "dot",
        "convolution": AS_MATRICES,
        "convolution_mixed_precision": "convert pad transpose transpose reshape reshape transpose",
    },
}


def without_float_shifts(text):
    """Old MHLO could shift floats, which means nothing and which StableHLO refuses."""
    return re.sub(r'"mhlo.shift_\w+"(?=.*xf32>$)', '"mhlo.add"', text, flags=re.MULTILINE)


def inputs_for(function):
    rng, inputs = np.random.default_rng(0), []
    for type in function.function_type.inputs:
        real, imaginary = rng.standard_normal((2, *(3 if n == DYNAMIC else n for n in type.shape)))
        numbers = {"float": real, "complex": real + 1j * imaginary}.get(type.element.kind)
        inputs.append(np.asarray(abs(real) * 3 if numbers is None else numbers).astype(type.dtype))
    if "norm" in function.sym_name.lower():  # A variance is positive.
        inputs[-1] = np.abs(inputs[-1]) + 1
    return inputs


@pytest.mark.parametrize("file", EXPECTED)
def test_functions_are_rewritten_and_keep_their_values(file):
    table, seen = EXPECTED[file], set()
    for text, line in corpus_chunks("upstream", "hlo-preprocessing", file):
        names = re.findall(r"^func(?:\.func)? (?:public )?@(\w+)", text, re.MULTILINE)
        if "stablehlo_to" in file and not any(name.startswith(tuple(table)) for name in names):
            continue
        module = wb.parse(without_float_shifts(text), file, line)
        after = wb.lower(module, "hlo-preprocess{decompose-log1p-expm1}").final
        assert str(wb.parse(str(after))) == str(after)
        for name, function in after.symbols.items():
            key = max(filter(name.startswith, table), key=len)
            seen.add(key)
            left = (op.name for op in function.body.ops if not op.is_constant)
            words = " ".join(n.partition(".")[2] for n in left if n.startswith("stablehlo."))
            words = re.sub(r"(dynamic_)?broadcast_in_dim", "broadcast", words)
            assert re.fullmatch(table[key], words), f"{name}: {words}"
            inputs = inputs_for(function)
            results = (wb.interpret(m, *inputs, entry=name) for m in (after, module))
            assert_same(*results, tolerance=4e-3 if "f16" in name else 1e-5, where=name)
    assert seen == set(table)
