"""Which elements of an input can reach a program's results.

The program runs with a `Node` in place of each number of that input. An op that only moves elements
moves nodes just as well. An op that computes makes a new node, which remembers its sources.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from workbench.check.rounding import BITCASTS, terms_of
from workbench.check.running import BoundedInterpreter, Call, TooSlow, with_written_inputs
from workbench.dialects.shared.accumulating import steps_first
from workbench.dialects.shared.elementwise import Elementwise, Selecting
from workbench.dialects.stablehlo.contraction import Contraction
from workbench.dialects.vector.reductions import LaneReduction
from workbench.interpreter import Interpreter
from workbench.ir import Array, MemRefType, Operation, Type, Value

_NODES_PER_STEP = 10  # Making so many nodes takes about as long as interpreting one op.


class Node:
    """Some number that depends on its `sources`. NumPy's sums and products can combine nodes."""

    __slots__ = ("sources",)

    def __init__(self, *sources: object) -> None:
        self.sources = sources

    def __add__(self, other: object) -> Node:
        return Node(self, other)

    __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __add__

    def __bool__(self) -> bool:
        raise TypeError("a node has no value to go by")


def _unwrapped(x: Any) -> Any:
    """An op that stores an array of rank 0 into an array of objects stores the array itself."""
    return _unwrapped(x[()]) if type(x) is np.ndarray else x


_is_node = np.vectorize(lambda x: type(_unwrapped(x)) is Node, otypes=[bool])


class Reach:
    """The outputs of one traced run."""

    def __init__(self, inputs: Array, outputs: Sequence[Array]) -> None:
        self._positions = {node: position for position, node in enumerate(inputs.flat)}
        self.outputs = np.concatenate([x.astype(object).ravel() for x in outputs])

    def sources_of(self, outputs: Iterable[object]) -> set[int]:
        """The positions in the flattened input on which any of these outputs depends."""
        seen, stack = set(), list(outputs)
        while stack:
            if type(node := _unwrapped(stack.pop())) is Node and node not in seen:
                seen.add(node)
                stack += node.sources
        return {self._positions[node] for node in seen if not node.sources}


def traced(call: Call, number: int) -> Reach | None:
    """Follow input `number`. None if that takes too long, or if it steers a branch or an index."""
    types, shape = call.function.function_type.inputs, call.inputs[number].shape
    if math.prod(shape) > call.limits.max_steps * _NODES_PER_STEP:
        return None
    arguments = [
        np.array(x, object if isinstance(type, MemRefType) else None)
        for x, type in zip(call.inputs, types, strict=True)
    ]
    nodes = np.array([Node() for _ in range(math.prod(shape))], object).reshape(shape)
    arguments[number] = nodes.copy()
    try:
        results = _Tracer(call).run(call.function, arguments)
        return Reach(nodes, with_written_inputs(call.signature, results, arguments))
    except Exception:  # Ops are written for numbers, and may fail in any way on nodes.
        return None


class _Tracer(BoundedInterpreter):
    """An array that may hold nodes is one of Python objects. Any other keeps its own type."""

    def __init__(self, call: Call) -> None:
        super().__init__(*call.limits)
        self._plain = Interpreter(self.vscale)
        self._plain._in_batch = True  # Inside a loop nest, a scalar is a whole array.

    def dtype(self, type: Type) -> np.dtype[Any]:
        return type.dtype if type.element.kind == "index" else np.dtype(object)

    def value(self, value: Value) -> Any:
        """An op may fill an array with a scalar, such as its padding, and then put nodes in."""
        array = super().value(value)
        return array.astype(self.dtype(value.type)) if value.type.rank == 0 else array

    def writable(self, op: Operation, value: Value) -> Array:
        return super().writable(op, value).astype(object, copy=False)

    def _as_result(self, op: Operation, result: Value, outcome: Any) -> Any:
        array = np.asarray(outcome)
        return array if array.dtype == object else array.astype(result.type.dtype, copy=False)

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        if isinstance(op, Elementwise) or op.name.startswith(("complex.", *BITCASTS)):
            return [self._computed(op, operands)]
        if isinstance(op, LaneReduction):
            return [self._across_lanes(op, operands)]
        if isinstance(op, Contraction):
            self._spend(max(x.size for x in operands) * terms_of(op, operands))
        try:
            return super().execute(op, _as_needed(op, operands))
        except (TypeError, IndexError):
            if op.has_effects or not op.results or not all(t.is_static for t in op.result_types):
                raise
        # It has looked at the numbers, as a sort does. Let everything depend on everything.
        hub = Node(*(x for array in operands for x in array.flat))
        return [np.full(self.shape(type), hub, object) for type in op.result_types]

    def _spend(self, nodes: int) -> None:
        self.steps += 1 + nodes // _NODES_PER_STEP
        if self.steps > self.max_steps:
            raise TooSlow

    def _computed(self, op: Operation, operands: Sequence[Array]) -> Array:
        self._spend(max(x.size for x in operands))
        marks = [_is_node(x) if x.dtype == object else np.array(False) for x in operands]
        if isinstance(op, Selecting) and not marks[0].any():  # A mask lets only one side through.
            return np.where(operands[0].astype(bool), *operands[1:])
        is_node = functools.reduce(np.logical_or, marks)
        nodes: Any = np.frompyfunc(Node, len(operands), 1)(*operands) if is_node.any() else None
        if nodes is not None and is_node.all():
            return np.asarray(nodes, object)
        numbers = [
            np.where(mark, 1, x).astype(value.type.dtype) if x.dtype == object else x
            for x, mark, value in zip(operands, marks, op.operands, strict=True)
        ]
        (result,) = self._plain.execute(op, numbers)
        return result if nodes is None else np.where(is_node, nodes, result)

    def _across_lanes(self, op: LaneReduction, operands: Sequence[Array]) -> Array:
        source = operands[0].astype(object)
        self._spend(source.size)
        if op.active_lanes is not None:
            source = np.where(self.value(op.active_lanes).astype(bool), source, 0)
        dims = op.attributes.get("reduction_dims", range(source.ndim))
        return np.asarray(sum(steps_first(source, dims), *operands[1:]), object)


def _as_needed(op: Operation, operands: Sequence[Array]) -> list[Array]:
    """What is moved about must have room for nodes. Indices and masks must be plain numbers."""
    moved = {value.type.element for value in (*op.results, *op.operands[:1])}
    has_objects = any(x.dtype == object for x in operands)
    needed = []
    for value, x in zip(op.operands, operands, strict=True):
        is_mask = value is getattr(op, "mask", None) or value.type.element.kind == "index"
        if isinstance(value.type, MemRefType) or not has_objects or (op.regions and not is_mask):
            needed.append(x)
        elif value.type.element in moved and not is_mask:
            needed.append(x.astype(object, copy=False))
        else:
            needed.append(x.astype(value.type.dtype, copy=False))
    return needed
