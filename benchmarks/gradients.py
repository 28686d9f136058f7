"""Training steps and long attention, against XLA and PyTorch; and the plotted peak of memory.

    python -m benchmarks.gradients [training] [attention] [memory] [agreement]

Ours is `wb.grad` of the loss, and XLA's is `jax.grad`. A step gives the loss and new weights.
`agreement`, which is not run unless it is named, compiles 500 generated programs' gradients.
"""

import functools
import importlib.util
import itertools
import statistics
import sys
import time
import tracemalloc
from multiprocessing import get_context
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

import workbench as wb
from benchmarks.programs import REST, ROUNDS, is_near
from benchmarks.waiting import blocks, normal
from workbench.backend import buffers
from workbench.limits import amount
from workbench.measure.timing import duration, measure

RATE = 0.01


def mlp():
    def loss(w1, b1, w2, b2, w3, b3, x, labels):
        scores = jax.nn.relu(jax.nn.relu(x @ w1 + b1) @ w2 + b2) @ w3 + b3
        return -(jax.nn.log_softmax(scores) * labels).sum(1).mean()

    shapes = (784, 512), (512,), (512, 256), (256,), (256, 10), (10,)
    labels = np.eye(10, dtype=np.float32)[np.arange(128) % 10]
    return loss, [normal(*shape) for shape in shapes], [normal(128, 784), labels]


def transformer():
    function, (x, *rest) = blocks(1)
    weights, tree = jax.tree.flatten(rest)

    def loss(*arguments):
        return (function(arguments[-1], *jax.tree.unflatten(tree, arguments[:-1])) ** 2).mean()

    return loss, weights, [x]


LOSSES = {"MLP": mlp, "transformer block": transformer}


def gradient_of(loss, weights, data):
    return wb.grad(wb.from_jax(loss, *weights, *data), range(len(weights)), with_value=True)


def with_descent(gradient, count):
    """One program for the whole step, so that the update can be fused as XLA's is."""

    @wb.function_pass("descend")
    def descend(op, rewriter):
        end = op.body.terminator
        rewriter.move_before(end)
        for n, weight in enumerate(op.body.arguments[:count], 1):
            rewriter.set_operand(end, n, weight - end.operands[n] * RATE)

    return wb.lower(gradient, descend).final


def in_turns(calls):
    def turn(call):
        time.sleep(REST)
        return measure(call).median

    times = [list(map(turn, calls)) for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def against_xla(module, function, inputs, *others):
    kernel, xla = wb.compile(wb.lower(module, "fast").final), jax.jit(function)
    arguments = jax.device_put(inputs)
    assert is_near(kernel(*inputs), jax.tree.leaves(xla(*arguments)))
    calls = [lambda: kernel(*inputs), lambda: jax.block_until_ready(xla(*arguments)), *others]
    return kernel, in_turns(calls)


def step_in_jax(loss, count, *arguments):
    value, gradients = jax.value_and_grad(loss, range(count))(*arguments)
    return value, *(w - RATE * g for w, g in zip(arguments, gradients, strict=False))


def training():
    print("\n| Training step | fast | XLA | XLA / fast |\n| --- | ---: | ---: | ---: |")
    for name, make in LOSSES.items():
        loss, weights, data = make()
        step = with_descent(gradient_of(loss, weights, data), len(weights))
        theirs = functools.partial(step_in_jax, loss, len(weights))
        _, (ours, xla) = against_xla(step, theirs, [*weights, *data])
        print(f"| {name} | {duration(ours)} | {duration(xla)} | {xla / ours:.2f} |", flush=True)


def attend(q, k, v):
    return jax.nn.softmax(q @ k.T / jnp.sqrt(q.shape[1])) @ v


def fused_in_torch(inputs):
    if not importlib.util.find_spec("torch"):
        return []
    torch = importlib.import_module("torch")
    tensors = [torch.tensor(x)[None, None] for x in inputs]
    return [lambda: torch.nn.functional.scaled_dot_product_attention(*tensors)]


def attention():
    print("\n| Tokens | fast | Its peak | XLA | XLA / fast | PyTorch, fused | PyTorch / fast |")
    print("| ---: |" + " ---: |" * 6)
    for tokens in 512, 1024, 2048, 8192:
        inputs = list(np.random.default_rng(0).standard_normal((3, tokens, 64), np.float32))
        module = wb.from_jax(attend, *inputs)
        kernel, (ours, *others) = against_xla(module, attend, inputs, *fused_in_torch(inputs))
        cells = [f"{duration(seconds)} | {seconds / ours:.2f}" for seconds in others]
        peak = amount(traced_peak(kernel, inputs))
        print(f"| {tokens:,} | {duration(ours)} | {peak} | {' | '.join(cells)} |", flush=True)


def traced_peak(kernel, inputs):
    """As Python's `tracemalloc` sees it, with no freed buffer kept for later calls."""
    kernel(*inputs)
    with mock.patch.object(buffers, "_spare_bytes", lambda: 0):
        tracemalloc.start()
        kernel(*inputs)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return peak


def memory():
    routes = [["plain"], ["fast"], ["fast", "plan-memory"], ["recompute", "fast"]]
    print("\n| Gradient | Pipeline | Plotted peak | Traced peak | Time |")
    print("| --- | --- | ---: | ---: | ---: |")
    for name, make in LOSSES.items():
        loss, weights, data = make()
        gradient, inputs = gradient_of(loss, weights, data), [*weights, *data]
        for route in routes:
            kernel = wb.compile(wb.lower(gradient, route).final)
            profile = wb.profile(kernel, *inputs)
            peaks = " | ".join(map(amount, (profile.memory.peak, traced_peak(kernel, inputs))))
            print(f"| {name} | {', '.join(route)} | {peaks} | {duration(profile.seconds)} |")


def agrees(seed):
    from tests.gradients.functions import generated
    from tests.gradients.test_against_jax import assert_as_jax

    try:
        assert_as_jax(*generated(seed), "fast")
    except (AssertionError, wb.Error) as problem:
        print(f"Program {seed}: {problem}", flush=True)
        return False
    return True


def agreement():
    with get_context("spawn").Pool(2) as pool:
        outcomes = itertools.accumulate(pool.imap(agrees, range(500), chunksize=5))
        for count, agreeing in enumerate(outcomes, 1):
            if count % 50 == 0:
                print(f"{agreeing} of {count} agree with jax.grad.", flush=True)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (training, attention, memory, agreement)}
    for part in sys.argv[1:] or ["training", "attention", "memory"]:
        parts[part]()
