"""Programs through `gpu`: every stage on the CPU, and the last on the device."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from benchmarks import corpus
from tests import tools
from tests.reductions import (
    COMBINERS,
    elements_for,
    reduce_text,
    reduced,
    reductions,
    window_reductions,
)
from tests.stages import assert_every_stage, assert_same, op_names, ops, random_array, typical_sizes
from workbench.check.inputs import seeded_inputs
from workbench.dialects.func import entry_function
from workbench.rewrite import PIPELINES

SIZED = ("dispatch-to-grid", "map-to-workgroups", "map-to-threads")


def gpu(size=256):
    return [f"{x}{{workgroup-size={size}}}" if x in SIZED else x for x in PIPELINES["gpu"]]


def on_device(module):
    tools.gpu()
    return wb.compile(module, target="gpu")


def assert_everywhere(module, inputs, expected, size=256, tolerance=0.0, scale=0.0):
    last = ["lower-to-loops"]
    lowering = assert_every_stage(module, inputs, expected, gpu(size), tolerance, last, scale)
    assert_same(on_device(lowering.final)(*inputs), expected, tolerance, str(lowering.final), scale)
    return lowering


@pytest.mark.slow
@pytest.mark.parametrize("name", wb.examples.names())
def test_each_example_and_upstream_accepts_its_stages(name):
    module = wb.examples.load(name)
    inputs = seeded_inputs(entry_function(module))
    expected = wb.examples.numpy_version(name)(*inputs)
    lowering = assert_everywhere(module, inputs, expected, 256, 1e-5, typical_sizes(expected))
    stages = lowering.stages[lowering.stages.index(lowering.stage("hlo-to-linalg")) :]
    tools.mlir_opt("\n// -----\n".join(str(stage.module) for stage in stages), "--split-input-file")
    if name in ("row_sum", "argmax", "masked_max", "sum_two_axes"):  # Any stage can go there.
        for stage in module, wb.lower(module, "fast").final:
            assert_same(on_device(stage)(*inputs), expected, 1e-5, name, typical_sizes(expected))


@pytest.mark.slow
@settings(max_examples=50)
@given(reductions() | window_reductions(), st.sampled_from([1, 2, 4, 32, 256]))
def test_any_reduction_or_window(case, size):
    assert_everywhere(case.text, case.inputs, case.expected, size)


@pytest.mark.slow
@pytest.mark.parametrize(
    "combiner, element", [("add", "i32"), ("compose", "ui32"), ("maximum", "f32")]
)
@pytest.mark.parametrize(
    "written, axes", [(["?"], [0]), (["?", "?"], [1]), (["?", 3], [0]), ([2, "?", 3], [1])]
)
def test_one_kernel_serves_every_size(combiner, element, written, axes):
    combiner = COMBINERS[combiner]
    final = wb.lower(wb.parse(reduce_text(written, axes, element, combiner)), gpu(64)).final
    runs = [lambda *xs: wb.interpret(final, *xs), wb.compile(final), on_device(final)]
    for sizes in (0, 0), (0, 3), (3, 0), (1, 1), (2, 63), (65, 65), (4099, 2), (2, 4099):
        unknown = iter(sizes)
        x = elements_for(combiner, [next(unknown) if n == "?" else n for n in written], element)
        init = elements_for(combiner, [], element, seed=1)
        for run in runs:
            assert_same(run(x, init), reduced(x, init, axes, combiner))


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@pytest.mark.slow
def test_nan_infinities_and_ties_in_long_rows():
    x = random_array((7, 700), "f4")
    x[0, [300, 650]], x[1, 77], x[2], x[3], x[4, ::2] = np.nan, np.inf, -np.inf, -0.0, -np.inf
    for function in (lambda x: (x.argmax(1), x.argmin(0), x.max(1), x.min(0), x.max())), softmax:
        module = wb.trace(function, x)
        assert_everywhere(module, [x], wb.interpret(module, x), tolerance=1e-5)


@pytest.mark.slow
@settings(max_examples=12)
@given(
    st.sampled_from(["mk,kn->mn", "km,nk->mn", "bmk,bkn->bmn", "mk,kn->nm", "bmk,kn->bmn"]),
    st.fixed_dictionaries({x: st.sampled_from([8, 16, 17, 35]) for x in "mnk"}),
    st.sampled_from([4, 64, 256]),
)
def test_products_go_through_workgroup_memory(formula, sizes, size):
    shapes = [[sizes.get(x, 3) for x in side] for side in formula.partition("-")[0].split(",")]
    a, b = (random_array(shape, "f4", seed) for seed, shape in enumerate(shapes))
    module = wb.trace(lambda a, b: np.einsum(formula, a, b), a, b)
    lowering = assert_everywhere(module, [a, b], wb.interpret(module, a, b), size)
    assert lowering.stage("map-to-workgroups").rewrites


@pytest.mark.slow
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.cumsum(1),
        lambda x: x.cumsum(0),
        lambda x: np.sort(x, 1),
        lambda x: x[:, ::-1][np.array([2, 0, 2])],
    ],
)
@pytest.mark.parametrize("length", [1, 33, 600])
def test_scans_sorts_and_gathers(function, length):
    x = random_array((3, length), "i4") >> 12
    assert_everywhere(wb.trace(function, x), [x], function(x), 64)


def launches(function, *shapes):
    module = wb.trace(function, *(np.ones(shape, "f4") for shape in shapes))
    return ops(wb.lower(module, "gpu").final, "gpu.launch")


def test_each_kind_of_reduction_gets_its_own_schedule():
    (row,), (column,) = (
        launches(lambda x: (x * x).sum(1), (100, 999)),
        launches(lambda x: x.sum(0), (100, 999)),
    )
    assert (row.grid, row.workgroup) == ([100, 1, 1], [256, 1, 1])
    assert {"gpu.shuffle", "gpu.barrier", "arith.mulf"} <= set(op_names(row))
    assert column.grid == [4, 1, 1] and "gpu.barrier" not in op_names(column)
    assert [x.grid[0] for x in launches(np.sum, (1000, 1000))] == [256, 1]
    assert len(launches(softmax, (100, 999))) == len(launches(softmax, (5, 20, 999))) == 1


def test_launches_are_not_merged_if_a_row_needs_another():
    x = random_array((64, 64), "f4")
    for function in (
        (lambda x: x - x.sum(1)),
        (lambda x: (x - x.sum(1, keepdims=True)).T.copy() * x.max(1)),
    ):
        final = wb.lower(wb.trace(function, x), "gpu").final
        assert len(ops(final, "gpu.launch")) > 1
        assert_same(wb.interpret(final, x), function(x))


def test_a_softmax_keeps_all_but_its_input_and_result_out_of_global_memory():
    x = random_array((8, 1024), "f4")
    counts = wb.gpu_counts(wb.lower(wb.trace(softmax, x), "gpu"), x)
    assert counts.transactions <= 3.1 * x.nbytes / 128 and counts.bank_conflicts == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting", ["LP_NATIVE_VECTOR_WIDTH=128", "WORKBENCH_GPU_WITHOUT=subgroups,f64,i64"]
)
def test_other_subgroup_sizes_and_a_device_with_no_extras(setting):
    """Mesa's subgroups have as many lanes as its vectors."""
    tools.gpu()
    script = """import numpy as np, workbench as wb
x = np.arange(3 * 999, dtype=np.float32).reshape(3, -1) % 17
on_gpu = lambda f, x: wb.compile(wb.lower(wb.trace(f, x), "gpu").final, target="gpu")
kernel = on_gpu(f := lambda x: (x.sum(1), x.sum(), x.max(1), np.sin(x) ** 2), x)
assert all(np.allclose(*pair) for pair in zip(kernel(x), f(x)))
print("subgroupShuffleXor" in kernel.source)
try:
    on_gpu(f := lambda x: x + 1, x.astype(float))
except wb.Error as error:
    print(error.cause)"""
    environment = os.environ | dict([setting.split("=")])
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    bare = "False\nthe kernel for this op needs f64, which the device lacks\n"
    assert (run.stdout, run.stderr) == (bare if "WITHOUT" in setting else "True\n", "")


