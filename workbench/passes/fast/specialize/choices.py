"""Recognising an argmax or an argmin by what its body does, however that is written."""

import math
from typing import NamedTuple

import numpy as np

from workbench.dialects import arith
from workbench.dialects.linalg import Generic
from workbench.dialects.shared.combining import KINDS, CombiningKind
from workbench.interpreter import Interpreter
from workbench.ir import I1, Array, Value, constant_value

_LOGIC = ("arith.andi", "arith.ori", "arith.xori", "arith.select")
_ELEMENTS = ("f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64")


class Choice(NamedTuple):
    """The values in a body that keeps either the best entry so far or the next one."""

    best: Value
    best_at: Value
    next: Value
    next_at: Value


def choice_in(op: Generic) -> Choice | None:
    """If the body selects each of two results from itself and something new: those four."""
    if not op.on_tensors or len(op.outputs) != 2 or len(op.reduction_loops) != 1:
        return None
    kept, offered = op.body.arguments[-2:], []
    for old, new in zip(kept, op.body.terminator.operands, strict=True):
        if not new.op or new.op.name != "arith.select" or old not in new.op.operands[1:]:
            return None
        offered.append(new.op.operands[2 if new.op.operands[1] is old else 1])
    from_kept = set(kept)
    for inner in op.body.ops:
        from_kept.update(inner.results if from_kept & set(inner.operands) else ())
    cast = offered[1].op
    counters = [index.result for index in op.index_ops if index.dim in op.reduction_loops]
    counts = cast is not None and cast.name == "arith.index_cast" and cast.operands[0] in counters
    is_simple = not any(inner.regions for inner in op.body.ops) and op.maps[-1] == op.maps[-2]
    if counts and is_simple and offered[0] not in from_kept and str(kept[0].type) in _ELEMENTS:
        return Choice(*kept, *offered)
    return None


def winning_kind(op: Generic, choice: Choice) -> CombiningKind | None:
    """The kind that finds the winner, if the choice is that of an argmax or an argmin.

    There are many ways to write one. But a choice that only compares the two values, and the two
    places, has a handful of cases, so we try them all.
    """
    is_float = choice.best.type.element.kind == "float"
    with_nan = [(math.nan, 0.0), (0.0, math.nan), (math.nan, math.nan)] if is_float else []
    cases = np.array([(0.0, 1.0), (1.0, 0.0), (1.0, 1.0), *with_nan])
    given = zip(choice, [cases[:, 0], 0, cases[:, 1], 1], strict=True)
    known = {value: np.asarray(x).astype(value.type.dtype) for value, x in given}
    for inner in op.body.ops[:-1]:
        used = set(inner.operands)
        is_signed = inner.name == "arith.cmpf" or inner.attributes.get("predicate", "u")[0] != "u"
        compares = isinstance(inner, arith.Comparison) and is_signed
        compares &= used <= {choice.best, choice.next} or used <= {choice.best_at, choice.next_at}
        decides = inner.name in _LOGIC and inner.operands[0].type == I1
        operands = [_known(x, known) for x in inner.operands]
        if (compares or decides) and all(x is not None for x in operands):
            known.setdefault(inner.result, np.asarray(inner.evaluate(Interpreter(), *operands)))
    value, place = (known.get(x) for x in op.body.terminator.operands)
    for name, pick in (("max", np.argmax), ("min", np.argmin)):
        wanted = pick(cases, axis=1)  # NumPy, too, takes the first of equals, and the first NaN.
        winners = cases[range(len(cases)), wanted]
        if value is None or place is None or not np.array_equal(place, wanted):
            continue
        if np.array_equal(value.astype(float), winners, equal_nan=True):
            return KINDS[f"{name}imumf" if is_float else f"{name}si"]
    return None


def _known(value: Value, known: dict[Value, Array]) -> Array | None:
    return known.get(value, constant_value(value) if value.type == I1 else None)
