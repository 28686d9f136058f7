"""Do two programs truly differ? A brute search, which shares no code with `wb.check`.

It is for two programs that do their arithmetic in the same order, such as a stage and its mutant.
They need no allowance for regrouping, so any difference of more than a few ULPs is a real one.
"""

import itertools
import math
import time

import numpy as np

import workbench as wb
from workbench.dialects.check import ulps_apart
from workbench.dialects.func import entry_function
from workbench.ir import limits_of

ULPS = 4
RANDOM_INPUTS, MAX_PLACES = 400, 4000
SLOW = 0.003  # Seconds for one interpreted run, from which compiling pays.


def _outputs(run, inputs):
    try:
        results = run(*(np.array(x) for x in inputs))
    except wb.Error:
        return None
    return list(results) if isinstance(results, tuple) else [results]


def _apart(x, y, ulps):
    if x.shape != y.shape:
        return True
    if x.dtype.kind == "c":
        return _apart(x.real, y.real, ulps) or _apart(x.imag, y.imag, ulps)
    if "float" not in x.dtype.name:
        return bool((x != y).any())
    with np.errstate(all="ignore"):
        same = (ulps_apart(x, y) <= ulps) & (np.signbit(x) == np.signbit(y))
        return not (same & (np.isnan(x) == np.isnan(y)) | (np.isnan(x) & np.isnan(y))).all()


def _differ(run_a, run_b, inputs, ulps):
    if (first := _outputs(run_a, inputs)) is None:
        return False  # The inputs are not valid.
    second = _outputs(run_b, inputs)
    return second is None or any(_apart(x, y, ulps) for x, y in zip(first, second, strict=True))


class _Unfilled(wb.interpreter.Interpreter):
    """New memory holds `rubbish` here, so that reading it shows."""

    def __init__(self, vscale, rubbish):
        super().__init__(vscale)
        self.rubbish = rubbish

    def execute(self, op, operands):
        results = super().execute(op, operands)
        if op.name in ("tensor.empty", "memref.alloc", "memref.alloca"):
            results[0][...] = np.array(self.rubbish).astype(results[0].dtype)
        return results


def _interpreting(module, rubbish=9):
    def run(*inputs):
        function = entry_function(module)
        arrays, vscale = wb.interpreter.bind_arguments(function, inputs)
        return tuple(_Unfilled(vscale, rubbish).run(function, arrays))

    return run


def differ_on(a, b, inputs, ulps=ULPS):
    plain = [lambda *x, m=m: wb.interpret(m, *x) for m in (a, b)]
    dirty = [[_interpreting(m, rubbish) for m in (a, b)] for rubbish in (9, -9, math.nan)]
    with np.errstate(all="ignore"):
        return any(_differ(*runs, inputs, ulps) for runs in (plain, *dirty))


def find_difference(a, b, ulps=ULPS):
    """Inputs on which the two differ, or None."""
    types = entry_function(a).function_type.inputs
    if str(a) == str(b):
        return None
    constants = {
        complex(x).real
        for op in (*a.walk(), *b.walk())
        if op.is_constant and op.type.element.kind != "index"
        for x in op.attributes["value"].ravel()[:4]
    }
    runs, is_compiled = [_interpreting(a), _interpreting(b)], False
    with np.errstate(all="ignore"):
        for number, inputs in enumerate(_inputs(types, sorted(filter(math.isfinite, constants)))):
            start = time.process_time()
            if _differ(*runs, inputs, ulps):
                return inputs
            if number == 10 and time.process_time() - start > 2 * SLOW and not is_compiled:
                runs, is_compiled = [wb.compile(a), wb.compile(b)], True
    return None


def _inputs(types, constants):
    rng = np.random.default_rng(0)

    def shape_of(type, size):
        return tuple(size if n < 0 else n for n in type.shape)

    for _ in range(RANDOM_INPUTS):
        size, style = rng.choice([1, 3, 5, 21]), rng.integers(9)
        yield [
            _random(rng, shape_of(t, size), t, constants, rng.choice([style, rng.integers(9)]))
            for t in types
        ]
    # One odd number among plain ones, at every place in turn. A `?` has too many for that.
    for number, type in enumerate(types):
        shape = shape_of(type, 21)
        places = rng.permutation(math.prod(shape))[: MAX_PLACES if type.is_static else 100]
        for (plain, odd), place in itertools.product(_contrasts(type), places):
            inputs = [np.ones(shape_of(t, 21), t.dtype) for t in types]
            inputs[number] = np.full(shape, np.array(plain).astype(type.dtype))
            inputs[number].flat[place] = np.array(odd).astype(type.dtype)
            if math.prod(shape) > 20:
                yield inputs


def _contrasts(type):
    if type.element.kind == "index":
        return []
    return [(0, 1), (1, 0)] if type.element.kind == "bool" else [(0, 100), (100, 0), (1, -3)]


def _random(rng, shape, type, constants, style):
    element = type.element
    if element.kind == "bool":
        return rng.random(shape) < rng.choice([0.01, 0.5, 0.99])
    if element.kind == "index":
        return rng.integers(0, 6, shape)
    if element.kind == "complex":
        parts = (_random(rng, shape, element.real, constants, style) for _ in range(2))
        return np.asarray(next(parts) + 1j * next(parts)).astype(type.dtype)
    limits = limits_of(type.dtype)
    near = rng.choice([0, *constants], shape) + rng.choice([-1, -0.001, 0, 0, 0.001, 1], shape)
    edges = [0, -0.0, 1, -1, float(limits.min), float(limits.max)]
    edges += [] if element.is_integer else [math.inf, -math.inf, math.nan]
    numbers = [
        rng.standard_normal(shape) * 10.0 ** rng.integers(-3, 5),
        rng.integers(-2, 3, shape),
        rng.integers(0, 2, shape),
        rng.uniform(0, 10.0 ** rng.integers(0, 4), shape),
        -rng.uniform(0, 10.0 ** rng.integers(0, 4), shape),
        near,
        rng.choice(edges, shape),
        np.full(shape, rng.choice([*edges, *constants])),
        rng.integers(-(2**62), 2**62, shape) if element.is_integer else rng.normal(1, 0.02, shape),
    ][style]
    numbers = np.asarray(numbers)
    return (numbers.astype(np.int64) if element.is_integer else numbers).astype(type.dtype)
