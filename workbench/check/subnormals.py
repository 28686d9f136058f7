"""A GPU may take a subnormal number for zero. That is the device's doing, and no stage's fault."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.check.distances import holds_floats, in_f64, same_bits
from workbench.check.running import BoundedInterpreter, Call
from workbench.check.scatter import outputs_of
from workbench.check.verdicts import Doubts, Judgement, Reference, mismatch
from workbench.ir import Array, Operation


def excused_by_flushing(
    trial: Reference, stage: Call, outputs: Sequence[Array]
) -> Judgement | None:
    """If the stage's IR is right and meets such a number, its kernel's faults are in doubt."""
    run = _Listening(*stage.limits)
    interpreted = outputs_of(run, stage)
    if not run.has_met_one or not interpreted or mismatch(outputs, trial.expected):
        return None
    if trial.judge(interpreted, stage).verdict == "wrong":
        return None
    differs = (~same_bits(*pair) for pair in zip(outputs, interpreted, strict=True))
    doubts = {n: Doubts(np.zeros_like(mask), mask) for n, mask in enumerate(differs)}
    return Judgement("rounding", "differs where a GPU may take a tiny number for 0", doubts=doubts)


class _Listening(BoundedInterpreter):
    has_met_one = False

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        results = super().execute(op, operands)
        for array in (*operands, *results):
            if isinstance(array, np.ndarray) and holds_floats(array):
                least = np.finfo(np.float64 if array.real.itemsize == 8 else np.float32).tiny
                sizes = np.abs(in_f64(array))
                self.has_met_one |= bool(((sizes > 0) & (sizes < least)).any())
        return results
