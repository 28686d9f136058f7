"""The time that the stages are compared with, and its honest name."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.check.verdicts import Reference
from workbench.frontend.tracing.recorder import leaves_of
from workbench.ir import Array
from workbench.ir.module import Original, module_of
from workbench.measure.timing import PlainNumPy, Timing, measure

_LEEWAY = 0.05  # This only tells one function from another, so it is far above any rounding.


class Baseline(NamedTuple):
    name: str  # It ends the sentence "twice as fast as ...".
    timing: Timing


def time_baseline(reference: Reference) -> Baseline:
    """NumPy's time, if the program came from a NumPy function. Else that of running the IR."""
    original = module_of(reference.function).original
    with np.errstate(all="ignore"):
        with contextlib.suppress(Exception):  # It may refuse inputs that the program accepts.
            if original and (baseline := _time_original(original, reference)):
                return baseline
        arguments, vscale = _copies(reference.inputs), reference.vscale
        timing = measure(lambda: PlainNumPy(vscale).call(reference.function, arguments))
        return Baseline("the IR op by op", timing)


def _time_original(original: Original, reference: Reference) -> Baseline | None:
    """None if it no longer does what the program does, as when a global of its has changed."""
    inputs, arguments = reference.inputs, _copies(reference.inputs)
    call = original(arguments)
    results = leaves_of(call())
    if not all(_is_near(*pair) for pair in zip(results, reference.expected, strict=True)):
        return None
    if all(a.tobytes() == b.tobytes() for a, b in zip(arguments, inputs, strict=True)):
        return Baseline("NumPy", measure(call))
    # It writes to its arguments, and a second `x.sort()` would find nothing left to do.
    return Baseline("NumPy with copying", measure(lambda: original(_copies(inputs))()))


def _is_near(result: object, expected: Array) -> bool:
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    ours, theirs = expected.astype(wide), np.asarray(result).astype(wide)
    leeway = _LEEWAY * np.abs(ours).max(initial=0, where=np.isfinite(ours))
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 0, leeway, equal_nan=True)


def _copies(arrays: Sequence[Array]) -> list[Array]:
    return [array.copy() for array in arrays]
