"""The examples' kernels as an arm64 processor needs them. `.ci/arm64` runs them on an emulated one."""

import re

import pytest
from llvmlite import binding

import workbench as wb
from tests.stages import assert_same, typical_sizes
from workbench.check.inputs import seeded_inputs
from workbench.dialects.func import entry_function

pytestmark = pytest.mark.slow

# What numba finds in any process. LLVM may also call helpers of a C compiler, which it would not.
LINKED = re.compile(
    r"_?(Py\w+|mem(cpy|move|set|set_pattern16)|bzero|(exp|log|tanh|pow|sqrt|erfc?)f?)"
)


@pytest.mark.parametrize("name", wb.examples.names())
@pytest.mark.parametrize("pipeline", ["default", "fast"])
def test_each_kernel_compiles_to_neon(name, pipeline, monkeypatch):
    monkeypatch.setenv("WORKBENCH_VECTOR_BITS", "128")
    lowered = wb.lower(wb.examples.load(name), pipeline).final
    kernels = re.split(r"^; kernel_\d+$", wb.compile(lowered).llvm, flags=re.M)[1:]
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    for triple, cpu in ("arm64-apple-macosx", "apple-m1"), ("aarch64-linux-gnu", "neoverse-n1"):
        machine = binding.Target.from_triple(triple).create_target_machine(cpu)
        assembly = ""
        for text in kernels:
            module = binding.parse_assembly(text)
            module.triple, module.data_layout = triple, str(machine.target_data)
            module.verify()
            assembly += machine.emit_assembly(module)
        called = set(re.findall(r"^\tbl\t(\S+)", assembly, re.M))
        assert kernels and not [each for each in called if not LINKED.fullmatch(each)]
        assert re.search(r"\.[24][sd]\b", assembly) or "vector<" not in str(lowered)


@pytest.mark.parametrize("name", wb.examples.names())
@pytest.mark.parametrize("pipeline", ["default", "fast"])
def test_each_example_runs_with_registers_of_128_bits(name, pipeline, monkeypatch):
    monkeypatch.setenv("WORKBENCH_VECTOR_BITS", "128")
    module = wb.examples.load(name)
    inputs = seeded_inputs(entry_function(module))
    expected = wb.examples.numpy_version(name)(*inputs)
    actual = wb.compile(wb.lower(module, pipeline).final, threads=2)(*inputs)
    assert_same(actual, expected, 1e-4, scale=typical_sizes(expected))
