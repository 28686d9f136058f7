"""Interrupt stops whatever is running, and everything works afterwards."""

import random
import re
import signal
import sys
import threading
import time

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.child import assert_interrupt_stops, in_child
from tests.reductions import COMBINERS, reduce_text
from workbench.backend.buffers import allocate
from workbench.backend.threads import on_each_poll, sheltered
from workbench.limits import LARGE_BYTES

# Each loop adds 1 to `%m[%at]`, `%n` times or `%n * %n` times.
STEP = """%old = memref.load %m[%at] : memref<2xf64>
          %new = arith.addf %old, %one : f64
          memref.store %new, %m[%at] : memref<2xf64>"""
WHILE = f"""%last = scf.while (%i = %c0) : (index) -> index {{
              %more = arith.cmpi slt, %i, %n : index
              scf.condition(%more) %i : index
            }} do {{ ^bb0(%j: index):
              {STEP}
              %next = arith.addi %j, %c1 : index
              scf.yield %next : index
            }}"""
LOOPS = {
    "while": WHILE,
    "for": f"scf.for %i = %c0 to %n step %c1 {{ {STEP} }}",
    "nest": f"""scf.for %i = %c0 to %n step %c1 {{
                  %length = memref.dim %wide, %c0 : memref<?xi8>
                  scf.for %j = %c0 to %length step %c1 {{ {STEP} }} }}""",
    "in the host": f"scf.for %i = %c0 to %n step %c1 {{ %b = memref.alloc(%c1) : memref<?xi8>\n memref.store %byte, %b[%c0] : memref<?xi8>\n {STEP} }}",
}
FOREVER = 2**62


def program(loop, on_threads):
    """Iteration k runs the loop `%counts[k]` times."""
    heading = (
        "iree_linalg_ext.in_parallel %c2 -> () { ^bb0(%at: index):"
        if on_threads
        else "scf.for %at = %c0 to %c2 step %c1 {"
    )
    return wb.parse(f"""
    func.func @main(%m: memref<2xf64>, %counts: memref<2xindex>, %wide: memref<?xi8>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %one = arith.constant 1.0 : f64
      %byte = arith.constant 1 : i8
      {heading}
        %n = memref.load %counts[%at] : memref<2xindex>
        {LOOPS[loop]}
        {"iree_linalg_ext.perform_concurrently {}" * on_threads}
      }}
      return
    }}""")


def run(kernel, counts, totals, width=1):
    kernel(totals, np.array(counts), np.zeros(width, np.int8))
    return totals.tolist()


@pytest.mark.parametrize("on_threads", [False, True])
@pytest.mark.parametrize(
    "loop", [pytest.param(loop, marks=[pytest.mark.slow] * (loop != "while")) for loop in LOOPS]
)
@in_child
def test_interrupt_stops_an_endless_loop_on_every_thread(loop, on_threads):
    kernel = wb.compile(program(loop, on_threads), threads=2)
    for counts in [FOREVER, FOREVER], [1, FOREVER]:  # In the second, the main thread only waits.
        totals = np.zeros(2)
        assert_interrupt_stops(lambda: run(kernel, counts, totals, 10**6), 0.1)  # noqa: B023
        stopped_at = totals.tolist()
        time.sleep(0.02)
        assert totals.tolist() == stopped_at and sum(stopped_at) > 1
    assert run(kernel, [3, 5], np.zeros(2)) == [3, 5]


@tools.not_on_windows("there is no alarm signal")
@pytest.mark.parametrize("presses", [300, pytest.param(5000, marks=pytest.mark.slow)])
@in_child
def test_every_interrupt_of_a_loop_of_calls_stops_it_and_the_next_call_works(presses):
    x = np.arange(2**16, dtype=np.float32).reshape(256, 256)  # Its result's buffer is used again.
    passes = "hlo-to-linalg, tile, tile-to-in-parallel{min-work=100}"
    kernel = wb.compile(wb.lower(wb.trace(np.negative, x), passes).final, threads=4)
    assert "in_parallel" in kernel.source
    signal.signal(signal.SIGALRM, signal.default_int_handler)  # It strikes at any line.
    rng = random.Random(0)
    for _ in range(presses):
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, 1e-3))
            for _ in range(20_000):
                kernel(x)
        assert np.array_equal(kernel(x), -x)


