"""What Workbench itself costs: a call, the tour, importing, parsing and lowering.

    python benchmarks/overheads.py

The exit status is 1 if a target is missed.
"""

import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc

import numpy as np

import workbench as wb

XDSL = """
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.parser import Parser
from xdsl.printer import Printer
"""
TOUR = "import workbench as wb; assert wb.check(wb.examples.load('sum_two_axes')).ok"


def seconds(call):
    gc.collect()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def in_new_process(code, **variables):
    environment = os.environ | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    return seconds(
        lambda: subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    )


def in_turns(first, second, rounds):
    pairs = [(first(), second()) for _ in range(rounds)]
    return [statistics.median(side) for side in zip(*pairs, strict=True)]


def tiny_call():
    x = np.ones((4, 8), np.float32)
    kernel = wb.compile(wb.lower(wb.trace(lambda x: x.sum(1), x), "fast").final)
    yield (
        "A call of a tiny kernel, µs",
        statistics.median(timeit.repeat(lambda: kernel(x), number=1000, repeat=21)) * 1e3,
        3,
    )


def tour():
    with tempfile.TemporaryDirectory() as cache:
        yield "The tour in a new process, cold, s", in_new_process(TOUR, WORKBENCH_CACHE=cache), 10
        yield "The same with the cache, s", in_new_process(TOUR, WORKBENCH_CACHE=cache), 3


def against_xdsl():
    ours, theirs = in_turns(
        lambda: in_new_process("import workbench"), lambda: in_new_process(XDSL), 7
    )
    yield f"Importing: {ours:.2f} s / xDSL's {theirs:.2f} s", ours / theirs, 1

    xdsl = {}
    exec(XDSL, xdsl)
    context = xdsl["Context"]()
    for dialect in xdsl["builtin"].Builtin, xdsl["arith"].Arith, xdsl["func"].Func:
        context.load_dialect(dialect)
    ops = (
        f"%v{n + 1} = arith.{'addf' if n % 2 else 'mulf'} %v{n}, %v{n // 2} : f32"
        for n in range(10_000)
    )
    text = "func.func @main(%v0: f32) -> f32 {\n" + "\n".join(ops) + "\nreturn %v10000 : f32\n}"
    text = text.replace("\nreturn", "\nfunc.return")

    def with_xdsl():
        module = xdsl["Parser"](context, text).parse_module()
        module.verify()
        return str(module)

    ours, theirs = in_turns(
        lambda: seconds(lambda: str(wb.parse(text))), lambda: seconds(with_xdsl), 3
    )
    yield f"Reading and printing 10,000 ops: {ours:.2f} s / xDSL's {theirs:.2f} s", ours / theirs, 1


def layers(count):
    def model(x, w):
        for _ in range(count):
            x = np.maximum(x @ w, 0)
            x = x - x.sum(1, keepdims=True) * x.max(0)
        return x

    return wb.trace(model, np.ones((24, 48), np.float32), np.ones((48, 48), np.float32))


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth():
    modules = layers(5), layers(50)
    for pipeline in "default", "fast":
        small, large = (lambda m=m, p=pipeline: wb.lower(m, p) for m in modules)
        short, long = in_turns(lambda f=small: seconds(f), lambda f=large: seconds(f), 3)
        yield f"`{pipeline}` on 10 times the ops: {long:.1f} s / {short:.2f} s", long / short, 12
        yield f"`{pipeline}` on 10 times the ops: memory", peak_bytes(large) / peak_bytes(small), 12


def main(*names):
    print("| | Measured | At most | |\n| --- | ---: | ---: | --- |")
    met = []
    for measure in tiny_call, tour, against_xdsl, growth:
        for name, figure, most in measure() if not names or measure.__name__ in names else ():
            met.append(figure <= most)
            print(
                f"| {name} | {figure:.2f} | {most} | {'met' if met[-1] else 'missed'} |", flush=True
            )
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
