"""What `mlir-opt` makes of our linalg stage reads back, and gives the same values."""

import re

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.stages import assert_same, op_names, typical_sizes
from workbench.check.checker import Checker

BUFFERS = ["--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops"]
ROUTES = {
    "named": ["--linalg-specialize-generic-ops", "--canonicalize"],
    "bufferized": BUFFERS,
    "affine": [*BUFFERS, "--convert-linalg-to-affine-loops"],
    "parallel": [*BUFFERS, "--convert-linalg-to-parallel-loops", "--canonicalize"],
    "cf": [*BUFFERS, "--convert-linalg-to-loops", "--lower-affine", "--convert-scf-to-cf"],
}

EXAMPLES = wb.examples.names()


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_every_route_gives_the_same_values(name):
    module = wb.examples.load(name)
    inputs = Checker(wb.lower(module, []), [], compiled=False).inputs
    expected = wb.interpret(module, *inputs)
    text = str(wb.lower(module, "inline, canonicalize, hlo-preprocess, hlo-to-linalg").final)
    for route, flags in ROUTES.items():
        theirs = wb.parse(tools.mlir_opt(text, *flags))
        assert str(wb.parse(str(theirs))) == str(theirs)
        runs = [wb.compile(theirs)]
        runs += [lambda *xs, m=theirs: wb.interpret(m, *xs)] * (route in ("named", "bufferized"))
        for run in runs:
            actual = run(*(x.copy() for x in inputs))
            assert_same(actual, expected, 1e-4, route, typical_sizes(expected))


@pytest.mark.parametrize("route", ROUTES)
def test_loops_are_interpreted_as_they_are_read(route):
    x, w = (np.random.default_rng(0).random(shape, np.float32) for shape in ([3, 4], [4, 2]))
    module = wb.trace(lambda x, w: np.exp(x @ w).T.max(axis=0), x, w)
    text = str(wb.lower(module, "inline, hlo-to-linalg").final)
    theirs = wb.parse(tools.mlir_opt(text, *ROUTES[route]))
    sign = {"named": "linalg.matmul", "bufferized": "memref.alloc", "affine": "affine.for"}
    sign |= {"parallel": "scf.parallel", "cf": "cf.cond_br"}
    assert sign[route] in op_names(theirs)
    assert_same(wb.interpret(theirs, x, w), np.exp(x @ w).max(axis=1), 1e-6)
    if route == "cf":
        names = op_names(wb.lower(theirs, "lift-cf-to-scf").final)
        assert {name for name in names if re.match(r"s?cf\.", name)} == {"scf.for", "scf.yield"}