@pytest.mark.slow
def test_sizes_past_the_devices_limits_are_split_or_refused():
    device, x = tools.gpu(), random_array((70_001, 32), "f4")
    final = wb.lower(wb.trace(lambda x: x.sum(1), x), "gpu").final
    kernel = on_device(final)
    assert ops(final, "gpu.launch")[0].grid[0] > 65_535 and (kernel(x) == x.sum(1)).all()
    assert (
        kernel.kernel_seconds > 0 and kernel.transfer_seconds > 0 and kernel.device == device.name
    )
    count = device.limits["max-storage-buffer-binding-size"] // 4 + 1
    ones = wb.parse(
        "func.func @main() -> T { %0 = stablehlo.iota dim = 0 : T return %0 : T }".replace(
            "T", f"tensor<{count}xf32>"
        )
    )
    with pytest.raises(wb.Error, match="a buffer needs .* but the device allows"):
        on_device(ones)()


@pytest.mark.slow
def test_a_stage_that_the_device_gives_up_on_is_never_wrong_in_silence():
    x = np.ones(70_000, "f4")
    module = wb.trace(np.sum, x)
    if tools.gpu().is_software:
        with pytest.raises(wb.Error, match="over 65,535 times"):
            on_device(module)(x)
    report = wb.check(module, x, target="gpu")
    assert report.ok and report.stages[-1].seconds > 0 and "without transfers" in repr(report)
    assert ("Judged on the CPU, and not timed: input" in repr(report)) == tools.gpu().is_software


