"""Memory is asked for before it is taken. In the child process, Workbench may use 1 GiB."""

from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from tests.child import in_child
from tests.growing import chain, function
from workbench import limits
from workbench.check.inputs import seeded_inputs
from workbench.check.verdicts import Reference
from workbench.dialects.func import entry_function
from workbench.interpreter import interpreter

BIG = "tensor<25000x20000xf32>"  # 2 GB, which the system would grant.
GREEDY = {
    "splat": function(f"%y = stablehlo.constant dense<1.0> : {BIG}", "%n: index", BIG, "%y"),
    "iota": function(f"%y = stablehlo.iota dim = 1 : {BIG}", "%n: index", BIG, "%y"),
    "empty": function("%y = tensor.empty(%n) : tensor<?xf32>", "%n: index", "tensor<?xf32>", "%y"),
    "alloc": function("%y = memref.alloc(%n) : memref<?xf32>", "%n: index", "memref<?xf32>", "%y"),
    "broadcast": function(
        """%s = tensor.from_elements %n : tensor<1xindex>
        %c = stablehlo.constant dense<1.0> : tensor<f32>
        %y = stablehlo.dynamic_broadcast_in_dim %c, %s, dims = [] : (tensor<f32>, tensor<1xindex>) -> tensor<?xf32>""",
        *("%n: index", "tensor<?xf32>", "%y"),
    ),
}


@pytest.mark.parametrize("name", GREEDY)
@in_child
def test_memory_is_checked_before_it_is_taken(name):
    module = wb.parse(GREEDY[name])
    for run in wb.compile(module), lambda n: wb.interpret(module, n):
        with pytest.raises(wb.Error, match=r"needs [\d.]+ GiB of memory, but only [\d.]+ MiB is"):
            run(5 * 10**8)
        with pytest.raises(wb.Error, match="memory"):
            run(2**62)


@in_child
def test_a_global_is_checked_before_it_is_filled_in():
    type = "memref<25000x20000xf32>"
    use = function(f"%y = memref.get_global @g : {type}", "", type, "%y")
    module = wb.parse(f"memref.global constant @g : {type} = dense<1.0>\n{use}")
    for run in wb.compile, wb.interpret:
        with pytest.raises(wb.Error, match="get_global needs .* GiB of memory"):
            run(module)


@in_child
def test_buffers_that_fit_one_by_one_but_not_together():
    allocs = "\n".join(f"%y{n} = memref.alloc() : memref<200000000xi8>" for n in range(8))
    types, values = ", ".join(["memref<200000000xi8>"] * 8), ", ".join(f"%y{n}" for n in range(8))
    with pytest.raises(wb.Error, match="a buffer needs 190.7 MiB of memory"):
        wb.compile(wb.parse(function(allocs, "", types, values)))()


@in_child
def test_padding_and_inputs_are_checked_too():
    module = wb.parse(function(
        """%y = "stablehlo.reduce_window"(%x, %z) <{window_dimensions = array<i64: 1>, window_strides = array<i64: 500000000>, padding = dense<[[0, 500000000]]> : tensor<1x2xi64>}> ({
        ^bb0(%a: tensor<f32>, %b: tensor<f32>): stablehlo.return %a : tensor<f32>
        }) : (tensor<1xf32>, tensor<f32>) -> tensor<2xf32>""",
        "%x: tensor<1xf32>, %z: tensor<f32>", "tensor<2xf32>", "%y",
    ))  # fmt: skip
    with pytest.raises(wb.Error, match="reduce_window needs 14.9 GiB"):
        wb.interpret(module, [1], 0)
    with pytest.raises(wb.Error, match="a copy of it in row-major order needs 1.9 GiB"):
        wb.compile(wb.examples.load("any_size_sum"))(np.broadcast_to(np.float32(1), (25000, 20000)))


def test_the_allowance_comes_from_the_environment(monkeypatch):
    monkeypatch.delenv("WORKBENCH_MEMORY", raising=False)
    monkeypatch.setenv("MEM_LIMIT", "1073741824")
    assert limits.memory_allowance() == 2**30
    for text, size in ("1.5G", 3 * 2**29), ("500 MiB", 500 * 2**20), ("2gb", 2**31):
        monkeypatch.setenv("WORKBENCH_MEMORY", text)
        assert limits.memory_allowance() == size
    monkeypatch.setenv("WORKBENCH_MEMORY", "lots")
    with pytest.raises(wb.Error, match="WORKBENCH_MEMORY must be a size such as 2G"):
        limits.memory_allowance()


