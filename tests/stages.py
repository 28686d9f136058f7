"""Holding every stage of a lowering to values that come from somewhere else."""

import numpy as np

import workbench as wb
from tests import tools
from workbench.ir import scalar_type_of


def as_tuple(results):
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def op_names(module):
    return [op.name for op in module.walk()]


def ops(module, name):
    return [op for op in module.walk() if op.name == name]


def assert_same(actual, expected, tolerance=0.0, where="", scale=0.0):
    """Equal types, shapes and values. NaN equals NaN, but -0.0 is not 0.0.

    A float may be off by `tolerance` times its own size. Where a sum cancels, that is too little:
    give the size of its terms as `scale`, which is a number, an array, or a list with one for each
    result. An element may then be off by `tolerance` times that, if it is larger.
    """
    actual, expected = as_tuple(actual), map(np.asarray, as_tuple(expected))
    scales = scale if isinstance(scale, list) else [scale] * len(actual)
    for got, want, terms in zip(actual, expected, scales, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), where
        if scalar_type_of(got.dtype).is_integer:
            wrong = got != want
        else:
            with np.errstate(all="ignore"):
                wrong = _floats_differ(got, want, tolerance, terms)
        if wrong.any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            raise AssertionError(
                f"got {got[at]} at {list(at)}, but expected {want[at]} "
                f"({wrong.sum()} of {wrong.size} elements differ)\n{where}"
            )


def _floats_differ(got, want, tolerance, terms):
    """The two parts of a complex number share one scale, which is the size of the whole."""
    wide = np.complex128 if got.dtype.kind == "c" else np.float64
    got, want = got.astype(wide), want.astype(wide)
    size = np.maximum(np.where(np.isfinite(want), np.abs(want), 0), terms)
    allowed, wrong = tolerance * size, np.zeros(want.shape, bool)
    for x, y in (got.real, want.real), (got.imag, want.imag):
        is_same = ((x == y) & (np.signbit(x) == np.signbit(y))) | (np.isnan(x) & np.isnan(y))
        wrong |= ~(is_same | ((allowed > 0) & (np.abs(x - y) <= allowed)))
    return wrong


def typical_sizes(results):
    """A `scale` for a model, whose results are all sums of terms about as large as themselves."""
    return [np.abs(np.asarray(x, float)).mean() for x in as_tuple(results)]


def assert_every_stage(
    module, inputs, expected, pipeline="default", tolerance=0.0, compiled=True, scale=0.0, **run
):
    """Each stage must round-trip, and give `expected`, interpreted and compiled.

    `compiled` may also name the stages to compile: a new kernel takes 0.1 to 0.5 seconds.
    Whatever `default` is held to, the last stage of `fast` is held to as well.
    """
    module = wb.parse(module) if isinstance(module, str) else module
    lowering = wb.lower(module, pipeline)
    for stage in lowering.stages:
        if stage.name != "input" and not stage.rewrites and compiled in (True, False):
            continue
        text = str(stage.module)
        assert str(wb.parse(text)) == text
        actual = wb.interpret(stage.module, *inputs, **run)
        assert_same(actual, expected, tolerance, f"{stage.name}, interpreted\n{text}", scale)
        if compiled is True or (compiled and stage.name in compiled):
            actual = wb.compile(stage.module, **run)(*inputs)
            assert_same(actual, expected, tolerance, f"{stage.name}, compiled\n{text}", scale)
    if pipeline == "default":
        final = wb.lower(module, "fast").final
        if compiled is True or (compiled and "lower-to-loops" in compiled):
            actual = wb.compile(final, **run)(*inputs)
        else:
            actual = wb.interpret(final, *inputs, **run)
        assert_same(actual, expected, tolerance, f"fast\n{final}", scale)
    return lowering


def random_array(shape, dtype, seed=0):
    """Integers of any size, or small multiples of 0.5, whose sums are exact in any order."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        return np.asarray(
            rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
        )
    real, imaginary = rng.integers(-6, 7, (2, *shape)) / 2
    return np.asarray(real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)


def assert_upstream_accepts(lowering):
    """`mlir-opt-22` must accept each stage that holds upstream MLIR ops only."""
    ours = ("stablehlo.", "chlo.", "flow.", "iree_linalg_ext.")
    stages = [s for s in lowering.stages if not any(n.startswith(ours) for n in op_names(s.module))]
    assert stages
    tools.mlir_opt("\n// -----\n".join(str(stage.module) for stage in stages), "--split-input-file")