def test_no_python_runs_when_a_result_is_dropped():
    """Python would ignore an Interrupt that struck there."""
    results, events = [allocate(size) for size in (2**18, LARGE_BYTES)], []
    sys.setprofile(lambda frame, event, _: events.append(event))
    del results
    sys.setprofile(None)
    assert "call" not in events


@in_child
def test_interrupt_stops_the_interpreter():
    module = program("while", True)
    assert_interrupt_stops(
        lambda: run(lambda *x: wb.interpret(module, *x), [FOREVER, 1], np.zeros(2))
    )


@in_child
def test_looking_out_for_interrupt_does_not_change_a_result():
    kernel = wb.compile(program("for", True), threads=2)
    assert run(kernel, [3 * 10**7, 2 * 10**7], np.zeros(2)) == [3e7, 2e7]


@pytest.mark.slow
@in_child
def test_interrupt_leaves_a_run_on_another_thread_alone():
    kernel, totals = wb.compile(program("for", False)), np.zeros(2)
    other = threading.Thread(target=run, args=[kernel, [2 * 10**8, 0], totals])
    other.start()
    assert_interrupt_stops(lambda: run(kernel, [FOREVER, 0], np.zeros(2)), 0.02)
    other.join()
    assert totals.tolist() == [2e8, 0]


@in_child
def test_an_error_on_one_thread_stops_the_others():
    text = str(program("for", True)).replace("to %n step %c1", "to %n step %step")
    text = text.replace("scf.for", "%step = arith.minsi %n, %c1 : index\nscf.for")
    with pytest.raises(wb.Error, match="needs a positive step"):
        run(wb.compile(wb.parse(text), threads=2), [0, FOREVER], np.zeros(2))


@pytest.mark.slow
@in_child
def test_interrupt_ends_the_wait_for_a_compile_but_leaves_the_compiler_whole():
    may_end, has_ended = threading.Event(), threading.Event()
    assert_interrupt_stops(lambda: sheltered(lambda: may_end.wait() and has_ended.set()), 0.002)
    may_end.set()
    assert has_ended.wait(60)

    x = np.ones(7, np.float32)
    module = wb.trace(lambda x: np.tanh(x * 0) + np.sin(x * 0) + x.sum(), x)
    kernel = wb.compile(module)
    assert_interrupt_stops(lambda: kernel.llvm, 0.02)  # This compiles, whatever is cached.
    assert "fadd" in kernel.llvm and kernel(x).tolist() == [7] * 7


@pytest.mark.parametrize("pipeline", ["plain", "default", "fast"])
@pytest.mark.parametrize("shape", [[2**15, 2**15], ["?", "?"]])
def test_an_innermost_loop_over_an_array_never_looks_out(shape, pipeline, monkeypatch):
    monkeypatch.setattr("workbench.backend.compiled._compiled", lambda source: None)
    text = reduce_text([123, 456], [1], "f32", COMBINERS["add"], 0.0)
    text = text.replace("123x", f"{shape[0]}x").replace("456x", f"{shape[1]}x")
    source = wb.compile(wb.lower(wb.parse(text), pipeline).final).source
    bodies = [loop[2] for loop in re.finditer(r"(?m)^( +)for .*\n(?=((?:\1 .*\n)+))", source)]
    innermost = [body for body in bodies if "for " not in body]
    assert "simd.burn" in source and innermost
    assert not any("simd.burn" in body for body in innermost)


def test_a_loop_that_might_be_long_but_is_short_is_not_taken_for_long():
    """The first passes of a merge sort have many runs of a few elements."""
    x, looks = np.random.default_rng(0).standard_normal(200_000, np.float32), []
    kernel = wb.compile(wb.trace(np.sort, x))
    with on_each_poll(lambda: looks.append(1)):
        np.testing.assert_array_equal(kernel(x), np.sort(x))
    assert len(looks) < 100
