"""Does a stage do the input program's arithmetic over again, number for number?

`x / 7 > 5` may turn into `x > 35`, which rounds elsewhere, and so tips on other inputs. But a stage
that makes the same quotients, and compares them with the same 5, has no such excuse.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.check.distances import hashed, in_f64
from workbench.check.rounding import ARITHMETIC, decides, has_many_formulas, rounds_floats
from workbench.check.running import BoundedInterpreter, Call
from workbench.check.scatter import outputs_of
from workbench.ir import Array, Operation, module_of


def repeats_the_arithmetic(stage: Call, program: Call) -> bool:
    """False if the program has a choice of order: its steps could then be met in other places."""
    if not all(map(_has_one_order, filter(rounds_floats, module_of(program.function).walk()))):
        return False
    ours, theirs = _steps_of(program), _steps_of(stage)
    return ours is not None and theirs is not None and bool(np.isin(ours, theirs).all())


def _has_one_order(op: Operation) -> bool:
    is_chain = op.name in ARITHMETIC and any(x.op and x.op.name in ARITHMETIC for x in op.operands)
    return op.is_elementwise and not has_many_formulas(op) and not is_chain


def _steps_of(call: Call) -> Array | None:
    run = _Listening(*call.limits)
    return np.concatenate(run.hashes) if outputs_of(run, call) and run.hashes else None


class _Listening(BoundedInterpreter):
    """Hashes each element's step: what a decision is given, and what a rounding takes and gives."""

    def __init__(self, *limits: Any) -> None:
        super().__init__(*limits)
        self.hashes: list[Array] = []

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        results = super().execute(op, operands)
        if op.is_elementwise and (decides(op) or rounds_floats(op)):
            numbers = [*operands, *results * rounds_floats(op)]
            self.hashes.append(np.ravel(sum(hashed(in_f64(x).real) for x in numbers)))
        return results
