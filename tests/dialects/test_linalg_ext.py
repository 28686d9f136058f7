"""The six ops against plain Python, whatever the tile size, the route down or the thread count."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.ext_programs import CASES, function, region, scan_case, sort_case
from tests.stages import assert_every_stage, assert_same, op_names, ops

ROUTES = [
    "tile{{sizes={}}}, plain",
    "tile{{sizes={}}}, tile-to-in-parallel, plain",
    "tile{{sizes={}}}, tile-to-in-parallel, in-parallel-to-sequential-for, plain",
    "tile-to-tile-op{{sizes={}}}, tile-to-in-parallel, canonicalize, plain",
    "tile-to-tile-op{{sizes={}}}, tile-to-sequential-for, plain",
    "tile-to-tile-op{{sizes={}}}, plain",
    "tile-to-in-parallel, tile{{sizes={}}}, plain",
    "bufferize, tile{{sizes={}}}, tile-to-in-parallel, plain",
]


def allowance(case):
    """Only an FFT rounds. It adds up to 8 numbers of either sign, and those sums can cancel."""
    return {"tolerance": 1e-6, "scale": 4.0} if case == "fft" else {}


@pytest.mark.parametrize("case", CASES)
@settings(max_examples=10)
@given(
    seed=st.integers(0, 2**16),
    sizes=st.lists(st.integers(0, 4), min_size=3, max_size=3),
    route=st.sampled_from(ROUTES),
    dynamic=st.booleans(),
)
def test_no_tile_size_or_route_changes_a_result(case, seed, sizes, route, dynamic):
    text, inputs, expected = CASES[case](np.random.default_rng(seed), dynamic)
    pipeline = route.format(",".join(map(str, sizes)))
    assert_every_stage(text, inputs, expected, pipeline, compiled=False, **allowance(case))


@pytest.mark.slow
@pytest.mark.parametrize(("case", "route"), list(itertools.product(CASES, ROUTES)))
def test_every_op_takes_every_route(case, route):
    for seed, dynamic in enumerate([False, True]):
        text, inputs, expected = CASES[case](np.random.default_rng(seed), dynamic, smallest=3)
        pipeline = route.format(["2,2,2", "0,2,3"][seed])
        assert_every_stage(text, inputs, expected, pipeline, compiled=False, **allowance(case))


@pytest.mark.parametrize(
    "case", [pytest.param(c, marks=() if c == "scatter" else pytest.mark.slow) for c in CASES]
)
def test_no_thread_count_changes_a_result(case, monkeypatch):
    for seed, dynamic in enumerate([True, False]):
        text, inputs, expected = CASES[case](np.random.default_rng(seed), dynamic, smallest=3)
        final = wb.lower(wb.parse(text), "tile{sizes=2,2,2}, tile-to-in-parallel, plain").final
        assert "iree_linalg_ext.in_parallel" in op_names(final)
        kernel, results = wb.compile(final), []
        for threads in (1, 2, 3, 7):
            monkeypatch.setenv("WORKBENCH_THREADS", str(threads))
            results.append(kernel(*inputs))
            assert_same(results[-1], results[0])
        assert_same(results[0], expected, **allowance(case))


@pytest.mark.parametrize("predicate", ["slt", "sle"])
def test_sort_is_stable_with_a_strict_or_a_weak_comparator(predicate):
    keys = np.random.default_rng(0).integers(0, 9, (2, 1000), np.int32)
    text, inputs, expected = sort_case(keys, 1, predicate, dynamic=True)
    assert_same(wb.interpret(wb.parse(text), *inputs), expected)
    assert_same(wb.compile(wb.parse(text))(*inputs), expected)


def test_bubble_sort_with_a_strict_comparator_swaps_equal_elements():
    keys = np.array([1, 0, 1], np.int32)
    text, inputs, stable = sort_case(keys, 0, "slt")
    by_option = wb.lower(wb.parse(text), "bufferize, lower-to-loops{algorithm=bubble}").final
    by_attribute = wb.parse(text.replace("dimension(", '{algorithm = "bubble"} dimension('))
    assert stable[1].tolist() == [1, 0, 2]
    for module in (by_option, by_attribute):
        assert [x.tolist() for x in wb.interpret(module, *inputs)] == [[0, 1, 1], [1, 2, 0]]
    assert wb.compile(by_attribute)(*inputs)[1].tolist() == [1, 2, 0]


def test_a_comparator_that_is_no_order_still_gives_a_permutation():
    keys = np.random.default_rng(0).integers(0, 5, 37, np.int32)
    text, inputs, _ = sort_case(keys, 0, "ne")
    text = text.replace("%r = arith.cmpi ne, %a0, %a1", "%d = arith.subi %a0, %a1 : i32\n %m = arith.muli %d, %a3 : i32\n %r = arith.cmpi sgt, %m, %a2")  # fmt: skip
    for module in (wb.parse(text), wb.lower(wb.parse(text), "plain").final):
        assert sorted(wb.interpret(module, *inputs)[1]) == list(range(37))


@pytest.mark.parametrize(
    ("x", "inclusive", "totals", "accumulator"),
    [
        ([5], True, [5], 5),
        ([1, 2, 3, 4, 5, 6], True, [1, 3, 6, 10, 15, 21], 21),
        ([1, 2, 3, 4, 5, 6], False, [10, 11, 13, 16, 20, 25], 25),
        ([], True, [], 10),
    ],
)
def test_what_a_scan_leaves_in_its_accumulator(x, inclusive, totals, accumulator):
    text, inputs, _ = scan_case(np.array(x, np.int32), np.int32(10), 0, inclusive, "addi", True)
    assert_every_stage(
        text, inputs, (np.array(totals, np.int32), np.int32(accumulator)), "plain", compiled=False
    )


def test_the_tiles_of_a_reversal_are_mirrored():
    x = np.arange(6, dtype=np.int32).reshape(1, 2, 3)
    op = "reverse dimensions(dense<2> : tensor<1xi64>)"
    lowering = assert_every_stage(function(op, [x], [x]), [x, x], x[..., ::-1], "tile{sizes=0,0,2}")
    assert "scf.for" in op_names(lowering.final)


def test_fft_tiles_are_whole_blocks_with_or_without_tables():
    x = np.ones(16, np.float32)
    for tables in ([], [x[:2], x[:2]]):
        module = wb.parse(function("fft", tables, [x, x], stage=2))
        (tile,) = ops(wb.lower(module, "tile{sizes=3}").final, "iree_linalg_ext.fft")
        assert tile.type.shape == (4,)


def scatter_add(updates, indices, original, unique="false"):
    body = region(["i32", "i32"], "%r = arith.addi %a0, %a1 : i32", "i32")
    return function(f"scatter unique_indices({unique})", [updates, indices], [original], body)


def test_updates_that_may_meet_never_run_in_parallel():
    inputs = [np.array(x, np.int32) for x in ([1, 2, 3], [[0], [0], [1]], [0, 0])]
    route = "tile{sizes=1}, tile-to-in-parallel, bufferize, tile-to-in-parallel"
    lowering = assert_every_stage(scatter_add(*inputs), inputs, np.int32([3, 3]), route)
    assert "iree_linalg_ext.in_parallel" not in op_names(lowering.final)
    assert any("(reduction)" in refusal.reason for refusal in lowering.stages[2].declined)


def test_a_false_promise_of_unique_indices_is_a_race():
    inputs = [np.array(x, np.int32) for x in ([1, 2, 3], [[1], [0], [1]], [0, 0])]
    module = wb.parse(scatter_add(*inputs, unique="true"))
    for stage in wb.lower(module, "bufferize, tile-to-in-parallel, lower-to-loops").stages[2:]:
        with pytest.raises(wb.Error, match=r"race: iterations 0 and 1 both write element \[1\]"):
            wb.interpret(stage.module, *inputs)


@pytest.mark.parametrize("index", [-1, 2])
def test_a_scatter_index_out_of_range_is_an_error(index):
    inputs = [np.array(x, np.int32) for x in ([1, 2, 3], [[0], [index], [1]], [0, 0])]
    module = wb.parse(scatter_add(*inputs))
    for run in (wb.compile(module), lambda *arrays: wb.interpret(module, *arrays)):
        with pytest.raises(wb.Error, match="out of bounds"):
            run(*inputs)


def test_sizes_that_disagree_at_run_time_are_an_error():
    x = np.arange(3, dtype=np.int32)
    op = "reverse dimensions(dense<0> : tensor<1xi64>)"
    module = wb.parse(function(op, [x], [x], dynamic=True))
    runs = (wb.compile(module), lambda *arrays: wb.interpret(module, *arrays))
    for run, inputs in itertools.product(runs, [(x, x[:2]), (x[:2], x)]):
        with pytest.raises(wb.Error, match="different sizes: (3 and 2|2 and 3)"):
            run(*inputs)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("dimension(0)", "dimension(1)", "scans axis 1"),
        ("%a1: i32", "%a1: i32, %a2: i32", "combiner to take"),
        ("yield %r : i32", "yield %r, %r : i32, i32", "combiner to give"),
        ("tensor<i32>", "tensor<1xi32>", "rank 0"),
    ],
)
def test_a_bad_scan_is_refused(old, new, cause):
    text, _, _ = scan_case(np.ones(3, np.int32), np.int32(0), 0, True, "addi")
    with pytest.raises(wb.Error, match=cause):
        wb.parse(text.replace(old, new))


def test_a_bad_fft_is_refused():
    x = np.ones(8, np.float32)
    for tables, outputs, cause in [
        ([], [x[:6], x[:6]], "power of two"),
        ([x], [x, x], "1 or 3 `ins`"),
        ([], [x], "2 `outs`"),
        ([], [x, x[:4]], "different sizes: 8 and 4"),
    ]:
        with pytest.raises(wb.Error, match=cause):
            wb.parse(function("fft", tables, outputs, stage=1))


def test_effects_keep_an_op_on_memrefs_and_let_an_unused_one_on_tensors_go():
    module = wb.parse("""
    func.func @main(%x: memref<4xf32>, %y: memref<4xf32>, %t: tensor<4xf32>) {
      %view = memref.cast %y : memref<4xf32> to memref<?xf32>
      iree_linalg_ext.reverse dimensions([0]) ins(%x : memref<4xf32>) outs(%view : memref<?xf32>)
      %r = iree_linalg_ext.reverse dimensions([0]) ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) : tensor<4xf32>
      return
    }""")
    (kept,) = ops(wb.lower(module, "canonicalize").final, "iree_linalg_ext.reverse")
    effects = [(effect, value.name) for effect, value in kept.memory_effects()]
    assert effects == [("read", "x"), ("read", "y"), ("write", "y")]
