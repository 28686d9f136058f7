"""IREE's own tests of the dialect, and StableHLO's tests of the ops that it starts from."""

import random
import re

import numpy as np
import pytest

import workbench as wb
from tests.stages import op_names, ops
from tests.tools import corpus, corpus_chunks
from workbench.dialects.func import Function
from workbench.ir import Crash

WITH_VALUES = ["reverse", "scan", "top-k", "current-scan", "current-scatter", "current-top-k"]
TO_READ = [
    *WITH_VALUES,
    "canonicalize",
    "convert_mhlo_to_linalg_ext",
    "convert_to_loops",
    "current-sort",
    "in-parallel-to-sequential-for",
    "roundtrip",
    "tile-to-in-parallel",
    "tile-to-sequential-for",
    "tiling",
    "tiling-to-tile-op",
    "topk-convert_to_loops",
]
TEST_DRIVER = re.compile(r"^  (pdl\.pattern|iree_linalg_transform\.sequence).*?^  }", re.M | re.S)


def modules(name):
    chunks = corpus_chunks("upstream", "linalg-ext", f"{name}.mlir")
    assert chunks
    return [wb.parse(TEST_DRIVER.sub("", text), name, line) for text, line in chunks]


def function_names(module):
    return [op.sym_name for op in module.walk() if isinstance(op, Function)]


@pytest.mark.parametrize("name", TO_READ)
def test_upstream_functions_are_read_printed_and_lowered(name):
    for module in modules(name):
        assert str(wb.parse(str(module))) == str(module)
        route = ["tile{sizes=10,20}", "tile-to-in-parallel", "plain"]
        left = {op for op in op_names(wb.lower(module, route).final) if "linalg" in op}
        assert left <= {"iree_linalg_ext.in_parallel", "iree_linalg_ext.perform_concurrently"}


@pytest.mark.parametrize(
    "path", ["upstream/linalg-ext/invalid.mlir", "stablehlo/invalid/verify_scatter.mlir"]
)
def test_what_upstream_refuses_is_refused(path):
    chunks = [text for text, _ in corpus_chunks(path) if "!quant" not in text]
    assert len(chunks) > 30
    for text in chunks:
        if "expected-error" not in text:
            wb.parse(text)
            continue
        # Some cases lack a `return`. They must be refused for the op under test, not for that.
        whole = text if "return" in text else re.sub(r"}\s*$", "return }", text)
        with pytest.raises(wb.Error, match="iree_linalg_ext|stablehlo") as refusal:
            wb.parse(whole)
        assert re.match(r"iree_linalg_ext|stablehlo\.scatter", refusal.value.cause)
        assert not isinstance(refusal.value, Crash)


@pytest.mark.parametrize("name", WITH_VALUES)
def test_upstream_programs_give_their_values_at_every_stage(name):
    for module in modules(name):
        assert any(op.startswith("check.") for op in op_names(module))
        for stage in wb.lower(module, ["tile{sizes=1,2}", "default"]).stages:
            for entry in function_names(module):
                wb.interpret(stage.module, entry=entry)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*WITH_VALUES, "current-sort"])
def test_upstream_programs_give_their_values_compiled(name, monkeypatch):
    """One top-k starts from a tensor that nothing has filled, so buffers start as 0."""
    monkeypatch.setattr("workbench.backend.cpu.runtime.allocate", lambda size: np.zeros(size, "u1"))
    for module in modules(name):
        for entry in function_names(module):
            assert wb.compile(module, entry)() == ()


def test_canonicalize_folds_casts_and_constant_boxes():
    final = wb.lower(modules("canonicalize")[0], "canonicalize").final
    assert "tensor.cast" not in op_names(final)
    assert ops(final, "iree_linalg_ext.reverse")[0].type.shape == (3, 5)
    assert "[%idx, 0] [1, 5] [1, 1]" in str(final)


def stablehlo_programs():
    files = sorted(corpus("stablehlo", "programs").iterdir())
    return [file for file in files if re.match("scatter|sort|fft|rev|top_k|cum", file.name)]


def test_a_sample_of_the_stablehlo_programs_passes_as_linalg_ext():
    for file in random.Random(0).sample(stablehlo_programs(), 30):
        wb.interpret(wb.lower(wb.load(file), ["inline", "hlo-to-linalg-ext"]).final)


@pytest.mark.slow
def test_a_sample_of_the_stablehlo_programs_passes_compiled():
    programs = stablehlo_programs()
    for family in ("scatter", "sort", "fft", "rev", "top_k", "cum"):
        members = [file for file in programs if file.name.startswith(family)]
        for file in random.Random(0).sample(members, 10 if family == "scatter" else 2):
            wb.compile(wb.lower(wb.load(file)).final)()
