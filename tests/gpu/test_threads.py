"""What the interpreter tells of a launch: races, barriers that are missed, and counts."""

import random
import re

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.gpu.kernels import REVERSE, kernel
from tests.reductions import COMBINERS, elements_for, reduce_text
from tests.stages import assert_same, ops, random_array
from workbench import build

X = np.arange(128, dtype=np.float32)


def result(module, run=wb.interpret):
    run(module, X, y := np.zeros_like(X))
    return y


def on_cpu(module, *inputs):
    wb.compile(module)(*inputs)


def on_gpu(module, *inputs):
    tools.gpu()
    wb.compile(module, target="gpu")(*inputs)


each_way = pytest.mark.parametrize("run", [wb.interpret, on_cpu, on_gpu])


@each_way
def test_a_barrier_lets_threads_see_each_others_writes(run):
    assert_same(result(kernel(REVERSE), run)[:64], X[63::-1])


@pytest.mark.parametrize(
    "old, new, blocks, words",
    [
        (
            "gpu.barrier",
            "",
            1,
            r"race on %shared\[63\]: thread 63 .* writes it in `memref.store.*thread 0 .* reads it in `%w = memref.load.*No barrier",
        ),
        (
            "",
            "",
            2,
            r"race on %y\[0\]: thread 0 of workgroup . writes.*Nothing can order two workgroups",
        ),
        ("%y[%t]", "%y[%c0]", 1, r"race on %y\[0\]"),
        (
            "%y[%t] : G",
            "%shared[%t] : S",
            1,
            r"race on %shared\[0\]: thread 63 .* reads.*thread 0 .* writes",
        ),
        ("%y[%t]", "%x[%other]", 2, r"race on %x\[63\]: thread 63 of workgroup 1 reads"),
        (
            "memref.store %v, %shared[%t] : S",
            "",
            1,
            r"nothing has written yet: thread 0 of workgroup 0 reads %shared\[63\]",
        ),
        (
            "gpu.barrier",
            "%few = arith.cmpi slt, %t, %c32 : index\n scf.if %few { gpu.barrier }",
            1,
            "reached by thread 0 of workgroup 0, but not by thread 32",
        ),
        ("gpu.barrier", "scf.for %i = %t to %c64 step %c1 { gpu.barrier }", 1, "not by thread 63"),
        ("subi %c63", "subi %c64", 1, "index 64 on axis 0 of size 64, in thread 0 of workgroup 0"),
    ],
)
def test_what_a_gpu_never_tells_is_named(old, new, blocks, words):
    with pytest.raises(wb.Error, match=words) as caught:
        result(kernel(REVERSE.replace(old, new) if old else REVERSE, blocks))
    assert caught.value.location.line > 10


def test_workgroups_that_run_at_different_times_still_race():
    body = """%first = arith.remsi %b, %last : index
    %is = arith.cmpi eq, %first, %t : index
    %none = arith.cmpi eq, %t, %c0 : index
    %both = arith.andi %is, %none : i1
    scf.if %both { %v = memref.load %x[%c0] : G  memref.store %v, %y[%c0] : G }"""
    with pytest.raises(wb.Error, match="workgroup 0 writes.*workgroup 1999 writes"):
        result(kernel(f"%last = arith.constant 1999 : index\n{body}", 2000))


@pytest.mark.parametrize("run", [on_cpu, on_gpu])
def test_a_kernel_reports_an_index_that_is_out_of_bounds_and_works_afterwards(run):
    with pytest.raises(wb.Error, match="memref.load is out of bounds"):
        result(kernel(REVERSE.replace("subi %c63", "subi %c64")), run)
    assert result(kernel(REVERSE), run)[0] == 63


def test_a_cpu_kernel_notices_a_barrier_that_not_all_come_to():
    few = "%few = arith.cmpi slt, %t, %c32 : index\n scf.if %few { gpu.barrier }"
    with pytest.raises(wb.Error, match="not all threads come"):
        result(kernel(REVERSE.replace("gpu.barrier", few)), on_cpu)