@pytest.mark.parametrize(
    ("line", "folder", "files"),
    [
        ("0::/class/ada", "class", {"memory.max": "3000", "memory.stat": "anon 952\nfile 2000\n"}),
        ("4:memory:/ada", "memory/ada", {"memory.limit_in_bytes": "3000", "memory.stat": "total_cache 2000\ntotal_rss 952\n"}),
    ],
)  # fmt: skip
def test_the_limit_of_a_container_counts(line, folder, files, tmp_path, monkeypatch):
    (tmp_path / folder).mkdir(parents=True)
    for name, text in {**files, tmp_path / "own": f"3:cpu:/\n{line}\n"}.items():
        Path(tmp_path, folder, name).write_text(text)
    monkeypatch.setattr(limits, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "own")
    assert limits.lack_of_memory(2048) is None
    assert limits.lack_of_memory(4096) == "needs 4.0 KiB of memory, but only 2.0 KiB is left"


@in_child
def test_many_arrays_that_are_each_too_small_to_ask_about():
    type, names = "tensor<7000000xf32>", [f"%y{n}" for n in range(120)]
    body = "\n".join(f"{name} = stablehlo.negate %x : {type}" for name in names)
    module = wb.parse(function(body, f"%x: {type}", ", ".join([type] * 120), ", ".join(names)))
    for run in wb.compile(module), lambda x: wb.interpret(module, x):
        with pytest.raises(wb.Error, match="of memory, but only"):
            run(np.ones(7_000_000, np.float32))


@in_child
def test_the_interpreter_drops_an_array_after_its_last_use():
    module = wb.parse(chain("{new} = stablehlo.add {old}, %v0 : {t}", type="tensor<?xf32>")(100))
    assert (wb.interpret(module, np.ones(4_000_000, np.float32), 0, 0, 0) == 101).all()


@pytest.mark.parametrize("name", ["softmax", "masked_max", "argmax", "max_pool"])
def test_dropping_arrays_changes_no_stage(name, monkeypatch):
    lowering = wb.lower(
        wb.examples.load(name),
        "inline, identify-reduction-regions, outline-reduction-regions, hlo-to-linalg, tile{sizes=64}, tile-to-in-parallel, bufferize",
    )
    inputs = seeded_inputs(entry_function(lowering.stages[0].module))
    expected = [wb.interpret(stage.module, *inputs) for stage in lowering.stages]
    monkeypatch.setattr(interpreter, "LARGE_BYTES", -1)
    for stage, kept in zip(lowering.stages, expected, strict=True):
        np.testing.assert_array_equal(wb.interpret(stage.module, *inputs), kept)


@pytest.mark.parametrize(
    "work", [np.sort, np.argsort, lambda x: x[:5][x], lambda x: np.add.at(x[:5], x, x) or x]
)
def test_the_positions_that_an_op_works_with_count_too(work, monkeypatch):
    x = np.ones(2**23, np.int8)
    module = wb.trace(work, x)
    monkeypatch.setattr(limits, "lack_of_memory", lambda size: "is short" * (size > 16 * x.size))
    with pytest.raises(wb.Error, match="is short"):
        wb.interpret(module, x)


FFT = "tensor<3000000001xcomplex<f32>>"
RANDOM = "tensor<400000000xf32>"
TABLES = {
    "fft": function(
        f"%y = stablehlo.fft %x, type = FFT, length = [3000000001] : ({FFT}) -> {FFT}",
        *(f"%x: {FFT}", FFT, "%y"),
    ),
    "rng": function(
        f"""%y = stablehlo.rng %a, %a, %shape, distribution = NORMAL
            : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> {RANDOM}""",
        *("%a: tensor<f32>, %shape: tensor<1xi64>", RANDOM, "%y"),
    ),
}


@pytest.mark.parametrize("name", TABLES)
@in_child
def test_tables_that_a_pass_computes_are_asked_for(name):
    for attempt in wb.lower, wb.compile:
        with pytest.raises(wb.Error, match=rf":2:.* stablehlo.{name} needs [\d.,]+ .iB of memory"):
            attempt(wb.parse(TABLES[name]))


@in_child
def test_inputs_are_not_made_up_beyond_the_memory():
    type = "tensor<16000x16000xf32>"
    with pytest.raises(wb.Error, match="making up inputs needs"):
        wb.check(wb.parse(function("", f"%x: {type}", type, "%x")))


def test_a_lack_of_memory_to_judge_with_is_no_verdict(monkeypatch):
    x = np.random.default_rng(0).standard_normal(5000).astype(np.float32)
    reference = Reference(entry_function(wb.trace(np.sum, x)), [x], 1)
    other_order = np.asarray(np.nextafter(reference.expected[0], np.float32(np.inf)))
    with monkeypatch.context() as short:
        short.setattr(limits, "LARGE_BYTES", 0)
        short.setenv("WORKBENCH_MEMORY", "1K")
        with pytest.raises(wb.Error, match="runs in wider precision.*; check smaller inputs"):
            reference.judge([other_order])
    assert reference.judge([other_order]).verdict == "rounding"
