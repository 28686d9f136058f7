"""The step that pads the operands of a loop nest."""

import math
from collections.abc import Sequence

import numpy as np

from workbench import build
from workbench.dialects.extras import linalg as named
from workbench.dialects.extras.tensor import Pad, Yield
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.transform import steps
from workbench.interpreter import Interpreter
from workbench.ir import INDEX, Array, Block, Error, Typed, constant_value
from workbench.ir.operation import Operation, Value, types_of
from workbench.passes.vectorize.tiles import longest
from workbench.rewrite import Rewriter
from workbench.schedule.handles import Handles, Ops, each_op
from workbench.syntax.attribute_printer import attribute_text


@each_op(steps.Pad, LoopNest, "a linalg op")
def pad(padding: steps.Pad, op: LoopNest, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Run the op on padded copies of its operands, and cut the padding off its results.

    Every tile then has the same, static sizes. With `nofold`, an operand is copied even if it needs
    no padding, which packs a tile into memory of its own.
    """
    if not op.on_tensors:
        raise Error(f"the {op.name} works on buffers")
    lengths, fillers = _padded_lengths(padding, op), _fillers(padding, op)
    _require_harmless(op, lengths, fillers)
    operands, pads = list(op.operands), []
    for position, (x, map) in enumerate(zip(op.operands, op.maps, strict=True)):
        wanted = {axis: lengths[n] for axis, n in enumerate(map.picked) if n in lengths}
        nofold = any(padding.nofold_flags[position : position + 1])
        if wanted or (nofold and x.type.rank):
            pads.append(_padded(x, wanted, fillers[position], nofold))
            operands[position] = pads[-1].result
    padded = op.with_operands(rewriter, operands[: len(op.inputs)], operands[len(op.inputs) :])
    results = [
        build.take_slice(result, [0] * x.type.rank, build.sizes_of(x))
        for result, x in zip(padded.results, op.outputs, strict=True)
    ]
    copies: list[Operation] = []
    if padding.copy_back_op == named.Copy.name:
        for result, x in zip(results, op.outputs, strict=True):
            body = build.region_of([x.type.element] * 2, lambda a, _: a, type(op.body.terminator))
            copies.append(named.Copy.make([result], [x], regions=[body]))
    rewriter.replace_casting(op, [copy.result for copy in copies] or results)
    return [[padded], pads, copies]


def _padded(x: Value, lengths: dict[int, int], filler: Array, nofold: bool) -> Pad:
    axes = range(x.type.rank)
    high = [lengths[axis] - build.size_of(x, axis) if axis in lengths else 0 for axis in axes]
    type = x.type.with_shape(lengths.get(axis, x.type.shape[axis]) for axis in axes)
    element = build.constant(filler, type.element)
    body = build.region_of([INDEX] * type.rank, lambda *_: element, Yield)
    return Pad.make(
        x, [0] * type.rank, high, nofold=nofold or None, result_types=[type], regions=[body]
    )


def _padded_lengths(padding: steps.Pad, op: LoopNest) -> dict[int, int]:
    multiples, lengths = padding.multiples or [1] * len(padding.loops), {}
    if len(multiples) != len(padding.loops) or min(multiples, default=1) < 1:
        raise Error("it needs a positive multiple for each of `padding_dimensions`")
    for loop, multiple in zip(padding.loops, multiples, strict=True):
        if loop not in range(len(op.loop_kinds())) or (most := longest(op, loop)) == math.inf:
            raise Error(f"the {op.name} has no loop d{loop} of a bounded length; tile it first")
        lengths[loop] = int(most) + -int(most) % multiple
        if lengths[loop] == op.static_domain()[loop]:
            del lengths[loop]
        elif any(loop in map.loops and loop not in map.picked for map in op.maps):
            raise Error(f"loop d{loop} of the {op.name} is part of a longer index")
    return lengths


def _fillers(padding: steps.Pad, op: LoopNest) -> list[Array]:
    """By default, an operand is padded with zeros."""
    fillers = [np.zeros((), x.type.dtype) for x in op.operands]
    for position, (given, x) in enumerate(zip(padding.values, op.operands, strict=False)):
        if isinstance(given, Typed) and given.type == x.type.element:
            fillers[position] = given.value
        elif isinstance(given, int) and x.type.element.name in ("i1", "i64"):
            fillers[position] = np.array(given, x.type.dtype)
        else:
            raise Error(f"{attribute_text(given)} is no padding for a {x.type}")
    return fillers


def _require_harmless(op: LoopNest, lengths: dict[int, int], fillers: Sequence[Array]) -> None:
    """Try the body on the padding. If that changes a total, the padded op is another function."""
    if op.index_ops or any(constant_value(x) is None for x in op.regions[0].captures()):
        return  # Its body cannot be run apart from the program.
    for loop in set(lengths) & set(op.reduction_loops):
        for number in (-3, 2, 5):
            others = [np.array(number).astype(x.type.dtype) for x in op.operands]
            rows = zip(op.maps, fillers, others, strict=True)
            elements = [filler if loop in map.loops else other for map, filler, other in rows]
            if _run_body(op, elements) != others[len(op.inputs) :]:
                raise Error(f"padding loop d{loop} with these values would change the totals")


def _run_body(op: LoopNest, elements: Sequence[Array]) -> list[Array]:
    run, outside = Interpreter(), op.regions[0].captures()
    block = Block(types_of([*op.body.arguments, *outside]))
    mapping = dict(zip([*op.body.arguments, *outside], block.arguments, strict=True))
    for inner in op.body.ops:
        block.insert(inner.clone(mapping))
    with np.errstate(all="ignore"):
        return run.block(block, [*elements, *map(constant_value, outside)])
