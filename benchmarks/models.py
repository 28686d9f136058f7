"""Pretrained models, unedited, through `fast`, against eager PyTorch.

    python -m benchmarks.models [NAME...]      # Any names on Hugging Face's hub.

Each gets a new process with an empty kernel cache. The model has been loaded and run by PyTorch,
and a tiny program has paid for starting up, before the clock starts.
"""

import contextlib
import json
import statistics
import sys
import threading
import time

import numpy as np
import psutil

import workbench as wb
from benchmarks.waiting import in_new_process, timed
from workbench.measure.timing import measure

MODELS = ("distilbert/distilgpt2", "sentence-transformers/all-MiniLM-L6-v2", "microsoft/resnet-50")
TOKENS, ROUNDS, REST = 32, 5, 0.05


def loaded(name):
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    config = transformers.AutoConfig.from_pretrained(name)
    kind = getattr(transformers, config.architectures[0])
    model = kind.from_pretrained(name, dtype=torch.float32).eval().requires_grad_(False)
    torch.manual_seed(0)
    if model.main_input_name == "pixel_values":
        return model, {"pixel_values": torch.randn(1, 3, 224, 224)}
    names = ["input_ids", *["decoder_input_ids"] * config.is_encoder_decoder]
    return model, {name: torch.randint(1000, 20_000, (1, TOKENS)) for name in sorted(names)}


@contextlib.contextmanager
def resident_sizes():
    process, is_over = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not is_over.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    try:
        yield sizes
    finally:
        is_over.set()


def measure_here(name):
    import torch

    model, inputs = loaded(name)
    expected = model(**inputs)[0].numpy()
    weights = sum(x.nbytes for x in {*model.parameters(), *model.buffers()})
    wb.jit(torch.nn.Linear(2, 2))(torch.ones(2))
    with resident_sizes() as sizes:
        importing, module = timed(lambda: wb.from_torch(model, **inputs))
        lowering, stages = timed(lambda: wb.lower(module, "fast"))
        compiling, kernel = timed(lambda: wb.compile(stages.final))
        arrays = [x.numpy() for x in inputs.values()]
        running, results = timed(lambda: kernel(*arrays))
    actual = results[0] if isinstance(results, tuple) else results

    def turn(call):
        time.sleep(REST)
        return measure(call).median

    calls = (lambda: kernel(*arrays)), (lambda: model(**inputs))
    ours, eager = map(
        statistics.median, zip(*([*map(turn, calls)] for _ in range(ROUNDS)), strict=True)
    )
    return {
        "Importing, s": importing,
        "Lowering, s": lowering,
        "Compiling, s": compiling,
        "First result, s": importing + lowering + compiling + running,
        "Memory / weights": 1 + (max(sizes) - sizes[0]) / weights,
        "Explorer, s": timed(lambda: wb.explore(stages, *arrays))[0],
        "Error": float(np.abs(actual - expected).max() / np.abs(expected).max()),
        "fast, ms": 1000 * ours,
        "Eager, ms": 1000 * eager,
    }


def main(*names):
    for number, name in enumerate(names or MODELS):
        code = f"from benchmarks.models import *; print(json.dumps(measure_here({name!r})))"
        row = json.loads(in_new_process(code))
        if not number:
            print(f"| | {' | '.join(row)} |\n| --- |{' ---: |' * len(row)}")
        print(f"| {name} | {' | '.join(f'{x:.3g}' for x in row.values())} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
