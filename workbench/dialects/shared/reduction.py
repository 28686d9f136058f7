"""What `stablehlo.reduce`, `stablehlo.reduce_window` and `flow.reduction.region` share."""

from collections.abc import Sequence
from typing import Any

from workbench.dialects.shared.accumulating import accumulate, steps_first
from workbench.dialects.shared.terminator import verify_block
from workbench.dialects.shared.verifying import common_shape, verify_can_hold, verify_result
from workbench.dialects.shared.windows import Window, reduce_windows
from workbench.ir import Array, Block, Constraints, Operands, Run, Size, counted
from workbench.ir.operation import Operation, Value, types_of
from workbench.ir.types import DYNAMIC, TensorType, Type, compatible

Axes = dict[int, Window | None]
"""The axes that a reduction works on: each is reduced away (None) or has a window slide over it."""


def reduced_shape(shape: Sequence[int], axes: Axes) -> list[int]:
    windows = [axes.get(axis, Window()) for axis in range(len(shape))]
    return [w.output_size(size) for w, size in zip(windows, shape, strict=True) if w is not None]


def reduce_arrays(
    run: Run,
    combiner: Block,
    inputs: Sequence[Array],
    inits: Sequence[Array],
    axes: Axes,
    clamp: bool = False,
    from_first: bool = False,
) -> list[Array]:
    """The meaning of every reduction. The initial value counts once, and comes first."""
    if any(axes.values()):
        windows = [axes.get(axis) or Window() for axis in range(inputs[0].ndim)]
        return reduce_windows(run, combiner, inputs, inits, windows, clamp, from_first)
    steps = [steps_first(array, list(axes)) for array in inputs]
    return accumulate(run, combiner, None if from_first else inits, steps)


def reduced_sizes(c: Constraints, inputs: Sequence[Value], axes: Axes) -> list[Size]:
    """`reduced_shape`, for an op's constraints. The inputs must have one shape."""
    shape = c.one_shape(inputs, "inputs")
    windows = [(axes.get(axis, Window()), size) for axis, size in enumerate(shape)]
    return [window.positions(size, c.maximum) for window, size in windows if window]


class Reduction(Operation):
    """Reduces several `inputs` of one shape together, each from its own initial value.

    The combiner takes (a0, a1, ..., b0, b1, ...): first every running value, then every element.
    """

    inputs = Operands(TensorType)
    inits = Operands(TensorType)
    num_results = None
    num_regions = 1

    @property
    def axes(self) -> Axes:
        raise NotImplementedError

    @property
    def clamps(self) -> bool:
        """Whether a window's padding repeats the edge. If not, it holds the initial value."""
        return False

    @property
    def accumulator_types(self) -> list[Type]:
        return types_of(self.body.arguments[: len(self.inputs)])

    @property
    def input_shape(self) -> list[int]:
        """The shape of the inputs, with a `?` only where none of them knows better."""
        return [max(sizes) for sizes in zip(*(x.type.shape for x in self.inputs), strict=True)]

    def infer_types(self) -> Sequence[Type]:
        self._verify_inputs()
        shape = reduced_shape(self.input_shape, self.axes)
        return [TensorType(shape, type.element) for type in self.accumulator_types]

    def verify_axes(self) -> None:
        raise NotImplementedError

    def verify(self) -> None:
        count = len(self.inputs)
        if count == 0 or count != len(self.inits) or count != len(self.results):
            raise self.error(
                f"needs an initial value and a result for each of one or more inputs, but has "
                f"{counted(count, 'input')} and {counted(len(self.results), 'result')}"
            )
        self._verify_inputs()
        if len(self.body.arguments) != 2 * count:
            given = counted(len(self.body.arguments), "argument")
            raise self.error(
                f"needs its combiner to take {2 * count} arguments, but it takes {given}"
            )
        types = self.accumulator_types
        verify_block(self, self.body, types * 2, types, "combiner")
        for x, init, type in zip(self.inputs, self.inits, types, strict=True):
            self._verify_accumulator(x, init, type)
        for result, wanted in zip(self.results, self.infer_types(), strict=True):
            verify_result(self, result, wanted)

    def _verify_inputs(self) -> None:
        if not self.inputs:
            raise self.error("needs at least one input")
        common_shape(self, self.inputs, "inputs")
        self.verify_axes()

    def _verify_accumulator(self, x: Value, init: Value, type: Type) -> None:
        if not isinstance(type, TensorType):
            raise self.error(f"needs its combiner to work on tensors, not on {type}")
        for value in (init, x):
            verify_can_hold(self, type, value)
        if not compatible(init.type.shape, type.shape):
            raise self.error(f"combines {type}, but the initial value {init} is {init.type}")
        # An old form, which is valid but which nothing runs, combines whole slices.
        window = [w.size for w in self.axes.values() if w]
        kept = iter(window or reduced_shape(self.input_shape, self.axes))
        if not all(any(DYNAMIC in (n, size) or n == size for n in kept) for size in type.shape):
            raise self.error(
                f"combines {type}, which is not an element or a slice that it works on"
            )

    def constrain(self, c: Constraints) -> None:
        c.gives(reduced_sizes(c, self.inputs, self.axes))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        types, count = self.accumulator_types, len(self.inputs)
        if any(type.rank for type in types):
            raise self.error(f"can be run only with a combiner on scalars, not on {types[0]}")
        arrays = [
            x.astype(run.dtype(t), copy=False)
            for x, t in zip(operands[-2 * count :], types * 2, strict=True)
        ]
        return reduce_arrays(run, self.body, arrays[:count], arrays[count:], self.axes, self.clamps)


def cumulative_axis(op: Reduction) -> tuple[int, bool] | None:
    """If this is JAX's `cumsum` or a relative: the axis, and whether it runs backwards."""
    moving = [(axis, window) for axis, window in op.axes.items() if window != Window()]
    if len(moving) != 1 or op.clamps:
        return None
    (axis, window), size = moving[0], op.input_shape[moving[0][0]]
    forms = [Window(size, low=size - 1), Window(size, high=size - 1)]
    return (axis, window == forms[1]) if window in forms else None
