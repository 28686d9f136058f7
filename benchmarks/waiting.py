"""How long a student waits: from text to the first result, and for every stage to be checked.

    python -m benchmarks.waiting [ROW...]

Each figure comes from a new process with an empty kernel cache, and is the best of ROUNDS. But for
the tour, the process first does the same to a tiny program, so that nobody pays for starting up.
"""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc

import numpy as np

import workbench as wb
from benchmarks.overheads import TOUR

ROUNDS = int(os.environ.get("ROUNDS", 3))


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32) / shape[0] ** 0.5


def blocks(count, length=128, width=256, heads=4):
    import jax
    import jax.numpy as jnp

    from benchmarks.lowering import layer_norm

    def block(x, gain, bias, qkv, out, up, down):
        q, k, v = (
            each.reshape(length, heads, -1)
            for each in jnp.split(layer_norm(x, gain[0], bias[0]) @ qkv, 3, axis=1)
        )
        scores = jnp.einsum("qhf,khf->hqk", q, k) / q.shape[-1] ** 0.5
        attention = jax.nn.softmax(jnp.where(jnp.tri(length, dtype=bool), scores, -jnp.inf))
        x += jnp.einsum("hqk,khf->qhf", attention, v).reshape(x.shape) @ out
        return x + jax.nn.gelu(layer_norm(x, gain[1], bias[1]) @ up) @ down

    shapes = [(2, width), (2, width), (width, 3 * width), (width, width)]
    shapes += [(width, 4 * width), (4 * width, width)]

    def model(x, *weights):
        for first in range(0, len(weights), len(shapes)):
            x = block(x, *weights[first : first + len(shapes)])
        return x

    return model, [normal(length, width), *(normal(*shape) for shape in shapes * count)]


def mlp_gradient():
    import jax

    def loss(weights, x, targets):
        for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            x = jax.nn.relu(x @ w + b)
        return -(targets * jax.nn.log_softmax(x @ weights[-2] + weights[-1])).sum(1).mean()

    shapes = [(128, 784), (128, 10), (784, 256), (256,), (256, 128), (128,), (128, 10), (10,)]
    return lambda x, y, *weights: jax.grad(loss)(weights, x, y), [normal(*s) for s in shapes]


def residual_block():
    import jax

    def layer(x, kernel, gain, bias):
        x = jax.lax.conv_general_dilated(
            x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        return (x - x.mean((0, 1, 2))) * jax.lax.rsqrt(x.var((0, 1, 2)) + 1e-5) * gain + bias

    def model(x, *weights):
        return jax.nn.relu(x + layer(jax.nn.relu(layer(x, *weights[:3])), *weights[3:]))

    return model, [normal(*s) for s in [(8, 28, 28, 32), *[(3, 3, 32, 32), (32,), (32,)] * 2]]


def pieces():
    import jax.numpy as jnp

    return lambda *xs: jnp.concatenate(xs), [normal(1 + n % 37, 4) + n for n in range(200)]


PROGRAMS = {
    "A transformer block": lambda: blocks(1),
    "An MLP's gradient": mlp_gradient,
    "A residual block": residual_block,
    "Twelve equal blocks": lambda: blocks(12),
    "200 pieces, concatenated": pieces,
}


def timed(work, clock=time.perf_counter):
    start = clock()
    result = work()
    return clock() - start, result


def first_result(function, inputs):
    import jax

    lowered = jax.jit(function).lower(*inputs)
    text, seconds = lowered.as_text(), {}
    seconds["XLA"], compiled = timed(lowered.compile)
    expected = jax.tree.leaves(compiled(*inputs))
    if importlib.util.find_spec("iree"):
        from benchmarks.workloads import iree_binary

        seconds["IREE"], _ = timed(lambda: iree_binary(text))
    seconds["Lowering"], module = timed(lambda: wb.lower(wb.parse(text), "fast").final)
    seconds["Compiling"], kernel = timed(lambda: wb.compile(module))
    running, results = timed(lambda: kernel(*inputs))
    for ours, theirs in zip(jax.tree.leaves(results), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3 * np.abs(theirs).max())
    seconds["First result"] = seconds["Lowering"] + seconds["Compiling"] + running
    return seconds | {"Kernels": len(kernel.build.program.kernels)}


def attention():
    seconds, report = timed(lambda: wb.check(wb.examples.load("attention")), time.process_time)
    assert report.ok
    return {"Every stage of `attention`, processor s": seconds}


def transformer():
    from benchmarks.lowering import transformer, transformer_inputs

    module = wb.from_jax(transformer, *transformer_inputs())
    seconds, _ = timed(lambda: wb.lower(module))
    tracemalloc.start()
    wb.lower(module)
    return {
        "Lowering the 400-op transformer, s": seconds,
        "The same, MiB at most": tracemalloc.get_traced_memory()[1] / 2**20,
    }


def blame():
    from benchmarks.blame import one_wrong_rewrite

    lowering, wrong = one_wrong_rewrite(1000)
    seconds, report = timed(lambda: wb.check(lowering), time.process_time)
    assert report.culprit.rewrite.index == wrong
    return {"Blame among 1,000 rewrites, processor s": seconds}


OTHERS = {work.__name__: work for work in (attention, transformer, blame)}


def measure_here(row):
    if row in PROGRAMS:
        first_result(lambda x: x * x, [normal(2)])
        return first_result(*PROGRAMS[row]())
    wb.check(wb.trace(lambda x: x * x, normal(2)))
    return OTHERS[row]()


def in_new_process(code):
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"WORKBENCH_CACHE": cache}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
        return subprocess.check_output([sys.executable, "-c", code], env=environment)


def measure(row):
    if row == "tour":
        return {"Every stage of the tour, with imports, s": timed(lambda: in_new_process(TOUR))[0]}
    code = f"from benchmarks.waiting import *; print(json.dumps(measure_here({row!r})))"
    return json.loads(in_new_process(code))


def main(*wanted):
    for row in (*PROGRAMS, *OTHERS, "tour"):
        if not wanted or any(word in row for word in wanted):
            rounds = [measure(row) for _ in range(ROUNDS)]
            best = {key: min(each[key] for each in rounds) for key in rounds[0]}
            if row in PROGRAMS:
                best["First result / XLA"] = best["First result"] / best["XLA"]
            print(f"{row}: {'; '.join(f'{key} {n:.3g}' for key, n in best.items())}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