@pytest.mark.slow
def test_the_check_on_a_device_blames_a_pattern_and_excuses_only_flushed_subnormals(monkeypatch):
    from workbench.backend.gpu.compiled import GpuKernel

    @wb.pattern("gpu.all_reduce")
    def one_subgroup(op, rewriter):
        total = op.value
        for gap in 16, 8, 4, 2, 1:
            total = total + wb.build.shuffle(total, gap)
        rewriter.replace(op, total)

    tools.gpu()
    module = wb.trace(lambda x: x.sum(1), x := np.full((2, 64), 1e-40, "f4"))
    report = wb.check(
        wb.lower(module, wb.pipeline("gpu").before("lower-all-reduce", one_subgroup)), target="gpu"
    )
    assert report.culprit.pattern == "one_subgroup" and report.counterexample
    monkeypatch.setattr(GpuKernel, "_run", lambda *_: [np.zeros(2, "f4")])
    flushed = wb.check(module, x, target="gpu")
    assert flushed.ok and flushed.stages[-1].undecided == 2
    assert not wb.check(module, x + 1, target="gpu").ok


def test_bad_settings_are_refused():
    module = wb.examples.load("row_sum")
    with pytest.raises(wb.Error, match="power of two"):
        wb.lower(module, gpu(48))
    with pytest.raises(wb.Error, match='"cpu" or "gpu"'):
        wb.compile(module, target="cuda")
    with pytest.raises(wb.Error, match="`threads` are a CPU's"):
        wb.check(module, threads=2, target="gpu")
    with pytest.raises(wb.Error, match="has no gpu.launch"):
        wb.gpu_counts(module)


@pytest.mark.skipif(sys.platform != "linux", reason="it hides Vulkan's drivers")
def test_with_no_device_the_message_says_what_to_install():
    tools.gpu()
    script = "import workbench as wb; wb.compile(wb.examples.load('row_sum'), target='gpu')"
    hidden = os.environ | {"VK_ICD_FILENAMES": os.devnull, "VK_DRIVER_FILES": os.devnull}
    run = subprocess.run([sys.executable, "-c", script], env=hidden, capture_output=True, text=True)
    assert "no GPU was found" in run.stderr and "mesa-vulkan-drivers" in run.stderr


def test_a_name_in_the_program_stays_out_of_the_wgsl():
    text = """func.func @main(%a$b.fn-1: tensor<4xf32>) -> tensor<4xf32> {
      %let = stablehlo.negate %a$b.fn-1 : tensor<4xf32>
      return %let : tensor<4xf32> }"""
    kernel = on_device(wb.lower(wb.parse(text), "gpu").final)
    assert "$" not in kernel.source and kernel([1, 2, 3, 4]).tolist() == [-1, -2, -3, -4]


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["programs", "ops"])
def test_a_slice_of_the_corpus(folder):
    tools.gpu()
    cases = [x for x in corpus.cases(tools.corpus(), folder, 120, 5) if corpus.has_only_words(x)]
    causes = [x.causes["device, gpu"] for x in corpus.judge_all(cases, ["device"])]
    assert all("no form for f64" in cause for cause in filter(None, causes))
    assert causes.count(None) >= 0.8 * len(cases) > 10
