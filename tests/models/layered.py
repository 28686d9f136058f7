"""A small model with layers and weights, as `wb.from_torch` would give it, made without PyTorch."""

import dataclasses

import numpy as np

import workbench as wb
from tests.stages import random_array
from workbench.syntax.weights import as_weights

X = random_array((8, 48), "f4")
WEIGHTS = [as_weights(random_array((48, 48), "f4", n) / 8, f"h.{n}.mlp.weight") for n in range(3)]


def norm(x):
    return x - x.mean(-1, keepdims=True)


def mlp(x, n):
    return np.maximum(x @ WEIGHTS[n], 0)


def forward(x, blocks=3):
    for n in range(blocks):
        x = x + mlp(norm(x), n)
    return x


def model():
    module, block = wb.trace(forward, X), 0
    names = {norm.__code__.co_firstlineno + 1: ".norm", mlp.__code__.co_firstlineno + 1: ".mlp"}
    for op in module.symbols["main"].body.ops[:-1]:
        if not op.is_constant:
            name = names.get(op.location.line, "")
            for inner in op.walk():
                inner.location = dataclasses.replace(inner.location, layer=f"h.{block}{name}")
            block += not name
    return module