@each_way
@pytest.mark.parametrize(
    "mode, offset, width, threads",
    [
        ("xor", 5, 32, 64),
        ("xor", 8, 13, 13),
        ("down", 3, 32, 48),
        ("up", 1, 32, 64),
        ("idx", 7, 32, 64),
    ],
)
def test_shuffles(run, mode, offset, width, threads):
    body = f"""%v = memref.load %x[%t] : G
    %o = arith.constant {offset} : i32  %n = arith.constant {width} : i32  %no = arith.constant -1.0 : f32
    %w, %ok = gpu.shuffle {mode} %v, %o, %n : f32
    %r = arith.select %ok, %w, %no : f32
    memref.store %r, %y[%t] : G"""
    lane = np.arange(threads) % 32
    source = {
        "xor": lane ^ offset,
        "down": lane + offset,
        "up": lane - offset,
        "idx": lane * 0 + offset,
    }[mode]
    there = np.arange(threads) - lane + source
    expected = np.where((source >= 0) & (source < width) & (there < threads), there, -1)
    assert_same(result(kernel(body, threads=threads), run)[:threads], expected.astype("f4"))


@each_way
def test_barriers_inside_loops_and_branches_with_values_and_private_memory_across_them(run):
    body = """%v = memref.load %x[%t] : G
    %id = gpu.thread_id x
    memref.store %v, %own[%c1] : memref<2xf32>
    %r:2 = scf.while (%n = %c0, %a = %v) : (index, f32) -> (index, f32) {
      %more = arith.cmpi slt, %n, %c3 : index
      scf.condition(%more) %n, %a : index, f32
    } do { ^bb0(%n: index, %a: f32):
      %odd = arith.cmpi eq, %n, %c1 : index
      %s = scf.if %odd -> f32 { scf.yield %a : f32 } else {
        %total = gpu.all_reduce add %a {} : (f32) -> f32
        %d = arith.addf %total, %a : f32
        scf.yield %d : f32
      }
      %next = arith.addi %n, %c1 : index
      scf.yield %next, %s : index, f32
    }
    %old = memref.load %own[%c1] : memref<2xf32>
    %z = arith.subf %r#1, %old : f32
    memref.store %z, %y[%id] : G"""
    module = kernel(body, threads=50, more="private(%own : memref<2xf32>)")
    once = X[:50] + X[:50].sum()
    assert_same(result(module, run)[:50], once + once.sum() - X[:50])


def test_the_text_is_upstreams_in_both_forms():
    module = wb.lower(wb.examples.load("row_sum"), wb.pipeline("gpu").up_to("map-to-threads")).final
    for each in module, wb.lower(module, "lower-all-reduce").final, kernel(REVERSE):
        for flags in [], ["--mlir-print-op-generic"]:
            again = wb.parse(tools.mlir_opt(str(each), *flags))
            assert [op.name for op in again.walk()] == [op.name for op in each.walk()]
        tools.mlir_opt(wb.syntax.print_op(each, True))


def test_ops_of_the_dialect_that_we_lack_still_open():
    text = """gpu.module @kernels { gpu.func @f() kernel { %t = gpu.thread_id x
      gpu.return } }"""
    assert "gpu.func" in str(wb.parse(text))


def test_the_counts_of_kernels_that_can_be_counted_by_hand():
    def counts(stride):
        body = f"""%s = arith.constant {stride} : index
        %far = arith.muli %t, %s : index
        %v = memref.load %x[%far] : G
        %place = arith.remsi %far, %c64 : index
        %few = arith.cmpi slt, %far, %c64 : index
        scf.if %few {{ memref.store %v, %shared[%place] : S }}
        gpu.barrier"""
        return wb.gpu_counts(kernel(body, 3, 32, 2048), *np.zeros((2, 2048), "f4"))

    assert [counts(n).transactions for n in (1, 2, 4, 32, 64)] == [3, 6, 12, 96, 96]
    assert [counts(n).bank_conflicts for n in (1, 2, 3, 32)] == [0, 3, 0, 3]
    four = counts(4)
    assert (four.workgroups, four.barriers, four.steps, four.idle_lanes) == (3, 3, 21, 48)


def test_each_rung_of_the_ladder_mends_what_it_says():
    x, rungs = random_array((2, 256), "f4"), {}
    for name in "serial", "interleaved", "strided", "sequential", "shuffle":
        steps = wb.pipeline("gpu").swap("lower-all-reduce", f"lower-all-reduce{{strategy={name}}}")
        rungs[name] = wb.gpu_counts(wb.lower(wb.trace(lambda x: x.sum(1), x), steps), x)
    assert rungs["serial"].steps > rungs["interleaved"].steps > rungs["strided"].steps
    assert rungs["strided"].bank_conflicts > rungs["sequential"].bank_conflicts == 0
    assert rungs["sequential"].barriers > 2 * rungs["shuffle"].barriers


def traced(function, *shapes):
    inputs = [np.random.default_rng(0).normal(size=shape).astype("f4") for shape in shapes]
    return lambda: (wb.trace(function, *inputs), inputs)


def in_order():
    combiner = COMBINERS["compose"]
    inputs = [elements_for(combiner, shape, "ui32") for shape in ([2, 700], [])]
    return wb.parse(reduce_text([2, 700], [1], "ui32", combiner)), inputs


PROGRAMS = {
    "sum": traced(lambda x: x.sum(1), (3, 200)),
    "in order": in_order,
    "merged": traced(
        lambda x: (y := x - x.mean(1, keepdims=True)) / (y * y).sum(1, keepdims=True), (2, 100)
    ),
    "product": traced(lambda a, b: a @ b, (17, 40), (40, 20)),
    "scan": traced(lambda x: x.cumsum(1), (2, 300)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_removed_barrier_or_a_shifted_index_is_blamed_and_the_right_kernel_is_not(name):
    rng, (module, inputs) = random.Random(name), PROGRAMS[name]()
    strategy = rng.choice(["interleaved", "strided", "sequential"])
    steps = wb.pipeline("gpu").swap("lower-all-reduce", f"lower-all-reduce{{strategy={strategy}}}")
    right = wb.lower(module, steps).final
    assert wb.equivalent(module, right, *inputs, compiled=False).ok

    def damaged(victim, damage):
        @wb.pattern(victim.name)
        def slip(op, rewriter):
            if op.id != victim.id or rewriter.module in seen:
                return rewriter.skip("it is another op")
            seen.add(rewriter.module)
            damage(op, rewriter)

        return wb.lower(right, [slip])

    def is_noticed(lowering):
        try:
            return not np.allclose(
                wb.interpret(lowering.final, *inputs), wb.interpret(right, *inputs), 1e-5, 0
            )
        except wb.Error as error:
            return bool(re.search("race|nothing has written|out of bounds", error.cause))

    def shift(op, rewriter):
        rewriter.set_operand(op, -1, build.index(op.operands[-1] + 1))

    # At the end of a tree only thread 0 goes on, and it needs no barrier to see its own write.
    seen, barriers = set(), ops(right, "gpu.barrier")
    without = [damaged(op, lambda op, rewriter: rewriter.erase(op)) for op in barriers]
    noticed = list(filter(is_noticed, without))
    assert len(noticed) >= len(barriers) - 3 * (name == "merged") > 0
    accesses = [
        op for op in right.walk() if op.name in ("memref.load", "memref.store") and op.indices
    ]
    assert all(
        is_noticed(damaged(op, shift)) for op in rng.sample(accesses, min(20, len(accesses)))
    )
    report = wb.check(noticed[0], *inputs, compiled=False)
    assert report.culprit.pattern == "slip" and report.counterexample
